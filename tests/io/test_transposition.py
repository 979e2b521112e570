import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from synthetic import prepare_entry

from foldrank.config.dataset_spec import DatasetSpec, ReadOptions
from foldrank.io.readers import read_table

SAMPLES = [f"s{index:02}" for index in range(24)]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(20, (30, 24)), [f"G{index}" for index in range(30)], SAMPLES)


@pytest.mark.parametrize("name", ["genes.csv", "genes.parquet"])
def test_samples_are_matched_to_their_labels(name, tmp_path):
    (pd.DataFrame.to_csv if name == "genes.csv" else pd.DataFrame.to_parquet)(
        COUNTS.rename_axis("gene"), tmp_path / name
    )
    pd.DataFrame({"id": SAMPLES, "condition": ["a", "b"] * 12})[::-1].to_csv(tmp_path / "sheet.csv", index=False)
    dataset = prepare_entry(tmp_path, path=name, samples="columns", labels_path="sheet.csv")[0]
    assert dataset.features.columns == list(COUNTS.index)
    np.testing.assert_array_equal(dataset.features.matrix, COUNTS.T)
    np.testing.assert_array_equal(dataset.y, [0, 1] * 12)


def test_annotation_columns_are_ignored(tmp_path):
    lines = ["description,probe,1,call,2,call", "kinase,p1,-214,A,-139,P", "kinase,p2,5,A,8,A", "actin,p3,7,P,0,M"]
    (tmp_path / "d.csv").write_text("\n".join(lines))
    table = read_table(tmp_path / "d.csv", ReadOptions(samples="columns"))
    assert {name: list(values) for name, values in table.columns.items()} == {
        "sample": ["1", "2"],
        "p1": ["-214", "-139"],
        "p2": ["5", "8"],
        "p3": ["7", "0"],
    }
    assert_diagnostic(table.notes, "sample-columns", 2, "probe", "description", "call")


def test_table_without_numeric_columns_is_rejected(tmp_path):
    (tmp_path / "d.csv").write_text("a,b\nx,y\nz,w\n")
    with raises_error("no-sample-columns", key="samples"):
        read_table(tmp_path / "d.csv", ReadOptions(samples="columns"))


def test_samples_key_applies_to_curves():
    spec = DatasetSpec(path="d.csv", samples="columns", curves={})
    assert (spec.samples, spec.curves.samples) == ("rows", "columns")
