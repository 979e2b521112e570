"""Extraction of compressed files, and of zip and tar archives. This module does not import pandas."""

import bz2
import gzip
import lzma
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from foldrank.config.limits import check_file_size
from foldrank.core.errors import StudyError
from foldrank.core.files import is_visible
from foldrank.core.text import format_suggestion

type _Opener = Callable[..., IO[bytes]]

_DECOMPRESSORS: dict[str, _Opener] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}  # type: ignore[dict-item]


class Member(NamedTuple):
    """A regular file in an archive."""

    path: PurePosixPath
    size: int
    """The declared size, or 0 if it is unknown."""
    open: _Opener

    def extract(self, target: Path) -> Path:
        """Copy the content to `target` and return that. Raise if it exceeds the limit on a file's size."""
        check_file_size(self.size)
        with self.open() as source, target.open("wb") as file:
            while chunk := source.read(1 << 22):
                check_file_size(file.tell() + file.write(chunk))
        return target


@contextmanager
def open_archive(path: Path) -> Iterator[Iterator[Member]]:
    """Yield the regular files of a zip or tar archive, lazily. Links and devices are skipped."""
    if path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            files = (info for info in archive.infolist() if not info.is_dir())
            yield (Member(PurePosixPath(info.filename), info.file_size, partial(archive.open, info)) for info in files)
    else:
        with tarfile.open(path) as tar:
            regular = filter(tarfile.TarInfo.isfile, tar)
            yield (Member(PurePosixPath(info.name), info.size, partial(tar.extractfile, info)) for info in regular)  # type: ignore[arg-type]


def open_decompressed(path: Path, suffix: str) -> IO[bytes]:
    """Open `path` for reading, with the decompression that `suffix` stands for, if any."""
    with path.open("rb") as file:
        # An HTTP client decompresses a .gz file that is served with `Content-Encoding: gzip`.
        is_decoded = suffix == ".gz" and file.read(2) != b"\x1f\x8b"
    return path.open("rb") if is_decoded or suffix not in _DECOMPRESSORS else _DECOMPRESSORS[suffix](path)


@contextmanager
def extract_file(path: Path, name: str, member: str | None, suffixes: Collection[str]) -> Iterator[tuple[Path, str]]:
    """Yield the uncompressed content of `path` as a file, and the suffix of its format.

    `name` is the file name that determines the format. In a zip archive, `member` selects the file; by default
    it is the only one with one of `suffixes`.
    """
    suffix, inner = Path(name).suffix.lower(), PurePosixPath(Path(name).stem)
    if suffix != ".zip" and suffix not in _DECOMPRESSORS:
        yield path, suffix
        return
    with tempfile.TemporaryDirectory() as directory:
        if suffix == ".zip":
            with open_archive(path) as members:
                entry = _select_member(members, member, suffixes)
                inner = entry.path if entry.path.suffix or not inner.suffix else inner
                file = entry.extract(Path(directory, inner.name))
        else:
            file = Member(inner, 0, partial(open_decompressed, path, suffix)).extract(Path(directory, inner))
        yield file, file.suffix.lower()


def _select_member(members: Iterator[Member], member: str | None, suffixes: Collection[str]) -> Member:
    files = {str(item.path): item for item in members if all(map(is_visible, item.path.parts))}
    if member is None:
        # Next to a table, a .txt file or a file without a suffix is usually its documentation.
        names = [name for name in files if files[name].path.suffix.lower() in {*suffixes} - {".txt", ""}] or [*files]
    elif not (names := [name for name in files if member in (name, files[name].path.name)]):
        advice = format_suggestion(member, files)
        raise StudyError("unknown-member", t"The archive has no `member` {member!r}. {advice}", key="member")
    if not names:
        raise StudyError("empty-file", "The archive contains no file.")
    if len(names) > 1:
        raise StudyError("ambiguous-member", t"The archive contains {names}. Select one with `member`.", key="member")
    return files[names[0]]
