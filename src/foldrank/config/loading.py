"""Loading of a study file. Every error is recorded with its key and line."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from foldrank.config import dataset_spec, limits, study_spec
from foldrank.config.dataset_spec import SOURCE_KEYS, DatasetSpec, strip_compression_suffix
from foldrank.config.fields import BaseSpec
from foldrank.config.study_spec import ClassifierSpec, Settings, StudySpec
from foldrank.config.suites import SuiteDescription, load_suite
from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic, raise_errors
from foldrank.core.files import decode_text, is_visible, list_files
from foldrank.core.text import format_suggestion

type KeyPath = tuple[str | int, ...]

_SECTION_MODELS: dict[str | int, type[BaseSpec]] = {
    "datasets": DatasetSpec,
    "classifiers": ClassifierSpec,
    "suite": DatasetSpec,
    "tuning": study_spec.TuningSpec,
    "curves": dataset_spec.CurvesSpec,
    "long": dataset_spec.LongFormat,
    "bands": dataset_spec.Bands,
}
# Descriptions by pydantic's error type. Its own messages name Python types and validation steps.
_EXPECTED_VALUES = {
    "bool": "true or false",
    "float": "a number",
    "greater_than": "a number above {gt}",
    "greater_than_equal": "a number of at least {ge}",
    "less_than_equal": "a number of at most {le}",
    "string": "text",
    "string_too_short": "at least {min_length} character",
    "string_too_long": "at most {max_length} character",
    "string_pattern_mismatch": "text that matches {pattern}",
    "too_short": "at least {min_length} value",
    "too_long": "at most {max_length} values",
    **dict.fromkeys(["int", "int_from_float"], "an integer"),
    **dict.fromkeys(["list", "tuple"], "a list"),
    **dict.fromkeys(["dict", "model", "invalid_key"], "a mapping of names to values"),
    **dict.fromkeys(["enum", "literal_error"], "{expected}"),
    **dict.fromkeys(["pattern", "pattern_regex"], "a regular expression"),
}


@dataclass
class Study:
    """The valid entries of a study, and the errors found so far.

    Attributes
    ----------
    directory : Path
        The directory that relative paths start from.
    text, file_name : str
        Content and name of the study file. Both are empty for a study defined in Python.
    settings, datasets, classifiers
        The validated keys. Entries are indexed by name.
    suite : SuiteDescription, optional
        The description of the study's `suite`.
    uses_default_classifiers : bool
        Whether the study has no `classifiers` key.
    instances, tables : dict
        Estimators and raw tables from the Python API, by entry name.
    overrides : dict
        Keys from the command line, which replace those of the file.
    errors : list of Diagnostic
        The errors found so far.
    key_paths : dict
        The key path of each entry, by section and name.
    """

    directory: Path
    text: str = ""
    file_name: str = ""
    settings: Settings = field(default_factory=Settings)
    datasets: dict[str, DatasetSpec] = field(default_factory=dict)
    classifiers: dict[str, ClassifierSpec] = field(default_factory=dict)
    suite: SuiteDescription | None = None
    uses_default_classifiers: bool = False
    instances: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Any] = field(default_factory=dict)
    overrides: dict[str, object] = field(default_factory=dict)
    errors: list[Diagnostic] = field(default_factory=list)
    key_paths: dict[tuple[str, str], KeyPath] = field(default_factory=dict)
    _yaml_tree: Node | None = None

    def get_output_directory(self) -> Path:
        """Return the directory that receives `results/` and `reports/`."""
        return self.directory / Path(self.settings.output).expanduser()

    def get_published_paths(self) -> list[Path]:
        """Return the paths of the files listed under `published`."""
        return [self.directory / Path(name).expanduser() for name in self.settings.published]

    def locate_diagnostic(self, key_path: KeyPath, diagnostic: Diagnostic) -> Diagnostic:
        """Resolve the key of `diagnostic` against the entry at `key_path`, and add its file and line."""
        key_path = (*key_path, *(diagnostic.key.split(".") if diagnostic.key else ()))
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key_path).lstrip(".")
        line = self._find_line(key_path) if self.file_name and key_path[0] not in self.overrides else None
        return replace(diagnostic, key=key, file=self.file_name, line=line)

    def add_error(self, key_path: KeyPath, *errors: Diagnostic) -> None:
        """Record `errors` for the entry at `key_path`."""
        self.errors.extend([self.locate_diagnostic(key_path, error) for error in errors])

    @contextmanager
    def collect_errors(self, key_path: KeyPath) -> Iterator[None]:
        """Record a `StudyError` in the block for the entry at `key_path`, and continue after the block."""
        try:
            yield
        except StudyError as error:
            self.add_error(key_path, *error.diagnostics)

    def raise_errors(self) -> None:
        """Raise one `StudyError` for all recorded errors, in line order."""
        raise_errors(sorted(dict.fromkeys(self.errors), key=lambda error: error.line or 0))

    def _find_line(self, key_path: KeyPath) -> int:
        node = self._yaml_tree = self._yaml_tree or _create_yaml_parser().compose(self.text)
        line = node.start_mark.line
        for part in key_path:
            if isinstance(node, SequenceNode) and isinstance(part, int):
                marked = node = node.value[part]
            elif isinstance(node, MappingNode) and part in (pairs := {k.value: (k, v) for k, v in node.value}):
                marked, node = pairs[part]
            else:
                break
            line = marked.start_mark.line
        return int(line) + 1


def load_study(path: Path, study_directory: Path, overrides: Mapping[str, object] | None = None) -> Study:
    """Read and validate a study file.

    Parameters
    ----------
    path : Path
        The YAML file.
    study_directory : Path
        The directory that relative paths start from.
    overrides : mapping, optional
        Top-level keys that replace those of the file.

    Returns
    -------
    Study
        The valid entries. Invalid keys are recorded in its `errors`; call `raise_errors` to report them.

    Raises
    ------
    StudyError
        If the file cannot be read, or is not a YAML mapping.
    """
    try:
        text = decode_text(path.read_bytes())
        _check_expanded_size(_create_yaml_parser().compose(text), path.name)
        content = _create_yaml_parser().load(text)
    except StudyError:
        raise
    except OSError as error:
        raise StudyError(
            "unreadable-file", t"Cannot read {path}: {error.strerror}. `foldrank init` writes a study."
        ) from None
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        location = t"{path.name}, line {mark.line + 1}" if mark else t"{path.name}"
        raise StudyError("invalid-yaml", location + t": invalid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(content, dict):
        raise StudyError(
            "invalid-study", t"{path.name} must be a YAML mapping with a `datasets` list. `foldrank init` writes one."
        )
    if overrides:
        text += f"\n# Overridden for this run: {json.dumps(overrides, default=str)}\n"
    study = Study(study_directory.resolve(), text, path.name, overrides=dict(overrides or {}))
    parse_study(content | study.overrides, study)
    return study


def parse_study(content: Mapping[str, object], study: Study) -> None:
    """Validate the top-level mapping `content`, and store its entries, settings and errors in `study`."""
    study.uses_default_classifiers = "classifiers" not in content
    settings = dict(content)
    defaults = [*study_spec.DEFAULT_CLASSIFIERS, *study_spec.DEFAULT_CURVE_CLASSIFIERS]
    if "datasets" in settings or not settings.get("suite"):
        study.datasets = _parse_entries(DatasetSpec, "datasets", settings.pop("datasets", None), study)
    study.classifiers = _parse_entries(ClassifierSpec, "classifiers", settings.pop("classifiers", defaults), study)
    # Validate each key separately, so that later checks can use the valid ones.
    study.settings = Settings.model_validate(
        {key: value for key, value in settings.items() if _validate_spec(Settings, {key: value}, (), study)}
    )
    with study.collect_errors(("suite",)):
        _add_suite(study)
    for name, spec in study.datasets.items():
        if study.settings.source == "upstream" and "upstream" not in spec.model_fields_set:
            study.datasets[name] = spec.model_copy(update={"upstream": True})


def _add_suite(study: Study) -> None:
    """Add the datasets of the study's `suite`, its metric and, if the study uses that metric, its published scores."""
    if (spec := study.settings.suite) is None:
        return
    if study.datasets:
        message = "Set either `suite` or `datasets`. To select some of a suite's datasets, use `suite.datasets`."
        raise StudyError("conflicting-keys", message)
    study.suite, entries = load_suite(spec, study.directory)
    for entry in filter(None, (_validate_spec(DatasetSpec, keys, ("suite",), study) for keys in entries)):
        study.datasets[entry.name], study.key_paths["datasets", entry.name] = entry, ("suite",)
    metric = study.settings.metric or study.suite.metric
    published = [study.suite.scores] * (metric == study.suite.metric) + study.settings.published
    study.settings = study.settings.model_copy(update={"metric": metric, "published": published})


def select_entry[T](entries: Mapping[str, T], name: str, entry_type: str) -> dict[str, T]:
    """Return `entries` reduced to `name`. `entry_type`, such as "dataset", is used in the error message."""
    if name not in entries:
        raise StudyError("unknown-entry", t"The study has no {entry_type} {name!r}. {format_suggestion(name, entries)}")
    return {name: entries[name]}


def _create_yaml_parser() -> YAML:
    return YAML(typ="safe", pure=True)  # the C parser follows YAML 1.1, where `no` is a boolean


def _check_expanded_size(tree: Node | None, file_name: str) -> None:
    """Reject a file whose aliases and merge keys expand exponentially or recursively."""
    nodes = [tree]
    for node in nodes:
        if isinstance(node, MappingNode):
            nodes += chain.from_iterable(node.value)
        elif isinstance(node, SequenceNode):
            nodes += node.value
        if len(nodes) > limits.MAX_STUDY_VALUES:
            raise StudyError(
                "study-too-large", t"{file_name} expands to more than the limit of {limits.MAX_STUDY_VALUES:,} values."
            )


def _parse_entries[T: (DatasetSpec, ClassifierSpec)](
    model: type[T], section: str, items: object, study: Study
) -> dict[str, T]:
    if not isinstance(items, list) or not items:
        message = t"`{section}` must be a list of one or more entries, each starting with `- `."
        study.add_error((section,), make_diagnostic("invalid-value", message))
        return {}
    entries: dict[str, T] = {}
    for index, item in enumerate(items):
        with study.collect_errors(key_path := (section, index)):
            has_pattern = model is DatasetSpec and isinstance(item, dict) and "each" in item
            for keys in expand_each(item, study.directory) if has_pattern else [item]:
                if (entry := _validate_spec(model, keys, key_path, study)) is None:
                    continue
                if entry.name in entries:
                    message = t"The name {entry.name!r} is already in use. Give each entry a unique `name`."
                    study.add_error(key_path, make_diagnostic("duplicate-name", message))
                else:
                    entries[entry.name], study.key_paths[section, entry.name] = entry, key_path
    return entries


def _validate_spec[T: BaseSpec](model: type[T], content: object, key_path: KeyPath, study: Study) -> T | None:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A union reports one error per member. Report the most deeply nested, or else the last.
        errors = {(*key_path, *_find_key_path(content, details)): details for details in error.errors()}
        parents = {location[:-1] for location in errors}
        for location, details in errors.items():
            if location not in parents:
                study.add_error(location, _describe_validation_error(details, location))
    return None


def _find_key_path(content: object, details: ErrorDetails) -> KeyPath:
    """Return the parts of an error's location that exist in `content`, without pydantic's names of union members."""
    key_path: list[str | int] = []
    for part in details["loc"]:
        if (isinstance(content, dict) and part in content) or (isinstance(content, list) and isinstance(part, int)):
            content = content[part]  # type: ignore[index]
            key_path.append(part)
    is_missing_key = details["type"] == "missing" and isinstance(content, dict)
    return (*key_path, details["loc"][-1]) if is_missing_key else tuple(key_path)


def _describe_validation_error(details: ErrorDetails, key_path: KeyPath) -> Diagnostic:
    value, context = details["input"], details.get("ctx", {})
    match details["type"]:
        case "extra_forbidden" if re.fullmatch(r"((sample|row|case)_)?weights?", str(key_path[-1])):
            message = t"Row weights (`{key_path[-1]}`) are not supported. Remove the key, and `drop` the weight column."
            return make_diagnostic("row-weights", message)
        case "extra_forbidden":
            model = next((_SECTION_MODELS[part] for part in key_path[-2::-1] if part in _SECTION_MODELS), StudySpec)
            advice = format_suggestion(str(key_path[-1]), model.model_fields)
            if model is ClassifierSpec and not advice.startswith("Did"):
                advice = "Set an estimator's parameters under `params` or `grid`."
            return make_diagnostic("unknown-key", t"Unknown key {key_path[-1]!r}. {advice}")
        case "missing":
            return make_diagnostic("missing-key", "A value is required.")
        case "value_error":
            return make_diagnostic("invalid-value", t"{context['error']}.")
        case error_type:
            expected = _EXPECTED_VALUES.get(error_type.removesuffix("_type").removesuffix("_parsing"), "another value")
            return make_diagnostic("invalid-value", t"Expected {expected.format(**context)}, got {repr(value)}.")


def expand_each(entry: Mapping[str, object], directory: Path) -> list[dict[str, object]]:
    """Return an entry for each file, or pair NAME_TRAIN and NAME_TEST, that `entry["each"]` matches in `directory`."""
    shared_keys = {key: value for key, value in entry.items() if key != "each"}
    if conflicts := [key for key in (*SOURCE_KEYS, "name", "test_path") if key in shared_keys]:
        raise StudyError(
            "conflicting-keys", t"`each` selects the files and names the datasets. Remove `{conflicts[0]}`.", key="each"
        )
    pattern = Path(str(entry["each"])).expanduser()
    root = Path(pattern.anchor) if pattern.is_absolute() else directory
    matches = [path for path in root.glob(str(pattern.relative_to(pattern.anchor))) if is_visible(path.name)]
    files = {file for path in matches for file in (list_files(path, "*_TRAIN.*") or [path]) if file.is_file()}
    datasets: dict[str, list[Path]] = {}
    # The UCR archive has each dataset in several formats. Prefer .ts, then .tsv.
    for file in sorted(files, key=lambda file: (not {".ts", ".tsv"} & {*file.suffixes}, file)):
        name, paths = _find_dataset_files(file)
        paths = [path if pattern.is_absolute() else path.relative_to(directory) for path in paths]
        first = datasets.setdefault(name, paths)[0]
        if first != paths[0] and (len(paths) == 1 or first.parent != paths[0].parent):
            raise StudyError("duplicate-name", t"{first} and {paths[0]} would both be named {name!r}.", key="each")
    if not datasets:
        raise StudyError(
            "no-matching-files",
            t"{entry['each']!r} matches no file, and no directory with NAME_TRAIN and NAME_TEST files, in {root}.",
            key="each",
        )
    return [
        shared_keys | dict(zip(("path", "test_path"), map(str, paths), strict=False)) | {"name": name}
        for name, paths in sorted(datasets.items())
    ]


def _find_dataset_files(file: Path) -> tuple[str, list[Path]]:
    """Return the name of the dataset in `file`, and its training and test files or else `file` alone."""
    stem = strip_compression_suffix(file.name).stem
    name, _, partition = stem.rpartition("_")
    pair = [file.with_name(f"{name}_{part}{file.name[len(stem) :]}") for part in ("TRAIN", "TEST")]
    return (name, pair) if partition in ("TRAIN", "TEST") and all(map(Path.is_file, pair)) else (stem, [file])
