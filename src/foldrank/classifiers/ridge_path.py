"""The regularisation path of L2-penalised multinomial logistic regression, by a warm-started quasi-Newton method."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.linalg import helmert
from scipy.linalg.lapack import dpotrf, dpotrs
from sklearn.exceptions import ConvergenceWarning

from foldrank.classifiers.distances import compute_row_space
from foldrank.classifiers.logistic import InverseHessian
from foldrank.core.array_types import Floats, Ints

_WARM_START_CS = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
"""A fit starts from the solution at the next smaller of these values, so it does not depend on the other candidates."""
_MAX_HESSIAN_SIZE = 800
_MAX_HESSIAN_TERMS = 2 * 10**7
"""Above this many rows × coefficients, or `_MAX_HESSIAN_SIZE` coefficients, the Hessian is approximated."""
_MAX_BLOCK_WIDTH = 256
"""With more features, the approximation is diagonal."""
_EXTRAPOLATION = 0.8
"""Fraction of the latest change along the path that is added to the start."""
_MAX_UPDATES = 60
_SUFFICIENT_DECREASE = 1e-4


class RidgePath:
    """Minimiser of the weighted log loss plus |coefficients|² / (2 C), for any number of values of C.

    The penalty is invariant under rotation. The features are therefore replaced by their principal components, of
    which a wide table has at most n_samples, and the classes by n_classes − 1 orthonormal contrasts.
    """

    def __init__(self, X: Floats, y: Ints, class_weights: Floats, fit_intercept: bool) -> None:
        class_count, self._row_weights = len(class_weights), class_weights[y]
        self._mean = X.mean(axis=0) * fit_intercept
        self._centred = centred = X - self._mean
        self._is_wide = X.shape[1] > len(X)
        if self._is_wide:
            components, self._axes = compute_row_space(centred)
        else:
            self._axes = np.linalg.eigh(centred.T @ centred).eigenvectors
            components = centred @ self._axes
        self._design = np.ascontiguousarray(np.vstack([components.T, np.ones((int(fit_intercept), len(X)))]))
        # With two classes, scikit-learn's objective has one coefficient vector, for the second class.
        self._contrasts = np.array([[0.0, 1.0]]) if class_count == 2 else _get_contrasts(class_count)
        self._targets = (y == np.arange(class_count)[:, None]) * self._row_weights
        self._is_penalised = np.tile(np.arange(len(self._design)) < components.shape[1], class_count - 1)
        self.iteration_count = 0

    def solve_path(self, Cs: Sequence[float], tol: float, max_iter: int) -> list[tuple[Floats, Floats]]:
        """Return for each of `Cs` the coefficients and the intercepts, in the shapes of `LogisticRegression`."""
        start: Floats = np.zeros(len(self._is_penalised))
        previous, solutions = start, {}
        for C in sorted({*Cs, *(C for C in _WARM_START_CS if max(Cs) > C)}):
            solutions[C] = self._minimise_loss(start, self._is_penalised / C, tol, max_iter)
            if C in _WARM_START_CS:
                start, previous = solutions[C] + _EXTRAPOLATION * (solutions[C] - previous), solutions[C]
        return [self._to_coefficients(solutions[C]) for C in Cs]

    def _to_coefficients(self, solution: Floats) -> tuple[Floats, Floats]:
        weights, component_count = solution.reshape(len(self._contrasts), -1), self._axes.shape[1]
        coef = weights[:, :component_count] @ self._axes.T
        coef = coef @ self._centred if self._is_wide else coef
        intercept = weights[:, component_count:].sum(axis=1) - coef @ self._mean
        return (coef, intercept) if len(coef) == 1 else (self._contrasts.T @ coef, intercept @ self._contrasts)

    def _compute_loss(self, solution: Floats, penalties: Floats) -> tuple[float, Floats, Floats]:
        """Return the penalised loss, its gradient, and the probabilities, of shape (n_classes, n_samples)."""
        logits = (self._contrasts.T @ solution.reshape(len(self._contrasts), -1)) @ self._design
        logits -= logits.max(axis=0)
        probabilities = np.exp(logits)
        totals, shrinkage = probabilities.sum(axis=0), penalties * solution
        probabilities /= totals
        loss = np.log(totals) @ self._row_weights - np.vdot(logits, self._targets) + shrinkage @ solution / 2
        gradient = self._contrasts @ ((probabilities * self._row_weights - self._targets) @ self._design.T)
        return loss, gradient.ravel() + shrinkage, probabilities

    def _factorise_hessian(self, probabilities: Floats, penalties: Floats) -> Callable[[Floats], Floats]:
        """Return a function that divides a vector by the Hessian or, if that is large, by its block for each class."""
        contrasts, design, size = self._contrasts, self._design, len(penalties)
        means, width = contrasts @ probabilities, len(design)
        if size <= _MAX_HESSIAN_SIZE and size * design.shape[1] <= _MAX_HESSIAN_TERMS:
            hessian = np.diag(penalties)
            for index, contrast in enumerate(contrasts):  # the lower triangle suffices
                covariances = (contrast * contrasts[: index + 1]) @ probabilities - means[index] * means[: index + 1]
                weighted = ((covariances * self._row_weights)[:, None] * design).reshape(-1, design.shape[1])
                hessian[index * width : (index + 1) * width, : len(weighted)] += design @ weighted.T
            factor, error_code = dpotrf(hessian.T, overwrite_a=True, clean=False)
            if not error_code:
                return lambda vector: dpotrs(factor, vector)[0]
        variances = np.maximum(probabilities * (1 - probabilities), np.finfo(float).eps) * self._row_weights
        # The intercept is damped too, since this approximation is singular for a class that is perfectly separated.
        ridge = penalties.max() or 1.0
        if width > _MAX_BLOCK_WIDTH:
            diagonal = variances @ design.T**2 + ridge
            return lambda vector: (contrasts @ (contrasts.T @ vector.reshape(-1, width) / diagonal)).ravel()
        inverses = np.linalg.inv([(design * variance) @ design.T + ridge * np.eye(width) for variance in variances])
        return lambda vector: (contrasts @ np.matvec(inverses, contrasts.T @ vector.reshape(-1, width))).ravel()

    def _minimise_loss(self, solution: Floats, penalties: Floats, tol: float, max_iter: int) -> Floats:
        """Run BFGS from `solution`, restarting from the exact Hessian whenever the updates have cost as much as it."""
        loss, gradient, probabilities = self._compute_loss(solution, penalties)
        restart_interval = min(1 + len(solution) // 16, _MAX_UPDATES)
        for iteration in range(max_iter):
            self.iteration_count += 1
            if iteration % restart_interval == 0:
                divide_by_hessian = self._factorise_hessian(probabilities, penalties)
                inverse_hessian = InverseHessian(len(solution), restart_interval, divide_by_hessian)
            step = -inverse_hessian.multiply_vector(gradient)
            # The Newton decrement estimates twice the excess over the minimum loss.
            if (decrement := -step @ gradient) <= tol / 100 * loss:
                return solution + step
            previous_loss, previous_gradient = loss, gradient
            while True:
                loss, gradient, probabilities = self._compute_loss(solution + step, penalties)
                if loss <= previous_loss - _SUFFICIENT_DECREASE * decrement:
                    break
                if not decrement > np.finfo(float).eps * previous_loss:
                    return solution
                step, decrement = step / 2, decrement / 2
            solution = solution + step
            if (iteration + 1) % restart_interval:
                inverse_hessian.add_update(step, gradient - previous_gradient)
        warnings.warn(f"The solver did not converge in max_iter={max_iter} iterations.", ConvergenceWarning, 2)
        return solution


_get_contrasts = cache(helmert)
