"""Print the benchmark's tables from the measurements in a directory."""

from pathlib import Path

import pandas as pd
from cells import PIPELINES, REFERENCE

_CELL = ["classifier", "dataset", "representation", "size"]


def print_summary(directory: Path) -> None:
    parts = []
    for file in sorted(directory.glob("*-*.csv")):
        implementation, classifier = file.stem.split("-")
        parts.append(pd.read_csv(file).assign(implementation=implementation, classifier=classifier))
    measured = pd.concat(parts).set_index(_CELL)
    foldrank_cells, others = (
        measured[(measured.implementation == "foldrank") == is_foldrank] for is_foldrank in (True, False)
    )
    paired = others.join(foldrank_cells, rsuffix="_foldrank", how="inner").reset_index()
    if len(paired):
        _print_table("Side by side, on the cells that both ran", _compare_paired(paired))
        by_dataset = paired.groupby(["dataset", "classifier", "implementation"])[["seconds", "seconds_foldrank"]].sum()
        ratios = (by_dataset.seconds / by_dataset.seconds_foldrank).unstack(["classifier", "implementation"])
        _print_table("The other's CPU time over foldrank's, by dataset", ratios.sort_index(axis=1).T)
    if len(foldrank_cells):
        _print_table(
            "Against R's stored results", _compare_with_stored(foldrank_cells, others[others.implementation == "r"])
        )


def _print_table(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.2f}'.format, na_rep='')}")


def _append_total(cells: pd.DataFrame) -> pd.DataFrame:
    both = pd.concat([cells, cells.assign(classifier="all")], ignore_index=True)
    return both.assign(classifier=pd.Categorical(both.classifier, [*PIPELINES, "all"]))


def _compare_paired(paired: pd.DataFrame) -> pd.DataFrame:
    def summarise_cells(cells: pd.DataFrame) -> pd.Series:
        fitted = cells.dropna(subset=["accuracy", "accuracy_foldrank"])
        return pd.Series(
            {
                "cells": str(len(cells)),
                "CPU s": cells.seconds.sum(),
                "foldrank s": cells.seconds_foldrank.sum(),
                "ratio": cells.seconds.sum() / cells.seconds_foldrank.sum(),
                "peak MB": f"{cells.megabytes.max():.0f}",
                "foldrank MB": f"{cells.megabytes_foldrank.max():.0f}",
                "accuracy": fitted.accuracy.mean(),
                "foldrank accuracy": fitted.accuracy_foldrank.mean(),
            }
        )

    table = _append_total(paired).groupby(["implementation", "classifier"]).apply(summarise_cells)
    # A total over one classifier would only repeat it.
    return table[~table.duplicated()]


def _compare_with_stored(foldrank_cells: pd.DataFrame, r_here: pd.DataFrame) -> pd.DataFrame:
    """Compare with R's stored results. Their times are from another machine, so they are calibrated by `r_here`."""
    stored = pd.read_csv(REFERENCE / "r_results.csv").fillna({"size": 0}).astype({"size": int}).set_index(_CELL)
    joined = foldrank_cells.join(stored, rsuffix="_stored").assign(r_here=r_here.seconds)
    sums = joined.dropna(subset="r_here").groupby("classifier")[["r_here", "cpu_s"]].sum()
    joined["scaled"] = joined.cpu_s.mul(sums.r_here / sums.cpu_s, level="classifier")

    def summarise_cells(cells: pd.DataFrame) -> pd.Series:
        ratio = cells.cpu_s.sum() / cells.seconds.sum()
        calibration = cells.scaled.sum(skipna=False) / cells.cpu_s.sum()
        differences = (cells.accuracy - cells.accuracy_stored).abs().dropna()
        return pd.Series(
            {
                "cells": str(len(cells)),
                "stored s": cells.cpu_s.sum(),
                "foldrank s": cells.seconds.sum(),
                "ratio": ratio,
                "R here / stored": calibration,
                "calibrated ratio": ratio * calibration,
                "mean accuracy difference": differences.mean(),
                "% within 3": 100 * (differences <= 3).mean(),
            }
        )

    return _append_total(joined.reset_index()).groupby("classifier").apply(summarise_cells)
