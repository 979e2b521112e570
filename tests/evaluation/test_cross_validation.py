"""Nested cross-validation of one job."""

import logging
import time
from dataclasses import replace
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from diagnostics import raises_error
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from study_helpers import compute_accuracy, evaluate_cell, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank.classifiers.neighbours import NearestNeighbours
from foldrank.evaluation.cross_validation import evaluate_cells, predict_sample

EXTERNAL = {"name": "external"}


def get_labels(cell):
    return np.concatenate([fold.predictions.labels for fold in cell.folds]).tolist()


@pytest.mark.parametrize(
    ("metric", "scoring", "estimator", "parameter"),
    [
        ("accuracy", "accuracy", SVC(), "C"),
        ("f1_macro", "f1_macro", SVC(), "C"),
        ("mcc", "matthews_corrcoef", SVC(), "C"),
        ("auc", "roc_auc", SVC(), "C"),
        ("log_loss", "neg_log_loss", LinearDiscriminantAnalysis(solver="lsqr"), "shrinkage"),
    ],
)
@pytest.mark.slow
def test_nested_validation_equals_grid_search_in_each_fold(metric, scoring, estimator, parameter):
    values = [0.3, 1, 30] if parameter == "C" else [0.1, 0.5, 0.9]
    frame = make_blobs(70, 5, separation=0.6)
    frame.loc[::9, "fb"] = np.nan
    steps = [
        {"step": "sklearn.decomposition.PCA", "n_components": [1, 3]},
        "sklearn.preprocessing.StandardScaler",
    ]
    entry = EXTERNAL | {"grid": {parameter: values}, "steps": ["sklearn.preprocessing.StandardScaler", *steps]}
    settings = {"folds": 3, "metric": metric}
    cell, dataset, splits = evaluate_cell(frame, entry | {"standardise": False}, settings, estimator)

    X, sign = dataset.features.matrix, -1 if scoring.startswith("neg") else 1
    for fold, outer, inner in zip(cell.folds, splits.outer, splits.inner, strict=True):
        pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), PCA(), StandardScaler())
        pipeline.steps.append(("z", estimator))
        inner_indices = [tuple(np.searchsorted(outer.train, rows) for rows in (s.train, s.test)) for s in inner]
        grid = {"pca__n_components": [1, 3], f"z__{parameter}": values}
        search = GridSearchCV(pipeline, grid, scoring=scoring, cv=inner_indices)
        search.fit(X[outer.train], dataset.y[outer.train])
        scores = [sign * trial.score for trial in fold.trials]
        np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"], atol=1e-11)
        np.testing.assert_array_equal(fold.predictions.labels, search.predict(X[outer.test]))


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
@pytest.mark.parametrize("classifier", ["knn", "svm"])
def test_batch_method_scores_equal_separate_fits(classifier, metric, monkeypatch):
    def compute_scores():
        frame = make_blobs(60, 3, classes=3, separation=0.7)
        cell, *_ = evaluate_cell(frame, classifier, {"metric": metric, "folds": 2})
        assert cell.warning is None
        return [trial.score for fold in cell.folds for trial in fold.trials]

    batch_scores = compute_scores()
    monkeypatch.setattr("foldrank.evaluation.tuning.supports_batch_method", lambda *_: False)
    np.testing.assert_allclose(batch_scores, compute_scores(), atol=0.01 if classifier == "svm" else 1e-12)


def test_cell_is_independent_of_other_sizes_and_folds():
    (job,), dataset, splits = plan_classifier(
        make_waves(), {"name": "rf", "params": {"trees": 20}}, curves={"bases": {"bspline": [4, 6, 8]}}
    )
    full_job = evaluate_cells(job, dataset, splits)[1].folds[3]
    single_fold = evaluate_cells(replace(job, sizes=(6,), folds=range(3, 4)), dataset, splits)[0].folds[0]
    assert full_job.trials == single_fold.trials
    np.testing.assert_array_equal(full_job.predictions.scores, single_fold.predictions.scores)


def test_predictions_depend_on_the_seed_but_not_on_the_name():
    def predict_labels(name, seed):
        frame = make_blobs(separation=0.5).assign(part=["train", "test", "train"] * 20)
        entry = {"name": name, "estimator": "rf", "params": {"trees": 3}}
        return get_labels(evaluate_cell(frame, entry, {"seed": seed}, split="part")[0])

    assert predict_labels("one", 1) == predict_labels("two", 1) != predict_labels("one", 2)


def test_descending_grid_equals_ascending_grid():
    results = []
    for frame in (make_waves(), make_waves().iloc[:, ::-1]):
        jobs, dataset, splits = plan_classifier(frame, "lda", target="kind", curves={"derivatives": [0, 1]})
        cells = [cell for job in jobs for cell in evaluate_cells(job, dataset, splits)]
        results.append([fold.predictions.scores.tolist() for cell in cells for fold in cell.folds])
    assert results[0] == results[1] != []


def test_one_hot_encoding_does_not_make_qda_singular():
    assert compute_accuracy(make_blobs(120).assign(colour=["red", "green", "blue"] * 40), "qda", target="kind") > 0.8


def test_default_grid_suits_60_features():
    assert compute_accuracy(make_blobs(100, 60, separation=0.6), "svm") > 0.9


@pytest.mark.parametrize("fill", [1e30, 999999999])
@pytest.mark.parametrize("classifier", [{"name": "rf", "params": {"trees": 30}}, "tree", "svm", "lda"])
@pytest.mark.slow
def test_extreme_values_do_not_hide_a_column(classifier, fill):
    frame = make_blobs(150, 3, separation=0).assign(fa=make_blobs(150, 1, separation=4, seed=1)["fa"] / 100)
    clean = compute_accuracy(frame, classifier)
    frame.loc[[3, 40, 77], "fa"] = fill
    assert compute_accuracy(frame, classifier) >= clean - 5 / 150 > 0.9


def test_failed_size_or_candidate_does_not_affect_the_others(caplog):
    (job,), dataset, splits = plan_classifier(make_waves(), "qda", curves={"bases": {"bspline": [4, 20]}})
    small, large = evaluate_cells(job, dataset, splits)
    assert small.failure is None
    assert "class 'a'" in large.failure.reason
    entry = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "grid": {"n_neighbors": [500, 3]}}
    bad, good = evaluate_cell(make_blobs(), entry)[0].folds[0].trials
    assert np.isnan(bad.score) and "n_neighbors = 500" in bad.error
    assert good.chosen and good.error is None
    assert "{'n_neighbors': 500}" in caplog.text


class InvertedNeighbours(NearestNeighbours):
    def predict(self, X):
        return 1 - super().predict(X) if self.k == 1 else super().predict(X)


class FailingBatchNeighbours(NearestNeighbours):
    def predict_grid(self, X_train, y_train, X_test, candidates):
        raise KeyError("no grid")


def test_subclass_that_overrides_predict_does_not_use_the_batch_method():
    cell = evaluate_cell(make_blobs(separation=5), EXTERNAL | {"grid": {"k": [1, 3]}}, instance=InvertedNeighbours())[0]
    assert [trial.score for trial in cell.folds[0].trials] == [0, 1]


def test_batch_method_error_is_logged_and_reported(caplog):
    with caplog.at_level(logging.ERROR):
        cell = evaluate_cell(
            make_blobs(separation=5), EXTERNAL | {"grid": {"k": [1, 3]}}, instance=FailingBatchNeighbours()
        )[0]
    assert [trial.score for trial in cell.folds[0].trials] == [1, 1]
    assert "KeyError: 'no grid'" in cell.warning
    assert 'raise KeyError("no grid")' in caplog.text


@pytest.mark.parametrize("classifier", ["logistic", "sklearn.naive_bayes.GaussianNB", "sklearn.svm.SVC"])
def test_class_weight_increases_predictions_of_the_rare_class(classifier):
    frame = make_blobs(400, 2, separation=0.5)
    frame = frame[(frame["kind"] == "a") | (frame.index < 60)]
    weighted, unweighted = (
        evaluate_cell(frame, classifier, settings)[0] for settings in ({"class_weight": "balanced"}, {})
    )
    assert sum(get_labels(weighted)) > 30 > sum(get_labels(unweighted))


def test_class_weight_by_label_is_encoded_and_validated():
    cell, *_ = evaluate_cell(make_blobs(separation=0.3), {"name": "logistic", "params": {"class_weight": {"b": 1e3}}})
    assert all(get_labels(cell))
    with raises_error("unknown-class", "B", "Did you mean 'b'?", key="classifiers[0]"):
        plan_classifier(make_blobs(), {"name": "logistic", "params": {"class_weight": {"B": 1000}}})


@pytest.mark.parametrize(
    "classifier", ["lda", {"estimator": "xgboost.XGBClassifier", "params": {"booster": "gblinear"}}]
)
def test_single_row_class_misclassifies_only_that_row(classifier):
    frame = make_blobs(60, 2, classes=3, separation=8)
    frame = frame[(frame["kind"] != "a") | (frame.index == 0)]
    assert compute_accuracy(frame, classifier, {"metric": "accuracy", "folds": 3}) == pytest.approx(40 / 41)


def test_single_class_training_rows_predict_that_class():
    (job,), dataset, splits = plan_classifier(make_blobs(), "svm")
    outer = [replace(split, train=split.train[dataset.y[split.train] == 1]) for split in splits.outer]
    (cell,) = evaluate_cells(job, dataset, replace(splits, outer=outer))
    assert (set(get_labels(cell)), cell.folds[0].predictions.score_type) == ({1}, "decision")


class FaultyClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, fault=None):
        self.fault = fault

    def fit(self, X, y):
        if self.fault == "exits":
            raise SystemExit(3)
        self.saw_zeros_ = not X.any()
        X[:], y[:] = 0, y[::-1].copy()
        return self

    def predict(self, X):
        assert not self.saw_zeros_ and X.any()
        labels = np.random.randint(2, size=len(X))  # noqa: NPY002
        return {"short": labels[1:], "floats": labels + 0.5, "text": ["a"] * len(X), "none": None}.get(
            self.fault, labels
        )

    def predict_proba(self, X):
        X[:] = 0
        return np.full((len(X), 2), np.nan if self.fault == "nan" else 0.5)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("short", "shape"),
        ("floats", ".5"),
        ("text", "'a'"),
        ("none", "shape"),
        ("nan", "predict_proba"),
        ("exits", "SystemExit"),
    ],
)
def test_invalid_output_fails_the_cell(fault, reason):
    assert reason in evaluate_cell(make_blobs(), EXTERNAL, instance=FaultyClassifier(fault))[0].failure.reason


def test_external_estimator_gets_copies_and_a_seeded_generator():
    first, second = (
        evaluate_cell(make_blobs(), EXTERNAL | {"grid": {"fault": [1, 2]}}, instance=FaultyClassifier())[0]
        for _ in "12"
    )
    assert first.failure is None
    assert [trial.error for fold in first.folds for trial in fold.trials] == [None] * 10
    assert get_labels(first) == get_labels(second)


def test_selected_features_include_the_category_name():
    frame = make_blobs(60, 2, separation=0).assign(
        colour=["red", "green", "red", "blue"] * 15, wet=["y", "n", "n"] * 20
    )
    entry = {"name": "lda", "steps": [{"select": "mi", "k": 6}]}
    selected = evaluate_cell(frame, entry, target="kind", keep=["colour"])[0].folds[0].selected
    assert selected[0] == "colour = red"
    assert sorted(selected[1:]) == ["colour = blue", "colour = green", "fa", "fb", "wet = y"]


def test_selected_features_keep_their_names_after_an_imported_filter():
    frame = make_blobs(60, 2, separation=3)
    entry = {"name": "lda", "steps": ["sklearn.feature_selection.VarianceThreshold", {"select": "mi", "k": 2}]}
    assert sorted(evaluate_cell(frame, entry)[0].folds[0].selected) == ["fa", "fb"]


class MockClockClassifier(DummyClassifier):
    """Advances a mock CPU clock by 1 per fit, 0.001 per predicted row, 7 for scores and 100 to compile."""

    now = 0.0

    def fit(self, X, y):
        if not MockClockClassifier.now:
            with numba.core.compiler_lock.global_compiler_lock:
                MockClockClassifier.now += 100
        MockClockClassifier.now += 1
        return super().fit(X, y)

    def predict(self, X):
        MockClockClassifier.now += len(X) / 1000
        return np.zeros(len(X), dtype=int)

    def predict_proba(self, X):
        MockClockClassifier.now += 7
        return super().predict_proba(X)


def test_cpu_time_excludes_compilation_scores_and_decision_boundary(monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: MockClockClassifier.now)
    cell = evaluate_cell(make_blobs(50, 2), EXTERNAL, instance=MockClockClassifier())[0]
    assert len(cell.boundary["prediction"]) == 3600
    assert cell.seconds == pytest.approx(5 + 0.05)
    assert [(fold.fit_seconds, fold.predict_seconds) for fold in cell.folds] == [pytest.approx((1, 0.01))] * 5


def test_methods_hidden_until_fit_are_detected():
    stacking = StackingClassifier([("svm", SVC())], cv=2)
    cell = evaluate_cell(make_blobs(), EXTERNAL, {"metric": "log_loss", "folds": 2}, stacking)[0]
    assert cell.folds[0].predictions.score_type == "probability"


@pytest.mark.parametrize("rows", [21, 30, 61])
@pytest.mark.parametrize("classifier", ["svm", "ridge-logistic", "svm-linear", "svm-mixture"])
def test_tie_does_not_select_a_constant_classifier(classifier, rows):
    assert compute_accuracy(make_blobs(rows, 2, separation=8, seed=rows), classifier, {"folds": 10}) == 1


def test_observer_receives_each_cell_and_the_progress():
    (job,), dataset, splits = plan_classifier(make_waves(), "lda", curves={"bases": {"bspline": [4, 6]}})
    observer = Mock()
    evaluate_cells(job, dataset, splits, observer)
    assert {call.args[0] for call in observer.switch_cell.call_args_list} == {None, 0, 1}
    assert [call.args[0] for call in observer.report_progress.call_args_list] == [(i + 1) / 15 for i in range(15)]


def test_sample_predictions_are_repeatable_and_depend_on_the_parameters():
    def predict_scores(alpha):
        entry = {"estimator": "sklearn.linear_model.SGDClassifier", "params": {"alpha": alpha}}
        (job,), dataset, splits = plan_classifier(make_blobs(500, classes=3), entry)
        return predict_sample(job, dataset, splits).scores.tolist()

    assert predict_scores(0.1) == predict_scores(0.1) != predict_scores(1)
    assert np.shape(predict_scores(0.1)) == (55, 3)
