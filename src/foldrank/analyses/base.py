"""The nested cross-validation of one classifier, which the analyses repeat on modified data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.core.array_types import Floats
from foldrank.core.hashing import derive_seed
from foldrank.core.result_types import Predictions
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.ensemble import Model, create_search
from foldrank.metrics import Metric, get_metric
from foldrank.metrics.fold_scoring import OuterFolds, concatenate_predictions
from foldrank.planning.plan import AnalysisJob
from foldrank.resampling.splits import Splits

type ResultRow = dict[str, object]
"""One row of an analysis' result table, by column name."""


@dataclass(frozen=True)
class CrossValidation:
    """The input of an analysis.

    Parameters
    ----------
    job : AnalysisJob
        The analysis, the classifier and the metric.
    dataset : Dataset
        The rows that `splits` index.
    splits : Splits
        The outer splits and their tuning splits.
    spec : DatasetSpec
        The study's entry for the dataset, from which new splits are drawn.
    settings : Settings
        The study's settings.
    report_progress : callable
        Called with the finished fraction of the analysis.
    """

    job: AnalysisJob
    dataset: Dataset
    splits: Splits
    spec: DatasetSpec
    settings: Settings
    report_progress: Callable[[float], None]

    @property
    def metric(self) -> Metric:
        """The metric that the analysis reports."""
        return get_metric(self.job.metric)

    def create_rng(self) -> np.random.Generator:
        """Return a generator whose seed is the same for every classifier, so that their results are paired."""
        return np.random.default_rng(derive_seed(self.settings.seed, self.dataset.name, self.job.analysis))

    def fit_models(self) -> Iterator[Model]:
        """Tune and fit a model on the training rows of each outer split."""
        search = create_search(self.job.specs, self.dataset)
        for fold, split in enumerate(self.splits.outer):
            yield search.fit(split.train, self.splits.get_inner_splits(fold)[0], fold)

    def predict_rows(self, model: Model, X: Floats) -> Predictions:
        """Predict `X` with `model`, with scores only if the metric needs them."""
        return model.predict(X, with_scores=self.metric.response_type != "labels")

    def score_models(self, models: Iterable[Model]) -> tuple[float, Floats]:
        """Test one of `models` on each outer split, and return the result of `score_predictions`."""
        pairs = zip(models, self.splits.outer, strict=True)
        return self.score_predictions(
            [self.predict_rows(model, model.dataset.features.matrix[split.test]) for model, split in pairs]
        )

    def summarise_models(self, models: Iterable[Model]) -> ResultRow:
        """Return the `score` of `models` and its `deviation` over the folds."""
        score, fold_scores = self.score_models(models)
        return {"score": score, "deviation": compute_fold_std(fold_scores)}

    def score_predictions(self, predictions: Sequence[Predictions]) -> tuple[float, Floats]:
        """Return the overall score and the fold scores of `predictions`, as in the result tables."""
        folds, combined = OuterFolds.from_splits(self.dataset, self.splits), concatenate_predictions(predictions)
        return float(folds.score_overall(self.metric, combined)), folds.score_folds(self.metric, combined)


def score_sweep_point(validation: CrossValidation) -> list[ResultRow]:
    """Return the `score` and its `deviation` over folds at the job's `value` of the swept `parameter`."""
    assert validation.job.swept is not None
    parameter, value = validation.job.swept
    return [{"parameter": parameter, "value": str(value), **validation.summarise_models(validation.fit_models())}]


def compute_fold_std(fold_scores: Floats) -> float | None:
    """Return the sample standard deviation of the defined `fold_scores`, or None if there are fewer than two."""
    defined = fold_scores[~np.isnan(fold_scores)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else None
