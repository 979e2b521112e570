"""Selection of the decision threshold for two classes, from held-out scores of the training rows."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_curve

from foldrank.core.result_types import Predictions
from foldrank.datasets.dataset import Dataset
from foldrank.planning.specs import JobSpec
from foldrank.resampling.splits import Split


def is_threshold_tuned(spec: JobSpec) -> bool:
    """Return whether the threshold of the job `spec` depends on held-out scores."""
    return spec.threshold is not None and spec.threshold[0] != "fixed"


def select_threshold(
    spec: JobSpec, dataset: Dataset, splits: list[Split], predict_held_out: Callable[[], Predictions]
) -> float | None:
    """Return the threshold of the job `spec`. `predict_held_out` predicts the test rows of the tuning `splits`."""
    if spec.threshold is None:
        return None
    rule, target = spec.threshold
    if not is_threshold_tuned(spec):
        return target
    if (scores := predict_held_out().scores) is None:
        raise ValueError("`threshold` needs scores, but the classifier gives only labels")
    is_positive = np.concatenate([dataset.y[split.test] for split in splits]) == dataset.positive
    if is_positive.all() or not is_positive.any():
        raise ValueError("`threshold` cannot be selected: the tuning splits contain only one class")
    fpr, tpr, thresholds = roc_curve(is_positive, np.nan_to_num(scores[:, dataset.positive]), drop_intermediate=False)
    # The thresholds decrease, so sensitivity increases along them and specificity decreases.
    if rule == "sensitivity":
        return float(thresholds[tpr >= target - 1e-12][0])
    if rule == "specificity":
        return float(thresholds[1 - fpr >= target - 1e-12][-1])
    return float(thresholds[np.argmax(tpr - fpr)])
