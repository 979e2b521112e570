"""Ridge regression on more features than fit in memory, which are computed in blocks."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from foldrank.core.array_types import Floats

BLOCK_FEATURES = 1024
_MAX_STORED_VALUES = 2**26
_PENALTIES = np.logspace(-3, 3, 10)


class Transform(Protocol):
    """A fitted map from curves to features."""

    feature_count: int
    is_scaled: bool
    """Whether the features are penalised as they are, instead of at unit variance."""

    def iter_features(self, curves: Floats) -> Iterator[Floats]:
        """Yield the features of `curves`, in blocks of shape (about `BLOCK_FEATURES`, n_samples)."""


def fit_ridge_loocv(
    transforms: Sequence[Transform], curves: Floats, targets: Floats, weights: Floats
) -> tuple[list[Floats], Floats]:
    """Fit ridge regression with a leave-one-out choice of the penalty, like `RidgeCV`.

    Return the coefficients of each block, of shape (n_block_features, n_targets), and the intercepts. Features that
    outnumber the curves are needed only as a Gram matrix, and beyond `_MAX_STORED_VALUES` they are computed twice.

    References
    ----------
    Rifkin and Lippert (2007), Notes on regularized least squares.
    """
    fractions, sqrt_weights = weights / weights.sum(), np.sqrt(weights)
    feature_count = sum(transform.feature_count for transform in transforms)
    is_wide, is_stored = feature_count >= len(curves), feature_count * len(curves) <= _MAX_STORED_VALUES
    matrix = np.zeros((len(curves) if is_wide else feature_count, len(curves)))
    stored, moments, start = [], [], 0
    for transform in transforms:
        for block in transform.iter_features(curves):
            stored += [block] * is_stored
            X = block.astype(np.float64)
            means = X @ fractions
            X -= means[:, None]
            stds = np.sqrt(np.abs(np.einsum("ij,ij->i", X, X) / len(curves) - X.mean(axis=1) ** 2))  # not weighted
            stds = np.where(stds < 1e-9, np.inf, 1 if transform.is_scaled else stds)
            X *= 1 / stds[:, None]
            moments.append((means, stds))
            if is_wide:
                matrix += X.T @ X
            else:
                matrix[start : start + len(X)] = X
            start += len(X)
    matrix *= sqrt_weights
    if is_wide:
        matrix *= sqrt_weights[:, None]
    values, axes = np.linalg.eigh(matrix if is_wide else matrix @ matrix.T)
    kept = values > len(values) * np.finfo(float).eps * values[-1]
    values, axes = values[kept], axes[:, kept] if is_wide else matrix.T @ (axes[:, kept] / np.sqrt(values[kept]))
    intercepts = fractions @ targets
    duals = _solve_duals(values, axes, (targets - intercepts) * sqrt_weights[:, None], fractions)
    duals *= sqrt_weights[:, None]
    coefficients = []
    for block, (means, stds) in zip(stored or iter_blocks(transforms, curves), moments, strict=True):
        coefficients.append((block - means[:, None]) @ duals / stds[:, None] ** 2)
        intercepts -= means @ coefficients[-1]
    return coefficients, intercepts


def iter_blocks(transforms: Sequence[Transform], curves: Floats) -> Iterator[Floats]:
    for transform in transforms:
        yield from transform.iter_features(curves)


def _solve_duals(values: Floats, axes: Floats, targets: Floats, fractions: Floats) -> Floats:
    """Return the dual coefficients at the best penalty, from the eigenvalues and eigenvectors of the Gram matrix."""
    projected, shrinkages = axes.T @ targets, values / (values + _PENALTIES[:, None])
    leverages = fractions + shrinkages @ (axes**2).T
    residuals = targets - axes @ (shrinkages[:, :, None] * projected)
    penalty = _PENALTIES[((residuals / (1 - leverages[:, :, None])) ** 2).sum(axis=(1, 2)).argmin()]
    return axes @ (projected / (values + penalty)[:, None])
