"""A score against one variable, with a line or a column for each classifier."""

from functools import partial

import pandas as pd

from foldrank.metrics.formatting import ScoreScale
from foldrank.report import table_cells
from foldrank.report.blocks import Figure, Table
from foldrank.report.figures.performance import plot_score_lines


def pivot_cells(rows: pd.DataFrame, index: str | list[str], values: str = "score") -> pd.DataFrame:
    """Return `values` by `index` and classifier, with the classifiers in the order of `rows`."""
    return rows.pivot(index=index, columns="classifier", values=values)[rows["classifier"].unique()]


def build_line_figure(name: str, x_label: str, scores: pd.DataFrame, scale: ScoreScale, caption: str) -> Figure:
    """Plot `scores`, whose index has the x values. The caller may bind further options of `plot_score_lines`."""
    x_format = "" if scores.index.inferred_type == "string" else ","
    tooltips = [
        [
            f"{classifier}, {x_label}: {x:{x_format}}, {scale.name} {scale.format_score(y)}"
            for x, y in line.dropna().items()
        ]
        for classifier, line in scores.items()
    ]
    draw = partial(plot_score_lines, scale.factor * scores, _format_heading(x_label, scores), scale.heading)
    return Figure(name, f"{scale.title} by {x_label}", caption, draw, tooltips=tooltips)


def build_line_blocks(
    name: str, x_label: str, scores: pd.DataFrame, scale: ScoreScale, caption: str
) -> tuple[Figure, Table]:
    """Return the figure of `build_line_figure`, and a table with the best classifier at each x in bold."""
    format_cells = table_cells.from_best_scores if scores.shape[1] > 1 else table_cells.from_scores
    grid = table_cells.to_grid(scores.columns, format_cells(scores, scale))
    columns = {_format_heading(x_label, scores): scores.index, **grid}
    table = Table(name, f"{scale.heading} by {x_label}", columns, latex_note=caption)
    return build_line_figure(name, x_label, scores, scale, caption), table


def _format_heading(x_label: str, scores: pd.DataFrame) -> str:
    """Capitalise `x_label` unless the x values are texts, in which case it may be the name of a parameter."""
    return x_label if scores.index.inferred_type == "string" else x_label[0].upper() + x_label[1:]
