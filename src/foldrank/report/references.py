"""Text with citations. The bibliography is in `references.toml`."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from foldrank.report.formatting import join_names
from foldrank.report.output.latex import escape_latex


@dataclass(frozen=True)
class Citation:
    """A journal article or thesis. `authors` is in BibTeX's format: `Family, Given and Family, Given`."""

    authors: str
    year: int
    title: str
    venue: str
    volume: int | None = None
    pages: str | None = None
    entry_type: str = "article"

    @property
    def surnames(self) -> list[str]:
        """The authors' family names."""
        return [author.split(",")[0] for author in self.authors.split(" and ")]

    @property
    def author_year(self) -> str:
        """The in-text citation."""
        names = join_names(self.surnames) if len(self.surnames) < 3 else f"{self.surnames[0]} et al."
        return f"{names} {self.year}"

    def __str__(self) -> str:
        degree = {"phdthesis": "PhD thesis", "mastersthesis": "Master's thesis"}.get(self.entry_type)
        source = f"{degree}, {self.venue}" if degree else f"{self.venue} {self.volume}, {self.pages}"
        period = "" if self.title.endswith("?") else "."
        return f"{join_names(self.surnames)} ({self.year}). {self.title}{period} {source}."


_ENTRIES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
CITATIONS = {key: Citation(**fields) for key, fields in _ENTRIES.items()}


type Sentence = str | tuple[str, ...]
"""Text without its period. In a tuple it is followed by the keys of `CITATIONS` that it cites."""


class CitedText:
    """Paragraphs of sentences. `dataset_entries` has BibTeX entries by key, which are listed without being cited."""

    def __init__(self, paragraphs: Iterable[Iterable[Sentence]], dataset_entries: dict[str, str]) -> None:
        self._paragraphs = [[(item,) if isinstance(item, str) else item for item in items] for items in paragraphs]
        self.citations = {key: CITATIONS[key] for items in self._paragraphs for _, *keys in items for key in keys}
        self.dataset_entries = dataset_entries

    def to_paragraphs(self) -> list[str]:
        """Render each paragraph as text, with author-year citations."""

        def format_sentence(text: str, *keys: str) -> str:
            return f"{text} ({'; '.join(CITATIONS[key].author_year for key in keys)})." if keys else f"{text}."

        return [" ".join(starmap(format_sentence, sentences)) for sentences in self._paragraphs if sentences]

    def to_latex(self) -> str:
        """Render the text as LaTeX."""

        def format_sentence(text: str, *keys: str) -> str:
            return escape_latex(text) + (rf"~\cite{{{','.join(keys)}}}." if keys else ".")

        nocite = rf"\nocite{{{','.join(self.dataset_entries)}}}" if self.dataset_entries else ""
        return nocite + "\n\n".join("\n".join(starmap(format_sentence, items)) for items in self._paragraphs if items)

    def to_bibtex(self) -> str:
        """Render `citations` and `dataset_entries` as a BibTeX file, sorted by key."""
        entries = {key: _format_bibtex_entry(key, citation) for key, citation in self.citations.items()}
        return "\n".join(f"{entry.strip()}\n" for _, entry in sorted((self.dataset_entries | entries).items()))


def _format_bibtex_entry(key: str, citation: Citation) -> str:
    fields = {
        # BibTeX treats an accented letter as one character only inside braces.
        "author": re.sub(r"[^ -~]", lambda letter: f"{{{escape_latex(letter[0])}}}", citation.authors),
        "title": f"{{{escape_latex(citation.title)}}}",
        "journal" if citation.entry_type == "article" else "school": escape_latex(citation.venue),
        "volume": citation.volume,
        "pages": citation.pages and escape_latex(citation.pages),
        "year": citation.year,
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{citation.entry_type}{{{key},\n{lines}}}\n"
