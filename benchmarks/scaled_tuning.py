"""Measure the change in score when a large table is tuned on fewer rows and splits, as it is by default.

    python benchmarks/scaled_tuning.py FILE TARGET CLASSIFIER... [--folds 5]

The other run tunes on five splits of all training rows. Both have the same test folds.
docs/validation.md has the figures.
"""

import argparse
from pathlib import Path

import pandas as pd

import foldrank
from foldrank.io.readers import read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("target")
    parser.add_argument("classifiers", nargs="+")
    parser.add_argument("--folds", type=int, default=5)
    options = parser.parse_args()
    columns = read_table(options.file).columns
    y, X = columns.pop(options.target), pd.DataFrame(columns).to_numpy()

    keys = {"folds": options.folds, "metric": "accuracy", "cores": 1}
    scaled, full = (
        foldrank.compare(X, y, options.classifiers, **keys, **tuning).set_index("classifier")
        for tuning in ({}, {"tuning": {"splits": 5}})
    )
    table = pd.DataFrame(
        {
            "full": 100 * full["accuracy"],
            "change": 100 * (scaled["accuracy"] - full["accuracy"]),
            "95% interval, ±": 196 * (full["accuracy"] * (1 - full["accuracy"]) / len(y)) ** 0.5,
            "seconds, full": full["seconds"],
            "seconds, scaled": scaled["seconds"],
        }
    )
    print(f"{options.file.name}, {len(y):,} rows\n{table.round(2).to_string()}")


if __name__ == "__main__":
    main()
