"""Messages and errors on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from foldrank.core.errors import RunInterruptedError, StudyError


def print_message(message: str) -> None:
    """Write `message` to standard error in one call, so that lines from several threads do not interleave."""
    with suppress(BrokenPipeError):  # a closed pipe, as after `| head`, must not fail a job
        sys.stderr.write(f"{message}\n")
        sys.stderr.flush()


class StatusLogger:
    """Prints each distinct message once, unless `quiet` is set."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.quiet = quiet
        self._tokens: dict[str, object] = {}

    def __call__(self, message: str) -> None:
        token = object()
        # setdefault is atomic, so only one thread finds its own token.
        if self._tokens.setdefault(message, token) is token and not self.quiet:
            print_message(message)


def format_error_message(error: BaseException) -> str:
    """Return the line or lines that report `error` without a traceback."""
    if isinstance(error, KeyboardInterrupt | RunInterruptedError):
        return "Interrupted."
    if isinstance(error, OSError) and error.strerror:
        return f"Error: {error.strerror}" + (f": {error.filename}" if error.filename else "")
    return f"Error: {error}"


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Exit with a message instead of a traceback on an interrupt, an invalid study or an I/O error."""
    try:
        yield
    except (KeyboardInterrupt, RunInterruptedError, StudyError, OSError) as error:
        print_message(format_error_message(error))
        sys.exit(1 if isinstance(error, StudyError | OSError) else 130)
