"""The catalogue of bundled datasets, and their citations."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from foldrank.core.errors import StudyError
from foldrank.core.package_data import BUNDLED_DIRECTORY
from foldrank.core.text import format_suggestion


@dataclass(frozen=True)
class BundledDataset:
    """An entry of `data/bundled/catalogue.toml`, which documents the fields."""

    name: str
    credit: str
    citations: list[str]
    upstream: str | None = None
    curves: bool = False
    categorical: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        """The file with the features and the target."""
        return BUNDLED_DIRECTORY / f"{self.name}.csv"

    @property
    def source(self) -> tuple[str, str] | None:
        """The key and value that name the upstream source in a study."""
        key, _, value = (self.upstream or "").partition(": ")
        return (key, value) if key else None


@cache
def load_catalogue() -> dict[str, BundledDataset]:
    """Return the bundled datasets by name."""
    entries = tomllib.loads((BUNDLED_DIRECTORY / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: BundledDataset(name, **fields) for name, fields in entries.items()}


def find_bundled_dataset(key: str, value: str) -> BundledDataset | None:
    """Return the bundled dataset that the source `key: value` names, or that is a copy of that source."""
    catalogue = load_catalogue()
    if key != "bundled":
        return next((dataset for dataset in catalogue.values() if dataset.source == (key, value)), None)
    if value not in catalogue:
        advice = format_suggestion(value, catalogue)
        raise StudyError("unknown-bundled-dataset", t"No dataset is bundled as {value!r}. {advice}", key="bundled")
    return catalogue[value]


def get_citations(source: str) -> dict[str, str]:
    """Look up the references for a dataset.

    Parameters
    ----------
    source : str
        A value of the column `source` in the result table `datasets`, such as "uci: 45" or "bundled: wine".

    Returns
    -------
    dict of str to str
        BibTeX entries by citation key. It is empty unless the source is bundled.
    """
    text = (BUNDLED_DIRECTORY / "references.bib").read_text(encoding="utf-8")
    entries = {match[1]: match[0] for match in re.finditer(r"^@\w+\{(\w+),.*?^\}", text, re.MULTILINE | re.DOTALL)}
    matches = (item for item in load_catalogue().values() if source in (item.upstream, f"bundled: {item.name}"))
    return {key: entries[key] for item in matches for key in item.citations}
