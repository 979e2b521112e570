"""What a task needs from this machine: a worker of its own, threads and named resources."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from foldrank.core.threads import get_thread_variables

_DEVICE_RESOURCE, _DEVICE_VARIABLE = "gpu", "CUDA_VISIBLE_DEVICES"
_CLUSTER_RESOURCES = ("mem_mb", "disk_mb", "runtime")
"""Requests to a cluster, of which this machine has no fixed number."""


@dataclass(frozen=True)
class WorkerOptions:
    """The worker that a task needs."""

    is_shared: bool = True
    """The task neither leaves nor depends on state in its process, so other tasks may use the same worker."""
    resources: Mapping[str, int] = field(default_factory=dict)
    thread_count: int = 1


SHARED_WORKER = WorkerOptions()


class ResourcePool:
    """Grants each unit of a resource to one worker at a time.

    Attributes
    ----------
    capacities : dict of str to int
        The units of each limited resource. It is empty in a cluster job, whose devices the cluster assigns.
    """

    def __init__(self) -> None:
        self.capacities: dict[str, int] = {}
        self._held: set[tuple[str, int]] = set()
        self._condition = threading.Condition()

    def add_capacities(self, requests: Iterable[Mapping[str, int]]) -> None:
        """Limit each resource to its largest request, so that such jobs run one at a time, or to the devices."""
        for name, amount in (item for request in requests for item in request.items()):
            if name not in _CLUSTER_RESOURCES:
                device_count = len(_list_devices()) if name == _DEVICE_RESOURCE else 0
                self.capacities[name] = max(self.capacities.get(name, 0), amount, device_count)

    @contextmanager
    def reserve_units(self, options: WorkerOptions) -> Iterator[dict[str, str]]:
        """Wait for the resources in `options`, and yield the environment of a worker that sees only its devices."""
        with self._condition:
            while (units := self._find_free_units(options.resources)) is None:
                self._condition.wait()
            self._held.update(units)
        environment = get_thread_variables(options.thread_count)
        if indices := [index for name, index in units if name == _DEVICE_RESOURCE]:
            # A capacity above the number of visible devices shares them, instead of adding others.
            names = _list_devices() or list(map(str, range(self.capacities[_DEVICE_RESOURCE])))
            environment[_DEVICE_VARIABLE] = ",".join(dict.fromkeys(names[index % len(names)] for index in indices))
        try:
            yield environment
        finally:
            with self._condition:
                self._held.difference_update(units)
                self._condition.notify_all()

    def _find_free_units(self, request: Mapping[str, int]) -> list[tuple[str, int]] | None:
        units = []
        for name, capacity in self.capacities.items():
            free = [(name, index) for index in range(capacity) if (name, index) not in self._held]
            if len(free) < (amount := min(request.get(name, 0), capacity)):
                return None
            units += free[:amount]
        return units


def _list_devices() -> list[str]:
    return list(filter(None, os.environ.get(_DEVICE_VARIABLE, "").split(",")))
