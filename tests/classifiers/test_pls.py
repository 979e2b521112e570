"""PLS-DA against scikit-learn."""

import numpy as np
from classifiers.problems import CULTIVARS, WINE
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression

from foldrank.classifiers.pls import PLSDiscriminant


def test_plsda_matches_scikit_learn_and_stops_at_the_rank():
    indicators = np.eye(3)[CULTIVARS]
    expected = PLSRegression(3, scale=False, tol=1e-22).fit(WINE, indicators).predict(WINE)
    assert_allclose(PLSDiscriminant(3).fit(WINE, CULTIVARS).decision_function(WINE), expected, atol=1e-8)
    copied = np.tile(WINE[:, :4], 3)
    expected = LinearRegression().fit(WINE[:, :4], indicators).predict(WINE[:, :4])
    assert_allclose(PLSDiscriminant(10).fit(copied, CULTIVARS).decision_function(copied), expected, atol=1e-8)
