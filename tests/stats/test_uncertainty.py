"""Confidence intervals and paired tests from out-of-fold predictions, against SciPy, baycomp and closed forms."""

from dataclasses import replace

import baycomp
import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.metrics import cohen_kappa_score
from stats.predictions import get_pair, list_significant_pairs, make_label_predictions, make_random_predictions

from foldrank.metrics import METRICS, get_stored_metric
from foldrank.metrics.fold_scoring import concatenate_predictions
from foldrank.results.prediction_statistics import estimate_predictive_values
from foldrank.stats.bayesian import compute_correlated_t_posterior
from foldrank.stats.uncertainty import UncertaintyAnalysis

ACCURACY = METRICS["accuracy"]


def analyse_accuracy(*arguments, **options):
    return UncertaintyAnalysis(make_label_predictions(*arguments, **options), ACCURACY)


def analyse_scorer(run, fold_scores):
    fold_scores = np.array(fold_scores, dtype=float)
    return UncertaintyAnalysis(run, get_stored_metric("my.scorer"), (fold_scores, fold_scores.mean(axis=1)))


def get_bounds(intervals, name="a"):
    return tuple(intervals.loc[name, ["ci_lower", "ci_upper"]])


def solve_wilson_equation(score, size, df=np.inf):
    def compute_residual(bound):
        return abs(bound - score) - stats.t.ppf(0.975, df) * np.sqrt(bound * (1 - bound) / size)

    return tuple(optimize.brentq(compute_residual, *bracket) for bracket in ((0, score), (score, 1)))


def test_similar_folds_give_wilson_interval_at_two_thirds_of_the_rows():
    intervals = analyse_accuracy({"a": [5] * 10, "perfect": [0] * 10}, 100).compute_intervals()
    assert get_bounds(intervals) == pytest.approx(solve_wilson_equation(0.95, 999 / 1.5, 999))
    assert get_bounds(intervals, "perfect") == pytest.approx((1 / (1 + stats.t.ppf(0.975, 999) ** 2 * 1.5 / 1000), 1))


def test_dissimilar_folds_widen_the_interval():
    error_counts = np.array([10, 30, 12, 28, 20])
    size = 0.8 * 0.2 / (1.5 * stats.sem(error_counts / 100) ** 2)
    interval = analyse_accuracy({"a": error_counts}, 100).compute_intervals().pipe(get_bounds)
    assert interval == pytest.approx(solve_wilson_equation(0.8, size, 499))


@pytest.mark.parametrize("skills", [[0, 0.2], [0.5, 1], [2, 3]])
def test_difference_is_paired_t_test_with_a_variance_factor_that_falls_with_kappa(skills):
    run = make_random_predictions([200, 200], skills=skills)
    kappas = [
        np.mean([cohen_kappa_score(run.folds.y[rows], item.labels[rows]) for rows in run.folds.slices])
        for item in run.predictions.values()
    ]
    hits = [(item.labels == run.folds.y).astype(float) for item in run.predictions.values()]
    differences = np.subtract(*hits)
    by_fold = stats.sem([differences[rows].mean() for rows in run.folds.slices]) ** 2
    variance = (1 - max(0, min(kappas)) / 2) * max(2 * stats.sem(differences) ** 2, 1.5 * by_fold)
    difference = abs(differences.mean())
    expected = 2 * stats.t.sf(difference / np.sqrt(max(variance, 2 * difference / 400)), 399)
    assert UncertaintyAnalysis(run, ACCURACY).compare_classifiers().pairs.iloc[0].p_value == pytest.approx(expected)


def test_difference_in_sensitivity_keeps_the_full_variance_factor():
    run = make_random_predictions([400, 400], skills=[0.7, 1])
    is_positive, analysis = run.folds.y == 1, UncertaintyAnalysis(run, METRICS["sensitivity"])
    hits = [(item.labels[is_positive] == 1).astype(float) for item in run.predictions.values()]
    pair = analysis.compare_classifiers().pairs.iloc[0]
    error = pair.difference / stats.t.isf(pair.p_value / 2, is_positive.sum() - 1)
    assert error == pytest.approx(np.sqrt(2) * stats.sem(np.subtract(*hits)), rel=0.02)


def test_leave_one_out_has_a_larger_factor():
    interval = get_bounds(analyse_accuracy({"a": np.arange(100) < 20}, 1).compute_intervals())
    assert interval == pytest.approx(solve_wilson_equation(0.8, 99 / 2.25, 99))


def test_interval_of_average_precision_allows_for_the_bias_of_small_folds():
    run, metric = make_random_predictions([20] * 50, skills=[0]), METRICS["average_precision"]
    corrected, uncorrected = (
        get_bounds(UncertaintyAnalysis(run, item).compute_intervals(), "c0")
        for item in (metric, replace(metric, has_small_sample_bias=False))
    )
    assert corrected[0] < 0.5 < uncorrected[0]
    assert corrected[1] == uncorrected[1]


def test_identical_repeats_do_not_narrow_the_interval():
    run = make_label_predictions({"a": [4, 5, 6, 5]}, 50)
    folds = replace(run.folds, y=np.tile(run.folds.y, 3), sizes=np.full(12, 50), repeats=np.arange(12) // 4)
    predictions = {"a": concatenate_predictions([run.predictions["a"]] * 3)}
    repeated = replace(run, folds=folds, predictions=predictions, row_indices=np.tile(run.row_indices, 3))
    expected = UncertaintyAnalysis(run, ACCURACY).compute_intervals().pipe(get_bounds)
    assert UncertaintyAnalysis(repeated, ACCURACY).compute_intervals().pipe(get_bounds) == pytest.approx(expected)


def test_constant_difference_of_one_row_is_not_significant():
    assert analyse_accuracy({"a": [3, 5, 4], "b": [4, 6, 5]}, 50).compare_classifiers().pairs.iloc[0].p_value > 0.2


def test_identical_classifiers_are_practically_equal():
    result = analyse_accuracy({"a": [3, 5, 4], "b": [3, 5, 4]}, 50).compare_classifiers()
    assert (result.pairs.iloc[0].p_value, result.could_be_best) == (1, ["a", "b"])
    assert list(result.posteriors["b"]) == pytest.approx([0, 1, 0])


def test_correlated_t_matches_baycomp():
    first, second = np.random.default_rng(0).normal([[0.82], [0.80]], 0.03, (2, 10))
    error = stats.sem(first - second) * np.sqrt(1 + 10 / 9)
    expected = baycomp.two_on_single(first, second, rope=0.01, runs=1)
    assert list(compute_correlated_t_posterior(np.mean(first - second), error, 9, 0.01)) == pytest.approx(expected)


def test_ruling_out_needs_less_evidence_than_holm():
    result = analyse_accuracy(
        {"a": [10] * 2, **dict.fromkeys("bcd", (11, 11)), "e": [17] * 2}, 100
    ).compare_classifiers()
    pair = get_pair(result, "a", "e")
    assert pair.p_value / 2 < 0.05 / 4
    assert not pair.significant
    assert result.could_be_best == list("abcd")


def test_sites_have_an_interval_at_a_new_site_and_a_narrower_one_at_these():
    error_counts = np.array([10, 30, 14, 26])
    analysis = analyse_accuracy({"a": error_counts}, 100, has_sites=True)
    size = 0.8 * 0.2 / (1.5 * stats.sem(error_counts / 100) ** 2)
    assert analysis.compute_intervals().pipe(get_bounds) == pytest.approx(solve_wilson_equation(0.8, size, 3))
    expected = solve_wilson_equation(0.8, 400 / 1.5, 399)
    assert tuple(analysis.compute_intervals().loc["a"][2:]) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", ["accuracy", "mcc"])
def test_folds_of_one_site_count_as_one_site(name):
    undivided = make_label_predictions({"a": [10, 30, 14]}, 100, has_sites=True)
    folds = replace(undivided.folds, sizes=np.full(6, 50), repeats=np.zeros(6))
    divided = replace(undivided, folds=folds, sites=np.arange(6) // 2)
    expected, actual = (UncertaintyAnalysis(run, METRICS[name]).compute_intervals() for run in (undivided, divided))
    assert actual.to_numpy() == pytest.approx(expected.to_numpy())


def test_tiny_site_barely_changes_the_score_or_the_interval():
    large = analyse_accuracy({"a": [10, 30, 14, 26]}, 100, has_sites=True)
    with_tiny = analyse_accuracy({"a": [10, 30, 14, 26, 2]}, [100] * 4 + [2], has_sites=True)
    assert with_tiny.scores["a"] == pytest.approx(320 / 402)
    assert with_tiny.compute_intervals().pipe(get_bounds) == pytest.approx(
        large.compute_intervals().pipe(get_bounds), abs=0.015
    )


@pytest.mark.parametrize("error_count", [4, 7])
def test_interval_of_a_small_count_excludes_the_bounds(error_count):
    lower, upper = (
        analyse_accuracy({"a": np.clip(error_count - np.arange(0, 8, 2), 0, 2)}, 2).compute_intervals().pipe(get_bounds)
    )
    assert 0 < lower < 1 - error_count / 8 < upper < 1


def test_interval_is_centred_on_a_corrected_score_and_contains_the_observed_one():
    analysis = analyse_accuracy({"a": [40] * 4}, 100)
    lower, upper = analysis.compute_intervals(centres={"a": 0.58}).pipe(get_bounds)
    assert (lower + upper) / 2 == pytest.approx(0.58, abs=0.002)
    assert analysis.compute_intervals(centres={"a": 0.5}).pipe(get_bounds)[1] == pytest.approx(0.6)


def test_scorer_in_unit_range_gives_wilson_interval():
    analysis = analyse_scorer(make_label_predictions({"a": [5] * 10}, 100), [[0.95] * 10])
    assert analysis.compute_intervals().pipe(get_bounds) == pytest.approx(solve_wilson_equation(0.95, 1000 / 1.5, 9))


def test_unbounded_scorer_gives_t_interval():
    scores = [-3, -5, -4, -8]
    interval = (
        analyse_scorer(make_label_predictions({"a": [5] * 4}, 100), [scores]).compute_intervals().pipe(get_bounds)
    )
    assert interval == pytest.approx(stats.t.interval(0.95, 3, -5, 1.5 * stats.sem(scores)))


def test_single_test_set_uses_mcnemar():
    result = analyse_accuracy({"a": [12], "b": [3]}, 45).compare_classifiers()
    assert (result.test, result.order) == ("mcnemar", ["b", "a"])
    assert result.pairs.iloc[0].p_value == pytest.approx(stats.binomtest(0, 9).pvalue)
    assert list_significant_pairs(result.pairs) == [("b", "a")]


def test_single_test_set_gives_wilson_interval_unless_grouped():
    assert analyse_accuracy({"a": [40]}, 200).compute_intervals().pipe(get_bounds) == pytest.approx(
        solve_wilson_equation(0.8, 200)
    )
    error_counts = {"a": [40], "b": [60]}  # entire groups of 20 rows
    grouped = analyse_accuracy(error_counts, 200, groups=np.arange(200) // 20)
    assert grouped.compute_intervals().pipe(get_bounds)[0] < solve_wilson_equation(0.8, 10)[0]
    assert list_significant_pairs(analyse_accuracy(error_counts, 200).compare_classifiers().pairs) == [("a", "b")]
    assert not grouped.compare_classifiers().pairs.iloc[0].significant


def test_unavailable_tests_have_reason():
    few_groups = analyse_accuracy({"a": [4], "b": [9]}, 60, groups=np.arange(60) // 20)
    scorer = analyse_scorer(make_label_predictions({"a": [4], "b": [9]}, 60), [[0.9], [0.8]])
    for analysis, reason in ((few_groups, "5"), (scorer, "scorer")):
        assert reason in analysis.unavailable_reason
        assert analysis.compute_intervals().isna().all(axis=None)
        assert analysis.compare_classifiers().test is None


def test_auc_on_a_single_test_set_matches_delong():
    run = make_random_predictions([300], skills=[0.5, 0.2])
    positive, placements = run.folds.y == 1, []
    for item in run.predictions.values():
        is_concordant = item.scores[positive, 1][:, None] > item.scores[~positive, 1]
        placements.append([is_concordant.mean(axis=0), is_concordant.mean(axis=1)])
    differences = np.subtract(*placements)
    expected = 2 * stats.t.sf(abs(differences.mean()) / np.hypot(*stats.sem(differences, axis=1)), 224)
    pair = UncertaintyAnalysis(run, METRICS["auc"]).compare_classifiers().pairs.iloc[0]
    assert pair.p_value == pytest.approx(expected, rel=0.03)


def test_pooling_does_not_change_the_test_of_a_mean():
    run = make_label_predictions({"a": [2, 20, 5, 1], "b": [9, 8, 30, 4]}, 50)
    standard, pooled = (
        UncertaintyAnalysis(run, replace(ACCURACY, always_pooled=flag)).compare_classifiers() for flag in (False, True)
    )
    assert pooled.pairs.iloc[0].p_value == pytest.approx(standard.pairs.iloc[0].p_value)


def test_predictive_values_of_one_test_set():
    run = make_label_predictions({"a": [21]}, 100)  # 11 false positives and 10 false negatives
    for label, successes, count in ((1, 40, 51), (0, 39, 49)):
        estimates = estimate_predictive_values(run, label)
        assert estimates.at["a", "score"] == pytest.approx(successes / count)
        assert get_bounds(estimates) == pytest.approx(solve_wilson_equation(successes / count, count))
