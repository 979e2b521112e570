"""Base class of the built-in estimators: parameter declaration, validation and tags."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, Union, dataclass_transform, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from foldrank.core.array_types import Floats
from foldrank.core.tags import extend_tags


class Constraint(NamedTuple):
    """The valid values of a parameter. In `Annotated`, `accepts` is called only with a number of the annotated type."""

    description: str
    accepts: Callable[..., bool]


type Count = Annotated[int, Constraint("an integer of at least 1", lambda value: value >= 1)]
type NonNegativeInt = Annotated[int, Constraint("an integer of at least 0", lambda value: value >= 0)]
type Positive = Annotated[float, Constraint("a number above 0", lambda value: 0 < value < math.inf)]
type NonNegative = Annotated[float, Constraint("a number of at least 0", lambda value: 0 <= value < math.inf)]
type Fraction = Annotated[float, Constraint("a number in [0, 1]", lambda value: 0 <= value <= 1)]
type PositiveFraction = Annotated[float, Constraint("a number in (0, 1]", lambda value: 0 < value <= 1)]
type RandomStateLike = int | np.random.RandomState | None
type Candidates = Sequence[Mapping[str, object]]


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class BuiltinEstimator(BaseEstimator):
    """Estimator whose parameters are declared as in a dataclass, and validated by their annotations.

    The annotations that constrain a parameter are `bool`, `Literal` and those with a `Constraint`, each also `| None`.
    """

    _shared_params: ClassVar[tuple[str, ...]] = ()
    """Candidates that differ only in these parameters are fitted together."""
    # The values of the tags with these names.
    _allow_nan = False
    _scale_invariant = False
    _predicts_most_probable = False
    _row_wise = False

    def __init_subclass__(cls, *, kw_only: bool = False, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("foldrank."):  # a user's subclass inherits `__init__`, or defines its own
            dataclass(repr=False, eq=False, kw_only=kw_only)(cls)

    def __sklearn_tags__(self) -> Tags:
        tags = extend_tags(super().__sklearn_tags__(), side_effect_free=True, row_wise=self._row_wise)
        tags.scale_invariant, tags.predicts_most_probable = self._scale_invariant, self._predicts_most_probable
        tags.input_tags.allow_nan = self._allow_nan
        return tags

    def _check_parameters(self) -> None:
        """Raise ValueError for a parameter that is out of range."""
        check_parameters(type(self), vars(self))

    def _record_if_valid(self, X: object) -> bool:
        """Return whether `X` needs no conversion. If so, set the attributes that `validate_data` would set."""
        if is_valid := _is_finite_float_matrix(X):
            self.n_features_in_ = np.asarray(X).shape[1]
            self.__dict__.pop("feature_names_in_", None)
        return is_valid

    def _validate_test_data(self, X: ArrayLike) -> Floats:
        """Check `X` against the fitted features, and return it as a float64 array."""
        if not hasattr(self, "n_features_in_"):
            check_is_fitted(self, "n_features_in_")
        is_unnamed = not hasattr(self, "feature_names_in_")
        if is_unnamed and _is_finite_float_matrix(X) and np.shape(X)[1] == self.n_features_in_:
            return np.asarray(X)
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=self._get_finiteness())

    def _get_finiteness(self) -> bool | str:
        return "allow-nan" if self._allow_nan else True

    def _group_candidates(self, candidates: Candidates) -> list[dict[int, Self]]:
        """Create a model per candidate index, grouped by the parameters outside `_shared_params`."""
        defaults = self.get_params(deep=False)
        keys: list[dict[str, object]] = []  # parameter values need not be hashable
        groups: dict[int, dict[int, Self]] = {}
        for index, candidate in enumerate(candidates):
            if unknown := candidate.keys() - defaults.keys():
                raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}.")
            params = defaults | dict(candidate)
            if isinstance(rng := params.get("random_state"), np.random.RandomState):
                params["random_state"] = copy.deepcopy(rng)  # as in a clone, each model starts from the same state
            model = type(self)(**params)
            model._check_parameters()
            keys.append({name: value for name, value in candidate.items() if name not in self._shared_params})
            groups.setdefault(keys.index(keys[-1]), {})[index] = model
        return list(groups.values())


def check_parameters(estimator_type: type, values: Mapping[str, object]) -> None:
    """Raise ValueError for any of `values` that violates its annotation in `estimator_type`."""
    for name, constraint in _collect_constraints(estimator_type).items():
        if name in values and not constraint.accepts(values[name]):
            raise ValueError(f"{name} must be {constraint.description}; got {values[name]!r}.")


def check_size(name: str, size: int, min_size: int, max_size: int, max_reason: str) -> None:
    """Raise ValueError unless `size` is an integer in the range. `max_reason` names what determines `max_size`."""
    if not _is_number(size, Integral) or size < min_size:
        raise ValueError(f"{name} must be an integer of at least {min_size}; got {size!r}.")
    if size > max_size:
        raise ValueError(f"{name} {size} is too large: {max_reason} allow at most {max_size}.")


@cache
def _collect_constraints(estimator_type: type) -> dict[str, Constraint]:
    return {item.name: constraint for item in fields(estimator_type) if (constraint := _parse_annotation(item.type))}


def _parse_annotation(annotation: object) -> Constraint | None:
    annotation = getattr(annotation, "__value__", annotation)  # resolve a `type` alias
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is bool:  # in YAML, `no` is a string, which would count as true
        return Constraint("true or false", lambda value: value in (True, False))
    if origin is Literal:
        return Constraint(f"one of {', '.join(arguments)}", lambda value: value in arguments)
    if origin is Annotated:
        number, (description, accepts) = Integral if arguments[0] is int else Real, arguments[1]
        return Constraint(description, lambda value: _is_number(value, number) and accepts(value))
    if origin is Union and arguments[1:] == (NoneType,) and (inner := _parse_annotation(arguments[0])):
        return Constraint(inner.description, lambda value: value is None or inner.accepts(value))
    return None


def _is_number(value: object, number_type: type) -> bool:
    return isinstance(value, number_type) and not isinstance(value, bool)


def _is_finite_float_matrix(X: object) -> bool:
    """Return whether scikit-learn's input checks, which take longer than a small fit, would leave `X` unchanged."""
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0 and bool(np.isfinite(X).all())
