"""A table of scores and its ranking as they are stored, independent of the procedures that compute them."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import pandas as pd

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.metrics.formatting import ScoreScale
from foldrank.results.schema import POSTERIOR_COLUMNS, RankingRow, Row
from foldrank.results.tables import Results, to_records

NOT_RUN = "not run"
PUBLISHED_SUFFIX = " (published)"
_OPPOSITE_COLUMNS = {"classifier_a": "classifier_b", "classifier_b": "classifier_a", "wins": "losses", "losses": "wins"}


class Scope(StrEnum):
    """Which datasets and classifiers a ranking covers."""

    MAIN = "main"
    ALL_CLASSIFIERS = "all_classifiers"
    """Also the classifiers that were skipped somewhere, on the datasets where all apply."""
    STUDY_CLASSIFIERS = "study_classifiers"
    """Without the published scores, and so on more datasets."""
    DATASET = "dataset"


@dataclass(frozen=True)
class ScoreTable:
    """Scores (NaN if missing) and statuses, each as a datasets × classifiers frame."""

    scores: pd.DataFrame
    statuses: pd.DataFrame

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, classifiers: list[str] | None = None) -> Self:
        """Pivot the columns dataset, classifier, score and status. A pair without a row gets status `not run`."""
        order = {"index": rows["dataset"].unique(), "columns": classifiers or rows["classifier"].unique()}
        scores, statuses = (
            rows.pivot(index="dataset", columns="classifier", values=column).reindex(**order)
            for column in ("score", "status")
        )
        return cls(scores.astype(float), statuses.astype(object).fillna(NOT_RUN))

    def select_rankable(self) -> ScoreTable:
        """Drop classifiers with status `skipped`, then datasets with status `not run`.

        If fewer than two datasets would remain, the classifiers with the fewest runs are dropped instead.
        """
        was_run = (self.statuses != NOT_RUN).loc[:, ~(self.statuses == Status.SKIPPED).any()]
        while was_run.shape[1] and was_run.all(axis="columns").sum() < min(2, was_run.sum().max()):
            was_run = was_run.drop(columns=was_run.sum().idxmin())
        was_run = was_run.loc[:, was_run.any()]
        return self._select_subset(was_run.all(axis="columns") & was_run.any(axis="columns"), was_run.columns)

    def select_common_datasets(self) -> ScoreTable:
        """Keep every classifier that was run anywhere, and the datasets on which all of them were run."""
        was_run = ~self.statuses.isin([Status.SKIPPED, NOT_RUN])
        was_run = was_run.loc[:, was_run.any()]
        return self._select_subset(was_run.all(axis="columns"), was_run.columns)

    def describe_missing_runs(self) -> str | None:
        """Return a note if `select_rankable` drops datasets because of the status `not run`."""
        ranked, counts = self.select_rankable().scores, (self.statuses == NOT_RUN).sum()
        counts = counts[counts.index.isin(ranked.columns) & (counts > 0)].sort_values(ascending=False)
        if counts.empty:
            return None
        others = f", and {format_count(len(counts) - 1, 'other')} on some" if len(counts) > 1 else ""
        return (
            f"Ranks and tests use the {len(ranked)} of {len(self.scores)} datasets that all have in common: "
            f"{counts.index[0]} was not run on {counts.iloc[0]}{others}."
        )

    def _select_subset(self, datasets: pd.Series, classifiers: pd.Index) -> ScoreTable:
        return ScoreTable(self.scores.loc[datasets, classifiers], self.statuses.loc[datasets, classifiers])


@dataclass(frozen=True)
class Ranking(RankingRow):
    """One row of `rankings` with its rows of the other tables.

    Attributes
    ----------
    scores : DataFrame
        Datasets × classifiers, NaN for a failure.
    scale : ScoreScale
        How to format the scores.
    ranks : DataFrame
        The rows of `leaderboards` by classifier, best first.
    all_pairs, control_pairs : DataFrame
        In the layout of `comparisons`: each pair once with the better ranked classifier first, and the control against
        each other classifier. A positive `difference` or `sign` favours `classifier_a`.
    """

    scores: pd.DataFrame
    scale: ScoreScale
    ranks: pd.DataFrame
    all_pairs: pd.DataFrame
    control_pairs: pd.DataFrame

    @property
    def dataset(self) -> str | None:
        """The only dataset, or None for a ranking across datasets."""
        return self.scores.index[0] if self.is_single_dataset else None

    @property
    def is_single_dataset(self) -> bool:
        return len(self.scores) == 1

    @property
    def best_classifier(self) -> str:
        return self.ranks.index[0]

    @property
    def reference(self) -> str:
        """The classifier that `posteriors` compares with the others."""
        return self.control or self.tested_classifiers[0]

    @property
    def has_scores(self) -> bool:
        return bool(self.scores.notna().to_numpy().any())

    @property
    def has_intervals(self) -> bool:
        return bool(self.ranks["ci_lower"].notna().any())

    @property
    def has_no_overall_difference(self) -> bool:
        """Whether an omnibus test of three or more classifiers was not significant, so that no pair is."""
        return self.friedman is not None and self.friedman["p"] > self.alpha and len(self.tested_classifiers) > 2

    @property
    def score_heading(self) -> str:
        return self.scale.heading if self.is_single_dataset else f"Mean {self.scale.label}"

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        """By classifier, the probabilities that `reference` is better, practically equivalent and worse."""
        return self.ranks.loc[self.tested_classifiers, POSTERIOR_COLUMNS].dropna()

    def get_pairs(self, classifier: str) -> pd.DataFrame:
        """Return the comparisons of `classifier` with each other one, with it as `classifier_a`."""
        pairs = self.all_pairs
        if (is_second := pairs["classifier_b"].to_numpy() == classifier).any():
            swapped = pairs[is_second].rename(columns=_OPPOSITE_COLUMNS)
            pairs = pd.concat([swapped.assign(difference=-swapped["difference"], sign=-swapped["sign"]), pairs])
        return pairs[pairs["classifier_a"].to_numpy() == classifier]

    def to_rows(self, scope: Scope) -> dict[str, list[Row]]:
        """Return the rows to store by table. `comparisons` gets at most one row for each dataset and pair."""
        keys = {"scope": scope, "dataset": self.dataset}
        axes = {"datasets": list(self.scores.index), "classifiers": list(self.scores.columns)}
        leaderboard = [row | keys for row in self.ranks.reset_index().to_dict("records")]
        all_pairs = [row | keys | {"family": "all_pairs"} for row in self.all_pairs.to_dict("records")]
        control_pairs = [row | keys | {"family": "control"} for row in self.control_pairs.to_dict("records")]
        is_primary = scope == (Scope.DATASET if self.is_single_dataset else Scope.MAIN)
        return {
            "rankings": [vars(self) | keys | axes],
            "leaderboards": leaderboard,
            "ranks": leaderboard if scope == Scope.MAIN else [],
            "comparisons": all_pairs if is_primary else [],
            "supplementary_comparisons": control_pairs if is_primary else all_pairs + control_pairs,
        }


def get_outcomes(pairs: pd.DataFrame) -> dict[str, int]:
    """Map each `classifier_b` of `pairs` to 1 if it is significantly worse, to -1 if it is better, and else to 0."""
    return dict(zip(pairs["classifier_b"], pairs["sign"].to_numpy() * pairs["significant"].to_numpy(), strict=True))


def rename_pair_columns(pairs: pd.DataFrame) -> pd.DataFrame:
    """Convert `pairs` to the columns that `foldrank.rank` and the CSV files document, where `p` is Wilcoxon's."""
    uses_ranks = pairs["test"].isin(["nemenyi", "mean-rank"])
    records = pairs[["classifier_a", "classifier_b", "units", "difference", "wins", "ties", "losses"]]
    return records.rename(columns={"classifier_a": "first", "classifier_b": "second"}).assign(
        p=pairs["p_value"].mask(uses_ranks, pairs["secondary_p_value"]),
        sign=pairs["sign"],
        p_holm=pairs["p_adjusted"].mask(uses_ranks, pairs["secondary_p_adjusted"]),
        p_nemenyi=pairs["p_adjusted"].where(pairs["test"] == "nemenyi"),
        p_ranks=pairs["p_adjusted"].where(pairs["test"] == "mean-rank"),
        significant=pairs["significant"],
    )


def load_rankings(tables: Results, scores: pd.DataFrame, scale: ScoreScale) -> dict[tuple[str, str], Ranking]:
    """Invert `Ranking.to_rows`. `scores` is the datasets × classifiers table that the rankings are parts of."""
    pairs = pd.concat([tables.comparisons, tables.supplementary_comparisons]).fillna({"dataset": ""})
    ranks = tables.leaderboards.fillna({"dataset": ""}).set_index("classifier")
    pair_indices = pairs.groupby(["scope", "dataset", "family"]).indices
    rank_indices = ranks.groupby(["scope", "dataset"]).indices
    rankings = {}
    for row in to_records(tables.rankings, "rankings"):
        scope, dataset = row.pop("scope"), row.pop("dataset") or ""
        row["scores"] = scores.loc[row.pop("datasets"), row.pop("classifiers")]
        row["ranks"] = ranks.iloc[rank_indices.get((scope, dataset), [])]
        row["all_pairs"] = pairs.iloc[pair_indices.get((scope, dataset, "all_pairs"), [])]
        row["control_pairs"] = pairs.iloc[pair_indices.get((scope, dataset, "control"), [])]
        rankings[scope, dataset if scope == Scope.DATASET else ""] = Ranking(scale=scale, **row)
    return rankings
