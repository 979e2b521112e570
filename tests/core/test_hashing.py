from foldrank.classifiers.discriminant import LinearDiscriminant
from foldrank.classifiers.logistic import MultinomialLogistic
from foldrank.core.hashing import compute_digest


def test_digest_of_estimator_depends_on_class_and_parameters():
    estimators = [LinearDiscriminant(drop_constant=1), MultinomialLogistic(max_iter=1), MultinomialLogistic(max_iter=2)]
    assert len(set(map(compute_digest, estimators))) == 3
    assert compute_digest(MultinomialLogistic(max_iter=2)) == compute_digest(estimators[2])
