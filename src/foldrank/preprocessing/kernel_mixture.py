"""Convex combination of kernels, shared by kernel PCA and the multiple-kernel SVM."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from scipy import linalg
from sklearn.utils import check_random_state

from foldrank.core.array_types import Array, Floats
from foldrank.core.estimator import BuiltinEstimator, Count, NonNegativeInt, Positive, RandomStateLike
from foldrank.preprocessing import kernel_weights
from foldrank.preprocessing.kernels import KernelSpec, iter_gram_matrices, resolve_kernels

_WEIGHTING_METHODS = ("uniform", "alignment", "fisher", "exact", "genetic")
_MAX_GRAM_BYTES = 2**30


class KernelMixture(BuiltinEstimator, kw_only=True):
    """Mixin with the parameters and fitted state of a kernel mixture.

    Parameters
    ----------
    kernels : str, mapping or sequence of those, default="gaussian"
        Keys of `KERNEL_FAMILIES`, or mappings with `name` and kernel parameters.
    widths : sequence of float, default=(1.0,)
        Each kernel is repeated with its unset parameters scaled to each of these multiples of the root-mean-square
        distance between training rows.
    per_feature : bool, default=False
        Whether to repeat each kernel on each single column.
    weights : {"uniform", "alignment", "fisher", "exact", "genetic"} or sequence of float, default="uniform"
        The weights, or how to fit them. "alignment" and "fisher" use the class labels. "exact" and "genetic"
        maximise the fraction of the trace in the leading eigenvalues.
    centre : bool, default=True
        Whether to centre in feature space.
    indefinite : {"error", "clip"}, default="error"
        Whether negative eigenvalues raise an error or are set to 0.
    share_components : int, default=2
        Number of leading eigenvalues for "exact" and "genetic".
    generations : int, default=5
        Number of generations for "genetic".
    ridge : float, default=0.1
        Regularisation for "fisher".
    random_state : int, RandomState or None, default=None
        Seed for "genetic".

    Attributes
    ----------
    kernels_ : list of Kernel
        The resolved kernels.
    weights_ : ndarray of shape (n_kernels,)
        Their weights, which sum to 1.
    X_fit_ : ndarray of shape (n_samples, n_features)
        Training rows.
    gram_means_ : ndarray of shape (n_samples,)
        Column means of the uncentred training Gram matrix.
    negative_eigenvectors_ : ndarray or None
        Eigenvectors of the clipped eigenvalues.
    negative_share_ : float
        Fraction of the absolute spectrum that was clipped.
    """

    kernels: KernelSpec | Sequence[KernelSpec] = "gaussian"
    widths: Sequence[float] = (1.0,)
    per_feature: bool = False
    weights: str | Sequence[float] = "uniform"
    centre: bool = True
    indefinite: Literal["error", "clip"] = "error"
    share_components: Count = 2
    generations: NonNegativeInt = 5
    ridge: Positive = 0.1
    random_state: RandomStateLike = None

    def _fit_mixture(self, X: Floats, y: Array | None) -> Floats:
        """Fit the mixture, and return the Gram matrix of the training rows `X`."""
        _check_memory(len(X) ** 2, f"The kernel matrix of {len(X):,} rows", "`pca` and `svm` have no such limit.")
        self.X_fit_ = X.copy()
        self.kernels_ = resolve_kernels(self.kernels, X, np.ravel(self.widths).tolist(), per_feature=self.per_feature)
        self.weights_ = self._fit_weights(y)
        gram = self._sum_weighted_kernels(X)
        tolerance = 64 * np.finfo(float).eps * len(X) * np.abs(gram).max()
        self.gram_means_ = gram.mean(axis=0)
        return self._ensure_definite(kernel_weights.center_gram(gram) if self.centre else gram, tolerance)

    def _iter_gram_blocks(self, X: Floats) -> Iterator[Floats]:
        """Yield row blocks of the Gram matrix of `X`, each within `_MAX_GRAM_BYTES`."""
        row_count = _MAX_GRAM_BYTES // (8 * len(self.X_fit_))
        return (self._compute_gram(X[start : start + row_count]) for start in range(0, len(X), row_count))

    def _compute_gram(self, X: Floats) -> Floats:
        """Compute the Gram matrix between `X` and the training rows, centred and clipped as in training."""
        gram = self._sum_weighted_kernels(X)
        if self.centre:
            gram = kernel_weights.center_gram(gram, self.gram_means_)
        vectors = self.negative_eigenvectors_
        return gram if vectors is None else gram - gram @ vectors @ vectors.T

    def _sum_weighted_kernels(self, X: Floats) -> Floats:
        active_indices = np.flatnonzero(self.weights_)
        grams = iter_gram_matrices([self.kernels_[index] for index in active_indices], X, self.X_fit_)
        total = np.zeros((len(X), len(self.X_fit_)))
        for weight, gram in zip(self.weights_[active_indices], grams, strict=True):
            total += weight * gram
        return total

    def _fit_weights(self, y: Array | None) -> Floats:
        count = len(self.kernels_)
        if not isinstance(self.weights, str):
            weights = np.asarray(self.weights, dtype=float)
            if weights.shape != (count,) or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
                raise ValueError(f"weights must have {count} non-negative entries, not all 0; got {self.weights!r}.")
            return weights / weights.sum()
        if self.weights not in _WEIGHTING_METHODS:
            raise ValueError(f"weights must be a list or one of {', '.join(_WEIGHTING_METHODS)}, not {self.weights!r}.")
        if self.weights == "uniform" or count == 1:
            return kernel_weights.make_uniform_weights(count)
        if y is None and self.weights in ("alignment", "fisher"):
            raise ValueError(f"weights={self.weights!r} requires the class labels y.")
        X, remedy = self.X_fit_, "Use fewer kernels or features, or set weights: uniform."
        _check_memory(count * max(len(X) ** 2, count), f"Weighting {count:,} kernels on {len(X):,} rows", remedy)
        stack = np.fromiter(iter_gram_matrices(self.kernels_, X, X), (float, (len(X), len(X))), count)
        if self.weights == "alignment":
            return kernel_weights.compute_alignment_weights(stack, np.asarray(y))
        if self.weights == "fisher":
            return kernel_weights.compute_fisher_weights(stack, np.asarray(y), self.ridge)
        stack = kernel_weights.center_gram(stack) if self.centre else stack
        if self.weights == "exact":
            return kernel_weights.compute_exact_weights(stack, self.share_components)
        rng = check_random_state(self.random_state)
        return kernel_weights.compute_genetic_weights(stack, self.share_components, self.generations, rng)

    def _ensure_definite(self, gram: Floats, tolerance: float) -> Floats:
        self.negative_eigenvectors_: Floats | None = None
        self.negative_share_ = 0.0
        if not tolerance or _is_definite(gram, tolerance):
            return gram
        values, vectors = linalg.eigh(gram)
        negative = values < 0
        self.negative_share_ = float(-values[negative].sum() / np.abs(values).sum())
        if self.indefinite == "error":
            raise ValueError(
                f"The kernel is not positive definite on these rows: {100 * self.negative_share_:.2g}% of "
                "its spectrum is negative. Choose another kernel, or set indefinite: clip to drop that part."
            )
        self.negative_eigenvectors_ = vectors[:, negative]
        return gram - (self.negative_eigenvectors_ * values[negative]) @ self.negative_eigenvectors_.T


def _check_memory(value_count: int, subject: str, remedy: str) -> None:
    if (size := 8 * value_count) > _MAX_GRAM_BYTES:
        raise ValueError(f"{subject} needs {size / 2**30:.1f} GiB, over the limit of {_MAX_GRAM_BYTES >> 30}. {remedy}")


def _is_definite(gram: Floats, tolerance: float) -> bool:
    shifted = gram.copy()
    shifted[np.diag_indices_from(shifted)] += tolerance
    try:
        linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        return False
    return True
