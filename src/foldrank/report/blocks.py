"""Document model of a report. All text is unescaped: each output format applies its own escaping."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import InitVar, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Self

import pandas as pd

from foldrank.metrics.formatting import format_fixed

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Drawing

type CellContent = TableCell | str | float
"""A number is shown as an integer."""
type Columns = dict[str | TableCell, Iterable[CellContent]]
"""By heading. A heading that users choose is a `TableCell`, so that it cannot collide with the others."""


@dataclass(slots=True, unsafe_hash=True)
class TableCell:
    """One cell of a `Table`.

    Attributes
    ----------
    text : str
        Displayed text.
    value : float or None
        Unrounded number for sorting and CSV. NaN for a missing number, and None for a text cell.
    bold, muted : bool
        Font weight and colour.
    shade : float
        Background, from -1 (orange) to 1 (blue).
    below : str
        Smaller text under `text`.
    is_classifier : bool
        Whether `text` names a classifier, and is shown with its marker.
    link_target : Section or None
        Section that the cell links to.
    interval : tuple of float or None
        Lower bound, estimate and upper bound, as fractions of the cell's width.
    bar_fractions : tuple of float
        Segments of a stacked bar.
    spread, mark : str
        Standard deviation and significance mark, which follow `text` in LaTeX only.
    full_text : str
        Replaces an abbreviated `text` in CSV.
    """

    text: str
    value: float | None = None
    bold: bool = False
    muted: bool = False
    shade: float = 0.0
    below: str = ""
    is_classifier: bool = False
    link_target: Section | None = None
    interval: tuple[float, float, float] | None = None
    bar_fractions: tuple[float, ...] = ()
    spread: str = ""
    mark: str = ""
    full_text: str = ""


def _to_cell(content: CellContent) -> TableCell:
    if isinstance(content, TableCell):
        return content
    return TableCell(content) if isinstance(content, str) else TableCell(format_fixed(content, 0), float(content))


@dataclass(eq=False)
class Table:
    """A table, written as HTML, CSV and LaTeX.

    Attributes
    ----------
    name : str
        Stem of its file names.
    title, caption : str
        Text above and below it.
    columns : dict
        The body, from which `header` and `rows` are built. A column with an empty heading, other than the first, is a
        graphic that only HTML shows.
    footer : list of list of TableCell
        Summary rows.
    hint, latex_note : str
        Continuations of the caption, in HTML only and in LaTeX only.
    subject : str
        Title of its section, for the exported files.
    is_matrix : bool
        Whether rows and columns correspond, which disables sorting.
    records : DataFrame or None
        Content of the CSV file, if cells show several numbers.
    panels : list of Table
        Small tables that replace `rows` in HTML.
    key_column_count : int
        Number of leading columns that identify a row. They are repeated if the table is split, and stay visible
        on a narrow screen.
    latex_omitted : str or None
        Heading of a column that LaTeX omits.
    """

    name: str
    title: str
    columns: InitVar[Columns]
    caption: str = ""
    footer: list[list[TableCell]] = field(default_factory=list)
    hint: str = ""
    subject: str = ""
    is_matrix: bool = False
    records: pd.DataFrame | None = None
    panels: list[Table] = field(default_factory=list)
    key_column_count: int = 1
    latex_note: str = ""
    latex_omitted: str | None = None

    def __post_init__(self, columns: Columns) -> None:
        self.header = list(map(_to_cell, columns))
        self.rows = [list(map(_to_cell, row)) for row in zip(*columns.values(), strict=True)]

    def add_footer(self, *contents: CellContent) -> None:
        """Append a summary row that starts with `contents`."""
        self.footer.append([*map(_to_cell, contents), *(TableCell("") for _ in self.header[len(contents) :])])

    def export_rows(self, omitted: str | None = None) -> list[list[TableCell]]:
        """Return the header, body and footer, without graphics and the column with the heading `omitted`."""
        indices = [index for index, cell in enumerate(self.header) if index == 0 or cell.text not in ("", omitted)]
        return [[row[index] for index in indices] for row in [self.header, *self.rows, *self.footer]]


@dataclass(eq=False)
class Figure:
    """A figure, written as SVG and PDF.

    Attributes
    ----------
    name, title, caption, subject : str
        As for `Table`.
    draw : partial
        Creates the Matplotlib figure from the styles of the classifiers. Another process may call it.
    class_labels : sequence of str
        If there are any, `draw` receives their styles instead.
    tooltips : list of list of str
        Tooltip of each point of each line.
    """

    name: str
    title: str
    caption: str
    draw: partial[Drawing]
    class_labels: Sequence[str] = ()
    subject: str = ""
    tooltips: list[list[str]] = field(default_factory=list)


@dataclass
class Conclusion:
    """A one-sentence `summary`, with `details` by topic."""

    summary: str
    details: dict[str, str]

    def __str__(self) -> str:
        return "\n".join([self.summary, *(f"{topic}: {text}" for topic, text in self.details.items())])


@dataclass
class Paragraph:
    """A paragraph of `text`, which links to `link_target` if that is set."""

    text: str
    link_target: Section | None = None


@dataclass
class Notes:
    """A bulleted list."""

    items: Sequence[str]


@dataclass
class DefinitionList:
    """Descriptions by term."""

    items: dict[str, str]


@dataclass
class Downloads:
    """Links to `files`, by path relative to the report."""

    files: list[str]


@dataclass
class CodeBlock:
    """Preformatted text."""

    text: str


@dataclass(eq=False)
class Section:
    """A titled sequence of blocks.

    Attributes
    ----------
    title, summary : str
        Heading and subheading.
    content : iterable of Block or None
        It may include sections. `blocks` has it without None and empty sections.
    collapsed : bool or None
        Initial state of a collapsible section. None if it is not collapsible.
    hint : str
        Instructions for interactive use, not printed.
    """

    title: str
    content: InitVar[Iterable[Block | None]]
    summary: str = ""
    collapsed: bool | None = None
    hint: str = ""

    def __post_init__(self, content: Iterable[Block | None]) -> None:
        self.blocks: list[Block] = [block for block in content if block and getattr(block, "blocks", True)]

    def iter_blocks(self) -> Iterator[Block]:
        """Yield all descendant blocks, depth first."""
        for block in self.blocks:
            yield block
            if isinstance(block, Section):
                yield from block.iter_blocks()

    def propagate_subject(self) -> Self:
        """Set the `subject` of every descendant table and figure to this section's title."""
        for block in self.iter_blocks():
            if isinstance(block, Table | Figure):
                block.subject = self.title
        return self


type NamedBlock = Table | Figure | Section
type Block = NamedBlock | Conclusion | Paragraph | Notes | DefinitionList | Downloads | CodeBlock
