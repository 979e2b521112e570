"""Greedy search for the partitions whose rows must stay in one fold."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from foldrank.core.array_types import Array, Bools, Floats, Ints
from foldrank.core.text import format_list
from foldrank.datasets.columns import Column
from foldrank.datasets.leakage import measurement, partitions
from foldrank.datasets.leakage.column_checks import MIN_VALUES, is_discrete
from foldrank.datasets.leakage.measurement import Evidence, measure_partition
from foldrank.datasets.leakage.partitions import divides_groups, encode_groups, encode_rows, merge_groups

_MIN_COHESION, _MIN_GAIN, _MIN_BLOCK_GAIN, _MIN_LOOKUP_GAIN = 0.4, 0.05, 0.1, 0.2
_MAX_MEASURED_COLUMNS = 6
_MAX_DESIGN_CELLS = 200
"""Fewer distinct rows, each repeated several times, are the cells of a designed experiment or a frequency table."""


class Grouping(NamedTuple):
    """An accepted partition: the code of its diagnostic, the groups before it, and its effect on 1-NN."""

    code: str
    previous: Ints
    groups: Ints
    evidence: Evidence


class ValueProfile(NamedTuple):
    """How the values of a column relate to the classes."""

    value_count: int
    """0 if the column cannot identify subjects."""
    is_nested: bool = False
    """Whether each value has one class."""
    is_memorised: bool = False
    """Whether rows with equal values agree in class far beyond chance."""
    is_named: bool = False
    """Whether its name suggests an identifier, or its values are numbered as P01 and P02 are."""


class DependenceSearch:
    """Accumulates groups of dependent rows. Each partition is measured given those accepted before it.

    Parameters
    ----------
    features : dict of str to Column
        The columns from which distances are computed, including the points of curves.
    y : ndarray of int
    groups : ndarray of int
        The initial group of each row.

    Attributes
    ----------
    groups : ndarray of int
        The initial groups, merged with all of `accepted`.
    accepted : dict of str to Grouping
        By description.
    subject_columns : list of str
        The columns whose values identify groups, and must therefore not be features.
    duplicates : ndarray of int, optional
        Codes of equal rows, if they are not coincidences.
    """

    def __init__(self, features: dict[str, Column], y: Ints, groups: Ints) -> None:
        self.y, self.groups = y, groups
        self.accepted: dict[str, Grouping] = {}
        self.subject_columns: list[str] = []
        self.duplicates: Ints | None = None
        self._names = np.array(list(features), dtype=object)
        self._X = np.array([column.values for column in features.values()]).T
        is_category = np.array([column.type == "category" for column in features.values()])
        self._points, self._sources, value_counts = measurement.embed_rows(self._X, is_category)
        self._is_continuous = ~is_category & (value_counts >= MIN_VALUES)
        self._is_time = np.array([column.type in ("date", "duration") for column in features.values()])
        self._row_codes = encode_rows(self._X)
        # Duplicates agree in everything, so they would be evidence for any partition.
        self._rows = np.unique(self._row_codes, return_index=True)[1]

    def group_identifier(self, name: str, column: Column) -> None:
        """Group by a known identifier without evidence, unless its groups are few or very unequal."""
        codes = encode_groups(column.values)
        merged, count = merge_groups(self.groups, codes, self.y), codes.max() + 1
        max_size = max(len(codes) * max(0.1, 2 / count), np.bincount(self.groups).max())
        if count >= MIN_VALUES and np.bincount(merged).max() <= max_size and not divides_groups(merged, codes):
            self.subject_columns.append(name)
            self._accept("grouped-by-column", f"rows with the same {name!r}", merged, self._measure(merged))

    def group_columns(self, columns: dict[str, Column], hinted: Collection[str]) -> None:
        """Group by the values of `columns`, or by their stems. The names in `hinted` suggest identifiers."""
        queries, nearest = measurement.find_pilot_neighbours(self._get_points()[self._rows], self.groups[self._rows])
        proposals = []
        for name, source in columns.items():
            for column in [source] * (name not in self.subject_columns) + list(partitions.iter_stems(source)):
                match_rate = np.mean(column.values[self._rows[queries]] == column.values[self._rows[nearest]])
                if is_discrete(column) or match_rate > _MIN_COHESION:
                    profile = self._profile_values(column, name in hinted, len(columns))
                    priority = match_rate + profile.is_memorised + profile.is_nested
                    if profile.value_count and priority > _MIN_COHESION / 2:
                        proposals.append((priority, (is_discrete(column), profile.value_count), name, column))
        proposals = sorted(proposals, key=lambda item: item[0], reverse=True)[:_MAX_MEASURED_COLUMNS]
        # Fine partitions go first, so that a subject is known before its age or its town is measured.
        for _, _, name, column in sorted(proposals, key=lambda item: item[1], reverse=True):
            key = repr(name) if column is columns[name] else f"stem of {name!r}, such as {column.levels[0]!r}"
            self._try_column(name, column, name in hinted, len(columns), f"rows with the same {key}")

    def _try_column(self, name: str, column: Column, is_hinted: bool, column_count: int, description: str) -> None:
        """Accept the values of `column`, which is the feature `name` or its stem, if they identify subjects."""
        count, is_nested, is_memorised, is_named = self._profile_values(column, is_hinted, column_count)
        merged = merge_groups(self.groups, codes := encode_groups(column.values), self.y, max_confined=0.7)
        points, could_be_category = self._get_points(self._names != name), count**2 < len(self._rows) and not is_hinted
        # A frequent value that makes up a whole class cannot be held out. It may just define that class.
        if could_be_category and is_nested and divides_groups(merged, codes):
            is_nested = is_memorised = False
        if could_be_category and not is_named:
            sources = self._sources[self._select_coordinates(self._names != name)]
            points = measurement.remove_defining_coordinates(points, sources, merged)
        evidence = self._measure(merged, points, 0 if is_memorised or is_nested else _MIN_COHESION)
        is_dependent = evidence.cohesion > _MIN_COHESION and evidence.has_gain(_MIN_GAIN)
        is_dependent = is_dependent and (is_hinted or not _is_measurement(column, points, merged))
        if is_memorised or is_dependent or (is_nested and evidence.cohesion > _MIN_COHESION / 4):
            self.subject_columns += [name] * (is_discrete(column) and bool(merged.max() < self.groups.max()))
            self._accept("grouped-by-column", description, merged, evidence)

    def group_duplicates(self, has_subjects: bool) -> None:
        """Group equal rows. If `has_subjects`, those in different groups are coincidences unless they raise 1-NN."""
        sizes, row_count = np.bincount(self._row_codes), len(self.y)
        if sizes.max() == 1:
            return
        is_isolated, has_spike = partitions.describe_duplicates(self._X[self._rows], sizes)
        # A row that makes up much of the table, such as all zeros, is a common case and not a copy.
        codes = encode_groups(np.where((sizes > max(20, row_count / 10))[self._row_codes], np.nan, self._row_codes))
        merged = merge_groups(self.groups, codes, self.y)
        evidence = measure_partition(self._get_points(), self.y, self.groups, merged, 0)
        # Where rows repeat by chance, similar rows predict the class nearly as well as equal ones.
        is_memorised = evidence.has_gain(max(_MIN_GAIN, 2 * (evidence.grouped_score - 1 / (self.y.max() + 1))), 2)
        is_suspect = is_isolated or ((has_spike or is_memorised) and len(sizes) > min(row_count / 4, _MAX_DESIGN_CELLS))
        is_cheap = not has_subjects and (is_isolated or (has_spike and len(sizes) > 0.95 * row_count))
        if is_cheap or (is_suspect and evidence.has_gain(_MIN_GAIN / 2, 3 if has_subjects else 2)):
            self.duplicates = codes
            self._accept("grouped-duplicates", "duplicate rows", merged, evidence)

    def group_neighbours(self, orders: dict[str, Ints]) -> None:
        """Group similar rows without an identifier: those adjacent in one of `orders`, or else tight clusters."""
        initial, clusters = self.groups, partitions.find_clusters(self._get_points(self._is_continuous), self.y)
        has_replicates = clusters and np.mean(np.bincount(clusters[0])[clusters[0]] > 1) > 0.9
        for name, order in orders.items():
            if self.groups is initial and not has_replicates:
                self._group_blocks(order, name)
        for codes in clusters if self.groups is initial else ():
            evidence = self._measure(merged := merge_groups(self.groups, codes, self.y, max_confined=0.3))
            # Once replicates are established, their clusters are extended without further evidence.
            if self.groups is not initial or evidence.has_gain(*(0, 1) if has_replicates else (_MIN_GAIN / 2, 2)):
                self._accept("grouped-clusters", "near-duplicate rows", merged, evidence)

    def _group_blocks(self, order: Ints, order_name: str) -> None:
        """Group the rows that are adjacent in `order`: by recording, or else in contiguous blocks."""
        X, y, shuffled = np.nan_to_num(self._X[order]), self.y[order], np.random.default_rng(0).permutation(len(order))
        steps = np.diff(X, axis=0)
        change_rates = np.mean(steps != 0, axis=0)
        is_sort_key = self._is_continuous & _is_monotonic(steps[np.diff(y) == 0])
        is_sort_key &= is_sort_key.sum() <= max(2, self._is_continuous.sum() / 2)  # otherwise they are decaying signals
        is_signal = self._is_continuous & ~is_sort_key & (change_rates > 0.25)
        points = self._get_points(is_signal & (is_signal.sum() > 1))
        is_piecewise_constant = change_rates < np.minimum(np.mean(X[shuffled] != X, axis=0), 0.5) / 4
        if points.size and is_piecewise_constant.sum() > 1:
            codes = encode_rows(self._X[:, is_piecewise_constant])
            profile = self._profile_values(Column(codes.astype(float), "category"), False, 1)
            if profile.is_nested and profile.is_memorised:
                description = f"runs of rows with the same {format_list(self._names[is_piecewise_constant].tolist())}"
                self._try_lookup("grouped-recordings", description, codes, is_piecewise_constant)
        if is_sort_key.any():
            # Sorting by a feature makes adjacent rows similar in everything that correlates with it.
            keys = self._get_points(is_sort_key)
            points = points - keys @ np.linalg.lstsq(keys, points)[0]
        serial_fraction = measurement.measure_autocorrelation(points[order], y)
        is_serial = serial_fraction >= 0.1
        has_long_runs = np.mean(np.diff(y) != 0) < np.mean(y != y[shuffled]) / 2
        has_runs = has_long_runs and not partitions.is_sorted_by_class(y)
        label = "grouped-blocks", f"contiguous blocks of rows in {order_name}"
        # A date or an evenly spaced number lets a classifier look up the class of adjacent rows.
        is_clock = is_sort_key & (self._is_time | (steps.std(axis=0) < 0.1 * np.abs(steps.mean(axis=0))))
        first_rows = np.unique(self.groups, return_index=True)[1][self.groups]
        # Each boundary leaks within the run that it cuts, so few runs allow few blocks.
        for block_count in (5,) if is_serial and np.count_nonzero(np.diff(y)) < 10 else (10, 5):
            blocks = partitions.make_blocks(points, self.y, order, block_count)[first_rows]
            merged = merge_groups(self.groups, blocks, self.y, max_confined=0.3)
            evidence = self._measure(merged, points, 0 if is_serial else _MIN_COHESION)
            has_leak = evidence.has_gain(_MIN_BLOCK_GAIN) and (is_serial or evidence.cohesion > _MIN_COHESION)
            # Autocorrelation in both the features and the classes leaks, even if 1-NN cannot exploit it.
            if has_leak or (is_serial and has_runs) or (serial_fraction > 0.6 and has_long_runs):
                self._accept(*label, merged, evidence)
            elif has_runs:
                self._try_lookup(*label, blocks, is_clock)
            if label[1] in self.accepted:
                break

    def _try_lookup(self, code: str, description: str, codes: Ints, selected: Bools) -> None:
        """Accept `codes` if the `selected` columns, such as a date, let 1-NN look up the class in its own group."""
        merged = merge_groups(self.groups, codes, self.y, max_confined=0.3)
        if (evidence := self._measure(merged, self._get_points(selected))).has_gain(_MIN_LOOKUP_GAIN):
            evidence = replace(evidence, grouped_score=max(evidence.grouped_score, self._measure(merged).grouped_score))
        if evidence.has_gain(_MIN_LOOKUP_GAIN):
            self._accept(code, description, merged, evidence)

    def _profile_values(self, column: Column, is_hinted: bool, column_count: int) -> ValueProfile:
        """Relate the values of `column` to the classes. `column_count` columns are tested in all."""
        rows, count = self._rows, len(np.unique(column.observed))
        is_named = is_hinted or len({re.sub(r"\d+", "0", level) for level in column.levels[:MIN_VALUES]}) == 1
        is_eligible = count >= (partitions.MIN_GROUPS if is_named else MIN_VALUES)
        if count < max(partitions.MIN_GROUPS, 1.2 * (self.y.max() + 1)) or not is_discrete(column):
            return ValueProfile(count * is_eligible)
        is_numeric = column.type == "number" and not is_hinted
        agreement, p = measurement.measure_agreement(column.values[rows], self.y[rows], self.groups[rows], is_numeric)
        # A number that fills much of the table in scattered rows is a rating or a count, not a subject.
        if is_numeric and _is_dominated(encode_groups(column.values)) and np.mean(np.diff(column.values) != 0) > 0.1:
            return ValueProfile(0)
        # An ordinary category with many rows per value can be a strong feature.
        min_agreement = 0.8 if count**2 < len(rows) and not is_hinted else 0.6 if is_numeric else 0.35
        is_memorised = is_eligible and agreement > min_agreement and p < 0.001 / column_count
        is_nested = agreement > 0.98 and 2 * count <= len(rows)
        return ValueProfile(count * (is_eligible or is_nested), bool(is_nested), bool(is_memorised), is_named)

    def _select_coordinates(self, selected: Bools | bool) -> Bools:
        """Return a mask of the coordinates of the `selected` features, other than `subject_columns`."""
        return (selected & ~np.isin(self._names, self.subject_columns))[self._sources]

    def _get_points(self, selected: Bools | bool = True) -> Array:
        is_used = self._select_coordinates(selected)
        return self._points if is_used.all() else self._points[:, is_used]

    def _measure(self, merged: Ints, points: Array | None = None, min_cohesion: float = 0) -> Evidence:
        rows, points = self._rows, self._get_points() if points is None else points
        return measure_partition(points[rows], self.y[rows], self.groups[rows], merged[rows], min_cohesion)

    def _accept(self, code: str, description: str, merged: Ints, evidence: Evidence) -> None:
        if merged.max() < self.groups.max():
            # A partition that coarsens one of the same type is reported with it.
            first = self.accepted.get(description, Grouping(code, self.groups, merged, evidence))
            evidence = replace(first.evidence, grouped_score=evidence.grouped_score)
            self.groups, self.accepted[description] = merged, Grouping(code, first.previous, merged, evidence)


def _is_measurement(column: Column, points: Array, groups: Ints) -> bool:
    """Return whether one value dominates `column`, or rows with similar numbers in it are neighbours too."""
    ranks = rankdata(np.nan_to_num(column.values))
    queries, nearest = measurement.find_pilot_neighbours(points, groups)
    is_smooth = column.type != "category" and np.mean((ranks[queries] - ranks[nearest]) ** 2) < ranks.var()
    return bool(is_smooth or _is_dominated(groups))


def _is_dominated(groups: Ints) -> bool:
    """Return whether one of `groups` has over a fifth of the rows, and over twice the average size."""
    return bool(np.bincount(groups).max() > len(groups) * max(0.2, 2 / (groups.max() + 1)))


def _is_monotonic(steps: Floats) -> Bools:
    """Return, for each column, whether 90% of its non-zero `steps` have the same sign."""
    increases, decreases = np.count_nonzero(steps > 0, axis=0), np.count_nonzero(steps < 0, axis=0)
    return np.maximum(increases, decreases) >= 0.9 * (increases + decreases)
