"""The leakage checks of a dataset, and their diagnostics."""

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import NESTED, DatasetSpec
from foldrank.core.array_types import Bools, Ints
from foldrank.core.errors import StudyError
from foldrank.datasets.columns import Column, is_identifier_name
from foldrank.datasets.dataset import Dataset
from foldrank.datasets.leakage import column_checks
from foldrank.datasets.leakage.column_checks import is_row_identifier, is_serial_number
from foldrank.datasets.leakage.dependence import DependenceSearch, Grouping
from foldrank.datasets.roles import Roles

_EDGE_COLUMNS = 25


def check_leakage(
    dataset: Dataset, features: dict[str, Column], auxiliary: dict[str, Column], roles: Roles, spec: DatasetSpec
) -> list[str]:
    """Exclude the columns that leak the target, and find the rows that must stay in one fold.

    Parameters
    ----------
    dataset : Dataset
        Receives `fold_groups`, `duplicates` and a diagnostic for each decision.
    features : dict of str to Column
        The table's features. Excluded columns are removed in place.
    auxiliary : dict of str to Column
        Columns that are not features, but may identify subjects.
    roles : Roles
    spec : DatasetSpec

    Returns
    -------
    list of str
        The columns that identify rows or subjects.

    Raises
    ------
    StudyError
        If a feature is a copy of the target.
    """
    y, checked = dataset.y, {name: column for name, column in features.items() if name not in roles.kept}
    curves = dataset.features.curves.values()
    points = {name: Column(x) for block in curves for name, x in zip(block.columns, block.values.T, strict=True)}

    def exclude_columns(names: list[str], code: str, reason: str, *, warn: bool = True) -> None:
        if names := [name for name in dict.fromkeys(names) if name in checked and name in features]:
            for name in names:
                del features[name]
            message = t"Left out {names}: {reason}. `keep` makes such a column a feature."
            dataset.add_note(code, message, key="keep", warn=warn)

    # One value and missing values count as two.
    constants = [name for name, column in checked.items() if len(np.unique(column.values)) == 1]
    exclude_columns(constants, "constant-columns", "empty or constant", warn=False)
    columns = {name: column for name, column in (checked | auxiliary).items() if name not in constants}
    hinted = [name for name in columns if name in roles.identifiers or is_identifier_name(name)]
    counters = {name for name, item in columns.items() if is_row_identifier(name, item)}
    others = [item for name, item in checked.items() if name not in counters and item.type == "number"]
    counters -= {name for name in counters - {*hinted} if column_checks.is_correlated_number(columns[name], others, y)}
    counters |= {name for name, item in columns.items() if is_serial_number(item, y)}
    identifiers = [name for name in columns if name in roles.identifiers or name in counters]
    # A number may be a measurement after all, whereas a unique text is never a useful feature.
    numbers = [name for name in identifiers if columns[name].type == "number" and name not in hinted]
    exclude_columns(numbers, "identifier-columns", "a row counter or serial number")
    exclude_columns(identifiers, "identifier-columns", "an identifier or free text", warn=False)
    remaining = {name: column for name, column in (features | points).items() if name not in roles.kept}
    if copies := [name for name, column in remaining.items() if column_checks.is_target_copy(column.values, y)]:
        message = t"The target {roles.target!r} is copied in {copies}. Name such a column under `drop`, "
        raise StudyError("target-copy", message + t"or under `keep` if it is known before the class.", key="drop")
    revealing = [name for name, column in checked.items() if column_checks.has_revealing_missingness(column.values, y)]
    exclude_columns(revealing, "revealing-missingness", "whether it has a value reveals the class")

    if features or points:
        search = DependenceSearch(points | features, y, np.arange(len(y)) if dataset.groups is None else dataset.groups)
        columns = {name: column for name, column in columns.items() if name not in revealing}
        for name, column in columns.items():
            is_named = name in hinted or (name in identifiers and column.type == "category")
            if is_named and column_checks.is_discrete(column) and name not in roles.dropped and dataset.groups is None:
                search.group_identifier(name, column)
        # Under `time`, a subject's past is valid training data.
        if dataset.times is None:
            # In a wide table, a numeric identifier is among the first or last columns.
            inner = {name for name in [*columns][_EDGE_COLUMNS:-_EDGE_COLUMNS] if not columns[name].levels} - {*hinted}
            search.group_columns({name: column for name, column in columns.items() if name not in inner}, hinted)
        exclude_columns(search.subject_columns, "subject-columns", "it identifies subjects or batches")
        identifiers += search.subject_columns
        if spec.protocol == NESTED:
            _group_rows(dataset, search, features | auxiliary)
    if separating := [name for name in features if name in checked and column_checks.is_separating(checked[name], y)]:
        message = t"The classes do not overlap in {separating}. `drop` any that the target was derived from."
        # This is expected by chance among thousands of genes.
        dataset.add_note("separating-columns", message, key="drop", warn=len(features) < len(y))
    return identifiers


def _group_rows(dataset: Dataset, search: DependenceSearch, columns: dict[str, Column]) -> None:
    """Try the partitions that need no identifier, and record all accepted ones in `dataset`."""
    has_subjects = bool(np.mean(np.bincount(search.groups)[search.groups] > 1) > 0.5)
    search.group_duplicates(has_subjects)
    dataset.duplicates = search.duplicates
    if dataset.times is not None:
        return
    dates = {name: column.values for name, column in columns.items() if column.type == "date"}
    sorting = [name for name, values in dates.items() if (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()]
    names = [*sorting, *dates]
    orders: dict[str, Ints] = {f"the order of {name!r}": dates[name].argsort(kind="stable") for name in names[:2]}
    orders |= {} if sorting else {"file order": np.arange(len(dataset.y))}
    if not has_subjects:
        search.group_neighbours(orders if dataset.groups is None and dataset.sites is None else {})
    if search.accepted:
        dataset.fold_groups = search.groups
    for description, grouping in search.accepted.items():
        _report_grouping(dataset, description, grouping, names)
    if sorting and _get_fixed_parts(dataset) is None:
        message = t"The rows are sorted by {sorting[0]!r}. To test on later rows only, name it as `time`."
        dataset.add_note("sorted-by-date", message, key="time")


def _report_grouping(dataset: Dataset, description: str, grouping: Grouping, dates: list[str]) -> None:
    code, previous, groups, evidence = grouping
    is_grouped = np.bincount(groups)[groups] > np.bincount(previous)[previous]
    message = t"{description} ({is_grouped.sum():,} rows). "
    same_class_count = pd.Index(groups * len(groups) + dataset.y).duplicated(keep=False)[is_grouped].sum()
    if code == "grouped-duplicates" and same_class_count < is_grouped.sum():
        message += t"{same_class_count:,} of them also have the same class. "
    if evidence.has_gain(0.01, 0):
        message += t"1-NN scores {evidence.shuffled_score:.0%} with shuffled folds and "
        message += t"{evidence.grouped_score:.0%} with these. "
    if (parts := _get_fixed_parts(dataset)) is not None:
        divided_fraction = np.mean(pd.Series(parts).groupby(groups).transform("nunique") > 1)
        # Duplicates are purged from the training rows, and one block always straddles the end of a training file.
        if warn := divided_fraction > {"grouped-duplicates": 1, "grouped-blocks": 0.5}.get(code, 0):
            remedy = "Cross-validation would not." if dataset.sites is None else "`group` holds them out too."
            message += t"The study's split divides such groups, which can inflate its scores. {remedy}"
        dataset.add_note(code, t"Grouped in the tuning splits: " + message, key="guards", warn=bool(warn))
    elif code == "grouped-blocks" and dates:
        message += t"To test on later rows only, name {dates[0]!r} as `time`."
        dataset.add_warning(code, t"Grouped to prevent leakage: " + message, key="time")
    else:
        message += t"`guards: false` turns this off."
        dataset.add_note(
            code, t"Grouped to prevent leakage: " + message, key="guards", warn=bool(is_grouped.mean() > 0.02)
        )


def _get_fixed_parts(dataset: Dataset) -> Ints | Bools | None:
    """Return each row's part of the split that the study defines, or None if the folds are drawn freely."""
    if dataset.predefined_tests is not None:
        return np.isin(np.arange(len(dataset.y)), dataset.predefined_tests[0][0])
    return dataset.fixed_test if dataset.sites is None else dataset.sites.codes
