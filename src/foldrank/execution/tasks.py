"""The functions that workers run. Each imports its heavy dependencies itself, which keeps the main process light."""

import gc
import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.core.errors import StudyError
from foldrank.core.hashing import compute_digest
from foldrank.core.result_types import CellResult, Failure, merge_cells
from foldrank.datasets.info import DatasetInfo
from foldrank.evaluation.failures import ESTIMATOR_ERRORS, build_failure, format_load_error
from foldrank.execution.cache import Cache, Fingerprints, Header, read_payload, write_payload
from foldrank.execution.shared_progress import SharedProgress
from foldrank.planning.jobs import PreparedDataset, plan_jobs
from foldrank.planning.plan import AnalysisJob, Plan
from foldrank.planning.rules import Job
from foldrank.planning.specs import JobSpec, PipelineSpec

if TYPE_CHECKING:
    from foldrank.io.table import RawTable


def run_fetch(spec: DatasetSpec, study_directory: Path) -> None:
    """Download the source of `spec`."""
    from foldrank.io.sources.fetching import fetch_source

    fetch_source(spec, study_directory)


def run_prepare(source: list[Path] | RawTable, spec: DatasetSpec, settings: Settings, output_path: Path) -> DatasetInfo:
    """Store the dataset and splits of `source`, which is a list of files or a table from the Python API."""
    from foldrank.datasets.loading import load_table
    from foldrank.planning.preparation import prepare_dataset

    table, spec = load_table(source, spec) if isinstance(source, list) else (source, spec)
    dataset, splits, info = prepare_dataset(table, spec, settings)
    write_payload(output_path, (dataset, splits))
    return info


def run_check(pipeline: PipelineSpec, point_counts: list[int], compile_kernels: bool, output_path: Path) -> None:
    """Store `pipeline` with the tags of its estimators."""
    from foldrank.evaluation.checks import check_pipeline

    write_payload(output_path, check_pipeline(pipeline, point_counts, compile_kernels=compile_kernels))


def hash_sample_predictions(
    pipeline_path: Path, datasets: list[tuple[PreparedDataset, Path]], settings: Settings
) -> Fingerprints:
    """Hash a pipeline's predictions on a sample of each dataset, where two fits give the same ones.

    Raises `StudyError` if every fit fails to load a dependency or a file, such as pretrained weights.
    """
    from foldrank.evaluation.cross_validation import predict_sample

    pipeline = read_payload(pipeline_path)
    fingerprints: Fingerprints = {}
    load_errors: list[str] = []
    for data, dataset_path in datasets:
        try:
            spec, (dataset, splits) = plan_jobs(data, pipeline, settings, "accuracy")[0], read_payload(dataset_path)
            fits = [predict_sample(spec, dataset, splits) for _ in range(2)]
            # Rounded, so that another processor's last digits do not count as a change.
            scores = [None if fit.scores is None else (fit.scores.round(6) + 0.0).tolist() for fit in fits]
            first, second = map(compute_digest, (fit.labels.tolist() for fit in fits), scores, strict=True)
        except ESTIMATOR_ERRORS as error:
            first = second = "failed"
            load_errors += filter(None, [format_load_error(error)])
        if first == second:
            fingerprints[data.spec.name, pipeline.name] = first
    if load_errors and len(load_errors) == len(datasets):
        raise StudyError("load-failed", t"{pipeline.name} cannot load what it needs: {load_errors[0]}")
    return fingerprints


def run_plan(make_plan: Callable[[list[PipelineSpec]], Plan], check_paths: list[Path], output_path: Path) -> list[Job]:
    """Store the plan of the checked pipelines, whose unpickling may import the user's code, and return its jobs."""
    write_payload(output_path, plan := make_plan(list(map(read_payload, check_paths))))
    return list(plan.jobs)


def run_evaluate(
    spec: JobSpec,
    member_paths: dict[tuple[str, str], list[Path]],
    feature_directory: Path,
    failed_cells: list[CellResult],
    progress: SharedProgress,
    dataset_path: Path,
    output_path: Path,
) -> list[Failure]:
    """Store the cells of `spec` together with `failed_cells`, which ended earlier workers."""
    from foldrank.evaluation.cross_validation import evaluate_cells

    dataset, splits = read_payload(dataset_path)
    members = {key: merge_cells(chain(*map(read_payload, paths))) for key, paths in member_paths.items()}
    directory = feature_directory / dataset_path.stem
    cells = evaluate_cells(spec, dataset, splits, progress, cache_directory=directory, member_cells=members)
    progress.set_deadline(math.inf)
    return store_cells(cells + failed_cells, output_path)


def store_cells(cells: list[CellResult], output_path: Path) -> list[Failure]:
    """Store `cells` in order of size, and return their failures."""
    write_payload(output_path, cells := sorted(cells, key=lambda cell: cell.size or 0))
    return [cell.failure for cell in cells if cell.failure]


def list_stages(specs: list[JobSpec], dataset_path: Path) -> list[list[str]]:
    """Return the names of the stages that each job builds."""
    from foldrank.evaluation.stages import list_stage_names

    dataset, _ = read_payload(dataset_path)
    return [list_stage_names(spec, dataset) for spec in specs]


def run_estimate(specs: list[JobSpec], dataset_path: Path) -> list[float | None]:
    """Estimate the CPU seconds of each job, or None if it fails on its sample."""
    from foldrank.execution.time_estimation import estimate_seconds

    dataset, splits = read_payload(dataset_path)
    estimates: list[float | None] = []
    for spec in specs:
        try:
            estimates.append(estimate_seconds(spec, dataset, splits))
        except ESTIMATOR_ERRORS:
            estimates.append(None)
    return estimates


def run_describe(options: dict[str, Any], dataset_path: Path, output_path: Path) -> list[Failure]:
    """Store the data of the report's descriptive figures. `options` are those of `describe_dataset`."""
    from foldrank.analyses.description import describe_dataset

    dataset, _ = read_payload(dataset_path)
    return _store_optional_result(partial(describe_dataset, dataset, **options), dataset.labels, output_path)


def run_analyse(
    job: AnalysisJob,
    spec: DatasetSpec,
    settings: Settings,
    progress: SharedProgress,
    dataset_path: Path,
    output_path: Path,
) -> list[Failure]:
    """Store the result rows of one analysis."""
    from foldrank.analyses.base import CrossValidation
    from foldrank.analyses.registry import ANALYSES

    dataset, splits = read_payload(dataset_path)
    progress.switch_cell(None)  # starts the timeout
    validation = CrossValidation(job, dataset, splits, spec, settings, progress.report_progress)
    return _store_optional_result(partial(ANALYSES[job.analysis], validation), dataset.labels, output_path)


def _store_optional_result(compute: Callable[[], object], labels: list[str], output_path: Path) -> list[Failure]:
    """Store the result of `compute`, or return its failure, which must not block the scores."""
    try:
        result = compute()
    except ESTIMATOR_ERRORS as error:
        return [build_failure(error, labels)]
    write_payload(output_path, result)
    return []


def run_collect(cache: Cache, plan_job: Job, cores: int, output_directory: Path) -> Header:
    """Write the result tables."""
    from foldrank.execution.result_collection import write_result_tables

    return write_result_tables(cache, cache.load_payload(plan_job), output_directory, cores)


def run_audit(results_directory: Path, replication: bool, output_directory: Path) -> None:
    """Write the comparison with published scores."""
    from foldrank.replication.audit import audit_results
    from foldrank.results.store import write_table

    write_table(audit_results(results_directory, thesis=replication), output_directory / "replication.parquet")


def run_report(results_directory: Path, cores: int, output_directory: Path) -> None:
    """Render the report."""
    from foldrank.report import render

    gc.set_threshold(100_000)  # figures consist of many small objects, and few of them are garbage
    render(results_directory, output_directory, cores)
