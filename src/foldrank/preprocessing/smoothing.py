"""Linear smoothers from scikit-fda. Widths are in mean grid steps, and thus independent of the grid's unit."""

from dataclasses import KW_ONLY
from functools import lru_cache
from typing import Literal

import numpy as np
from skfda import FDataGrid
from skfda.misc import hat_matrix
from skfda.misc.operators import LinearDifferentialOperator
from skfda.misc.regularization import L2Regularization
from skfda.preprocessing import smoothing
from skfda.representation.basis import BSplineBasis

from foldrank.core.array_types import Floats
from foldrank.core.estimator import Positive, check_size
from foldrank.preprocessing.base import LinearCurveTransformer
from foldrank.preprocessing.curves import rescale_grid

_KERNEL_METHODS = ("nadaraya-watson", "local-linear", "neighbours")
_MAX_SPLINES = 100


class KernelSmoother(LinearCurveTransformer):
    """Smooth each curve by local averaging or local linear regression.

    Parameters
    ----------
    bandwidth : float, default=2.0
        Standard deviation of the Gaussian weights. "neighbours" averages the 2 * bandwidth + 1 nearest points.
    method : {"nadaraya-watson", "local-linear", "neighbours"}, default="nadaraya-watson"
        The local estimator.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    operator_ : ndarray of shape (n_points, n_points)
        The transposed hat matrix.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Wasserman (2006), All of Nonparametric Statistics, chapter 5.
    """

    bandwidth: Positive = 2.0
    _: KW_ONLY
    method: Literal["nadaraya-watson", "local-linear", "neighbours"] = "nadaraya-watson"

    def _fit_grid(self) -> None:
        self.operator_ = _build_kernel_operator(tuple(rescale_grid(self.grid_)), self.method, self.bandwidth).T
        if not np.allclose(self.operator_.sum(axis=0), 1):
            raise ValueError(f"bandwidth={self.bandwidth} is too small to fit a line at every point.")


class SplineSmoother(LinearCurveTransformer):
    """Smooth each curve with penalised cubic B-splines.

    Parameters
    ----------
    penalty : float, default=10.0
        Weight of the integrated squared second derivative.
    splines : int, optional
        Number of B-splines. By default one per point, up to 100.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    operator_ : ndarray of shape (n_points, n_points)
        The transposed hat matrix.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Ramsay and Silverman (2005), Functional Data Analysis, chapter 5.
    """

    penalty: Positive = 10.0
    _: KW_ONLY
    splines: int | None = None

    def _fit_grid(self) -> None:
        point_count = len(self.grid_)
        splines = max(4, min(point_count, _MAX_SPLINES)) if self.splines is None else self.splines
        check_size("splines", splines, 4, 2 * point_count, f"curves of {point_count} points")
        self.operator_ = _build_spline_operator(tuple(rescale_grid(self.grid_)), splines, self.penalty).T


@lru_cache(maxsize=8)
def _build_kernel_operator(grid: tuple[float, ...], method: str, bandwidth: float) -> Floats:
    estimators = (
        hat_matrix.NadarayaWatsonHatMatrix(bandwidth=bandwidth),
        hat_matrix.LocalLinearRegressionHatMatrix(bandwidth=bandwidth),
        hat_matrix.KNeighborsHatMatrix(n_neighbors=min(len(grid), round(2 * bandwidth) + 1)),
    )
    return smoothing.KernelSmoother(estimators[_KERNEL_METHODS.index(method)]).fit(_make_zero_curve(grid)).hat_matrix()


@lru_cache(maxsize=8)
def _build_spline_operator(grid: tuple[float, ...], splines: int, penalty: float) -> Floats:
    basis = BSplineBasis(domain_range=(grid[0], grid[-1]), n_basis=splines)
    roughness = L2Regularization(LinearDifferentialOperator(2))
    smoother = smoothing.BasisSmoother(basis, smoothing_parameter=penalty, regularization=roughness)
    return smoother.fit(_make_zero_curve(grid)).hat_matrix()


def _make_zero_curve(grid: tuple[float, ...]) -> FDataGrid:
    return FDataGrid(np.zeros((1, len(grid))), np.array(grid))
