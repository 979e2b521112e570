"""Calibration and clinical utility of predicted probabilities for two classes."""

import math

import numpy as np
from scipy import special

from foldrank.core.array_types import Bools, Floats, Ints

type Estimate = tuple[float, float, float]
"""A value, and the lower and upper bounds of its 95% confidence interval."""

_MIN_PROBABILITY = 1e-6
"""Probabilities are clipped, since a vote of 0 or 1 has an infinite logit."""
_MAX_NEWTON_STEPS, _TOLERANCE = 100, 1e-7
_UNDEFINED = (math.nan,) * 3


def estimate_calibration(is_positive: Bools, probabilities: Floats, clusters: Ints) -> dict[str, Estimate]:
    """Estimate the calibration slope and intercept, and the ratio of observed to expected positives.

    Parameters
    ----------
    is_positive, probabilities : ndarray of shape (n_predictions,)
        The outcome and its predicted probability.
    clusters : ndarray of shape (n_predictions,)
        The independent unit of each prediction, numbered from 0. The intervals use the cluster-robust variance,
        so that repeats and groups do not narrow them.

    Returns
    -------
    dict of str to tuple
        `slope`, `intercept` (with the slope fixed at 1) and `observed_expected`. The slope is NaN if the
        probabilities separate the classes or are constant.

    References
    ----------
    Van Calster et al. (2019), Calibration: the Achilles heel of predictive analytics, BMC Medicine 17.
    """
    if is_positive.all() or not is_positive.any() or clusters.max() == 0:
        return dict.fromkeys(["slope", "intercept", "observed_expected"], _UNDEFINED)
    probabilities = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    logits, ones = special.logit(probabilities), np.ones((len(probabilities), 1))
    positives, negatives = logits[is_positive], logits[~is_positive]
    has_overlap = positives.min() < negatives.max() and negatives.min() < positives.max()
    design = np.column_stack([ones, logits])
    ratio = float(is_positive.sum() / probabilities.sum())
    influences = (is_positive.astype(float) - ratio * probabilities) / int(is_positive.sum())
    return {
        "slope": _fit_logistic(design, is_positive, 0 * logits, clusters) if has_overlap else _UNDEFINED,
        "intercept": _fit_logistic(ones, is_positive, logits, clusters),
        "observed_expected": tuple(np.exp(_add_interval(np.log(ratio), influences, clusters))),
    }


def compute_net_benefit(is_positive: Bools, probabilities: Floats, thresholds: Floats) -> Floats:
    """Return the net benefit of treating the rows whose probability is at least each of `thresholds`.

    Vickers and Elkin (2006), Decision curve analysis, Medical Decision Making 26.
    """
    true_positives, false_positives = (
        mask.sum() - np.searchsorted(np.sort(probabilities[mask]), thresholds) for mask in (is_positive, ~is_positive)
    )
    return (true_positives - false_positives * thresholds / (1 - thresholds)) / len(is_positive)


def _fit_logistic(design: Floats, y: Bools, offset: Floats, clusters: Ints) -> Estimate:
    """Return the maximum-likelihood coefficient of the last column of `design`."""

    def compute_loss(weights: Floats) -> float:
        logits = design @ weights + offset
        return float(np.sum(np.logaddexp(0, logits) - y * logits))

    weights = np.zeros(design.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = special.expit(design @ weights + offset)
        inverse_hessian = np.linalg.pinv(design.T * (fitted * (1 - fitted)) @ design)
        step, loss = inverse_hessian @ ((y - fitted) @ design), compute_loss(weights)
        while np.abs(step).max() > _TOLERANCE and compute_loss(weights + step) > loss:
            step /= 2
        weights += step
        if np.abs(step).max() <= _TOLERANCE:
            break
    return _add_interval(weights[-1], (y - fitted) * (design @ inverse_hessian[-1]), clusters)


def _add_interval(value: float, influences: Floats, clusters: Ints) -> Estimate:
    margin = special.ndtri(0.975) * float(np.linalg.norm(np.bincount(clusters, influences)))
    return value, value - margin, value + margin
