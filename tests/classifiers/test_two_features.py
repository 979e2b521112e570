"""Gradient descent and the minimum-error line, on thirty patients' age and maximum heart rate."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from scipy.stats import zscore
from sklearn.datasets import load_iris

from foldrank.classifiers.logistic import GradientDescentLogistic
from foldrank.classifiers.minimum_error_line import MinimumErrorLine
from foldrank.classifiers.penalised_logistic import _make_logistic_regression

AGES = "67 65 62 63 52 56 55 61 40 53 51 41 43 57 48 64 60 61 63 37 59 56 44 52 57 54 48 66 49 58"
RATES = (
    "108 129 160 147 155 142 148 132 154 168 160 172 160 112 139 "
    "144 160 173 150 187 178 153 173 162 174 160 168 158 171 162"
)
PATIENTS, SICK = np.array([AGES.split(), RATES.split()], dtype=float).T, np.repeat([0, 1], 15)


def list_misclassified(model):
    return np.flatnonzero(model.predict(PATIENTS) != SICK).tolist()


def get_weights(model):
    return [model.intercept_[1], *model.coef_[1]]


@pytest.mark.parametrize("copies", [1, 5])
def test_gradient_descent_reaches_the_maximum_likelihood(copies):
    model = GradientDescentLogistic().fit(np.tile(PATIENTS, (copies, 1)), np.tile(SICK, copies))
    assert get_weights(model) == approx([-41.8164645, 0.2237823, 0.1884072], abs=5e-8)
    assert model.predict_proba([[60, 175], [60, 120]])[:, 1] == approx([0.98986667, 0.00307719], abs=5e-9)
    assert np.log(model.predict_proba(PATIENTS)[np.arange(30), SICK]).sum() == approx(-11.872407, abs=5e-7)
    assert list_misclassified(model) == [2, 9, 15, 21]


def test_a_tenth_of_the_summed_gradient_converges_in_428_steps():
    early, late = (
        get_weights(GradientDescentLogistic(rate=0.1 * 30, max_iter=steps, tol=1e-15).fit(zscore(PATIENTS), SICK))
        for steps in (428, 20_000)
    )
    assert late == approx([-0.30846899, 1.79764042, 3.37494467], abs=5e-9)
    assert early == approx(late, abs=1e-8)


def test_gradient_descent_on_three_classes_matches_scikit_learn():
    X, y = load_iris().data[:, 1:2], load_iris().target
    expected = _make_logistic_regression(np.inf, solver="newton-cg", tol=1e-12).fit(X, y).predict_proba(X)
    assert GradientDescentLogistic().fit(X, y).predict_proba(X) == approx(expected, abs=1e-7)


def test_the_line_from_a_grid_of_angles():
    model = MinimumErrorLine(angles=3600).fit(PATIENTS, SICK)
    assert [*model.normal_, model.threshold_] == approx([0.8800633, 0.4748564, 120.8665956], abs=5e-8)
    assert list_misclassified(model) == [2, 3, 9]


@pytest.mark.parametrize("labels", [SICK, 1 - SICK])
def test_the_exact_line_is_invariant_to_swapping_labels(labels):
    model = MinimumErrorLine().fit(PATIENTS, labels)
    assert np.flatnonzero(model.predict(PATIENTS) != labels).tolist() == [2, 3, 9]
    assert model.errors_ == 3


def compute_min_errors(points, y):
    """Search in integer arithmetic: perturb each pair's normal in both directions, and try every threshold."""
    min_errors = np.bincount(y).min()
    for first, second in combinations(points, 2):
        along = second - first
        for tilt in (-1, 1):
            heights = points @ (1000 * along[::-1] * [1, -1] + tilt * along)
            errors = ((heights > heights[:, None]) != y).sum(axis=1)
            min_errors = min(min_errors, errors.min(), len(y) - errors.max())
    return min_errors


@pytest.mark.parametrize("seed", range(25))
def test_the_line_is_exact_among_copied_and_collinear_points(seed):
    rng = np.random.default_rng(seed)
    points, y = rng.integers(0, 2 + seed % 5, size=(16, 2)), rng.permutation(16) % 2
    X = points * [0.1, 700] + 0.3
    model = MinimumErrorLine().fit(X, y)
    assert (model.predict(X) != y).sum() == model.errors_ == compute_min_errors(points, y)
