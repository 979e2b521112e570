"""`foldrank run --debug`: one classifier's cells in this process, where errors raise and breakpoints stop."""

import os
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from foldrank.config.loading import load_study, select_entry
from foldrank.evaluation.checks import check_pipeline
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.execution.cache import read_payload
from foldrank.execution.local import open_run
from foldrank.execution.worker import add_import_path
from foldrank.metrics import get_metric
from foldrank.metrics.fold_scoring import OuterFolds, concatenate_predictions
from foldrank.planning.jobs import get_skip_reason
from foldrank.planning.pipelines import link_members, resolve_pipelines, select_pipelines


def debug_classifier(study_path: Path, classifier: str) -> None:
    """Evaluate the cells of `classifier` and print their scores. Nothing is cached or written."""
    study = load_study(study_path, study_path.absolute().parent)
    pipelines = resolve_pipelines(study)
    study.raise_errors()
    select_entry(pipelines, classifier, "classifier")
    os.chdir(study.directory)
    add_import_path(study.directory)
    # No worker may import the classifier first: a breakpoint there would have no terminal.
    with open_run(study, classifiers=[]) as run, threadpool_limits(1):
        plan, metric = run.plan, get_metric(run.plan.metric)
        point_counts = sorted({data.info.point_count for data in plan.datasets.values()} - {0})
        check = partial(check_pipeline, point_counts=point_counts, compile_kernels=True, caught_errors=())
        checked = link_members(list(map(check, select_pipelines(pipelines, [classifier]))))
        pipeline = next(item for item in checked if item.name == classifier)
        for name, data in plan.datasets.items():
            if reason := get_skip_reason(data, pipeline, plan.metric, plan.tuning_metric):
                print(f"{name}: skipped, since {reason}")
                continue
            dataset, splits = read_payload(run.get_dataset_path(name))
            folds = OuterFolds.from_splits(dataset, splits)
            for spec in plan.get_unpartitioned_jobs(name, pipeline):
                for cell in evaluate_cells(spec, dataset, splits, caught_errors=()):
                    predictions = concatenate_predictions([fold.predictions for fold in cell.folds])
                    score = folds.score_overall(metric, predictions)
                    label = f"{name}, {spec.representation}" + (f" {cell.size}" if cell.size else "")
                    print(f"{label}: {metric.label} {score:.4f} in {cell.seconds:.1f} s")
