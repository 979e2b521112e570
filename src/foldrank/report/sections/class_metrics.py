"""Confusion matrices, scores by class, and the metrics and curves of binary classification."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foldrank.metrics import METRICS
from foldrank.metrics.formatting import ScoreScale
from foldrank.report import table_cells
from foldrank.report.blocks import Columns, Figure, Section, Table
from foldrank.report.figures import performance
from foldrank.report.formatting import format_rounded
from foldrank.report.sections.methods import describe_threshold_rule
from foldrank.report.sections.score_lines import pivot_cells
from foldrank.results.prediction_statistics import CALIBRATED_RANGE
from foldrank.results.run import DatasetResults
from foldrank.results.schema import CALIBRATION_COLUMNS, INTERVAL_COLUMNS, WITHIN_SITES_COLUMNS

_MAX_MATRIX_CLASSES, _MAX_LISTED_ERRORS, _MAX_HEADING_LENGTH = 15, 8, 10
_MAX_PLOTTED_CURVES = 8
_MAX_DETAILED_DATASETS = 15  # beyond this each dataset gets one figure, to limit the size of the page
_BINARY_SCALES = {
    **{name: ScoreScale.from_metric(METRICS[name]) for name in ("auc", "sensitivity", "specificity")},
    **{name: ScoreScale(name.upper(), 1, percent=True) for name in ("ppv", "npv")},
}


def build_confusion_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return each classifier's confusion matrix and F1 by class, best classifier first."""
    labels, scores = dataset.info.class_labels, dataset.get_rows("classes", *dataset.cells.values())
    caption = f"Counts over all test folds{' and repeats' if dataset.info.repeats > 1 else ''}."
    is_small = len(labels) <= _MAX_MATRIX_CLASSES
    confusion = _build_confusion_table(rows, labels, caption) if is_small else _build_top_errors_table(rows, caption)
    f1 = pivot_cells(scores, "label", "f1").reindex(labels)
    columns = {"Class": labels, **table_cells.to_grid(f1, table_cells.from_numbers(f1, 2, shade=0.7 * (f1 - 1)))}
    hint = "Stronger shading is worse. The CSV adds precision and recall."
    records = scores[["classifier", "label", "precision", "recall", "f1", "support"]]
    caption = "Harmonic mean of precision and recall."
    table = Table("classes", "F1 by class", columns, caption, hint=hint, records=records)
    return Section("Confusion matrices", [confusion, table])


def _build_confusion_table(confusion: pd.DataFrame, labels: list[str], caption: str) -> Table:
    headings = titles = labels
    if max(map(len, labels)) > _MAX_HEADING_LENGTH:
        headings = [f"({number})" for number in range(1, len(labels) + 1)]
        titles = [f"{number} {label}" for number, label in zip(headings, labels, strict=True)]
    indices, names = confusion["classifier"].factorize()
    counts = np.zeros((len(names), len(labels), len(labels)))
    counts[indices, *(confusion[key].map(labels.index) for key in ("truth", "prediction"))] = confusion["rows"]
    shades = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1) * (2 * np.eye(len(labels)) - 1)

    def build_grid(index: int | slice) -> Columns:
        cells = table_cells.from_counts(counts[index], shade=shades[index])
        return table_cells.to_grid(headings, cells, are_classifiers=False)

    panels = [Table("", name, {"": titles, **build_grid(index)}, is_matrix=True) for index, name in enumerate(names)]
    columns = {"Classifier": names.repeat(len(labels)), "True class": titles * len(names), **build_grid(slice(None))}
    caption += " Rows: true class. Columns: predicted class."
    return Table("confusion", "Confusion matrices", columns, caption, panels=panels, key_column_count=2)


def _build_top_errors_table(confusion: pd.DataFrame, caption: str) -> Table:
    headings = {"classifier": "Classifier", "truth": "True class", "prediction": "Predicted", "rows": "Rows"}
    records = confusion[list(headings)].rename(columns=headings)
    errors = records[confusion["truth"] != confusion["prediction"]]
    groups = errors.groupby("Classifier", sort=False)["Rows"]
    top = errors.loc[groups.nlargest(_MAX_LISTED_ERRORS).index.get_level_values(-1)]
    columns = {**top, "Classifier": table_cells.from_classifiers(top["Classifier"])}
    caption += " The CSV has the full confusion matrices."
    return Table("confusion", "Most frequent errors", columns, caption, key_column_count=3, records=records)


def build_binary_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the metrics of binary classification, and the ROC and precision-recall curves."""
    names, noun = list(dataset.cells), dataset.ranking.site_noun
    columns: Columns = {"Classifier": table_cells.from_classifiers(names)}
    records, estimands = pd.DataFrame({"Classifier": names}), ["", f" at these {noun}s"] if noun else [""]
    suffixes = ["", *(f" 95% CI {bound}{estimand}" for estimand in estimands for bound in ("lower", "upper"))]
    for metric, scale in _BINARY_SCALES.items():
        values = rows.loc[rows["metric"] == metric, ["score", *INTERVAL_COLUMNS, *WITHIN_SITES_COLUMNS * bool(noun)]]
        if values["score"].count():
            columns[scale.heading] = table_cells.from_estimates(values, scale)
            records[[scale.heading + suffix for suffix in suffixes]] = scale.factor * values.to_numpy()
    interval_note = f", first at a new {noun} and then at these {noun}s" if noun else ""
    threshold_note = "Each classifier uses its default decision threshold."
    if rule := describe_threshold_rule(dataset.info):
        folds = dataset.get_rows("folds", *dataset.cells.values())
        thresholds = folds.groupby("classifier", sort=False)["threshold"].agg(["median", "min", "max"])
        texts = thresholds.map(format_rounded)
        ranges = (texts["min"] + " to " + texts["max"]).where(thresholds["min"] < thresholds["max"], "")
        columns["Threshold"] = table_cells.from_values(thresholds["median"], format_rounded, below=ranges)
        records["Threshold"] = thresholds["median"].to_numpy()
        threshold_note = f"The threshold (median and range over the folds) was {rule}."
    caption = (
        f"With 95% confidence intervals{interval_note}. {threshold_note} Positive and negative predictive values (PPV, "
        f"NPV) are pooled over the folds, at a prevalence of {rows['prevalence'].iloc[0]:.1%}. Sensitivity and "
        "specificity are those of the models fitted here: other training data would shift the decision threshold."
    )
    table = Table("binary metrics", "Binary classification metrics", columns, caption, records=records)
    summary = f"Positive class: {dataset.info.positive}"
    return Section("Sensitivity and specificity", [table, *_build_roc_figures(dataset)], summary)


def build_calibration_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section:
    """Return the calibration and net benefit of the classifiers that give probabilities of two classes."""
    columns: Columns = {"Classifier": table_cells.from_classifiers(rows["classifier"])}
    for heading, names in zip(["Slope", "Intercept", "O/E"], CALIBRATION_COLUMNS.values(), strict=True):
        columns[heading] = table_cells.from_estimates(rows[names], ScoreScale(heading, 2))
    columns["Miscalibrated"] = table_cells.from_flags(rows["miscalibrated"], "not significantly")
    caption = (
        "With 95% confidence intervals. Perfect calibration: slope 1, intercept 0, observed/expected (O/E) 1. "
        "A slope below 1 means overconfidence. Miscalibrated: the interval of the slope or of O/E lies entirely "
        "outside {} to {}.".format(*CALIBRATED_RANGE)
    )
    records = rows.drop(columns=["dataset", "representation", "size"])
    table = Table("calibration", "Calibration slope and intercept", columns, caption, records=records)
    return Section("Calibration", [table, *_build_calibration_figures(dataset)])


def _select_curves(dataset: DatasetResults) -> tuple[dict[str, pd.DataFrame], str]:
    """Return the best classifiers' rows of `binary_curves` by curve, and a note if any classifier is omitted."""
    rows = dataset.get_rows("binary_curves")
    names = rows["classifier"].unique()
    note = f" Best {_MAX_PLOTTED_CURVES} of {len(names)} classifiers." * (len(names) > _MAX_PLOTTED_CURVES)
    if len(dataset.run.datasets) > _MAX_DETAILED_DATASETS:
        rows = rows[rows["curve"] == "roc"]
    return dict(list(rows[rows["classifier"].isin(names[:_MAX_PLOTTED_CURVES])].groupby("curve"))), note


def _build_roc_figures(dataset: DatasetResults) -> Iterator[Figure]:
    (curves, note), info = _select_curves(dataset), dataset.info
    if "roc" not in curves:
        return
    fold_count = curves["roc"]["folds"].iloc[0]
    source = f"Mean over {fold_count} test folds." if info.folds * info.repeats > 1 else "From the test set."
    caption = f"{source} Dotted line: chance level.{note}"
    yield Figure("roc", "ROC curves", caption, partial(performance.plot_roc_curves, curves["roc"], str(info.positive)))
    if "precision_recall" in curves:
        draw = partial(performance.plot_precision_recall, curves["precision_recall"])
        yield Figure("precision-recall", "Precision-recall curves", caption, draw)


def _build_calibration_figures(dataset: DatasetResults) -> Iterator[Figure]:
    curves, note = _select_curves(dataset)
    if "calibration" not in curves:
        return
    caption = f"Test predictions in equal-frequency bins. Dotted line: perfect calibration.{note}"
    draw = partial(performance.plot_calibration_curves, curves["calibration"], str(dataset.info.positive))
    yield Figure("calibration", "Calibration curves", caption, draw)
    caption = (
        "Net benefit: (true positives − false positives × threshold odds) / rows. A classifier is useful where it lies "
        f"above both grey lines.{note}"
    )
    draw = partial(performance.plot_decision_curves, curves["net_benefit"], curves["treat_all"].iloc[0])
    yield Figure("decision curve", "Decision curves", caption, draw)
