"""Binning and the nearest-neighbour estimators."""

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_iris, load_wine
from sklearn.feature_selection import mutual_info_classif
from sklearn.preprocessing import KBinsDiscretizer

from foldrank import information as info


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_equal_widths_agree_with_scikit_learn_on_the_edges(load):
    X = load().data
    expected = KBinsDiscretizer(10, encode="ordinal", strategy="uniform").fit_transform(X)
    assert (info.discretise(X, method="width", bins=10) == expected).all()


def test_quantile_bins_have_equal_counts():
    x = np.random.default_rng(0).lognormal(size=60)
    assert np.bincount(info.discretise(x, bins=4)).tolist() == [15] * 4


@pytest.mark.parametrize("rare", [-1.0, 1.0])
def test_quantile_bins_separate_rare_value(rare):
    x = np.append(np.zeros(48), [rare, rare])
    assert info.mutual_information(info.discretise(x), x) == approx(info.entropy(x))


def test_mdl_cuts_on_iris():
    X, y = load_iris(return_X_y=True)
    assert approx(np.array([[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]])) == info.mdl_cuts(X, y).T


def test_mdl_does_not_cut_noise_or_constants():
    y = np.repeat(np.arange(4), 25)
    X = np.column_stack([np.random.default_rng(0).random(100), np.ones(100), y])
    assert (info.discretise(X, y, method="mdl") == np.column_stack([0 * y, 0 * y, y])).all()
    assert not info.discretise(X[:, 1], y, method="mdl").any()


@pytest.mark.parametrize(("rho", "nats"), [(0, -0.003592), (0.6, 0.232541), (0.9, 0.841383)])
def test_ksg_on_correlated_gaussians(rho, nats):
    x, noise = np.random.RandomState(0).standard_normal((2000, 2)).T
    y = rho * x + np.sqrt(1 - rho**2) * noise
    assert info.ksg_information(x, y) * np.log(2) == approx(nats, abs=5e-7)


def test_ksg_detects_joint_dependence():
    X = np.random.default_rng(0).standard_normal((1000, 2))
    y = X.prod(axis=1) > 0
    assert info.ksg_class_information(X[:, 0], y) < 0.05
    assert info.ksg_class_information(X, y) > 0.85
    assert info.ksg_information(X, X.sum(axis=1)) > 2 * info.ksg_information(X[:, 0], X.sum(axis=1))


def test_class_ksg_agrees_with_scikit_learn():
    y = np.repeat([0, 1, 2, 3], [60, 40, 20, 1])
    x = y + np.random.default_rng(0).standard_normal(len(y))
    expected = mutual_info_classif(x[:, None], y, random_state=0)[0]
    assert info.ksg_class_information(x, y) * np.log(2) == approx(expected)
