"""Aggregation of the predictions for the test folds into scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.metrics.base import Metric, compute_nanmean, divide_or_nan
from foldrank.resampling.splits import Splits

if TYPE_CHECKING:
    from foldrank.datasets.dataset import Dataset

SITE_SCHEMES = {"leave-out": "site", "time": "period"}
"""What a fold is, in the schemes where it is not a random sample of the rows."""
_MAX_BASELINE_CLASSES = 8
_MAX_BATCH_VALUES = 4_000_000


@dataclass(frozen=True)
class OuterFolds:
    """The test rows of a dataset's outer splits, concatenated in the order of the splits.

    The `predictions` and `weights` of the methods cover the same rows, and their leading axes are broadcast.

    Attributes
    ----------
    y : ndarray of shape (n_test_rows,)
        True classes, as indices into `classes`.
    sizes, repeats : ndarray of shape (n_folds,)
        Number of test rows and repeat index of each fold.
    classes : list of str
        All class labels of the dataset.
    positive : int
        Index of the positive class.
    class_order : list of int, optional
        Indices of `classes` in their declared order.
    is_weighted : bool, default=False
        Whether every row has the same weight in the overall score, rather than every fold. It is set where the data
        determine the folds' sizes: for sites, periods and groups.
    """

    y: Ints
    sizes: Ints
    repeats: Ints
    classes: list[str]
    positive: int
    class_order: list[int] | None = None
    is_weighted: bool = False

    @classmethod
    def from_splits(cls, dataset: Dataset, splits: Splits) -> Self:
        """Concatenate the test rows of the outer `splits` of `dataset`."""
        tests = [split.test for split in splits.outer]
        sizes, repeats = np.array([*map(len, tests)]), np.array([split.repeat for split in splits.outer])
        y = dataset.y[np.concatenate(tests)]
        # The thesis' protocols, which tune once, and given splits keep the mean over folds that papers report.
        has_group_folds = dataset.groups is not None and splits.scheme in ("k-fold", "leave-one-out")
        is_weighted = splits.scheme in SITE_SCHEMES or (has_group_folds and not splits.tuned_once)
        return cls(y, sizes, repeats, dataset.labels, dataset.positive, dataset.class_order, is_weighted)

    @cached_property
    def slices(self) -> list[slice]:
        """The rows of each fold."""
        return [slice(end - size, end) for size, end in zip(self.sizes, np.cumsum(self.sizes), strict=True)]

    @cached_property
    def indices_by_repeat(self) -> list[Ints]:
        """The rows of each repeat."""
        row_repeats = np.repeat(self.repeats, self.sizes)
        return [np.flatnonzero(row_repeats == repeat) for repeat in np.unique(self.repeats)]

    @cached_property
    def class_counts(self) -> Ints:
        """Row counts, of shape (n_folds, n_classes)."""
        return np.array([np.bincount(self.y[fold], minlength=len(self.classes)) for fold in self.slices])

    @property
    def has_all_classes(self) -> bool:
        """Whether every fold contains every class that occurs in `y`."""
        return bool(self.class_counts[:, self.class_counts.any(axis=0)].all())

    def requires_pooling(self, metric: Metric) -> bool:
        """Return whether `metric` is computed on the pooled folds of each repeat.

        A fold without some class would omit it from a mean over classes, and a mean over unequal folds would disagree
        with the confusion matrix. Predicted labels are comparable across models, so they can be pooled. Scores are
        not, and are never pooled.
        """
        is_uneven = self.is_weighted or not self.has_all_classes
        return metric.always_pooled or (metric.response_type == "labels" and not metric.is_row_mean and is_uneven)

    def average_folds(self, values: Floats) -> Floats:
        """Average `values` over the folds on its last axis, by size if `is_weighted`, and ignoring NaN."""
        weights = self.sizes if self.is_weighted else 1
        return divide_or_nan(np.nansum(values * weights, axis=-1), np.sum(~np.isnan(values) * weights, axis=-1))

    def score_folds(self, metric: Metric, predictions: Predictions, weights: Floats | None = None) -> Floats:
        """Compute `metric` on each fold. The folds are the last axis of the result."""
        return np.stack([self.score_rows(metric, predictions, rows, weights) for rows in self.slices], axis=-1)

    def score_overall(self, metric: Metric, predictions: Predictions, weights: Floats | None = None) -> Floats:
        """Average `metric` over the folds where it is defined, or over the repeats if it requires pooling."""
        if not self.requires_pooling(metric):
            return self.average_folds(self.score_folds(metric, predictions, weights))
        by_repeat = [self.score_rows(metric, predictions, rows, weights) for rows in self.indices_by_repeat]
        return compute_nanmean(np.stack(by_repeat, axis=-1))

    def score_rows(
        self, metric: Metric, predictions: Predictions, rows: slice | Ints, weights: Floats | None = None
    ) -> Floats:
        """Compute `metric` on the subset `rows`."""
        weights = None if weights is None else weights[..., rows]
        y, predictions = self.y[rows], slice_predictions(predictions, rows)
        return metric.score(y, predictions, self.classes, self.positive, weights, class_order=self.class_order)

    def score_baseline(self, metric: Metric) -> float:
        """Compute `metric` for the best constant prediction."""
        priors = self.average_folds(self.class_counts.T / self.sizes)
        labels = np.argsort(-priors)[: _MAX_BASELINE_CLASSES if metric.response_type == "labels" else 1]
        shape = len(labels), len(self.y)
        scores = np.broadcast_to(priors, (*shape, len(priors)))
        constant = Predictions(np.broadcast_to(labels[:, None], shape), scores, ScoreType.PROBABILITY)
        return metric.sign * float(np.fmax.reduce(metric.sign * self.score_overall(metric, constant)))


def slice_predictions(predictions: Predictions, indices: slice | Ints) -> Predictions:
    """Select the rows `indices` of `predictions`."""
    scores = None if predictions.scores is None else predictions.scores[..., indices, :]
    return Predictions(predictions.labels[..., indices], scores, predictions.score_type)


def concatenate_predictions(folds: Sequence[Predictions]) -> Predictions:
    """Concatenate one classifier's predictions for `folds`. Scores are kept only if all have the same type."""
    labels, score_types = np.concatenate([fold.labels for fold in folds]), {fold.score_type for fold in folds}
    if len(score_types) > 1 or None in score_types:
        return Predictions(labels)
    return Predictions(labels, np.vstack([np.asarray(fold.scores) for fold in folds]), score_types.pop())


def iter_batches(cells: Sequence[Predictions], values_per_cell: int) -> Iterator[tuple[list[int], Predictions]]:
    """Yield indices into `cells` and their stacked predictions, by score type. `values_per_cell` limits the size."""
    batches = defaultdict(list)
    batch_size = max(1, _MAX_BATCH_VALUES // values_per_cell)
    for index, cell in enumerate(cells):
        batches[cell.score_type, index // batch_size].append(index)
    for (score_type, _), indices in batches.items():
        scores = np.array([cells[index].scores for index in indices]) if score_type else None
        yield indices, Predictions(np.array([cells[index].labels for index in indices]), scores, score_type)


def compute_metrics(
    folds: OuterFolds, cells: Sequence[Predictions], metrics: Iterable[Metric]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Score many cells in batches, since one call per cell and fold would take seconds.

    Parameters
    ----------
    folds : OuterFolds
        The test rows.
    cells : sequence of Predictions
        Each cell's predictions for all of `folds`.
    metrics : iterable of Metric
        The metrics to compute.

    Returns
    -------
    fold_scores : dict of str to ndarray of shape (n_cells, n_folds)
        Scores by metric name.
    overall_scores : dict of str to ndarray of shape (n_cells,)
        As `OuterFolds.score_overall`, by metric name.
    """
    metrics = list(metrics)
    fold_scores = {metric.name: np.full((len(cells), len(folds.sizes)), np.nan) for metric in metrics}
    overall_scores = {metric.name: np.full(len(cells), np.nan) for metric in metrics}
    for indices, batch in iter_batches(cells, len(folds.y) * len(folds.classes)):
        for metric in metrics:
            fold_scores[metric.name][indices] = by_fold = folds.score_folds(metric, batch)
            overall_scores[metric.name][indices] = (
                folds.score_overall(metric, batch) if folds.requires_pooling(metric) else folds.average_folds(by_fold)
            )
    return fold_scores, overall_scores
