"""Data for the figures that describe a dataset."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from foldrank.analyses.description import describe_dataset
from foldrank.datasets.dataset import CurveBlock, Dataset, Features


def describe_matrix(X, y, *, derivatives=(0,), bases=None, dd_plot=False, grid_points=None, levels=()):
    """Describe `X`: a table, or with `grid_points` one channel or a dict of channels."""
    if grid_points is None:
        features = Features(pd.DataFrame(X).add_prefix("x").astype(dict.fromkeys(levels, "category")))
    else:
        channels = X if isinstance(X, dict) else {"value": X}
        blocks = {
            name: CurveBlock(values, grid_points, [f"{name} {t}" for t in grid_points])
            for name, values in channels.items()
        }
        features = Features(pd.DataFrame(index=range(len(y))), blocks)
    dataset = Dataset("test", features, y.astype(int), ["a", "b"], np.arange(len(y)))
    description = describe_dataset(dataset, derivatives=list(derivatives), bases=bases or {}, dd_plot=dd_plot, seed=1)
    return json.loads(json.dumps(description, allow_nan=False))


def make_noise(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def test_xor_pair_is_found_among_noise():
    X = make_noise(1300, 30)
    profile = describe_matrix(X, (X[:, 7] > 0) != (X[:, 21] > 0))["information"]
    best = profile["synergies"][0]
    assert set(best["features"]) == {"x7", "x21"}
    assert best["bits"] > 0.85
    assert max(profile["relevance"]) < 0.02
    assert {"x7", "x21"} <= set(profile["features"])


def test_parity_of_three_is_the_best_triple():
    X = (make_noise(800, 6) > 0).astype(float)
    synergies = describe_matrix(X, X[:, [0, 2, 5]].sum(axis=1) % 2)["information"]["synergies"]
    assert set(max(synergies, key=lambda item: item["bits"])["features"]) == {"x0", "x2", "x5"}


def test_duplicate_feature_is_fully_redundant():
    X = make_noise(300, 3)[:, [0, 0, 1, 2]]
    profile = describe_matrix(X, X[:, 0] > 0)["information"]
    assert profile["features"][:2] == ["x0", "x1"]
    assert profile["interactions"][0][1] == pytest.approx(-profile["relevance"][0], abs=1e-4)


def test_missing_values_and_categories_carry_information():
    y = np.arange(400) % 2
    X = np.column_stack([np.where(y, np.nan, 1.0), np.arange(400) % 10, np.full(400, np.nan)])
    profile = describe_matrix(X, y, levels=["x1"])["information"]
    assert profile["relevance"] == pytest.approx([1, 1, 0], abs=0.03)


def test_subsampling_is_reported():
    X = make_noise(6000, 60)
    notes = describe_matrix(X, X[:, 59] > 0)["information"]["shortcuts"]
    assert [re.findall(r"\d[\d,]+", note) for note in notes] == [["5,000", "6,000"], ["50", "60", "12"]]


def test_only_two_features_give_a_scatter_plot():
    X = make_noise(20, 2)
    X[3, 0] = np.nan
    assert describe_matrix(X, X[:, 1] > 0)["points"]["x"] == pytest.approx(np.delete(X[:, 0], 3), abs=1e-4)
    assert list(describe_matrix(X[:, 1:], X[:, 1] > 0)) == ["information", "feature_summary"]


def test_curves_have_samples_approximations_and_depths():
    grid, y = np.linspace(0, 1, 40), np.arange(60) % 2
    X = grid**2 + 5 * y[:, None] + make_noise(60, 1) / 10
    options = {"derivatives": [0, 1], "bases": {"bspline": [4, 500], "raw": []}, "dd_plot": True}
    description = describe_matrix(X, y, grid_points=grid, **options)
    assert description == describe_matrix(X, y, grid_points=grid, **options)

    assert description["samples"]["labels"] == ["a"] * 5 + ["b"] * 5
    assert description["samples"]["derivatives"]["1"][0] == pytest.approx(2 * grid, abs=1e-3)
    fits = description["approximations"]
    assert fits["bases"] == {"bspline": {"4": pytest.approx(fits["curve"], abs=1e-3)}}
    depths = description["depths"]
    assert list(np.where(np.greater(depths["x"], depths["y"]), "a", "b")) == depths["labels"]


def test_channels_of_unequal_lengths():
    grid, y = np.arange(30.0), np.arange(8) % 2
    increasing = np.where(grid < np.array([30, 1, 2, 20, 25, 20, 12, 30])[:, None], grid + y[:, None], np.nan)
    options = {"derivatives": [1], "bases": {"bspline": [4]}, "dd_plot": True}
    description = describe_matrix({"up": increasing, "down": -increasing}, y, grid_points=grid, **options)
    up, (down,) = description["samples"], description["other_channels"]
    assert (up["channel"], down["channel"]) == ("up", "down")
    assert [len(curve) for curve in up["derivatives"]["0"]] == [30, 2, 25, 12, 1, 20, 20, 30]
    assert down["derivatives"]["1"][3] == pytest.approx([-1] * 12, abs=1e-3)
    assert description["means"]["up"]["classes"] == {"a": list(grid[:25]), "b": list(grid[:20] + 1)}
