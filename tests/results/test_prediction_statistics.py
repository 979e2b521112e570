"""Calibration, net benefit, subgroups, counts by site, misclassified rows and the means of a sweep."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.synthetic_results import (
    make_cell,
    make_evaluated_dataset,
    make_splits,
    store_results,
    write_synthetic_results,
)
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from foldrank import load_results
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.report.warnings import collect_model_warnings
from foldrank.results.run import RunResults
from foldrank.results.statistics import compute_statistics
from foldrank.results.tables import to_frame
from foldrank.stats.calibration import estimate_calibration

RNG = np.random.default_rng(3)
X = RNG.normal(size=300)
Y = (RNG.random(300) < expit(X - 0.5)).astype(int)
OVERCONFIDENT, CALIBRATED = expit(2.5 * X - 1.5), expit(X - 0.5)
FOLDS, SITES = make_splits(300, 3), make_splits(300, 3, "leave-out", [*"ABC"])
COUNT_COLUMNS = ["true_negatives", "false_positives", "false_negatives", "true_positives"]


def make_probability_cell(name, probabilities, splits=FOLDS, **fold):
    scores = np.column_stack([1 - probabilities, probabilities])
    predictions = [scores[split.test] for split in splits.outer]
    return make_cell(name, [Predictions(item.argmax(1), item, ScoreType.PROBABILITY) for item in predictions], **fold)


def collect_results(directory, probabilities=OVERCONFIDENT, splits=FOLDS, metric="accuracy", **dataset):
    cells = [make_probability_cell("model", probabilities, splits, threshold=0.5)]
    return load_results(store_results(directory, [make_evaluated_dataset("one", Y, splits, cells, **dataset)], metric))


# From statsmodels 0.15: GLM(...).fit(cov_type="cluster", use_correction=False), binomial on the logit, binomial with
# the logit as an offset, and Poisson with the log-probability as an offset. Each is followed by its interval.
BY_ROW = [0.345497, 0.237391, 0.453604, 0.92703, 0.501355, 1.352704, 1.359798, 1.186193, 1.558812]
BY_GROUP = [0.345497, 0.235667, 0.455328, 0.92703, 0.519331, 1.334728, 1.359798, 1.190547, 1.553111]


@pytest.mark.parametrize(("groups", "repeats", "expected"), [(None, 2, BY_ROW), (np.arange(300) // 3, 1, BY_GROUP)])
def test_calibration_equals_statsmodels(tmp_path, groups, repeats, expected):
    outer = [replace(split, repeat=repeat) for repeat in range(repeats) for split in FOLDS.outer]
    results = collect_results(tmp_path, splits=replace(FOLDS, outer=outer), fold_groups=groups)
    assert list(results.calibration.loc[0, "slope":"observed_expected_upper"]) == pytest.approx(expected, abs=2e-6)


def test_calibration_slope_is_undefined_without_overlap():
    for probabilities in (0.1 + 0.8 * Y, np.full(300, 0.3), Y.astype(float)):
        estimates = estimate_calibration(Y == 1, probabilities, np.arange(300))
        assert np.isnan(estimates["slope"]).all()
        assert estimates["observed_expected"][0] == pytest.approx(Y.mean() / probabilities.mean())


def test_net_benefit_equals_dcurves(tmp_path):
    curves = collect_results(tmp_path).binary_curves.set_index("curve")
    # From dcurves 1.1.7, at the thresholds 0.05, 0.2, 0.5 and 0.8.
    expected = {"net_benefit": [0.360351, 0.225833, 0.096667, 0.013333], "treat_all": [0.410526, 0.3, -0.12, -1.8]}
    for name, values in expected.items():
        assert np.interp([0.05, 0.2, 0.5, 0.8], *curves.loc[name, ["x", "y"]]) == pytest.approx(values, abs=1e-6)


def test_only_a_miscalibrated_classifier_gets_a_warning(tmp_path):
    assert list(collect_model_warnings(RunResults(collect_results(tmp_path, CALIBRATED)))) == []
    (warning,) = collect_model_warnings(RunResults(collect_results(tmp_path)))
    assert "0.35" in warning and "1.36" in warning


def test_counts_by_site_equal_scikit_learn_and_reveal_a_missed_target(tmp_path):
    results = collect_results(tmp_path, CALIBRATED, SITES, threshold={"sensitivity": 0.9})
    for split, (_, row) in zip(SITES.outer, results.site_scores.iterrows(), strict=True):
        pair = Y[split.test], CALIBRATED[split.test] > 0.5
        assert list(row[COUNT_COLUMNS]) == list(metrics.confusion_matrix(*pair).ravel())
        assert list(row[["specificity", "sensitivity"]]) == pytest.approx(metrics.recall_score(*pair, average=None))
    (warning,) = collect_model_warnings(RunResults(results))
    assert f"{metrics.recall_score(Y, CALIBRATED > 0.5):.1%}" in warning and "3 of 3" in warning
    results = collect_results(tmp_path, CALIBRATED, SITES, threshold={"sensitivity": 0.1})
    assert list(collect_model_warnings(RunResults(results))) == []


@pytest.mark.parametrize("metric", ["balanced_accuracy", "auc"])
def test_subgroup_scores_equal_scikit_learn(tmp_path, metric):
    codes = np.random.default_rng(0).integers(-1, 2, 300)
    results = collect_results(tmp_path, metric=metric, subgroups={"sex": pd.Categorical.from_codes(codes, [*"fm"])})
    assert list(results.subgroups["value"].fillna("missing")) == ["f", "m", "missing"]
    for code, row in zip([0, 1, -1], results.subgroups.itertuples(), strict=True):
        mask = codes == code
        expected = metrics.balanced_accuracy_score(Y[mask], OVERCONFIDENT[mask] > 0.5)
        if metric == "auc":  # the scores of different folds are never pooled
            folds = [split.test[mask[split.test]] for split in FOLDS.outer]
            by_fold = [metrics.roc_auc_score(Y[rows], OVERCONFIDENT[rows]) for rows in folds]
            expected = np.average(by_fold, weights=[*map(len, folds)])
        assert (row.score, row.rows, row.true_positives + row.false_negatives) == pytest.approx(
            (expected, mask.sum(), Y[mask].sum())
        )
        assert row.ci_lower < row.score < row.ci_upper


def test_subgroup_interval_on_a_test_set_is_wilsons(tmp_path):
    bands = pd.Categorical.from_codes((np.arange(300) < 70).astype(int), ["old", "young"])
    results = collect_results(tmp_path, splits=make_splits(300, 1), subgroups={"age": bands})
    expected = binomtest(int(np.sum((OVERCONFIDENT[:70] > 0.5) == Y[:70])), 70).proportion_ci(method="wilson")
    assert list(results.subgroups.loc[1, ["ci_lower", "ci_upper"]]) == pytest.approx(expected)


def test_misclassified_rows_and_fold_deviations_equal_pandas(tmp_path):
    rng = np.random.default_rng(0)
    cells = [make_probability_cell(name, expit(X - 0.5 + rng.normal(size=300))) for name in "abcde"]
    results = load_results(store_results(tmp_path, [make_evaluated_dataset("one", Y, FOLDS, cells)]))
    is_wrong = results.predictions.eval("truth != prediction")
    rates = is_wrong.groupby(results.predictions["row"]).mean()
    assert results.misclassified.set_index("row")["error_rate"].to_dict() == rates[rates >= 0.8].to_dict()
    assert results.misclassified["error_rate"].is_monotonic_decreasing
    by_fold = is_wrong.groupby([results.predictions["classifier"], results.predictions["fold"]]).mean().unstack()
    assert list(results.scores["deviation"]) == pytest.approx(list(by_fold.std(axis=1)))


def test_sweep_means_cover_only_datasets_with_every_value(tmp_path):
    def make_swept_dataset(name, scores):
        keys = {"dataset": name, "classifier": "model", "parameter": "k"}
        rows = [keys | {"value": value, "score": score} for value, score in scores.items()]
        return make_evaluated_dataset(
            name, Y, FOLDS, [make_probability_cell("model", CALIBRATED)], analyses={"sweep": rows}
        )

    scores = {"a": {"5": 0.6, "10": 0.8}, "b": {"5": 0.7, "10": 1.0}, "c": {"10": 0.1}}
    results = load_results(store_results(tmp_path, [make_swept_dataset(*item) for item in scores.items()]))
    assert results.sweep_means.set_index("value")["score"].to_dict() == pytest.approx({"5": 0.65, "10": 0.9})
    assert set(results.sweep_means["datasets"]) == {2} and list(results.ranks["classifier"]) == ["model"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")  # pytest's process has threads
def test_statistics_do_not_depend_on_the_number_of_processes(tmp_path):
    results = load_results(write_synthetic_results(tmp_path, [*"abcd"], ["first", "second"], folds=2))
    statistics, _ = compute_statistics(results, cores=2)
    for name in ("leaderboards", "comparisons", "calibration", "confusion"):
        pd.testing.assert_frame_equal(to_frame(statistics[name]), getattr(results, name))
