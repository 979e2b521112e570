"""Transformers from the dataset's float matrix to the input type that an estimator takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags

from foldrank.core.array_types import Floats, Ints
from foldrank.core.registry import InputType
from foldrank.core.tags import extend_tags
from foldrank.datasets.dataset import Features
from foldrank.evaluation.candidates import Candidate
from foldrank.evaluation.estimators import LibraryProfile, get_library_profile, supports_unequal_lengths

type EstimatorInput = Any
"""Rows as an estimator takes or returns them: an array, a sparse matrix, a DataFrame, an FData or a list of series."""

_MISSING_CATEGORY = "(missing)"


class StatelessTransformer(TransformerMixin, BaseEstimator):
    """Base class of the transformers that need no fitting."""

    def fit(self, X: EstimatorInput, y: Ints | None = None) -> Self:
        """Return the transformer unchanged."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return extend_tags(super().__sklearn_tags__(), side_effect_free=True)


@dataclass(repr=False, eq=False)
class FunctionAdapter(StatelessTransformer):
    """Apply a function that has no side effects.

    Parameters
    ----------
    function : callable
        Takes the float matrix and returns the converted rows.
    row_wise : bool
        `function` returns a matrix in which no row depends on another.
    """

    function: Callable[[Floats], EstimatorInput]
    _: KW_ONLY
    row_wise: bool = False

    def transform(self, X: Floats) -> EstimatorInput:
        """Return `function(X)`."""
        return self.function(X)

    def __sklearn_tags__(self) -> Tags:
        return extend_tags(super().__sklearn_tags__(), row_wise=self.row_wise)


@dataclass(repr=False, eq=False)
class ChannelTransformer(TransformerMixin, BaseEstimator):
    """Fit a clone of a transformer to each channel, and pass the covariates through.

    Parameters
    ----------
    step : transformer
        The transformer to clone.
    channel_count : int
        Number of channels, which are adjacent blocks of equal width.
    covariate_count : int
        Number of trailing columns that belong to no channel.
    adapter : transformer, optional
        Converts each channel to the input type of `step`.

    Attributes
    ----------
    steps_ : list of transformers
        The fitted clone for each channel.
    """

    step: BaseEstimator
    channel_count: int = 1
    covariate_count: int = 0
    adapter: FunctionAdapter | None = None

    def fit(self, X: Floats, y: Ints | None = None) -> Self:
        """Fit a clone of `step` to each channel of `X`."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Floats, y: Ints | None = None) -> Floats:
        """Fit a clone of `step` to each channel of `X`, and return the outputs followed by the covariates."""
        self.steps_ = [clone(self.step) for _ in range(self.channel_count)]
        pairs = zip(self.steps_, self._split_channels(X), strict=True)
        return self._join_channels([fit_transform_step(step, curves, y) for step, curves in pairs], X)

    def transform(self, X: Floats) -> Floats:
        """Return the outputs for the channels of `X`, followed by the covariates."""
        pairs = zip(self.steps_, self._split_channels(X), strict=True)
        return self._join_channels([step.transform(curves) for step, curves in pairs], X)

    def transform_grid(
        self, X_train: Floats, y_train: Ints, X_test: Floats, candidates: Sequence[Candidate]
    ) -> list[tuple[Floats, Floats]]:
        """Return the training and test features of each candidate, from the `transform_grid` of `step`."""
        channels = zip(self._split_channels(X_train), self._split_channels(X_test), strict=True)
        outputs = [self.step.transform_grid(train, y_train, test, candidates) for train, test in channels]
        by_candidate = (zip(*pairs, strict=True) for pairs in zip(*outputs, strict=True))
        return [
            (self._join_channels(train, X_train), self._join_channels(test, X_test)) for train, test in by_candidate
        ]

    def _split_channels(self, X: Floats) -> list[EstimatorInput]:
        channels = map(np.ascontiguousarray, np.hsplit(drop_covariates(X, self.covariate_count), self.channel_count))
        return [self.adapter.transform(curves) if self.adapter else curves for curves in channels]

    def _join_channels(self, outputs: Sequence[EstimatorInput], X: Floats) -> Floats:
        return np.hstack([*map(to_matrix, outputs), X[:, X.shape[1] - self.covariate_count :]])


def create_adapter(
    input_type: InputType, estimator: BaseEstimator, features: Features, *, untransformed: bool
) -> FunctionAdapter | None:
    """Return the adapter that gives `estimator` its `input_type`, or None for a matrix.

    `untransformed` means that no earlier step has changed the table of `features` or the lengths of its curves.
    """
    grid, library = np.zeros(0) if features.grid is None else features.grid, get_library_profile(estimator)
    if input_type == "frame":
        dtypes = features.table.dtypes.to_dict() if untransformed else {}
        return FunctionAdapter(partial(_to_frame, dtypes=dtypes, library=library))
    if input_type == "series":
        trim = untransformed and supports_unequal_lengths(estimator) and has_unequal_lengths(features)
        return FunctionAdapter(partial(_to_series, point_count=len(grid), trim=trim, library=library))
    return FunctionAdapter(partial(_to_fdata, grid=grid)) if input_type == "fdata" else None


def pad_curves(X: Floats) -> Floats:
    """Extend each curve of `X` that ends early with its last value."""
    indices = np.maximum.accumulate(np.where(np.isnan(X), 0, np.arange(X.shape[1])), axis=1)
    return np.take_along_axis(X, indices, axis=1)


def drop_covariates(X: Floats, covariate_count: int) -> Floats:
    """Return `X` without its last `covariate_count` columns."""
    return X[:, : X.shape[1] - covariate_count]


def has_unequal_lengths(features: Features) -> bool:
    """Return whether any curve of `features` ends before the grid does."""
    return any(np.isnan(block.values[:, -1]).any() for block in features.curves.values())


def to_matrix(X: EstimatorInput) -> Floats:
    """Convert the output of a step to a float matrix, with its channels side by side."""
    if hasattr(X, "data_matrix"):  # FDataGrid
        X = X.data_matrix.transpose(0, 2, 1)
    elif hasattr(X, "basis") and hasattr(X, "coefficients") and not isinstance(X, pd.DataFrame):  # FDataBasis
        X = X.coefficients
    matrix = np.asarray(X.toarray() if issparse(X) else X, dtype=float)
    return matrix if matrix.ndim == 2 else matrix.reshape(len(matrix), -1)


def fit_transform_step(step: BaseEstimator, X: EstimatorInput, y: Ints | None) -> EstimatorInput:
    """Fit `step` and transform `X`, preferring `fit_transform`, which may cross-fit as in a target encoder."""
    return step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)


def _to_frame(X: Floats, dtypes: Mapping[str, object], library: LibraryProfile) -> pd.DataFrame:
    """Return a frame whose last columns have the names and categories of `dtypes`. The others are numbered."""
    numbered = [f"feature_{index + 1}" for index in range(X.shape[1])]
    frame = pd.DataFrame(X, columns=[*numbered[: X.shape[1] - len(dtypes)], *dtypes])
    for name, dtype in dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            column = pd.Categorical.from_codes(np.nan_to_num(frame[name].to_numpy(), nan=-1).astype(int), dtype=dtype)
            if library.categorical_fit_param and _MISSING_CATEGORY not in dtype.categories:
                column = column.add_categories(_MISSING_CATEGORY).fillna(_MISSING_CATEGORY)
            frame[name] = column
    if library.needs_simple_names and any(re.search(r"[^\w.-]", name) for name in dtypes):
        frame.columns = numbered
    return frame


def _to_series(X: Floats, point_count: int, trim: bool, library: LibraryProfile) -> EstimatorInput:
    """Return an array of rows × channels × points, or if `trim` a list of series without their trailing NaN."""
    series = np.ascontiguousarray(X.reshape(len(X), -1, point_count))
    if not trim:
        return series
    trimmed = [np.ascontiguousarray(row[:, ~np.isnan(row).any(axis=0)]) for row in series]
    return [pd.DataFrame(row.T) for row in trimmed] if library.needs_series_frames else trimmed


def _to_fdata(X: Floats, grid: Floats) -> EstimatorInput:
    from skfda import FDataGrid  # slow to import

    return FDataGrid(X.reshape(len(X), -1, len(grid)).transpose(0, 2, 1), grid)
