"""Detection of the table and its header among the rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import StudyError, make_diagnostic
from foldrank.io.numbers import MISSING_NUMBER, guess_number
from foldrank.io.table import RawTable, SourceMetadata, check_value_count, has_large_integer_ids, name_columns

type Row = list[str]
type Line = tuple[int, Row]
"""A row with its line number."""

ONE_COLUMN = "The table has only one column. If its separator is unusual, set `separator`."

FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|GETTING_DATA|[A-Z/0]+!)")
_SAMPLED_ROWS = 200
_SAMPLED_COLUMNS = 60
_MIN_AXIS_POINTS = 8  # fewer numbers are too often monotonic by chance
_MIN_ROWS_FOR_LEVELS = 20


def find_table(numbered_rows: Iterable[Line], options: ReadOptions, unit: str = "line") -> RawTable:
    """Return the table in `numbered_rows`, without titles, blank rows, empty columns and footnotes.

    `unit` is what the row numbers count in messages.
    """
    records = [(number, row) for number, row in numbered_rows if number not in options.skip_lines]
    lines = [line for line in records if any(line[1])]
    if len(lines) < (1 if options.header == 0 else 2):
        raise StudyError("no-rows", "No table was found. It needs a row per sample and at least two columns.")
    above, body = _strip_margins(lines)
    first = body[0][1]
    width = Counter(len(row) for _, row in body[1:] or body).most_common(1)[0][0]
    if len(first) == width - 1 and any(row[-1] for _, row in body[1:]):
        first.insert(0, "")  # R writes no header for its row names
    _pad_rows(body, min(width, len(first)), unit)

    header, data = _split_header(above, body, options.header)
    if not data:
        raise StudyError("no-rows", "The table has a header but no rows.")
    check_value_count(len(data), len(first))
    cells = np.array([row for _, row in data], dtype=object, order="F")
    names = header[0][1] if header else [""] * len(first)
    if len(header) == 2:
        names = _join_headers(names, header[1][1])
    used = [index for index, name in enumerate(names) if name or any(cells[:, index])]
    columns = name_columns([names[i] for i in used], [cells[:, i] for i in used], options.repeated_names)

    notes, table_numbers = [], {number for number, _ in (*(header if len(header) == 2 else header[:1]), *data)}
    if skipped := [number for number, _ in lines if number not in table_numbers]:
        notes.append(make_diagnostic("lines-skipped", t"Skipped as titles, extra headers or notes: {unit} {skipped}."))
    if len(header) == 2:
        message = t"Read {unit} {header[1][0]} as a second header row."
        notes.append(make_diagnostic("second-header", message, key="header"))
    if not header:
        message = t"There is no header, so columns are named by their index, from 0."
        notes.append(make_diagnostic("no-header", message, key="header"))
    # A blank line of text has no fields, so it is a record only in a table with one column.
    span, is_record = range(header[-1][0] if header else 0, data[-1][0]), unit != "line" or len(first) == 1
    empty_lines = [number for number, row in records if number in span and not any(row) and (is_record or len(row) > 1)]
    metadata = SourceMetadata(text=[name for name, values in columns.items() if has_large_integer_ids(values)])
    return RawTable(columns, np.array([number for number, _ in data]), unit, metadata, notes, empty_lines=empty_lines)


def count_filled_cells(row: Row) -> int:
    """Return the number of non-empty cells in `row`."""
    return len(row) - row.count("")


def _split_header(above: Line | None, body: list[Line], header_count: int | None) -> tuple[list[Line], list[Line]]:
    """Return the header lines and the data lines. `above` precedes `body`, and may hold headings."""
    first, *rest = (row for _, row in body)
    # The header of a Qualtrics export has column names, question texts and a row of JSON.
    for count, row in enumerate(rest[:2], 2):
        if row[0].startswith(('{"ImportId"', "{'ImportId'")):
            return body[:1], body[count:]
    has_header = _is_header(first, rest)
    if above and header_count != 0 and _is_heading(above[1], first):
        if not has_header:
            body, first, rest, has_header = [above, *body], above[1], [first, *rest], True
        elif header_count == 2 or (header_count is None and _needs_headings(first, above[1])):
            body, header_count = [above, *body], 2
    if header_count is None:
        rest = [row for row in rest if row != first]
        has_second_header = has_header and len(rest) > 1 and _is_second_header(first, rest[0], rest[1:])
        header_count = has_header + has_second_header
    header_rows = [row for _, row in body[:header_count]]
    return body[:header_count], [line for line in body[header_count:] if line[1] not in header_rows]


def _strip_margins(lines: list[Line]) -> tuple[Line | None, list[Line]]:
    """Return the line above the table, if there is one, and the table's lines without comments and footnotes."""
    rows = [row for _, row in lines]
    if all(len(row) == 1 for row in rows):
        return None, lines
    sample = rows[:: max(1, len(rows) // _SAMPLED_ROWS)]
    typical_count = sorted(map(count_filled_cells, sample))[len(sample) * 2 // 3]
    if typical_count < 2:
        raise StudyError("single-column", ONE_COLUMN, key="separator")

    start = next(index for index in range(len(rows)) if _is_table_start(rows[index : index + 3], typical_count))
    # Include preceding data rows that have many missing values.
    while start and _is_full_width(*(pair := rows[start - 1 : start + 1])) and not _is_heading(*pair):
        start -= 1
    left = next(index for index, text in enumerate(rows[start]) if text)
    left_counts = Counter(row[left] for row in rows[start:] if len(row) > left)

    def is_comment(row: Row) -> bool:
        """A row with one value is data if that is a number, a recurring label, or not at the left edge."""
        if count_filled_cells(row) > 1:
            return row[0].startswith("#") and len(row) < typical_count
        text = "".join(row[: left + 1])
        return len(row) < typical_count or (is_word(text) and left_counts[text] <= 1)

    body = [lines[start], *(line for line in lines[start + 1 :] if not is_comment(line[1]))]
    return lines[start - 1] if start else None, body


def _is_table_start(rows: list[Row], typical_count: int) -> bool:
    """Return whether the table starts at `rows[0]`, if its rows have about `typical_count` non-empty cells."""
    count = count_filled_cells(rows[0])
    if count >= typical_count:
        return True
    if count < max(2, min(0.7 * typical_count, typical_count - 1)) or rows[0][0].startswith("#"):
        return False
    # It is a header with an empty first cell, unless the next row looks more like a header.
    is_text = [
        count_filled_cells(row) >= typical_count and all(guess_number(text) is None for text in row) for row in rows[1:]
    ]
    return is_text != [True, False]


def _pad_rows(lines: list[Line], min_width: int, unit: str) -> None:
    """Give all rows the width of the first, in place, by adding or removing empty cells at the end."""
    width = len(lines[0][1])
    for number, row in lines:
        if len(row) < min_width or any(row[width:]):
            raise StudyError(
                "ragged-row",
                t"There are {len(row)} cells at {unit} {number}, but {width} at {unit} {lines[0][0]}. "
                t"Remove the extra separator, complete the row, or list it under `skip_lines`.",
                key="skip_lines",
            )
        if len(row) != width:
            row[:] = (row + [""] * width)[:width]


@lru_cache(maxsize=2**14)  # header detection tests the same sample of cells several times
def is_word(text: str) -> bool:
    """Return whether `text` is neither a number, a missing-value marker nor a spreadsheet's formula error."""
    return text not in MISSING_NUMBER and guess_number(text) is None and not FORMULA_ERROR.fullmatch(text)


def _is_header(first: Row, rows: list[Row]) -> bool:
    """Return whether `first` holds the column names of `rows`."""
    numeric = _find_numeric_columns(rows)
    if not rows or any(is_word(first[index]) for index in numeric):
        return True
    # In a categorical column, a level recurs in other rows and a name does not.
    others = [index for index in _sample_columns(first) if index not in numeric]
    if recurrences := _check_recurrence(first, rows, others):
        return 2 * sum(recurrences) < len(recurrences)
    if not numeric or first in ([str(start + index) for index in range(len(first))] for start in (0, 1)):
        return True
    # A curve can be monotonic too, but then its class label is in the first or last column.
    return _is_only_axis(first, rows[1:]) and not any(_check_recurrence(first, rows, [0, -1]))


def _is_second_header(first: Row, second: Row, rows: list[Row]) -> bool:
    """Return whether `second`, between the header `first` and `rows`, holds units, subheadings or another axis."""
    numeric = _find_numeric_columns(rows)
    if all(guess_number(second[index]) is None for index in numeric):
        word_count = sum(is_word(second[index]) for index in numeric)
        categorical = [index for index in _sample_columns(first) if index not in numeric and is_word(second[index])]
        recurrences = _check_recurrence(second, rows, categorical) if len(rows) >= _MIN_ROWS_FOR_LEVELS else []
        # Survey exports list the options of a checkbox question below it, and those recur as values.
        has_checkboxes = sum(not first[index] for index in categorical) >= 2 and (numeric or not all(recurrences))
        if word_count >= 2 or has_checkboxes or recurrences.count(False) >= max(2, 0.8 * len(recurrences)):
            return True
    # An axis in other units has a unique name in the column where data rows have a label or an identifier.
    has_name = any(is_word(second[index]) and all(row[index] != second[index] for row in rows) for index in (0, -1))
    return has_name and _is_axis(first) and _is_only_axis(second, rows)


def _is_full_width(row: Row, below: Row) -> bool:
    """Return whether the non-empty cells of `row` extend over the table that starts with `below`, unlike a title."""
    filled = [index for index, text in enumerate(row) if text]
    return len(filled) >= 2 and 2 * filled[-1] >= len(row) - 1 == len(below) - 1 and not row[0].startswith("#")


def _is_heading(row: Row, below: Row) -> bool:
    """Return whether `row` holds headings for groups of the columns of `below`."""
    return _is_full_width(row, below) and all(is_word(text) for text in row if text)


def _needs_headings(names: Row, headings: Row) -> bool:
    """Return whether some of `names` are duplicates, or are empty below one of `headings`."""
    filled = [name for name in names if name]
    return len(set(filled)) < len(filled) or any(
        upper and not name for upper, name in zip(headings, names, strict=True)
    )


def _join_headers(first: Row, second: Row) -> Row:
    """Merge two header rows. A heading over several columns prefixes only the names that are not unique."""
    headings = pd.Series(first).replace("", None).ffill().fillna("")
    columns = list(zip(headings, first, second, strict=True))
    spans = Counter(heading for heading, upper, lower in columns if upper or lower)
    counts = Counter([*first, *second])
    names = []
    for heading, upper, lower in columns:
        if not lower or (upper and spans[heading] == 1) or upper == lower:
            names.append(upper)
        else:
            names.append(lower if counts[lower] == 1 or not heading else f"{heading}: {lower}")
    return names


def _sample_columns(row: Row) -> Sequence[int]:
    width, half = len(row), _SAMPLED_COLUMNS // 2
    return range(width) if width <= _SAMPLED_COLUMNS else [*range(half), *range(width - half, width)]


def _find_numeric_columns(rows: list[Row]) -> list[int]:
    def is_numeric(index: int) -> bool:
        texts = [row[index] for row in rows[:_SAMPLED_ROWS] if row[index] not in MISSING_NUMBER]
        return 2 * sum(map(is_word, texts)) < len(texts)

    return list(filter(is_numeric, _sample_columns(rows[0]))) if rows else []


def _check_recurrence(row: Row, rows: list[Row], columns: Sequence[int]) -> list[bool]:
    """For each categorical column among `columns`, return whether the value of `row` occurs in `rows`."""
    column_levels = {index: {other[index] for other in rows} for index in columns if row[index]}
    return [row[index] in levels for index, levels in column_levels.items() if 2 * len(levels) <= len(rows)]


def _is_axis(row: Row) -> bool:
    """Return whether the numbers in `row` are monotonic, like the grid of curves."""
    numbers = [value for index in _sample_columns(row) if (value := guess_number(row[index])) is not None]
    steps = np.diff(numbers)
    return len(set(numbers)) >= _MIN_AXIS_POINTS and bool((steps >= 0).all() or (steps <= 0).all())


def _is_only_axis(row: Row, others: list[Row]) -> bool:
    return _is_axis(row) and not any(map(_is_axis, others[:_SAMPLED_ROWS]))
