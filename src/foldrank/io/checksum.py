"""A checksum of a table's values that is independent of file format, row order and column names."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from foldrank.core.array_types import Array
from foldrank.core.errors import StudyError
from foldrank.io.numbers import MISSING, NumberReader
from foldrank.io.table import RawTable


def compute_checksum(table: RawTable) -> str:
    """Return the checksum of `table`, without its identifier and ignored columns, which copies often omit."""
    excluded = {*table.metadata.identifiers, *table.metadata.ignored}
    hashes = hash_rows(table, (name for name in table.columns if name not in excluded))
    return hashlib.sha256(np.sort(hashes).astype("<u8").tobytes()).hexdigest()[:32]


def hash_rows(table: RawTable, names: Iterable[str]) -> Array:
    """Return a 64-bit hash of the columns `names` for each row of `table`."""
    reader, state = NumberReader(table), np.zeros(len(table), dtype=np.uint64)
    for name in names:
        # One round of SplitMix64 (Steele, Lea and Flood, 2014).
        state = (state ^ _encode_column(name, reader)) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
        state ^= state >> np.uint64(31)
    return state


def _encode_column(name: str, reader: NumberReader) -> Array:
    with suppress(StudyError):  # ambiguous numbers are hashed as text
        numbers, is_text = reader.read_column(name)
        if not is_text.any():
            # Single precision hides differences in how programs print the same number.
            with np.errstate(over="ignore"):
                rounded = np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype(np.float32)
            return rounded.view(np.uint32).astype(np.uint64)
    codes, texts = pd.factorize(reader.table.columns[name])
    digests = (hashlib.sha256(b"" if text in MISSING else text.encode()).digest()[:8] for text in texts)
    return np.frombuffer(b"".join(digests), dtype="<u8")[codes]
