"""Ranks, tests and intervals of a table of scores: the adapter from `foldrank.stats` to `Ranking`."""

import math
from dataclasses import asdict
from typing import cast

import numpy as np
import pandas as pd

from foldrank.core.result_types import Status
from foldrank.metrics.formatting import ScoreScale
from foldrank.results.ranking import NOT_RUN, Ranking, ScoreTable
from foldrank.results.schema import INTERVAL_COLUMNS, POSTERIOR_COLUMNS, TABLES, WITHIN_SITES_COLUMNS, FriedmanRow, Row
from foldrank.stats.bayesian import DEFAULT_MARGIN
from foldrank.stats.comparison import Comparison, compare_across_datasets
from foldrank.stats.pareto import find_pareto_front
from foldrank.stats.rank_tests import ALPHA, compute_min_datasets, find_cliques
from foldrank.stats.ranks import rank_within_datasets, summarise_ranks
from foldrank.stats.resampling import estimate_debiased_best_score
from foldrank.stats.uncertainty import UncertaintyAnalysis

_TEST_LABELS: dict[str | None, str] = {
    "wilcoxon": "Wilcoxon's test with Holm's adjustment",
    "nemenyi": "Nemenyi's test",
    "mean-rank": "the test of mean ranks with Holm's adjustment",
    "jackknife-t": "the jackknife t-test with Holm's adjustment",
    "fold-t": "the corrected resampled t-test with Holm's adjustment",
    "mcnemar": "McNemar's test with Holm's adjustment",
}
_TEST_UNITS = {"wilcoxon": "datasets", "nemenyi": "datasets", "mcnemar": "test rows"}
"""What the wins and losses of a test count, if not folds."""
_MIN_MEDIAN_PERCENTAGE = 20


def compute_ranking(
    scores: pd.DataFrame,
    scale: ScoreScale,
    *,
    control: str | None = None,
    margin: float | None = DEFAULT_MARGIN,
    baseline: float | None = None,
    timings: pd.DataFrame | None = None,
    uncertainty: UncertaintyAnalysis | None = None,
    site_noun: str | None = None,
) -> Ranking:
    """Rank classifiers and test their differences.

    Parameters
    ----------
    scores : DataFrame
        Datasets × classifiers, NaN for a failure.
    scale : ScoreScale
        Says whether lower scores are better.
    control : str, optional
        A classifier to test against each of the others.
    margin : float, optional
        Half-width of the region of practical equivalence. None omits the Bayesian test.
    baseline : float, optional
        The chance level.
    timings : DataFrame, optional
        By classifier, any of `seconds`, `seconds_per_fit`, `seconds_per_prediction` and `timed_out`.
    uncertainty : UncertaintyAnalysis, optional
        For a single dataset, the analysis of its predictions, which replaces the tests across datasets.
    site_noun : {"site", "period"}, optional
        What the folds of that dataset are, if they are not random samples.

    Returns
    -------
    Ranking
    """
    if uncertainty is None:
        comparison = compare_across_datasets(
            scores, lower_is_better=scale.lower_is_better, control=control, margin=margin
        )
    else:
        comparison = uncertainty.compare_classifiers(control)
    ranks = _build_leaderboard(scores, scale, comparison, timings)
    corrected_score = _add_intervals(ranks, uncertainty, comparison.order) if uncertainty else None
    # On a single test set the interval is not centred on the corrected score.
    uncentred_score = corrected_score if uncertainty and uncertainty.is_single_split else None
    order, test, friedman = comparison.order, comparison.test, comparison.friedman
    columns = list(TABLES["comparisons"])
    return Ranking(
        scores=scores,
        scale=scale,
        ranks=ranks,
        all_pairs=comparison.pairs.reindex(columns=columns),
        control_pairs=comparison.control_pairs.reindex(columns=columns),
        tested_classifiers=order,
        test=test,
        test_label=_TEST_LABELS.get(test),
        control_test_label=_TEST_LABELS.get("mean-rank" if test == "nemenyi" else test),
        secondary_test_label=_TEST_LABELS["wilcoxon"] if test == "nemenyi" else None,
        unit=_TEST_UNITS.get(test, "folds") if test and comparison.sample_size > 1 else None,
        untestable_reason=uncertainty.unavailable_reason if uncertainty else None,
        site_noun=site_noun if ranks[WITHIN_SITES_COLUMNS].notna().any(axis=None) else None,
        control=comparison.control,
        sample_size=comparison.sample_size,
        min_datasets=compute_min_datasets(len(comparison.pairs)) if friedman else None,
        alpha=ALPHA,
        margin=comparison.margin,
        baseline=baseline,
        corrected_best_score=corrected_score,
        critical_difference=comparison.critical_difference,
        best_at_chance_level=_is_at_chance_level(ranks, scale.sign, baseline, comparison.margin, uncentred_score),
        # The signed-rank posterior has support only on the observed differences, so a few make it overconfident.
        posterior_reliable=len(scores) == 1 or comparison.sample_size >= compute_min_datasets(1),
        friedman=cast(FriedmanRow, asdict(friedman) | {"df": list(friedman.df)}) if friedman else None,
        cliques=_list_cliques(comparison) if friedman else [],
    )


def _build_leaderboard(
    scores: pd.DataFrame, scale: ScoreScale, comparison: Comparison, timings: pd.DataFrame | None
) -> pd.DataFrame:
    ranks = summarise_ranks(scores, lower_is_better=scale.lower_is_better).set_index("classifier")
    ranks["could_be_best"] = ranks.index.isin(comparison.could_be_best) & (ranks["failures"] < ranks["datasets"])
    ranks[[*INTERVAL_COLUMNS, *WITHIN_SITES_COLUMNS]] = math.nan
    ranks = ranks.join(pd.DataFrame(comparison.posteriors, POSTERIOR_COLUMNS, dtype=float).T)
    defaults = dict.fromkeys(["seconds", "seconds_per_fit", "seconds_per_prediction"], math.nan) | {"timed_out": False}
    ranks = ranks.assign(**(defaults | ({} if timings is None else dict(timings))))
    ranks["seconds"] = ranks["seconds"].where(ranks["failures"] == 0)  # a fit that fails early is not a fast one
    timed = ranks.dropna(subset=["seconds", "mean_score"])
    is_optimal = find_pareto_front(timed["seconds"].to_numpy(), scale.sign * timed["mean_score"].to_numpy())
    return ranks.assign(pareto_optimal=ranks.index.isin(timed.index[is_optimal]))


def _add_intervals(ranks: pd.DataFrame, uncertainty: UncertaintyAnalysis, order: list[str]) -> float | None:
    """Fill in the intervals of `ranks`, and return the score of the first of `order`, corrected for its selection."""
    tested, corrected_score, centres = uncertainty.out_of_fold, None, {}
    if uncertainty.metric.score_function and len(order) > 1:
        candidates = [tested.predictions[name] for name in order]
        corrected_score = estimate_debiased_best_score(tested.folds, uncertainty.metric, candidates, tested.clusters)
        centres = {} if uncertainty.is_single_split else {order[0]: corrected_score}
    ranks.update(uncertainty.compute_intervals(centres=centres))
    return corrected_score


def _list_cliques(comparison: Comparison) -> list[list[int]]:
    is_significant = np.zeros((len(comparison.order),) * 2, dtype=bool)
    is_significant[np.triu_indices_from(is_significant, 1)] = comparison.pairs["significant"]
    return [list(clique) for clique in find_cliques(is_significant)]


def _is_at_chance_level(
    ranks: pd.DataFrame, sign: int, baseline: float | None, margin: float | None, corrected_score: float | None
) -> bool:
    """Return whether the best classifier's worse confidence bound, less its selection bias, is at most `baseline`."""
    if baseline is None or ranks.empty:
        return False
    score, lower, upper = ranks.iloc[0][["mean_score", "ci_lower", "ci_upper"]]
    error = (margin or 0) if math.isnan(lower) else sign * score - min(sign * lower, sign * upper)
    return bool(sign * (score if corrected_score is None else corrected_score) - error <= sign * baseline)


def list_dataset_ranks(table: ScoreTable, scale: ScoreScale) -> list[Row]:
    """Return the rows of `dataset_ranks`: `table` in long form, with each classifier's rank within its dataset."""
    was_run = ~table.statuses.isin([Status.SKIPPED, NOT_RUN])
    ranks = rank_within_datasets(table.scores, lower_is_better=scale.lower_is_better)
    # Failures tie for last among the classifiers that were run.
    failure_ranks = (table.scores.count(axis="columns") + 1 + was_run.sum(axis="columns")) / 2
    ranks = ranks.mask(table.scores.isna(), failure_ranks, axis="index").where(was_run)
    columns = {"status": table.statuses.stack(), "score": table.scores.stack(), "rank": ranks.stack()}
    return pd.DataFrame(columns).rename_axis(["dataset", "classifier"]).reset_index().to_dict("records")


def infer_margin(values: pd.Series, lower_is_better: bool) -> float | None:
    """Return the margin of practical equivalence if `values` look like fractions or percentages, else None."""
    if values.between(0, 1).all():
        return DEFAULT_MARGIN
    are_percentages = values.between(0, 100).all() and values.median() >= _MIN_MEDIAN_PERCENTAGE
    return 100 * DEFAULT_MARGIN if are_percentages and not lower_is_better else None
