"""Compare foldrank's CPU time with that of a direct loop of the same fits. Linux only.

./in-venv python benchmarks/overhead.py
"""

import json
import os
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import lightgbm
import numpy as np
import pandas as pd
import processes
import xgboost

import foldrank
from foldrank.config.loading import load_study
from foldrank.execution.cache import read_payload
from foldrank.execution.local import open_run

STUDY = """
tuning: {budget: 10}
datasets: [{name: abalone, uci: 1, bands: {cuts: [8, 10], labels: [low, mid, high]}}]
classifiers:
  - name: lightgbm
    estimator: lightgbm.LGBMClassifier
    search: {learning_rate: {log: [0.005, 0.1]}, num_leaves: {logint: [2, 200]}}
  - name: xgboost
    estimator: xgboost.XGBClassifier
    search: {learning_rate: {log: [0.005, 0.1]}, max_depth: {int: [4, 10]}}
"""
DIRECT = {
    "lightgbm": lambda params: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, **params),
    "xgboost": lambda params: xgboost.XGBClassifier(n_jobs=1, enable_categorical=True, **params),
}


def measure_direct_loop(study: Path, name: str, tuning: pd.DataFrame) -> tuple[float, float]:
    """Return the CPU seconds of tuning and testing, and of the extra fits for the scores at smaller budgets."""
    with open_run(load_study(study, study.parent), classifiers=[]) as run:
        dataset, splits = read_payload(run.get_dataset_path("abalone"))
    X, y = dataset.features.table, dataset.y
    candidates = [json.loads(text) for text in tuning.query("classifier == @name and fold == 0")["parameters"]]

    def score_candidate(params, split):
        model = DIRECT[name](params).fit(X.iloc[split.train], y[split.train])
        return np.mean(model.predict(X.iloc[split.test]) == y[split.test])

    start, budget_seconds = time.process_time(), 0.0
    for outer, inner in zip(splits.outer, splits.inner, strict=True):
        means = np.array([np.mean([score_candidate(params, split) for split in inner]) for params in candidates])
        score_candidate(candidates[means.argmax()], outer)
        before = time.process_time()
        for earlier in {means[:budget].argmax() for budget in (1, 2, 5)} - {means.argmax()}:
            score_candidate(candidates[earlier], outer)
        budget_seconds += time.process_time() - before
    return time.process_time() - start - budget_seconds, budget_seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        (study := Path(directory, "study.yaml")).write_text(STUDY)
        total = processes.measure_command(processes.make_foldrank_command("run", "--cores", "1"), study.parent).cpu
        results, loop_total = foldrank.load_results(Path(directory, "results")), 0.0
        for cell in results.scores.itertuples():
            loop_seconds, budget_seconds = measure_direct_loop(study, cell.classifier, results.tuning)
            loop_total += loop_seconds + budget_seconds
            times = f"cell {cell.seconds:.1f} s, direct loop {loop_seconds:.1f} s"
            print(f"{cell.classifier}: {times}: {cell.seconds / loop_seconds:.3f}")
    print(f"Total: {total:.1f} s, direct loops {loop_total:.1f} s: {total / loop_total:.3f}")


if __name__ == "__main__":
    main()
