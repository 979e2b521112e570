"""Metadata of a registered classifier, basis or step, available without importing the estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Range:
    """Closed interval from which a random search samples a parameter."""

    low: float
    high: float
    log: bool = False
    integer: bool = False


@dataclass(frozen=True)
class ShapeDependent:
    """Parameter values that are a function of the training data's row and feature counts."""

    description: str = field(compare=False)
    compute_values: Callable[[int, int], Sequence[Any] | Range]
    """May return a `Range` only in a search space."""


type Grid = Mapping[str, Sequence[Any] | ShapeDependent]
type SearchSpace = Mapping[str, Sequence[Any] | Range | ShapeDependent]
InputType = Literal["matrix", "frame", "series", "fdata"]
CURVE_INPUT_TYPES = ("series", "fdata")


@dataclass(frozen=True)
class RegistryEntry:
    """An estimator that a study can refer to by name."""

    path: str
    """Import path of a scikit-learn estimator or transformer class."""
    summary: str = field(compare=False)
    params: Mapping[str, Any] = field(default_factory=dict)
    grid: Grid = field(default_factory=dict, compare=False)
    search: SearchSpace = field(default_factory=dict, compare=False)
    """Replaces `grid` if `tuning.budget` is set or `grid` is empty."""
    input: InputType = "matrix"
    required_package: str | None = None
    """A package of the `boosting` extra that must be installed."""
    on_curves: bool = False
    """The input is the sampled curves, with their abscissae as the parameter `grid_points`.

    A classifier receives the channels concatenated. A basis or step is fitted to each channel separately.
    """
    unequal_lengths: bool = False
    """Supports curves of unequal lengths, padded with NaN."""
    shares_folds: bool = False
    """Caches computations across folds, so the planner does not partition its jobs by fold."""
    full_rank: bool = False
    """Rejects collinear features, so one-hot encoding drops each column's first category."""
    size_param: str | None = None
    """For a basis or step, the parameter that sets the number of output features."""
    members: Sequence[str] = ()
    """For an ensemble, the default classifiers to pass as `estimators`."""
    tunes_members: bool = False
    """Each member runs as a classifier of its own, and the ensemble combines their predictions."""
    feature_count: int | None = None
    """The required number of features, if any."""
    class_count: int | None = None
    """The required number of classes, if any."""

    @property
    def module(self) -> str:
        return self.path.rpartition(".")[0]


def resolve_values(values: Sequence[Any] | Range | ShapeDependent, shape: tuple[int, ...]) -> Any:
    """Return a parameter's list or `Range` for training data of `shape`."""
    return values.compute_values(*shape) if isinstance(values, ShapeDependent) else values


def format_values(values: Sequence[Any] | Range | ShapeDependent) -> str:
    """Describe a parameter's grid values or search range."""
    if isinstance(values, ShapeDependent):
        return values.description
    if isinstance(values, Range):
        return f"{values.low:g} to {values.high:g}" + " (log scale)" * values.log
    return ", ".join(map(str, values))
