"""Measure the classifiers' speed goals. Each `measure_` function returns a ratio of CPU times on one thread.

    python benchmarks/classifier_goals.py [GOAL...] [--tables DIRECTORY] [--baseline SOURCE_DIRECTORY]

The tables are synthetic unless `--tables` names a directory of files whose last column is the class. `--baseline` is
the `src` directory of the release to compare with; without it, the goals that need one return seconds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from foldrank.api import _build_study
from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.core.array_types import Floats, Ints
from foldrank.evaluation.checks import check_pipeline
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.planning.jobs import PreparedDataset, plan_jobs
from foldrank.planning.pipelines import resolve_pipelines
from foldrank.planning.preparation import prepare_dataset

type Table = tuple[Floats | pd.DataFrame, Ints | pd.Series]

DEFAULTS = ("ridge-logistic", "slda", "knn", "svm", "mlp", "rf", "gradient-boosting")


def load_small_tables(directory: Path | None) -> list[Table]:
    """Return the tables in `directory`, or 16 synthetic ones of 100 to 700 rows with some discrete columns."""
    if directory:
        frames = [pd.read_csv(path, sep=None, engine="python") for path in sorted(directory.iterdir())]
        return [(frame.iloc[:, :-1], frame.iloc[:, -1]) for frame in frames]
    rng, tables = np.random.default_rng(0), []
    for seed, class_count in enumerate([2] * 10 + [3, 3, 3, 4, 5, 6]):
        row_count, feature_count = int(100 * 7 ** rng.random()), int(7 * 5 ** rng.random())
        X, y = make_classification(row_count, feature_count, n_informative=5, n_classes=class_count, random_state=seed)
        tables.append((np.where(rng.random(feature_count) < rng.random(), X.round(), X), y))
    return tables


def create_workloads(table: Table, names: Sequence[str], metric: str = "accuracy") -> dict[str, Callable[[], float]]:
    """Return for each classifier a function that tunes and tests it on the first fold, and returns the CPU seconds."""
    study = _build_study(*table, list(names), None, None, {"guards": False, "metric": metric})
    (spec,) = study.datasets.values()
    dataset, splits, info = prepare_dataset(study.tables[spec.name], spec, study.settings)

    def evaluate_fold(job: object) -> float:
        with threadpool_limits(1):
            (cell,) = evaluate_cells(replace(job, folds=(0,)), dataset, splits)
        if cell.failure:
            raise RuntimeError(cell.failure.reason)
        return cell.seconds

    workloads = {}
    for pipeline in resolve_pipelines(study).values():
        checked = check_pipeline(pipeline, [], compile_kernels=False)
        job, *_ = plan_jobs(PreparedDataset(spec, info), checked, study.settings, metric)
        workloads[pipeline.name] = partial(evaluate_fold, job)
    return workloads


def time_interleaved(workloads: Iterable[Callable[[], float]], repeats: int = 5) -> Floats:
    """Return the minimum time of each workload. They alternate, so that a change of load affects all alike."""
    workloads = list(workloads)
    return np.min([[workload() for workload in workloads] for _ in range(repeats)], axis=0)


def compare_with_forest(name: str, directory: Path | None) -> float:
    tables = load_small_tables(directory)
    seconds, forest_seconds = sum(time_interleaved(create_workloads(table, [name, "rf"]).values()) for table in tables)
    return seconds / forest_seconds


def measure_ridge_logistic(tables: Path | None = None) -> float:
    """Return the time of `ridge-logistic` over that of `rf`. The goal is at most 0.2."""
    return compare_with_forest("ridge-logistic", tables)


def measure_gradient_boosting(tables: Path | None = None) -> float:
    """Return the time of `gradient-boosting` over that of `rf`. The goal is at most 0.7."""
    return compare_with_forest("gradient-boosting", tables)


def measure_auc_tuning() -> float:
    """Return the default classifiers' time on AUC over that on accuracy, with 7 classes. The goal is at most 1.5."""
    table = make_classification(1000, 20, n_informative=10, n_classes=7, random_state=1)
    auc, accuracy = (create_workloads(table, DEFAULTS, metric) for metric in ("auc", "accuracy"))
    seconds = np.array([time_interleaved([auc[name], accuracy[name]]) for name in DEFAULTS])
    print_details("AUC over accuracy", dict(zip(DEFAULTS, seconds[:, 0] / seconds[:, 1], strict=True)))
    return seconds[:, 0].sum() / seconds[:, 1].sum()


def measure_wide_table(baseline: Path | None = None) -> float:
    """Return the default classifiers' speed-up over `baseline` on 200 × 20,000. The goal is at least 4."""
    return compare_with_baseline(time_wide_table, baseline)


def measure_compilation(baseline: Path | None = None) -> float:
    """Return the speed-up over `baseline` in compiling the default classifiers. The goal is at least 2."""
    return compare_with_baseline(time_compilation, baseline)


def measure_thesis_cells(baseline: Path | None = None) -> float:
    """Return the speed-up over `baseline` on the thesis' 140 cells. `run.py` compares them with R."""
    return compare_with_baseline(time_thesis_cells, baseline)


def measure_booster_overhead() -> float:
    """Return the maximum, over the three boosters, of a fold's time over the time in the library's `fit`."""
    table, ratios = make_classification(500, 20, n_informative=10, random_state=1), {}
    for name, path in LIBRARY_TRAINERS.items():
        (workload,), library_seconds = create_workloads(table, [name]).values(), []
        train = resolve_name(path)

        def time_training(
            *args: object, train: Callable = train, times: list = library_seconds, **kw: object
        ) -> object:
            start = time.process_time()
            model = train(*args, **kw)
            times.append(time.process_time() - start)
            return model

        with patch(path, time_training):
            start = time.process_time()  # a cell's seconds exclude the warm-up fit, which the library's include
            workload()
            ratios[name] = (time.process_time() - start) / sum(library_seconds)
    print_details("Fold over library", ratios)
    return max(ratios.values())


LIBRARY_TRAINERS = {
    "lightgbm": "lightgbm.LGBMClassifier.fit",
    "xgboost": "xgboost.XGBClassifier.fit",
    "catboost": "catboost.CatBoostClassifier.fit",
}


def time_wide_table() -> dict[str, float]:
    workloads = create_workloads(make_classification(200, 20_000, n_informative=20, random_state=1), DEFAULTS)
    return {name: workload() for name, workload in workloads.items()}


def time_compilation() -> dict[str, float]:
    seconds = {}
    for name in DEFAULTS:
        if warm_up := getattr(resolve_name(CLASSIFIERS[name].path), "warm_up", None):
            start = time.process_time()
            warm_up()
            seconds[name] = time.process_time() - start
    return seconds


def time_thesis_cells() -> dict[str, float]:
    from cells import PIPELINES, list_feature_tables
    from foldrank_runner import measure_cells

    tables = list_feature_tables(all_sizes=False)
    with threadpool_limits(1):
        return {name: sum(seconds for _, seconds, _ in measure_cells(name, tables)) for name in PIPELINES}


def compare_with_baseline(timer: Callable[[], dict[str, float]], baseline: Path | None) -> float:
    """Run `timer` in a new process on each source, with an empty kernel cache if it times the compilation."""
    totals = []
    for source in [None, baseline] if baseline else [None]:
        with tempfile.TemporaryDirectory() as cache_directory:
            environment = os.environ | ({"PYTHONPATH": str(source.absolute())} if source else {})
            environment |= {"NUMBA_CACHE_DIR": cache_directory} if timer is time_compilation else {}
            code = f"import json, classifier_goals; print(json.dumps(classifier_goals.{timer.__name__}()))"
            output = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=Path(__file__).parent)
        print_details(f"Seconds, {source or 'installed'}", seconds := json.loads(output))
        totals.append(sum(seconds.values()))
    return totals[1] / totals[0] if baseline else totals[0]


def print_details(title: str, values: dict[str, float]) -> None:
    print(f"  {title}: {', '.join(f'{name} {value:.2f}' for name, value in values.items())}", file=sys.stderr)


def main() -> None:
    goals = {name.removeprefix("measure_"): value for name, value in globals().items() if name.startswith("measure_")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("goals", nargs="*", choices=goals)
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--baseline", type=Path)
    options = vars(parser.parse_args())
    for name in options["goals"] or goals:
        arguments = {key: options[key] for key in signature(goals[name]).parameters}
        print(f"{name}: {goals[name](**arguments):.2f}", flush=True)


if __name__ == "__main__":
    main()
