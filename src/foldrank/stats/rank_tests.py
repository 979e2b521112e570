"""Nonparametric tests for comparing classifiers across datasets."""

import itertools
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from foldrank.core.array_types import Bools, Floats

ALPHA = 0.05
"""Significance level of all tests and intervals."""
MAX_PERMUTATION_DATASETS = 10
"""Up to this many datasets the F approximation is inaccurate, and Friedman's p-value comes from permutations."""
PERMUTATION_COUNT = 20_000
_MAX_EXACT_WILCOXON_SIZE = 50


@dataclass(frozen=True)
class FriedmanResult:
    """Result of Friedman's test.

    Attributes
    ----------
    chi2, chi2_uncorrected : float
        The statistic, with and without the correction for ties.
    f : float or None
        Iman and Davenport's F, from `chi2`. None if all datasets give the same order.
    df : tuple of int
        Degrees of freedom of `f`.
    p_chi2, p_f, p_permutation : float or None
        P-values from each reference distribution that applies.
    p : float
        `p_permutation` if there is one, or else `p_f`.
    """

    chi2: float
    chi2_uncorrected: float
    f: float | None
    df: tuple[int, int]
    p_chi2: float
    p_f: float | None
    p_permutation: float | None
    p: float


def run_friedman_test(ranks: Floats) -> FriedmanResult:
    """Test whether all classifiers have the same expected rank.

    Parameters
    ----------
    ranks : ndarray of shape (n_datasets, n_classifiers)
        Ranks within each dataset, with at least 2 rows and 2 columns.

    Returns
    -------
    FriedmanResult

    References
    ----------
    Friedman (1937), JASA 32. Iman and Davenport (1980), Communications in Statistics 9.
    """
    n, k = ranks.shape
    df = (k - 1, (k - 1) * (n - 1))
    centred = ranks - (k + 1) / 2
    between_squares, total_squares = float(np.sum(centred.sum(axis=0) ** 2)), float(np.sum(centred**2))
    chi2 = (k - 1) * between_squares / total_squares if total_squares else 0.0
    is_unanimous = 0 < between_squares == n * total_squares  # exact, since ranks are multiples of 0.5
    f = None if is_unanimous else compute_iman_davenport_f(chi2, n, k)
    p_f = None if f is None else float(special.fdtrc(*df, f))
    if p_f is None or n <= MAX_PERMUTATION_DATASETS:
        p = p_permutation = _compute_permutation_p_value(centred, between_squares)
    else:
        p, p_permutation = p_f, None
    chi2_uncorrected = 12 * between_squares / (n * k * (k + 1))
    return FriedmanResult(chi2, chi2_uncorrected, f, df, float(special.chdtrc(k - 1, chi2)), p_f, p_permutation, p)


def compute_iman_davenport_f(chi2: float, dataset_count: int, classifier_count: int) -> float:
    """Convert Friedman's statistic `chi2` to Iman and Davenport's F."""
    return (dataset_count - 1) * chi2 / (dataset_count * (classifier_count - 1) - chi2)


def _compute_permutation_p_value(centred_ranks: Floats, observed: float) -> float:
    """Permute the ranks within each dataset: exhaustively if feasible, or else in a seeded random sample."""
    n, k = centred_ranks.shape
    # Sorting makes the sample independent of the order of the rows and columns.
    first, *others = sorted(np.sort(centred_ranks, axis=1).tolist())
    sums = np.array([first])
    if math.factorial(k) ** (n - 1) <= PERMUTATION_COUNT:
        for row in others:
            sums = (sums[:, None] + np.array(list(itertools.permutations(row)))).reshape(-1, k)
        return float(np.mean(np.sum(sums**2, axis=1) >= observed))
    rng = np.random.default_rng(0)
    sums = sum((rng.permuted(np.tile(row, (PERMUTATION_COUNT, 1)), axis=1) for row in others), sums)
    return float((np.sum(np.sum(sums**2, axis=1) >= observed) + 1) / (PERMUTATION_COUNT + 1))


def run_wilcoxon_test(differences: Floats) -> tuple[float, int]:
    """Run Wilcoxon's signed-rank test.

    The p-value is exact, also with ties, for up to 50 nonzero differences. The null distribution is computed by
    convolution rather than enumeration, which is fast enough for hundreds of pairs.

    Parameters
    ----------
    differences : ndarray of shape (n_datasets,)
        Paired differences. Zeros are dropped.

    Returns
    -------
    p_value : float
        Two-sided p-value.
    sign : {1, 0, -1}
        Sign of the sum of the signed ranks.

    References
    ----------
    Wilcoxon (1945), Biometrics Bulletin 1.
    """
    nonzero = differences[differences != 0]
    _, inverse, counts = np.unique(np.abs(nonzero), return_inverse=True, return_counts=True)
    doubled_ranks = (2 * np.cumsum(counts) - counts + 1)[inverse]
    positive_sum, negative_sum = doubled_ranks[nonzero > 0].sum(), doubled_ranks[nonzero < 0].sum()
    if positive_sum == negative_sum:
        return 1.0, 0
    if len(nonzero) <= _MAX_EXACT_WILCOXON_SIZE:
        null_counts = np.append(1.0, np.zeros(positive_sum + negative_sum))
        for rank in doubled_ranks:
            null_counts[rank:] += null_counts[:-rank].copy()
        p = 2 * null_counts[: min(positive_sum, negative_sum) + 1].sum() / 2 ** len(nonzero)
    else:
        p = math.erfc(abs(positive_sum - negative_sum) / math.sqrt(2 * np.sum(doubled_ranks**2)))
    return min(float(p), 1.0), 1 if positive_sum > negative_sum else -1


def apply_holm_correction(p_values: Floats) -> Floats:
    """Adjust `p_values` by the step-down procedure of Holm (1979). NaN entries do not count as tests."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def compute_min_datasets(comparison_count: int) -> int:
    """Compute the minimum N at which Wilcoxon's minimum p-value, 2 / 2**N, passes Holm's first step."""
    return math.ceil(math.log2(2 * comparison_count / ALPHA))


@cache
def compute_critical_difference(classifier_count: int, dataset_count: int, alpha: float = ALPHA) -> float:
    """Compute the minimum difference in mean rank that is significant at `alpha` in the test of Nemenyi (1963)."""
    from scipy.stats import studentized_range  # slow to import, and not needed for a single dataset

    quantile = float(studentized_range.ppf(1 - alpha, classifier_count, np.inf))
    return quantile * _compute_rank_error(classifier_count, dataset_count)


def run_nemenyi_test(rank_differences: Floats, classifier_count: int, dataset_count: int) -> Floats:
    """Compute the p-values of `rank_differences` in Nemenyi's test, which adjusts for all pairs."""
    from scipy.stats import studentized_range

    ranges = np.abs(rank_differences) / _compute_rank_error(classifier_count, dataset_count)
    distinct, inverse = np.unique(ranges.round(12), return_inverse=True)  # each value takes a numerical integral
    return np.asarray(studentized_range.sf(distinct, classifier_count, np.inf))[inverse]


def run_mean_rank_test(rank_differences: Floats, classifier_count: int, dataset_count: int) -> Floats:
    """Compute the unadjusted p-values of `rank_differences`, as in Demšar (2006), JMLR 7, section 3.2.2."""
    return special.erfc(np.abs(rank_differences) / (2 * _compute_rank_error(classifier_count, dataset_count)))


def _compute_rank_error(classifier_count: int, dataset_count: int) -> float:
    return math.sqrt(classifier_count * (classifier_count + 1) / (12 * dataset_count))


def find_cliques(is_significant: Bools) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal range without a pair marked in the matrix `is_significant`."""
    cliques: list[tuple[int, int]] = []
    for first in range(len(is_significant)):
        last = first
        while last + 1 < len(is_significant) and not is_significant[first : last + 1, last + 1].any():
            last += 1
        if last > first and (not cliques or last > cliques[-1][1]):
            cliques.append((first, last))
    return cliques
