import fcntl
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from diagnostics import raises_error
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from study_helpers import StudyDirectory, evaluate_cell
from synthetic import make_blobs, make_waves

import foldrank
from foldrank.config.loading import Study, parse_study
from foldrank.config.study_spec import DEFAULT_CLASSIFIERS, DEFAULT_CURVE_CLASSIFIERS
from foldrank.execution.local import open_run
from foldrank.io.arrays import to_raw_table

pytestmark = pytest.mark.slow

QUICK = {"folds": 3, "tuning": {"splits": 2}}


def test_frames_arrays_and_estimator_objects_agree():
    class Local(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return (X.mean(axis=1) > 0).astype(int)

    frame = make_blobs()
    classifiers = {"builtin": "lda", "external": LinearDiscriminantAnalysis(), "local": Local()}
    named = foldrank.compare(frame, "kind", classifiers, **QUICK)
    from_arrays = foldrank.compare(frame.iloc[:, :-1].to_numpy(), list(frame["kind"]), classifiers, cores=1, **QUICK)
    assert named["accuracy"].tolist() == from_arrays["accuracy"].tolist()
    assert named["accuracy"][0] == named["accuracy"][1] > 0.8
    assert named["auc"].isna().tolist() == [False, False, True]


def test_fdatagrid_input_is_curves():
    from skfda import FDataGrid

    frame = make_waves()
    curves = FDataGrid(frame.iloc[:, :-1].to_numpy(), frame.columns[:-1].astype(float))
    scores = foldrank.compare(curves, frame["kind"], ["lda"], **QUICK)
    same = foldrank.compare(frame, "kind", ["lda"], curves={}, **QUICK)
    assert scores["accuracy"].tolist() == same["accuracy"].tolist()
    assert scores.query("headline")["representation"].tolist() == ["tuned"]


def test_large_nested_cells_run_a_job_per_fold_with_the_same_result(tmp_path):
    frame = make_blobs(5000, 3, separation=0.5).round(6)
    content = QUICK | {"datasets": [{"path": "data.csv"}], "classifiers": ["slda"]}
    (study := StudyDirectory(tmp_path, json.dumps(content), data=frame)).run_in_process()
    assert len(study.list_job_files()) == 3
    cell = evaluate_cell(frame, "slda", QUICK)[0]
    unpartitioned = [fold.predictions.scores for fold in cell.folds]
    partitioned = study.load_results()
    np.testing.assert_array_equal(np.vstack(partitioned.predictions["scores"]), np.vstack(unpartitioned))
    assert partitioned.scores["status"].tolist() == ["ok"]


def test_output_enables_cache_lock_progress_and_logs(tmp_path, capfd):
    class Noisy(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            print("fitting away")
            raise KeyError("injected")

    def run_comparison():
        return foldrank.compare(make_blobs(), "kind", ["lda", Noisy()], output=tmp_path, **QUICK)

    first, jobs = run_comparison(), StudyDirectory(tmp_path).list_job_files()
    assert "2 jobs to run" in capfd.readouterr().err
    assert len(foldrank.load_results(tmp_path / "results").scores) == len(first)
    assert (tmp_path / "reports/report.html").exists()
    (log,) = tmp_path.glob("results/logs/evaluate/*noisy*")
    assert "fitting away" in log.read_text() and "KeyError: 'injected'" in log.read_text()

    pd.testing.assert_frame_equal(run_comparison(), first)
    assert StudyDirectory(tmp_path).list_job_files() == jobs
    assert "replace" not in capfd.readouterr().err
    foldrank.compare(make_blobs(seed=1), "kind", ["lda"], output=tmp_path, **QUICK)
    assert "replace those of a call from Python" in capfd.readouterr().err
    with (tmp_path / "results/cache/lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with raises_error("output-locked", key="output"):
            run_comparison()


def test_imbalanced_data_use_auc_and_skip_classifiers_without_scores():
    frame = make_blobs(400, 2, separation=1)
    frame = frame[(frame["kind"] == "a") | (frame.index < 40)]
    scores = foldrank.compare(frame, "kind", ["lda", "majority", "hard-voting"], **QUICK).set_index("classifier")
    assert scores.attrs["metric"] == "auc"
    assert scores["auc"]["lda"] > 0.7 and scores["auc"]["majority"] == 0.5
    assert scores.loc["hard-voting", ["status", "reason"]].tolist() == [
        "skipped",
        "hard-voting gives no scores, which AUC needs",
    ]


def test_default_classifiers_run_on_wide_table_with_constant_column():
    frame = make_blobs(40, 50, classes=3).assign(same=1.0, colour=["red", "blue", "blue", "green"] * 10)
    scores = foldrank.compare(frame, "kind", folds=2, tuning={"splits": 1})
    assert scores.query("status == 'ok'")["classifier"].tolist() == list(DEFAULT_CLASSIFIERS)


def test_curves_add_their_own_default_classifiers():
    study = Study(Path.cwd(), tables={"table": to_raw_table(make_blobs()), "waves": to_raw_table(make_waves())})
    parse_study({"datasets": [{"path": "table"}, {"path": "waves", "curves": {}}]}, study)
    with open_run(study, compile_kernels=False) as run:
        cells = {(spec.dataset, spec.representation, spec.pipeline.name) for spec in run.plan.evaluations.values()}
    single_cells = {("waves", "raw", name) for name in (*DEFAULT_CURVE_CLASSIFIERS, "ensemble")}
    representations = [("table", "raw"), ("waves", "bspline"), ("waves", "fpca")]
    by_basis = {(*key, name) for key in representations for name in DEFAULT_CLASSIFIERS if name != "ensemble"}
    assert cells == single_cells | by_basis | {("table", "raw", "ensemble")}


def test_curve_classifiers_are_skipped_on_tables():
    scores = foldrank.compare(
        make_blobs(), "kind", ["lda", {"name": "smooth", "estimator": "lda", "steps": ["savgol"]}], **QUICK
    )
    assert scores["status"].tolist() == ["ok", "skipped"]
    assert "works on curves" in scores["reason"][1]


@pytest.mark.parametrize(
    ("X", "y", "options", "code"),
    [
        (np.zeros((5, 2)), [0, 1], {}, "length-mismatch"),
        (np.zeros(5), [0] * 5, {}, "invalid-shape"),
        (make_blobs().iloc[:, :-1], make_blobs()["kind"][::-1], {}, "misaligned-index"),
        (make_blobs(), make_blobs()["kind"], {}, "target-copy"),
        (make_blobs(), "kind", {"fods": 3}, "unknown-key"),
    ],
)
def test_invalid_input(X, y, options, code):
    with raises_error(code):
        foldrank.compare(X, y, ["lda"], **options)


def test_tuned_pipeline_predicts_original_label_values():
    frame = make_blobs(80, separation=4).assign(colour=["red", "red", "green", "blue", "blue"] * 16)
    y = frame.pop("kind").map({"a": 10, "b": 20})
    model = pickle.loads(pickle.dumps(foldrank.tune(frame, y, "knn")))
    new = frame[:6].iloc[:, ::-1].assign(colour="unheard of", fa=np.nan)
    with pytest.warns(UserWarning, match="unheard of"):
        assert model.predict(new).tolist() == [10, 20] * 3
        assert model.predict_proba(new).argmax(axis=1).tolist() == [0, 1] * 3
    assert set(model.parameters) == {"k"}
    with raises_error("missing-columns", "fb"):
        model.predict(new.drop(columns="fb"))


@pytest.mark.parametrize(
    ("classifier", "probabilities"),
    [
        ("svm", False),
        ("gradient-boosting", True),
        pytest.param(
            {
                "name": "logistic",
                "steps": ["imblearn.over_sampling.RandomOverSampler", {"step": "pca", "components": 3}],
            },
            True,
            marks=pytest.mark.integration,
        ),
    ],
)
def test_tuned_model_works_with_scikit_learn_tools(classifier, probabilities):
    X = make_blobs(150, 2, separation=0).assign(
        fa=make_blobs(150, 1, separation=4, seed=1)["fa"], colour=["red", "green", "blue"] * 50
    )
    y = X.pop("kind").map({"a": 10, "b": 9})  # as text, 10 comes first
    model = foldrank.tune(X, y, classifier, tuning={"splits": 1})
    assert isinstance(model, Pipeline) and hasattr(model, "predict_proba") == probabilities
    assert model.classes_.tolist() == [9, 10] and model.feature_names_in_.tolist() == list(X)
    assert get_scorer("roc_auc")(model, X, y) > 0.95
    np.testing.assert_array_equal(clone(model).fit(X, y).predict(X), model.predict(X))
    assert permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean.argmax() == 0
    dependence = partial_dependence(model, X, ["fa"], grid_resolution=3)["average"][0]
    assert dependence[0] > dependence[-1]
    for calibrated in (CalibratedClassifierCV(FrozenEstimator(model)), CalibratedClassifierCV(model, cv=2)):
        assert calibrated.fit(X, y).score(X, y) > 0.9


def test_any_cell_of_a_study_can_be_refitted(tmp_path):
    reversed_columns = make_waves(120).iloc[:, ::-1]
    StudyDirectory(
        tmp_path,
        "datasets: [{path: waves.csv, target: kind, curves: {}}]\nclassifiers: [lda, svm]",
        waves=reversed_columns,
    )
    model = foldrank.refit(tmp_path / "study.yaml", "waves", "lda", "fpca", 5)
    new = make_waves(200, seed=1)
    assert (model.representation, model.transform(new).shape) == ("fpca", (200, 5))
    assert np.mean(model.predict(new) == new["kind"]) > 0.8
    np.testing.assert_array_equal(model.predict_proba(new.iloc[:, -2::-1].to_numpy()), model.predict_proba(new))
    with raises_error("unknown-cell", "fpca", 7):
        foldrank.refit(tmp_path / "study.yaml", "waves", "lda", "fpca", 7)


def test_report_is_rendered_if_every_classifier_is_skipped(tmp_path):
    scores = foldrank.compare(make_blobs(), "kind", ["depth-fm", "min-error-line"], output=tmp_path)
    assert scores["status"].tolist() == ["skipped"] * 2
    assert "works on curves" in (tmp_path / "reports/report.html").read_text(encoding="utf-8")
