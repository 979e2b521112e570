"""Principal components and partial least squares, for tables, curves and kernels."""

import numpy as np
from scipy import linalg

from foldrank.core.array_types import Array, Floats
from foldrank.core.estimator import Count, check_size
from foldrank.preprocessing.base import GridTransformer, NestedTransformer
from foldrank.preprocessing.curves import check_grid, compute_trapezoid_weights, split_channels
from foldrank.preprocessing.eigensolvers import compute_top_eigenpairs, run_block_lanczos
from foldrank.preprocessing.kernel_mixture import KernelMixture


class LearnedBasis(GridTransformer, NestedTransformer):
    """Base class of learned bases. A score is the integral of a centred curve times a basis function of its channel."""

    _shared_params = ("size",)

    size: Count = 2

    def _fit(self, X: Floats, y: Array | None) -> None:
        self.grid_ = check_grid(self.grid_points, X.shape[1])
        self.mean_ = X.mean(axis=0)
        # Scaling by the root weights turns integrals into dot products.
        root_weights = np.sqrt(compute_trapezoid_weights(self.grid_))
        scaled = X - self.mean_
        scaled *= np.tile(root_weights, X.shape[1] // len(root_weights))
        self.functions_ = [
            self._compute_directions(curves, y) / root_weights[:, None] for curves in split_channels(scaled, self.grid_)
        ]

    def _transform(self, X: Floats) -> Floats:
        weights = compute_trapezoid_weights(self.grid_)[:, None]
        pairs = zip(split_channels(X - self.mean_, self.grid_), self.functions_, strict=True)
        return np.hstack([curves @ (weights * functions) for curves, functions in pairs])

    def _truncate_features(self, features: Floats, size: int) -> Floats:
        return np.hstack([scores[:, :size] for scores in np.hsplit(features, len(self.functions_))])

    def _compute_directions(self, centred: Floats, y: Array | None) -> Floats:
        """Compute the directions of one channel, of shape (n_points, size)."""
        raise NotImplementedError


class PrincipalComponents(NestedTransformer):
    """Principal component analysis.

    Parameters
    ----------
    components : int, default=2
        Number of components.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training mean.
    axes_ : ndarray of shape (n_features, components)
        Principal axes.

    References
    ----------
    Jolliffe (2002), Principal Component Analysis.
    """

    _shared_params = ("components",)

    components: Count = 2

    def _fit(self, X: Floats, y: Array | None) -> None:
        self.mean_ = X.mean(axis=0)
        self.axes_ = compute_principal_axes(X - self.mean_, self.components)

    def _transform(self, X: Floats) -> Floats:
        return (X - self.mean_) @ self.axes_


class FunctionalPCA(LearnedBasis):
    """Scores on the leading eigenfunctions of each channel's covariance operator.

    Parameters
    ----------
    size : int, default=2
        Number of components per channel.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Mean training curve.
    functions_ : list of ndarray of shape (n_points, size)
        Basis functions of each channel.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Ramsay and Silverman (2005), Functional Data Analysis, chapter 8.
    """

    def _compute_directions(self, centred: Floats, y: Array | None) -> Floats:
        return compute_principal_axes(centred, self.size)

    def inverse_transform(self, scores: Floats) -> Floats:
        """Reconstruct curves on the grid from `scores`."""
        return self.mean_ + scores @ linalg.block_diag(*self.functions_).T


def compute_principal_axes(centred: Floats, count: int) -> Floats:
    """Compute the leading `count` right singular vectors of `centred`, as columns."""
    row_count, column_count = centred.shape
    # The smaller cross-product matrix is several times faster to decompose than the data.
    is_wide = column_count > row_count
    tall = centred.T if is_wide else centred
    eigenpairs = run_block_lanczos(lambda block: ((block.T @ tall.T) @ tall).T, tall.shape[1], count)
    values, vectors = eigenpairs or compute_top_eigenpairs(tall.T @ tall, count)
    max_reason = f"the independent directions in {row_count} sample(s) of {column_count} feature(s)"
    check_size("Number of components", count, 1, len(values), max_reason)
    return normalise_signs(centred.T @ vectors / np.sqrt(values) if is_wide else vectors)


def normalise_signs(vectors: Floats) -> Floats:
    """Flip each column of `vectors` so that its first near-maximal entry is positive. Solvers return either sign."""
    magnitudes = np.abs(vectors)
    first_large = np.argmax(magnitudes >= 0.99 * magnitudes.max(axis=0), axis=0)
    return vectors * np.sign(vectors[first_large, np.arange(vectors.shape[1])])


class FunctionalPLS(LearnedBasis):
    """Uncorrelated scores of maximum covariance with the class indicators, for each channel.

    Parameters
    ----------
    size : int, default=2
        Number of components per channel.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Mean training curve.
    functions_ : list of ndarray of shape (n_points, size)
        Basis functions of each channel.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Preda, Saporta and Lévéder (2007), PLS classification of functional data, Computational Statistics 22.
    """

    _is_supervised = True

    def _compute_directions(self, centred: Floats, y: Array | None) -> Floats:
        indicators = np.unique(np.asarray(y)) == np.asarray(y)[:, None]
        rotations = compute_pls_rotations(centred, indicators, self.size)
        max_reason = f"{indicators.shape[1]} class(es) in {len(centred)} sample(s) of {centred.shape[1]} points"
        check_size("Number of components", self.size, 1, rotations.shape[1], max_reason)
        return rotations


def compute_pls_rotations(centred: Floats, targets: Floats, count: int) -> Floats:
    """Compute the rotations that map rows to their PLS scores.

    The scores equal those of NIPALS, but only the small cross-product matrix is deflated.

    Parameters
    ----------
    centred : ndarray of shape (n_samples, n_features)
        Centred rows.
    targets : ndarray of shape (n_samples, n_targets)
        Responses, such as class indicators.
    count : int
        Maximum number of components.

    Returns
    -------
    ndarray of shape (n_features, n_components)
        Fewer than `count` columns if the covariance is exhausted earlier.

    References
    ----------
    Dayal and MacGregor (1997), Improved PLS algorithms, Journal of Chemometrics 11(1).
    """
    covariance = centred.T @ (targets - targets.mean(axis=0))
    tolerance = 1e-12 * np.linalg.norm(centred) * np.sqrt(len(centred))
    rotations = loadings = np.empty((centred.shape[1], 0))
    while rotations.shape[1] < min(count, *centred.shape) and np.linalg.norm(covariance) > tolerance:
        weights = normalise_signs(np.linalg.svd(covariance, full_matrices=False)[0][:, :1])
        rotation = weights - rotations @ (loadings.T @ weights)
        scores = centred @ rotation
        loading = centred.T @ scores / (scores**2).sum()
        covariance -= loading @ (rotation.T @ covariance)
        rotations, loadings = np.hstack([rotations, rotation]), np.hstack([loadings, loading])
    return rotations


class KernelPCA(KernelMixture, NestedTransformer):
    """Principal component analysis in the feature space of a kernel mixture.

    Parameters
    ----------
    components : int, default=2
        Number of components.
    **mixture_params
        The keyword parameters of `KernelMixture`.

    Attributes
    ----------
    eigenvalue_ratios_ : ndarray of shape (components,)
        Each eigenvalue divided by the trace. With `centre=False` this is not explained variance: the first is
        near 1 for any wide kernel on any data.
    axes_ : ndarray of shape (n_samples, components)
        Dual coefficients of the components.

    References
    ----------
    Schölkopf, Smola and Müller (1998), Neural Computation 10(5).
    """

    _shared_params = ("components",)

    components: Count = 2

    def _fit(self, X: Floats, y: Array | None) -> None:
        gram = self._fit_mixture(X, y)
        values, vectors = compute_top_eigenpairs(gram, self.components)
        max_reason = f"this kernel's directions on {len(X)} sample(s) of {X.shape[1]} feature(s)"
        check_size("Number of components", self.components, 1, len(values), max_reason)
        self.eigenvalue_ratios_ = values / np.trace(gram)
        self.axes_ = normalise_signs(vectors) / np.sqrt(values)

    def _transform(self, X: Floats) -> Floats:
        return np.vstack([gram @ self.axes_ for gram in self._iter_gram_blocks(X)])
