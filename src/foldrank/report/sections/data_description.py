"""Figures and tables of the data: curves, decision regions, mutual information, features and unusual rows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foldrank.core.text import format_count
from foldrank.preprocessing.registry import SELECTORS
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Figure, Paragraph, Section, Table, TableCell
from foldrank.report.figures import datasets
from foldrank.report.formatting import format_digits, format_rounded
from foldrank.report.sections.representations import get_representation_title
from foldrank.results.prediction_statistics import MIN_ERROR_RATE
from foldrank.results.run import DatasetResults
from foldrank.results.schema import JsonObject

_DERIVATIVE_LABELS = ["Value", "First derivative", "Second derivative", "Third derivative"]
_MIN_SCALE_BITS = 0.1  # the minimum range of the colour scale, so that noise stays pale
_MAX_LISTED_ROWS = 15
_MAX_SUMMARISED_DATASETS = 3  # a benchmark's report would mostly consist of these tables


def get_axis_titles(dataset: DatasetResults) -> tuple[str, str]:
    """Return the x and y titles of the dataset's curves, or defaults."""
    return dataset.info.x_title or "Position along the curve", dataset.info.y_title or _DERIVATIVE_LABELS[0]


def build_curve_figures(dataset: DatasetResults) -> Iterator[Figure]:
    """Yield the figures of sample curves, derivatives, basis approximations and depths. A table has none."""
    description, labels, titles = dataset.description, dataset.info.class_labels, get_axis_titles(dataset)
    channels = [description["samples"], *description.get("other_channels", [])] if "samples" in description else []
    for samples in channels:
        suffix = f", {samples['channel']}" if len(channels) > 1 else ""
        for order in samples["derivatives"]:
            quantity = _DERIVATIVE_LABELS[int(order)]
            title, caption = f"{quantity}s{suffix}", "Computed from the sample curves."
            if order == "0":
                quantity, title = titles[1], f"Sample curves{suffix}"
                caption = _format_sample_caption(samples, dataset.info.points, len(channels))
            draw = partial(datasets.plot_sample_curves, samples, order, (titles[0], quantity))
            yield Figure(title, title, caption, draw, labels)
    for basis in description.get("approximations", {}).get("bases", ()):
        draw = partial(datasets.plot_approximations, description["approximations"], basis, titles)
        caption = "One curve at several basis sizes. For this figure only, the basis is fitted outside the folds."
        yield Figure(f"fit by {basis}", f"Approximation by {get_representation_title(basis)}", caption, draw)
    if depths := description.get("depths"):
        caption = (
            f"The {depths['method']} depth of {len(depths['x']):,} curves in the two largest classes. Separable "
            "classes lie on opposite sides of the diagonal."
        )
        yield Figure("dd-plot", "Depth-depth plot", caption, partial(datasets.plot_depths, depths), labels)


def _format_sample_caption(samples: JsonObject, point_count: int, channel_count: int) -> str:
    curves = samples["derivatives"]["0"]
    caption = f"A stratified random sample of {len(curves)} curves."
    if len({len(curve) for curve in curves}) > 1:
        caption += " Their lengths differ."
    if len(samples["grid"]) < point_count:
        caption += f" Downsampled from {point_count:,} to {len(samples['grid'])} points."
    if samples.get("channels", 1) > channel_count:
        caption += f" First {channel_count} of {samples['channels']} channels."
    return caption


def build_boundaries_section(dataset: DatasetResults, _: pd.DataFrame) -> Section | None:
    """Return each classifier's decision regions, for a dataset with two numeric features."""
    if not (points := dataset.description.get("points")) or not dataset.cells:
        return None
    sample = "all rows" if len(points["x"]) == dataset.info.rows else f"{len(points['x']):,} of the rows"
    figures, caption = [], f"Shading: predictions of the first fold's model. Points: {sample}."
    for mesh in dataset.get_rows("boundaries", *dataset.modal_cells).iloc:
        name, draw = mesh["classifier"], partial(datasets.plot_decision_regions, points, mesh)
        title = f"Decision regions of {name}"
        figures.append(Figure(f"boundary {name}", title, caption, draw, dataset.info.class_labels))
    return Section("Decision boundaries", figures)


def build_information_section(dataset: DatasetResults, _: pd.DataFrame) -> Section | None:
    """Return the mutual information of the features with the class, and their interactions."""
    if not (profile := dataset.description.get("information")):
        return None
    summary = (
        f"Class entropy: {profile['class_entropy']:.2f} bits. Numeric features are discretised into at most "
        f"{profile['bins']} equal-frequency bins, and the mean under permuted labels is subtracted from each estimate. "
        "No classifier uses these values."
    )
    blocks: list[Block] = [Paragraph(" ".join([summary, *profile["shortcuts"]])), *_build_information_tables(profile)]
    has_selectors = any(step in SELECTORS for entry in dataset.run.classifiers.values() for step in entry["steps"])
    return Section("Mutual information", blocks, collapsed=not has_selectors or None)


def _build_information_tables(profile: JsonObject) -> Iterator[Table]:
    numbers, relevance = range(1, len(profile["features"]) + 1), profile["relevance"]

    def build_heatmap(heading_format: str, bits: list[float]) -> Columns:
        cells = table_cells.from_numbers(bits, 2, shade=np.divide(bits, max(np.abs(bits).max(), _MIN_SCALE_BITS)))
        return table_cells.to_grid(map(heading_format.format, numbers), cells, are_classifiers=False)

    columns: Columns = {
        "Feature": map("({}) {}".format, numbers, profile["features"], strict=True),
        "MI": table_cells.from_numbers(relevance, 3),
        "": [TableCell("", bar_fractions=(max(bits, 0) / max(*relevance, _MIN_SCALE_BITS),)) for bits in relevance],
        **build_heatmap("({})", profile["interactions"]),
    }
    caption = (
        "In bits. MI: mutual information with the class. Matrix: interaction information of each pair of features "
        "and the class, positive for synergy and negative for redundancy."
    )
    table = Table("information", "Mutual and interaction information", columns, caption, is_matrix=True)
    for index, row in enumerate(table.rows, -len(numbers)):
        row[index] = TableCell("")  # the diagonal
    yield table
    if len(numbers) > 1:
        columns = {"Eigenvalue": ["Bits"], **build_heatmap("{}", profile["spectrum"])}
        caption = "A large negative eigenvalue indicates a group of redundant features."
        yield Table("spectrum", "Eigenvalues of the interaction matrix", columns, caption, is_matrix=True)
    if synergies := profile["synergies"]:
        bits = table_cells.from_numbers([synergy["bits"] for synergy in synergies], 3)
        names = [" + ".join(synergy["features"]) for synergy in synergies]
        columns = {"Features": names, "Joint MI − sum of MIs (bits)": bits}
        caption = "The largest values among the pairs and triples searched, so they are biased upwards."
        yield Table("synergy", "Strongest feature interactions", columns, caption)


def build_feature_summary_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section | None:
    """Return a table of the features by class, and another by site."""
    if len(dataset.run.datasets) > _MAX_SUMMARISED_DATASETS:
        return None
    groupings = [name for name in rows["grouping"].unique() if name != "all"] or ["class"]
    return Section("Feature summary", [_build_summary_table(rows, grouping) for grouping in groupings])


def _build_summary_table(summary: pd.DataFrame, grouping: str) -> Table:
    records = summary[summary["grouping"].isin(["all", grouping])].drop(columns="dataset")
    titles, strata_keys = [], ["grouping", "stratum"]
    cells: list[TableCell] = []
    for feature, rows in records.groupby("feature", sort=False):
        for level, entries in rows.groupby("level", sort=False, dropna=False):
            titles.append(TableCell(feature if pd.isna(level) else f"{feature} = {level}"))
            cells += map(_summarise_entry, entries.iloc)
        if rows["missing"].any():
            titles.append(TableCell(f"{feature}: missing", muted=True))
            cells += table_cells.from_numbers(rows.drop_duplicates(strata_keys)["missing"])
    headings = [f"{row.stratum} (n = {row.rows:,})" for row in records.drop_duplicates(strata_keys).itertuples()]
    columns = {"Feature": titles, **table_cells.to_grid(headings, cells, are_classifiers=False)}
    caption = "Median (interquartile range), or count (% of non-missing values)."
    return Table(f"features by {grouping}", f"Features by {grouping}", columns, caption, records=records)


def _summarise_entry(entry: pd.Series) -> TableCell:
    if pd.notna(entry["level"]) and (observed := entry["rows"] - entry["missing"]):
        return TableCell(f"{entry['count']:,.0f} ({entry['count'] / observed:.0%})", entry["count"])
    q1, median, q3 = (format_rounded(entry[name], 4) for name in ("q1", "median", "q3"))
    return table_cells.from_values(entry["median"], lambda _: f"{median} ({q1} to {q3})")[0]


def build_outlier_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section | None:
    """Return the curves whose distances in `rows` exceed a limit."""
    if (outliers := rows[rows["excess"] > 1].sort_values("excess", ascending=False)).empty:
        return None
    draw = partial(datasets.plot_outlier_distances, rows)
    caption = "Dotted lines: limits. Labels: rows."
    figure = Figure("outliers", "Hotelling's T² and Q", caption, draw, dataset.info.class_labels)
    caption = (
        f"Hotelling's T² is the distance within {format_count(rows['components'].iloc[0], 'principal component')}, and "
        "Q the squared residual. Limits: 1% family-wise error rate, assuming normality. No curve was removed."
    )
    headings = {"t2": "T²", "t2_limit": "T² limit", "q": "Q", "q_limit": "Q limit"}
    table = _build_row_table("outliers", "Outlying curves", outliers, headings, caption)
    return Section("Outliers", [figure, table] if len(dataset.run.datasets) <= _MAX_SUMMARISED_DATASETS else [table])


def build_misclassified_section(_: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the `rows` that nearly every classifier misclassifies."""
    headings = {"prediction": "Predicted", "error_rate": "Error rate", "probability": "Probability of true class"}
    caption = (
        f"Error rate of at least {MIN_ERROR_RATE:.0%} over all classifiers and repeats. Check these labels, but "
        "keep the rows: removing them would inflate the scores."
    )
    table = _build_row_table("misclassified", "Consistently misclassified rows", rows, headings, caption)
    return Section("Misclassified rows", [table])


def _build_row_table(name: str, title: str, rows: pd.DataFrame, headings: dict[str, str], caption: str) -> Table:
    shown = rows.head(_MAX_LISTED_ROWS)
    columns: Columns = {"Row": [TableCell(str(row), row) for row in shown["row"]], "True class": shown["truth"]}
    for heading, values in shown[list(headings)].rename(columns=headings).items():
        columns[heading] = table_cells.from_values(values, format_digits) if values.dtype.kind == "f" else values
    caption += " Row numbers start at 0."
    caption += f" Top {len(shown)} of {len(rows):,}; the CSV has all." * (len(shown) < len(rows))
    return Table(name, title, columns, caption, records=rows.drop(columns="dataset"))
