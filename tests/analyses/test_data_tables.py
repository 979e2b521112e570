"""The tables `feature_summary` and `outliers`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from study_helpers import ROOT
from synthetic import make_blobs, make_dataset, make_waves

from foldrank.analyses.data_tables import find_outlying_curves, summarise_features
from foldrank.stats.outliers import compute_outlier_distances


def test_feature_summary_equals_pandas():
    rng = np.random.default_rng(0)
    frame = make_blobs(90, 1).assign(colour=rng.choice([*"xyz"], 90), site=rng.choice([*"PQ"], 90))
    frame.loc[:6, "fa"], frame.loc[5:8, "colour"] = np.nan, None
    summary = pd.DataFrame(summarise_features(make_dataset(frame, target="kind", leave_out="site")))
    for grouping, key in {"all": np.zeros(90), "class": "kind", "site": "site"}.items():
        groups, rows = frame.groupby(key), summary[summary["grouping"] == grouping]
        numbers, categories = rows[rows["feature"] == "fa"], rows[rows["feature"] == "colour"]
        np.testing.assert_allclose(numbers[["q1", "median", "q3"]], groups["fa"].describe()[["25%", "50%", "75%"]])
        assert list(numbers["missing"]) == list(groups.size() - groups["fa"].count())
        assert list(categories["count"]) == list(groups["colour"].value_counts().sort_index())
        assert list(categories["missing"][::3]) == list(groups.size() - groups["colour"].count())


def test_distances_equal_those_from_scikit_learn():
    frame = make_waves(60)
    rows = pd.DataFrame(find_outlying_curves(make_dataset(frame, curves={})))
    X = frame.iloc[:, :-1].to_numpy()
    X = X / np.sqrt(X.var(axis=0).sum())
    pca = PCA(count := rows["components"][0]).fit(X)
    np.testing.assert_allclose(rows["t2"], (pca.transform(X) ** 2 / pca.explained_variance_).sum(axis=1))
    np.testing.assert_allclose(rows["q"], ((X - pca.inverse_transform(pca.transform(X))) ** 2).sum(axis=1))
    assert rows["t2_limit"][0] == pytest.approx(59**2 / 60 * stats.beta.isf(0.01 / 60, count / 2, (59 - count) / 2))
    residual = PCA().fit(X).explained_variance_[count:]
    scale = (residual**2).sum() / residual.sum()
    assert rows["q_limit"][0] == pytest.approx(stats.chi2.isf(0.01 / 60, residual.sum() / scale, scale=scale))


def test_normal_data_rarely_exceed_a_limit():
    rng = np.random.default_rng(0)
    results = [compute_outlier_distances(rng.normal(size=(50, 20)).cumsum(axis=1)) for _ in range(300)]
    assert np.mean([any(max(item[name]) > item[f"{name}_limit"] for name in ("t2", "q")) for item in results]) < 0.04


@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_a_spectrum_of_flat_noise_is_the_most_extreme(noise):
    frame = pd.read_csv(ROOT / "data/bundled/tecator.csv")
    frame.loc[17, [name for name in frame if name[0].isdigit()]] = np.random.default_rng(0).normal(3.2, noise, 100)
    keys = {"target": "fat", "bands": {"cuts": [20], "labels": ["lean", "fat"]}, "curves": {}, "guards": False}
    first = max(find_outlying_curves(make_dataset(frame, **keys)), key=lambda row: row["excess"])
    assert first["row"] == 17 and first["excess"] > 2
