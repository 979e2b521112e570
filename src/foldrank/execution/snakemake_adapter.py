"""The connection between a `StudyRun` and the Snakefile. No other module reads Snakemake's `workflow` object."""

import atexit
import io
import logging
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from types import FrameType, TracebackType
from typing import NoReturn

import cloudpickle
from snakemake.checkpoints import Checkpoints
from snakemake.cli import args_to_api, parse_args
from snakemake.iocontainers import Wildcards
from snakemake.workflow import Workflow

from foldrank.config.loading import load_study
from foldrank.core.errors import RunInterruptedError, StudyError
from foldrank.core.files import open_atomic
from foldrank.core.package_data import DEFAULT_STUDY
from foldrank.execution import worker
from foldrank.execution.batching import batch_pending_jobs
from foldrank.execution.console import exit_on_user_error, format_error_message, print_message
from foldrank.execution.dependencies import hash_source, to_portable_path
from foldrank.execution.local import run_target
from foldrank.execution.run import PROVENANCE_FILE, StudyRun
from foldrank.execution.scheduling import CORES
from foldrank.planning.rules import PLANNED_RULES, Job, Rule
from foldrank.results.schema import TABLES
from snakemake_logger_plugin_foldrank import LogHandler
from snakemake_scheduler_plugin_foldrank import Scheduler

RUN_PATH_VARIABLE = "FOLDRANK_RUN"
"""The path of the main process's pickled `StudyRun` and batches, for cluster jobs, which parse the Snakefile again."""

_PLACEHOLDER_ENTRY = "unplanned"
"""Represents a rule's jobs in a dry run or a graph, while `plan` has not run."""
_SHUTDOWN_TIMEOUT = 2
"""Seconds after which a second stop signal ends the process immediately."""
_MAX_SHUTDOWN_SECONDS = 20
_UNLIMITED_JOB_RATE = 1_000_000
"""The profile's `max-jobs-per-timespan`, for which Snakemake has no value that means no limit."""
_OUTPUTS = {
    Rule.COLLECT: [*(f"results/{name}.parquet" for name in TABLES), f"results/{PROVENANCE_FILE}"],
    Rule.AUDIT: ["results/replication.parquet"],
    Rule.REPORT: ["reports/report.html"],
}


class WorkflowSession:
    """The interface that the Snakefile uses. The constructor loads the study, and writes no files."""

    def __init__(self, workflow: Workflow, checkpoints: Checkpoints) -> None:
        self._workflow, self._checkpoints = workflow, checkpoints
        self._is_started = self._is_successful = False
        self._error: BaseException | None = None
        self._stop_time = 0.0
        self._batches: dict[Rule, dict[Job, list[Job]]] = {}
        """The batch of each job, by rule."""
        sys.excepthook = _handle_uncaught_exception
        if not workflow.is_main_process:
            pickled_run, self._batches = pickle.loads(Path(os.environ[RUN_PATH_VARIABLE]).read_bytes())
            self.run: StudyRun = pickle.loads(pickled_run)
            self.run.cache.tracker.source_digests = hash_source()  # it may have changed while the job was queued
            self._install_signal_handlers()
            return
        # A study is complete in itself, so it is not merged with the default as `configfile:` would do.
        overrides = dict(workflow.config_settings.config)
        path = overrides.pop("study", None) or (workflow.overwrite_configfiles or [DEFAULT_STUDY])[-1]
        flags = {key: str(overrides.pop(key, "")).lower() in ("true", "yes", "1") for key in ("refresh", "retry")}
        with exit_on_user_error():
            self.run = StudyRun(load_study(Path(path), Path.cwd(), overrides), None, quiet=False, **flags)
        os.environ[RUN_PATH_VARIABLE] = str(self.run.cache.temp_directory / "run.pickle")
        self._pickled_run = cloudpickle.dumps(self.run)
        self._register_resources()
        Scheduler.on_start, Scheduler.on_selection = self._handle_scheduler_start, self._handle_job_selection
        atexit.register(self._print_outcome)

    def get_entry_path(self, rule: Rule) -> str:
        """Return the cache entry of the only job of `rule`, or a pattern with the wildcard `entry`."""
        return self._format_path(self.run.cache.get_path(self._get_job(rule)))

    def get_log_path(self, rule: Rule) -> str:
        """Return the log file that corresponds to `get_entry_path`."""
        return self._format_path(self.run.cache.get_log_path(self._get_job(rule)))

    def list_outputs(self, rule: Rule) -> list[str]:
        """Return the files that `rule` publishes. The report's figures and tables are known once it is rendered."""
        job = self._get_job(rule)
        names = {*_OUTPUTS[rule], *(self.run.cache.read_header(job).outputs if job in self.run.cache else ())}
        return [self._format_path(self.run.output_directory / name) for name in sorted(names)]

    def list_targets(self, rule: Rule) -> Callable[[Wildcards], list[str]]:
        """Return an input function for the entries of all jobs of `rule`."""

        def list_paths(wildcards: Wildcards) -> list[str]:
            placeholders = self._await_plan() if rule in PLANNED_RULES else []
            return self._format_jobs([job for job in placeholders or self.run.list_jobs(rule) if job.rule == rule])

        return list_paths

    def list_inputs(self, rule: Rule) -> Callable[[Wildcards], list[str]]:
        """Return the input function of `rule`."""
        return lambda wildcards: self._list_input_paths(self._get_job(rule, wildcards))

    def bind_priority(self, rule: Rule) -> Callable[[Wildcards], int]:
        """Return a function for the `priority` of `rule`."""
        return lambda wildcards: max(map(self.run.get_priority, self._get_batch(Job(rule, wildcards.entry))), default=1)

    def bind_resource(self, rule: Rule, name: str = CORES) -> Callable[[Wildcards], int | None]:
        """Return a function for one of the `resources` of `rule`, or by default for its `threads`."""

        def get_amount(wildcards: Wildcards) -> int | None:
            batch = self._get_batch(Job(rule, wildcards.entry))
            amount = max((self.run.get_resources(job).get(name, 0) for job in batch), default=1)
            # One job of a batch may reach its timeout, and the rest are short.
            return 2 * amount if name == "runtime" and len(batch) > 1 else amount or None

        return get_amount

    def list_resources(self, rule: Rule) -> dict[str, Callable[[Wildcards], int | None]]:
        """Return the `resources` of `rule`: memory and time, and whatever the study's classifiers name."""
        names = ["mem_mb", "runtime", *(name for item in self.run.preparation.pipelines for name in item.resources)]
        return {name: self.bind_resource(rule, name) for name in names}

    def start_run(self) -> None:
        """Acquire the run's resources. Called before the first job."""
        self._install_signal_handlers()  # on every call, because Snakemake's scheduler installs its own
        if not self._is_started:
            self._is_started = True
            with self._capture_errors():
                self.run.acquire_resources()
                self._write_state()

    def run_job(self, rule: Rule, wildcards: Wildcards, threads: int = 1, memory_mb: int | None = None) -> None:
        """Run one batch of `rule`, with the threads and memory that Snakemake assigned to it."""
        with self._capture_errors():
            allocated_mb = memory_mb if self._workflow.remote_exec else None
            for job in self._get_batch(self._get_job(rule, wildcards)):
                self.run.run_job(job, cores=threads, allocated_mb=allocated_mb)

    def finish_run(self) -> None:
        """Mark the run as successful, and exit with status 1 if every cell failed. Called after the last job."""
        self._is_successful = True
        job = self._get_job(Rule.COLLECT)
        if job in self.run.cache and self.run.cache.read_header(job).all_failed:
            self._error = StudyError("all-cells-failed", "Every evaluation failed.")
            sys.exit(1)

    @property
    def _is_dry_run(self) -> bool:
        """True also for the commands that execute nothing, such as `--rulegraph`."""
        return self._workflow.executor_plugin is None or self._workflow.dryrun

    @property
    def _bypasses_checkpoint(self) -> bool:
        """Snakemake's --until finds no job behind a checkpoint, so `plan` then runs before the DAG is built."""
        return bool(set(self._workflow.dag_settings.until) & set(PLANNED_RULES))

    def _list_input_paths(self, job: Job) -> list[str]:
        if job.rule == Rule.PLAN and self._is_dry_run:  # `plan` will not run to report the study file's errors
            with exit_on_user_error():
                self.run.study.raise_errors()
        if job.rule in _OUTPUTS and job not in self.run.cache and self._workflow.dag.targetfiles:
            # If the target is a published file, Snakemake would accept the outdated one because it exists.
            self._workflow.dag.forcefiles.add(self.get_entry_path(job.rule))
        if job.entry == _PLACEHOLDER_ENTRY:
            return self._format_jobs(self.run.list_jobs(Rule.PREPARE, Rule.PLAN))
        if job.rule == Rule.COLLECT and (placeholders := self._await_plan()):
            return self._format_jobs(placeholders)
        batch = self._get_batch(job)
        inputs = (item for member in batch for item in self.run.get_inputs(member))
        jobs = [item for item in inputs if item.rule != Rule.PLAN or not self._bypasses_checkpoint]
        files = (path for member in batch for path in self.run.preparation.input_files.get(member, ()))
        paths = [self._format_path(path) for path in files if path.exists()]
        # Snakemake cannot escape braces. The entry's digest covers such a file regardless.
        return [*self._format_jobs(jobs), *(path for path in paths if "{" not in path)]

    def _await_plan(self) -> list[Job]:
        """Defer the calling input function until `plan` has run, or return placeholders if it will not run."""
        if self._is_dry_run and self.run.plan_job not in self.run.cache:
            has_analyses = self.run.settings.analyses or any(spec.sweep for spec in self.run.study.classifiers.values())
            return [Job(rule, _PLACEHOLDER_ENTRY) for rule in PLANNED_RULES if rule != Rule.ANALYSE or has_analyses]
        if not self._bypasses_checkpoint:
            self._checkpoints.plan.get()
        elif self.run.plan_job not in self.run.cache:
            self.start_run()
            with self._capture_errors():
                run_target(self.run, self.run.plan_job, self._workflow.resource_settings.cores)
        return []

    def _get_job(self, rule: Rule, wildcards: Wildcards | None = None) -> Job:
        single_jobs = {Rule.PLAN: self.run.plan_job, **self.run.publishing_jobs}
        return single_jobs.get(rule) or Job(rule, "{entry}" if wildcards is None else wildcards.entry)

    def _get_batch(self, job: Job) -> list[Job]:
        """Return the jobs that run together with `job`, or none for a placeholder. A rule is batched on first use."""
        if job.entry == _PLACEHOLDER_ENTRY:
            return []
        if job.rule not in self._batches and self._workflow.is_main_process:
            core_count = self._workflow.resource_settings.nodes or self._workflow.resource_settings.cores or 1
            self._batches[job.rule] = batch_pending_jobs(self.run, job.rule, core_count)
            if self._is_started:
                self._write_state()
        return self._batches.get(job.rule, {}).get(job, [job])

    def _write_state(self) -> None:
        with open_atomic(Path(os.environ[RUN_PATH_VARIABLE])) as temp_path:
            temp_path.write_bytes(pickle.dumps((self._pickled_run, self._batches)))

    def _register_resources(self) -> None:
        """Limit each resource that `--resources` does not, unless a cluster assigns it."""
        capacities, limits = self.run.cache.workers.resources.capacities, self._workflow.resource_settings.resources
        for name in capacities:
            if name in limits:
                capacities[name] = int(limits[name].value)
            elif not self._workflow.resource_settings.nodes:
                self._workflow.register_resource(name, capacities[name])

    def _format_jobs(self, jobs: Sequence[Job]) -> list[str]:
        """Return the declared outputs of the batches that contain `jobs`."""
        last_jobs = dict.fromkeys((self._get_batch(job) or [job])[-1] for job in jobs)
        return [self._format_path(self.run.cache.get_path(job)) for job in last_jobs]

    def _format_path(self, path: Path) -> str:
        """Make `path` relative if possible: the working directory may be moved, or have braces in its name."""
        return to_portable_path(path, self.run.study.directory)

    def _handle_scheduler_start(self, job_count: int) -> None:
        self._is_successful = job_count == 0
        # The rate limiter starts a timer for each job. They keep the scheduler busy, and delay the exit.
        settings = self._workflow.scheduling_settings
        if settings.max_jobs_per_timespan and settings.max_jobs_per_timespan.max_jobs >= _UNLIMITED_JOB_RATE:
            settings.max_jobs_per_timespan = None

    def _handle_job_selection(self, pending_outputs: Iterator[str]) -> None:
        if not self.run.reporter and self.run.plan_job in self.run.cache:
            outputs = set(pending_outputs)
            if self.get_entry_path(Rule.PLAN) not in outputs:
                jobs = self.run.list_jobs(*PLANNED_RULES)
                self.run.start_progress({job for job in jobs if outputs.issuperset(self._format_jobs([job]))})

    @contextmanager
    def _capture_errors(self) -> Iterator[None]:
        """Report an error that the user can fix once, at the end, instead of through Snakemake's log."""
        try:
            yield
        except (StudyError, OSError, RunInterruptedError) as error:
            if self._workflow.is_main_process:
                self._error, LogHandler.is_muted = self._error or error, True
            raise

    def _install_signal_handlers(self) -> None:
        """End the running jobs on a stop signal. Snakemake would wait for them after SIGTERM."""

        def handle_signal(number: int, frame: FrameType | None) -> None:
            if not worker.stop_event.is_set():
                worker.stop_event.set()
                self._error, self._stop_time = KeyboardInterrupt(), time.monotonic()
                # Snakemake would warn about its interrupted coroutines.
                warnings.simplefilter("ignore")
                logging.disable()
                # The exception can interrupt any lock's bookkeeping, after which Snakemake's shutdown never ends.
                signal.signal(signal.SIGALRM, lambda *_: os._exit(128 + number))
                signal.alarm(_MAX_SHUTDOWN_SECONDS)
                raise KeyboardInterrupt
            if time.monotonic() > self._stop_time + _SHUTDOWN_TIMEOUT:
                os._exit(128 + number)

        for number in worker.STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, handle_signal)

    def _print_outcome(self) -> None:
        if self._is_dry_run:
            return
        self.run.release_resources()
        if self._is_successful and not self._is_started:
            print_message("Nothing to be done.")
        if self._is_successful and (summary := self.run.format_summary()):
            print_message(f"\n{summary}")
        if self._error is not None:
            print_message(format_error_message(self._error))
            if not isinstance(self._error, StudyError):
                print_message("Finished jobs are kept, and the same command resumes the run.")


def run_snakemake(arguments: list[str]) -> NoReturn:
    """Run Snakemake's command line with `arguments` in this process, and exit with its status."""
    try:
        with redirect_stderr(output := io.StringIO()):  # it prints the profile's path
            parser, args = parse_args(arguments)
    except SystemExit:
        print_message(output.getvalue().rstrip())
        raise
    except Exception as error:
        raise StudyError("invalid-argument", t"Snakemake: {error}") from None
    sys.exit(0 if args_to_api(args, parser) else 1)


def _handle_uncaught_exception(
    error_type: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    if error_type is not KeyboardInterrupt:
        sys.__excepthook__(error_type, error, trace)
