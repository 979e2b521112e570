"""Dynamic time warping against its definition."""

import numpy as np
import pytest
from classifiers.problems import compute_distances
from numpy.testing import assert_allclose, assert_array_equal

from foldrank.classifiers.neighbours import dtw
from foldrank.classifiers.neighbours.dtw import WarpingNeighbours, compute_dtw_costs


def make_random_walks(rows, channels, points, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, channels, points)).cumsum(axis=2)


def flatten_channels(curves):
    return curves.reshape(len(curves), -1)


def compute_dtw(first, second, radius):
    first, second = (curve.T[~np.isnan(curve[0])] for curve in (first, second))
    radius = max(radius, abs(len(first) - len(second)))
    squares = ((first[:, None] - second) ** 2).sum(axis=2)
    table = np.full((len(first) + 1, len(second) + 1), np.inf)
    table[0, 0] = 0
    for (i, j), square in np.ndenumerate(squares):
        if abs(i - j) <= radius:
            table[i + 1, j + 1] = square + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return np.sqrt(table[-1, -1])


@pytest.mark.parametrize("window, radius", [(0, 0), (0.1, 1), (0.25, 2), (0.3, 3), (1, 10)])
@pytest.mark.parametrize("channels, points", [(1, 10), (3, 11)])
@pytest.mark.parametrize("unequal", [False, True])
def test_dtw_is_the_cheapest_path_in_the_band(window, radius, channels, points, unequal):
    curves = make_random_walks(19, channels, points)
    if unequal:
        for row, curve in enumerate(curves):
            curve[:, 1 + row % points :] = np.nan
    model = WarpingNeighbours(window=window, grid_points=range(points)).fit(
        flatten_channels(curves[:10]), np.arange(10) % 2
    )
    radius = points if window == 1 else radius
    expected = [[compute_dtw(query, point, radius) for point in curves[:10]] for query in curves[10:]]
    assert_allclose(compute_distances(model, flatten_channels(curves[10:])), expected)


def test_dtw_takes_the_nearest_curve_by_any_margin_and_then_the_earliest():
    X = np.array([[1.0, 1], [1.00001, 1], [1.00001, 1], [1, 1], [1, 1]])
    assert WarpingNeighbours().fit(X[[1, 2, 0, 3, 4]], [1, 1, 0, 1, 1]).predict([[0, 0]]) == 0


@pytest.mark.parametrize("row", [[np.nan] * 6, [1, np.nan, 3, 1, np.nan, 3], [1, 2, np.nan, 1, 2, 3]])
def test_dtw_rejects_nan_that_is_not_padding(row):
    with pytest.raises(ValueError, match="NaN"):
        WarpingNeighbours(grid_points=[0, 1, 2]).fit([row, [1] * 6], [0, 1])


@pytest.mark.parametrize("max_bytes, computed", [(10**6, 30 * 29 // 2), (8 * 30**2, None), (0, None)])
def test_the_cache_computes_each_pair_once_within_its_budget_and_changes_no_prediction(
    max_bytes, computed, monkeypatch
):
    X, y, pairs = flatten_channels(make_random_walks(30, 1, 12)), np.arange(30) % 2, []

    def count_pairs(curves, firsts, *rest):
        pairs.append(len(firsts))
        return compute_dtw_costs(curves, firsts, *rest)

    expected = {window: compute_distances(WarpingNeighbours(window=window).fit(X, y), X) for window in (0.1, 1)}
    monkeypatch.setattr(dtw, "compute_dtw_costs", count_pairs)
    monkeypatch.setattr(dtw, "COST_CACHE", dtw.DTWCostCache(max_bytes))
    for seed in range(40):
        train, test = np.split(np.random.default_rng(seed).permutation(30), 2)
        for window, distances in expected.items():
            actual = compute_distances(WarpingNeighbours(window=window).fit(X[train], y[train]), X[test])
            assert_array_equal(actual, distances[np.ix_(test, train)])
            assert sum(costs.nbytes for costs in dtw.COST_CACHE._costs.values()) <= max_bytes
    assert computed is None or sum(pairs) == 2 * computed


def test_the_cache_distinguishes_one_long_channel_from_two_short_ones():
    X, y = flatten_channels(make_random_walks(6, 2, 8)), np.arange(6) % 2
    one, two = (compute_distances(WarpingNeighbours(window=2 / n, grid_points=range(n)).fit(X, y), X) for n in (16, 8))
    assert not np.allclose(one, two)
