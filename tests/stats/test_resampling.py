"""The jackknife against scikit-learn and closed forms, and the bootstrap's correction of the best score."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from stats.predictions import make_label_predictions, make_random_predictions

from foldrank.metrics import METRICS
from foldrank.stats.resampling import (
    compute_jackknife_covariance,
    compute_jackknife_scores,
    estimate_debiased_best_score,
)

REFERENCES = {
    "accuracy": lambda y, scores: metrics.accuracy_score(y, scores.argmax(axis=1)),
    "mcc": lambda y, scores: metrics.matthews_corrcoef(y, scores.argmax(axis=1)),
    "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "log_loss": metrics.log_loss,
}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", REFERENCES)
def test_jackknife_matches_deleting_each_cluster(name, is_weighted):
    run = make_random_predictions([12, 30], class_count=3, is_weighted=is_weighted)
    clusters, cells = np.arange(42) // 2 % 7, list(run.predictions.values())  # each cluster spans both folds
    actual = compute_jackknife_scores(run.folds, METRICS[name], cells, clusters)
    fold_indices = np.repeat([0, 1], [12, 30]) * (not (is_weighted and name == "mcc"))
    for cluster in range(7):
        masks = [(clusters != cluster) & (fold_indices == fold) for fold in set(fold_indices)]
        scores = [REFERENCES[name](run.folds.y[mask], cells[1].scores[mask]) for mask in masks]
        expected = np.average(scores, weights=np.sum(masks, axis=1) / (1 if is_weighted else run.folds.sizes))
        assert actual[1, cluster] == pytest.approx(expected)


def test_jackknife_covariance_of_means_is_the_sample_covariance():
    values = np.random.default_rng(0).normal(size=(3, 20))
    scores = (values.sum(axis=1, keepdims=True) - values) / 19
    assert compute_jackknife_covariance(scores) == pytest.approx(np.cov(values) / 20)


def test_large_sample_merges_clusters_without_bias():
    run = make_label_predictions({"a": [400]}, 2000)
    scores = compute_jackknife_scores(run.folds, METRICS["accuracy"], [run.predictions["a"]], run.clusters)
    assert scores.shape == (1, 100)
    assert compute_jackknife_covariance(scores).item() == pytest.approx(0.2 * 0.8 / 2000, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["accuracy", "auc"])
def test_bias_correction_removes_selection_bias_on_noise(name):
    metric, raw, corrected = METRICS[name], [], []
    for seed in range(12):
        run = make_random_predictions([20] * 3, skills=[0] * 20, seed=seed)
        candidates = list(run.predictions.values())
        raw.append(max(run.folds.score_overall(metric, predictions) for predictions in candidates))
        corrected.append(estimate_debiased_best_score(run.folds, metric, candidates, run.clusters))
    assert np.mean(raw) > 0.6
    assert abs(np.mean(corrected) - 0.5) < 2.5 * stats.sem(corrected)


def test_bias_correction_keeps_score_of_dominant_classifier():
    run = make_label_predictions({"a": [2] * 5, "b": [20] * 5}, 40)
    candidates = list(run.predictions.values())
    assert estimate_debiased_best_score(run.folds, METRICS["accuracy"], candidates, run.clusters) == 0.95
