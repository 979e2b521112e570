"""ROC, precision-recall and calibration curves, against scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from foldrank.stats import curves


def test_area_under_mean_curves_equals_mean_fold_score():
    rng = np.random.default_rng(0)
    positive = np.arange(50) < 10
    folds = [(positive, shift + positive + rng.normal(size=50)) for shift in (0, 10, -10)]
    false, true = curves.compute_mean_roc(folds)
    auc = np.mean([reference.roc_auc_score(*fold) for fold in folds])
    precision = np.mean([reference.average_precision_score(*fold) for fold in folds])
    assert np.trapezoid(true, false) == pytest.approx(auc, abs=0.003)
    assert curves.compute_mean_precision_recall(folds)[1].mean() == pytest.approx(precision)


def test_calibration_matches_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.random(500).round(2)
    positive = rng.random(500) < probabilities**2
    expected = calibration_curve(positive, probabilities, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(curves.compute_calibration(positive, probabilities, 500), expected[::-1])


def test_roc_matches_scikit_learn_with_ties():
    first, second = np.random.default_rng(0).normal([[0.82], [0.80]], 0.03, (2, 30))
    scores, positive = first.round(2), second > 0.8
    np.testing.assert_allclose(
        curves.compute_roc(positive, scores), reference.roc_curve(positive, scores, drop_intermediate=False)[:2]
    )
