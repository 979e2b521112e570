"""Bases, derivatives and spectral corrections, against R, scikit-fda, SciPy and scikit-learn."""

import csv
from pathlib import Path

import numpy as np
import pytest
import skfda
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from scipy.stats import zscore
from skfda.preprocessing.dim_reduction import FPCA
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA

from foldrank.preprocessing.basis import BSplineBasis, Derivatives, FourierBasis
from foldrank.preprocessing.curves import compute_trapezoid_weights
from foldrank.preprocessing.decomposition import FunctionalPCA, FunctionalPLS, PrincipalComponents
from foldrank.preprocessing.eigensolvers import compute_top_eigenpairs
from foldrank.preprocessing.spectra import SavitzkyGolay, StandardNormalVariate

DIRECTORY = Path(__file__).parent
# R's spline coefficients of each dataset's second curve, differentiated and expanded as in the thesis.
R_COEFFICIENTS = list(csv.DictReader((DIRECTORY / "r_bsplines.csv").read_text().splitlines()))
IRREGULAR_GRID = np.linspace(1, 3, 40) ** 2
CURVES = np.random.default_rng(0).standard_normal((60, 40)).cumsum(axis=1)


def assert_equal_up_to_sign(actual, expected, **tolerance):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, **tolerance)


@pytest.mark.parametrize("row", R_COEFFICIENTS, ids=lambda row: "{dataset}-{order}-{size}".format(**row))
def test_splines_and_derivatives_match_r(row):
    lines = (DIRECTORY.parents[1] / "data" / "bundled" / f"{row['dataset']}.csv").read_text().splitlines()
    grid, curve = (np.array(lines[index].split(",")[:-1], dtype=float) for index in (0, 2))
    derivative = Derivatives(int(row["order"]), grid_points=grid).fit_transform([curve])
    coefficients = BSplineBasis(int(row["size"]), grid_points=grid).fit_transform(derivative)
    expected = np.array(row["coefficients"].split(), dtype=float)
    assert_allclose(coefficients[0], expected, atol=1e-7 * np.abs(expected).max())


def test_bases_match_scikit_fda():
    data, bases = skfda.FDataGrid(CURVES, IRREGULAR_GRID), skfda.representation.basis
    splines = data.to_basis(bases.BSplineBasis((1, 9), n_basis=8)).coefficients
    assert_allclose(BSplineBasis(8, grid_points=IRREGULAR_GRID).fit_transform(CURVES), splines, atol=1e-7)
    from_zero = skfda.FDataGrid(CURVES, IRREGULAR_GRID - 1)
    fourier = from_zero.to_basis(bases.FourierBasis((0, 8), n_basis=5, period=8 * 40 / 39)).coefficients
    assert_allclose(FourierBasis(5, grid_points=IRREGULAR_GRID).fit_transform(CURVES), fourier[:, [0, 2, 1, 4, 3]])


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_splines_do_not_depend_on_the_unit_of_the_grid(unit):
    scaled, unscaled = (
        BSplineBasis(50, grid_points=IRREGULAR_GRID * scale).fit_transform(CURVES) for scale in (unit, 1)
    )
    assert_allclose(scaled, unscaled, rtol=1e-5, atol=1e-5)


def test_derivatives_of_a_cubic_are_exact():
    actual = Derivatives(grid_points=IRREGULAR_GRID).fit_transform([IRREGULAR_GRID**3])
    assert_allclose(
        actual[0], np.concatenate([IRREGULAR_GRID**3, 3 * IRREGULAR_GRID**2, 6 * IRREGULAR_GRID]), rtol=1e-6
    )


def test_fpca_matches_scikit_fda_on_new_curves():
    train, test = (skfda.FDataGrid(part, IRREGULAR_GRID) for part in (CURVES[:45], CURVES[45:]))
    reference = FPCA(4, _weights=compute_trapezoid_weights(IRREGULAR_GRID)).fit(train)
    scores = FunctionalPCA(4, grid_points=IRREGULAR_GRID).fit(CURVES[:45]).transform(CURVES[45:])
    assert_equal_up_to_sign(scores, reference.transform(test), atol=1e-9)


@pytest.mark.parametrize("rows", [15, 50])
def test_pca_matches_scikit_learn_on_wide_and_tall_tables(rows):
    expected = PCA(6, svd_solver="full").fit(CURVES[:rows]).transform(CURVES)
    assert_equal_up_to_sign(PrincipalComponents(6).fit(CURVES[:rows]).transform(CURVES), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_pls_matches_scikit_learn_on_weighted_curves(classes):
    y, weighted = np.arange(60) % classes, CURVES * np.sqrt(compute_trapezoid_weights(IRREGULAR_GRID))
    reference = PLSRegression(4, scale=False, tol=1e-22, max_iter=5000).fit(weighted, np.eye(classes)[y])
    scores = FunctionalPLS(4, grid_points=IRREGULAR_GRID).fit_transform(CURVES, y)
    assert_equal_up_to_sign(scores, reference.transform(weighted), atol=1e-7)


@pytest.mark.parametrize("basis", [BSplineBasis, FourierBasis, FunctionalPCA, FunctionalPLS])
def test_channels_are_expanded_independently(basis):
    model, y = basis(5, grid_points=IRREGULAR_GRID), np.arange(60) % 2
    by_channel = [model.fit_transform(channel, y) for channel in (CURVES, CURVES**2)]
    assert_allclose(model.fit_transform(np.hstack([CURVES, CURVES**2]), y), np.hstack(by_channel), atol=1e-9)


@pytest.mark.parametrize("basis", [BSplineBasis(20), FourierBasis(10), FunctionalPCA(10)], ids=repr)
def test_full_basis_reconstructs_curves(basis):
    X = CURVES[:, :10]
    assert_allclose(basis.inverse_transform(basis.fit_transform(X)), X, atol=1e-5)


def test_snv():
    X = np.vstack([CURVES, np.full(40, 0.1)])
    expected = np.vstack([zscore(CURVES, axis=1, ddof=1), np.zeros(40)])
    assert_allclose(StandardNormalVariate().fit_transform(X), expected)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_savitzky_golay(derivative):
    regular = SavitzkyGolay(9, degree=3, derivative=derivative, grid_points=np.arange(40) / 2)
    assert_allclose(regular.fit_transform(CURVES), savgol_filter(CURVES, 9, 3, derivative, 0.5), atol=1e-9)
    cubic = np.polynomial.Polynomial([1, -2, 3, 1])
    irregular = regular.set_params(grid_points=IRREGULAR_GRID).fit_transform([cubic(IRREGULAR_GRID)])
    assert_allclose(irregular[0], cubic.deriv(derivative)(IRREGULAR_GRID))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BSplineBasis(3), "at least 4"),
        (BSplineBasis(grid_points=IRREGULAR_GRID[::-1]), "ascending"),
        (FourierBasis(grid_points=IRREGULAR_GRID[:30]), "40 columns.*30 grid_points"),
        (FunctionalPCA(2.5), r"size.*2\.5"),
        (Derivatives(4), "at most 3"),
        (Derivatives([]), "empty"),
        (SavitzkyGolay(10), "odd"),
        (SavitzkyGolay(5, derivative=3), "degree 2"),
    ],
)
def test_invalid_parameters_raise(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(CURVES)


def test_components_beyond_numerical_rank_raise():
    low_rank = CURVES[:, :3] @ CURVES[:3]
    for model in (FunctionalPCA(4), FunctionalPLS(4)):
        with pytest.raises(ValueError, match="at most 3"):
            model.fit(low_rank, np.arange(60) % 2)


@pytest.mark.parametrize("shape", [(600, 510), (510, 600)])
@pytest.mark.parametrize("spectrum", ["decaying", "flat"])
def test_iterative_pca_matches_full_svd(shape, spectrum):
    X = np.random.default_rng(0).standard_normal(shape)
    X = X.cumsum(axis=1) if spectrum == "decaying" else X
    expected = PCA(5, svd_solver="full").fit_transform(X)
    assert_equal_up_to_sign(PrincipalComponents(5).fit_transform(X), expected, atol=1e-5 * expected[:, -1].std())


@pytest.mark.parametrize("copies", [1, 2, 4, 30])
@pytest.mark.parametrize("min_eigenvalue", [0, -20])
def test_repeated_eigenvalue_has_full_multiplicity(copies, min_eigenvalue):
    spectrum = np.concatenate([np.linspace(min_eigenvalue, 9, 520 - copies), np.full(copies, 10)])
    values, vectors = compute_top_eigenpairs(np.diag(spectrum), 5)
    assert_allclose(values, spectrum[::-1][:5])
    assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-9)
    assert_allclose(spectrum[:, None] * vectors, vectors * values, atol=1e-9)


def test_large_low_rank_matrix_limits_components():
    X = np.random.default_rng(0).standard_normal((600, 3)) @ np.random.default_rng(1).standard_normal((3, 510))
    assert_equal_up_to_sign(PrincipalComponents(3).fit_transform(X), PCA(3).fit_transform(X), atol=1e-8)
    with pytest.raises(ValueError, match="at most 3"):
        PrincipalComponents(4).fit(X)
