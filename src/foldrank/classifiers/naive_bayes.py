"""Naive Bayes on categorical or discretised features."""

import numpy as np
from sklearn.naive_bayes import CategoricalNB

from foldrank.classifiers.base import ClassWeightMixin, ProbabilisticClassifier
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, Positive
from foldrank.information.binning import apply_cuts, quantile_cuts


class CategoricalNaiveBayes(ClassWeightMixin, ProbabilisticClassifier, kw_only=True):
    """Categorical naive Bayes that discretises continuous features.

    Parameters
    ----------
    bins : int, default=10
        A column with at most `bins` distinct values uses them as categories, and maps an unseen value to the nearest.
        Other columns are cut at quantiles.
    alpha : float, default=1.0
        Additive smoothing of the counts.
    class_weight : "balanced" or mapping, default=None
        Factors of the empirical priors.

    Attributes
    ----------
    cuts_ : ndarray
        Bin edges, with one column per feature.
    model_ : CategoricalNB
        The model fitted to the bin indices.

    References
    ----------
    Dougherty, Kohavi and Sahami (1995), Supervised and Unsupervised Discretization of Continuous Features, ICML.
    """

    bins: Count = 10
    alpha: Positive = 1.0

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        self.cuts_ = quantile_cuts(X, self.bins)
        for column, cuts in zip(X.T, self.cuts_.T, strict=True):
            values = np.unique(column)
            edges = (values[1:] + values[:-1]) / 2 if len(values) <= self.bins else np.unique(cuts)
            cuts[: len(edges)], cuts[len(edges) :] = edges, np.inf
        class_totals = np.bincount(y) * self._compute_class_weights(y)
        self.model_ = CategoricalNB(alpha=self.alpha, class_prior=class_totals / class_totals.sum())
        self.model_.fit(apply_cuts(X, self.cuts_), y)

    def _compute_scores(self, X: Floats) -> Floats:
        return self.model_.predict_joint_log_proba(apply_cuts(X, self.cuts_))
