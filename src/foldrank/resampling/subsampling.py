"""Nested, stratified subsamples of a split that never divide a group."""

from dataclasses import replace

import numpy as np

from foldrank.core.array_types import Floats, Ints
from foldrank.datasets.dataset import Dataset
from foldrank.resampling.splits import Split
from foldrank.resampling.stratification import get_fold_groups


def draw_inclusion_order(dataset: Dataset, rng: np.random.Generator) -> Floats:
    """Return a quantile for each row that is constant within a group and uniform within each class."""
    _, first, group = np.unique(get_fold_groups(dataset), return_index=True, return_inverse=True)
    quantiles = np.zeros(len(first))
    for label in np.unique(dataset.y[first]):
        members = np.flatnonzero(dataset.y[first] == label)
        quantiles[members] = rng.permutation(len(members)) / len(members)
    return quantiles[group]


def subsample_rows(rows: Ints, order: Floats, fraction: float) -> Ints:
    """Return the first `fraction` of `rows` in the inclusion `order`."""
    return rows[order[rows] <= np.quantile(order[rows], min(fraction, 1), method="lower")]


def restrict_split(split: Split, rows: Ints) -> Split:
    """Return `split` with only the indices that are in `rows`."""
    return replace(split, train=split.train[np.isin(split.train, rows)], test=split.test[np.isin(split.test, rows)])
