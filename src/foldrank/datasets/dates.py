"""Parsing of dates, times of day and durations to seconds."""

import re
import warnings
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from foldrank.core.array_types import Floats
from foldrank.core.errors import StudyError

_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?\s*([ap]\.?m\.?)?"
_TIME = rf"(?:,?[ T]+(?:at )?{_CLOCK}\s*(?:Z|UTC|GMT)?\s*(?:[-+]\d\d:?(?:\d\d)?)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR, _SEP = r"\d\d?(?:st|nd|rd|th)?", r"[12]\d{3}", r"[-/., ]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

_DAY_AND_MONTH = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|(?P<short_year>\d\d)){_TIME}", re.IGNORECASE)
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_UNAMBIGUOUS_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?{_TIME}|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d\d?/(?:19|20)\d\d|{_MONTH}{_SEP}{_YEAR}"
    rf"|{_WEEKDAY}(?:{_DAY}{_SEP}{_MONTH}{_SEP}|{_MONTH}{_SEP}{_DAY}[-/., ]+)"
    rf"(?:{_YEAR}|(?P<short_year>\d\d)){_TIME}",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(_CLOCK, re.IGNORECASE)
_DURATION = re.compile(
    r"-?\d+ days?,? \+?\d+:\d\d:\d\d(?:\.\d+)?|P(?:\d+D)?T(?:[\d.]+[HMS])+|(?:\d+ ?(?:d|h|min|m|s) ?){2,}"
)
_FULL_YEAR = re.compile(_YEAR)
_DEFAULT_YEAR = 2000


def is_date(text: str) -> bool:
    """Return whether `text` has the form of a date, optionally with a time."""
    return bool(_match_date(text))


def is_compact_date(text: str) -> bool:
    """Return whether `text` is a date such as 20240131, which is also a valid number."""
    return bool(_COMPACT_DATE.fullmatch(text))


def is_duration(text: str) -> bool:
    """Return whether `text` has the form of a duration or a time of day."""
    return bool(_TIME_OF_DAY.fullmatch(text) or _DURATION.fullmatch(text))


def infer_day_first(texts: Iterable[str], name: str, default: bool | None = None) -> bool | None:
    """Return whether the day precedes the month in column `name`, or `default` if `texts` do not show it."""
    matches = [match for text in texts if (match := _DAY_AND_MONTH.fullmatch(text))]
    day_first = next((match[0] for match in matches if int(match[1]) > 12), None)
    month_first = next((match[0] for match in matches if int(match[3]) > 12), None)
    if day_first and month_first:
        raise StudyError(
            "inconsistent-dates",
            t"Column {name!r} has the day first in {day_first!r} and the month first in {month_first!r}. "
            t"Use one date format, or name the column under `categorical` if the values are codes.",
            key="categorical",
        )
    if day_first or month_first:
        return bool(day_first)
    ambiguous = [match for match in matches if int(match[1]) != int(match[3])]
    if not ambiguous or default is not None:
        return default
    if all(match[2] == "." for match in ambiguous):  # no locale writes the month first with dots
        return True
    raise StudyError(
        "ambiguous-dates",
        t"Column {name!r} is ambiguous: {ambiguous[0][0]!r} may have the day or the month first. "
        t"Set `day_first: true` or `day_first: false`.",
        key="day_first",
    )


def infer_central_year(texts: Iterable[str]) -> int:
    """Return the middle of the years in `texts`, with the centuries that give them the shortest span.

    Of equal spans, the one that ends nearest to 2000 is used.
    """
    short_years, full_years = set(), set()
    for text in texts:
        if (match := _match_date(text)) and match["short_year"]:
            short_years.add(int(match["short_year"]))
        elif year := _FULL_YEAR.search(text):
            full_years.add(int(year[0]))
    options = [
        {*full_years, *(_expand_year(year, centre) for year in short_years)} or {_DEFAULT_YEAR}
        for centre in range(_DEFAULT_YEAR - 150, _DEFAULT_YEAR + 100)
    ]
    years = min(options, key=lambda years: (max(years) - min(years), abs(max(years) - _DEFAULT_YEAR)))
    return (min(years) + max(years) + 1) // 2


def parse_dates(texts: Iterable[str], day_first: bool | None, central_year: int) -> Floats:
    """Return `texts` as seconds since 1970 in UTC, with NaN for invalid dates.

    A two-digit year takes the century that is nearest to `central_year`.
    """
    dates = pd.Series([_normalise_date(text, day_first, central_year) for text in texts], dtype=object)
    seconds = _to_epoch_seconds(dates, "ISO8601")
    if (remaining := np.isnan(seconds) & dates.notna().to_numpy()).any():
        # The "mixed" parser would swap an invalid month with the day.
        remaining &= ~dates.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)", na=False).to_numpy(dtype=bool)
        with warnings.catch_warnings(action="ignore"):
            seconds[remaining] = _to_epoch_seconds(dates[remaining], "mixed")
    return seconds


def infer_minutes_first(texts: Iterable[str]) -> bool:
    """Return whether 12:30 means minutes and seconds, as values such as 59:30 or 1:02.5 in `texts` imply."""
    matches = filter(None, map(_TIME_OF_DAY.fullmatch, texts))
    return any(not match[3] and (int(match[1]) > 24 or match[4]) for match in matches)


def parse_durations(texts: Collection[str], minutes_first: bool) -> Floats:
    """Return `texts` as seconds, with NaN for invalid durations. A time of day counts from midnight."""
    durations = pd.Series([text if _DURATION.fullmatch(text) else None for text in texts], dtype=object)
    seconds = pd.to_timedelta(durations, errors="coerce").dt.total_seconds().to_numpy(dtype=float, copy=True)
    for index, match in enumerate(map(_TIME_OF_DAY.fullmatch, texts)):
        if match:
            hours = int(match[1]) % 12 + 12 * (match[5][0] in "pP") if match[5] else int(match[1])
            total = 3600 * hours + 60 * int(match[2]) + int(match[3] or 0)
            fraction = float((match[4] or "0").replace(",", "."))
            seconds[index] = total / (60 if minutes_first and not match[3] else 1) + fraction
    return seconds


def _match_date(text: str) -> re.Match[str] | None:
    return _DAY_AND_MONTH.fullmatch(text) or _UNAMBIGUOUS_DATE.fullmatch(text)


def _expand_year(short_year: int, central_year: int) -> int:
    return central_year + (short_year - central_year + 50) % 100 - 50


def _normalise_date(text: str, day_first: bool | None, central_year: int) -> str | None:
    """Return `text` with a four-digit year and an unambiguous month, or None if it is not a date."""
    if not (match := _match_date(text)):
        return text if is_compact_date(text) else None
    if year := match["short_year"]:
        start, end = match.span("short_year")
        text = f"{text[:start]}{_expand_year(int(year), central_year)}{text[end:]}"
    if match.re is not _DAY_AND_MONTH:
        return text
    day, month = (match[1], match[3]) if day_first else (match[3], match[1])
    start = match.end(3) + 1
    return f"{text[start : start + 4]}-{month:0>2}-{day:0>2}{text[start + 4 :]}"


def _to_epoch_seconds(texts: pd.Series, date_format: str) -> Floats:
    dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    elapsed = dates.dt.as_unit("us") - pd.Timestamp("1970-01-01", tz="UTC")
    return elapsed.dt.total_seconds().to_numpy(dtype=float, copy=True)
