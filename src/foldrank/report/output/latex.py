"""Rendering as LaTeX that compiles with pdflatex and booktabs alone, for any characters in names."""

import math
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache

from foldrank.report.blocks import Figure, NamedBlock, Table, TableCell
from foldrank.report.output.text_width import estimate_cell_width, estimate_text_width

_MATH_CHARACTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩµ×±≤≥·√→≈•◦"
_MATH_COMMANDS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega mu times pm leq geq cdot surd rightarrow approx "
    "bullet circ"
)
_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # In braces, these cannot be read as an argument of the \\ before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{
        character: f"\\{name}{{}}"
        for character, name in {
            "\\": "textbackslash",
            "~": "textasciitilde",
            "^": "textasciicircum",
            "`": "textasciigrave",
            "<": "textless",
            ">": "textgreater",
            "|": "textbar",
            "°": "textdegree",
            "€": "texteuro",
            "£": "pounds",
            "†": "dag",
            **dict(zip("ßøØłŁæÆœŒı", ["ss", "o", "O", "l", "L", "ae", "AE", "oe", "OE", "i"], strict=True)),
        }.items()
    },
    **{character: f"$\\{name}$" for character, name in zip(_MATH_CHARACTERS, _MATH_COMMANDS.split(), strict=True)},
    **{"−": "$-$", "–": "--", "—": "---", "²": "$^2$", '"': "''", "“": "``", "”": "''", "‘": "`", "’": "'"},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


@lru_cache(maxsize=4096)
def escape_latex(text: str) -> str:
    """Escape `text` as ASCII. A character without a pdflatex font is printed as its code point."""
    parts = unicodedata.normalize("NFC", text).split("--")
    return "-{}-{}".join("".join(map(_escape_character, part)) for part in parts)


def _escape_character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if not character.isprintable():
        return " "
    if character.isascii():
        return character
    decomposed = unicodedata.normalize("NFKD", character)
    if decomposed[0].isascii() and decomposed[0].isalpha() and all(map(unicodedata.combining, decomposed[1:])):
        return f"\\{_ACCENTS[decomposed[1]]}{{{decomposed[0]}}}" if decomposed[1:2] in _ACCENTS else decomposed[0]
    return escape_latex(decomposed) if decomposed.isascii() else f"{{[}}U+{ord(character):04X}{{]}}"


def format_caption(block: Table | Figure, *, continued: bool = False) -> str:
    """Format the escaped caption of `block`, or the short caption of a `continued` table."""
    title = f"{block.subject}: {block.title}" if block.subject else block.title
    if continued:
        return escape_latex(f"{title} (continued)")
    note = block.latex_note if isinstance(block, Table) else ""
    return escape_latex(f"{title}. {block.caption} {note}".strip())


def render_appendix(title: str, figures: list[Figure], tables: list[Table], names: Mapping[NamedBlock, str]) -> str:
    """Render a document that includes the methods text, and `figures` and `tables` by their file `names`."""
    floats = [
        rf"\begin{{figure}}[htbp]\centering\includegraphics[width=0.7\linewidth]{{figures/{names[figure]}.pdf}}"
        rf"\caption{{{format_caption(figure)}}}\label{{fig:{names[figure]}}}\end{{figure}}"
        for figure in figures
    ] + [rf"\input{{tables/{names[table]}.tex}}" for table in tables]
    lines = [
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        rf"\section*{{{escape_latex(title)}}}",
        r"\input{methods.tex}",
        r"\bibliographystyle{plain}\bibliography{references}",
        *(line + r"\clearpage" * (count % 8 == 0) for count, line in enumerate(floats, 1)),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


# Widths are in points.
_PAGE_WIDTH, _GUTTER, _PAGE_LINES = 345, 6, 50
_MIN_TEXT_WIDTH, _MIN_HEADING_WIDTH = 72, 44


def render_latex_table(table: Table, label: str) -> str:
    """Render `table` as floats that each fit a page. The first has the label `tab:<label>`."""
    header, *body = table.export_rows(table.latex_omitted)
    numeric = [any(row[column].value is not None for row in body) for column in range(len(header))]
    min_widths, preferred_widths = {}, {}
    for column, heading in enumerate(cell.text for cell in header):
        word_width = min(max(map(estimate_text_width, heading.split()), default=0), _MIN_HEADING_WIDTH)
        body_width = max((estimate_cell_width(row[column]) for row in body), default=0)
        min_widths[column] = max(word_width, body_width if numeric[column] else min(body_width, _MIN_TEXT_WIDTH))
        preferred_widths[column] = max(body_width, estimate_text_width(heading))
    floats: list[str] = []
    for group in _group_columns(min_widths, table.key_column_count):
        widths = _allocate_widths({column: min_widths[column] for column in group}, preferred_widths)
        line_limit = _PAGE_LINES - _count_lines(header, widths) - 1.5 * math.ceil(len(format_caption(table)) / 70)
        for rows in _split_pages([_count_lines(row, widths) for row in body], line_limit):
            lines = [
                r"\begin{table}[htbp]",
                rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GUTTER // 2}pt}}",
                rf"\caption{{{format_caption(table, continued=bool(floats))}}}"
                + ("" if floats else rf"\label{{tab:{label}}}"),
                rf"\smallskip\begin{{tabular}}{{{''.join('r' if numeric[column] else 'l' for column in group)}}}",
                *(r"\toprule", _render_row(header, widths, numeric, "b"), r"\midrule"),
            ]
            for index in rows:
                lines += [r"\midrule"] * (index == len(table.rows) != rows[0])
                lines.append(_render_row(body[index], widths, numeric, "t"))
            floats.append("\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]))
    # LaTeX limits the number of unprocessed floats.
    return "% Requires \\usepackage{booktabs}\n" + ("\\clearpage\n" if len(floats) > 4 else "\n").join(floats)


def _group_columns(widths: dict[int, float], key_count: int) -> list[list[int]]:
    """Partition the columns into groups that fit the page. Each starts with the first `key_count` columns."""
    first, others = list(widths)[:key_count], list(widths)[key_count:]
    groups = [list(first)]
    for column in others:
        total_width = sum(widths[index] + _GUTTER for index in [*groups[-1], column])
        if total_width > _PAGE_WIDTH and len(groups[-1]) > key_count:
            groups.append(list(first))
        groups[-1].append(column)
    return groups


def _allocate_widths(min_widths: dict[int, float], preferred_widths: dict[int, float]) -> dict[int, float]:
    """Distribute the remaining page width among the columns that would wrap, in ascending order of deficit."""
    widths = dict(min_widths)
    spare = max(0.0, _PAGE_WIDTH - sum(width + _GUTTER for width in min_widths.values()))
    by_deficit = sorted(min_widths, key=lambda column: preferred_widths[column] - min_widths[column])
    for index, column in enumerate(by_deficit):
        extra = min(preferred_widths[column] - min_widths[column], spare / (len(by_deficit) - index))
        widths[column] += extra
        spare -= extra
    return widths


def _count_lines(row: list[TableCell], widths: dict[int, float]) -> int:
    return max(
        (math.ceil(1.15 * estimate_cell_width(row[column]) / width) if _needs_wrapping(row[column], width) else 1)
        + len(row[column].below.splitlines())
        for column, width in widths.items()
    )


def _needs_wrapping(cell: TableCell, width: float) -> bool:
    return estimate_cell_width(cell) > width + 0.01


def _split_pages(heights: list[int], line_limit: float) -> Iterator[range]:
    start = used = 0
    for index, height in enumerate(heights):
        if used and used + height > line_limit:
            yield range(start, index)
            start, used = index, 0
        used += height
    yield range(start, len(heights))


def _render_row(row: list[TableCell], widths: dict[int, float], numeric: list[bool], anchor: str) -> str:
    cells = (_render_cell(row[column], width, numeric[column], anchor) for column, width in widths.items())
    return " & ".join(cells) + r" \\"


def _render_cell(cell: TableCell, width: float, is_numeric: bool, anchor: str) -> str:
    wraps = _needs_wrapping(cell, width)
    text = _insert_break_points(cell.text, width) if wraps else escape_latex(cell.text)
    text = rf"\textbf{{{text}}}" if cell.bold else text
    text += escape_latex(f"±{cell.spread}" * bool(cell.spread) + cell.mark)
    if wraps:
        return rf"\parbox[{anchor}]{{{width:.1f}pt}}{{\ragged{'left' if is_numeric else 'right'}\strut {text}\strut}}"
    if cell.below:
        lines = "".join(rf"\\\scriptsize {escape_latex(line)}" for line in cell.below.splitlines())
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}{lines}\end{{tabular}}"
    return text


def _insert_break_points(text: str, width: float) -> str:
    """Escape `text`, and allow a line break after every character of a word that exceeds `width`."""
    return " ".join(
        r"\allowbreak{}".join(map(escape_latex, word))
        if estimate_text_width(word) > width + 0.01
        else escape_latex(word)
        for word in text.split()
    )
