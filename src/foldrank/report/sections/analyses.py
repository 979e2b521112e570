"""The optional analyses: importance, coefficients, the permutation test, learning curves, label noise and sweeps."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Figure, Paragraph, Section, Table
from foldrank.report.figures import datasets, performance
from foldrank.report.formatting import format_digits, format_p_clause
from foldrank.report.sections.data_description import get_axis_titles
from foldrank.report.sections.score_lines import build_line_blocks, pivot_cells
from foldrank.results.run import DatasetResults, RunResults

_MAX_PLOTTED_FEATURES, _MAX_IMPORTANCE_CHANNELS = 15, 6
_MAX_LISTED_TERMS, _MAX_COEFFICIENT_CHANNELS = 40, 3
_COEFFICIENT_HEADINGS = {
    "coefficient": "Coefficient",
    "deviation": "SD",
    "standardised": "Standardised",
    "odds_ratio": "Odds ratio",
    "vip": "VIP",
}
_VIP_NOTE = "VIP: variable importance in projection (above average if over 1)."
_SWEEP_NOTE = "Other hyperparameters are tuned. These scores are not ranked; the best is optimistically biased."


def _sort_by_rank(dataset: DatasetResults, rows: pd.DataFrame) -> pd.DataFrame:
    ranks = {name: rank for rank, name in enumerate(dataset.cells)}
    return rows.sort_values("classifier", key=lambda names: names.map(ranks), kind="stable")


def _select_records(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=["dataset", "representation", "size"]).dropna(axis="columns", how="all")


def build_importance_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the best classifier's importances as figures, and every classifier's as a table."""
    scale, keys = dataset.scale, ["channel", "feature"] if rows["channel"].nunique() > 1 else ["feature"]
    values = pivot_cells(_sort_by_rank(dataset, rows).fillna({"channel": ""}), keys, "importance")
    values = values.sort_values(best := values.columns[0], ascending=False, kind="stable")
    quantity = f"{'Increase' if scale.lower_is_better else 'Decrease'} in {scale.name}" + " (points)" * scale.percent
    best_rows = rows[rows["classifier"] == best].sort_values("importance", ascending=False, kind="stable")
    best_rows[["importance", "deviation"]] *= scale.factor
    blocks: list[Block] = []
    if len(top := best_rows[best_rows["start"].isna()].head(_MAX_PLOTTED_FEATURES)):
        caption = f"Mean and standard deviation over the test folds, for the top {len(top)} features."
        draw = partial(performance.plot_importance_bars, top, quantity)
        blocks.append(Figure("importance", f"Permutation importance for {best}", caption, draw))
    means = dataset.description.get("means", {})
    segments = best_rows.dropna(subset="start").fillna({"channel": next(iter(means), "")})
    channels, titles = segments.groupby("channel", sort=False), (*get_axis_titles(dataset), quantity)
    for channel, segments in list(channels)[:_MAX_IMPORTANCE_CHANNELS]:
        suffix = f", {channel}" if len(channels) > 1 else ""
        name, title = f"importance along the curves{suffix}", f"Segment importance for {best}{suffix}"
        caption = "Bars: loss in test score after refitting without the segment. Lines: class means."
        draw = partial(datasets.plot_curve_importance, segments, means.get(channel), titles)
        blocks.append(Figure(name, title, caption, draw, dataset.info.class_labels))
    shades = 0.7 * values / (values.abs().max(axis=None) or 1)
    columns: Columns = {key.capitalize(): values.index.get_level_values(key) for key in keys}
    columns |= table_cells.to_grid(values, table_cells.from_scores(values, scale.add_decimal(), shade=shades))
    caption = "Correlated features share their importance, and may all appear unimportant. Importance is not causal."
    title, records = f"{quantity} by feature", _select_records(rows)
    blocks.append(Table("importance", title, columns, caption, key_column_count=len(keys), records=records))
    return Section("Feature importance", blocks)


def build_coefficient_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return each linear classifier's coefficients: a figure along the curves, and a table of the other features."""
    blocks: list[Block] = []
    for name, terms in _sort_by_rank(dataset, rows).groupby("classifier", sort=False):
        label, reference = terms[["label", "reference"]].fillna("the rest").iloc[0]
        contrast = f"{label if dataset.info.classes == 2 else 'each class'} versus {reference}"
        change = f"Change in the {'log-odds' if terms['odds_ratio'].count() else 'score'} of {contrast} per unit"
        if dataset.run.classifiers[name]["estimator"] == "plsda" and not terms["vip"].count():
            blocks.append(Paragraph(f"{name} has no VIP scores, because its features are transformed."))
        blocks += _build_coefficient_figures(dataset, name, terms.dropna(subset="position"), change)
        if len(columns := terms[terms["position"].isna()]):
            blocks.append(_build_coefficient_table(name, columns, change))
    return Section("Coefficients", blocks, "Linear classifiers only")


def _build_coefficient_figures(
    dataset: DatasetResults, name: str, points: pd.DataFrame, change: str
) -> Iterator[Figure]:
    channels, labels = points.groupby("channel", sort=False), dataset.info.class_labels
    x_label, _ = get_axis_titles(dataset)
    for channel, rows in list(channels)[:_MAX_COEFFICIENT_CHANNELS]:
        subject = name + f", {channel}" * (len(channels) > 1)
        caption = f"{change} at each point, after any non-linear step such as SNV. Mean ± SD over the folds."
        draw = partial(datasets.plot_along_curve, rows.assign(value=rows["coefficient"]), x_label, "Coefficient", 0)
        yield Figure(f"coefficients {subject}", f"Coefficients of {subject}", caption, draw, labels)
        if rows["vip"].count():
            line = rows.assign(value=rows["vip"], deviation=0).drop_duplicates("position")  # all classes share it
            caption = f"Mean over the folds that used the raw curves. {_VIP_NOTE}"
            draw = partial(datasets.plot_along_curve, line, x_label, "VIP", 1)
            yield Figure(f"vip {subject}", f"VIP of {subject}", caption, draw, labels)


def _build_coefficient_table(name: str, terms: pd.DataFrame, change: str) -> Table:
    shown = terms.iloc[np.sort(np.argsort(-terms["standardised"].abs().to_numpy())[:_MAX_LISTED_TERMS])]
    keys: Columns = {"Feature": shown["feature"] + (" (vs " + shown["reference_level"].astype("str") + ")").fillna("")}
    if terms["label"].nunique() > 1:
        keys["Class"] = shown["label"]
    columns = keys | {
        heading: table_cells.from_values(shown[column], partial(format_digits, digits=3 + (column == "odds_ratio")))
        for column, heading in _COEFFICIENT_HEADINGS.items()
        if terms[column].count()
    }
    caption = f"{change} of the feature (Standardised: per standard deviation)."
    caption += " Mean and SD over the folds; the SD is not a standard error."
    caption += f" {_VIP_NOTE}" * ("VIP" in columns)
    caption += f" Largest {len(shown)} of {len(terms):,}; the CSV has all." * (len(shown) < len(terms))
    title, records = f"Coefficients of {name}", _select_records(terms)
    return Table(f"coefficients {name}", title, columns, caption, records=records, key_column_count=len(keys))


def build_permutation_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the permutation test of each classifier, and the null distribution of the best one."""
    rows, scale = _sort_by_rank(dataset, rows), dataset.scale
    name, score, p_value, null_scores = rows.iloc[0][["classifier", "score", "p", "null_scores"]]
    null_scores = scale.factor * null_scores[~np.isnan(null_scores)]
    draw = partial(performance.plot_null_distribution, null_scores, scale.factor * score, name, scale.heading)
    caption = "Bars: test scores with permuted labels, tuning included. Line: the observed score."
    figure = Figure("permutation", f"Null distribution for {name}", caption, draw)
    columns: Columns = {
        "Classifier": table_cells.from_classifiers(rows["classifier"]),
        scale.heading: table_cells.from_scores(rows["score"], scale),
        "Null mean": table_cells.from_scores([pd.Series(scores).mean() for scores in rows["null_scores"]], scale),
        "Permutations": rows["permutations"],
        "p": table_cells.from_p_values(rows["p"]),
    }
    caption = (
        "Null hypothesis: the class is independent of the features. p is at least 1 / (permutations + 1), and is not "
        "adjusted for multiple comparisons."
    )
    table = Table("permutation", "Permutation test", columns, caption)
    return Section("Permutation test", [figure, table], f"{format_p_clause(p_value)} for {name}")


def build_learning_curve_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the score against the number of training rows."""
    scores, deviations = (pivot_cells(_sort_by_rank(dataset, rows), "rows", name) for name in ("score", "deviation"))
    caption = f"Test score by training set size. Band: standard deviation of {scores.columns[0]} over the folds."
    figure, table = build_line_blocks("learning curve", "training rows", scores, dataset.scale, caption)
    figure.draw = partial(figure.draw, bands=dataset.scale.factor * deviations.iloc[:, :1])
    return Section("Learning curve", [figure, table])


def build_label_noise_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the test score at each rate of flipped training labels."""
    scores = pivot_cells(_sort_by_rank(dataset, rows), "rate").rename(index="{:.0%}".format)
    caption = "Training and tuning labels are flipped at random to another class. Test labels are unchanged."
    return Section("Label noise", build_line_blocks("label noise", "noise rate", scores, dataset.scale, caption))


def build_sweep_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return one dataset's test score at each swept value."""
    return _build_sweeps(dataset.run, rows, f"Test score at each value. {_SWEEP_NOTE}")


def build_mean_sweep_section(run: RunResults) -> Section:
    """Return the mean score over the datasets at each swept value. It is empty for a single dataset."""
    rows = run.tables.sweep_means.query("datasets > 1")
    counts = " or ".join(map(str, sorted(set(rows["datasets"]))))
    caption = f"Mean test score over the {counts} datasets with a score at every value. {_SWEEP_NOTE}"
    return _build_sweeps(run, rows, caption)


def _build_sweeps(run: RunResults, rows: pd.DataFrame, caption: str) -> Section:
    """Return a figure and a table per parameter. Classifiers that sweep the same values share them."""
    sweeps: dict[tuple[str, tuple[str, ...]], dict[str, pd.Series]] = defaultdict(dict)
    for (name, parameter), points in rows.groupby(["classifier", "parameter"], sort=False):
        values = tuple(dict.fromkeys(run.classifiers[name]["sweep"][parameter]))
        sweeps[parameter, values][name] = points.groupby("value")["score"].first().reindex(values)
    blocks: list[Block] = []
    for (parameter, _), scores in sweeps.items():
        blocks += build_line_blocks(f"sweep {parameter}", parameter, pd.DataFrame(scores), run.scale, caption)
    return Section("Parameter sweep", blocks)
