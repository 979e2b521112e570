"""Unpenalised logistic regression."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from foldrank.classifiers.base import ClassWeightMixin, LinearClassifier
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, Positive

_ABSOLUTE_TOLERANCE = 1e-4
_RELATIVE_TOLERANCE = 1e-8
_SUFFICIENT_DECREASE = 1e-4
_BACKTRACKING_FACTOR = 0.2
_MAX_EXPONENT = 40.0
"""1 + exp(−x) rounds to 1 beyond this value. Clipping avoids slow underflow."""


class MultinomialLogistic(ClassWeightMixin, LinearClassifier, kw_only=True):
    """Multinomial logistic regression, fitted by BFGS from zero as in R's `nnet::multinom`.

    For separable classes the likelihood has no maximum, and the search stops at `max_iter` or at a loss near 0.

    Parameters
    ----------
    max_iter : int, default=100
        Maximum number of iterations.
    class_weight : "balanced" or mapping, default=None
        Factors of each row's log-likelihood.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
        Coefficients. The first class is the baseline, with zeros.
    intercept_ : ndarray of shape (n_classes,)
    n_iter_ : int
        Number of iterations run.

    References
    ----------
    Venables and Ripley (2002), Modern Applied Statistics with S, 4th ed., section 7.3.
    Nash (1990), Compact Numerical Methods for Computers, 2nd ed., algorithm 21.
    """

    max_iter: Count = 100

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        loss = _LogLoss(X, y, self._compute_class_weights(y))
        solution, self.n_iter_ = _minimise_loss(loss, self.max_iter)
        weights = np.vstack([np.zeros(X.shape[1] + 1), solution.reshape(-1, X.shape[1] + 1)])
        self.intercept_, self.coef_ = weights[:, 0], weights[:, 1:]


class _LogLoss:
    """Negative log-likelihood as a function of logits of shape (n_classes − 1, n_samples)."""

    def __init__(self, X: Floats, y: Ints, class_weights: Floats) -> None:
        self.design = np.vstack([np.ones(len(X)), X.T])
        self.row_weights = class_weights[y]
        self.targets = (y == np.arange(1, len(class_weights))[:, None]) * self.row_weights
        self.size = len(self.targets) * len(self.design)

    def compute_logits(self, weights: Floats) -> Floats:
        return weights.reshape(len(self.targets), -1) @ self.design

    def compute_value(self, logits: Floats, max_loss: float = np.inf) -> tuple[float, Floats]:
        """Return the loss, and the logarithm of each row's softmax denominator.

        If a lower bound of the loss exceeds `max_loss`, return infinity without computing the exponentials.
        """
        max_logits = np.maximum(logits[0] if len(logits) == 1 else logits.max(axis=0), 0)
        target_logit_sum = np.vdot(logits, self.targets)
        if max_logits @ self.row_weights - target_logit_sum > max_loss:
            return np.inf, max_logits
        if len(logits) == 1:  # one of the two terms is exp(0), and the other matters only near 0
            total = 1 + np.exp(-np.minimum(np.abs(logits[0]), _MAX_EXPONENT))
        else:
            total = np.exp(-max_logits) + np.exp(logits - max_logits).sum(axis=0)
        normaliser = max_logits + np.log(total)
        return float(normaliser @ self.row_weights - target_logit_sum), normaliser

    def compute_gradient(self, logits: Floats, normaliser: Floats) -> Floats:
        return ((np.exp(logits - normaliser) * self.row_weights - self.targets) @ self.design.T).ravel()


class InverseHessian:
    """The linear map `initial` plus the BFGS rank-two updates, stored as vectors so that memory is linear in `size`."""

    def __init__(self, size: int, max_updates: int, initial: Callable[[Floats], Floats] = np.asarray) -> None:
        self.initial = initial
        self.steps = np.empty((max_updates, size))
        self.corrections = np.empty((max_updates, size))
        self.update_count = 0

    def multiply_vector(self, vector: Floats) -> Floats:
        if not self.update_count:
            return self.initial(vector)
        steps, corrections = self.steps[: self.update_count], self.corrections[: self.update_count]
        return self.initial(vector) + (corrections @ vector) @ steps + (steps @ vector) @ corrections

    def add_update(self, step: Floats, gradient_change: Floats) -> None:
        curvature = step @ gradient_change
        if curvature <= 0 or self.update_count == len(self.steps):
            self.update_count = 0
            return
        image = self.multiply_vector(gradient_change)
        self.steps[self.update_count] = step / curvature
        self.corrections[self.update_count] = (1 + image @ gradient_change / curvature) / 2 * step - image
        self.update_count += 1


def _minimise_loss(loss: _LogLoss, max_iter: int) -> tuple[Floats, int]:
    weights = np.zeros(loss.size)
    logits = loss.compute_logits(weights)
    value, normaliser = loss.compute_value(logits)
    gradient = loss.compute_gradient(logits, normaliser)
    inverse_hessian = InverseHessian(loss.size, min(max_iter, 2 * loss.size))
    iteration = 1
    while iteration < max_iter:
        direction = -inverse_hessian.multiply_vector(gradient)
        slope = float(direction @ gradient)
        length, logits, new_value, normaliser = _search_step_length(loss, logits, value, direction, slope)
        step = length * direction
        weights += step
        min_decrease = _RELATIVE_TOLERANCE * (value + _RELATIVE_TOLERANCE)
        is_stalled = new_value < _ABSOLUTE_TOLERANCE or value - new_value <= min_decrease
        value = new_value
        if is_stalled and inverse_hessian.update_count == 0:
            break
        previous, gradient = gradient, loss.compute_gradient(logits, normaliser)
        if is_stalled:
            # The Hessian estimate may have caused the stall, so try steepest descent before stopping.
            inverse_hessian.update_count = 0
        else:
            inverse_hessian.add_update(step, gradient - previous)
        iteration += 1
    return weights, iteration


def _search_step_length(
    loss: _LogLoss, logits: Floats, value: float, direction: Floats, slope: float
) -> tuple[float, Floats, float, Floats]:
    """Backtrack from a unit step until the Armijo condition holds, or else return a step length of 0."""
    change = loss.compute_logits(direction)
    length = 1.0
    while -slope * length > np.finfo(float).eps * value > 0:
        new_logits = logits + length * change
        max_loss = value + _SUFFICIENT_DECREASE * length * slope
        new_value, normaliser = loss.compute_value(new_logits, max_loss)
        if new_value <= max_loss:
            return length, new_logits, new_value, normaliser
        length *= _BACKTRACKING_FACTOR
    return 0.0, logits, *loss.compute_value(logits)


class GradientDescentLogistic(LinearClassifier, kw_only=True):
    """Multinomial logistic regression, fitted by gradient descent from zero on standardised features.

    Parameters
    ----------
    rate : float, default=None
        Step size for the mean gradient. None means the inverse of a bound on the curvature, at which every step lowers
        the loss.
    max_iter : int, default=2000
        Maximum number of steps. Separable classes always reach it.
    tol : float, default=1e-12
        The descent stops when no component of the gradient exceeds `tol`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
        Coefficients in the original units. The first class is the baseline, with zeros.
    intercept_ : ndarray of shape (n_classes,)
    n_iter_ : int
        Number of steps taken.

    References
    ----------
    Böhning (1992), Multinomial logistic regression algorithm, Ann. Inst. Statist. Math. 44(1).
    """

    rate: Positive | None = None
    max_iter: Count = 2000
    tol: Positive = 1e-12

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        mean, std = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        weights = self._run_descent(np.vstack([np.ones(len(X)), ((X - mean) / std).T]), y)
        self.coef_ = weights[:, 1:] / std
        self.intercept_ = weights[:, 0] - self.coef_ @ mean

    def _run_descent(self, design: Floats, y: Ints) -> Floats:
        class_count = len(self.classes_)
        rate = self.rate or (4 if class_count == 2 else 2) * len(y) / np.linalg.norm(design, 2) ** 2
        targets = np.eye(class_count)[1:, y]
        weights, logits = np.zeros((class_count, len(design))), np.zeros((class_count, len(y)))
        self.n_iter_ = 0
        while self.n_iter_ < self.max_iter:
            self.n_iter_ += 1
            gradient = (softmax(logits, axis=0)[1:] - targets) @ design.T / len(y)
            weights[1:] -= rate * gradient
            if np.abs(gradient).max() <= self.tol:
                break
            logits[1:] = weights[1:] @ design
        return weights
