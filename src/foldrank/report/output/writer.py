"""Writing of a report's files, with figures rendered in parallel."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from pathlib import Path

import matplotlib.style
from fontTools import subset
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.backends.backend_svg import FigureCanvasSVG

from foldrank.core.parallel import map_in_processes
from foldrank.core.text import make_slug
from foldrank.report.blocks import Block, Figure, NamedBlock, Section, Table
from foldrank.report.figures.layout import list_styles
from foldrank.report.output.csv_format import render_csv_table
from foldrank.report.output.html import render_html
from foldrank.report.output.latex import render_appendix, render_latex_table
from foldrank.report.references import CitedText
from foldrank.report.style import PlotStyles, make_styles

_FONT_LAYOUT_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]
# Verdana is as wide as DejaVu Sans, the font in which the layout is measured.
_SVG_FONTS = "svg{font-family:'DejaVu Sans',Verdana,sans-serif}"


def _render_figure(styles: PlotStyles, figure: Figure) -> tuple[bytes, bytes]:
    logging.getLogger("fontTools").setLevel(logging.ERROR)  # it logs every embedded font
    styles = make_styles(figure.class_labels, are_classes=True) or styles
    with matplotlib.style.context(list_styles()), warnings.catch_warnings(), _drop_font_layout_tables():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        rendered, text, pdf = figure.draw(styles), io.StringIO(), io.BytesIO()
        FigureCanvasSVG(rendered).print_svg(text, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        FigureCanvasPdf(rendered).print_pdf(pdf, metadata={"CreationDate": None})
    return _minify_svg(text.getvalue()).encode(), pdf.getvalue()


@contextmanager
def _drop_font_layout_tables() -> Iterator[None]:
    """Embed fonts without their layout tables, whose subsetting takes a third of a figure's rendering time."""
    options = subset.Options
    subset.Options = partial(options, drop_tables=[*options().drop_tables, *_FONT_LAYOUT_TABLES], hinting=False)
    try:
        yield
    finally:
        subset.Options = options


def _minify_svg(svg: str) -> str:
    """Halve the size of `svg`. Only tags are edited, since the text between them is user data."""

    def minify_tag(match: re.Match[str]) -> str:
        tag = re.sub(r"font-family: [^;\"]*;?", "", " ".join(match[1].split()))
        return re.sub(r"(\.\d{3})\d+", r"\1", tag) if tag.startswith(("<path", "<use")) else tag

    body = re.sub(r"(<[^>]*>)(?:\n *)?", minify_tag, svg[svg.index("<svg") :])
    return body.replace("</style>", f"{_SVG_FONTS}</style>", 1)


def write_report(
    report: Section, methods: CitedText, classifiers: Iterable[str], output_directory: Path, cores: int = 1
) -> None:
    """Write report.html, every table and figure, the methods text and the bibliography.

    Parameters
    ----------
    report : Section
        The root section.
    methods : CitedText
        The methods text.
    classifiers : iterable of str
        In the order in which they get their colours and markers.
    output_directory : Path
        Directory to write to. It is created if necessary.
    cores : int, default=1
        Maximum number of processes that render figures.
    """
    blocks, styles = list(report.iter_blocks()), make_styles(classifiers)
    tables = [block for block in blocks if isinstance(block, Table)]
    figures = [block for block in blocks if isinstance(block, Figure)]
    names = _assign_names(blocks)
    files = {
        "methods.txt": "\n\n".join(methods.to_paragraphs()) + "\n",
        "methods.tex": methods.to_latex() + "\n",
        "references.bib": methods.to_bibtex(),
        "appendix.tex": render_appendix(report.title, figures, tables, names),
    }
    with map_in_processes(partial(_render_figure, styles), figures, cores) as rendered:
        for table in tables:
            files[f"tables/{names[table]}.csv"] = render_csv_table(table)
            files[f"tables/{names[table]}.tex"] = render_latex_table(table, names[table])
        contents = {name: text.encode() for name, text in files.items()}
        for figure, (svg, pdf) in zip(figures, rendered, strict=True):
            contents |= {f"figures/{names[figure]}.svg": svg, f"figures/{names[figure]}.pdf": pdf}
    contents["report.html"] = render_html(report, styles, names, contents).encode()
    for part in ("tables", "figures"):
        (output_directory / part).mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (output_directory / name).write_bytes(content)


def _assign_names(blocks: list[Block]) -> dict[NamedBlock, str]:
    """Return the anchor of each section and the file stem of each table and figure, numbering any duplicates."""
    names: dict[tuple[type, str], NamedBlock] = {}
    for block in blocks:
        if isinstance(block, Section | Table | Figure):
            parts = [block.title] if isinstance(block, Section) else [block.subject, block.name]
            stem = "-".join(make_slug(part) for part in parts if part)
            candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
            names[next((type(block), name) for name in candidates if (type(block), name) not in names)] = block
    return {block: name for (_, name), block in names.items()}
