"""Importance, the permutation test and the learning curve."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from study_helpers import compute_accuracy, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank.analyses.base import CrossValidation
from foldrank.analyses.importance import interpolate_segment
from foldrank.analyses.permutation import permute_labels
from foldrank.analyses.registry import ANALYSES
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.datasets.dataset import CurveBlock
from foldrank.planning.plan import AnalysisJob

QUICK = {"folds": 2, "tuning": {"splits": 1}}


def run_analysis(analysis, frame, classifier="lda", settings=QUICK, metric="accuracy", **keys):
    jobs, dataset, splits = plan_classifier(frame, classifier, settings, **keys)
    spec = DatasetSpec(name="data", path="data", **keys)
    return ANALYSES[analysis](
        CrossValidation(
            AnalysisJob(analysis, jobs, metric), dataset, splits, spec, Settings(**settings), lambda _: None
        )
    )


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_importance_finds_an_informative_column(metric):
    frame, rng = make_blobs(300, 4, separation=0), np.random.default_rng(1)
    is_a = np.where(rng.random(300) < 0.9, frame["kind"], "b") == "a"
    frame["colour"] = np.where(is_a, rng.choice(["red", "pink"], 300), rng.choice(["blue", "green"], 300))
    rows = run_analysis("importance", frame, metric=metric, target="kind", keep=["colour"])
    assert [row["feature"] for row in rows] == ["fa", "fb", "fc", "fd", "colour"]
    assert rows[-1]["importance"] > 0.3 > 10 * max(row["importance"] for row in rows[:-1])


def test_importance_finds_an_informative_segment():
    frame = make_waves(200, points=60)
    frame.iloc[:, :-1] = np.random.default_rng(0).normal(size=(200, 60))
    frame.iloc[::2, 30:33] += 2
    rows = run_analysis("importance", frame, curves={"bases": {"bspline": [10, 30]}})
    best = max(rows, key=lambda row: row["importance"])
    assert (len(rows), best["start"], best["end"]) == (20, float(frame.columns[30]), float(frame.columns[32]))
    assert sorted(row["importance"] for row in rows)[-2] < best["importance"] / 4


def test_importance_ignores_segments_that_share_only_a_baseline():
    frame, rng = make_waves(80, points=60), np.random.default_rng(0)
    frame.iloc[:, :-1] = rng.normal(0, 5, (80, 1)) * np.linspace(1, 2, 60) + rng.normal(0, 0.05, (80, 60))
    frame.iloc[::2, 31] += 1
    importances = [
        row["importance"] for row in run_analysis("importance", frame, "plsda", curves={"bases": {"raw": []}})
    ]
    assert importances.pop(10) > 0.3 > 10 * np.abs(importances).max()


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([1, 2], [[0, 1, 3, 4], [2, 2, 2, np.nan]]),
        ([0, 1], [[7, 7, 7, 4], [6, 6, 6, np.nan]]),
        ([2, 3], [[0, 9, 9, 9], [2, 5, 5, np.nan]]),
    ],
)
def test_segment_is_interpolated_within_the_length_of_each_curve(points, expected):
    block = CurveBlock(np.array([[0, 9, 7, 4], [2, 5, 6, np.nan]]), np.array([0.0, 1, 3, 4]), list("abcd"))
    np.testing.assert_allclose(interpolate_segment(block, np.array(points)).values, expected)


def test_importance_supports_leave_one_out():
    frame = make_blobs(30, 2, separation=0).assign(fa=make_blobs(30, 1, separation=5, seed=1)["fa"])
    informative, noise = run_analysis("importance", frame, settings={"folds": "loo"})
    assert informative["importance"] > 0.3 > 5 * abs(noise["importance"])


def test_permutation_test_detects_a_signal_and_matches_the_cell_score():
    (row,) = run_analysis("permutation", make_blobs(40, 2, separation=2), "knn")
    assert (row["p"], row["permutations"], len(row["null_scores"])) == (0.01, 99, 99)
    assert row["score"] == pytest.approx(compute_accuracy(make_blobs(40, 2, separation=2), "knn", QUICK))


@pytest.mark.parametrize("replicates", [1, 4])
@pytest.mark.slow
def test_p_values_are_uniform_on_noise(replicates, monkeypatch):
    monkeypatch.setattr("foldrank.analyses.permutation.PERMUTATION_COUNT", 9)

    def compute_p_value(seed):
        frame = make_blobs(16, 2, separation=0, seed=seed).assign(pot=np.arange(16) * 3 % 16)
        frame = frame.loc[frame.index.repeat(replicates)].reset_index(drop=True)
        frame.iloc[:, :2] += np.random.default_rng(seed).normal(0, 0.01, (len(frame), 2))
        return run_analysis("permutation", frame, metric="brier", target="kind", group="pot")[0]["p"]

    counts = np.bincount([round(10 * compute_p_value(seed) - 1) // 2 for seed in range(40)], minlength=5)
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("seed", range(5))
def test_permutation_respects_subjects_and_sites(seed):
    dataset, rng = plan_classifier(make_blobs(120, classes=3), "lda")[1], np.random.default_rng(seed)
    subjects, sites = np.arange(120) % 30, np.arange(120) // 20
    y = permute_labels(replace(dataset, fold_groups=subjects), rng).reshape(4, 30)
    assert (y == y[0]).all() and np.bincount(y[0]).tolist() == [10] * 3 and (y[0] != dataset.y[:30]).any()
    y = permute_labels(replace(dataset, fold_groups=sites), rng)
    np.testing.assert_array_equal(np.sort(y.reshape(6, 20)), np.sort(dataset.y.reshape(6, 20)))
    assert (y != dataset.y).any()


def test_learning_curve_increases_to_the_cell_score():
    frame = make_blobs(400, 30, separation=0.35)
    rows = run_analysis("learning_curve", frame, "slda")
    assert [row["rows"] for row in rows] == pytest.approx([25, 50, 100, 150, 200], abs=2)
    assert rows[0]["score"] + 0.05 < rows[-1]["score"] == pytest.approx(compute_accuracy(frame, "slda", QUICK))
