"""Logistic regression with an L2 or L1 penalty."""

from dataclasses import KW_ONLY
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, ProbabilisticClassifier, RandomStateMixin
from foldrank.classifiers.multiclass import to_class_scores
from foldrank.classifiers.ridge_path import RidgePath
from foldrank.core.array_types import Bools, Floats, Ints
from foldrank.core.estimator import Constraint, Count, NonNegative, Positive

# scikit-learn 1.10 replaces `C` by `alpha`, and LIBLINEAR by its own coordinate descent.
_HAS_ALPHA = "alpha" in LogisticRegression().get_params()
_INTERCEPT_SCALING = 10.0
_MAX_PATH_RANK = 3000
"""With more rows and more features than this, the path's eigendecomposition costs more than it saves."""


def _make_logistic_regression(C: float, **params: object) -> LogisticRegression:
    """Create a `LogisticRegression` with inverse penalty `C` on any supported version of scikit-learn."""
    return LogisticRegression(**{"alpha": 1 / C} if _HAS_ALPHA else {"C": C}, **params)


class RidgeLogistic(ClassWeightMixin, RandomStateMixin, ProbabilisticClassifier, GridClassifier):
    """Multinomial logistic regression with an L2 penalty. The objective is that of scikit-learn's `LogisticRegression`.

    Parameters
    ----------
    C : float, default=1.0
        Inverse of the penalty strength. `inf` removes the penalty.
    max_iter : int, default=1000
        Maximum number of iterations for each value of `C` on the path.
    tol : float, default=1e-4
        The path's solver stops when the loss is within a fraction `tol` / 100 of its minimum.
    solver : str, default="path"
        "path" is a quasi-Newton method whose solution for one `C` starts the next. Any other value is a solver of
        `LogisticRegression`. Its "lbfgs" replaces "path" if `C` is infinite, or both dimensions of `X` exceed 3,000.
    fit_intercept, class_weight, random_state
        As in `LogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,) or (1,)
    n_iter_ : int
        Number of iterations run.

    References
    ----------
    le Cessie and van Houwelingen (1992), Ridge estimators in logistic regression, Applied Statistics 41(1).
    """

    _shared_params = ("C",)

    C: Annotated[float, Constraint("a number above 0, or inf", lambda value: value > 0)] = 1.0
    _: KW_ONLY
    max_iter: Count = 1000
    tol: NonNegative = 1e-4
    solver: str = "path"
    fit_intercept: bool = True

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the logit of each class or, for two classes, of the second."""
        logits = self._compute_scores(self._validate_test_data(X))
        return logits[:, 1] if len(self.classes_) == 2 else logits

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        Cs, weights, solutions = [model.C for model in models], self._compute_class_weights(y), {}
        if self.solver == "path" and min(X.shape) <= _MAX_PATH_RANK and (finite := [C for C in Cs if np.inf > C]):
            path = RidgePath(X, y, weights, self.fit_intercept)
            solutions = dict(zip(finite, path.solve_path(finite, self.tol, self.max_iter), strict=True))
            self.n_iter_ = path.iteration_count
        for C in set(Cs) - solutions.keys():
            params = {"C": C, "class_weight": None, "solver": "lbfgs" if self.solver == "path" else self.solver}
            model = _make_logistic_regression(**self.get_params() | params).fit(X, y, weights[y])
            solutions[C], self.n_iter_ = (model.coef_, model.intercept_), int(model.n_iter_.max())
        self._solutions = [solutions[C] for C in Cs]
        self.coef_, self.intercept_ = self._solutions[0]

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        return np.array([to_class_scores(X @ coef.T + intercept) for coef, intercept in self._solutions])


class LassoLogistic(ClassWeightMixin, RandomStateMixin, ProbabilisticClassifier):
    """One-vs-rest logistic regression with an L1 penalty.

    The binary problems are solved much faster than SAGA solves the multinomial one.

    Parameters
    ----------
    C : float, default=1.0
        Inverse of the penalty strength. A smaller value selects fewer features.
    class_weight : "balanced" or mapping, default=None
        Weight of each class. "balanced" is inversely proportional to its size.
    random_state : int or RandomState, default=None
        Seed of LIBLINEAR, the solver before scikit-learn 1.10.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
    intercept_ : ndarray of shape (n_classes,)
        Intercepts, which have a tenth of the coefficients' penalty.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the lasso, JRSS B 58(1).
    Fan, Chang, Hsieh, Wang and Lin (2008), LIBLINEAR, JMLR 9.
    """

    C: Positive = 1.0

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        solver = "auto" if _HAS_ALPHA else "liblinear"
        seed = int(self._draw_seed()) % 2**32
        model = _make_logistic_regression(self.C, l1_ratio=1, fit_intercept=False, random_state=seed, solver=solver)
        # LIBLINEAR penalises the intercept. An explicit constant column gives every solver that same objective.
        design = np.column_stack([X, np.full(len(X), _INTERCEPT_SCALING)])
        weights, class_count = self._compute_class_weights(y)[y], len(self.classes_)
        labels = [1] if class_count == 2 else range(class_count)
        coef = np.vstack([self._solve_lasso(model, design, y == label, weights) for label in labels])
        coef = np.vstack([-coef, coef]) if class_count == 2 else coef
        self.coef_, self.intercept_ = coef[:, :-1], coef[:, -1] * _INTERCEPT_SCALING

    def _solve_lasso(self, model: LogisticRegression, design: Floats, y: Bools, weights: Floats) -> Floats:
        """Fit `model` on a growing set of columns, until no other violates the optimality condition.

        A solution has at most as many nonzero coefficients as rows, so most columns of a wide table are never used.
        """
        row_count, column_count = design.shape
        coef, is_active = np.zeros(column_count), np.full(column_count, column_count <= row_count)
        while True:
            if is_active.any():
                coef[is_active] = model.fit(design[:, is_active], y, weights).coef_[0]
            violations = ~is_active * self.C * np.abs(weights * (expit(design @ coef) - y) @ design)
            if violations.max() <= 1:
                return coef
            is_active[np.argsort(-violations)[: min(row_count, np.sum(violations > 1))]] = True

    def _compute_scores(self, X: Floats) -> Floats:
        return log_expit(X @ self.coef_.T + self.intercept_)
