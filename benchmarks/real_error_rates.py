"""Coverage and type I error of a study's statistics on a real table, with tuned classifiers.

    python benchmarks/real_error_rates.py TABLE.csv TARGET DIRECTORY --studies 100

Each dataset of one study is a stratified sample of the table, which must be far larger than the sample. The mean over
the samples is taken as the true score, so every pair can be tested against its true difference.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy import stats
from sklearn.utils import resample

import foldrank

CLASSIFIERS = ["lda", "knn", "svm", "tree", "rf"]


def run_study(table: pd.DataFrame, target: str, directory: Path, study_count: int, row_count: int) -> None:
    """Compare `CLASSIFIERS` by accuracy on `study_count` samples of `row_count` rows."""
    directory.mkdir(parents=True, exist_ok=True)
    datasets = [{"path": f"sample{seed}.csv", "target": target, "guards": False} for seed in range(study_count)]
    for seed, dataset in enumerate(datasets):
        sample = resample(table, replace=False, n_samples=row_count, stratify=table[target], random_state=seed)
        sample.to_csv(directory / dataset["path"], index=False)
    study = {"datasets": datasets, "classifiers": CLASSIFIERS, "metric": "accuracy"}
    (directory / "study.yaml").write_text(yaml.safe_dump(study), encoding="utf-8")
    subprocess.run([sys.executable, "-m", "foldrank", "run", "study.yaml"], cwd=directory, check=True)


def measure_rates(directory: Path, row_count: int) -> dict[str, float]:
    """Return the coverage, and how often a pair's test rejects its true difference: on average, and at worst."""
    results = foldrank.load_results(directory / "results")
    scores, pairs = results.scores, results.comparisons.dropna(subset="dataset")
    true_scores = scores.groupby("classifier")["accuracy"].mean()
    is_covered = scores["classifier"].map(true_scores).between(scores["ci_lower"], scores["ci_upper"])
    # The p-value gives the standard error, except for an exact tie.
    pairs = pairs[pairs["difference"] != 0]
    errors = pairs["difference"] / stats.t.isf(pairs["p_value"] / 2, row_count - 1)
    true_differences = pairs["classifier_a"].map(true_scores) - pairs["classifier_b"].map(true_scores)
    is_rejected = abs(pairs["difference"] - true_differences) > stats.t.isf(0.025, row_count - 1) * errors
    by_pair = is_rejected.groupby(list(np.sort(pairs[["classifier_a", "classifier_b"]].to_numpy(), axis=1).T)).mean()
    rates = {"accuracy": true_scores.mean(), "coverage": is_covered.mean(), "type I": is_rejected.mean()}
    return rates | {"type I of the worst pair": by_pair.max()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("target")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--rows", type=int, default=200)
    options = parser.parse_args()
    run_study(pd.read_csv(options.table), options.target, options.directory, options.studies, options.rows)
    for name, rate in measure_rates(options.directory, options.rows).items():
        print(f"{name}: {rate:.1%}")


if __name__ == "__main__":
    main()
