"""Test rows must not influence anything that is fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest
from study_helpers import compute_accuracy, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank.evaluation.cross_validation import evaluate_cells

NOISE = [make_blobs(100, 1000, separation=0, seed=seed) for seed in range(6)]


def compute_margin(independent_cases):
    """Return three standard errors of an accuracy of 0.5."""
    return 3 * np.sqrt(0.25 / independent_cases)


@pytest.mark.parametrize(
    "step", [{"select": "mi", "k": 20}, {"step": "sklearn.feature_selection.SelectKBest", "k": 20}]
)
def test_selection_on_random_labels_scores_at_chance(step):
    accuracy = np.mean([compute_accuracy(noise, {"name": "lda", "steps": [step]}) for noise in NOISE])
    assert abs(accuracy - 0.5) < compute_margin(600)


def test_selection_on_all_rows_scores_above_chance():
    def compute_leaky_accuracy(noise):
        selected = SelectKBest(k=20).fit(noise.iloc[:, :-1], noise["kind"]).get_feature_names_out()
        return compute_accuracy(noise[[*selected, "kind"]], "lda")

    assert np.mean([compute_leaky_accuracy(noise) for noise in NOISE]) > 0.5 + compute_margin(600)


def test_replicated_noise_scores_at_chance_unless_guards_are_off():
    subjects = make_blobs(80, 10, separation=0).assign(pot=np.arange(80) * 3 % 80)
    frame = subjects.loc[subjects.index.repeat(4)].reset_index(drop=True)
    frame.iloc[:, :10] += np.random.default_rng(1).normal(0, 0.05, (320, 10))
    assert abs(compute_accuracy(frame, "knn", target="kind", group="pot") - 0.5) < compute_margin(80)
    assert abs(compute_accuracy(frame, "knn", target="kind", drop="pot") - 0.5) < compute_margin(80)
    assert compute_accuracy(frame, "knn", target="kind", drop="pot", guards=False) > 0.5 + compute_margin(80)


def test_duplicated_noise_scores_at_chance_by_default():
    assert abs(compute_accuracy(pd.concat([make_blobs(80, 10, separation=0)] * 3), "knn") - 0.5) < compute_margin(80)


class MidpointSampler(BaseEstimator):
    """Adds the midpoints of consecutive rows of class 1."""

    def fit(self, X, y):
        return self

    def fit_resample(self, X, y):
        midpoints = (X[y == 1][1:] + X[y == 1][:-1]) / 2
        return np.vstack([X, midpoints]), np.append(y, [1] * len(midpoints))


def make_mixed_table():
    frame = make_blobs(80, 6, separation=0.6).assign(
        colour=np.random.default_rng(0).choice(["red", "green", "blue"], 80)
    )
    frame.loc[::7, "fa"] = np.nan
    return frame


@pytest.mark.parametrize(
    ("frame", "classifier", "keys"),
    [
        (make_mixed_table(), {"name": "svm", "steps": [{"select": "mrmr", "k": [2, 4]}]}, {}),
        (make_mixed_table(), {"name": "knn", "steps": [{"step": "pca", "components": 3}]}, {"coding": "ordinal"}),
        (
            make_waves(),
            {"name": "logistic", "steps": ["snv"]},
            {"curves": {"derivatives": [0, 1], "bases": {"fpca": [1, 2]}}},
        ),
        (make_waves(), "lda", {"curves": {"bases": {"pls": [1, 2]}}}),
        (make_waves(), {"name": "knn-l2", "steps": [{"one_of": ["msc", "snv", []]}]}, {"curves": {}}),
        (make_mixed_table()[7:], {"name": "logistic", "steps": [f"{__name__}.MidpointSampler"]}, {}),
        pytest.param(
            make_mixed_table()[7:],
            {"name": "logistic", "steps": ["imblearn.over_sampling.SMOTE"]},
            {},
            marks=pytest.mark.integration,
        ),
        (make_mixed_table(), "ridge-logistic", {"threshold": {"sensitivity": 0.9}}),
        (make_mixed_table().assign(day=np.arange(80) // 2), "ridge-logistic", {"time": "day", "threshold": "youden"}),
        # LightGBM holds out rows for early stopping.
        (make_mixed_table(), {"name": "lightgbm", "search": {"num_leaves": [2, 4]}}, {}),
    ],
)
def test_changed_test_rows_do_not_affect_what_is_fitted(frame, classifier, keys):
    (job,), dataset, splits = plan_classifier(frame, classifier, target="kind", **keys)
    job = replace(job, folds=range(1))
    _, *changed_rows = splits.outer[0].test
    features, y = replace(dataset.features), dataset.y.copy()
    X = vars(features)["matrix"] = dataset.features.matrix.copy()
    numbers = [index for index, name in enumerate(features.columns) if name not in features.levels]
    X[np.ix_(changed_rows, numbers)] = np.round(
        1e2 * np.random.default_rng(0).normal(size=(len(changed_rows), len(numbers)))
    )
    y[changed_rows] = 1 - y[changed_rows]

    changed = replace(dataset, features=features, y=y)
    for before, after in zip(*(evaluate_cells(job, data, splits) for data in (dataset, changed)), strict=True):
        (first,), (second,) = before.folds, after.folds
        assert (first.trials, first.selected, first.threshold) == (second.trials, second.selected, second.threshold)
        # The unchanged test row probes the fitted pipeline.
        np.testing.assert_array_equal(first.predictions.scores[0], second.predictions.scores[0])
        assert (first.predictions.scores[1:] != second.predictions.scores[1:]).any()
