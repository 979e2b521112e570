"""Leading eigenpairs of symmetric matrices."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import blas
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from foldrank.core.array_types import Floats

_EPSILON = np.finfo(float).eps
_TOLERANCE = 1e-6
_MIN_ORDER, _MIN_ORDER_PER_VECTOR = 500, 40
"""Below these orders a dense solver is faster."""
_MAX_RESTARTS = 60
_OVERSAMPLE_COUNT = 4
_MAX_ITERATIONS = 16
_MIN_EIGENVALUE_RATIO = 1.15
"""Below this ratio to the last oversampled eigenvalue, convergence takes more than `_MAX_ITERATIONS`."""


def compute_top_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """Return up to `count` numerically positive eigenvalues of `symmetric`, descending, and their eigenvectors."""
    order = len(symmetric)
    if order >= max(_MIN_ORDER, _MIN_ORDER_PER_VECTOR * count) and (eigenpairs := _run_arpack(symmetric, count)):
        values, vectors = eigenpairs
    else:
        index_range = (max(0, order - count), order - 1)
        values, vectors = linalg.eigh(symmetric, subset_by_index=index_range, check_finite=False)
    if len(values) < min(count, order):  # LAPACK may return too few of a cluster of equal eigenvalues
        values, vectors = linalg.eigh(symmetric, driver="evd", check_finite=False)
    return _keep_positive_eigenpairs(values[::-1][:count], vectors[:, ::-1][:, :count], np.linalg.norm(symmetric))


def _run_arpack(symmetric: Floats, count: int) -> tuple[Floats, Floats] | None:
    """Return the leading eigenpairs in ascending order, or None if they cannot be verified."""
    matrix = np.asfortranarray(symmetric.T)
    operator = LinearOperator(matrix.shape, partial(blas.dsymv, 1.0, matrix), dtype=float)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    try:
        values, vectors = eigsh(operator, count + 1, which="LA", v0=start, tol=_TOLERANCE**2, maxiter=_MAX_RESTARTS)
        if not values[1] - values[0] > _TOLERANCE * abs(values[-1]) or not values[1] > 0:
            return None
        # ARPACK can miss copies of a repeated eigenvalue. This matrix is positive definite only if it has not.
        certificate = blas.dsyrk(1.0, vectors[:, 1:] * np.sqrt(2 * values[1:]), beta=-1.0, c=matrix)
        certificate[np.diag_indices_from(certificate)] += values[:2].mean()
        linalg.cho_factor(certificate, overwrite_a=True, check_finite=False)
    except ArpackError, linalg.LinAlgError:
        return None
    return values[1:], vectors[:, 1:]


def run_block_lanczos(matmat: Callable[[Floats], Floats], order: int, count: int) -> tuple[Floats, Floats] | None:
    """Compute the leading eigenpairs of a positive semidefinite operator by block Lanczos iteration.

    Parameters
    ----------
    matmat : callable
        Multiplies the operator by a block of column vectors.
    order : int
        Dimension of the operator.
    count : int
        Number of eigenpairs.

    Returns
    -------
    (ndarray, ndarray) or None
        As `compute_top_eigenpairs`. None if a dense solver is faster, because `order` is small or the leading
        eigenvalues are poorly separated.

    References
    ----------
    Golub and Van Loan (2013), Matrix Computations, section 10.3.
    """
    width = -(-(count + _OVERSAMPLE_COUNT) // 8) * 8  # matrix products are fastest on multiples of 8
    if order < 2 * _MAX_ITERATIONS * width or order < _MIN_ORDER:
        return None
    basis, images = np.empty((2, order, 0))
    block = np.random.default_rng(0).standard_normal((order, width))
    for iteration in range(1, _MAX_ITERATIONS + 1):
        for _ in range(2):  # one pass loses orthogonality to rounding
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis, images = np.hstack([basis, block]), np.hstack([images, matmat(block)])
        values, ritz_vectors = (part[..., : -width - 1 : -1] for part in np.linalg.eigh(basis.T @ images))
        vectors = basis @ ritz_vectors
        block = images @ ritz_vectors - vectors * values
        tolerances = _TOLERANCE * values + 32 * _EPSILON * values[0]
        if (np.linalg.norm(block, axis=0) <= tolerances)[:count].all():
            return _keep_positive_eigenpairs(values[:count], vectors[:, :count], np.linalg.norm(values))
        if iteration > 1 and values[count - 1] < _MIN_EIGENVALUE_RATIO * values[-1]:
            break
    return None


def _keep_positive_eigenpairs(values: Floats, vectors: Floats, norm: np.floating) -> tuple[Floats, Floats]:
    is_positive = values > 32 * _EPSILON * norm
    return values[is_positive], vectors[:, is_positive]
