"""One run of a study: its jobs, their dependencies and their execution, for Snakemake and the Python API alike."""

import fcntl
import json
import shutil
import sys
from collections.abc import Container
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import chain, product
from pathlib import Path
from typing import Any

from foldrank.config.loading import Study
from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic
from foldrank.core.files import publish_files
from foldrank.core.hashing import compute_digest, try_hash_file
from foldrank.core.text import format_count
from foldrank.execution import supervisor, tasks
from foldrank.execution.cache import Cache, CacheEntryWriter, Header
from foldrank.execution.console import StatusLogger
from foldrank.execution.dependencies import hash_source
from foldrank.execution.fingerprints import list_parameter_files
from foldrank.execution.preparation import Preparation
from foldrank.execution.progress import JobTiming, ProgressReporter
from foldrank.execution.scheduling import CORES
from foldrank.execution.worker import WorkerError
from foldrank.planning.plan import Plan
from foldrank.planning.rules import PLANNED_RULES, PUBLISHING_RULES, Job, Rule
from foldrank.planning.specs import JobSpec

PROVENANCE_FILE = "provenance.json"

_ESTIMATE_TIMEOUT = 120


class StudyRun:
    """The jobs of a study. The constructor looks them up in the cache, and writes no files.

    Parameters
    ----------
    study : Study
        The study to run.
    output_directory : Path, optional
        The parent of `results/` and `reports/`. The default is the study's `output`.
    quiet : bool
        Print no status or progress.
    **options
        Passed to `Preparation`.
    """

    def __init__(
        self, study: Study, output_directory: Path | None = None, *, quiet: bool = False, **options: Any
    ) -> None:
        self.study, self.settings = study, study.settings
        self.output_directory = output_directory or study.get_output_directory()
        self.results_directory = self.output_directory / "results"
        self.reports_directory = self.output_directory / "reports"
        self.cache = Cache(self.results_directory / "cache", study.directory, hash_source())
        self.log_status = StatusLogger(quiet=quiet)
        self.preparation = Preparation(study, self.cache, self.log_status, **options)
        self.plan_job = self.preparation.plan_job
        self.publishing_jobs = self._locate_publishing_jobs()
        self.warnings: list[Diagnostic] = []
        self.reporter: ProgressReporter | None = None
        self._timings: dict[Job, JobTiming] = {}
        self._cleanup = ExitStack()

    @cached_property
    def plan(self) -> Plan:
        """The result of the `plan` job, which must have run."""
        return self.cache.load_payload(self.plan_job)

    @cached_property
    def _plan_header(self) -> Header:
        return self.cache.read_header(self.plan_job)

    def list_jobs(self, *rules: Rule) -> list[Job]:
        """Return the jobs of `rules`. For `PLANNED_RULES`, the `plan` job must have run."""
        planned_jobs = self._plan_header.jobs if set(rules) & set(PLANNED_RULES) else []
        jobs = [*self.preparation.inputs, *planned_jobs, *self.publishing_jobs.values()]
        return [job for job in jobs if job.rule in rules]

    def get_inputs(self, job: Job) -> list[Job]:
        """Return the jobs that must finish before `job`. This is the only definition of the rule graph."""
        if job.rule in PLANNED_RULES:
            planned = self.plan.jobs[job]
            return [planned.data.job, *chain(*planned.members.values()), self.plan_job]
        if job.rule == Rule.COLLECT:
            return [*self.list_jobs(*PLANNED_RULES), self.plan_job]
        if job.rule in PUBLISHING_RULES:
            return self.list_jobs(*PUBLISHING_RULES[: PUBLISHING_RULES.index(job.rule)])
        return self.preparation.inputs[job]

    def get_priority(self, job: Job) -> int:
        """Return a number that is higher for jobs that should start earlier."""
        if job.rule in PLANNED_RULES:
            return self.plan.get_priority(job)
        return int(job.rule == Rule.CHECK)  # compiling takes longer than reading data

    def get_resources(self, job: Job) -> dict[str, int]:
        """Return the cores of `job`, and if it is planned its `resources` and its requests to a cluster."""
        if job.rule in PLANNED_RULES:
            return supervisor.compute_resource_request(self.settings, self.plan.jobs[job])
        return {CORES: sys.maxsize if job.rule in PUBLISHING_RULES else 1}

    def get_dataset_path(self, dataset: str) -> Path:
        """Return the cache entry that holds the prepared `dataset` and its splits."""
        return self.cache.get_path(self.plan.datasets[dataset].job)

    def list_stages(self, specs: list[JobSpec]) -> list[list[str]]:
        """Return the names of the stages that each of `specs`, which have one dataset, builds."""
        if not specs:
            return []
        task = partial(tasks.list_stages, specs, self.get_dataset_path(specs[0].dataset))
        return self.cache.workers.run_task(task, self.preparation.study_options)

    def estimate_seconds(self, specs: list[JobSpec]) -> list[float | None]:
        """Time `specs`, which have one dataset and classifier, on samples. None means that the sample failed."""
        task = partial(tasks.run_estimate, specs, self.get_dataset_path(specs[0].dataset))
        options = supervisor.get_worker_options(self.settings, specs[0].pipeline)
        with suppress(WorkerError):
            return self.cache.workers.run_task(task, options, supervisor.ResourceMonitor(_ESTIMATE_TIMEOUT))
        return [None] * len(specs)

    def acquire_resources(self) -> None:
        """Lock the output directory, with a lock that cannot outlive the process."""
        self.cache.directory.mkdir(parents=True, exist_ok=True)
        try:
            lock_file = self._cleanup.enter_context((self.cache.directory / "lock").open("a"))
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = t"Another run is already in progress in {self.output_directory}. Wait for it, or set `output`."
            raise StudyError("output-locked", message, key="output") from None
        shutil.rmtree(self.cache.temp_directory, ignore_errors=True)  # left by a killed run
        self._cleanup.callback(shutil.rmtree, self.cache.feature_cache_directory, ignore_errors=True)

    def release_resources(self) -> None:
        """Stop reporting progress, end the workers, release the lock and print the warnings."""
        self.cache.workers.close()
        self._cleanup.close()
        for warning in self.warnings:
            self.log_status(warning.message)

    def start_progress(self, pending_jobs: Container[Job]) -> None:
        """Start reporting the progress of `pending_jobs`, unless the run is quiet or reports it already."""
        if self.reporter is None and not self.log_status.quiet:
            jobs = self.list_jobs(Rule.EVALUATE, Rule.ANALYSE)
            pending = {job: self.plan.jobs[job] for job in jobs if job in pending_jobs}
            done_count = sum(job not in pending and job in self.cache for job in jobs)
            self.log_status(
                f"{format_count(len(self.plan.datasets), 'dataset')} × "
                f"{format_count(len(self.plan.pipelines), 'classifier')}: "
                f"{format_count(len(pending), 'job')} to run, {done_count:,} already done"
            )
            self.reporter = ProgressReporter(pending, self._timings, self.cache.directory)
            self.reporter.start()
            self._cleanup.callback(self.reporter.stop_reporting)

    def run_job(self, job: Job, *, cores: int = 1, allocated_mb: int | None = None) -> None:
        """Run `job`, whose inputs must be in the cache. `allocated_mb` is the memory that a cluster granted."""
        if job.rule in PLANNED_RULES:
            self.cache.write_entry(job, partial(self._run_planned_job, cores, allocated_mb))
        elif job.rule in PUBLISHING_RULES:
            self.cache.write_entry(job, partial(self._run_publishing_job, cores))
        else:
            self.cache.write_entry(job, self.preparation.run_job)
        if job.rule == Rule.PLAN:
            for name in ("plan", "_plan_header"):
                vars(self).pop(name, None)

    def format_summary(self) -> str | None:
        """Return the ranking and the path of the report, or None if `collect` has not run."""
        if self.publishing_jobs[Rule.COLLECT] not in self.cache:
            return None
        is_rendered = self.publishing_jobs[Rule.REPORT] in self.cache
        report = self.reports_directory / "report.html" if is_rendered else "not rendered yet"
        return f"{self.cache.read_header(self.publishing_jobs[Rule.COLLECT]).summary}\n\nReport: {report}"

    def _run_planned_job(self, cores: int, allocated_mb: int | None, writer: CacheEntryWriter) -> Header:
        planned, names = self.plan.jobs[writer.job], []
        if pipeline := planned.pipeline:
            writer.add_inputs(list_parameter_files(pipeline, self.study.directory))
            names = [item.name for item in (pipeline, *pipeline.tuned_members)]
        keys = product((None, planned.data.spec.name), names)
        fingerprints = {key: digest for key in keys if (digest := self._plan_header.fingerprints.get(key))}
        job_supervisor = supervisor.Supervisor(writer, self.plan, cores, allocated_mb)
        timing = self._timings[writer.job] = JobTiming(job_supervisor.progress)
        failures = job_supervisor.run_job()
        timing.stop_timer()
        limits = self.settings.timeout, self.settings.memory
        return Header(fingerprints=fingerprints, failures=failures, limits=limits)

    def _run_publishing_job(self, cores: int, writer: CacheEntryWriter) -> Header:
        header, directory, rule = Header(), self.results_directory, writer.job.rule
        (staging := writer.temp_directory / "files").mkdir()
        if rule == Rule.COLLECT:
            self._warn_if_replacing_study()
            task = partial(tasks.run_collect, self.cache, self.plan_job, cores, staging)
            header = writer.run_task(task, self.preparation.study_options)
        elif rule == Rule.AUDIT:
            writer.run_task(partial(tasks.run_audit, self.results_directory, self.settings.replication, staging))
        else:
            writer.run_task(partial(tasks.run_report, self.results_directory, cores, staging))
            directory = self.reports_directory
        is_audit = rule == Rule.AUDIT  # it adds a table to those of `collect`
        digests, warnings = publish_files(staging, directory, index_file=PROVENANCE_FILE, keep_existing=is_audit)
        self.warnings += warnings
        header.outputs = {f"{directory.name}/{name}": digest for name, digest in digests.items()}
        return header

    def _warn_if_replacing_study(self) -> None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            previous = json.loads((self.results_directory / PROVENANCE_FILE).read_bytes())["study"]
            if previous != self.plan.study_name:
                message = (
                    t"These results replace those of {previous}. Its jobs are still cached: run it again to restore "
                    t"them. To keep both, give each study its own `output`."
                )
                self.warnings.append(make_diagnostic("results-replaced", message, key="output"))

    def _locate_publishing_jobs(self) -> dict[Rule, Job]:
        """Name each job after the previous one, so that it is valid only if everything before it is."""
        previous, jobs = self.plan_job, {}
        is_complete = previous in self.cache and all(job in self.cache for job in self._plan_header.jobs)

        def has_valid_outputs(header: Header) -> bool:
            digests = ((try_hash_file(self.output_directory / name), old) for name, old in header.outputs.items())
            # A run in which every cell failed is never up to date, so that it fails again.
            return is_complete and not header.all_failed and all(new == old for new, old in digests)

        for rule in PUBLISHING_RULES:
            if rule != Rule.AUDIT or self.settings.replication or self.settings.published:
                previous = jobs[rule] = self.cache.locate_job(rule, compute_digest(previous), has_valid_outputs)
                is_complete = is_complete and previous in self.cache
        return jobs
