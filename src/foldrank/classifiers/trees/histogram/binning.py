"""Binning of features. A column has at most 255 bins, plus a last one for missing values."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.simd import LANES, allocate_aligned, as_pointer, pad_to_lanes
from foldrank.core.array_types import Bools, Floats, Ints

MAX_BINS = 255
MISSING_BIN = MAX_BINS
ROW_BITS = 16
BIN_STRIDE = 4
"""A histogram's bin is padded to four floats, so that one vector addition updates it."""
MAX_PRESORTED_ROWS_PER_BIN = 4
"""With more rows per bin, a histogram costs less than a scan of the sorted rows."""


class BinnedData(NamedTuple):
    """Binned training rows. A feature with few rows per bin is *presorted*, and any other has a histogram."""

    bins: Ints
    """Shape (n_samples, n_features)."""
    is_categorical: Bools
    has_missing: Bools
    histogram_starts: Ints
    """Histogram index of each feature's first bin, followed by the bin count. A presorted feature has no bins."""
    histogram_indices: Ints
    """Histogram index of each value times `BIN_STRIDE`, of shape (n_samples, n_histogram_features)."""
    ordering_starts: Ints
    """Index of each feature's first ordering, followed by their count."""
    orderings: Ints
    """Rows of the presorted features by ascending bin and, if values are missing, also by descending bin.

    Missing values come last in both. An entry is `bin << ROW_BITS | row`. The shape is (3, n_blocks, n_samples, 16):
    the root's entries, and two buffers in which the nodes of odd and of even depth are slices.
    """


def find_bin_thresholds(X: Floats) -> Floats:
    """Return each column's bin edges, padded with infinity: midpoints between its values or, if too many, quantiles."""
    ascending = np.array(X.T, order="C")
    ascending.sort()
    is_step = ascending[:, 1:] > ascending[:, :-1]
    has_quantiles = np.count_nonzero(is_step, axis=1) >= MAX_BINS
    thresholds = np.full((len(ascending), min(MAX_BINS, len(X))), np.inf)
    is_step[has_quantiles] = False
    below, above = ascending[:, :-1][is_step], ascending[:, 1:][is_step]
    midpoints = below / 2 + above / 2
    is_used = np.arange(thresholds.shape[1]) < np.count_nonzero(is_step, axis=1, keepdims=True)
    thresholds[is_used] = np.where(midpoints < above, midpoints, below)
    if len(columns := np.flatnonzero(has_quantiles)[:, None]):
        ranks = np.arange(1, MAX_BINS) * np.count_nonzero(~np.isnan(ascending), axis=1)[columns]
        quantiles = ascending[columns, (ranks - 1) // MAX_BINS] / 2 + ascending[columns, ranks // MAX_BINS] / 2
        quantiles[:, 1:][quantiles[:, 1:] == quantiles[:, :-1]] = np.inf
        thresholds[has_quantiles, :-1] = np.sort(quantiles)
    return thresholds


def map_to_bins(X: Floats, thresholds: Floats) -> Ints:
    """Return the uint8 bin index of each value of `X`, or `MISSING_BIN`."""
    bins = np.empty(X.shape, dtype=np.uint8)
    _search_thresholds(np.require(X, requirements=["C", "W"]), thresholds, bins)
    return bins


@kernel(allocates=False)
def _search_thresholds(X: Floats, thresholds: Floats, bins: Ints) -> None:
    values, edges, (row_count, feature_count) = as_pointer(X), as_pointer(thresholds), X.shape
    for feature in range(feature_count):
        first = feature * thresholds.shape[1]
        for row in range(row_count):
            value, index, span = values[row * feature_count + feature], first, thresholds.shape[1]
            while span > 1:
                index += (span >> 1) * (edges[index + (span >> 1) - 1] < value)
                span -= span >> 1
            as_pointer(bins)[row * feature_count + feature] = index - first if value == value else MISSING_BIN


def build_binned_data(X: Floats, thresholds: Floats, categorical: Collection[int]) -> BinnedData:
    bins, bin_counts = map_to_bins(X, thresholds), np.count_nonzero(thresholds < np.inf, axis=1) + 1
    is_categorical, has_missing = np.zeros(X.shape[1], dtype=bool), bins.max(axis=0) == MISSING_BIN
    is_categorical[list(categorical)] = True
    is_presorted = ~is_categorical & (len(X) <= MAX_PRESORTED_ROWS_PER_BIN * bin_counts)
    # A scan costs as much for one feature as for 16, so the histograms that it replaces must be large enough.
    is_presorted &= LANES * len(X) <= MAX_PRESORTED_ROWS_PER_BIN * bin_counts[is_presorted].sum()
    histogram_starts = np.append(0, np.cumsum((bin_counts + 1) * ~is_presorted))
    indices = np.minimum(bins, bin_counts.astype(np.uint8))[:, ~is_presorted]
    indices = np.add(indices, histogram_starts[:-1][~is_presorted], dtype=np.int32, order="C") * BIN_STRIDE
    ordering_counts = is_presorted * (1 + has_missing)
    ordering_starts = np.append(0, np.cumsum(ordering_counts))
    entries = np.zeros((pad_to_lanes(ordering_starts[-1]), len(X)), dtype=np.int32)
    entries[: ordering_starts[-1]] = np.repeat(bins.T, ordering_counts, axis=0)
    descending = ordering_starts[:-1][ordering_counts == 2] + 1
    entries[descending] = (MISSING_BIN - 1 - entries[descending]) & MISSING_BIN  # MISSING_BIN maps to itself
    entries = np.sort(entries << ROW_BITS | np.arange(len(X), dtype=np.int32))
    orderings = allocate_aligned((3, len(entries) // LANES, len(X), LANES), np.int32)
    orderings[:] = entries.reshape(-1, LANES, len(X)).swapaxes(1, 2)
    return BinnedData(bins, is_categorical, has_missing, histogram_starts, indices, ordering_starts, orderings)
