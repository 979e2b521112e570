"""Base class of the gradient boosting libraries' wrappers, with early stopping on held-out training rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d

from foldrank.classifiers.base import RandomStateMixin
from foldrank.classifiers.frames import DataFrameClassifier
from foldrank.core.array_types import Array, Bools, Floats, Ints
from foldrank.core.errors import StudyError
from foldrank.core.estimator import Constraint, Count, check_parameters
from foldrank.core.text import format_suggestion

_ROUNDS_WITHOUT_VALIDATION = 100

type Params = dict[str, Any]
"""Keyword arguments of a library's estimator or of its `fit`."""


class WeightedData(NamedTuple):
    X: Floats
    y: Ints
    weights: Floats | None


class BaseBooster(RandomStateMixin, DataFrameClassifier, kw_only=True):
    """Gradient boosting that stops early on the validation log loss, and predicts with the best round.

    The fields of a subclass are passed to its library under the same names. `options` and `set_params` also accept
    every other parameter of the library, under any of its aliases.

    Parameters
    ----------
    n_estimators : int, default=10000
        Maximum number of rounds. It is capped at 100 if there are too few rows for a validation set.
    patience : int, default=50
        Number of rounds without improvement after which training stops.
    validation_fraction : float, default=0.125
        Fraction of the rows to hold out, at most 0.5. With 0, all `n_estimators` rounds are fitted.
    options : Mapping[str, object], default=None
        Parameters of the library's estimator. They take precedence over the fields that they are aliases of.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    model_ : estimator or None
        The library's fitted model. None if all features are constant: the class priors are then predicted.
    validation_rows_ : ndarray
        Indices of the held-out rows.
    """

    n_estimators: Count = 10_000
    patience: Count = 50
    validation_fraction: Annotated[float, Constraint("a number in [0, 0.5]", lambda value: 0 <= value <= 0.5)] = 0.125
    options: Mapping[str, object] | None = None

    @classmethod
    def resolve_params(cls, params: Mapping[str, Any], key: str = "params") -> Params:
        """Return `params`, with the items of its `options`, under their canonical names.

        An unknown name, or two aliases of one parameter, raise a `StudyError` at the study key `key`.
        """
        items = [(name, value) for name, value in params.items() if name != "options" or not isinstance(value, Mapping)]
        items += params["options"].items() if len(items) < len(params) else []
        aliases, given_names = cls._get_aliases(), dict[str, str]()
        for name, _ in items:
            if name not in aliases:
                message = t"{cls.__name__} has no parameter {name!r}. {format_suggestion(str(name), aliases)}"
                raise StudyError("unknown-parameter", message, key=key)
            if other := given_names.get(aliases[name]):
                message = t"{other!r} and {name!r} are the same parameter of {cls.__name__}. Set only one of them."
                raise StudyError("duplicate-parameter", message, key=key)
            given_names[aliases[name]] = name
        return {aliases[name]: value for name, value in items}

    def set_params(self, **params: Any) -> Self:
        """Set fields under any of their aliases, and add the library's other parameters to `options`."""
        self.options = params.pop("options", self.options)
        for name, value in self.resolve_params(params).items():
            if name in self._get_param_names():
                setattr(self, name, value)
            else:
                self.options = self.resolve_params(self.options or {}) | {name: value}
        return self

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the booster.

        Parameters
        ----------
        X : array-like
            Training matrix or DataFrame.
        y : array-like
            Class labels.
        sample_weight : array-like, default=None
            Non-negative row weights.
        groups : array-like, default=None
            Group labels. No group is divided between the training and the validation rows.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        params = self._merge_options()
        fraction, patience = params.pop("validation_fraction"), params.pop("patience")
        rows, labels = self._validate_train_data(X, y)
        check_consistent_length(rows, sample_weight, groups)
        weights = None if sample_weight is None else column_or_1d(sample_weight, dtype=np.float64)
        if weights is not None and not ((weights >= 0).all() and weights.any()):
            raise ValueError("sample_weight must be non-negative, and must not be zero for all rows.")
        seed = params["random_state"] = int(replace(self, random_state=params["random_state"])._draw_seed()) % 2**31
        group_ids = np.arange(len(rows)) if groups is None else column_or_1d(groups)
        is_validation = draw_validation_mask(labels, group_ids, fraction, seed)
        self.validation_rows_ = np.flatnonzero(is_validation)
        train, validation = (
            WeightedData(rows[mask], labels[mask], None if weights is None else weights[mask])
            for mask in (~is_validation, is_validation)
        )
        class_totals = np.bincount(labels, weights)
        self.priors_ = class_totals / class_totals.sum()
        if is_validation.any():
            params["early_stopping_rounds"] = patience
        elif fraction:
            params["n_estimators"] = min(params["n_estimators"], _ROUNDS_WITHOUT_VALIDATION)
        # CatBoost raises if all features are constant.
        is_constant = np.array_equal(train.X, np.broadcast_to(train.X[0], train.X.shape), equal_nan=True)
        self.model_: Any = None if is_constant else self._fit_model(params, train, validation)
        return self

    def _check_parameters(self) -> None:
        check_parameters(type(self), self._merge_options())

    def _merge_options(self) -> Params:
        params = self.get_params(deep=False)
        if not isinstance(options := params.pop("options") or {}, Mapping):
            raise ValueError(f"options must be a mapping; got {options!r}.")
        return params | self.resolve_params(options)

    @classmethod
    @cache
    def _get_aliases(cls) -> dict[str, str]:
        """Map every accepted name to its canonical one: a field if possible, otherwise the first of its group."""
        aliases = {name: name for name in cls._get_param_names()}
        for group in cls._list_alias_groups():
            canonical = next((aliases[name] for name in group if name in aliases), group[0])
            aliases = dict.fromkeys(group, canonical) | aliases
        return aliases

    @staticmethod
    def _list_alias_groups() -> Iterable[Sequence[str]]:
        """Return the names of each of the library's parameters. A name may recur in later groups."""
        raise NotImplementedError

    def _compute_scores(self, X: Floats) -> Floats:
        return np.tile(self.priors_, (len(X), 1)) if self.model_ is None else self._predict_probabilities(X)

    def _fit_model(self, params: Params, train: WeightedData, validation: WeightedData) -> object:
        """Fit and return the library's estimator. `validation` may have no rows."""
        raise NotImplementedError

    def _predict_probabilities(self, X: Floats) -> Floats:
        raise NotImplementedError


def draw_validation_mask(y: Ints, groups: Array, fraction: float, seed: int) -> Bools:
    """Select about `fraction` of each class's `groups` at random. Every class retains a training group."""
    _, first_rows, group_ids = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort([np.random.default_rng(seed).random(len(first_rows)), y[first_rows]])
    is_selected = np.diff(np.floor(np.arange(len(order) + 1) * fraction)) > 0
    is_validation = np.isin(group_ids, order[is_selected])
    for label in np.setdiff1d(y, y[~is_validation]):
        is_validation[group_ids == group_ids[np.argmax(y == label)]] = False
    return is_validation
