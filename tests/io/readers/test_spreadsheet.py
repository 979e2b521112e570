from diagnostics import assert_diagnostic, raises_error
from reader_helpers import FRAME, assert_equals_frame, write_workbook
from synthetic import make_dataset

from foldrank.io.readers import read_table


def test_sheet_selection(tmp_path):
    rows = [["A title"], [], *([None, *row] for row in [list(FRAME.columns), *FRAME.to_numpy().tolist()])]
    write_workbook(tmp_path / "one.xlsx", {"About": [["Notes", "x"], ["by", "us"]], "Data": rows})
    assert_equals_frame(make_dataset(tmp_path / "one.xlsx"))
    write_workbook(tmp_path / "two.xlsx", {"2019": rows[:25], "2020": rows})
    with raises_error("ambiguous-sheet", "2019", "2020", key="sheet"):
        make_dataset(tmp_path / "two.xlsx")
    assert_equals_frame(make_dataset(tmp_path / "two.xlsx", sheet=2020))
    assert_equals_frame(make_dataset(tmp_path / "two.xlsx", sheet=1))


def test_formula_errors_are_missing_values_with_a_warning(tmp_path):
    rows = [[1, "#NAME?", "a"], [2, 0.5, "b"], [3, "#DIV/0!", "a"], [4, "#NAME?", "b"]]
    write_workbook(tmp_path / "d.xlsx", {"Data": [["x", "ratio", "y"], *rows]})
    table = read_table(tmp_path / "d.xlsx")
    assert list(table.columns["ratio"]) == ["", "0.5", "", ""]
    assert_diagnostic(table.warnings, "formula-errors", "ratio", "#NAME?", "#DIV/0!", 3, "row 2")
