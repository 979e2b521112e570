"""The linear support vector machine."""

from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
from sklearn.svm import LinearSVC

from foldrank.classifiers.base import ClassWeightMixin, MarginClassifier
from foldrank.classifiers.multiclass import compute_ovo_scores, list_class_pairs
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Positive


class LinearSVM(ClassWeightMixin, MarginClassifier):
    """Linear SVM with the squared hinge loss, which LIBLINEAR minimises in time linear in n_samples.

    Parameters
    ----------
    C : float, default=1.0
        Cost of margin violations.
    multiclass : str, default="ovr"
        "ovr" (one-vs-rest) or "ovo" (one-vs-one).
    class_weight : "balanced" or mapping, default=None
        Factors of `C`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_machines, n_features)
    intercept_ : ndarray of shape (n_machines,)

    References
    ----------
    Fan et al. (2008), LIBLINEAR, JMLR 9.
    """

    C: Positive = 1.0
    _: KW_ONLY
    multiclass: Literal["ovo", "ovr"] = "ovr"

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        weights, class_count = self._compute_class_weights(y)[y], len(self.classes_)
        # The coefficients lie in the row space, and LIBLINEAR is slow with more columns than rows.
        span = np.linalg.qr(X.T)[0] if X.shape[1] > len(X) else None
        X = X if span is None else X @ span
        self.one_vs_rest_ = self.multiclass == "ovr" and class_count > 2
        if self.one_vs_rest_:
            problems = [(np.ones(len(y), dtype=bool), label) for label in range(class_count)]
        else:
            problems = [((y == first) | (y == second), second) for first, second in list_class_pairs(class_count)]
        machines = [
            LinearSVC(C=self.C, dual=False, max_iter=20_000).fit(X[rows], y[rows] == positive, weights[rows])
            for rows, positive in problems
        ]
        coefficients = np.vstack([machine.coef_ for machine in machines])
        self.coef_ = coefficients if span is None else coefficients @ span.T
        self.intercept_ = np.concatenate([machine.intercept_ for machine in machines])

    def _compute_scores(self, X: Floats) -> Floats:
        margins = X @ self.coef_.T + self.intercept_
        return margins if self.one_vs_rest_ else compute_ovo_scores(margins, len(self.classes_))
