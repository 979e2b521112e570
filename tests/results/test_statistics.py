"""The stored statistics agree with the stored scores and predictions, and with SciPy."""

import numpy as np
import pandas as pd
import pytest
from report.synthetic_results import write_synthetic_results
from scipy import stats

import foldrank
from foldrank.results.run import RunResults

DATASETS = [f"set{index}" for index in range(8)]


@pytest.fixture(name="results", scope="module")
def create_results(tmp_path_factory):
    """`partial` is skipped on the first dataset, so that there is a supplementary ranking."""
    directory = write_synthetic_results(
        tmp_path_factory.mktemp("results"),
        DATASETS,
        ["a", "b", "c", "partial"],
        status=lambda *key: "skipped" if key == ("set0", "partial") else "ok",
        control="b",
    )
    return foldrank.load_results(directory)


def get_score_matrix(results):
    return results.scores.pivot(index="dataset", columns="classifier", values="accuracy")[["a", "b", "c"]]


def test_comparisons_has_one_row_for_each_dataset_and_pair(results):
    comparisons = results.comparisons
    assert comparisons.groupby("dataset", dropna=False).size().tolist() == [3, *[6] * 7, 3]
    assert not comparisons.duplicated(["dataset", "classifier_a", "classifier_b"]).any()
    assert set(results.supplementary_comparisons["scope"]) == {"main", "all_classifiers", "dataset"}
    for table in (comparisons, results.supplementary_comparisons):
        assert table.eval("p_value <= p_adjusted").all()


def test_comparisons_across_datasets_match_scipy(results):
    scores = get_score_matrix(results)
    for row in results.comparisons[results.comparisons["dataset"].isna()].itertuples():
        differences = (scores[row.classifier_a] - scores[row.classifier_b]).round(12)
        expected = stats.wilcoxon(differences[differences != 0], method=stats.PermutationMethod()).pvalue
        assert (row.test, row.difference, row.p_value) == (
            "wilcoxon",
            pytest.approx(differences.mean()),
            pytest.approx(expected),
        )
    assert results.rankings["friedman"][0]["chi2"] == pytest.approx(stats.friedmanchisquare(*scores.to_numpy().T)[0])


def test_rank_gives_the_same_statistics_as_a_study(results):
    ranks, ranking = foldrank.rank(get_score_matrix(results), control="b"), RunResults(results).ranking
    pd.testing.assert_frame_equal(ranks, results.ranks)
    assert ranks.attrs["friedman"] == ranking.friedman
    assert [pair["p_holm"] for pair in ranks.attrs["pairs"]] == list(ranking.all_pairs["p_adjusted"])
    assert [[*row.values()] for row in ranks.attrs["practical"].values()] == ranking.posteriors.to_numpy().tolist()


def test_every_scored_cell_has_an_interval(results):
    scores = results.scores
    assert list(scores.eval("ci_lower < accuracy <= ci_upper")) == list(scores["status"] == "ok")


def test_could_be_best_follows_from_the_stored_p_values(results):
    for dataset, pairs in results.comparisons.fillna({"dataset": ""}).groupby("dataset"):
        rows = results.scores.query("dataset == @dataset and status == 'ok'") if dataset else results.ranks
        beaten = pairs[pairs["p_value"] / 2 <= 0.05 / (len(rows) - 1)]
        expected = set(beaten["classifier_b"].where(beaten["sign"] > 0, beaten["classifier_a"]))
        assert set(rows.loc[~rows["could_be_best"], "classifier"]) == expected
    assert set(results.scores["could_be_best"].dropna()) == {True, False}
    assert list(results.scores["could_be_best"].isna()) == list(results.scores["status"] == "skipped")


def test_a_skipped_classifier_has_no_rank_within_its_dataset(results):
    rows = results.dataset_ranks.query("dataset == 'set0'")
    np.testing.assert_array_equal(rows["rank"], rows["score"].rank(ascending=False))
