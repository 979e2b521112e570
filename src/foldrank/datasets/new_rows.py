"""Parsing of new rows for a fitted model, with the schema of its training data."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import DatasetSpec, ReadOptions
from foldrank.core.array_types import Floats, Ints
from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic, prefix_errors
from foldrank.core.files import list_files
from foldrank.core.text import format_count
from foldrank.datasets.columns import (
    encode_levels,
    is_identifier_name,
    normalise_categories,
    read_categories,
    read_numbers,
    read_times,
)
from foldrank.datasets.curves import samples
from foldrank.datasets.curves.grid import MeasuredCurves, compute_interpolation_distances, read_wide_curves
from foldrank.datasets.curves.long import LongColumns, LongTable
from foldrank.datasets.dataset import ColumnFormat, Features
from foldrank.datasets.ranges import check_ranges
from foldrank.io.curve_headers import parse_channel_headers
from foldrank.io.numbers import NumberReader, guess_number
from foldrank.io.readers import read_table
from foldrank.io.readers.table_detection import is_word
from foldrank.io.table import Points, RawTable, make_empty_table, to_text

# Interpolation distances that are always accepted: in grid steps, and as a fraction of the grid.
_TOLERATED_STEPS, _TOLERATED_FRACTION = 1.5, 0.02


@dataclass(frozen=True)
class NewRows:
    """Rows to predict.

    Attributes
    ----------
    matrix : ndarray of shape (n_rows, n_features)
        In file order, with the columns of the training `Features.matrix`. An unseen category is −1.
    rows : ndarray of int
        Index of each row in the file. In long format, that of the curve's first row.
    identifiers : DataFrame
        The columns that identify rows or subjects, as text.
    notes : list of Diagnostic
        How the file was read.
    warnings : list of Diagnostic
        What can affect a prediction: unseen categories, values outside the training range, truncated curves.
    texts : dict of str to Categorical
        The values of the columns in the training `Features.texts`.
    """

    matrix: Floats
    rows: Ints
    identifiers: pd.DataFrame
    notes: list[Diagnostic]
    warnings: list[Diagnostic]
    texts: dict[str, pd.Categorical]


def read_new_rows(path: Path, training: Features, spec: DatasetSpec) -> NewRows:
    """Read the rows to predict.

    Parameters
    ----------
    path : Path
        A file in any supported format, or a directory with one file per sample. A target column is ignored.
    training : Features
        The training features. Only their schema is used, so they may have no rows.
    spec : DatasetSpec
        The training dataset's entry in the study.

    Returns
    -------
    NewRows
    """
    if not path.exists():
        raise StudyError("file-not-found", t"The file {path} does not exist.")
    schema = training.input_schema
    with prefix_errors(path.name):
        if files := list_files(path):
            tables = {file.relative_to(path).as_posix(): _read_file(file, training, spec) for file in files}
            table = samples.convert_sample_files(tables, spec)
        else:
            table = _read_file(path, training, spec)
            if spec.samples == "columns" and table.columns.keys().isdisjoint(training.columns):
                table = _read_file(path, training, spec.model_copy(update={"samples": "rows"}))
            is_wide = set(training.columns) <= table.columns.keys()
            if schema.samples == "files" and not is_wide:
                table = samples.convert_sample_files({path.name: table}, spec)
            elif schema.samples == "columns" and not is_wide:
                table = samples.convert_sample_columns(table, spec)
        # Unlike an array, a file without a header may still contain the target or the splitting columns.
        omissions: list[list[str]] = [schema.optional_columns[1:], schema.optional_columns[:1], []]
        layouts = [[name for name in schema.source_columns if name not in omitted] for omitted in omissions]
        return _parse_rows(training, _assign_column_names(table, training, layouts), spec)


def convert_new_rows(training: Features, table: RawTable, spec: DatasetSpec) -> NewRows:
    """Parse the in-memory `table`. The other parameters are those of `read_new_rows`."""
    return _parse_rows(training, _assign_column_names(table, training, []), spec)


def _parse_rows(training: Features, table: RawTable, spec: DatasetSpec) -> NewRows:
    warnings = list(table.warnings)
    rows: Ints = np.arange(len(table))
    parts, identifiers = [], {*training.input_schema.identifiers, *table.metadata.identifiers}
    if table.metadata.sparse:
        table = replace(table, columns=dict.fromkeys(training.table.columns, np.zeros(len(table))) | table.columns)
    _require_columns(table, list(training.table.columns))
    reader = NumberReader(table, spec.decimal, spec.missing)
    if training.curves and spec.curves and spec.curves.long:
        # Column indices in the study refer to the training file.
        source = replace(table, columns=dict.fromkeys(training.input_schema.source_columns, np.empty(0)))
        columns = LongColumns.from_spec(source, spec.curves.long)
        _require_columns(table, columns.names)
        long = LongTable(table, columns)
        for name in training.table.columns:
            long.require_constant(name)
        parts = _interpolate_curves(training, long.read_curves(reader, spec.day_first), warnings)
        rows, table = long.first_rows, table.take_rows(long.first_rows)
        reader = NumberReader(table, spec.decimal, spec.missing)
        identifiers.add(columns.id)
    elif training.curves:
        parts = _interpolate_curves(training, read_wide_curves(_find_channels(training, table), reader), warnings)
    parts += [_parse_column(name, training, reader, warnings) for name in training.table.columns]
    names = [name for name in table.columns if name in identifiers or _is_new_identifier(name, training, table)]
    frame = pd.DataFrame({name: to_text(table.columns[name]) for name in names}, index=range(len(rows)))
    texts = {name: read_categories(name, reader).to_array() for name in training.texts}
    matrix = np.column_stack(parts)
    return NewRows(matrix, rows, frame, table.notes, warnings + check_ranges(matrix, training), texts)


def _read_file(path: Path, training: Features, spec: DatasetSpec) -> RawTable:
    """Try the study's read options if `path` has the training file's suffix. `skip_lines` never carries over."""
    # An empty row gets a prediction, so that the later ones do not shift, unless rows are only parts of samples.
    keep_empty_rows = training.input_schema.samples == "rows" and not (spec.curves and spec.curves.long)
    if Path(spec.path or spec.url or "").suffix.lower() == path.suffix.lower():
        is_unnamed = training.input_schema.source_columns[:2] == ["0", "1"] and not training.curves
        with suppress(StudyError):
            options = spec.model_copy(update={"skip_lines": [], "header": False if is_unnamed else spec.header})
            return read_table(path, options, keep_empty_rows=keep_empty_rows)
    return read_table(path, ReadOptions(samples=spec.samples), keep_empty_rows=keep_empty_rows)


def _require_columns(table: RawTable, names: list[str]) -> None:
    if missing := [name for name in names if name not in table.columns]:
        raise StudyError("missing-columns", t"The new data do not have the columns {missing}.")


def _assign_column_names(table: RawTable, training: Features, layouts: list[list[str]]) -> RawTable:
    """Give unnamed columns the names of the first layout of the same width. Match named ones ignoring case."""
    if not table.is_unnamed or table.metadata.channels:
        expected = {name.casefold(): name for name in training.table.columns if name not in table.columns}
        columns = {expected.get(name.casefold(), name): values for name, values in table.columns.items()}
        return replace(table, columns=columns)
    schema = training.input_schema
    points = [name for block in training.curves.values() for name in block.columns[:: -1 if block.descending else 1]]
    features = [*points, *training.table.columns]
    required = [name for name in schema.source_columns if name not in schema.optional_columns] or features
    for names in (required, *layouts, features):
        if len(names) == len(table.columns):
            return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))
    if not schema.padded:
        message = t"The new data have {len(table.columns):,} unnamed columns; the training data had {len(required):,}."
        raise StudyError("column-count-mismatch", message)
    series = make_empty_table(len(table))
    series.add_channels({"value": np.column_stack([*map(NumberReader(table).require_numbers, table.columns)])})
    return series


def _is_new_identifier(name: str, training: Features, table: RawTable) -> bool:
    """Return whether `name` is not in the training data, and identifies rows by its name or its values."""
    if name in training.input_schema.source_columns or (values := table.columns[name]).dtype.kind == "f":
        return False
    return is_identifier_name(name) or (len(set(values)) == len(values) and is_word(str(values[0])))


def _parse_column(name: str, training: Features, reader: NumberReader, warnings: list[Diagnostic]) -> Floats:
    column_format = training.input_schema.formats.get(name, ColumnFormat())
    if (dtype_code := training.table[name].dtype.kind) in "Mm":
        return read_times(name, reader, "date" if dtype_code == "M" else "duration", column_format).values
    if (levels := training.levels.get(name)) is None:
        return read_numbers(name, reader, column_format)
    codes, distinct = pd.factorize(normalise_categories(reader.table.columns[name], reader.missing, levels))
    # Another program may have saved the category 1 as 1.0.
    by_number = {guess_number(level): level for level in levels} | {None: ""}
    texts = [column_format.merged.get(text, text) for text in distinct]
    texts = [text if text in levels else by_number.get(guess_number(text)) or text for text in texts]
    values = encode_levels(np.array(texts, dtype=object), levels)
    if name not in training.texts and (unseen := sorted(distinct[values < 0])):
        rows = format_count(int((values[codes] < 0).sum()), "row has", "rows have")
        message = t"In {name!r}, {rows} a category that no training row has: {unseen}."
        warnings.append(make_diagnostic("unseen-categories", message))
    return values[codes]


def _find_channels(training: Features, table: RawTable) -> dict[str, Points]:
    if table.metadata.channels:
        return table.metadata.channels
    blocks, schema = training.curves.items(), training.input_schema
    expected = {name: dict(zip(block.columns, block.grid.tolist(), strict=True)) for name, block in blocks}
    names = [name for points in expected.values() for name in points]
    if set(names) <= table.columns.keys():
        return expected
    excluded = {*training.table.columns, *schema.optional_columns, *schema.identifiers}
    channels = parse_channel_headers([name for name in table.columns if name not in excluded])
    if not channels or not parse_channel_headers(names):
        _require_columns(table, names)
    return channels


def _interpolate_curves(training: Features, measured: MeasuredCurves, warnings: list[Diagnostic]) -> list[Floats]:
    grid, schema = training.grid, training.input_schema
    assert grid is not None
    names = list(measured.channels if len(measured.channels) == len(training.curves) == 1 else training.curves)
    if not set(names) <= measured.channels.keys():
        message = t"The new curves have the channels {list(measured.channels)}; the training curves had {names}."
        raise StudyError("channel-mismatch", message)
    tolerance = max(_TOLERATED_STEPS, _TOLERATED_FRACTION * len(grid), 2 * schema.max_interpolation_distance)
    blocks = []
    for name in names:
        blocks.append(measured.interpolate_channel(name, grid, pad=schema.padded))
        distances = compute_interpolation_distances(measured.channels[name], grid, pad=schema.padded)
        if (uncovered := np.flatnonzero(distances > tolerance)).size:
            times = measured.channels[name][uncovered[0]][0]
            raise StudyError(
                "grid-not-covered",
                t"The {len(times):,} points of {measured.describe_curve(uncovered[0])}, from {times[0]:g} to "
                t"{times[-1]:g}, do not cover the {len(grid):,} training points from {grid[0]:g} to {grid[-1]:g}.",
            )
    if schema.padded and (count := sum(times[-1] > grid[-1] for times, _ in measured.channels[names[0]])):
        message = t"Truncated {format_count(count, 'curve')} at {grid[-1]:g}, where the longest training curve ends."
        warnings.append(make_diagnostic("truncated-curves", message))
    return blocks
