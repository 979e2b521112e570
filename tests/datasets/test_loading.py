import numpy as np
import pandas as pd
from diagnostics import raises_error
from synthetic import make_blobs, prepare_entry

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.datasets.new_rows import read_new_rows


def test_samples_in_columns_are_suggested_and_new_rows_may_have_either_layout(tmp_path):
    frame = make_blobs(24).set_axis(pd.Index([f"s{index}" for index in range(24)], name="sample"))
    values = frame.drop(columns="kind")
    values.T.to_csv(tmp_path / "genes.csv", index_label="gene")
    frame["kind"][::-1].to_csv(tmp_path / "labels.csv")
    keys = {"path": "genes.csv", "labels_path": "labels.csv", "target": "kind"}
    with raises_error("samples-in-columns", "s23", key="samples"):
        prepare_entry(tmp_path, **keys)
    dataset = prepare_entry(tmp_path, **keys, samples="columns")[0]
    np.testing.assert_array_equal(dataset.features.matrix, values)
    assert [dataset.labels[index] for index in dataset.y] == frame["kind"].tolist()

    values.to_csv(tmp_path / "rows.csv")
    values.T.to_csv(tmp_path / "columns.tsv", sep="\t", index_label="gene")
    for name in ("genes.csv", "rows.csv", "columns.tsv"):
        new = read_new_rows(tmp_path / name, dataset.features, DatasetSpec(**keys, samples="columns"))
        np.testing.assert_array_equal(new.matrix, values)


def test_features_that_a_sparse_file_omits_are_zero(tmp_path):
    values = np.random.default_rng(0).random((30, 3)).round(3)
    lines = [f"{index % 2} 1:{a} 2:{b} 3:{c}" for index, (a, b, c) in enumerate(values)]
    (tmp_path / "train.libsvm").write_text("\n".join(lines))
    (tmp_path / "test.libsvm").write_text("0 1:0.5\n1 2:0.25\n")
    keys = {"path": "train.libsvm", "test_path": "test.libsvm"}
    features, expected = prepare_entry(tmp_path, **keys)[0].features, [[0.5, 0, 0], [0, 0.25, 0]]
    assert features.matrix[30:].tolist() == expected
    assert read_new_rows(tmp_path / "test.libsvm", features, DatasetSpec(**keys)).matrix.tolist() == expected
