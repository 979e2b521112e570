"""Parameter declaration and validation of the built-in estimators."""

import numpy as np
import pytest
from diagnostics import raises_error
from sklearn.base import clone
from study_helpers import plan_classifier
from synthetic import make_blobs

from foldrank.classifiers.depth import DepthVersusDepth
from foldrank.classifiers.discriminant import RegularisedDiscriminant
from foldrank.classifiers.penalised_logistic import RidgeLogistic
from foldrank.classifiers.svm import SupportVectorMachine
from foldrank.preprocessing.selection import TwoStage

X, Y = np.random.default_rng(0).standard_normal((12, 4)), np.arange(12) % 2


@pytest.mark.parametrize(
    ("estimator_type", "name", "valid", "invalid"),
    [
        (TwoStage, "k", [1, np.int32(3)], [0, 2.0, True, None, "1"]),
        (TwoStage, "screen", ["ksg"], ["KSG", None, ["ksg"]]),
        (SupportVectorMachine, "sigma", [None, 1, np.float32(0.5)], [0, np.inf, np.nan, "auto"]),
        (RegularisedDiscriminant, "pooling", [0, 1], [-0.1, 1.1]),
        (RegularisedDiscriminant, "shrinkage", [1], [0, 1.1]),
        (RidgeLogistic, "fit_intercept", [False, np.True_], ["no", None]),
        (RidgeLogistic, "C", [np.inf], [0, np.nan]),
    ],
)
def test_annotation_constrains_its_parameter_without_data(estimator_type, name, valid, invalid):
    for value in valid:
        estimator_type(**{name: value})._check_parameters()
    for value in invalid:
        with pytest.raises(ValueError, match=rf"^{name}\b") as error:
            estimator_type(**{name: value})._check_parameters()
        assert repr(value) in str(error.value)


def test_invalid_parameter_of_a_step_stops_a_study_before_any_fit():
    with raises_error("invalid-parameter", "mi"):
        plan_classifier(make_blobs(), {"name": "mine", "estimator": "lda", "steps": [{"select": "mi", "k": 0}]})


def test_subclass_of_a_user_keeps_its_own_parameters_and_annotations():
    class Shrunk(RegularisedDiscriminant):
        def __init__(self, shrinkage=0.5):
            super().__init__(shrinkage, pooling=1)

    class Annotated(Shrunk):
        history_: list

    model = clone(Annotated(0.3)).fit(X, Y)
    assert (model.get_params(), model.pooling) == ({"shrinkage": 0.3}, 1)


def test_only_some_candidates_may_override_an_array_parameter():
    model = DepthVersusDepth(grid_points=np.array([0, 1, 2, 9.0]), random_state=0)
    candidates = [{}, {"grid_points": None}]
    expected = [clone(model).set_params(**candidate).fit(X, Y).decision_function(X) for candidate in candidates]
    np.testing.assert_array_equal(model.predict_scores_grid(X, Y, X, candidates), expected)
