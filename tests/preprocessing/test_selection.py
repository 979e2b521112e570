"""Selectors, on known orders and against their definitions."""

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import load_iris

from foldrank.information import mutual_information as mi
from foldrank.preprocessing import selection

DEFINITIONS = {
    selection.MutualInformation: lambda x, selected, y: mi(x, y),
    selection.MIFS: lambda x, selected, y: mi(x, y) - 0.7 * sum(mi(x, s) for s in selected),
    selection.MRMR: lambda x, selected, y: mi(x, y) - np.mean([mi(x, s) for s in selected]),
    selection.JMI: lambda x, selected, y: sum(mi(np.column_stack([x, s]), y) for s in selected),
    selection.CMIM: lambda x, selected, y: min(mi(x, y, given=s) for s in selected),
    selection.ConditionalInformation: lambda x, selected, y: mi(x, y, given=selected.T),
}


@pytest.mark.parametrize(
    ("selector", "order", "scores"),
    [
        (selection.MutualInformation, [3, 2, 0, 1], [1.411978, 1.351028, 0.724357, 0.435550]),
        (selection.MIFS, [3, 2, 1, 0], [1.411978, 0.259604, -0.610938, -1.380533]),
        (selection.TwoStage, [3, 2, 1, 0], [1.411978, 0.259604, -0.610938, -1.380533]),
        (selection.MRMR, [3, 2, 1, 0], [1.411978]),
        (selection.JMI, [3, 0, 2, 1], [1.411978]),
        (selection.CMIM, [3, 0, 2, 1], [1.411978, 0.080391]),
        (selection.ConditionalInformation, [3, 0, 1, 2], [1.411978, 0.080391, 0.055195, 0.024064]),
    ],
)
def test_iris(selector, order, scores):
    X, y = load_iris(return_X_y=True)
    model = selector(4, binning="width", bins=10).fit(X, y)
    assert model.ranking_.tolist() == order
    assert model.scores_[: len(scores)] == approx(scores, abs=5e-7)
    assert (model.transform(X) == X[:, order]).all()


@pytest.mark.parametrize("selector", DEFINITIONS)
@pytest.mark.parametrize("seed", range(2))
def test_each_selection_maximises_criterion(selector, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 3, size=(200, 8)), rng.integers(0, 3, size=200)
    ranking = selector(4, binning="width", bins=3).fit(X, y).ranking_
    for count in range(1, 4):
        remaining = np.setdiff1d(range(8), ranking[:count])
        scores = [DEFINITIONS[selector](X[:, j], X.T[ranking[:count]], y) for j in remaining]
        assert ranking[count] == remaining[np.argmax(scores)]


def test_ties_go_to_the_lowest_index():
    y = np.arange(20) % 2
    assert selection.MRMR(2).fit(np.column_stack([0 * y, 1 - y, y]), y).ranking_.tolist() == [1, 0]


def test_conditional_selection_restarts_at_zero_information():
    y = np.arange(20) % 2
    X = np.column_stack([0 * y, y, 0 * y, np.where(np.arange(20) < 3, 0, y)])
    assert selection.ConditionalInformation(2).fit(X, y).ranking_.tolist() == [1, 3]


@pytest.mark.parametrize("screen", ["binned", "ksg"])
def test_two_stage_exhausts_its_shortlist_first(screen):
    X, y = load_iris(return_X_y=True)
    ranking = selection.TwoStage(4, shortlist=2, screen=screen).fit(X, y).ranking_
    assert (set(ranking[:2]), ranking[2:].tolist()) == ({2, 3}, [0, 1])
