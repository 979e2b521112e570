"""Loading of a dataset's data, test, label and split files into one raw table."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import DatasetSpec, ReadOptions
from foldrank.core.array_types import Ints
from foldrank.core.errors import StudyError, make_diagnostic, prefix_errors
from foldrank.datasets.curves import samples
from foldrank.io.numbers import NumberReader
from foldrank.io.readers import read_table
from foldrank.io.sources.bundled import read_source
from foldrank.io.sources.locations import get_auxiliary_files
from foldrank.io.sources.suites import match_layout
from foldrank.io.table import RawTable, to_text

_SPLIT_COLUMN = "train or test file"


def load_table(files: list[Path], spec: DatasetSpec) -> tuple[RawTable, DatasetSpec]:
    """Read all the files of a dataset.

    Parameters
    ----------
    files : list of Path
        The result of `list_input_files`: the data files, followed by the auxiliary files.
    spec : DatasetSpec
        The dataset's entry in the study.

    Returns
    -------
    table : RawTable
        One row per sample, or per measurement for curves in long format.
    spec : DatasetSpec
        With `test_path`, a copy whose `split` names the added column that marks the test rows.
    """
    if spec.suite:
        return _load_suite_table(files, spec)
    keys = list(get_auxiliary_files(spec))
    data_files = files[: len(files) - len(keys)]
    auxiliary = dict(zip(keys, files[len(data_files) :], strict=True))
    table = _read_samples(data_files, spec, read_source)
    if path := auxiliary.get("test_path"):
        # A short test file has too few rows for header detection.
        test_spec = spec.model_copy(update={"header": False}) if table.is_unnamed else spec
        table = _concatenate_tables(table, _read_samples([path], test_spec, read_table))
        spec = spec.model_copy(update={"split": _SPLIT_COLUMN})
    if path := auxiliary.get("labels_path"):
        with prefix_errors(path.name):
            table = _join_labels(table, read_table(path, ReadOptions()))
    if path := auxiliary.get("splits"):
        table.splits = _read_file(path, ReadOptions(header=True))
    return table, spec


def _load_suite_table(files: list[Path], spec: DatasetSpec) -> tuple[RawTable, DatasetSpec]:
    match = match_layout(spec.suite, files) if spec.suite else None
    assert match is not None
    layout, paths = match
    table, *tests = (_read_samples([paths[key]], spec, read_table) for key in ("data", "test") if key in paths)
    if spec.audits:
        table.tuning_split = _read_index_lines(paths["tuning"], len(table))[0]
    if layout.standardise:
        for part in (table, *tests):
            _standardise_features(part, spec)
        message = "Training and test files were standardised separately. Published scores may reflect unequal scales."
        table.warnings.append(make_diagnostic("standardised-files", message))
    if tests:
        table = _concatenate_tables(table, tests[0])
        # The added column must not shift a `target` that counts from the end.
        target = spec.target - 1 if isinstance(spec.target, int) and spec.target < 0 else spec.target
        return table, spec.model_copy(update={"split": _SPLIT_COLUMN, "target": target})
    if spec.resamples:
        raise StudyError("conflicting-keys", "`resamples` requires a training file and a test file.", key="resamples")
    if path := paths.get("holdouts"):
        holdouts = [test for _, test in _read_index_lines(path, len(table))]
        repeats = np.repeat(np.arange(len(holdouts)), list(map(len, holdouts)))
        columns = {"repeat": repeats, "fold": 0 * repeats, "row": np.concatenate(holdouts)}
        table.splits = RawTable(columns, 2 * repeats + 2)
        spec = spec.model_copy(update={"splits": path.name})
    return table, spec


def _read_index_lines(path: Path, row_count: int) -> list[tuple[Ints, Ints]]:
    """Read splits from lines of row indices, alternately training and test rows, that partition `row_count` rows."""
    with suppress(ValueError):
        lines = [np.array(line.split(), dtype=int) for line in path.read_text("utf-8").splitlines() if line.strip()]
        splits = list(zip(lines[::2], lines[1::2], strict=True))
        if splits and all(np.array_equal(np.sort(np.concatenate(split)), np.arange(row_count)) for split in splits):
            return splits
    message = t"{path.name}: expected pairs of lines that partition the row indices 0 to {row_count - 1:,}."
    raise StudyError("invalid-splits", message, key="path")


def _standardise_features(table: RawTable, spec: DatasetSpec) -> None:
    reader, target = NumberReader(table), table.find_column(-1 if spec.target is None else spec.target, "target")
    for name in table.columns.keys() - {target}:
        values = reader.require_numbers(name)
        # The sample standard deviation leaves a file unchanged that R's `scale` has standardised.
        is_constant = np.nanmin(values) == np.nanmax(values)
        table.columns[name] = 0 * values if is_constant else (values - np.nanmean(values)) / np.nanstd(values, ddof=1)


def _read_samples(files: list[Path], spec: DatasetSpec, read_file: Callable[[Path, DatasetSpec], RawTable]) -> RawTable:
    """Read one file with `read_file`, or the files of a directory, into a table with one row per sample."""
    if len(files) > 1:
        directory = os.path.commonpath(files)
        tables = {path.relative_to(directory).as_posix(): _read_file(path, spec) for path in files}
        return samples.convert_sample_files(tables, spec)
    with prefix_errors(files[0].name):
        table = read_file(files[0], spec)
        return samples.convert_sample_columns(table, spec) if samples.has_samples_in_columns(table, spec) else table


def _read_file(path: Path, options: ReadOptions) -> RawTable:
    with prefix_errors(path.name):
        return read_table(path, options)


def _concatenate_tables(train: RawTable, test: RawTable) -> RawTable:
    train_channels, test_channels = train.metadata.channels, test.metadata.channels
    if train_channels.keys() != test_channels.keys():
        message = t"The training file has {len(train_channels)} channels, and the test file {len(test_channels)}."
        raise StudyError("channel-mismatch", message, key="test_path")
    # The maximum curve length may differ between the files.
    channels = {name: points | test_channels[name] for name, points in train_channels.items()}
    unmatched = (train.columns.keys() ^ test.columns.keys()).difference(*channels.values())
    if unmatched and not train.metadata.sparse:
        message = t"Only one of the training and test files has {sorted(unmatched)}."
        raise StudyError("column-mismatch", message, key="test_path")
    columns, fill_value = {}, 0.0 if train.metadata.sparse else np.nan
    for name in train.columns | test.columns:
        parts = [table.columns.get(name, np.full(len(table), fill_value)) for table in (train, test)]
        columns[name] = np.concatenate([*map(to_text, parts)] if any(part.dtype == object for part in parts) else parts)
    columns[_SPLIT_COLUMN] = np.repeat(np.array(["train", "test"], dtype=object), [len(train), len(test)])
    lines = np.array([*map(str, train.lines), *(f"{line} of the test file" for line in test.lines)])
    metadata = replace(train.metadata, channels=channels)
    return replace(train, columns=columns, lines=lines, metadata=metadata, warnings=train.warnings + test.warnings)


def _join_labels(table: RawTable, labels: RawTable) -> RawTable:
    """Add the columns of `labels`, matched by its first column, or by row order if that is its only column."""
    key, *names = labels.columns
    if names:
        rows = _match_rows(table, labels, key)
    elif len(labels) == len(table):
        rows, names = np.arange(len(table)), [key]
    else:
        raise StudyError(
            "label-count-mismatch",
            t"Got {len(labels):,} labels for {len(table):,} rows. To match them by name instead of by order, "
            t"put the sample names in the first column.",
            key="labels_path",
        )
    added = {f"label {name}" if labels.is_unnamed else name: name for name in names}
    # The label file overrides a class that was inferred from the sample names.
    inferred = samples.CLASS if table.metadata.samples != "rows" else None
    columns = {name: values for name, values in table.columns.items() if name != inferred}
    if duplicates := [name for name in added if name in columns]:
        message = t"The data also have the columns {duplicates}. Keep each column in one file only."
        raise StudyError("duplicate-columns", message, key="labels_path")
    columns |= {new: np.append(to_text(labels.columns[old]), "")[rows] for new, old in added.items()}
    return replace(table, columns=columns, metadata=replace(table.metadata, targets=[]))


def _match_rows(table: RawTable, labels: RawTable, key: str) -> Ints:
    """Return the index in `labels` of each row of `table`, or −1 if it is not listed."""
    name = key if key in table.columns and not labels.is_unnamed else next(iter(table.columns))
    names, listed = pd.Index(to_text(table.columns[name])), pd.Index(labels.get_required_text(key))
    if not names.isin(listed).any():
        if not table.is_unnamed and 3 * listed.isin(table.columns).sum() > min(len(listed), len(table.columns)):
            message = t"The samples, such as {listed[0]!r}, are the data's column names. Set `samples: columns`."
            raise StudyError("samples-in-columns", message, key="samples")
        names, listed = names.map(samples.get_sample_key), listed.map(samples.get_sample_key)
    if (is_duplicate := listed.duplicated()).any():
        location = labels.format_location(is_duplicate.argmax())
        message = t"The sample {listed[is_duplicate][0]!r} is listed again at {location}."
        raise StudyError("duplicate-sample", message, key="labels_path")
    rows = listed.get_indexer(names)
    if (rows < 0).all():
        raise StudyError(
            "unmatched-samples",
            t"The first column must name the samples, but none of its values, such as {listed[0]!r}, is in the "
            t"data's column {name!r}, which has values such as {names[0]!r}.",
            key="labels_path",
        )
    if unlisted := list(names[rows < 0].unique()):
        message = t"The label file does not list {unlisted}."
        table.notes.append(make_diagnostic("unlisted-samples", message, key="labels_path"))
    return rows
