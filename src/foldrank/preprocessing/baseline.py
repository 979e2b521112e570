"""Baseline correction of spectra, with pybaselines."""

from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
from pybaselines import Baseline

from foldrank.core.array_types import Floats
from foldrank.core.estimator import Positive, check_size
from foldrank.preprocessing.base import CurveTransformer

_PENALISED_METHODS = ("asls", "arpls", "airpls")
_POLYNOMIAL_METHODS = ("poly", "modpoly")


class BaselineCorrection(CurveTransformer):
    """Subtract an estimated baseline from each curve.

    Parameters
    ----------
    method : {"asls", "arpls", "airpls", "poly", "modpoly", "rubberband"}, default="asls"
        The pybaselines method. The first three are penalised least squares. poly fits a polynomial to all points,
        and modpoly to those below the peaks. rubberband is the lower convex hull.
    stiffness : float, default=1e6
        Smoothness penalty of the penalised methods.
    degree : int, default=2
        Degree of the polynomial methods.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    grid_ : ndarray of shape (n_points,)
        The validated grid.

    References
    ----------
    Eilers and Boelens (2005), Baseline correction with asymmetric least squares smoothing.
    """

    method: Literal["asls", "arpls", "airpls", "poly", "modpoly", "rubberband"] = "asls"
    _: KW_ONLY
    stiffness: Positive = 1e6
    degree: int = 2

    def _fit_grid(self) -> None:
        check_size("degree", self.degree, 0, len(self.grid_) - 1, f"curves of {len(self.grid_)} points")

    def _transform_channel(self, curves: Floats) -> Floats:
        estimate_baseline = getattr(Baseline(self.grid_), self.method)
        penalised = {"lam": self.stiffness} if self.method in _PENALISED_METHODS else {}
        options = {"poly_order": self.degree} if self.method in _POLYNOMIAL_METHODS else penalised
        return curves - [estimate_baseline(curve, **options)[0] if np.ptp(curve) else curve for curve in curves]
