"""The study's constraints on splitting: groups, sites, times and predefined test rows."""

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.array_types import Bools, Ints
from foldrank.core.errors import StudyError
from foldrank.datasets.columns import get_natural_sort_key, read_sort_key
from foldrank.datasets.dataset import Dataset
from foldrank.datasets.roles import Roles
from foldrank.datasets.target import extract_pattern
from foldrank.io.numbers import MISSING, NumberReader
from foldrank.io.table import RawTable, to_text

_MAX_SUBGROUPS = 50
_IS_TEST = {"train": False, "training": False, "test": True, "testing": True}


def add_design(dataset: Dataset, reader: NumberReader, roles: Roles, spec: DatasetSpec) -> None:
    """Set the groups, subgroups, fixed split, sites and times of `dataset`."""
    dataset.subgroups = {name: _read_subgroups(reader.table, name, spec) for name in roles.subgroups}
    if roles.groups:
        dataset.groups = dataset.fold_groups = _read_groups(reader.table, roles.groups, spec)
    if name := roles.splitting.get("split"):
        dataset.fixed_test = _read_test_mask(reader.table, name)
    if name := roles.splitting.get("leave_out"):
        dataset.sites = _read_sites(reader.table, name)
    if name := roles.splitting.get("time"):
        dataset.times = pd.Index(read_sort_key(name, reader, spec.day_first).to_array())
        if (count := dataset.times.nunique()) < 3:
            message = t"Column {name!r} needs at least 3 distinct times, to train, tune and test; got {count}."
            raise StudyError("too-few-times", message, key="time")


def read_predefined_tests(table: RawTable, rows: Ints, source_row_count: int) -> list[list[Ints]]:
    """Return the test rows in the `splits` file `table`, by repeat and fold, as indices into `rows`."""
    names = {name.casefold(): name for name in table.columns}
    if names.keys() - {"repeat"} != {"fold", "row"}:
        message = t"Expected the columns repeat, fold and row; got {list(table.columns)}."
        raise StudyError("invalid-splits-columns", message, key="splits")
    columns = {key: read_sort_key(name, NumberReader(table), None).values for key, name in names.items()}
    entries = pd.DataFrame({"repeat": 0, **columns})
    if (invalid := (entries["row"] % 1 != 0) | ~entries["row"].between(0, source_row_count - 1)).any():
        raise StudyError(
            "split-row-out-of-range",
            t"Row {entries['row'][invalid].iloc[0]:g} at {table.format_location(invalid.argmax())} does not exist. "
            t"The rows of the data are numbered from 0 to {source_row_count - 1:,}.",
            key="splits",
        )
    if (is_duplicate := entries.duplicated()).any():
        message = t"The row at {table.format_location(is_duplicate.argmax())} is already in its fold."
        raise StudyError("duplicate-split-row", message, key="splits")
    tests: list[list[Ints]] = [
        [np.flatnonzero(np.isin(rows, fold["row"])) for _, fold in repeat.groupby("fold")]
        for _, repeat in entries.groupby("repeat")
    ]
    if len(counts := sorted(set(map(len, tests)))) > 1:
        message = t"Every repeat needs the same number of folds; got {counts[0]} to {counts[-1]}."
        raise StudyError("unequal-fold-counts", message, key="splits")
    return tests


def _normalise_name(text: str) -> str:
    """Remove case and whitespace, so that a typing error does not divide a subject or a site."""
    return "".join(text.casefold().split())


def _read_groups(table: RawTable, names: list[str], spec: DatasetSpec) -> Ints:
    """Return a code for each combination of values of `names`. `group_pattern` applies to the first of them."""
    groups = np.zeros(len(table), dtype=np.int64)
    for name in names:
        codes, texts = pd.factorize(table.get_required_text(name))
        if spec.group_pattern and name == names[0]:
            texts = np.array([extract_pattern(text, spec.group_pattern, "group_pattern") for text in texts])
        codes = pd.factorize(np.array([*map(_normalise_name, texts)], dtype=object))[0][codes]
        groups = pd.factorize(groups * len(table) + codes)[0]
    return groups


def _read_subgroups(table: RawTable, name: str, spec: DatasetSpec) -> pd.Categorical:
    texts = pd.Series(to_text(table.columns[name]))
    texts = texts.mask(texts.isin([*MISSING, *spec.missing]))
    if (count := texts.nunique()) > _MAX_SUBGROUPS:
        message = t"Column {name!r} has {count:,} distinct values; the limit for `subgroups` is {_MAX_SUBGROUPS}."
        raise StudyError("too-many-subgroups", message, key="subgroups")
    return pd.Categorical(texts, sorted(texts.dropna().unique(), key=get_natural_sort_key))


def _read_sites(table: RawTable, name: str) -> pd.Categorical:
    spellings: dict[str, str] = {}
    sites = [spellings.setdefault(_normalise_name(text), text) for text in table.get_required_text(name)]
    if len(spellings) < 2:
        message = t"Column {name!r} needs at least 2 distinct values; got only {sites[0]!r}."
        raise StudyError("too-few-sites", message, key="leave_out")
    return pd.Categorical(sites, sorted(spellings.values(), key=get_natural_sort_key))


def _read_test_mask(table: RawTable, name: str) -> Bools:
    texts = to_text(table.columns[name])
    is_test = [_IS_TEST.get(text.lower()) for text in texts]
    if None in is_test:
        row = is_test.index(None)
        message = t"Column {name!r} must contain train or test, but {table.format_location(row)} has {texts[row]!r}."
        raise StudyError("invalid-split-value", message, key="split")
    if len(set(is_test)) < 2:
        message = t"Column {name!r} needs both train and test rows; got only {texts[0]!r}."
        raise StudyError("one-sided-split", message, key="split")
    return np.array(is_test, dtype=bool)
