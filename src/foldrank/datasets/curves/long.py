"""Curves in long format, with one row per measurement."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import LongFormat
from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.errors import StudyError
from foldrank.datasets.columns import read_sort_key
from foldrank.datasets.curves.grid import Curve, MeasuredCurves, drop_missing_points, make_common_grid
from foldrank.io.numbers import NumberReader
from foldrank.io.table import RawTable, to_text


@dataclass(frozen=True)
class LongColumns:
    """The columns of a `LongFormat`, resolved to names."""

    id: str
    time: str
    values: list[str]
    channel: str | None

    @classmethod
    def from_spec(cls, table: RawTable, spec: LongFormat) -> Self:
        """Resolve the columns of `spec` in `table`."""
        find = partial(table.find_column, key="curves.long")
        channel = None if spec.channel is None else find(spec.channel)
        return cls(find(spec.id), find(spec.time), [*map(find, spec.value)], channel)

    @property
    def names(self) -> list[str]:
        return [self.id, self.time, *self.values, *filter(None, [self.channel])]


class LongTable:
    """A table in long format. Curves are numbered in the order in which their ids first appear."""

    def __init__(self, table: RawTable, columns: LongColumns) -> None:
        self.table, self.columns = table, columns
        self.codes, self.ids = pd.factorize(table.get_required_text(columns.id))
        self.first_rows: Ints = np.unique(self.codes, return_index=True)[1]

    def find_varying_rows(self, values: Array) -> Ints:
        """Return the rows at which `values` differs from the first row of the same curve."""
        value_codes = pd.factorize(values)[0]
        return np.flatnonzero(value_codes != value_codes[self.first_rows][self.codes])

    def require_constant(self, name: str, values: Array | None = None) -> None:
        """Raise unless column `name`, or `values` derived from it, is constant within each curve."""
        values = to_text(self.table.columns[name]) if values is None else values
        if (varying := self.find_varying_rows(values)).size:
            row, curve = varying[0], self.codes[varying[0]]
            first = self.first_rows[curve]
            raise StudyError(
                "varies-within-curve",
                t"Column {name!r} changes within the curve {self.ids[curve]!r}: {values[first]!r} on "
                t"{self.table.format_location(first)}, {values[row]!r} on {self.table.format_location(row)}. "
                t"Each curve needs a single value of it, and a unique id.",
                key="curves.long.id",
            )

    def read_curves(self, reader: NumberReader, day_first: bool | None) -> MeasuredCurves:
        """Return one channel per value column and per value of the channel column."""
        columns, table = self.columns, self.table
        times = read_sort_key(columns.time, reader, day_first).values
        labels = table.get_required_text(columns.channel) if columns.channel else np.full(len(table), "", dtype=object)
        channels = {}
        for name in columns.values:
            values = reader.require_numbers(name)
            for label in pd.unique(labels):
                title = f"{label} {name}".strip() if len(columns.values) > 1 else label or "value"
                channels[title] = self._read_channel(np.flatnonzero(labels == label), times, values)
        grid = make_common_grid([np.unique(times[rows]) for rows in self._split_by_curve(np.argsort(self.codes))])
        return MeasuredCurves(channels, grid, lambda row: f"the curve {self.ids[row]!r}")

    def _read_channel(self, rows: Ints, times: Floats, values: Floats) -> list[Curve]:
        rows = rows[np.lexsort((times[rows], self.codes[rows]))]
        if (duplicates := np.flatnonzero((np.diff(self.codes[rows]) == 0) & (np.diff(times[rows]) == 0))).size:
            first, second = rows[duplicates[0]], rows[duplicates[0] + 1]
            raise StudyError(
                "duplicate-time",
                t"The curve {self.ids[self.codes[first]]!r} has two values at time {times[first]:g}, on "
                t"{self.table.format_location(first)} and {self.table.format_location(second)}. "
                t"Each curve needs a unique id, and several channels need a `channel` column.",
                key="curves.long",
            )
        return [drop_missing_points(times[part], values[part]) for part in self._split_by_curve(rows)]

    def _split_by_curve(self, rows: Ints) -> list[Ints]:
        """Split `rows`, which must be sorted by curve, into one array per curve."""
        return np.split(rows, np.searchsorted(self.codes[rows], np.arange(1, len(self.ids))))
