"""Ranks and nonparametric tests across datasets, against Demšar (2006) and SciPy."""

import itertools
from pathlib import Path

import baycomp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stats.predictions import get_pair, list_significant_pairs

from foldrank.stats import summarise_ranks
from foldrank.stats.bayesian import compute_signed_rank_posterior
from foldrank.stats.comparison import compare_across_datasets
from foldrank.stats.rank_tests import (
    apply_holm_correction,
    compute_critical_difference,
    compute_iman_davenport_f,
    compute_min_datasets,
    find_cliques,
    run_friedman_test,
    run_nemenyi_test,
    run_wilcoxon_test,
)
from foldrank.stats.ranks import rank_within_datasets


@pytest.fixture(name="demsar_scores")
def load_demsar_scores():
    return pd.read_csv(Path(__file__).parents[1] / "reference" / "demsar_table6.csv", index_col=0)


@pytest.fixture(name="demsar_untied_scores")
def break_demsar_tie(demsar_scores):
    """Separate two scores that the paper prints as equal but ranks differently."""
    table = demsar_scores.copy()
    table.loc["voting", "C4.5+cf"] = 0.9751
    return table


def make_score_table(seed, datasets, classifiers, decimals=2, step=0.02):
    values = np.random.default_rng(seed).normal(0.7 + step * np.arange(classifiers), 0.03, (datasets, classifiers))
    return pd.DataFrame(values.round(decimals), columns=list("abcdefghij"[:classifiers]))


def compute_exact_wilcoxon(differences):
    """Compute the p-value by enumerating all sign patterns."""
    ranks = stats.rankdata(np.abs(differences))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    return np.mean(np.abs(sums) >= abs(np.sign(differences) @ ranks))


def test_demsar_ranks_and_friedman(demsar_untied_scores):
    ranks = rank_within_datasets(demsar_untied_scores)
    assert list(ranks.mean()) == pytest.approx([3.1429, 2, 2.8929, 1.9643], abs=5e-5)
    result = run_friedman_test(ranks.to_numpy())
    assert (result.chi2_uncorrected, result.chi2) == pytest.approx((9.27857, 10.22835), abs=5e-6)
    assert compute_iman_davenport_f(result.chi2_uncorrected, 14, 4) == pytest.approx(3.68631, abs=5e-6)
    assert result.df == (3, 39)
    assert result.p == stats.f.sf(compute_iman_davenport_f(result.chi2, 14, 4), 3, 39)


def test_demsar_post_hoc(demsar_scores):
    assert compute_critical_difference(4, 14) == pytest.approx(1.25356, abs=5e-6)
    assert compute_critical_difference(4, 14, 0.10) == pytest.approx(1.11806, abs=5e-6)
    assert run_nemenyi_test(np.array([1.25356, -1.11806]), 4, 14) == pytest.approx([0.05, 0.10], abs=5e-6)
    result = compare_across_datasets(demsar_scores)
    assert result.test == "wilcoxon"
    assert result.friedman.chi2 == pytest.approx(10.95238, abs=5e-6)
    for pair in result.pairs.itertuples():
        differences = (demsar_scores[pair.classifier_a] - demsar_scores[pair.classifier_b]).round(6).to_numpy()
        assert pair.p_value == pytest.approx(compute_exact_wilcoxon(differences[differences != 0]))
    assert list_significant_pairs(result.pairs) == [("C4.5+m", "C4.5")]


def test_control_comparisons_form_separate_family(demsar_scores):
    pairs = compare_across_datasets(demsar_scores, control="C4.5").control_pairs
    smallest = pairs.set_index("classifier_b").loc["C4.5+m"]
    assert smallest.p_adjusted == pytest.approx(3 * smallest.p_value)
    assert set(list_significant_pairs(pairs)) == {("C4.5+m", "C4.5"), ("C4.5+m+cf", "C4.5")}


@pytest.mark.parametrize("seed", range(5))
def test_friedman_matches_scipy(seed):
    table = make_score_table(seed, 12, 5)
    result, expected = (
        run_friedman_test(rank_within_datasets(table).to_numpy()),
        stats.friedmanchisquare(*table.to_numpy().T),
    )
    assert (result.chi2, result.p_chi2) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("datasets", "tolerance"), [(4, 1e-12), (7, 0.01)])
def test_permutation_p_matches_full_enumeration(datasets, tolerance):
    ranks = rank_within_datasets(make_score_table(1, datasets, 3, step=0.01)).to_numpy()
    sums = np.array(list(itertools.product(*map(itertools.permutations, ranks)))).sum(axis=1)
    exact = np.mean((sums**2).sum(axis=1) >= (ranks.sum(axis=0) ** 2).sum())
    assert run_friedman_test(ranks).p == pytest.approx(exact, abs=tolerance)


def test_unanimous_and_fully_tied_tables():
    unanimous = run_friedman_test(np.tile([1.0, 2, 3], (4, 1)))
    assert unanimous.f is None
    assert unanimous.p == pytest.approx(1 / 6**3)
    assert run_friedman_test(np.full((20, 3), 2.0)).p == 1


@pytest.mark.parametrize(("size", "decimals"), [(5, 9), (8, 0), (9, 1), (30, 9), (60, 9), (90, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_wilcoxon_matches_scipy(size, decimals, seed):
    differences = np.random.default_rng(seed).normal(0.5, 1.5, size).round(decimals)
    assert run_wilcoxon_test(differences)[0] == pytest.approx(stats.wilcoxon(differences).pvalue, rel=1e-9)


def test_wilcoxon_is_exact_with_ties_where_scipy_approximates():
    differences = np.random.default_rng(0).choice([-2, -1, 1, 2, 3], 15)
    assert run_wilcoxon_test(differences)[0] == pytest.approx(compute_exact_wilcoxon(differences))


@pytest.mark.parametrize("ties", [0, 25, 100])
def test_wilcoxon_ignores_zero_differences(ties):
    assert run_wilcoxon_test(np.append(np.full(5, 0.01), np.zeros(ties))) == (0.0625, 1)


def test_control_uses_mean_ranks_with_few_datasets():
    result = compare_across_datasets(make_score_table(0, 8, 7, 6, step=0.5), control="g")
    assert result.test == "nemenyi"
    # Six ranks apart, with Demšar's standard error, and first of six in Holm's procedure.
    assert result.control_pairs["p_adjusted"].iloc[-1] == pytest.approx(6 * 2 * stats.norm.sf(6 / np.sqrt(7 * 8 / 48)))
    assert list_significant_pairs(result.control_pairs) == [("g", name) for name in "dcba"]


def test_holm_steps_down_and_skips_missing_tests():
    adjusted = apply_holm_correction(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])


def test_nemenyi_is_used_only_where_wilcoxon_cannot_reject():
    assert compute_min_datasets(21) == 10
    below_minimum, at_minimum = (
        compare_across_datasets(make_score_table(0, count, 7, 6, step=0.5)) for count in (9, 10)
    )
    assert (below_minimum.test, at_minimum.test) == ("nemenyi", "wilcoxon")
    assert ("g", "a") in list_significant_pairs(below_minimum.pairs) and not get_pair(
        below_minimum, "g", "f"
    ).significant
    assert ("g", "f") in list_significant_pairs(at_minimum.pairs)


def test_four_wins_in_four_are_not_significant():
    assert not compare_across_datasets(make_score_table(0, 4, 2, step=0.5)).pairs["significant"].item()


def test_failures_tie_for_last_and_have_no_mean_score():
    table = pd.DataFrame({"a": [0.1, 0.5, 0.5], "b": [np.nan, 0.9, 0.9], "c": [np.nan, 0.7, 0.7]})
    assert list(rank_within_datasets(table).iloc[0]) == [1, 2.5, 2.5]
    assert list(rank_within_datasets(table, lower_is_better=True).iloc[0]) == [1, 2.5, 2.5]
    assert summarise_ranks(table).set_index("classifier")["mean_score"].isna().to_dict() == {
        "a": False,
        "b": True,
        "c": True,
    }
    assert get_pair(compare_across_datasets(table), "b", "a").units == 2


def test_rounding_error_does_not_break_ties():
    table = pd.DataFrame({"a": [0.1 + 0.2, 0.5], "b": [0.3, 0.5]})
    assert list(summarise_ranks(table)["mean_rank"]) == [1.5, 1.5]
    assert compare_across_datasets(table).pairs["ties"].item() == 2


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (1, 3), (3, 1)])
def test_tables_too_small_to_test(shape):
    table = make_score_table(0, *shape)
    assert len(summarise_ranks(table)) == shape[1]
    assert compare_across_datasets(table).test is None


@pytest.mark.parametrize("datasets", [6, 20])
def test_comparison_is_invariant_to_order_scale_and_sign(datasets):
    table = make_score_table(3, datasets, 4)
    errors = (100 - 100 * table).iloc[::-1, ::-1]
    original, transformed = (
        compare_across_datasets(table),
        compare_across_datasets(errors, lower_is_better=True, margin=1),
    )
    assert (original.order, original.friedman) == (transformed.order, transformed.friedman)
    assert original.pairs.drop(columns="difference").equals(transformed.pairs.drop(columns="difference"))
    for name, posterior in original.posteriors.items():
        np.testing.assert_array_equal(posterior, transformed.posteriors[name])


@pytest.mark.parametrize("seed", range(20))
def test_cliques_are_maximal_ranges_without_significant_pairs(seed):
    upper = np.triu(np.random.default_rng(seed).random((7, 7)) < 0.2, 1)
    ranges = [(i, j) for i in range(7) for j in range(i + 1, 7) if not upper[i : j + 1, i : j + 1].any()]
    maximal = [run for run in ranges if not any(i <= run[0] and run[1] <= j and (i, j) != run for i, j in ranges)]
    assert find_cliques(upper | upper.T) == maximal


def test_bayesian_signed_rank_matches_baycomp():
    first, second = make_score_table(2, 12, 2, 6, step=0.01).to_numpy().T
    expected = baycomp.SignedRankTest.probs(first, second, rope=0.015, nsamples=20_000, random_state=0)
    # Both sides sample 20,000 times, so their difference has a standard error of at most 0.005.
    assert list(compute_signed_rank_posterior(first - second, 0.015)) == pytest.approx(expected, abs=0.015)


def test_best_subset_matches_one_sided_wilcoxon_tests():
    scores = pd.DataFrame(np.random.default_rng(0).normal(np.arange(5) * 0.4, 1, (15, 5)), columns=list("abcde"))
    expected = {
        name
        for name in scores
        if all(
            stats.wilcoxon(scores[other], scores[name], alternative="greater").pvalue > 0.05 / 4
            for other in scores.columns.drop(name)
        )
    }
    assert 1 < len(expected) < 5
    assert set(compare_across_datasets(scores, margin=None).could_be_best) == expected
    assert set(compare_across_datasets(-scores, lower_is_better=True, margin=None).could_be_best) == expected


def test_failures_count_against_being_the_best():
    scores = pd.DataFrame({"a": np.linspace(0.7, 0.9, 8), "b": np.linspace(0.9, 0.7, 8), "c": [0.5] * 2 + [np.nan] * 6})
    assert set(compare_across_datasets(scores, margin=None).could_be_best) == {"a", "b"}
    result = compare_across_datasets(scores[["a", "c"]], margin=None)
    assert (result.pairs["significant"].item(), result.could_be_best) == (False, ["a"])


def test_significantly_worse_classifier_is_ruled_out_on_few_datasets():
    result = compare_across_datasets(pd.DataFrame([[0.9, 0.8, 0.7]] * 4, columns=list("abc")), margin=None)
    assert (result.test, result.could_be_best) == ("nemenyi", ["a", "b"])
