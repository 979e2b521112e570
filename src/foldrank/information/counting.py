"""Integer encoding and counting of the joint outcomes of discrete variables."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from foldrank.core.array_types import Array, Floats, Ints


def to_matrix(variable: ArrayLike) -> Array:
    """Return the observations in `variable` as a matrix, with one column for a vector."""
    values = np.asarray(variable)
    if values.ndim not in (1, 2) or not len(values):
        raise ValueError(f"A variable must be a vector or matrix with at least 1 row; got shape {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def encode_outcomes(*variables: ArrayLike) -> Ints:
    """Encode each row's joint outcome of `variables` as 0, 1, 2, ... in sorted order."""
    tables = [to_matrix(variable) for variable in variables]
    if len(lengths := {len(table) for table in tables}) != 1:
        raise ValueError(f"Expected one or more variables of equal length; got lengths {sorted(lengths)}.")
    joint: Ints = np.zeros(len(tables[0]), dtype=np.intp)
    for table in tables:
        for column in table.T:
            joint = combine_codes(joint, np.unique(column, return_inverse=True)[1])
    return joint


def combine_codes(first: Ints, second: Ints) -> Ints:
    """Encode the joint outcomes of the encoded variables `first` and `second`."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def compute_count_entropy(counts: Array) -> Floats:
    """Compute the entropy of `counts` along the last axis. It is 0 where all counts are 0."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / (np.maximum(total, 1) * np.log(2))


class DiscreteColumns:
    """Discrete variables, stored so that all are cross-tabulated with another variable in one pass.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        One discrete variable per column.

    Attributes
    ----------
    codes : ndarray of shape (n_features, n_samples)
        The encoded columns.
    entropies : ndarray of shape (n_features,)
        Entropy of each column.
    """

    def __init__(self, X: ArrayLike) -> None:
        table = to_matrix(X)
        row_count, width = table.shape
        if not (table.dtype.kind in "iub" and table.min() >= 0 and table.max() < row_count):
            table = np.column_stack([encode_outcomes(column) for column in table.T])
        self.codes: Ints = np.ascontiguousarray(table.T, dtype=np.intp)
        self._level_count = int(self.codes.max()) + 1
        self._cell_indices = self.codes * width + np.arange(width)[:, None]
        counts = np.arange(row_count + 1)
        self._weighted_logs = xlogy(counts, counts) / (row_count * np.log(2))
        self.entropies = self.compute_joint_entropies(np.zeros(row_count, dtype=np.intp))

    def compute_joint_entropies(self, other: Ints) -> Floats:
        """Compute H(X_j, other) for every column j. `other` is encoded from 0."""
        width, row_count = self.codes.shape
        if len(other) != row_count:
            raise ValueError(f"The table has {row_count} rows, but the other variable has {len(other)}.")
        stride, state_count = self._level_count * width, int(other.max()) + 1
        cells = (self._cell_indices + other * stride).ravel()
        if self._level_count * state_count > 16 * row_count:  # a dense contingency table would be mostly zeros
            occupied, counts = np.unique(cells, return_counts=True)
            return np.log2(row_count) - np.bincount(occupied % width, self._weighted_logs[counts], width)
        counts = np.bincount(cells, minlength=stride * state_count)
        return np.log2(row_count) - self._weighted_logs.take(counts).reshape(-1, width).sum(axis=0)

    def compute_information(self, other: Ints, condition: Ints | None = None) -> Floats:
        """Compute I(X_j; other), or I(X_j; other | condition), for every column j."""
        if condition is None:
            return self.entropies + compute_count_entropy(np.bincount(other)) - self.compute_joint_entropies(other)
        joint = combine_codes(condition, other)
        conditional_entropy = compute_count_entropy(np.bincount(joint)) - compute_count_entropy(np.bincount(condition))
        return conditional_entropy + self.compute_joint_entropies(condition) - self.compute_joint_entropies(joint)
