"""The overview: the conclusion, the leaderboard, and the table of all scores."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.metrics.formatting import ScoreScale, format_fixed
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Figure, Notes, Section, Table, TableCell
from foldrank.report.conclusion import build_conclusion
from foldrank.report.figures.comparison import plot_critical_difference, plot_intervals
from foldrank.report.formatting import ensure_period, format_p_clause, replace_backticks
from foldrank.report.sections.significance import MAX_PAIRWISE_CLASSIFIERS
from foldrank.results.ranking import Ranking, get_outcomes
from foldrank.results.run import RunResults

_MAX_WARNING_CHARACTERS = 420  # more would push the leaderboard off the first screen


def build_overview(
    ranking: Ranking, notes: list[str], details: dict[str, str], run: RunResults | None = None
) -> list[Block]:
    """Return the conclusion with further `details`, and the leaderboard, `notes` and figures of `ranking`."""
    conclusion = build_conclusion(ranking)
    conclusion.details |= {topic: text for topic, text in details.items() if text}
    if not ranking.has_scores:
        return [conclusion, Notes(notes)]
    return [conclusion, _build_leaderboard(ranking, run), Notes(notes), *_build_figures(ranking)]


def summarise_data(run: RunResults, data_warnings: list[str]) -> tuple[str, list[str]]:
    """Return a description of the data for the first screen, and those of `data_warnings` that do not fit in it."""
    if not run.datasets:
        return "", data_warnings
    first, *others = (dataset.info for dataset in run.datasets.values())
    size = f"{len(run.datasets)} datasets" if others else format_count(first.rows, "row")
    is_mixed = any(info.validation != first.validation for info in others)
    validation = "with different validation schemes" if is_mixed else f"tested {first.validation}"
    count = int(np.searchsorted(np.cumsum([len(warning) for warning in data_warnings]), _MAX_WARNING_CHARACTERS))
    lines, remaining = [ensure_period(f"{size}, {validation}"), *data_warnings[:count]], data_warnings[count:]
    if remaining:
        lines.append(f"See {format_count(len(remaining), 'more warning')} below the leaderboard.")
    return replace_backticks("\n".join(lines)), remaining


def _build_leaderboard(ranking: Ranking, run: RunResults | None) -> Table:
    ranks, scale, caption = ranking.ranks, ranking.scale, [*describe_intervals(ranking)]
    columns = build_interval_columns(ranking, with_graphic=False)  # a figure below draws the intervals
    if not ranking.is_single_dataset:
        columns["Datasets won"] = ranks["wins"]
        caption.append(f"Rank 1 is the {'lowest' if scale.lower_is_better else 'highest'} {scale.name}.")
        if ranks["failures"].any():
            columns["Datasets failed"] = table_cells.from_counts(ranks["failures"])
            caption.append("A classifier that failed on any dataset has no mean score.")
    if (ranks["seconds"].notna() | ranks["timed_out"]).any():
        columns["CPU seconds"] = table_cells.from_seconds(ranks["seconds"], missing=_describe_failures(ranks))
        totals = "" if ranking.is_single_dataset else f", and are totals over the {len(ranking.scores)} ranked datasets"
        caption.append(f"Times include tuning{totals}.")
    if ranking.corrected_best_score is not None:
        caption.append("Selection-adjusted: the best score, less the bias from selecting it.")
    if ranking.baseline is not None:
        caption.append("Chance level: the best constant prediction.")
    columns |= build_subset_column(ranking)
    if run:
        summaries = (run.classifiers.get(name, {}).get("summary", "") for name in ranks.index)
        columns["Method"] = [TableCell(summary, muted=True) for summary in summaries]
    return build_ranking_table("leaderboard", "Leaderboard", ranking, columns, caption, run)


def _describe_failures(ranks: pd.DataFrame) -> ArrayLike:
    conditions = [ranks["timed_out"], ranks["failures"] > 0]
    return np.select(conditions, [Status.TIMEOUT, Status.FAILED], table_cells.MISSING_TEXT)


def build_ranking_table(
    name: str, title: str, ranking: Ranking, columns: Columns, caption: list[str], run: RunResults | None
) -> Table:
    """Tabulate the scores of `ranking` followed by `columns`, above the selection-adjusted and the chance score."""
    ranks, scale, is_single = ranking.ranks, ranking.scale, ranking.is_single_dataset
    missing = _describe_failures(ranks) if is_single else table_cells.MISSING_TEXT
    leading: Columns = {"Classifier": table_cells.from_classifiers(ranks.index)}
    leading |= {} if is_single else {"Mean rank": table_cells.from_numbers(ranks["mean_rank"], 2)}
    leading[ranking.score_heading] = table_cells.from_best_scores(ranks["mean_score"], scale, missing=missing)
    table = Table(name, title, leading | columns, " ".join(caption), latex_omitted="Method")  # it would split the table
    summaries = {"Best, selection-adjusted": ranking.corrected_best_score, "Chance level": ranking.baseline}
    for label, value in summaries.items():
        if value is not None:
            score = table_cells.from_scores(value, scale, muted=True)
            table.add_footer(TableCell(label, muted=True), *[""] * (len(leading) - 2), *score)
    if run:
        _annotate_cells({row[0].text: row[1] for row in table.rows}, run, ranking)
        table.latex_note = _describe_annotations(table, run)
    return table


def build_interval_columns(ranking: Ranking, *, with_graphic: bool = True) -> Columns:
    """Return any confidence bounds of `ranking`, and an unnamed column that draws the intervals on a common axis."""
    if not ranking.has_intervals:
        return {}
    ranks, start, end = ranking.ranks, ranking.ranks["ci_lower"].min(), ranking.ranks["ci_upper"].max()
    columns: Columns = {
        f"95% CI {bound}": table_cells.from_scores(ranks[f"ci_{bound}"], ranking.scale, muted=True)
        for bound in ("lower", "upper")
    }
    if with_graphic:
        fractions = (ranks[["ci_lower", "mean_score", "ci_upper"]].to_numpy() - start) / (end - start or math.nan)
        columns[""] = [TableCell("", interval=None if np.isnan(row).any() else tuple(row)) for row in fractions]
    return columns


def build_subset_column(ranking: Ranking) -> Columns:
    """Return a column that says whether each classifier could be the best, if that was tested."""
    flags = table_cells.from_flags(ranking.ranks["could_be_best"], "ruled out")
    return {"Could be best": flags} if ranking.test else {}


def describe_intervals(ranking: Ranking) -> Iterator[str]:
    """Yield sentences on what the intervals of `ranking` estimate, where that is not the plain score."""
    if noun := ranking.site_noun:
        yield f"Confidence intervals (CI) are for the expected score at a new {noun}."
    if ranking.corrected_best_score is not None and ranking.unit == "folds":
        yield f"The interval of {ranking.tested_classifiers[0]} is centred on its selection-adjusted score."


def _build_figures(ranking: Ranking) -> Iterator[Figure]:
    ranks, scale = ranking.ranks, ranking.scale
    if ranking.has_intervals:
        points = ranks.assign(name=ranks.index, score=ranks["mean_score"]).dropna(subset="score").reset_index()
        caption = "Comparisons are paired, so classifiers with overlapping intervals can differ significantly."
        draw = partial(plot_intervals, points, scale, chance=ranking.baseline)
        yield Figure("intervals", f"{scale.title} with 95% confidence intervals", caption, draw)
    if ranking.friedman and len(ranks) <= MAX_PAIRWISE_CLASSIFIERS:
        level = f"at {ranking.alpha:.0%}, by {ranking.test_label}"
        bars = f"A bar joins classifiers that do not differ significantly {level}"
        if ranking.has_no_overall_difference:
            p_clause = format_p_clause(ranking.friedman["p"])
            bars = f"One bar joins all, since Friedman's test finds no difference ({p_clause})"
        caption = f"Mean ranks over {format_count(ranking.sample_size, 'dataset')}, the best on the left. {bars}."
        critical_difference = ranking.critical_difference if ranking.test == "nemenyi" else None
        draw = partial(plot_critical_difference, ranks["mean_rank"], ranking.cliques, critical_difference)
        yield Figure("critical-difference", "Critical-difference diagram", caption, draw)


def link_datasets(names: Iterable[str], dataset_sections: dict[str, Section]) -> Columns:
    """Return a column of the datasets `names`, with links to `dataset_sections`."""
    return {"Dataset": [TableCell(name, link_target=dataset_sections.get(name)) for name in names]}


def build_score_section(
    ranking: Ranking, dataset_ranks: pd.DataFrame, dataset_sections: dict[str, Section], run: RunResults | None = None
) -> Section:
    """Tabulate `dataset_ranks`, which may cover more than `ranking`, with links to `dataset_sections`."""
    scale, names = ranking.scale, dataset_ranks["classifier"].unique()
    scores = dataset_ranks["score"].to_numpy().reshape(-1, len(names))
    shades = 0.55 * (1 - 2 * (dataset_ranks["rank"] - 1) / len(names)).clip(lower=0)
    cells = table_cells.from_best_scores(scores, scale, missing=dataset_ranks["status"], shade=shades)
    columns = link_datasets(dataset_ranks["dataset"].unique(), dataset_sections) | table_cells.to_grid(names, cells)
    summary, caption = ranking.ranks.reindex(names), "Bold: best on each dataset."
    if len(ranking.scores) < len(scores):
        caption += f" Means are over the {len(ranking.scores)} ranked datasets."
    if summary["failures"].any():
        caption += " A classifier that failed ranks last on that dataset, and has no mean score."
    table = Table(scale.name, scale.heading, columns, caption, hint="Stronger shading is a better rank.")
    rank_cells = table_cells.from_best_scores(summary["mean_rank"], ScoreScale("rank", 2, lower_is_better=True))
    table.add_footer("Mean", *table_cells.from_best_scores(summary["mean_score"], scale))
    table.add_footer("Mean rank", *rank_cells)
    if run:
        for first, *row in table.rows:
            if (dataset := run.datasets[first.text]).cells:
                _annotate_cells(dict(zip(names, row, strict=True)), run, dataset.ranking)
        _annotate_cells(dict(zip(names, rank_cells, strict=True)), run, ranking)
        table.latex_note = _describe_annotations(table, run)
    return Section("Scores", [table])


def _annotate_cells(cells: dict[str, TableCell], run: RunResults, ranking: Ranking) -> None:
    """Give `cells`, by classifier, the standard deviations and significance marks that LaTeX shows."""
    for name, scored in run.datasets[ranking.dataset].cells.items() if ranking.dataset else ():
        if name in cells and pd.notna(scored.deviation):
            cells[name].spread = format_fixed(scored.deviation * run.scale.factor, run.scale.decimals)
    has_control = run.provenance["control"] or ranking.ranks.empty
    pairs = ranking.control_pairs if has_control else ranking.get_pairs(ranking.best_classifier)
    for name, outcome in get_outcomes(pairs).items():
        cells[name].mark = {1: "•", -1: "◦", 0: ""}[outcome]


def _describe_annotations(table: Table, run: RunResults) -> str:
    cells = [cell for row in table.rows + table.footer for cell in row]
    reference = run.provenance["control"] or "the best"
    sentences = ["± is the standard deviation over the test folds."] if any(cell.spread for cell in cells) else []
    for mark, text in {"•": "worse", "◦": "better"}.items():
        if any(cell.mark == mark for cell in cells):
            sentences.append(f"{mark} Significantly {text} than {reference} (adjusted p < {run.ranking.alpha:g}).")
    return " ".join(sentences)
