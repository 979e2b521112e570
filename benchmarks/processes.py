"""Running commands in subprocesses, and measuring their time and memory."""

import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SET_CHILD_SUBREAPER = 36

# A process inherits its parent's peak memory, so the command is started from a minimal interpreter.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_on_one_thread(command: Sequence[str], environment: Mapping[str, str] = {}) -> float:
    """Run `command` with single-threaded BLAS and OpenMP, and return its peak resident memory in MB."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    result = subprocess.run(launch, env={**os.environ, **threads, **environment}, stdout=subprocess.PIPE, check=True)
    return int(result.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)


class ResourceUsage(NamedTuple):
    cpu: float
    elapsed: float
    gigabytes: float
    """Peak memory of the process tree, or 0 if it was not measured."""


def measure_command(command: Sequence[str | Path], directory: Path, *, memory: bool = False) -> ResourceUsage:
    """Measure `command` and all its descendants, including orphans. Linux only.

    Polling the `memory` slows the command slightly.
    """
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)
    before, start, peak = _get_children_cpu_seconds(), time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as output:
        with psutil.Popen(command, cwd=directory, stdout=output, stderr=subprocess.STDOUT) as run:
            while memory and _is_running(run):
                with suppress(psutil.Error):
                    # Proportional sizes count the pages that forked workers share once.
                    sizes = [process.memory_full_info().pss for process in (run, *run.children(recursive=True))]
                    peak = max(peak, sum(sizes))
        elapsed = time.monotonic() - start
        if run.returncode:
            output.seek(0)
            sys.exit(output.read())
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return ResourceUsage(_get_children_cpu_seconds() - before, elapsed, peak / 1e9)


def _is_running(process: psutil.Popen) -> bool:
    with suppress(psutil.TimeoutExpired):
        process.wait(0.25)
    return process.returncode is None


def _get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def make_foldrank_command(*arguments: str | Path) -> list[str | Path]:
    return [sys.executable, "-m", "foldrank", *arguments]
