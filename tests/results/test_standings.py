from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from foldrank.config.suites import SuiteSpec, load_suite
from foldrank.core.package_data import SUITES_DIRECTORY
from foldrank.report.conclusion import format_ordinal
from foldrank.results.standings import compute_suite_tables

PUBLISHED = pd.read_csv(SUITES_DIRECTORY / "uci121_accuracy.csv", index_col=0) / 100


def to_rows(scores):
    return (
        scores.rename_axis(index="dataset", columns="classifier").stack().reset_index(name="score").assign(status="ok")
    )


def compute_tables(measured, published=PUBLISHED, sign=1, tuned_once=None):
    """Return `standings` and `suite_checks`. `tuned_once` has the scores of the runs with the published tuning."""
    suite = load_suite(SuiteSpec(name="uci121"), SUITES_DIRECTORY)[0].model_dump()
    suite |= {"scores": "file", "replication": tuned_once is not None}
    metric = SimpleNamespace(sign=sign, name="score")
    run = SimpleNamespace(provenance={"suite": suite}, metric=metric, primary_scores=to_rows(measured))
    tables = {"published": to_rows(published).dropna().assign(source="file")}
    if tuned_once is not None:
        names = tuned_once.index + "-published"
        tables["datasets"] = pd.DataFrame(
            {"dataset": names, "audits": tuned_once.index, "fixed_split": names == names[0]}
        )
        tables["scores"] = to_rows(tuned_once.set_axis(names)).assign(size=None)
    rows = compute_suite_tables(SimpleNamespace(**vars(run), tables=SimpleNamespace(**tables)))
    return pd.DataFrame(rows["standings"]).set_index("classifier"), pd.DataFrame(rows["suite_checks"])


@pytest.mark.parametrize("seed", range(3))
def test_positions_and_intervals_match_scipy(seed):
    rng = np.random.default_rng(seed)
    published = PUBLISHED.sample(40, random_state=seed)
    mine = (published["rforest_R"].fillna(0.8) + rng.normal(-0.02, 0.03, 40)).round(3)
    standings = compute_tables(mine.to_frame("mine"))[0]
    filled = published.apply(lambda row: row.fillna(row.mean()), axis="columns")
    ranks = stats.rankdata(-np.column_stack([mine, filled]).round(10), axis=1)

    def compute_position(rows):
        means = ranks[rows].mean(axis=0)
        return 1.0 + np.sum(means[1:] < means[0])

    row, indices = standings.loc["mine"], (np.arange(40),)
    assert (row["mean_rank"], row["position"]) == (pytest.approx(ranks[:, 0].mean()), compute_position(*indices))
    reference = stats.bootstrap(indices, compute_position, n_resamples=2000, method="percentile", rng=rng)
    # Monte Carlo error: each bound lies between the reference's neighbouring percentiles.
    low, high = np.percentile(reference.bootstrap_distribution, [[1, 96], [4, 99]])
    assert (low <= row[["position_lower", "position_upper"]]).all() and (
        row[["position_lower", "position_upper"]] <= high
    ).all()
    differences = (mine - published[standings.query("published").index[0]]).dropna().round(10)
    assert row[["difference", "wins", "ties"]].tolist() == pytest.approx(
        [differences.mean(), (differences > 0).sum(), (differences == 0).sum()]
    )


def test_own_classifiers_tie_at_the_published_precision_and_do_not_displace_each_other():
    published = pd.DataFrame({"a": [0.667] * 5, "b": [0.5] * 5}, list("vwxyz"))
    measured = pd.DataFrame({"a": 2 / 3, "good": 0.9, "better": 0.95, "broken": np.nan}, published.index)
    standings = compute_tables(measured, published)[0]
    expected = {"better": 1, "good": 1, "a": 1, "a (published)": 1, "b": 2, "broken": 3}
    assert (standings["position"].to_dict(), standings.at["a", "ties"]) == (expected, 5)
    losses = compute_tables(1 - measured, 1 - published, sign=-1)[0]
    assert (losses["position"].to_dict(), losses.at["good", "mean_score"]) == (expected, pytest.approx(0.1))


def test_too_few_datasets_give_no_interval():
    standings = compute_tables(PUBLISHED[["lda_R"]].head(3).set_axis(["mine"], axis="columns"))[0]
    assert standings[["position_lower", "position_upper", "ci_lower"]].isna().all(axis=None)


def test_the_papers_figures_and_a_planted_optimism_are_recovered():
    measured = PUBLISHED[["lda_R", "svm_C"]].dropna().set_axis(["lda", "svm"], axis="columns") - 0.01
    tuned_once = measured.assign(svm=measured["svm"] + 0.004)
    tuned_once.iloc[0] = 0  # a dataset with a fixed test set
    checks = compute_tables(measured, tuned_once=tuned_once)[1].set_index("check")
    assert checks.loc["counterpart", "difference"].tolist() == pytest.approx([-0.01, -0.01])
    assert checks.loc["optimism", ["difference", "ci_lower"]].to_numpy(dtype=float) == pytest.approx(0.004)
    pair = PUBLISHED[["parRF_caret", "svm_C"]]
    first = checks.query("classifier_a == 'parRF_caret' and classifier_b == 'svm_C'")
    assert first.at["rank", "difference"] == pytest.approx(36.8 - 32.9, abs=0.1)  # the paper's mean ranks
    assert first.at["unpaired", "difference"] == pytest.approx(pair.mean().diff().abs().iloc[1])
    reference = stats.wilcoxon(pair.dropna().diff(axis="columns")["svm_C"].round(10))
    assert first.at["paired", "p_value"] == pytest.approx(reference.pvalue, abs=0.002)


def test_ordinals():
    assert " ".join(map(format_ordinal, [1, 2, 3, 4, 11, 21.0, 112, 122])) == "1st 2nd 3rd 4th 11th 21st 112th 122nd"
