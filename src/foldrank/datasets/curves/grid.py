"""Interpolation of curves onto a common grid. A curve never depends on the values of another."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from foldrank.config.dataset_spec import CurvesSpec
from foldrank.core.array_types import Bools, Floats
from foldrank.core.errors import StudyError
from foldrank.io.numbers import NumberReader
from foldrank.io.table import MIN_POINTS, Points

_MAX_UNION_POINTS = 200
_MAX_MISSING_TAIL_FRACTION = 0.1

type Curve = tuple[Floats, Floats]
"""Ascending abscissae, and the values observed at them."""


@dataclass(frozen=True)
class MeasuredCurves:
    """Curves before interpolation."""

    channels: dict[str, list[Curve]]
    grid: Floats
    describe_curve: Callable[[int], str]
    """Returns the name of a curve for messages."""
    columns: dict[str, dict[float, str]] = field(default_factory=dict)
    """For each channel, the source column of each abscissa, in file order."""

    @property
    def curves(self) -> list[Curve]:
        """The curves of all channels."""
        return [curve for curves in self.channels.values() for curve in curves]

    def interpolate_channel(self, channel: str, grid: Floats, *, pad: bool) -> Floats:
        """Interpolate linearly onto `grid`. The ends are extended as constants, or with NaN on the right if `pad`."""
        values = np.empty((len(self.channels[channel]), len(grid)))
        for row, (times, observed) in enumerate(self.channels[channel]):
            count = len(times)
            if pad and count:
                count = min(count, int(np.count_nonzero(grid <= times[-1])))
            if count < 2:
                message = t"A curve needs at least 2 values, but {self.describe_curve(row)} has {count}."
                raise StudyError("curve-too-short", message)
            values[row] = np.interp(grid, times, observed, right=np.nan if pad else None)
        return values


def read_wide_curves(channels: dict[str, Points], reader: NumberReader) -> MeasuredCurves:
    """Read one curve per row and channel from the columns that `channels` maps to abscissae."""
    curves, columns = {}, {}
    for channel, points in channels.items():
        names = sorted(points, key=points.__getitem__)
        times = np.array([points[name] for name in names])
        values = np.column_stack([reader.require_numbers(name) for name in names])
        curves[channel] = [drop_missing_points(times, row) for row in values]
        columns[channel] = {time: name for name, time in points.items()}
    grid = np.unique([time for points in channels.values() for time in points.values()])
    return MeasuredCurves(curves, grid, lambda row: f"the curve on {reader.table.format_location(row)}", columns)


def drop_missing_points(times: Floats, values: Floats) -> Curve:
    """Return `times` and `values` without the points at which `values` is NaN."""
    is_observed = ~np.isnan(values)
    return (times, values) if is_observed.all() else (times[is_observed], values[is_observed])


def make_common_grid(abscissae: list[Floats]) -> Floats:
    """Return the union of `abscissae`, or a uniform grid if the union is much larger than any one of them."""
    grid, max_length = np.unique(np.concatenate(abscissae)), max(map(len, abscissae))
    if len(grid) > max(2 * max_length, _MAX_UNION_POINTS):
        return np.linspace(grid[0], grid[-1], max(max_length, _MAX_UNION_POINTS // 2))
    return grid


def has_unequal_lengths(curves: list[Curve], grid: Floats) -> bool:
    """Return whether one of `curves` ends too early on `grid` for its tail to count as missing values."""
    first_end = min((times[-1] for times, _ in curves if len(times)), default=np.inf)
    return bool(np.count_nonzero(grid > first_end) > max(1, _MAX_MISSING_TAIL_FRACTION * len(grid)))


def compute_interpolation_distances(curves: list[Curve], grid: Floats, *, pad: bool) -> Floats:
    """Return each curve's maximum distance, in steps, from a point of `grid` to a measured point."""
    steps = np.arange(len(grid), dtype=float)
    distances = np.zeros(len(curves))
    for row, (times, _) in enumerate(curves):
        indices = np.interp(times, grid, steps)
        distances[row] = max(indices[0], np.diff(indices).max(initial=0) / 2, 0 if pad else steps[-1] - indices[-1])
    return distances


def select_points(grid: Floats, spec: CurvesSpec) -> Bools:
    """Return a mask of the points of `grid` in `spec.range` and not in `spec.exclude`. Intervals are closed."""
    selected = _mask_intervals(grid, spec.range, "curves.range") | (not spec.range)
    selected &= ~_mask_intervals(grid, spec.exclude, "curves.exclude")
    if selected.sum() < MIN_POINTS:
        message = t"Curves need at least {MIN_POINTS} points; got {selected.sum()}."
        raise StudyError("too-few-points", message, key="curves")
    return selected


def _mask_intervals(grid: Floats, intervals: list[tuple[float, float]], key: str) -> Bools:
    mask = np.zeros(len(grid), dtype=bool)
    for low, high in map(sorted, intervals):
        if not (inside := (low <= grid) & (grid <= high)).any():
            message = t"No point lies from {low:g} to {high:g}; the curves run from {grid[0]:g} to {grid[-1]:g}."
            raise StudyError("empty-range", message, key=key)
        mask |= inside
    return mask
