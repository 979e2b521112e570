import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from synthetic import make_blobs, make_dataset

from foldrank.config.dataset_spec import ReadOptions
from foldrank.io.readers import read_table

FRAME = pd.DataFrame({"dose": [2.0, 1, 9, 2], "rating": [1.0, 3, 5, 2], "income": [10.5, -99, 30, 40]})
LABELS = {"dose": {1: "low", 2: "high", 9: "unknown"}, "rating": {1: "poor", 5: "good"}, "income": {-99: "refused"}}


def test_spss_labels_missing_codes_and_dates(tmp_path):
    frame = FRAME.assign(born=datetime.date(1968, 2, 3))
    missing_codes, measures = {"dose": [9], "income": [-99]}, {"dose": "ordinal"}
    pyreadstat.write_sav(
        frame, tmp_path / "d.sav", variable_value_labels=LABELS, missing_ranges=missing_codes, variable_measure=measures
    )
    table = read_table(tmp_path / "d.sav")
    assert list(table.columns["dose"]) == ["high", "low", "", "high"]
    assert (table.metadata.categories, table.metadata.ordered) == ({"dose": ["low", "high"]}, ["dose"])
    np.testing.assert_array_equal(table.columns["rating"], FRAME["rating"])
    np.testing.assert_array_equal(table.columns["income"], [10.5, np.nan, 30, 40])
    assert table.columns["born"][0] == "1968-02-03"


def test_stata_labels_and_extended_missing_values(tmp_path):
    frame = FRAME.astype({"income": object}).replace({"income": {-99: "a"}})
    pyreadstat.write_dta(
        frame, tmp_path / "d.dta", variable_value_labels={"dose": LABELS["dose"]}, missing_user_values={"income": ["a"]}
    )
    table = read_table(tmp_path / "d.dta")
    assert list(table.columns["dose"]) == ["high", "low", "unknown", "high"]
    np.testing.assert_array_equal(table.columns["income"], [10.5, np.nan, 30, 40])


@pytest.mark.parametrize(("suffix", "write_file"), [("xpt", pyreadstat.write_xport), ("por", pyreadstat.write_por)])
def test_transport_formats(suffix, write_file, tmp_path):
    write_file(make_blobs(), tmp_path / f"d.{suffix}")
    dataset = make_dataset(tmp_path / f"d.{suffix}")
    np.testing.assert_allclose(dataset.features.matrix, make_blobs().iloc[:, :-1])
    assert dataset.labels == ["a", "b"]
    assert len(read_table((tmp_path / f"d.{suffix}").rename(tmp_path / "download"), ReadOptions(format=suffix))) == 60
