"""An ensemble of tuned members: its cross-validation from the members' results, and its fit for new rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numba.core.event import install_listener
from sklearn.utils.class_weight import compute_sample_weight

from foldrank.classifiers.ensemble import Calibration, average_probabilities, fit_calibration, select_classes
from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import CellResult, FoldResult, Predictions, ScoreType
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.candidates import Candidate, select_best_cell
from foldrank.evaluation.failures import ErrorTypes, build_failure
from foldrank.evaluation.model import TunedModel
from foldrank.evaluation.thresholds import is_threshold_tuned, select_threshold
from foldrank.evaluation.timing import CpuTimer, JobObserver
from foldrank.evaluation.tuning import ModelSearch, Tuner
from foldrank.planning.specs import JobSpec
from foldrank.resampling.splits import Split, Splits

type MemberCells = Mapping[tuple[str, str], Sequence[CellResult]]
"""The cells of each job of an ensemble's members, by `JobSpec.key`."""


@dataclass(frozen=True)
class Combination:
    """The part of an ensemble that is fitted on the members' held-out predictions."""

    calibrations: list[Calibration | None]
    threshold: float | None
    positive: int
    class_count: int

    def combine_predictions(self, predictions: Sequence[Predictions]) -> Predictions:
        """Return the ensemble's predictions from its members' `predictions` of the same rows."""
        scores = [np.eye(self.class_count)[item.labels] if item.scores is None else item.scores for item in predictions]
        probabilities = average_probabilities(scores, self.calibrations)
        labels = select_classes(probabilities, self.threshold, self.positive)
        return Predictions(labels, probabilities, ScoreType.PROBABILITY)


@dataclass(frozen=True)
class EnsembleModel:
    """The fitted members of an ensemble. It predicts like a `TunedModel`."""

    spec: JobSpec
    dataset: Dataset
    members: list[TunedModel]
    combination: Combination
    size = None

    @property
    def parameters(self) -> Candidate:
        """The members' tuned parameters, as `member__parameter`."""
        return {
            f"{member.spec.pipeline.name}__{key}": value
            for member in self.members
            for key, value in member.parameters.items()
        }

    def predict(
        self, X: Floats, *, with_scores: bool = True, texts: Mapping[str, pd.Categorical] | None = None
    ) -> Predictions:
        """Predict `X`, as `TunedModel.predict` does."""
        if self.dataset.features.texts and not texts and any(item.spec.accepts_text() for item in self.members):
            raise ValueError("a member takes free text, which the encoded rows of an ensemble do not contain")
        return self.combination.combine_predictions([member.predict(X, texts=texts) for member in self.members])


type Model = TunedModel | EnsembleModel


class EnsembleSearch:
    """Tune and fit every member of the ensemble `spec`, with the interface of `ModelSearch`."""

    def __init__(self, spec: JobSpec, dataset: Dataset, *, for_new_data: bool = False) -> None:
        self._spec, self._dataset = spec, dataset
        self._searches = [ModelSearch(list(jobs), dataset, for_new_data=for_new_data) for jobs in spec.member_jobs]

    def fit(self, rows: Ints, splits: list[Split], outer_index: int) -> EnsembleModel:
        """Tune on `splits`, which lie within `rows`, and fit on `rows`."""
        choices = [search.select_cell(splits, outer_index) for search in self._searches]
        members = [tuner.fit_model(choice, rows, tuner.get_seed("test", outer_index)) for tuner, choice in choices]
        # The score type of some estimators is known only from their predictions.
        samples = [member.predict(member.dataset.features.matrix[rows[:2]]) for member in members]
        predictors = [partial(tuner.predict_held_out, choice) for tuner, choice in choices]
        combination = _fit_combination(self._spec, self._dataset, predictors, samples, rows, splits, outer_index)
        return EnsembleModel(self._spec, self._dataset, members, combination)


def create_search(
    specs: list[JobSpec], dataset: Dataset, *, for_new_data: bool = False
) -> ModelSearch | EnsembleSearch:
    """Return the search that tunes and fits the classifier whose jobs on `dataset` are `specs`."""
    if specs[0].member_jobs:
        return EnsembleSearch(specs[0], dataset, for_new_data=for_new_data)
    return ModelSearch(specs, dataset, for_new_data=for_new_data)


def evaluate_ensemble(
    spec: JobSpec,
    dataset: Dataset,
    splits: Splits,
    member_cells: MemberCells,
    observer: JobObserver | None,
    caught_errors: ErrorTypes,
) -> CellResult:
    """Combine the test predictions in `member_cells`. The result's times include those of the members.

    The other parameters are those of `evaluate_cells`.
    """
    members = []
    for jobs in spec.member_jobs:
        cells = [(job, cell) for job in jobs for cell in member_cells[job.key]]
        members.append([(job, cell) for job, cell in cells if not cell.failure])
        if not members[-1] and (failure := cells[0][1].failure):
            reason = f"its member {jobs[0].pipeline.name} failed: {failure.reason}"
            return CellResult(None, failure=replace(failure, reason=reason))
    tuners: dict[tuple[str, str], Tuner] = {}

    def predict_held_out(job: JobSpec, choice: FoldResult, splits: list[Split], outer_index: int) -> Predictions:
        if job.key not in tuners:  # a member that needs no fit is not even imported
            tuners[job.key] = Tuner(job, dataset)
        return tuners[job.key].predict_held_out(choice, splits, outer_index)

    folds = spec.folds or range(len(splits.outer))
    result, timer = CellResult(None), CpuTimer(len(folds), observer)
    with install_listener("numba:compiler_lock", timer), timer.measure_cell(0):
        for fold in folds:
            best = [cells[select_best_cell([cell.folds[fold].inner_score for _, cell in cells])] for cells in members]
            results, rows = [cell.folds[fold] for _, cell in best], splits.outer[fold].train
            predictors = [partial(predict_held_out, job, cell.folds[fold]) for job, cell in best]
            predictions = [item.predictions for item in results]
            try:
                combination = _fit_combination(
                    spec, dataset, predictors, predictions, rows, *splits.get_inner_splits(fold)
                )
            except caught_errors as error:
                return CellResult(None, failure=build_failure(error, dataset.labels))
            result.folds.append(
                FoldResult(
                    fold,
                    combination.combine_predictions(predictions),
                    fit_seconds=sum(item.fit_seconds or 0 for item in results),
                    predict_seconds=sum(item.predict_seconds or 0 for item in results),
                    threshold=combination.threshold,
                )
            )
            timer.mark_split_done()
    member_seconds = sum(cell.seconds or 0 for cells in member_cells.values() for cell in cells)
    result.seconds = timer.get_cell_seconds(1)[0] + member_seconds * len(folds) / len(splits.outer)
    return result


def _fit_combination(
    spec: JobSpec,
    dataset: Dataset,
    predictors: Sequence[Callable[[list[Split], int], Predictions]],
    samples: list[Predictions],
    rows: Ints,
    splits: list[Split],
    outer_index: int,
) -> Combination:
    """Fit the calibrations and the threshold on the tuning `splits`. `samples` give each member's score type."""
    # A replication's tuning splits contain the test rows.
    splits = [Split(split.train[np.isin(split.train, rows)], split.test[np.isin(split.test, rows)]) for split in splits]
    splits = [split for split in splits if split.test.size]
    y = dataset.y[np.concatenate([split.test for split in splits])]
    weights = compute_sample_weight(spec.class_weight, y)
    held_out, calibrations = [], []
    for predict_held_out, sample in zip(predictors, samples, strict=True):
        needs_calibration = sample.score_type == ScoreType.DECISION
        if needs_calibration or is_threshold_tuned(spec):
            held_out.append(predict_held_out(splits, outer_index))
        calibrations.append(fit_calibration(np.asarray(held_out[-1].scores), y, weights) if needs_calibration else None)
    combination = Combination(calibrations, None, dataset.positive, len(dataset.labels))
    threshold = select_threshold(spec, dataset, splits, lambda: combination.combine_predictions(held_out))
    return replace(combination, threshold=threshold)
