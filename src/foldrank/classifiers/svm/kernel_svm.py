"""Support vector machines with Gaussian, polynomial and sigmoid kernels."""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self

import numpy as np

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, MarginClassifier
from foldrank.classifiers.distances import iter_dot_products, iter_squared_distances
from foldrank.classifiers.multiclass import compute_ovo_scores, count_ovo_votes
from foldrank.classifiers.svm import training
from foldrank.classifiers.svm.solver import GAUSSIAN, POLYNOMIAL, SIGMOID, KernelFunction, ProductFunction, RowBlocks
from foldrank.classifiers.svm.training import RegularisationPath, Solution, WorkingSetSolver
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Constraint, Count, Positive

_KERNEL_TYPES = {"gaussian": GAUSSIAN, "polynomial": POLYNOMIAL, "sigmoid": SIGMOID}


class BaseKernelSVM(ClassWeightMixin, MarginClassifier, GridClassifier):
    """Base class for C-classification, solved to a tolerance of 0.001."""

    multiclass = "ovo"

    C: Positive = 1.0

    @classmethod
    def warm_up(cls) -> None:
        """Compile the solver, or load it from the cache."""
        model, X, y = SupportVectorMachine(), np.eye(2), np.arange(2)
        products = model.fit(X, y)._prepare_train_products(X, y)
        next(WorkingSetSolver(products, np.array([1.0, -1.0]), np.ones(2), model._create_kernel(2)).iter_solutions([1]))

    def _create_kernel(self, feature_count: int) -> KernelFunction:
        raise NotImplementedError

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        (self.solution_,) = self._solve_paths([(self._create_kernel(X.shape[1]), [self.C])], X, y)

    def _compute_scores(self, X: Floats) -> Floats:
        return self._compute_class_scores(self.solution_, X, np.float64)[0]

    def _compute_batch_scores(self, models: list[Self], X: Floats, y: Ints, X_test: Floats) -> Floats:
        requested = [(model._create_kernel(X.shape[1]), model.C) for model in models]
        distinct, paths = sorted(set(requested)), list[RegularisationPath]()
        for kernel, cost in distinct:
            # The sigmoid kernel's problem is not convex, so its solution would depend on the start.
            if not paths or paths[-1][0] != kernel or kernel.kernel_type == SIGMOID:
                paths.append((kernel, []))
            paths[-1][1].append(cost)
        solutions = self._solve_paths(paths, X, y)
        scores = [self._compute_class_scores(solution, X_test, np.float32) for solution in solutions]
        return np.concatenate(scores)[[distinct.index(candidate) for candidate in requested]]

    def _solve_paths(self, paths: Sequence[RegularisationPath], X: Floats, y: Ints) -> Iterator[Solution]:
        one_vs_rest = self.multiclass == "ovr" and len(self.classes_) > 2
        products = self._prepare_train_products(X, y)
        return training.train_machines(products, y, self._compute_class_weights(y)[y], paths, one_vs_rest)

    def _compute_class_scores(self, solution: Solution, X: Floats, precision: type[np.floating]) -> Floats:
        """Return scores of shape (n_costs, n_samples, n_classes), for all paths of `solution`."""
        blocks = training.iter_margins(solution, self._iter_test_products(X, solution.support), precision)
        scores = [block.astype(float) if solution.one_vs_rest else self._compute_ovo_scores(block) for block in blocks]
        return np.hstack(scores)

    def _compute_ovo_scores(self, margins: Floats) -> Floats:
        return compute_ovo_scores(-margins, len(self.classes_))

    def _prepare_train_products(self, X: Floats, y: Ints) -> ProductFunction:
        by_distance = self._create_kernel(X.shape[1]).kernel_type == GAUSSIAN
        self.centre_ = X.mean(axis=0) * by_distance
        self.points_ = X - self.centre_
        self.multiply_ = iter_squared_distances if by_distance else iter_dot_products
        return lambda rows, columns: self.multiply_(self.points_[rows], self.points_[columns])

    def _iter_test_products(self, X: Floats, support: Ints) -> RowBlocks:
        return self.multiply_(X - self.centre_, self.points_[support])


class SupportVectorMachine(BaseKernelSVM):
    """One-vs-one C-classification with the kernel exp(−sigma ‖x − y‖²), as in R's `kernlab::ksvm`.

    The tolerance is 0.001, and a tied vote goes to the first class. For more than two classes, `decision_function` is
    each class's votes plus a fraction that orders rows by their margins, but is too small to change the prediction.

    Parameters
    ----------
    C : float, default=1.0
        Cost of margin violations.
    sigma : float, default=None
        Inverse width of the kernel. None means 1 / n_features.
    class_weight : "balanced" or mapping, default=None
        Factors of `C`.

    Attributes
    ----------
    solution_ : Solution
        Support vector indices, dual coefficients and intercepts.

    References
    ----------
    Cortes and Vapnik (1995), Support-vector networks, Machine Learning 20(3).
    """

    _shared_params = ("C", "sigma")

    sigma: Positive | None = None

    def _create_kernel(self, feature_count: int) -> KernelFunction:
        return KernelFunction(GAUSSIAN, 1 / feature_count if self.sigma is None else float(self.sigma))

    def _compute_ovo_scores(self, margins: Floats) -> Floats:
        class_count = len(self.classes_)
        if class_count == 2:
            return super()._compute_ovo_scores(margins)
        votes, totals = count_ovo_votes(-margins, class_count)
        return votes + (totals / (1 + np.abs(totals)) / 3 - np.arange(class_count)) / (class_count + 1)


class KernelSVM(BaseKernelSVM, kw_only=True):
    """C-classification with a choice of kernel and multiclass strategy.

    Parameters
    ----------
    C : float, default=1.0
        Cost of margin violations.
    kernel : str, default="polynomial"
        With g = scale / n_features: "polynomial" is (g x·y + offset) ** degree, "gaussian" is exp(−g ‖x − y‖²), and
        "sigmoid" is tanh(g x·y + offset), which is not positive definite.
    scale : float, default=1.0
        Kernel coefficient, before division by n_features.
    degree : int, default=2
        Degree of the polynomial kernel.
    offset : float, default=0.0
        Constant of the polynomial and sigmoid kernels.
    multiclass : str, default="ovo"
        "ovo" (one-vs-one) or "ovr" (one-vs-rest).
    class_weight : "balanced" or mapping, default=None
        Factors of `C`.

    Attributes
    ----------
    solution_ : Solution
        Support vector indices, dual coefficients and intercepts.

    References
    ----------
    Cortes and Vapnik (1995), Support-vector networks, Machine Learning 20(3).
    """

    _shared_params = ("C", "scale", "degree", "offset")

    kernel: Literal["gaussian", "polynomial", "sigmoid"] = "polynomial"
    scale: Positive = 1.0
    degree: Count = 2
    offset: Annotated[float, Constraint("a finite number", math.isfinite)] = 0.0
    multiclass: Literal["ovo", "ovr"] = "ovo"

    def _create_kernel(self, feature_count: int) -> KernelFunction:
        return KernelFunction(
            _KERNEL_TYPES[self.kernel], float(self.scale) / feature_count, float(self.offset), int(self.degree)
        )
