"""Scatter correction, normalisation and Savitzky-Golay filtering of spectra."""

import math
from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
from scipy import sparse

from foldrank.core.array_types import Array, Floats
from foldrank.core.estimator import check_size
from foldrank.preprocessing.base import CurveTransformer, GridTransformer, LinearCurveTransformer
from foldrank.preprocessing.curves import check_grid, compute_trapezoid_weights, reshape_by_channel


class StandardNormalVariate(CurveTransformer):
    """Scale each curve to mean 0 and standard deviation 1. A constant curve becomes 0.

    Parameters
    ----------
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Barnes, Dhanoa and Lister (1989), Applied Spectroscopy 43(5).
    """

    def _transform_channel(self, curves: Floats) -> Floats:
        is_constant = np.ptp(curves, axis=1, keepdims=True) == 0
        std = np.where(is_constant, np.inf, curves.std(axis=1, ddof=1, keepdims=True))
        return (curves - curves.mean(axis=1, keepdims=True)) / std


class ScatterCorrection(GridTransformer):
    """Multiplicative scatter correction: regress each curve on the training mean, and invert the fitted line.

    A curve that is uncorrelated with the training mean is only shifted to its level.

    Parameters
    ----------
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    reference_ : ndarray of shape (n_channels, n_points)
        Mean training curve.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Geladi, MacDougall and Martens (1985), Applied Spectroscopy 39(3).
    """

    def _fit(self, X: Floats, y: Array | None) -> None:
        self.grid_ = check_grid(self.grid_points, X.shape[1])
        self.reference_ = reshape_by_channel(X, self.grid_).mean(axis=0)

    def _transform(self, X: Floats) -> Floats:
        curves, level = reshape_by_channel(X, self.grid_), self.reference_.mean(axis=1, keepdims=True)
        centred, shape = curves - curves.mean(axis=2, keepdims=True), self.reference_ - level
        products = (centred * shape).sum(axis=2, keepdims=True)
        is_correlated = (np.ptp(curves, axis=2, keepdims=True) > 0) & (products != 0)
        squares = (shape**2).sum(axis=1, keepdims=True)
        scales = np.divide(squares, products, out=np.ones_like(products), where=is_correlated)
        return (level + centred * scales).reshape(X.shape)


class Normaliser(CurveTransformer):
    """Divide each curve by its norm. A curve with norm 0 becomes 0.

    Parameters
    ----------
    norm : {"l1", "l2", "max", "area", "range"}, default="l2"
        "area" is the integral of the absolute value. "range" scales each curve to [0, 1].
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    grid_ : ndarray of shape (n_points,)
        The validated grid.
    """

    norm: Literal["l1", "l2", "max", "area", "range"] = "l2"

    def _transform_channel(self, curves: Floats) -> Floats:
        if self.norm == "range":
            curves = curves - curves.min(axis=1, keepdims=True)
        weighted = curves * compute_trapezoid_weights(self.grid_) if self.norm == "area" else curves
        order = {"l1": 1, "area": 1, "l2": 2}.get(self.norm, np.inf)
        norms = np.linalg.norm(weighted, order, axis=1, keepdims=True)
        return curves / np.where(norms > 0, norms, 1)


class SavitzkyGolay(LinearCurveTransformer):
    """Savitzky-Golay filter. The local polynomials use the actual abscissae, so the grid may be irregular.

    Parameters
    ----------
    window : int, default=11
        Odd number of points in each fit.
    degree : int, default=2
        Degree of the polynomials.
    derivative : int, default=0
        Order of the derivative to return.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    operator_ : sparse array of shape (n_points, n_points)
        The filter weights.
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Savitzky and Golay (1964), Analytical Chemistry 36(8).
    """

    window: int = 11
    _: KW_ONLY
    degree: int = 2
    derivative: int = 0

    def _fit_grid(self) -> None:
        point_count = len(self.grid_)
        check_size("window", self.window, 3, point_count, f"curves of {point_count} points")
        if self.window % 2 == 0:
            raise ValueError(f"window must be odd; got {self.window}.")
        check_size("degree", self.degree, 0, self.window - 1, f"windows of {self.window} points")
        check_size("derivative", self.derivative, 0, self.degree, f"polynomials of degree {self.degree}")
        starts = np.clip(np.arange(point_count) - self.window // 2, 0, point_count - self.window)
        windows = starts[:, None] + np.arange(self.window)
        offsets = self.grid_[windows] - self.grid_[:, None]
        radii = np.abs(offsets).max(axis=1, keepdims=True)
        fits = np.linalg.pinv((offsets / radii)[..., None] ** np.arange(self.degree + 1))
        weights = fits[:, self.derivative] * math.factorial(self.derivative) / radii**self.derivative
        indptr = np.arange(point_count + 1) * self.window
        self.operator_ = sparse.csc_array((weights.ravel(), windows.ravel(), indptr), shape=(point_count, point_count))
