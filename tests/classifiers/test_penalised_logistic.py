"""Ridge and lasso logistic regression against their optimality conditions."""

import numpy as np
import pytest
from classifiers.problems import CULTIVARS, NOISY_WINE, WINE
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from foldrank.classifiers import ridge_path
from foldrank.classifiers.penalised_logistic import LassoLogistic, RidgeLogistic


def test_lasso_drops_noise():
    model = LassoLogistic(0.05, random_state=0).fit(NOISY_WINE, CULTIVARS)
    assert not model.coef_[:, 13:].any()
    assert model.score(NOISY_WINE, CULTIVARS) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("C", [0.05, 1])
@pytest.mark.parametrize("noise_count", [0, 400], ids=["tall", "wide"])
def test_lasso_satisfies_the_optimality_conditions(C, noise_count):
    X, y = np.c_[WINE + 0.5, np.random.default_rng(0).standard_normal((len(WINE), noise_count))], CULTIVARS == 1
    model = LassoLogistic(C, random_state=0).fit(X, y)
    design, coef = np.c_[X, np.full(len(X), 10)], np.append(model.coef_[1], model.intercept_[1] / 10)
    gradient = C * (y - model.predict_proba(X)[:, 1]) @ design
    # LIBLINEAR's tolerance is relative to the gradient at zero.
    assert_allclose(gradient, np.where(coef == 0, gradient.clip(-1, 1), np.sign(coef)), atol=0.2 * C)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("C, weight", [(0.01, 1), (10, 3)])
def test_ridge_satisfies_the_optimality_conditions(C, weight):
    model = RidgeLogistic(C, tol=1e-10, solver="newton-cg", class_weight={1: weight}).fit(WINE, CULTIVARS)
    residuals = (np.eye(3)[CULTIVARS] - model.predict_proba(WINE)).T * np.where(CULTIVARS == 1, weight, 1)
    assert_allclose(model.coef_, C * residuals @ WINE, atol=1e-5)
    assert_allclose(residuals.sum(axis=1), 0, atol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("limits", [(800, 256), (0, 256), (0, 0)], ids=["exact", "blocks", "diagonal"])
@pytest.mark.parametrize("rows, features, classes", [(90, 5, 2), (90, 5, 4), (30, 80, 2), (30, 80, 3)])
def test_ridge_path_reaches_the_optimum_of_scikit_learn(rows, features, classes, limits, fit_intercept, monkeypatch):
    monkeypatch.setattr(ridge_path, "_MAX_HESSIAN_SIZE", limits[0])
    monkeypatch.setattr(ridge_path, "_MAX_BLOCK_WIDTH", limits[1])
    rng = np.random.default_rng(rows + classes)
    y = np.arange(rows) % classes
    X = rng.normal(1, 1, (rows, features)) + rng.normal(size=(classes, features))[y] / 2
    X_test, candidates = rng.normal(1, 1, (20, features)), [{"C": C} for C in (100, 0.003, 2.5)]
    model = RidgeLogistic(fit_intercept=fit_intercept, class_weight={1: 3}, tol=1e-12)
    reference = clone(model).set_params(solver="newton-cg", tol=1e-11)
    expected = reference.predict_scores_grid(X, y, X_test, candidates)
    assert_allclose(model.predict_scores_grid(X, y, X_test, candidates), expected, atol=1e-5)
    assert_allclose(model.fit(X, y).coef_, reference.fit(X, y).coef_, atol=1e-5, strict=True)


def test_ridge_warns_at_max_iter():
    with pytest.warns(ConvergenceWarning):
        RidgeLogistic(max_iter=1).fit(WINE, CULTIVARS)


def test_ridge_grid_may_contain_an_infinite_C():
    X, y = WINE[:, :2], CULTIVARS
    unpenalised, weak = RidgeLogistic(tol=1e-10).predict_scores_grid(X, y, X, [{"C": np.inf}, {"C": 1e9}])
    assert_allclose(unpenalised, weak, atol=1e-5)
