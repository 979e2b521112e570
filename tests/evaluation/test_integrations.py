"""Estimators of aeon, sktime and imbalanced-learn give the results that they give in their own libraries."""

from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from diagnostics import raises_error
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier
from study_helpers import evaluate_cell, plan_classifier
from synthetic import make_blobs, make_waves

import foldrank
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.evaluation.tuning import Tuner
from foldrank.preprocessing.encoding import Standardiser

pytestmark = pytest.mark.integration

LDA = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"
SMOTE_STEP = {"step": "imblearn.over_sampling.SMOTE", "random_state": 3}
EQUAL_LENGTHS, UNEQUAL_LENGTHS = [10] * 30, [8, 10, 9] * 10


def make_series(lengths):
    """Return two-channel series, the same data in long format, and its study keys."""
    rng = np.random.default_rng(0)
    series = [rng.normal(5 + index % 2, 3, (2, length)) for index, length in enumerate(lengths)]
    rows = [
        {"id": f"c{index}", "t": t, "u": u, "v": v, "kind": "ab"[index % 2]}
        for index, values in enumerate(series)
        for t, (u, v) in enumerate(values.T)
    ]
    keys = {"target": "kind", "curves": {"long": {"id": "id", "time": "t", "value": ["u", "v"]}}}
    return series, pd.DataFrame(rows), keys


def pad_series(series):
    return np.array([np.pad(values, [(0, 0), (0, 10 - values.shape[1])], mode="edge") for values in series])


def convert_to_frames(series):
    return [pd.DataFrame(values.T) for values in series]


def make_imbalanced_table():
    frame = make_blobs(200, 3, separation=1)
    return frame[(frame["kind"] == "a") | (frame.index < 50)]


@pytest.mark.parametrize(
    ("path", "lengths", "convert"),
    [
        ("aeon.classification.distance_based.KNeighborsTimeSeriesClassifier", UNEQUAL_LENGTHS, list),
        ("aeon.classification.feature_based.SummaryClassifier", EQUAL_LENGTHS, np.array),
        ("aeon.classification.feature_based.SummaryClassifier", UNEQUAL_LENGTHS, pad_series),
        ("sktime.classification.feature_based.SummaryClassifier", EQUAL_LENGTHS, np.array),
        ("sktime.classification.feature_based.SummaryClassifier", UNEQUAL_LENGTHS, pad_series),
        ("sktime.classification.distance_based.KNeighborsTimeSeriesClassifier", UNEQUAL_LENGTHS, pad_series),
        ("sktime.classification.dummy.DummyClassifier", UNEQUAL_LENGTHS, convert_to_frames),
    ],
)
def test_series_classifier_equals_a_direct_fit(path, lengths, convert):
    series, frame, keys = make_series(lengths)
    (job,), dataset, splits = plan_classifier(frame, path, {"folds": 2}, **keys)
    (cell,) = evaluate_cells(job, dataset, splits, caught_errors=())
    for fold, split in zip(cell.folds, splits.outer, strict=True):
        reference = resolve_name(path)()
        if "random_state" in reference.get_params():
            reference.set_params(random_state=Tuner(job, dataset).get_seed("test", fold.split))
        X_train, X_test = (convert([series[row] for row in rows]) for rows in (split.train, split.test))
        reference.fit(X_train, dataset.y[split.train])
        np.testing.assert_array_equal(fold.predictions.labels, reference.predict(X_test))
        np.testing.assert_array_equal(fold.predictions.scores, reference.predict_proba(X_test))


@pytest.mark.parametrize("library", ["aeon", "sktime"])
def test_series_classifier_is_tuned_and_exported(library):
    frame = make_waves()
    path = f"{library}.classification.distance_based.KNeighborsTimeSeriesClassifier"
    entry = {"estimator": path, "params": {"distance": "euclidean"}, "grid": {"n_neighbors": [1, 5]}}
    model = foldrank.tune(frame, "kind", entry, curves={}, tuning={"splits": 1})
    X = frame.iloc[:, :-1].to_numpy()[:, None]
    reference = resolve_name(path)(distance="euclidean", **model.parameters).fit(X, frame["kind"].to_numpy(str))
    np.testing.assert_array_equal(model.predict_proba(frame), reference.predict_proba(X))


def test_aeon_minirocket_is_scored_by_its_decision_function():
    from aeon.classification.convolution_based import MiniRocketClassifier

    frame, estimator = make_waves(), MiniRocketClassifier(n_kernels=168, random_state=0)
    cell, dataset, splits = evaluate_cell(
        frame, {"name": "rocket"}, {"folds": 2, "metric": "auc"}, estimator, curves={}
    )
    X, split, predictions = dataset.features.matrix[:, None], splits.outer[0], cell.folds[0].predictions
    reference = clone(estimator).fit(X[split.train], dataset.y[split.train])
    assert predictions.score_type == "decision"
    np.testing.assert_array_equal(predictions.scores[:, 1], reference.pipeline_.decision_function(X[split.test]))
    np.testing.assert_array_equal(predictions.labels, reference.predict(X[split.test]))

    model = foldrank.tune(frame, "kind", estimator, curves={})
    assert not hasattr(model, "predict_proba")
    assert len(set(model.decision_function(frame))) == len(frame)
    cell, *_ = evaluate_cell(frame, {"name": "rocket"}, {"folds": 2}, estimator, curves={}, threshold=0.3)
    assert "threshold: 0.3" in cell.failure.reason


@pytest.mark.parametrize("library", ["aeon", "sktime"])
@pytest.mark.parametrize(("final", "expected"), [(RidgeClassifier(), None), (DecisionTreeClassifier(), "probability")])
def test_one_hot_labels_are_not_scores_but_pure_leaves_are(library, final, expected):
    estimator = resolve_name(f"{library}.classification.feature_based.SummaryClassifier")(estimator=final)
    cell, *_ = evaluate_cell(make_waves(), {"name": "summary"}, {"folds": 2}, estimator, curves={})
    assert [fold.predictions.score_type for fold in cell.folds] == [expected] * 2


def test_sktime_rocket_has_no_scores():
    entry = {"estimator": "sktime.classification.kernel_based.RocketClassifier", "params": {"num_kernels": 20}}
    cell, *_ = evaluate_cell(make_waves(), entry, {"folds": 2}, curves={})
    assert cell.folds[0].predictions.scores is None


@pytest.mark.parametrize("library", ["aeon", "sktime"])
def test_planner_knows_a_classifier_without_its_own_probabilities(library):
    class LabelsOnly(resolve_name(f"{library}.classification.base.BaseClassifier")):
        def __init__(self):
            super().__init__()

        def _fit(self, X, y):
            return self

        def _predict(self, X):
            return np.zeros(len(X), dtype=int)

    (job,), *_ = plan_classifier(make_waves(), {"name": "labels"}, None, LabelsOnly(), curves={})
    assert job.pipeline.estimator.tags.outputs == ("labels",)


def test_sampler_equals_an_imbalanced_learn_pipeline():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    cell, dataset, splits = evaluate_cell(make_imbalanced_table(), {"estimator": LDA, "steps": [SMOTE_STEP]})
    X = dataset.features.matrix
    for fold, split in zip(cell.folds, splits.outer, strict=True):
        reference = make_pipeline(Standardiser(), SMOTE(random_state=3), LinearDiscriminantAnalysis())
        reference.fit(X[split.train], dataset.y[split.train])
        np.testing.assert_allclose(fold.predictions.scores, reference.predict_proba(X[split.test]))


def test_sampling_strategy_is_written_by_label():
    step = SMOTE_STEP | {"params": {"sampling_strategy": {"b": 240}}}
    cell, *_ = evaluate_cell(make_imbalanced_table(), {"estimator": "majority", "steps": [step]})
    np.testing.assert_allclose(cell.folds[0].predictions.scores[0], [80 / 320, 240 / 320])


def test_exported_pipeline_with_a_sampler_can_be_refitted():
    frame = make_imbalanced_table()
    model = foldrank.tune(frame, "kind", {"estimator": LDA, "steps": [SMOTE_STEP]})
    np.testing.assert_allclose(clone(model).fit(frame, frame["kind"]).predict_proba(frame), model.predict_proba(frame))


def test_ensemble_member_with_a_sampler_equals_the_classifier_alone():
    member = {"estimator": LDA, "steps": [SMOTE_STEP]}
    voting = {"estimator": "soft-voting", "members": ["first", "second"]}
    classifiers = {"first": member, "second": member, "voting": voting}
    scores = foldrank.compare(make_imbalanced_table(), "kind", classifiers, folds=2, metric="log_loss")["log_loss"]
    assert scores.tolist() == pytest.approx([scores.iloc[0]] * 3)


def test_sampler_in_one_of_is_rejected():
    with raises_error("sampler-in-one-of", key="steps"):
        plan_classifier(make_blobs(), {"name": "lda", "steps": [{"one_of": [SMOTE_STEP["step"], "pca"]}]})
