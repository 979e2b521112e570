"""Parsing of the abscissae in column headers."""

import re
from collections import Counter, defaultdict

import numpy as np

from foldrank.core.errors import StudyError
from foldrank.io.numbers import parse_number
from foldrank.io.table import MIN_POINTS, Points

_NUMBER = r"(?:(?<![^\W_])[-−])?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?"
# The abscissa is the first number in "850 cm-1", and the last in "ch2_850".
_HEADER_PATTERNS = re.compile(rf"(\D*?)({_NUMBER})(.*)"), re.compile(rf"(.*?)({_NUMBER})(\D*)")

type _HeaderGroups = dict[tuple[str, str], dict[str, str]]
"""The number in each header, grouped by the prefix and suffix around it."""


def parse_channel_headers(names: list[str]) -> dict[str, Points]:
    """Return the channels that the headers `names` define, or `{}` unless most headers follow one pattern.

    One channel has headers such as `850`, `850 nm` or `X850`. Two channels have headers such as `x_1` and `y_1`.
    """
    candidates = [_group_headers(names, pattern) for pattern in _HEADER_PATTERNS]
    groups = max(candidates, key=lambda groups: (sum(map(len, groups.values())), -len(groups)))
    if 2 * sum(map(len, groups.values())) <= len(names):
        return {}
    channels = {}
    for affixes, texts in groups.items():
        points = dict(zip(texts, _parse_abscissae(list(texts.values())), strict=True))
        if repeated := [value for value, count in Counter(points.values()).items() if count > 1]:
            duplicates = [name for name, value in points.items() if value == repeated[0]]
            raise StudyError("duplicate-abscissa", t"The columns {duplicates} have the same abscissa. Keep one.")
        channel = "".join(affixes).strip(" _-.") if len(groups) > 1 else "value"
        if channel in channels:
            raise StudyError("duplicate-channel", t"The headers name two channels {channel!r}. Rename one of them.")
        channels[channel] = points
    return channels


def parse_header_unit(name: str) -> str | None:
    """Return the text after the abscissa in the header `name`, such as "nm"."""
    match = _HEADER_PATTERNS[0].fullmatch(name)
    return (match and match[3].strip(" _()[]")) or None


def _group_headers(names: list[str], pattern: re.Pattern[str]) -> _HeaderGroups:
    """Return the largest group of headers, and the groups that have the same numbers."""
    groups: _HeaderGroups = defaultdict(dict)
    for name in names:
        if match := pattern.fullmatch(name):
            groups[match[1], match[3]][name] = match[2]
    if not groups:
        return {}
    largest = max(groups, key=lambda affixes: len(groups[affixes]))
    numbers = set(groups[largest].values())
    if len(numbers) < MIN_POINTS:
        return {largest: groups[largest]}
    return {affixes: texts for affixes, texts in groups.items() if set(texts.values()) == numbers}


def _parse_abscissae(texts: list[str]) -> list[float]:
    """Use the decimal mark that makes the axis most monotonic: in "990", "1,000" the comma groups thousands."""
    candidates = [np.array([parse_number(text, mark) for text in texts], dtype=float) for mark in ".,"]
    valid = [values for values in candidates if not np.isnan(values).any()]
    if not valid:
        raise StudyError("mixed-decimal-marks", "The headers mix decimal commas and points. Use one decimal mark.")
    return list(map(float, max(valid, key=lambda values: abs(np.sign(np.diff(values)).sum()))))
