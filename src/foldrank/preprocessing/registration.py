"""Registration of curves to a template from the training curves, with scikit-fda."""

from dataclasses import KW_ONLY
from functools import partial

import numpy as np
from skfda import FDataGrid
from skfda.exploratory.stats import fisher_rao_karcher_mean
from skfda.preprocessing.registration import FisherRaoElasticRegistration, LeastSquaresShiftRegistration
from sklearn.base import TransformerMixin

from foldrank.core.array_types import Array, Bools, Floats
from foldrank.core.estimator import Count, NonNegative
from foldrank.preprocessing.base import GridTransformer
from foldrank.preprocessing.curves import check_grid, rescale_grid

_MIN_POINTS = 5


class _BaseRegistration(GridTransformer):
    """Base class of registration. Constant curves are returned unchanged."""

    def _fit(self, X: Floats, y: Array | None) -> None:
        grid = check_grid(self.grid_points, X.shape[1])
        if len(grid) != X.shape[1]:
            raise ValueError(f"Registration requires one channel; got {X.shape[1] // len(grid)}.")
        if len(grid) < _MIN_POINTS:
            raise ValueError(f"Registration requires at least {_MIN_POINTS} points; got {len(grid)}.")
        self.grid_ = rescale_grid(grid) / (len(grid) - 1)
        self.registration_ = self._fit_registration(X[_is_nonconstant(X)]) if _is_nonconstant(X).any() else None

    def _transform(self, X: Floats) -> Floats:
        aligned, mask = X.copy(), _is_nonconstant(X)
        if self.registration_ is not None and mask.any():
            aligned[mask] = self.registration_.transform(self._to_fdata(X[mask])).data_matrix[..., 0]
        return aligned

    def _to_fdata(self, X: Floats) -> FDataGrid:
        return FDataGrid(X, self.grid_, extrapolation="bounds")

    def _fit_registration(self, X: Floats) -> TransformerMixin:
        raise NotImplementedError


class ShiftRegistration(_BaseRegistration):
    """Shift each curve along its axis to match the training mean, with constant extrapolation.

    Parameters
    ----------
    iterations : int, default=5
        Number of Newton steps.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    registration_ : estimator or None
        The fitted scikit-fda transformer. None if all training curves are constant.
    grid_ : ndarray of shape (n_points,)
        The grid, rescaled to [0, 1].

    References
    ----------
    Ramsay and Silverman (2005), Functional Data Analysis, section 7.2.
    """

    iterations: Count = 5

    def _fit_registration(self, X: Floats) -> TransformerMixin:
        # With tol > 0, the number of steps for a curve would depend on the other curves in the batch.
        return LeastSquaresShiftRegistration(max_iter=self.iterations, tol=0).fit(self._to_fdata(X))


class ElasticRegistration(_BaseRegistration):
    """Warp each curve's axis to match the Karcher mean under the Fisher-Rao metric.

    Parameters
    ----------
    penalty : float, default=0.0
        Penalty on the amount of warping.
    iterations : int, default=3
        Maximum number of iterations for the mean.
    template_rows : int, default=30
        Maximum number of evenly spaced training curves for the mean.
    grid_points : array-like of shape (n_points,), optional
        Abscissae of each channel, strictly ascending. By default 0, 1, 2, ... for a single channel.

    Attributes
    ----------
    registration_ : estimator or None
        The fitted scikit-fda transformer. None if all training curves are constant.
    grid_ : ndarray of shape (n_points,)
        The grid, rescaled to [0, 1].

    References
    ----------
    Srivastava et al. (2011), Registration of functional data using Fisher-Rao metric.
    """

    penalty: NonNegative = 0.0
    _: KW_ONLY
    iterations: Count = 3
    template_rows: Count = 30

    def _fit_registration(self, X: Floats) -> TransformerMixin:
        rows = np.linspace(0, len(X) - 1, min(len(X), self.template_rows)).round().astype(int)
        mean = partial(fisher_rao_karcher_mean, penalty=self.penalty, max_iter=self.iterations)
        return FisherRaoElasticRegistration(template=mean, penalty=self.penalty).fit(self._to_fdata(X[rows]))


def _is_nonconstant(X: Floats) -> Bools:
    return np.ptp(X, axis=1) > 0
