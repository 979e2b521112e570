"""Four synthetic studies that together cover every part of a report."""

from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd
from report.synthetic_results import (
    make_cell,
    make_evaluated_dataset,
    make_predictions,
    make_provenance,
    make_splits,
    store_results,
    write_synthetic_results,
)
from synthetic import make_blobs, make_dataset, make_waves

from foldrank.analyses.data_tables import find_outlying_curves, summarise_features
from foldrank.cli.rank import rank_file
from foldrank.core.result_types import CellResult, Failure, Trial
from foldrank.replication.audit import audit_results
from foldrank.report import render
from foldrank.results.evaluated import CellRecord
from foldrank.results.store import write_table

DATASETS = ["a_b & 100% <b>", "a b & 100 <b>", "../x", "=1+1"]
CLASSIFIERS = ["_hidden", "$x$ \\bad{", "[ñandú] 模型", "<script>alert(1)</script>"]
LABELS = ("-yes", "#no ~^ α", "@maybe")
LONG_NAMES = [f"GradientBoostedTrees_variant_{letter}_tuned" for letter in "ABCDEFGHIJ"]


def write_edge_case_report(directory):
    """Every name needs escaping in some format, and one cell failed."""

    def get_status(dataset, classifier):
        return "failed" if (dataset, classifier) == (DATASETS[0], CLASSIFIERS[1]) else "ok"

    options = {"labels": LABELS, "status": get_status, "control": CLASSIFIERS[0], "title": "<i>50% & more"}
    render(write_synthetic_results(directory / "results", DATASETS, CLASSIFIERS, **options), directory / "reports")


def write_clinical_report(directory):
    """One table of nine hospitals, with a threshold, a random search and every analysis."""
    rng = np.random.default_rng(0)
    y, splits = (
        (np.arange(540) % 3 == 0).astype(int),
        make_splits(540, 9, "leave-out", [f"Ward {n}" for n in range(9)]),
    )

    def predict_folds(skill):
        return [make_predictions(y[split.test], 2, skill, rng) for split in splits.outer]

    times = {"fit_seconds": 0.2, "predict_seconds": 0.01, "threshold": 0.5}
    linear, forest, booster = (
        make_cell(name, predict_folds(skill), seconds=seconds, **times)
        for name, skill, seconds in (("linear", 0.7, 0.3), ("forest", 1.3, 12), ("booster", 1.1, 40))
    )
    draws = [Trial({"rate": rate}, 0.8 + rate / 10, rate == 0.3) for rate in (0.1, 0.02, 0.3)]
    for index, (first, second) in enumerate(zip(predict_folds(0.8), predict_folds(1), strict=True)):
        # Its grid scales with the fold, and its candidates have equal scores.
        grid = [Trial({"mtry": 2 + n, "sigma": 0.1 + index / 1000}, 0.9, n == (index < 5)) for n in range(3)]
        forest.cell.folds[index] = replace(forest.cell.folds[index], trials=grid)
        fold = booster.cell.folds[index]
        booster.cell.folds[index] = replace(fold, trials=draws, by_budget={1: first, 2: second, 3: fold.predictions})
    failed = CellRecord("raw", "qda", CellResult(None, failure=Failure("Too few rows. Use `rqda` instead.")), True)
    keys = {"dataset": "trial", "representation": "raw", "classifier": "forest"}
    waves = make_waves(100)
    waves.iloc[7, :-1] *= 20
    null = rng.normal(0.5, 0.03, 99).tolist()
    analyses = {
        "importance": [
            keys | {"feature": name, "importance": loss, "deviation": 0.02}
            for name, loss in (("age", 0.2), ("weight", 0.01))
        ],
        "permutation": [keys | {"score": 0.9, "p": 0.01, "permutations": 99, "null_scores": null}],
        "learning_curve": [keys | {"rows": rows, "score": 0.9 - 4 / rows, "deviation": 0.02} for rows in (45, 90, 180)],
        "label_noise": [keys | {"rate": rate, "score": 0.9 - rate} for rate in (0, 0.1, 0.2)],
        "sweep": [keys | {"parameter": "depth", "value": value, "score": 0.8} for value in ("2", "None")],
        "coefficients": [
            keys | {"label": "died", "reference": "lived", "deviation": 0.1, "standardised": 0.3, "vip": 1.2} | term
            for term in (
                {"feature": "ward = $a_b", "reference_level": "<i>", "coefficient": 0.5, "odds_ratio": 1.65},
                *({"feature": str(x), "channel": "value", "position": x, "coefficient": x / 9} for x in range(5)),
            )
        ],
    }
    description = {
        "feature_summary": [*summarise_features(make_dataset(make_blobs()))],
        "outliers": [row | {"truth": "died"} for row in find_outlying_curves(make_dataset(waves, curves={}))],
    }
    options = {
        "description": description,
        "subgroups": {"sex & age": pd.Categorical.from_codes(rng.integers(-1, 2, 540), ["<50%", "_f"])},
        "analyses": analyses,
        "warnings": ["Dropped 'id', which names the rows."],
        "threshold": {"sensitivity": 0.9},
    }
    dataset = make_evaluated_dataset(
        "trial", y, splits, [linear, forest, booster, failed], ("lived", "died"), **options
    )
    changes = [
        {"summary": "Linear discriminant", "search": "none", "space": {}},
        {
            "summary": "Random forest",
            "params": {"trees": 500},
            "sweep": {"depth": ["2", "None"]},
            "steps": ["smote"],
            "step_summaries": ["Oversampling"],
        },
        {
            "summary": "Gradient boosting",
            "search": "random",
            "space": {"rate": "0.01 to 1"},
            "input": "frame",
        },
        {},
    ]
    entries = make_provenance(["linear", "forest", "booster", "qda"])["classifiers"]
    entries = [entry | change for entry, change in zip(entries, changes, strict=True)]
    versions = {"foldrank": "0.2.0", "lightgbm": "4.6"}
    render(
        store_results(directory / "results", [dataset], "auc", classifiers=entries, versions=versions),
        directory / "reports",
    )


def write_audit_report(directory):
    """Two ranked tables and curves at thirty sizes, audited against the thesis' 483 cells."""
    rng = np.random.default_rng(0)
    y, splits = np.arange(300) % 3, make_splits(300, 2)

    def make_random_cell(name, skill, size=None):
        predictions = [make_predictions(y[split.test], 3, skill, rng) for split in splits.outer]
        return make_cell(name, predictions, size, seconds=2.0)

    tables = [
        make_evaluated_dataset(name, y, splits, [make_random_cell("lda", 1.5), make_random_cell("rf", 2)], "abc")
        for name in ("wine", "yeast")
    ]
    skills = {("lda", size): 2 - 0.004 * (size - 12) ** 2 / 2 for size in range(4, 34)} | {("lda", 4): 0.01}
    skills |= {("rf", size): 2.4 for size in range(4, 34)}
    curves = make_evaluated_dataset(
        "phoneme", y, splits, [make_random_cell(name, skill, size) for (name, size), skill in skills.items()], "abc"
    )
    curves = replace(curves, info=replace(curves.info, kind="curves", point_count=50))
    results = store_results(directory / "results", [*tables, curves], replication=True, thesis=True)
    write_table(audit_results(results, thesis=True), results / "replication.parquet")
    render(results, directory / "reports")


def write_ranking_report(directory):
    scores = np.random.default_rng(0).normal(np.linspace(0.7, 0.8, 10), 0.03, (8, 10))
    pd.DataFrame(scores, [f"set {n}" for n in range(8)], LONG_NAMES).to_csv(directory / "scores.csv")
    with chdir(directory):
        rank_file(directory / "scores.csv")
