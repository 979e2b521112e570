"""The forest against the definition of its trees, and against scikit-learn's."""

import numpy as np
import pytest
from classifiers.problems import ALL_PROBLEM_TYPES, PROBLEM_TYPES, make_problem, predict_separately
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier

from foldrank.classifiers.forest import RandomForest
from foldrank.classifiers.trees import random_forest
from foldrank.classifiers.trees.gini.growth import draw_bootstrap


def draw_weights(seed, tree, rows, row_cdf=()):
    weights = np.empty(rows, dtype=np.int32)
    draw_bootstrap(np.uint64(seed), tree, np.array(row_cdf, dtype=float), weights)
    return weights


def compute_gini_gains(column, counts):
    """Return the midpoints of `column` and their impurity decreases, for the rows' class weights `counts`."""
    order = np.argsort(column)
    values, left = column[order].astype(float), counts[order].cumsum(axis=0)
    cuts = np.flatnonzero(np.diff(values))
    totals, sides = left[-1], (left[cuts], left[-1] - left[cuts])
    purity = sum((side**2).sum(axis=1) / side.sum(axis=1) for side in sides)
    return (values[cuts] + values[cuts + 1]) / 2, purity - (totals**2).sum() / totals.sum()


def check_tree(X, y, depth=np.inf):
    """With every feature tried, each split must be a best one at a midpoint, and each leaf a majority."""
    model = RandomForest(X.shape[1], trees=1, random_state=5).fit(X, y)
    nodes, _ = model.batches_[0]
    X, weights = model.scale_.transform(X), draw_weights(5, 0, len(X))
    counts = weights[:, None] * (y[:, None] == np.unique(y)).astype(float)
    pending = [(0, np.flatnonzero(weights), 0)]
    while pending:
        address, rows, level = pending.pop()
        feature, threshold, left, label = nodes[address].tolist()
        totals = counts[rows].sum(axis=0)
        if label >= 0:
            assert totals[label] == totals.max()
            assert totals[label] == totals.sum() or (X[rows] == X[rows[0]]).all()
            continue
        options = [compute_gini_gains(column, counts[rows]) for column in X[rows].T]
        midpoints, gains = options[feature]
        assert totals.max() < totals.sum()
        (chosen,) = np.flatnonzero(midpoints.astype(np.float32) == threshold)
        assert gains[chosen] == pytest.approx(np.concatenate([g for _, g in options]).max(), rel=1e-5, abs=1e-9)
        if level < depth:
            goes_left = X[rows, feature] <= threshold
            pending += [(left, rows[goes_left], level + 1), (left + 1, rows[~goes_left], level + 1)]


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("rows", [20, 1200])
def test_every_split_is_the_best_gini_split(problem_type, rows):
    check_tree(*make_problem(problem_type, rows, features=4)[:2])


@pytest.mark.parametrize("classes", [2, 5])
def test_features_with_few_levels(classes):
    X, y, _, _ = make_problem(rows=1500, classes=classes)
    check_tree(np.clip(np.round(X), -1, [0, 0, 1, 1, 2, 2]), y)


@pytest.mark.parametrize("classes", [31, 32, 70])
def test_more_classes_than_an_integer_has_bits(classes):
    check_tree(*make_problem(rows=400, features=3, classes=classes)[:2])


@pytest.mark.parametrize("rows, classes", [(65_535, 2), (150_000, 2), (70_000, 3)])
def test_more_rows_than_sixteen_bits_can_count(rows, classes):
    check_tree(*make_problem(rows=rows, features=2, classes=classes)[:2], depth=2)


def test_neighbouring_single_precision_values_are_separated():
    values = np.float32(1) + np.arange(8, dtype=np.float32) * np.finfo(np.float32).eps
    X, y = np.repeat(values, 9)[:, None], np.repeat(np.arange(8) % 2, 9)
    assert_array_equal(RandomForest(random_state=0).fit(X, y).predict(X), y)


@pytest.mark.parametrize(
    "problem_type", [problem_type for problem_type in PROBLEM_TYPES if problem_type != "constant columns"]
)
@pytest.mark.slow
def test_estimator_agrees_with_scikit_learn_within_its_sampling_error(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    # scikit-learn averages leaf proportions, so its trees are asked for hard votes.
    trees = RandomForestClassifier(400, max_features=4, random_state=0).fit(X, y).estimators_
    votes = np.eye(len(np.unique(y)))[np.array([tree.predict(X_test) for tree in trees], dtype=int)]
    reference, replicate = votes[:200].mean(axis=0), votes[200:].mean(axis=0)
    estimator = RandomForest(4, random_state=0).fit(X, y).predict_proba(X_test)
    assert np.abs(estimator - reference).mean() < 1.2 * np.abs(replicate - reference).mean()


def test_a_node_whose_drawn_features_are_constant_is_a_leaf():
    X, y, _, _ = make_problem("constant columns")
    nodes, roots = RandomForest(1, trees=3000, random_state=0).fit(X, y).batches_[0]
    outcomes = np.where(nodes["label"][roots] >= 0, 0, nodes["feature"][roots])
    assert_allclose(np.bincount(outcomes) / 3000, np.array([2, 1, 1, 0, 1, 1]) / 6, atol=0.025)


@pytest.mark.parametrize("probabilities", [(), (0.1, 0.6, 0.05, 0.05, 0.2)])
def test_the_bootstrap_draws_rows_by_their_probabilities(probabilities):
    draws = np.array([draw_weights(0, tree, 5, np.cumsum(probabilities)) for tree in range(4000)])
    assert_array_equal(draws.sum(axis=1), 5)
    assert_allclose(draws.mean(axis=0) / 5, probabilities or 0.2, atol=0.01)


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("rows, trees", [(40, 500), (600, 30)])
def test_grid_equals_separate_fits(problem_type, rows, trees):
    X, y, X_test, _ = make_problem(problem_type, rows)
    model = RandomForest(trees=trees, random_state=2)
    candidates = [{"mtry": mtry} for mtry in (5, 1, None, 2, 3, 99)] + [{"class_weight": "balanced"}]
    assert_array_equal(
        model.predict_grid(X, y, X_test, candidates), predict_separately(model, X, y, X_test, candidates)
    )


def test_limits_on_memory_change_no_prediction(monkeypatch):
    X, y, X_test, _ = make_problem("ties")
    model, candidates = RandomForest(trees=40, out_of_bag=True, random_state=0), [{"mtry": 4}, {"mtry": 1}]
    labels, error = model.predict_grid(X, y, X_test, candidates), model.fit(X, y).oob_error_
    monkeypatch.setattr(random_forest, "_BATCH_NODES", 100)
    assert_array_equal(predict_separately(model, X, y, X_test, candidates), labels)
    assert model.fit(X, y).oob_error_ == error
    assert len(model.batches_) > 1


def test_out_of_bag_error_estimates_the_test_error():
    X, y, X_test, y_test = make_problem("many classes", rows=2000)
    model = RandomForest(trees=100, out_of_bag=True, random_state=0).fit(X, y)
    assert model.oob_error_ == pytest.approx(1 - model.score(X_test, y_test), abs=0.04)


def test_importance_is_the_accuracy_lost_by_shuffling():
    X = np.random.default_rng(0).standard_normal((600, 3))
    y = (X[:, 1] > 0).astype(int)
    model = RandomForest(3, trees=50, importance=True, random_state=0).fit(X, y)
    assert_allclose(model.feature_importances_, [0, 0.5, 0], atol=0.02)
    assert not hasattr(model, "oob_error_")
