"""Conversion of evaluated datasets to the rows of the measured tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import FoldResult, Predictions, Status
from foldrank.io.score_tables import match_study_names, read_published_scores
from foldrank.io.sources.locations import get_credit
from foldrank.metrics import METRICS, Metric, get_metric, get_stored_metric
from foldrank.metrics.base import MetricInput, compute_nanmean
from foldrank.metrics.fold_scoring import OuterFolds, compute_metrics, concatenate_predictions, slice_predictions
from foldrank.metrics.registry import compute_class_f1, compute_class_precision, compute_class_recall
from foldrank.results.evaluated import CellRecord, EvaluatedDataset
from foldrank.results.schema import MEASURED_TABLES, JsonObject, Row
from foldrank.results.tables import SCHEMAS, build_result_table

type TableRows = Iterator[tuple[str, Row]]
"""Rows without their `dataset`, each with the name of its table."""

_CLASS_METRICS = {"precision": compute_class_precision, "recall": compute_class_recall, "f1": compute_class_f1}


def collect_tables(
    datasets: Iterable[EvaluatedDataset], metric: str, tuning_metric: str, published_paths: Sequence[Path] = ()
) -> dict[str, pa.Table]:
    """Score the predictions of every cell, and build the measured tables.

    Parameters
    ----------
    datasets : iterable of EvaluatedDataset
        Consumed one at a time, so that only one is in memory.
    metric, tuning_metric : str
        Names of the metrics that rank the classifiers and the tuning candidates.
    published_paths : sequence of Path
        Files of published scores.

    Returns
    -------
    dict of str to pyarrow.Table
        The tables of `MEASURED_TABLES`. `write_results` adds the statistics.
    """
    rows: dict[str, list[Mapping[str, object]]] = defaultdict(list)
    predictions = [SCHEMAS["predictions"].empty_table()]
    for evaluated in datasets:
        collector = _DatasetCollector(evaluated, get_metric(metric), get_metric(tuning_metric))
        for name, row in chain(collector.iter_cell_rows(), collector.iter_dataset_rows()):
            rows[name].append({"dataset": evaluated.dataset.name, **row})
        for name, analysis_rows in evaluated.analyses.items():
            rows[name] += analysis_rows
        predictions += collector.predictions
    study_names = [sorted({str(row[key]) for row in rows["scores"]}) for key in ("dataset", "classifier")]
    published = read_published_scores(published_paths, get_stored_metric(metric), METRICS)
    rows["published"] = match_study_names(published, *study_names).to_dict("records")
    tables = {
        name: build_result_table(name, rows[name], [metric] if name in ("scores", "folds") else [])
        for name in MEASURED_TABLES
    }
    return tables | {"predictions": pa.concat_tables(predictions)}


class _DatasetCollector:
    """Yields one dataset's rows, and accumulates its `predictions` as one Arrow table per cell."""

    def __init__(self, evaluated: EvaluatedDataset, metric: Metric, tuning_metric: Metric) -> None:
        self._evaluated, self._dataset, self._splits = evaluated, evaluated.dataset, evaluated.splits
        self._metric, self._tuning_metric = metric, tuning_metric
        self._test_indices = np.concatenate([split.test for split in self._splits.outer])
        self._folds = OuterFolds.from_splits(self._dataset, self._splits)
        self.predictions: list[pa.Table] = []

    def iter_cell_rows(self) -> TableRows:
        """Yield the rows of every table that is keyed by cell."""
        records, metric = self._evaluated.cells, self._metric
        scored_cells = [record.cell for record in records if not record.cell.failure]
        for cell in scored_cells:
            cell.folds.sort(key=lambda fold: fold.split)
        predictions = [concatenate_predictions([fold.predictions for fold in cell.folds]) for cell in scored_cells]
        by_fold, overall = compute_metrics(self._folds, predictions, (METRICS | {metric.name: metric}).values())
        by_fold["group_accuracy"] = self._compute_group_accuracies(predictions)
        overall["group_accuracy"] = by_fold["group_accuracy"].mean(axis=-1)
        scored = enumerate(predictions)
        for record in records:
            cell = record.cell
            keys: Row = {"representation": record.representation, "size": cell.size, "classifier": record.classifier}
            row = keys | {"protocol": self._evaluated.spec.protocol, "headline": record.is_primary}
            row |= {"seconds": cell.seconds, "stages": cell.stages}
            if cell.failure:
                yield "scores", row | {"status": cell.failure.status, "reason": cell.failure.reason}
                continue
            index, cell_predictions = next(scored)
            row |= {"status": Status.OK, "reason": record.note, "score_kind": cell_predictions.score_type}
            row |= {name: values[index] for name, values in overall.items()}
            if np.isnan(overall[metric.name][index]):  # a null score would otherwise rank as a failure
                row |= {"status": Status.SKIPPED, "reason": f"{metric.label} is undefined for its predictions"}
            for name in ("fit_seconds", "predict_seconds"):  # NaN if any fold's time is unknown
                row[name] = np.array([getattr(fold, name) for fold in cell.folds], dtype=float).sum()
            yield "scores", row
            for fold_index, fold in enumerate(cell.folds):
                scores = {name: values[index, fold_index] for name, values in by_fold.items()}
                yield from self._iter_fold_rows(keys, record, fold, scores)
            yield from self._iter_class_rows(keys, cell_predictions)
            for budget in sorted(set.intersection(*(set(fold.by_budget) for fold in cell.folds))):
                truncated = concatenate_predictions([fold.by_budget[budget] for fold in cell.folds])
                yield "budgets", keys | {"budget": budget, "score": float(self._folds.score_overall(metric, truncated))}
            if cell.boundary:
                yield "boundaries", {**keys, **cell.boundary}
            self._add_predictions(keys | {"dataset": self._dataset.name}, cell_predictions)

    def iter_dataset_rows(self) -> TableRows:
        """Yield the rows of the tables that are keyed by dataset."""
        evaluated, spec, info = self._evaluated, self._evaluated.spec, self._evaluated.info
        notes = [*info.notes, *evaluated.notes]
        row = {
            "rows": info.row_count,
            "features": info.feature_count,
            "points": info.point_count,
            "classes": info.class_count,
            "protocol": spec.protocol,
            "source": ": ".join(spec.source),
            "credit": get_credit(spec),
            "metric": self._metric.name,
            "baseline": self._folds.score_baseline(self._metric),
            "complete_folds": self._folds.has_all_classes,
            "weighted_folds": self._folds.is_weighted,
            "tuning_metric": self._tuning_metric.name,
            "grids": json.dumps(spec.grids, default=repr) if spec.grids else None,
            "preparation": json.dumps(self._record_preparation()),
            "threshold_rule": spec.threshold and spec.threshold.rule,
            "threshold_value": spec.threshold and spec.threshold.value,
            "notes": [note.message for note in notes],
            "cautions": [warning.message for warning in info.warnings],
            "audits": spec.audits,
        }
        copied = MEASURED_TABLES["datasets"].keys() - {"dataset", *row}
        yield "datasets", row | {name: getattr(info, name) for name in copied}
        description: JsonObject = dict(evaluated.description)
        for name in ("feature_summary", "outliers"):
            yield from ((name, item) for item in description.pop(name, []))
        yield "exhibits", {"content": json.dumps(description)}
        for column, values in self._dataset.subgroups.items():
            for code, value in [*enumerate(values.categories), (-1, None)]:
                indices = self._dataset.rows[values.codes == code]
                yield "subgroup_rows", {"column": column, "value": value, "row_indices": indices}
        for note in dict.fromkeys([*notes, *info.warnings]):
            yield "notes", vars(note) | {"level": "warning" if note in info.warnings else "note"}

    def _record_preparation(self) -> JsonObject:
        """Return what was done to the data before any fit, for the methods text."""
        spec, dataset = self._evaluated.spec, self._dataset
        features, schema = dataset.features, dataset.features.input_schema
        used = {*features.columns, *schema.optional_columns}
        # On curves, the other source columns are points outside the range or the long format's own.
        unused = [] if features.curves else [name for name in schema.source_columns if name not in used]
        encodings = dataset.get_encodings()
        return {
            **spec.model_dump(mode="json", include={"bands", "labels", "guards"}),
            **(spec.curves.model_dump(mode="json", include={"derivatives", "range", "exclude"}) if spec.curves else {}),
            "target": schema.optional_columns[0] if schema.optional_columns else None,
            "group": spec.group_columns,
            "fold_groups": None if dataset.fold_groups is None else len(np.unique(dataset.fold_groups)),
            "unused_columns": unused or (spec.drop if features.curves else []),
            "missing_values": int(features.table.isna().to_numpy().sum()),
            "codings": {coding: encodings.count(coding) for coding in encodings if coding != "number"},
        }

    def _compute_group_accuracies(self, predictions: list[Predictions]) -> Floats:
        """Return cells × folds scores, which are NaN unless every group has a single class."""
        dataset, folds = self._dataset, self._folds
        scores = np.full((len(predictions), len(folds.sizes)), np.nan)
        if dataset.groups is None or len(set(zip(dataset.groups, dataset.y, strict=True))) > len(set(dataset.groups)):
            return scores
        groups = dataset.groups[self._test_indices]
        for cell, fold in np.ndindex(scores.shape):
            rows = folds.slices[fold]
            y_pred = predictions[cell].labels[rows]
            scores[cell, fold] = compute_group_accuracy(folds.y[rows], y_pred, groups[rows], len(folds.classes))
        return scores

    def _iter_fold_rows(self, keys: Row, record: CellRecord, fold: FoldResult, scores: Row) -> TableRows:
        split, tuned_once = self._splits.outer[fold.split], self._splits.tuned_once
        fold_keys = keys | {"repeat": split.repeat, "fold": split.fold}
        row = fold_keys | scores | {"name": split.name, "train_rows": len(split.train), "test_rows": len(split.test)}
        row |= {name: getattr(fold, name) for name in ("threshold", "fit_seconds", "predict_seconds")}
        if record.selected_records:
            selected = record.selected_records[fold.split]
            row |= {"chosen_representation": selected.representation, "chosen_size": selected.cell.size}
        yield "folds", row
        for trial in fold.trials if fold.split == 0 or not tuned_once else ():
            row = (keys if tuned_once else fold_keys) | {"chosen": trial.chosen, "error": trial.error}
            parameters = json.dumps(trial.parameters, default=_to_json_value)
            yield "tuning", row | {"parameters": parameters, "score": self._tuning_metric.sign * trial.score}
        for rank, name in enumerate(fold.selected, 1):
            yield "selections", fold_keys | {"rank": rank, "feature": name}

    def _add_predictions(self, keys: Row, predictions: Predictions) -> None:
        dataset, folds = self._dataset, self._folds
        schema, labels = SCHEMAS["predictions"], pa.array(dataset.labels, pa.string())
        columns = {
            name: pa.repeat(pa.scalar(keys.get(name), schema.field(name).type), len(folds.y))
            for name in [*keys, "group", "scores"]
        }
        columns |= {
            "repeat": np.repeat(folds.repeats, folds.sizes),
            "fold": np.repeat([split.fold for split in self._splits.outer], folds.sizes),
            "row": dataset.rows[self._test_indices],
            "truth": labels.take(folds.y),
            "prediction": labels.take(predictions.labels),
        }
        if dataset.fold_groups is not None:
            columns["group"] = dataset.fold_groups[self._test_indices]
        if (scores := predictions.scores) is not None:
            offsets = np.arange(0, scores.size + 1, len(labels))
            columns["scores"] = pa.ListArray.from_arrays(offsets, scores.ravel().astype(float))
        self.predictions.append(pa.table(columns, schema=schema))

    def _iter_class_rows(self, keys: Row, predictions: Predictions) -> TableRows:
        folds, by_repeat = self._folds, []
        for rows in folds.indices_by_repeat:
            repeat = slice_predictions(predictions, rows)
            inputs = MetricInput(folds.y[rows], repeat, folds.classes, folds.positive, np.ones(len(rows)))
            by_repeat.append([score_function(inputs) for score_function in _CLASS_METRICS.values()])
        supports = np.bincount(folds.y[folds.indices_by_repeat[0]], minlength=len(folds.classes))
        for label, support, *means in zip(
            folds.classes, supports, *compute_nanmean(np.array(by_repeat), axis=0), strict=True
        ):
            yield "classes", keys | {"label": label, "support": support} | dict(zip(_CLASS_METRICS, means, strict=True))


def compute_group_accuracy(y_true: Ints, y_pred: Ints, groups: Ints, class_count: int) -> float:
    """Return the accuracy of a majority vote within each of `groups`. A tie among k classes counts 1/k."""
    _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
    votes = np.bincount(codes * class_count + y_pred, minlength=len(first_rows) * class_count).reshape(-1, class_count)
    winners = votes == votes.max(axis=1, keepdims=True)
    return float(np.mean(winners[np.arange(len(first_rows)), y_true[first_rows]] / winners.sum(axis=1)))


def _to_json_value(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)
