"""The resources and limits of a job, so that a hang, a crash or excessive memory use fails only the cell at fault."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil

from foldrank.config.study_spec import Settings
from foldrank.core.result_types import CellResult, Failure, Status
from foldrank.datasets.info import DatasetInfo
from foldrank.execution import tasks
from foldrank.execution.cache import CacheEntryWriter, Fingerprints, Header
from foldrank.execution.resources import SHARED_WORKER, WorkerOptions
from foldrank.execution.scheduling import CORES
from foldrank.execution.shared_progress import SHARED_WORK, SharedProgress
from foldrank.execution.worker import WorkerError
from foldrank.metrics import METRICS
from foldrank.planning.plan import Plan, PlannedJob
from foldrank.planning.rules import Rule
from foldrank.planning.specs import JobSpec, PipelineSpec

STARTUP_TIMEOUT = 600
"""The minimum number of seconds allowed for imports and compilation, which count toward no cell."""

# A memory request also covers Snakemake, the fork server, and growth between two polls.
_HEADROOM_FACTOR, _HEADROOM_MB = 1.1, 700
_CHILD_POLL_SECONDS = 0.5
_DESCRIBE_MINUTES = 30


def is_shareable(settings: Settings, *pipelines: PipelineSpec) -> bool:
    """Return whether a job of `pipelines` runs none of the user's code, and leaves no results in its process."""
    return {settings.metric, settings.tuning.metric} <= {None, *METRICS} and not any(
        item.is_imported or item.resources or item.threads > 1 or item.estimator.entry.shares_folds
        for pipeline in pipelines
        for item in (pipeline, *pipeline.tuned_members)
    )


def get_worker_options(settings: Settings, pipeline: PipelineSpec | None, thread_count: int = 1) -> WorkerOptions:
    """Return the worker for a job that runs `pipeline`, or no classifier."""
    if pipeline is None:
        return SHARED_WORKER
    return WorkerOptions(is_shareable(settings, pipeline), pipeline.resources, thread_count)


def compute_resource_request(settings: Settings, job: PlannedJob) -> dict[str, int]:
    """Return the cores and `resources` of `job`. Its `runtime` in minutes allows every cell to reach its timeout."""
    request = {CORES: 1, "mem_mb": compute_memory_request(settings, job.data.info), "runtime": _DESCRIBE_MINUTES}
    if job.pipeline:
        seconds = settings.timeout * job.validation_count * job.cell_count + STARTUP_TIMEOUT
        request |= {CORES: job.pipeline.threads, "runtime": math.ceil(seconds / 60)}
        request |= {name: amount for name, amount in job.pipeline.resources.items() if amount}
    return request


def compute_memory_request(settings: Settings, info: DatasetInfo) -> int:
    """Return the megabytes to request from a cluster, for the study's `memory` or the built-in classifiers."""
    default_mb = 2000 + 100 * info.row_count * info.encoded_feature_count / 1e6
    return math.ceil((1000 * settings.memory if settings.memory else default_mb) * _HEADROOM_FACTOR) + _HEADROOM_MB


def compute_memory_limit(settings: Settings, allocated_mb: int | None) -> float:
    """Return a limit in gigabytes, below `allocated_mb` so that a cell fails before the cluster kills its job."""
    if allocated_mb is None:
        return settings.memory or round(psutil.virtual_memory().total / 2e9, 1)
    usable_gb = max(allocated_mb - _HEADROOM_MB, allocated_mb / 2) / _HEADROOM_FACTOR / 1000
    return min(settings.memory or math.inf, round(usable_gb, 2))


@dataclass
class ResourceMonitor:
    """A `worker.Monitor` for one task, which raises `WorkerError` if it exceeds a limit."""

    timeout: float
    """Seconds of wall time. With `progress`, which has its own deadline, this only appears in the message."""
    memory_gb: float = math.inf
    """For the worker and its child processes."""
    progress: SharedProgress | None = None
    _child_poll_time: float = 0
    _child_bytes: int = 0

    def __call__(self, pid: int, elapsed: float) -> None:
        if self._is_late(elapsed):
            raise WorkerError(Failure(f"exceeded the timeout of {self.timeout:g} s", Status.TIMEOUT, transient=True))
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if elapsed - self._child_poll_time > _CHILD_POLL_SECONDS:
                self._child_poll_time = elapsed
                self._child_bytes = sum(map(_get_unique_memory, process.children(recursive=True)))
            if process.memory_info().rss + self._child_bytes > self.memory_gb * 1e9:
                raise WorkerError(Failure(f"exceeded the memory limit of {self.memory_gb:g} GB", transient=True))

    def _is_late(self, elapsed: float) -> bool:
        if self.progress is None:
            return elapsed > self.timeout
        if deadline := self.progress.state.deadline:
            return bool(time.monotonic() > deadline)
        return elapsed > max(self.progress.timeout, STARTUP_TIMEOUT)


def _get_unique_memory(child: psutil.Process) -> int:
    """Return the unique set size: a forked child shares most pages with the worker, where they are counted."""
    with suppress(psutil.Error):
        return int(child.memory_full_info().uss)
    return 0


class Supervisor:
    """Runs the job of `writer`, which belongs to `plan`. A `WorkerError` becomes a failure instead of ending the run.

    `allocated_mb` is the memory that a cluster granted.
    """

    def __init__(self, writer: CacheEntryWriter, plan: Plan, thread_count: int, allocated_mb: int | None) -> None:
        self._writer, self._plan, self._job = writer, plan, plan.jobs[writer.job]
        settings, job = plan.study.settings, self._job
        self.progress = SharedProgress(writer.temp_directory, settings.timeout * job.validation_count, job.cell_count)
        self._monitor = ResourceMonitor(settings.timeout, compute_memory_limit(settings, allocated_mb), self.progress)
        self._options = get_worker_options(settings, job.pipeline, thread_count)
        self._dataset_path = writer.cache.get_path(job.data.job)

    def run_job(self) -> list[Failure]:
        """Write the job's payload, and return its failures."""
        if self._writer.job.rule == Rule.EVALUATE:
            return self._evaluate_cells(*self._job.specs)
        data, analysis, settings = self._job.data, self._job.analysis, self._plan.study.settings
        try:
            if analysis:
                return self._run_task(partial(tasks.run_analyse, analysis, data.spec, settings, self.progress))
            return self._run_task(partial(tasks.run_describe, self._plan.get_description_options(data)))
        except WorkerError as error:
            self._writer.archive_path.unlink(missing_ok=True)
            return [error.failure]

    def _evaluate_cells(self, spec: JobSpec) -> list[Failure]:
        """Evaluate the cells of `spec`. After a `WorkerError`, restart without the cell at fault."""
        cache, state = self._writer.cache, self.progress.state
        members = {key: list(map(cache.get_path, jobs)) for key, jobs in self._job.members.items()}
        failed: list[CellResult] = []
        while sizes := spec.sizes:
            task = partial(tasks.run_evaluate, spec, members, cache.feature_cache_directory, failed, self.progress)
            start_time = time.monotonic()
            try:
                return self._run_task(task)
            except WorkerError as error:
                # If no cell was running, the error is in work that all of them need.
                if state.start_time and state.cell_index != SHARED_WORK:
                    sizes, start_time = (sizes[state.cell_index],), state.start_time
                seconds = (time.monotonic() - start_time) / len(sizes)
                failed += [CellResult(size, failure=error.failure, seconds=seconds) for size in sizes]
                spec = replace(spec, sizes=tuple(size for size in spec.sizes if size not in sizes))
                self.progress.set_deadline(0)
        return tasks.store_cells(failed, self._writer.archive_path)

    def _run_task(self, task: Callable[[Path, Path], list[Failure]]) -> list[Failure]:
        monitor = replace(self._monitor) if self._job.specs else None  # each worker needs a new one
        bound_task = partial(task, self._dataset_path, self._writer.archive_path)
        return self._writer.run_task(bound_task, self._options, monitor)


def is_reusable(settings: Settings, retry: bool, fingerprints: Fingerprints, header: Header) -> bool:
    """Return whether a stored job still applies, rather than having to run again."""
    (timeout, old_memory), memory = header.limits, settings.memory
    is_raised = settings.timeout > timeout or (memory > old_memory if memory and old_memory else memory != old_memory)
    return all(fingerprints.get(key, digest) == digest for key, digest in header.fingerprints.items()) and not any(
        retry or failure.environmental or (failure.transient and is_raised) for failure in header.failures
    )
