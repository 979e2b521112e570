"""Behaviour common to the thesis' seven classifiers."""

from pydoc import locate

import numpy as np
import pytest
from classifiers.problems import make_problem, predict_separately
from numpy.testing import assert_array_equal

from foldrank.classifiers.registry import CLASSIFIERS

TUNED = ["knn", "mlp", "svm", "rf"]
SEVEN = ["lda", "qda", "logistic", *TUNED]


def build_estimator(name, **params):
    model = locate(CLASSIFIERS[name].path)()
    return model.set_params(**({"random_state": 0} if "random_state" in model.get_params() else {}) | params)


@pytest.mark.parametrize("name", SEVEN)
def test_balanced_weights_find_more_of_a_rare_class(name):
    rng = np.random.default_rng(0)
    y = (np.arange(600) < 50).astype(int)
    X, rare = rng.standard_normal((600, 2)) + y[:, None], rng.standard_normal((1000, 2)) + 1
    baseline, balanced = (
        build_estimator(name, class_weight=w).fit(X, y).predict(rare).mean() for w in (None, "balanced")
    )
    assert balanced > baseline + 0.05


@pytest.mark.parametrize(
    "name, params",
    [
        ("lda", {"class_weight": "equal"}),
        ("qda", {"class_weight": {1: 0}}),
        ("logistic", {"max_iter": 0}),
        ("knn", {"k": 2.5}),
        ("knn", {"metric": "cosine"}),
        ("mlp", {"size": True}),
        ("mlp", {"rate": -1}),
        ("svm", {"C": "1"}),
        ("svm", {"sigma": np.nan}),
        ("rf", {"mtry": 0}),
    ],
)
def test_a_bad_parameter_is_named(name, params):
    with pytest.raises(ValueError, match=rf"\b{next(iter(params))}\b"):
        build_estimator(name, **params).fit(*make_problem()[:2])


@pytest.mark.parametrize("name", ["knn", "mlp", "svm"])
def test_huge_features_are_rejected_with_the_remedy(name):
    X, y, _, _ = make_problem()
    with pytest.raises(ValueError, match="Standardise"):
        build_estimator(name).fit(X * 1e100, y).predict(X)


@pytest.mark.parametrize("name", TUNED)
def test_a_grid_leaves_the_estimator_unfitted_and_rejects_unknown_parameters(name):
    X, y, X_test, _ = make_problem()
    model = build_estimator(name)
    before = dict(vars(model))
    assert model.predict_grid(X, y, X_test, [{}, {"class_weight": "balanced"}]).shape == (2, len(X_test))
    assert vars(model) == before
    with pytest.raises(ValueError, match="'depth'"):
        model.predict_grid(X, y, X_test, [{"depth": 1}])


def test_a_generator_as_seed_is_reset_for_each_candidate():
    X, y, X_test, _ = make_problem("many classes")
    model, candidates = build_estimator("rf", random_state=np.random.RandomState(0)), [{"trees": 1}, {"trees": 2}]
    assert_array_equal(
        model.predict_grid(X, y, X_test, candidates), predict_separately(model, X, y, X_test, candidates)
    )


@pytest.mark.parametrize(
    "name, entry",
    [
        ("mlp", "mlp.train_networks"),
        ("svm", "svm.solver.solve_path"),
        ("rf", "trees.gini.growth.grow_trees"),
        ("extra-trees", "trees.gini.growth.grow_trees"),
    ],
)
def test_warm_up_compiles_the_only_signature_that_any_input_needs(name, entry):
    X, y, _, _ = make_problem("ties", rows=40)
    model = build_estimator(name)
    model.warm_up()
    kernel = locate(f"foldrank.classifiers.{entry}")
    warmed = list(kernel.signatures)
    for rows in (X, np.asfortranarray(X), X.astype(np.float32), X[:, :1], X.astype(int).tolist()):
        model.fit(rows, y.astype(np.int8)).predict_grid(rows, y.astype(str), rows[:1], [{}])
    assert kernel.signatures == warmed != []
