"""Descriptive checks of the thesis' conclusions against a run: the table `thesis_checks`."""

import json

import numpy as np
import pandas as pd

from foldrank.core import package_data
from foldrank.io.score_tables import read_published_scores
from foldrank.metrics import METRICS
from foldrank.results.ranking import NOT_RUN, Ranking, get_outcomes
from foldrank.results.run import RunResults
from foldrank.results.schema import Row
from foldrank.stats.ranks import summarise_ranks

type CheckResult = tuple[list[bool], Row]
"""Whether each condition of a claim holds, and the values behind them. No conditions means not run."""

EQUIVALENCE_MARGIN, CLOSE_MARGIN, MAX_TIME_RATIO = 0.02, 0.05, 0.05
_PRINTED_RANKS = {"lda": 4.12, "qda": 5.75, "logistic": 3.12, "knn": 5.31, "mlp": 3.50, "svm": 3.87, "rf": 2.31}


def load_thesis_scores() -> pd.DataFrame:
    """Return the accuracies that the thesis prints, in the layout of the table `published`."""
    return read_published_scores([package_data.PUBLISHED_SCORES_PATH], METRICS["accuracy"], METRICS)


def check_thesis_claims(run: RunResults, ranking: Ranking) -> list[Row]:
    """Return one row for each claim, from the scores of `run` and its main `ranking`."""
    ranked = set(ranking.scores) if run.metric.name == "accuracy" else set()  # the claims are about accuracy
    not_run: CheckResult = [], {}
    results = {
        "forest-ranks-first": _check_forest_ranks_first(ranking) if {"rf"} <= ranked else not_run,
        "lda-near-forest": _check_lda_near_forest(ranking) if {"lda", "rf"} <= ranked else not_run,
        "linear-equivalence": _check_linear_equivalence(ranking) if {"lda", "logistic"} <= ranked else not_run,
        "qda-failures": _check_qda_failures(ranking, run.tables.datasets.set_index("dataset"))
        if {"qda"} <= ranked
        else not_run,
        "tecator-decline": _check_tecator_decline(run.scores),
        "printed-ranks": _check_printed_ranks(),
    }
    return [
        {"claim": claim, "outcome": _get_outcome(conditions), "evidence": json.dumps(evidence, default=np.generic.item)}
        for claim, (conditions, evidence) in results.items()
    ]


def _get_outcome(conditions: list[bool]) -> str:
    if not conditions:
        return NOT_RUN
    return "holds" if all(conditions) else "in part" if any(conditions) else "does not hold"


def _check_forest_ranks_first(ranking: Ranking) -> CheckResult:
    ranks, scores = ranking.ranks["mean_rank"], ranking.scores
    regrets = scores.rsub(scores.max(axis="columns"), axis="index").max(skipna=False).dropna()
    if "rf" not in regrets or len(regrets) < 2:
        return [], {}
    runner_up, most_robust = ranks.drop("rf").idxmin(), regrets.drop("rf").idxmin()
    return [ranks["rf"] < ranks[runner_up], regrets["rf"] <= regrets[most_robust]], {
        "mean_rank": ranks["rf"],
        "runner_up": runner_up,
        "runner_up_rank": ranks[runner_up],
        "significant_wins": list(get_outcomes(ranking.get_pairs("rf")).values()).count(1),
        "max_regret": regrets["rf"],
        "most_robust_other": most_robust,
        "other_max_regret": regrets[most_robust],
    }


def _check_lda_near_forest(ranking: Ranking) -> CheckResult:
    differences = (ranking.scores["rf"] - ranking.scores["lda"]).dropna()
    if differences.empty:
        return [], {}
    lda_seconds, rf_seconds = ranking.ranks.loc[["lda", "rf"], "seconds"]
    conditions = [differences.mean() <= CLOSE_MARGIN, differences.max() <= CLOSE_MARGIN]
    evidence = _summarise_differences(differences) | {"lda_seconds": lda_seconds, "rf_seconds": rf_seconds}
    return [*conditions, lda_seconds <= MAX_TIME_RATIO * rf_seconds], evidence


def _check_linear_equivalence(ranking: Ranking) -> CheckResult:
    differences = (ranking.scores["logistic"] - ranking.scores["lda"]).abs().dropna()
    if differences.empty:
        return [], {}
    return [differences.mean() <= EQUIVALENCE_MARGIN], _summarise_differences(differences)


def _summarise_differences(differences: pd.Series) -> Row:
    return {"mean_difference": differences.mean(), "max_difference": differences.max(), "dataset": differences.idxmax()}


def _check_qda_failures(ranking: Ranking, datasets: pd.DataFrame) -> CheckResult:
    datasets, failed = datasets.loc[ranking.scores.index], ranking.scores["qda"].isna()
    has_small_class = datasets["class_counts"].map(min) <= datasets["features"]
    return list(failed[has_small_class]), {
        "small_class_datasets": list(failed.index[has_small_class]),
        "failure_count": (failed & has_small_class).sum(),
        "other_failures": list(failed.index[failed & ~has_small_class]),
    }


def _check_tecator_decline(scores: pd.DataFrame) -> CheckResult:
    scores = scores.query("dataset == 'tecator' and representation == 'bspline' and status == 'ok'")
    conditions: list[bool] = []
    evidence: Row = {}
    for name in ("qda", "svm"):
        accuracy = scores[scores["classifier"] == name].set_index("size")["accuracy"].sort_index()
        if len(accuracy) > 1:
            conditions.append(accuracy.iloc[0] - accuracy.iloc[-1] > EQUIVALENCE_MARGIN)
            evidence[name] = list(accuracy.iloc[[0, -1]].items())
    return conditions, evidence


def _check_printed_ranks() -> CheckResult:
    """Compare the mean ranks that the thesis prints with those that follow from its accuracy table."""
    published = load_thesis_scores()
    scores = published[published["size"].isna()].pivot(index="dataset", columns="classifier", values="score")
    ranks = summarise_ranks(scores).set_index("classifier")["mean_rank"]
    return [all(abs(ranks[name] - printed) < 0.01 for name, printed in _PRINTED_RANKS.items())], {
        "ranks": {name: [printed, ranks[name]] for name, printed in _PRINTED_RANKS.items()},
        "dataset_counts": [scores.count().min(), scores.count().max()],
    }
