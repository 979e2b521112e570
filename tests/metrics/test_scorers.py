"""Imported scorers follow the positive class and the declared class order, unless they name labels themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import (
    cohen_kappa_score,
    confusion_matrix,
    get_scorer,
    make_scorer,
    mean_absolute_error,
    recall_score,
)
from study_helpers import evaluate_cell

from foldrank.core.result_types import Predictions, ScoreType
from foldrank.metrics import METRICS, get_metric
from foldrank.metrics.fold_scoring import OuterFolds, concatenate_predictions

RECALL = make_scorer(recall_score)
RECALL_OF_0 = make_scorer(recall_score, pos_label=0)
RECALL_OF_1 = make_scorer(recall_score, pos_label=1)
CUSTOM_RECALL = make_scorer(lambda y, predicted: confusion_matrix(y, predicted, normalize="true")[1, 1])
CUSTOM_RECALL_OF_0 = make_scorer(lambda y, predicted: recall_score(y, predicted, pos_label=0))
CUSTOM_RECALL_OF_A = make_scorer(lambda y, predicted: np.sum((y == "a") & (predicted == "a")) / np.sum(y == "a"))
AVERAGE_PRECISION = get_scorer("average_precision")
QUADRATIC_KAPPA = make_scorer(cohen_kappa_score, weights="quadratic")
LABELLED_KAPPA = make_scorer(cohen_kappa_score, weights="quadratic", labels=["low", "mid", "high"])
ABSOLUTE_ERROR = make_scorer(mean_absolute_error)


def make_predictions(class_count):
    rng = np.random.default_rng(0)
    y = rng.integers(class_count, size=90)
    scores = (rng.dirichlet(np.ones(class_count), len(y)) + 0.3 * np.eye(class_count)[y]) / 1.3
    return y, Predictions(scores.argmax(axis=1), scores, ScoreType.PROBABILITY)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("classes", [["1", "2"], ["0", "1"], ["-1", "1"], ["2", "4"], ["a", "b"]], ids="/".join)
@pytest.mark.parametrize(
    ("scorer", "builtin"),
    [("RECALL", "sensitivity"), ("CUSTOM_RECALL", "sensitivity"), ("AVERAGE_PRECISION", "average_precision")],
)
def test_scorer_uses_positive_class(scorer, builtin, classes, positive):
    arguments = *make_predictions(2), classes, positive
    assert get_metric(f"{__name__}.{scorer}").score(*arguments) == pytest.approx(METRICS[builtin].score(*arguments))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("scorer", "classes"),
    [
        ("RECALL_OF_0", ["0", "1"]),
        ("RECALL_OF_1", ["1", "2"]),
        ("CUSTOM_RECALL_OF_0", ["0", "1"]),
        ("CUSTOM_RECALL_OF_A", ["a", "b"]),
    ],
)
def test_label_named_by_scorer_overrides_positive_class(scorer, classes, positive):
    y, predictions = make_predictions(2)
    expected = recall_score(y, predictions.labels, pos_label=0)
    assert get_metric(f"{__name__}.{scorer}").score(y, predictions, classes, positive) == pytest.approx(expected)


@pytest.mark.parametrize("scorer", ["QUADRATIC_KAPPA", "LABELLED_KAPPA"])
@pytest.mark.parametrize(("classes", "order"), [(["low", "mid", "high"], None), (["high", "low", "mid"], [1, 2, 0])])
def test_scorer_uses_declared_order(scorer, classes, order):
    y, predictions = make_predictions(3)
    folds = OuterFolds(y, np.array([len(y)]), np.zeros(1), classes, 1, order)
    expected = cohen_kappa_score(y, predictions.labels, weights="quadratic", labels=order)
    assert folds.score_overall(get_metric(f"{__name__}.{scorer}"), predictions) == pytest.approx(expected)


def test_scorer_receives_unevenly_spaced_integer_labels():
    (y, predictions), grades = make_predictions(3), np.array([1, 2, 5])
    actual = get_metric(f"{__name__}.ABSOLUTE_ERROR").score(y, predictions, ["1", "2", "5"], 1)
    assert actual == pytest.approx(mean_absolute_error(grades[y], grades[predictions.labels]))


def score_prepared_dataset(scorer, target, **keys):
    """Cross-validate LDA on a noisy copy of `target`, and return the scorer's value, the folds and the predictions."""
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(target, target.std()), "target": target})
    cell, dataset, splits = evaluate_cell(frame, "lda", {"folds": 3}, target="target", **keys)
    folds = OuterFolds.from_splits(dataset, splits)
    predictions = concatenate_predictions([fold.predictions for fold in cell.folds])
    return folds.score_overall(get_metric(f"{__name__}.{scorer}"), predictions), folds, predictions


def test_positive_key_reaches_scorer():
    actual, folds, predictions = score_prepared_dataset("RECALL", np.tile([1, 1, 1, 2], 50), positive=2)
    assert actual == pytest.approx(np.mean([recall_score(folds.y[i], predictions.labels[i]) for i in folds.slices]))


def test_band_order_reaches_scorer():
    bands = {"cuts": [10, 20], "labels": ["low", "mid", "high"]}
    target = np.random.default_rng(1).uniform(0, 30, 200)
    actual, folds, predictions = score_prepared_dataset("QUADRATIC_KAPPA", target, bands=bands)
    assert folds.classes == bands["labels"]
    expected = [cohen_kappa_score(folds.y[i], predictions.labels[i], weights="quadratic") for i in folds.slices]
    assert actual == pytest.approx(np.mean(expected))
