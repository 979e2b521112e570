"""Built-in metrics, imported scorers and their aggregation over folds."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from diagnostics import raises_error
from sklearn import metrics as reference

from foldrank.core.result_types import Predictions, ScoreType
from foldrank.core.text import format_suggestion
from foldrank.metrics import METRICS, choose_default_metric, get_metric
from foldrank.metrics.fold_scoring import OuterFolds
from foldrank.results.collection import compute_group_accuracy

F2 = reference.make_scorer(reference.fbeta_score, beta=2)
F2_OF_B = reference.make_scorer(reference.fbeta_score, beta=2, pos_label="b")
AUC, PRECISION, LOSS = map(reference.get_scorer, ["roc_auc", "average_precision", "neg_log_loss"])


def compute_reference_metrics(y, labels, scores, positive):
    is_binary = scores.shape[1] == 2
    y_true, y_score = (y == positive, scores[:, positive]) if is_binary else (y, scores)
    recall = partial(reference.recall_score, y, labels)
    return {
        "accuracy": reference.accuracy_score(y, labels),
        "balanced_accuracy": reference.balanced_accuracy_score(y, labels),
        "f1_macro": reference.f1_score(y, labels, average="macro"),
        "f1_weighted": reference.f1_score(y, labels, average="weighted"),
        "kappa": reference.cohen_kappa_score(y, labels),
        "mcc": reference.matthews_corrcoef(y, labels),
        "sensitivity": recall(pos_label=positive) if is_binary else np.nan,
        "specificity": recall(pos_label=1 - positive) if is_binary else np.nan,
        "auc": reference.roc_auc_score(y_true, y_score, multi_class="ovr"),
        "average_precision": reference.average_precision_score(y_true, y_score),
        "log_loss": reference.log_loss(y, scores),
        "brier": reference.brier_score_loss(y_true, y_score),
    }


def make_problem(seed, classes, candidates=2):
    """Generate predictions with tied scores. The last candidate predicts a constant label."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.integers(0, classes, 40 - classes))
    labels = rng.integers(0, classes, (candidates, 40))
    labels[-1] = 0
    weights = rng.integers(1, 5, (candidates, 40, classes))
    return y, labels, weights / weights.sum(axis=-1, keepdims=True), list("abcde"[:classes])


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (3, 1), (5, 1)])
def test_metrics_match_scikit_learn(classes, positive):
    y, labels, scores, names = make_problem(classes + positive, classes)
    expected = [compute_reference_metrics(y, *candidate, positive) for candidate in zip(labels, scores, strict=True)]
    for name, metric in METRICS.items():
        batched = metric.score(y, Predictions(labels, scores, ScoreType.PROBABILITY), names, positive)
        single = metric.score(y, Predictions(labels[0], scores[0], ScoreType.PROBABILITY), names, positive)
        assert list(batched) == pytest.approx([values[name] for values in expected], nan_ok=True), name
        assert float(single) == pytest.approx(batched[0], nan_ok=True)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", METRICS)
def test_weights_equal_repeated_rows(name, classes):
    y, (labels, _), (scores, _), names = make_problem(0, classes)
    weights = np.random.default_rng(0).poisson(1, (3, 40))
    weighted = METRICS[name].score(y, Predictions(labels, scores, ScoreType.PROBABILITY), names, 1, weights)
    repeated = [
        float(METRICS[name].score(y[rows], Predictions(labels[rows], scores[rows], ScoreType.PROBABILITY), names, 1))
        for rows in (np.repeat(np.arange(40), counts) for counts in weights)
    ]
    assert list(weighted) == pytest.approx(repeated, nan_ok=True)


def test_undefined_metrics_are_nan():
    y, (labels, _), (scores, _), names = make_problem(0, 2)

    def get_undefined_metrics(y, score_type):
        predictions = Predictions(labels, scores if score_type else None, score_type)
        return {name for name, metric in METRICS.items() if np.isnan(metric.score(y, predictions, names, 1))}

    assert get_undefined_metrics(y, ScoreType.DECISION) == {"log_loss", "brier"}
    assert get_undefined_metrics(y, None) == {"log_loss", "brier", "auc", "average_precision"}
    assert get_undefined_metrics(0 * y, ScoreType.PROBABILITY) == {
        "kappa",
        "mcc",
        "sensitivity",
        "auc",
        "average_precision",
    }


@pytest.mark.parametrize("positive", [0, 1])
def test_scorer_is_applied_to_stored_predictions(positive):
    y, labels, scores, names = make_problem(1, 2)
    expected = compute_reference_metrics(y, labels[0], scores[0], positive)
    for scorer, response_type, value in [
        ("F2", "labels", reference.fbeta_score(y, labels[0], beta=2, pos_label=positive)),
        ("F2_OF_B", "labels", reference.fbeta_score(y, labels[0], beta=2)),
        ("AUC", "scores", expected["auc"]),
        ("PRECISION", "scores", expected["average_precision"]),
        ("LOSS", "probabilities", -expected["log_loss"]),
    ]:
        metric = get_metric(f"{__name__}.{scorer}")
        assert (metric.response_type, metric.sign) == (response_type, 1)
        actual = metric.score(y, Predictions(labels, scores, ScoreType.PROBABILITY), names, positive)
        assert actual[0] == pytest.approx(value), scorer


def test_class_imbalance_changes_default_metric():
    def make_info(*counts, mixed=True):
        return SimpleNamespace(class_counts=counts, row_count=sum(counts), mixed_folds=mixed)

    assert choose_default_metric([make_info(79, 21)]) == choose_default_metric(
        [make_info(9, 1), make_info(1, 1), make_info(1, 1)]
    )
    assert choose_default_metric([make_info(79, 21)]) == ("accuracy", None)
    assert choose_default_metric([make_info(80, 20), make_info(1, 1)])[0] == "auc"
    name, reason = choose_default_metric([make_info(95, 5, mixed=False)])
    assert name == "balanced_accuracy"
    assert "95%" in reason


def test_baseline_is_best_constant_prediction():
    # Two sites of 80:20 and 30:70. The majority class of each is the minority class of the other.
    folds = OuterFolds(np.repeat([0, 1, 0, 1], [80, 20, 30, 70]), np.array([100, 100]), np.zeros(2), ["a", "b"], 1)
    expected = {"accuracy": 0.55, "auc": 0.5, "balanced_accuracy": 0.5, "average_precision": 0.45, "mcc": 0}
    expected["brier"] = 0.55 * 0.45
    assert {name: folds.score_baseline(METRICS[name]) for name in expected} == pytest.approx(expected)


def test_single_class_folds_pool_labels_but_not_scores():
    y, (labels, _), (scores, _), names = make_problem(2, 2)
    leave_one_out = OuterFolds(y, np.ones(40, dtype=int), np.zeros(40), names, 1)
    actual = {
        name: leave_one_out.score_overall(metric, Predictions(labels, scores, ScoreType.PROBABILITY))
        for name, metric in METRICS.items()
    }
    expected = compute_reference_metrics(y, labels, scores, 1) | {"auc": np.nan, "average_precision": np.nan}
    assert actual == pytest.approx(expected, nan_ok=True)


def test_group_accuracy_weights_groups_equally():
    y, predicted, groups = np.array([[0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 0], [0, 0, 0, 1, 1, 2]])
    assert compute_group_accuracy(y, predicted, groups, 2) == pytest.approx((1 + 0.5 + 0) / 3)


@pytest.mark.parametrize(
    ("name", "code", "values"),
    [
        ("acuracy", "unknown-metric", [format_suggestion("acuracy", ["accuracy"])]),
        ("nowhere.scorer", "metric-import-failed", []),
        ("sklearn.metrics.f1_score", "not-a-scorer", []),
        ("math.pi", "not-a-scorer", []),
    ],
)
def test_invalid_metric_raises(name, code, values):
    with raises_error(code, name, *values):
        get_metric(name)
