import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from diagnostics import raises_error

from foldrank.cli.rank import rank_file
from foldrank.io.score_tables import parse_score_table, read_scores_file
from foldrank.metrics import METRICS
from foldrank.report.ranking import RankingReport, rank


@pytest.fixture(name="table")
def load_demsar_table():
    return pd.read_csv(Path(__file__).parents[1] / "reference" / "demsar_table6.csv")


def test_datasets_may_be_a_column_or_the_index(table):
    ranks = rank(table)
    pd.testing.assert_frame_equal(ranks, rank(table.set_index("dataset")))
    pd.testing.assert_frame_equal(ranks, rank(table.drop(columns="dataset")))
    pd.testing.assert_frame_equal(ranks, rank(table.assign(dataset=range(14))))
    assert list(ranks["classifier"]) == ["C4.5+m+cf", "C4.5+m", "C4.5+cf", "C4.5"]
    assert list(ranks["mean_rank"]) == pytest.approx([1.9286, 2, 2.9286, 3.1429], abs=5e-5)


def test_the_analysis_is_strict_json_even_with_failures(table):
    analysis = rank(table.assign(broken="failed"), control="C4.5").attrs
    assert json.loads(json.dumps(analysis, allow_nan=False)) == analysis
    assert analysis["against_control"]["broken"]["p"] is None


def test_the_margin_follows_the_scale(table):
    scores = table.set_index("dataset")
    assert rank(scores * 100).attrs["practical"] == rank(scores).attrs["practical"] != {}
    assert rank(scores * 5000).attrs["practical"] == {}
    assert rank(scores * 5000, margin=50).attrs["practical"] == rank(scores).attrs["practical"]


def test_lower_can_be_better(table):
    errors = 1 - table.set_index("dataset")
    assert list(rank(errors, lower_is_better=True)["mean_rank"]) == list(rank(table)["mean_rank"])


@pytest.mark.parametrize(
    ("corrupt_table", "expected"),
    [
        (lambda table: table.iloc[:0], ["no-scores"]),
        (lambda table: table.iloc[:, :2], ["too-few-classifiers", 1]),
        (lambda table: pd.concat([table, table.iloc[:1]]), ["duplicate-dataset", "adult (sample)"]),
        (lambda table: table.rename(columns={"C4.5+m": "C4.5"}), ["duplicate-columns", "C4.5"]),
        (
            lambda table: table.astype(object).replace(0.599, "0.5.9"),
            ["invalid-score", "C4.5", "breast cancer", "0.5.9"],
        ),
        (lambda table: table.iloc[:, 1:].astype(object).replace(0.599, "0.5.9"), ["invalid-score", "0.5.9"]),
        (lambda table: table.replace(0.599, np.inf), ["invalid-score"]),
        (lambda table: table.set_index("dataset") * np.nan, ["no-scores"]),
        (lambda table: table.to_numpy(), ["invalid-type"]),
    ],
)
def test_an_invalid_table_raises(table, corrupt_table, expected):
    with raises_error(*expected):
        rank(corrupt_table(table))


def test_an_unknown_control_gets_a_suggestion(table):
    with raises_error("unknown-control", "c45", key="control") as caught:
        rank(table, control="c45")
    assert "'C4.5'?" in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize("datasets", [1, 14])
def test_the_command_writes_what_the_function_returns(table, tmp_path, datasets, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = table.head(datasets)
    table.to_csv(tmp_path / "scores.csv", index=False)
    assert rank_file(tmp_path / "scores.csv")[0] == rank(table).attrs["verdict"]
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "results" / "ranks.parquet"), rank(table))
    comparisons = pd.read_parquet(tmp_path / "results" / "comparisons.parquet")
    assert list(comparisons["difference"]) == [pair["difference"] for pair in rank(table).attrs["pairs"]]
    assert "C4.5+m+cf ranks first" in (tmp_path / "reports" / "report.html").read_text(encoding="utf-8")


def test_a_missing_score_is_not_a_failure(table):
    def rank_with_first_five(mark):
        return rank(table.assign(best=[mark] * 5 + [1.0] * 9))

    missing, failures = rank_with_first_five(np.nan), rank_with_first_five("failed")
    pd.testing.assert_frame_equal(missing, rank(table.iloc[5:].assign(best=1.0)))
    assert "the 9 of 14 datasets that all have in common: best was not run on 5." in missing.attrs["verdict"]
    assert failures.set_index("classifier").loc["best", ["failures", "datasets"]].tolist() == [5, 14]


def test_a_method_with_nothing_in_common_is_left_out_and_named(table):
    ranks = rank(table.assign(absent=np.nan, once=[0.5] + [np.nan] * 13))
    pd.testing.assert_frame_equal(ranks, rank(table))
    assert "absent and once" in ranks.attrs["notes"][0]


def test_a_long_table_ranks_as_the_wide_one(table):
    long = table.melt("dataset", var_name="alg_name", value_name="Accuracy__test").assign(time=1.0)
    repeated = pd.concat(
        [long.assign(fold=index, Accuracy__test=long["Accuracy__test"] + 0.02 * index - 0.01) for index in (0, 1)]
    )
    unnamed = long.iloc[:, :3].set_axis(list("abc"), axis="columns")
    for layout in (long, long.iloc[:, ::-1], repeated.reset_index(drop=True), repeated, unnamed):
        pd.testing.assert_frame_equal(rank(layout), rank(table))
    assert set(rank(long, score="time")["mean_rank"]) == {2.5}
    with raises_error("ambiguous-score-column", "f1", "time"):
        rank(long.rename(columns={"Accuracy__test": "f1"}))
    with raises_error("duplicate-score", "C4.5", "adult (sample)"):
        rank(repeated.drop(columns="fold"))


def test_summary_rows_and_columns_are_ignored(table, tmp_path):
    scores = table.set_index("dataset")
    scores = pd.concat([scores, scores.mean().to_frame("Mean").T]).assign(Average=0.8)
    sheet = scores.assign(dataset=scores.index)
    sheet.insert(0, "", "")
    sheet.to_csv(tmp_path / "scores.csv", index=False)
    report = RankingReport(
        parse_score_table(read_scores_file(tmp_path / "scores.csv")[0], file_stem="scores", metric_names=METRICS)
    )
    pd.testing.assert_frame_equal(report.ranking.ranks.reset_index().iloc[:, :7], rank(table))
    assert report.notes == ["Left out, as summaries of the rest: Average and Mean."]
