"""Discrete measures and divergences, on known values and against dit and scikit-learn."""

from collections import Counter
from itertools import combinations, product

import dit
import numpy as np
import pytest
from dit.pid import PID_WB
from pytest import approx
from scipy.spatial.distance import jensenshannon
from sklearn.datasets import load_iris
from sklearn.metrics import normalized_mutual_info_score

from foldrank import information as info

# rows, then I(X1;Y), I(X1,X2;Y), R, U1, U2, S, II, TC, DTC, O
GATES = {
    "xor": ("000 011 101 110", 0, 1, 0, 0, 0, 1, 1, 1, 2, -1),
    "and": ("000 010 100 111", 0.311278, 0.811278, 0.311278, 0, 0, 0.5, 0.188722, 0.811278, 1, -0.188722),
    "copy": ("000 011 102 113", 1, 2, 1, 0, 0, 1, 0, 2, 2, 0),
    "redundant": ("000 111", 1, 1, 1, 0, 0, 0, -1, 2, 1, 1),
    "unique": ("000 010 101 111", 1, 1, 0, 1, 0, 0, 0, 1, 1, 0),
    "w3": ("000 011 102", 0.918296, 1.584963, 0.584963, *[1 / 3] * 3, -0.251629, 1.836592, 1.584963, 0.251629),
}


def approx_printed(values):
    return approx(values, abs=5e-7)


def compute_three_way_measures(a, b, y):
    return [
        info.mutual_information(a, y),
        info.mutual_information(np.column_stack([a, b]), y),
        *info.partial_information(a, b, y),
        info.interaction_information(a, b, y),
        info.total_correlation(a, b, y),
        info.dual_total_correlation(a, b, y),
        info.o_information(a, b, y),
    ]


@pytest.fixture(scope="module", name="iris")
def load_binned_iris():
    X, y = load_iris(return_X_y=True)
    return info.discretise(X, method="width", bins=10), y


@pytest.mark.parametrize("gate", GATES)
def test_logic_gates(gate):
    rows, *expected = GATES[gate]
    assert compute_three_way_measures(*zip(*rows.split(), strict=True)) == approx_printed(expected)


@pytest.mark.parametrize("seed", range(4))
def test_random_samples_agree_with_dit(seed):
    sample = np.random.default_rng(seed).integers(0, [2, 3, 4], size=(25, 3))
    counts = Counter("".join(map(str, row)) for row in sample)
    joint = dit.Distribution(list(counts), [count / len(sample) for count in counts.values()])
    parts, measures = PID_WB(joint, [[0], [1]], [2]), dit.multivariate
    a, b, y = sample.T
    assert compute_three_way_measures(a, b, y) == approx(
        [
            measures.coinformation(joint, [[0], [2]]),
            measures.coinformation(joint, [[0, 1], [2]]),
            *(parts[node] for node in [((0,), (1,)), ((0,),), ((1,),), ((0, 1),)]),
            measures.interaction_information(joint),
            measures.total_correlation(joint),
            measures.dual_total_correlation(joint),
            measures.o_information(joint),
        ],
        abs=1e-9,
    )
    assert info.entropy(a, b, given=y) == approx(measures.entropy(joint, [[0], [1]], [2]))
    assert info.mutual_information(a, b, given=y) == approx(measures.coinformation(joint, [[0], [1]], [2]))


def test_o_information_of_four_bits():
    parity = [(*bits, sum(bits) % 2) for bits in product([0, 1], repeat=3)]
    assert info.o_information(*np.transpose(parity)) == approx(-2)
    assert info.o_information(*[[0, 1]] * 4) == approx(2)


def test_iris(iris):
    X, y = iris
    assert info.relevance(X, y) == approx_printed([0.724357, 0.435550, 1.351028, 1.411978])
    assert [info.entropy(x) for x in X.T] == approx_printed([3.107782, 2.846146, 2.845983, 2.861085])
    assert info.mutual_information(X, y) == approx_printed(1.571629)
    pairs = info.redundancy_matrix(X)[np.triu_indices(4, 1)]
    assert pairs == approx_printed([0.668358, 1.305421, 1.033205, 0.689999, 0.804983, 1.559178])
    corrected = [info.mutual_information(x, y, miller_madow=True) for x in X.T]
    assert corrected == approx_printed([0.685885, 0.392269, 1.351028, 1.407169])
    assert info.specific_information(X[:, 3], y) == approx_printed([1.584963, 1.365192, 1.285781])


def test_ratios(iris):
    x, y = iris[0][:, 0], iris[1]
    assert info.normalised_information(x, y) == approx(normalized_mutual_info_score(x, y, average_method="min"))
    assert info.gain_ratio(x, y) == approx_printed(0.724357 / 3.107782)
    constant = np.ones(len(y))
    assert info.normalised_information(constant, y) == info.gain_ratio(constant, y) == 0


def test_exponent_interpolates_between_prior_and_uniform_weights(iris):
    x, y = iris[0][:110, 1], iris[1][:110]
    assert info.class_weighted_information(x, y, exponent=0) == approx(info.mutual_information(x, y))
    assert info.class_weighted_information(x, y) == approx(info.specific_information(x, y).mean())


@pytest.mark.parametrize("levels", [2, 5, 200])
def test_vectorised_measures_match_scalar_measures(levels):
    rng = np.random.default_rng(levels)
    X, y = rng.integers(-1, levels, size=(60, 5)), rng.integers(0, 3, size=60)
    assert info.relevance(X, y) == approx([info.mutual_information(x, y) for x in X.T])
    matrix = info.interaction_matrix(X, y)
    for i, j in combinations(range(5), 2):
        assert matrix[i, j] == matrix[j, i] == approx(info.interaction_information(X[:, i], X[:, j], y))
    assert info.spectrum(matrix).sum() == approx(0)
    for columns, synergy in info.synergistic_sets(X, y, size=3):
        individual_sum = sum(info.mutual_information(X[:, j], y) for j in columns)
        assert synergy == approx(info.mutual_information(X[:, columns], y) - individual_sum)


def test_synergistic_sets_finds_parity_columns():
    X = np.array(list(product([0, 1], repeat=5)))
    assert info.synergistic_sets(X, X[:, [0, 2, 4]].sum(axis=1) % 2, size=3, top=1) == [((0, 2, 4), approx(1))]


def test_divergences():
    p, q = [0.5, 0.5], [0.9, 0.1]
    assert [info.kullback_leibler(p, q), info.kullback_leibler(q, p)] == approx_printed([0.736966, 0.531004])
    assert (info.kullback_leibler(p, q) + info.kullback_leibler(q, p)) / 2 == approx_printed(0.633985)
    assert [info.jensen_shannon(p, q), info.hellinger(p, q)] == approx_printed([0.146793, 0.324920])
    assert info.kullback_leibler(p, [1, 0]) == np.inf
    assert info.jensen_shannon([3, 0, 1], [1, 5, 2]) == approx(jensenshannon([3, 0, 1], [1, 5, 2], 2) ** 2)


def test_maximum_entropy_of_a_loaded_die():
    faces = np.arange(1, 7)
    assert info.maximum_entropy(faces, 3.5) == approx(np.full(6, 1 / 6))
    loaded = info.maximum_entropy(faces, 4.5)
    assert loaded @ faces == approx(4.5)
    assert np.diff(np.log(loaded), 2) == approx(0, abs=1e-9)
    assert info.maximum_entropy(faces, 6) == approx([0, 0, 0, 0, 0, 1], abs=1e-6)


def test_maximum_entropy_with_two_moments_is_gaussian():
    x = np.linspace(-800, 1000, 181)
    gaussian = np.exp(-((x - 100) ** 2) / 2e4)
    assert info.maximum_entropy(np.column_stack([x, x**2]), [100, 2e4]) == approx(gaussian / gaussian.sum(), abs=1e-7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.entropy([]), r"shape \(0,\)"),
        (lambda: info.mutual_information([0, 1], [0, 1, 1]), r"\[2, 3\]"),
        (lambda: info.relevance([[0], [1]], [0, 1, 1]), "2 rows"),
        (lambda: info.o_information([[0, 1], [1, 0]]), "got 1"),
        (lambda: info.kullback_leibler([1, -1], [1, 1]), "non-negative"),
        (lambda: info.jensen_shannon([1], [1, 1]), r"\(1,\) and \(2,\)"),
        pytest.param(lambda: info.maximum_entropy([1, 2, 3], 4), r"moments=\[4", marks=pytest.mark.slow),
        (lambda: info.discretise([1.0, np.nan]), "finite"),
        (lambda: info.discretise([1.0, 2.0], method="mdl"), "method='mdl'"),
        (lambda: info.discretise([1.0, 2.0], bins=1), "bins.*got 1"),
        (lambda: info.ksg_information([1, 2], [1, 2]), "k=3"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
