"""Figure style and layout. Margins are computed, since Matplotlib's layout engines draw every figure twice."""

import math
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from foldrank.report.style import GRID_COLOUR, MUTED_COLOUR, TEXT_COLOUR, PlotStyle, PlotStyles

type LineKwargs = dict[str, Any]
"""Keyword arguments of `matplotlib.lines.Line2D`."""

REFERENCE_LINE: LineKwargs = {"color": MUTED_COLOUR, "linewidth": 0.7, "linestyle": ":"}
FONT_SIZE = 8.5
FIGURE_WIDTH = 4.8
"""Inches. Two figures fit side by side on the page, and one is legible on a phone."""
_MAX_LABEL_LENGTH = 32
_STYLE_SHEET = Path(__file__).with_name("report.mplstyle")
_CJK_FONTS = ["Noto Sans CJK JP", "Droid Sans Fallback", "Arial Unicode MS", "Microsoft YaHei"]


def list_styles() -> list[str | Path | dict[str, object]]:
    """Return the Matplotlib styles of all figures, in the order in which they apply."""
    fonts = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in font_manager.get_font_names())]
    colours = dict.fromkeys(["text.color", "axes.labelcolor"], TEXT_COLOUR) | {"grid.color": GRID_COLOUR}
    colours |= dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], MUTED_COLOUR)
    return ["default", _STYLE_SHEET, {"font.family": fonts, "font.size": FONT_SIZE, **colours}]


def truncate_label(name: str) -> str:
    """Shorten `name` to one line. The middle is elided, since names tend to differ at their ends."""
    text = "".join(character if character.isprintable() else " " for character in name)
    half = _MAX_LABEL_LENGTH // 2
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


@lru_cache(maxsize=1024)
def measure_text_inches(text: str) -> float:
    """Measure the width of `text` in the figures' font."""
    font = font_manager.FontProperties(size=FONT_SIZE)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72


def get_marker_kwargs(style: PlotStyle, size: float = 7) -> LineKwargs:
    """Return the arguments for markers in `style` of `size` points, without a line."""
    # Matplotlib scales every marker to the same bounding box, which would enlarge the square.
    extent = max(abs(coordinate) for vertex in style.marker for coordinate in vertex)
    return {
        "color": style.colour,
        "marker": [*style.marker, style.marker[0]],
        "markersize": size * extent,
        "markeredgewidth": 0,
        "linestyle": "none",
    }


def get_stroke_kwargs(style: PlotStyle) -> LineKwargs:
    """Return the arguments for a line in `style`, without markers."""
    return {"color": style.colour, "linestyle": style.linestyle}


def get_line_kwargs(style: PlotStyle) -> LineKwargs:
    """Return the arguments for a line in `style` with small markers."""
    return get_marker_kwargs(style, 5.5) | get_stroke_kwargs(style)


def create_chart(
    x_label: str,
    y_label: str,
    legend: Mapping[str, LineKwargs] | None = None,
    *,
    height: float = 2.35,
    left: float = 0.62,
    right: float = 0.18,
    width: float = FIGURE_WIDTH,
) -> tuple[Figure, Axes]:
    """Create a figure with one Axes and an optional legend below it.

    Parameters
    ----------
    x_label, y_label : str
        Axis labels.
    legend : mapping of str to dict, optional
        Line arguments by legend entry.
    height : float
        Height of the Axes, in inches.
    left, right, width : float
        Margins and total width of the figure, in inches.

    Returns
    -------
    figure : Figure
    axes : Axes
    """
    names = [truncate_label(name) for name in legend or {}]
    rows = _count_legend_rows([measure_text_inches(name) + 0.4 for name in names], width - 0.1)
    bottom, top = 0.48 + 0.175 * rows + (0.06 if rows else 0), 0.18
    figure_height, axes_width = bottom + height + top, width - left - right
    figure = Figure((width, figure_height))
    axes = figure.add_axes((left / width, bottom / figure_height, axes_width / width, height / figure_height))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_label_coords(0.5, -0.27 / height)
    axes.yaxis.set_label_coords(-(left - 0.18) / axes_width, 0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    if legend:
        handles = [Line2D([], [], **keywords) for keywords in legend.values()]
        figure.legend(handles, names, loc="lower center", ncols=math.ceil(len(names) / rows))
    return figure, axes


def create_row_chart(
    x_label: str, rows: list[str], legend: Mapping[str, LineKwargs] | None = None, *, row_height: float = 0.23
) -> tuple[Figure, Axes]:
    """Create a chart with the labels `rows` at y = 0, 1, 2, ... from the top. See `create_chart`."""
    names = [truncate_label(name) for name in rows]
    height, left = max(1.2, row_height * len(names)), max(map(measure_text_inches, names)) + 0.2
    figure, axes = create_chart(x_label, "", legend, height=height, left=left)
    axes.set_yticks(range(len(names)), names, color=TEXT_COLOUR)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure, axes


def create_scatter_chart(
    points: pd.DataFrame, x_label: str, y_label: str, styles: PlotStyles, *, size: float = 4.5, left: float = 0.62
) -> tuple[Figure, Axes]:
    """Plot `points`, whose three columns are x, y and a key of `styles`, with markers of `size` points."""
    x, y, names = points.to_numpy().T
    legend = {name: get_marker_kwargs(style) for name, style in styles.items() if name in names}
    figure, axes = create_chart(x_label, y_label, legend if len(legend) > 1 else None, left=left)
    for name in legend:
        axes.plot(x[names == name], y[names == name], alpha=0.8, **get_marker_kwargs(styles[name], size))
    return figure, axes


def _count_legend_rows(widths: list[float], max_width: float) -> int:
    """Return the minimum number of rows in which entries of `widths` fit `max_width`, in column-major order."""
    for rows in range(1, len(widths)):
        columns = np.array_split(widths, math.ceil(len(widths) / rows))
        if sum(column.max() for column in columns) <= max_width:
            return rows
    return len(widths)


def set_log_x_axis(axes: Axes, low: float, high: float) -> None:
    """Make the x axis of `axes` logarithmic from `low` to `high`, with decimal tick labels."""
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if high / low > 1000 else (1, 2, 5), numticks=12))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
