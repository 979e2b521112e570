"""Sections that need real fits rather than synthetic predictions."""

import numpy as np
import pandas as pd
import pytest

import foldrank

FAST_OPTIONS = {"folds": 3, "tuning": {"splits": 2}, "cores": 1}
RNG = np.random.default_rng(0)
CLASSES = np.arange(60) % 2


def list_figure_names(directory):
    return {path.stem.removeprefix("data-") for path in directory.glob("reports/figures/*.svg")}


@pytest.mark.slow
def test_curves_get_their_figures_and_size_tables(tmp_path):
    X = np.sin(np.linspace(0, 3, 20) + CLASSES[:, None]) + RNG.normal(0, 0.8, (60, 20))
    curves = {"derivatives": [0, 1], "bases": {"bspline": [4, 6]}}
    foldrank.compare(X, CLASSES, ["lda", "dd"], curves=curves, output=tmp_path, **FAST_OPTIONS)
    assert list_figure_names(tmp_path) >= {
        "accuracy-by-b-splines",
        "sample-curves",
        "first-derivatives",
        "fit-by-bspline",
        "dd-plot",
    }
    scores = foldrank.load_results(tmp_path / "results").scores.dropna(subset="size")
    table = pd.read_csv(tmp_path / "reports/tables/data-accuracy-by-b-splines.csv")
    assert list(table["Size"]) == list(scores["size"])
    assert list(table["lda"]) == pytest.approx(list(100 * scores["accuracy"]))


@pytest.mark.slow
def test_two_features_get_a_boundary_and_selection_its_stability(tmp_path):
    X = pd.DataFrame(RNG.normal(size=(60, 2)) + np.outer(CLASSES, [0, 9]), columns=["noise", "$ignal$"])
    pipeline = {"name": "top", "estimator": "lda", "steps": [{"select": "mi", "k": [1, 2]}]}
    foldrank.compare(X, CLASSES, ["lda", pipeline], output=tmp_path, **FAST_OPTIONS)
    assert list_figure_names(tmp_path) >= {"boundary-lda", "accuracy-by-selected-features"}
    stability = pd.read_csv(tmp_path / "reports/tables/data-selection.csv").iloc[0]
    assert '<section id="mutual-information">' in (tmp_path / "reports/report.html").read_text(encoding="utf-8")
    assert list(stability[["Stability", "Most selected (folds)"]]) == [1, "$ignal$ (3)"]
