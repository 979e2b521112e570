"""The boosters against direct calls of their libraries, on a frame with categories and missing values."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from diagnostics import raises_error
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier

from foldrank.classifiers.boosters.base import draw_validation_mask
from foldrank.classifiers.boosters.catboost import CatBoost
from foldrank.classifiers.boosters.lightgbm import LightGBM
from foldrank.classifiers.boosters.xgboost import XGBoost
from foldrank.classifiers.trees.gradient_boosting import GradientBoosting

SETTINGS = {"learning_rate": 0.5, "subsample": 0.8, "n_estimators": 60, "random_state": 3}


def make_table(classes=2, rows=500):
    """Half the signal is in whether `dose` is missing, and half in the colour."""
    rng = np.random.default_rng(0)
    is_missing, colour = rng.random(rows) < 0.4, rng.integers(-1, 6, rows)
    y = np.where(rng.random(rows) < 0.15, rng.integers(classes, size=rows), (is_missing + colour % 2) % classes)
    colours = pd.Categorical.from_codes(colour, ["red", "green", "blue", "grey", "pink", "teal"])
    dose = np.where(is_missing, np.nan, rng.random(rows))
    return pd.DataFrame({"dose": dose, "colour": colours, "noise": rng.random(rows)}), y


def fit_lightgbm(X, y, weights, train, is_validation):
    model = lightgbm.LGBMClassifier(**SETTINGS, subsample_freq=1, n_jobs=1, verbose=-1)
    stop = [lightgbm.early_stopping(5, verbose=False)]
    validation = {
        "eval_X": X[is_validation],
        "eval_y": y[is_validation],
        "eval_sample_weight": [weights[is_validation]],
    }
    model.fit(X[train], y[train], weights[train], callbacks=stop, **validation)
    return model.predict_proba(X), model.best_iteration_


def fit_xgboost(X, y, weights, train, is_validation):
    model = xgboost.XGBClassifier(**SETTINGS, early_stopping_rounds=5, enable_categorical=True, n_jobs=1)
    validation = {
        "eval_set": [(X[is_validation], y[is_validation])],
        "sample_weight_eval_set": [weights[is_validation]],
    }
    model.fit(X[train], y[train], sample_weight=weights[train], verbose=False, **validation)
    return model.predict_proba(X), model.best_iteration


def fit_catboost(X, y, weights, train, is_validation):
    X = X.assign(colour=X["colour"].cat.add_categories("none").fillna("none"))
    pools = [
        catboost.Pool(X[rows], y[rows], cat_features=["colour"], weight=weights[rows])
        for rows in (train, is_validation)
    ]
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(**SETTINGS, bootstrap_type="Bernoulli", l2_leaf_reg=3, **quiet)
    model.fit(pools[0], eval_set=pools[1], early_stopping_rounds=5)
    return model.predict_proba(X), model.best_iteration_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "booster, fit_reference", [(LightGBM, fit_lightgbm), (XGBoost, fit_xgboost), (CatBoost, fit_catboost)]
)
def test_booster_equals_its_library_and_writes_no_output(booster, fit_reference, classes, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    X, y = make_table(classes)
    weights = 1.0 + y
    model = booster(**SETTINGS, patience=5).fit(X, y, sample_weight=weights)
    actual = model.predict_proba(X)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    is_validation = np.isin(np.arange(len(y)), model.validation_rows_)
    expected, best_round = fit_reference(X, y, weights, ~is_validation, is_validation)
    assert best_round < 55
    assert_allclose(actual, expected, atol=2e-7)  # XGBoost's are in single precision


def test_gradient_boosting_equals_scikit_learns_on_a_frame():
    # In a node with few rows of some categories, scikit-learn tries fewer sets of the others.
    X, y = make_table(rows=4000)
    X = X.round(2)
    expected = HistGradientBoostingClassifier(max_iter=10, max_depth=3).fit(X, y).predict_proba(X)
    assert_allclose(GradientBoosting(10).fit(X, y).predict_proba(X), expected, atol=1e-6)  # its gradients are single


@pytest.mark.parametrize(
    "model",
    [LightGBM(**SETTINGS), XGBoost(**SETTINGS), CatBoost(**SETTINGS), GradientBoosting(30)],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.slow
def test_special_names_and_empty_or_reordered_categories(model):
    X, y = make_table(rows=900)
    X['a [b], "c": <d>'] = np.nan
    X["code"] = pd.Categorical(np.arange(900) % 700)
    X["blank"] = pd.Categorical([None] * 900, ["never"])
    new = X[600:].assign(colour=X["colour"].cat.reorder_categories(X["colour"].cat.categories[::-1]))
    assert model.fit(X[:600], y[:600]).score(new, y[600:]) > 0.8
    assert_array_equal(model.predict(new), model.predict(X[600:]))
    assert len(model.fit(X[:3], [0, 1, 1]).predict(new)) == 300


def test_options_reach_the_library():
    model = LightGBM(n_estimators=2, options={"max_bin": 7}).fit(*make_table())
    assert model.model_.booster_.params["max_bin"] == 7


@pytest.mark.parametrize(
    ("booster", "options", "params"),
    [
        (
            LightGBM,
            {"eta": 0.3, "lambda": 9, "max_leaves": 3},
            {"learning_rate": 0.3, "reg_lambda": 9, "num_leaves": 3},
        ),
        (
            LightGBM,
            {"num_trees": 4, "bagging": 0.5, "seed": 1},
            {"n_estimators": 4, "subsample": 0.5, "random_state": 1},
        ),
        (LightGBM, {"min_hessian": 30, "force_row_wise": True}, {"options": {"min_child_weight": 30}}),
        (XGBoost, {"eta": 0.3, "lambda": 9, "alpha": 2}, {"learning_rate": 0.3, "reg_lambda": 9, "reg_alpha": 2}),
        (XGBoost, {"num_boost_round": 4, "min_split_loss": 5}, {"n_estimators": 4, "options": {"gamma": 5}}),
        (
            CatBoost,
            {"eta": 0.3, "iterations": 4, "max_depth": 2},
            {"learning_rate": 0.3, "n_estimators": 4, "depth": 2},
        ),
        (CatBoost, {"num_leaves": 2, "silent": True}, {"options": {"max_leaves": 2, "grow_policy": "Lossguide"}}),
        (CatBoost, {"bagging_temperature": 3}, {"options": {"bagging_temperature": 3, "bootstrap_type": "Bayesian"}}),
    ],
)
def test_library_names_take_effect(booster, options, params):
    X, y = make_table()
    defaults = {"n_estimators": 8, "random_state": 0}
    expected = booster(**defaults | params).fit(X, y).predict_proba(X)
    assert not np.allclose(booster(**defaults).fit(X, y).predict_proba(X), expected)
    for model in (booster(**defaults, options=options), booster(**defaults).set_params(**options)):
        assert_allclose(model.fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("booster", [LightGBM, XGBoost, CatBoost])
def test_misspelt_and_repeated_names_raise(booster):
    assert booster().set_params(early_stopping_rounds=3).patience == 3
    with raises_error("unknown-parameter", "max_bim", "Did you mean 'max_bin'?"):
        booster(options={"max_bim": 7}).fit(*make_table())
    with raises_error("duplicate-parameter", "eta", "learning_rate"):
        booster.resolve_params({"learning_rate": 0.1, "options": {"eta": 0.2}})


def test_xgboost_learns_from_categories_of_three_rows():
    codes = np.arange(60) % 20
    X, y = pd.DataFrame({"code": pd.Categorical(codes)}), codes % 2
    assert XGBoost(n_estimators=5, validation_fraction=0).fit(X, y).score(X, y) == 1


def test_validation_rows_are_complete_groups():
    X, y = make_table()
    groups = np.arange(len(y)) // 10
    is_validation = LightGBM(n_estimators=2).fit(X, y, groups=groups).validation_rows_
    assert_array_equal(np.unique(groups[is_validation], return_counts=True)[1], [10] * 6)


@pytest.mark.parametrize("seed", range(20))
def test_validation_split_is_stratified_and_keeps_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(5), [80, 40, 2, 1, 1]))
    assert_array_equal(np.bincount(y[draw_validation_mask(y, np.arange(len(y)), 0.125, seed)]), [10, 5])
    groups = rng.integers(6, size=len(y))
    is_validation = draw_validation_mask(y, groups, 0.5, seed)
    assert set(y[~is_validation]) == set(y)
    assert not set(groups[is_validation]) & set(groups[~is_validation])
