"""A Snakemake logger plugin that leaves the terminal to foldrank's progress bar while jobs run."""

import logging
import sys
from contextlib import suppress

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent


class LogHandler(LogHandlerBase):
    """Prints only warnings and errors if the workflow is executed, and everything otherwise or if verbose."""

    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False
    is_muted = False
    """Set when foldrank reports an error itself."""

    def __post_init__(self) -> None:
        self._is_executing = False
        self._buffer: list[logging.LogRecord] = []  # until it is known whether the workflow is executed

    def emit(self, record: logging.LogRecord) -> None:
        """Print, buffer or drop `record`."""
        if getattr(record, "event", None) == LogEvent.WORKFLOW_STARTED:
            self._is_executing = not self.common_settings.dryrun
            self._buffer.clear()
        elif self.common_settings.verbose or (record.levelno >= logging.WARNING and not self.is_muted):
            self._buffer.append(record)
            self.flush()
        elif not self._is_executing:
            self._buffer.append(record)

    def flush(self) -> None:
        """Print the buffered records."""
        stream = sys.stdout if self.common_settings.stdout else sys.stderr
        while self._buffer:
            if (text := self.format(self._buffer.pop(0))) not in ("", "None"):
                with suppress(BrokenPipeError):
                    print(text, file=stream, flush=True)
