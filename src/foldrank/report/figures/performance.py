"""Figures of performance: score curves, ROC and calibration curves, importances and null distributions."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from foldrank.core.array_types import Floats
from foldrank.report.figures import layout
from foldrank.report.figures.layout import REFERENCE_LINE, create_chart, get_stroke_kwargs, truncate_label
from foldrank.report.style import BAND_COLOUR, BAR_COLOUR, MUTED_COLOUR, TEXT_COLOUR, PlotStyles


def plot_score_lines(
    scores: pd.DataFrame,
    x_label: str,
    y_label: str,
    styles: PlotStyles,
    *,
    levels: dict[str, float] | None = None,
    bands: pd.DataFrame | None = None,
    limit: float | None = None,
) -> Figure:
    """Plot one line per classifier. report.js finds the lines by their `gid`.

    Parameters
    ----------
    scores : DataFrame
        One column per classifier, indexed by x. Texts are spaced evenly. NaN breaks a line.
    x_label, y_label : str
        Axis labels.
    styles : PlotStyles
        Style of each classifier.
    levels : dict of str to float, optional
        Scores of classifiers to draw as horizontal lines.
    bands : DataFrame, optional
        Half-widths of error bands, for some of the columns.
    limit : float, optional
        Outliers beyond this score are drawn in a strip at that end of the axis.

    Returns
    -------
    Figure
    """
    legend = {name: layout.get_line_kwargs(styles[name]) for name in scores}
    level_kwargs = {name: get_stroke_kwargs(replace(styles[name], linestyle=":")) for name in levels or {}}
    height = 3.0 if len(scores) > 10 else 2.35
    figure, axes = create_chart(x_label, y_label, legend | level_kwargs, height=height, left=0.72)
    for name, level in (levels or {}).items():
        axes.axhline(level, **level_kwargs[name])
    has_text_index = scores.index.inferred_type == "string"
    x = np.arange(len(scores)) if has_text_index else scores.index.to_numpy(dtype=float)
    for name, extent in () if bands is None else bands.items():
        ends = scores[name] - extent, scores[name] + extent
        axes.fill_between(x, *ends, color=styles[name].colour, alpha=0.15, linewidth=0)
    plotted = scores if limit is None else _clip_outliers(axes, scores, limit)
    legend_artist = figure.legends[0]
    for index, name in enumerate(scores):
        y = plotted[name].to_numpy()
        axes.plot(x, y, linewidth=1, gid=f"line-{index}", **get_stroke_kwargs(styles[name]))
        axes.plot(x, y, gid=f"points-{index}", **layout.get_marker_kwargs(styles[name], 5.5))
        legend_artist.get_texts()[index].set_gid(f"name-{index}")
        legend_artist.get_lines()[index].set_gid(f"key-{index}")
    if has_text_index:
        labels = [truncate_label(text) for text in scores.index]
        label_width = max(map(layout.measure_text_inches, labels)) + 0.06
        step = 1 + int(len(labels) * label_width / (layout.FIGURE_WIDTH - 0.6))
        axes.set_xticks(x[::step], labels[::step])
        axes.set_xlim(-0.4, len(x) - 0.6)
    elif x[-1] > 25 * x[0] and np.diff(x).max() > 4 * np.diff(x).min():
        layout.set_log_x_axis(axes, x[0] / 1.15, x[-1] * 1.15)
    elif len(x) > 1 and np.diff(x).min() > np.ptp(x) / 15:
        axes.set_xticks(x)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    return figure


def _clip_outliers(axes: Axes, scores: pd.DataFrame, limit: float) -> pd.DataFrame:
    """Add a strip beyond `limit` to the y axis, and return `scores` with the outliers moved into it."""
    low, high = scores.min(axis=None), scores.max(axis=None)
    inward = 1 if (scores < limit).sum(axis=None) < (scores > limit).sum(axis=None) else -1
    far = high if inward > 0 else low
    edge, middle, end = (limit - fraction * (far - limit) for fraction in (0.04, 0.1, 0.16))
    axes.set_ylim(*sorted([end, far + 0.05 * (far - limit)]))
    axes.axhspan(edge, end, color=BAND_COLOUR, linewidth=0, zorder=0)
    bottom, top = axes.get_ylim()
    ticks = [tick for tick in axes.get_yticks() if bottom <= tick <= top and inward * (tick - edge) > 0]
    axes.set_yticks([*ticks, middle], [*(f"{tick:g}" for tick in ticks), "lower" if inward > 0 else "higher"])
    return scores.mask(inward * (scores - limit) < -1e-9, middle)


def plot_roc_curves(rows: pd.DataFrame, positive: str, styles: PlotStyles) -> Figure:
    """Plot the ROC curves in the `rows` of `binary_curves`, for the class `positive`."""
    figure, axes = _plot_curves(rows, "False positive rate", "True positive rate", (0, 1), styles)
    axes.text(1, 0.02, f"positive class: {truncate_label(positive)}", ha="right", color=MUTED_COLOUR)
    return figure


def plot_precision_recall(rows: pd.DataFrame, styles: PlotStyles) -> Figure:
    """Plot the precision-recall curves in `rows`, with a reference line at the prevalence."""
    return _plot_curves(rows, "Recall (sensitivity)", "Precision (PPV)", (rows["prevalence"].iloc[0],) * 2, styles)[0]


def plot_calibration_curves(rows: pd.DataFrame, positive: str, styles: PlotStyles) -> Figure:
    """Plot the calibration curves in `rows`, for the class `positive`."""
    x_label = f"Predicted probability of {truncate_label(positive)}"
    figure, axes = _plot_curves(rows, x_label, "Observed proportion", (0, 1), styles)
    for line in axes.lines:
        line.set_markevery(None)
    extent = min(1.02, 1.1 * np.hstack([*rows["x"], *rows["y"]]).max() + 0.01)
    axes.set(xlim=(-0.01 * extent, extent), ylim=(-0.02 * extent, extent))
    return figure


def _plot_curves(
    rows: pd.DataFrame, x_label: str, y_label: str, reference: tuple[float, float], styles: PlotStyles
) -> tuple[Figure, Axes]:
    """Plot `rows` in the unit square. `reference` has the heights of a dotted line at x = 0 and x = 1."""
    legend = {name: layout.get_line_kwargs(styles[name]) for name in rows["classifier"]}
    figure, axes = create_chart(x_label, y_label, legend)
    axes.plot([0, 1], reference, **REFERENCE_LINE)
    for index, (name, x, y) in enumerate(rows[["classifier", "x", "y"]].to_numpy()):
        axes.plot(x, y, markevery=(0.05 + 0.3 * index / len(rows), 0.3), zorder=3 - index / 100, **legend[name])
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
    return figure, axes


def plot_decision_curves(rows: pd.DataFrame, treat_all: pd.Series, styles: PlotStyles) -> Figure:
    """Plot the net benefit in `rows` against the threshold, with those of treating all rows and none."""
    legend = {name: get_stroke_kwargs(styles[name]) for name in rows["classifier"]}
    references = {"treat all": REFERENCE_LINE | {"linestyle": "--"}, "treat none": REFERENCE_LINE}
    figure, axes = create_chart("Threshold probability", "Net benefit", legend | references, left=0.72)
    axes.plot(treat_all["x"], treat_all["y"], **references["treat all"])
    axes.axhline(0, **references["treat none"])
    for index, (name, x, y) in enumerate(rows[["classifier", "x", "y"]].to_numpy()):
        axes.plot(x, y, zorder=3 - index / 100, **legend[name])
    # With a rare outcome, no classifier has a benefit at a high threshold.
    last_useful = np.hstack(rows["x"].tolist())[np.hstack(rows["y"].tolist()) > 0].max(initial=0)
    axes.set(xlim=(0, min(1, last_useful + 0.1)), ylim=np.array([-0.2, 1.05]) * treat_all["prevalence"])
    return figure


def plot_importance_bars(rows: pd.DataFrame, x_label: str, styles: PlotStyles) -> Figure:
    """Plot one classifier's `rows` of `importance` as horizontal bars with error bars."""
    figure, axes = layout.create_row_chart(x_label, list(rows["feature"]))
    indices = np.arange(len(rows))
    axes.barh(indices, rows["importance"], 0.65, color=styles[rows["classifier"].iloc[0]].colour, alpha=0.75)
    ends = rows["importance"] - rows["deviation"], rows["importance"] + rows["deviation"]
    axes.hlines(indices, *ends, color=TEXT_COLOUR, linewidth=0.8)
    axes.axvline(0, color=MUTED_COLOUR, linewidth=0.6)
    return figure


def plot_null_distribution(null_scores: Floats, score: float, name: str, x_label: str, styles: PlotStyles) -> Figure:
    """Plot a histogram of `null_scores`, with a line at the observed `score` of the classifier `name`."""
    figure, axes = create_chart(x_label, "Permutations", height=1.7)
    axes.hist(null_scores, int(np.clip(len(np.unique(null_scores)) // 3, 1, 20)), color=BAR_COLOUR)
    axes.axvline(score, color=styles[name].colour, linewidth=1.8)
    axes.locator_params(axis="y", integer=True)
    return figure
