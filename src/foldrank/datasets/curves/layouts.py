"""Extraction of curve blocks from a table in wide or long format."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foldrank.config import limits
from foldrank.config.dataset_spec import CurvesSpec, DatasetSpec
from foldrank.core.array_types import Floats
from foldrank.core.errors import StudyError
from foldrank.core.text import format_count
from foldrank.datasets.columns import Column, is_identifier_name
from foldrank.datasets.curves.grid import (
    MeasuredCurves,
    compute_interpolation_distances,
    has_unequal_lengths,
    read_wide_curves,
    select_points,
)
from foldrank.datasets.curves.long import LongTable
from foldrank.datasets.dataset import CurveBlock, Dataset
from foldrank.datasets.leakage.column_checks import is_row_identifier
from foldrank.datasets.roles import Roles
from foldrank.io.curve_headers import parse_channel_headers, parse_header_unit
from foldrank.io.numbers import NumberReader
from foldrank.io.table import Points, RawTable


def add_long_curves(dataset: Dataset, long: LongTable, roles: Roles, spec: DatasetSpec) -> list[str]:
    """Add the curves of `long` to `dataset`, and return the unused columns that are constant within each curve."""
    assert spec.curves is not None
    table, columns = long.table, long.columns
    measured = long.read_curves(NumberReader(table, spec.decimal, spec.missing), spec.day_first)
    _add_blocks(dataset, measured, spec.curves, declared=False)
    value = columns.values[0] if len(columns.values) == 1 else None
    dataset.axis_titles = spec.curves.x_title or columns.time, spec.curves.y_title or value
    unused = [name for name in roles.unassigned if name not in roles.covariates]
    if varying := [name for name in unused if long.find_varying_rows(table.columns[name]).size]:
        message = t"Left out: {varying}. List such a column under `value` to make it another channel."
        dataset.add_note("unused-channels", message, key="curves.long.value")
    return [name for name in unused if name not in varying]


def add_wide_curves(dataset: Dataset, reader: NumberReader, roles: Roles, spec: DatasetSpec) -> list[str]:
    """Add one curve per row to `dataset`, and return the columns that are neither points nor covariates."""
    curves, metadata = spec.curves or CurvesSpec(), reader.table.metadata
    names = [name for name in roles.unassigned if name not in roles.covariates]
    available, unit = set(names), None
    channels = {
        channel: selected
        for channel, points in metadata.channels.items()
        if (selected := {name: abscissa for name, abscissa in points.items() if name in available})
    }
    if not channels:
        channels, unit = _infer_channels(names, reader, roles, dataset)
    _add_blocks(dataset, read_wide_curves(channels, reader), curves, declared=bool(metadata.channels))
    dataset.axis_titles = curves.x_title or metadata.x_title or unit, curves.y_title or metadata.y_title
    return [name for name in names if not any(name in points for points in channels.values())]


def report_unused_columns(names: list[str], dataset: Dataset, table: RawTable, roles: Roles) -> None:
    """Warn about the non-constant columns in `names`. Raise if the curve points were only inferred from headers."""
    if not (varying := [name for name in names if len(pd.unique(table.columns[name])) > 1]):
        return
    if not roles.long and not table.metadata.channels:
        raise StudyError(
            "unassigned-columns",
            t"The columns {varying} are not named like the points of the curves. "
            t"Name them under `curves: {{covariates: …}}`, `drop` or `group`.",
            key="curves.covariates",
        )
    message = t"Left out, because they are not part of the curves: {varying}. `covariates` makes them features."
    dataset.add_warning("unused-columns", message, key="curves.covariates")


def _infer_channels(
    names: list[str], reader: NumberReader, roles: Roles, dataset: Dataset
) -> tuple[dict[str, Points], str | None]:
    """Return the channels that the headers `names` describe, and the unit of their axis."""

    def is_identifier(name: str) -> bool:
        numbers, is_word = reader.read_column(name)
        return bool(is_word.all() or is_identifier_name(name) or is_row_identifier(name, Column(numbers)))

    # Without a header, an identifier column is numbered like the adjacent points.
    points = list(names)
    for end in (0, -1):
        while points and points[end] not in roles.kept and is_identifier(points[end]):
            del points[end]
    if not points:
        raise StudyError("no-curve-points", "No column contains the points of a curve.", key="curves")
    if channels := parse_channel_headers(points):
        return channels, parse_header_unit(next(iter(channels["value"]))) if len(channels) == 1 else None
    dataset.add_note("uniform-grid", "The headers contain no abscissae, so the points are treated as equally spaced.")
    return {"value": {name: float(index) for index, name in enumerate(points)}}, None


def _add_blocks(dataset: Dataset, measured: MeasuredCurves, spec: CurvesSpec, *, declared: bool) -> None:
    """Interpolate the curves. Unless the format has `declared` them, a short missing tail is filled, not padded."""
    selected = select_points(measured.grid, spec)
    grid, curves = measured.grid[selected], measured.curves
    if len(curves) * len(grid) > limits.MAX_VALUES:
        message = t"{len(curves):,} curves × {len(grid):,} points exceed the limit of {limits.MAX_VALUES:,} values."
        raise StudyError("too-many-values", message, key="curves.range")
    ends_early = any(len(times) and times[-1] < grid[-1] for times, _ in curves)
    pad = ends_early if declared else has_unequal_lengths(curves, grid)
    blocks = {name: _make_block(measured, name, grid, pad) for name in measured.channels}

    if not selected.all():
        dataset.add_note("selected-points", t"Used {len(grid):,} of the {len(selected):,} points, as the study asks.")
    lengths = np.concatenate([block.lengths for block in blocks.values()])
    if pad:
        message = t"The curves differ in length, from {lengths.min():,} to {lengths.max():,} points."
        dataset.add_note("unequal-lengths", message)
    if missing_count := int(lengths.sum()) - sum(int(np.isin(times, grid).sum()) for times, _ in curves):
        dataset.add_note(
            "interpolated-points",
            t"Interpolated {format_count(missing_count, 'missing value')} linearly within each curve, on a grid of "
            t"{len(grid):,} points. The ends are extended as constants.",
        )
    max_distance = float(compute_interpolation_distances(curves, grid, pad=pad).max())
    schema = replace(dataset.features.input_schema, padded=pad, max_interpolation_distance=max_distance)
    dataset.features = replace(dataset.features, curves=blocks, input_schema=schema)


def _make_block(measured: MeasuredCurves, channel: str, grid: Floats, pad: bool) -> CurveBlock:
    headers = measured.columns.get(channel, {})
    prefix = f"{channel} " if len(measured.channels) > 1 else ""
    columns = [headers.get(point) or f"{prefix}{point:.12g}" for point in grid.tolist()]
    descending = len(headers) > 1 and list(headers) == sorted(headers, reverse=True)
    return CurveBlock(measured.interpolate_channel(channel, grid, pad=pad), grid, columns, descending)
