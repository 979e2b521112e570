"""Encoding, standardisation and clipping of columns."""

import warnings

import numpy as np
import pytest
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from foldrank.core.outliers import find_outlier_columns
from foldrank.preprocessing.encoding import ColumnEncoder, OutlierClipper, Standardiser


def test_encoder_handles_missing_and_unseen_categories():
    nan = np.nan
    train = np.array([[1, 0, 0, 0], [2, 1, 2, 2], [9, 3, 2, 2], [nan, nan, nan, 5]])
    encoder = ColumnEncoder(["number", "one-hot", "ordered", "ordinal"]).fit(train)
    assert encoder.transform(np.array([[nan, 2, nan, 5], [4, nan, 1, 3]])).tolist() == [
        [2, 0, 0, 0, 0, 2, 2],
        [4, 1, 0, 0, 0, 1, 1],
    ]


def test_standardiser_uses_sample_std_and_zeroes_constants():
    X = np.column_stack([[1.0, 2, 3] * 7, np.full(21, 0.1)])
    scaled = Standardiser().fit(X).transform(X + np.array([0, 1]))
    np.testing.assert_allclose(scaled[:, 0], (X[:, 0] - 2) / X[:, 0].std(ddof=1))
    assert not scaled[:, 1].any()


@pytest.mark.parametrize("seed", range(8))
def test_encoder_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    train, test = (rng.integers(0, [3, 6, 30], (rows, 3)).astype(float) for rows in (25, 60))
    reference = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False).fit(train)
    with warnings.catch_warnings(action="ignore"):
        expected = reference.transform(test)
    np.testing.assert_array_equal(ColumnEncoder(["one-hot"] * 3).fit(train).transform(test), expected)
    np.testing.assert_array_equal(ColumnEncoder(["ordered"] * 3).fit(train).transform(test), test)
    ordinal = ColumnEncoder(["ordinal"] * 3).fit_transform(train)
    np.testing.assert_array_equal(ordinal, OrdinalEncoder().fit_transform(train))


def test_standardiser_preserves_missing_values():
    X = np.array([[1, np.nan, np.nan], [2, 4, np.nan], [3, 8, np.nan]])
    expected = [[-1, np.nan, np.nan], [0, -(0.5**0.5), np.nan], [1, 0.5**0.5, np.nan]]
    np.testing.assert_allclose(Standardiser().fit_transform(X), expected)


@pytest.mark.parametrize("seed", range(5))
def test_fill_values_are_clipped_and_long_tails_are_not(seed):
    rng = np.random.default_rng(seed)
    tails = np.column_stack([rng.lognormal(0, 3, 300), 10 ** rng.uniform(-30, 0, 300), rng.integers(2, size=300) * 1e9])
    assert not find_outlier_columns(tails).any()
    clean = np.column_stack([rng.normal(size=300), rng.integers(3, size=300)])
    filled = np.vstack([clean, [[1e30, 999999999]] * 100, [[-1e30, 0]]])
    clipped = OutlierClipper().fit_transform(filled)
    np.testing.assert_array_equal(clipped[:300], clean)
    assert (clipped[300] > clean.max(axis=0)).all()
    assert (np.ptp(clipped, axis=0) < 1.3 * np.ptp(clean, axis=0)).all()
