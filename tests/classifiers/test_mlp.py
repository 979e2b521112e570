"""The perceptron's kernel against backpropagation written out in NumPy."""

import numpy as np
import pytest
from classifiers.problems import ALL_PROBLEM_TYPES, make_problem, predict_separately
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from foldrank.classifiers.mlp import MultilayerPerceptron, init_weights, shuffle_rows


def backpropagate_rows(X, y, size, epochs, seed, row_rates):
    targets = y[:, None] == np.unique(y)
    first, second = init_weights(seed, X.shape[1], size, targets.shape[1])
    order = np.arange(len(X))
    for epoch in range(epochs):
        shuffle_rows(order, seed, epoch)
        for row in order:
            inputs = np.append(X[row], 1)
            hidden = np.append(expit(inputs @ first), 1)
            outputs = expit(hidden @ second)
            output_deltas = (targets[row] - outputs) * outputs * (1 - outputs)
            hidden_deltas = (second @ output_deltas * hidden * (1 - hidden))[:-1]
            second += row_rates[row] * np.outer(hidden, output_deltas)
            first += row_rates[row] * np.outer(inputs, hidden_deltas)
    return first, second


@ALL_PROBLEM_TYPES
@pytest.mark.parametrize("size, features, weight", [(1, 4, 1), (16, 5, 1), (37, 6, 3), (8, 300, 2)])
def test_weights_follow_the_textbook_updates(problem_type, size, features, weight):
    X, y, _, _ = make_problem(problem_type, rows=60, features=features)
    weights = np.where(y == 3, weight, 1)
    expected = backpropagate_rows(X, y, size, 5, np.uint64(4), 0.2 * weights / weights.mean())
    model = MultilayerPerceptron(size, epochs=5, class_weight={3: weight}, random_state=4).fit(X, y)
    for actual, layer in zip(model.weights_, expected, strict=True):
        assert_allclose(actual, layer, atol=1e-5)


def test_shuffling_reaches_every_order_equally_often():
    orders = np.tile(np.arange(3), (6000, 1))
    for epoch, order in enumerate(orders):
        shuffle_rows(order, np.uint64(0), epoch)
    assert_allclose(np.unique(orders, axis=0, return_counts=True)[1], [1000] * 6, rtol=0.1)


@ALL_PROBLEM_TYPES
def test_grid_equals_separate_fits(problem_type):
    X, y, X_test, _ = make_problem(problem_type)
    model = MultilayerPerceptron(random_state=1)
    candidates = [{"size": 40}, {"size": 3}, {"size": 3, "rate": 0.01}, {"size": 32}, {"size": 3}]
    assert_array_equal(
        model.predict_grid(X, y, X_test, candidates), predict_separately(model, X, y, X_test, candidates)
    )
