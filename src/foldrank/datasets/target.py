"""Parsing and validation of the target column."""

import re
from collections.abc import Collection
from contextlib import suppress
from string.templatelib import Template
from unicodedata import normalize

import numpy as np
import pandas as pd

from foldrank.config import limits
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.array_types import Array, Bools, Ints
from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic
from foldrank.core.text import format_suggestion
from foldrank.datasets.columns import find_spelling_variants, get_natural_sort_key
from foldrank.datasets.dataset import Dataset
from foldrank.io.numbers import MISSING, MISSING_NUMBER, NumberReader, guess_number
from foldrank.io.table import RawTable, format_value, to_text

_MAX_NUMERIC_CLASSES = 20
# Each positive label with its opposite, as `_normalise_label` returns them.
_OPPOSITES: list[tuple[str | float, str | float]] = [
    ("positive", "negative"),
    ("yes", "no"),
    ("true", "false"),
    (1, 0),
    (1, -1),
]
_SUMMARY_NAME = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_MAX_SUMMARY_ROWS = 3


def read_labels(table: RawTable, target: str, spec: DatasetSpec) -> tuple[Array, list[Diagnostic]]:
    """Return each row's label as text, and warnings. It is empty if it is missing or the row is a total."""
    if not spec.guards or not (is_summary := _find_summary_rows(table, target, spec)).any():
        return _parse_labels(table, target, spec)
    labels = np.full(len(table), "", dtype=object)
    labels[~is_summary], warnings = _parse_labels(table.take_rows(~is_summary), target, spec)
    locations = ", ".join(map(table.format_location, np.flatnonzero(is_summary)))
    message = t"Left out as a total or mean of the other rows: {locations}. `guards: false` keeps such rows."
    return labels, [make_diagnostic("summary-rows", message, key="guards"), *warnings]


def encode_classes(texts: Array, table: RawTable, target: str, spec: DatasetSpec) -> tuple[Ints, list[str]]:
    """Return the class index of each of `texts` and the sorted labels. Reject a target that is not categorical."""
    codes, distinct = pd.factorize(texts)
    if len(distinct) < 2:
        message = t"The target {target!r} needs at least 2 classes; got only {distinct[0]!r}."
        raise StudyError("single-class", message, key="target")
    _check_class_counts(np.bincount(codes), distinct, table, target)
    labels = sorted(distinct, key=spec.bands.labels.index if spec.bands else get_natural_sort_key)
    return np.array([labels.index(label) for label in distinct])[codes], labels


def select_positive_class(y: Ints, labels: list[str], spec: DatasetSpec) -> int:
    """Return the index of `spec.positive`, of a class such as yes beside no, or else of the minority class.

    Of two classes of equal size, the second is the minority.
    """
    if len(labels) > 2:
        if keys := [key for key in ("positive", "threshold") if getattr(spec, key) is not None]:
            raise StudyError(
                "requires-two-classes",
                t"`{keys[0]}` needs 2 classes; got {len(labels)}: {labels}. Merge them with `labels` or `bands`.",
                key=keys[0],
            )
        return 1
    if spec.positive is None:
        named = _find_positive_label(labels)
        return labels.index(named) if named else int(np.count_nonzero(y) <= len(y) / 2)
    # YAML converts true to True, and 01 to 1.
    for convert in (str, str.casefold, _normalise_label):
        if len(matches := [label for label in labels if convert(label) == convert(spec.positive)]) == 1:
            return labels.index(matches[0])
    raise StudyError("unknown-class", t"There is no class {spec.positive!r}. Choose from {labels}.", key="positive")


def restore_labels(dataset: Dataset) -> Array:
    """Return the labels of `dataset` as booleans or numbers if that conversion is lossless, and otherwise as text."""
    labels = [] if dataset.has_text_labels else dataset.labels
    if {label.casefold() for label in labels} == {"true", "false"} and len(labels) == 2:
        return np.array([label.casefold() == "true" for label in labels])
    for convert in (int, float) if labels else ():
        with suppress(ValueError):
            values = np.array([*map(convert, labels)])
            is_lossless = [*map(format_value, values)] == [label.removesuffix(".0") for label in labels]
            if is_lossless and len(set(values)) == len(labels):
                return values
    return np.array(dataset.labels, dtype=object)


def extract_pattern(text: str, pattern: re.Pattern[str], key: str) -> str:
    """Return the first capture group of `pattern` in `text`, or the full match if it has no group."""
    if not (match := pattern.search(text)):
        raise StudyError("pattern-mismatch", t"`{key}` does not match {text!r}.", key=key)
    return (match[1 if pattern.groups else 0] or "").strip()


def _parse_labels(table: RawTable, target: str, spec: DatasetSpec) -> tuple[Array, list[Diagnostic]]:
    if spec.bands:
        numbers = NumberReader(table, spec.decimal, spec.missing).require_numbers(target)
        bands = np.array(spec.bands.labels, dtype=object)[np.searchsorted(spec.bands.cuts, numbers)]
        return np.where(np.isnan(numbers), "", bands), []
    codes, distinct = pd.factorize(to_text(table.columns[target]))
    declared = table.metadata.categories.get(target, [])
    markers, warnings = _find_missing_markers(table, target, {*distinct} - {*declared, *spec.labels, *spec.missing})
    markers |= {"?", *spec.missing}
    labels = ["" if text in markers else normalize("NFC", text) for text in distinct]
    if spec.label_pattern:
        labels = [label and extract_pattern(label, spec.label_pattern, "label_pattern") for label in labels]
    renamed = {normalize("NFC", old): new for old, new in spec.labels.items()}
    if unknown := [label for label in renamed if label not in labels]:
        message = t"No row has the label {unknown[0]!r}. {format_suggestion(unknown[0], labels)}"
        raise StudyError("unknown-label", message, key="labels")
    labels = [renamed.get(label, label) or "" for label in labels]
    # Mapping a label to itself confirms that it is distinct from similar ones.
    confirmed = {old for old, new in renamed.items() if old == new}
    _reject_spelling_variants([label for label in dict.fromkeys(labels) if label], target, declared, confirmed)
    return np.array(labels, dtype=object)[codes], warnings


def _normalise_label(text: str) -> str | float:
    return text.casefold() if (number := guess_number(text)) is None else number


def _find_positive_label(labels: Collection[str]) -> str | None:
    """Return the positive one of `labels` if they are a pair of opposites, such as Yes and No."""
    by_value = {_normalise_label(label): label for label in labels}
    return next((by_value[pair[0]] for pair in _OPPOSITES if by_value.keys() == set(pair)), None)


def _find_summary_rows(table: RawTable, target: str, spec: DatasetSpec) -> Bools:
    """Return a mask of the first and last rows that have a unique target and summarise the other rows."""
    mask, values = np.zeros(len(table), dtype=bool), table.columns[target]
    for row in {*range(len(table))[:1], *range(len(table))[-_MAX_SUMMARY_ROWS:]}:
        mask[row] = np.count_nonzero(values == values[row]) == 1 and _is_summary_row(table, row, spec)
    return mask


def _is_summary_row(table: RawTable, row: int, spec: DatasetSpec) -> bool:
    """Return whether `row` alone has a cell such as Total, or most of its numbers are the sums of the other rows."""
    reader, matches = NumberReader(table, spec.decimal, spec.missing), []
    for name, values in table.columns.items():
        if _SUMMARY_NAME.fullmatch(text := str(values[row])) and np.count_nonzero(values == text) == 1:
            return True
        if guess_number(text):
            others = np.nan_to_num(reader.read_column(name)[0])
            value, others[row] = others[row], 0
            matches.append(np.count_nonzero(others) > 2 and np.isclose(value, others.sum(), rtol=1e-3, atol=0))
    return matches.count(True) > max(1, len(matches) / 2)


def _find_missing_markers(table: RawTable, target: str, texts: set[str]) -> tuple[set[str], list[Diagnostic]]:
    """Treat NA as missing among numbers or opposites, or if other columns contain it. Else it may be North America."""
    candidates, others = texts & MISSING - {"", "?"}, texts - MISSING
    is_numeric = len(others) > 1 and all(guess_number(text) is not None for text in others)
    if not candidates or is_numeric or _find_positive_label(others):
        return candidates, []
    columns = [values for name, values in table.columns.items() if name != target and values.dtype == object]
    markers, warnings = set(), []
    for text in sorted(candidates):
        if any((values == text).any() for values in columns):
            markers.add(text)
            message = (
                t"Treated {text!r} in {target!r} as a missing target, because other columns also contain it. "
                t"`labels: {{{text!r}: {text!r}}}` makes it a class."
            )
            warnings.append(make_diagnostic("marker-as-missing", message, key="labels"))
        else:
            message = t"Treated {text!r} in {target!r} as a class. If it means no value, list it under `missing`."
            warnings.append(make_diagnostic("marker-as-class", message, key="missing"))
    return markers, warnings


def _reject_spelling_variants(labels: list[str], target: str, declared: list[str], confirmed: set[str]) -> None:
    variants = find_spelling_variants(labels)
    if variants := [texts for texts in variants if confirmed.isdisjoint(texts) and not {*texts} <= {*declared}]:
        merged = ", ".join(f"{other!r}: {first!r}" for first, *others in variants for other in others)
        separate = ", ".join(f"{first!r}: {first!r}" for first, *_ in variants)
        raise StudyError(
            "similar-labels",
            t"Some labels in {target!r} differ only in case, spaces, Unicode form, a final dot or zeros: "
            t"{[text for texts in variants for text in texts]}. Merge them with `labels: {{{merged}}}`, "
            t"or keep them separate with `labels: {{{separate}}}`.",
            key="labels",
        )


def _check_class_counts(counts: Ints, labels: Array, table: RawTable, target: str) -> None:
    """Reject a regression target, an identifier, or too many classes."""
    numbers = [guess_number(label) for label in labels if label not in MISSING_NUMBER]
    is_numeric = None not in numbers and target not in table.metadata.categories
    is_mostly_distinct = 2 * len(counts) > len(table)
    has_many_rare = len(counts) > _MAX_NUMERIC_CLASSES and counts.min() < 3
    summary = t"The target {target!r} has {len(counts):,} distinct values in {len(table):,} rows"
    if is_numeric and (has_many_rare or (is_mostly_distinct and any(number and number % 1 for number in numbers))):
        summary += t", all numbers: it is a regression target. To discretise it into classes, use `bands`. "
        raise StudyError("regression-target", summary + _suggest_target(table, target), key="bands")
    if is_mostly_distinct and len(counts) > 5:
        summary += t", so it identifies rows. If each value contains the class, extract it with `label_pattern`. "
        raise StudyError("identifier-target", summary + _suggest_target(table, target), key="label_pattern")
    if len(counts) > limits.MAX_CLASSES:
        raise StudyError("too-many-classes", summary + t"; the limit is {limits.MAX_CLASSES:,}.", key="target")


def _suggest_target(table: RawTable, target: str) -> Template:
    others = {name: values for name, values in table.columns.items() if name != target}
    max_classes = min(_MAX_NUMERIC_CLASSES, len(table) // 3)
    if candidates := [name for name, values in others.items() if 1 < len(pd.unique(values)) <= max_classes]:
        return t"Or set `target` to a categorical column, such as {candidates[:4]}."
    advice = t"No other of the {len(table.columns):,} columns contains class labels. "
    for name, values in others.items():
        if isinstance(values[0], str) and values[0] and guess_number(values[0]) is None:
            return advice + (
                t"If the label is part of the sample id {name!r}, as in {values[0]!r}, "
                t"make that the `target` and extract the label with `label_pattern`."
            )
    return advice + t"If each column is a spectrum, set `curves: {{samples: columns}}`."
