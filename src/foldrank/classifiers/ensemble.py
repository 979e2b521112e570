"""The mean of several classifiers' probabilities, and the calibration of members that give decision scores."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.estimator import BuiltinEstimator

type Calibration = Floats
"""A slope, followed by an intercept for each class."""

_INTERCEPT_PENALTY = 1e-3
"""Makes the optimum unique: the softmax is invariant to a shift of all intercepts."""


def fit_calibration(scores: Floats, y: Ints, sample_weight: Floats | None = None) -> Calibration:
    """Fit softmax(slope × scores + intercepts) to held-out decision scores. For two classes it is Platt scaling.

    Parameters
    ----------
    scores : ndarray of shape (rows, classes)
        Negative infinity for a class that the model was not trained on.
    y : ndarray of int
        The class index of each row.
    sample_weight : ndarray, optional
        The weight of each row.

    References
    ----------
    Platt (1999), Probabilistic outputs for support vector machines, Advances in Large Margin Classifiers.
    Alexandari, Kundaje and Shrikumar (2020), Maximum likelihood with bias-corrected calibration, ICML.
    """
    class_count, is_finite = scores.shape[1], np.isfinite(scores)
    # Platt's smoothed targets keep the slope finite if the classes are separable.
    smoothing = 1 / (np.bincount(y)[y, None] + 2)
    targets = np.where(y[:, None] == np.arange(class_count), 1 - smoothing, smoothing / (class_count - 1)) * is_finite
    targets *= 1 if sample_weight is None else sample_weight[:, None]
    # Standardised scores keep the problem well conditioned, however small or biased the margins are.
    offsets = np.where(is_finite, scores, 0).sum(axis=0) / is_finite.sum(axis=0).clip(min=1)
    centred = np.where(is_finite, scores - offsets, 0)
    scale = centred.std() or 1.0
    scaled = centred / scale

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        slope, intercepts = parameters[0], parameters[1:]
        logs = log_softmax(np.where(is_finite, slope * scaled + intercepts, -np.inf), axis=1)
        residuals = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
        loss = _INTERCEPT_PENALTY * intercepts @ intercepts - targets[is_finite] @ logs[is_finite]
        return loss, np.r_[np.vdot(residuals, scaled), residuals.sum(axis=0) + 2 * _INTERCEPT_PENALTY * intercepts]

    # A negative slope would invert a member whose held-out scores are below chance by accident.
    bounds = [(0, None), *[(None, None)] * class_count]
    optimum = minimize(compute_loss, np.r_[1, np.zeros(class_count)], jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.r_[optimum[0] / scale, optimum[1:] - optimum[0] / scale * offsets]


def average_probabilities(scores: Sequence[Floats], calibrations: Sequence[Calibration | None]) -> Floats:
    """Return the mean of the members' `scores`, which are probabilities where the calibration is None."""

    def calibrate_scores(values: Floats, calibration: Calibration) -> Floats:
        is_finite = np.isfinite(values)
        logits = calibration[0] * np.where(is_finite, values, 0) + calibration[1:]
        return softmax(np.where(is_finite, logits, values.clip(max=np.finfo(float).max)), axis=1)

    pairs = zip(scores, calibrations, strict=True)
    return np.mean([values if item is None else calibrate_scores(values, item) for values, item in pairs], axis=0)


class Ensemble(ClassifierMixin, BuiltinEstimator):
    """The mean of the members' class probabilities. A study tunes the members and fits the calibrations.

    Parameters
    ----------
    estimators : sequence of (str, estimator)
        Names and estimators of the members. One that gives only labels casts a vote.
    calibrations : sequence of ndarray or None, optional
        For each member with decision scores, the result of `fit_calibration`. The default is their softmax.
    threshold : float, optional
        For two classes, the lowest probability at which the class `positive` is predicted.
    positive : int
        Index of the positive class in `classes_`.

    Attributes
    ----------
    estimators_ : list of estimator
        The fitted members.
    """

    estimators: Sequence[tuple[str, BaseEstimator]]
    calibrations: Sequence[Calibration | None] | None = None
    threshold: float | None = None
    positive: int = 1

    def __getattr__(self, name: str) -> object:
        if name in ("classes_", "n_features_in_", "feature_names_in_"):
            return getattr(self.estimators_[0], name)
        raise AttributeError(name)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit a clone of each member on the rows `X` and the labels `y`."""
        self.estimators_ = [clone(estimator).fit(X, y) for _, estimator in self.estimators]
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the mean probability of each of `classes_` for the rows `X`."""
        check_is_fitted(self)
        scores, calibrations = [], list(self.calibrations or [None] * len(self.estimators_))
        for index, member in enumerate(self.estimators_):
            if hasattr(member, "predict_proba"):
                scores.append(member.predict_proba(X))
            elif calibrations[index] is not None or (not self.calibrations and hasattr(member, "decision_function")):
                values = member.decision_function(X)
                scores.append(np.c_[-values, values] if values.ndim == 1 else values)
                if calibrations[index] is None:
                    calibrations[index] = np.r_[1, np.zeros(len(member.classes_))]
            else:
                scores.append(member.predict(X)[:, None] == member.classes_)
        return average_probabilities(scores, calibrations)

    def predict(self, X: ArrayLike) -> Array:
        """Return the label of each row of `X`."""
        indices = select_classes(self.predict_proba(X), self.threshold, self.positive)
        return np.asarray(self.classes_)[indices]


def select_classes(scores: Floats, threshold: float | None, positive: int) -> Ints:
    """Return the index of each row's highest score, or else whether the class `positive` reaches `threshold`."""
    if threshold is None:
        return scores.argmax(axis=1)
    return np.where(scores[:, positive] >= threshold, positive, 1 - positive)
