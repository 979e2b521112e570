"""Conversion of binary margins to multiclass scores."""

from itertools import combinations

import numpy as np

from foldrank.core.array_types import Floats


def to_class_scores(scores: Floats) -> Floats:
    """Return `scores` with a last axis of classes. A single score favours the second of two classes."""
    return np.concatenate([np.zeros(scores.shape), scores], axis=-1) if scores.shape[-1] == 1 else scores


def list_class_pairs(class_count: int) -> list[tuple[int, int]]:
    """List the one-vs-one pairs of class indices, in lexicographic order."""
    return list(combinations(range(class_count), 2))


def compute_ovo_scores(margins: Floats, class_count: int) -> Floats:
    """Return each class's one-vs-one votes, with ties broken by the summed margins.

    The last axis of `margins` follows `list_class_pairs`. A positive margin favours the pair's second class.
    """
    if class_count == 2:
        return to_class_scores(margins)
    votes, totals = count_ovo_votes(margins, class_count)
    return votes + np.arctan(totals) / np.pi


def count_ovo_votes(margins: Floats, class_count: int) -> tuple[Floats, Floats]:
    """Return each class's vote count and summed `margins`. A margin of 0 is a vote for the first class."""
    by_pair = np.ascontiguousarray(np.moveaxis(margins, -1, 0))
    votes, totals = np.zeros((2, class_count, *by_pair.shape[1:]))
    start = 0
    for first in range(class_count - 1):
        pair_margins = by_pair[start : start + class_count - 1 - first]
        votes[first] += (pair_margins <= 0).sum(axis=0)
        votes[first + 1 :] += pair_margins > 0
        totals[first] -= pair_margins.sum(axis=0)
        totals[first + 1 :] += pair_margins
        start += len(pair_margins)
    return np.moveaxis(votes, 0, -1), np.moveaxis(totals, 0, -1)
