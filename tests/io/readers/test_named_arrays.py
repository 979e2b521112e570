import numpy as np
import pytest
from diagnostics import raises_error
from scipy.io import savemat
from scipy.sparse import csc_array
from synthetic import make_dataset

from foldrank.io.readers import read_table

X = np.random.default_rng(0).normal(size=(20, 6))
Y = np.arange(20) % 2


def assert_equals_arrays(dataset):
    np.testing.assert_array_equal(dataset.features.matrix, X)
    np.testing.assert_array_equal(dataset.y, Y)


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "Y": Y[:, None]},
        {"gnd": Y, "fea": csc_array(X), "version": 2},
        {"X": X.T, "Y": Y, "wavelengths": np.arange(6)},
        {"data": {"X": X, "labels": np.array(["a", "b"] * 10, dtype=object)}},
    ],
    ids=["column vector", "sparse", "transposed", "struct"],
)
def test_matlab(variables, tmp_path):
    savemat(tmp_path / "d.mat", variables)
    assert_equals_arrays(make_dataset(tmp_path / "d.mat"))


def test_matlab_7_3_is_rejected(tmp_path):
    (tmp_path / "d.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM")
    with raises_error("unsupported-layout"):
        read_table(tmp_path / "d.mat")


def test_npz_with_several_matrices(tmp_path):
    np.savez(tmp_path / "d.npz", X_train=X, y_train=np.array(["a", "b"])[Y], X_test=X[:5], y_test=Y[:5])
    with raises_error("ambiguous-object", "X_train", "X_test", key="object"):
        read_table(tmp_path / "d.npz")
    assert_equals_arrays(make_dataset(tmp_path / "d.npz", object="X_train"))


def test_three_dimensional_array_holds_channels(tmp_path):
    np.savez(tmp_path / "d.npz", X=np.stack([X, -X], axis=1), y=Y)
    dataset = make_dataset(tmp_path / "d.npz")
    assert list(dataset.features.curves) == ["channel 1", "channel 2"]
    np.testing.assert_array_equal(dataset.features.matrix, np.hstack([X, -X]))


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "d.npz", X=X, y=Y.astype(object))
    with raises_error("malformed-file", ".npz"):
        read_table(tmp_path / "d.npz")
