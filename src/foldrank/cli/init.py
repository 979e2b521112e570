"""Writing study files for `foldrank init` and `foldrank compare`. An existing file is never overwritten."""

import io
import itertools
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from foldrank.cli.run import run_study
from foldrank.config.dataset_spec import strip_compression_suffix
from foldrank.core import package_data
from foldrank.core.errors import StudyError
from foldrank.core.files import write_text_atomic
from foldrank.core.text import make_slug
from foldrank.execution.console import print_message

type Option = str | list[str] | bool | None


def write_example_study(study_path: Path, example: str | None) -> list[str]:
    """Write the study named `example`, or the starter study, and return the line to print."""
    source = package_data.EXAMPLE_STUDIES[example] if example else package_data.STARTER_STUDY
    if not _ensure_file_content(study_path, source.read_text(encoding="utf-8")):
        message = t"{study_path} already exists. Give another name, as in `foldrank init other.yaml`."
        raise StudyError("file-exists", message)
    return [f"Wrote {study_path}. Next: `foldrank check {study_path}`, then `foldrank run {study_path}`."]


def compare_file(data_path: Path, cores: str, snakemake_arguments: list[str], **options: Option) -> None:
    """Write a study of `data_path` with the `options` of `foldrank compare`, and run it."""
    path = write_comparison_study(data_path, options)
    print_message(f"The study is in {path}. To change it, edit that file and use `foldrank run {path}`.")
    run_study(path, cores, snakemake_arguments)


def write_comparison_study(data_path: Path, options: Mapping[str, Option]) -> Path:
    """Write a study of `data_path` in the working directory, under the first name that is free or has this content."""
    if not data_path.exists():
        raise StudyError("file-not-found", t"File not found: {data_path}.")
    name = strip_compression_suffix(data_path.name).stem
    columns = {key: _parse_columns(options[key]) for key in ("target", "group", "drop")}
    dataset = {"name": name, "path": os.fspath(data_path), **columns, "positive": options["positive"]}
    dataset = _omit_unset(dataset | {"curves": {} if options["curves"] else None})

    def try_write_study(path: Path) -> bool:
        output = options["output"] or (path.stem if _has_other_results(path.name) else None)
        study = {"metric": options["metric"], "output": output, "datasets": [dataset]}
        YAML().dump(_omit_unset(study | {"classifiers": options["classifiers"]}), text := io.StringIO())
        return _ensure_file_content(path, text.getvalue())

    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    return next(filter(try_write_study, (Path(f"{make_slug(name)}{suffix}.yaml") for suffix in suffixes)))


def _has_other_results(study_name: str) -> bool:
    """Return whether a run in the working directory would replace the results of another study or of `rank`."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(Path("results/provenance.json").read_bytes())["study"] != study_name
    return Path("reports/report.html").exists()


def _omit_unset[T](mapping: dict[str, T]) -> dict[str, T]:
    return {key: value for key, value in mapping.items() if value is not None}


def _parse_columns(option: Option) -> object:
    """Convert each column that is given by its position to an integer."""
    if isinstance(option, list):
        return [_parse_columns(text) for text in option]
    return int(option) if isinstance(option, str) and option.removeprefix("-").isdecimal() else option


def _ensure_file_content(path: Path, text: str) -> bool:
    """Create `path` with `text` unless it exists, and return whether it now has that content."""
    if not path.exists():
        write_text_atomic(path, text)
    return path.read_bytes() == text.encode()
