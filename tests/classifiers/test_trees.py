"""AdaBoost, gradient boosting and forest variants against scikit-learn, and the scale invariance of all trees."""

import numpy as np
import pandas as pd
import pytest
from classifiers.problems import ALL_PROBLEM_TYPES, make_problem, predict_separately
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from foldrank.classifiers.forest import RandomForest
from foldrank.classifiers.trees.adaboost import AdaBoost
from foldrank.classifiers.trees.decision_tree import DecisionTree
from foldrank.classifiers.trees.gradient_boosting import GradientBoosting
from foldrank.classifiers.trees.histogram import binning
from foldrank.classifiers.trees.random_forest import BaggedTrees, ExtraTrees
from foldrank.classifiers.trees.scaling import ColumnScaler

EVERY_TREE = pytest.mark.parametrize(
    "model",
    [
        RandomForest(trees=30, random_state=0),
        BaggedTrees(10, random_state=0),
        ExtraTrees(30, random_state=0),
        AdaBoost(10, depth=2, random_state=0),
        GradientBoosting(10, random_state=0),
        DecisionTree(random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)


@EVERY_TREE
def test_trees_ignore_each_columns_unit_and_origin(model):
    X, y, X_test, _ = make_problem(classes=3)
    expected = model.fit(X, y).predict(X_test)
    units, origins = np.array([1e-200, 1e-9, 3, 1e60, 1, 1]), np.array([0, 0, 0, 0, 1.7e9, -1e7])
    assert_array_equal(model.fit(X * units + origins, y).predict(X_test * units + origins), expected)


@EVERY_TREE
@pytest.mark.parametrize("sign", [1, -1])
def test_trees_ignore_the_size_of_a_fill_value(model, sign):
    X, y, X_test, y_test = make_problem()
    filled = np.random.default_rng(0).random(X.shape) < 0.03
    actual = [
        model.fit(np.where(filled, sign * fill, X / 1000), y).predict(np.where(filled, sign * fill, X_test / 1000))
        for fill in (999999999, 1e30, 1e300)
    ]
    assert_array_equal(actual[1:], [actual[0]] * 2)
    assert np.mean(actual[0] == y_test) > model.fit(X, y).score(X_test, y_test) - 0.08


@pytest.mark.parametrize(
    "column",
    [
        [-1e30, 0, 1, 1e30],
        [0, 1e-320],
        [1e-200, 2e-200, 3e-200, 1e-100, 0.01, 0.02, 1],
        [-1.7e308, 1.7e308],
        [0, 1e12, 1e12 + 1, 1e12 + 2],
        [5],
    ],
)
def test_scaling_keeps_distinct_values_apart(column):
    X = np.repeat(column, 3)[:, None].astype(float)
    scaled = ColumnScaler.from_data(X).transform(X)
    assert np.isfinite(scaled).all()
    assert (np.diff(scaled[::3, 0]) > 0).all()


def test_a_standardised_column_is_rounded_as_without_scaling():
    X = np.append(1e-9 * np.arange(50), [3, 5])[:, None]
    X = (X - X.mean()) / X.std()
    scale = ColumnScaler.from_data(X)
    assert_array_equal(scale.transform(X) / scale.factors, X.astype(np.float32))


def test_the_single_tree_is_scikit_learns():
    X, y, X_test, _ = make_problem("many classes")
    estimator, reference = (
        tree(ccp_alpha=0.01, random_state=0).fit(X, y) for tree in (DecisionTree, DecisionTreeClassifier)
    )
    assert_array_equal(estimator.predict_proba(X_test), reference.predict_proba(X_test))


@pytest.mark.parametrize("classes, depth, rate", [(2, 1, 1), (4, 1, 0.5), (2, 2, 1), (4, 3, 0.3)])
def test_adaboost_matches_scikit_learn(classes, depth, rate):
    X, y, _, _ = make_problem(rows=600, classes=classes)
    reference = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=depth), n_estimators=15, learning_rate=rate, random_state=0
    )
    # Features that split a small node identically are tied, so only training predictions must agree.
    actual = AdaBoost(15, depth=depth, rate=rate, random_state=0).fit(X, y).predict_proba(X)
    assert_allclose(actual, reference.fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    "classes, depth, l2, class_weight", [(2, 2, 0, None), (4, 3, 0, None), (2, 8, 1, None), (3, 5, 0.1, "balanced")]
)
def test_gradient_boosting_matches_scikit_learn(classes, depth, l2, class_weight):
    X, y, _, _ = make_problem(rows=1500, classes=classes)
    # With 1,403 values no quantile falls exactly between two, where NumPy's would depend on rounding.
    X = np.where(np.sort(X, axis=0)[-97] <= X, np.nan, X)
    X = X if class_weight is None else X.round(1)  # scikit-learn would weight the quantiles
    reference = HistGradientBoostingClassifier(
        max_iter=8, max_depth=depth, l2_regularization=l2, class_weight=class_weight
    )
    actual = GradientBoosting(8, depth=depth, l2=l2, class_weight=class_weight).fit(X, y).predict_proba(X)
    assert_allclose(actual, reference.fit(X, y).predict_proba(X), atol=1e-6)  # its gradients are in single precision


@pytest.mark.parametrize("seed", range(4))
def test_gradient_boosting_grows_the_same_trees_with_and_without_histograms(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = (
        pd.DataFrame(rng.normal(size=(400, 40)).round(seed))
        .add_prefix("x")
        .assign(kind=rng.choice(list("abcdefg"), 400))
    )
    y = (X["x0"] + X["x35"] + X["kind"].isin(["b", "e"]) + rng.normal(size=400)).round().clip(0, 2)
    X = X.mask(rng.random(X.shape) < 0.1 * (np.arange(41) % 5 == 0)).astype({"kind": "category"})
    new = X.apply(lambda column: column.sample(frac=1, random_state=rng).array)  # these meet empty bins

    def predict_probabilities(max_rows_per_bin):
        monkeypatch.setattr(binning, "MAX_PRESORTED_ROWS_PER_BIN", max_rows_per_bin)
        return GradientBoosting(10, depth=5, random_state=0).fit(X, y).predict_proba(new)

    assert_allclose(predict_probabilities(400), predict_probabilities(0), atol=1e-12)
    assert_allclose(predict_probabilities(30), predict_probabilities(0), atol=1e-12)


def test_gradient_boosting_sends_unseen_missing_values_to_the_larger_child():
    X = np.arange(100.0)[:, None]
    assert [GradientBoosting().fit(X, X[:, 0] > cut).predict([[np.nan]])[0] for cut in (20, 80)] == [True, False]


def test_gradient_boosting_tries_the_requested_fraction_of_the_features():
    X = np.random.default_rng(0).standard_normal((200, 4))
    roots = (
        GradientBoosting(400, depth=1, rate=1e-6, feature_share=0.5, random_state=0).fit(X, X[:, 3] > 0).trees_[:, 0, 0]
    )
    assert np.mean(roots["feature"] == 3) == pytest.approx(0.5, abs=0.06)


def test_adaboost_stops_at_a_perfect_or_a_useless_tree():
    y = np.arange(20) % 2
    assert len(AdaBoost().fit(y[:, None], y).roots_) == 1
    assert AdaBoost().fit(np.ones((20, 1)), y).predict_proba([[1]]).sum() == pytest.approx(1)


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize(
    "estimator, reference_class", [(ExtraTrees, ExtraTreesClassifier), (BaggedTrees, BaggingClassifier)]
)
def test_variants_agree_with_scikit_learn_within_its_sampling_error(estimator, reference_class, problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    # scikit-learn averages leaf proportions, so its trees are asked for hard votes.
    reference = reference_class(n_estimators=100, random_state=0).fit(X, y)
    columns = getattr(reference, "estimators_features_", [slice(None)] * 100)
    labels = [tree.predict(X_test[:, kept]) for tree, kept in zip(reference.estimators_, columns, strict=True)]
    votes = np.eye(len(np.unique(y)))[np.array(labels, dtype=int)]
    actual = estimator(500, random_state=0).fit(X, y).predict_proba(X_test)
    half, other_half = votes[:50].mean(axis=0), votes[50:].mean(axis=0)
    assert np.abs(actual - half).mean() < 1.2 * np.abs(other_half - half).mean()


@ALL_PROBLEM_TYPES
def test_extra_trees_grid_equals_separate_fits(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    model, candidates = ExtraTrees(30, random_state=2), [{"mtry": mtry} for mtry in (5, 1, None, 3, 99)]
    assert_array_equal(
        model.predict_grid(X, y, X_test, candidates), predict_separately(model, X, y, X_test, candidates)
    )
