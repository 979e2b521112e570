"""The jobs of one classifier on one dataset, and their number of fits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from foldrank.config.dataset_spec import CurvesSpec, DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.core.registry import resolve_values
from foldrank.datasets.info import DatasetInfo
from foldrank.metrics import get_metric
from foldrank.planning.pipelines import count_candidates, replace_grid
from foldrank.planning.rules import Job, Rule
from foldrank.planning.specs import RAW, EstimatorSpec, JobSpec, PipelineSpec
from foldrank.preprocessing.registry import BASES, STEPS

_DEFAULT_BASES = ("bspline", "fpca")
# A cell of at least this size runs as one job per fold, so that it can use many cores or nodes.
_MIN_ROWS_TO_PARTITION, _MIN_VALUES_TO_PARTITION = 5_000, 1_000_000
_MAX_PARTITIONS = 100

type SweepPoint = tuple[str, object]
"""A parameter of a classifier's `sweep`, and one of its values."""


@dataclass(frozen=True)
class PreparedDataset:
    """A dataset that has been read, checked and split."""

    spec: DatasetSpec
    info: DatasetInfo
    job: Job = Job(Rule.PREPARE, "")  # noqa: RUF009
    """The job whose cache entry holds its rows and splits."""

    @property
    def curves(self) -> CurvesSpec:
        """The study's `curves`, or the defaults."""
        return self.spec.curves or CurvesSpec()

    @property
    def shape(self) -> tuple[int, int]:
        """The row count of the smallest tuning split, and the number of encoded features."""
        return self.info.min_train_size, self.info.encoded_feature_count

    def get_basis_sizes(self) -> dict[str, list[int]]:
        """Return the sizes of each basis. Default sizes that are too large for the data are omitted."""
        if not self.info.has_curves:
            return {}
        requested = self.curves.bases or dict.fromkeys(_DEFAULT_BASES)
        bases = {name: sorted(set(sizes or self._get_default_sizes(name))) for name, sizes in requested.items()}
        return {name: sizes for name, sizes in bases.items() if sizes or name == RAW} or {RAW: []}

    def _get_default_sizes(self, basis: str) -> list[int]:
        if basis == RAW:
            return []
        rows, points = self.info.min_train_size, self.info.point_count
        max_size = points if basis in ("bspline", "fourier") else min(points, rows - 1)
        return [size for size in resolve_values(BASES[basis].grid["size"], (rows, points)) if size <= max_size]


def get_skip_reason(data: PreparedDataset, pipeline: PipelineSpec, metric: str, tuning_metric: str) -> str | None:
    """Return why `pipeline` does not apply to `data` with these metrics, or None if it applies."""
    info, estimator = data.info, pipeline.estimator
    for member in pipeline.tuned_members:
        if reason := get_skip_reason(data, member, tuning_metric, tuning_metric):
            return reason
    if pipeline.tuned_members and info.tuned_once and any(data.get_basis_sizes().values()):
        return f"protocol {data.spec.protocol} selects no basis size for the members of {pipeline.name}"
    if not info.has_curves and (spec := next((item for item in pipeline.list_all_specs() if item.needs_curves), None)):
        return f"{spec.name} works on curves, and this dataset is a table"
    if not info.has_curves and pipeline.curves_only:
        return f"{estimator.name} is among the default classifiers only for curves"
    if (classes := estimator.entry.class_count) and info.class_count != classes:
        return f"{estimator.name} works on exactly {classes} classes"
    feature_count = estimator.entry.feature_count
    if feature_count and not pipeline.steps and not info.has_curves and info.encoded_feature_count != feature_count:
        return f"{estimator.name} works on exactly {feature_count} features"
    candidate_counts = (count_candidates(spec, data.shape) for spec in pipeline.list_top_level_specs())
    is_tuned = info.has_curves or max(candidate_counts) > 1
    for required in map(get_metric, [metric, tuning_metric] if is_tuned else [metric]):
        if required.response_type not in estimator.tags.outputs:
            return f"{pipeline.name} gives no {required.response_type}, which {required.label} needs"
    return None


def set_parameter_values(pipeline: PipelineSpec, parameter: str, values: list[object]) -> PipelineSpec:
    """Restrict `parameter` to `values`. It belongs to the estimator, or to a step if written `step.parameter`."""

    def update_spec(spec: EstimatorSpec, key: str) -> EstimatorSpec:
        space = {name: item for name, item in spec.space.items() if name != key}
        return replace(spec, grid={**spec.grid, key: values}, space=space, budget=spec.budget if space else 1)

    step_name, _, key = parameter.rpartition(".")
    if all(step.name != step_name for step in pipeline.steps):
        return replace(pipeline, estimator=update_spec(pipeline.estimator, parameter))
    steps = (update_spec(step, key) if step.name == step_name else step for step in pipeline.steps)
    return replace(pipeline, steps=tuple(steps))


def plan_jobs(
    data: PreparedDataset, pipeline: PipelineSpec, settings: Settings, metric: str, swept: SweepPoint | None = None
) -> list[JobSpec]:
    """Return one job per representation of `data`, each with all its folds and tuned on `metric`.

    `swept` fixes one parameter, which is then not tuned.
    """
    if pipeline.name in data.spec.grids:
        pipeline = replace_grid(pipeline, data.spec.grids[pipeline.name])
    if swept:
        pipeline = set_parameter_values(pipeline, swept[0], [swept[1]])
    base_job = JobSpec(
        dataset=data.spec.name,
        representation=RAW,
        sizes=(None,),
        pipeline=pipeline,
        seed=settings.seed,
        metric=metric,
        shape=data.shape,
        has_curves=data.info.has_curves,
        class_weight=settings.class_weight,
        threshold=get_threshold_rule(data, pipeline),
        derivatives=_build_derivative_step(data, pipeline),
    )
    if members := tuple(tuple(plan_jobs(data, item, settings, metric)) for item in pipeline.tuned_members):
        return [replace(base_job, member_jobs=members)]
    jobs = list(_expand_representations(base_job, data))
    if data.info.tuned_once:  # a replication selects no size, and each estimator has its own seeds
        return [replace(job, seed_key=(job.representation, pipeline.estimator.name)) for job in jobs]
    return [replace(job, compares_sizes=any(job.sizes != (None,) for job in jobs)) for job in jobs]


def get_threshold_rule(data: PreparedDataset, pipeline: PipelineSpec) -> tuple[str, float] | None:
    """Return the rule and value of the dataset's `threshold`, if `pipeline` gives the scores that it needs."""
    threshold = data.spec.threshold
    output = "probabilities" if threshold and threshold.rule == "fixed" else "scores"
    return (threshold.rule, threshold.value or 0.0) if threshold and output in pipeline.estimator.tags.outputs else None


def partition_job(job: JobSpec, info: DatasetInfo) -> list[JobSpec]:
    """Split `job` into ranges of folds if its dataset is large and the folds share no work."""
    value_count = info.row_count * info.encoded_feature_count
    is_small = info.row_count < _MIN_ROWS_TO_PARTITION and value_count < _MIN_VALUES_TO_PARTITION
    if is_small or info.tuned_once or job.pipeline.estimator.entry.shares_folds:
        return [job]
    folds, step = range(info.outer_split_count), math.ceil(info.outer_split_count / _MAX_PARTITIONS)
    return [replace(job, folds=folds[start : start + step]) for start in folds[::step]]


def count_cell_candidates(job: JobSpec) -> int:
    """Return the number of candidates that each cell of `job` is tuned over."""
    steps = math.prod(count_candidates(step, job.shape) for step in job.get_curve_steps() + job.get_table_steps())
    return steps // len(job.sizes) * count_candidates(job.pipeline.estimator, job.shape)


def count_fits(job: JobSpec, info: DatasetInfo) -> int:
    """Return the number of classifier fits in `job`, counting each candidate of a batch method as one."""
    candidates, folds = count_cell_candidates(job), info.outer_split_count
    tunings = (1 if info.tuned_once else folds) * (candidates > 1 or job.compares_sizes)
    return len(job.sizes) * (folds + tunings * info.tuning_splits * candidates)


def _build_derivative_step(data: PreparedDataset, pipeline: PipelineSpec) -> EstimatorSpec | None:
    orders = sorted(set(data.curves.derivatives))
    if orders == [0]:
        return None
    # Orders differ in scale, so a classifier on curves is tuned over them, whereas a basis concatenates them.
    choices = [[order] for order in orders] if pipeline.estimator.needs_curves else [orders]
    return EstimatorSpec("derivative", STEPS["derivative"], grid={"orders": choices})


def _expand_representations(base_job: JobSpec, data: PreparedDataset) -> Iterator[JobSpec]:
    pipeline = base_job.pipeline
    replaced = any(map(pipeline.is_basis_replacement, pipeline.get_leading_curve_steps()))
    no_basis = replaced or pipeline.estimator.needs_curves or pipeline.curves_only
    for name, sizes in ({RAW: []} if no_basis or not base_job.has_curves else data.get_basis_sizes()).items():
        if name == RAW:
            yield _assign_step_sizes(base_job)
        else:
            basis = EstimatorSpec(name, BASES[name], dict(BASES[name].params), {"size": sizes})
            yield replace(base_job, representation=name, sizes=tuple(sizes), basis=basis)


def _assign_step_sizes(job: JobSpec) -> JobSpec:
    """Give `job` one cell per size of its last step that lists several, and name the representation after it."""
    for index, step in reversed(list(enumerate(job.pipeline.steps))):
        sizes = sorted(set(resolve_values(step.grid.get(step.entry.size_param or "", ()), job.shape)))
        if len(sizes) > 1:
            steps = list(job.pipeline.steps)
            steps[index] = replace(step, grid={**step.grid, str(step.entry.size_param): sizes})
            pipeline = replace(job.pipeline, steps=tuple(steps))
            return replace(job, representation=step.name, sizes=tuple(sizes), pipeline=pipeline, sized_step_index=index)
    return job
