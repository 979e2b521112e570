"""Logistic regression against scikit-learn's Newton solver."""

import numpy as np
import pytest
from classifiers.problems import make_problem
from numpy.testing import assert_allclose, assert_array_equal

from foldrank.classifiers.logistic import MultinomialLogistic
from foldrank.classifiers.penalised_logistic import _make_logistic_regression


@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
@pytest.mark.parametrize("problem_type", ["smooth", "many classes", "ties", "constant columns"])
def test_estimator_reaches_the_maximum_likelihood(problem_type, class_weight):
    X, y, _, _ = make_problem(problem_type, rows=400)
    exact = _make_logistic_regression(np.inf, solver="newton-cg", tol=1e-10, class_weight=class_weight).fit(X, y)
    actual = MultinomialLogistic(class_weight=class_weight).fit(X, y)
    # The search stops at a relative gain of 1e-8 in the likelihood, and errors go as its square root.
    assert_allclose(actual.predict_proba(X), exact.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("problem_type", ["smooth", "tiny classes"])
def test_separable_wide_data_are_fitted_perfectly(problem_type):
    X, y, X_test, _ = make_problem(problem_type, rows=40, features=3000)
    model = MultinomialLogistic().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X_test).sum(axis=1), 1)


def test_estimator_stops_at_the_iteration_limit():
    X, y, _, _ = make_problem("many classes")
    assert MultinomialLogistic(max_iter=5).fit(X, y).n_iter_ == 5
