"""Time each feature through its user interface, on a small and a large table. Linux only.

    python benchmarks/interfaces.py [CASE ...]

The classifiers are cheap, so the times are mostly those of reading, leakage checks, scheduling and reporting.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from processes import make_foldrank_command, measure_command

ROWS = 300, 100_000
CLASSIFIERS = "lda", "slda", "logistic"
RUN = make_foldrank_command("run", "--cores", "2")


def make_table(rows: int) -> pd.DataFrame:
    """Generate numbers with missing values, categories, dates, an identifier, sites, and subjects of 4 rows."""
    rng = np.random.default_rng(rows)
    numbers = rng.normal(size=(rows, 16))
    is_ill = numbers[:, :4].sum(axis=1) + rng.logistic(size=rows) > 1.5
    frame = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.02, np.nan, numbers).round(3)).add_prefix("x")
    for levels in 2, 5, 12, 30:
        frame[f"kind{levels}"] = np.char.add("k", rng.integers(0, levels, rows).astype(str))
    return frame.assign(
        id=rng.permutation(rows),
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, rows), "D"),
        site=rng.choice(list("ABCDEFGH"), rows),
        subject=np.char.add("s", (np.arange(rows) // 4).astype(str)),
        outcome=np.where(is_ill, "ill", "well"),
    )


def format_study(keys: str = "", dataset: str = "", path: str = "data.csv") -> str:
    return f"datasets: [{{path: {path}, target: outcome, {dataset}}}]\nclassifiers: [{', '.join(CLASSIFIERS)}]\n{keys}"


def make_python_command(call: str) -> list[str | Path]:
    return [sys.executable, "-c", f"import foldrank, pandas as pd; X = pd.read_csv('data.csv'); {call}"]


CASES = {
    "run": (format_study(), RUN),
    "rerun": (format_study(), RUN, RUN),
    "check": (format_study(), make_foldrank_command("check")),
    "parquet": (format_study(path="data.parquet"), RUN),
    "excel": (format_study(path="data.xlsx"), RUN),
    "auc": (format_study("metric: auc"), RUN),
    "average-precision": (format_study("metric: average_precision"), RUN),
    "log-loss": (format_study("metric: log_loss"), RUN),
    "repeats": (format_study("repeats: 3"), RUN),
    "group": (format_study(dataset="group: subject"), RUN),
    "leave-out": (format_study(dataset="leave_out: site"), RUN),
    "time": (format_study(dataset="time: seen"), RUN),
    "threshold": (format_study(dataset="threshold: {sensitivity: 0.9}"), RUN),
    "budget": (format_study("tuning: {budget: 20}"), RUN),
    "importance": (format_study("analyses: [importance]"), RUN),
    "learning-curve": (format_study("analyses: [learning_curve]"), RUN),
    "predict": (format_study(), RUN, make_foldrank_command("predict", "study.yaml", "data.csv", "--output", "out.csv")),
    "compare()": (format_study(), make_python_command(f"foldrank.compare(X, 'outcome', {list(CLASSIFIERS)})")),
    "tune()": (format_study(), make_python_command("foldrank.tune(X, 'outcome', 'slda').predict(X)")),
    "load_results()": (format_study(), RUN, make_python_command("foldrank.load_results('results').predictions")),
}
"""By name: a study file and its commands, of which the last is timed."""


def measure_case(case: str, frame: pd.DataFrame) -> str:
    text, *commands = CASES[case]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "study.yaml").write_text(text)
        frame.to_csv(directory / "data.csv", index=False)
        if case == "parquet":
            frame.to_parquet(directory / "data.parquet")
        if case == "excel":
            frame.to_excel(directory / "data.xlsx", index=False)
        *_, usage = (measure_command(command, directory) for command in commands)
    return f"{usage.elapsed:.1f} ({usage.cpu:.1f})"


if __name__ == "__main__":
    frames = [make_table(rows) for rows in ROWS]
    print("| Elapsed (CPU) seconds |", *(f"{rows:,} rows |" for rows in ROWS), "\n|---|--:|--:|")
    for case in sys.argv[1:] or CASES:
        print(f"| {case} |", *(f"{measure_case(case, frame)} |" for frame in frames), flush=True)
