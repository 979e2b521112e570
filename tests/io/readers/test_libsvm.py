import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from synthetic import make_dataset

from foldrank.io.readers import read_table


@pytest.mark.parametrize("name", ["d.libsvm", "heart_scale", "d.txt", "a1a.t"])
@pytest.mark.parametrize(("threshold", "zero_based"), [(-9, False), (0, False), (0, True)])
def test_features_are_numeric(name, threshold, zero_based, tmp_path):
    X = np.random.default_rng(0).normal(size=(20, 5)).round(3)
    X[threshold > X] = 0
    dump_svmlight_file(X, [-1, 1] * 10, str(tmp_path / name), zero_based=zero_based, comment="made for a test")
    dataset = make_dataset(tmp_path / name)
    np.testing.assert_array_equal(dataset.features.matrix, X)
    assert dataset.labels == ["-1", "1"]
    assert dataset.features.columns == [str(index + (not zero_based)) for index in range(5)]


def test_column_of_times_is_not_libsvm(tmp_path):
    (tmp_path / "d.txt").write_text("1 12:30 a\n2 13:45 b\n3 14:00 a\n")
    assert len(read_table(tmp_path / "d.txt").columns) == 3
