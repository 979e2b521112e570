"""Tables as CSV, with unrounded numbers."""

import csv
import io
import math
import re
from collections.abc import Iterable

from foldrank.report.blocks import Table, TableCell
from foldrank.report.table_cells import MISSING_TEXT

_SIGNED_LITERAL = re.compile(r"[+-](\d+\.?\d*|\.\d+|[+/-]*)")


def render_csv_table(table: Table) -> str:
    """Render the cells of `table`, or its `records` if it has them."""
    if table.records is None:
        return format_csv(map(_get_cell_value, row) for row in table.export_rows())
    return format_csv([table.records.columns, *table.records.itertuples(index=False)])


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Format `rows` as CSV, with empty fields for NaN and formulas escaped."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_format_field, row) for row in rows)
    return output.getvalue()


def _get_cell_value(cell: TableCell) -> object:
    """Return the number in `cell`, or else its text: a status such as "failed" is kept."""
    if cell.value is None or math.isnan(cell.value):
        return "" if cell.value is not None and cell.text == MISSING_TEXT else cell.full_text or cell.text
    return cell.value


def _format_field(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.12g}"
    return escape_formula(value) if isinstance(value, str) else str(value)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to `text` if a spreadsheet would evaluate it. Signed numbers and bare signs are safe."""
    is_formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _SIGNED_LITERAL.fullmatch(text)
    return f"'{text}" if is_formula else text
