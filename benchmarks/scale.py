"""Time and memory of complete runs on large inputs, each also at a tenth of the size.

python benchmarks/scale.py [tall] [wide] [curves] [many]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import make_foldrank_command, measure_command

# One candidate each, so that the times are those of three fits and show how one fit scales.
UNTUNED_CLASSIFIERS = (
    "[lda, logistic, {name: ridge-logistic, grid: {}}, {name: slda, grid: {}}, "
    "{name: gradient-boosting, grid: {}}, {name: knn, grid: {k: 15}}, {name: mlp, grid: {size: 16}}, "
    "{name: svm, grid: {}}, {name: rf, grid: {}}]"
)
DEFAULT_CLASSIFIERS = "[lda, logistic, knn, mlp, svm, rf]"
KNN_VARIANTS = [f"{{name: k{k}, estimator: knn, grid: {{k: {k}}}}}" for k in range(1, 16)]
TWENTY_CLASSIFIERS = ", ".join(["lda", "qda", "logistic", "knn", "svm", *KNN_VARIANTS])


def write_table(path: Path, rows: int, columns: int, seed: int = 0, curves: bool = False) -> None:
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    X = rng.normal(size=(rows, columns))
    X[:, :10] += y[:, None]
    frame = pd.DataFrame((X.cumsum(axis=1) if curves else X).round(4))
    frame.add_prefix("" if curves else "x").assign(label=y).to_csv(path, index=False)


def write_single_dataset_study(directory: Path, rows: int, columns: int, classifiers: str, curves: bool = False) -> str:
    write_table(directory / "data.csv", rows, columns, curves=curves)
    keys = ", curves: {derivatives: [0, 1]}" if curves else ""
    (directory / "study.yaml").write_text(
        f"folds: 3\ntuning: {{splits: 2}}\ndatasets: [{{path: data.csv{keys}}}]\nclassifiers: {classifiers}"
    )
    return f"{rows:,} × {columns:,}"


def write_multi_dataset_study(directory: Path, count: int) -> str:
    for seed in range(count):
        write_table(directory / f"d{seed}.csv", 200, 10, seed)
    datasets = ", ".join(f"{{path: d{seed}.csv}}" for seed in range(count))
    (directory / "study.yaml").write_text(f"datasets: [{datasets}]\nclassifiers: [{TWENTY_CLASSIFIERS}]")
    return f"{count} datasets × 20 classifiers"


CASES = {
    "tall": lambda directory, scale: write_single_dataset_study(directory, 10_000 * scale, 50, UNTUNED_CLASSIFIERS),
    "wide": lambda directory, scale: write_single_dataset_study(directory, 200, 2_000 * scale, DEFAULT_CLASSIFIERS),
    "curves": lambda directory, scale: write_single_dataset_study(
        directory, 500 * scale, 2_000, DEFAULT_CLASSIFIERS, curves=True
    ),
    "many": lambda directory, scale: write_multi_dataset_study(directory, 10 * scale),
}


def main() -> None:
    print("| Input | Run, CPU s | Peak, GB | CPU s by classifier |\n" + "|---" * 4 + "|")
    for case in sys.argv[1:] or CASES:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as name:
                directory = Path(name)
                title = CASES[case](directory, scale)
                total, _, peak = measure_command(make_foldrank_command("run", "--cores", "1"), directory, memory=True)
                scores = pd.read_parquet(directory / "results/scores.parquet").query("headline")
            if (scores["status"] != "ok").any():
                sys.exit(scores.query("status != 'ok'").to_string())
            seconds = scores.groupby("classifier", sort=False)["seconds"].sum()
            breakdown = (
                f"all {seconds.sum():.1f}" if case == "many" else ", ".join(f"{k} {v:.1f}" for k, v in seconds.items())
            )
            print(f"| {title} | {total:.0f} | {peak:.2f} | {breakdown} |", flush=True)


if __name__ == "__main__":
    main()
