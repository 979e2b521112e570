"""LDA and QDA against Gaussian densities."""

import numpy as np
import pytest
from classifiers.problems import ALL_PROBLEM_TYPES, CULTIVARS, TALL_AND_WIDE, WINE, make_problem
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from foldrank.classifiers.discriminant import LinearDiscriminant, QuadraticDiscriminant, RegularisedDiscriminant


def compute_lda_posteriors(X, y, X_test):
    """Compute posteriors with the pseudo-inverse of the within-class correlation matrix."""
    labels, indices, counts = np.unique(y, return_inverse=True, return_counts=True)
    varies = np.ptp(X, axis=0) > 0
    X, X_test = X[:, varies], X_test[:, varies]
    means = np.array([X[y == label].mean(axis=0) for label in labels])
    covariance = np.cov((X - means[indices]).T, ddof=len(labels))
    scales = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    precision = np.linalg.pinv(covariance / scales, rcond=1e-10) / scales
    differences = X_test[:, None] - means
    return softmax(np.log(counts) - np.einsum("rci,ij,rcj->rc", differences, precision, differences) / 2, axis=1)


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("rows, features", [(150, 6), (30, 80)])
def test_lda_gives_the_posteriors_of_a_pooled_covariance(problem_type, rows, features):
    X, y, X_test, _ = make_problem(problem_type, rows, features)
    actual = LinearDiscriminant().fit(X, y).predict_proba(X_test)
    assert_allclose(actual, compute_lda_posteriors(X, y, X_test), atol=1e-8)


def test_lda_ignores_a_collinear_column():
    X, y, X_test, _ = make_problem()
    widened, widened_test = (np.column_stack([rows, rows[:, 0] - rows[:, 1]]) for rows in (X, X_test))
    expected = LinearDiscriminant().fit(X, y).predict_proba(X_test)
    assert_allclose(LinearDiscriminant().fit(widened, y).predict_proba(widened_test), expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("mixed", [False, True], ids=["columns", "oblique"])
def test_lda_uses_directions_that_separate_the_classes_with_zero_variance(mixed, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(120) % 3
    X = np.column_stack([rng.standard_normal((120, 2)), y == 0, y == 1, np.ones(120)])
    X = (X @ rng.standard_normal((5, 5)) if mixed else X) * 10.0 ** rng.integers(-6, 6, size=5)
    assert_allclose(LinearDiscriminant().fit(X[:60], y[:60]).predict_proba(X[60:]), np.eye(3)[y[60:]])


def test_lda_leaves_the_classes_that_a_flag_does_not_separate_to_the_other_features():
    X, y, X_test, y_test = make_problem("many classes")
    flagged, flagged_test = np.column_stack([X, y == 1]), np.column_stack([X_test, y_test == 1])
    expected = compute_lda_posteriors(X, y, X_test) * ((y_test == 1)[:, None] == (np.unique(y) == 1))
    actual = LinearDiscriminant().fit(flagged, y).predict_proba(flagged_test)
    assert_allclose(actual, expected / expected.sum(axis=1, keepdims=True), atol=1e-6)


def test_lda_needs_no_other_feature_than_a_flag():
    y = np.arange(6) % 2
    assert LinearDiscriminant().fit(y[:, None], y).score(y[:, None], y) == 1


def test_lda_drop_constant_drops_a_class_indicator():
    X, y, X_test, y_test = make_problem()
    actual = LinearDiscriminant(drop_constant=True).fit(np.c_[X, y], y).predict_proba(np.c_[X_test, y_test])
    assert_allclose(actual, compute_lda_posteriors(X, y, X_test))


def test_lda_finds_a_class_that_is_the_sum_of_two_flags():
    X = np.random.default_rng(0).integers(2, size=(60, 2))
    assert LinearDiscriminant().fit(X, X.sum(axis=1)).score(X, X.sum(axis=1)) == 1


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("rows", [20, 21, 22])
def test_lda_drops_zero_variance_directions_caused_by_too_few_rows(rows, copies):
    X, y, X_test, _ = make_problem(rows=rows, features=20, classes=3)
    X, y = X.repeat(copies, axis=0), y.repeat(copies)
    actual = LinearDiscriminant().fit(X, y).predict_proba(X_test)
    assert_allclose(actual, compute_lda_posteriors(X, y, X_test), atol=1e-8)


def test_lda_rejects_zero_within_class_variance():
    with pytest.raises(ValueError, match="variance"):
        LinearDiscriminant().fit(np.eye(3), np.arange(3))


@pytest.mark.parametrize("problem_type", ["smooth", "many classes", "ties"])
def test_qda_gives_the_posteriors_of_separate_covariances(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    members = [X[y == label] for label in np.unique(y)]
    joint = [len(rows) * multivariate_normal(rows.mean(axis=0), np.cov(rows.T)).pdf(X_test) for rows in members]
    actual = QuadraticDiscriminant().fit(X, y).predict_proba(X_test)
    assert_allclose(actual.T, joint / np.sum(joint, axis=0), atol=1e-10)


def test_qda_names_a_class_that_is_too_small():
    X, y, _, _ = make_problem("tiny classes")
    with pytest.raises(ValueError, match=r"class 7 .*\(1\).*rqda"):
        QuadraticDiscriminant().fit(X, y)


@pytest.mark.parametrize("column", [lambda X: 0.1, lambda X: X[:, 1] + X[:, 2]], ids=["constant", "collinear"])
def test_qda_names_a_class_whose_covariance_is_singular(column):
    X, y, _, _ = make_problem()
    X = np.column_stack([X, np.where(y == 3, column(X), X[:, 0] ** 2)])
    with pytest.raises(ValueError, match=r"class 3 .* collinear.*rqda"):
        QuadraticDiscriminant().fit(X, y)


@pytest.mark.parametrize("estimator", [LinearDiscriminant, QuadraticDiscriminant])
def test_class_weight_multiplies_the_odds(estimator):
    X, y, X_test, _ = make_problem()
    baseline, weighted = (estimator(class_weight=w).fit(X, y).predict_proba(X_test) for w in (None, {3: 4}))
    assert_allclose(weighted[:, 1] / weighted[:, 0], 4 * baseline[:, 1] / baseline[:, 0])
    assert_allclose(estimator(class_weight="balanced").fit(X, y).priors_, 0.5)


@TALL_AND_WIDE
def test_shrinkage_lda_matches_scikit_learn(stride):
    X, y = WINE[::stride], CULTIVARS[::stride]
    expected = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(X, y).predict_proba(WINE)
    assert_allclose(RegularisedDiscriminant(0.3, pooling=1).fit(X, y).predict_proba(WINE), expected)


@TALL_AND_WIDE
def test_regularised_qda_matches_its_densities(stride):
    X, y = WINE[::stride], CULTIVARS[::stride]
    priors, class_covariances = np.bincount(y) / len(y), [np.cov(X[y == k].T, bias=True) for k in range(3)]
    pooled = np.tensordot(priors, class_covariances, 1)
    sphere = np.trace(pooled) / 13 * np.eye(13)
    covariances = [0.8 * (0.6 * matrix + 0.4 * pooled) + 0.2 * sphere for matrix in class_covariances]
    densities = [multivariate_normal(X[y == k].mean(axis=0), covariances[k]).logpdf(WINE) for k in range(3)]
    actual = RegularisedDiscriminant(0.2, pooling=0.4).fit(X, y).predict_proba(WINE)
    assert_allclose(actual, softmax(np.transpose(densities) + np.log(priors), axis=1))
