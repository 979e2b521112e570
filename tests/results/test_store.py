"""Stored results must open in every later release, so the directories `format-*` are never regenerated."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from diagnostics import raises_error
from report.synthetic_results import render_without_images, write_synthetic_results
from sklearn import metrics

from foldrank import load_results
from foldrank.results.schema import CELL_KEYS, FORMAT_VERSION
from foldrank.results.tables import SCHEMAS, to_frame

FORMAT_1 = Path(__file__).parent / "format-1"
FORMAT_2 = Path(__file__).parent / "format-2"


@pytest.mark.parametrize("directory", [FORMAT_1, FORMAT_2], ids=["format-1", "format-2"])
def test_migration_keeps_every_stored_value(directory):
    results = load_results(directory)
    for name, schema in SCHEMAS.items():
        assert list(getattr(results, name).columns)[: len(schema)] == schema.names
    for path in directory.glob("*.parquet"):
        stored, opened = to_frame(pq.read_table(path)), getattr(results, path.stem)
        kept = {name: f"pooled_{name}" for name in stored if f"pooled_{name}" in opened}
        stored = stored.rename(columns=kept | ({"baseline": "majority_accuracy"} if directory == FORMAT_1 else {}))
        pd.testing.assert_frame_equal(opened[stored.columns], stored)


def test_format_1_gets_each_folds_metrics_from_its_predictions():
    results = load_results(FORMAT_1)
    for keys, rows in results.predictions.groupby([*CELL_KEYS, "fold"], dropna=False):
        fold = results.folds.set_index([*CELL_KEYS, "fold"]).sort_index().loc[keys]
        last = results.datasets.set_index("dataset").loc[keys[0], "class_labels"][1]
        auc = metrics.roc_auc_score(rows["truth"] == last, [scores[1] for scores in rows["scores"]])
        mcc = metrics.matthews_corrcoef(rows["truth"], rows["prediction"])
        assert [fold["auc"], fold["mcc"]] == pytest.approx([auc, mcc])
    means = results.folds.groupby(CELL_KEYS, dropna=False, sort=False)["auc"].mean()
    assert list(results.scores["auc"].dropna()) == pytest.approx(list(means))


def test_format_2_gets_statistics_and_notes():
    results = load_results(FORMAT_2)
    assert results.provenance["migrated_from"] == 2
    assert results.scores.query("status == 'ok'").eval("ci_lower < accuracy <= ci_upper").all()
    assert results.comparisons.groupby("dataset", dropna=False).size().tolist() == [3, 3, 3]
    assert set(results.supplementary_comparisons["classifier_a"]) == {"lda"}
    assert set(results.site_scores["name"]) == {"north", "south", "east"}
    assert list(results.notes["message"]) == list(results.datasets["notes"].explode().dropna()) != []


@pytest.mark.slow
def test_format_2_renders(tmp_path):
    render_without_images(FORMAT_2, tmp_path)
    leaderboard = pd.read_csv(tmp_path / "tables/leaderboard.csv").dropna(subset="Mean rank")
    assert list(leaderboard["Mean rank"]) == list(pd.read_parquet(FORMAT_2 / "ranks.parquet")["mean_rank"])
    assert {"table-by-site", "curves-sample-curves", "curves-roc"} <= {path.stem for path in tmp_path.glob("figures/*")}


@pytest.mark.slow
def test_format_1_renders(tmp_path):
    render_without_images(FORMAT_1, tmp_path)
    assert re.search(
        r"top \(k nearest neighbours, Euclidean\)[^.]* mi [^.]*was tuned", (tmp_path / "methods.txt").read_text()
    )


def test_every_file_carries_its_format(tmp_path):
    write_synthetic_results(tmp_path, ["one"], ["a"])
    assert {path.stem for path in tmp_path.glob("*.parquet")} == set(SCHEMAS)
    for directory, version in ((FORMAT_1, b"1"), (FORMAT_2, b"2"), (tmp_path, b"3")):
        assert {pq.read_schema(path).metadata[b"foldrank.format"] for path in directory.glob("*.parquet")} == {version}
        assert json.loads((directory / "provenance.json").read_text())["format"] == int(version)


def test_only_the_tables_in_the_provenance_are_read(tmp_path):
    write_synthetic_results(tmp_path, ["one"], ["a"])
    (tmp_path / "replication.parquet").write_text("not Parquet")
    assert load_results(tmp_path).replication is None
    (tmp_path / "folds.parquet").unlink()
    with raises_error("missing-result-table", "folds.parquet"):
        load_results(tmp_path)


def test_a_newer_format_raises(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    (tmp_path / "provenance.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with raises_error("unsupported-results-format", FORMAT_VERSION + 1):
        load_results(tmp_path)
