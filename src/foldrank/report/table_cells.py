"""Constructors of the columns of a `Table`.

Each takes `values` of any shape, and returns their cells in row-major order. Its `attributes` are those of `TableCell`,
and `missing`, the text that replaces NaN. Each attribute has one item for every value, or a single one for all.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import batched

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from foldrank.metrics.formatting import ScoreScale, format_fixed
from foldrank.report.blocks import Columns, TableCell
from foldrank.report.formatting import format_p_value, format_significant

MISSING_TEXT = "–"


def from_values(values: ArrayLike, formatter: Callable[[float], str], **attributes: ArrayLike) -> list[TableCell]:
    """Format `values` with `formatter`. NaN gets a muted placeholder."""
    numbers, attributes = np.asarray(values, dtype=float).ravel().tolist(), {"missing": MISSING_TEXT} | attributes
    items = [np.broadcast_to(np.asarray(item, dtype=object).ravel(), len(numbers)) for item in attributes.values()]
    cells, names = [], list(attributes)[1:]
    for value, missing, *others in zip(numbers, *items, strict=True):
        if math.isnan(value):
            cells.append(TableCell(missing, value, muted=True))
        else:
            cells.append(TableCell(formatter(value), value, **dict(zip(names, others, strict=True))))
    return cells


def from_numbers(values: ArrayLike, decimals: int = 0, **attributes: ArrayLike) -> list[TableCell]:
    """Format `values` with a fixed number of `decimals`."""
    return from_values(values, partial(format_fixed, decimals=decimals), **attributes)


def from_counts(values: ArrayLike, **attributes: ArrayLike) -> list[TableCell]:
    """Format the integers `values`, with zeros muted."""
    return from_numbers(values, 0, muted=np.asarray(values) == 0, **attributes)


def from_scores(values: ArrayLike, scale: ScoreScale, **attributes: ArrayLike) -> list[TableCell]:
    """Format the scores `values` on `scale`."""
    return from_numbers(np.asarray(values, dtype=float) * scale.factor, scale.decimals, **attributes)


def from_best_scores(values: ArrayLike, scale: ScoreScale, axis: int = -1, **attributes: ArrayLike) -> list[TableCell]:
    """Format the scores `values` on `scale`, with the best along `axis` in bold."""
    signed = scale.sign * np.asarray(values, dtype=float)
    is_best = np.isclose(signed, np.fmax.reduce(signed, axis, keepdims=True), rtol=1e-12, atol=0)
    return from_scores(values, scale, bold=is_best, **attributes)


def from_differences(values: ArrayLike, scale: ScoreScale, **attributes: ArrayLike) -> list[TableCell]:
    """Format the differences of scores `values` on `scale`, with their signs."""
    formatter = partial(format_fixed, decimals=scale.decimals, signed=True)
    return from_values(np.asarray(values, dtype=float) * scale.factor, formatter, **attributes)


def from_estimates(rows: pd.DataFrame, scale: ScoreScale, *, signed: bool = False) -> list[TableCell]:
    """Format the first column of `rows`. Each further pair of columns has the bounds of an interval to show below."""
    cells = from_differences(rows, scale) if signed else from_scores(rows, scale)
    for cell, *bounds in batched(cells, rows.shape[1], strict=True):
        intervals = batched((bound.text for bound in bounds if bound.text != MISSING_TEXT), 2, strict=True)
        cell.below = "\n".join(map(" to ".join, intervals))
    return cells[:: rows.shape[1]]


def from_seconds(values: ArrayLike, **attributes: ArrayLike) -> list[TableCell]:
    """Format the times `values` with three significant digits."""
    return from_values(values, format_significant, **attributes)


def from_p_values(values: ArrayLike, **attributes: ArrayLike) -> list[TableCell]:
    """Format `values` without rounding them across the significance level."""
    return from_values(values, format_p_value, **attributes)


def from_flags(flags: Iterable[bool], negative: str) -> list[TableCell]:
    """Return "yes" for each of `flags` that is true, and the muted text `negative` for the others."""
    return [TableCell("yes" if flag else negative, muted=not flag) for flag in flags]


def from_classifiers(names: Iterable[str]) -> list[TableCell]:
    """Return a cell with a marker for each of `names`."""
    return [TableCell(name, is_classifier=True) for name in names]


def from_wins(rows: pd.DataFrame) -> Columns:
    """Return the columns of the `wins`, `ties` and `losses` in `rows`."""
    return {name.capitalize(): rows[name] for name in ("wins", "ties", "losses")}


def to_grid(headings: Iterable[str], cells: list[TableCell], *, are_classifiers: bool = True) -> Columns:
    """Distribute `cells`, which are in row-major order, over columns with `headings`."""
    header = [TableCell(heading, is_classifier=are_classifiers) for heading in headings]
    return {heading: cells[index :: len(header)] for index, heading in enumerate(header)}
