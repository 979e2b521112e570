"""The rules before the first fit: `fetch`, `prepare`, `check` and `plan`.

The first three store their errors in the cache entry instead of raising them, so that `plan` reports all together.
"""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.loading import KeyPath, Study
from foldrank.core.errors import StudyError, make_diagnostic, prefix_errors, raise_errors
from foldrank.core.text import format_suggestion
from foldrank.execution import tasks
from foldrank.execution.cache import Cache, CacheEntryWriter, Fingerprints, Header
from foldrank.execution.console import StatusLogger
from foldrank.execution.fingerprints import check_declared_files, compute_fingerprints
from foldrank.execution.resources import WorkerOptions
from foldrank.execution.supervisor import (
    STARTUP_TIMEOUT,
    ResourceMonitor,
    get_worker_options,
    is_reusable,
    is_shareable,
)
from foldrank.execution.worker import WorkerError
from foldrank.io.sources.locations import get_local_path, get_remote_source, list_input_files, quarantine_if_modified
from foldrank.io.sources.suites import fetch_suite, find_exclusion_reason
from foldrank.planning.jobs import PreparedDataset, set_parameter_values
from foldrank.planning.pipelines import replace_grid, resolve_pipelines, select_pipelines
from foldrank.planning.plan import make_plan
from foldrank.planning.rules import Job, Rule, make_job_name
from foldrank.planning.specs import PipelineSpec


@dataclass(eq=False)
class Preparation:
    """The jobs up to `plan`. The constructor reads the cache, and writes no files.

    Parameters
    ----------
    study : Study
        The study. Errors that are found here are added to it.
    cache : Cache
        The cache to look the jobs up in.
    log_status : StatusLogger
        Receives status messages.
    refresh : bool
        Download remote sources again.
    retry : bool
        Run failed cells again.
    compile_kernels : bool
        Compile the built-in classifiers during `check`.
    is_temporary : bool
        The cache is deleted after the run, so imported classifiers are tried on one dataset only.
    classifiers : container of str, optional
        Restrict the run to the classifiers with these names.
    """

    study: Study
    cache: Cache
    log_status: StatusLogger
    refresh: bool = False
    retry: bool = False
    compile_kernels: bool = True
    is_temporary: bool = False
    classifiers: Container[str] | None = None

    def __post_init__(self) -> None:
        study, pipelines = self.study, resolve_pipelines(self.study)
        self.pipelines = select_pipelines(pipelines, pipelines if self.classifiers is None else self.classifiers)
        self.cache.workers.resources.add_capacities(pipeline.resources for pipeline in self.pipelines)
        self.study_options = WorkerOptions(is_shareable(study.settings, *self.pipelines))
        """For the jobs that load all classifiers and the metric."""
        self.inputs: dict[Job, list[Job]] = {}
        """The jobs that each job depends on."""
        self.input_files: dict[Job, list[Path]] = {}
        self._downloads: dict[Job, DatasetSpec] = {}
        self._datasets: dict[Job, DatasetSpec] = {}
        self._checks: dict[Job, tuple[PipelineSpec, KeyPath | None]] = {}
        """With the key path of a dataset's grid or of a sweep, if that replaces the pipeline's grid."""
        self._excluded_datasets: dict[str, str] = {}
        for spec in study.datasets.values():
            with study.collect_errors(study.key_paths["datasets", spec.name]), prefix_errors(spec.name):
                self._add_dataset(spec)
        check_declared_files(study)
        self._add_checks()
        inputs = [*self._datasets, *self._checks]
        identity = study.file_name, study.text, study.settings.model_dump(), inputs, self._excluded_datasets
        name = make_job_name([Path(study.file_name).stem], identity, study.errors)
        self.plan_job = self.cache.locate_job(Rule.PLAN, name, self._is_plan_valid)
        self.inputs[self.plan_job] = inputs

    def run_job(self, writer: CacheEntryWriter) -> Header:
        """Run the job of `writer`. Only `plan` raises the study's errors; the others return theirs."""
        if (rule := writer.job.rule) == Rule.PLAN:
            return self._write_plan(writer)
        methods = {Rule.FETCH: self._fetch_dataset, Rule.PREPARE: self._prepare_dataset}
        try:
            return methods.get(rule, self._check_classifier)(writer) or Header()
        except StudyError as error:
            return Header(errors=error.diagnostics)
        except WorkerError as error:
            return Header(errors=(make_diagnostic("worker-failed", t"Rule {rule} failed: {error}."),))

    def _write_plan(self, writer: CacheEntryWriter) -> Header:
        study, excluded = self.study, dict(self._excluded_datasets)
        for job, spec in self._datasets.items():
            header = self.cache.read_header(job)
            # The datasets of a suite share one download, and so its errors.
            is_shared = spec.suite and any(self.cache.read_header(fetch).errors for fetch in self.inputs[job])
            errors = header.errors if is_shared else [error.add_prefix(spec.name) for error in header.errors]
            study.add_error(study.key_paths["datasets", spec.name], *errors)
            if header.summary and not spec.audits:
                excluded[spec.name] = header.summary
        checked = self._find_checked_pipelines()
        for job, (pipeline, grid_key) in self._checks.items():
            if grid_key is None or pipeline.name in checked:  # otherwise one error is repeated for each grid
                key_path = grid_key or study.key_paths["classifiers", pipeline.name]
                errors = self.cache.read_header(job).errors  # a variant's own key would name its `grid`
                study.add_error(key_path, *(replace(error, key=None) if grid_key else error for error in errors))
        fingerprints = {} if study.errors else self._fingerprints
        locate = partial(self.cache.locate_job, accept=partial(is_reusable, study.settings, self.retry, fingerprints))
        writer.add_inputs(study.get_published_paths())
        datasets = self._list_prepared_datasets()
        plan = partial(make_plan, replace(study, tables={}), datasets, excluded_datasets=excluded, locate_job=locate)
        task = partial(tasks.run_plan, plan, list(checked.values()), writer.archive_path)
        return Header(jobs=writer.run_task(task, self.study_options), fingerprints=fingerprints)

    def _fetch_dataset(self, writer: CacheEntryWriter) -> None:
        spec = self._downloads[writer.job]
        path = get_local_path(spec, self.study.directory)
        quarantine_if_modified(path)
        if spec.suite and (self.refresh or not path.exists()):
            fetch_suite(spec.suite, self.study.directory, self.log_status)
        elif self.refresh or not path.exists():
            self.log_status(f"Downloading {spec.name}")
            writer.run_task(partial(tasks.run_fetch, spec, self.study.directory))
        writer.add_inputs([path])

    def _prepare_dataset(self, writer: CacheEntryWriter) -> Header:
        spec = self._datasets[writer.job]
        raise_errors(error for job in self.inputs[writer.job] for error in self.cache.read_header(job).errors)
        # The files of a suite's archive are known only after `fetch`.
        paths = list_input_files(spec, self.study.directory) if spec.suite else self.input_files[writer.job]
        writer.add_inputs(paths)
        if spec.suite and (reason := find_exclusion_reason(spec, paths)):
            return Header(summary=reason)
        for path in (path for path in paths if path.is_dir() or writer.input_digests[path] is None):
            raise _make_unreadable_file_error(path)
        self.log_status("Reading and checking the data")
        source = self.study.tables.get(spec.name, paths)
        task = partial(tasks.run_prepare, source, spec, self.study.settings, writer.archive_path)
        return Header(info=writer.run_task(task))

    def _check_classifier(self, writer: CacheEntryWriter) -> None:
        pipeline, grid_key = self._checks[writer.job]
        infos = (self.cache.read_header(job).info for job in self.inputs[writer.job])
        point_counts = sorted({info.point_count for info in infos if info} - {0})
        compile_kernels = self.compile_kernels and not grid_key and not pipeline.curves_only
        self.log_status("Checking the classifiers" + " (a first run compiles them)" * self.compile_kernels)
        task = partial(tasks.run_check, pipeline, point_counts, compile_kernels, writer.archive_path)
        writer.run_task(task, get_worker_options(self.study.settings, pipeline), ResourceMonitor(STARTUP_TIMEOUT))

    def _add_dataset(self, spec: DatasetSpec) -> None:
        settings, table = self.study.settings, self.study.tables.get(spec.name)
        paths = list_input_files(spec, self.study.directory) if table is None else []
        downloads = []
        if get_remote_source(spec):
            path = get_local_path(spec, self.study.directory)
            if spec.suite:
                path, paths = path.parent, []
            name = make_job_name([path.stem], spec.source, path.name)
            downloads = [self.cache.locate_job(Rule.FETCH, name, lambda header: not self.refresh)]
            self._downloads.setdefault(downloads[0], spec)
            self.inputs[downloads[0]] = []
        elif spec.optional and paths and not paths[0].exists():
            reason = "" if spec.optional is True else f" {spec.optional}"
            self._excluded_datasets[spec.name] = f"{spec.path} does not exist.{reason}"
            return
        read_options = spec.model_dump(exclude={"grids": True, "credit": True, "curves": {"bases", "derivatives"}})
        tuning = settings.tuning.model_dump(include={"splits", "folds"}, exclude_unset=True)
        split_options = settings.seed, settings.folds, settings.repeats, tuning
        name = make_job_name([spec.name], read_options, split_options, table, downloads, [path.name for path in paths])
        job = self.cache.locate_job(Rule.PREPARE, name)
        self._datasets[job], self.input_files[job], self.inputs[job] = spec, paths, downloads

    def _add_checks(self) -> None:
        study = self.study
        for pipeline in self.pipelines:
            name = pipeline.name
            self._add_check(pipeline, None)
            for spec in (spec for spec in study.datasets.values() if name in spec.grids):
                key_path = (*study.key_paths["datasets", spec.name], "grids", name)
                self._add_check(replace_grid(pipeline, spec.grids[name]), key_path)
            for parameter, values in study.classifiers[name].sweep.items() if name in study.classifiers else ():
                key_path = (*study.key_paths["classifiers", name], "sweep", parameter)
                self._add_check(set_parameter_values(pipeline, parameter, values), key_path)

    def _add_check(self, pipeline: PipelineSpec, grid_key: KeyPath | None) -> None:
        specs = pipeline.list_all_specs()
        # An imported step is tried on curves with as many points as the study's.
        inputs = list(self._datasets) if any(spec.accepts_any_input for spec in specs) else []
        summaries = [spec.entry.summary for spec in specs]
        name = make_job_name([pipeline.name], pipeline, summaries, inputs, self.compile_kernels)
        job = self.cache.locate_job(Rule.CHECK, name)
        self._checks.setdefault(job, (pipeline, grid_key))
        self.inputs[job] = inputs

    def _list_prepared_datasets(self) -> list[PreparedDataset]:
        datasets = []
        for job, spec in self._datasets.items():
            if info := self.cache.read_header(job).info:
                locate = partial(self.study.locate_diagnostic, self.study.key_paths["datasets", spec.name])
                info = replace(info, notes=list(map(locate, info.notes)), warnings=list(map(locate, info.warnings)))
                datasets.append(PreparedDataset(spec, info, job))
        return datasets

    def _find_checked_pipelines(self) -> dict[str, Path]:
        """Return the entry of each classifier that passed `check`."""
        return {
            pipeline.name: self.cache.get_path(job)
            for job, (pipeline, grid_key) in self._checks.items()
            if grid_key is None and not self.cache.read_header(job).errors
        }

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        datasets = self._list_prepared_datasets()[: 1 if self.is_temporary else None]
        return compute_fingerprints(self.study, self.pipelines, self._find_checked_pipelines(), datasets, self.cache)

    def _is_plan_valid(self, header: Header) -> bool:
        """Return whether each job of a stored plan is either pending or still valid."""
        if not all(job in self.cache for job in [*self._datasets, *self._checks]):
            return False
        accept = partial(is_reusable, self.study.settings, self.retry, self._fingerprints)
        return accept(header) and all(job not in self.cache or self.cache.is_valid(job, accept) for job in header.jobs)


def _make_unreadable_file_error(path: Path) -> StudyError:
    if path.exists():
        reason = "an empty directory" if path.is_dir() else "not readable"
        return StudyError("unreadable-file", t"Cannot read {path}: it is {reason}.")
    names = [sibling.name for sibling in path.parent.glob("*.*")]
    advice = format_suggestion(path.name, names) if names else "Paths are relative to the study directory."
    return StudyError("file-not-found", t"File not found: {path}. {advice}")
