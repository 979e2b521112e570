"""Stacking of out-of-fold scores."""

import numpy as np
from classifiers.problems import CULTIVARS, NOISY_WINE
from sklearn.neighbors import KNeighborsClassifier

from foldrank.classifiers.discriminant import RegularisedDiscriminant
from foldrank.classifiers.stacking import Stacking


def test_stacking_downweights_an_overfitted_member():
    members = [("memory", KNeighborsClassifier(1)), ("slda", RegularisedDiscriminant(pooling=1))]
    X = NOISY_WINE[:, :16] * np.where(np.arange(16) < 13, 1, 4)
    memory, slda = np.hsplit(Stacking(members).fit(X, CULTIVARS).final_estimator_.coef_, 2)
    assert np.trace(slda) > 2 * np.trace(memory)
