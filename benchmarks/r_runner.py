"""Measure the R reference, thesis.R."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from cells import ROOT, FeatureTable
from processes import run_on_one_thread

_R_NAMES = {"logistic": "RL", "fpca": "pc"}
# The seed that drew the splits in tests/reference/r_splits, which every other implementation reads.
_SEED = "1"


def measure_cells(classifier: str, tables: Sequence[FeatureTable], rscript: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as temporary_name:
        directory = Path(temporary_name)
        for name in {table.dataset for table in tables}:
            _load_labelled_table(name).to_csv(directory / f"{name}.csv", index=False)
        memory = [
            run_on_one_thread(
                [rscript, str(ROOT / "benchmarks/thesis.R"), *_format_arguments(classifier, table), _SEED],
                {"DATA_DIR": temporary_name, "OUT_DIR": temporary_name},
            )
            for table in tables
        ]
        results = pd.read_csv(directory / "results.csv")
    return pd.DataFrame(tables).assign(seconds=results.cpu_s, accuracy=results.accuracy, megabytes=memory)


def _format_arguments(classifier: str, table: FeatureTable) -> list[str]:
    basis = [_R_NAMES.get(table.representation, table.representation), str(table.size)] if table.size else []
    return [table.dataset, _R_NAMES.get(classifier, classifier.upper()), *basis]


def _load_labelled_table(name: str) -> pd.DataFrame:
    table = pd.read_csv(ROOT / f"data/bundled/{name}.csv", dtype=str, keep_default_na=False)
    if name == "abalone":
        table["class"] = pd.cut(table.rings.astype(int), [0, 8, 10, 99], labels=["1-8", "9-10", "11+"])
    if name == "tecator":
        table["class"] = (table.fat.astype(float) > 22).map({False: "low", True: "high"})
    return table
