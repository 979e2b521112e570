"""Pairwise comparison of classifiers with its adjustments for multiple tests."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from foldrank.core.array_types import Floats
from foldrank.stats import rank_tests
from foldrank.stats.bayesian import DEFAULT_MARGIN, compute_signed_rank_posterior
from foldrank.stats.rank_tests import ALPHA, FriedmanResult, apply_holm_correction, run_wilcoxon_test
from foldrank.stats.ranks import compute_differences, rank_within_datasets, summarise_ranks

type SignificanceTest = Literal["wilcoxon", "nemenyi", "jackknife-t", "fold-t", "mcnemar"]


class PairResult(NamedTuple):
    """The unadjusted two-sided test of two classifiers. A positive `difference` or `sign` favours the first."""

    difference: float
    p_value: float
    sign: int
    units: int
    """Number of datasets, folds or rows on which both have a score."""
    wins: int
    ties: int
    losses: int

    @classmethod
    def from_differences(cls, differences: Floats, p_value: float, sign: int) -> Self:
        """Count the signs of the paired `differences`, and attach the result of their test."""
        count, wins, losses = len(differences), int(np.sum(differences > 0)), int(np.sum(differences < 0))
        difference, p_value = (float(differences.mean()), p_value) if count else (math.nan, math.nan)
        return cls(difference, p_value, sign, count, wins, count - wins - losses, losses)


@dataclass(frozen=True)
class Comparison:
    """Comparison of all pairs of classifiers.

    Attributes
    ----------
    order : list of str
        The classifiers, best first.
    sample_size : int
        Number of datasets, folds or test rows.
    could_be_best : list of str
        The classifiers that `select_best_subset` retains.
    test : str or None
        The test that determines `significant` in `pairs`. None if no test is possible.
    pairs : DataFrame
        Every pair once, as `classifier_a` and `classifier_b` in `order`, with the fields of `PairResult`, `test`,
        `p_adjusted` and `significant`. Where mean ranks decide, `secondary_p_value` and `secondary_p_adjusted` are
        Wilcoxon's.
    control_pairs : DataFrame
        The same for `control` against each other classifier, adjusted over these comparisons only.
    control : str or None
        The control classifier.
    posteriors : dict of str to ndarray of shape (3,)
        Probabilities that the control, or else the best classifier, is better than, practically equivalent to and
        worse than each other classifier.
    margin : float or None
        Half-width of the region of practical equivalence.
    friedman : FriedmanResult or None
        The omnibus test, across datasets only.
    critical_difference : float or None
        Nemenyi's critical difference, across datasets only.
    """

    order: list[str]
    sample_size: int
    could_be_best: list[str]
    test: SignificanceTest | None = None
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    control_pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    control: str | None = None
    posteriors: dict[str, Floats] = field(default_factory=dict)
    margin: float | None = None
    friedman: FriedmanResult | None = None
    critical_difference: float | None = None


def compare_across_datasets(
    scores: pd.DataFrame,
    *,
    lower_is_better: bool = False,
    control: str | None = None,
    margin: float | None = DEFAULT_MARGIN,
) -> Comparison:
    """Compare classifiers across datasets.

    Pairs are tested with Wilcoxon's signed-rank test and Holm's correction [1], or on their mean ranks if there are
    too few datasets for that procedure to reject. With more than two classifiers, no pair is significant unless
    Friedman's test is [2].

    Parameters
    ----------
    scores : DataFrame of shape (n_datasets, n_classifiers)
        Scores, with NaN for a failure.
    lower_is_better : bool, default=False
        Whether `scores` are losses.
    control : str, optional
        Classifier to compare with each of the others, as a separate family of tests.
    margin : float or None, default=0.01
        Half-width of the region of practical equivalence. None skips the Bayesian test.

    Returns
    -------
    Comparison

    References
    ----------
    [1] Benavoli, Corani and Mangili (2016), JMLR 17.
    [2] Demšar (2006), JMLR 7.
    """
    dataset_count, classifier_count = scores.shape
    mean_ranks = summarise_ranks(scores, lower_is_better=lower_is_better).set_index("classifier")["mean_rank"]
    order = list(mean_ranks.index)
    if dataset_count < 2 or classifier_count < 2:
        return Comparison(order, dataset_count, could_be_best=order)
    scores = (-scores if lower_is_better else scores)[order]
    columns = dict(zip(order, scores.to_numpy(dtype=float).T, strict=True))

    def get_differences(first: str, second: str) -> Floats:
        differences = compute_differences(columns[first], columns[second])
        return differences[~np.isnan(differences)]

    def compare_pair(first: str, second: str) -> PairResult:
        differences = get_differences(first, second)
        return PairResult.from_differences(differences, *run_wilcoxon_test(differences))

    def compute_posterior(first: str, second: str, margin: float) -> Floats | None:
        differences = get_differences(first, second)
        return compute_signed_rank_posterior(differences, margin) if len(differences) > 1 else None

    def compare_with_failures(first: str, second: str) -> tuple[float, int]:
        """Count a failure as the largest loss. Otherwise failing would remove the evidence against a classifier."""
        failures = np.isnan(columns[second]).astype(float) - np.isnan(columns[first])
        return run_wilcoxon_test(np.append(get_differences(first, second), failures * np.finfo(float).max))

    result = compare_all_pairs(order, dataset_count, "wilcoxon", compare_pair, compute_posterior, control, margin)
    evidence = result.pairs.copy()
    if len(incomplete := evidence[evidence["units"] < dataset_count]):
        tests = map(compare_with_failures, incomplete["classifier_a"], incomplete["classifier_b"], strict=True)
        evidence.loc[incomplete.index, ["p_value", "sign"]] = list(tests)

    friedman = rank_tests.run_friedman_test(rank_within_datasets(scores).to_numpy())
    # Two classifiers need neither post-hoc tests nor an omnibus test.
    uses_mean_ranks = classifier_count > 2 and dataset_count < rank_tests.compute_min_datasets(len(result.pairs))
    for pairs, test in ((result.pairs, "nemenyi"), (result.control_pairs, "mean-rank")):
        if uses_mean_ranks and not pairs.empty:
            _apply_mean_rank_test(pairs, test, mean_ranks, dataset_count)
        pairs["significant"] &= classifier_count == 2 or friedman.p <= ALPHA
    # Mean ranks can find a significant difference on too few datasets for Wilcoxon's test.
    evidence = evidence.mask(result.pairs["significant"], result.pairs.assign(p_value=0.0), axis="index")
    return replace(
        result,
        test="nemenyi" if uses_mean_ranks else "wilcoxon",
        could_be_best=select_best_subset(order, evidence),
        friedman=friedman,
        critical_difference=rank_tests.compute_critical_difference(classifier_count, dataset_count),
    )


def _apply_mean_rank_test(pairs: pd.DataFrame, test: str, mean_ranks: pd.Series, dataset_count: int) -> None:
    """Decide `pairs`, in place, from their differences in `mean_ranks`. Wilcoxon's test becomes the secondary one."""
    differences = mean_ranks[pairs["classifier_b"]].to_numpy() - mean_ranks[pairs["classifier_a"]].to_numpy()
    p_values = rank_tests.run_mean_rank_test(differences, len(mean_ranks), dataset_count)
    if test == "nemenyi":
        adjusted = rank_tests.run_nemenyi_test(differences, len(mean_ranks), dataset_count)
    else:
        adjusted = apply_holm_correction(p_values)
    pairs[["secondary_p_value", "secondary_p_adjusted"]] = pairs[["p_value", "p_adjusted"]]
    pairs["test"], pairs["p_value"], pairs["p_adjusted"] = test, p_values, adjusted
    pairs["sign"], pairs["significant"] = np.sign(differences).astype(int), adjusted <= ALPHA


def compare_all_pairs(
    order: list[str],
    sample_size: int,
    test: SignificanceTest,
    compare_pair: Callable[[str, str], PairResult],
    compute_posterior: Callable[[str, str, float], Floats | None],
    control: str | None,
    margin: float | None,
) -> Comparison:
    """Test every pair of at least two classifiers, and adjust the p-values.

    Parameters
    ----------
    order, sample_size, test
        As in `Comparison`.
    compare_pair : callable
        Maps two names to their unadjusted test.
    compute_posterior : callable
        Maps two names and `margin` to the probabilities of the Bayesian test, or to None if it has too few units.
    control, margin
        As for `compare_across_datasets`.

    Returns
    -------
    Comparison
    """

    def compare_family(family: list[tuple[str, str]]) -> pd.DataFrame:
        rows = [(*names, *compare_pair(*names)) for names in family]
        pairs = pd.DataFrame(rows, columns=["classifier_a", "classifier_b", *PairResult._fields])
        adjusted = apply_holm_correction(pairs["p_value"].to_numpy(dtype=float))
        return pairs.assign(test=test, p_adjusted=adjusted, significant=adjusted <= ALPHA)

    control = control if control in order else None
    reference = order[0] if control is None else control
    others = [other for other in order if other != reference]
    pairs = compare_family(list(itertools.combinations(order, 2)))
    control_pairs = compare_family([] if control is None else [(control, other) for other in others])
    posteriors = {
        other: posterior
        for other in others
        if margin and (posterior := compute_posterior(reference, other, margin)) is not None
    }
    best_subset = select_best_subset(order, pairs)
    return Comparison(order, sample_size, best_subset, test, pairs, control_pairs, control, posteriors, margin)


def select_best_subset(names: list[str], pairs: pd.DataFrame) -> list[str]:
    """Select the classifiers that could be the best.

    One is ruled out if another beats it in a one-sided test at `ALPHA / (len(names) - 1)`. Only that many tests can
    rule out the true best, so it is retained with a probability of at least `1 - ALPHA`.

    Parameters
    ----------
    names : list of str
        At least two classifiers.
    pairs : DataFrame
        Their unadjusted two-sided tests, as in `Comparison`.

    Returns
    -------
    list of str
        The retained `names`. All of them if none would be, since signed-rank tests can form a cycle.

    References
    ----------
    Gupta (1965), Technometrics 7. Hsu (1984), Annals of Statistics 12.
    """
    decided = pairs[(pairs["p_value"] <= 2 * ALPHA / (len(names) - 1)) & (pairs["sign"] != 0)]
    ruled_out = set(np.where(decided["sign"] > 0, decided["classifier_b"], decided["classifier_a"]))
    return [name for name in names if name not in ruled_out] or names
