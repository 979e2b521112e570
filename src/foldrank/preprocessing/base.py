"""Base classes of the transformers."""

from dataclasses import field
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from foldrank.core.array_types import Array, Floats
from foldrank.core.estimator import BuiltinEstimator, Candidates
from foldrank.preprocessing.curves import GridPoints, check_grid, split_channels


class BuiltinTransformer(TransformerMixin, BuiltinEstimator):
    """Base class of all transformers in this package. They do not modify their input."""


class BaseTransformer(BuiltinTransformer):
    """Base class that validates the input and passes float matrices to `_fit` and `_transform`."""

    _is_supervised = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._is_supervised
        return tags

    def fit(self, X: Array, y: Array | None = None) -> Self:
        """Fit to the rows `X` and, if the transformer is supervised, their class labels `y`."""
        self._check_parameters()
        if self._is_supervised:
            X, y = validate_data(self, X, y, dtype=np.float64)
        elif not self._record_if_valid(X):
            X = validate_data(self, X, dtype=np.float64)
        self._fit(X, y)
        return self

    def transform(self, X: Array) -> Floats:
        """Transform the rows `X` into a matrix of shape (n_samples, n_features_out)."""
        return self._transform(self._validate_test_data(X))

    def _fit(self, X: Floats, y: Array | None) -> None:
        raise NotImplementedError

    def _transform(self, X: Floats) -> Floats:
        raise NotImplementedError


class GridTransformer(BaseTransformer, kw_only=True):
    """Base class of transformers of curves that are sampled at `grid_points`."""

    grid_points: GridPoints = None


class CurveTransformer(GridTransformer):
    """Base class of transformers that apply one function to each channel of each row, and depend only on the grid."""

    _row_wise = True

    def _fit(self, X: Floats, y: Array | None) -> None:
        self.grid_ = check_grid(self.grid_points, X.shape[1])
        self._fit_grid()

    def _transform(self, X: Floats) -> Floats:
        channels = [self._transform_channel(curves) for curves in split_channels(X, self.grid_)]
        return np.hstack(channels) if len(channels) > 1 else channels[0]

    def _fit_grid(self) -> None:
        """Validate the parameters against `grid_`, and precompute what `_transform_channel` needs."""

    def _transform_channel(self, curves: Floats) -> Floats:
        raise NotImplementedError


class LinearCurveTransformer(CurveTransformer):
    """Base class of curve transformers that multiply each channel by the matrix `operator_`."""

    operator_: Floats = field(init=False)

    def _transform_channel(self, curves: Floats) -> Floats:
        return curves @ self.operator_


class NestedTransformer(BaseTransformer):
    """Base class of transformers whose output at one size is a prefix of their output at any larger size.

    The size is the only one of `_shared_params`.
    """

    def transform_grid(
        self, X_train: Array, y_train: Array, X_test: Array, candidates: Candidates
    ) -> list[tuple[Floats, Floats]]:
        """Fit and transform for each of `candidates`, with one fit for all that differ only in size.

        Parameters
        ----------
        X_train, y_train : ndarray
            Training rows and their class labels.
        X_test : ndarray
            Test rows.
        candidates : sequence of mapping
            Parameter settings.

        Returns
        -------
        list of (ndarray, ndarray)
            Training and test features of each candidate.
        """
        features: dict[int, tuple[Floats, Floats]] = {}
        for group in self._group_candidates(candidates):
            sizes = {index: getattr(model, self._shared_params[0]) for index, model in group.items()}
            largest = group[max(sizes, key=lambda index: sizes[index])]
            train, test = largest.fit_transform(X_train, y_train), largest.transform(X_test)
            for index, size in sizes.items():
                features[index] = largest._truncate_features(train, size), largest._truncate_features(test, size)
        return [features[index] for index in range(len(candidates))]

    def _truncate_features(self, features: Floats, size: int) -> Floats:
        return features[:, :size].copy()
