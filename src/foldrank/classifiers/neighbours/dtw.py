"""Nearest neighbours under dynamic time warping, which is vectorised over 16 pairs of curves and cached."""

import math
import threading
from collections.abc import Iterator
from dataclasses import KW_ONLY

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.simd import LANES, Pointer, Vector, as_pointer, load, splat, store
from foldrank.classifiers.feature_cache import hash_curves
from foldrank.classifiers.neighbours.nearest import BaseNeighbours
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, Fraction
from foldrank.preprocessing.curves import GridPoints, check_grid, reshape_by_channel

_BLOCK_PAIRS = 2**21


class WarpingNeighbours(BaseNeighbours):
    """`NearestNeighbours` under dynamic time warping with a Sakoe-Chiba band.

    The distance is the root of the minimum sum of squared differences along a warping path. All channels share the
    path. Shorter curves are padded with NaN. Ties go to the earlier training curve, as in the published results.

    Parameters
    ----------
    k : int, default=1
        Number of neighbours.
    window : float, default=1.0
        Radius of the band, as a fraction of the number of grid points. It is widened to the difference in length if
        needed.
    weights : str, default="uniform"
        "uniform" or "distance".
    grid_points : array-like, default=None
        Abscissae of one channel. Only their count is used, to separate the channels.
    class_weight : "balanced" or mapping, default=None
        Weight of each class. "balanced" is inversely proportional to its size.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    radius_ : int
        Radius of the band, in grid points.

    References
    ----------
    Sakoe and Chiba (1978), IEEE Trans. ASSP 26(1).
    Shokoohi-Yekta et al. (2017), Generalizing DTW to the multi-dimensional case requires an adaptive approach, Data
    Mining and Knowledge Discovery 31(1).
    """

    _allow_nan = True
    _warm_up_candidates = ({},)
    _tie_ratio = 1.0

    k: Count = 1
    _: KW_ONLY
    window: Fraction = 1.0
    grid_points: GridPoints = None

    def _fit_metric(self, X: Floats) -> None:
        self.grid_ = check_grid(self.grid_points, X.shape[1])
        self.radius_ = math.floor(round(self.window * len(self.grid_), 6))

    def _embed_rows(self, X: Floats) -> Floats:
        """Reshape `X` to (n_samples, n_points, n_channels)."""
        curves = reshape_by_channel(X, self.grid_).swapaxes(1, 2)
        is_missing = np.isnan(curves)
        if (
            is_missing[:, 0].any()
            or (is_missing[:, :-1] > is_missing[:, 1:]).any()
            or (is_missing != is_missing[:, :, :1]).any()
        ):
            raise ValueError("NaN may only pad the end of a curve, with equal padding in all channels.")
        return curves

    def _iter_squared_distances(self, queries: Floats, max_k: int) -> Iterator[tuple[Floats, Floats]]:
        size = max(1, _BLOCK_PAIRS // len(self.points_))
        for start in range(0, len(queries), size):
            squared_distances = COST_CACHE.get_costs(queries[start : start + size], self.points_, self.radius_)
            yield squared_distances, np.zeros(len(squared_distances))


def compute_dtw_costs(curves: Floats, firsts: Ints, seconds: Ints, radius: int) -> Floats:
    """Return the DTW cost of each pair in `firsts` and `seconds`, within `radius` of the diagonal.

    The cost is the minimum sum of squared differences along a path. `curves` has shape (n_samples, n_points,
    n_channels), padded with NaN. The radius is widened to a pair's difference in length.
    """
    lengths = np.count_nonzero(~np.isnan(curves[:, :, 0]), axis=1)
    radii = np.maximum(np.abs(lengths[firsts] - lengths[seconds]), radius)
    # The pairs in a vector must have the same radius, and are fastest if they have the same lengths.
    order = np.lexsort([lengths[seconds], lengths[firsts], radii])
    _, points, channels = curves.shape
    lanes = simd.allocate_aligned_zeros((2, points + 1, channels, LANES), np.float64)
    table = simd.allocate_aligned_zeros((2, points + 2, LANES), np.float64)
    costs, padded = np.empty(len(order)), np.ascontiguousarray(np.nan_to_num(curves))
    _compute_pair_costs(padded, lengths, np.array([firsts, seconds, radii]), order, lanes, table, costs)
    return costs


@kernel(allocates=False)
def _compute_pair_costs(
    curves: Floats, lengths: Ints, problems: Ints, order: Ints, lanes: Floats, table: Floats, costs: Floats
) -> None:
    """Fill `costs`. The rows of `problems` are each pair's first curve, second curve and radius."""
    firsts, seconds, radii, first, second, start = problems[0], problems[1], problems[2], lanes[0], lanes[1], 0
    while start < len(order):
        radius, count = radii[order[start]], 1
        while count < LANES and start + count < len(order) and radii[order[start + count]] == radius:
            count += 1
        pairs = order[start : start + count]
        rows = _interleave_curves(curves, lengths, firsts, pairs, first)
        columns = _interleave_curves(curves, lengths, seconds, pairs, second)
        for column in range(columns + 2):
            store(table[1], column * LANES, np.inf if column else 0.0)
        for row in range(0, rows, 2):
            if curves.shape[2] == 1:  # specialised at compile time, without the loop over channels
                _fill_two_rows(as_pointer(first), as_pointer(second), 1, row, columns, radius, table)
            else:
                _fill_two_rows(as_pointer(first), as_pointer(second), curves.shape[2], row, columns, radius, table)
            for lane, pair in enumerate(pairs):
                if row < lengths[firsts[pair]] <= row + 2:
                    costs[pair] = table[lengths[firsts[pair]] - row - 1, lengths[seconds[pair]], lane]
        start += count


@kernel(inner=True)
def _interleave_curves(curves: Floats, lengths: Ints, curve_indices: Ints, pairs: Ints, lanes: Floats) -> int:
    """Copy one curve of each pair to its lane, and return the maximum length."""
    max_length, target = 0, as_pointer(lanes)
    for lane in range(LANES):
        curve_index = curve_indices[pairs[min(lane, len(pairs) - 1)]]
        max_length, source = max(max_length, lengths[curve_index]), as_pointer(curves[curve_index])
        for index in range(curves.shape[1] * curves.shape[2]):
            target[index * LANES + lane] = source[index]
    return max_length


@kernel(inner=True)
def _fill_two_rows(
    first: Pointer, second: Pointer, channels: int, row: int, columns: int, radius: int, table: Floats
) -> None:
    """Replace the last row of `table` by the next two, whose dependency chains run in parallel.

    Column c is stored at index c + 1. The upper row is written only within the band.
    """
    upper_row, lower_row = as_pointer(table[0]), as_pointer(table[1])
    start, end = min(max(0, row - radius), columns), min(columns, row + radius + 1)
    upper = lower = splat(np.inf)
    diagonal = load(lower_row, start * LANES)
    store(lower_row, start * LANES, np.inf)
    for column in range(start, end):
        above, previous_upper = load(lower_row, (column + 1) * LANES), upper
        upper = _add_cost(first, second, channels, row, column, simd.minimum(simd.minimum(diagonal, above), upper))
        if column > row - radius:
            min_cost = simd.minimum(simd.minimum(previous_upper, upper), lower)
            lower = _add_cost(first, second, channels, row + 1, column, min_cost)
        store(upper_row, (column + 1) * LANES, upper)
        store(lower_row, (column + 1) * LANES, lower)
        diagonal = above
    if end < columns:
        lower = _add_cost(first, second, channels, row + 1, end, simd.minimum(upper, lower))
        store(lower_row, (end + 1) * LANES, lower)


@kernel(inner=True)
def _add_cost(first: Pointer, second: Pointer, channels: int, row: int, column: int, cost: Vector) -> Vector:
    for channel in range(channels):
        values = load(first, (row * channels + channel) * LANES)
        difference = values - load(second, (column * channels + channel) * LANES)
        cost = cost + difference * difference
    return cost


class DTWCostCache:
    """Cache of DTW costs, keyed by the contents of the curves. It is cleared before it would exceed `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self._curve_ids: dict[bytes, int] = {}
        self._costs: dict[int, Floats] = {}
        """For each radius, a symmetric matrix indexed by curve id, with NaN for costs not yet computed."""

    def get_costs(self, queries: Floats, points: Floats, radius: int) -> Floats:
        """Return the costs from `queries` to `points`, both of shape (n_samples, n_points, n_channels)."""
        curves = np.ascontiguousarray(np.concatenate([queries, points]))
        keys = hash_curves(curves)
        with self._lock:
            if not self._has_capacity(keys, radius):
                self.clear()
            if not self._has_capacity(keys, radius):
                rows, columns = np.indices((len(queries), len(points))).reshape(2, -1)
                return compute_dtw_costs(curves, rows, len(queries) + columns, radius).reshape(len(queries), -1)
            ids = np.array([self._curve_ids.setdefault(key, len(self._curve_ids)) for key in keys])
            return self._compute_missing_costs(curves, ids[: len(queries)], ids[len(queries) :], radius)

    def _has_capacity(self, keys: list[bytes], radius: int) -> bool:
        return 8 * len(self._curve_ids.keys() | keys) ** 2 * len(self._costs.keys() | {radius}) <= self.max_bytes

    def _compute_missing_costs(self, curves: Floats, queries: Ints, points: Ints, radius: int) -> Floats:
        cached = self._costs.get(radius, np.empty((0, 0)))
        if len(cached) < len(self._curve_ids):
            cached = np.pad(cached, (0, len(self._curve_ids) - len(cached)), constant_values=np.nan)
            self._costs[radius] = cached
        costs = cached[np.ix_(queries, points)]
        rows, columns = np.nonzero(np.isnan(costs))
        if len(rows):
            new_costs = compute_dtw_costs(curves, rows, len(queries) + columns, radius)
            costs[rows, columns] = cached[queries[rows], points[columns]] = new_costs
            cached[points[columns], queries[rows]] = new_costs
        return costs


COST_CACHE = DTWCostCache(max_bytes=2**29)
