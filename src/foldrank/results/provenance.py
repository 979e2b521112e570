"""The settings, software versions and hardware of a run: `provenance.json`."""

import os
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from foldrank.config.loading import Study
from foldrank.planning.jobs import count_cell_candidates
from foldrank.planning.pipelines import count_candidates, format_search_space
from foldrank.planning.plan import Plan
from foldrank.planning.specs import EstimatorSpec, PipelineSpec
from foldrank.results.schema import JsonObject

_LIBRARIES = ("foldrank", "numpy", "scipy", "pandas", "scikit-learn", "scikit-fda", "numba", "snakemake", "matplotlib")


def build_provenance(plan: Plan, external_versions: dict[str, str]) -> JsonObject:
    """Describe the run of `plan`. `external_versions` has the versions of the packages that its classifiers used."""
    settings = plan.study.settings
    return {
        "study": plan.study_name,
        "title": settings.title,
        "seed": settings.seed,
        "control": settings.control,
        "class_weight": settings.class_weight,
        "metric": plan.metric,
        "metric_reason": plan.metric_reason,
        "tuning": settings.tuning.model_dump(exclude={"metric"}),
        "replication": settings.replication or bool(settings.published),
        "thesis": settings.replication,
        "suite": _describe_suite(plan.study),
        "config": plan.study.text,
        "classifiers": [_describe_classifier(pipeline, plan) for pipeline in plan.pipelines],
        "left_out": [{"dataset": name, "reason": reason} for name, reason in sorted(plan.excluded_datasets.items())],
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in _LIBRARIES}
        | external_versions,
        "system": {
            "cpu": _get_cpu_model(),
            "cores": os.cpu_count(),
            "platform": f"{platform.system()} {platform.machine()}",
        },
    }


def _describe_classifier(pipeline: PipelineSpec, plan: Plan) -> JsonObject:
    estimator, spec = pipeline.estimator, plan.study.classifiers.get(pipeline.name)
    jobs = [job for job in plan.evaluations.values() if job.pipeline.name == pipeline.name]
    # A dataset may override a grid, so each parameter has an ordered set of descriptions.
    spaces: dict[str, dict[str, None]] = {}
    for job_estimator in [job.pipeline.estimator for job in jobs] or [estimator]:
        for key, text in format_search_space(job_estimator).items():
            spaces.setdefault(key, {})[text] = None
    for step in pipeline.steps:
        spaces |= {f"{step.name}.{key}": {text: None} for key, text in format_search_space(step).items()}
    candidates = max(map(count_cell_candidates, jobs), default=count_candidates(estimator))
    is_random = any(job.pipeline.estimator.space for job in jobs)
    return {
        "name": pipeline.name,
        "estimator": estimator.name,
        "summary": estimator.entry.summary,
        "steps": [step.name for step in pipeline.steps],
        "step_summaries": [_summarise_step(step) for step in pipeline.steps],
        "params": estimator.params,
        "space": {key: " or, by dataset, ".join(texts) for key, texts in spaces.items()},
        "search": "none" if candidates == 1 else "random" if is_random else "grid",
        "candidates": candidates,
        "input": estimator.tags.input,
        "standardise": pipeline.standardise,
        "members": [_describe_classifier(member, plan) for member in pipeline.tuned_members],
        "untuned_members": [member.name for member in estimator.members if not pipeline.tuned_members],
        "sweep": {key: [*map(str, values)] for key, values in (spec.sweep if spec else {}).items()},
    }


def _summarise_step(step: EstimatorSpec) -> str:
    params = ", ".join(f"{key} = {value}" for key, value in step.params.items())
    return f"{step.entry.summary} ({params})" if params else step.entry.summary


def _describe_suite(study: Study) -> JsonObject | None:
    if not (study.suite and (spec := study.settings.suite)):
        return None
    fields = study.suite.model_dump(include={"title", "citation", "decimals", "counterparts", "claim"})
    return fields | {"name": spec.name, "scores": Path(study.suite.scores).name, "replication": spec.replication}


def _get_cpu_model() -> str:
    with suppress(OSError):
        if model := re.search(r"model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8")):
            return model[1]
    return platform.processor() or platform.machine()
