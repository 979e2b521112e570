import pickle
from dataclasses import replace

import numpy as np
import pytest
from diagnostics import raises_error
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from study_helpers import StudyDirectory, compute_accuracy, evaluate_cell, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank.classifiers.ensemble import average_probabilities, fit_calibration
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.evaluation.ensemble import create_search
from foldrank.evaluation.pipeline import to_pipeline

ENSEMBLE = {"name": "ensemble", "members": ["slda", "svm", "knn"]}


def test_calibration_of_two_classes_is_platt_scaling():
    frame = make_blobs(300, separation=0.5)
    X, y = frame.drop(columns="kind").to_numpy(), frame["kind"].factorize(sort=True)[0]
    model = RidgeClassifier(alpha=1e4).fit(X[:50], y[:50])  # its margins are tiny and biased
    reference = CalibratedClassifierCV(FrozenEstimator(model), method="sigmoid").fit(X, y)
    scores = model.decision_function(X)[:, None] * [-1, 1]
    assert_allclose(
        average_probabilities([scores], [fit_calibration(scores, y)]), reference.predict_proba(X), atol=1e-3
    )


def test_calibration_gives_no_probability_to_an_unseen_class_and_inverts_no_member():
    y = np.arange(40) % 2
    scores = np.c_[y, 1 - y, np.full(40, -np.inf)]
    assert_allclose(average_probabilities([scores], [fit_calibration(scores, y)]), [[0.5, 0.5, 0]] * 40, atol=1e-3)


def test_ensemble_is_the_mean_of_its_members_as_they_run_alone():
    frame, members = make_blobs(classes=3), ["slda", "knn", "ridge-logistic"]
    cell, *_ = evaluate_cell(frame, {"name": "ensemble", "members": members})
    alone = [evaluate_cell(frame, name)[0] for name in members]
    for index, fold in enumerate(cell.folds):
        expected = np.mean([member.folds[index].predictions.scores for member in alone], axis=0)
        assert_allclose(fold.predictions.scores, expected, atol=1e-15)
        assert_array_equal(fold.predictions.labels, expected.argmax(axis=1))


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (make_blobs(classes=3), {}),
        (make_blobs(), {"threshold": {"sensitivity": 0.9}}),
        (make_waves(), {"curves": {"bases": {"fpca": [2, 4], "fourier": [3]}}}),
    ],
    ids=["three classes", "threshold", "curves"],
)
def test_stored_members_refitted_members_and_the_exported_pipeline_agree(frame, keys):
    (job,), dataset, splits = plan_classifier(frame, ENSEMBLE, **keys)
    fold, split = evaluate_cells(job, dataset, splits)[0].folds[1], splits.outer[1]
    model = create_search([job], dataset).fit(split.train, *splits.get_inner_splits(1))
    assert_allclose(model.predict(dataset.features.matrix[split.test]).scores, fold.predictions.scores, atol=1e-9)
    labels = np.array([9, 5, 7][: len(dataset.labels)])  # unsorted, so the export must reorder the classes
    pipeline = pickle.loads(pickle.dumps(to_pipeline(model, DatasetSpec(name="data", path="data", **keys), labels)))
    X = frame.drop(columns="kind")
    assert_allclose(pipeline.predict_proba(X.iloc[split.test]), fold.predictions.scores[:, labels.argsort()], atol=1e-9)
    assert_array_equal(pipeline.predict(X.iloc[split.test]), labels[fold.predictions.labels])
    assert pipeline.threshold == fold.threshold
    refitted = clone(pipeline).fit(X.iloc[split.train], labels[dataset.y[split.train]])
    assert_array_equal(refitted.predict(X.iloc[split.test]), labels[fold.predictions.labels])


@pytest.mark.parametrize("keys", [{"threshold": "youden"}, {"protocol": "thesis"}], ids=["nested", "tuned once"])
def test_labels_of_the_test_rows_do_not_reach_the_calibration_or_the_threshold(keys):
    (job,), dataset, splits = plan_classifier(make_blobs(), ENSEMBLE, **keys)
    members = {item.key: evaluate_cells(item, dataset, splits) for jobs in job.member_jobs for item in jobs}
    y = dataset.y.copy()
    y[splits.outer[0].test] ^= 1
    first, second = (
        evaluate_cells(replace(job, folds=range(1)), data, splits, member_cells=members)[0].folds[0]
        for data in (dataset, replace(dataset, y=y))
    )
    assert_array_equal(first.predictions.scores, second.predictions.scores)
    assert first.threshold == second.threshold


def test_ensemble_scores_at_chance_on_noise():
    scores = [compute_accuracy(make_blobs(100, separation=0, seed=seed), ENSEMBLE) for seed in range(5)]
    assert np.mean(scores) == pytest.approx(0.5, abs=3 * np.sqrt(0.25 / 500))


def test_failure_names_the_member():
    cell, *_ = evaluate_cell(make_blobs(12, features=20), {"name": "ensemble", "members": ["slda", "qda"]})
    assert "member qda" in cell.failure.reason


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ({"name": "ensemble", "steps": [{"step": "pca"}]}, "ensemble-has-settings"),
        ({"name": "stacking", "members": ["ensemble"]}, "member-is-ensemble"),
    ],
)
def test_invalid_entry_is_an_error(entry, code):
    with raises_error(code):
        plan_classifier(make_blobs(), entry)


@pytest.mark.slow
def test_adding_an_ensemble_fits_only_the_members_that_the_study_lacks(tmp_path):
    text = "folds: 3\ndatasets: [{name: data, path: data.csv}]\nclassifiers: [slda, svm%s]\n"
    study = StudyDirectory(tmp_path, text % "", data=make_blobs())
    study.run_in_process()
    before = study.list_job_files()
    study.write_file("study.yaml", text % ", {name: ensemble, members: [slda, svm, knn]}")
    study.run_in_process()
    added = study.list_job_files().items() - before.items()
    assert sorted(name.split("_")[2] for name, _ in added) == ["ensemble", "knn"]
    scores = study.load_results().scores.set_index("classifier")
    assert scores["status"].to_dict() == dict.fromkeys(["slda", "svm", "ensemble"], "ok")
    assert scores["seconds"]["ensemble"] > scores["seconds"][["slda", "svm"]].sum()
