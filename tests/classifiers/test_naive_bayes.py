"""Categorical naive Bayes against scikit-learn."""

import numpy as np
from classifiers.problems import CULTIVARS
from numpy.testing import assert_allclose
from scipy.stats import zscore
from sklearn.naive_bayes import CategoricalNB

from foldrank.classifiers.naive_bayes import CategoricalNaiveBayes


def test_categorical_bayes_recovers_codes_and_takes_unseen_values():
    codes = np.random.default_rng(0).choice(4, p=[0.9, 0.04, 0.03, 0.03], size=(len(CULTIVARS), 3))
    model = CategoricalNaiveBayes(bins=4).fit(zscore(codes), CULTIVARS)
    assert_allclose(model.predict_proba(zscore(codes)), CategoricalNB().fit(codes, CULTIVARS).predict_proba(codes))
    assert_allclose(*model.predict_proba([[-99, 99, 99], [0, *zscore(codes).max(axis=0)[1:]]]))
