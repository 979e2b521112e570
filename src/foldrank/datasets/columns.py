"""Inference of column types: number, date, duration or category. The leakage checks run afterwards."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd

from foldrank.core.array_types import Array, Floats
from foldrank.core.errors import StudyError
from foldrank.datasets import dates
from foldrank.datasets.dataset import ColumnFormat
from foldrank.io.numbers import MISSING, MISSING_NUMBER, NumberReader, guess_number
from foldrank.io.table import to_text

MAX_LEVELS = 100
BLANK, OTHER = "(blank)", "(other)"

_BOOLEANS = {"true": "true", "false": "false"}
_MAX_NUMERIC_LEVELS = 10
_INSIGNIFICANT_CHARACTERS = re.compile(r"[\s\u200b\ufeff]+|(?<=\d)[.,]0+$|(?<=.)\.$")
_NUMBER_WITH_UNIT = re.compile(r"([-+−]?\d[\d.,]*)\s?([^\W\d_]\D{0,11}|°[CF]?)")
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d_])[^<>≤≥].*|[A-Z](?: [A-Z])*")
_LONG_CODE = re.compile(r"\d{4,}[-/ ]\d+|(?=.*\d)(?=.{5})[A-Z][A-Z\d]*(?:[-/ ][A-Z\d]+)*|\d{4,}-?[A-Z]")
_SUFFIXED_CODE = re.compile(r"\d+[A-Da-d]")
_CENSORED = re.compile(r"[<>≤≥]=?\s?([-+]?[\d.,]+)|([\d.,]+)\+")
_MIN_CODE_CELLS = 3
"""A text that occurs less often among numbers is a typing mistake."""
_CODE_NAME = re.compile(r"(?i)(zip|postal|code)\W*$")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|row|case|obs|record|serial|patient|subject|sample|specimen"
    r"|subj|participant|respondent|person|speaker|donor|animal|customer|user)"
    r"[\W_]*(id|no|nr|num|number|name|code)?\W*$|^unnamed: \d+$)|[a-z](Id|ID)$"
)


@dataclass(frozen=True)
class Column:
    """A parsed column."""

    values: Floats
    """Numbers, seconds, or indices into `levels`. Missing values are NaN."""
    type: Literal["number", "date", "duration", "category"] = "number"
    levels: list[str] = field(default_factory=list)
    ordered: bool = False
    """Whether the order of `levels` was declared."""
    format: ColumnFormat = field(default_factory=ColumnFormat)

    @property
    def observed(self) -> Floats:
        """The values that are not missing."""
        return self.values[~np.isnan(self.values)]

    def to_array(self) -> Array | pd.Categorical:
        """Return the values in the dtype that `Features.table` uses."""
        if self.type == "category":
            codes = np.nan_to_num(self.values, nan=-1).astype(int)
            return pd.Categorical.from_codes(codes, pd.Index(self.levels), ordered=self.ordered)
        if self.type == "number":
            return self.values
        return np.round(self.values * 1e6).astype("datetime64[us]" if self.type == "date" else "timedelta64[us]")


def is_identifier_name(name: str) -> bool:
    """Return whether `name` suggests an identifier. This only decides cases that the values leave ambiguous."""
    return bool(_ID_NAME.search(name))


def is_free_text(column: Column) -> bool:
    """Return whether `column` has many categories that mostly contain several words, as messages do."""
    is_varied = len(column.levels) > min(MAX_LEVELS, max(_MAX_NUMERIC_LEVELS, len(column.values) / 2))
    return is_varied and not column.ordered and 2 * sum(" " in level for level in column.levels) > len(column.levels)


def read_column(name: str, reader: NumberReader, day_first: bool | None = None) -> Column:
    """Parse column `name` as the type that its source declares, or else as the type inferred from its values."""
    metadata = reader.table.metadata
    if name in metadata.categories:
        return read_categories(name, reader, metadata.categories[name] if name in metadata.ordered else None)
    if column := _try_read_times(name, reader, day_first):
        return column
    numbers, is_word = reader.read_column(name)
    values = reader.table.columns[name]
    if is_word.any():
        unit = _find_common_unit(values[is_word], numbers)
        if not unit and not _is_mainly_numeric(name, values[is_word], numbers):
            return read_categories(name, reader)
        column_format = ColumnFormat(unit=unit, merged=_interpret_codes(values[is_word]))
        if column_format != ColumnFormat():
            return Column(read_numbers(name, reader, column_format), format=column_format)
    elif name in metadata.text and (values[np.isnan(numbers)] == "").all() and not (numbers % 1 > 0).any():
        # Decimals or a missing-value marker would indicate measurements that were stored as text by accident.
        return read_categories(name, reader)
    if is_word.any() or np.isinf(numbers).any():
        reader.require_numbers(name, ", or name the column under `categorical` or `drop`")
    return Column(numbers)


def read_sort_key(name: str, reader: NumberReader, day_first: bool | None) -> Column:
    """Parse column `name` as numbers, dates or durations, without missing values."""
    column = _try_read_times(name, reader, day_first) or Column(reader.require_numbers(name))
    if (is_missing := np.isnan(column.values)).any():
        location = reader.table.format_location(np.argmax(is_missing))
        raise StudyError("missing-value", t"Column {name!r} needs a value in every row, but has none at {location}.")
    return column


def read_categories(name: str, reader: NumberReader, order: list[str] | None = None) -> Column:
    """Parse column `name` as categories. If `order` is provided, it must list all of them."""
    declared = order or [level for level in reader.table.metadata.categories.get(name, []) if level != "?"]
    texts = normalise_categories(reader.table.columns[name], reader.missing, {*declared} - reader.missing)
    levels = sorted(set(texts) - {""}, key=get_natural_sort_key)
    if order is not None:
        order = list(normalise_categories(np.array(order, dtype=object), frozenset(), order))
        if unlisted := [level for level in levels if level not in order]:
            location = reader.table.format_location(np.argmax(texts == unlisted[0]))
            raise StudyError(
                "incomplete-order", t"The order of {name!r} does not list {unlisted} (see {location}).", key="orders"
            )
    levels = order or levels
    return Column(encode_levels(texts, levels), "category", levels, ordered=order is not None)


def read_numbers(name: str, reader: NumberReader, column_format: ColumnFormat) -> Floats:
    """Parse column `name` as numbers, after removing the unit and replacing the codes of `column_format`."""
    values, unit, replacements = reader.table.columns[name], column_format.unit or "", column_format.merged
    if (unit or replacements) and values.dtype == object:
        texts = np.array([replacements.get(text, text).removesuffix(unit).strip() for text in values], dtype=object)
        reader = NumberReader(replace(reader.table, columns={name: texts}), reader.decimal, reader.missing)
    return reader.require_numbers(name)


def read_times(
    name: str, reader: NumberReader, time_type: Literal["date", "duration"], defaults: ColumnFormat
) -> Column:
    """Parse column `name` as dates or durations. `defaults` resolves what the values leave ambiguous."""
    codes, texts = pd.factorize(to_text(reader.table.columns[name]))
    if time_type == "date":
        day_first = dates.infer_day_first(texts, name, defaults.day_first)
        year = defaults.central_year or dates.infer_central_year(texts)
        column_format, seconds = ColumnFormat(day_first, year), dates.parse_dates(texts, day_first, year)
    else:
        column_format = ColumnFormat(minutes_first=defaults.minutes_first or dates.infer_minutes_first(texts))
        seconds = dates.parse_durations(texts, column_format.minutes_first)
    is_missing = pd.Index(texts).isin(MISSING_NUMBER | reader.missing)
    if (invalid := np.flatnonzero(np.isnan(seconds) & ~is_missing)).size:
        location = reader.table.format_location(np.argmax(codes == invalid[0]))
        raise StudyError(
            "invalid-time",
            t"Column {name!r} contains {time_type}s, but {location} has {texts[invalid[0]]!r}. Correct the value, "
            t"list it under `missing`, or name the column under `categorical` or `drop`.",
            key="missing",
        )
    return Column(np.where(is_missing, np.nan, seconds)[codes], time_type, format=column_format)


def encode_checkbox(column: Column) -> Column:
    """Convert a column with one value and blanks to two categories. Imputation would make it constant."""
    observed = column.observed
    if column.type in ("date", "duration") or not 0 < len(observed) < len(column.values) or np.ptp(observed):
        return column
    value = column.levels[int(observed[0])] if column.levels else to_text(observed[:1])[0]
    return Column(1.0 - np.isnan(column.values), "category", [BLANK, value], format=ColumnFormat(merged={"": BLANK}))


def pool_rare_levels(column: Column) -> Column:
    """Merge the least frequent categories so that at most `MAX_LEVELS` remain. The target is not used."""
    if len(column.levels) <= MAX_LEVELS or column.ordered:
        return column
    counts = np.bincount(column.observed.astype(int), minlength=len(column.levels))
    frequent = np.sort(np.argsort(-counts, kind="stable")[: MAX_LEVELS - 1])
    levels = [*(column.levels[index] for index in frequent if column.levels[index] != OTHER), OTHER]
    merged = dict.fromkeys(sorted({*column.levels} - {*levels}), OTHER)
    codes = encode_levels(np.array([merged.get(level, level) for level in column.levels] + [""], dtype=object), levels)
    values = codes[np.nan_to_num(column.values, nan=-1).astype(int)]
    return Column(values, "category", levels, format=ColumnFormat(merged=merged))


def normalise_categories(values: Array, missing: frozenset[str], levels: Collection[str]) -> Array:
    """Return `values` as NFC text with lower-case booleans. Missing-value markers not in `levels` become empty."""
    codes, distinct = pd.factorize(to_text(values))
    markers = (MISSING | missing).difference(levels)
    texts = ["" if text in markers else _BOOLEANS.get(text.lower()) or normalize("NFC", text) for text in distinct]
    return np.array(texts, dtype=object)[codes]


def encode_levels(texts: Array, levels: list[str]) -> Floats:
    """Return the index of each of `texts` in `levels`: NaN if it is empty, and −1 if it is unknown."""
    return np.where(texts == "", np.nan, pd.Index(levels, dtype=object).get_indexer(pd.Index(texts, dtype=object)))


def find_spelling_variants(texts: list[str]) -> list[list[str]]:
    """Return the sets of `texts` that differ only in case, whitespace, Unicode form, a final dot or zeros."""
    variants = defaultdict(list)
    for text in texts:
        variants[_INSIGNIFICANT_CHARACTERS.sub("", normalize("NFKC", text).casefold())].append(text)
    return [sorted(spellings, key=len) for spellings in variants.values() if len(spellings) > 1]


def get_natural_sort_key(text: str) -> tuple[float, str]:
    """Return a key that sorts numbers by value, followed by words alphabetically."""
    number = guess_number(text)
    return (np.inf if number is None else number), text


def _try_read_times(name: str, reader: NumberReader, day_first: bool | None) -> Column | None:
    values = reader.table.columns[name]
    if values.dtype != object:
        if not 1.9e7 < np.fmax.reduce(values) < 2.1e7:  # the range of dates such as 20240131
            return None
        values = to_text(values)
    markers = MISSING_NUMBER | reader.missing

    def has_matches(predicate: Callable[[str], bool], min_fraction: float) -> bool:
        sample = [text for text in values[:: max(1, len(values) // 20)] if text not in markers]
        if sample and not any(map(predicate, sample)):
            return False
        counts = pd.Series(values).value_counts().drop(list(markers), errors="ignore")
        return counts[counts.index.map(predicate).to_numpy(dtype=bool)].sum() >= max(1, min_fraction * counts.sum())

    if has_matches(dates.is_date, 0.9) or has_matches(dates.is_compact_date, 1):
        return read_times(name, reader, "date", ColumnFormat(day_first=day_first))
    # Dilutions such as 1:40 and 1:80 resemble times, so durations need a higher fraction.
    return read_times(name, reader, "duration", ColumnFormat()) if has_matches(dates.is_duration, 0.98) else None


def _find_common_unit(words: Array, numbers: Floats) -> str | None:
    """Return the unit that follows every value, such as the kg of 70 kg and 82 kg."""
    if not np.isnan(numbers).all() or not _NUMBER_WITH_UNIT.fullmatch(words[0]):
        return None
    matches = [_NUMBER_WITH_UNIT.fullmatch(text) for text in set(words)]
    units = {match[2] if match and guess_number(match[1]) is not None else None for match in matches}
    return units.pop() if len(units) == 1 and len(matches) > _MAX_NUMERIC_LEVELS else None


def _interpret_codes(words: Array) -> dict[str, str]:
    """Map the recurring texts among numbers to what they stand for: <0.5 to its limit, and a word to missing."""
    counts = Counter(words)
    limits = {text: match[1] or match[2] for text in counts if (match := _CENSORED.fullmatch(text))}
    markers = {text: "" for text, count in counts.items() if count >= _MIN_CODE_CELLS and not re.search(r"\d", text)}
    return markers | (limits if sum(counts[text] for text in limits) >= _MIN_CODE_CELLS else {})


def _is_mainly_numeric(name: str, words: Array, numbers: Floats) -> bool:
    """Distinguish 1.2, 3.4, "oops" from categories such as 2, 3, "4more" and codes such as 4711, "C4712"."""
    observed, texts = numbers[~np.isnan(numbers)], set(words)
    is_rare = len(words) <= max(1, len(numbers) // 100) < len(observed)
    if len(np.unique(observed)) <= max(_MAX_NUMERIC_LEVELS, len(texts)):
        return False
    codes = [text for text in texts if _CODE.fullmatch(text) and not _NUMBER_WITH_UNIT.fullmatch(text)]
    if not (observed % 1).any():
        is_code_column = is_identifier_name(name) or _CODE_NAME.search(name) or all(map(_LONG_CODE.fullmatch, texts))
        is_suffixed = len(words) >= _MIN_CODE_CELLS * len(texts) and all(map(_SUFFIXED_CODE.fullmatch, texts))
        if is_code_column or is_suffixed or (not is_rare and len(codes) > max(2, len(texts) / 3)):
            return False
    return len(codes) < _MAX_NUMERIC_LEVELS
