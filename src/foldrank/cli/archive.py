"""`foldrank archive`: one zip file from which a study can be run again."""

import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import chdir
from importlib import metadata
from itertools import takewhile
from pathlib import Path

from ruamel.yaml import YAML

from foldrank.config.loading import Study, load_study
from foldrank.core.errors import StudyError
from foldrank.core.files import is_visible, open_atomic
from foldrank.core.package_data import BUNDLED_DIRECTORY, SUITES_DIRECTORY
from foldrank.core.text import format_count
from foldrank.execution.fingerprints import list_parameter_files, match_files
from foldrank.execution.local import complete_run, open_run
from foldrank.execution.run import StudyRun
from foldrank.io.sources.locations import get_digest_path, list_input_files
from foldrank.planning.rules import Rule
from foldrank.report import render
from foldrank.results.store import load_results, write_table
from foldrank.results.tables import SCHEMAS

_ROW_LEVEL_TABLES = ("predictions", "misclassified", "outliers", "subgroup_rows", "exhibits", "boundaries")
_PATH_KEYS = ("path", "each", "test_path", "labels_path", "splits", "published", "depends_on")
_README = """\
# {title}

This archive holds a foldrank study with its results. The report is `{output}reports/report.html`.
To run it again with Python {python}, install foldrank {foldrank} from its checkout or wheel, at the pinned versions:

    pip install --requirement requirements.txt PATH_TO_FOLDRANK
    foldrank run {study}

Archived files that the run would change, such as those with timings, are moved to `set-aside/`.
On another processor, the last digits of the scores may differ.

## Files

{listing}
"""


def archive_study(study_path: Path, output: Path, *, with_data: bool = True, force: bool = False) -> list[str]:
    """Bring a study up to date, and write it to a zip file with its inputs, results and report.

    Parameters
    ----------
    study_path, output : Path
        The study, and the zip file to write.
    with_data : bool
        If False, omit the datasets, the tables with a row per observation, and what the report shows of them.
    force : bool
        Overwrite `output` if it exists.

    Returns
    -------
    list of str
        The list of what is included and what is not.
    """
    study, output_path = load_study(study_path, study_path.parent.resolve()), output.absolute()
    study.raise_errors()
    if output_path.exists() and not force:
        raise StudyError("file-exists", t"{output_path} exists. --force overwrites it.")
    with chdir(study.directory), open_run(study, study.get_output_directory()) as run:
        complete_run(run, None, report=True)
        data, declared, traced = _list_inputs(run)
        if output_path.resolve() in map(Path.resolve, [study.directory / study_path.name, *data, *declared, *traced]):
            raise StudyError("output-is-input", t"{output_path} is one of the inputs. Give --output another name.")
        study_text, locations = _relocate_paths(study, data | declared)
        contents = _read_outputs(run, with_data)
        headers = [run.cache.read_header(job) for job in run.list_jobs(*Rule)]
        versions = run.cache.tracker.get_versions({name for header in headers for name in header.dependencies.modules})
        provenance = load_results(run.results_directory, skip=SCHEMAS).provenance

    # A file that a classifier opens without declaring it may hold data or, if it is hidden, credentials.
    allowed = declared | (data if with_data else set())
    allowed |= {
        path for path in traced if all(map(is_visible, path.parts[-2:])) and (with_data or path.suffix == ".py")
    }
    names = {path: _get_member_name(path, locations) for path in sorted(data | declared | traced)}
    files = {name: path for path, name in names.items() if name and path in allowed}
    omitted = [name or path.name for path, name in names.items() if name not in files and path not in data]
    if not with_data:  # the files are not named, since a directory of samples may name its subjects
        omitted += [f"the data: {format_count(len(data), 'file')}", f"the rows of {', '.join(_ROW_LEVEL_TABLES)}"]
    prefix = _get_relative_output(study)
    listing = [
        f"- {study_path.name}, README.md and requirements.txt",
        *(f"- {name} ({path.stat().st_size:,} bytes)" for name, path in files.items()),
        f"- {prefix}results/ and {prefix}reports/ ({len(contents):,} files)",
        *(["", "Not included:", "", *(f"- {name}" for name in omitted)] if omitted else []),
    ]
    versions = {name.lower(): version for name, version in (versions | provenance["versions"]).items()}
    python, foldrank = versions.pop("python"), versions.pop("foldrank", metadata.version("foldrank"))
    texts = {
        study_path.name: study_text,
        "requirements.txt": "".join(f"{name}=={version}\n" for name, version in sorted(versions.items())),
        "README.md": _README.format(
            title=provenance["title"] or study_path.stem,
            output=prefix,
            python=python,
            foldrank=foldrank,
            study=study_path.name,
            listing="\n".join(listing),
        ),
    }
    with (
        open_atomic(output_path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for name, text in texts.items():
            archive.writestr(name, text)
        for name, content in contents.items():
            archive.writestr(prefix + name, content)
        for name in sorted(files.keys() - texts.keys()):
            archive.write(files[name], name)
    return [f"Wrote {output_path} with:", *listing]


def _list_inputs(run: StudyRun) -> tuple[set[Path], set[Path], set[Path]]:
    """Return the datasets' files, the other files that the study names, and those that its jobs also opened.

    The files that come with foldrank are omitted, and so is a suite that is downloaded.
    """
    study, directory, suite = run.study, run.study.directory, run.settings.suite
    data = [directory / Path(suite.path).expanduser()] if suite and suite.path else []
    for spec in (item.spec for item in run.plan.datasets.values()):
        files = [] if spec.suite and spec.suite.is_archive else list_input_files(spec, directory)
        data += [path for path in files if spec.path or not path.is_relative_to(BUNDLED_DIRECTORY)]
    patterns = [pattern for spec in study.classifiers.values() for pattern in spec.depends_on]
    declared = [
        *([directory / Path(suite.name).expanduser()] if suite else []),
        *(path for path in study.get_published_paths() if not path.is_relative_to(SUITES_DIRECTORY)),
        *(path for pattern in patterns for path in match_files(pattern, directory)),
        *(path for pipeline in run.plan.pipelines for path in list_parameter_files(pipeline, directory)),
    ]
    jobs = run.list_jobs(Rule.CHECK, Rule.PLAN, Rule.EVALUATE, Rule.ANALYSE, Rule.COLLECT)
    traced = [directory / name for job in jobs for name in run.cache.read_header(job).dependencies.files]
    traced = [path for path in traced if not path.is_relative_to(BUNDLED_DIRECTORY.parent)]

    def select_files(paths: list[Path]) -> set[Path]:
        return {Path(os.path.normpath(path)) for path in paths if path.is_file()}

    data_files = select_files([*data, *map(get_digest_path, data)])
    return data_files, select_files(declared) - data_files, select_files(traced) - data_files


def _relocate_paths(study: Study, files: set[Path]) -> tuple[str, dict[Path, Path]]:
    """Return the study's text with portable paths to `files`, and the location in the archive of each source."""
    yaml, locations = YAML(), {study.directory: Path()}
    content, is_changed = yaml.load(study.text), False
    for container, index, key in _iter_strings(content):
        given = Path(os.path.expanduser(container[index]))  # noqa: PTH111 (Path.expanduser raises for ~text)
        fixed_parts = list(takewhile(lambda part: not set(part) & set("*?["), given.parts))
        source = Path(os.path.normpath(study.directory.joinpath(*fixed_parts)))
        is_input = source in files or (key in _PATH_KEYS and any(path.is_relative_to(source) for path in files))
        if is_input and (given.is_absolute() or ".." in given.parts):
            location = Path("external", str(len(locations)), source.name)
            if source.is_relative_to(study.directory):
                location = source.relative_to(study.directory)
            location = locations.setdefault(source, location)
            container[index], is_changed = location.joinpath(*given.parts[len(fixed_parts) :]).as_posix(), True
    if Path(output := _get_relative_output(study)) != Path(study.settings.output):
        content["output"], is_changed = output or ".", True
    yaml.dump(content, text := io.StringIO())
    return text.getvalue() if is_changed else study.text, locations


def _iter_strings(node: object, key: object = None) -> Iterator[tuple[dict[object, str], object, object]]:
    """Yield the container and index of each string under `node`, with the nearest mapping key."""
    for index, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        value_key = index if isinstance(node, dict) else key
        if isinstance(value, str):
            yield node, index, value_key  # type: ignore[misc]
        yield from _iter_strings(value, value_key)


def _get_member_name(path: Path, locations: dict[Path, Path]) -> str | None:
    """Return the name of `path` in the archive. A module from the import path goes beside the study."""
    search_path = sorted((Path(entry).absolute() for entry in sys.path if entry and path.suffix == ".py"), reverse=True)
    for source, location in [*sorted(locations.items(), reverse=True), *((entry, Path()) for entry in search_path)]:
        if path.is_relative_to(source):
            return (location / path.relative_to(source)).as_posix()
    return None


def _get_relative_output(study: Study) -> str:
    """Return the output directory as a prefix of member names. It is empty unless it is below the study's."""
    directory = Path(os.path.normpath(study.get_output_directory()))
    return f"{directory.relative_to(study.directory).as_posix()}/" if study.directory in directory.parents else ""


def _read_outputs(run: StudyRun, with_data: bool) -> dict[str, bytes]:
    """Return the results and the report by path. Without data, the report is rendered from the reduced results."""
    names = [name for job in run.publishing_jobs.values() for name in run.cache.read_header(job).outputs]
    contents = {name: (run.output_directory / name).read_bytes() for name in names}
    if with_data:
        return contents
    with tempfile.TemporaryDirectory() as name:
        (results := Path(name, "results")).mkdir()
        for member in (member for member in contents if member.startswith("results/")):
            Path(name, member).write_bytes(contents[member])
        for table in _ROW_LEVEL_TABLES:
            write_table(SCHEMAS[table].empty_table(), results / f"{table}.parquet")
        render(results, Path(name, "reports"))
        paths = sorted(path for path in Path(name).rglob("*") if path.is_file())
        return {path.relative_to(name).as_posix(): path.read_bytes() for path in paths}
