"""Measurement of what a partition of the rows does to a nearest-neighbour score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from scipy.stats import hypergeom

from foldrank.core.array_types import Array, Bools, Floats, Ints

PILOT_QUERIES = 100
_MAX_P_VALUE = 1e-4
_MAX_QUERIES, _MAX_DISTANCES = 1000, 30_000_000
_FULL_WEIGHT_CLASS_SIZE = 20
_MAX_ONE_HOT_WIDTH = 16
_MAX_STEP_RATIO = 0.7
_MIN_REMAINING_COLUMNS = 4


@dataclass(frozen=True)
class Evidence:
    """The effect of a partition on 1-NN.

    Attributes
    ----------
    cohesion : float
        How often a row's nearest neighbour is in its own group, scaled so that chance is 0 and always is 1.
        It is 0 unless it is significant.
    shuffled_score, grouped_score : float
        Balanced accuracy when the row's own group is available for training, and when it is held out.
    standard_error : float
        Of the difference between the scores.
    """

    cohesion: float = 0.0
    shuffled_score: float = 0.0
    grouped_score: float = 0.0
    standard_error: float = 0.0

    def has_gain(self, min_gain: float, min_z: float = 3) -> bool:
        """Return whether dividing the groups raises the score by `min_gain`, and by `min_z` standard errors."""
        return self.shuffled_score - self.grouped_score > max(min_gain, min_z * self.standard_error)


def embed_rows(X: Floats, is_category: Bools) -> tuple[Array, Ints, Ints]:
    """Return float32 points for the rows of `X`: z-scores of numbers, and one-hot codes of categories.

    Also return the column of `X` that each coordinate comes from, and the number of values of each column in a
    sample of the rows. Numbers are clipped at the outer percentiles, and missing ones become the median.
    """
    X = np.clip(X, -1e30, 1e30)
    sample = np.sort(X[:: max(1, len(X) // 2000)], axis=0)
    last, columns = np.maximum(np.count_nonzero(~np.isnan(sample), axis=0) - 1, 0), np.arange(X.shape[1])
    low, median, high = np.nan_to_num(sample[[last // 100, last // 2, last - last // 100], columns])
    scores = np.clip(X, np.where(low < high, low, -np.inf), np.where(low < high, high, np.inf)) - median
    scores[np.isnan(scores)] = 0
    scores -= scores.mean(axis=0)
    scores /= np.maximum(scores.std(axis=0), 1e-300)
    parts, sources = [scores[:, ~is_category].astype(np.float32)], columns[~is_category].tolist()
    for index in columns[is_category]:
        codes = pd.factorize(X[:, index], use_na_sentinel=False)[0] % _MAX_ONE_HOT_WIDTH
        parts.append(np.eye(codes.max() + 1, dtype=np.float32)[codes])
        sources += [index] * (codes.max() + 1)
    return np.hstack(parts), np.array(sources), 1 + np.count_nonzero(np.diff(sample, axis=0) > 0, axis=0)


def remove_defining_coordinates(points: Array, sources: Ints, groups: Ints) -> Array:
    """Return `points` without the columns that `groups` determine, and without the one that they explain best.

    `sources` has the column of each coordinate. Bins of a measurement, or months beside their indicators, are
    cohesive in those columns only, whereas subjects differ in many. A narrow table cannot spare its best column.
    """
    residuals = points - pd.DataFrame(points).groupby(groups).transform("mean").to_numpy()
    within, total = (np.bincount(sources, values.var(axis=0)) for values in (residuals, points))
    ratios = np.divide(within, total, out=np.zeros_like(total), where=within > 1e-6 * total)
    varying = ratios[ratios > 0]
    return points[:, ratios[sources] > (varying.min() if len(varying) > _MIN_REMAINING_COLUMNS else 0)]


def find_pilot_neighbours(points: Array, groups: Ints) -> tuple[Ints, Ints]:
    """Return a small sample of rows, and the nearest neighbour of each outside its group."""
    queries = np.random.default_rng(0).permutation(len(points))[:PILOT_QUERIES]
    return queries, np.where(groups[queries, None] == groups, np.inf, compute_distances(points, queries)).argmin(axis=1)


def compute_distances(points: Array, queries: Ints) -> Array:
    """Return the squared Euclidean distances from the rows `queries` of `points` to all of its rows."""
    norms = np.einsum("ij,ij->i", points, points)
    distances: Array = (-2 * points[queries]) @ points.T
    distances += norms
    distances += norms[queries, None]
    return distances


def measure_partition(points: Array, y: Ints, current: Ints, proposed: Ints, min_cohesion: float) -> Evidence:
    """Compare leave-one-group-out 1-NN on `points` under the `current` groups and the coarser `proposed` ones.

    A sample of rows is classified, with all rows as potential neighbours. The evidence is empty if a smaller
    pilot sample has less than half of `min_cohesion`.
    """
    # Shuffling breaks ties between neighbours independently of the file order.
    order = np.random.default_rng(0).permutation(len(y))
    points, y, current, proposed = points[order], y[order], current[order], proposed[order]
    is_merged = np.bincount(proposed)[proposed] > np.bincount(current)[current]
    if not is_merged.any() or not points.size:
        return Evidence()
    sizes = np.bincount(y)
    queue = np.argsort(pd.Series(y).groupby(y).cumcount().to_numpy(), kind="stable")  # the classes take turns
    query_count = np.clip(_MAX_DISTANCES // len(y), PILOT_QUERIES, _MAX_QUERIES)
    for queries in (queue[is_merged[queue]][:PILOT_QUERIES], queue[:query_count]):
        distances = compute_distances(points, queries)
        np.putmask(distances, current[queries, None] == current, np.inf)
        nearest = distances.argmin(axis=1)
        # Chance is conditional on the neighbour's class, so that a predictable class is not taken for cohesion.
        excluded, included = (_count_members(codes, y, queries, y[nearest]) for codes in (current, proposed))
        chances = (included - excluded) / np.maximum(sizes[y[nearest]] - excluded, 1)
        count = max(1, int(is_merged[queries].sum()))
        rate, chance = np.sum(proposed[nearest] == proposed[queries]) / count, chances.sum() / count
        if (cohesion := (rate - chance) / max(1 - chance, 1e-9)) < min_cohesion / 2 and min_cohesion:
            return Evidence()
    # This is the Chernoff bound. Mutual neighbours halve the effective sample size.
    log_p_value = -count / 2 * (rel_entr(rate, chance) + rel_entr(1 - rate, 1 - chance))
    np.putmask(distances, proposed[queries, None] == proposed, np.inf)
    weights = np.minimum(sizes, _FULL_WEIGHT_CLASS_SIZE)[y[queries]] / np.bincount(y[queries])[y[queries]]
    shuffled, grouped = ((y[rows] == y[queries]) * weights / weights.sum() for rows in (nearest, distances.argmin(1)))
    is_significant = log_p_value < np.log(_MAX_P_VALUE)
    return Evidence(cohesion * is_significant, shuffled.sum(), grouped.sum(), float(np.linalg.norm(shuffled - grouped)))


def measure_agreement(values: Floats, y: Ints, current: Ints, numeric: bool) -> tuple[float, float]:
    """Return how often two rows with equal `values` have the same class, and a p-value for the excess.

    The rate is scaled so that chance is 0 and always is 1. Rows in one of the `current` groups count once. If
    `numeric`, the p-value compares it with the rate for adjacent values: a measurement predicts the class of
    those almost as well, and a code does not.
    """
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(values)))
    codes = pd.factorize(values[order], sort=True)[0]
    is_first = ~pd.Index(current[order] * len(y) + codes).duplicated()
    codes, y = codes[is_first], y[order[is_first]]
    is_repeated = np.bincount(codes)[codes] > 1
    codes, y = codes[is_repeated], y[is_repeated]
    if len(y) == 0 or not np.ptp(y):
        return 0.0, 1.0
    order, chance = np.argsort(codes, kind="stable"), np.sum((np.bincount(y) / len(y)) ** 2)
    agrees, is_tie = np.diff(y[order]) == 0, np.diff(codes[order]) == 0
    within, between = agrees[is_tie], agrees[~is_tie] if numeric else np.diff(y) == 0
    # Classes that are intervals of a measurement also differ at each boundary.
    successes = within.sum() + min(between.sum() + numeric * (len(np.unique(y)) - 1), len(between))
    strength = (within.mean() - chance) / (1 - chance)
    if numeric and (~between).sum() <= len(between) * max((1 - chance) / 3, 2 * (1 - within.mean())):
        return strength, 1.0
    return strength, hypergeom.sf(within.sum() - 1, len(within) + len(between), successes, len(within))


def measure_autocorrelation(points: Array, y: Ints) -> float:
    """Return the fraction of the coordinates in which successive rows of a class differ far less than distant ones.

    It is 0 for fewer than two coordinates. Distant rows are a twentieth of the table apart. Comparing with that lag
    instead of the variance discounts a file that is merely sorted by subpopulation.
    """
    order = np.argsort(y, kind="stable")
    points, y, lag = points[order], y[order], max(5, len(y) // 10 // (y.max() + 1))
    pairs = [(points[step:] - points[:-step])[y[step:] == y[:-step]] for step in (1, lag)]
    if len(pairs[1]) < 30:
        return 0
    near, far = (np.abs(differences).mean(axis=0) for differences in pairs)
    return count / len(near) if (count := int(np.sum(near < _MAX_STEP_RATIO * far))) > 1 else 0


def _count_members(codes: Ints, y: Ints, queries: Ints, classes: Ints) -> Ints:
    """Return the number of rows of each of `classes` in the group of the corresponding query."""
    keys, requested = np.sort(y * len(y) + codes), classes * len(y) + codes[queries]
    return np.searchsorted(keys, requested, side="right") - np.searchsorted(keys, requested)
