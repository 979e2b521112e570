"""Checks on single columns: identifiers, and columns that reveal the target."""

import numpy as np
import pandas as pd

from foldrank.core.array_types import Floats, Ints
from foldrank.datasets.columns import Column, is_identifier_name

MIN_VALUES = 10
_MIN_CODE_DIGITS = 6
_MAX_COMPARED_COLUMNS = 100
_MIN_EXPECTED_REPEATS = 7  # the probability of observing none is then about 0.001


def is_discrete(column: Column) -> bool:
    """Return whether `column` contains unordered categories or integers, as an identifier would."""
    return not column.ordered and column.type in ("category", "number") and not (column.observed % 1).any()


def is_row_identifier(name: str, column: Column) -> bool:
    """Return whether `column` is a row counter, or has a different code or text in most rows."""
    values = column.observed
    if not is_discrete(column) or len(distinct := np.unique(values)) < MIN_VALUES:
        return False
    is_mostly_distinct = 2 * len(distinct) >= len(values)
    if column.type == "category":
        return is_mostly_distinct and len(distinct) > MIN_VALUES
    is_year = distinct[0] >= 1800 and distinct[-1] <= 2100
    if (is_mostly_distinct and is_identifier_name(name)) or (not is_year and _is_counter(values, distinct)):
        return True
    if distinct[0] < 1 or len(distinct) < 0.9 * len(values) or np.mean(values % 10 == 0) >= 0.5:
        return False
    # Long unrounded codes have one length or one leading digit, or were issued roughly in sequence.
    lengths = np.log10(values).astype(int) + 1
    leading = (values // 10.0 ** (lengths - 1)).astype(int)
    is_uniform = max(np.bincount(lengths).max(), np.bincount(leading).max()) >= 0.9 * len(values)
    return bool((is_uniform or 0.75 <= np.mean(np.diff(values) >= 0) < 0.98) and np.median(lengths) >= _MIN_CODE_DIGITS)


def is_correlated_number(column: Column, others: list[Column], y: Ints) -> bool:
    """Return whether `column` is unsorted and correlates with one of `others` within the classes.

    Ranks and large amounts look like codes, but a code is unrelated to the measurements.
    """
    steps = np.diff(column.observed)
    if column.type != "number" or not others or max(np.mean(steps > 0), np.mean(steps < 0)) > 0.98:
        return False
    rows = slice(None, None, max(1, len(y) // 1000))
    frame = pd.DataFrame(np.column_stack([item.values[rows] for item in (column, *others[:_MAX_COMPARED_COLUMNS])]))
    ranks = frame.groupby(y[rows]).rank(pct=True).fillna(0.5).to_numpy() - 0.5
    products, norms = ranks[:, 0] @ ranks[:, 1:], np.linalg.norm(ranks, axis=0)
    return bool((abs(products) > max(0.5, 3.5 / len(ranks) ** 0.5) * norms[0] * norms[1:]).any())


def is_serial_number(column: Column, y: Ints) -> bool:
    """Return whether `column` contains strictly monotonic integers while the rows are sorted by class."""
    steps = np.diff(column.values)
    if len(steps) < MIN_VALUES or not ((steps > 0).all() or (steps < 0).all()) or not is_discrete(column):
        return False
    return bool(np.count_nonzero(np.diff(y)) <= y.max() + 0.05 * len(y) * _compute_impurity(y))


def is_target_copy(values: Floats, y: Ints) -> bool:
    """Return whether `values`, observed in at least half of the rows, map one-to-one to the classes."""
    is_observed = ~np.isnan(values)
    codes, distinct = pd.factorize(values[is_observed])
    class_count = np.count_nonzero(np.bincount(y[is_observed]))
    if not 1 < len(distinct) == class_count or 2 * len(codes) < len(y):
        return False
    return len(np.unique(codes * (y.max() + 1) + y[is_observed])) == class_count


def has_revealing_missingness(values: Floats, y: Ints) -> bool:
    """Return whether `values` are observed in one class only, or their missingness and `y` predict each other."""
    is_observed = ~np.isnan(values)
    observed, missing = y[is_observed], y[~is_observed]
    if min(len(observed), len(missing)) < MIN_VALUES:
        return False
    if not np.ptp(observed) and np.mean(y == observed[0]) ** len(observed) < 1e-6:
        return True
    residuals = is_observed - (np.bincount(y, is_observed) / np.bincount(y))[y]
    impurity = sum(len(part) * _compute_impurity(part) for part in (observed, missing)) / len(y)
    return bool(residuals.var() <= 0.15 * is_observed.var() and impurity <= 0.75 * _compute_impurity(y))


def is_separating(column: Column, y: Ints) -> bool:
    """Return whether each category of `column` has one class, or the classes' ranges of it do not overlap."""
    is_observed = ~np.isnan(column.values)
    values, y = column.values[is_observed], y[is_observed]
    if len(y) < max(3 * MIN_VALUES, len(is_observed) / 2) or not np.ptp(y):
        return False
    order = np.argsort(values)
    changes, ties = np.diff(y[order]) != 0, np.diff(values[order]) == 0
    is_informative = ties.mean() > 0.5 if column.type == "category" else changes.sum() < len(np.unique(y))
    return bool(is_informative and not (changes & ties).any())


def _compute_impurity(y: Ints) -> float:
    """Return the Gini impurity: the probability that two random rows differ in class."""
    return float(1 - np.sum((np.bincount(y) / len(y)) ** 2))


def _is_counter(values: Floats, distinct: Floats) -> bool:
    """Return whether `values` advance by a constant step, or repeat far less often than measurements would."""
    if np.ptp(distinct) > 2**53:
        return False
    step, steps = np.gcd.reduce(np.diff(distinct).astype(np.int64)), np.diff(values)
    if len(distinct) == len(values) == np.ptp(values) + 1:
        return True
    if max(np.mean(steps == step), np.mean(steps == -step)) >= 0.9:
        # A counter may restart, but so do the day of the month and the minute of the hour.
        return len(distinct) >= min(0.9 * len(values), max(61, len(values) / 5))
    window, ordered = min(20, len(values) - 1), np.sort(values) / step
    density = window / np.maximum(ordered[window:] - ordered[:-window], 1)
    expected = len(values) * np.mean(1 + np.expm1(-density) / density)
    return bool(expected >= _MIN_EXPECTED_REPEATS and len(values) - len(distinct) <= expected / 10)
