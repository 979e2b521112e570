"""The raw table that every reader returns, before column types are inferred."""

import unicodedata
from collections import Counter
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from foldrank.config import limits
from foldrank.core.array_types import Array, Bools, Floats, Ints
from foldrank.core.errors import Diagnostic, StudyError
from foldrank.core.text import format_suggestion

MIN_POINTS = 4
"""The minimum number of points of a curve."""

type Points = dict[str, float]
"""The abscissa of each column of one channel."""


@dataclass
class SourceMetadata:
    """Column roles and types that a file format or repository declares, as opposed to inferred ones."""

    targets: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    """The levels of each categorical column. The list is empty if the source does not enumerate them."""
    ordered: list[str] = field(default_factory=list)
    channels: dict[str, Points] = field(default_factory=dict)
    x_title: str | None = None
    y_title: str | None = None
    samples: str = "rows"
    """The original layout of the samples: `rows`, `columns` or `files`."""
    sparse: bool = False
    """Whether the format omits zeros, so that a feature that the table lacks is zero."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Alternative column names that a study may use, each with the column that it refers to."""


@dataclass
class RawTable:
    """The columns of a file, with the source location of each row.

    Attributes
    ----------
    columns : dict of str to ndarray
        Numeric arrays where the format has numeric types. Otherwise object arrays of stripped strings, with ""
        for a missing value. Dates are strings.
    lines : ndarray
        The location of each row in its file.
    unit : str
        What `lines` counts, such as "line" or "row".
    metadata : SourceMetadata
        What the source declares about the columns.
    notes : list of Diagnostic
        Decisions that the reader made.
    splits : RawTable, optional
        The content of the study's `splits` file.
    tuning_split : tuple of ndarray, optional
        The training and test rows of a suite's published tuning split.
    warnings : list of Diagnostic
        Findings that can affect the scores. They are not repeated in `notes`.
    empty_lines : list of int
        The locations of the records without any value that were skipped between the header and the last row.
    """

    columns: dict[str, Array]
    lines: Array
    unit: str = "line"
    metadata: SourceMetadata = field(default_factory=SourceMetadata)
    notes: list[Diagnostic] = field(default_factory=list)
    splits: RawTable | None = None
    tuning_split: tuple[Ints, Ints] | None = None
    warnings: list[Diagnostic] = field(default_factory=list)
    empty_lines: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_unnamed(self) -> bool:
        """Whether the columns are named by their indices, as in a file without a header."""
        return list(self.columns) == list(map(str, range(len(self.columns))))

    def format_location(self, row: int | np.integer) -> str:
        """Return the location of index `row` in the file, such as "line 7"."""
        return f"{self.unit} {self.lines[row]}"

    def take_rows(self, rows: Ints | Bools) -> Self:
        """Return a table with the rows that the indices or mask `rows` select."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def find_column(self, column: str | int, key: str) -> str:
        """Resolve the name, alias or index `column` to a column name. Errors refer to the study key `key`."""
        names = list(self.columns)
        if isinstance(column, str):
            candidates = self.metadata.aliases | {name: name for name in names}
            matches = {name for alias, name in candidates.items() if _normalize_name(alias) == _normalize_name(column)}
            if column in candidates or len(matches) == 1:
                return candidates.get(column) or matches.pop()
            advice = format_suggestion(column, candidates)
            raise StudyError("unknown-column", t"`{key}` names {column!r}, which is not a column. {advice}", key=key)
        name = names[column] if -len(names) <= column < len(names) else None
        if str(column) in names and name not in (None, str(column)) and key != "target":
            message = t'In `{key}`, an unquoted number is an index. For the column named {column}, write "{column}".'
            raise StudyError("ambiguous-column", message, key=key)
        if name is None and str(column) not in names:
            message = t"`{key}` has the index {column}, but column indices range from 0 to {len(names) - 1}."
            raise StudyError("unknown-column", message, key=key)
        return name or str(column)

    def get_required_text(self, name: str) -> Array:
        """Return column `name` as strings, and raise if a value is missing."""
        texts = to_text(self.columns[name])
        if (texts == "").any():
            location = self.format_location(np.argmax(texts == ""))
            raise StudyError("missing-value", t"Column {name!r} has no value at {location}.")
        return texts

    def add_channels(self, channels: dict[str, Floats], grid: Array | None = None) -> None:
        """Append `channels`, each of shape (rows, points), as columns. The default `grid` is 1, 2, 3 and so on."""
        for channel, values in channels.items():
            abscissae = np.arange(1.0, values.shape[1] + 1) if grid is None else np.asarray(grid, dtype=float)
            prefix = f"{channel} " if len(channels) > 1 else ""
            names = [prefix + format_value(point) for point in abscissae]
            self.columns = name_columns([*self.columns, *names], [*self.columns.values(), *values.T])
            self.metadata.channels[channel] = dict(zip(names, abscissae.tolist(), strict=True))


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def check_value_count(row_count: int, column_count: int) -> None:
    """Raise if a table of `row_count` × `column_count` values exceeds `limits.MAX_VALUES`."""
    if row_count * column_count > limits.MAX_VALUES:
        raise StudyError(
            "too-many-values",
            t"{row_count:,} rows × {column_count:,} columns exceed the limit of {limits.MAX_VALUES:,} values.",
        )


def name_columns[T](names: list[str], columns: list[T], repeated_names: str = "refuse") -> dict[str, T]:
    """Pair `names` with `columns`. An empty name is replaced by the column's index."""
    prefix = "column " if any(names) else ""  # a bare number would be parsed as the abscissa of a curve
    names = [name or f"{prefix}{index}" for index, name in enumerate(names)]
    if repeated_names == "number":
        names = deduplicate_names(names)
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise StudyError(
            "duplicate-columns",
            t"Duplicate column names: {duplicates}. Rename the columns, or set `repeated_names: number`.",
            key="repeated_names",
        )
    return dict(zip(names, columns, strict=True))


def deduplicate_names(names: list[str]) -> list[str]:
    """Number the repetitions in `names`: a second `size` becomes `size (2)`."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return unique_names


def format_value(value: object) -> str:
    """Return a cell's `value` as stripped text: "" if it is missing, and without the `.0` of an integer."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        value = value.decode()
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value).strip()


def to_text(values: Array) -> Array:
    """Return the column `values` as an object array of strings."""
    if values.dtype == object:
        return values
    unique_values, codes = np.unique(values, return_inverse=True)
    return np.array([format_value(value) for value in unique_values], dtype=object)[codes]


def pad_curves(curves: Sequence[Sized]) -> Floats:
    """Stack `curves` of unequal lengths as rows, padded with NaN at the end."""
    values = np.full((len(curves), max(map(len, curves))), np.nan)
    for row, curve in zip(values, curves, strict=True):
        row[: len(curve)] = curve
    return values


def build_channels(rows: Sequence[Floats | list[Floats]]) -> dict[str, Floats]:
    """Convert `rows`, each with one curve per channel, to a padded array per numbered channel."""
    channels = [pad_curves(curves) for curves in zip(*rows, strict=True)]
    return {f"channel {number}" if len(channels) > 1 else "value": values for number, values in enumerate(channels, 1)}


def make_empty_table(row_count: int) -> RawTable:
    """Return a table with `row_count` rows and no columns."""
    return RawTable({}, np.arange(1, row_count + 1), unit="row")


def convert_frame(frame: pd.DataFrame, repeated_names: str = "refuse") -> RawTable:
    """Convert `frame` to a raw table. A column whose cells are sequences of numbers becomes a channel of curves."""
    names = [format_value(name) for name in frame.columns]
    table, channels = make_empty_table(len(frame)), {}
    for name, column in name_columns(names, [column for _, column in frame.items()], repeated_names).items():
        if (curves := _extract_curves(column)) is not None:
            channels[name] = curves
            continue
        table.columns[name] = values = _convert_series(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            table.metadata.categories[name] = [format_value(level) for level in column.dtype.categories]
            table.metadata.ordered += [name] if column.dtype.ordered else []
        elif pd.api.types.infer_dtype(column) == "string" or has_large_integer_ids(values):
            table.metadata.text.append(name)
    table.add_channels(channels)
    return table


def convert_curves(values: Floats, grid: Array, labels: Array) -> RawTable:
    """Return a table of the curves `values`, of shape (rows, points), with `labels` as the target `class`."""
    table = make_empty_table(len(values))
    table.add_channels({"value": np.asarray(values, dtype=float)}, grid)
    table.columns["class"] = _convert_series(pd.Series(labels))
    table.metadata.targets = ["class"]
    return table


def _extract_curves(column: pd.Series) -> Floats | None:
    first_cell = next(iter(column.dropna()), None) if column.dtype.kind == "O" else None
    if not isinstance(first_cell, list | tuple | np.ndarray | pd.Series):
        return None
    try:
        return pad_curves([np.asarray(cell, dtype=float) if np.ndim(cell) else [] for cell in column])
    except TypeError, ValueError:
        return None  # lists of strings are read as text


def _convert_series(column: pd.Series) -> Array:
    is_integer = column.dtype.kind in "iu"
    if column.dtype.kind == "f" or (is_integer and not (column.astype(float).abs() >= 2**53).any()):
        if is_integer and not column.hasnans:
            return column.to_numpy(dtype=np.int64)
        return column.to_numpy(float, na_value=np.nan)
    # Larger integers become text, because a float would round them.
    return np.array([format_value(value) for value in column], dtype=object)


def has_large_integer_ids(values: Array) -> bool:
    """Return whether the column `values` holds integers, as text, that conversion to floats would merge."""
    if values.dtype != object or not any(len(text) > 15 and text[1:].isdecimal() for text in values[:200]):
        return False
    texts = set(values) - {""}
    return all(text.removeprefix("-").isdecimal() for text in texts) and len(set(map(float, texts))) < len(texts)
