"""Search for the best candidate of each cell on the tuning splits, and the fit of that candidate."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from foldrank.core.array_types import Floats, Ints
from foldrank.core.errors import is_disk_full
from foldrank.core.hashing import derive_seed
from foldrank.core.registry import ShapeDependent
from foldrank.core.result_types import FoldResult, Predictions, ScoreType, Trial
from foldrank.core.tags import supports_batch_method
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.candidates import Candidate, generate_candidates, list_budget_checkpoints, select_best_cell
from foldrank.evaluation.estimators import encode_label_params, has_class_weight, load_kernels
from foldrank.evaluation.failures import ESTIMATOR_ERRORS, ErrorTypes, format_failure_reason
from foldrank.evaluation.model import CheckedClassifier, TunedModel
from foldrank.evaluation.preprocessor import CachingPreprocessor, Preprocessor, TransformedSplit, Variant
from foldrank.evaluation.stages import build_stages
from foldrank.evaluation.thresholds import select_threshold
from foldrank.evaluation.timing import CpuTimer
from foldrank.metrics import get_metric
from foldrank.metrics.base import compute_nanmean
from foldrank.metrics.fold_scoring import concatenate_predictions
from foldrank.planning.specs import JobSpec
from foldrank.resampling.splits import Split

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TuningResult:
    """The variant of the steps and the candidate of the classifier that were chosen for a cell."""

    cell_index: int
    variant: Variant
    candidate: Candidate
    trials: list[Trial] = field(default_factory=list)
    inner_score: float = -np.inf
    """Mean score on the tuning splits, signed so that higher is better."""
    by_budget: dict[int, TuningResult] = field(default_factory=dict)
    """The choice of a random search that stops after each number of candidates."""


@dataclass
class _CandidateScores:
    """The candidates of one variant, their scores on each tuning split, and their errors by index."""

    cell_index: int
    candidates: list[Candidate] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    errors: dict[int, BaseException] = field(default_factory=dict)

    def compute_means(self) -> Floats:
        """Average over the splits on which the metric is defined. A failed candidate gets NaN."""
        means = compute_nanmean(np.array(self.scores), axis=0).round(12)  # summation order must not break a tie
        means[list(self.errors)] = np.nan
        return means


class Tuner:
    """Tune and fit the pipeline of one job.

    Parameters
    ----------
    spec : JobSpec
        The job.
    dataset : Dataset
        The rows that the splits index.
    for_new_data : bool
        Impute missing values even if `dataset` has none.
    caught_errors : tuple of exception types
        Exceptions that fail a candidate. Any other propagates.
    cache_directory : Path, optional
        Directory through which the jobs of `dataset` share expensive features.

    Attributes
    ----------
    dataset : Dataset
        The dataset as the pipeline sees it: with the original free text, if the pipeline accepts that.
    preprocessor : Preprocessor
        Fits the stages before the classifier.
    warnings : dict of int to str
        For each cell whose batch method failed, the reason.
    """

    def __init__(
        self,
        spec: JobSpec,
        dataset: Dataset,
        *,
        for_new_data: bool = False,
        caught_errors: ErrorTypes = ESTIMATOR_ERRORS,
        cache_directory: Path | None = None,
    ) -> None:
        if (texts := dataset.features.texts) and spec.accepts_text():
            table = dataset.features.table.assign(**texts)
            dataset = replace(dataset, features=replace(dataset.features, table=table))
        self.spec, self.dataset, self.caught_errors = spec, dataset, caught_errors
        *stages, self._classifier = build_stages(spec, dataset, for_new_data=for_new_data)
        alternatives = [step for stage in stages for chain in stage.chains.values() for step, _ in chain]
        for stage in (*stages, *alternatives, self._classifier):
            load_kernels(stage.prototype)
        self.preprocessor = (
            CachingPreprocessor(stages, dataset, caught_errors, cache_directory)
            if cache_directory
            else Preprocessor(stages, dataset, caught_errors)
        )
        self.warnings: dict[int, str] = {}
        self._variants = [self.preprocessor.list_variants(size) for size in spec.sizes]
        self._metric = get_metric(spec.metric)
        self._needs_scores = self._metric.response_type != "labels"
        self._logged_errors: set[str] = set()

        prototype = self._classifier.prototype
        needs_row_weights = not has_class_weight(prototype) and has_fit_parameter(prototype, "sample_weight")
        self._row_weights = spec.class_weight if needs_row_weights else None
        self._accepts_groups = has_fit_parameter(prototype, "groups")
        method = "predict_scores_grid" if self._needs_scores else "predict_grid"
        has_fit_params = self._row_weights or self._accepts_groups  # a batch method cannot receive them
        self._batch_method = method if supports_batch_method(prototype, method) and not has_fit_params else None

    def get_seed(self, *split_key: object) -> int:
        """Return the seed of the split identified by `split_key`.

        It depends on neither the size nor the classifier's name, so one fit of a step serves every size, and
        ablations are paired.
        """
        return derive_seed(self.spec.seed, self.spec.dataset, *self.spec.seed_key, *split_key)

    def get_first_candidate(self, cell_index: int) -> TuningResult:
        """Return the first variant and candidate of the cell `cell_index`, without tuning."""
        return TuningResult(cell_index, self._variants[cell_index][0], self._list_candidates(None)[0])

    def tune_cells(
        self, cell_indices: Sequence[int], splits: list[Split], outer_index: int, timer: CpuTimer | None = None
    ) -> dict[int, TuningResult | BaseException]:
        """Return the best candidate of each cell on `splits`, or the exception that left the cell without one.

        A tie goes to the first candidate. `outer_index` identifies the outer split, for the seeds.
        """
        estimator, timer = self.spec.pipeline.estimator, timer or CpuTimer()
        has_grid = any(isinstance(values, ShapeDependent) or len(values) > 1 for values in estimator.grid.values())
        has_choice = has_grid or estimator.budget > 1 or len(self._variants[0]) > 1
        if not has_choice and not self.spec.compares_sizes:
            for _ in splits:
                timer.mark_split_done()
            return {cell: self.get_first_candidate(cell) for cell in cell_indices}
        results = {variant: _CandidateScores(cell) for cell in cell_indices for variant in self._variants[cell]}
        for index, split in enumerate(splits):
            seed, y_true = self.get_seed(("tuning", outer_index), index), self.dataset.y[split.test]
            active = [variant for variant, item in results.items() if len(item.errors) < max(1, len(item.candidates))]
            for variant, features in self.preprocessor.transform_variants(active, split.train, split.test, seed):
                with timer.measure_cell(results[variant].cell_index):
                    self._score_candidates(results[variant], features, y_true, seed)
            timer.mark_split_done()
        return {cell: self._select_best(cell, results, has_choice) for cell in cell_indices}

    def predict_held_out(self, choice: TuningResult | FoldResult, splits: list[Split], outer_index: int) -> Predictions:
        """Fit `choice` on each of the tuning `splits`, and concatenate the predictions of their test rows."""
        predictions = []
        for index, split in enumerate(splits):
            seed = self.get_seed(("tuning", outer_index), index)
            features = self.preprocessor.transform_variant(choice.variant, split.train, split.test, seed)
            predictions.append(self.fit_classifier(choice.candidate, features, seed).predict(features.test))
        return concatenate_predictions(predictions)

    def select_threshold(self, choice: TuningResult, splits: list[Split], outer_index: int) -> float | None:
        """Return the job's decision threshold, from the scores of `choice` on the held-out rows of `splits`."""
        predict = partial(self.predict_held_out, choice, splits, outer_index)
        return select_threshold(self.spec, self.dataset, splits, predict)

    def fit_classifier(
        self, candidate: Candidate, features: TransformedSplit, seed: int, threshold: float | None = None
    ) -> CheckedClassifier:
        """Fit the classifier with the parameters `candidate` on the training rows of `features`."""
        fit_params = {"groups": features.groups} if self._accepts_groups and features.groups is not None else {}
        X, y = map(self._classifier.protect_input, (features.train, features.y))
        classifier = self._create_classifier(candidate, seed, threshold).fit(X, y, **fit_params)
        # The planner checks this too, but some estimators reveal their score type only once they are fitted.
        if self.spec.threshold == ("fixed", threshold) and classifier.score_type_ != ScoreType.PROBABILITY:
            raise ValueError(f"`threshold: {threshold}` needs probabilities, which the classifier does not give")
        return classifier

    def fit_model(self, choice: TuningResult, rows: Ints, seed: int, threshold: float | None = None) -> TunedModel:
        """Fit every stage of `choice` on `rows`."""
        features = self.preprocessor.transform_variant(choice.variant, rows, None, seed)
        classifier = self.fit_classifier(choice.candidate, features, seed, threshold)
        parameters = self.preprocessor.get_variant_params(choice.variant) | choice.candidate
        size = self.spec.sizes[choice.cell_index]
        return TunedModel(self.spec, self.dataset, features.steps, classifier, parameters, size)

    def _create_classifier(self, candidate: Candidate, seed: int, threshold: float | None = None) -> CheckedClassifier:
        estimator, tags = self._classifier.create_estimator(candidate, seed), self._classifier.tags
        class_count, positive = len(self.dataset.labels), self.dataset.positive
        return CheckedClassifier(estimator, tags, class_count, self._row_weights, threshold, positive)

    def _list_candidates(self, X_train: object) -> list[Candidate]:
        spec = self.spec
        shape: tuple[int, ...] = getattr(X_train, "shape", ())
        if len(shape) != 2:
            shape = spec.shape
        elif spec.pipeline.estimator.space:
            # Every fold must get the same draws, although its row count and its categories differ.
            shape = (spec.shape[0], shape[1]) if spec.get_curve_steps() or spec.get_table_steps() else spec.shape
        return generate_candidates(spec.pipeline.estimator, self._classifier.prototype, shape, spec.search_seed)

    def _score_candidates(
        self, result: _CandidateScores, features: TransformedSplit | BaseException, y_true: Ints, seed: int
    ) -> None:
        """Append to `result` the scores on one split of the candidates that have not failed."""
        result.candidates = result.candidates or self._list_candidates(getattr(features, "train", None))
        result.scores.append(scores := np.full(len(result.candidates), np.nan))
        active = [index for index in range(len(result.candidates)) if index not in result.errors]
        if isinstance(features, BaseException):
            self._log_once(features, "A step failed while tuning.")
            result.errors |= dict.fromkeys(active, features)
            return
        batch_error, labels = None, self.dataset.labels
        if self._batch_method and len(active) > 1 and np.ptp(features.y) > 0:
            try:
                X, y, X_test = map(self._classifier.protect_input, (features.train, features.y, features.test))
                batch = [encode_label_params(result.candidates[index], labels) for index in active]
                predictions = self._create_classifier({}, seed).predict_batch(self._batch_method, X, y, X_test, batch)
                scores[active] = self._score_predictions(y_true, predictions)
                return
            except self.caught_errors as error:  # fall back to separate fits, so that only invalid candidates fail
                batch_error = error
        for index in active:
            try:
                classifier = self.fit_classifier(result.candidates[index], features, seed)
                predictions = classifier.predict(features.test, with_scores=self._needs_scores)
                scores[index] = self._score_predictions(y_true, predictions)
            except self.caught_errors as error:
                self._log_once(error, f"The candidate {result.candidates[index]} failed.")
                result.errors[index], batch_error = error, None
        if batch_error is not None:  # no candidate explains it
            self._log_once(batch_error, f"{self._batch_method} failed.")
            reason = format_failure_reason(batch_error, labels)
            self.warnings[result.cell_index] = f"{self._batch_method} failed ({reason}), so each candidate was fitted"

    def _score_predictions(self, y_true: Ints, predictions: Predictions) -> Floats:
        if not self._metric.supports_score_type(predictions.score_type):
            raise ValueError(f"the classifier gives no {self._metric.response_type}, which {self._metric.label} needs")
        dataset = self.dataset
        return self._metric.score(
            y_true, predictions, dataset.labels, dataset.positive, class_order=dataset.class_order
        )

    def _select_best(
        self, cell: int, results: dict[Variant, _CandidateScores], has_choice: bool
    ) -> TuningResult | BaseException:
        variants, labels = self._variants[cell], self.dataset.labels
        options = [(variant, index) for variant in variants for index in range(len(results[variant].candidates))]
        errors = [results[variant].errors.get(index) for variant, index in options]
        for error in errors:
            if error is not None and (isinstance(error, MemoryError) or is_disk_full(error)):
                return error  # the choice must not depend on the load of the machine
        # A single candidate that fails on a tuning split may still succeed on the larger outer split.
        if errors[0] is not None and None not in errors and has_choice:
            return errors[0]
        scores = np.concatenate([results[variant].compute_means() for variant in variants])
        signed_scores = np.nan_to_num(self._metric.sign * scores, nan=-np.inf, neginf=-np.inf)
        candidates = [results[variant].candidates[index] for variant, index in options]

        def find_best(budget: int) -> int:
            allowed = [i for i, (_, candidate_index) in enumerate(options) if candidate_index < budget]
            return max(allowed, key=lambda i: (errors[i] is None, signed_scores[i]))

        best, budget = find_best(len(options)), self.spec.pipeline.estimator.budget
        step_params = {variant: self.preprocessor.get_variant_params(variant) for variant in variants}
        reasons = [None if error is None else format_failure_reason(error, labels) for error in errors]
        trials = [
            Trial(step_params[variant] | candidates[i], float(scores[i]), i == best, reasons[i])
            for i, (variant, _) in enumerate(options)
        ]
        checkpoints = {count: find_best(count) for count in list_budget_checkpoints(budget) if budget > 1}
        by_budget = {count: TuningResult(cell, options[i][0], candidates[i]) for count, i in checkpoints.items()}
        return TuningResult(cell, options[best][0], candidates[best], trials, float(signed_scores[best]), by_budget)

    def _log_once(self, error: BaseException, message: str) -> None:
        if repr(error) not in self._logged_errors:
            self._logged_errors.add(repr(error))
            _log.error(message, exc_info=error)


class ModelSearch:
    """Tune one classifier over all its representations and sizes, as its `tuned` row does.

    Parameters
    ----------
    specs : list of JobSpec
        One job per representation.
    dataset, for_new_data
        As for `Tuner`.
    """

    def __init__(self, specs: list[JobSpec], dataset: Dataset, *, for_new_data: bool = False) -> None:
        if sum(len(spec.sizes) for spec in specs) > 1:
            specs = [replace(spec, compares_sizes=True) for spec in specs]
        self._tuners = [Tuner(spec, dataset, for_new_data=for_new_data) for spec in specs]

    def select_cell(self, splits: list[Split], outer_index: int) -> tuple[Tuner, TuningResult]:
        """Tune every cell on `splits`, and return the best one with its tuner."""
        results = [
            (tuner, result)
            for tuner in self._tuners
            for result in tuner.tune_cells(range(len(tuner.spec.sizes)), splits, outer_index).values()
        ]
        choices = [(tuner, result) for tuner, result in results if isinstance(result, TuningResult)]
        if not choices:
            raise next(result for _, result in results if isinstance(result, BaseException))
        return choices[select_best_cell([choice.inner_score for _, choice in choices])]

    def fit(self, rows: Ints, splits: list[Split], outer_index: int) -> TunedModel:
        """Tune on `splits`, which lie within `rows`, and fit the best cell on `rows`."""
        tuner, choice = self.select_cell(splits, outer_index)
        threshold = tuner.select_threshold(choice, splits, outer_index)
        return tuner.fit_model(choice, rows, tuner.get_seed("test", outer_index), threshold)
