"""Results of evaluating a classifier. A cell is one classifier on one dataset at one basis size."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foldrank.core.array_types import Floats, Ints


class Status(StrEnum):
    """Outcome of a cell."""

    OK = auto()
    FAILED = auto()
    TIMEOUT = auto()
    SKIPPED = auto()


class ScoreType(StrEnum):
    """Source of a classifier's scores: `predict_proba` or `decision_function`."""

    PROBABILITY = auto()
    DECISION = auto()


@dataclass(frozen=True)
class Failure:
    """The reason why a cell has no result."""

    reason: str
    status: Status = Status.FAILED
    transient: bool = False
    """The timeout or the memory limit was exceeded, so the cell is retried when the limit is raised."""
    environmental: bool = False
    """The cause is external, such as a full disk or a signal, so the next run retries the cell."""
    location: str | None = None
    """The file and line in the user's code that raised."""


@dataclass(frozen=True)
class Predictions:
    """Predictions of one model, or of several candidates along an additional first axis."""

    labels: Ints
    """Indices into the dataset's labels."""
    scores: Floats | None = None
    """Shape (rows, classes of the dataset). Higher means more likely."""
    score_type: ScoreType | None = None


@dataclass(frozen=True)
class Trial:
    """One candidate and its mean tuning metric over the tuning splits, NaN if it failed on any."""

    parameters: dict[str, Any]
    score: float
    chosen: bool = False
    error: str | None = None


@dataclass(frozen=True)
class FoldResult:
    """The result of a cell on one outer split."""

    split: int
    predictions: Predictions
    trials: list[Trial] = field(default_factory=list)
    inner_score: float = float("-inf")
    """The chosen candidate's score, signed so that higher is better. It decides between sizes."""
    selected: list[str] = field(default_factory=list)
    fit_seconds: float | None = None
    """CPU time of the chosen candidate's final fit, excluding tuning."""
    predict_seconds: float | None = None
    threshold: float | None = None
    """Decision threshold on the positive class's score, if the dataset has a `threshold`."""
    by_budget: dict[int, Predictions] = field(default_factory=dict)
    """Predictions of the best among the first n candidates of a random search, by n."""
    variant: tuple[int, ...] = ()
    """With `candidate`, the choice of the tuning, which an ensemble fits on the tuning splits to calibrate it."""
    candidate: dict[str, Any] = field(default_factory=dict)


@dataclass
class CellResult:
    """The result of a cell on all outer splits of a job."""

    size: int | None
    folds: list[FoldResult] = field(default_factory=list)
    failure: Failure | None = None
    seconds: float | None = None
    """CPU time of all tuning, fitting and predicting."""
    warning: str | None = None
    """A non-fatal error, such as the failure of a batch method."""
    boundary: dict[str, list[Any]] | None = None
    """For two features, the first fold's predictions on a mesh."""
    stages: list[str] = field(default_factory=list)
    """Names of the preprocessing stages that ran, for the methods text."""


def merge_cells(parts: Iterable[CellResult]) -> list[CellResult]:
    """Merge into one cell for each size the `parts` whose folds ran as separate jobs."""
    merged: dict[int | None, CellResult] = {}
    for part in parts:
        cell = merged.setdefault(part.size, CellResult(part.size, boundary=part.boundary, stages=part.stages))
        cell.folds += part.folds
        cell.failure, cell.warning = cell.failure or part.failure, cell.warning or part.warning
        if part.seconds is not None:
            cell.seconds = (cell.seconds or 0) + part.seconds
    return list(merged.values())
