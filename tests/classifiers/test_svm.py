"""The SVM's solver against libsvm.

Each stops within 0.001 of optimality at a point of its own, and so does a warm start. So margins are compared
up to a few times that, and labels wherever no margin is that close to zero.
"""

import numpy as np
import pytest
from classifiers.problems import (
    ALL_PROBLEM_TYPES,
    CULTIVARS,
    NOISY_WINE,
    TALL_AND_WIDE,
    WINE,
    make_problem,
    predict_separately,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import ParameterGrid
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from foldrank.classifiers.svm import SupportVectorMachine, training
from foldrank.classifiers.svm.kernel_svm import KernelSVM
from foldrank.classifiers.svm.linear import LinearSVM
from foldrank.classifiers.svm.mixture import MixtureSVM

MARGIN_TOLERANCE = 0.01
CANDIDATES = list(ParameterGrid({"sigma": [0.5, 0.02], "C": [16, 0.1, 1]}))


def predict_libsvm(X, y, X_test, C, sigma, class_weight=None):
    """Return libsvm's labels, and whether all of each row's margins exceed `MARGIN_TOLERANCE`."""
    model = SVC(C=C, gamma=sigma, tol=1e-7, class_weight=class_weight, decision_function_shape="ovo").fit(X, y)
    margins = model.decision_function(X_test).reshape(len(X_test), -1)
    return model.predict(X_test), np.abs(margins).min(axis=1) > MARGIN_TOLERANCE


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("C, sigma", [(0.01, 0.2), (1, 0.2), (100, 0.05), (1, 20)])
def test_two_class_margins_match_libsvm(problem_type, C, sigma):
    X, y, X_test, _ = make_problem(problem_type)
    last = y == y.max()
    expected = SVC(C=C, gamma=sigma, tol=1e-7).fit(X, last).decision_function(X_test)
    assert_allclose(
        SupportVectorMachine(C, sigma).fit(X, last).decision_function(X_test), expected, atol=MARGIN_TOLERANCE
    )


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_votes_match_libsvm(problem_type, class_weight):
    X, y, X_test, _ = make_problem(problem_type, rows=400)
    labels, is_decisive = predict_libsvm(X, y, X_test, 2, 1 / 6, class_weight)
    assert is_decisive.mean() > 0.8
    actual = SupportVectorMachine(2, class_weight=class_weight).fit(X, y).predict(X_test)
    assert_array_equal(actual[is_decisive], labels[is_decisive])


def test_the_highest_score_is_the_prediction_even_in_a_tied_vote():
    X, y, X_test, _ = make_problem("many classes", rows=400)
    model = SupportVectorMachine(10).fit(X, y)
    scores = model.decision_function(X_test)
    votes = np.sort(np.ceil(scores - 0.1), axis=1)
    assert (votes[:, -1] == votes[:, -2]).any()
    assert_array_equal(model.classes_[scores.argmax(axis=1)], model.predict(X_test))


@ALL_PROBLEM_TYPES
def test_warm_started_grid_equals_separate_fits_up_to_the_tolerance(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    is_decisive = np.array([predict_libsvm(X, y, X_test, **candidate)[1] for candidate in CANDIDATES])
    actual = SupportVectorMachine().predict_grid(X, y, X_test, CANDIDATES)
    assert is_decisive.mean() > 0.7
    assert_array_equal(
        actual[is_decisive], predict_separately(SupportVectorMachine(), X, y, X_test, CANDIDATES)[is_decisive]
    )


@ALL_PROBLEM_TYPES
def test_a_grids_margins_are_those_of_separate_fits_up_to_the_tolerance(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    last = y == y.max()
    expected = [SupportVectorMachine(**candidate).fit(X, last).decision_function(X_test) for candidate in CANDIDATES]
    assert_allclose(
        SupportVectorMachine().predict_scores_grid(X, last, X_test, CANDIDATES), expected, atol=MARGIN_TOLERANCE
    )


@pytest.fixture(name="solver_path", params=["all rows at once", "by pairs of classes", "by working sets"])
def select_solver_path(request, monkeypatch):
    """Lower the size limits, so that a small problem uses each of the solvers."""
    dense_rows = {"by pairs of classes": 149, "by working sets": 0}.get(request.param, 150)
    monkeypatch.setattr(training, "MAX_DENSE_ROWS", dense_rows)
    monkeypatch.setattr(training, "WORKING_SET_SIZE", 32)


@pytest.mark.parametrize("problem_type", ["smooth", "ties", "tiny classes"])
def test_weighted_grids_match_libsvm_at_any_size(problem_type, solver_path):
    X, y, X_test, _ = make_problem(problem_type)
    labels, is_decisive = np.array(
        [predict_libsvm(X, y, X_test, **candidate, class_weight={3: 2}) for candidate in CANDIDATES]
    ).swapaxes(0, 1)
    actual = SupportVectorMachine(class_weight={3: 2}).predict_grid(X, y, X_test, CANDIDATES)
    assert is_decisive.mean() > 0.7
    assert_array_equal(actual[is_decisive == 1], labels[is_decisive == 1])


@pytest.mark.parametrize(
    "params, svc_params",
    [
        ({"kernel": "gaussian", "C": 20}, {"C": 20}),
        ({"kernel": "polynomial", "degree": 3, "offset": 1}, {"kernel": "poly", "degree": 3, "coef0": 1}),
        ({"kernel": "sigmoid", "scale": 0.06, "offset": -1}, {"kernel": "sigmoid", "gamma": 0.01, "coef0": -1}),
    ],
)
def test_every_kernels_margins_against_the_rest_match_libsvm_at_any_size(params, svc_params, solver_path):
    X, y, X_test, _ = make_problem(classes=3)
    expected = (
        OneVsRestClassifier(SVC(**{"gamma": "auto", "tol": 1e-7} | svc_params)).fit(X, y).decision_function(X_test)
    )
    assert_allclose(
        KernelSVM(multiclass="ovr", **params).fit(X, y).decision_function(X_test), expected, atol=MARGIN_TOLERANCE
    )


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("unit", [1e8, 1e30])
def test_a_kernel_that_overflows_is_rejected_with_the_remedy(unit, solver_path):
    X, y, _, _ = make_problem()
    with pytest.raises(ValueError, match="Standardise"):
        KernelSVM(degree=3).fit(X * unit, y)


def test_identical_rows_of_different_classes_leave_the_majority():
    y = np.array([0, 1, 1, 1, 2])
    assert_array_equal(SupportVectorMachine().fit(np.ones((5, 2)), y).predict(np.ones((1, 2))), [1])


@TALL_AND_WIDE
@pytest.mark.parametrize(
    ("parameters", "reference"),
    [
        ({"kernel": "polynomial", "offset": 1}, SVC(kernel="poly", degree=2, coef0=1, gamma="auto", break_ties=True)),
        ({"kernel": "sigmoid", "scale": 0.5}, SVC(kernel="sigmoid", gamma=0.5 / 13, break_ties=True)),
        ({"kernel": "gaussian", "multiclass": "ovr"}, OneVsRestClassifier(SVC(gamma="auto"))),
    ],
)
def test_svm_variants_match_scikit_learn(parameters, reference, stride):
    X, y = WINE[::stride], CULTIVARS[::stride]
    assert_array_equal(KernelSVM(**parameters).fit(X, y).predict(WINE), reference.fit(X, y).predict(WINE))


@TALL_AND_WIDE
@pytest.mark.parametrize("multiclass, scheme", [("ovr", OneVsRestClassifier), ("ovo", OneVsOneClassifier)])
def test_the_linear_svm_matches_scikit_learn(multiclass, scheme, stride):
    X, y = WINE[::stride], CULTIVARS[::stride]
    expected = scheme(LinearSVC(dual=False)).fit(X, y).predict(WINE)
    assert_array_equal(LinearSVM(multiclass=multiclass).fit(X, y).predict(WINE), expected)


def test_a_mixture_of_one_linear_kernel_is_the_linear_svm():
    actual = MixtureSVM(C=13, kernels="linear").fit(WINE, CULTIVARS == 1).decision_function(WINE)
    expected = SVC(kernel="linear").fit(WINE, CULTIVARS == 1).decision_function(WINE)
    assert_allclose(actual, expected, atol=1e-2)  # libsvm stops at a gap of 1e-3


def test_aligned_kernels_for_each_feature_downweight_noise():
    aligned, uniform = (
        MixtureSVM(per_feature=True, weights=weights).fit(NOISY_WINE[::2], CULTIVARS[::2])
        for weights in ("alignment", "uniform")
    )
    assert aligned.weights_[:13].sum() > 0.8
    assert aligned.score(NOISY_WINE[1::2], CULTIVARS[1::2]) >= uniform.score(NOISY_WINE[1::2], CULTIVARS[1::2])
