"""Formatting of numbers, lists and parameters for the report."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from foldrank.metrics.formatting import format_fixed


def format_significant(value: float) -> str:
    """Format the non-negative `value` with 3 significant digits and at most 3 decimals."""
    return format_fixed(value, min(3, max(0, 2 - math.floor(math.log10(value)))) if value > 0 else 0)


def format_duration(seconds: float) -> str:
    """Format `seconds` in seconds, minutes or hours."""
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def format_p_value(p: float) -> str:
    """Format the p-value `p` for a table."""
    if p < 0.001:
        return "< 0.001"
    # Rounding must not move a p-value across the significance level.
    return "> 0.05" if 0.05 < p < 0.0505 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def format_p_clause(p: float) -> str:
    """Format the p-value `p` for a sentence, as in "p = 0.012"."""
    text = format_p_value(p)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def join_names(names: Iterable[object], max_count: int = 6, conjunction: str = "and") -> str:
    """Join `names` as in "a, b and c", abbreviated to `max_count` items."""
    words = [str(name) for name in names]
    if len(words) > max_count:
        words = [*words[: max_count - 1], f"{len(words) - max_count + 1} others"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def group_names(pairs: Iterable[tuple[str, str]]) -> Iterable[tuple[str, list[str]]]:
    """Convert `pairs` of a name and a text to each distinct text with its names."""
    names = defaultdict(list)
    for name, text in pairs:
        names[text].append(name)
    return names.items()


def ensure_period(text: str) -> str:
    """Append a period to `text` unless it ends a sentence already."""
    return text if text.endswith((".", "?", "!")) else f"{text}."


def replace_backticks(message: str) -> str:
    """Replace the backticks in the terminal text `message` with quotation marks."""
    return re.sub(r"`([^`\n]+)`", r"‘\1’", message)


def format_param_value(value: object) -> str:
    """Format the hyperparameter `value`, with floats rounded to 3 significant digits."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(format_param_value, value))}]"
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)


def format_params(parameters: Mapping[str, object]) -> str:
    """Format `parameters` without rounding, so that they can be reproduced."""
    return ", ".join(f"{name} = {value}" for name, value in parameters.items())


def select_plural(count: int, singular: str, plural: str) -> str:
    """Return `singular` if `count` is 1, or else `plural`."""
    return singular if count == 1 else plural


def format_digits(value: float, digits: int = 3) -> str:
    """Format `value` with `digits` significant digits, including trailing zeros, and a typographic minus."""
    return f"{value:#.{digits}g}".removesuffix(".").replace("-", "−")


def format_rounded(value: float, digits: int = 3) -> str:
    """Format `value` with at most `digits` significant digits, and a typographic minus."""
    return f"{float(f'{value:.{digits}g}'):g}".replace("-", "−")
