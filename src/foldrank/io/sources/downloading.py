"""HTTP downloads with a timeout, a size limit and retries."""

import tarfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import IncompleteRead
from json import JSONDecodeError
from pathlib import Path
from urllib.error import HTTPError, URLError

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from foldrank.config.limits import check_file_size
from foldrank.core.errors import StudyError, is_disk_full

TIMEOUT_SECONDS = 30.0
MAX_ATTEMPTS = 3
INITIAL_BACKOFF_SECONDS = 1.0
MAX_RETRY_AFTER_SECONDS = 120.0

# A lost connection or a truncated response, as reported by requests and by ucimlrepo's urllib.
_TRANSIENT_ERRORS = (
    *(requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError),
    *(ConnectionError, TimeoutError, URLError, IncompleteRead, EOFError, JSONDecodeError, tarfile.ReadError),
)


def request_url(url: str) -> requests.Response:
    """Send a GET request for `url`, and return the response with its body not yet read."""
    response = requests.get(url, timeout=TIMEOUT_SECONDS, stream=True)
    response.raise_for_status()
    return response


def download_file(url: str, path: Path, log_progress: Callable[[int, int], None] | None = None) -> None:
    """Write the decoded body of `url` to `path`. `log_progress` gets the bytes so far and the total, or 0."""
    with request_url(url) as response, path.open("wb") as file:
        check_file_size(total_size := int(response.headers.get("Content-Length", 0)))
        for chunk in response.iter_content(1 << 20):
            if file.tell() == 0 and chunk.lstrip()[:15].lower().startswith((b"<!doctype html", b"<html")):
                raise StudyError("web-page", t"{url} is a web page, not a data file. Use the link to the raw file.")
            check_file_size(file.tell() + file.write(chunk))
            if log_progress:
                log_progress(response.raw.tell(), total_size)


def run_with_retries(download: Callable[[], None], source: str) -> None:
    """Call `download` until it succeeds or its error is permanent. `source` names it in the `StudyError`."""
    retrying = Retrying(
        retry=retry_if_exception(_is_transient), stop=stop_after_attempt(MAX_ATTEMPTS), wait=_get_delay, reraise=True
    )
    try:
        retrying(download)
    except Exception as error:
        if isinstance(error, StudyError | MemoryError) or is_disk_full(error):
            raise
        attempts = t" in {MAX_ATTEMPTS} attempts" if _is_transient(error) else t""
        cause = t"HTTP status {status}" if (status := get_status(error)) else t"{type(error).__name__}: {error}"
        raise StudyError("download-failed", t"Could not download {source}" + attempts + t": " + cause + t".") from error


def get_status(error: BaseException) -> int | None:
    """Return the HTTP status that `error` reports, if any."""
    if isinstance(error, HTTPError):
        return error.code
    return getattr(getattr(error, "response", None), "status_code", None)


def _is_transient(error: BaseException) -> bool:
    if status := get_status(error):
        return status >= 500 or status in (408, 429)
    return isinstance(error, _TRANSIENT_ERRORS)


def _get_delay(state: RetryCallState) -> float:
    """Return the exponential backoff, or the server's `Retry-After` (seconds or a date) if that is longer."""
    error = state.outcome and state.outcome.exception()
    header = getattr(getattr(error, "response", error), "headers", {}).get("Retry-After", "")
    requested = 0.0
    with suppress(ValueError, TypeError):
        requested = (
            int(header) if header.isdecimal() else (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        )
    return max(INITIAL_BACKOFF_SECONDS * 2.0 ** (state.attempt_number - 1), min(requested, MAX_RETRY_AFTER_SECONDS))
