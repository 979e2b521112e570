"""The `Metric` type and the input of its score function."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.errors import Diagnostic, make_diagnostic
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.datasets.info import DatasetInfo


@dataclass(frozen=True)
class MetricInput:
    """Test rows and their predictions, as passed to a score function. See `Metric.score` for the fields."""

    y: Ints
    predictions: Predictions
    classes: list[str]
    positive: int
    weights: Floats
    class_order: Sequence[int] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """Shape of the batch, and thus of the result."""
        return np.broadcast_shapes(self.predictions.labels.shape, self.weights.shape)[:-1]

    @property
    def scores(self) -> Floats:
        """Predicted scores, for a metric whose `response_type` guarantees them."""
        return np.asarray(self.predictions.scores)

    def compute_weighted_mean(self, row_values: Array) -> Floats:
        """Average `row_values` along the last axis, with `weights`."""
        return divide_or_nan((row_values * self.weights).sum(axis=-1), self.weights.sum(axis=-1))

    @cached_property
    def true_positives(self) -> Floats:
        """Weight of the correct predictions of each class."""
        return self._sum_by_class(self.y, self.weights * (self.predictions.labels == self.y))

    @cached_property
    def true_counts(self) -> Floats:
        """Weight of the rows of each class."""
        return self._sum_by_class(self.y, self.weights)

    @cached_property
    def predicted_counts(self) -> Floats:
        """Weight of the rows predicted as each class."""
        return self._sum_by_class(self.predictions.labels, self.weights)

    def _sum_by_class(self, labels: Ints, weights: Floats) -> Floats:
        labels, weights = np.broadcast_arrays(labels, weights)
        batch_shape, class_count = labels.shape[:-1], len(self.classes)
        bins = labels + class_count * np.arange(math.prod(batch_shape)).reshape(*batch_shape, 1)
        totals = np.bincount(bins.ravel(), weights.ravel(), class_count * math.prod(batch_shape))
        return np.asarray(totals, dtype=float).reshape(*batch_shape, class_count)


@dataclass(frozen=True)
class Metric:
    """A score function and the properties that tuning, the statistics and the report depend on.

    Attributes
    ----------
    name : str
        Name in a study and in the result tables.
    label : str
        Display name, capitalised as in the middle of a sentence.
    score_function : callable or None
        Maps a `MetricInput` to scores. None for a scorer that is known only from stored results.
    response_type : {"labels", "scores", "probabilities"}
        The predictions that `score_function` needs.
    sign : {1, -1}
        1 if higher is better, -1 if lower is better.
    binary_only : bool
        Whether the metric is defined for two classes only.
    is_row_mean : bool
        Whether it is a mean over rows, and thus defined on a fold of any size and class distribution.
    always_pooled : bool
        Whether it can be undefined on a fold that has every class, as precision is without predicted positives.
    is_proportion : bool
        Whether it is the fraction of a subset of the rows that is predicted correctly.
    has_small_sample_bias : bool
        Whether small folds overstate it, so that its interval must extend further down.
    is_percentage : bool
        Whether it is displayed as a percentage. It is always stored as a fraction.
    bounds : tuple of float
        Minimum and maximum value.
    margin : float or None
        Half-width of the region of practical equivalence.
    effective_size : callable or None
        Maps the class counts and the positive class to the size of a binomial sample of equal variance.
    error_loss : float
        For a loss, its typical value on a misclassified row. An interval allows for such rows even if none occurred.
    """

    name: str
    label: str
    score_function: Callable[[MetricInput], Floats] | None
    response_type: Literal["labels", "scores", "probabilities"] = "labels"
    sign: int = 1
    binary_only: bool = False
    is_row_mean: bool = False
    always_pooled: bool = False
    is_proportion: bool = False
    has_small_sample_bias: bool = False
    is_percentage: bool = False
    bounds: tuple[float, float] = (0.0, 1.0)
    margin: float | None = 0.01
    effective_size: Callable[[Ints, int], float] | None = None
    error_loss: float = 0.0

    def score(
        self,
        y: Ints,
        predictions: Predictions,
        classes: list[str],
        positive: int,
        weights: Floats | None = None,
        *,
        class_order: Sequence[int] | None = None,
    ) -> Floats:
        """Score `predictions` against `y`.

        Parameters
        ----------
        y : ndarray of shape (n_samples,)
            True classes, as indices into `classes`.
        predictions : Predictions
            Predictions for the same rows, optionally with a leading batch axis.
        classes : list of str
            All class labels of the dataset.
        positive : int
            Index of the positive class.
        weights : ndarray of shape (n_samples,) or (n_batches, n_samples), optional
            Multiplicity of each row, as in a bootstrap sample. The batch axes of `predictions` and `weights`
            are broadcast.
        class_order : sequence of int, optional
            Indices of `classes` in their declared order, for ordinal scorers. By default, the order of `classes`.

        Returns
        -------
        ndarray of shape () or (n_batches,)
            NaN where the metric is undefined: `predictions` lacks the response type, or `y` a required class.
        """
        inputs = MetricInput(
            y, predictions, classes, positive, np.ones(len(y)) if weights is None else weights, class_order
        )
        is_supported = self.supports_score_type(predictions.score_type) and self.supports_class_count(len(classes))
        return self.score_function(inputs) if self.score_function and is_supported else np.full(inputs.shape, np.nan)

    def supports_score_type(self, score_type: str | None) -> bool:
        """Return whether predictions with `score_type` provide this metric's `response_type`."""
        if self.response_type == "probabilities":
            return score_type == ScoreType.PROBABILITY
        return self.response_type == "labels" or score_type is not None

    def supports_class_count(self, class_count: int) -> bool:
        """Return whether the metric is defined for `class_count` classes."""
        return class_count == 2 or not self.binary_only

    def find_incompatibility(self, info: DatasetInfo) -> Diagnostic | None:
        """Return the error that makes the metric undefined for every classifier on the dataset `info`, if any."""
        if not self.supports_class_count(info.class_count):
            return make_diagnostic(
                "binary-metric",
                t"{self.label} is for two classes, and there are {info.class_count}. Choose another `metric`.",
            )
        if self.response_type != "labels" and not self.is_row_mean and not info.mixed_folds:
            return make_diagnostic(
                "single-class-folds",
                t"{self.label} compares rows of different classes under one model, but every test fold holds "
                t"a single class. Use larger folds, or a `metric` such as balanced_accuracy.",
            )
        return None


def divide_or_nan(numerator: Array, denominator: Array) -> Floats:
    """Divide elementwise, with NaN and no warning where `denominator` is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def compute_nanmean(values: Array, axis: int = -1) -> Floats:
    """Compute `numpy.nanmean` of `values` along `axis`, without its warning for an all-NaN slice."""
    return divide_or_nan(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))
