"""Seeded random classification problems with edge cases, and reference computations."""

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.base import clone
from sklearn.datasets import load_wine

PROBLEM_TYPES = ("smooth", "many classes", "ties", "constant columns", "tiny classes")
ALL_PROBLEM_TYPES = pytest.mark.parametrize("problem_type", PROBLEM_TYPES)
WINE, CULTIVARS = zscore(load_wine().data), load_wine().target
NOISY_WINE = np.hstack([WINE, np.random.default_rng(0).standard_normal((len(WINE), 50))])
TALL_AND_WIDE = pytest.mark.parametrize("stride", [2, 17])


def make_problem(problem_type="smooth", rows=150, features=6, classes=None, seed=0):
    """Return read-only `X`, `y`, and equally large `X_test`, `y_test`. The labels are not consecutive."""
    rng = np.random.default_rng([seed, PROBLEM_TYPES.index(problem_type)])
    classes = classes or {"smooth": 2, "many classes": 7}.get(problem_type, 3)
    indices = rng.integers(classes, size=2 * rows)
    if problem_type == "tiny classes":
        indices[:3] = classes, classes + 1, classes + 1
    centres = 0.8 * rng.standard_normal((classes + 2, features))
    X = centres[indices] + rng.standard_normal((2 * rows, features))
    if problem_type == "ties":
        X = np.round(X / 1.5)
    if problem_type == "constant columns":
        X[:, 0], X[:, 3] = 0, 0.1
    y = 2 * indices + 1
    X.setflags(write=False)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def predict_separately(model, X, y, X_test, candidates):
    """Return the expected result of `predict_grid`, from one fit per candidate."""
    return np.array([clone(model).set_params(**candidate).fit(X, y).predict(X_test) for candidate in candidates])


def compute_distances(model, X):
    """Return the distances from `X` to the training rows of a fitted nearest-neighbour `model`."""
    blocks = model._iter_squared_distances(model._embed_rows(X), min(model.k, len(model.points_)))
    return np.sqrt(np.maximum(np.vstack([block for block, _ in blocks]), 0))
