import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic
from synthetic import make_blobs, make_dataset

PATIENTS = pd.DataFrame({"weight": make_blobs()["fa"] + 70, "age": np.arange(60) % 47 + 20, "sick": [0, 1] * 30})


def read_csv_dataset(frame, directory, **keys):
    frame.to_csv(directory / "d.csv", index=False)
    return make_dataset(directory / "d.csv", **keys)


@pytest.mark.parametrize("count", [10, 50])
@pytest.mark.parametrize(
    ("positive", "negative"),
    [("positive", "negative"), ("Yes", "no"), ("TRUE", "FALSE"), ("1", "0"), ("+1", "-1"), ("1.0", "0.0")],
)
def test_class_beside_its_opposite_is_positive_unless_another_is_named(positive, negative, count, tmp_path):
    frame = make_blobs().assign(kind=[positive] * count + [negative] * (60 - count))
    for keys, expected in [({}, positive), ({"positive": negative}, negative)]:
        dataset = read_csv_dataset(frame, tmp_path, **keys)
        assert dataset.labels[dataset.positive] == expected


@pytest.mark.parametrize(("common", "rare"), [("1", "2"), ("yes", "maybe"), ("healthy", "died")])
def test_minority_is_positive_without_opposites(common, rare):
    dataset = make_dataset(make_blobs().assign(kind=[common, common, rare] * 20))
    assert dataset.labels[dataset.positive] == rare


@pytest.mark.parametrize(
    ("labels", "keys", "row_count"),
    [(["yes", "No"], {}, 40), (["EU", "AS"], {}, 60), (["yes", "no"], {"labels": {"NA": "NA"}}, 60)],
)
def test_na_is_missing_beside_opposites(labels, keys, row_count, tmp_path):
    dataset = read_csv_dataset(make_blobs().assign(kind=[*labels, "NA"] * 20), tmp_path, **keys)
    assert (len(dataset.y), len(dataset.labels)) == (row_count, row_count // 20)


@pytest.mark.parametrize(
    "summaries",
    [
        [{"name": "Total", **PATIENTS.sum()}],
        [{"name": "Gesamt", **PATIENTS.sum().round(1)}],
        [{**PATIENTS.sum(), "sick": "TOTAL:"}],
        [{"name": "Sum", **PATIENTS.sum()}, {"name": "Average", **PATIENTS.mean()}],
    ],
)
def test_totals_row_is_not_a_class(summaries, tmp_path):
    frame = pd.concat([PATIENTS.astype(str), pd.DataFrame(summaries)])
    dataset = read_csv_dataset(frame, tmp_path, target="sick")
    assert (len(dataset.y), dataset.labels) == (60, ["0", "1"])
    assert "line 62" in assert_diagnostic(dataset.warnings, "summary-rows", key="guards").message
    assert len(read_csv_dataset(frame, tmp_path, target="sick", guards=False).labels) == 2 + len(summaries)


def test_totals_row_is_not_in_a_band(tmp_path):
    frame = pd.concat([PATIENTS.sum().to_frame().T, PATIENTS])
    dataset = read_csv_dataset(frame, tmp_path, target="age", bands={"cuts": [40], "labels": ["young", "old"]})
    assert dataset.rows.tolist() == list(range(1, 61))


@pytest.mark.parametrize("labels", [["partial", "total"] * 30, [*"ab" * 29, "a", "c"]])
def test_class_named_total_and_class_of_one_row_are_kept(labels):
    assert len(make_dataset(PATIENTS.assign(sick=labels)).y) == 60
