"""Conversion of an estimator's exception to the failure of a cell."""

import logging
import re
import sysconfig
import traceback
from pathlib import Path

from foldrank.core.errors import is_disk_full
from foldrank.core.result_types import Failure

type ErrorTypes = tuple[type[BaseException], ...]

ESTIMATOR_ERRORS: ErrorTypes = (Exception, SystemExit)
"""Exceptions that fail a candidate or a cell instead of the job."""

_MAX_REASON_LENGTH = 500
_INTERNAL_PATH_PREFIXES = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), "<")

_log = logging.getLogger(__name__)


def build_failure(error: BaseException, labels: list[str]) -> Failure:
    """Log `error` and return it as a `Failure`, located at the last frame in the user's code."""
    _log.error("A cell failed.", exc_info=error)
    user_frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_INTERNAL_PATH_PREFIXES)
        and "site-packages" not in frame.filename
        and Path(frame.filename).is_file()
    ]
    return Failure(
        format_failure_reason(error, labels),
        transient=isinstance(error, MemoryError),
        environmental=is_disk_full(error),
        location=f"{Path(user_frames[-1].filename).name}, line {user_frames[-1].lineno}" if user_frames else None,
    )


def format_failure_reason(error: BaseException, labels: list[str]) -> str:
    """Format `error` on one line, with each class index replaced by its entry in `labels`."""
    message = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
    if isinstance(error, MemoryError):
        return f"ran out of memory. {message}".strip()
    if type(error) is not ValueError or not message:
        message = f"{type(error).__name__}: {message}".rstrip(": ")
    names = {str(index): repr(label) for index, label in enumerate(labels)}
    return re.sub(r"(?<=\b[Cc]lass )\d+\b", lambda match: names.get(match[0], match[0]), message)


def format_load_error(error: BaseException) -> str | None:
    """Describe `error` if it or its cause is a failed import, read, download or prompt. Otherwise return None."""
    cause: BaseException | None = error
    while cause and not (isinstance(cause, ImportError | OSError | EOFError) and not is_disk_full(cause)):
        cause = cause.__cause__ or cause.__context__
    advice = " It may be asking for input, which a job cannot give." * isinstance(cause, EOFError)
    return None if cause is None else f"{type(error).__name__}: {error}.{advice}"
