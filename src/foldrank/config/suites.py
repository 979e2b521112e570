"""Benchmark suites: the study key `suite`, and the description files under `data/suites/`."""

import csv
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PositiveInt, model_validator

from foldrank.config.fields import AsList, BaseSpec, Name, Url
from foldrank.core.errors import StudyError, make_diagnostic, raise_errors
from foldrank.core.package_data import SUITES_DIRECTORY
from foldrank.core.text import format_suggestion

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


class SuiteSpec(BaseSpec):
    """A benchmark suite, or a part of one. Any further key applies to each of its datasets."""

    model_config = ConfigDict(extra="allow")

    name: Name
    """A built-in suite, or the path of a description file."""
    path: Name | None = None
    url: Url | None = None
    datasets: Annotated[list[Name], AsList, Field(min_length=1)] | None = None
    max_rows: PositiveInt | None = None
    replication: bool = False
    """Whether to run the authors' tuning as well, and to check their conclusion."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value


class Layout(BaseSpec):
    """The file names in a dataset's directory, in which `{name}` is the name of the directory.

    A file of splits has lines of 0-based row indices, alternately training and test rows.
    """

    data: Name
    test: Name | None = None
    holdouts: Name | None = None
    """The published test splits."""
    tuning: Name | None = None
    """The published tuning split of the rows of `data`."""
    standardise: bool = False
    """Whether to standardise the features of `data` and of `test` separately."""

    def get_file_names(self, dataset: str) -> dict[str, str]:
        """Return the names of the files of `dataset`, by field."""
        patterns = self.model_dump(exclude={"standardise"}, exclude_none=True)
        return {key: pattern.replace("{name}", dataset) for key, pattern in patterns.items()}


class SuiteSource(BaseSpec):
    """The location of a suite's files, which each of its datasets has as its source."""

    name: Name
    path: Name | None
    url: Url | None
    layouts: list[Layout]
    max_rows: PositiveInt | None

    def __str__(self) -> str:
        return self.name

    @property
    def is_archive(self) -> bool:
        """Whether the files must be unpacked, as opposed to being in the directory `path`."""
        return self.path is None or self.path.lower().endswith(_ARCHIVE_SUFFIXES)


class Claim(BaseSpec):
    """A paper's conclusion that the published methods `winners`, of one `family`, are better than `rivals`."""

    family: Name
    winners: list[Name] = Field(min_length=1)
    rivals: list[Name] = Field(min_length=1)
    critique: Name | None = None
    """The citation key of a paper that disputes it."""


class SuiteDescription(BaseSpec):
    """The content of a description file."""

    title: Name
    credit: Name
    citation: Name | None = None
    """A key of the report's bibliography."""
    url: Url | None = None
    metric: Name
    scores: Name
    """A CSV file with a row for each dataset of the suite, and a column for each published method."""
    decimals: int = 12
    """The precision of `scores` as fractions. The study's scores are rounded to it before they are ranked."""
    layouts: list[Layout] = Field(min_length=1)
    """Alternatives, in order of preference."""
    dataset: dict[str, Any] = {}
    """Keys of each dataset."""
    counterparts: dict[Name, Name] = {}
    """The published method that corresponds to a classifier, by the classifier's name."""
    claim: Claim | None = None


def load_suite(spec: SuiteSpec, study_directory: Path) -> tuple[SuiteDescription, list[dict[str, object]]]:
    """Read the description of a suite.

    Parameters
    ----------
    spec : SuiteSpec
    study_directory : Path
        The directory that a relative path of a description file starts from.

    Returns
    -------
    description : SuiteDescription
        Its `scores` is an absolute path.
    entries : list of dict
        The keys of each selected dataset, and with `spec.replication` those of its run with the published tuning.
    """
    built_in = {path.stem: path for path in sorted(SUITES_DIRECTORY.glob("*.toml"))}
    if spec.name not in built_in and not spec.name.endswith(".toml"):
        raise StudyError("unknown-suite", t"Unknown suite {spec.name!r}. {format_suggestion(spec.name, built_in)}")
    path = built_in.get(spec.name) or study_directory / Path(spec.name).expanduser()
    try:
        description = SuiteDescription.model_validate(tomllib.loads(path.read_text(encoding="utf-8")))
        description = description.model_copy(update={"scores": str(path.parent / description.scores)})
        with Path(description.scores).open(encoding="utf-8", newline="") as file:
            names = [row[0] for row in csv.reader(file) if row][1:]
    except (OSError, ValueError) as error:
        raise StudyError("invalid-suite", t"Cannot read the suite description {spec.name}: {error}") from None
    raise_errors(
        make_diagnostic(
            "unknown-entry", t"The suite has no dataset {name!r}. {format_suggestion(name, names)}", key="datasets"
        )
        for name in spec.datasets or ()
        if name not in names
    )
    if not (spec.path or (url := spec.url or description.url)):
        raise StudyError("missing-key", t"The suite {spec.name!r} has no `url`, so it requires `path`.", key="path")
    source = SuiteSource(
        name=path.stem,
        path=spec.path,
        url=None if spec.path else url,
        layouts=description.layouts,
        max_rows=spec.max_rows,
    )
    keys = {"credit": description.credit, "optional": spec.datasets is None, **description.dataset}
    keys |= (spec.model_extra or {}) | {"suite": source}
    entries: list[dict[str, object]] = [keys | {"name": name} for name in dict.fromkeys(spec.datasets or names)]
    if spec.replication and all(layout.tuning for layout in description.layouts):
        extra_run = {"protocol": "published", "optional": True}
        entries += [
            entry | extra_run | {"name": f"{entry['name']}-published", "audits": entry["name"]} for entry in entries
        ]
    return description, entries
