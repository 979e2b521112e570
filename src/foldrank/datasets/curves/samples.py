"""Conversion of spectra with one column or one file per sample to one row per sample."""

import re
from pathlib import PurePosixPath

import numpy as np

from foldrank.config.dataset_spec import DatasetSpec, strip_compression_suffix
from foldrank.core.array_types import Array, Floats
from foldrank.core.errors import StudyError, make_diagnostic, prefix_errors
from foldrank.datasets.curves.grid import (
    Curve,
    MeasuredCurves,
    drop_missing_points,
    has_unequal_lengths,
    make_common_grid,
)
from foldrank.io.numbers import NumberReader, guess_number
from foldrank.io.table import MIN_POINTS, RawTable, to_text

SAMPLE, CLASS = "sample", "class"
_SERIAL_NUMBER = re.compile(r"[\W_]*\d+\)?$")
_MIN_ROWS_FOR_INFERENCE = 10


def has_samples_in_columns(table: RawTable, spec: DatasetSpec) -> bool:
    """Return whether each column of `table` is a sample.

    Unless `spec` decides it, this requires a monotonic first column, headers such as olive_1, and a last column
    that cannot be a target.
    """
    if spec.curves and (spec.curves.samples or spec.curves.long):
        return spec.curves.samples == "columns"
    first, *names = table.columns
    if spec.target in table.columns or isinstance(spec.target, int) or spec.bands or spec.labels_path:
        return False
    if len(table) < _MIN_ROWS_FOR_INFERENCE or table.metadata.channels or _infer_classes(names) is None:
        return False
    axis, last = (np.array([*map(guess_number, to_text(table.columns[n]))], dtype=float) for n in (first, names[-1]))
    steps = np.diff(axis)
    return bool(((steps > 0).all() or (steps < 0).all()) and (last % 1 > 0).mean() > 0.5)


def convert_sample_columns(table: RawTable, spec: DatasetSpec) -> RawTable:
    """Transpose `table`, whose first column is the axis and whose other columns are samples."""
    first, *names = table.columns
    if not names:
        message = "`samples: columns` needs one column for the axis and one per sample."
        raise StudyError("single-column", message, key="curves.samples")
    reader = NumberReader(table, spec.decimal, spec.missing)
    axis, samples = _read_axis(first, reader), _make_sample_table(names, _infer_classes(names))
    samples.add_channels({"value": np.array([reader.require_numbers(name) for name in names])}, axis)
    samples.metadata.samples, samples.metadata.x_title = "columns", None if table.is_unnamed else first
    samples.notes = [*table.notes, make_diagnostic("sample-columns", t"Read each column as a curve over {first!r}.")]
    samples.warnings = table.warnings
    return samples


def convert_sample_files(tables: dict[str, RawTable], spec: DatasetSpec) -> RawTable:
    """Combine `tables`, keyed by relative path. Each is one sample: an axis, then one column per channel."""
    first = next(iter(tables.values()))
    axis_name, *names = first.columns
    channels: dict[str, list[Curve]] = {name if len(names) > 1 else "value": [] for name in names}
    axes = []
    for path, table in tables.items():
        with prefix_errors(path):
            if len(table.columns) != len(first.columns) or not names:
                raise StudyError(
                    "invalid-sample-file",
                    t"Every file in the directory must be one sample, with an axis and the same value columns; "
                    t"got {list(table.columns)}.",
                    key="path",
                )
            reader = NumberReader(table, spec.decimal, spec.missing)
            axis_column, *value_columns = table.columns
            axis = _read_axis(axis_column, reader)
            axes.append(np.sort(axis))
            value_columns = names if {*names} == {*value_columns} else value_columns
            for curves, name in zip(channels.values(), value_columns, strict=True):
                curves.append(drop_missing_points(axes[-1], reader.require_numbers(name)[np.argsort(axis)]))

    paths = [strip_compression_suffix(path).with_suffix("") for path in tables]
    directories = [path.parts[0] if len(path.parts) > 1 else "" for path in paths]
    classes = directories if any(directories) else _infer_classes([path.name for path in paths])
    samples, grid = _make_sample_table([*map(str, paths)], classes), make_common_grid(axes)
    measured = MeasuredCurves(channels, grid, lambda row: repr(list(tables)[row]))
    pad = has_unequal_lengths(measured.curves, grid)
    samples.add_channels({name: measured.interpolate_channel(name, grid, pad=pad) for name in channels}, grid)
    samples.metadata.samples = "files"
    if not first.is_unnamed:
        samples.metadata.x_title, samples.metadata.y_title = axis_name, names[0] if len(names) == 1 else None
    samples.notes.append(make_diagnostic("sample-files", t"Read each of {len(tables):,} files as a curve."))
    if any(len(axis) != len(grid) for axis in axes):
        message = t"Their axes differ, so each was interpolated onto {len(grid):,} points."
        samples.notes.append(make_diagnostic("interpolated-axes", message))
    return samples


def get_sample_key(name: str) -> str:
    """Return `name` without directory, suffix and case, to match a sample with its file."""
    path = PurePosixPath(strip_compression_suffix(name).name)
    return (path.stem if path.suffix[1:].isalpha() else path.name).casefold()


def _make_sample_table(names: list[str], classes: list[str] | None) -> RawTable:
    columns: dict[str, Array] = {SAMPLE: np.array(names, dtype=object)}
    if classes is not None:
        columns[CLASS] = np.array(classes, dtype=object)
    table = RawTable(columns, np.array([*map(repr, names)]), unit="sample")
    table.metadata.identifiers, table.metadata.text = [SAMPLE], [SAMPLE]
    return table


def _infer_classes(names: list[str]) -> list[str] | None:
    """Return the classes in numbered `names` such as olive_1, olive_2 and rape_1, or None for other names."""
    classes = [_SERIAL_NUMBER.sub("", name) for name in names]
    is_numbered = all(label and label != name for label, name in zip(classes, names, strict=True))
    return classes if is_numbered and 2 <= len(set(classes)) <= len(names) / 3 else None


def _read_axis(name: str, reader: NumberReader) -> Floats:
    reader.table.get_required_text(name)
    axis = reader.require_numbers(name)
    if len(np.unique(axis[~np.isnan(axis)])) < max(len(axis), MIN_POINTS):
        raise StudyError("invalid-axis", t"The axis {name!r} needs at least {MIN_POINTS} values, all distinct.")
    return axis
