"""The local files of each type of source. This module imports neither pandas nor scikit-learn."""

from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from foldrank.config.dataset_spec import DatasetSpec, strip_compression_suffix
from foldrank.core.files import list_files
from foldrank.core.hashing import compute_digest, hash_file
from foldrank.core.text import make_slug
from foldrank.io.sources.catalogue import find_bundled_dataset
from foldrank.io.sources.suites import INDEX_FILE, find_suite_files, get_suite_directory


def get_remote_source(spec: DatasetSpec) -> tuple[str, str] | None:
    """Return the key and value that `spec` is downloaded by, such as `("uci", "45")`, or None if it is local."""
    if spec.suite:
        return spec.source if spec.suite.is_archive else None
    if spec.bundled and spec.upstream and (bundled := find_bundled_dataset(*spec.source)):
        return bundled.source
    return spec.source if spec.source[0] in ("url", "uci", "openml", "cran") else None


def get_local_path(spec: DatasetSpec, study_directory: Path) -> Path:
    """Return the file or directory to read for `spec`. A remote source may not have been downloaded yet."""
    if spec.suite:
        return get_suite_directory(spec.suite, study_directory) / INDEX_FILE
    if spec.path is not None:
        return study_directory / Path(spec.path).expanduser()
    bundled = find_bundled_dataset(*spec.source)
    if bundled and not (spec.upstream and bundled.source):
        return bundled.path
    key, address = get_remote_source(spec) or spec.source
    name = PurePosixPath(unquote(urlsplit(address).path)).name
    stem = strip_compression_suffix(name).stem
    if key == "url":
        digest, suffix = compute_digest(address), name[len(stem) :].lower()
    else:
        digest, suffix = compute_digest(address, spec.object, spec.target if key == "cran" else None), ".parquet"
    # The reader recognises UCR files by these markers, which `make_slug` would change.
    partition = next((marker for marker in ("_TRAIN", "_TEST") if marker in stem), "")
    return study_directory / "data" / "downloads" / f"{key}-{digest[:8]}-{make_slug(stem)}{partition}{suffix}"


def get_digest_path(download: Path) -> Path:
    """Return the file that records the digest of `download` at the time it was stored."""
    return download.with_name(f"{download.name}.digest")


def quarantine_if_modified(download: Path) -> None:
    """Rename `download` if it has changed, so that it is fetched again. It is kept, as it may have been edited."""
    digest_path = get_digest_path(download)
    if download.exists() and digest_path.exists() and digest_path.read_bytes() != hash_file(download).encode():
        download.replace(download.with_name(f"altered-{hash_file(download)}-{download.name}"))


def list_input_files(spec: DatasetSpec, study_directory: Path) -> list[Path]:
    """Return the data file of `spec`, or the files of its directory, followed by its auxiliary files."""
    if spec.suite:
        return find_suite_files(spec, study_directory)
    source = get_local_path(spec, study_directory)
    auxiliary = [study_directory / Path(name).expanduser() for name in get_auxiliary_files(spec).values()]
    return [*(list_files(source) or [source]), *auxiliary]


def get_auxiliary_files(spec: DatasetSpec) -> dict[str, str]:
    """Return the paths that `spec` sets for `test_path`, `labels_path` and `splits`, by key."""
    return {key: path for key in ("test_path", "labels_path", "splits") if (path := getattr(spec, key)) is not None}


def get_bundled_name(spec: DatasetSpec) -> str | None:
    """Return the name of the bundled dataset that `spec` names, or that is a copy of its source."""
    bundled = find_bundled_dataset(*spec.source)
    return bundled.name if bundled else None


def get_credit(spec: DatasetSpec) -> str | None:
    """Return the attribution of `spec`: its `credit`, or else that of the bundled dataset."""
    bundled = find_bundled_dataset(*spec.source)
    return spec.credit or (bundled.credit if bundled else None)
