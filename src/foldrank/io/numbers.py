"""Parsing of numbers with decimal commas, thousands separators and missing-value markers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from foldrank.core.array_types import Array, Bools, Floats
from foldrank.core.errors import StudyError
from foldrank.io.table import RawTable

MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "<NA>", "NULL", "null"})
"""Missing-value markers in any column."""
MISSING_NUMBER = MISSING | {"na", "NAN", "None", "-", "--", "–", "—", "."}
"""Missing-value markers in a numeric column. In other columns, the additional ones can be categories."""


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{integer}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_NORMALIZATION = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "’": "'"} | dict.fromkeys("%$€£"))
_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_TO_FLOAT_SYNTAX = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_INFINITIES = {"inf": np.inf, "+inf": np.inf, "infinity": np.inf, "-inf": -np.inf, "-infinity": -np.inf}


def parse_number(text: str, decimal: str) -> float | None:
    """Parse `text` with the decimal mark `decimal`. Return None if it is not a number."""
    text = text.translate(_NORMALIZATION).strip()
    if _PATTERNS[decimal].fullmatch(text):
        return float(text.translate(_TO_FLOAT_SYNTAX[decimal]))
    return _INFINITIES.get(text.lower())


def guess_number(text: str) -> float | None:
    """Parse `text` with either decimal mark. Use it to detect numbers: "1,234" is read as 1.234."""
    value = parse_number(text, "," if "," in text else ".")
    return parse_number(text, "." if "," in text else ",") if value is None else value


def _find_required_marks(texts: Iterable[str]) -> set[str]:
    """Return each decimal mark that is the only valid one for some of `texts`."""
    valid_marks = ([mark for mark in _PATTERNS if parse_number(text, mark) is not None] for text in texts)
    return {marks[0] for marks in valid_marks if len(marks) == 1}


class NumberReader:
    """Parser for the numeric columns of one table.

    Parameters
    ----------
    table : RawTable
    decimal : {".", ","}, optional
        The decimal mark. By default it is inferred from each column, or from the other columns if that is ambiguous.
    missing : iterable of str
        Additional missing-value markers.
    """

    def __init__(self, table: RawTable, decimal: str | None = None, missing: Iterable[str] = ()) -> None:
        self.table, self.decimal, self.missing = table, decimal, frozenset(missing)

    def read_column(self, name: str) -> tuple[Floats, Bools]:
        """Return column `name` as floats, NaN where a cell is not a number, and a mask of the non-numeric text."""
        values = self.table.columns[name]
        numbers, is_text = self._try_cast(values), np.zeros(len(values), dtype=bool)
        if numbers is None:
            codes, texts = pd.factorize(values)
            mark = self.decimal or self._infer_decimal_mark(name, texts)
            markers = MISSING_NUMBER | self.missing
            parsed = [np.nan if text in markers else parse_number(text, mark) for text in texts]
            numbers = np.array(parsed, dtype=float)[codes]
            is_text = np.array([value is None for value in parsed])[codes]
        if sentinels := [value for text in self.missing if (value := guess_number(text)) is not None]:
            numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
        return numbers, is_text

    def require_numbers(self, name: str, remedy: str = "") -> Floats:
        """Return column `name` as floats, and raise for text or infinite values. `remedy` extends the message."""
        numbers, is_text = self.read_column(name)
        if (invalid := np.flatnonzero(is_text | np.isinf(numbers))).size:
            location, text = self.table.format_location(invalid[0]), str(self.table.columns[name][invalid[0]])
            others = f" (and {invalid.size - 1:,} more cells are invalid)" if invalid.size > 1 else ""
            raise StudyError(
                "invalid-number",
                t"Column {name!r} is numeric, but {location} has {text!r}{others}. "
                t"Correct it, or list it under `missing`{remedy}.",
                key="missing",
            )
        return numbers

    def _try_cast(self, values: Array) -> Floats | None:
        """The fast path, for columns that are numeric or in Python's float syntax."""
        if values.dtype != object:
            return values.astype(float)
        text = "".join(values)
        may_group_thousands = "." in text and (self.decimal == "," if self.decimal else self._has_decimal_commas)
        if "_" not in text and not may_group_thousands:  # Python parses 1_2 as 12
            with suppress(ValueError):
                return np.where(values == "", "nan", values).astype(float)
        return None

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether some column is numeric only with a decimal comma."""
        columns = (values for values in self.table.columns.values() if values.dtype == object)
        return any(
            all(guess_number(text) is not None for text in texts) and _find_required_marks(texts) == {","}
            for texts in (set(values) - MISSING_NUMBER - self.missing for values in columns if "," in "".join(values))
        )

    def _infer_decimal_mark(self, name: str, texts: Array) -> str:
        marked = [text for text in texts if ("," in text or "." in text) and guess_number(text) is not None]
        required_marks = _find_required_marks(marked)
        if len(required_marks) == 1:
            return required_marks.pop()
        if not marked or 2 * sum(guess_number(text) is not None for text in texts) < len(texts):
            return "."
        with_comma = [text for text in marked if "," in text]
        if not required_marks and bool(with_comma) == self._has_decimal_commas:
            return "," if with_comma else "."
        text = (with_comma or marked)[0]
        location = self.table.format_location(np.argmax(self.table.columns[name] == text))
        raise StudyError(
            "mixed-decimal-marks" if required_marks else "ambiguous-decimal-mark",
            t"Column {name!r} {'mixes decimal commas and points' if required_marks else 'is ambiguous'}: the "
            t"{'comma' if with_comma else 'point'} in {text!r} ({location}) can be a decimal mark or a thousands "
            t'separator. Set `decimal: ","` or `decimal: "."`.',
            key="decimal",
        )
