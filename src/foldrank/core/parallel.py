"""A parallel `map` over forked processes, for work whose inputs are too large to pickle."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

_MIN_ITEMS_PER_PROCESS = 2
_inherited_tasks: list[Callable[[int], Any]] = []
"""Filled only in the child processes, each with the task of its pool."""


@contextmanager
def map_in_processes[T, R](function: Callable[[T], R], items: Sequence[T], cores: int) -> Iterator[Iterator[R]]:
    """Start applying `function` to `items` on up to `cores` processes, and yield an iterator of the results.

    The processes inherit `function` and `items`, so only the results are pickled. With too few cores or items,
    the iterator computes them in this process.
    """
    process_count = min(cores, len(items) // _MIN_ITEMS_PER_PROCESS)
    # Forking is only safe on Linux, and a fresh interpreter would cost more than it saves.
    if process_count < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        yield map(function, items)
        return
    context, arguments = multiprocessing.get_context("fork"), (lambda index: function(items[index]),)
    with ProcessPoolExecutor(process_count, context, _inherited_tasks.append, arguments) as pool:
        yield pool.map(_run_inherited_task, range(len(items)))


def _run_inherited_task(index: int) -> Any:
    return _inherited_tasks[-1](index)
