"""Size limits, checked before any fit so that a study cannot exhaust the machine's memory."""

from foldrank.core.errors import StudyError

MAX_STUDY_VALUES = 1_000_000
"""YAML nodes in a study file, after the expansion of aliases."""
MAX_FILE_BYTES = 2_000_000_000
MAX_VALUES = 250_000_000
"""Rows × columns, after one-hot encoding."""
MAX_CLASSES = 1_000
MAX_FOLDS = 10_000
MAX_REPEATS = 1_000
MAX_TUNING_SPLITS = 1_000
MAX_SPLIT_ENTRIES = 1_000_000_000
"""Rows × splits, at four bytes each."""
MAX_CANDIDATES = 10_000


def check_file_size(size: int) -> None:
    """Raise if `size`, in bytes, exceeds `MAX_FILE_BYTES`."""
    if size > MAX_FILE_BYTES:
        raise StudyError("file-too-large", t"The file exceeds the limit of {MAX_FILE_BYTES:,} bytes, uncompressed.")
