"""Listing and decoding input files, and writing output files atomically without overwriting the user's."""

import json
import math
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic
from foldrank.core.hashing import hash_file, try_hash_file

_MANIFEST_NAME = ".foldrank-files.json"
_PARTIAL_SUFFIX = ".foldrank-partial"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def list_files(directory: Path, pattern: str = "**/*") -> list[Path]:
    """Return the visible files in `directory` that match `pattern`, sorted."""
    files = (file for file in directory.glob(pattern) if file.is_file())
    return sorted(file for file in files if all(map(is_visible, file.relative_to(directory).parts)))


def is_visible(name: str) -> bool:
    """Return False for hidden files and for the metadata files of operating systems and Excel."""
    return not name.startswith((".", "~$", "__MACOSX")) and name not in ("Thumbs.db", "desktop.ini")


def decode_text(content: bytes) -> str:
    """Decode a user's file as UTF-8, UTF-16 or Windows-1252."""
    import charset_normalizer  # slow to import, and `foldrank --help` does not need it

    # The library's ranking is designed for prose, and prefers Windows-1252 for some valid UTF-8 tables.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise StudyError("unsupported-encoding", "The file is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


@contextmanager
def open_atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL_SUFFIX}")
    try:
        yield temp_path
        temp_path.replace(path)
    except OSError as error:
        # A failed write() does not name the file, and Arrow replaces the message.
        if error.errno:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        temp_path.unlink(missing_ok=True)


def write_text_atomic(path: Path, text: str) -> None:
    """Write `text` to `path` as UTF-8, atomically."""
    with open_atomic(path) as temp_path:
        temp_path.write_text(text, encoding="utf-8")


def publish_files(
    source: Path, directory: Path, *, index_file: str | None = None, keep_existing: bool = False
) -> tuple[dict[str, str], list[Diagnostic]]:
    """Copy the files under `source` into `directory`, replacing those of the previous call.

    A manifest records the digest of each published file. Only unmodified published files are replaced or removed.
    Any other file at a destination path is moved to `set-aside/`.

    Parameters
    ----------
    source, directory : Path
        The directories to copy from and to.
    index_file : str, optional
        A file that is removed first and written last, so that a partly updated directory cannot be opened.
    keep_existing : bool
        Keep previously published files that `source` does not contain.

    Returns
    -------
    digests : dict
        The digest of each copied file, by relative path.
    warnings : list of Diagnostic
        A warning if files were moved.
    """
    digests = {str(file.relative_to(source)): hash_file(file) for file in sorted(source.rglob("*")) if file.is_file()}
    manifest = _read_manifest(directory)
    # With both digests in the manifest, an interrupted call leaves no file that appears to be the user's.
    accepted = manifest | {name: [*manifest.get(name, []), digest] for name, digest in digests.items()}
    affected = sorted(digests if keep_existing else accepted, key=lambda name: (name != index_file, name))
    existing = [name for name in affected if (directory / name).exists(follow_symlinks=False)]
    modified = [name for name in existing if try_hash_file(directory / name) not in accepted[name]]
    warnings = [_move_to_backup(directory, modified)] if modified else []
    write_text_atomic(directory / _MANIFEST_NAME, json.dumps(accepted))
    for name in (name for name in existing if name == index_file or name not in digests):
        (directory / name).unlink(missing_ok=True)
    for name in sorted(digests, key=lambda name: name == index_file):
        with open_atomic(directory / name) as temp_path:
            shutil.copyfile(source / name, temp_path)
    manifest = (manifest if keep_existing else {}) | {name: [digest] for name, digest in digests.items()}
    write_text_atomic(directory / _MANIFEST_NAME, json.dumps(manifest))
    for temp_path in directory.glob(f".*{_PARTIAL_SUFFIX}"):
        temp_path.unlink()
    return digests, warnings


def _move_to_backup(directory: Path, names: list[str]) -> Diagnostic:
    (directory / "set-aside").mkdir(exist_ok=True)
    backup = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=directory / "set-aside"))
    backup.chmod(directory.stat().st_mode)
    for name in names:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).rename(backup / name)
    return make_diagnostic("files-moved", t"Moved to {backup}, as foldrank did not write these versions: {names}")


def _read_manifest(directory: Path) -> dict[str, list[str]]:
    try:
        entries = json.loads((directory / _MANIFEST_NAME).read_bytes()).items()
    except OSError, ValueError, AttributeError:
        return {}
    return {name: digests for name, digests in entries if not {"..", "/"} & set(Path(name).parts)}
