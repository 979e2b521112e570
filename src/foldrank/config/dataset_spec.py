"""Models of an entry under `datasets`. `docs/data.md` and `docs/validation.md` document the keys."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator
from pydantic.json_schema import SkipJsonSchema

from foldrank.config import limits
from foldrank.config.fields import AsList, BaseSpec, ColumnKey, ColumnKeys, GridValues, Name, Text, Url
from foldrank.config.suites import SuiteSource

SOURCE_KEYS = ("path", "url", "uci", "openml", "cran", "bundled", "each", "suite")
COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
NESTED = "nested"


class LongFormat(BaseSpec):
    """The columns of a table that has one row per measurement."""

    id: ColumnKey
    time: ColumnKey
    value: Annotated[ColumnKeys, Field(min_length=1)]
    """One column per channel."""
    channel: ColumnKey | None = None


def _to_ranges(value: object) -> object:
    is_pair = isinstance(value, list | tuple) and value and not isinstance(value[0], list | tuple)
    return [value] if is_pair else value


Ranges = Annotated[list[tuple[float, float]], BeforeValidator(_to_ranges)]


class CurvesSpec(BaseSpec):
    """The layout, domain and basis expansions of functional data."""

    derivatives: Annotated[list[Annotated[int, Field(ge=0, le=2)]], AsList, Field(min_length=1)] = [0]
    bases: dict[str, Annotated[list[PositiveInt], AsList] | None] | None = None
    long: LongFormat | None = None
    samples: Literal["rows", "columns"] | None = None
    covariates: ColumnKeys = []
    range: Ranges = []
    exclude: Ranges = []
    x_title: Text | None = None
    y_title: Text | None = None


class Threshold(BaseSpec):
    """The decision threshold on the positive class's score, or the rule that selects it on training rows."""

    rule: Literal["fixed", "sensitivity", "specificity", "youden"]
    value: Annotated[float, Field(ge=0, le=1)] | None = None
    """The fixed threshold, or the required sensitivity or specificity."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        match value:
            case "youden":
                return {"rule": value}
            case int() | float() if not isinstance(value, bool):
                return {"rule": "fixed", "value": value}
            case {"rule": _}:
                return value
            case dict() if list(value) in (["sensitivity"], ["specificity"]):
                ((rule, level),) = value.items()
                return {"rule": rule, "value": level}
        raise ValueError("Expected a number from 0 to 1, {sensitivity: 0.9}, {specificity: 0.9} or youden")

    @model_validator(mode="after")
    def _require_value(self) -> Self:
        if self.value is None and self.rule != "youden":
            raise ValueError(f"The rule {self.rule!r} requires a number from 0 to 1")
        return self


class Bands(BaseSpec):
    """Discretisation of a numeric target into classes. Each interval includes its upper cut point."""

    cuts: Annotated[list[float], AsList, Field(min_length=1)]
    labels: list[Name]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.cuts != sorted(set(self.cuts)):
            raise ValueError(f"`cuts` must be strictly increasing, got {self.cuts}")
        if len(self.labels) != len(self.cuts) + 1:
            raise ValueError(f"{len(self.cuts)} `cuts` require {len(self.cuts) + 1} `labels`, got {len(self.labels)}")
        return self


class ReadOptions(BaseSpec):
    """Options that override what the readers infer from a file."""

    format: Name | None = None
    member: Name | None = None
    sheet: ColumnKey | None = None
    object: Name | None = None
    header: bool | Annotated[int, Field(ge=0)] | None = None
    """The number of header rows."""
    repeated_names: Literal["refuse", "number"] = "refuse"
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    samples: Literal["rows", "columns"] = "rows"
    """Whether each row or each column of a table is a sample."""
    skip_lines: Annotated[list[PositiveInt], AsList] = []
    target: ColumnKey | None = None


class DatasetSpec(ReadOptions):
    """A dataset: its source, its columns and how it is split."""

    name: Name
    path: Name | None = None
    url: Url | None = None
    uci: PositiveInt | None = None
    openml: PositiveInt | None = None
    cran: Annotated[str, Field(pattern=r"^[A-Za-z][\w.]*/\w[\w.+-]*$")] | None = None
    bundled: Name | None = None
    each: Name | None = None
    """A glob pattern. `expand_each` replaces the entry with one entry per file."""
    suite: SkipJsonSchema[SuiteSource | None] = None
    """Set by `load_suite`, for each dataset of the study's `suite`."""
    test_path: Name | None = None
    labels_path: Name | None = None
    upstream: bool = False
    """Whether to download the source even if a copy is bundled. The study key `source` sets the default."""
    checksum: Name | None = None
    optional: bool | str = False
    credit: Text | None = None

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: Annotated[list[Text], AsList] = []
    positive: Name | None = None
    threshold: Threshold | None = None
    label_pattern: re.Pattern[str] | None = None
    labels: dict[Text, Name | None] = {}
    bands: Bands | None = None
    drop: ColumnKeys = []
    keep: ColumnKeys = []
    categorical: ColumnKeys = []
    orders: dict[Text, list[Text]] = {}
    subgroups: ColumnKeys = []
    """Columns for each of whose values the scores are also reported."""
    coding: Literal["one-hot", "ordinal"] = "one-hot"
    curves: CurvesSpec | None = None
    transpose: bool = False

    guards: bool = True
    group: ColumnKey | Annotated[ColumnKeys, Field(min_length=1)] | None = None
    group_pattern: re.Pattern[str] | None = None
    split: ColumnKey | None = None
    splits: Name | None = None
    resamples: Annotated[int, Field(ge=1, le=limits.MAX_REPEATS)] | None = None
    leave_out: ColumnKey | None = None
    time: ColumnKey | None = None

    protocol: Literal["nested", "thesis", "published"] = "nested"
    grids: dict[Name, GridValues] = {}
    audits: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, value: object) -> object:
        if not isinstance(value, dict):
            return value
        # A bare `curves:` is null in YAML, and means curves with the default settings.
        if value.get("curves", False) in (None, True):
            value = value | {"curves": {}}
        if "samples" in value and isinstance(value.get("curves"), dict):  # curves have an axis, not feature names
            value = value | {"samples": "rows", "curves": {"samples": value["samples"]} | value["curves"]}
        source = next((key for key in SOURCE_KEYS if key in value), None)
        return {"name": _derive_dataset_name(source, value[source]), **value} if source else value

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self._list_provided_keys(*SOURCE_KEYS)) != 1:
            raise ValueError(f"Set exactly one source: {', '.join(SOURCE_KEYS[:-1])}")
        schemes = self._list_provided_keys("test_path", "split", "splits", "leave_out", "time")
        if len(schemes) > 1:
            raise ValueError(f"{' and '.join(schemes)} each define the test rows. Set only one of them")
        if self.protocol != NESTED and (keys := [*schemes, *self._list_provided_keys("group")]):
            raise ValueError(f"{keys[0]} requires `protocol: nested`, got {self.protocol!r}")
        if self.resamples is not None and not self._list_provided_keys("test_path", "split", "each", "suite"):
            raise ValueError("`resamples` redraws a fixed split, so it requires `test_path` or `split`")
        if self.resamples is not None and self.group is not None:
            raise ValueError("`resamples` draws individual rows, so it cannot be combined with `group`")
        if self.group_pattern is not None and self.group is None:
            raise ValueError("`group_pattern` requires `group`, the column to match")
        if self.format is not None and not self._list_provided_keys("path", "url", "each"):
            raise ValueError("`format` requires `path` or `url`")
        if self.transpose and self.curves is None:
            raise ValueError("`transpose` requires `curves`")
        return self

    @property
    def group_columns(self) -> list[int | str]:
        """The columns of `group`, as a list that is empty if it is not set."""
        return [] if self.group is None else self.group if isinstance(self.group, list) else [self.group]

    @property
    def source(self) -> tuple[str, str]:
        """The source key and its value, such as `("uci", "45")`."""
        key = next(key for key in SOURCE_KEYS if getattr(self, key) is not None)
        return key, str(getattr(self, key))

    def _list_provided_keys(self, *keys: str) -> list[str]:
        return [f"`{key}`" for key in keys if getattr(self, key) is not None]


def strip_compression_suffix(name: str) -> PurePosixPath:
    """Return `name` without a final suffix such as `.gz`."""
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_SUFFIXES else path


def _derive_dataset_name(source: str, value: object) -> str:
    if isinstance(value, int):
        return f"{source}-{value}"
    path = strip_compression_suffix(str(value))
    return (path.name if source == "cran" else path.stem) or "data"  # the .tr of Pima.tr is not a file suffix
