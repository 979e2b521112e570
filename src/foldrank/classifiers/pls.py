"""Partial least squares discriminant analysis."""

from typing import Self

import numpy as np

from foldrank.classifiers.base import GridClassifier, MarginClassifier
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count
from foldrank.preprocessing.decomposition import compute_pls_rotations


class PLSDiscriminant(MarginClassifier, GridClassifier):
    """Least-squares regression of the class indicators on PLS scores.

    Parameters
    ----------
    components : int, default=2
        Number of PLS components, capped at the rank of the data.

    Attributes
    ----------
    rotations_ : ndarray of shape (n_features, n_components)
        Projection of the centred rows to the scores.
    slopes_ : ndarray of shape (n_components, n_classes)
        Regression coefficients of the scores.

    References
    ----------
    Barker and Rayens (2003), Partial least squares for discrimination, Journal of Chemometrics 17(3).
    """

    _shared_params = ("components",)

    components: Count = 2

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        indicators = np.eye(len(self.classes_))[y]
        self.centre_, self.priors_ = X.mean(axis=0), indicators.mean(axis=0)
        self.rotations_ = compute_pls_rotations(X - self.centre_, indicators, max(model.components for model in models))
        scores = (X - self.centre_) @ self.rotations_
        # The scores are uncorrelated, so a slope does not depend on the number of components.
        self.slopes_ = (scores / (scores**2).sum(axis=0)).T @ (indicators - self.priors_)

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        scores, counts = (X - self.centre_) @ self.rotations_, [model.components for model in models]
        return np.array([self.priors_ + scores[:, :count] @ self.slopes_[:count] for count in counts])
