"""Predictions of release 0.1. The CSV files here were written by it, and are never regenerated."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from study_helpers import StudyDirectory
from synthetic import make_blobs, make_waves

HERE = Path(__file__).parent


def compute_prediction_digests(name, directory):
    rng = np.random.default_rng(0)
    mixed = make_blobs(120, 3, classes=3, separation=0.8).assign(
        colour=rng.choice(["red", "green", "blue"], 120),
        size=rng.choice(["s", "m", "l"], 120),
        pot=rng.permutation(120) // 2,
    )
    mixed.loc[::11, "fb"] = np.nan
    fixed = make_blobs(80, 2, separation=1).assign(part=["train"] * 50 + ["test"] * 30)
    study = StudyDirectory(
        directory, mixed=mixed, fixed=fixed, tall=make_blobs(5000, 3, separation=0.5), waves=make_waves(60)
    )
    shutil.copy(HERE / f"{name}.yaml", directory / "study.yaml")
    study.run_study()
    rows = study.load_results().predictions.fillna({"size": 0})
    rows["text"] = rows["prediction"].str.cat(rows[["repeat", "fold", "row"]].astype(str), sep=" ")
    cells = rows.groupby(["dataset", "representation", "size", "classifier"])["text"]
    digests = cells.agg(lambda texts: hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12])
    return digests.rename("predictions").reset_index()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nested", "thesis"])
def test_predictions_equal_those_of_release_0_1(name, tmp_path):
    expected = pd.read_csv(HERE / f"{name}.csv", dtype={"size": "Int64", "predictions": str})
    pd.testing.assert_frame_equal(compute_prediction_digests(name, tmp_path), expected)
