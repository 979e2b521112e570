"""Metrics for tuning, ranking and testing classifiers."""

from collections.abc import Sequence

from foldrank.core.errors import StudyError
from foldrank.core.text import format_suggestion
from foldrank.datasets.info import DatasetInfo
from foldrank.metrics.base import Metric
from foldrank.metrics.registry import METRICS
from foldrank.metrics.scorers import import_scorer, make_scorer_stub

__all__ = ["METRICS", "Metric", "choose_default_metric", "get_metric", "get_stored_metric", "is_imbalanced"]

IMBALANCE_THRESHOLD = 0.8
"""Fraction of the rows in the majority class from which a dataset counts as imbalanced."""


def get_metric(name: str) -> Metric:
    """Look up a built-in metric, or import a scikit-learn scorer.

    Parameters
    ----------
    name : str
        A key of `METRICS`, or the import path of a scorer.

    Returns
    -------
    Metric

    Raises
    ------
    StudyError
        If `name` is neither.
    """
    if name in METRICS:
        return METRICS[name]
    if "." in name:
        return import_scorer(name)
    raise StudyError(
        "unknown-metric",
        t"Unknown metric {name!r}. {format_suggestion(name, METRICS)} "
        t"The import path of a scikit-learn scorer is also accepted.",
    )


def get_stored_metric(name: str) -> Metric:
    """Look up the metric `name` of stored results. A scorer is not imported, so it has no `score_function`."""
    return METRICS.get(name) or make_scorer_stub(name)


def is_imbalanced(class_counts: Sequence[int]) -> bool:
    """Return whether the majority class in `class_counts` reaches `IMBALANCE_THRESHOLD`."""
    return bool(max(class_counts) / sum(class_counts) >= IMBALANCE_THRESHOLD)


def choose_default_metric(dataset_infos: Sequence[DatasetInfo]) -> tuple[str, str | None]:
    """Choose the metric of a study that sets none.

    Parameters
    ----------
    dataset_infos : sequence of DatasetInfo
        The study's datasets.

    Returns
    -------
    name : str
        `accuracy`, unless at least half of the datasets are imbalanced.
    reason : str or None
        Explanation for the user, if `name` is not `accuracy`.
    """
    dataset_count = len(dataset_infos)
    imbalanced_count = sum(is_imbalanced(info.class_counts) for info in dataset_infos)
    if not imbalanced_count or 2 * imbalanced_count < dataset_count:
        return "accuracy", None
    extent = (
        f"{max(dataset_infos[0].class_counts) / dataset_infos[0].row_count:.0%} of the rows"
        if dataset_count == 1
        else f"at least {IMBALANCE_THRESHOLD:.0%} of the rows in {imbalanced_count} of the {dataset_count} datasets"
    )
    name = "auc" if all(info.mixed_folds for info in dataset_infos) else "balanced_accuracy"
    auc_note = "" if name == "auc" else " AUC would need test folds that hold more than one class."
    return name, (
        f"The metric is {METRICS[name].label}, because the largest class holds {extent}, so that accuracy "
        f"would reward ignoring the others.{auc_note} Set `metric` to choose another."
    )
