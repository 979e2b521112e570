"""Construction of a `Dataset` from a raw table and its entry in the study."""

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.array_types import Array, Ints
from foldrank.core.errors import StudyError, prefix_errors
from foldrank.core.text import format_count
from foldrank.datasets.curves.layouts import add_long_curves, add_wide_curves, report_unused_columns
from foldrank.datasets.curves.long import LongTable
from foldrank.datasets.dataset import Dataset, Features
from foldrank.datasets.design import add_design, read_predefined_tests
from foldrank.datasets.feature_table import add_feature_table, read_auxiliary_columns, read_features
from foldrank.datasets.leakage.checks import check_leakage
from foldrank.datasets.roles import Roles, assign_roles
from foldrank.datasets.target import encode_classes, read_labels, select_positive_class
from foldrank.io.numbers import NumberReader
from foldrank.io.sources.locations import get_bundled_name
from foldrank.io.table import RawTable


def build_dataset(source: RawTable, spec: DatasetSpec) -> Dataset:
    """Parse the target and the features of a table, and run the leakage checks.

    Parameters
    ----------
    source : RawTable
        The table, as `load_table` returns it.
    spec : DatasetSpec
        Its entry in the study.

    Returns
    -------
    Dataset
        The rows that have a target. Its `notes` record everything that was excluded or adapted.

    Raises
    ------
    StudyError
        If `spec` does not match the table, a value is invalid, or a feature is a copy of the target.
    """
    roles = assign_roles(source, spec)
    texts, warnings = read_labels(source, roles.target, spec)
    rows = np.flatnonzero(texts != "")
    if len(rows) == 0:
        raise StudyError("empty-target", t"The target {roles.target!r} is missing in every row.", key="target")
    table = source if len(rows) == len(source) else source.take_rows(rows)
    unlabelled_count = len(source) - len(rows)

    if long := roles.long and LongTable(table, roles.long):
        long.require_constant(roles.target, texts[rows])
        for name in [*roles.groups, *roles.splitting.values(), *roles.covariates, *roles.subgroups]:
            long.require_constant(name)
        table, rows = table.take_rows(long.first_rows), rows[long.first_rows]
    dataset = _create_dataset(table, texts[rows], rows, roles.target, spec)
    dataset.notes += source.notes
    _add_role_notes(dataset, source, roles, spec, unlabelled_count)
    dataset.warnings = [*source.warnings, *warnings]
    dataset.notes += dataset.warnings
    reader = NumberReader(table, spec.decimal, spec.missing)
    add_design(dataset, reader, roles, spec)
    if spec.splits is not None:
        if source.splits is None:
            raise StudyError("splits-without-file", "`splits` requires data that are read from a file.", key="splits")
        with prefix_errors(spec.splits):
            dataset.predefined_tests = read_predefined_tests(source.splits, rows, len(source))
    if source.tuning_split is not None:
        dataset.predefined_tuning = tuple(np.flatnonzero(np.isin(rows, part)) for part in source.tuning_split)

    if long:
        features, unused = roles.covariates, add_long_curves(dataset, long, roles, spec)
    elif spec.curves is not None or table.metadata.channels:
        features, unused = roles.covariates, add_wide_curves(dataset, reader, roles, spec)
    else:
        features, unused = roles.unassigned, []
    columns, identifiers = read_features(features, reader, roles, spec), []
    if spec.guards:
        identifiers = check_leakage(dataset, columns, read_auxiliary_columns(unused, reader, roles, spec), roles, spec)
    report_unused_columns([name for name in unused if name not in identifiers], dataset, table, roles)
    add_feature_table(dataset, columns, identifiers, roles, source, spec)
    return dataset


def _create_dataset(table: RawTable, texts: Array, rows: Ints, target: str, spec: DatasetSpec) -> Dataset:
    """Return a dataset that has classes but no features yet."""
    y, labels = encode_classes(texts, table, target, spec)
    features = Features(pd.DataFrame(index=range(len(y))))
    dataset = Dataset(spec.name, features, y, labels, rows, select_positive_class(y, labels, spec), spec.coding)
    dataset.has_text_labels = target in table.metadata.text
    declared = [label for label in table.metadata.categories.get(target, []) if label in labels]
    if len(declared) == len(labels):
        dataset.class_order = [labels.index(label) for label in declared]
    return dataset


def _add_role_notes(dataset: Dataset, source: RawTable, roles: Roles, spec: DatasetSpec, unlabelled_count: int) -> None:
    if spec.target is None and not source.metadata.targets and not get_bundled_name(spec):
        message = t"The target is {roles.target!r}, since the study names none."
        dataset.add_note("default-target", message, key="target")
    if roles.dropped:
        dataset.add_note("dropped-columns", t"Dropped as the study asks: {roles.dropped}.", key="drop")
    if roles.ignored:
        message = t"Left out, because the source does not list them as features: {roles.ignored}."
        dataset.add_note("ignored-columns", message, key="keep")
    if unlabelled_count:
        dataset.add_note("unlabelled-rows", t"Left out {format_count(unlabelled_count, 'row')} without a target.")
