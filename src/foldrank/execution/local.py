"""Running a study's jobs without Snakemake, for the Python API and the commands other than `run`."""

import os
import tempfile
from collections import Counter
from collections.abc import Container, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from foldrank.config.loading import Study
from foldrank.execution import worker
from foldrank.execution.run import StudyRun
from foldrank.execution.scheduling import CORES, select_jobs
from foldrank.planning.rules import Job, Rule


@contextmanager
def open_run(
    study: Study, output_directory: Path | None = None, cores: int | None = None, **options: Any
) -> Iterator[StudyRun]:
    """Yield a run whose `plan` job is done. Without `output_directory` it is quiet, and leaves no files."""
    with tempfile.TemporaryDirectory() as temp_directory:
        is_temporary, directory = output_directory is None, output_directory or Path(temp_directory)
        run = StudyRun(study, directory, quiet=is_temporary, is_temporary=is_temporary, **options)
        try:
            run.acquire_resources()
            run_target(run, run.plan_job, cores)
            yield run
        finally:
            run.release_resources()


def complete_run(run: StudyRun, cores: int | None, *, report: bool) -> None:
    """Run the jobs after `plan`, up to the result tables or, with `report`, the report."""
    target = run.publishing_jobs[Rule.REPORT if report else Rule.COLLECT]
    run_target(run, target, cores, omitted_rules=() if report else (Rule.DESCRIBE,))


def run_target(run: StudyRun, target: Job, cores: int | None, omitted_rules: Container[Rule] = ()) -> None:
    """Run `target` and the jobs that it needs, unless they are cached, on `cores` cores or else on all."""
    cores = cores or os.process_cpu_count() or 1
    graph: dict[Job, list[Job]] = {}
    stack = [] if target in run.cache else [target]
    while stack:
        if (job := stack.pop()) not in graph:
            inputs = run.get_inputs(job)
            graph[job] = [item for item in inputs if item not in run.cache and item.rule not in omitted_rules]
            stack += graph[job]
    if target != run.plan_job:
        run.start_progress(graph)
    sorter = TopologicalSorter(graph)
    sorter.prepare()
    running: dict[Future[None], Job] = {}
    ready: list[Job] = []
    capacities = {CORES: cores, **run.cache.workers.resources.capacities}
    available, get_priority = Counter(capacities), cache(run.get_priority)

    @cache
    def get_request(job: Job) -> dict[str, int]:
        request = run.get_resources(job)
        return {name: min(request.get(name, 0), capacity) for name, capacity in capacities.items()}

    with worker.open_thread_pool(cores) as pool:
        while sorter.is_active():
            if new_jobs := sorter.get_ready():
                ready = sorted([*ready, *new_jobs], key=get_priority, reverse=True)
            for job in select_jobs(ready, get_request, available):
                available.subtract(get_request(job))
                ready.remove(job)
                running[pool.submit(run.run_job, job, cores=get_request(job)[CORES])] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                available.update(get_request(running[future]))
                sorter.done(running.pop(future))
