"""`foldrank.rank`: ranks, tests and a report for a table of scores that were measured elsewhere."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.core.errors import StudyError
from foldrank.core.text import format_suggestion
from foldrank.io.score_tables import parse_score_table
from foldrank.metrics import METRICS
from foldrank.metrics.formatting import ScoreScale
from foldrank.report.conclusion import build_conclusion
from foldrank.report.formatting import join_names
from foldrank.results.ranking import Scope, ScoreTable, rename_pair_columns
from foldrank.results.ranking_statistics import compute_ranking, infer_margin, list_dataset_ranks
from foldrank.results.schema import TABLES, JsonObject
from foldrank.results.store import write_table
from foldrank.results.tables import build_result_table


def rank(
    table: pd.DataFrame,
    *,
    lower_is_better: bool = False,
    control: str | None = None,
    margin: float | None = None,
    score: str | None = None,
) -> pd.DataFrame:
    """Rank the methods in a table of scores, and test their differences.

    Parameters
    ----------
    table : DataFrame
        In wide form, a row for each dataset (named by the index or a first column of text) and a column for each
        method. In long form, columns of datasets, methods and scores. `failed` ranks last. An empty cell means
        not run, and only datasets without one are ranked.
    lower_is_better : bool, default=False
        Whether the scores are losses.
    control : str, optional
        A method to test against each of the others.
    margin : float, optional
        The largest difference that counts as practically equivalent. The default is 0.01 for fractions and 1 for
        percentages.
    score : str, optional
        The column of scores in a long table that has several numeric columns.

    Returns
    -------
    DataFrame
        One row for each method, best first. Its `attrs` hold the conclusion and the tests as JSON values.
    """
    rows = parse_score_table(table, column=score, metric_names=METRICS)
    report = RankingReport(rows, lower_is_better=lower_is_better, control=control, margin=margin)
    ranks = report.ranking.ranks.reset_index()[list(TABLES["ranks"])]
    ranks.attrs = report.to_dict()
    return ranks


class RankingReport:
    """The `ranking` of the `rows` from `parse_score_table`, with `notes` on them. The options are those of `rank`."""

    def __init__(
        self,
        rows: pd.DataFrame,
        *,
        lower_is_better: bool = False,
        control: str | None = None,
        margin: float | None = None,
    ) -> None:
        if len(duplicates := rows[rows.duplicated(["dataset", "classifier"])]):
            dataset, method = duplicates.iloc[0][["dataset", "classifier"]]
            message = t"{method!r} has scores at several sizes on {dataset!r}. Keep one of them."
            raise StudyError("several-sizes", message)
        self._table = table = ScoreTable.from_rows(rows, list(rows.attrs["classifiers"]))
        scores = table.select_rankable().scores
        if (count := scores.shape[1]) < 2:
            message = t"Ranking needs at least two columns of scores for the same datasets, and the table has {count}."
            raise StudyError("too-few-classifiers", message)
        if control is not None and control not in scores:
            suggestion = format_suggestion(control, scores.columns)
            raise StudyError("unknown-control", t"The control {control!r} is not ranked. {suggestion}", key="control")
        if margin is not None and not 0 < margin < math.inf:
            raise StudyError("invalid-margin", t"`margin` must be a positive number; got {margin!r}.", key="margin")
        values = scores.stack().dropna()
        magnitude = values[values != 0].abs().median() if values.any() else 1
        decimals = int(np.clip(3 - np.floor(np.log10(magnitude)), 0, 12)) - (0.1 <= magnitude < 1)
        scale = ScoreScale("score", decimals, lower_is_better=lower_is_better)
        self._is_margin_inferred, margin = margin is None, margin or infer_margin(values, lower_is_better)
        self.ranking = compute_ranking(scores, scale, control=control, margin=margin)
        unranked = [name for name in table.scores if name not in scores]
        notes = [
            rows.attrs["column"] and f"The scores are those in the column {rows.attrs['column']!r}.",
            rows.attrs["summaries"] and f"Left out, as summaries of the rest: {join_names(rows.attrs['summaries'])}.",
            table.describe_missing_runs(),
            unranked and f"Not ranked, with too few datasets in common with the others: {join_names(unranked)}.",
        ]
        self.notes = [str(note) for note in notes if note]

    def __str__(self) -> str:
        return "\n".join([str(build_conclusion(self.ranking)), *self.notes])

    def write_files(self, output_directory: Path) -> None:
        """Write the ranking's tables to `results/` and its report to `reports/`, under `output_directory`."""
        # Imported here, so that `rank` does not load Matplotlib.
        from foldrank.report.builder import build_ranking_report
        from foldrank.report.output.writer import write_report

        dataset_ranks = list_dataset_ranks(self._table, self.ranking.scale)
        for name, rows in (self.ranking.to_rows(Scope.MAIN) | {"dataset_ranks": dataset_ranks}).items():
            write_table(build_result_table(name, rows), output_directory / "results" / f"{name}.parquet")
        report = build_ranking_report(self.ranking, pd.DataFrame(dataset_ranks), self.notes + self._describe_margin())
        write_report(*report, self._table.scores.columns, output_directory / "reports")

    def to_dict(self) -> JsonObject:
        """Return the conclusion and the tests as strict JSON values, with None for NaN."""
        ranking, control_pairs = self.ranking, rename_pair_columns(self.ranking.control_pairs)
        content = {
            "verdict": str(self),
            "notes": self.notes,
            "test": ranking.test,
            "friedman": ranking.friedman,
            "critical_difference": ranking.critical_difference,
            "pairs": rename_pair_columns(ranking.all_pairs).to_dict("records"),
            "control": ranking.control,
            "against_control": control_pairs.drop(columns="first").set_index("second").to_dict("index"),
            "margin": ranking.margin,
            "practical": ranking.posteriors.set_axis(["better", "equal", "worse"], axis="columns").to_dict("index"),
        }
        return json.loads(json.dumps(content), parse_constant=lambda _: None)

    def _describe_margin(self) -> list[str]:
        if not (self._is_margin_inferred and self.ranking.test):
            return []
        if (margin := self.ranking.margin) is None:
            return ["The scale of these scores is unknown, so practical equivalence needs you to give a margin."]
        unit = "fractions" if margin < 1 else "percentages"
        return [f"The scores look like {unit}, so a difference under {margin:g} counts as none in practice."]
