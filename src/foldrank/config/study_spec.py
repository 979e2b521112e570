"""Models of a study file. `config/README.md` documents the keys."""

import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from foldrank.config import limits
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.fields import AsList, BaseSpec, GridValues, Name, Text, to_list
from foldrank.config.suites import SuiteSpec
from foldrank.core.registry import InputType, Range

DEFAULT_CLASSIFIERS = ("ridge-logistic", "slda", "knn", "svm", "mlp", "rf", "gradient-boosting", "ensemble")
DEFAULT_CURVE_CLASSIFIERS = ("plsda", "knn-dtw", "multirocket-hydra", "quant")
"""Added to the default classifiers for datasets of curves."""

AnalysisName = Literal["importance", "permutation", "learning_curve", "coefficients", "label_noise"]

_RANGE_TYPES = ("uniform", "log", "int", "logint")


class TuningSpec(BaseSpec):
    """Settings of the hyperparameter search within each training fold."""

    splits: int = Field(default=5, ge=1, le=limits.MAX_TUNING_SPLITS)
    folds: int | None = Field(default=None, ge=2, le=limits.MAX_TUNING_SPLITS)
    metric: Name | None = None
    budget: int | None = Field(default=None, ge=1, le=limits.MAX_CANDIDATES)

    @model_validator(mode="after")
    def _require_single_scheme(self) -> Self:
        if self.folds is not None and "splits" in self.model_fields_set:
            raise ValueError("Set either `splits` (50/50 hold-outs) or `folds`, not both")
        return self


def _parse_search_values(value: object) -> list[object] | Range:
    if not isinstance(value, dict):
        if not (choices := to_list(value)):
            raise ValueError("Expected at least one choice")
        return choices
    if len(value) != 1 or not value.keys() <= {*_RANGE_TYPES}:
        raise ValueError(f"Expected a list of choices, or one of {', '.join(_RANGE_TYPES)}, as in {{log: [0.001, 1]}}")
    ((range_type, bounds),) = value.items()
    is_integer, is_log = range_type.endswith("int"), range_type.startswith("log")
    match bounds:
        case [low, high] if {type(low), type(high)} <= {int, int if is_integer else float}:
            if (0 if is_log else -math.inf) < low < high < math.inf:
                return Range(low, high, is_log, is_integer)
    expected = ("positive " if is_log else "") + ("integers" if is_integer else "numbers")
    raise ValueError(f"`{range_type}` requires two {expected} in increasing order, got {bounds!r}")


class StepSpec(BaseSpec):
    """A transformer or sampler. Any further key is one of its parameters, tuned if it is a list."""

    model_config = ConfigDict(extra="allow")

    step: Name | None = None
    select: Name | None = None
    one_of: Annotated[list[Annotated[list[StepSpec], AsList]], Field(min_length=1)] | None = None
    after_basis: bool = False
    params: dict[str, Any] = {}
    grid: GridValues = {}

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        return {"step": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _require_single_name(self) -> Self:
        if [self.step, self.select, self.one_of].count(None) != 2:
            raise ValueError("Set exactly one of `step`, `select` and `one_of`")
        if self.one_of and (self.params or self.grid or self.model_extra):
            raise ValueError("Set parameters on the steps inside `one_of`, not beside it")
        return self


class ClassifierSpec(BaseSpec):
    """A classifier: its estimator, preprocessing steps and search space."""

    name: Name
    estimator: Name | None = None
    params: dict[str, Any] = {}
    grid: GridValues | None = None
    search: dict[str, Annotated[Any, BeforeValidator(_parse_search_values)]] | None = None
    sweep: GridValues = {}
    """Parameter values that are each evaluated on the test folds. They do not affect the classifier's score."""
    input: InputType | None = None
    steps: Annotated[list[StepSpec], AsList] = []
    members: Annotated[list[Name], Field(min_length=1)] | None = None
    standardise: bool = True
    depends_on: Annotated[list[Name], AsList] = []
    """Glob patterns of files whose content is part of the cache key."""
    threads: PositiveInt = 1
    resources: dict[Name, NonNegativeInt] = {}
    """Snakemake resources of each job, such as `{gpu: 1}`."""

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, value: object) -> object:
        if isinstance(value, str):
            value = {"estimator": value}
        if isinstance(value, dict) and isinstance(value.get("estimator"), str):
            return {"name": value["estimator"].rpartition(".")[2], **value}
        return value

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.grid is not None and self.search is not None:
            raise ValueError("Set either `grid` or `search`, not both. `search` also accepts lists of choices")
        for key in self.params.keys() & (self.grid or self.search or {}).keys():
            raise ValueError(f"{key!r} is in both `params` and `{'grid' if self.grid else 'search'}`. Keep one")
        return self


def _validate_folds(value: object) -> object:
    if value != "loo" and not (str(value).isdecimal() and 2 <= int(str(value)) <= limits.MAX_FOLDS):
        raise ValueError(f"Expected an integer from 2 to {limits.MAX_FOLDS:,}, or `loo`, got {value!r}")
    return value


class Settings(BaseSpec):
    """The top-level keys of a study, except `datasets` and `classifiers`."""

    title: Text | None = None
    suite: SuiteSpec | None = None
    seed: int = 1
    folds: Annotated[int | Literal["loo"], BeforeValidator(_validate_folds)] = 10
    repeats: int = Field(default=1, ge=1, le=limits.MAX_REPEATS)
    metric: Name | None = None
    tuning: TuningSpec = TuningSpec()
    class_weight: Literal["balanced"] | None = None
    timeout: PositiveFloat = 3600
    memory: PositiveFloat | None = None
    control: Name | None = None
    output: Annotated[Name, Field(pattern=r"^[^{}]*$")] = "."
    published: Annotated[list[Name], AsList] = []
    analyses: Annotated[list[AnalysisName], AsList] = []
    replication: bool = False
    source: Literal["bundled", "upstream"] = "bundled"


class StudySpec(Settings):
    """A comparison of classifiers on datasets."""

    datasets: list[DatasetSpec] = Field(default=[], min_length=1)
    """Required unless `suite` is set."""
    classifiers: list[ClassifierSpec] = Field(
        default=[ClassifierSpec(name=name) for name in DEFAULT_CLASSIFIERS], min_length=1
    )


if __name__ == "__main__":
    print(json.dumps(StudySpec.model_json_schema(), indent=1))
