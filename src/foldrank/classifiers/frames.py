"""Base class of the classifiers with native support for categorical features and missing values."""

from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from foldrank.classifiers.base import ProbabilisticClassifier
from foldrank.core.array_types import Floats, Ints


class DataFrameClassifier(ProbabilisticClassifier):
    """Classifier of a matrix or DataFrame, whose scores are probabilities.

    Categorical columns are converted to codes, with NaN for missing values and for categories without a code.

    Attributes
    ----------
    categories_ : dict of int to Index
        For each categorical column's index, the categories that have a code.
    """

    _allow_nan = _scale_invariant = _predicts_most_probable = True
    _max_categories: ClassVar[int | None] = None
    _min_category_rows = 1

    def _to_response(self, scores: Floats) -> Floats:
        return scores

    def _validate_train_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints]:
        columns = enumerate(X.dtypes.to_numpy()) if isinstance(X, pd.DataFrame) else ()
        indices = [index for index, dtype in columns if isinstance(dtype, pd.CategoricalDtype)]
        self.categories_ = {index: self._select_categories(pd.DataFrame(X).iloc[:, index]) for index in indices}
        validated = super()._validate_train_data(self._encode_categories(X), y)
        if isinstance(X, pd.DataFrame) and X.columns.inferred_type == "string":
            self.feature_names_in_ = X.columns.to_numpy(object)
        return validated

    def _validate_test_data(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "classes_")
        if not (self.categories_ or isinstance(X, pd.DataFrame)):
            return super()._validate_test_data(X)
        if not np.array_equal(getattr(X, "columns", [None]), getattr(self, "feature_names_in_", ())):
            validate_data(self, X, reset=False, skip_check_array=True)
        return check_array(self._encode_categories(X), dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")

    def _select_categories(self, column: pd.Series) -> pd.Index:
        """Return the `_max_categories` most frequent categories of `column` with at least `_min_category_rows` rows."""
        codes = column.cat.codes.to_numpy()
        counts = np.bincount(codes[codes >= 0])
        category_count = np.count_nonzero(counts >= self._min_category_rows)
        frequent_codes = np.argsort(-counts, kind="stable")[:category_count][: self._max_categories]
        return column.cat.categories[np.sort(frequent_codes)]

    def _encode_categories(self, X: ArrayLike) -> ArrayLike:
        """Convert a DataFrame to a matrix, since scikit-learn's validation of a DataFrame loops over its columns."""
        if not (self.categories_ or isinstance(X, pd.DataFrame)):
            return X
        frame = pd.DataFrame(X)
        if not self.categories_:
            return frame.to_numpy(np.float64, na_value=np.nan)
        encoded, numeric = np.empty(frame.shape), np.delete(np.arange(frame.shape[1]), list(self.categories_))
        encoded[:, numeric] = frame.iloc[:, numeric].to_numpy(np.float64, na_value=np.nan)
        for index, categories in self.categories_.items():
            codes = categories.get_indexer(frame.iloc[:, index])
            encoded[:, index] = np.where(codes < 0, np.nan, codes)
        return encoded
