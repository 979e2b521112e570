"""A report can be built for any metric, validation scheme and failures, and never shows "nan"."""

import re
from dataclasses import replace

import numpy as np
import pytest
from report.synthetic_results import make_cell, make_evaluated_dataset, make_predictions, make_splits, store_results
from sklearn.metrics import fbeta_score, make_scorer

from foldrank import load_results
from foldrank.core.result_types import CellResult, Failure, Predictions, ScoreType, Status
from foldrank.metrics import METRICS
from foldrank.report.blocks import Figure, Table
from foldrank.report.builder import build_study_report
from foldrank.report.terminal import summarise_results
from foldrank.results.evaluated import CellRecord
from foldrank.results.run import RunResults

F2 = make_scorer(fbeta_score, beta=2, average="macro")
SCHEMES = [(1, "fixed"), (3, "k-fold"), (24, "leave-one-out"), (6, "leave-out"), (2, "time")]


def write_random_study(seed, directory):
    rng = np.random.default_rng(seed)
    folds, scheme = SCHEMES[seed % len(SCHEMES)]
    classes = rng.choice([2, 2, 3])
    y = rng.permutation(np.append(np.arange(6) % classes, rng.choice(classes, 18, p=rng.dirichlet([1] * classes))))
    splits = make_splits(
        24, folds, scheme, [f"site {index}" for index in range(folds)] if scheme in ("leave-out", "time") else None
    )

    def make_random_cell(name):
        if (status := rng.choice(["ok"] * 9 + ["failed", "timeout", "skipped"])) != "ok":
            return CellRecord("raw", name, CellResult(None, failure=Failure("error", Status(status))), True)
        predictions = [make_predictions(y[split.test], classes, rng.uniform(0, 3), rng) for split in splits.outer]
        if name == "constant":
            predictions = [Predictions(0 * item.labels) for item in predictions]
        return make_cell(
            name, [replace(item, score_type=ScoreType.DECISION) if name == "svm" else item for item in predictions]
        )

    names = ["a", "svm", "constant", "b"][: rng.integers(1, 5)]
    groups = rng.choice([1, 1, 2, 8])
    options = {"labels": "xyz"[:classes], "fold_groups": np.arange(24) // groups if groups > 1 else None}
    datasets = [
        make_evaluated_dataset(f"d{index}", y, splits, [*map(make_random_cell, names)], **options)
        for index in range(rng.choice([1, 1, 2]))
    ]
    (directory / "published.csv").write_text(f"name,X,A\nd0,{rng.random()},0.5\n")
    metric = str(rng.choice([*METRICS, f"{__name__}.F2"]))
    published = [directory / "published.csv"] * int(rng.random() < 0.3)
    return store_results(directory, datasets, metric, published, control=rng.choice([None, "a"]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(15))
def test_any_study_has_a_report(seed, tmp_path):
    results = load_results(write_random_study(seed, tmp_path))
    report, methods = build_study_report(RunResults(results))
    texts = [summarise_results(tmp_path), *methods.to_paragraphs()]
    for block in report.iter_blocks():
        if isinstance(block, Table):
            assert {len(row) for row in [*block.rows, *block.footer]} <= {len(block.header)}
            texts += [f"{cell.text} {cell.below}" for row in [*block.rows, *block.footer] for cell in row]
        elif not isinstance(block, Figure) and not hasattr(block, "blocks"):
            texts.append(getattr(block, "text", str(block)))
    assert [text for text in texts if re.search(r"\b(nan|inf|None)\b", text)] == []


def test_a_study_without_datasets_has_a_report(tmp_path):
    results = load_results(store_results(tmp_path, [], left_out=[{"dataset": "pima", "reason": "it is missing"}]))
    assert "pima was excluded" in str([*build_study_report(RunResults(results))[0].iter_blocks()])
    assert "no ranking" in summarise_results(tmp_path)
    assert results.ranks.empty
