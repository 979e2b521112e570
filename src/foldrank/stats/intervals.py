"""The score interval, and the exact test for two classifiers on one test set."""

import math

import numpy as np
from scipy import special

from foldrank.core.array_types import Floats
from foldrank.stats.rank_tests import ALPHA


def compute_score_interval(
    score: float, variance: float, df: float, bounds: tuple[float, float], min_dispersion: float = 0.0
) -> tuple[float, float]:
    """Compute a 95% confidence interval that respects the bounds of a metric.

    It contains every mean within a t quantile of `score`, where the variance at a mean x above the lower bound is
    `dispersion * x * (1 - x / range)`. That is Wilson's interval for a proportion, whose dispersion is 1 / n, and
    the quasi-Poisson score interval for a loss without an upper bound.

    Parameters
    ----------
    score, variance : float
        The estimate and its variance, which together determine the dispersion.
    df : float
        Degrees of freedom of `variance`. It may be infinite.
    bounds : tuple of float
        Minimum and maximum of the metric. Without a minimum, the result is the symmetric t interval.
    min_dispersion : float, default=0
        Lower limit of the dispersion, since a sample without errors has a `variance` of 0.

    Returns
    -------
    lower, upper : float

    References
    ----------
    Wilson (1927), JASA 22.
    """
    quantile, (minimum, maximum) = float(special.stdtrit(df, 1 - ALPHA / 2)), bounds
    if math.isinf(minimum):
        return score - quantile * math.sqrt(variance), score + quantile * math.sqrt(variance)
    width = maximum - minimum
    excess = min(max(score - minimum, 0), width)
    unit_variance = excess * (1 - excess / width)
    weight = quantile**2 * max(variance / unit_variance if unit_variance > 1e-12 else 0, min_dispersion)
    half_width = math.sqrt(weight * unit_variance + weight**2 / 4)
    lower, upper = ((excess + weight / 2 + side * half_width) / (1 + weight / width) for side in (-1, 1))
    return minimum + max(lower, 0), minimum + min(upper, width)


def run_mcnemar_test(differences: Floats) -> tuple[float, int]:
    """Return the exact two-sided p-value of the test of McNemar (1947), and the sign of the difference.

    `differences` is 1 for a test row where only the first classifier is correct, and -1 where only the second is.
    """
    wins, losses = int(np.sum(differences > 0)), int(np.sum(differences < 0))
    p = 1.0 if wins == losses else min(1.0, 2 * special.bdtr(min(wins, losses), wins + losses, 0.5))
    return float(p), int(np.sign(wins - losses))
