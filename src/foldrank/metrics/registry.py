"""Built-in metrics. To add one, add its score function and an entry in `METRICS`; the result tables follow."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from foldrank.core.array_types import Floats, Ints
from foldrank.metrics.base import Metric, MetricInput, compute_nanmean, divide_or_nan

type AreaFunction = Callable[[Floats, Floats, Ints, Ints], Floats]
"""Maps positive weights, negative weights, tie starts and tie stops, all by descending score, to an area."""

_MAX_BATCH_VALUES = 2**14
"""Classes are scored together up to this number of values, beyond which the temporary arrays leave the CPU cache."""


def compute_class_precision(inputs: MetricInput) -> Floats:
    """Compute the precision of each class, along the last axis."""
    return divide_or_nan(inputs.true_positives, inputs.predicted_counts)


def compute_class_recall(inputs: MetricInput) -> Floats:
    """Compute the recall of each class, along the last axis."""
    return divide_or_nan(inputs.true_positives, inputs.true_counts)


def compute_class_f1(inputs: MetricInput) -> Floats:
    """Compute the F1 score of each class, along the last axis."""
    return divide_or_nan(2 * inputs.true_positives, inputs.true_counts + inputs.predicted_counts)


def _compute_weighted_f1(inputs: MetricInput) -> Floats:
    weighted_sum = np.nansum(compute_class_f1(inputs) * inputs.true_counts, axis=-1)
    return divide_or_nan(weighted_sum, inputs.true_counts.sum(axis=-1))


def _compute_agreement(inputs: MetricInput) -> tuple[Floats, Floats, Floats]:
    """Return the perfect, observed and chance agreement, times n². The first two are NaN for a single class."""
    counts = inputs.true_counts
    row_count = np.where(np.count_nonzero(counts, axis=-1) > 1, counts.sum(axis=-1), np.nan)
    return row_count**2, row_count * inputs.true_positives.sum(axis=-1), (counts * inputs.predicted_counts).sum(axis=-1)


def _compute_kappa(inputs: MetricInput) -> Floats:
    perfect, observed, chance = _compute_agreement(inputs)
    return (observed - chance) / (perfect - chance)


def _compute_mcc(inputs: MetricInput) -> Floats:
    """Compute the multiclass Matthews correlation of Gorodkin (2004). It is 0 for a constant prediction."""
    perfect, observed, chance = _compute_agreement(inputs)
    variances = (perfect - (inputs.true_counts**2).sum(axis=-1)) * (perfect - (inputs.predicted_counts**2).sum(axis=-1))
    return (observed - chance) / np.sqrt(np.where(variances == 0, np.inf, variances))


def _compute_one_vs_rest_area(compute_area: AreaFunction, inputs: MetricInput) -> Floats:
    """Compute the area for the positive class of two, or else its mean over the classes in `inputs.y`."""
    labels = np.array([inputs.positive]) if len(inputs.classes) == 2 else np.unique(inputs.y)
    batch_size = max(1, _MAX_BATCH_VALUES // (math.prod(inputs.shape) * len(inputs.y)))
    batches = [labels[start : start + batch_size] for start in range(0, len(labels), batch_size)]
    return compute_nanmean(np.concatenate([_compute_areas(compute_area, inputs, batch) for batch in batches]), axis=0)


def _compute_areas(compute_area: AreaFunction, inputs: MetricInput, labels: Ints) -> Floats:
    """Compute the area of each of `labels` against the rest, along the first axis."""
    scores = np.moveaxis(np.array(inputs.scores, copy=None, ndmin=len(inputs.shape) + 2), -1, 0)[labels]
    order, indices = np.argsort(-scores, axis=-1), np.arange(len(inputs.y))
    scores, weights = _take_along_rows(scores, order), _take_along_rows(inputs.weights, order)
    # Row i is tied with the rows tie_starts[i]:tie_stops[i].
    is_edge = np.ones((*scores.shape[:-1], len(indices) + 1), dtype=bool)
    is_edge[..., 1:-1] = scores[..., 1:] != scores[..., :-1]
    tie_starts, tie_stops = indices, indices + 1
    if not is_edge.all():
        tie_starts = np.maximum.accumulate(is_edge[..., :-1] * tie_starts, axis=-1)
        stops = np.where(is_edge[..., 1:], tie_stops, len(indices))
        tie_stops = np.minimum.accumulate(stops[..., ::-1], axis=-1)[..., ::-1]
    positives = weights * (inputs.y[order] == labels.reshape(-1, *[1] * (order.ndim - 1)))
    negatives = weights - positives
    return np.where(negatives.any(axis=-1), compute_area(positives, negatives, tie_starts, tie_stops), np.nan)


def _take_along_rows(values: Floats, indices: Ints) -> Floats:
    """Return `np.take_along_axis` on the last axis, by flat indices, which is several times faster."""
    offsets = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    return values.ravel()[indices + offsets]


def _compute_prefix_sums(weights: Floats, *stops: Ints) -> list[Floats]:
    totals = np.cumulative_sum(weights, axis=-1, include_initial=True)
    return [_take_along_rows(totals, stop) for stop in stops]


def _compute_roc_auc(positives: Floats, negatives: Floats, tie_starts: Ints, tie_stops: Ints) -> Floats:
    above, above_or_tied = _compute_prefix_sums(negatives, tie_starts, tie_stops)
    pair_count = positives.sum(axis=-1) * negatives.sum(axis=-1)
    return 1 - divide_or_nan((positives * (above + above_or_tied)).sum(axis=-1), 2 * pair_count)


def _compute_average_precision(positives: Floats, negatives: Floats, tie_starts: Ints, tie_stops: Ints) -> Floats:
    (true_positives,) = _compute_prefix_sums(positives, tie_stops)
    precision = divide_or_nan(true_positives, *_compute_prefix_sums(positives + negatives, tie_stops))
    return divide_or_nan(np.nansum(positives * precision, axis=-1), positives.sum(axis=-1))


def _compute_log_loss(inputs: MetricInput) -> Floats:
    probabilities, epsilon = inputs.scores[..., np.arange(len(inputs.y)), inputs.y], np.finfo(float).eps
    return inputs.compute_weighted_mean(-np.log(np.clip(probabilities, epsilon, 1 - epsilon)))


def _compute_brier_score(inputs: MetricInput) -> Floats:
    """Sum the squared errors over the classes, and halve the sum for two classes, as scikit-learn does."""
    errors = inputs.scores - (inputs.y[:, None] == np.arange(len(inputs.classes)))
    return inputs.compute_weighted_mean((errors**2).sum(axis=-1)) / (2 if len(inputs.classes) == 2 else 1)


def _get_total_size(counts: Ints, positive: int) -> float:
    return float(counts.sum())


def _get_balanced_size(counts: Ints, positive: int) -> float:
    """Return the effective size of a mean over classes: as if each had the harmonic mean of their sizes."""
    return float(np.count_nonzero(counts) ** 2 / np.sum(1 / counts[counts > 0]))


def _get_positive_size(counts: Ints, positive: int) -> float:
    return float(counts[positive]) if len(counts) == 2 else _get_balanced_size(counts, positive)


def _make_recall_metric(name: str, get_class: Callable[[int], int]) -> Metric:
    """Create the recall of one of two classes. `get_class` maps the index of the positive class to its index."""
    return Metric(
        name,
        name,
        lambda inputs: compute_class_recall(inputs)[..., get_class(inputs.positive)],
        binary_only=True,
        is_proportion=True,
        is_percentage=True,
        effective_size=lambda counts, positive: _get_positive_size(counts, get_class(positive)),
    )


_make_loss_metric = partial(Metric, response_type="probabilities", sign=-1, is_row_mean=True)


METRICS = {
    metric.name: metric
    for metric in [
        Metric(
            "accuracy",
            "accuracy",
            lambda inputs: inputs.compute_weighted_mean(inputs.predictions.labels == inputs.y),
            is_row_mean=True,
            is_proportion=True,
            is_percentage=True,
            effective_size=_get_total_size,
        ),
        Metric(
            "balanced_accuracy",
            "balanced accuracy",
            lambda inputs: compute_nanmean(compute_class_recall(inputs)),
            is_percentage=True,
            effective_size=_get_balanced_size,
        ),
        Metric(
            "f1_macro",
            "macro F1",
            lambda inputs: compute_nanmean(compute_class_f1(inputs)),
            effective_size=_get_balanced_size,
        ),
        Metric("f1_weighted", "weighted F1", _compute_weighted_f1, effective_size=_get_total_size),
        Metric("kappa", "kappa", _compute_kappa, bounds=(-1, 1), effective_size=_get_balanced_size),
        Metric("mcc", "MCC", _compute_mcc, bounds=(-1, 1), effective_size=_get_balanced_size),
        _make_recall_metric("sensitivity", lambda positive: positive),
        _make_recall_metric("specificity", lambda positive: 1 - positive),
        Metric(
            "auc",
            "AUC",
            partial(_compute_one_vs_rest_area, _compute_roc_auc),
            "scores",
            # At chance its variance is (1/m + 1/n) / 12, whereas that of balanced accuracy is (1/m + 1/n) / 16.
            effective_size=lambda counts, positive: 0.75 * _get_balanced_size(counts, positive),
        ),
        Metric(
            "average_precision",
            "average precision",
            partial(_compute_one_vs_rest_area, _compute_average_precision),
            "scores",
            has_small_sample_bias=True,
            effective_size=_get_positive_size,
        ),
        _make_loss_metric("log_loss", "log loss", _compute_log_loss, bounds=(0, np.inf), error_loss=1.0),
        _make_loss_metric("brier", "Brier score", _compute_brier_score, bounds=(0, 2), margin=0.005, error_loss=0.3),
    ]
}
