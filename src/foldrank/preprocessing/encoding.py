"""Imputation, categorical encoding, clipping and standardisation, fitted on training rows only."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Self

import numpy as np

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.outliers import compute_clip_bounds
from foldrank.preprocessing.base import BuiltinTransformer

_UNKNOWN_SLOT, _FIRST_CATEGORY_SLOT = 1, 2
"""Slots index the lookup tables of a categorical column: 0 for missing, 1 for unknown, then the categories."""


class ColumnEncoder(BuiltinTransformer):
    """Impute and encode numeric columns and category codes.

    In the input, NaN is a missing value and the code -1 is an unknown category.

    Parameters
    ----------
    codings : sequence of str, default=()
        Encoding of each of the last columns. Any columns before those are numeric.

        - "number": missing values are imputed with the training median.
        - "ordered": the code itself. Missing and unknown values are imputed with the training mode.
        - "ordinal": likewise, but renumbered among the categories of the training rows.
        - "one-hot": one column per training category, without the first of exactly two. Missing is a category, and an
          unknown category is all zeros.
    drop_first : bool, default=False
        Whether to drop the first category of every one-hot column.
    keep_gaps : bool, default=False
        Whether missing numeric values remain NaN.

    Attributes
    ----------
    numeric_indices_, categorical_indices_ : ndarray of int
        Input columns of each type.
    medians_ : ndarray or float
        Imputed value of each numeric column.
    output_offsets_ : ndarray of shape (n_features + 1,)
        First output column of each input column, followed by the number of output columns.
    slot_values_, output_indices_, dummy_mask_ : ndarray of shape (n_categorical, n_slots)
        Each slot's output value and output column, and whether it has a one-hot column.
    ordered_mask_ : ndarray of shape (n_categorical,)
        Whether each categorical column is "ordered".
    """

    codings: Sequence[str] = ()
    _: KW_ONLY
    drop_first: bool = False
    keep_gaps: bool = False

    def fit(self, X: Floats, y: Array | None = None) -> Self:
        """Fit to the training rows `X`. `y` is ignored."""
        codings = np.array(["number"] * (X.shape[1] - len(self.codings)) + list(self.codings))
        self.numeric_indices_ = np.flatnonzero(codings == "number")
        self.categorical_indices_ = categorical = np.flatnonzero(codings != "number")
        self.medians_ = np.nan if self.keep_gaps else _compute_medians(X[:, self.numeric_indices_])
        slots = _to_slots(_select_columns(X, categorical))
        columns, width = np.arange(len(categorical)), slots.max(initial=_FIRST_CATEGORY_SLOT) + 1
        slots += width * columns
        counts = np.bincount(slots.ravel(), minlength=width * len(columns)).reshape(-1, width)
        seen, one_hot = counts > 0, codings[categorical, None] == "one-hot"
        self.ordered_mask_ = codings[categorical] == "ordered"

        # Build two lookup tables by column and slot: the output value and the output column.
        seen[:, :_FIRST_CATEGORY_SLOT] &= one_hot
        ranks = np.where(self.ordered_mask_[:, None], np.arange(width) - _FIRST_CATEGORY_SLOT, seen.cumsum(axis=1) - 1)
        mode = ranks[columns, _FIRST_CATEGORY_SLOT + counts[:, _FIRST_CATEGORY_SLOT:].argmax(axis=1), None]
        has_rank = seen | (self.ordered_mask_[:, None] & (np.arange(width) >= _FIRST_CATEGORY_SLOT))
        first_dropped = (seen.sum(axis=1, keepdims=True) == 2) | self.drop_first
        self.dummy_mask_ = seen & one_hot & (ranks >= first_dropped)
        self.slot_values_ = np.where(one_hot, self.dummy_mask_, np.where(has_rank, ranks, mode)).astype(float)
        widths = np.ones(X.shape[1], dtype=int)
        widths[categorical] = np.maximum(self.dummy_mask_.sum(axis=1), 1)
        self.output_offsets_ = np.append(0, widths.cumsum())
        dummy_indices = (self.dummy_mask_.cumsum(axis=1) - 1) * self.dummy_mask_
        self.output_indices_ = self.output_offsets_[categorical, None] + dummy_indices
        return self

    def transform(self, X: Floats) -> Floats:
        """Impute and encode the rows `X`."""
        numbers, codes = X[:, self.numeric_indices_], _select_columns(X, self.categorical_indices_)
        slots, width = _to_slots(codes), self.slot_values_.shape[1]
        is_unseen = slots >= width
        slots[is_unseen] = _UNKNOWN_SLOT
        slots += width * np.arange(len(self.categorical_indices_))
        values = self.slot_values_.take(slots)
        np.copyto(values, codes, where=is_unseen & self.ordered_mask_)
        if values.shape[1] == self.output_offsets_[-1]:  # no numeric columns, and one output per column
            return values
        encoded = np.zeros((len(X), self.output_offsets_[-1]))
        encoded[:, self.output_offsets_[self.numeric_indices_]] = np.where(np.isnan(numbers), self.medians_, numbers)
        encoded.put(self.output_indices_.take(slots) + encoded.shape[1] * np.arange(len(X))[:, None], values)
        return encoded

    def get_output_names(self, columns: Sequence[str], levels: dict[str, list[str]]) -> list[str]:
        """Name the output columns, from the input `columns` and the `levels` of the categorical ones."""
        names = [[column] for column in columns]
        for index, dummies in zip(self.categorical_indices_.tolist(), self.dummy_mask_, strict=True):
            slot_names = ["missing", "unknown", *levels[columns[index]]]
            if dummies.any():
                names[index] = [f"{columns[index]} = {slot_names[slot]}" for slot in np.flatnonzero(dummies)]
        return [name for outputs in names for name in outputs]


class OutlierClipper(BuiltinTransformer):
    """Clip extreme values such as 1e30, which would dominate standardisation, to just outside the other values.

    Attributes
    ----------
    lower_bounds_, upper_bounds_ : ndarray of shape (n_features,)
        Bounds of each column.
    """

    def fit(self, X: Floats, y: Array | None = None) -> Self:
        """Fit to the training rows `X`. `y` is ignored."""
        self.lower_bounds_, self.upper_bounds_, _ = np.transpose([compute_clip_bounds(column) for column in X.T])
        return self

    def transform(self, X: Floats) -> Floats:
        """Clip the rows `X` to the fitted bounds."""
        return np.clip(X, self.lower_bounds_, self.upper_bounds_)


class Standardiser(BuiltinTransformer):
    """Scale to mean 0 and standard deviation 1, with divisor n - 1 as in R. Missing values remain NaN.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training mean.
    scale_ : ndarray of shape (n_features,)
        Training standard deviation. It is infinite for a constant column, which thus becomes 0.
    """

    def fit(self, X: Floats, y: Array | None = None) -> Self:
        """Fit to the training rows `X`. `y` is ignored."""
        self.mean_, counts = X.mean(axis=0), np.full(X.shape[1], len(X))
        centred = X - self.mean_
        if np.isnan(self.mean_).any():
            counts = np.count_nonzero(~np.isnan(X), axis=0)
            self.mean_ = np.nansum(X, axis=0) / np.maximum(1, counts)
            centred = np.nan_to_num(X - self.mean_)
        std = np.sqrt(np.einsum("ij,ij->j", centred, centred) / np.maximum(1, counts - 1))
        # The mean of a constant column has rounding error, which scaling must not amplify.
        is_constant = std <= len(X) * np.finfo(float).eps * np.abs(self.mean_)
        self.scale_ = np.where(is_constant, np.inf, std)
        return self

    def transform(self, X: Floats) -> Floats:
        """Centre and scale the rows `X`."""
        centred = X - self.mean_
        centred /= self.scale_
        return centred


def _compute_medians(X: Floats) -> Floats:
    """Compute each column's median without missing values, or 0 if all are missing."""
    sorted_values = np.sort(X, axis=0)  # NaN sorts last
    counts = np.count_nonzero(~np.isnan(X), axis=0)
    middle = np.take_along_axis(sorted_values, np.array([np.maximum(counts - 1, 0) // 2, counts // 2]), axis=0)
    return np.nan_to_num(middle.mean(axis=0))


def _select_columns(X: Floats, sorted_indices: Ints) -> Floats:
    return X if len(sorted_indices) == X.shape[1] else X.take(sorted_indices, axis=1)


def _to_slots(codes: Floats) -> Ints:
    slots = np.fmax(codes, -_FIRST_CATEGORY_SLOT).astype(np.intp)  # fmax ignores NaN
    slots += _FIRST_CATEGORY_SLOT
    return slots
