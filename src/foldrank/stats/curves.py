"""ROC, precision-recall and calibration curves for binary classification."""

from collections.abc import Sequence

import numpy as np

from foldrank.core.array_types import Bools, Floats

type Curve = tuple[Floats, Floats]
"""The x and y coordinates."""
type BinaryScores = tuple[Bools, Floats]
"""For the test rows of one model: whether each is positive, and its score for the positive class."""

_RATE_GRID = np.linspace(0, 1, 201)
_MAX_BINS, _ROWS_PER_BIN = 10, 25


def compute_roc(is_positive: Bools, scores: Floats) -> Curve:
    """Compute the false and true positive rates by descending threshold. Tied `scores` form one diagonal step."""
    levels = np.unique(-scores, return_inverse=True)[1]
    false_counts, true_counts = (
        np.append(0, np.bincount(levels, mask).cumsum()) for mask in (~is_positive, is_positive)
    )
    return false_counts / false_counts[-1], true_counts / true_counts[-1]


def compute_mean_roc(folds: Sequence[BinaryScores], weights: Sequence[int] | None = None) -> Curve:
    """Average the ROC curves of `folds` vertically, with `weights`. Every fold must contain both classes."""
    rates = np.average([np.interp(_RATE_GRID, *compute_roc(*fold)) for fold in folds], axis=0, weights=weights)
    return np.append(0, _RATE_GRID), np.append(0, rates)


def compute_mean_precision_recall(folds: Sequence[BinaryScores], weights: Sequence[int] | None = None) -> Curve:
    """Average over `folds` the precision at which each recall is first reached. The area is the average precision."""
    precisions = []
    for is_positive, scores in folds:
        fpr, tpr = compute_roc(is_positive, scores)
        indices = np.searchsorted(tpr, _RATE_GRID[1:] - 1e-9)
        true_positives = tpr[indices] * is_positive.sum()
        precisions.append(true_positives / (true_positives + fpr[indices] * (~is_positive).sum()))
    return _RATE_GRID[1:], np.average(precisions, axis=0, weights=weights)


def compute_calibration(is_positive: Bools, probabilities: Floats, row_count: int) -> Curve:
    """Compute the mean probability and the fraction of positives in quantile bins.

    `row_count` is the number of distinct rows, without repeats, and determines the number of bins.
    """
    bin_count = int(np.clip(row_count // _ROWS_PER_BIN, 3, _MAX_BINS))
    edges = np.quantile(probabilities, np.arange(1, bin_count) / bin_count)
    _, bins, sizes = np.unique(np.searchsorted(edges, probabilities), return_inverse=True, return_counts=True)
    return np.bincount(bins, probabilities) / sizes, np.bincount(bins, is_positive) / sizes
