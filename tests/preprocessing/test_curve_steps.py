"""Smoothing, registration and the corrections of spectra, against their definitions and reference values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid
from scipy.interpolate import make_smoothing_spline
from sklearn.preprocessing import minmax_scale, normalize

from foldrank.preprocessing.baseline import BaselineCorrection
from foldrank.preprocessing.registration import ElasticRegistration, ShiftRegistration
from foldrank.preprocessing.smoothing import KernelSmoother, SplineSmoother
from foldrank.preprocessing.spectra import Normaliser, ScatterCorrection

REGULAR_GRID = np.linspace(400, 700, 61)
IRREGULAR_GRID = np.linspace(20, 26, 61) ** 2
CURVES = np.random.default_rng(0).standard_normal((6, 61)).cumsum(axis=1)


def make_peak(centre, grid=REGULAR_GRID, width=20):
    return np.exp(-(((grid - centre) / width) ** 2))


@pytest.mark.parametrize("method, degree", [("nadaraya-watson", 0), ("local-linear", 1)])
def test_kernel_smoothers_are_local_polynomials(method, degree):
    width = 3 * np.diff(IRREGULAR_GRID).mean()
    expected = [
        np.polyfit(IRREGULAR_GRID - centre, CURVES.T, degree, w=make_peak(centre, IRREGULAR_GRID, 2 * width))[-1]
        for centre in IRREGULAR_GRID
    ]
    actual = KernelSmoother(3, method=method, grid_points=IRREGULAR_GRID).fit_transform(CURVES)
    assert_allclose(actual.T, expected, atol=1e-9)


def test_neighbour_smoother_is_moving_average():
    actual = KernelSmoother(2, method="neighbours", grid_points=REGULAR_GRID).fit_transform(CURVES)
    assert_allclose(actual[0, 2:-2], np.convolve(CURVES[0], np.ones(5) / 5, "valid"))


def test_local_linear_rejects_small_bandwidth():
    with pytest.raises(ValueError, match="bandwidth=0.01"):
        KernelSmoother(0.01, method="local-linear").fit(CURVES)


def test_spline_smoother_with_all_knots_matches_smoothing_spline():
    expected = make_smoothing_spline(np.arange(61), CURVES[0], lam=7)(np.arange(61))
    assert_allclose(
        SplineSmoother(7, splines=63, grid_points=REGULAR_GRID).fit_transform(CURVES)[0], expected, atol=1e-5
    )


@pytest.mark.parametrize("registration", [ShiftRegistration, ElasticRegistration])
@pytest.mark.parametrize("grid", [REGULAR_GRID, IRREGULAR_GRID], ids=["regular", "irregular"])
def test_registration_aligns_new_peaks_with_training_mean(registration, grid):
    train, test = (
        np.array([make_peak(550 + shift, grid, 30) for shift in shifts]) for shifts in ([-12, 0, 12], [-15, 20])
    )
    model = registration(grid_points=grid).fit(np.vstack([train, np.ones(61)]))
    aligned = model.transform(np.vstack([test, np.ones(61)]))
    assert np.abs(test - train[1]).max() > 0.5
    assert np.abs(aligned[:2] - train[1]).max() < 0.1
    assert_array_equal(aligned[2], 1)


def test_scatter_correction_inverts_offset_and_gain():
    model = ScatterCorrection().fit(CURVES)
    mean = CURVES.mean(axis=0)
    assert_allclose(
        model.transform([3 * mean + 5, mean / 2 - 1, np.full(61, 0.1)]),
        [mean, mean, np.full(61, mean.mean())],
    )
    gain, offset = np.polyfit(mean, CURVES[0], 1)
    assert_allclose(model.transform(CURVES[:1])[0], (CURVES[0] - offset) / gain)


@pytest.mark.parametrize("method", ["asls", "arpls", "airpls", "modpoly", "rubberband"])
def test_baseline_correction_preserves_peak(method):
    signal = make_peak(550) + 0.002 * np.random.default_rng(0).standard_normal(61)
    actual = BaselineCorrection(method, degree=1, grid_points=REGULAR_GRID).fit_transform(
        [signal + 2 + REGULAR_GRID / 300, np.ones(61)]
    )
    assert_allclose(actual, [signal, np.zeros(61)], atol=0.04)


def test_polynomial_baseline_equals_detrending():
    actual = BaselineCorrection("poly", degree=1, grid_points=IRREGULAR_GRID).fit_transform(CURVES)
    assert_allclose(
        actual[0], CURVES[0] - np.polyval(np.polyfit(IRREGULAR_GRID, CURVES[0], 1), IRREGULAR_GRID), atol=1e-9
    )


def test_norms():
    def normalise_curves(norm):
        actual = Normaliser(norm, grid_points=IRREGULAR_GRID).fit_transform(np.vstack([CURVES, np.zeros(61)]))
        assert not actual[-1].any()
        return actual[:-1]

    for norm in "l1", "l2", "max":
        assert_allclose(normalise_curves(norm), normalize(CURVES, norm))
    assert_allclose(normalise_curves("range"), minmax_scale(CURVES, axis=1), atol=1e-12)
    assert_allclose(trapezoid(np.abs(normalise_curves("area")), IRREGULAR_GRID), 1)
