"""The order of the stages, imported steps on curves, alternative chains, channels and covariates."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from study_helpers import evaluate_cell, plan_classifier
from synthetic import make_blobs, make_waves

import foldrank
from foldrank.classifiers.discriminant import LinearDiscriminant
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.evaluation.stages import build_estimator, list_stage_names
from foldrank.evaluation.tuning import ModelSearch
from foldrank.preprocessing.encoding import Standardiser

THREE_COMPONENTS = {"bases": {"fpca": [3]}}


class RecordingStep(TransformerMixin, BaseEstimator):
    inputs: ClassVar = []

    def fit(self, X, y=None):
        RecordingStep.inputs.append(X.copy())
        return self

    def transform(self, X):
        return X


@pytest.fixture(name="recording_step")
def reset_recording_step():
    RecordingStep.inputs.clear()
    return f"{__name__}.RecordingStep"


def test_imported_step_gets_unscaled_curves_before_the_basis(recording_step):
    (job,), dataset, splits = plan_classifier(
        make_waves(), {"name": "lda", "steps": [recording_step]}, curves=THREE_COMPONENTS
    )
    assert (job.representation, evaluate_cells(job, dataset, splits)[0].failure) == ("fpca", None)
    np.testing.assert_array_equal(RecordingStep.inputs[-1], dataset.features.matrix[splits.outer[-1].train])


def test_after_basis_step_gets_standardised_coefficients(recording_step):
    evaluate_cell(
        make_waves(), {"name": "lda", "steps": [{"step": recording_step, "after_basis": True}]}, curves=THREE_COMPONENTS
    )
    np.testing.assert_allclose(RecordingStep.inputs[-1].std(axis=0, ddof=1), [1, 1, 1])


def test_step_that_outputs_features_replaces_the_basis():
    entry = {"name": "lda", "steps": [{"step": "sklearn.decomposition.PCA", "n_components": 2}]}
    (job,), dataset, splits = plan_classifier(make_waves(), entry, curves={})
    assert (job.representation, evaluate_cells(job, dataset, splits)[0].failure) == ("raw", None)


@pytest.mark.slow
def test_scikit_fda_step_gets_functional_data():
    from skfda import FDataGrid
    from skfda.preprocessing.dim_reduction import FPCA

    entry = {"name": "lda", "steps": [{"step": "skfda.preprocessing.dim_reduction.FPCA", "n_components": 3}]}
    cell, dataset, splits = evaluate_cell(make_waves(), entry, curves={})
    curves, split = FDataGrid(dataset.features.matrix, dataset.features.grid), splits.outer[0]
    reference = make_pipeline(FPCA(n_components=3), Standardiser(), LinearDiscriminant())
    reference.fit(curves[split.train], dataset.y[split.train])
    np.testing.assert_allclose(cell.folds[0].predictions.scores, reference.predict_proba(curves[split.test]))


def test_tuning_selects_the_chain_that_removes_the_scatter():
    frame, rng = make_waves(80), np.random.default_rng(0)
    frame.iloc[:, :-1] = frame.iloc[:, :-1] * rng.uniform(1, 9, (80, 1)) + rng.normal(0, 300, (80, 1))
    chains = [[], [{"step": "savgol", "window": [5, 7]}], "snv"]
    cell = evaluate_cell(frame, {"name": "knn-l2", "grid": {"k": [5]}, "steps": [{"one_of": chains}]}, curves={})[0]
    texts = [trial.parameters["one_of.steps"] for trial in cell.folds[0].trials]
    assert texts == ["none", "savgol(window=5)", "savgol(window=7)", "snv"]
    assert all(fold.trials[-1].chosen for fold in cell.folds)


def test_each_channel_gets_a_basis_and_covariates_follow():
    first, second = (make_waves(60, seed=seed) for seed in (0, 1))
    long = (
        pd.concat(
            [frame.drop(columns="kind").stack().rename(name) for name, frame in (("u", first), ("v", second))],
            axis=1,
        )
        .rename_axis(["id", "t"])
        .reset_index()
    )
    age = np.random.default_rng(2).normal(size=60).round(3)
    long = long.assign(kind=first["kind"].to_numpy()[long["id"]], age=age[long["id"]], t=long["t"].astype(float))
    curves = THREE_COMPONENTS | {
        "long": {"id": "id", "time": "t", "value": ["u", "v"]},
        "covariates": ["age"],
    }

    def compute_features(frame, curves):
        jobs, dataset, splits = plan_classifier(
            frame, {"name": "lda", "standardise": False}, target="kind", curves=curves
        )
        X = dataset.features.matrix
        for _, step in ModelSearch(jobs, dataset).fit(np.arange(60), splits.refit_inner, 0).steps:
            X = step.transform(X)
        return X

    np.testing.assert_allclose(
        compute_features(long, curves),
        np.column_stack([compute_features(first, THREE_COMPONENTS), compute_features(second, THREE_COMPONENTS), age]),
    )


@pytest.mark.slow
def test_each_ensemble_member_gets_its_own_scaling():
    class ScaleAssertingClassifier(DummyClassifier):
        def __init__(self, expected=True):
            super().__init__()
            self.expected = expected

        def fit(self, X, y):
            assert (abs(X.mean()) < 1e-9) == self.expected
            return super().fit(X, y)

    members = {
        "raw": {"estimator": ScaleAssertingClassifier(False), "standardise": False},
        "scaled": ScaleAssertingClassifier(True),
    }
    voting = {"vote": {"estimator": "hard-voting", "members": list(members)}}
    assert foldrank.compare(make_blobs(), "kind", members | voting, folds=2)["status"].tolist() == ["ok"] * 3


@pytest.mark.parametrize(
    ("value", "classifier", "expected"),
    [
        (0, "tree", ["standardise", "tree"]),
        (1e30, "tree", ["tree"]),
        (1e30, "lda", ["clip", "standardise", "lda"]),
        (np.nan, {"name": "lda", "steps": ["pca"]}, ["encode", "standardise", "pca", "standardise", "lda"]),
        (np.nan, {"name": "lda", "standardise": False}, ["encode", "lda"]),
        (np.nan, "gradient-boosting", ["as frame", "gradient-boosting"]),
    ],
)
def test_listed_stages_are_the_fitted_stages(value, classifier, expected):
    frame = make_blobs()
    frame.loc[3, "fa"] = value
    jobs, dataset, splits = plan_classifier(frame, classifier)
    assert list_stage_names(jobs[0], dataset) == expected
    if classifier != "gradient-boosting":  # slow to compile
        model = ModelSearch(jobs, dataset).fit(np.arange(60), splits.refit_inner, 0)
        assert [stage.name for stage, _ in model.steps] == expected[:-1]


def test_ensemble_member_has_the_stage_order_of_a_job():
    (job,), *_ = plan_classifier(make_blobs(), {"name": "lda", "steps": [{"step": "pca", "components": 2}]})
    (ensemble,), *_ = plan_classifier(make_blobs(), "hard-voting")
    unscaled = replace(job.pipeline, name="unscaled", standardise=False)
    members = build_estimator(replace(ensemble.pipeline.estimator, members=(job.pipeline, unscaled))).estimators
    assert [[type(step).__name__ for step in member] for _, member in members] == [
        ["Standardiser", "PrincipalComponents", "Standardiser", "LinearDiscriminant"],
        ["PrincipalComponents", "LinearDiscriminant"],
    ]
