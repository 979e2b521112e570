"""The thread count of a worker, which its environment passes to the libraries and to the estimators."""

import os

_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("FOLDRANK", "OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")),
    "VECLIB_MAXIMUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def get_thread_variables(thread_count: int) -> dict[str, str]:
    """Return the environment that limits the libraries which are loaded later to `thread_count` threads."""
    return dict.fromkeys(_VARIABLES, str(thread_count))


def get_thread_count() -> int:
    """Return the `threads` that the current job was granted, or 1 outside a job."""
    return int(os.environ.get(_VARIABLES[0], "1"))
