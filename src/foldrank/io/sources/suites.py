"""The files of a suite: downloading, unpacking and locating them. This module does not import pandas."""

import re
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from foldrank.config.dataset_spec import DatasetSpec, strip_compression_suffix
from foldrank.config.suites import Layout, SuiteSource
from foldrank.core.errors import StudyError, is_disk_full
from foldrank.core.files import is_visible, list_files, write_text_atomic
from foldrank.core.hashing import compute_digest
from foldrank.core.text import make_slug
from foldrank.io.archives import open_archive, open_decompressed

INDEX_FILE = "files.txt"
"""Lists the unpacked files. It is written last, so it exists only if they are complete."""

_REMEDY = "If the archive has moved or changed, set the suite's `path` to your own copy, an archive or a directory."
_DATA_LINE = re.compile(rb"[-+.\d'\"?]|NaN")


def get_suite_directory(suite: SuiteSource, study_directory: Path) -> Path:
    """Return the user's directory, or the one that the archive is unpacked into."""
    path = study_directory / Path(suite.path or "").expanduser()
    if not suite.is_archive:
        return path
    stat = path.stat() if suite.path and path.is_file() else None
    digest = compute_digest(suite.url, suite.path, stat and (stat.st_size, stat.st_mtime_ns))
    return study_directory / "data" / "downloads" / f"{make_slug(suite.name)}-{digest[:8]}"


def fetch_suite(suite: SuiteSource, study_directory: Path, log_status: Callable[[str], None]) -> None:
    """Download the archive of `suite` unless it has a `path`, and unpack it. Progress goes to `log_status`."""
    from foldrank.io.sources.downloading import download_file, run_with_retries  # imports requests

    def log_progress(size: int, total_size: int) -> None:
        done = f"{size * 10 // total_size * 10}% of {total_size / 1e6:,.0f}" if total_size else size // 20_000_000 * 20
        log_status(f"Downloading {suite.name}: {done} MB")

    directory = get_suite_directory(suite, study_directory)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent, prefix=".") as temp_name:
        staging = Path(temp_name, "files")
        archive = study_directory / Path(suite.path).expanduser() if suite.path else Path(temp_name, "archive")
        try:
            if suite.url:
                run_with_retries(partial(download_file, suite.url, archive, log_progress), suite.url)
            elif not archive.is_file():
                raise StudyError("file-not-found", t"File not found: {archive}.")
            log_status(f"Unpacking {suite.name}")
            _unpack_archive(archive, suite, staging)
        except StudyError as error:
            (cause,) = error.diagnostics
            raise StudyError(cause.code, t"{cause.message} {_REMEDY}", key="path") from None
        names = [file.relative_to(staging).as_posix() for file in list_files(staging)]
        write_text_atomic(staging / INDEX_FILE, "\n".join(names))
        shutil.rmtree(directory, ignore_errors=True)
        staging.rename(directory)


def _unpack_archive(archive: Path, suite: SuiteSource, directory: Path) -> None:
    """Copy the files that the layouts name to `directory`/DATASET/FILE. No other part of a member's path is used."""
    location = suite.url or suite.path
    try:
        with open_archive(archive) as members:
            for member in members:
                dataset, name = member.path.parent.name, strip_compression_suffix(member.path.name).name
                expected = (layout.get_file_names(dataset).values() for layout in suite.layouts)
                if dataset and is_visible(dataset) and any(name in names for names in expected):
                    (directory / dataset).mkdir(parents=True, exist_ok=True)
                    member.extract(directory / dataset / member.path.name)
    except Exception as error:  # each compression method has its own exception types
        if isinstance(error, StudyError | MemoryError) or is_disk_full(error):
            raise
        reason = str(error).partition("\n")[0].rstrip(":")
        raise StudyError("invalid-archive", t"Cannot unpack {location} as a zip or tar archive: {reason}.") from None
    if not directory.exists():
        example = f"NAME/{suite.layouts[0].get_file_names('NAME')['data']}"
        raise StudyError("invalid-archive", t"{location} has none of the suite's files, such as {example}.")


def find_suite_files(spec: DatasetSpec, study_directory: Path) -> list[Path]:
    """Return the files of the suite's dataset `spec`, or an empty list if it is absent or incomplete."""
    assert spec.suite is not None
    root, name = get_suite_directory(spec.suite, study_directory), spec.audits or spec.name
    for directory in [root / name] if (root / name).is_dir() else sorted(root.glob(f"*/{name}/")):
        if match := match_layout(spec.suite, list_files(directory, "*")):
            return list(match[1].values())
    return []


def match_layout(suite: SuiteSource, files: list[Path]) -> tuple[Layout, dict[str, Path]] | None:
    """Return the first layout that the `files` of one directory complete, and its files by field."""
    paths = {strip_compression_suffix(path.name).name: path for path in files}
    for layout in suite.layouts if files else ():
        names = layout.get_file_names(files[0].parent.name)
        if paths.keys() >= {*names.values()}:
            return layout, {key: paths[name] for key, name in names.items()}
    return None


def find_exclusion_reason(spec: DatasetSpec, files: list[Path]) -> str | None:
    """Return why the suite's dataset `spec` is left out, if it is. Raise if it is absent although it was named."""
    assert spec.suite is not None
    if not (match := match_layout(spec.suite, files)):
        reason = f"not in {spec.suite.path}" if spec.suite.path else "not in the download; `path` selects another copy"
        if spec.optional:
            return reason
        raise StudyError("file-not-found", t"Its files are {reason}.", key="path")
    max_rows, paths = spec.suite.max_rows, [path for key, path in match[1].items() if key in ("data", "test")]
    if max_rows and sum(map(_count_rows, paths)) > max_rows:
        return f"more rows than `max_rows`, {max_rows:,}"
    return None


def _count_rows(path: Path) -> int:
    """Count the lines that start with a value. Parsing a file only to exclude it could take minutes."""
    with open_decompressed(path, path.suffix.lower()) as file:
        return sum(1 for line in file if _DATA_LINE.match(line))
