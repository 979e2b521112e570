"""The score against the number of basis functions, selected features or components."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foldrank.core.result_types import Status
from foldrank.metrics.formatting import ScoreScale
from foldrank.preprocessing.registry import SELECTORS
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Figure, Section, Table, TableCell
from foldrank.report.sections.score_lines import build_line_figure, pivot_cells
from foldrank.results.evaluated import TUNED_REPRESENTATION
from foldrank.results.run import DatasetResults, RunResults

_REPRESENTATION_TITLES = {
    "bspline": "B-splines",
    "fourier": "Fourier functions",
    "fpca": "functional principal components",
    "pls": "PLS components",
    "pca": "principal components",
    "kpca": "kernel principal components",
    **dict.fromkeys(SELECTORS, "selected features"),
}
_MAX_EXPANDED_DATASETS, _MAX_LISTED_FEATURES = 10, 6


def get_representation_title(representation: str) -> str:
    """Return the plural noun for what the size of `representation` counts."""
    return _REPRESENTATION_TITLES.get(representation, representation)


def _group_sized_scores(dataset: DatasetResults) -> dict[str, pd.DataFrame]:
    """Return the rows of `scores` that have a size, by title. All selectors share one, and so one chart."""
    if not dataset.scores["size"].count():
        return {}
    rows = dataset.scores[dataset.scores["size"].notna() & (dataset.scores["status"] != Status.SKIPPED)]
    return dict(list(rows.groupby(rows["representation"].map(get_representation_title), sort=False)))


def build_size_subsections(run: RunResults) -> dict[str, Section]:
    """Return the score against the size, for each dataset that has cells with a size."""
    blocks = {name: items for name, dataset in run.datasets.items() if (items := [*_build_size_blocks(dataset)])}
    collapsed = len(blocks) > _MAX_EXPANDED_DATASETS or None
    return {name: Section(name, items, collapsed=collapsed).propagate_subject() for name, items in blocks.items()}


def build_size_section(run: RunResults, subsections: dict[str, Section]) -> Section:
    """Return the section that holds `subsections`, or their blocks if the study has a single dataset."""
    blocks = [block for item in subsections.values() for block in (item.blocks if len(run.datasets) == 1 else [item])]
    title, summary = "Number of features", ""
    if any(run.datasets[name].info.kind == "curves" for name in subsections):
        title = "Basis sizes"
        summary = "A basis represents each curve by the coefficients of a few functions. Its size is their number."
    return Section(title, blocks, summary, hint="Hover over a line to highlight it, and click to pin it.")


def build_best_size_table(dataset: DatasetResults) -> Table | None:
    """Tabulate each classifier's best score over the sizes of each representation of `dataset`."""
    scale, names = dataset.scale, dataset.scores.dropna(subset=["size", "score"])["classifier"].unique()
    columns: Columns = {"Classifier": table_cells.from_classifiers(names)}
    for title, rows in _group_sized_scores(dataset).items():
        if rows["score"].count():
            scores = pivot_cells(rows, "size").reindex(columns=names)
            best = scores.min() if scale.lower_is_better else scores.max()
            columns[f"{scale.heading}, {title}"] = table_cells.from_best_scores(best, scale)
            columns[f"Number of {title}"] = _build_best_size_cells(scores, scale)
    caption = "The maximum over several test scores is optimistically biased, so these scores are not ranked."
    return Table("best sizes", "Best test scores", columns, caption) if len(names) else None


def _build_best_size_cells(scores: pd.DataFrame, scale: ScoreScale) -> list[TableCell]:
    """Return the smallest size with the best score in each column of `scores`, and list the sizes that tie with it."""
    cells = []
    for name in scores:
        sizes = scores.index[[cell.bold for cell in table_cells.from_best_scores(scores[name], scale)]]
        ties = f"tie: {', '.join(map(str, sizes[1:]))}" if len(sizes) <= 3 else f"{len(sizes)} tie"
        cells += table_cells.from_numbers(next(iter(sizes), math.nan), below=ties * (len(sizes) > 1))
    return cells


def _build_size_blocks(dataset: DatasetResults) -> Iterator[Block]:
    scale, note = dataset.scale, "Test score at each size" + ", tuned on all rows" * dataset.info.tuned_once + "."
    for title, rows in _group_sized_scores(dataset).items():
        name, scores = f"{scale.name} by {title}", pivot_cells(rows, "size")
        if len(scores) > 1 and rows["score"].count():
            yield _build_size_figure(dataset, name, title, scores.dropna(axis="columns", how="all"), note)
        statuses = pivot_cells(rows, "size", "status").fillna(table_cells.MISSING_TEXT)
        cells = table_cells.from_best_scores(scores, scale, axis=0, missing=statuses)
        columns = {"Size": scores.index, **table_cells.to_grid(scores, cells)}
        caption = "Bold: each classifier's best score, which is optimistically biased."
        records = (scale.factor * scores).astype(object).fillna(statuses).rename_axis("Size").reset_index()
        table = Table(name, f"{scale.heading} by number of {title}", columns, caption, latex_note=note, records=records)
        table.add_footer("Best size", *_build_best_size_cells(scores, scale))
        yield table
    if tuned := {name: cell for name, cell in dataset.cells.items() if cell.representation == TUNED_REPRESENTATION}:
        counts = [dataset.count_selected_sizes(cell).most_common() for cell in tuned.values()]
        columns = {
            "Classifier": table_cells.from_classifiers(tuned),
            scale.heading: table_cells.from_scores([cell.score for cell in tuned.values()], scale),
            "Selected size (folds)": [
                ", ".join(f"{_format_size(*key)} ({count})" for key, count in row) for row in counts
            ],
        }
        caption = "The size is tuned within each training set. These are the scores that are ranked."
        yield Table("chosen sizes", "Sizes selected by tuning", columns, caption)


def _format_size(representation: str, size: int) -> str:
    """Format `representation` with its `size`, which may be null."""
    return representation if pd.isna(size) else f"{representation} {size}"


def _build_size_figure(dataset: DatasetResults, name: str, title: str, scores: pd.DataFrame, caption: str) -> Figure:
    scale, entries = dataset.scale, dataset.run.classifiers
    estimators = {entries[name]["estimator"] for name in scores}
    levels = {
        name: scale.factor * cell.score
        for name, cell in dataset.cells.items()
        if entries[name]["estimator"] in estimators and not entries[name]["steps"] and name not in scores
    }
    if levels:
        caption += " Horizontal line: the same estimator on all features."
    if (limit := _find_outlier_limit(scale.factor * scores, scale.sign)) is not None:
        caption += " Grey band: off-scale values (see the table)."
    figure = build_line_figure(name, f"number of {title}", scores, scale, caption)
    figure.draw = partial(figure.draw, levels=levels, limit=limit)
    return figure


def _find_outlier_limit(lines: pd.DataFrame, sign: int) -> float | None:
    """Return the axis limit that excludes poor scores, if they would take up more than half of the axis.

    Each column of `lines` may have only one such outlier: several are a trend, which must stay visible.
    """
    signed_scores = (sign * lines).stack().dropna().sort_values()
    values, line_names = signed_scores.to_numpy(), signed_scores.index.get_level_values(1)
    for outlier_count in range(min(len(lines.columns), len(values) // 5), 0, -1):
        inliers = values[outlier_count:]
        is_separated = inliers[0] - values[outlier_count - 1] > np.ptp(inliers) / 2 > 0
        if is_separated and inliers[0] - values[0] > np.ptp(inliers) and line_names[:outlier_count].is_unique:
            return sign * float(inliers[0])
    return None


def build_selection_section(_: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the stability of feature selection across folds, for each classifier with a selector."""
    counts = [[*map("{} ({})".format, row.features, row.counts, strict=True)] for row in rows.itertuples()]
    features = [TableCell(", ".join(items[:_MAX_LISTED_FEATURES]), full_text=", ".join(items)) for items in counts]
    columns: Columns = {
        "Classifier": table_cells.from_classifiers(rows["classifier"]),
        "Features per fold": rows["mean_selected"],
        "In any fold": map(len, counts),
        "In every fold": rows["always_selected"],
        "Stability": table_cells.from_numbers(rows["stability"], 2),
        "Most selected (folds)": features,
    }
    caption = (
        "At the most frequently selected size. Stability (Nogueira et al. 2018) is 1 for identical selections and "
        "about 0 for random ones. Overlapping training sets inflate it."
    )
    return Section("Feature selection", [Table("selection", "Feature selection stability", columns, caption)])
