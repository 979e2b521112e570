"""The readers of all file formats. Each returns a `RawTable`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from foldrank.config.dataset_spec import COMPRESSION_SUFFIXES, ReadOptions
from foldrank.config.limits import check_file_size
from foldrank.core.errors import StudyError, is_disk_full
from foldrank.core.text import format_suggestion
from foldrank.io.archives import extract_file
from foldrank.io.readers import arff, delimited, named_arrays, parquet, r_objects, spreadsheet, third_party, ucr
from foldrank.io.table import RawTable
from foldrank.io.transposition import transpose_table

_READERS: dict[str, Callable[[Path, ReadOptions], RawTable]] = {
    **dict.fromkeys((".csv", ".data", ".dat", ".tab"), delimited.read_delimited),
    **dict.fromkeys((".tsv", ".txt", ""), ucr.read_tsv),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), spreadsheet.read_spreadsheet),
    **dict.fromkeys((".parquet", ".pq"), parquet.read_parquet),
    **dict.fromkeys((".rds", ".rda", ".rdata"), r_objects.read_r_file),
    **dict.fromkeys(third_party.PYREADSTAT_FUNCTIONS, third_party.read_statistical_file),
    ".mat": named_arrays.read_mat,
    ".npz": named_arrays.read_npz,
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), third_party.read_libsvm),
    **dict.fromkeys((".jdx", ".dx", ".jcamp", ".jcm"), third_party.read_jcamp),
    ".arff": arff.read_arff,
    ".ts": ucr.read_ts,
}
_SIGNATURES = {".libsvm": third_party.LIBSVM_SIGNATURE, ".jdx": third_party.JCAMP_SIGNATURE}


def read_table(path: Path, options: ReadOptions | None = None, *, keep_empty_rows: bool = False) -> RawTable:
    """Read a data file.

    Parameters
    ----------
    path : Path
        The file, which may be compressed. Its suffix selects the reader; an unknown suffix means delimited text.
    options : ReadOptions, optional
        Overrides for what is inferred. `options.format` replaces the suffix.
    keep_empty_rows : bool, default=False
        Whether records without any value, between the header and the last row, are rows of missing values.

    Returns
    -------
    RawTable

    Raises
    ------
    StudyError
        If the file is malformed or ambiguous, or exceeds a limit.
    """
    options = options or ReadOptions()
    if options.samples == "columns":
        # Sample names can be numbers, which header detection would miss. Annotation columns can share a name.
        header = 1 if options.header is None else options.header
        options = options.model_copy(update={"samples": "rows", "header": header, "repeated_names": "number"})
        return transpose_table(read_table(path, options))
    if path.is_dir():
        raise StudyError("empty-directory", "The directory contains no data files.")
    check_file_size(path.stat().st_size)
    name = path.name if options.format is None else _replace_suffixes(path, options.format)
    try:
        with extract_file(path, name, options.member, _READERS) as (file, suffix):
            if file.stat().st_size == 0:
                raise StudyError("empty-file", "The file is empty.")
            if options.format is None and options.separator is None:
                suffix = _detect_text_format(file, suffix)
            read_file = _READERS.get(suffix, delimited.read_delimited)
            table = read_file(file, options.model_copy(update={"format": suffix[1:]}))
    except Exception as error:  # each format's library has its own exception types
        if isinstance(error, StudyError | MemoryError) or is_disk_full(error):
            raise
        suffix, reason = Path(name).suffix.lower() or "text", str(error) or type(error).__name__
        raise StudyError("malformed-file", t"Cannot read it as a {suffix} file: {reason}") from error
    if keep_empty_rows and table.empty_lines:
        indices = np.searchsorted(table.lines, table.empty_lines)
        table.columns = {name: np.insert(values, indices, "") for name, values in table.columns.items()}
        table.lines = np.insert(table.lines, indices, table.empty_lines)
    return table


def _detect_text_format(path: Path, suffix: str) -> str:
    """Return the suffix of a format that would be misread as delimited text, or else `suffix`."""
    if suffix in _READERS and suffix not in ("", ".txt", ".dat", ".data"):
        return suffix
    with path.open("rb") as file:
        head = file.read(1 << 16)
    return next((name for name, signature in _SIGNATURES.items() if signature.match(head)), suffix)


def _replace_suffixes(path: Path, file_format: str) -> str:
    """Return the name that `path` would have in `file_format`, keeping its compression suffix."""
    formats = [suffix[1:] for suffix in (*_READERS, *COMPRESSION_SUFFIXES) if suffix]
    parts = file_format.lower().strip(".").split(".")
    if unknown := [part for part in parts if part not in formats]:
        advice = format_suggestion(unknown[0], formats)
        raise StudyError("unknown-format", t"Unknown `format` {unknown[0]!r}. {advice}", key="format")
    if path.suffix.lower() in COMPRESSION_SUFFIXES and f".{parts[-1]}" not in COMPRESSION_SUFFIXES:
        parts.append(path.suffix[1:])
    return ".".join([path.name.partition(".")[0], *parts])
