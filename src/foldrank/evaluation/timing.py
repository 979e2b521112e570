"""CPU time of each cell of a job, and the observer through which a caller follows the job."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from numba.core import event


class JobObserver(Protocol):
    """Receiver of a job's events, such as a supervisor that enforces timeouts."""

    def switch_cell(self, cell_index: int | None) -> None:
        """Handle the start of work for the cell `cell_index`, or for all cells if it is None."""

    def report_progress(self, fraction: float) -> None:
        """Handle a change of the finished `fraction` of the job."""


class CpuTimer(event.Listener):
    """Attribute CPU time, including that of child processes, to the cells of a job.

    While it is installed as a listener of Numba's compiler lock, it excludes compilation time.

    Parameters
    ----------
    split_count : int
        Number of tuning and test splits in the job.
    observer : JobObserver, optional
        Notified of the active cell and of each finished split.
    """

    def __init__(self, split_count: int = 1, observer: JobObserver | None = None) -> None:
        self._split_count, self._observer = split_count, observer
        self._finished_count = 0
        self._seconds: dict[int | None, float] = {}
        self._active_cell: int | None = None
        self._excluded_seconds = 0.0
        self._pause_times: list[float] = []
        self._switch_time = self.get_cpu_time()
        self._switch_cell(None)

    def get_cpu_time(self) -> float:
        """Return the CPU seconds of this process and its children, minus the excluded time."""
        times = os.times()
        return time.process_time() + times.children_user + times.children_system - self._excluded_seconds

    @contextmanager
    def measure_cell(self, cell_index: int) -> Iterator[None]:
        """Attribute the block to the cell `cell_index`. Time outside such blocks is shared by all cells."""
        self._switch_cell(cell_index)
        try:
            yield
        finally:
            self._switch_cell(None)

    @contextmanager
    def exclude_cpu_time(self) -> Iterator[None]:
        """Exclude the block from every cell's CPU time. It still counts toward the timeout."""
        self.on_start()
        try:
            yield
        finally:
            self.on_end()

    def on_start(self, event: event.Event | None = None) -> None:
        """Start an excluded interval. Intervals may be nested."""
        self._pause_times.append(self.get_cpu_time())

    def on_end(self, event: event.Event | None = None) -> None:
        """End the innermost excluded interval."""
        self._excluded_seconds += self.get_cpu_time() - self._pause_times.pop()

    def mark_split_done(self) -> None:
        """Report one more finished split to the observer."""
        self._finished_count += 1
        if self._observer:
            self._observer.report_progress(self._finished_count / self._split_count)

    def get_cell_seconds(self, cell_count: int) -> list[float]:
        """Return the CPU seconds of each cell, including an equal part of the shared time."""
        self._switch_cell(None)
        return [self._seconds.get(index, 0.0) + self._seconds[None] / cell_count for index in range(cell_count)]

    def _switch_cell(self, cell_index: int | None) -> None:
        now = self.get_cpu_time()
        self._seconds[self._active_cell] = self._seconds.get(self._active_cell, 0.0) + now - self._switch_time
        self._active_cell, self._switch_time = cell_index, now
        if self._observer:
            self._observer.switch_cell(cell_index)
