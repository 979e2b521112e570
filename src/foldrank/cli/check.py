"""`foldrank check`: how a study was interpreted, and how long it will take."""

import itertools
import textwrap
from collections.abc import Iterator
from pathlib import Path

from foldrank.config.loading import load_study
from foldrank.core.text import format_count, format_list
from foldrank.execution import worker
from foldrank.execution.local import open_run
from foldrank.execution.run import StudyRun
from foldrank.metrics import get_stored_metric
from foldrank.planning.jobs import PreparedDataset, count_fits
from foldrank.planning.plan import Plan
from foldrank.planning.specs import JobSpec

_LINE_WIDTH = 110

type JobGroups = dict[tuple[str, str], list[JobSpec]]
"""Jobs by dataset and classifier."""
type TimeEstimates = dict[tuple[str, str], list[float | None]]
"""The CPU seconds of each job of `JobGroups`."""


def check_study(study_path: Path, *, timed: bool = True) -> Iterator[str]:
    """Yield the lines of the command's output. The datasets come before the timing, which can be slow."""
    # The run has a temporary cache, so checking is safe during another run.
    with open_run(load_study(study_path, study_path.absolute().parent), compile_kernels=timed) as run:
        plan, jobs = run.plan, group_jobs(run.plan)
        yield from (line for data in plan.datasets.values() for line in _format_dataset(data, plan))
        yield from (f"{name}: left out. {reason}\n" for name, reason in plan.excluded_datasets.items())
        yield _format_field("Metric: ", plan.metric_reason or get_stored_metric(plan.metric).label)
        yield "\nClassifiers" + ", timed on samples (--quick skips that)" * timed + ":"
        estimates = estimate_times(run, jobs) if timed else {}
        yield from _format_classifiers(run, jobs, estimates)
        yield from _format_totals(plan, jobs, estimates)


def group_jobs(plan: Plan) -> JobGroups:
    """Return the jobs of `plan` before they are partitioned by fold."""
    groups: JobGroups = {}
    for dataset, pipeline in itertools.product(plan.datasets, plan.pipelines):
        if (dataset, pipeline.name) not in plan.skipped:
            specs = groups[dataset, pipeline.name] = plan.get_unpartitioned_jobs(dataset, pipeline)
            groups |= {(dataset, jobs[0].pipeline.name): list(jobs) for jobs in specs[0].member_jobs}
    return groups


def estimate_times(run: StudyRun, jobs: JobGroups) -> TimeEstimates:
    """Time `jobs` on samples of the rows, in parallel, and extrapolate."""
    with worker.open_thread_pool() as pool:
        return dict(zip(jobs, pool.map(run.estimate_seconds, jobs.values()), strict=True))


def _format_classifiers(run: StudyRun, jobs: JobGroups, estimates: TimeEstimates) -> Iterator[str]:
    lines: dict[str, dict[str, None]] = {
        pipeline.name: {} for pipeline in [*run.plan.pipelines, *run.plan.unlisted_members]
    }
    for dataset in run.plan.datasets:
        specs = [spec for key, group in jobs.items() if key[0] == dataset for spec in group]
        for spec, names in zip(specs, run.list_stages(specs), strict=True):
            lines[spec.pipeline.name][" → ".join(["curves" if spec.has_curves else "table", *names])] = None
    for classifier, orders in lines.items():
        seconds = [value for key, values in estimates.items() if key[1] == classifier for value in values]
        yield f"  {classifier}" + (f": {_format_time_estimate(seconds)}" if seconds else "")
        yield from (f"      {order}" for order in orders)


def _format_totals(plan: Plan, jobs: JobGroups, estimates: TimeEstimates) -> Iterator[str]:
    yield ""
    settings, specs = plan.study.settings, [spec for group in jobs.values() for spec in group]
    for (dataset, classifier), seconds in estimates.items():
        pairs = zip(seconds, jobs[dataset, classifier], strict=True)
        if (cell_seconds := max((value or 0) / len(spec.sizes) for value, spec in pairs)) > settings.timeout:
            yield (
                f"{classifier} on {dataset} needs about {_format_duration(cell_seconds)} for one evaluation, "
                f"and would exceed the `timeout` of {settings.timeout:g} s."
            )
    cells = format_count(sum(len(spec.sizes) for spec in specs), "evaluation")
    fits = format_count(sum(count_fits(spec, plan.datasets[spec.dataset].info) for spec in specs), "fit")
    yield f"The study is valid: {cells}, about {fits}."
    run_counts = {key: 1 + plan.count_analysis_runs(*key) for key in jobs}
    if total := sum(run_counts[key] * sum(filter(None, seconds)) for key, seconds in estimates.items()):
        subject = "With its analyses it" if max(run_counts.values()) > 1 else "It"
        yield f"{subject} will take about {_format_duration(total)} of CPU time, over all cores."
        if len(plan.pipelines) > 1 and any(spec.get_curve_steps() or spec.get_table_steps() for spec in specs):
            yield "It will take less if classifiers share a slow basis or step, which is fitted once."


def _format_time_estimate(seconds: list[float | None]) -> str:
    if all(value is None for value in seconds):
        return "no estimate: on a sample of the rows it failed, or did not finish"
    return f"{'at least' if None in seconds else 'about'} {_format_duration(sum(filter(None, seconds)))}"


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 2 else f"{max(seconds, 0.1):.1f} s"


def _format_dataset(data: PreparedDataset, plan: Plan) -> list[str]:
    info, spec = data.info, data.spec
    classes = ", ".join(map("{}: {}".format, info.class_labels, info.class_counts, strict=True))
    fields = [("classes", classes + (f"; {info.positive} is the positive one" if info.positive else ""))]
    for column_type, names in info.column_types.items():
        fields.append(
            (column_type, "; ".join(names) if column_type == "grid" else f"{len(names)}: {format_list(names, 8)}")
        )
    if len(info.channels) > 1:
        fields.append(("channels", format_list(info.channels)))
    fields += [
        (name, ", ".join(map(str, sizes)) or "the sampled points") for name, sizes in data.get_basis_sizes().items()
    ]
    if info.encoded_feature_count != info.feature_count:
        fields.append(("coded", f"{format_count(info.encoded_feature_count, 'column')} after one-hot coding"))
    fields += [("tested", f"{info.validation} (protocol {spec.protocol})"), ("tuned", info.tuning)]
    if spec.group is not None:
        fields.append(("group", f"rows with the same {spec.group!r} stay in one fold"))
    fields.append(("checksum", info.checksum))
    fields += [("note", note.message) for note in [*info.notes, *plan.list_notes(spec.name)]]
    fields += [
        ("skips", f"{name}: {reason}") for (dataset, name), reason in plan.skipped.items() if dataset == spec.name
    ]
    shape = f"curves × {info.point_count} points" if info.has_curves else f"rows × {info.feature_count} features"
    heading = f"{spec.name}: {info.row_count} {shape}, {info.class_count} classes"
    return [heading, *(_format_field(f"  {label:<13}", text) for label, text in fields), ""]


def _format_field(label: str, text: str) -> str:
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=label, subsequent_indent=" " * len(label))
