"""k-NN against scikit-learn, and against its definition where there are ties."""

import numpy as np
import pytest
from classifiers.problems import ALL_PROBLEM_TYPES, make_problem, predict_separately
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier

from foldrank.classifiers.neighbours import NearestNeighbours


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "minkowski", "mahalanobis"])
def test_estimator_matches_scikit_learn_where_nothing_is_tied(metric, weights):
    X, y, X_test, _ = make_problem("many classes", rows=400)
    extra = {"metric_params": {"VI": np.linalg.inv(np.cov(X.T))}} if metric == "mahalanobis" else {}
    reference = KNeighborsClassifier(7, metric=metric, p=3, weights=weights, algorithm="brute", **extra).fit(X, y)
    distances = reference.kneighbors(X_test, 8)[0]
    untied = distances[:, 7] ** 2 > distances[:, 6] ** 2 * (1 + 1e-4)
    actual = NearestNeighbours(7, metric=metric, p=3, weights=weights).fit(X, y).predict_proba(X_test)
    assert untied.mean() > 0.9
    assert_allclose(actual[untied], reference.predict_proba(X_test)[untied], atol=1e-9)


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("k", [1, 4, 1000])
def test_every_row_as_near_as_the_kth_votes(problem_type, k):
    X, y, X_test, _ = make_problem(problem_type)
    X_test = np.vstack([X_test, X])
    squares = cdist(X_test, X, "sqeuclidean")
    voters = squares <= np.sort(squares)[:, [min(k, len(X)) - 1]] * (1 + 1e-4)
    votes = (voters * np.where(y == 3, 2.5, 1)) @ (y[:, None] == np.unique(y))
    actual = NearestNeighbours(k, class_weight={3: 2.5}).fit(X, y).predict_proba(X_test)
    assert_allclose(actual, votes / votes.sum(axis=1, keepdims=True), atol=1e-9)


def test_a_copy_of_the_test_row_outvotes_all_others_by_distance():
    X, y, _, _ = make_problem("many classes")
    actual = NearestNeighbours(9, weights="distance").fit(X, y).predict_proba(X)
    assert_array_equal(actual, y[:, None] == np.unique(y))


def test_tied_votes_are_fair_and_depend_only_on_the_seed_and_the_row():
    X, y, X_test = np.eye(3), np.arange(3), np.arange(9000.0).reshape(-1, 3) % 101 + np.arange(3000)[:, None]
    first, again, other = (NearestNeighbours(3, random_state=seed).fit(X, y) for seed in (1, 1, 2))
    labels = first.predict(X_test)
    assert_allclose(np.bincount(labels) / len(labels), 1 / 3, atol=0.03)
    assert_array_equal(again.predict(X_test[::-7]), labels[::-7])
    assert np.mean(other.predict(X_test) == labels) < 0.4


@ALL_PROBLEM_TYPES
def test_grid_equals_separate_fits(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    grid = {"k": [6, 1, 2, 500], "weights": ["uniform", "distance"], "metric": ["euclidean", "mahalanobis"]}
    model, candidates = NearestNeighbours(random_state=3), list(ParameterGrid(grid))
    assert_array_equal(
        model.predict_grid(X, y, X_test, candidates), predict_separately(model, X, y, X_test, candidates)
    )
