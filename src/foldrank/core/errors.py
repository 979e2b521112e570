"""Errors and warnings for the user, each with a code, a study key and a line."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral, Real
from string.templatelib import Interpolation, Template, convert
from typing import Self

from foldrank.core.text import format_list

type Message = str | Template


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning.

    Attributes
    ----------
    code : str
        Stable identifier of the cause, such as `unknown-column`.
    message : str
        Text for the user.
    values : tuple of str, int or float
        The values that `message` names.
    key : str, optional
        The study key that is at fault or that changes the outcome. It is relative (`target`) until the
        study resolves it (`datasets[0].target`).
    file : str, optional
        Name of the study file, once `key` is resolved. It is empty for a study defined in Python.
    line : int, optional
        Line of `key` in the study file, from 1.
    """

    code: str
    message: str
    values: tuple[str | float, ...] = ()
    key: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        return (f"{self.file}, line {self.line}, " if self.line else "") + f"{self.key}: {self.message}"

    def add_prefix(self, prefix: object) -> Self:
        """Return a copy whose message starts with `prefix`, such as the name of a file or dataset."""
        return replace(self, message=f"{prefix}: {self.message}", values=(str(prefix), *self.values))


def make_diagnostic(code: str, message: Message, *, key: str | None = None) -> Diagnostic:
    """Create a diagnostic. The interpolations of a template string become its `values`.

    An interpolated list is formatted with `format_list`, and each of its items is a value.
    """
    parts: list[str] = []
    values: list[object] = []
    for part in [message] if isinstance(message, str) else message:
        match part:
            case Interpolation(list() as items):
                parts.append(format_list(items))
                values += items
            case Interpolation(value, _, conversion, format_spec):
                parts.append(format(convert(value, conversion), format_spec))
                values.append(value)
            case _:
                parts.append(part)
    return Diagnostic(code, "".join(parts), tuple(map(_to_scalar, values)), key)


def _to_scalar(value: object) -> str | float:
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real) else str(value)


class StudyError(ValueError):
    """Invalid study or data. Commands print it without a traceback.

    Parameters
    ----------
    code, message, key
        As for `make_diagnostic`. `from_diagnostics` reports several causes at once.

    Attributes
    ----------
    diagnostics : tuple of Diagnostic
        Every cause, with its `code`, `key`, `line` and `values`.
    """

    def __init__(self, code: str, message: Message, *, key: str | None = None) -> None:
        self.diagnostics: tuple[Diagnostic, ...] = (make_diagnostic(code, message, key=key),)

    @classmethod
    def from_diagnostics(cls, diagnostics: Iterable[Diagnostic]) -> Self:
        """Create one error from several causes."""
        error = cls.__new__(cls)
        error.diagnostics = tuple(diagnostics)
        return error

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_diagnostics, (self.diagnostics,)

    def __repr__(self) -> str:
        return f"StudyError({str(self)!r})"

    def __str__(self) -> str:
        if len(self.diagnostics) == 1:
            return str(self.diagnostics[0])
        return f"{len(self.diagnostics)} errors:" + "".join(f"\n  - {item}" for item in self.diagnostics)


def raise_errors(errors: Iterable[Diagnostic]) -> None:
    """Raise one `StudyError` for `errors`, unless there are none."""
    if errors := tuple(errors):
        raise StudyError.from_diagnostics(errors)


@contextmanager
def collect_errors(errors: list[Diagnostic]) -> Iterator[None]:
    """Append the causes of a `StudyError` in the block to `errors`, and continue after the block."""
    try:
        yield
    except StudyError as error:
        errors += error.diagnostics


@contextmanager
def prefix_errors(prefix: object) -> Iterator[None]:
    """Start the messages of a `StudyError` in the block with `prefix`."""
    try:
        yield
    except StudyError as error:
        raise StudyError.from_diagnostics(item.add_prefix(prefix) for item in error.diagnostics) from None


class RunInterruptedError(Exception):
    """The run received a stop signal. Unlike `KeyboardInterrupt`, this is raised in every thread."""


def is_disk_full(error: BaseException | None) -> bool:
    """Return whether `error` reports a full disk, an exceeded quota or a file size limit."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
