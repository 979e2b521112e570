"""Reader for delimited text, such as CSV and TSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from foldrank.config import limits
from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import StudyError
from foldrank.core.files import decode_text
from foldrank.io.numbers import guess_number
from foldrank.io.readers.table_detection import Line, Row, find_table
from foldrank.io.table import RawTable, check_value_count

# Ties go to the first. The comma is last because it also occurs within numbers and names.
_SEPARATORS = "\t;|,"


def read_delimited(path: Path, options: ReadOptions) -> RawTable:
    """Read delimited text, inferring the separator unless `options.separator` is set."""
    if path.stat().st_size > limits.MAX_VALUES:  # a value takes at least one byte
        check_value_count(*_estimate_shape(path, options.separator))
    lines = list(io.StringIO(read_text(path), newline=""))
    return find_table(_parse_rows(lines, options.separator or _infer_separator(lines)), options)


def read_text(path: Path) -> str:
    """Decode the file at `path`, without a DOS end-of-file character."""
    content = path.read_bytes()
    try:
        return decode_text(content).rstrip("\x1a")
    except StudyError:
        if b"\0" not in content:
            raise
    raise StudyError(
        "binary-file",
        "The file is binary, and its suffix is not that of a supported binary format. "
        "If it is in a supported format, set `format`, as in `format: xlsx`.",
        key="format",
    )


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the number and stripped text of each non-blank line of the file at `path`."""
    lines = map(str.strip, re.split(r"\r\n?|\n", read_text(path)))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def _estimate_shape(path: Path, separator: str | None) -> tuple[int, int]:
    """Count the data rows and columns of a large file by its delimiters, without holding it in memory."""
    with path.open(encoding="latin-1") as file:  # finds the ASCII delimiters in every supported encoding
        head = [line.replace("\0", "") for line in file.readlines(1 << 20) + list(islice(file, 2))]
        separator = separator or _infer_separator(head)
        width = len(next(iter(_select_modal_width_rows(head, separator)), [""]))
        file.seek(0)
        line_count = separator_count = 0
        while chunk := file.read(1 << 22):
            line_count += chunk.count("\n") - chunk.count("\n\n")
            separator_count += chunk.count(separator)
    # Line breaks within fields inflate the first count, and separators within fields the second.
    return min(line_count, separator_count // max(1, width - 1)) - 1, width


def _parse_rows(lines: list[str], separator: str) -> Iterator[Line]:
    records = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(records, delimiter=separator, skipinitialspace=True)
    start = 1
    # Unless the file pads its separators, one that a space follows is punctuation.
    prose_mark = "" if separator == " " or f"{separator} " in "".join(lines[:1]) else f"{separator} "
    with suppress(csv.Error):
        for row in reader:
            # A quoted field may contain line breaks, but not lines that look like rows of the table.
            if reader.line_num > start and any(
                line.replace(prose_mark, "").count(separator) >= max(2, len(row) - 1)
                for cell in row
                for line in cell.splitlines()[1:]
            ):
                break
            yield start, list(map(str.strip, row))
            start = reader.line_num + 1
        else:
            return
    raise StudyError(
        "unterminated-quote",
        t"Unterminated quoted field at line {start}: add the closing quote or remove the opening one.",
    )


def _infer_separator(lines: list[str]) -> str:
    """Return the separator that gives the most rows of equal width. Near ties go to the most numeric cells."""
    head = list(islice(filter(str.strip, lines), 100))
    tables = {separator: _select_modal_width_rows(head, separator) for separator in _SEPARATORS}
    max_rows = max(map(len, tables.values()))
    if 2 * max_rows < len(_select_modal_width_rows(head, " ")):
        return " "

    def score_separator(separator: str) -> tuple[int, int, int]:
        rows = tables[separator]
        number_count = sum(guess_number(cell) is not None for row in rows[-10:] for cell in row[:50])
        return number_count, len(rows), len(rows[0]) if rows else 0

    return max((separator for separator in tables if len(tables[separator]) >= 0.8 * max_rows), key=score_separator)


def _select_modal_width_rows(lines: list[str], separator: str) -> list[Row]:
    rows_by_width = defaultdict(list)
    with suppress(StudyError):
        for _, row in _parse_rows(lines, separator):
            rows_by_width[len(row)].append(row)
    return max((rows for width, rows in rows_by_width.items() if width > 1), key=len, default=[])
