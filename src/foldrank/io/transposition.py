"""Transposition of tables that have one column per sample, such as gene expression and OTU matrices."""

import numpy as np

from foldrank.core.errors import StudyError, make_diagnostic
from foldrank.io.numbers import MISSING_NUMBER, guess_number
from foldrank.io.table import RawTable, SourceMetadata, deduplicate_names, name_columns, to_text

_SAMPLED_ROWS = 200


def transpose_table(table: RawTable) -> RawTable:
    """Return `table` with one row per sample, and the sample names in the column `sample`.

    The samples are the mostly numeric columns after the first. The other columns are annotations, of which the
    first with unique values names the features.
    """
    first, *others = table.columns
    samples = [name for name in others if _is_mostly_numeric(table, name)]
    if not samples:
        message = t"`samples: columns` requires a numeric column per sample; got {list(table.columns)}."
        raise StudyError("no-sample-columns", message, key="samples")
    annotations = [first, *sorted(set(others) - set(samples), key=others.index)]
    key = next((name for name in annotations if len(set(table.columns[name])) == len(table)), first)
    columns = [table.columns[name] for name in samples]
    values = np.column_stack([*map(to_text, columns)] if any(item.dtype == object for item in columns) else columns)
    names = deduplicate_names(["sample", *(name or "unnamed" for name in to_text(table.columns[key]))])

    message = t"Read {len(samples):,} columns as samples, and named the features by {key!r}."
    if ignored := [name for name in annotations if name != key]:
        message += t" Ignored as annotations: {ignored}."
    return RawTable(
        name_columns(names, [np.array(samples, dtype=object), *values]),
        np.array([*map(repr, samples)]),
        unit="sample",
        metadata=SourceMetadata(identifiers=["sample"], text=["sample"]),
        notes=[*table.notes, make_diagnostic("sample-columns", message, key="samples")],
        warnings=table.warnings,
    )


def _is_mostly_numeric(table: RawTable, name: str) -> bool:
    texts = [text for text in to_text(table.columns[name][:_SAMPLED_ROWS]) if text not in MISSING_NUMBER]
    return 2 * sum(guess_number(text) is not None for text in texts) > len(texts)
