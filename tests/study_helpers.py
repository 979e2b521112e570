"""Helpers that plan and run small studies."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.config.loading import Study, load_study, parse_study
from foldrank.evaluation.checks import check_pipeline
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.execution.local import complete_run, open_run
from foldrank.io.arrays import to_raw_table
from foldrank.planning.jobs import PreparedDataset
from foldrank.planning.pipelines import resolve_pipelines
from foldrank.planning.plan import make_plan
from foldrank.planning.preparation import prepare_dataset
from foldrank.planning.rules import Job
from foldrank.results.store import load_results

ROOT = Path(__file__).parents[1]


def plan_classifier(frame, classifier, settings=None, instance=None, **keys):
    """Return a classifier's jobs on `frame`, with the dataset and splits to run them on in this process.

    `instance` replaces the entry's estimator.
    """
    study = Study(Path.cwd())
    content = {"folds": 5, "tuning": {"splits": 2}, **(settings or {}), "classifiers": [classifier]}
    parse_study(content | {"datasets": [{"name": "data", "path": "data", **keys}]}, study)
    study.instances = dict.fromkeys(study.classifiers, instance)
    pipelines = resolve_pipelines(study)
    study.raise_errors()
    spec = study.datasets["data"]
    dataset, splits, info = prepare_dataset(to_raw_table(frame), spec, study.settings)
    point_counts = [info.point_count] if info.point_count else []
    checked = [check_pipeline(pipeline, point_counts, compile_kernels=False) for pipeline in pipelines.values()]
    plan = make_plan(study, [PreparedDataset(spec, info)], checked, {}, Job)
    assert not plan.skipped
    return plan.get_unpartitioned_jobs("data", plan.pipelines[0]), dataset, splits


def evaluate_cell(frame, classifier, settings=None, instance=None, **keys):
    """Return the result of the only cell, with its dataset and splits."""
    (job,), dataset, splits = plan_classifier(frame, classifier, settings, instance, **keys)
    (cell,) = evaluate_cells(job, dataset, splits)
    return cell, dataset, splits


def compute_accuracy(frame, classifier, settings=None, instance=None, **keys):
    cell, dataset, splits = evaluate_cell(frame, classifier, settings, instance, **keys)
    assert cell.failure is None
    return compute_cell_accuracy(cell, dataset, splits)


def compute_cell_accuracy(cell, dataset, splits):
    hits = [fold.predictions.labels == dataset.y[splits.outer[fold.split].test] for fold in cell.folds]
    return np.concatenate(hits).mean()


class StudyDirectory:
    """A study directory that is run through the command line."""

    def __init__(self, directory, text=None, **frames):
        self.directory = directory
        directory.mkdir(parents=True, exist_ok=True)
        for name, frame in frames.items():
            frame.to_csv(directory / f"{name}.csv", index=False)
        if text is not None:
            self.write_file("study.yaml", text)

    def write_file(self, name, text):
        (self.directory / name).write_text(text, encoding="utf-8")

    def start_command(self, *args, module="foldrank", **options):
        return subprocess.Popen(
            [sys.executable, "-m", module, *args],
            cwd=self.directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | options.pop("env", {}),
            **options,
        )

    def run_command(self, *args, succeeds=True, **options):
        with self.start_command(*args, **options) as process:
            output = process.communicate(timeout=600)[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def run_study(self, *args, study="study.yaml", report=False, **options):
        """Run the study, by default without rendering the report."""
        until = [] if report else ["--", "--until", "collect"]
        return self.run_command("run", study, "--cores", "2", *args, *until, **options)

    def open_run(self, cores=None, **options):
        """Return a run in this process. It shares the tests' fork server, so it is far faster than a command."""
        return open_run(load_study(self.directory / "study.yaml", self.directory), self.directory, cores, **options)

    def run_in_process(self, cores=2):
        with contextlib.chdir(self.directory), self.open_run(cores) as run:
            complete_run(run, cores, report=False)
        return run

    def load_results(self):
        return load_results(self.directory / "results")

    def list_job_files(self):
        """Return the modification time of each `evaluate` entry, by name."""
        return {path.name: path.stat().st_mtime_ns for path in self.directory.glob("results/cache/evaluate/*.zip")}


def drop_timings(table):
    return table.drop(columns=["seconds", "fit_seconds", "predict_seconds"], errors="ignore")


def assert_same_results(first, second):
    """Assert that the tables are equal apart from the timings."""
    for name in ("scores", "folds", "predictions", "tuning", "classes", "ranks"):
        tables = [drop_timings(getattr(results, name)) for results in (first, second)]
        pd.testing.assert_frame_equal(*tables, check_exact=True)
