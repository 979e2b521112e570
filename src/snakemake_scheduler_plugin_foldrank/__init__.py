"""A Snakemake scheduler plugin that starts jobs in order of priority, and stays fast with thousands of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar

from snakemake_interface_scheduler_plugins.base import SchedulerBase
from snakemake_interface_scheduler_plugins.interfaces.jobs import JobSchedulerInterface

from foldrank.execution.scheduling import select_jobs


class Scheduler(SchedulerBase):
    """Selects the jobs with the highest priority that fit the available resources."""

    on_start: ClassVar[Callable[[int], None] | None] = None
    """Called with the number of jobs to run."""
    on_selection: ClassVar[Callable[[Iterator[str]], None] | None] = None
    """Called before each selection with the outputs of the jobs that have not started."""

    def __post_init__(self) -> None:
        if Scheduler.on_start:
            Scheduler.on_start(sum(1 for _ in self.dag.needrun_jobs()))

    def select_jobs(
        self,
        selectable_jobs: Sequence[JobSchedulerInterface],
        remaining_jobs: Sequence[Any],
        available_resources: Mapping[str, Any],
        input_sizes: object,
    ) -> list[JobSchedulerInterface]:
        """Return the jobs to start now."""
        if Scheduler.on_selection:
            Scheduler.on_selection(str(path) for job in remaining_jobs for path in job.output)
        jobs = sorted(selectable_jobs, key=attrgetter("priority"), reverse=True)
        return select_jobs(jobs, attrgetter("scheduler_resources"), available_resources)
