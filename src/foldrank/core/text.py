"""Formatting of names, counts and lists for messages and file names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence


def make_slug(text: str) -> str:
    """Return a recognisable ASCII fragment of a file name for `text`. It is not unique."""
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", ascii_text.lower()).strip("-")[:40] or "x"


def format_list(names: Sequence[object], max_items: int = 12) -> str:
    """Join the `repr` of the first `max_items` of `names`, and count the rest."""
    text = ", ".join(repr(name) for name in names[:max_items])
    return text if len(names) <= max_items else f"{text} and {len(names) - max_items:,} more"


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest match of `word` in `choices`, or else lists them."""
    by_casefold = {name.casefold(): name for name in choices}
    if matches := difflib.get_close_matches(word.casefold(), by_casefold, n=1):
        return f"Did you mean {by_casefold[matches[0]]!r}?"
    return f"Choose from {format_list(list(by_casefold.values()))}." if by_casefold else "There are no choices."


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` with `noun` in the singular or plural, as in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
