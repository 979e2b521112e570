"""Escaping of spreadsheet formulas in CSV cells."""

import pytest

from foldrank.report.output.csv_format import format_csv


@pytest.mark.parametrize("text", ["+", "-", "++", "+/-", "-1", "+2.5", "-.5", "a=b"])
def test_literal_is_not_escaped(text):
    assert format_csv([[text]]) == f"{text}\n"


@pytest.mark.parametrize("text", ["=1", "+A1", "-1+2", "--1", "+(1)", "@SUM(A1)", "\t=1"])
def test_formula_is_escaped(text):
    assert format_csv([[text]]) == f"'{text}\n"
