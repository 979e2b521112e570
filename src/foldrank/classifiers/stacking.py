"""Stacked generalisation that supports classes with few rows."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, check_array, column_or_1d, indexable

from foldrank.core.array_types import Array, Ints
from foldrank.core.tags import extend_tags

_FOLD_COUNT = 5


class Stacking(StackingClassifier):
    """Ridge logistic regression on the five-fold out-of-fold scores of `estimators`.

    Parameters
    ----------
    estimators : Sequence[tuple[str, BaseEstimator]]
        Names and estimators of the members.

    Attributes
    ----------
    estimators_ : list of estimator
        The members, refitted to all rows.
    final_estimator_ : LogisticRegression

    References
    ----------
    Wolpert (1992), Stacked generalization, Neural Networks 5(2).
    """

    def __init__(self, estimators: Sequence[tuple[str, BaseEstimator]]) -> None:
        super().__init__(estimators, LogisticRegression(max_iter=1000), cv=_RoundRobinFolds())

    def __sklearn_tags__(self) -> Tags:
        return extend_tags(super().__sklearn_tags__(), side_effect_free=True)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the members and the final estimator to `X` and `y`."""
        X, labels = indexable(X, column_or_1d(y, warn=True))
        _, first, counts = np.unique(labels, return_index=True, return_counts=True)
        if (counts == 1).any():
            # Duplicate the row of a singleton class, so that every training fold contains every class.
            rows = np.append(np.arange(len(labels)), first[counts == 1])
            X = X.iloc[rows] if hasattr(X, "iloc") else check_array(X, accept_sparse=True)[rows]
            labels = labels[rows]
        return super().fit(X, labels)


class _RoundRobinFolds:
    """Stratified folds that assign each class's rows cyclically, with no minimum class size."""

    def split(self, X: object, y: Array, groups: object = None) -> Iterator[tuple[Ints, Ints]]:
        folds = np.argsort(np.argsort(y, kind="stable")) % _FOLD_COUNT
        for fold in np.unique(folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def get_n_splits(self, X: object, y: Array, groups: object = None) -> int:
        return min(_FOLD_COUNT, len(y))
