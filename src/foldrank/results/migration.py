"""In-memory migration of results in older formats. No stored value is lost."""

import numpy as np
import pandas as pd

from foldrank.core.result_types import Status
from foldrank.metrics import METRICS
from foldrank.metrics.fold_scoring import compute_metrics
from foldrank.results.run import RunResults
from foldrank.results.schema import FORMAT_VERSION, MEASURED_TABLES, TABLES, DatasetRow, JsonObject
from foldrank.results.statistics import compute_statistics
from foldrank.results.tables import SCHEMAS, Results, build_result_table, to_frame

type Tables = dict[str, pd.DataFrame]

_FORMAT_2_TABLES = {"budgets", "importance", "permutation", "learning_curve", "published"}
_FORMAT_3_TABLES = {"coefficients", "label_noise", "sweep", "feature_summary", "outliers", "subgroup_rows", "notes"}
REQUIRED_TABLES = {
    1: MEASURED_TABLES.keys() - _FORMAT_3_TABLES - _FORMAT_2_TABLES,
    2: MEASURED_TABLES.keys() - _FORMAT_3_TABLES,
    FORMAT_VERSION: set(TABLES),
}
"""By format version, the tables without which a run cannot be opened."""

_POOLED_METRICS = ["balanced_accuracy", "f1_macro", "f1_weighted", "kappa", "mcc", "auc", "log_loss"]


def migrate_results(provenance: JsonObject, tables: Tables) -> Results:
    """Convert `provenance` and `tables` of format 1 or 2 to the current format, computing their statistics."""
    if is_format_1 := provenance["format"] == 1:
        provenance = _convert_format_1_provenance(provenance, tables)
        tables["scores"] = tables["scores"].rename(columns={name: f"pooled_{name}" for name in _POOLED_METRICS})
        tables["datasets"] = _convert_format_1_datasets(tables["datasets"])
        if "replication" in tables:
            tables["replication"]["thesis"] = True
    is_thesis = "replication" in tables and bool(tables["replication"]["thesis"].any())
    provenance |= {"format": FORMAT_VERSION, "migrated_from": provenance["format"], "thesis": is_thesis}
    tables["datasets"]["weighted_folds"] = False  # the stored scores are unweighted means
    notes = [  # older formats stored only the text
        {"dataset": row.dataset, "level": "warning" if message in list(row.cautions) else "note", "message": message}
        for row in tables["datasets"].itertuples()
        for message in dict.fromkeys([*row.notes, *row.cautions])
    ]
    tables["notes"] = to_frame(build_result_table("notes", notes))
    for name in MEASURED_TABLES:  # new columns are null, and those that are no longer written come last
        empty = to_frame(SCHEMAS[name].empty_table())
        table = tables.get(name, empty)
        new_columns = empty.drop(columns=table.columns, errors="ignore").reindex(table.index)
        tables[name] = table.join(new_columns)[list(dict.fromkeys([*empty.columns, *table.columns]))]
    if is_format_1:
        _recompute_fold_metrics(Results(provenance=provenance, **tables))
    statistics, score_columns = compute_statistics(Results(provenance=provenance, **tables))
    tables["scores"] = tables["scores"].assign(**score_columns)
    return Results(provenance=provenance, **tables | {name: to_frame(table) for name, table in statistics.items()})


def _recompute_fold_metrics(results: Results) -> None:
    """Fill in the metrics by fold, which format 1 pooled over the folds of a repeat."""
    names = [name for name in METRICS if name != "accuracy"]  # accuracy was already computed by fold
    for index, dataset in enumerate(RunResults(results).all_datasets):
        if cells := {str(cell.Index): cell for cell in dataset.scores.itertuples() if cell.status == Status.OK}:
            out_of_fold = dataset.load_predictions(cells)
            folds, predictions = out_of_fold.folds, list(out_of_fold.predictions.values())
            by_fold, overall = compute_metrics(folds, predictions, [METRICS[name] for name in names])
            results.scores.loc[[*map(int, cells)], names] = np.column_stack(list(overall.values()))
            indices = dataset.get_rows("folds", *cells.values()).index
            results.folds.loc[indices, names] = np.column_stack([values.ravel() for values in by_fold.values()])
            results.datasets.loc[index, "baseline"] = folds.score_baseline(METRICS["accuracy"])
            results.datasets.loc[index, "complete_folds"] = folds.has_all_classes


def _convert_format_1_datasets(old: pd.DataFrame) -> pd.DataFrame:
    datasets = old.rename(columns={"baseline": "majority_accuracy"}).assign(
        metric="accuracy",
        scheme=np.select([old["fixed_split"], old["protocol"] == "published"], ["fixed", "holdouts"], "k-fold"),
        points=old["features"].where(old["kind"] == "curves", 0),
        positive=[labels[1] if len(labels) == 2 else None for labels in old["class_labels"]],
        tuned_once=old["protocol"] != "nested",
        complete_folds=True,
        cautions=[[] for _ in old.index],
    )
    tuning_rows = datasets["tuned_once"].map({True: "all rows", False: "each training set"})
    return datasets.assign(
        validation=[_describe_validation(row) for row in datasets.itertuples()],
        tuning="on " + old["tuning_splits"].astype(str) + " stratified 50/50 splits of " + tuning_rows,
    )


def _describe_validation(dataset_row: DatasetRow) -> str:
    repeats = f", repeated {dataset_row.repeats} times" if dataset_row.repeats > 1 else ""
    text = {
        "fixed": "on a fixed test set",
        "holdouts": f"on {dataset_row.folds} independent hold-outs",
        "k-fold": f"by stratified {dataset_row.folds}-fold cross-validation{repeats}",
    }[dataset_row.scheme]
    return f"{text}, keeping each group's rows together" if dataset_row.grouped else text


def _convert_format_1_provenance(old: JsonObject, tables: Tables) -> JsonObject:
    """Fill in what format 1 did not record. Its grids are known only from the candidates that were evaluated."""
    keys = ["classifier", "dataset", "representation", "size", "repeat", "fold"]
    candidate_counts = tables["tuning"].groupby(keys, dropna=False).size().groupby("classifier").max()
    classifiers = []
    for entry in old["classifiers"]:
        count = int(candidate_counts.get(entry["name"], 1))
        defaults = {"params": {}, "space": {}, "input": "matrix", "step_summaries": entry["steps"]}
        classifiers.append(entry | defaults | {"search": "grid" if count > 1 else "none", "candidates": count})
    tuning = {"splits": max(tables["datasets"]["tuning_splits"].tolist(), default=None), "folds": None, "budget": None}
    return old | {"metric": "accuracy", "metric_reason": None, "tuning": tuning, "classifiers": classifiers}
