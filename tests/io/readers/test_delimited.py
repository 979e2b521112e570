import csv
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from hypothesis import given, settings
from hypothesis import strategies as st
from reader_helpers import FRAME, assert_equals_frame, format_csv
from synthetic import make_blobs, make_dataset

from foldrank.config import limits
from foldrank.io.readers import read_table

VARIANTS = {
    "plain": format_csv().encode(),
    "semicolons": format_csv(sep=";").encode(),
    "decimal commas": format_csv(sep=";", decimal=",").encode(),
    "quoted decimal commas": format_csv(decimal=",").encode(),
    "tabs": format_csv(sep="\t").encode(),
    "pipes": format_csv(sep="|").encode(),
    "spaces": format_csv(sep=" ", na_rep="NA").encode(),
    "bom": format_csv().encode("utf-8-sig"),
    "utf-16": format_csv(sep="\t").encode("utf-16"),
    "windows": format_csv(sep=";", lineterminator="\r\n").encode("cp1252"),
    "old mac": format_csv(lineterminator="\r").encode(),
    "titles": ("My data, 2020\nBy,the lab\n\n" + format_csv()).encode(),
    "padded title": ("My data;;;;\n;;;;\n" + format_csv(sep=";")).encode(),
    "long title": ("Exported,2 May,by,the lab\n" + format_csv()).encode(),
    "comments": ("# made, as ever, by, us\n" + format_csv()).encode(),
    "padded footnote": (format_csv() + "Source: the lab,,,,\n").encode(),
    "excel hint": ("sep=;\n" + format_csv(sep=";")).encode(),
    "footnote": (format_csv() + "\nSource: the lab\n").encode(),
    "blank rows": format_csv().replace("\n", "\n\n,,,,\n").encode(),
    "trailing separators": format_csv().replace("\n", ",,\n").encode(),
    "padding": format_csv(sep=";").replace(";", " ; ").encode(),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL).encode(),
    "units row": format_csv().replace("\n", "\nmm,kg,s,,\n", 1).encode(),
    "repeated header": (FRAME[:9].to_csv(index=False) + FRAME[9:].to_csv(index=False)).encode(),
    "pandas index": FRAME.to_csv().encode(),
    "R row names": FRAME.to_csv(index_label=False, na_rep="NA").encode(),
    "question marks": format_csv(na_rep="?").encode(),
    "typographic minus": format_csv().replace("-", "−").encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_the_reference_file(variant, tmp_path):
    (tmp_path / "data.csv").write_bytes(VARIANTS[variant])
    assert_equals_frame(make_dataset(tmp_path / "data.csv"))


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_no_header(options, tmp_path):
    (tmp_path / "data.data").write_text(format_csv(header=False, **options), encoding="utf-8")
    assert_equals_frame(make_dataset(tmp_path / "data.data"), check_names=False)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("value_type", ["numbers", "words"])
def test_header_detection_in_a_table_of_one_type(value_type, header, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(1).integers(0, 3, (40, 5)), columns=list("vwxyz"))
    (frame if value_type == "numbers" else frame.map("abc".__getitem__)).to_csv(
        tmp_path / "d.csv", index=False, header=header
    )
    assert len(read_table(tmp_path / "d.csv")) == 40


@pytest.mark.parametrize("options", [{}, {"index_label": False}, {"index": False}])
@pytest.mark.parametrize("order", [["fa", "kind"], ["kind", "fa"]])
def test_narrow_table_keeps_header_and_rows_with_missing_values(order, options, tmp_path):
    frame = make_blobs(30, 1)[order]
    frame.loc[3, "fa"], frame.loc[8, "kind"] = np.nan, None
    frame.to_csv(tmp_path / "d.csv", **options)
    dataset = make_dataset(tmp_path / "d.csv", target="kind")
    np.testing.assert_array_equal(dataset.features.matrix[:, -1], frame["fa"].drop(8))
    assert len(dataset.y) == 29


def test_second_axis_is_a_header_row(tmp_path):
    values = np.random.default_rng(0).normal(size=(12, 10)).round(3)
    lines = [
        ["cm-1", *range(900, 800, -10)],
        ["nm", *range(11, 21)],
        *([f"s{n}", *row] for n, row in enumerate(values)),
    ]
    (tmp_path / "d.csv").write_text("\n".join(";".join(map(str, line)) for line in lines))
    table = read_table(tmp_path / "d.csv")
    assert (len(table), list(table.columns)[:2]) == (12, ["cm-1", "900"])


NAMES = st.text("abcxyzé€µ_ ,;\"'%<", min_size=1, max_size=6).map(lambda name: f"n{name}".strip())


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    columns=st.lists(NAMES, min_size=3, max_size=6, unique=True),
    labels=st.lists(NAMES, min_size=2, max_size=2, unique_by=lambda name: name.replace(" ", "")),
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    seed=st.integers(0, 999),
)
def test_csv_round_trip(columns, labels, separator, comma, encoding, seed, tmp_path_factory):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(14, len(columns) - 1)) * 10.0 ** rng.integers(-8, 8)
    buffer = io.StringIO()
    rows = [
        [*(str(v).replace(".", "," if comma else ".") for v in row), labels[index % 2]]
        for index, row in enumerate(values)
    ]
    csv.writer(buffer, delimiter=separator).writerows([columns, *rows])
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(buffer.getvalue().encode(encoding))
    dataset = make_dataset(path)
    np.testing.assert_array_equal(dataset.features.matrix, values)
    assert dataset.features.columns == columns[:-1]
    assert [dataset.labels[code] for code in dataset.y] == labels * 7


def test_headings_over_repeated_names(tmp_path):
    body = make_blobs(30).to_csv(index=False, header=False)
    (tmp_path / "d.csv").write_text(f"Left,,Right,,kind\nwidth,height,width,height,\n{body}")
    dataset = make_dataset(tmp_path / "d.csv", target="kind")
    assert dataset.features.columns == ["Left: width", "Left: height", "Right: width", "Right: height"]
    assert len(dataset.y) == 30


@pytest.mark.parametrize(("separator", "newline"), [(",", "\n"), (";", "\r"), (" ", "\r\n")])
def test_too_many_values_are_rejected_before_parsing(separator, newline, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 1_000_000)
    (tmp_path / "d.csv").write_bytes((separator.join("0123456789" * 10) + newline).encode() * 200_001)
    tracemalloc.start()
    with raises_error("too-many-values", 200_000, 100, 1_000_000):
        read_table(tmp_path / "d.csv")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "d.csv").stat().st_size


def test_blank_lines_and_quoted_separators_do_not_count_as_values(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 150)
    for text in (format_csv(), format_csv().replace("\n", "\n\n")):
        (tmp_path / "d.csv").write_text(text, encoding="utf-8")
        assert len(read_table(tmp_path / "d.csv")) == 30


@pytest.mark.parametrize("header", [None, 2, 3])
def test_qualtrics_export(header, tmp_path):
    names, *lines = format_csv().splitlines()
    import_ids = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(5))
    text = "\n".join([names, "How large?,How old?,How far?,Which colour?,Do you cycle?", import_ids, *lines])
    (tmp_path / "d.csv").write_text(text, encoding="utf-8")
    dataset = make_dataset(tmp_path / "d.csv", header=header)
    assert_equals_frame(dataset)
    assert_diagnostic(dataset.notes, "lines-skipped", 2, 3)


def test_only_the_first_of_three_header_rows_has_names(tmp_path):
    (tmp_path / "d.csv").write_text(format_csv().replace("\n", "\na,b,c,d,e\n1,2,3,4,5\n", 1), encoding="utf-8")
    assert_equals_frame(make_dataset(tmp_path / "d.csv", header=3))


def test_quoted_prose_with_line_breaks_and_many_commas_is_one_cell(tmp_path):
    prose = "A laptop was stolen.\nIt held names, addresses, dates of birth, and diagnoses."
    frame = pd.DataFrame({"id": range(4), "summary": ["none", prose, "none", "none"], "kind": list("abab")})
    frame.to_csv(path := tmp_path / "d.csv", index=False)
    assert read_table(path).columns["summary"].tolist() == frame["summary"].tolist()
