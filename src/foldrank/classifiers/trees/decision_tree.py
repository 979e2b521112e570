"""A single decision tree."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from foldrank.classifiers.trees.scaling import ColumnScaler
from foldrank.core.array_types import Array, Floats
from foldrank.core.tags import extend_tags


class DecisionTree(DecisionTreeClassifier):
    """`DecisionTreeClassifier`, with the same parameters, on rescaled columns.

    Rescaling is needed because scikit-learn does not split between values that differ by less than 1e-7.

    Attributes
    ----------
    scale_ : ColumnScaler
        The thresholds in `tree_` are in the units of `scale_.transform(X)`.

    References
    ----------
    Breiman, Friedman, Olshen and Stone (1984), Classification and Regression Trees.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows = check_array(X, dtype=np.float64, estimator=self)
        self.scale_ = ColumnScaler.from_data(rows)
        return super().fit(self.scale_.transform(rows), y, sample_weight)

    def predict(self, X: ArrayLike) -> Array:
        return super().predict(self._scale_rows(X))

    def predict_proba(self, X: ArrayLike) -> Floats:
        return super().predict_proba(self._scale_rows(X))

    def _scale_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = check_array(X, dtype=np.float64, estimator=self)
        return self.scale_.transform(validate_data(self, rows, reset=False, skip_check_array=True))

    def __sklearn_tags__(self) -> Tags:
        tags = extend_tags(super().__sklearn_tags__(), scale_invariant=True, side_effect_free=True)
        tags.input_tags.allow_nan = tags.input_tags.sparse = False
        return tags
