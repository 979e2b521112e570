"""Errors that only the estimator object reveals."""

import pytest
from diagnostics import raises_error
from study_helpers import evaluate_cell, plan_classifier
from synthetic import make_blobs


@pytest.mark.parametrize(
    ("entry", "code", "value"),
    [
        ("no_such_module.Model", "unknown-module", "no_such_module"),
        ("sklearn.svm.SVX", "unknown-attribute", "SVX"),
        ("math.pi", "invalid-estimator", "math.pi"),
        ("sklearn.svm.SVR", "not-a-classifier", "sklearn.svm.SVR"),
        ("sklearn.decomposition.PCA", "missing-method", "predict"),
        ({"name": "knn", "params": {"kk": 3}}, "unknown-parameter", "kk"),
        ({"name": "knn", "params": {"k": 0}}, "invalid-parameter", "knn"),
        ({"name": "xgboost", "params": {"options": {"etta": 0.1}}}, "unknown-parameter", "Did you mean 'eta'?"),
        ({"name": "lightgbm", "grid": {"max_leafs": [3, 7]}}, "unknown-parameter", "max_leafs"),
        ({"name": "lightgbm", "params": {"num_leaves": 3, "max_leaves": 7}}, "duplicate-parameter", "max_leaves"),
    ],
)
def test_invalid_estimator_is_reported(entry, code, value):
    with raises_error(code, value):
        plan_classifier(make_blobs(), entry)


@pytest.mark.parametrize("params", [{"eta": 0.3, "lambda": 2}, {"options": {"eta": 0.3, "lambda": 2}}])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_alias_removes_its_parameter_from_the_default_search(name, params):
    (job,), *_ = plan_classifier(make_blobs(), {"name": name, "params": params})
    spec = job.pipeline.estimator
    assert spec.params == {"learning_rate": 0.3, "reg_lambda": 2}
    assert spec.space.keys() == spec.entry.search.keys() - spec.params.keys()


@pytest.mark.slow
def test_grid_takes_any_parameter_of_a_booster():
    entry = {"name": "catboost", "params": {"iterations": 3}, "grid": {"eta": [0.1, 0.3], "max_bin": [7]}}
    assert evaluate_cell(make_blobs(), entry)[0].failure is None
