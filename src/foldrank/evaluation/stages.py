"""The stages of a job's pipeline. Their order is defined here and nowhere else."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import FunctionTransformer

from foldrank.core.tags import get_extended_tags, supports_batch_method
from foldrank.datasets.dataset import Dataset, Features
from foldrank.evaluation.adapters import (
    ChannelTransformer,
    EstimatorInput,
    FunctionAdapter,
    create_adapter,
    drop_covariates,
    has_unequal_lengths,
    pad_curves,
    to_matrix,
)
from foldrank.evaluation.candidates import Candidate, generate_candidates
from foldrank.evaluation.estimators import (
    chain_estimators,
    encode_label_params,
    find_seed_params,
    find_unset_params,
    instantiate_estimator,
    is_sampler,
    supports_unequal_lengths,
)
from foldrank.planning.specs import EstimatorSpec, JobSpec, PipelineSpec
from foldrank.preprocessing.encoding import ColumnEncoder, OutlierClipper, Standardiser


@dataclass
class Stage:
    """One position in a pipeline: an unfitted estimator and the candidates that tuning tries for it."""

    name: str
    prototype: BaseEstimator
    candidates: list[Candidate] = field(default_factory=lambda: [{}])
    labels: list[str] = field(default_factory=list)
    size_param: str | None = None
    """The parameter whose values distinguish the cells of the job, if this stage has it."""
    is_explicit: bool = False
    """The study names this stage as a step or a basis."""
    is_selector: bool = False
    outputs_matrix: bool = True
    """The output is converted to a float matrix."""
    wrapper: Callable[[BaseEstimator], BaseEstimator] | None = None
    chains: dict[str, list[tuple[Stage, Candidate]]] = field(default_factory=dict)
    """For `one_of`, the steps that each candidate's `steps` value stands for."""

    def __post_init__(self) -> None:
        self.tags = get_extended_tags(self.prototype)
        self.is_sampler = is_sampler(self.prototype)
        self.supports_transform_grid = supports_batch_method(self.prototype, "transform_grid")
        self._seed_params = find_seed_params(self.prototype)
        self._params = self.prototype.get_params(deep=False)
        is_meta_estimator = any(key.endswith(("estimator", "estimators")) for key in self._params)
        self._needs_clone = is_meta_estimator or not self.tags.side_effect_free

    def create_estimator(self, candidate: Candidate, seed: int) -> BaseEstimator:
        """Return an unfitted estimator with the parameters of `candidate`, and `seed` for every unset seed."""
        if self.chains:
            steps = [stage.create_estimator(params, seed) for stage, params in self.chains[candidate["steps"]]]
            return chain_estimators(*steps) if steps else FunctionTransformer()
        params = dict.fromkeys(self._seed_params, seed) | encode_label_params(candidate, self.labels)
        if self._needs_clone:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            estimator = clone(self.prototype).set_params(**params)
        else:
            estimator = type(self.prototype)(**self._params | params)  # clone costs more than a small fit
        return self.wrapper(estimator) if self.wrapper else estimator

    def protect_input(self, X: EstimatorInput) -> EstimatorInput:
        """Return `X`, or a copy if the estimator may modify it."""
        if self.tags.side_effect_free:
            return X
        return [series.copy() for series in X] if isinstance(X, list) else X.copy()

    def convert_output(self, X: EstimatorInput) -> EstimatorInput:
        """Return the estimator's output `X` in the form that the next stage takes."""
        return to_matrix(X) if self.outputs_matrix else X

    def transform_rows(self, step: BaseEstimator, X: EstimatorInput) -> EstimatorInput:
        """Apply the fitted `step` to the test rows `X`. A sampler leaves them unchanged."""
        return X if self.is_sampler else self.convert_output(step.transform(self.protect_input(X)))


def build_stages(spec: JobSpec, dataset: Dataset, *, for_new_data: bool = False) -> list[Stage]:
    """Build the pipeline of a job.

    The order is: padding, steps on curves, encoding, clipping, standardisation, steps on the table, a second
    standardisation, trailing samplers, the input adapter and the classifier. A stage that the data or the
    classifier do not need is omitted.

    Parameters
    ----------
    spec : JobSpec
        The job.
    dataset : Dataset
        The data that the pipeline will be fitted on.
    for_new_data : bool
        Impute missing values even if `dataset` has none.

    Returns
    -------
    list of Stage
        The stages in order. The last one is the classifier.
    """
    features, estimator = dataset.features, spec.pipeline.estimator
    prototype = _build_prototype(estimator, dataset)
    if spec.class_weight:
        prototype.set_params(**dict.fromkeys(find_unset_params(prototype, "class_weight"), spec.class_weight))
    classifier = Stage(estimator.name, prototype, labels=dataset.labels)
    curve_stages = [_build_step_stage(step, spec, dataset, on_curves=True) for step in spec.get_curve_steps()]
    steps = [_build_step_stage(step, spec, dataset, on_curves=False) for step in spec.get_table_steps()]
    has_steps = bool(curve_stages or steps)
    accepts_unequal_lengths = estimator.entry.unequal_lengths or supports_unequal_lengths(prototype)
    if has_unequal_lengths(features) and (has_steps or not accepts_unequal_lengths):
        padder = FunctionAdapter(pad_curves, row_wise=True)
        curve_stages.insert(0, Stage("pad", padder, wrapper=_make_channel_wrapper(features)))

    def build_adapter(*, untransformed: bool) -> list[Stage]:
        adapter = create_adapter(estimator.tags.input, prototype, features, untransformed=untransformed)
        return [Stage(f"as {estimator.tags.input}", adapter, outputs_matrix=False)] if adapter else []

    if estimator.needs_curves:
        if covariate_count := features.table.shape[1]:
            dropper = FunctionAdapter(partial(drop_covariates, covariate_count=covariate_count), row_wise=True)
            curve_stages.append(Stage("drop covariates", dropper))
        return [*curve_stages, *steps, *build_adapter(untransformed=not has_steps), classifier]
    if spec.is_frame_passthrough():
        for stage in steps:
            stage.outputs_matrix = False
        return [*curve_stages, *build_adapter(untransformed=True), *steps, classifier]
    table_stages = _build_table_stages(spec, dataset, steps, classifier, for_new_data)
    return [*curve_stages, *table_stages, *build_adapter(untransformed=False), classifier]


def list_stage_names(spec: JobSpec, dataset: Dataset) -> list[str]:
    """Return the names of the stages that the job `spec` runs on `dataset`, without fitting or compiling."""
    if spec.member_jobs:
        return ["mean of " + ", ".join(jobs[0].pipeline.name for jobs in spec.member_jobs)]
    return [stage.name for stage in build_stages(spec, dataset)]


def build_estimator(spec: EstimatorSpec) -> BaseEstimator:
    """Return the unfitted estimator of `spec`, with its fixed parameters and any ensemble members."""
    members = [(member.name, _build_member(member, is_scaled=spec.allows_scaling)) for member in spec.members]
    return instantiate_estimator(spec, spec.params | ({"estimators": members} if members else {}))


def _build_member(pipeline: PipelineSpec, *, is_scaled: bool) -> BaseEstimator:
    """Build a member of an ensemble whose input is encoded, and also standardised if `is_scaled`."""
    stages = [Stage(step.name, build_estimator(step)) for step in pipeline.steps]
    if pipeline.allows_scaling:
        stages = _add_standardisation(stages)[1 if is_scaled else 0 :]
    classifier = build_estimator(pipeline.estimator)
    return chain_estimators(*(stage.prototype for stage in stages), classifier) if stages else classifier


def _build_table_stages(
    spec: JobSpec, dataset: Dataset, steps: list[Stage], classifier: Stage, for_new_data: bool
) -> list[Stage]:
    features, estimator = dataset.features, spec.pipeline.estimator
    keep_missing = not steps and not estimator.members and classifier.tags.input_tags.allow_nan
    point_count = features.matrix.shape[1] - features.table.shape[1]
    table = features.matrix[:, point_count:]
    stages = []
    if features.levels or (table.size and not keep_missing and (for_new_data or np.isnan(table).any())):
        encoder = ColumnEncoder(dataset.get_encodings(), drop_first=estimator.entry.full_rank, keep_gaps=keep_missing)
        stages.append(Stage("encode", encoder))
    if not spec.pipeline.allows_scaling:
        return stages + steps
    if any(column >= point_count or not spec.get_curve_steps() for column in features.extreme_columns):
        if classifier.tags.scale_invariant and not steps:
            return stages  # standardising a column that holds 1e30 would round its other values to one number
        stages.append(Stage("clip", OutlierClipper()))
    return stages + _add_standardisation(steps)


def _add_standardisation(steps: list[Stage]) -> list[Stage]:
    """Standardise before `steps` and after the last transformer. Trailing samplers preserve the scale."""
    end = max((index + 1 for index, step in enumerate(steps) if not step.is_sampler), default=0)
    first, second = (Stage("standardise", Standardiser()) for _ in range(2))
    return [first, *steps[:end], *([second] if end else []), *steps[end:]]


def _build_step_stage(step: EstimatorSpec, spec: JobSpec, dataset: Dataset, *, on_curves: bool) -> Stage:
    if step.alternatives:
        chains = {}
        for chain in step.alternatives:
            stages = [_build_step_stage(item, spec, dataset, on_curves=on_curves) for item in chain]
            for candidates in itertools.product(*(stage.candidates for stage in stages)):
                name = " + ".join(map(_format_step_call, chain, candidates, strict=True)) or "none"
                chains[name] = list(zip(stages, candidates, strict=True))
        return Stage(step.name, FunctionTransformer(), [{"steps": name} for name in chains], chains=chains)
    prototype = _build_prototype(step, dataset)
    adapter = create_adapter(step.tags.input, prototype, dataset.features, untransformed=False) if on_curves else None
    return Stage(
        step.name,
        prototype,
        generate_candidates(step, prototype, (len(dataset.y) // 2, dataset.features.matrix.shape[1]), spec.search_seed),
        dataset.labels,
        size_param=step.entry.size_param if step is spec.sized_spec else None,
        is_explicit=True,
        is_selector=step.is_selector,
        wrapper=_make_channel_wrapper(dataset.features, adapter, force=not step.entry.on_curves) if on_curves else None,
    )


def _make_channel_wrapper(
    features: Features, adapter: FunctionAdapter | None = None, *, force: bool = False
) -> Callable[[BaseEstimator], BaseEstimator] | None:
    """Return the wrapper that applies a step per channel, or to all channels at once if it has an `adapter`."""
    channel_count, covariate_count = 1 if adapter else len(features.curves), features.table.shape[1]
    wrapper = partial(ChannelTransformer, channel_count=channel_count, covariate_count=covariate_count, adapter=adapter)
    return wrapper if force or channel_count > 1 or covariate_count else None


def _format_step_call(step: EstimatorSpec, candidate: Candidate) -> str:
    params = {key: value for key, value in step.params.items() if key not in step.entry.params} | candidate
    arguments = ", ".join(f"{key}={value}" for key, value in params.items())
    return step.name.rpartition(".")[2] + (f"({arguments})" if arguments else "")


def _build_prototype(spec: EstimatorSpec, dataset: Dataset) -> BaseEstimator:
    estimator = build_estimator(spec)
    if spec.entry.on_curves:
        estimator.set_params(grid_points=dataset.features.grid)
    mappings = {key: value for key, value in estimator.get_params(deep=True).items() if isinstance(value, dict)}
    return estimator.set_params(**encode_label_params(mappings, dataset.labels)) if mappings else estimator
