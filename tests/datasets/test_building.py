import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from synthetic import make_blobs, make_dataset, make_waves


def make_csv_dataset(frame, tmp_path, **keys):
    frame.to_csv(tmp_path / "d.csv", index=False)
    return make_dataset(tmp_path / "d.csv", **keys)


@pytest.mark.parametrize("target", ["kind", "Kind ", 1, -4])
def test_target_by_name_or_position(target):
    dataset = make_dataset(make_blobs()[["fa", "kind", "fb", "fc", "fd"]], target=target)
    assert (dataset.labels, dataset.features.columns) == (["a", "b"], ["fa", "fb", "fc", "fd"])


def test_labels_are_not_converted_and_unlabelled_rows_are_counted(tmp_path):
    dataset = make_csv_dataset(make_blobs(60).assign(kind=["NA", "None", "01", "1", "", "?"] * 10), tmp_path)
    assert dataset.labels == ["01", "1", "NA", "None"]
    assert_diagnostic(dataset.notes, "unlabelled-rows", "20 rows")
    assert dataset.rows[:5].tolist() == [0, 1, 2, 3, 6]


@pytest.mark.parametrize(("first", "second"), [("Yes", "yes"), ("not sure", "not  sure"), ("1", "1.0")])
def test_similar_labels_must_be_merged_or_confirmed(first, second, tmp_path):
    frame = make_blobs(60).assign(kind=[first, second, "no"] * 20)
    with raises_error("similar-labels", first, second, key="labels"):
        make_csv_dataset(frame, tmp_path)
    assert len(make_csv_dataset(frame, tmp_path, labels={second: first}).labels) == 2
    assert len(make_csv_dataset(frame, tmp_path, labels={first: first}).labels) == 3


def test_labels_are_stripped():
    assert make_dataset(make_blobs(60).assign(kind=["a", " a", "b ", "b"] * 15)).labels == ["a", "b"]


def test_regression_target_requires_bands():
    frame = make_blobs().assign(kind=np.arange(60) / 2)
    with raises_error("regression-target", "kind", 60, key="bands"):
        make_dataset(frame)
    dataset = make_dataset(frame, bands={"cuts": [10], "labels": ["low", "high"]})
    assert (dataset.labels, np.bincount(dataset.y).tolist()) == (["low", "high"], [21, 39])


def test_label_pattern_extracts_the_class():
    frame = make_blobs().assign(kind=lambda f: [f"{label}-{index}" for index, label in enumerate(f["kind"])])
    with raises_error("identifier-target", key="label_pattern"):
        make_dataset(frame)
    np.testing.assert_array_equal(make_dataset(frame, label_pattern=r"(\w)-").y, np.arange(60) % 2)


def test_column_types(tmp_path):
    frame = make_blobs(60, 1).assign(
        flag=[True, True, False] * 20, doors=["2", "3", "5more"] * 20, size=["low", "high", "mid"] * 20
    )
    frame["zip"] = [10, 20, 30] * 20
    dataset = make_csv_dataset(
        frame, tmp_path, target="kind", orders={"size": ["low", "mid", "high"]}, categorical="zip"
    )
    assert dataset.get_encodings() == ["number", "one-hot", "one-hot", "ordered", "one-hot"]
    assert dataset.features.matrix[:3, 1:].T.tolist() == [[1, 1, 0], [0, 1, 2], [0, 2, 1], [0, 1, 2]]
    with raises_error("incomplete-order", "size", "mid", "line 4", key="orders"):
        make_csv_dataset(frame, tmp_path, target="kind", orders={"size": ["low", "high"]})


@pytest.mark.parametrize("word", ["oops", "<LOD", "inf", "1_2"])
def test_invalid_number_is_reported_with_its_line(word, tmp_path):
    frame = make_blobs().astype({"fb": object})
    frame.loc[17, "fb"] = word
    with raises_error("invalid-number", "fb", "line 19", word):
        make_csv_dataset(frame, tmp_path)
    assert np.argwhere(np.isnan(make_csv_dataset(frame, tmp_path, missing=word).features.matrix)).tolist() == [[17, 1]]


@pytest.mark.parametrize(("name", "code"), [("x", "98033-6314"), ("x", "K1A 0B1"), ("zip", "unknown")])
def test_a_few_codes_among_integers_make_a_category(name, code):
    values = [code, *map(str, 98001 + np.random.default_rng(0).integers(0, 30, 299))]
    assert code in make_dataset(make_blobs(300).assign(**{name: values}), target="kind").features.levels[name]


def test_a_column_of_row_weights_warns():
    frame = make_blobs().assign(sample_weight=np.random.default_rng(0).random(60))
    assert_diagnostic(make_dataset(frame, target="kind").warnings, "row-weights", "sample_weight", key="drop")
    assert make_dataset(frame, target="kind", keep="sample_weight").warnings == []


def test_out_of_range_index_is_matched_as_a_name():
    assert make_dataset(make_blobs().rename(columns={"kind": 2019}), target=2019).labels == ["a", "b"]


def test_every_unknown_column_is_reported():
    with raises_error("unknown-column", "knd", key="target") as caught:
        make_dataset(make_blobs(), target="knd", drop=["faa"], group="nothing")
    assert {error.key for error in caught.value.diagnostics} == {"target", "drop", "group"}
    assert "'kind'" in str(caught.value)


@pytest.mark.parametrize("name", ["{}", "X{}", "{} nm", "t_{}"])
def test_wide_curves_in_any_order_and_spelling(name):
    frame = make_waves()
    reordered = frame[[*frame.columns[-2::-1], "kind"]].rename(columns=lambda c: c if c == "kind" else name.format(c))
    dataset = make_dataset(reordered.assign(sample=[f"s{index}" for index in range(40)]), target="kind", curves={})
    np.testing.assert_array_equal(dataset.features.matrix, frame.iloc[:, :-1])
    np.testing.assert_array_equal(dataset.features.grid, frame.columns[:-1].astype(float))


@pytest.mark.parametrize(
    "headers",
    [
        ["998", "999.5", "1,000", "1,001.5"],
        ["998", "999,5", "1.000", "1.001,5"],
        ["998", "999.5", "1000", "1.0015e3"],
    ],
)
def test_abscissa_formats(headers):
    dataset = make_dataset(make_blobs().set_axis([*headers, "kind"], axis=1), curves={})
    assert dataset.features.grid.tolist() == [998, 999.5, 1000, 1001.5]


@pytest.mark.parametrize("mark", ".,")
def test_ambiguous_decimal_mark_in_headers_gives_a_monotonic_axis(mark):
    for grid, headers in (
        ([980, 990, 1000, 1010], "980 990 1.000 1.010"),
        ([1, 1.125, 1.25, 2], "1 1.125 1.250 2"),
    ):
        frame = make_blobs().set_axis([*headers.replace(".", mark).split(), "kind"], axis=1)
        assert make_dataset(frame, curves={}).features.grid.tolist() == grid


def test_missing_points_are_interpolated_within_the_curve():
    frame = pd.DataFrame([[0, np.nan, 4, 9, np.nan], [1, 1, 2, 3, 5]] * 3, columns=[-2, -1, 2, 3, 4]).assign(
        kind=list("aaabbb")
    )
    dataset = make_dataset(frame, curves={})
    assert (dataset.features.matrix[0].tolist(), dataset.features.grid.tolist()) == (
        [0, 1, 4, 9, 9],
        [-2, -1, 2, 3, 4],
    )


def test_curves_with_trailing_separators_and_a_point_without_a_name(tmp_path):
    (tmp_path / "d.csv").write_text(make_waves().to_csv(index=False).replace("\n", ",\n"))
    np.testing.assert_array_equal(
        make_dataset(tmp_path / "d.csv", curves={}).features.matrix, make_waves().iloc[:, :-1]
    )
    with raises_error("unassigned-columns", "column 0"):
        make_csv_dataset(make_waves().rename(columns={"1": ""}), tmp_path, curves={})


def test_covariate_is_not_read_as_a_point():
    with raises_error("unassigned-columns", "fat"):
        make_dataset(make_waves().assign(fat=np.random.default_rng(0).random(40)), target="kind", curves={})


LONG = {"curves": {"long": {"id": "pig", "time": "week", "value": "weight"}}, "target": "kind"}


def test_long_curves_equal_wide_ones():
    long = make_waves().assign(pig=range(40)).melt(["pig", "kind"], var_name="week", value_name="weight")
    dataset = make_dataset(long.sort_values("week", ascending=False, kind="stable"), **LONG)
    np.testing.assert_array_equal(dataset.features.matrix, make_waves().iloc[:, :-1])
    np.testing.assert_array_equal(dataset.y, np.arange(40) % 2)
    with raises_error("duplicate-time", "0", 1):
        make_dataset(pd.concat([long, long[:1]]), **LONG)
    long.loc[40, "kind"] = "b"
    with raises_error("varies-within-curve", "kind", "0"):
        make_dataset(long, **LONG)


def test_long_curves_on_different_grids():
    rng = np.random.default_rng(0)
    rows = [(pig, t, pig + 2 * t, "ab"[pig % 2]) for pig in range(30) for t in [0, *rng.random(12), 1]]
    dataset = make_dataset(pd.DataFrame(rows, columns=["pig", "week", "weight", "kind"]), **LONG)
    np.testing.assert_allclose(dataset.features.matrix, np.arange(30)[:, None] + 2 * dataset.features.grid)


def test_subgroups_are_text_whether_or_not_they_are_features():
    frame = make_blobs(60).assign(ward=["10", "9", "?"] * 20, age=[1, 2] * 30)
    dataset = make_dataset(frame, target="kind", subgroups=["ward", "age"], drop="age")
    assert {name: list(values.categories) for name, values in dataset.subgroups.items()} == {
        "ward": ["9", "10"],
        "age": ["1", "2"],
    }
    assert (dataset.subgroups["ward"].codes[:3].tolist(), "age" in dataset.features.columns) == ([1, 0, -1], False)
    with raises_error("too-many-subgroups", "fa", key="subgroups"):
        make_dataset(frame, target="kind", subgroups="fa")
