"""Readers for the formats of the UCR and UEA time series archives."""

from pathlib import Path

import numpy as np

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import StudyError, make_diagnostic
from foldrank.io.numbers import guess_number
from foldrank.io.readers.arff import parse_series
from foldrank.io.readers.delimited import read_delimited, read_lines
from foldrank.io.table import RawTable, build_channels

_MIN_POINTS = 8


def read_ts(path: Path, options: ReadOptions) -> RawTable:
    """Read a .ts file, with any number of channels and with curves of equal or unequal lengths."""
    lines = read_lines(path)
    tags = {words[0].lower(): words[1:] or [""] for _, line in lines if line[0] == "@" and (words := line.split())}
    rows = {number: line.split(":") for number, line in lines if line[0] not in "@#%"}
    if tags.get("@timestamps", [""])[0].lower() == "true":
        raise StudyError("unsupported-layout", "Timestamps in .ts files are not supported. Use the long format.")
    if not rows:
        raise StudyError("no-rows", "There are no series after @data.")

    table = RawTable({}, np.array(list(rows)))
    has_labels, *classes = tags.get("@classlabel") or tags.get("@targetlabel", ["true"])
    if has_labels.lower() != "false":
        table.columns["class"] = np.array([row.pop().strip() for row in rows.values()], dtype=object)
        table.metadata.targets = ["class"]
        table.metadata.categories = {"class": classes} if classes else {}
    series, channel_count = [], len(rows[table.lines[0]]) or 1
    for number, row in rows.items():
        if len(row) != channel_count:
            raise StudyError("ragged-row", t"Expected {channel_count} series at line {number}, got {len(row)}.")
        try:
            series.append(list(map(parse_series, row)))
        except ValueError as error:
            raise StudyError("invalid-cell", t"Invalid series at line {number}: {error}.") from None
    table.add_channels(build_channels(series))
    return table


def read_tsv(path: Path, options: ReadOptions) -> RawTable:
    """Read delimited text, and detect the UCR layout: no header, an integer label, and then a curve."""
    table = read_delimited(path, options)
    labels, *values = table.columns.values()
    if not table.is_unnamed or len(values) < _MIN_POINTS or options.target not in (None, 0, "class"):
        return table
    has_integer_labels = all((value := guess_number(text)) is not None and value.is_integer() for text in set(labels))
    ends_with_fractions = any(not (guess_number(text) or 0.0).is_integer() for text in set(values[-1]))
    has_ucr_values = path.suffix and 2 * len(set(labels)) <= len(table) and ends_with_fractions
    if has_integer_labels and (path.stem.endswith(("_TRAIN", "_TEST")) or has_ucr_values):
        table.notes.append(make_diagnostic("ucr-layout", "Read in the UCR archive's layout: the class, then a curve."))
        points = {str(time): float(time) for time in range(1, len(values) + 1)}
        table.columns = {"class": labels} | dict(zip(points, values, strict=True))
        table.metadata.targets, table.metadata.channels = ["class"], {"value": points}
    return table
