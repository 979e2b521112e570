"""Reading of a bundled dataset, or of upstream's copy of it, with the same column names, roles and types."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from string.templatelib import Template

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import NESTED, DatasetSpec, ReadOptions
from foldrank.core.array_types import Array
from foldrank.core.errors import make_diagnostic
from foldrank.io.checksum import hash_rows
from foldrank.io.numbers import NumberReader
from foldrank.io.readers import read_table
from foldrank.io.sources.catalogue import BundledDataset, find_bundled_dataset
from foldrank.io.table import RawTable, name_columns


def read_source(path: Path, spec: DatasetSpec) -> RawTable:
    """Read the data file of a dataset.

    A bundled copy gets the column roles, types and names that its upstream source declares. Upstream's copy of a
    bundled dataset is aligned with the bundled one, and its `warnings` say where the two differ.

    Parameters
    ----------
    path : Path
        The file, as located by `get_local_path`.
    spec : DatasetSpec

    Returns
    -------
    RawTable
    """
    dataset = find_bundled_dataset(*spec.source)
    if dataset is None or dataset.source is None:
        return read_table(path, spec)
    table = bundled = _read_bundled_copy(dataset, spec)
    if path != dataset.path:
        table = _align_columns(read_table(path), bundled)
        for code, difference in _iter_differences(table, bundled):
            table.warnings.append(make_diagnostic(code, t"Upstream's copy " + difference))
        message = t"Used upstream's copy ({dataset.upstream})"
        message += t"." if table.warnings else t", which equals the bundled one."
        table.notes.append(make_diagnostic("upstream-copy", message))
    if spec.protocol != NESTED:
        table.metadata.categories = {}  # the thesis read integer codes as numbers, whatever UCI declares
    return table


def _read_bundled_copy(dataset: BundledDataset, options: ReadOptions) -> RawTable:
    table = read_table(dataset.path, options)
    *features, target = table.columns
    if dataset.identifiers or dataset.ignored:
        supplement = read_table(dataset.path.parent / "supplements" / dataset.path.name, ReadOptions(header=True))
        rows = table.lines - supplement.lines[0]  # `skip_lines` may have removed some
        table.columns |= supplement.take_rows(rows).columns
    table.metadata = replace(
        table.metadata,
        targets=[target],
        identifiers=list(dataset.identifiers),
        ignored=list(dataset.ignored),
        categories={name: [] for name in dataset.categorical},
        channels={"value": {name: float(name) for name in features}} if dataset.curves else {},
        aliases=dict(dataset.aliases),
    )
    return table


def _align_columns(upstream: RawTable, bundled: RawTable) -> RawTable:
    """Give the columns of `upstream` the names and order that they have in `bundled`."""
    metadata, reference = upstream.metadata, bundled.metadata
    by_casefold = {name.casefold(): name for name in bundled.columns}
    by_casefold |= {alias.casefold(): name for alias, name in reference.aliases.items()}
    new_names = {name: by_casefold.get(name.casefold(), name) for name in upstream.columns}
    points, reference_points = (item.channels.get("value", {}) for item in (metadata, reference))
    if upstream.is_unnamed and len(upstream.columns) == len(bundled.columns):
        new_names = dict(zip(upstream.columns, bundled.columns, strict=True))
    elif len(points) == len(reference_points) and np.allclose([*points.values()], [*reference_points.values()]):
        new_names |= zip(points, reference_points, strict=True)  # the bundled headers are rounded
        points = reference_points
    if len(metadata.targets) == 1 and reference.targets[0] not in new_names.values():
        new_names[metadata.targets[0]] = reference.targets[0]

    def rename_columns(names: list[str]) -> list[str]:
        return [new_names[name] for name in names if name in new_names]

    columns = name_columns(list(new_names.values()), list(upstream.columns.values()))
    metadata = replace(
        reference,
        targets=rename_columns(metadata.targets) or [name for name in reference.targets if name in columns],
        identifiers=rename_columns(metadata.identifiers),
        ignored=rename_columns(metadata.ignored),
        categories={new_names[name]: levels for name, levels in metadata.categories.items() if name in new_names},
        channels={"value": points} if points else {},
        aliases={old: new for old, new in (reference.aliases | new_names).items() if old != new and new in columns},
    )
    columns = {name: columns[name] for name in bundled.columns if name in columns} | columns
    return replace(upstream, columns=columns, metadata=metadata)


def _iter_differences(upstream: RawTable, bundled: RawTable) -> Iterator[tuple[str, Template]]:
    """Yield the code of each difference, and the rest of a sentence about upstream's copy."""
    shared = [name for name in upstream.columns if name in bundled.columns]
    if extra := [name for name in upstream.columns if name not in shared]:
        yield "upstream-extra-columns", t"has columns that the bundled copy lacks: {extra}."
    if missing := [name for name in bundled.columns if name not in shared]:
        yield "upstream-missing-columns", t"lacks columns of the bundled copy: {missing}."

    # A declared type matters only for a feature whose values are numbers.
    reader, roles = NumberReader(bundled), {*bundled.metadata.targets, *bundled.metadata.identifiers}
    disputed = (upstream.metadata.categories.keys() ^ bundled.metadata.categories.keys()) - roles
    if retyped := [name for name in shared if name in disputed and not reader.read_column(name)[1].any()]:
        yield "upstream-types", t"and the bundled copy disagree on whether {retyped} is categorical."

    hashes, bundled_hashes = hash_rows(upstream, shared), hash_rows(bundled, shared)
    new_rows = np.flatnonzero(~_number_duplicates(hashes).isin(_number_duplicates(bundled_hashes))) + 1
    if len(upstream) != len(bundled):
        yield "upstream-row-count", t"has {len(upstream):,} rows, and the bundled copy has {len(bundled):,}."
    elif not new_rows.size and not np.array_equal(hashes, bundled_hashes):
        yield "upstream-row-order", t"has the bundled copy's rows in another order, so the folds differ."
    if new_rows.size:
        message = t"has rows that the bundled copy lacks, numbered from 1: {new_rows.tolist()}."
        changed = [name for name in shared if not _has_equal_values(upstream, bundled, name)]
        if changed and len(upstream) == len(bundled):
            message += t" The values differ in {changed}."
        yield "upstream-values", message


def _has_equal_values(first: RawTable, second: RawTable, name: str) -> bool:
    """Return whether the column `name` of both tables has the same values, in any order."""
    return np.array_equal(np.sort(hash_rows(first, [name])), np.sort(hash_rows(second, [name])))


def _number_duplicates(hashes: Array) -> pd.MultiIndex:
    """Pair each of `hashes` with its occurrence number, so that an additional duplicate counts as a new row."""
    return pd.MultiIndex.from_arrays([hashes, pd.Series(hashes).groupby(hashes).cumcount()])
