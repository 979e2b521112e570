"""Rendering of the report as one self-contained HTML file."""

import base64
import math
import re
from collections.abc import Mapping
from functools import partial

import jinja2
from markupsafe import Markup, escape

from foldrank.report.blocks import Block, NamedBlock, Section, Table, TableCell
from foldrank.report.formatting import replace_backticks
from foldrank.report.output.text_width import estimate_cell_width
from foldrank.report.style import PlotStyle, PlotStyles

_SHADE_COUNT = 8
_MAX_TEXT_LENGTH, _MAX_NAME_LENGTH = 34, 18
_PIXELS_PER_POINT = 1.5
_MEDIA_TYPES = {"csv": "text/csv", "pdf": "application/pdf", "svg": "image/svg+xml"}
# In the points of `estimate_cell_width`.
_PRINT_WIDTH, _WRAPPED_TEXT_WIDTH, _PADDING, _MARKER_WIDTH = 440, 60, 8, 10


def render_html(
    report: Section, styles: PlotStyles, names: Mapping[NamedBlock, str], files: Mapping[str, bytes]
) -> str:
    """Render `report` as HTML.

    Parameters
    ----------
    report : Section
        The root section.
    styles : PlotStyles
        Style of each classifier.
    names : mapping of block to str
        Anchor of each section, and file stem of each table and figure.
    files : mapping of str to bytes
        Content of the files to embed, by relative path.

    Returns
    -------
    str
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("foldrank.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["replace_backticks"] = replace_backticks
    marker_classes = {name: f"m{index}" for index, name in enumerate(styles)}
    return environment.get_template("report.html").render(
        report=report,
        names=names,
        contents=_list_contents(report),
        markers={marker_classes[name]: _format_marker_css(style) for name, style in styles.items()},
        shades=[(step, round(0.62 * step / _SHADE_COUNT, 2)) for step in range(1, _SHADE_COUNT + 1)],
        group_blocks=_group_blocks,
        embed_file=lambda name: _encode_data_uri(name, files[name]),
        get_svg=lambda figure: _prepare_svg(files[f"figures/{names[figure]}.svg"].decode(), names[figure]),
        render_table_body=partial(_render_table_body, marker_classes=marker_classes, names=names),
        compute_print_zoom=_compute_print_zoom,
    )


def _list_contents(report: Section) -> dict[Section, list[Section]]:
    """Return the subsections of each section. Of several with the same title, only the last is listed."""
    contents = {
        section: [child for child in section.blocks if isinstance(child, Section)]
        for section in report.blocks
        if isinstance(section, Section)
    }
    by_title = {child.title: child for children in contents.values() for child in children}
    return {
        section: [child for child in children if by_title[child.title] is child]
        for section, children in contents.items()
    }


def _group_blocks(section: Section) -> list[tuple[str, list[Block]]]:
    """Group consecutive blocks by type, for layout. A single figure and the next table form a `Pair`."""
    groups: list[tuple[str, list[Block]]] = []
    for block in section.blocks:
        block_type, (previous_type, previous) = type(block).__name__, groups[-1] if groups else ("", [])
        if previous_type == "Figure" and len(previous) == 1 and isinstance(block, Table) and not block.is_matrix:
            groups[-1] = "Pair", [*previous, block]
        elif block_type == previous_type:
            previous.append(block)
        else:
            groups.append((block_type, [block]))
    return groups


def _format_marker_css(style: PlotStyle) -> str:
    vertices = ",".join(f"{50 + 45 * x:.0f}% {50 - 45 * y:.0f}%" for x, y in style.marker)
    return f"background:{style.colour};clip-path:polygon({vertices})"


def _encode_data_uri(name: str, content: bytes) -> str:
    media_type = _MEDIA_TYPES.get(name.rpartition(".")[2], "text/plain")
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _prepare_svg(svg: str, name: str) -> dict[str, object]:
    """Return the size of `svg` in pixels, and a function that renders it with its ids prefixed by `name`."""
    width, height = (round(float(size) * _PIXELS_PER_POINT) for size in re.findall(r'"([\d.]+)pt"', svg)[:2])

    def prefix_ids(tag: re.Match[str]) -> str:
        return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{name}.", tag[0])

    return {"width": width, "height": height, "render": lambda: Markup(re.sub("<[^>]*>", prefix_ids, svg))}


def _is_long_text(cell: TableCell) -> bool:
    return len(cell.text) > _MAX_TEXT_LENGTH and not cell.is_classifier


def _is_long_name(cell: TableCell) -> bool:
    """Return whether `cell` has a name so long that it may break at any character in print."""
    return max(map(len, [cell.text] if cell.is_classifier else cell.text.split()), default=0) > _MAX_NAME_LENGTH


def _compute_print_zoom(table: Table) -> float:
    """Compute the scale at which all columns of `table` fit the printed page."""

    def get_min_width(cell: TableCell) -> float:
        wraps = _is_long_name(cell) or len(cell.text) > _MAX_TEXT_LENGTH
        return _WRAPPED_TEXT_WIDTH if wraps else estimate_cell_width(cell) + _MARKER_WIDTH * cell.is_classifier

    total_width = 0.0
    for heading, *cells in zip(table.header, *table.rows, *table.footer, strict=True):
        words = [heading] if heading.is_classifier else map(TableCell, heading.text.split())
        total_width += (max(map(get_min_width, [*words, *cells]), default=0) or _WRAPPED_TEXT_WIDTH / 2) + _PADDING
    return round(min(1.0, _PRINT_WIDTH / total_width), 2)


def _render_table_body(table: Table, marker_classes: dict[str, str], names: Mapping[NamedBlock, str]) -> Markup:
    """Render the rows of `table`. A template macro per cell would take seconds on a large study."""
    numeric = [any(row[column].value is not None for row in table.rows) for column in range(len(table.header))]
    is_long = [any(_is_long_text(row[column]) for row in table.rows) for column in range(len(table.header))]

    def render_content(cell: TableCell) -> str:
        text = str(escape(cell.text))
        if cell.is_classifier and cell.text in marker_classes:
            text = f'<span class="mark {marker_classes[cell.text]}">{text}</span>'
        if cell.link_target and cell.link_target in names:  # a section without results is omitted
            text = f'<a href="#{names[cell.link_target]}">{text}</a>'
        return text + (f"<small>{escape(cell.below)}</small>" if cell.below else "") + _render_cell_graphic(cell)

    def format_attributes(cells: list[TableCell], column: int) -> str:
        is_key = 0 < column < table.key_column_count
        attributes = _format_class_attribute(cells[column], words=not numeric[column], long=is_long[column], key=is_key)
        if column == 0 and table.key_column_count > 1:  # on a narrow screen, this replaces the other key columns
            keys = ", ".join(cell.text for cell in cells[1 : table.key_column_count] if cell.text)
            attributes += f' data-keys="{escape(keys)}"'
        return attributes

    def render_heading(column: int) -> str:
        # Not a <button>, which Chromium leaves blank in repeated headers when printing.
        is_sortable, content = table.header[column].text and not table.is_matrix, render_content(table.header[column])
        inner = f'<span role="button" tabindex="0">{content}</span>' if is_sortable else content
        return f'<th scope="col"{format_attributes(table.header, column)}>{inner}</th>'

    def render_row(cells: list[TableCell]) -> str:
        parts = []
        for column, cell in enumerate(cells):
            attributes = format_attributes(cells, column)
            if cell.value is not None and not table.is_matrix:
                attributes += ' data-value=""' if math.isnan(cell.value) else f' data-value="{cell.value:.7g}"'
            tag = "td" if column else "th"
            parts.append(f"<{tag}{attributes}>{render_content(cell)}</{tag}>")
        return f"<tr>{''.join(parts)}</tr>\n"

    head = "".join(map(render_heading, range(len(table.header))))
    foot = f"<tfoot>{''.join(map(render_row, table.footer))}</tfoot>" if table.footer else ""
    return Markup(f"<thead><tr>{head}</tr></thead><tbody>{''.join(map(render_row, table.rows))}</tbody>{foot}")


def _format_class_attribute(cell: TableCell, **column_classes: bool) -> str:
    step = round(min(abs(cell.shade), 1) * _SHADE_COUNT)
    conditions = {
        **column_classes,
        "name": _is_long_name(cell),
        "bold": cell.bold,
        "muted": cell.muted,
        f"{'up' if cell.shade > 0 else 'down'}{step}": step > 0,
    }
    classes = " ".join(name for name, applies in conditions.items() if applies)
    return f' class="{classes}"' if classes else ""


def _render_cell_graphic(cell: TableCell) -> str:
    if cell.interval:
        low, estimate, high = (f"{fraction:.1%}" for fraction in cell.interval)
        return f'<span class="interval" style="--low:{low};--at:{estimate};--high:{high}"></span>'
    parts = "".join(f'<i style="width:{fraction:.1%}"></i>' for fraction in cell.bar_fractions)
    return f'<span class="stack">{parts}</span>' if parts else ""
