"""Results with synthetic predictions, so that tests of results and reports fit no model."""

from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import softmax

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.errors import make_diagnostic
from foldrank.core.result_types import CellResult, Failure, FoldResult, Predictions, ScoreType, Status, Trial
from foldrank.datasets.dataset import Dataset, Features
from foldrank.datasets.info import DatasetInfo
from foldrank.report import render
from foldrank.report.style import make_styles
from foldrank.resampling.splits import Split, Splits
from foldrank.results.collection import collect_tables
from foldrank.results.evaluated import CellRecord, EvaluatedDataset
from foldrank.results.store import write_results

ROW_COUNT = 120


def make_splits(rows: int, folds: int, scheme: str = "k-fold", names=None) -> Splits:
    """Split into consecutive folds. A single fold is a fixed test set."""
    indices = np.arange(rows)
    outer = [
        Split(np.setdiff1d(indices, test) if folds > 1 else indices, test, 0, fold, names and names[fold])
        for fold, test in enumerate(np.array_split(indices, folds))
    ]
    return Splits(outer, [], scheme=scheme if folds > 1 else "fixed")


def make_predictions(y, classes: int, skill: float, rng) -> Predictions:
    """Calibrated probabilities, from a signal of `skill` standard deviations."""
    scores = softmax(skill * (skill * np.eye(classes)[y] + rng.normal(size=(len(y), classes))), axis=1)
    return Predictions(scores.argmax(axis=1), scores, ScoreType.PROBABILITY)


def make_cell(name: str, predictions: list[Predictions], size=None, seconds=1.0, **fold) -> CellRecord:
    folds = [FoldResult(split, item, **fold) for split, item in enumerate(predictions)]
    return CellRecord("bspline" if size else "raw", name, CellResult(size, folds, seconds=seconds), not size)


def make_evaluated_dataset(
    name,
    y,
    splits,
    cells,
    labels=("no", "yes"),
    description=None,
    analyses=None,
    warnings=(),
    threshold=None,
    **dataset,
) -> EvaluatedDataset:
    data = Dataset(name, Features(pd.DataFrame(index=range(len(y)))), y, list(labels), np.arange(len(y)), **dataset)
    diagnostics = [make_diagnostic("test-warning", text, key="drop") for text in warnings]
    info = DatasetInfo(
        content_digest="",
        checksum="0123abcd",
        kind="table",
        row_count=len(y),
        point_count=0,
        feature_count=4,
        encoded_feature_count=4,
        column_types={},
        min_train_size=10,
        class_labels=data.labels,
        class_counts=np.bincount(y).tolist(),
        positive=labels[data.positive] if len(labels) == 2 else None,
        mixed_folds=True,
        scheme=splits.scheme,
        validation=f"by {splits.scheme} validation",
        folds=splits.fold_count,
        repeats=splits.repeat_count,
        tuning_splits=5,
        tuned_once=False,
        grouped=data.groups is not None,
        fixed_split=splits.scheme == "fixed",
        notes=diagnostics,
        warnings=diagnostics,
        tuning="on 5 splits",
    )
    spec = DatasetSpec(name="data", path="data.csv", threshold=threshold)
    return EvaluatedDataset(spec, data, splits, info, cells, description or {}, [], analyses or {})


def make_provenance(classifiers, metric="accuracy", **changes) -> dict:
    entry = {"steps": [], "step_summaries": [], "params": {}, "input": "matrix"}
    entry |= {"search": "grid", "space": {"k": "1, 5, 9"}, "candidates": 3}
    return {
        **{"title": "Synthetic", "seed": 7, "control": None, "class_weight": None, "config": "seed: 7"},
        **{"metric": metric, "metric_reason": None, "tuning": {"splits": 5, "folds": None, "budget": None}},
        "classifiers": [
            {"name": name, "estimator": name, "summary": f"The method {name}", **entry} for name in classifiers
        ],
        "left_out": [],
        "versions": {"foldrank": "0.2.0"},
        "system": {"cpu": "A processor", "cores": 2, "platform": "A system"},
    } | changes


def store_results(directory: Path, datasets, metric="accuracy", published=(), **provenance) -> Path:
    names = dict.fromkeys(cell.classifier for dataset in datasets for cell in dataset.cells)
    tables = collect_tables(datasets, metric, metric, published)
    write_results(tables, make_provenance(names, metric) | provenance, directory)
    return directory


def write_synthetic_results(
    directory: Path,
    datasets: list[str],
    classifiers: list[str],
    *,
    labels: tuple[str, ...] = ("no", "yes"),
    folds: int = 5,
    status: Callable[[str, str], str] = lambda dataset, classifier: "ok",
    **options,
) -> Path:
    """Write a study in which earlier `classifiers` tend to score higher and to be slower."""
    rng = np.random.default_rng(1)
    y, splits = np.arange(ROW_COUNT) % len(labels), make_splits(ROW_COUNT, folds)

    def make_random_cell(dataset: str, index: int, name: str) -> CellRecord:
        if (outcome := status(dataset, name)) != "ok":
            return CellRecord("raw", name, CellResult(None, failure=Failure(f"{name} raised", Status(outcome))), True)
        fraction = index / len(classifiers)
        predictions = [make_predictions(y[split.test], len(labels), 2 - 1.6 * fraction, rng) for split in splits.outer]
        trials = [Trial({"k": k}, 0.8 + k / 1000, k == 9) for k in (1, 5, 9)]
        seconds = float(rng.lognormal(2 - 6 * fraction))
        times = {"fit_seconds": seconds / 50, "predict_seconds": seconds / 500}
        return make_cell(name, predictions, seconds=seconds, trials=trials, **times)

    evaluated_datasets = [
        make_evaluated_dataset(
            dataset, y, splits, [make_random_cell(dataset, *item) for item in enumerate(classifiers)], labels
        )
        for dataset in datasets
    ]
    return store_results(directory, evaluated_datasets, **options)


def render_without_images(results_directory: Path, output_directory: Path) -> None:
    """Render a report whose figures are created but not converted to SVG and PDF, which takes most of the time."""

    def create_figure(styles, figure):
        figure.draw(make_styles(figure.class_labels, are_classes=True) or styles)
        return b'<svg width="1pt" height="1pt"/>', b""

    with patch("foldrank.report.output.writer._render_figure", create_figure):
        render(results_directory, output_directory)
