"""Each estimator gets the input type that it takes."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from diagnostics import raises_error
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from study_helpers import compute_accuracy, evaluate_cell, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.evaluation.stages import build_estimator
from foldrank.evaluation.tuning import Tuner

EXTERNAL = {"name": "external"}


def make_mixed_table(rows=120):
    rng = np.random.default_rng(0)
    frame = make_blobs(rows, 2, separation=0.5).rename(columns={"fa": "dose [mg]"})
    frame.insert(2, "colour", rng.choice(np.array(["red", "green", "blue", None]), rows))
    frame.loc[::5, "fb"] = np.nan
    return frame


def get_typed_features(frame):
    return frame.drop(columns="kind").astype({"colour": "category"})


class InputRecorder(ClassifierMixin, BaseEstimator):
    inputs: ClassVar = []

    def fit(self, X, y):
        InputRecorder.inputs.append(X)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def get_first_input(frame, entry, recorder=None, **keys):
    InputRecorder.inputs.clear()
    (job, *_), dataset, splits = plan_classifier(frame, EXTERNAL | entry, None, recorder or InputRecorder(), **keys)
    assert evaluate_cells(job, dataset, splits)[0].failure is None
    return InputRecorder.inputs[0], splits.outer[0].train


def test_frame_has_the_source_columns_categories_and_missing_values():
    X, train = get_first_input(make_mixed_table(), {"input": "frame"})
    pd.testing.assert_frame_equal(
        X, get_typed_features(make_mixed_table()).iloc[train].reset_index(drop=True), check_categorical=False
    )


def test_matrix_is_encoded_imputed_and_standardised():
    X, _ = get_first_input(make_mixed_table(), {})
    assert X.shape[1] == 2 + 4
    np.testing.assert_allclose([X.mean(axis=0), X.std(axis=0, ddof=1)], [[0] * 6, [1] * 6], atol=1e-12)


@pytest.mark.parametrize(
    "estimator", [HistGradientBoostingClassifier(max_iter=20), DecisionTreeClassifier(max_depth=1)]
)
def test_missing_values_reach_an_estimator_that_allows_nan(estimator):
    frame = make_blobs(300, 1, separation=0).round(0)
    frame.loc[(frame["kind"] == "a") & (frame.index % 10 > 0), "fa"] = np.nan
    frame.insert(0, "noise", np.random.default_rng(1).normal(size=300))
    # Imputed with the median, the missing values would equal 40% of the values of the other class.
    assert compute_accuracy(frame, EXTERNAL, instance=estimator, keep=["fa"]) > 0.87


def test_pipeline_that_selects_columns_by_name_gets_a_frame():
    columns = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["dose [mg]"]))
    pipeline = make_pipeline(columns, LogisticRegression())
    cell, dataset, splits = evaluate_cell(make_mixed_table(), EXTERNAL, instance=pipeline)
    X, split = get_typed_features(make_mixed_table()), splits.outer[0]
    reference = clone(pipeline).fit(X.iloc[split.train], dataset.y[split.train])
    np.testing.assert_allclose(cell.folds[0].predictions.scores, reference.predict_proba(X.iloc[split.test]))


def make_lightgbm(seed):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(
        n_estimators=9, min_data_in_leaf=3, subsample=0.5, subsample_freq=1, random_state=seed, n_jobs=1
    )


def make_xgboost(seed):
    from xgboost import XGBClassifier

    return XGBClassifier(
        n_estimators=9, max_depth=3, subsample=0.5, enable_categorical=True, random_state=seed, n_jobs=1
    )


def make_catboost(seed):
    from catboost import CatBoostClassifier

    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(iterations=9, depth=3, cat_features=[2], random_seed=seed, **quiet)


@pytest.mark.parametrize(
    ("reference", "path", "params", "grid", "threads"),
    [
        (
            make_lightgbm,
            "lightgbm.LGBMClassifier",
            {"n_estimators": 9, "subsample": 0.5, "subsample_freq": 1},
            {"min_data_in_leaf": [3]},
            "n_jobs",
        ),
        (
            make_xgboost,
            "xgboost.XGBClassifier",
            {"n_estimators": 9, "subsample": 0.5},
            {"max_depth": [3]},
            "n_jobs",
        ),
        (make_catboost, "catboost.CatBoostClassifier", {"iterations": 9}, {"depth": [3]}, "thread_count"),
    ],
)
def test_imported_booster_equals_a_direct_fit(reference, path, params, grid, threads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (job,), dataset, splits = plan_classifier(
        make_mixed_table(), {"estimator": path, "params": params, "grid": grid}, {"folds": 2}
    )
    (cell,) = evaluate_cells(job, dataset, splits)
    assert build_estimator(job.pipeline.estimator).get_params()[threads] == 1
    assert list(tmp_path.iterdir()) == []

    X = get_typed_features(make_mixed_table()).set_axis(["a", "b", "c"], axis=1)
    if reference is make_catboost:
        X["c"] = X["c"].cat.add_categories("(missing)").fillna("(missing)")
    for fold, split in zip(cell.folds, splits.outer, strict=True):
        model = reference(Tuner(job, dataset).get_seed("test", fold.split)).fit(
            X.iloc[split.train], dataset.y[split.train]
        )
        np.testing.assert_array_equal(fold.predictions.scores, model.predict_proba(X.iloc[split.test]))


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.slow
def test_builtin_booster_gets_the_frame(name):
    (job,), dataset, splits = plan_classifier(make_mixed_table(), name, {"folds": 2, "tuning": {"budget": 1}})
    fold, split, X = (
        evaluate_cells(job, dataset, splits)[0].folds[0],
        splits.outer[0],
        get_typed_features(make_mixed_table()),
    )
    model = build_estimator(job.pipeline.estimator).set_params(random_state=Tuner(job, dataset).get_seed("test", 0))
    model.fit(X.iloc[split.train], dataset.y[split.train])
    np.testing.assert_array_equal(fold.predictions.scores, model.predict_proba(X.iloc[split.test]))


def test_unknown_booster_parameter_is_rejected():
    with raises_error("unknown-parameter", "dept", "Did you mean 'depth'?", key="grid"):
        plan_classifier(make_mixed_table(), {"estimator": "catboost.CatBoostClassifier", "grid": {"dept": [3]}})


def make_two_channels(lengths):
    """Return curves in long format, with `value` increasing and `other` decreasing, and their study keys."""
    rows = [
        {"id": f"c{index}", "t": t, "value": index + t / 100, "other": -index - t / 100, "kind": "ab"[index % 2]}
        for index, length in enumerate(lengths)
        for t in range(length)
    ]
    return pd.DataFrame(rows), {
        "target": "kind",
        "curves": {"long": {"id": "id", "time": "t", "value": ["value", "other"]}},
    }


class SeriesRecorder(InputRecorder):
    def __init__(self, unequal=False):
        self.unequal = unequal

    def get_tags(self):
        return {"capability:unequal_length": self.unequal}


@pytest.mark.parametrize("unequal", [True, False])
def test_series_keep_their_lengths_if_the_estimator_supports_it(unequal):
    lengths = [8, 10, 9] * 10
    frame, keys = make_two_channels(lengths)
    X, train = get_first_input(frame, {"input": "series"}, SeriesRecorder(unequal), **keys)
    for series, row in zip(X, train, strict=True):
        steps = np.minimum(np.arange(lengths[row] if unequal else 10), lengths[row] - 1)
        np.testing.assert_allclose(series, [row + steps / 100, -row - steps / 100])


@pytest.mark.slow
def test_scikit_fda_estimator_gets_the_dataset_grid():
    from skfda import FDataGrid
    from skfda.ml.classification import NearestCentroid

    frame = make_waves()
    cell, dataset, splits = evaluate_cell(frame, "skfda.ml.classification.NearestCentroid", curves={})
    curves = FDataGrid(frame.iloc[:, :-1].to_numpy(), frame.columns[:-1].astype(float))
    for fold, split in zip(cell.folds, splits.outer, strict=True):
        reference = NearestCentroid().fit(curves[split.train], dataset.y[split.train])
        np.testing.assert_array_equal(fold.predictions.labels, reference.predict(curves[split.test]))
    X, _ = get_first_input(frame, {"input": "fdata"}, curves={})
    np.testing.assert_array_equal(X.grid_points[0], curves.grid_points[0])
