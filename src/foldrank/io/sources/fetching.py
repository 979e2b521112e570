"""The `fetch` rule: download a remote source, validate it, and only then store it."""

import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.errors import StudyError
from foldrank.core.files import open_atomic, write_text_atomic
from foldrank.core.hashing import hash_file
from foldrank.core.package_data import BUNDLED_DIRECTORY
from foldrank.io.checksum import compute_checksum
from foldrank.io.readers.parquet import write_parquet
from foldrank.io.sources.bundled import read_source
from foldrank.io.sources.clients import CLIENTS
from foldrank.io.sources.downloading import download_file, run_with_retries
from foldrank.io.sources.locations import get_digest_path, get_local_path, get_remote_source

# Errors under these keys concern the study, not the file, so that correcting them needs no second download.
_SELECTION_KEYS = {"member", "sheet", "object", "repeated_names"}


def fetch_source(spec: DatasetSpec, study_directory: Path) -> None:
    """Download a remote source to the path that `get_local_path` returns.

    A valid copy that already exists, stored or bundled, is kept, and the download must equal it. A copy that
    cannot be read is replaced.

    Parameters
    ----------
    spec : DatasetSpec
    study_directory : Path

    Raises
    ------
    StudyError
        If the download fails, is not a table, or differs from the existing copy or from `spec.checksum`.
    """
    path, (key, address) = get_local_path(spec, study_directory), get_remote_source(spec) or spec.source
    with tempfile.TemporaryDirectory() as temporary_directory:
        download = Path(temporary_directory) / (path.name if key == "url" else "table.parquet")
        run_with_retries(partial(_download_source, key, address, spec, download), f"{key} {address}")
        checksum = stored_checksum = None
        try:
            checksum = _validate_file(download, spec)
        except StudyError as error:
            if spec.checksum or path.exists() or error.diagnostics[0].key not in _SELECTION_KEYS:
                raise StudyError.from_diagnostics(item.add_prefix(address) for item in error.diagnostics) from None
        else:
            require_checksum(spec, checksum)
        with suppress(StudyError, FileNotFoundError):
            stored_checksum = _validate_file(path, spec)
        if stored_checksum is None:
            with open_atomic(path) as partial_path:
                shutil.copyfile(download, partial_path)
                write_text_atomic(get_digest_path(path), hash_file(partial_path))
        elif checksum != stored_checksum:
            remedy = f"delete {path}" if path.parent != BUNDLED_DIRECTORY else "set `source: upstream`"
            raise StudyError(
                "upstream-changed",
                t"Upstream's checksum {checksum} differs from that of the stored copy, {stored_checksum}, "
                t"which was kept. To use upstream's data, {remedy}.",
            )


def require_checksum(spec: DatasetSpec, checksum: str) -> None:
    """Raise if `spec.checksum` is set and differs from `checksum`."""
    if spec.checksum not in (None, checksum):
        raise StudyError(
            "checksum-mismatch",
            t"The data have the checksum {checksum}, but `checksum` is {spec.checksum}. "
            t"If the change is expected, pin the new value.",
            key="checksum",
        )


def _download_source(key: str, address: str, spec: DatasetSpec, path: Path) -> None:
    if key == "url":
        download_file(address, path)
    else:
        write_parquet(CLIENTS[key](address, spec, path.parent), path)


def _validate_file(path: Path, spec: DatasetSpec) -> str:
    """Return the checksum of the table in `path`. Raise if it is too small to be data, as an error message is."""
    table = read_source(path, spec)
    if min(len(table), len(table.columns)) < 2:
        raise StudyError(
            "not-a-table",
            t"Expected at least 2 rows and 2 columns; got {len(table):,} × {len(table.columns):,}, with the header "
            t"{', '.join(table.columns)[:80]!r}. If the separator is unusual, set `separator`.",
        )
    return compute_checksum(table)
