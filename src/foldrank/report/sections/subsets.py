"""Scores on subsets of the test rows: at each held-out site or period, and in each subgroup."""

from functools import partial

import numpy as np
import pandas as pd

from foldrank.metrics import METRICS
from foldrank.metrics.fold_scoring import SITE_SCHEMES
from foldrank.metrics.formatting import ScoreScale
from foldrank.report import table_cells
from foldrank.report.blocks import Columns, Figure, Section, Table
from foldrank.report.figures.comparison import plot_intervals
from foldrank.results.prediction_statistics import MAX_SITE_INTERVAL_SITES
from foldrank.results.run import DatasetResults
from foldrank.results.schema import INTERVAL_COLUMNS, WITHIN_SITES_COLUMNS

_MAX_PLOTTED_CLASSIFIERS = 3
_COUNT_HEADINGS = {"true_positives": "TP", "false_negatives": "FN", "true_negatives": "TN", "false_positives": "FP"}


def build_site_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return a forest plot and tables of `rows`, which has the classifiers of each site in turn."""
    info, scale, names = dataset.info, dataset.scale, list(dataset.cells)
    noun, sites, figure = SITE_SCHEMES[info.scheme], rows.iloc[:: len(names)], None
    overall = dataset.ranking.ranks.loc[names].rename(columns={"mean_score": "score"}).reset_index()
    summaries = {"Overall": overall}
    if dataset.ranking.site_noun:
        within = overall.assign(**overall[WITHIN_SITES_COLUMNS].set_axis(INTERVAL_COLUMNS, axis="columns"))
        summaries = {f"At these {noun}s": within, f"At a new {noun}": overall}
    columns = {
        noun.capitalize(): sites["name"],
        "Rows": sites["rows"],
        "Chance level": table_cells.from_scores(sites["baseline"], scale, muted=True),
        **table_cells.to_grid(
            names, table_cells.from_best_scores(rows["score"].to_numpy().reshape(len(sites), -1), scale)
        ),
    }
    caption = f"Bold: best score at each {noun}. Overall scores have 95% confidence intervals."
    if not info.complete_folds:
        caption += f" At a {noun} that lacks a class, the score omits that class or is undefined."
    table = Table(f"by {noun}", f"{scale.heading} by {noun}", columns, caption)
    (chance,) = table_cells.from_scores(np.array(info.baseline), scale, muted=True)
    for title, summary in summaries.items():
        estimates = table_cells.from_estimates(summary[["score", *INTERVAL_COLUMNS]], scale)
        table.add_footer(title, sites["rows"].sum(), chance, *estimates)
    if len(sites) <= MAX_SITE_INTERVAL_SITES:
        points = pd.concat([rows, *(summary.assign(name=title) for title, summary in summaries.items())])
        points = points[points["classifier"].isin(names[:_MAX_PLOTTED_CLASSIFIERS])]
        caption = (
            f"Best classifiers, with 95% confidence intervals. The interval at a new {noun} includes between-{noun} "
            "variance. It is for the expected score, not a prediction interval."
        )
        draw = partial(plot_intervals, points, scale, summary_count=len(summaries))
        figure = Figure(f"by {noun}", f"{scale.title} by {noun}", caption, draw)
    return Section(f"{noun.capitalize()}s", [figure, table, _build_outcome_table(dataset, rows, noun)])


def build_subgroup_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return tables of `rows`, which has the classifiers of each subgroup in turn."""
    scale = ScoreScale.from_metric(METRICS[rows["metric"].iloc[0]])
    rows = rows.assign(name=rows["column"] + (" = " + rows["value"]).fillna(": missing"))
    subgroups = rows.iloc[:: len(dataset.cells)]
    cells = table_cells.from_estimates(rows[["score", *INTERVAL_COLUMNS]], scale)
    columns = {"Subgroup": subgroups["name"], "Rows": subgroups["rows"], **table_cells.to_grid(dataset.cells, cells)}
    caption = "Models are trained on all subgroups. The 95% confidence intervals are pointwise."
    records = rows[["classifier", "column", "value", "rows", "score", *INTERVAL_COLUMNS]]
    table = Table("subgroups", f"{scale.heading} by subgroup", columns, caption, records=records)
    return Section("Subgroups", [table, _build_outcome_table(dataset, rows, "subgroup")])


def _build_outcome_table(dataset: DatasetResults, rows: pd.DataFrame, noun: str) -> Table | None:
    """Tabulate the sensitivity, specificity and counts of the first classifier in `rows`, if there are two classes."""
    if (info := dataset.info).classes != 2:
        return None
    shown = rows.iloc[:: len(dataset.cells)]
    columns: Columns = {noun.capitalize(): shown["name"]}
    for name in ("sensitivity", "specificity"):
        scale = ScoreScale.from_metric(METRICS[name])
        columns[scale.heading] = table_cells.from_scores(shown[name], scale)
    columns |= {heading: shown[name] for name, heading in _COUNT_HEADINGS.items()}
    caption = (
        f"TP, FN, TN, FP: true and false positives and negatives{', summed over repeats' * (info.repeats > 1)}. "
        f"Positive class: {info.positive}. The CSV has every classifier."
    )
    records = rows[["classifier", "name", "sensitivity", "specificity", *_COUNT_HEADINGS]]
    title = f"Sensitivity and specificity of {shown['classifier'].iloc[0]} by {noun}"
    return Table(f"counts by {noun}", title, columns, caption, records=records)
