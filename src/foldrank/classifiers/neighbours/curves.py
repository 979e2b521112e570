"""Nearest neighbours under distances between curves."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.neighbours.nearest import BaseNeighbours
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Positive
from foldrank.preprocessing.curves import GridPoints, check_grid, compute_trapezoid_weights, reshape_by_channel

_EXPONENTS = {"l1": 1, "l2": 2, "supremum": np.inf, "hausdorff": np.inf}
_BLOCK_ROWS = 256
_TIE_MARGIN = 1.01


class CurveNeighbours(BaseNeighbours, kw_only=True):
    """`NearestNeighbours` under a functional distance.

    With several channels, the integrals are summed, the supremum is over all channels, and a graph is a path through
    the space of time and all channels.

    Parameters
    ----------
    k : int, default=5
        Number of neighbours.
    metric : str, default="l2"
        "l1" or "l2" (trapezoid integrals), "supremum", or "hausdorff" (between the sampled graphs).
    aspect : float, default=1.0
        For "hausdorff", the length of the domain relative to the range of the training values. This makes the distance
        independent of units.
    weights : str, default="uniform"
        "uniform" or "distance".
    grid_points : array-like, default=None
        Abscissae of one channel, equally spaced by default. The channels of a row are concatenated.
    class_weight : "balanced" or mapping, default=None
        Weight of each class. "balanced" is inversely proportional to its size.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    points_ : ndarray of shape (n_samples, n_features)
        The embedded training curves.

    References
    ----------
    Ferraty and Vieu (2006), Nonparametric Functional Data Analysis, chapter 8.
    """

    _warm_up_candidates = ({"metric": "l1"}, {"metric": "hausdorff"})

    metric: Literal["l1", "l2", "supremum", "hausdorff"] = "l2"
    aspect: Positive = 1.0
    grid_points: GridPoints = None

    def _fit_metric(self, X: Floats) -> None:
        grid = check_grid(self.grid_points, X.shape[1])
        extent = np.ptp(reshape_by_channel(X, grid), axis=(0, 2)).max()
        self.times_ = (grid - grid[0]) * (self.aspect * extent / np.ptp(grid))
        quadrature_weights = np.tile(compute_trapezoid_weights(grid), X.shape[1] // len(grid))
        self.centre_, self.exponent_ = X.mean(axis=0), _EXPONENTS[self.metric]
        self.feature_scales_ = quadrature_weights ** (1 / self.exponent_)

    def _embed_rows(self, X: Floats) -> Floats:
        if self.metric == "hausdorff":
            return np.array(X, order="C")
        return (X - self.centre_) * self.feature_scales_

    def _iter_squared_distances(self, queries: Floats, max_k: int) -> Iterator[tuple[Floats, Floats]]:
        if self.metric != "hausdorff":
            yield from super()._iter_squared_distances(queries, max_k)
            return
        for start in range(0, len(queries), _BLOCK_ROWS):
            block = queries[start : start + _BLOCK_ROWS]
            # Visiting curves in order of L2 distance lets the kernel abandon most others early.
            order = euclidean_distances(block, self.points_, squared=True).argsort(axis=1)
            yield _compute_squared_hausdorff(block, self.points_, self.times_, order, max_k), np.zeros(len(block))


@kernel
def _compute_squared_hausdorff(left: Floats, right: Floats, times: Floats, order: Ints, k: int) -> Floats:
    """Return squared Hausdorff distances, visiting the curves of `right` in each row's `order`.

    They are exact for the `k` nearest curves and their ties. The others are lower bounds that exceed those.
    """
    squared_distances = np.empty((len(left), len(right)))
    nearest = np.empty(k)
    for row in range(len(left)):
        nearest[:] = np.inf
        for column in order[row]:
            cutoff = nearest[-1] * _TIE_MARGIN
            distance = 0.0
            for stride in (32, 4, 1):  # coarse passes tighten the bound for the full one
                distance = _compute_directed_hausdorff(left[row], right[column], times, stride, distance, cutoff)
                distance = _compute_directed_hausdorff(right[column], left[row], times, stride, distance, cutoff)
            squared_distances[row, column] = distance
            for index in range(k):
                nearest[index], distance = (min(nearest[index], distance), max(nearest[index], distance))
    return squared_distances


@kernel(inner=True)
def _compute_directed_hausdorff(
    source: Floats, target: Floats, times: Floats, stride: int, max_distance: float, cutoff: float
) -> float:
    """Return the maximum of `max_distance` and the squared directed distance from `source` to `target`.

    The search for a point's nearest neighbour stops once it cannot increase the result.

    References
    ----------
    Taha and Hanbury (2015), IEEE Trans. PAMI 37(11).
    """
    for index in range(0, len(times), stride):
        if max_distance > cutoff:
            break
        nearest = _sum_squared_differences(source, target, index, index, len(times))
        for step in (-1, 1):
            other = index + step
            while nearest > max_distance and 0 <= other < len(times):
                time_distance = (times[other] - times[index]) ** 2
                if time_distance >= nearest:
                    break
                value_distance = _sum_squared_differences(source, target, index, other, len(times))
                nearest = min(nearest, time_distance + value_distance)
                other += step
        max_distance = max(max_distance, nearest)
    return max_distance


@kernel(inner=True)
def _sum_squared_differences(source: Floats, target: Floats, index: int, other: int, point_count: int) -> float:
    squared_distance, start = (source[index] - target[other]) ** 2, point_count
    while start < len(source):
        squared_distance += (source[start + index] - target[start + other]) ** 2
        start += point_count
    return squared_distance
