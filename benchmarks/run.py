"""Time the thesis study in foldrank, R, scikit-learn and the fastest libraries, on the same splits.

Each implementation runs each classifier in a separate single-threaded process. Measurements accumulate in
a directory, and the tables cover all of them, so the slow implementations need not be run again.
"""

import argparse
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import r_runner
from cells import PIPELINES, list_feature_tables
from processes import run_on_one_thread
from summary import print_summary

_IMPLEMENTATIONS = {
    "foldrank": PIPELINES,
    "r": PIPELINES,
    "sklearn": PIPELINES,
    "intelex": ["rf"],
    "libsvm": ["svm"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="all ten sizes of each basis, not two")
    parser.add_argument(
        "--only", nargs="*", choices=_IMPLEMENTATIONS, default=_IMPLEMENTATIONS, help="the implementations to measure"
    )
    parser.add_argument("--classifiers", nargs="+", choices=PIPELINES, default=PIPELINES)
    parser.add_argument("--rscript", default="Rscript", help="the program that runs thesis.R")
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parent / "measured", help="directory of the measurements"
    )
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for implementation in options.only:
        if missing := _find_missing_dependency(implementation, options.rscript):
            print(f"Skipping {implementation}: {missing}.", file=sys.stderr)
            continue
        for classifier in options.classifiers:
            if classifier in _IMPLEMENTATIONS[implementation]:
                _measure_classifier(implementation, classifier, options)
    if not options.worker and any(options.out.glob("*.csv")):
        print_summary(options.out)


def _find_missing_dependency(implementation: str, rscript: str) -> str | None:
    if implementation == "r" and shutil.which(rscript) is None:
        return f"there is no {rscript}; install R or name it with --rscript"
    if implementation == "intelex" and find_spec("sklearnex") is None:
        return "scikit-learn-intelex is not installed"
    return None


def _measure_classifier(implementation: str, classifier: str, options: argparse.Namespace) -> None:
    file = options.out / f"{implementation}-{classifier}.csv"
    if options.worker:
        _measure_in_process(implementation, classifier, options.all).to_csv(file, index=False)
        return
    print(f"Measuring {classifier} in {implementation}", file=sys.stderr)
    if implementation == "r":
        table = r_runner.measure_cells(classifier, list_feature_tables(options.all), options.rscript)
    else:
        task = ["--only", implementation, "--classifiers", classifier, "--out", str(options.out)]
        peak = run_on_one_thread([sys.executable, __file__, "--worker", *task, *["--all"] * options.all])
        table = pd.read_csv(file).assign(megabytes=peak)
    table.to_csv(file, index=False)


def _measure_in_process(implementation: str, classifier: str, all_sizes: bool) -> pd.DataFrame:
    # Imported lazily, so that no implementation's peak memory includes another's libraries.
    if implementation == "foldrank":
        import foldrank_runner

        cells = foldrank_runner.measure_cells(classifier, list_feature_tables(all_sizes))
    else:
        import library_runner

        cells = library_runner.measure_cells(
            library_runner.PROCEDURES[implementation], classifier, list_feature_tables(all_sizes)
        )
    return pd.DataFrame(
        {**table._asdict(), "seconds": seconds, "accuracy": accuracy} for table, seconds, accuracy in cells
    )


if __name__ == "__main__":
    main()
