"""The outputs of a dataset's jobs, from which the result tables are collected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.errors import Diagnostic
from foldrank.core.result_types import CellResult
from foldrank.datasets.dataset import Dataset
from foldrank.datasets.info import DatasetInfo
from foldrank.evaluation.candidates import select_best_cell
from foldrank.resampling.splits import Splits

TUNED_REPRESENTATION = "tuned"
"""The representation of a cell in which each fold selects its own representation and size."""


@dataclass
class CellRecord:
    """A cell's result with its keys. The primary cell of a dataset and classifier is the one that is ranked."""

    representation: str
    classifier: str
    cell: CellResult
    is_primary: bool = False
    note: str | None = None
    selected_records: list[CellRecord] = field(default_factory=list)
    """For a `tuned` cell, the record that each fold selected."""


@dataclass(frozen=True)
class EvaluatedDataset:
    """One dataset with the results of all its jobs."""

    spec: DatasetSpec
    dataset: Dataset
    splits: Splits
    info: DatasetInfo
    cells: list[CellRecord]
    description: Mapping[str, object]
    """From `analyses.description.describe_dataset`."""
    notes: list[Diagnostic]
    """From planning and the optional jobs, in addition to `info.notes`."""
    analyses: Mapping[str, Sequence[Mapping[str, object]]]
    """The rows of each analysis' table."""


def build_tuned_cell(records: list[CellRecord]) -> CellRecord:
    """Combine one classifier's `records` into a cell in which each fold uses the one with the best inner score."""
    times = [record.cell.seconds for record in records if record.cell.seconds is not None]
    cell = CellResult(None, seconds=sum(times) if times else None)
    tuned = CellRecord(TUNED_REPRESENTATION, records[0].classifier, cell, is_primary=True)
    if not (fitted := [record for record in records if record.cell.failure is None]):
        cell.failure = records[0].cell.failure
        return tuned
    for folds in zip(*(record.cell.folds for record in fitted), strict=True):
        index = select_best_cell([fold.inner_score for fold in folds])
        tuned.selected_records.append(fitted[index])
        cell.folds.append(replace(folds[index], trials=[]))
    if len(fitted) < len(records):
        tuned.note = f"chosen among the {len(fitted)} of {len(records)} sizes that could be fitted"
    return tuned
