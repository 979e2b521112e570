"""Resolution of the entries of a study's `classifiers` to pipelines."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.config import limits
from foldrank.config.loading import Study
from foldrank.config.study_spec import DEFAULT_CURVE_CLASSIFIERS, ClassifierSpec, StepSpec
from foldrank.core.errors import Diagnostic, StudyError, collect_errors, make_diagnostic, raise_errors
from foldrank.core.registry import Grid, RegistryEntry, format_values, resolve_values
from foldrank.core.text import format_suggestion
from foldrank.planning.specs import RAW, EstimatorSpec, PipelineSpec
from foldrank.preprocessing.registry import BASES, SELECTORS, STEPS

DEFAULT_BUDGET = 10
DEFAULT_SHAPE = (100, 10)
"""Rows and features assumed for a shape-dependent grid before the data are known."""

_MEMBER_KEYS = {"params", "grid", "search", "sweep", "steps", "standardise", "input"}


def resolve_pipelines(study: Study) -> dict[str, PipelineSpec]:
    """Return the valid pipelines of `study` by name, and add the errors of the others to `study`.

    They include the tuned members of ensembles, even those that the study does not list.
    """
    pipelines = {}
    for name, spec in study.classifiers.items():
        with study.collect_errors(study.key_paths["classifiers", name]):
            pipelines[name] = _resolve_pipeline(spec, study, ())
    for name, pipeline in list(pipelines.items()):
        for member in pipeline.tuned_members:
            pipelines.setdefault(member.name, member)
            study.key_paths.setdefault(("classifiers", member.name), (*study.key_paths["classifiers", name], "members"))
    _check_references(study)
    return pipelines


def select_pipelines(pipelines: Mapping[str, PipelineSpec], names: Container[str]) -> list[PipelineSpec]:
    """Return the `pipelines` in `names`, and their tuned members."""
    members = {member.name for name in pipelines if name in names for member in pipelines[name].tuned_members}
    return [pipeline for name, pipeline in pipelines.items() if name in names or name in members]


def link_members(pipelines: Sequence[PipelineSpec]) -> list[PipelineSpec]:
    """Replace each tuned member by the item of `pipelines` with its name, which has the tags from `check`."""
    by_name = {pipeline.name: pipeline for pipeline in pipelines}
    return [
        replace(item, estimator=replace(item.estimator, members=members))
        if (members := tuple(by_name[member.name] for member in item.tuned_members))
        else item
        for item in pipelines
    ]


def replace_grid(pipeline: PipelineSpec, grid: Grid) -> PipelineSpec:
    """Return `pipeline` with its estimator tuned over `grid` instead of its grid or search space."""
    return replace(pipeline, estimator=replace(pipeline.estimator, grid=grid, space={}, budget=1))


def count_candidates(spec: EstimatorSpec, shape: tuple[int, int] = DEFAULT_SHAPE) -> int:
    """Return the number of candidates of `spec` for training data of the given `shape`."""
    if spec.alternatives:
        return sum(math.prod(count_candidates(step, shape) for step in chain) for chain in spec.alternatives)
    return spec.budget * math.prod(len(resolve_values(values, shape)) for values in spec.grid.values())


def format_search_space(spec: EstimatorSpec) -> dict[str, str]:
    """Return a description of the values of each tuned parameter of `spec`."""
    return {key: format_values(values) for key, values in {**spec.grid, **spec.space}.items()}


def _resolve_pipeline(spec: ClassifierSpec, study: Study, ancestors: tuple[str, ...]) -> PipelineSpec:
    """Resolve `spec`. `ancestors` are the names of the ensembles that contain it."""
    errors: list[Diagnostic] = []
    with collect_errors(errors):
        estimator = _resolve_estimator(spec, study, ancestors)
    is_resolved, steps = not errors, []
    for step in spec.steps:
        with collect_errors(errors):
            steps.append(_resolve_step(step))
    if is_resolved:
        needs_curves = [item.needs_curves for item in (*steps, estimator) if not item.accepts_any_input]
        if needs_curves != sorted(needs_curves, reverse=True):
            message = "A step or classifier that works on curves cannot follow a step that works on a table."
            errors.append(make_diagnostic("invalid-step-order", message, key="steps"))
        errors += _check_candidate_count(math.prod(map(count_candidates, (*steps, estimator))))
    raise_errors(errors)
    curves_only = study.uses_default_classifiers and spec.name in DEFAULT_CURVE_CLASSIFIERS
    needs = [*(member.resources for member in estimator.members), spec.resources]
    resources = {name: max(item.get(name, 0) for item in needs) for name in sorted(set().union(*needs))}
    threads = max([spec.threads, *(member.threads for member in estimator.members)])
    return PipelineSpec(spec.name, estimator, tuple(steps), spec.standardise, curves_only, threads, resources)


def _resolve_estimator(spec: ClassifierSpec, study: Study, ancestors: tuple[str, ...]) -> EstimatorSpec:
    name, instance = spec.estimator or spec.name, study.instances.get(spec.name)
    entry = _find_entry(name, CLASSIFIERS, "classifier") if instance is None else RegistryEntry(name, repr(instance))
    if spec.members and not entry.members:
        raise StudyError("not-an-ensemble", t"{name!r} is not an ensemble, so it takes no `members`.", key="members")
    accepted_inputs = (None, entry.input, "matrix") if entry.input == "frame" else (None, entry.input)
    if name in CLASSIFIERS and spec.input not in accepted_inputs:
        raise StudyError("unsupported-input", t"{name!r} cannot take `input: {spec.input}`.", key="input")
    budget = study.settings.tuning.budget
    grid: Grid = spec.grid or {}
    space = spec.search or {}
    if spec.grid is None and spec.search is None:
        if entry.search and (budget or not entry.grid):
            space = _exclude_keys(entry.search, spec.params)
        else:
            grid = _exclude_keys(entry.grid, spec.params)
    if entry.tunes_members and (keys := sorted(spec.model_fields_set & _MEMBER_KEYS)):
        message = t"{name!r} combines its members' predictions, so it takes no {keys}. Set that on the members."
        raise StudyError("ensemble-has-settings", message, key=keys[0])
    members = tuple(
        _resolve_member(item, study, (*ancestors, spec.name), is_tuned=entry.tunes_members)
        for item in spec.members or entry.members
    )
    params, budget = {**entry.params, **spec.params}, (budget or DEFAULT_BUDGET) if space else 1
    return EstimatorSpec(name, entry, params, grid, space, budget, spec.input, members=members, instance=instance)


def _resolve_member(name: str, study: Study, ancestors: tuple[str, ...], *, is_tuned: bool) -> PipelineSpec:
    if name in ancestors:
        raise StudyError("circular-members", t"{name!r} is among its own `members`.", key="members")
    pipeline = _resolve_pipeline(study.classifiers.get(name) or ClassifierSpec(name=name), study, ancestors)
    if pipeline.tuned_members:
        raise StudyError("member-is-ensemble", t"{name!r} cannot be a member. List its members instead.", key="members")
    if is_tuned:
        return pipeline
    if any(spec.needs_curves for spec in pipeline.list_all_specs()):
        raise StudyError("member-needs-curves", t"Member {name!r} needs curves; members get a table.", key="members")
    if any(step.alternatives for step in pipeline.steps):
        raise StudyError("member-has-one-of", t"Member {name!r} has `one_of`; members are not tuned.", key="members")
    return pipeline


def _resolve_step(spec: StepSpec) -> EstimatorSpec:
    if spec.one_of:
        return _combine_alternatives(tuple(tuple(map(_resolve_step, chain)) for chain in spec.one_of))
    name, registry = spec.select or spec.step or "", STEPS | SELECTORS
    entry = _find_entry(name, SELECTORS, "selector") if spec.select else _find_entry(name, registry, "step")
    inline = spec.model_extra or {}
    grid = {key: value for key, value in inline.items() if isinstance(value, list)} | spec.grid
    for key, values in grid.items():
        if not values:
            raise StudyError("empty-grid", t"`{key}` of step {name!r} must list at least one value.", key="steps")
        if key == entry.size_param and any(type(size) is not int or size < 1 for size in values):
            message = t"`{key}` of step {name!r} must list positive integers; got {values}."
            raise StudyError("invalid-size", message, key="steps")
    params = _exclude_keys(inline, grid) | spec.params
    return EstimatorSpec(
        name,
        entry,
        {**entry.params, **params},
        _exclude_keys(entry.grid, params) | grid,
        is_selector=name in SELECTORS,
        accepts_any_input=name not in registry and not spec.after_basis,
    )


def _combine_alternatives(chains: tuple[tuple[EstimatorSpec, ...], ...]) -> EstimatorSpec:
    needs_curves = {step.needs_curves for chain in chains for step in chain if not step.accepts_any_input}
    if len(needs_curves) > 1:
        raise StudyError(
            "mixed-one-of", "The steps in `one_of` must all work on curves, or all on a table.", key="steps"
        )
    summary = "; ".join(" then ".join(step.entry.summary for step in chain) or "nothing" for chain in chains)
    entry = RegistryEntry("sklearn.pipeline.Pipeline", f"One of: {summary}", on_curves=needs_curves == {True})
    return EstimatorSpec("one_of", entry, accepts_any_input=not needs_curves, alternatives=chains)


def _find_entry(name: str, registry: Mapping[str, RegistryEntry], role: str) -> RegistryEntry:
    """Return the entry `name` of `registry`, or a new entry if `name` is an import path."""
    if name in registry:
        return registry[name]
    if "." in name and all(part.isidentifier() for part in name.split(".")):
        return RegistryEntry(name, name)
    raise StudyError(
        f"unknown-{role}",
        t"Unknown {role} {name!r}. {format_suggestion(name, registry)} "
        t"`foldrank list` shows the built-in names; name your own by import path, such as my_module.MyClass.",
    )


def _exclude_keys[T](mapping: Mapping[str, T], keys: Mapping[str, object]) -> dict[str, T]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _check_candidate_count(count: int) -> list[Diagnostic]:
    message = t"The grid has {count:,} candidates; the limit is {limits.MAX_CANDIDATES:,}."
    return [make_diagnostic("too-many-candidates", message)] if count > limits.MAX_CANDIDATES else []


def _check_references(study: Study) -> None:
    """Add an error to `study` for each name of a classifier, basis or dataset that does not exist."""

    def add_unknown(key_path: tuple[str | int, ...], role: str, name: str, names: list[str]) -> None:
        message = t"Unknown {role} {name!r}. {format_suggestion(name, names)}"
        study.add_error(key_path, make_diagnostic(f"unknown-{role}", message))

    classifiers, control = list(study.classifiers), study.settings.control
    if control is not None and control not in classifiers:
        add_unknown(("control",), "classifier", control, classifiers)
    for spec in study.datasets.values():
        key_path = study.key_paths["datasets", spec.name]
        for name, grid in spec.grids.items():
            # An unused built-in name is valid, so that `grids` still applies to a shortened list of classifiers.
            if name not in classifiers and name not in CLASSIFIERS:
                add_unknown((*key_path, "grids", name), "classifier", name, classifiers)
            study.add_error((*key_path, "grids", name), *_check_candidate_count(math.prod(map(len, grid.values()))))
        for name, sizes in ((spec.curves and spec.curves.bases) or {}).items():
            if name not in BASES and name != RAW:
                add_unknown((*key_path, "curves", "bases", name), "basis", name, [*BASES, RAW])
            elif name == RAW and sizes:
                error = make_diagnostic("invalid-size", "`raw` takes no sizes. Write `raw: []`.")
                study.add_error((*key_path, "curves", "bases", name), error)
        if spec.audits is not None and spec.audits not in study.datasets and not study.settings.replication:
            add_unknown((*key_path, "audits"), "dataset", spec.audits, list(study.datasets))
