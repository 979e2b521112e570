"""`sweep` and the analysis `label_noise`."""

import numpy as np
import pandas as pd
import pytest
import study_helpers
from analyses.test_analyses import run_analysis
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study_helpers import compute_accuracy, plan_classifier
from synthetic import make_blobs

from foldrank.analyses.base import CrossValidation, score_sweep_point
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.planning.plan import make_plan

FRAME = make_blobs(80, 3, separation=0.7)
FITTED_LABELS = []


class LabelRecorder(DummyClassifier):
    def fit(self, X, y):
        FITTED_LABELS.append(pd.Series(y, X[:, 0]))
        return super().fit(X, y)


@pytest.fixture
def plan_sweep(monkeypatch):
    """Return a function that gives the plan of a classifier on `FRAME`, and the input of each analysis job."""
    plans = []
    monkeypatch.setattr(study_helpers, "make_plan", lambda *args: plans.append(make_plan(*args)) or plans[-1])

    def create_validations(classifier, settings=None, **keys):
        _, dataset, splits = plan_classifier(FRAME, classifier, settings, **keys)
        jobs = plans[-1].analyses.values()
        return plans[-1], [CrossValidation(job, dataset, splits, None, None, lambda _: None) for job in jobs]

    return create_validations


def test_sweep_equals_scikit_learn_at_each_value(plan_sweep):
    _, validations = plan_sweep({"name": "knn", "sweep": {"k": [1, 5, 25]}}, grids={"knn": {"k": [3, 7]}})
    for k, validation in zip([1, 5, 25], validations, strict=True):
        model = make_pipeline(StandardScaler(), KNeighborsClassifier(k))
        splits = [(split.train, split.test) for split in validation.splits.outer]
        expected = cross_val_score(model, FRAME.iloc[:, :-1], FRAME["kind"], cv=splits)
        statistics = {"score": pytest.approx(expected.mean()), "deviation": pytest.approx(expected.std(ddof=1))}
        assert score_sweep_point(validation) == [{"parameter": "k", "value": str(k), **statistics}]


@pytest.mark.parametrize("tuning", [{"splits": 1}, {"splits": 1, "budget": 3}])
def test_sweep_tunes_only_the_other_parameters(plan_sweep, tuning):
    _, (validation,) = plan_sweep({"name": "rqda", "sweep": {"pooling": [0.123]}}, {"folds": 2, "tuning": tuning})
    (cell,) = evaluate_cells(*validation.job.specs, validation.dataset, validation.splits)
    candidates = pd.DataFrame([trial.parameters for trial in cell.folds[0].trials])
    assert set(candidates["pooling"]) == {0.123} and candidates["shrinkage"].nunique() == tuning.get("budget", 6)


def test_a_step_parameter_can_be_swept(plan_sweep):
    _, (validation,) = plan_sweep({"name": "lda", "steps": ["pca"], "sweep": {"pca.components": [1]}})
    expected = compute_accuracy(FRAME, {"name": "lda", "steps": [{"step": "pca", "components": 1}]})
    assert score_sweep_point(validation)[0]["score"] == pytest.approx(expected)


def test_sweep_leaves_the_ranked_jobs_unchanged(plan_sweep):
    assert plan_sweep({"name": "knn", "sweep": {"k": [1]}})[0].evaluations == plan_sweep("knn")[0].evaluations


def test_label_noise_flips_the_labels_of_training_and_tuning_only():
    frame = make_blobs(120, 1, classes=3).assign(fa=np.arange(120.0))
    classifier = {"estimator": f"{__name__}.LabelRecorder", "standardise": False, "grid": {"random_state": [0, 1]}}
    FITTED_LABELS.clear()
    rows = run_analysis("label_noise", frame, classifier, guards=False)
    assert [row["rate"] for row in rows] == [0, 0.1, 0.2, 0.3, 0.4]
    # Each of the two folds has two fits for tuning, then the final one.
    for index, row in enumerate(np.repeat(rows, 2)):
        tuning, _, final = FITTED_LABELS[3 * index : 3 * index + 3]
        assert np.mean(final != final.index % 3) == pytest.approx(row["rate"])
        assert tuning.equals(final[tuning.index])
        assert row["score"] == pytest.approx(1 / 3)  # any constant prediction, on the balanced true labels


def test_one_neighbour_loses_the_flipped_fraction():
    frame, classifier = make_blobs(600, 2, separation=20), {"name": "knn", "params": {"k": 1}}
    rows = run_analysis("label_noise", frame, classifier, guards=False)
    assert [row["score"] for row in rows] == pytest.approx([1, 0.9, 0.8, 0.7, 0.6], abs=0.05)
