"""CPU times of the classifiers."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foldrank.core.result_types import Status
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Figure, Paragraph, Section, Table, TableCell
from foldrank.report.conclusion import describe_cpu_time
from foldrank.report.figures.comparison import plot_score_vs_time
from foldrank.report.formatting import join_names
from foldrank.report.sections.overview import link_datasets
from foldrank.results.ranking import Ranking
from foldrank.results.run import RunResults


def build_time_section(run: RunResults, dataset_sections: dict[str, Section]) -> Section:
    """Return the score against CPU time, the times to fit and predict, and the time on each dataset."""
    blocks = [*_build_ranking_blocks(run.ranking)] if run.ranking.has_scores else []
    if len(dataset_sections) > 1 or (dataset_sections and not blocks):
        blocks.append(_build_time_grid(run, dataset_sections))
    return Section("Time", blocks)


def _build_ranking_blocks(ranking: Ranking) -> Iterator[Block]:
    scale, ranks = ranking.scale, ranking.ranks
    if text := describe_cpu_time(ranking):
        yield Paragraph(text)
    if len(points := ranks.dropna(subset=["mean_score", "seconds"]).sort_index()) > 1:
        caption = "Grey line: the Pareto front of score and time."
        if len(omitted := ranks.index.difference(points.index)):
            caption += f" Omitted (no mean score or time): {join_names(omitted)}."
        scores = scale.factor * points["mean_score"]
        draw = partial(plot_score_vs_time, scores, points["seconds"], points["pareto_optimal"], ranking.score_heading)
        yield Figure(f"{scale.name} against time", f"{scale.title} versus CPU time", caption, draw)
    if len(times := ranks.dropna(subset="seconds_per_fit")):
        columns: Columns = {
            "Classifier": table_cells.from_classifiers(times.index),
            "Fit (ms)": table_cells.from_seconds(1e3 * times["seconds_per_fit"]),
            "Predict 1,000 rows (ms)": table_cells.from_seconds(1e6 * times["seconds_per_prediction"]),
        }
        datasets = "" if ranking.is_single_dataset else f" and the {len(ranking.scores)} ranked datasets"
        caption = f"CPU time with the selected hyperparameters, excluding tuning. Mean over the folds{datasets}."
        yield Table("fit and predict", "Fit and prediction time", columns, caption)


def _build_time_grid(run: RunResults, dataset_sections: dict[str, Section]) -> Table:
    keys, names, ranked = ["dataset", "classifier"], list(run.classifiers), run.ranking.scores.index
    rows = run.scores[run.scores["status"] != Status.SKIPPED]
    # A headline row already includes the time of all its sizes. Without one, the sizes are summed.
    rows = rows[rows["headline"] | ~rows.groupby(keys)["headline"].transform("any")]

    def sum_seconds(rows: pd.DataFrame, index: pd.Index, max_shade: float = 0) -> list[TableCell]:
        groups = rows.groupby(index.names)
        outcomes = groups["status"].agg(_summarise_statuses).reindex(index).fillna(table_cells.MISSING_TEXT)
        # The time until a failure would look fast.
        seconds = groups["seconds"].sum(min_count=1).reindex(index).where(outcomes == table_cells.MISSING_TEXT)
        shades = max_shade * np.sqrt(seconds / (seconds.max() or 1))
        return table_cells.from_seconds(seconds, missing=outcomes, shade=shades)

    cells = sum_seconds(rows, pd.MultiIndex.from_product([run.datasets, names], names=keys), -0.7)
    columns = link_datasets(run.datasets, dataset_sections) | table_cells.to_grid(names, cells)
    table = Table("time", "CPU seconds", columns, "Tuning and testing together.", hint="Stronger shading is slower.")
    if (rows["status"] != Status.OK).any():
        table.caption += " “Partial”: some evaluations failed, so the time is not comparable."
    index = pd.Index(names, name="classifier")
    if 0 < len(ranked) < len(run.datasets):
        table.add_footer("Total, ranked datasets", *sum_seconds(rows[rows["dataset"].isin(ranked)], index))
    table.add_footer("Total", *sum_seconds(rows, index))
    return table


def _summarise_statuses(statuses: pd.Series) -> str:
    """Return the text that replaces the total time of evaluations with `statuses`."""
    if (outcomes := set(statuses)) == {Status.OK}:
        return table_cells.MISSING_TEXT
    return "partial" if Status.OK in outcomes else min(outcomes)
