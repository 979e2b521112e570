"""Tuning and fitting one classifier of a run on all rows, in the calling process."""

from dataclasses import replace

import numpy as np

from foldrank.config.loading import select_entry
from foldrank.core.errors import StudyError
from foldrank.evaluation.ensemble import Model, create_search
from foldrank.evaluation.failures import ESTIMATOR_ERRORS
from foldrank.execution.cache import read_payload
from foldrank.execution.run import StudyRun
from foldrank.execution.worker import add_import_path
from foldrank.results.evaluated import TUNED_REPRESENTATION


def fit_on_all_rows(
    run: StudyRun, dataset: str, classifier: str, representation: str | None = None, size: int | None = None
) -> Model:
    """Tune and fit `classifier` on `dataset`. If `representation` or `size` is None, it is tuned as well."""
    plan = run.plan
    select_entry(plan.datasets, dataset, "dataset")
    (pipeline,) = select_entry({item.name: item for item in plan.pipelines}, classifier, "classifier").values()
    if reason := plan.skipped.get((dataset, classifier)):
        raise StudyError("classifier-skipped", t"{reason}.")
    jobs = plan.get_unpartitioned_jobs(dataset, pipeline)
    selected_jobs = [
        replace(job, sizes=job.sizes if size is None else (size,))
        for job in jobs
        if representation in (None, TUNED_REPRESENTATION, job.representation) and size in (None, *job.sizes)
    ]
    if not selected_jobs:
        cells = "; ".join(f"{job.representation} {list(job.sizes)}" for job in jobs)
        raise StudyError("unknown-cell", t"No evaluation has {representation!r} with size {size}: {cells}.")
    add_import_path(plan.study.directory)
    data, splits = read_payload(run.get_dataset_path(dataset))
    try:
        return create_search(selected_jobs, data, for_new_data=True).fit(np.arange(len(data.y)), splits.refit_inner, 0)
    except ESTIMATOR_ERRORS as error:
        raise StudyError("fit-failed", t"{classifier} cannot be fitted on {dataset}: {error}") from error
