"""Compare the time estimates of `foldrank check` with the times of a finished run of the same study.

./in-venv python benchmarks/estimates.py STUDY.yaml
"""

import sys
from pathlib import Path

import foldrank
from foldrank.cli.check import estimate_times, group_jobs
from foldrank.config.loading import load_study
from foldrank.execution.local import open_run

if __name__ == "__main__":
    file = Path(sys.argv[1]).absolute()
    study = load_study(file, file.parent)
    scores = foldrank.load_results(study.get_output_directory() / "results").scores
    measured = scores.query("representation != 'tuned'").groupby(["dataset", "classifier"])["seconds"].sum()
    with open_run(study) as run:
        estimates = estimate_times(run, group_jobs(run.plan))
    table = measured.to_frame("measured")
    table["estimated"] = [sum(seconds or 0 for seconds in estimates.get(key, [])) for key in table.index]
    for summary in (table, table.groupby("classifier").sum()):
        print(summary.assign(ratio=summary["estimated"] / summary["measured"]).round(2).to_string())
