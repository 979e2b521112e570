"""Estimates of printed text width, for fitting tables to the page without typesetting them."""

from functools import lru_cache

from foldrank.report.blocks import TableCell

# In points, for 8-point Computer Modern, rounded up to the maximum of each group.
_CHARACTER_WIDTHS = {
    **dict.fromkeys(" .,:;!'|[]()ijlft-", 3.3),
    **dict.fromkeys("0123456789acegorsz/_", 4.3),
    **dict.fromkeys("bdhknpquvxy", 4.8),
    **dict.fromkeys("mw%&@#+=<>−±≈", 7.1),
    **dict.fromkeys("MW—…", 8.8),
}
_CAPITAL_WIDTH, _CODE_POINT_WIDTH, _BOLD_FACTOR = 6.7, 40.0, 1.16


@lru_cache(maxsize=4096)
def estimate_text_width(text: str) -> float:
    """Estimate the width of `text` in points."""
    return sum(
        _CHARACTER_WIDTHS.get(character) or (_CAPITAL_WIDTH if character < "\u0400" else _CODE_POINT_WIDTH)
        for character in text
    )


def estimate_cell_width(cell: TableCell) -> float:
    """Estimate the width of the longest line of `cell` in points."""
    below = max(map(estimate_text_width, cell.below.splitlines()), default=0)
    suffix = estimate_text_width(f"±{cell.spread}" * bool(cell.spread) + "0" * bool(cell.mark))
    return max(estimate_text_width(cell.text) * (_BOLD_FACTOR if cell.bold else 1) + suffix, 0.95 * below)
