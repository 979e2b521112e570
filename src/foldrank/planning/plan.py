"""The planner: every job of a run, each named by a digest of its data and settings."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal

from foldrank.config.loading import Study
from foldrank.config.study_spec import AnalysisName
from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic
from foldrank.core.text import format_suggestion
from foldrank.datasets.info import DatasetInfo
from foldrank.metrics import METRICS, choose_default_metric, get_metric, get_stored_metric
from foldrank.planning.jobs import (
    PreparedDataset,
    SweepPoint,
    count_fits,
    get_skip_reason,
    get_threshold_rule,
    partition_job,
    plan_jobs,
)
from foldrank.planning.pipelines import link_members
from foldrank.planning.rules import Job, Rule, make_job_name
from foldrank.planning.specs import JobSpec, PipelineSpec

PERMUTATION_COUNT = 99
SEGMENT_COUNT = 20
"""Number of segments of each channel whose importance is measured."""
NOISE_RATES = (0.0, 0.1, 0.2, 0.3, 0.4)
"""Fractions of the training labels that `label_noise` flips."""
ANALYSIS_RUN_COUNTS = {
    "importance": 3,
    "permutation": PERMUTATION_COUNT + 1,
    "learning_curve": 5,
    "coefficients": 2,
    "label_noise": len(NOISE_RATES),
    "sweep": 1,
}
"""Approximate cost of each analysis, in cross-validations."""

_MAX_PRIORITY = 10**15

type JobLocator = Callable[[Rule, str], Job]
"""Maps a rule and the name of one of its jobs to the job of a valid or a new cache entry."""


@dataclass(frozen=True)
class AnalysisJob:
    """One analysis of one classifier on one dataset."""

    analysis: AnalysisName | Literal["sweep"]
    specs: list[JobSpec]
    """One for each representation."""
    metric: str
    swept: SweepPoint | None = None
    """For a sweep, the parameter and value that `specs` fix. Each value has its own job."""


@dataclass
class PlannedJob:
    """A job of `evaluate`, `analyse` or `describe`."""

    data: PreparedDataset
    specs: list[JobSpec] = field(default_factory=list)
    """One for `evaluate`, one per representation for `analyse`, and none for `describe`."""
    validation_count: float = 1
    """The cross-validations of each cell. It is a fraction if the job has only some of the folds."""
    analysis: AnalysisJob | None = None
    members: dict[tuple[str, str], list[Job]] = field(default_factory=dict)
    """The jobs that an ensemble reads, by classifier and representation."""

    @property
    def pipeline(self) -> PipelineSpec | None:
        """The classifier, unless the job is a description."""
        return self.specs[0].pipeline if self.specs else None

    @property
    def cell_count(self) -> int:
        """The number of cells, each of which has its own timeout."""
        return sum(len(spec.sizes) for spec in self.specs)

    @cached_property
    def cost(self) -> int:
        """The number of fits times the number of rows."""
        fit_count = sum(count_fits(spec, self.data.info) for spec in self.specs)
        return int(self.validation_count * fit_count * self.data.info.row_count)


@dataclass
class Plan:
    """The datasets, pipelines and metrics of a run, and its jobs."""

    study: Study
    datasets: dict[str, PreparedDataset]
    pipelines: list[PipelineSpec]
    excluded_datasets: dict[str, str]
    """Optional datasets that are absent, with the reason."""
    metric: str
    metric_reason: str | None
    tuning_metric: str
    skipped: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why a classifier does not apply, by dataset and classifier."""
    unlisted_members: list[PipelineSpec] = field(default_factory=list)
    """Tuned members of ensembles that run, but are not reported because the study does not list them."""
    jobs: dict[Job, PlannedJob] = field(default_factory=dict)

    @property
    def evaluations(self) -> dict[Job, JobSpec]:
        """The specification of each job of `evaluate`."""
        return {job: planned.specs[0] for job, planned in self.jobs.items() if job.rule == Rule.EVALUATE}

    @property
    def analyses(self) -> dict[Job, AnalysisJob]:
        """The analysis of each job of `analyse`."""
        return {job: planned.analysis for job, planned in self.jobs.items() if planned.analysis}

    @property
    def study_name(self) -> str:
        """A name that distinguishes this study from others that use the same output directory."""
        checksum = next(iter(self.datasets.values())).info.checksum
        return self.study.file_name or f"a call from Python on the data with checksum {checksum[:8]}"

    def get_unpartitioned_jobs(self, dataset: str, pipeline: PipelineSpec) -> list[JobSpec]:
        """Return the jobs of `pipeline` on `dataset`, each with all its folds."""
        return plan_jobs(self.datasets[dataset], pipeline, self.study.settings, self.tuning_metric)

    def iter_analysis_jobs(self, dataset: str, pipeline: PipelineSpec) -> Iterator[AnalysisJob]:
        """Yield the study's `analyses` of `pipeline` on `dataset`, then one job per value of its `sweep`."""
        data, settings = self.datasets[dataset], self.study.settings
        if data.spec.audits:
            return
        for analysis in settings.analyses:
            yield AnalysisJob(analysis, self.get_unpartitioned_jobs(dataset, pipeline), self.metric)
        for parameter, values in self.study.classifiers[pipeline.name].sweep.items():
            for swept in ((parameter, value) for value in values):
                specs = plan_jobs(data, pipeline, settings, self.tuning_metric, swept)
                yield AnalysisJob("sweep", specs, self.metric, swept)

    def get_priority(self, job: Job) -> int:
        """Return a priority that starts one job per classifier first, to measure its speed, then the longest jobs."""
        return _MAX_PRIORITY if job in self._representative_jobs else min(self.jobs[job].cost, _MAX_PRIORITY - 1)

    @cached_property
    def _representative_jobs(self) -> set[Job]:
        by_classifier = defaultdict(list)
        for job, spec in sorted(self.evaluations.items(), key=lambda item: self.jobs[item[0]].cost):
            by_classifier[spec.pipeline.name].append(job)
        return {jobs[len(jobs) * 2 // 3] for jobs in by_classifier.values()}

    def count_analysis_runs(self, dataset: str, classifier: str) -> int:
        """Return the cost of the analyses of `classifier` on `dataset`, in cross-validations."""
        jobs = (job for job in self.analyses.values() if job.specs[0].pipeline.name == classifier)
        return sum(_count_runs(job, self.datasets[dataset].info) for job in jobs if job.specs[0].dataset == dataset)

    def get_description_options(self, data: PreparedDataset) -> dict[str, Any]:
        """Return the keyword arguments of `describe_dataset` for `data`."""
        return {
            "derivatives": data.curves.derivatives,
            "bases": data.get_basis_sizes(),
            "dd_plot": data.info.has_curves and any(item.estimator.name == "dd" for item in self.pipelines),
            "seed": self.study.settings.seed,
        }

    def list_notes(self, dataset: str) -> list[Diagnostic]:
        """Return a note for each setting of `dataset` that some classifiers cannot use."""
        data, notes = self.datasets[dataset], []
        pipelines = [pipeline for pipeline in self.pipelines if (dataset, pipeline.name) not in self.skipped]
        unweighted = [item.name for item in pipelines if not item.estimator.tags.supports_weights]
        if self.study.settings.class_weight and unweighted:
            message = t"Without class weights, which they cannot take: {unweighted}."
            notes.append(make_diagnostic("class-weight-ignored", message))
        if data.spec.threshold and (names := [item.name for item in pipelines if not get_threshold_rule(data, item)]):
            message = t"Without the threshold, for lack of probabilities: {names}."
            notes.append(make_diagnostic("threshold-ignored", message, key="threshold"))
        if data.info.covariates and (names := [item.name for item in pipelines if item.estimator.needs_curves]):
            message = t"Without the covariates, since they take only curves: {names}."
            notes.append(make_diagnostic("covariates-ignored", message, key="curves.covariates"))
        return notes


def make_plan(
    study: Study,
    datasets: list[PreparedDataset],
    pipelines: list[PipelineSpec],
    excluded_datasets: dict[str, str],
    locate_job: JobLocator,
) -> Plan:
    """Plan every job of a run.

    Parameters
    ----------
    study : Study
        The study. Its earlier errors are raised together with those found here.
    datasets : list of PreparedDataset
        The datasets that were prepared without error.
    pipelines : list of PipelineSpec
        The classifiers, with their tags.
    excluded_datasets : dict of str to str
        The reason for each optional dataset that is absent.
    locate_job : callable
        Maps a rule and a job name to a job.

    Returns
    -------
    Plan
        The jobs, each named by a digest of its data and settings.
    """
    metric, reason, tuning_metric = _resolve_metrics(study, datasets)
    _check_labels(study, datasets, pipelines)
    _check_published(study, metric)
    study.raise_errors()
    if not datasets:
        reasons = "; ".join(dict.fromkeys(reason.rstrip(".") for reason in excluded_datasets.values()))
        raise StudyError("no-datasets", t"Every dataset was left out: {reasons}.", key="path")
    if not any(data.info.has_curves for data in datasets):
        pipelines = [pipeline for pipeline in pipelines if not pipeline.curves_only]
    by_name = {data.spec.name: data for data in datasets}
    pipelines = link_members(pipelines)
    listed = [pipeline for pipeline in pipelines if pipeline.name in study.classifiers]
    plan = Plan(study, by_name, listed, excluded_datasets, metric, reason, tuning_metric)
    plan.unlisted_members = [pipeline for pipeline in pipelines if pipeline.name not in study.classifiers]
    for data in datasets:
        dataset = data.spec.name
        for pipeline in listed:
            if skip_reason := get_skip_reason(data, pipeline, metric, tuning_metric):
                plan.skipped[dataset, pipeline.name] = skip_reason
                continue
            for spec in plan.get_unpartitioned_jobs(dataset, pipeline):
                _add_evaluations(plan, spec, locate_job)
            for job in plan.iter_analysis_jobs(dataset, pipeline):
                name = make_job_name((dataset, job.analysis, pipeline.name), data.job, job)
                plan.jobs[locate_job(Rule.ANALYSE, name)] = PlannedJob(
                    data, job.specs, _count_runs(job, data.info), job
                )
        if not (data.spec.audits or data.spec.suite):  # the report describes neither an audit's nor a suite's data
            name = make_job_name([dataset], data.job, plan.get_description_options(data))
            plan.jobs[locate_job(Rule.DESCRIBE, name)] = PlannedJob(data)
    return plan


def _add_evaluations(plan: Plan, spec: JobSpec, locate_job: JobLocator) -> list[Job]:
    """Add to `plan` the parts of `spec` and of its members' jobs, and return its own."""
    members = {item.key: _add_evaluations(plan, item, locate_job) for item in chain(*spec.member_jobs)}
    data, labels, parts = plan.datasets[spec.dataset], (spec.dataset, spec.representation, spec.pipeline.name), {}
    for part in partition_job(spec, data.info):
        job = locate_job(Rule.EVALUATE, make_job_name(labels, data.info.content_digest, part, members))
        fraction = len(part.folds) / data.info.outer_split_count if part.folds else 1
        parts[job] = PlannedJob(data, [part], fraction, members=members)
    plan.jobs |= parts
    return list(parts)


def _resolve_metrics(study: Study, datasets: list[PreparedDataset]) -> tuple[str, str | None, str]:
    settings = study.settings
    metric, reason = settings.metric or settings.tuning.metric, None
    if metric is None:
        metric, reason = choose_default_metric([data.info for data in datasets])
    for key_path, name in ((("metric",), settings.metric), (("tuning", "metric"), settings.tuning.metric)):
        if name is None:
            continue
        with study.collect_errors(key_path):
            requested = get_metric(name)
            for data in datasets:
                # Tuning has its own splits, so only the ranking's metric depends on the test folds.
                is_relevant = name == metric or not requested.supports_class_count(data.info.class_count)
                if is_relevant and (cause := requested.find_incompatibility(data.info)):
                    study.add_error(key_path, cause.add_prefix(data.spec.name))
    return metric, reason, settings.tuning.metric or metric


def _check_labels(study: Study, datasets: list[PreparedDataset], pipelines: list[PipelineSpec]) -> None:
    """Require each label in a parameter to occur in some dataset, because one mapping may serve several."""
    labels = list(dict.fromkeys(label for data in datasets for label in data.info.class_labels))
    if study.errors and len(datasets) < len(study.datasets):  # the label may be in a dataset that is invalid
        return
    for pipeline in pipelines:
        for label in (label for spec in pipeline.list_top_level_specs() for label in spec.tags.referenced_labels):
            if label not in labels:
                message = t"No dataset has the class {label!r}. {format_suggestion(label, labels)}"
                key_path = study.key_paths["classifiers", pipeline.name]
                study.add_error(key_path, make_diagnostic("unknown-class", message))


def _check_published(study: Study, metric: str) -> None:
    if study.settings.published:
        from foldrank.io.score_tables import read_published_scores  # imports pandas

        with study.collect_errors(("published",)):
            read_published_scores(study.get_published_paths(), get_stored_metric(metric), METRICS)


def _count_runs(job: AnalysisJob, info: DatasetInfo) -> int:
    """Return the approximate cost of `job` on the dataset `info`, in cross-validations."""
    channel_count = info.feature_count // info.point_count if job.analysis == "importance" and info.point_count else 0
    return ANALYSIS_RUN_COUNTS[job.analysis] + channel_count * min(SEGMENT_COUNT, info.point_count)
