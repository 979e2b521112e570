"""Figures of a dataset, and of values along its curves. `JsonObject` arguments are entries of its description."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from foldrank.report.figures import layout
from foldrank.report.figures.layout import REFERENCE_LINE, create_chart, get_stroke_kwargs, truncate_label
from foldrank.report.style import BAR_COLOUR, MUTED_COLOUR, PlotStyles
from foldrank.results.schema import JsonObject

_MAX_ANNOTATED_ROWS = 3


def plot_sample_curves(samples: JsonObject, order: str, titles: tuple[str, str], styles: PlotStyles) -> Figure:
    """Plot the derivatives of `order` of the `samples`, styled by class. `titles` label the axes."""
    legend = {name: get_stroke_kwargs(styles[name]) for name in samples["labels"]}
    figure, axes = create_chart(*titles, legend, height=2.1, left=0.85)
    for curve, name in zip(samples["derivatives"][order], samples["labels"], strict=True):
        axes.plot(samples["grid"][: len(curve)], curve, linewidth=0.9, alpha=0.85, **legend[name])
    return figure


def plot_approximations(approximations: JsonObject, basis: str, titles: tuple[str, str], _: PlotStyles) -> Figure:
    """Plot one observed curve and its `approximations` by `basis`, coloured by size."""
    fits = approximations["bases"][basis]
    colours = colormaps["viridis"](np.linspace(0.8, 0.05, len(fits)))
    lines = {f"size {size}": {"color": colour} for size, colour in zip(fits, colours, strict=True)}
    legend = {"observed": {"color": "#cdd2da", "linewidth": 4}, **lines}
    figure, axes = create_chart(*titles, legend, height=2.1, left=0.85)
    for values, keywords in zip([approximations["curve"], *fits.values()], legend.values(), strict=True):
        axes.plot(approximations["grid"], values, **keywords)
    return figure


def plot_along_curve(rows: pd.DataFrame, x_label: str, y_label: str, reference: float, styles: PlotStyles) -> Figure:
    """Plot `rows`, with columns label, position, value and deviation, and a level at `reference`."""
    legend = {label: get_stroke_kwargs(styles[label]) for label in rows["label"].unique()}
    figure, axes = create_chart(x_label, y_label, legend if len(legend) > 1 else None, height=2.1, left=0.85)
    axes.axhline(reference, **REFERENCE_LINE)
    for label, points in rows.groupby("label", sort=False):
        x, y, deviation = points["position"], points["value"], points["deviation"]
        axes.fill_between(x, y - deviation, y + deviation, color=styles[label].colour, alpha=0.2, linewidth=0)
        axes.plot(x, y, **legend[label])
    return figure


def plot_curve_importance(
    segments: pd.DataFrame, means: JsonObject | None, titles: tuple[str, str, str], styles: PlotStyles
) -> Figure:
    """Plot the importance of `segments`, with columns start, end and importance, under the class `means`.

    `titles` label the x axis, the curves and the bars.
    """
    curves = means["classes"] if means else {}
    legend = {name: get_stroke_kwargs(styles[name]) for name in curves}
    figure, axes = create_chart(titles[0], titles[2], legend, left=0.7, right=0.75)
    widths = segments["end"] - segments["start"]
    axes.bar(segments["start"], segments["importance"], widths, align="edge", color=BAR_COLOUR, edgecolor=BAR_COLOUR)
    axes.axhline(0, color=MUTED_COLOUR, linewidth=0.6)
    if means:
        curve_axes = axes.twinx()
        curve_axes.set_ylabel(titles[1])
        curve_axes.spines["right"].set_visible(True)
        for name, values in curves.items():
            curve_axes.plot(means["grid"][: len(values)], values, **legend[name])
    return figure


def plot_depths(points: JsonObject, styles: PlotStyles) -> Figure:
    """Draw the DD-plot of `points`: the depth in one class against the depth in the other."""
    figure, axes = _plot_scatter(points, "Depth in ", styles)
    axes.axline((0, 0), slope=1, color=MUTED_COLOUR, linewidth=0.7, linestyle="--")
    return figure


def plot_decision_regions(points: JsonObject, mesh: pd.Series, styles: PlotStyles) -> Figure:
    """Plot `points` over the predictions in `mesh`, a row of `boundaries`."""
    (figure, axes), x, y = _plot_scatter(points, "", styles), mesh["x"], mesh["y"]
    tints = 0.78 + 0.22 * np.array([to_rgb(style.colour) for style in styles.values()])
    extent, image = (x[0], x[-1], y[0], y[-1]), tints[mesh["prediction"].reshape(len(y), len(x))]
    axes.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none")
    axes.set(xlim=extent[:2], ylim=extent[2:])
    return figure


def _plot_scatter(points: JsonObject, label_prefix: str, styles: PlotStyles) -> tuple[Figure, Axes]:
    x_label, y_label = (label_prefix + truncate_label(name) for name in points["axes"])
    return layout.create_scatter_chart(pd.DataFrame(points, columns=["x", "y", "labels"]), x_label, y_label, styles)


def plot_outlier_distances(rows: pd.DataFrame, styles: PlotStyles) -> Figure:
    """Plot Q against T² for the `rows` of `outliers`, and number the most extreme ones."""
    points = rows[["t2", "q", "truth"]]
    figure, axes = layout.create_scatter_chart(points, "Hotelling's T²", "Q residual", styles, left=0.85)
    axes.axvline(rows["t2_limit"].iloc[0], **REFERENCE_LINE)
    axes.axhline(rows["q_limit"].iloc[0], **REFERENCE_LINE)
    for point in rows.query("excess > 1").nlargest(_MAX_ANNOTATED_ROWS, "excess").itertuples():
        axes.annotate(str(point.row), (point.t2, point.q), (-3, 3), textcoords="offset points", ha="right")
    axes.margins(0.08)
    return figure
