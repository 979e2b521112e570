"""The in-memory dataset: a typed table, blocks of curves, class labels and splitting constraints."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from foldrank.core.array_types import Bools, Floats, Ints
from foldrank.core.errors import Diagnostic, Message, make_diagnostic


@dataclass(frozen=True)
class CurveBlock:
    """One channel of curves on a common grid.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_points)
        A curve has no interior missing values. One that ends early is padded with NaN.
    grid : ndarray of shape (n_points,)
        Ascending abscissae.
    columns : list of str
        The source's name for each point.
    descending : bool
        Whether the source lists the points in descending order.
    """

    values: Floats
    grid: Floats
    columns: list[str]
    descending: bool = False

    @property
    def lengths(self) -> Ints:
        """The number of points of each curve, without padding."""
        return np.count_nonzero(~np.isnan(self.values), axis=1)


@dataclass(frozen=True)
class ColumnFormat:
    """Parsing decisions for one column that could not be inferred again from a few new rows."""

    day_first: bool | None = None
    central_year: int | None = None
    """A two-digit year takes the century that is nearest to it."""
    minutes_first: bool = False
    unit: str | None = None
    merged: dict[str, str] = field(default_factory=dict)
    """Maps a text to the category or number that replaces it. An empty replacement is a missing value."""


@dataclass(frozen=True)
class InputSchema:
    """How the training data were parsed, so that new rows are parsed identically."""

    formats: dict[str, ColumnFormat] = field(default_factory=dict)
    identifiers: list[str] = field(default_factory=list)
    source_columns: list[str] = field(default_factory=list)
    optional_columns: list[str] = field(default_factory=list)
    """Source columns that new rows may omit: the target, then the columns that define the splits."""
    samples: str = "rows"
    """See `SourceMetadata.samples`."""
    padded: bool = False
    """Whether the curves differ in length."""
    max_interpolation_distance: float = 0.0
    """The maximum distance, in grid steps, from a grid point to a measured point of any curve."""
    ranges: Floats | None = field(default=None, compare=False)
    """The result of `compute_ranges`."""


@dataclass(frozen=True)
class Features:
    """The predictors of every row.

    Attributes
    ----------
    table : DataFrame
        Float, categorical, date and duration columns, with their missing values. A categorical column is
        ordered only if its order was declared.
    curves : dict of str to CurveBlock
        One block per channel.
    input_schema : InputSchema
        How the source was parsed.
    extreme_columns : tuple of int
        Indices of the columns of `matrix` that contain a value such as 1e30.
    texts : dict of str to Categorical
        The columns of `table` that hold free text, without the merging of rare categories.
    """

    table: pd.DataFrame
    curves: dict[str, CurveBlock] = field(default_factory=dict)
    input_schema: InputSchema = field(default_factory=InputSchema)
    extreme_columns: tuple[int, ...] = ()
    texts: dict[str, pd.Categorical] = field(default_factory=dict)

    @cached_property
    def matrix(self) -> Floats:
        """The curve blocks, then the table. Categories become codes, times seconds, and missing values NaN."""
        is_float = (self.table.dtypes == "float64").to_numpy()
        table = np.empty(self.table.shape)
        table[:, is_float] = self.table.loc[:, is_float]
        for index in np.flatnonzero(~is_float).tolist():
            table[:, index] = _to_floats(self.table.iloc[:, index])
        return np.hstack([*(block.values for block in self.curves.values()), table])

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        """The categories of each categorical column."""
        dtypes = self.table.dtypes.items()
        return {str(name): list(dtype.categories) for name, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}

    @property
    def columns(self) -> list[str]:
        """The name of each column of `matrix`."""
        return [*(name for block in self.curves.values() for name in block.columns), *self.table.columns]

    @property
    def grid(self) -> Floats | None:
        """The abscissae of the curves, or None without curves."""
        return next((block.grid for block in self.curves.values()), None)

    def take_rows(self, rows: Ints) -> Features:
        """Return the features of the row indices `rows`."""
        curves = {name: replace(block, values=block.values[rows]) for name, block in self.curves.items()}
        texts = {name: values[rows] for name, values in self.texts.items()}
        return replace(self, table=self.table.iloc[rows].reset_index(drop=True), curves=curves, texts=texts)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle without the cached matrix."""
        return Features, (self.table, self.curves, self.input_schema, self.extreme_columns, self.texts)


@dataclass
class Dataset:
    """Features, classes and the constraints on how the rows may be split.

    Attributes
    ----------
    name : str
    features : Features
    y : ndarray of int
        Indices into `labels`.
    labels : list of str
    rows : ndarray of int
        Index of each row in the source table.
    positive : int
        Index of the positive class, if there are two classes.
    coding : {"one-hot", "ordinal"}
        Encoding of the categorical columns without a declared order.
    groups : ndarray of int, optional
        Codes of the study's `group`.
    fold_groups : ndarray of int, optional
        Codes of the rows that must be in the same fold: `groups`, merged with those of the leakage checks.
    duplicates : ndarray of int, optional
        Codes of equal rows, unless they are coincidences. A duplicate of a test row is not used for training.
    fixed_test : ndarray of bool, optional
        Mask of the test rows of a fixed split.
    class_order : list of int, optional
        The classes in the order that the source declares.
    predefined_tests : list of list of ndarray, optional
        The test rows of the study's `splits`, by repeat and fold.
    predefined_tuning : tuple of ndarray, optional
        The training and test rows of a suite's published tuning split.
    sites : Categorical, optional
        Values of the study's `leave_out`.
    times : Index, optional
        Values of the study's `time`: numbers, dates or durations.
    subgroups : dict of str to Categorical
        Text of each column of the study's `subgroups`, with the categories in natural order.
    has_text_labels : bool
        Whether the source declares that the target is text, even if it looks like numbers.
    axis_titles : tuple of str or None
        Titles of the curves' abscissae and values.
    notes : list of Diagnostic
        What was excluded or adapted, and why.
    warnings : list of Diagnostic
        The notes that can affect a score. They are shown next to the ranking.
    """

    name: str
    features: Features
    y: Ints
    labels: list[str]
    rows: Ints
    positive: int = 1
    coding: str = "one-hot"
    groups: Ints | None = None
    fold_groups: Ints | None = None
    duplicates: Ints | None = None
    fixed_test: Bools | None = None
    class_order: list[int] | None = None
    predefined_tests: list[list[Ints]] | None = None
    predefined_tuning: tuple[Ints, ...] | None = None
    sites: pd.Categorical | None = None
    times: pd.Index | None = None
    subgroups: dict[str, pd.Categorical] = field(default_factory=dict)
    has_text_labels: bool = False
    axis_titles: tuple[str | None, str | None] = (None, None)
    notes: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    def add_note(self, code: str, message: Message, *, key: str | None = None, warn: bool = False) -> None:
        """Append a diagnostic to `notes`, and to `warnings` if `warn` is true."""
        self.notes.append(make_diagnostic(code, message, key=key))
        if warn:
            self.warnings.append(self.notes[-1])

    def add_warning(self, code: str, message: Message, *, key: str | None = None) -> None:
        """Append a diagnostic to both `notes` and `warnings`."""
        self.add_note(code, message, key=key, warn=True)

    def get_encodings(self) -> list[str]:
        """Return `number`, `ordered`, `ordinal` or `one-hot` for each column of the table."""
        return [
            ("ordered" if dtype.ordered else self.coding) if isinstance(dtype, pd.CategoricalDtype) else "number"
            for dtype in self.features.table.dtypes
        ]

    def count_encoded_features(self) -> int:
        """Return the number of columns after encoding. A fold without some category has fewer."""
        features = self.features
        pairs = zip(features.table.columns, self.get_encodings(), strict=True)
        counts = [len(features.levels[name]) if coding == "one-hot" else 1 for name, coding in pairs]
        point_count = sum(len(block.grid) for block in features.curves.values())
        return point_count + sum(count if count > 2 else 1 for count in counts)


def _to_floats(column: pd.Series) -> Floats:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.isna(), np.nan, column.cat.codes)
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    return column.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
