"""Figures that compare classifiers as a whole."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from foldrank.metrics.formatting import ScoreScale
from foldrank.report.figures import layout
from foldrank.report.figures.layout import FIGURE_WIDTH, get_marker_kwargs, measure_text_inches, truncate_label
from foldrank.report.style import BAND_COLOUR, GRID_COLOUR, MUTED_COLOUR, TEXT_COLOUR, PlotStyles

_ROW_HEIGHT = 0.21
_MAX_LABELLED_POINTS = 10
_MIN_SECONDS = 1e-3
_TIME_LABEL = "CPU seconds, tuning included"


def plot_critical_difference(
    ranks: pd.Series, cliques: list[list[int]], critical_difference: float | None, styles: PlotStyles
) -> Figure:
    """Plot the critical difference diagram of Demšar (2006), JMLR 7, figure 1.

    `ranks` has the mean ranks, best first. `cliques` has the first and last index of each group to join with a bar.
    """
    count, half = len(ranks), math.ceil(len(ranks) / 2)
    names = [truncate_label(name) for name in ranks.index]
    left, right = (max(map(measure_text_inches, side), default=0) + 0.75 for side in (names[:half], names[half:]))
    width = max(FIGURE_WIDTH, left + right + min(4.4, 0.9 + 0.16 * count))
    bar_rows = _assign_bar_rows([(ranks.iloc[first], ranks.iloc[last]) for first, last in cliques], 0.05 * count)
    top, first_name_y = 0.72 if critical_difference else 0.36, 0.3 + 0.085 * (max(bar_rows, default=-1) + 1)
    bottom = first_name_y + _ROW_HEIGHT * (half - 1) + 0.2
    figure = Figure((width, top + bottom))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(bottom, -top))  # in inches, downwards
    axes.set_axis_off()

    def to_x(rank: float) -> float:
        return left + (rank - 1) / (count - 1) * (width - left - right)

    axes.plot([to_x(1), to_x(count)], [0, 0], color=MUTED_COLOUR, linewidth=0.8)
    step = 1 if count <= 12 else 5
    for tick in sorted({1, *range(step, count + 1, step)}):
        axes.plot([to_x(tick)] * 2, [0, -0.06], color=MUTED_COLOUR, linewidth=0.8)
        axes.text(to_x(tick), -0.11, str(tick), ha="center", color=MUTED_COLOUR)
    if critical_difference:
        end = to_x(min(1 + critical_difference, count))
        suffix = ", longer than the axis" if 1 + critical_difference > count else ""
        axes.plot([to_x(1), end], [-0.38] * 2, color=TEXT_COLOUR, linewidth=1, marker="|", markersize=5)
        axes.text(to_x(1), -0.48, f"Critical difference {critical_difference:.2f}{suffix}")
    for index, (name, rank) in enumerate(ranks.items()):
        direction = -1 if index < half else 1
        y = first_name_y + _ROW_HEIGHT * (index if index < half else count - 1 - index)
        edge = to_x(1 if direction < 0 else count) + direction * 0.08
        style, align = styles[name], "right" if direction < 0 else "left"
        axes.plot([to_x(rank), to_x(rank), edge], [0, y, y], color=style.colour, linewidth=1)
        axes.plot([edge], [y], **get_marker_kwargs(style))
        axes.text(edge + direction * 0.1, y, f"{rank:.2f}", ha=align, va="center_baseline", color=MUTED_COLOUR)
        name_x = edge + direction * (0.18 + measure_text_inches(f"{count:.2f}"))
        axes.text(name_x, y, names[index], ha=align, va="center_baseline")
    for (first, last), bar_row in zip(cliques, bar_rows, strict=True):
        ends = [to_x(ranks.iloc[first]) - 0.03, to_x(ranks.iloc[last]) + 0.03]
        axes.plot(ends, [0.14 + 0.085 * bar_row] * 2, color=TEXT_COLOUR, linewidth=2.6, solid_capstyle="round")
    return figure


def _assign_bar_rows(spans: list[tuple[float, float]], clearance: float) -> list[int]:
    """Assign each of `spans`, sorted by start, to the first row where it is `clearance` from all others."""
    ends: dict[int, float] = {}
    bar_rows = []
    for start, end in spans:
        free_rows = (row for row, occupied in ends.items() if occupied + clearance < start)
        bar_rows.append(next(free_rows, len(ends)))
        ends[bar_rows[-1]] = end
    return bar_rows


def plot_intervals(
    points: pd.DataFrame, scale: ScoreScale, styles: PlotStyles, *, chance: float | None = None, summary_count: int = 0
) -> Figure:
    """Draw a forest plot of `points`, with columns name (of the row), classifier, score, ci_lower and ci_upper.

    Classifiers can share a row. A line separates the last `summary_count` rows.
    """
    rows = list(points["name"].unique())
    row_classifiers = list(points["classifier"].unique()) if (points["name"] != points["classifier"]).any() else []
    legend = {name: get_marker_kwargs(styles[name]) for name in row_classifiers}
    figure, axes = layout.create_row_chart(scale.heading, rows, legend, row_height=0.26 + 0.06 * len(row_classifiers))
    for point in points.itertuples():
        y, style = float(rows.index(point.name)), styles[point.classifier]
        if row_classifiers:
            y += 0.7 * ((row_classifiers.index(point.classifier) + 0.5) / len(row_classifiers) - 0.5)
        lower, score, upper = scale.factor * np.array([point.ci_lower, point.score, point.ci_upper])
        axes.plot([lower, upper], [y] * 2, color=style.colour, linewidth=1.4)
        axes.plot([score], [y], clip_on=False, **get_marker_kwargs(style, 7 if row_classifiers else 9))
    if summary_count:
        axes.axhline(len(rows) - summary_count - 0.5, color=MUTED_COLOUR, linewidth=0.6)
    low, high = points["ci_lower"].min(), points["ci_upper"].max()
    # A distant chance level would compress the intervals.
    if chance is not None and low - (high - low) <= chance <= high + (high - low):
        axes.axvline(scale.factor * chance, color=MUTED_COLOUR, linestyle="--", linewidth=0.9)
        axes.text(scale.factor * chance, -0.6, "chance", ha="center", va="bottom", color=MUTED_COLOUR)
    return figure


def plot_score_vs_time(
    scores: pd.Series, seconds: pd.Series, is_pareto_optimal: pd.Series, y_label: str, styles: PlotStyles
) -> Figure:
    """Plot `scores` against `seconds`, with a step line through the Pareto-optimal classifiers."""
    seconds = seconds.clip(lower=_MIN_SECONDS)
    front = seconds[is_pareto_optimal].sort_values().index
    needs_legend = len(scores) > _MAX_LABELLED_POINTS
    legend = {name: get_marker_kwargs(styles[name]) for name in scores.index} if needs_legend else None
    width, height = (1.6 * FIGURE_WIDTH, 3.4) if needs_legend else (FIGURE_WIDTH, 2.35)
    figure, axes = layout.create_chart(_TIME_LABEL, y_label, legend, width=width, height=height, left=0.7)
    layout.set_log_x_axis(axes, seconds.min() / 2.5, seconds.max() * 2.5)
    padding = max(0.14 * np.ptp(scores), 0.003 * scores.abs().max(), 0.001)
    axes.set_ylim(scores.min() - padding, scores.max() + padding)
    ceiling = next((bound for bound in (1, 100) if scores.max() <= bound), np.inf)
    axes.set_yticks([tick for tick in axes.get_yticks()[1:-1] if tick <= ceiling + 1e-9])
    axes.grid(axis="y")
    steps = [*seconds[front], seconds.max() * 2.5], [*scores[front], scores[front[-1]]]
    axes.plot(*steps, drawstyle="steps-post", color=GRID_COLOUR, linewidth=3)
    for name in scores.index:
        axes.plot([seconds[name]], [scores[name]], **get_marker_kwargs(styles[name], 9))
    points = {name: (seconds[name], scores[name]) for name in [*front, *scores.index]}
    _annotate_points(axes, points, may_skip=needs_legend)
    return figure


def _annotate_points(axes: Axes, points: dict[str, tuple[float, float]], *, may_skip: bool) -> None:
    """Label each of `points` on the side with minimum overlap. With `may_skip`, omit labels that would overlap."""
    dpi = axes.figure.dpi
    centres = {name: axes.transData.transform(point) for name, point in points.items()}
    occupied = [Bbox([centre, centre]).padded(0.05 * dpi) for centre in centres.values()]
    sides = [(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)]

    def count_overlaps(box: Bbox) -> int:
        return box.count_overlaps(occupied) + 3 * (axes.bbox.count_contains(box.corners()) < 4)

    for name, centre in centres.items():
        half = np.array([measure_text_inches(truncate_label(name)) / 2, 0.06]) * dpi
        middles = centre + np.array(sides) * (half + 0.06 * dpi)
        box = min((Bbox([middle - half, middle + half]) for middle in middles), key=count_overlaps)
        if may_skip and count_overlaps(box):
            continue
        occupied.append(box)
        x, y = axes.transData.inverted().transform(box.get_points().mean(axis=0))
        axes.text(x, y, truncate_label(name), ha="center", va="center")


def plot_published_agreement(scores: pd.DataFrame, x_label: str, y_label: str, styles: PlotStyles) -> Figure:
    """Plot measured against published `scores`, with columns published, ours and classifier."""
    figure, axes = layout.create_scatter_chart(scores, x_label, y_label, styles, size=4.5 if len(scores) > 150 else 7)
    axes.axline((scores["ours"].max(),) * 2, slope=1, color=MUTED_COLOUR, linewidth=0.6, zorder=1)
    return figure


def plot_published_differences(points: pd.DataFrame, styles: PlotStyles) -> Figure:
    """Plot `points`, with columns run, classifier and difference (from the published score, in tolerances)."""
    runs = list(points["run"].unique())
    figure, axes = layout.create_row_chart("(Ours − published) / tolerance", runs, row_height=0.19)
    axes.axvspan(-1, 1, color=BAND_COLOUR, linewidth=0, zorder=0)
    for index, (name, cells) in enumerate(points.groupby("classifier")):
        y = cells["run"].map(runs.index) + 0.5 * ((index + 0.5) / points["classifier"].nunique() - 0.5)
        axes.plot(cells["difference"], y, alpha=0.8, **get_marker_kwargs(styles[name], 4.5))
    return figure
