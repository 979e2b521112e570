"""Parsing of the feature columns, and their assembly into `Features.table`."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from foldrank.config import limits
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.errors import Diagnostic, StudyError, collect_errors, make_diagnostic, raise_errors
from foldrank.core.text import format_count
from foldrank.datasets.columns import (
    MAX_LEVELS,
    Column,
    encode_checkbox,
    find_spelling_variants,
    is_free_text,
    pool_rare_levels,
    read_categories,
    read_column,
)
from foldrank.datasets.dataset import ColumnFormat, Dataset, Features
from foldrank.datasets.ranges import compute_ranges
from foldrank.datasets.roles import Roles
from foldrank.io.numbers import NumberReader
from foldrank.io.table import RawTable

_MAX_REPORTED_ERRORS = 10
_WEIGHT_NAME = re.compile(r"(?i)(sample|row|case)[\W_]?weights?")


def read_features(names: list[str], reader: NumberReader, roles: Roles, spec: DatasetSpec) -> dict[str, Column]:
    """Parse the columns `names`, and raise one error for all that are invalid."""
    columns = {}
    errors: list[Diagnostic] = []
    for name in names:
        with collect_errors(errors):
            columns[name] = _read_feature(name, reader, roles, spec)
    if (excess := len(errors) - _MAX_REPORTED_ERRORS) > 0:
        errors[_MAX_REPORTED_ERRORS:] = [make_diagnostic("more-errors", t"{excess:,} more columns have errors.")]
    raise_errors(errors)
    return columns


def read_auxiliary_columns(
    unused: list[str], reader: NumberReader, roles: Roles, spec: DatasetSpec
) -> dict[str, Column]:
    """Parse the columns that are not features but may identify subjects. Invalid ones are skipped."""
    names = [*unused, *roles.ignored, *roles.dropped]
    names += [roles.long.id] if roles.long else []
    names += [roles.target] if spec.label_pattern else []
    columns = {}
    for name in names:
        if name not in roles.kept and name not in reader.table.metadata.targets:
            with suppress(StudyError):
                columns[name] = _read_feature(name, reader, roles, spec)
    return columns


def add_feature_table(
    dataset: Dataset,
    columns: dict[str, Column],
    identifiers: list[str],
    roles: Roles,
    source: RawTable,
    spec: DatasetSpec,
) -> None:
    """Store `columns` as the table of `dataset`, with the schema for parsing new rows like those of `source`."""
    if not columns and not dataset.features.curves:
        notes = " ".join(map(str, dataset.notes))
        raise StudyError("no-features", t"No feature column is left. {notes}", key="keep")
    columns = {name: encode_checkbox(column) for name, column in columns.items()}
    texts = {name: column.to_array() for name, column in columns.items() if is_free_text(column)}
    for name, column in columns.items():
        if spec.guards and name not in roles.categorical and (pooled := pool_rare_levels(column)) is not column:
            columns[name] = pooled
            dataset.add_warning(
                "pooled-categories",
                t"Merged all but the {MAX_LEVELS - 1} most frequent of the {len(column.levels):,} categories of "
                t"{name!r} into one. `categorical` keeps them all.",
                key="categorical",
            )
    splitting = [*roles.groups, *roles.splitting.values()]
    schema = replace(
        dataset.features.input_schema,
        formats={name: column.format for name, column in columns.items() if column.format != ColumnFormat()},
        identifiers=[name for name in source.columns if name in identifiers or name in roles.groups],
        samples=source.metadata.samples,
        source_columns=list(source.columns),
        optional_columns=[roles.target, *(name for name in splitting if name not in columns)],
    )
    frame = pd.DataFrame({name: column.to_array() for name, column in columns.items()}, index=range(len(dataset.y)))
    dataset.features = Features(frame, dataset.features.curves, schema, texts=texts)
    if missing_count := sum(len(column.values) - len(column.observed) for column in columns.values()):
        count = format_count(missing_count, "missing value")
        dataset.add_note("missing-values", t"Imputed within each fold where a classifier needs it: {count}.")
    if len(dataset.y) * (width := dataset.count_encoded_features()) > limits.MAX_VALUES:
        raise StudyError(
            "too-many-values",
            t"{len(dataset.y):,} rows × {width:,} encoded columns exceed the limit of {limits.MAX_VALUES:,} values. "
            t"Drop the columns with the most categories, or set `coding: ordinal`.",
            key="coding",
        )
    dataset.features = replace(dataset.features, input_schema=replace(schema, ranges=compute_ranges(dataset.features)))
    declared = {*source.metadata.categories, *roles.categorical, *roles.orders}
    for name, column in columns.items():
        if name not in declared and (variants := find_spelling_variants(column.levels)):
            dataset.add_warning(
                "similar-categories",
                t"In {name!r}, these count as different categories: {variants[0]}"
                t"{', among others' * (len(variants) > 1)}. If they are the same, use one spelling.",
            )
        if column.type == "number" and column.format.merged:
            codes = list(column.format.merged)
            message = t"In the numeric column {name!r}, {codes} had to be interpreted: a word as a missing value, "
            message += t"and a limit as its number. `categorical` keeps them as text."
            dataset.add_warning("numeric-codes", message, key="categorical")
        if _WEIGHT_NAME.fullmatch(name) and name not in roles.kept:
            message = t"Used {name!r} as a feature, because row weights are not supported. `drop` or `keep` it."
            dataset.add_warning("row-weights", message, key="drop")
        if dataset.fixed_test is not None and column.type == "category":
            _warn_unseen_categories(dataset, name, column, column.values[~dataset.fixed_test])


def _read_feature(name: str, reader: NumberReader, roles: Roles, spec: DatasetSpec) -> Column:
    if name in roles.orders or name in roles.categorical or (name in roles.identifiers and name not in roles.kept):
        return read_categories(name, reader, roles.orders.get(name))
    return read_column(name, reader, spec.day_first)


def _warn_unseen_categories(dataset: Dataset, name: str, column: Column, train_values: np.ndarray) -> None:
    if (unseen := column.observed[~np.isin(column.observed, train_values)]).size:
        levels = [column.levels[int(code)] for code in np.unique(unseen)]
        rows = format_count(unseen.size, "test row has", "test rows have")
        dataset.add_warning("unseen-categories", t"In {name!r}, {rows} a category that no training row has: {levels}.")
