"""Discretisation. Cuts form a matrix with one ascending column per feature, padded with infinity."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from foldrank.core.array_types import Bools, Floats, Ints
from foldrank.information.counting import compute_count_entropy, encode_outcomes, to_matrix

_COUNTS_PER_BATCH = 2_000_000


def discretise(X: ArrayLike, y: ArrayLike | None = None, *, method: str = "quantile", bins: int | None = None) -> Ints:
    """Bin each column.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        Finite values.
    y : array-like of shape (n_samples,), optional
        Class labels, required by "mdl".
    method : {"quantile", "width", "mdl"}, default="quantile"
        Use `quantile_cuts`, `equal_width_cuts` or `mdl_cuts`.
    bins : int, optional
        Number of bins, ignored by "mdl". By default the cube root of n_samples, clipped to [2, 10].

    Returns
    -------
    ndarray of int
        Bin index of each value, with the shape of `X`.
    """
    if bins is None:
        bins = int(np.clip(round(len(to_matrix(X)) ** (1 / 3)), 2, 10))
    if method in ("width", "quantile"):
        return apply_cuts(X, equal_width_cuts(X, bins) if method == "width" else quantile_cuts(X, bins))
    if method != "mdl":
        raise ValueError(f"The binning method must be 'width', 'quantile' or 'mdl'; got {method!r}.")
    if y is None:
        raise ValueError("method='mdl' requires the class labels y.")
    return apply_cuts(X, mdl_cuts(X, y))


def apply_cuts(X: ArrayLike, cuts: Floats) -> Ints:
    """Bin each column at its cuts. A value equal to a cut goes to the upper bin.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        Finite values.
    cuts : ndarray of shape (n_cuts, n_features)
        Ascending cuts, padded with infinity.

    Returns
    -------
    ndarray of int
        Bin index of each value, with the shape of `X`.
    """
    values = _to_finite_matrix(X)
    bins = np.zeros(values.shape, dtype=np.intp)
    for cut in cuts:
        bins += values >= cut
    return bins.reshape(np.shape(X))


def equal_width_cuts(X: ArrayLike, bins: int) -> Floats:
    """Compute cuts that divide each column's range into equal intervals.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        Finite values.
    bins : int
        Number of bins, at least 2.

    Returns
    -------
    ndarray of shape (n_cuts, n_features)
        Cuts for `apply_cuts`.
    """
    values = _to_finite_matrix(X)
    return _get_inner_edges(bins)[:, None] * (np.ptp(values, axis=0) / bins) + values.min(axis=0)


def quantile_cuts(X: ArrayLike, bins: int) -> Floats:
    """Compute cuts that give bins of equal frequency, as far as ties allow.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        Finite values.
    bins : int
        Number of bins, at least 2.

    Returns
    -------
    ndarray of shape (n_cuts, n_features)
        Cuts for `apply_cuts`.
    """
    ordered = np.sort(_to_finite_matrix(X), axis=0)
    cuts = ordered[_get_inner_edges(bins) * len(ordered) // bins]
    # A cut at the minimum separates nothing, and would put all of a mostly zero column in one bin.
    return np.maximum(cuts, np.where(ordered > ordered[0], ordered, np.inf).min(axis=0))


def mdl_cuts(X: ArrayLike, y: ArrayLike) -> Floats:
    """Compute recursive cuts of maximum information gain, with the minimum description length stopping rule.

    Parameters
    ----------
    X : array-like of shape (n_samples,) or (n_samples, n_features)
        Finite values.
    y : array-like of shape (n_samples,)
        Class labels.

    Returns
    -------
    ndarray of shape (n_cuts, n_features)
        Cuts for `apply_cuts`.

    References
    ----------
    Fayyad and Irani (1993), Multi-Interval Discretization of Continuous-Valued Attributes.
    """
    values, classes = _to_finite_matrix(X), encode_outcomes(y)
    if len(values) != len(classes):
        raise ValueError(f"X has {len(values)} rows, but y has {len(classes)}.")
    indicators = np.eye(classes.max() + 1, dtype=np.int32)[classes]
    width = max(1, _COUNTS_PER_BATCH // indicators.size)
    batches = (values.T[start : start + width] for start in range(0, values.shape[1], width))
    column_cuts = [cuts for batch in batches for cuts in _find_mdl_cuts(batch, indicators)]
    padded = np.full((max(map(len, column_cuts)), len(column_cuts)), np.inf)
    for column, cuts in enumerate(column_cuts):
        padded[: len(cuts), column] = sorted(cuts)
    return padded


def _find_mdl_cuts(columns: Floats, indicators: Ints) -> list[list[float]]:
    """Split all open segments of all sorted `columns` at once, one recursion level per iteration."""
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    prefix_sums = np.pad(indicators[order].cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    is_boundary = np.pad(np.diff(ordered, axis=1) > 0, ((0, 0), (1, 1)))
    indices = np.arange(len(indicators) + 1)
    cuts: list[list[float]] = [[] for _ in columns]
    column = np.arange(len(columns))
    start, stop = np.zeros_like(column), np.full_like(column, len(indicators))
    while len(column):
        segment, split = np.nonzero(is_boundary[column] & (indices > start[:, None]) & (indices < stop[:, None]))
        column, start, stop = column[segment], start[segment], stop[segment]
        left = prefix_sums[column, split] - prefix_sums[column, start]
        right = prefix_sums[column, stop] - prefix_sums[column, split]
        weighted_entropy = (split - start) * compute_count_entropy(left) + (stop - split) * compute_count_entropy(right)
        best = np.lexsort((weighted_entropy.round(9), segment))[np.unique(segment, return_index=True)[1]]
        best = best[_is_mdl_cut_accepted(left[best], right[best])]
        column, start, stop, split = column[best], start[best], stop[best], split[best]
        for index, cut in zip(column, (ordered[column, split - 1] + ordered[column, split]) / 2, strict=True):
            cuts[index].append(cut)
        column, start, stop = np.tile(column, 2), np.append(start, split), np.append(split, stop)
    return cuts


def _is_mdl_cut_accepted(left: Ints, right: Ints) -> Bools:
    nodes = np.array([left + right, left, right])
    row_counts, class_counts, entropies = nodes.sum(axis=2), (nodes > 0).sum(axis=2), compute_count_entropy(nodes)
    signs = np.array([1, -1, -1])
    gain = signs @ (row_counts * entropies)
    return gain > np.log2(row_counts[0] - 1) + np.log2(3.0 ** class_counts[0] - 2) - signs @ (class_counts * entropies)


def _get_inner_edges(bins: int) -> Ints:
    if not isinstance(bins, Integral) or bins < 2:
        raise ValueError(f"bins must be an integer of at least 2; got {bins!r}.")
    return np.arange(1, bins)


def _to_finite_matrix(X: ArrayLike) -> Floats:
    values = to_matrix(X).astype(float, copy=False)
    if not np.isfinite(values).all():
        raise ValueError("X must be finite. Impute missing values before binning.")
    return values
