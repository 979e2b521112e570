"""Reader for Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook, CellError, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from foldrank.config.dataset_spec import ReadOptions
from foldrank.config.limits import check_file_size
from foldrank.core.errors import StudyError, make_diagnostic
from foldrank.core.text import format_suggestion
from foldrank.io.readers.table_detection import FORMULA_ERROR, Row, count_filled_cells, find_table
from foldrank.io.table import RawTable, format_value

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*><(?!/)')
_MAX_UNCHECKED_AREA = 2_000_000
_MAX_AREA_PER_CELL = 100


def read_spreadsheet(path: Path, options: ReadOptions) -> RawTable:
    """Read the sheet `options.sheet`, or else the visible sheet that is much larger than all others."""
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        candidates, sheet_count = _list_candidate_sheets(book, options.sheet), len(book.sheet_names)
        for name, xml in _read_sheet_xml(path, candidates):
            _check_used_range(name, xml)
        sheets = {name: _read_rows(book, name) for name in candidates}
    sizes = {name: sum(map(count_filled_cells, rows)) for name, rows in sheets.items()}
    names = [name for name, size in sizes.items() if 4 * size >= max(sizes.values())]
    if len(names) != 1:
        raise StudyError("ambiguous-sheet", t"Several sheets hold a table: {names}. Set `sheet` to one.", key="sheet")
    table = find_table(enumerate(sheets[names[0]], 1), options, unit="row")
    if sheet_count > 1:
        table.notes.insert(0, make_diagnostic("sheet-selected", t"Read the sheet {names[0]!r}.", key="sheet"))
    for name, texts in table.columns.items():
        if errors := sorted(filter(FORMULA_ERROR.fullmatch, set(texts))):
            is_error = np.isin(texts, errors)
            texts[is_error] = ""
            location = table.format_location(is_error.argmax())
            message = t"Read formula errors in {name!r} as missing values: {errors}, "
            message += t"in {is_error.sum():,} of {len(table):,} rows, starting at {location}."
            table.warnings.append(make_diagnostic("formula-errors", message))
    return table


def _list_candidate_sheets(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    names = book.sheet_names
    if sheet is None:
        expected = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        return [item.name for item in book.sheets_metadata if (item.typ, item.visible) == expected]
    if str(sheet) in names:
        return [str(sheet)]
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return [names[sheet]]
    advice = format_suggestion(str(sheet), names)
    raise StudyError("unknown-sheet", t"The workbook has no `sheet` {sheet!r}. {advice}", key="sheet")


def _read_rows(book: CalamineWorkbook, name: str) -> list[Row]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged_ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = [
        [cell.value if isinstance(cell, CellError) else format_value(cell) for cell in row]
        if any(row) or 0 in row
        else []
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    # Fill only downwards: a cell merged across columns is a title, or a heading over several names.
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            with suppress(IndexError):
                row[left] = rows[top][left]
    return rows


def _check_used_range(name: str, xml: bytes) -> None:
    """calamine allocates the whole rectangle up to the farthest cell, which in .xlsx can exceed any memory."""
    if not (cells := _FILLED_CELL.findall(xml)):
        return
    bottom = max(cells, key=lambda cell: int(cell[1]))
    right = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    width = sum((letter - ord("@")) * 26**index for index, letter in enumerate(reversed(right[0])))
    if width * int(bottom[1]) > max(_MAX_UNCHECKED_AREA, _MAX_AREA_PER_CELL * len(cells)):
        references = list(dict.fromkeys(b"".join(cell).decode() for cell in (bottom, right)))
        raise StudyError(
            "sparse-sheet",
            t"The sheet {name!r} has {len(cells):,} values, but extends to {references}. "
            t"Delete the cells outside the table.",
        )


def _read_sheet_xml(path: Path, names: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and XML of each of the sheets `names`. Formats other than .xlsx and .xlsm yield nothing."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_file_size(sum(entry.file_size for entry in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            return
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        members = {link.get("Id"): str(PurePosixPath("/xl") / link.attrib["Target"])[1:] for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).findall("{*}sheets/{*}sheet"):
            for key, value in sheet.items():
                if key.endswith("}id") and sheet.attrib["name"] in names:
                    yield sheet.attrib["name"], archive.read(members[value])
