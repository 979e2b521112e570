"""Features shared between the jobs of a dataset."""

import time
from dataclasses import replace

import numpy as np
import pytest
from study_helpers import StudyDirectory, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank import load_results
from foldrank.evaluation import preprocessor
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.execution import local
from foldrank.preprocessing.basis import Derivatives
from foldrank.preprocessing.decomposition import FunctionalPCA

AFTER_BASIS = {"step": "sklearn.preprocessing.Normalizer", "after_basis": True}
CURVES = {"derivatives": [0, 1], "bases": {"fpca": [2, 4]}}


@pytest.fixture(name="fits")
def record_fits(monkeypatch):
    """Cache every split, and make each fit of a step take one second of a mock clock."""
    calls = []
    for cls in FunctionalPCA, Derivatives:

        def record_fit(self, X, y, fit=cls._fit):
            calls.append(type(self))
            fit(self, X, y)

        monkeypatch.setattr(cls, "_fit", record_fit)
    monkeypatch.setattr(time, "process_time", lambda: float(len(calls)))
    monkeypatch.setattr(preprocessor, "_MIN_SECONDS", 0)
    monkeypatch.setattr(preprocessor, "_MIN_SECONDS_PER_BYTE", 0)
    return calls


def evaluate_curves(classifier, directory=None, settings=None, curves=CURVES, folds=None):
    (job,), dataset, splits = plan_classifier(make_waves(), classifier, settings, curves=curves)
    return evaluate_cells(replace(job, folds=folds), dataset, splits, cache_directory=directory and directory / "data")


def assert_same_cells(first, second):
    for one, other in zip(first, second, strict=True):
        assert one.failure == other.failure
        for fold, duplicate in zip(one.folds, other.folds, strict=True):
            assert (fold.trials, fold.selected) == (duplicate.trials, duplicate.selected)
            np.testing.assert_array_equal(fold.predictions.scores, duplicate.predictions.scores)


@pytest.mark.parametrize("first", ["lda", "gradient-boosting", {"name": "lda", "steps": [AFTER_BASIS]}])
@pytest.mark.parametrize("cached_folds", [None, range(2)])
def test_second_classifier_reads_the_features_and_includes_their_time(first, cached_folds, fits, tmp_path):
    uncached = evaluate_curves("knn")
    assert fits.count(FunctionalPCA) == 5 * 3
    evaluate_curves(first, tmp_path, folds=cached_folds)
    before = len(fits)
    second = evaluate_curves("knn", tmp_path)
    assert fits[before:] == ([Derivatives] + [FunctionalPCA] * 3 * 3 if cached_folds else [])
    assert_same_cells(second, uncached)
    assert [cell.seconds for cell in second] == pytest.approx([cell.seconds for cell in uncached])


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {"seed": 7}},
        {"settings": {"folds": 4}},
        {"curves": CURVES | {"derivatives": [1, 2]}},
        {"curves": CURVES | {"bases": {"fpca": [3, 5]}}},
        {"curves": CURVES | {"bases": {"pls": [2, 4]}}},
        {"classifier": {"name": "knn", "standardise": False}},
        {"classifier": {"name": "knn", "steps": [{"step": "savgol", "params": {"window": 7}}]}},
    ],
    ids=str,
)
def test_different_rows_or_steps_miss_the_cache(change, fits, tmp_path):
    evaluate_curves("knn", tmp_path)
    evaluate_curves({"name": "knn", "steps": [{"step": "savgol", "params": {"window": 5}}]}, tmp_path)
    arguments = {"classifier": "knn"} | change
    assert_same_cells(evaluate_curves(directory=tmp_path, **arguments), evaluate_curves(**arguments))


def test_imported_step_is_not_cached(fits, tmp_path):
    evaluate_curves({"name": "knn", "steps": ["sklearn.preprocessing.Normalizer"]}, tmp_path)
    assert not list(tmp_path.glob("*/*"))


def test_cached_selection_is_recorded(fits, tmp_path):
    (job,), dataset, splits = plan_classifier(make_blobs(), {"name": "knn", "steps": [{"step": "mrmr", "k": [2, 3]}]})
    uncached, _, second = (
        evaluate_cells(job, dataset, splits, cache_directory=directory)
        for directory in (None, *[tmp_path / "data"] * 2)
    )
    assert len(list(tmp_path.glob("*/*"))) == 5 * 3
    assert len(second[0].folds[0].selected) == 2
    assert_same_cells(second, uncached)


def test_failed_step_is_not_cached(fits, tmp_path):
    curves = {"bases": {"fpca": [2, 29]}}
    cells = [evaluate_curves("lda", tmp_path, curves=curves, folds=range(1)) for _ in range(2)]
    assert cells[0][1].failure is not None
    assert_same_cells(*cells)


def test_cache_has_a_size_limit_and_may_be_unwritable(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(preprocessor, "_MAX_CACHE_BYTES", 1)
    cells = evaluate_curves("lda", tmp_path)
    (only,) = tmp_path.glob("*/*")
    assert_same_cells(evaluate_curves("lda", only), cells)


@pytest.mark.slow
def test_run_caches_per_dataset_and_removes_the_cache(tmp_path):
    steps = "steps: [{step: jmi, k: 150}]"  # slow enough to be cached
    study = StudyDirectory(
        tmp_path,
        "folds: 2\ntuning: {splits: 1}\ndatasets: [{path: a.csv}, {path: b.csv}]\n"
        f"classifiers: [{{name: slda, {steps}}}, {{name: duplicate, estimator: slda, {steps}}}]",
        a=make_blobs(200, 300, separation=0.1),
        b=make_blobs(200, 300, separation=0.1, seed=1),
    )
    with study.open_run() as run:
        local.complete_run(run, 1, report=False)
        assert [len(list(directory.iterdir())) for directory in run.cache.feature_cache_directory.iterdir()] == [4, 4]
    assert not run.cache.feature_cache_directory.exists()
    predictions = load_results(tmp_path / "results").predictions.groupby(["dataset", "classifier"])["prediction"].sum()
    assert (
        predictions["a", "slda"]
        == predictions["a", "duplicate"]
        != predictions["b", "duplicate"]
        == predictions["b", "slda"]
    )
