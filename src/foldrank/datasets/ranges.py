"""The range of each training feature, and warnings about new values far outside it."""

import numpy as np
import pandas as pd

from foldrank.core.array_types import Floats
from foldrank.core.errors import Diagnostic, make_diagnostic
from foldrank.core.text import format_count
from foldrank.datasets.dataset import Features

_TAIL_SIZE = 10
_COLUMNS_PER_OUTLIER = 1000
_MAX_WARNINGS = 5


def compute_ranges(features: Features) -> Floats:
    """Return four rows: the minimum and maximum of each column, and the bounds of plausible new values.

    The points of one channel of curves share a range.
    """
    # Each further multiple of an exponential tail's length divides the probability of a new value by a similar
    # factor, so the logarithm keeps false alarms rare as the number of columns grows.
    factor, ranges = 4 + np.log(features.matrix.shape[1]), []
    for block in features.curves.values():
        extremes = np.r_[np.fmin.reduce(block.values, axis=1), np.fmax.reduce(block.values, axis=1)]
        ranges += [_compute_range(extremes, factor)] * len(block.grid)
    return np.array(ranges + [_compute_range(column, factor) for column in features.matrix.T[len(ranges) :]]).T


def check_ranges(X: Floats, training: Features) -> list[Diagnostic]:
    """Return a warning for each column or channel in which the new rows `X` are far outside the range of `training`."""
    if (ranges := training.input_schema.ranges) is None:
        return []
    low, high, lower_bound, upper_bound = ranges
    names = np.array([*(name for name, block in training.curves.items() for _ in block.grid), *training.table.columns])
    is_outside = ((lower_bound > X) | (upper_bound < X)) & ~np.isin(names, list(training.levels))
    # Among thousands of columns, such as genes, a few isolated values are outside in any sample.
    tolerance = len(names) // _COLUMNS_PER_OUTLIER
    is_outside &= np.logical_or.outer(is_outside.sum(axis=1) > tolerance, is_outside.sum(axis=0) > tolerance)
    affected, warnings = list(dict.fromkeys(names[is_outside.any(axis=0)].tolist())), []
    for name in affected[:_MAX_WARNINGS]:
        rows, columns = np.nonzero(is_outside & (names == name))
        dtype_code = training.table[name].dtype.kind if name in training.table else "f"
        start, end, example = (_format_value(values[columns[0]], dtype_code) for values in (low, high, X[rows[0]]))
        message = (
            t"In {name!r}, {format_count(len(set(rows)), 'row has', 'rows have')} a value far outside the training "
            t"range of {start} to {end}, such as {example}. Predictions for such rows are unreliable."
        )
        warnings.append(make_diagnostic("outside-training-range", message))
    if others := affected[_MAX_WARNINGS:]:
        warnings.append(make_diagnostic("outside-training-range", t"Such values are also in {others}."))
    return warnings


def _compute_range(column: Floats, factor: float) -> Floats:
    """Set each bound beyond the extreme by half the range, or by `factor` tail lengths or mean gaps if that is more."""
    if len(values := np.unique(column[~np.isnan(column)])) < 2:
        return np.full(4, np.nan)  # no classifier can use a constant column
    ends, depth = values[[0, -1]], min(_TAIL_SIZE, len(values) // 4)
    tails = np.maximum(abs(ends - values[[depth, -1 - depth]]), np.ptp(ends) / (len(values) - 1))
    return np.r_[ends, ends + [-1, 1] * np.maximum(factor * tails, np.ptp(ends) / 2)]


def _format_value(value: float, dtype_code: str) -> str:
    if dtype_code == "M":
        return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00")
    return str(pd.Timedelta(seconds=value)) if dtype_code == "m" else f"{value:.7g}"
