"""Nested cross-validation of the cells of one job."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numba.core.event import install_listener

from foldrank.core.result_types import CellResult, FoldResult, Predictions
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.ensemble import MemberCells, evaluate_ensemble
from foldrank.evaluation.failures import ESTIMATOR_ERRORS, ErrorTypes, build_failure
from foldrank.evaluation.preprocessor import TransformedSplit
from foldrank.evaluation.timing import CpuTimer, JobObserver
from foldrank.evaluation.tuning import Tuner, TuningResult
from foldrank.planning.specs import JobSpec
from foldrank.resampling.splits import Split, Splits

_MESH_POINTS = 60
_SAMPLE_ROWS = 60


def evaluate_cells(
    spec: JobSpec,
    dataset: Dataset,
    splits: Splits,
    observer: JobObserver | None = None,
    caught_errors: ErrorTypes = ESTIMATOR_ERRORS,
    cache_directory: Path | None = None,
    member_cells: MemberCells | None = None,
) -> list[CellResult]:
    """Tune, fit and test the cells of a job on each of its outer splits.

    Parameters
    ----------
    spec : JobSpec
        The job.
    dataset : Dataset
        The rows that `splits` index.
    splits : Splits
        The outer splits and their tuning splits.
    observer : JobObserver, optional
        Notified of the active cell and of the progress.
    caught_errors : tuple of exception types
        Exceptions that fail a candidate or a cell. Any other propagates.
    cache_directory : Path, optional
        Directory through which the jobs of `dataset` share expensive features.
    member_cells : MemberCells, optional
        For an ensemble, the results of `spec.member_jobs`. By default they are evaluated first.

    Returns
    -------
    list of CellResult
        One result for each of `spec.sizes`.
    """
    if spec.member_jobs:
        evaluate = partial(evaluate_cells, dataset=dataset, splits=splits, caught_errors=caught_errors)
        member_cells = member_cells or {job.key: evaluate(job) for jobs in spec.member_jobs for job in jobs}
        return [evaluate_ensemble(spec, dataset, splits, member_cells, observer, caught_errors)]
    try:
        tuner = Tuner(spec, dataset, caught_errors=caught_errors, cache_directory=cache_directory)
    except caught_errors as error:
        return [CellResult(size, failure=build_failure(error, dataset.labels)) for size in spec.sizes]
    cells, folds = [CellResult(size) for size in spec.sizes], spec.folds or range(len(splits.outer))
    inner_count = sum(splits.summary.inner_counts[fold] for fold in ([0] if splits.tuned_once else folds))
    timer = CpuTimer(len(folds) + inner_count, observer)
    choices: dict[int, TuningResult | BaseException] = {}
    # An imported estimator compiles its Numba kernels in its first fit, which must not count as its cost.
    with install_listener("numba:compiler_lock", timer):
        for fold in folds:
            active = [index for index, cell in enumerate(cells) if cell.failure is None]
            if not (splits.tuned_once and choices):
                with timer.exclude_cpu_time():  # lazy splits are drawn here
                    inner_splits, seed_index = splits.get_inner_splits(fold)
                choices = tuner.tune_cells(active, inner_splits, seed_index, timer)
            chosen = {}
            for index in active:
                if isinstance(choice := choices[index], TuningResult):
                    chosen[choice.variant] = choice
                else:
                    cells[index].failure = build_failure(choice, dataset.labels)
            # The cells are transformed together, because one fit of a basis can serve all sizes.
            split, seed = splits.outer[fold], tuner.get_seed("test", fold)
            for variant, features in tuner.preprocessor.transform_variants(
                list(chosen), split.train, split.test, seed, record_selection=True
            ):
                choice = chosen[variant]
                with timer.measure_cell(choice.cell_index):
                    _fit_and_predict(cells[choice.cell_index], tuner, choice, features, splits, fold, timer)
            timer.mark_split_done()
    # A cell's cost must not depend on which job happened to compute the shared features.
    cached_seconds = tuner.preprocessor.get_cached_seconds() / len(cells)
    for index, (cell, seconds) in enumerate(zip(cells, timer.get_cell_seconds(len(cells)), strict=True)):
        cell.seconds, cell.warning = seconds + cached_seconds, tuner.warnings.get(index)
        cell.stages = [stage.name for stage in tuner.preprocessor.stages]
    return cells


def predict_sample(spec: JobSpec, dataset: Dataset, splits: Splits) -> Predictions:
    """Fit the first candidate of `spec` on a small stratified sample, and predict a few test rows.

    The rows and the seed are fixed, so the predictions change only if the estimator's behaviour does.
    """
    tuner, split = Tuner(spec, dataset), splits.outer[0]
    y_train = dataset.y[split.train]
    rows_per_class = max(2, _SAMPLE_ROWS // len(dataset.labels))
    train = np.sort(np.concatenate([split.train[y_train == label][:rows_per_class] for label in np.unique(y_train)]))
    test = np.setdiff1d(np.arange(len(dataset.y)), train)
    model = tuner.fit_model(tuner.get_first_candidate(0), train, seed=0)
    return model.predict(model.dataset.features.matrix[test[:: 1 + len(test) // _SAMPLE_ROWS]])


def _fit_and_predict(
    cell: CellResult,
    tuner: Tuner,
    choice: TuningResult,
    features: TransformedSplit | BaseException,
    splits: Splits,
    fold: int,
    timer: CpuTimer,
) -> None:
    """Fit `choice` on the training rows of the outer split `fold`, and add its test predictions to `cell`."""
    try:
        if isinstance(features, BaseException):
            raise features
        threshold = tuner.select_threshold(choice, *splits.get_inner_splits(fold))
        start_time = timer.get_cpu_time()
        classifier = tuner.fit_classifier(choice.candidate, features, tuner.get_seed("test", fold), threshold)
        fit_seconds = timer.get_cpu_time() - start_time
        predictions = classifier.predict(features.test, second_pass=timer.exclude_cpu_time)
        predict_seconds = timer.get_cpu_time() - start_time - fit_seconds
    except tuner.caught_errors as error:
        cell.failure = build_failure(error, tuner.dataset.labels)
        return
    with timer.exclude_cpu_time():
        by_budget = _predict_by_budget(tuner, choice, predictions, splits, fold)
        if fold == 0 and tuner.spec.sizes == (None,):
            with suppress(*tuner.caught_errors):
                cell.boundary = _compute_decision_boundary(tuner, choice, splits.outer[0])
    search, times = (choice.trials, choice.inner_score, features.selected), (fit_seconds, predict_seconds)
    result = FoldResult(fold, predictions, *search, *times, threshold, by_budget, choice.variant, choice.candidate)
    cell.folds.append(result)


def _predict_by_budget(
    tuner: Tuner, final_choice: TuningResult, final_predictions: Predictions, splits: Splits, fold: int
) -> dict[int, Predictions]:
    """Predict the test rows with the choice of each smaller budget, fitting each distinct choice once."""
    split, by_budget = splits.outer[fold], {}
    by_choice = {repr((final_choice.variant, final_choice.candidate)): final_predictions}
    for budget, choice in final_choice.by_budget.items():
        key = repr((choice.variant, choice.candidate))
        with suppress(*tuner.caught_errors):
            if key not in by_choice:
                threshold = tuner.select_threshold(choice, *splits.get_inner_splits(fold))
                model = tuner.fit_model(choice, split.train, tuner.get_seed("test", fold), threshold)
                by_choice[key] = model.predict(tuner.dataset.features.matrix[split.test])
            by_budget[budget] = by_choice[key]
    return by_budget


def _compute_decision_boundary(tuner: Tuner, choice: TuningResult, split: Split) -> dict[str, list[float]] | None:
    """Predict a mesh over a table of exactly two numeric features. Return None for any other dataset."""
    features = tuner.dataset.features
    if features.curves or features.levels or features.table.shape[1] != 2:
        return None
    low, high = np.nanmin(features.matrix, axis=0), np.nanmax(features.matrix, axis=0)
    x, y = np.linspace(low - 0.05 * (high - low), high + 0.05 * (high - low), _MESH_POINTS).T
    model = tuner.fit_model(choice, split.train, tuner.get_seed("test", 0))
    labels = model.predict(np.dstack(np.meshgrid(x, y)).reshape(-1, 2), with_scores=False).labels
    return {"x": x.tolist(), "y": y.tolist(), "prediction": labels.tolist()}
