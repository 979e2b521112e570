"""Print the speed of the whole command and of the default classifiers, as ratios within one run. Linux only.

    python benchmarks/goals.py [--tables DIRECTORY] [--baseline SRC] [CASE ...]

The tables are synthetic, unless DIRECTORY has PMLB's files, whose class is `target`. SRC is the source
directory of another commit, against which three speed-ups are measured. Use an idle machine.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import classifier_goals
import numpy as np
import pandas as pd
from processes import ResourceUsage, make_foldrank_command, measure_command
from scale import write_multi_dataset_study
from sklearn.datasets import make_classification

type Rows = Iterator[tuple[str, str, str]]
"""The work, its measured figure and its goal."""

CORES = 2
RUN = make_foldrank_command("run", "--cores", str(CORES))
ELEVEN_CLASSIFIERS = "[lda, qda, logistic, plsda, ridge-logistic, slda, knn, svm, mlp, rf, gradient-boosting]"
# Prints the CPU time of the coordinating process alone.
TIMED_RUN = """
import atexit, pathlib, time
from foldrank.cli.main import main
atexit.register(lambda: pathlib.Path("main.txt").write_text(str(time.process_time())))
main(["run", "--cores", "2"])
"""
BARE_LDA = """
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
table = pd.read_csv("data.csv")
print(cross_val_score(LinearDiscriminantAnalysis(), table.iloc[:, :-1], table.iloc[:, -1], cv=10).mean())
"""


def load_tables(directory: Path | None, count: int) -> list[pd.DataFrame]:
    """Return up to `count` tables of 100 to 700 rows. The first has about 214."""
    if directory:
        tables = (pd.read_csv(path, sep="\t") for path in sorted(directory.glob("*.tsv*")))
        tables = (table[[*table.columns.drop("target"), "target"]] for table in tables)
        small = [table for table in tables if 100 <= len(table) <= 700 and table.shape[1] <= 100]
        return sorted(small, key=lambda table: abs(len(table) - 214))[:count]
    rng, tables = np.random.default_rng(0), []
    for seed, rows in enumerate([214, *rng.integers(100, 700, count - 1)]):
        shape = {"n_features": int(rng.integers(9, 40)), "n_classes": int(rng.integers(2, 7))}
        X, y = make_classification(rows, n_informative=6, flip_y=0.1, random_state=seed, **shape)
        tables.append(pd.DataFrame(X.round(4)).add_prefix("x").assign(target=y))
    return tables


def measure_run(command: list[str | Path] = RUN) -> ResourceUsage:
    """Run the study in the working directory without its cache."""
    for name in ("results", "reports"):
        shutil.rmtree(name, ignore_errors=True)
    return measure_command(command, Path.cwd())


def write_study(table: pd.DataFrame, classifiers: str = "") -> None:
    table.to_csv("data.csv", index=False)
    Path("study.yaml").write_text(f"datasets: [{{path: data.csv}}]\n{classifiers}")


def read_fit_seconds() -> float:
    return pd.read_parquet("results/scores.parquet").query("headline")["seconds"].sum()


def measure_small_table(options: argparse.Namespace) -> Rows:
    (table,) = load_tables(options.tables, 1)
    write_study(table)
    os.environ["NUMBA_CACHE_DIR"] = str(Path("kernels").absolute())
    first, seconds = measure_run().elapsed, min(measure_run().elapsed for _ in range(2))
    del os.environ["NUMBA_CACHE_DIR"]
    script = measure_run([sys.executable, Path(__file__).with_name("nested_grids.py")]).elapsed
    figure = f"{script / seconds:.1f} × ({seconds:.1f} s against {script:.1f} s)"
    yield "The default comparison on a small table, against nested grids in scikit-learn", figure, "12 ×"
    figure = f"{first - seconds:.1f} s, or {first / seconds - 1:.2f} later runs"
    yield "The extra time of a first run, which compiles", figure, "0.65 later runs"


def measure_one_classifier(options: argparse.Namespace) -> Rows:
    write_study(*load_tables(options.tables, 1), "classifiers: [lda]")
    pairs = [(measure_run().elapsed, measure_run([sys.executable, "-c", BARE_LDA]).elapsed) for _ in range(5)]
    seconds, bare = np.median(pairs, axis=0)
    figure = f"{seconds / bare:.1f} ({seconds:.1f} s against {bare:.1f} s)"
    yield "One `lda` with the report, over a bare `cross_val_score`", figure, "2.5"


def measure_many_tables(options: argparse.Namespace) -> Rows:
    tables = load_tables(options.tables, 45)
    for index, table in enumerate(tables):
        table.to_csv(f"d{index}.csv", index=False)
    datasets = ", ".join(f"{{path: d{index}.csv}}" for index in range(len(tables)))
    Path("study.yaml").write_text(f"metric: accuracy\ndatasets: [{datasets}]\nclassifiers: {ELEVEN_CLASSIFIERS}")
    core_seconds = CORES * measure_run([sys.executable, "-c", TIMED_RUN]).elapsed
    work, fitting = f"{len(tables)} small tables × 11 classifiers", read_fit_seconds() / core_seconds
    yield f"{work}: fitting, of both cores' time", f"{fitting:.0%} of {core_seconds:.0f} s", "70%"
    yield f"{work}: the coordinating process", f"{float(Path('main.txt').read_text()) / core_seconds:.1%}", "5%"


def measure_tiny_jobs(options: argparse.Namespace) -> Rows:
    write_multi_dataset_study(Path.cwd(), 100)
    evaluation = measure_run([*RUN, "--", "evaluate_all"]).cpu
    total, fitting = evaluation + measure_command(RUN, Path.cwd()).cpu, read_fit_seconds()
    figure = f"{evaluation / fitting:.1f} ({evaluation:.0f} s for {fitting:.0f} s)"
    yield "2,000 tiny jobs: CPU time over that of fitting", figure, "3"
    yield "The same, with the statistics and the report of 100 datasets", f"{total / fitting:.1f} ({total:.0f} s)", "3"


def measure_classifiers(options: argparse.Namespace) -> Rows:
    for index, table in enumerate(load_tables(options.tables, 16) if options.tables else []):
        table.to_csv(f"d{index}.tsv.gz", sep="\t", index=False)
    tables = Path.cwd() if options.tables else None
    yield "`ridge-logistic` over `rf`, 16 small tables", f"{classifier_goals.measure_ridge_logistic(tables):.2f}", "0.2"
    yield "`gradient-boosting`, likewise", f"{classifier_goals.measure_gradient_boosting(tables):.2f}", "0.7"
    yield "Tuning on AUC over accuracy, 7 classes", f"{classifier_goals.measure_auc_tuning():.2f}", "1.5"


def measure_speedups(options: argparse.Namespace) -> Rows:
    unit = "× faster" if options.baseline else "CPU s"
    for work, measure, goal in (
        ("The default classifiers on 200 × 20,000", classifier_goals.measure_wide_table, "4 × faster"),
        ("Compiling them", classifier_goals.measure_compilation, "2 × faster"),
        ("The thesis' 140 cells", classifier_goals.measure_thesis_cells, "1.2 × faster, for 35 × R"),
    ):
        yield work, f"{measure(options.baseline):.2f} {unit}", goal


CASES = {
    "small": measure_small_table,
    "lda": measure_one_classifier,
    "many": measure_many_tables,
    "tiny": measure_tiny_jobs,
    "classifiers": measure_classifiers,
    "speedups": measure_speedups,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=lambda text: Path(text).absolute())
    parser.add_argument("--baseline", type=lambda text: Path(text).absolute())
    parser.add_argument("cases", nargs="*", choices=CASES)
    arguments = parser.parse_args()
    print("| Work | Measured | Goal |\n|---|---|---|")
    for case in arguments.cases or CASES:
        with tempfile.TemporaryDirectory() as name, chdir(name):
            for row in CASES[case](arguments):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
