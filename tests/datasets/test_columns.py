import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from synthetic import make_blobs, make_dataset, prepare_entry

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.datasets.new_rows import read_new_rows

TIMESTAMPS = pd.Timestamp("2019-11-03") + pd.to_timedelta(np.random.default_rng(0).permutation(60) * 9 * 24 * 61, "min")
DAYS = TIMESTAMPS.normalize()


def parse_column(tmp_path, values, **keys):
    make_blobs().assign(x=values).to_csv(tmp_path / "d.csv", index=False)
    return make_dataset(tmp_path / "d.csv", target="kind", **keys).features.table["x"]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%d%b%Y",
        "%d %B %Y",
        "%a, %b %d, %Y",
    ],
)
def test_date_formats(spelling, tmp_path):
    assert parse_column(tmp_path, DAYS.strftime(spelling)).tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"]
)
def test_dates_with_times(spelling, tmp_path):
    assert parse_column(tmp_path, TIMESTAMPS.strftime(spelling)).tolist() == TIMESTAMPS.tolist()


def test_time_zones_and_missing_values_in_a_data_frame():
    local = pd.Series(TIMESTAMPS.tz_localize("UTC").tz_convert("Europe/Madrid")).mask(np.arange(60) == 7)
    spans = pd.Series(TIMESTAMPS - TIMESTAMPS[3])
    table = make_dataset(make_blobs().assign(x=local, span=spans), target="kind").features.table
    assert table["x"].drop(7).tolist() == TIMESTAMPS.delete(7).tolist() and pd.isna(table["x"][7])
    assert table["span"].tolist() == spans.tolist()


def test_ambiguous_dates_require_day_first(tmp_path):
    texts = [f"{1 + index % 12}/{1 + index % 7}/2020" for index in range(60)]
    with raises_error("ambiguous-dates", "x", key="day_first"):
        parse_column(tmp_path, texts)
    assert parse_column(tmp_path, texts, day_first=True)[7] == pd.Timestamp("2020-01-08")
    assert parse_column(tmp_path, texts, day_first=False)[7] == pd.Timestamp("2020-08-01")
    with raises_error("inconsistent-dates", "13/1/2020", "1/13/2020"):
        parse_column(tmp_path, [*texts[2:], "13/1/2020", "1/13/2020"])


@pytest.mark.parametrize("invalid", ["soon", "2020-02-30", "2020-13-01"])
def test_invalid_date_raises(invalid, tmp_path):
    with raises_error("invalid-time", "date", "line 61", invalid):
        parse_column(tmp_path, [*DAYS[1:].strftime("%Y-%m-%d"), invalid])


@pytest.mark.parametrize(
    ("texts", "seconds"),
    [
        (["08:30", "13:05", "0:00"], [30600, 47100, 0]),
        (["8:30 AM", "1:05 pm", "12:00 AM"], [30600, 47100, 0]),
        (["59:30", "1:02:03", "9:10.5"], [3570, 3723, 550.5]),
        (["2 days 01:00:00", "PT1H30M", "1h 5min"], [176400, 5400, 3900]),
    ],
)
def test_times_and_durations(texts, seconds, tmp_path):
    assert parse_column(tmp_path, texts * 20).dt.total_seconds()[:3].tolist() == seconds


def test_dates_and_times_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["day", "clock", "span", "kind"])
    for index, timestamp in enumerate(TIMESTAMPS.to_pydatetime()):
        book.active.append([timestamp, timestamp.time(), datetime.timedelta(hours=7 * index % 50), "ab"[index % 2]])
    book.save(tmp_path / "d.xlsx")
    table = make_dataset(tmp_path / "d.xlsx").features.table
    assert table["day"].tolist() == TIMESTAMPS.tolist()
    assert table["clock"].tolist() == (TIMESTAMPS - DAYS).tolist()
    assert table["span"].tolist() == [pd.Timedelta(hours=7 * index % 50) for index in range(60)]


@pytest.mark.parametrize("texts", [["10-14", "3-5", "9-11"], ["1:40", "1:80", "1:160"], ["May", "June", "July"]])
def test_what_only_resembles_a_time_is_a_category(texts, tmp_path):
    assert parse_column(tmp_path, texts * 20).tolist() == texts * 20


def test_common_unit_is_stripped(tmp_path):
    weights = np.random.default_rng(0).normal(70, 9, 60).round(1)
    assert parse_column(tmp_path, [f"{weight} kg" for weight in weights]).tolist() == weights.tolist()
    with raises_error("invalid-number", "line 2", "70 kg"):
        parse_column(tmp_path, [*(f"{70 + index} kg" for index in range(12)), *weights[12:].astype(int)])


@pytest.mark.parametrize(
    ("codes", "expected"), [(["T"] * 3, [np.nan] * 3), (["<0.5", ">= 99", "90+"], [0.5, 99, 90])], ids=str
)
def test_recurring_codes_in_a_measurement_are_interpreted_for_training_and_new_rows(codes, expected, tmp_path):
    amounts = np.random.default_rng(0).lognormal(size=57).round(2)
    make_blobs().assign(x=[*codes, *amounts]).to_csv(path := tmp_path / "d.csv", index=False)
    dataset = make_dataset(path, target="kind")
    np.testing.assert_array_equal(dataset.features.table["x"], [*expected, *amounts])
    assert_diagnostic(dataset.warnings, "numeric-codes", "x", codes[0], key="categorical")
    new_rows = read_new_rows(path, dataset.features, DatasetSpec(path="d.csv"))
    np.testing.assert_array_equal(new_rows.matrix, dataset.features.matrix)
    with raises_error("invalid-number", "oops", "line 61"):
        parse_column(tmp_path, [*codes, *amounts[1:], "oops"])


def test_integers_with_a_recurring_suffixed_code_are_categories(tmp_path):
    families = [*map(str, np.arange(57) // 3), *["7A"] * 3]
    assert parse_column(tmp_path, families, guards=False).tolist() == families


def test_few_numbers_with_one_word_are_categories(tmp_path):
    cylinders = [*"468"] * 19 + ["4", "6", "rotary"]
    assert parse_column(tmp_path, cylinders).tolist() == cylinders


def test_measurements_that_pandas_left_as_text_are_numbers():
    rng = np.random.default_rng(0)
    frame = make_blobs().assign(
        charge=[" ", *map(str, rng.random(59))], power=["?", *map(str, rng.integers(50, 90, 59))]
    )
    assert make_dataset(frame, target="kind").get_encodings()[-2:] == ["number", "number"]


def test_many_categories_do_not_become_thousands_of_columns():
    rng = np.random.default_rng(0)
    towns = pd.Series([f"t{index}" for index in rng.geometric(0.003, 6000)])
    frame = make_blobs(6000, 2).assign(town=towns)
    dataset = make_dataset(frame, target="kind")
    pooled = dataset.features.table["town"].astype(str)
    assert dataset.count_encoded_features() == 102
    assert_diagnostic(dataset.warnings, "pooled-categories", "town", key="categorical")
    counts = towns.map(towns.value_counts())
    assert counts[pooled == towns].min() >= counts[pooled == "(other)"].max()
    assert make_dataset(frame, target="kind", categorical="town").count_encoded_features() == 2 + towns.nunique()


def test_na_in_the_target(tmp_path):
    frame = make_blobs().assign(kind=["EU", "NA", "SA"] * 20)
    frame.to_csv(tmp_path / "d.csv", index=False)
    dataset = make_dataset(tmp_path / "d.csv")
    assert dataset.labels == ["EU", "NA", "SA"]
    assert_diagnostic(dataset.warnings, "marker-as-class", "NA")
    frame.loc[0, "fa"] = np.nan
    frame.to_csv(tmp_path / "d.csv", index=False, na_rep="NA")
    assert make_dataset(tmp_path / "d.csv").labels == ["EU", "SA"]
    assert make_dataset(tmp_path / "d.csv", labels={"NA": "NA"}).labels == ["EU", "NA", "SA"]


def test_unicode_forms_of_a_label():
    assert make_dataset(make_blobs().assign(kind=["caf\u00e9", "cafe\u0301", "tea"] * 20)).labels == ["café", "tea"]
    with raises_error("similar-labels"):
        make_dataset(make_blobs().assign(kind=["5 \u00b5g", "5 \u03bcg", "none"] * 20))


def test_positive_class_defaults_to_the_minority():
    frame = make_blobs().assign(kind=["died", "lived", "lived"] * 20)
    assert [make_dataset(frame, **keys).positive for keys in ({}, {"positive": "lived"})] == [0, 1]
    assert make_dataset(frame.assign(kind=["FALSE", "TRUE", "TRUE"] * 20), positive=True).positive == 1
    with raises_error("unknown-class", "dead", "died", "lived", key="positive"):
        make_dataset(frame, positive="dead")
    for keys in ({"positive": "a"}, {"threshold": "youden"}):
        with raises_error("requires-two-classes", 3, key=next(iter(keys))):
            make_dataset(make_blobs(classes=3), **keys)


def test_a_test_file_with_other_categories_is_reported_by_parse_column(tmp_path):
    for name, seed, sexes in (("train", 0, ["Male", "Female"]), ("test", 1, ["M", "Female"])):
        frame = make_blobs(seed=seed).assign(sex=np.repeat(sexes, 30), town=["x", "y", "z"] * 20)
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    dataset = prepare_entry(tmp_path, path="train.csv", test_path="test.csv", target="kind")[0]
    assert dataset.warnings == [
        assert_diagnostic(dataset.warnings, "unseen-categories", "sex", "30 test rows have", "M")
    ]


def test_similar_categories_warn():
    dataset = make_dataset(make_blobs().assign(x=["caf\u00e9", "cafe\u0301", "Tea", "tea"] * 15), target="kind")
    assert dataset.features.levels["x"] == ["Tea", "café", "tea"]
    assert_diagnostic(dataset.warnings, "similar-categories", "Tea", "tea")
