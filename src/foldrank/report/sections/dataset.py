"""The table of all datasets, and the section of each one."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.metrics import METRICS
from foldrank.metrics.formatting import ScoreScale
from foldrank.report import table_cells
from foldrank.report.blocks import Columns, DefinitionList, Notes, Paragraph, Section, Table
from foldrank.report.formatting import ensure_period, group_names, join_names, replace_backticks
from foldrank.report.sections import analyses, class_metrics, data_description, overview, representations, subsets
from foldrank.report.sections.methods import describe_validation
from foldrank.report.sections.tuning import build_tuning_section
from foldrank.report.warnings import describe_imbalance
from foldrank.results.run import DatasetResults, RunResults

_MAX_EXPANDED_DATASETS = 15
_SCHEME_NOTES = {
    "time": "Confidence intervals and tests assume no drift after the tested periods.",
    "leave-out": "Confidence intervals and tests treat the sites as a random sample of sites.",
    "fixed": "Confidence intervals and tests exclude the variance due to the training set.",
}
_SUBSECTIONS: dict[str, Callable[[DatasetResults, pd.DataFrame], Section | None]] = {
    "site_scores": subsets.build_site_section,
    "binary_metrics": class_metrics.build_binary_section,
    "calibration": class_metrics.build_calibration_section,
    "subgroups": subsets.build_subgroup_section,
    "sweep": analyses.build_sweep_section,
    "coefficients": analyses.build_coefficient_section,
    "importance": analyses.build_importance_section,
    "permutation": analyses.build_permutation_section,
    "learning_curve": analyses.build_learning_curve_section,
    "label_noise": analyses.build_label_noise_section,
    "confusion": class_metrics.build_confusion_section,
    "misclassified": data_description.build_misclassified_section,
    "outliers": data_description.build_outlier_section,
    "feature_summary": data_description.build_feature_summary_section,
    "candidates": build_tuning_section,
    "selection_stability": representations.build_selection_section,
    "boundaries": data_description.build_boundaries_section,
    "exhibits": data_description.build_information_section,
}
"""By result table, the function that presents a dataset's rows of it, if there are any."""


def build_datasets_section(run: RunResults, dataset_sections: dict[str, Section]) -> Section:
    """Return a table of the datasets of `run`, followed by their `dataset_sections`."""
    rows = run.tables.datasets.set_index("dataset").loc[list(run.datasets)]
    columns = overview.link_datasets(rows.index, dataset_sections) | {
        "Type": rows["kind"],
        **{name.capitalize(): rows[name] for name in ("rows", "features", "classes")},
        "Smallest class": rows["class_counts"].map(min),
        "Chance level": table_cells.from_scores(rows["baseline"], run.scale),
        "Protocol": rows["protocol"],
    }
    caption = f"Features are counted before encoding. Chance level: {run.scale.label} of the best constant prediction."
    return Section("Datasets", [Table("datasets", "Dataset summary", columns, caption), *dataset_sections.values()])


def build_dataset_section(dataset: DatasetResults, size_section: Section | None) -> Section:
    """Return the metadata, scores, failures and subsections of `dataset`, with a link to its `size_section`."""
    info, dataset_count = dataset.info, len(dataset.run.datasets)
    tables = _build_score_tables(dataset) if dataset.cells else [representations.build_best_size_table(dataset)]
    details = [Section("All metrics", tables[1:]), *filter(None, _build_subsections(dataset))]
    for section in details:
        section.collapsed = dataset_count > 1 or section.collapsed
    reasons = group_names((name, cell.reason) for name, cell in dataset.cells.items() if pd.notna(cell.reason))
    notes = [ensure_period(f"{join_names(names, 30)}: {reason}") for reason, names in reasons]
    blocks = [
        _build_metadata_list(dataset),
        tables[0],
        Paragraph("Scores by number of features", size_section) if size_section and dataset_count > 1 else None,
        _build_failures_table(dataset.scores[dataset.scores["status"] != Status.OK]),
        Notes([*describe_imbalance(dataset.run, [dataset]), *notes]),
        *data_description.build_curve_figures(dataset),
        *details,
    ]
    shape = f"{info.rows:,} rows, {format_count(info.features, 'feature')}"
    if info.kind == "curves":
        shape = f"{info.rows:,} curves of {format_count(info.points, 'point')}"
    collapsed = dataset_count > _MAX_EXPANDED_DATASETS if dataset_count > 1 else None
    return Section(dataset.name, blocks, f"{shape}, {info.classes} classes", collapsed).propagate_subject()


def _build_subsections(dataset: DatasetResults) -> Iterator[Section | None]:
    if dataset.run.provenance.get("suite") and len(dataset.run.datasets) > _MAX_EXPANDED_DATASETS:
        return  # hundreds of figures would take minutes to render
    for table_name, build_section in _SUBSECTIONS.items():
        if len(rows := dataset.get_rows(table_name)):
            yield build_section(dataset, rows)


def promote_subsections(section: Section) -> list[Section]:
    """Split the `section` of a study's only dataset into top-level sections. Collapsed subsections stay within it."""
    promoted = [block for block in section.blocks if isinstance(block, Section) and not block.collapsed]
    remaining = [block for block in section.blocks if block not in promoted]
    return [Section("Dataset", remaining, f"{section.title}: {section.summary}"), *promoted]


def _build_metadata_list(dataset: DatasetResults) -> DefinitionList:
    info = dataset.info
    items = {
        "Source": info.source,
        "Credit": info.credit,
        "Classes": join_names(map("{} ({:,})".format, info.class_labels, info.class_counts, strict=True), 30),
        "Positive class": info.positive,
        "Validation": f"Tested {describe_validation(dataset)}.",
        "Notes": replace_backticks("\n".join(info.notes)),
    }
    return DefinitionList({topic: text for topic, text in items.items() if text})


def _build_metric_columns(dataset: DatasetResults) -> Columns:
    scores = dataset.scores[dataset.scores["headline"]].set_index("classifier").loc[dataset.ranking.ranks.index]
    scales = {name: ScoreScale.from_metric(metric) for name, metric in METRICS.items() if not metric.binary_only}
    return {
        scale.heading: table_cells.from_scores(scores[name], scale)
        for name, scale in (scales | {"group_accuracy": ScoreScale("group accuracy", 1, percent=True)}).items()
        if name != dataset.run.metric.name and scores[name].count()
    }


def _build_score_tables(dataset: DatasetResults) -> Sequence[Table | None]:
    """Return a table of the study's metric with its intervals, and one of all metrics."""
    ranking, run, suffix = dataset.ranking, dataset.run, " (tuned on all rows)" * dataset.info.tuned_once

    def build_table(name: str, columns: Columns, *caption: str) -> Table:
        return overview.build_ranking_table(name, f"Test {name}{suffix}", ranking, columns, [*caption], run)

    metric_columns, averaging = _build_metric_columns(dataset), _describe_averaging(dataset)
    if len(run.datasets) == 1:  # the leaderboard has the intervals
        return [build_table("scores", metric_columns, averaging, *_describe_assumptions(dataset))]
    columns = overview.build_interval_columns(ranking) | overview.build_subset_column(ranking)
    scores = build_table("scores", columns, *overview.describe_intervals(ranking), *_describe_assumptions(dataset))
    metrics = build_table("metrics", metric_columns, averaging)
    metrics.footer.clear()  # the table of scores has it
    return [scores, metrics]


def _describe_assumptions(dataset: DatasetResults) -> Iterator[str]:
    if reason := dataset.ranking.untestable_reason:
        yield f"No confidence intervals or significance tests: {reason}."
    elif dataset.info.scheme in _SCHEME_NOTES:
        yield _SCHEME_NOTES[dataset.info.scheme]


def _describe_averaging(dataset: DatasetResults) -> str:
    info, scores = dataset.info, dataset.scores
    if info.folds * info.repeats == 1:
        return "From a single test set."
    if info.weighted_folds:
        return (
            "AUC and average precision are means over the test folds with several classes, weighted by fold size. "
            "Other metrics are pooled over the folds."
        )
    if info.complete_folds:
        return "Means over the test folds."
    auc_note = "AUC and average precision omit single-class folds."
    if scores["score_kind"].count() and not scores["auc"].count():
        auc_note = "AUC is undefined, because every fold has a single class."
    return (
        "Accuracy and the losses are means over the test folds. Other label-based metrics are pooled over the folds, "
        f"because some folds lack a class. {auc_note}"
    )


def _build_failures_table(failures: pd.DataFrame) -> Table | None:
    if failures.empty:
        return None
    groups = failures.fillna({"reason": ""}).groupby(["classifier", "status", "reason"], sort=False)
    names, statuses, reasons = zip(*(key for key, _ in groups), strict=True)
    columns: Columns = {"Classifier": table_cells.from_classifiers(names), "Status": statuses}
    if failures["size"].count():
        columns["Basis and sizes"] = [_format_representations(rows) for _, rows in groups]
    return Table("failures", "Failed or skipped classifiers", columns | {"Reason": map(replace_backticks, reasons)})


def _format_representations(scores: pd.DataFrame) -> str:
    groups = scores.groupby("representation", sort=False)["size"]
    return "; ".join(f"{name} {', '.join(map(str, sizes.dropna()))}".strip() for name, sizes in groups)
