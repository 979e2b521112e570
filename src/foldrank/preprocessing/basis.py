"""Fixed bases of functions, and derivatives of sampled curves."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from foldrank.core.array_types import Floats
from foldrank.core.estimator import check_size
from foldrank.preprocessing.base import CurveTransformer, LinearCurveTransformer
from foldrank.preprocessing.curves import rescale_grid

_SPLINE_DEGREE = 3
_ROUGHNESS_PENALTY = 3e-8


class BSplineBasis(LinearCurveTransformer):
    """Least-squares coefficients of cubic B-splines with equally spaced knots.

    A negligible penalty on the second derivative makes the solution unique if `size` exceeds the number of points.

    Parameters
    ----------
    size : int, default=10
        Number of B-splines, from 4 to twice the number of points.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    operator_ : ndarray of shape (n_points, size)
        Maps a sampled curve to its coefficients.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Ramsay and Silverman (2005), Functional Data Analysis, chapter 5.
    """

    size: int = 10

    def _fit_grid(self) -> None:
        point_count = len(self.grid_)
        check_size("B-spline size", self.size, _SPLINE_DEGREE + 1, 2 * point_count, f"curves of {point_count} points")
        self.operator_ = _build_smoothing_matrix(tuple(self.grid_), self.size)

    def inverse_transform(self, coefficients: Floats) -> Floats:
        """Evaluate the curves with `coefficients` on the grid."""
        curves = np.reshape(coefficients, (-1, self.size)) @ _make_spline_basis(self.grid_, self.size)(self.grid_).T
        return curves.reshape(len(coefficients), -1)


class Derivatives(CurveTransformer):
    """Derivatives of each curve, from a fit with one B-spline per three points, as in `fdata.deriv` of fda.usc.

    Parameters
    ----------
    orders : int or sequence of int, default=(0, 1, 2)
        Orders from 0, the curve itself, to 3. Their outputs are concatenated.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    orders_ : list of int
        The validated orders.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Febrero-Bande and Oviedo de la Fuente (2012), Statistical Computing in Functional Data Analysis: The R Package
    fda.usc.
    """

    orders: int | Sequence[int] = (0, 1, 2)

    def _fit_grid(self) -> None:
        self.orders_ = np.atleast_1d(self.orders).tolist()
        if not self.orders_:
            raise ValueError("orders is empty; it must contain at least one order, such as 0 for the curve itself.")
        for order in self.orders_:
            check_size("Derivative order", order, 0, _SPLINE_DEGREE, "cubic splines")

    def _transform_channel(self, curves: Floats) -> Floats:
        if not any(self.orders_):
            return np.tile(curves, len(self.orders_))
        grid = tuple(self.grid_)
        size = max(_SPLINE_DEGREE + 1, len(grid) // 3)
        coefficients = curves @ _build_smoothing_matrix(grid, size)
        return np.hstack(
            [coefficients @ _build_derivative_matrix(grid, size, order) if order else curves for order in self.orders_]
        )


def _make_spline_basis(grid: Floats, size: int) -> BSpline:
    breaks = np.linspace(grid[0], grid[-1], size - _SPLINE_DEGREE + 1)
    return BSpline(np.pad(breaks, _SPLINE_DEGREE, mode="edge"), np.eye(size), _SPLINE_DEGREE)


@lru_cache(maxsize=32)
def _build_smoothing_matrix(grid_points: tuple[float, ...], size: int) -> Floats:
    """Build the matrix of shape (n_points, size) that maps sampled curves to coefficients."""
    # Rescaling to a mean step of 1 keeps the penalty negligible in any unit of the grid.
    span = len(grid_points) - 1
    grid = rescale_grid(np.array(grid_points))
    splines = _make_spline_basis(grid, size)
    width = span / (size - _SPLINE_DEGREE)
    # Two Gauss nodes per knot interval integrate the squared second derivative exactly.
    nodes = width * (np.arange(size - _SPLINE_DEGREE)[:, None] + 0.5 + np.array([-1, 1]) / np.sqrt(12)).ravel()
    roughness = np.sqrt(_ROUGHNESS_PENALTY / span * width / 2) * splines(nodes, nu=2)
    q, r = linalg.qr(np.vstack([splines(grid), roughness]), mode="economic")
    return linalg.solve_triangular(r, q[: len(grid)].T).T


@lru_cache(maxsize=8)
def _build_derivative_matrix(grid_points: tuple[float, ...], size: int, order: int) -> Floats:
    """Build the matrix of shape (size, n_points) that maps coefficients to the derivative's spline projection."""
    grid = np.array(grid_points)
    splines = _make_spline_basis(grid, size)
    fine_grid = np.linspace(grid[0], grid[-1], 10 * size + 1)
    design = BSpline.design_matrix(fine_grid, splines.t, _SPLINE_DEGREE)
    projection = linalg.solve((design.T @ design).toarray(), design.T @ splines(fine_grid, nu=order), assume_a="pos")
    return (BSpline.design_matrix(grid, splines.t, _SPLINE_DEGREE) @ projection).T


class FourierBasis(LinearCurveTransformer):
    """Least-squares coefficients of the orthonormal Fourier basis 1, cos ωt, sin ωt, cos 2ωt, ...

    The period is the range of the grid plus one mean step, so that the two ends of a curve can differ.

    Parameters
    ----------
    size : int, default=5
        Number of basis functions.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    functions_ : ndarray of shape (size, n_points)
        The basis functions on the grid.
    operator_ : ndarray of shape (n_points, size)
        Maps a sampled curve to its coefficients.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Ramsay and Silverman (2005), Functional Data Analysis, chapter 3.
    """

    size: int = 5

    def _fit_grid(self) -> None:
        point_count = len(self.grid_)
        check_size("Fourier size", self.size, 1, point_count, f"curves of {point_count} points")
        period = np.ptp(self.grid_) * point_count / (point_count - 1)
        index = np.arange(self.size)
        angles = np.outer((index + 1) // 2, 2 * np.pi * (self.grid_ - self.grid_[0]) / period)
        self.functions_ = np.where(index[:, None] % 2, np.cos(angles), np.sin(angles)) * np.sqrt(2 / period)
        self.functions_[0] = np.sqrt(1 / period)
        self.operator_ = np.linalg.pinv(self.functions_)

    def inverse_transform(self, coefficients: Floats) -> Floats:
        """Evaluate the curves with `coefficients` on the grid."""
        return (np.reshape(coefficients, (-1, self.size)) @ self.functions_).reshape(len(coefficients), -1)
