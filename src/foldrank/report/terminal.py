"""The summary that a run prints in the terminal."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.report.conclusion import describe_bias_correction, describe_standing, format_interval, summarise_ranking
from foldrank.report.formatting import join_names
from foldrank.report.warnings import collect_data_warnings, collect_model_warnings, collect_ranking_notes
from foldrank.results.ranking import Ranking
from foldrank.results.run import RunResults
from foldrank.results.store import load_results

type FailureDetails = Mapping[tuple[str, str], str]

_MAX_LIST_ITEMS, _LINE_WIDTH, _MAX_REASON_LENGTH = 12, 110, 150
_UNUSED_TABLES = (
    *("predictions", "classes", "selections", "boundaries", "coefficients", "exhibits", "feature_summary"),
    *("binary_curves", "misclassified", "confusion", "candidates"),
)
"""The large tables that the summary does not read."""
_FAILURE_VERBS = {Status.FAILED: "failed", Status.TIMEOUT: "timed out"}


def summarise_results(results_directory: Path, details: FailureDetails | None = None) -> str:
    """Format the main ranking, then the failures of each classifier, then warnings and notes.

    Parameters
    ----------
    results_directory : Path
        The results of a run.
    details : mapping of (dataset, classifier) to str, optional
        The code location and log of a failure. It is printed for each classifier's first failure.

    Returns
    -------
    str
    """
    run = RunResults(load_results(results_directory, skip=_UNUSED_TABLES))
    notes = [*collect_model_warnings(run), *_truncate_list(collect_data_warnings(run))]
    notes += _truncate_list(collect_ranking_notes(run))
    standings = run.tables.standings
    positions = [f"  {describe_standing(standings, row)}" for row in standings.iloc if not row["published"]]
    paragraphs = [
        _format_ranking(run.ranking),
        positions and ["Against the suite's published methods, by mean rank:", *positions],
        _format_failures(run.tables.scores, details or {}),
        [textwrap.fill(note, _LINE_WIDTH, initial_indent="- ", subsequent_indent="  ") for note in notes],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _truncate_list(items: list[str]) -> list[str]:
    excess = len(items) - _MAX_LIST_ITEMS
    return items if excess <= 0 else [*items[:_MAX_LIST_ITEMS], f"and {excess:,} more, listed in the report"]


def _format_failures(scores: pd.DataFrame, details: FailureDetails) -> list[str]:
    failures = scores[scores["status"].isin(list(_FAILURE_VERBS))]
    if failures.empty:
        return []
    items = []
    for name, cells in failures.groupby("classifier", sort=False):
        outcomes = " or ".join(_FAILURE_VERBS[status] for status in cells["status"].unique())
        datasets, first = cells["dataset"].unique(), cells.iloc[0]
        source = f". On {first['dataset']}" if len(datasets) > 1 else ""
        reason = textwrap.shorten(first["reason"], _MAX_REASON_LENGTH)
        line = f"{name} {outcomes} on {join_names(datasets, 4)}{source}: {reason}"
        items.append(f"{line}\n    {detail}" if (detail := details.get((first["dataset"], name))) else line)
    heading = f"{len(failures):,} of {format_count(len(scores), 'evaluation')} failed:"
    return [heading, *(f"  {item}" for item in _truncate_list(items))]


def _format_ranking(ranking: Ranking) -> list[str]:
    if ranking.scores.empty:
        return ["There is no ranking: no dataset has a single score per classifier."]
    ranks, scale, noun = ranking.ranks, ranking.scale, ranking.site_noun
    columns = {"classifier": list(ranks.index)}
    if not ranking.is_single_dataset:
        columns["mean rank"] = [f"{rank:.2f}" for rank in ranks["mean_rank"]]
    columns[scale.name] = [
        f"failed on {row.failures}" if row.failures else scale.format_score(row.mean_score)
        for row in ranks.itertuples()
    ]
    numeric_headings = list(columns)[1:]
    headings = [f"95% CI at a new {noun}", f"95% CI at these {noun}s"] if noun else ["95% CI"] * ranking.has_intervals
    for index, heading in enumerate(headings):
        columns[heading] = [format_interval(ranking, name, within_sites=index > 0) for name in ranks.index]
    if ranking.test:
        columns["could be best"] = ["yes" if is_retained else "ruled out" for is_retained in ranks["could_be_best"]]
    if ranking.baseline is not None:
        footer = {"classifier": "chance level", scale.name: scale.format_score(ranking.baseline)}
        columns = {heading: [*texts, footer.get(heading, "")] for heading, texts in columns.items()}
    aligned = []
    for heading, texts in columns.items():
        justify, width = str.rjust if heading in numeric_headings else str.ljust, max(map(len, [heading, *texts]))
        aligned.append([justify(text, width) for text in [heading, *texts]])
    lines = ["  ".join(["", *row]).rstrip() for row in zip(*aligned, strict=True)]
    conclusion = textwrap.fill(" ".join([summarise_ranking(ranking), *describe_bias_correction(ranking)]), _LINE_WIDTH)
    return [f"Ranking over {format_count(len(ranking.scores), 'dataset')}:", *lines, conclusion]
