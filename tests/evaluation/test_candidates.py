"""Grids, random searches and the selection among sizes."""

from dataclasses import replace

import numpy as np
import pytest
from diagnostics import raises_error
from scipy import stats
from sklearn.svm import SVC
from study_helpers import evaluate_cell, plan_classifier
from synthetic import make_blobs

from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.evaluation.candidates import generate_candidates, select_best_cell
from foldrank.evaluation.stages import build_estimator

SPACE = {
    "C": {"log": [0.01, 100]},
    "degree": {"int": [2, 5]},
    "tol": {"uniform": [0.1, 0.5]},
    "kernel": ["rbf", "poly"],
}
SEARCHED = {"estimator": "sklearn.svm.SVC", "search": SPACE}


def draw_candidates(entry, budget, seed=1):
    spec = plan_classifier(make_blobs(), entry, {"tuning": {"budget": budget}})[0][0].pipeline.estimator
    return generate_candidates(spec, build_estimator(spec), (100, 10), seed)


def test_default_is_first_and_a_larger_budget_only_appends():
    few, many = draw_candidates(SEARCHED, 5), draw_candidates(SEARCHED, 50)
    assert few[0] == {key: SVC().get_params()[key] for key in SPACE}
    assert (len(many), many[:5]) == (50, few)
    assert draw_candidates(SEARCHED, 5, seed=2)[1:] != few[1:]


@pytest.mark.slow
def test_draws_follow_their_distributions():
    draws = {key: np.array([candidate[key] for candidate in draw_candidates(SEARCHED, 400)[1:]]) for key in SPACE}
    assert stats.kstest(draws["C"], stats.loguniform(0.01, 100).cdf).pvalue > 0.001
    assert stats.kstest(draws["tol"], stats.uniform(0.1, 0.4).cdf).pvalue > 0.001
    for key, values in (("degree", [2, 3, 4, 5]), ("kernel", ["poly", "rbf"])):
        unique, counts = np.unique(draws[key], return_counts=True)
        assert unique.tolist() == values
        assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("seed", range(5))
def test_four_draws_cover_every_quarter_of_each_range(seed):
    entry = {"estimator": "sklearn.svm.SVC", "search": {"degree": {"int": [0, 39]}, "C": {"log": [1, 10_000]}}}
    draws = draw_candidates(entry, 5, seed)[1:]
    assert {draw["degree"] // 10 for draw in draws} == {int(np.log10(draw["C"])) for draw in draws} == {0, 1, 2, 3}


def test_datasets_get_different_draws():
    jobs, _, _ = plan_classifier(make_blobs(), SEARCHED)
    first, second = (replace(jobs[0], dataset=name) for name in ("first", "second"))
    assert draw_candidates(SEARCHED, 3, first.search_seed)[1:] != draw_candidates(SEARCHED, 3, second.search_seed)[1:]


def test_small_space_yields_no_duplicates():
    assert draw_candidates({"name": "knn", "search": {"k": [1, 3]}}, 50)[-2:] in (
        [{"k": 1}, {"k": 3}],
        [{"k": 3}, {"k": 1}],
    )
    assert len(draw_candidates({"name": "knn", "search": {"k": [1, 3]}}, 50)) == 3


@pytest.mark.parametrize("name", ["ridge-logistic", "slda", "knn", "svm", "mlp", "rf", "gradient-boosting"])
def test_builtin_classifiers_use_the_budget(name):
    assert CLASSIFIERS[name].search
    assert len(draw_candidates(name, 6)) == 6


def test_every_fold_gets_the_same_draws():
    frame = make_blobs(63).assign(colour=["rare", *["red", "green"] * 31])
    cell = evaluate_cell(frame, "svm", {"tuning": {"budget": 4, "splits": 1}}, target="kind", keep=["colour"])[0]
    assert len({repr([trial.parameters for trial in fold.trials]) for fold in cell.folds}) == 1


def test_budget_predictions_equal_a_search_with_that_budget():
    def evaluate_budget(budget):
        settings = {"folds": 3, "tuning": {"budget": budget, "folds": 2}}
        return evaluate_cell(make_blobs(80, separation=0.5), SEARCHED, settings, SVC(kernel="poly", degree=2))[0]

    full_search = evaluate_budget(7)
    assert list(full_search.folds[0].by_budget) == [1, 2, 5, 7]
    for budget in (1, 2, 5, 7):
        for long, short in zip(full_search.folds, evaluate_budget(budget).folds, strict=True):
            np.testing.assert_array_equal(long.by_budget[budget].scores, short.predictions.scores)
    assert any((fold.by_budget[1].scores != fold.by_budget[7].scores).any() for fold in full_search.folds)


@pytest.mark.parametrize(
    ("keys", "code", "key"),
    [
        ({"search": {"C": {"log": [0, 1]}}}, "invalid-value", "classifiers[0].search.C"),
        ({"search": {"C": {"int": [1, 2.5]}}}, "invalid-value", "classifiers[0].search.C"),
        ({"search": {"C": {"normal": [1, 2]}}}, "invalid-value", "classifiers[0].search.C"),
        ({"search": {"c": [1]}}, "unknown-parameter", "search"),
        ({"search": {"C": {"uniform": [-2, -1]}}}, "invalid-parameter", None),
        ({"search": {"C": [1]}, "grid": {"tol": [1]}}, "invalid-value", "classifiers[0]"),
    ],
)
def test_invalid_search_space(keys, code, key):
    with raises_error(code, key=key):
        plan_classifier(make_blobs(), {"estimator": "sklearn.svm.SVC", **keys})


def test_tie_between_cells_selects_the_first():
    assert select_best_cell([-np.inf, 0.9, 0.9, 0.5]) == 1
