"""The estimator contract of every registered classifier, basis and step."""

import pickle
import subprocess
import sys
from pydoc import locate

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.estimator_checks import check_estimator

from foldrank.classifiers.discriminant import RegularisedDiscriminant
from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.classifiers.svm.kernel_svm import BaseKernelSVM
from foldrank.core.registry import Range, resolve_values
from foldrank.core.tags import get_extended_tags
from foldrank.preprocessing.registry import BASES, SELECTORS, STEPS

TRANSFORMERS = BASES | STEPS | SELECTORS
ENTRIES = CLASSIFIERS | TRANSFORMERS
SMALL_ENSEMBLES = {"trees": 15, "n_estimators": 10, "rounds": 5, "max_iter": 100, "features": 300, "groups": 8}
GRID = np.linspace(1, 2, 24) ** 2

# scikit-learn's checks make many fits, on as few as two features.
CHECK_PARAMS = {
    "stacking": {"estimators": [("slda", RegularisedDiscriminant())]},
    "depth-fm": {"depth": "band"},
    "knn-dtw": {"k": 5},
    "svm-polynomial": {"degree": 1},
    "savgol": {"window": 3},
    "baseline": {"method": "poly", "degree": 1},
    "shift-registration": {"iterations": 1},
    "elastic-registration": {"iterations": 1, "template_rows": 2},
    "bspline": {"size": 4},
    "fourier": {"size": 2},
    "fpca": {"size": 1},
    "pls": {"size": 1},
    "pca": {"components": 1},
    "kpca": {"components": 1},
}

# These estimators correctly reject the input shape of some checks.
EXPECTED_ERRORS = {
    "min-error-line": "needs exactly 2 features",
    "savgol": "curves of 2 points",
    "knn-dtw": "only pad the end",
    "shift-registration": "at least 5 points",
    "elastic-registration": "at least 5 points",
}


def build_estimator(name, **params):
    entry = ENTRIES[name]
    members = {"estimators": [(member, build_estimator(member)) for member in entry.members]} if entry.members else {}
    estimator = locate(entry.path)(**entry.params, **members)
    overrides = {**SMALL_ENSEMBLES, "random_state": 0, "grid_points": GRID}
    supported = estimator.get_params(deep=False)
    return estimator.set_params(**{key: overrides[key] for key in overrides.keys() & supported.keys()} | params)


def make_problem(name, sizes=(40, 35, 30)):
    """Return read-only `X`, `y`, `X_test` and `y_test` for the entry `name`. The labels are not consecutive."""
    entry, rng = ENTRIES[name], np.random.default_rng(0)
    features = entry.feature_count or (len(GRID) if entry.on_curves or name in TRANSFORMERS else 6)
    sizes = sizes[-2:] if entry.feature_count else sizes
    centres = 3 * np.cos(2 * np.pi / 3 * np.arange(len(sizes))[:, None] + 1.3 * np.arange(features))
    parts = []
    for _ in range(2):
        indices = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        X = centres[indices] + 0.5 * rng.standard_normal((len(indices), features))
        parts += [X / 2, 2 * indices + 1]
    for part in parts:
        part.setflags(write=False)
    return parts


def list_candidates(name, X):
    grid = {key: resolve_values(values, X.shape) for key, values in ENTRIES[name].grid.items()}
    if "rounds" in grid:
        grid["rounds"] = [1, 4]
    return list(ParameterGrid(grid))


@pytest.mark.slow
def test_registries_do_not_import_numpy():
    code = "import sys, foldrank.classifiers.registry, foldrank.preprocessing.registry; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_names_are_unique():
    assert len(ENTRIES) == sum(map(len, [CLASSIFIERS, BASES, STEPS, SELECTORS]))


@pytest.mark.parametrize("name", ENTRIES)
def test_entry_describes_its_class(name):
    entry, estimator = ENTRIES[name], build_estimator(name)
    supported = estimator.get_params()
    assert {*entry.params, *entry.grid, *entry.search} <= supported.keys()
    assert not entry.params.keys() & {*entry.grid, *entry.search}
    assert entry.search or not entry.grid or name in TRANSFORMERS
    assert entry.on_curves == ("grid_points" in supported)
    assert entry.size_param is None or entry.size_param in entry.grid
    if name in CLASSIFIERS and entry.path.startswith("foldrank."):
        assert get_extended_tags(estimator).side_effect_free
    if hasattr(estimator, "warm_up"):
        type(estimator).warm_up()


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_is_accurate_and_deterministic(name):
    X, y, X_test, y_test = make_problem(name)
    model = build_estimator(name).fit(X, y)
    labels = model.predict(X_test)
    assert (labels == y_test).mean() >= (40 / 105 if name == "majority" else 0.9)
    assert_array_equal(model.classes_, np.unique(y))
    assert_array_equal(clone(model).fit(X, y).predict(X_test), labels)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X_test[:7]), labels[:7])
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X_test)
        assert_allclose(probabilities.sum(axis=1), 1)
        assert_array_equal(model.classes_[probabilities.argmax(axis=1)], labels)
    elif name != "hard-voting":
        assert np.isfinite(model.decision_function(X_test)).all()


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name != "qda"])
def test_classifier_supports_a_class_of_one_row_and_a_constant_column(name):
    X, y, X_test, _ = make_problem(name, sizes=(3, 12, 1))
    constant = np.arange(X.shape[1]) == 0
    model = build_estimator(name).fit(np.where(constant, 0, X), y)
    assert set(model.predict(X_test)) <= set(y)
    if hasattr(model, "predict_proba"):
        assert_allclose(model.predict_proba(X_test).sum(axis=1), 1)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if ENTRIES[name].grid])
@pytest.mark.parametrize("sizes", [(40, 35, 30), (20, 15)], ids=["three classes", "two"])
def test_default_grid_fits_and_shared_work_equals_separate_fits(name, sizes):
    X, y, X_test, _ = make_problem(name, sizes)
    noise = 1.5 * np.random.default_rng(1).standard_normal((2, *X.shape))  # so that candidates disagree
    X, X_test = X + noise[0], X_test + noise[1]
    model, grid = build_estimator(name), list_candidates(name, X)[::-1]
    models = [clone(model).set_params(**candidate).fit(X, y) for candidate in grid]
    expected = np.array([fitted.predict(X_test) for fitted in models])
    assert np.isin(expected, y).all()
    if hasattr(model, "predict_grid"):
        assert_array_equal(model.predict_grid(X, y, X_test, grid), expected)
    # A warm-started SVM agrees only within the solver's tolerance, so test_svm.py compares its margins.
    if hasattr(model, "predict_grid") and not isinstance(model, BaseKernelSVM):
        method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
        scores = np.array([getattr(fitted, method)(X_test) for fitted in models])
        assert_allclose(model.predict_scores_grid(X, y, X_test, grid), scores, atol=1e-12, strict=True)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if ENTRIES[name].search])
def test_both_ends_of_the_search_space_fit_alone_and_in_one_batch(name):
    X, y, X_test, _ = make_problem(name, (12, 9, 8))
    batch = [{}, {}, {}]
    for key, values in ENTRIES[name].search.items():
        values = resolve_values(values, X.shape)
        batch[1][key], batch[2][key] = (
            (values.low, values.high) if isinstance(values, Range) else (values[0], values[-1])
        )
    batch = [candidate | {"rounds": 3} if "rounds" in candidate else candidate for candidate in batch]
    expected = [build_estimator(name, **candidate).fit(X, y).predict(X_test) for candidate in batch]
    assert np.isin(expected, y).all()
    if hasattr(model := build_estimator(name), "predict_grid"):
        assert_array_equal(model.predict_grid(X, y, X_test, batch), expected)


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformer_has_requested_size_and_transforms_rows_independently(name):
    X, y, X_test, _ = make_problem(name)
    size = ENTRIES[name].size_param
    for candidate in list_candidates(name, X):
        model = build_estimator(name, **candidate)
        train, test = model.fit_transform(X, y), model.transform(X_test)
        assert train.shape == test.shape == (len(X), candidate[size] if size else len(GRID))
        assert_allclose(model.transform(X), train, atol=1e-10)
        assert_allclose(pickle.loads(pickle.dumps(model)).transform(X_test[:1]), test[:1], atol=1e-10)
        if get_extended_tags(model).row_wise:
            assert_array_equal(clone(model).fit(X_test[:3]).transform(X_test), test)


@pytest.mark.parametrize("name", [name for name in TRANSFORMERS if hasattr(build_estimator(name), "transform_grid")])
def test_transform_grid_equals_separate_fits(name):
    X, y, X_test, _ = make_problem(name)
    model, grid = build_estimator(name), [*list_candidates(name, X), {}]
    if ENTRIES[name].on_curves:
        X, X_test = np.hstack([X, X**2]), np.hstack([X_test, X_test**2])
    for other in ({"bins": 2}, {"kernels": ["cauchy", "linear"]}, {"grid_points": None}):
        if other.keys() <= model.get_params().keys():
            grid += [candidate | other for candidate in grid]
    for candidate, (train, test) in zip(grid, model.transform_grid(X, y, X_test, grid), strict=True):
        baseline = clone(model).set_params(**candidate)
        assert_allclose(train, baseline.fit_transform(X, y), atol=1e-9)
        assert_allclose(test, baseline.transform(X_test), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in TRANSFORMERS if ENTRIES[name].size_param])
def test_a_size_beyond_the_data_is_rejected_or_keeps_every_column(name):
    X, y, _, _ = make_problem(name)
    model = build_estimator(name, **{ENTRIES[name].size_param: 500})
    if name in SELECTORS:
        assert sorted(model.fit(X, y).ranking_) == list(range(X.shape[1]))
    else:
        with pytest.raises(ValueError, match="500"):
            model.fit(X, y)


def list_builtin_entries():
    """Return the name of the first entry of each class that the package defines."""
    first = {entry.path: name for name, entry in reversed(ENTRIES.items())}
    return sorted(name for path, name in first.items() if path.startswith("foldrank."))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore", "error::DeprecationWarning", "error::FutureWarning", "ignore:FinDiff")
@pytest.mark.parametrize("name", list_builtin_entries())
def test_scikit_learn_checks(name):
    params = CHECK_PARAMS.get(name, {}) | ({"grid_points": None} if ENTRIES[name].on_curves else {})
    results = check_estimator(build_estimator(name, **params), on_fail=None)
    errors = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    failures = {check: f"{error!r} from {error.__cause__!r}" for check, error in errors.items()}
    if name in EXPECTED_ERRORS:
        failures = {check: text for check, text in failures.items() if EXPECTED_ERRORS[name] not in text}
    # The validation split can separate duplicate rows, so they are not equivalent to a sample weight.
    if ENTRIES[name].required_package:
        del failures["check_sample_weight_equivalence_on_dense_data"]
    assert not failures
