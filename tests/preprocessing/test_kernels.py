"""Kernels, the weights of their mixtures, and kernel PCA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.stats import zscore
from sklearn import decomposition
from sklearn.datasets import load_iris, load_wine

from foldrank.preprocessing import kernel_weights
from foldrank.preprocessing.decomposition import KernelPCA
from foldrank.preprocessing.kernels import KERNEL_FAMILIES, iter_gram_matrices, resolve_kernels

WINE, CULTIVARS = zscore(load_wine().data, ddof=1), load_wine().target
SIGMAS = [30.45975, 30.82689, 33.7392, 35.01175, 39.7646, 45.08298, 60.74184, 62.41404, 68.62161, 93.63465]
WEIGHTS = [1.493624, 17.83509, 33.48784, 59.17433, 63.04301, 75.7144, 127.2002, 156.8798, 207.1066, 258.0652]
UNIT_GAUSSIAN = {"name": "gaussian", "sigma": 1}

# Between (1, 2) and (4, 6), which are 5 apart.
VALUES = [
    ("gaussian", {"sigma": 10}, np.exp(-1 / 8)),
    ("linear", {"c": 1}, 17),
    ("exponential", {"sigma": 10}, np.exp(-1 / 40)),
    ("laplacian", {"sigma": 10}, np.exp(-1 / 2)),
    ("anova", {"sigma": 0.1, "d": 2}, np.exp(-0.9) ** 2 + np.exp(-1.6) ** 2),
    ("rational-quadratic", {"c": 100}, 0.8),
    ("multiquadric", {"c": 12}, -13),
    ("inverse-multiquadric", {"c": 12}, 1 / 13),
    ("circular", {"sigma": 10}, 2 / 3 - np.sqrt(3) / (2 * np.pi)),
    ("circular", {"sigma": 4}, 0),
    ("spherical", {"sigma": 10}, 5 / 16),
    ("spherical", {"sigma": 4}, 0),
    ("wave", {"sigma": 10}, 2 * np.sin(0.5)),
    ("power", {"b": 2}, -25),
    ("log", {"b": 2}, -np.log(26)),
    ("cauchy", {"sigma": 10}, 0.8),
    ("t-student", {"b": 2}, 1 / 26),
]


def compute_alignment(gram, y):
    """Compute the centred alignment of `gram` with the target kernel of the class labels `y`."""
    kernel, target = kernel_weights.center_gram(gram), kernel_weights.center_gram(np.equal.outer(y, y).astype(float))
    return np.vdot(kernel, target) / (np.linalg.norm(kernel) * np.linalg.norm(target))


def stack_gram_matrices(kernels, X, per_feature=False):
    return np.array(list(iter_gram_matrices(resolve_kernels(kernels, X, [1], per_feature=per_feature), X, X)))


def approx_printed(values, digits):
    return approx(values, abs=0.5 * 10**-digits)


@pytest.mark.parametrize(("name", "parameters", "value"), VALUES)
def test_formulas(name, parameters, value):
    assert stack_gram_matrices({"name": name, **parameters}, np.array([[1.0, 2], [4, 6]]))[0, 0, 1] == approx(value)


@pytest.mark.parametrize("name", KERNEL_FAMILIES)
def test_every_default_kernel_is_definite_in_the_plane_once_centred(name):
    assert KernelPCA(kernels=name, widths=[0.5, 2]).fit(WINE[::3, :2]).negative_share_ == 0


@pytest.mark.parametrize(("centre", "ratios"), [(False, [0.9992140, 0.9993719]), (True, [0.2009043, 0.3171205])])
def test_the_published_mixture_on_wine(centre, ratios):
    kernels = [{"name": "exponential", "sigma": sigma} for sigma in SIGMAS]
    model = KernelPCA(kernels=kernels, weights=WEIGHTS, centre=centre).fit(WINE)
    assert model.eigenvalue_ratios_.cumsum() == approx_printed(ratios, 7)


def test_the_linear_kernel_is_pca():
    assert KernelPCA(kernels="linear").fit(WINE).eigenvalue_ratios_.cumsum() == approx_printed(
        [0.3619885, 0.5540634], 7
    )


def test_new_rows_match_scikit_learn():
    expected = decomposition.KernelPCA(4, kernel="rbf", gamma=1 / 18).fit(WINE[::2]).transform(WINE[1::2])
    actual = KernelPCA(4, kernels={"name": "gaussian", "sigma": 3}).fit(WINE[::2]).transform(WINE[1::2])
    assert_allclose(actual * np.sign(actual[0] * expected[0]), expected, atol=1e-9)


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_best_single_kernel_maximises_trace_fraction(centre, seed):
    rng = np.random.default_rng(seed)
    X, kernels = rng.standard_normal((25, 4)), ["gaussian", "laplacian", "linear", "anova", "cauchy"]

    def compute_fraction(weights, **options):
        model = KernelPCA(kernels=kernels, weights=weights, centre=centre, random_state=seed, **options)
        return model.fit(X).eigenvalue_ratios_.sum()

    assert compute_fraction("exact") == approx(max(map(compute_fraction, np.eye(5))))
    assert max(map(compute_fraction, rng.dirichlet(np.ones(5), 10))) <= compute_fraction("exact") + 1e-10
    assert (
        compute_fraction("genetic", generations=0) <= compute_fraction("genetic") <= compute_fraction("exact") + 1e-10
    )


def test_genetic_search_improves_within_simplex():
    stack = kernel_weights.center_gram(
        stack_gram_matrices([{"name": "gaussian", "sigma": 1.5**i} for i in range(10)], WINE[::6])
    )
    start, end = (
        kernel_weights.compute_genetic_weights(stack, 1, rounds, np.random.RandomState(0)) for rounds in (0, 5)
    )
    assert end.min() >= 0 and end.sum() == approx(1)
    before, after = (
        kernel_weights.compute_trace_fraction(np.tensordot(weights, stack, 1), 1) for weights in (start, end)
    )
    assert after > before


def test_alignment_over_widths():
    kernels = [{"name": "gaussian", "sigma": sigma} for sigma in (1, 2, 4, 8)]
    stack = stack_gram_matrices(kernels, WINE)
    singles = [compute_alignment(gram, CULTIVARS) for gram in stack]
    assert singles == approx_printed([0.232702, 0.661583, 0.720834, 0.691086], 6)
    weights = KernelPCA(kernels=kernels, weights="alignment").fit(WINE, CULTIVARS).weights_
    active = kernel_weights.center_gram(stack[1:3]).reshape(2, -1).T
    solution = np.linalg.lstsq(active, np.equal.outer(CULTIVARS, CULTIVARS).ravel().astype(float))[0]
    assert weights == approx([0, *solution / solution.sum(), 0], abs=1e-10)
    assert weights == approx_printed([0, 0.1402965, 0.8597035, 0], 7)
    assert compute_alignment(np.tensordot(weights, stack, 1), CULTIVARS) == approx_printed(0.722144, 6)


def test_alignment_over_features():
    stack = stack_gram_matrices(UNIT_GAUSSIAN, WINE, per_feature=True)
    weights = kernel_weights.compute_alignment_weights(stack, CULTIVARS)
    assert max(compute_alignment(gram, CULTIVARS) for gram in stack) == approx_printed(0.556756, 6)
    assert compute_alignment(stack.mean(axis=0), CULTIVARS) == approx_printed(0.709316, 6)
    assert compute_alignment(np.tensordot(weights, stack, 1), CULTIVARS) == approx_printed(0.799317, 6)
    assert np.flatnonzero(weights == 0).tolist() == [5, 7, 8]


def test_alignment_handles_constant_and_duplicate_columns():
    X = np.column_stack([WINE[:, 0], WINE[:, 0], np.full(len(WINE), 0.1), WINE[:, 6]])
    model = KernelPCA(per_feature=True, weights="alignment")
    original, duplicated = (model.fit(table, CULTIVARS).weights_ for table in (X[:, [0, 3]], X))
    assert [duplicated[0] + duplicated[1], duplicated[2], duplicated[3]] == approx([original[0], 0, original[1]])


def test_fisher_ratio_on_iris():
    X, y = zscore(load_iris().data[50:], ddof=1), load_iris().target[50:]
    stack = stack_gram_matrices(UNIT_GAUSSIAN, X, per_feature=True)
    weights = KernelPCA(kernels=UNIT_GAUSSIAN, per_feature=True, weights="fisher").fit(X, y).weights_
    assert kernel_weights.compute_fisher_ratio(X @ X.T, y, 0.1)[0] == approx_printed(5.883847, 6)
    assert max(kernel_weights.compute_fisher_ratio(gram, y, 0.1)[0] for gram in stack) == approx_printed(4.013366, 6)
    assert weights == approx_printed([0, 0, 0.3710, 0.6290], 4)
    assert kernel_weights.compute_fisher_ratio(np.tensordot(weights, stack, 1), y, 0.1)[0] == approx_printed(
        4.417187, 6
    )


def test_multiclass_fisher_weights_exceed_random_weights():
    stack, y = stack_gram_matrices(UNIT_GAUSSIAN, WINE[::4, :5], per_feature=True), CULTIVARS[::4]
    candidates = [
        kernel_weights.compute_fisher_weights(stack, y, 0.1),
        *np.random.default_rng(0).dirichlet(np.ones(5), 20),
    ]
    assert (
        np.argmax([kernel_weights.compute_fisher_ratio(np.tensordot(w, stack, 1), y, 0.1)[0] for w in candidates]) == 0
    )


def test_indefinite_kernel_raises_unless_clipped():
    with pytest.raises(ValueError, match=r"not positive definite.*indefinite: clip"):
        KernelPCA(kernels="wave").fit(WINE)
    model = KernelPCA(kernels="wave", indefinite="clip").fit(WINE)
    values = np.linalg.eigvalsh(kernel_weights.center_gram(stack_gram_matrices("wave", WINE)[0]))
    assert model.negative_share_ == approx(-values[values < 0].sum() / np.abs(values).sum())
    assert (model.transform(WINE) ** 2).sum(axis=0) == approx(values[:-3:-1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kernels": "gausian"}, "gausian"),
        ({"kernels": []}, r"kernels.*\[\]"),
        ({"kernels": {"name": "cauchy", "c": 1}}, "takes sigma"),
        ({"kernels": {"name": "cauchy", "sigma": 0}}, "sigma.*got 0"),
        ({"weights": [1, 2]}, r"weights.*\[1, 2\]"),
        ({"weights": "best"}, "one of uniform"),
        ({"weights": "fisher", "widths": [1, 2]}, "fisher.*y"),
        ({"kernels": "power", "centre": False}, "not positive definite"),
        ({"weights": "exact", "widths": np.arange(1, 400), "per_feature": True}, "GiB"),
    ],
)
def test_invalid_parameters_raise(parameters, message):
    with pytest.raises(ValueError, match=message):
        KernelPCA(**parameters).fit(WINE)


def test_gram_matrices_respect_memory_limit(monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, 3))
    unblocked = KernelPCA().fit(X[:20]).transform(X)
    monkeypatch.setattr("foldrank.preprocessing.kernel_mixture._MAX_GRAM_BYTES", 8 * 20**2)
    np.testing.assert_allclose(KernelPCA().fit(X[:20]).transform(X), unblocked, atol=1e-12)
    with pytest.raises(ValueError, match="kernel matrix of 21 rows"):
        KernelPCA().fit(X[:21])
