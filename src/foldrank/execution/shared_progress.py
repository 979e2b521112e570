"""The progress and the deadline of a job, which it writes to a mapped file and its supervisor reads."""

import ctypes
import mmap
import time
from collections import defaultdict
from pathlib import Path

SHARED_WORK = -1
"""The `cell_index` of work that serves all cells."""


class _State(ctypes.Structure):
    _fields_ = (
        ("fraction", ctypes.c_double),
        ("cell_index", ctypes.c_long),
        ("start_time", ctypes.c_double),
        ("deadline", ctypes.c_double),
    )


class SharedProgress:
    """A `JobObserver` whose state is shared with its pickled copies.

    Parameters
    ----------
    directory : Path
        The directory of the mapped file.
    timeout : float
        Seconds of wall time for each cell. Work that serves all cells may take as long as all of them together.
    cell_count : int
        Number of cells in the job.

    Attributes
    ----------
    state : ctypes.Structure
        The finished `fraction` of the job, and the `cell_index` and monotonic `deadline` of the current work.
        `start_time` is when that work would have started had it run without interruption. The times are 0 during
        imports and compilation.
    """

    def __init__(self, directory: Path, timeout: float, cell_count: int) -> None:
        self._directory, self.timeout, self._cell_count = directory, timeout, cell_count
        with (directory / "progress").open("a+b") as file:
            file.truncate(ctypes.sizeof(_State))
            self.state = _State.from_buffer(mmap.mmap(file.fileno(), 0))
        self._wall_seconds: dict[int, float] = defaultdict(float)

    def __reduce__(self) -> tuple[type, tuple[Path, float, int]]:
        return SharedProgress, (self._directory, self.timeout, self._cell_count)

    def report_progress(self, fraction: float) -> None:
        """Publish the finished `fraction` of the job."""
        self.state.fraction = fraction

    def switch_cell(self, cell_index: int | None) -> None:
        """Count wall time toward the cell `cell_index`, or toward the shared work if it is None."""
        state, now = self.state, time.monotonic()
        if state.start_time:
            self._wall_seconds[state.cell_index] = now - state.start_time
        state.cell_index = SHARED_WORK if cell_index is None else cell_index
        state.start_time = now - self._wall_seconds[state.cell_index]
        state.deadline = state.start_time + self.timeout * (self._cell_count if cell_index is None else 1)

    def set_deadline(self, deadline: float) -> None:
        """End the current work, and set the `deadline`: 0 before a restart, or infinity after the last cell."""
        self.state.start_time, self.state.deadline = 0, deadline
