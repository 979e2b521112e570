"""A perceptron with one hidden layer, trained by online backpropagation as in R's `RSNNS::mlp`.

Each update depends on the previous one, so a single network is latency-bound. Interleaving a batch of independent
networks that process the rows in the same order hides that latency.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from llvmlite.binding import get_host_cpu_features
from scipy.special import expit, log_expit

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, ProbabilisticClassifier, RandomStateMixin
from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.random import draw_bits, draw_integer
from foldrank.classifiers.compiled.simd import LANES, Vector, as_pointer, load, splat, store, where
from foldrank.classifiers.distances import compute_row_space
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, Positive

_INITIAL_RANGE = 0.3
_BATCH_WEIGHTS = 9000
_MIN_WIDE_FEATURES = 256
_BLOCKS_PER_PASS = 2 if get_host_cpu_features().get("avx512f") else 1
"""Two blocks halve the input loads and shorten the dependency chains, but their sums need AVX-512's registers."""

# The sigmoid is constant in single precision beyond this value. Clipping avoids slow subnormal numbers.
_MAX_LOGIT = 20.0


class Weights(NamedTuple):
    """Weights of one network. Each layer has shape (n_inputs + 1, n_units), with the biases in the last row."""

    hidden: Floats
    output: Floats

    def compute_logits(self, X: Floats) -> Floats:
        hidden = expit(X @ self.hidden[:-1] + self.hidden[-1])
        return hidden @ self.output[:-1] + self.output[-1]


class MultilayerPerceptron(ClassWeightMixin, RandomStateMixin, ProbabilisticClassifier, GridClassifier):
    """Perceptron with one logistic hidden layer and a logistic output per class, fitted by squared error.

    Targets are 0 or 1. Weights are initialised uniformly in ±0.3, and updated in single precision after every row,
    without momentum or decay. Probabilities are the outputs, normalised to sum to 1.

    Parameters
    ----------
    size : int, default=16
        Number of hidden units.
    epochs : int, default=100
        Number of passes over the rows, each in a new random order.
    rate : float, default=0.2
        Learning rate.
    class_weight : "balanced" or mapping, default=None
        Factors of a row's `rate`, after scaling to a mean of 1 over the rows.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    weights_ : Weights
        Weights and biases of both layers.

    References
    ----------
    Rumelhart, Hinton and Williams (1986), Learning representations by back-propagating errors, Nature 323.
    """

    _shared_params = ("size",)
    _warm_up_candidates = ({"epochs": 1},)

    size: Count = 16
    _: KW_ONLY
    epochs: Count = 100
    rate: Positive = 0.2

    def _to_response(self, scores: Floats) -> Floats:
        return super()._to_response(log_expit(scores))

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        self._networks = self._fit_weights([model.size for model in models], X, y)
        self.weights_ = self._networks[0]

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        return np.array([weights.compute_logits(X) for weights in self._networks])

    def _fit_weights(self, sizes: Sequence[int], X: Floats, y: Ints) -> list[Weights]:
        if np.abs(X).max() > np.finfo(np.float32).max:
            raise ValueError("X has values that overflow float32. Standardise the features.")
        seed = self._draw_seed()
        initial_weights = [init_weights(seed, X.shape[1], size, len(self.classes_)) for size in sizes]
        if X.shape[1] <= max(_MIN_WIDE_FEATURES, 2 * len(X)):
            return self._train_weights(initial_weights, X, y, seed)
        # Every update of the hidden weights is a multiple of a row, so a wide table is trained in its row space.
        coordinates, axes = compute_row_space(X)
        projected = [
            Weights(np.vstack([axes.T @ (X @ hidden[:-1]), hidden[-1]]), output) for hidden, output in initial_weights
        ]
        trained = self._train_weights(projected, coordinates, y, seed)
        changes = [after.hidden - before.hidden for before, after in zip(projected, trained, strict=True)]
        return [
            Weights(initial.hidden + np.vstack([X.T @ (axes @ change[:-1]), change[-1]]), final.output)
            for initial, change, final in zip(initial_weights, changes, trained, strict=True)
        ]

    def _train_weights(self, initial_weights: list[Weights], X: Floats, y: Ints, seed: np.uint64) -> list[Weights]:
        row_count, feature_count = X.shape
        inputs = np.zeros((row_count, (feature_count + 2) // 2 * 2), dtype=np.float32)
        inputs[:, :feature_count], inputs[:, feature_count] = X, 1
        class_weights = self._compute_class_weights(y)
        rates = (self.rate * class_weights / class_weights[y].mean()).astype(np.float32)
        trained: list[Weights] = []
        for batch in _make_batches(initial_weights):
            networks, indices = _pack_networks(batch, inputs.shape[1])
            train_networks(networks, inputs, y, rates, np.arange(row_count), seed, int(self.epochs))
            trained += _unpack_networks(networks, indices, feature_count + 1)
        if not all(np.isfinite(layer).all() for weights in trained for layer in weights):
            raise ValueError("The perceptron's weights overflowed. Standardise the features or lower `rate`.")
        return trained


def init_weights(seed: np.uint64, feature_count: int, size: int, class_count: int) -> Weights:
    """Draw the initial weights of a network with `size` hidden units."""
    rng = np.random.default_rng([int(seed), size])
    shapes = (feature_count + 1, size), (size + 1, class_count)
    return Weights(*(rng.uniform(-_INITIAL_RANGE, _INITIAL_RANGE, shape) for shape in shapes))


def _make_batches(initial_weights: Sequence[Weights]) -> list[list[Weights]]:
    """Group networks so that a batch fits in the L1 cache, since every row updates all its weights."""
    batches: list[list[Weights]] = []
    capacity = 0
    for initial in initial_weights:
        weights = simd.pad_to_lanes(initial.hidden.shape[1]) * (len(initial.hidden) + initial.output.shape[1])
        if weights > capacity:
            batches.append([])
            capacity = _BATCH_WEIGHTS
        batches[-1].append(initial)
        capacity -= weights
    return batches


def _pack_networks(batch: list[Weights], input_count: int) -> tuple[NetworkBatch, list[tuple[Ints, Ints]]]:
    """Return the packed networks, and for each of them the blocks and the lanes of its hidden units."""
    sizes, class_count = [weights.hidden.shape[1] for weights in batch], batch[0].output.shape[1]
    offsets = np.cumsum([0] + [simd.pad_to_lanes(size) // LANES for size in sizes])
    indices = [np.divmod(offset * LANES + np.arange(size), LANES) for offset, size in zip(offsets, sizes, strict=False)]
    units = np.bincount(np.concatenate([blocks for blocks, _ in indices])).astype(np.int32)
    outputs = simd.pad_to_lanes(len(batch) * class_count)
    allocate = partial(simd.allocate_aligned_zeros, dtype=np.float32)
    networks = NetworkBatch(
        block_offsets=offsets,
        unit_counts=units,
        hidden_weights=allocate((len(units), input_count, LANES)),
        output_weights=allocate((len(units), class_count, LANES)),
        output_biases=allocate((outputs,)),
        hidden=allocate((len(units), LANES)),
        hidden_steps=allocate((len(units), LANES)),
        outputs=allocate((outputs,)),
        targets=allocate((class_count, outputs)),
    )
    networks.targets[:] = np.arange(outputs) % class_count == np.arange(class_count)[:, None]
    networks.output_biases[: len(batch) * class_count] = np.ravel([weights.output[-1] for weights in batch])
    for (hidden, output), (blocks, lanes) in zip(batch, indices, strict=True):
        networks.hidden_weights[blocks, : len(hidden), lanes] = hidden.T
        networks.output_weights[blocks, :, lanes] = output[:-1]
    return networks, indices


def _unpack_networks(networks: NetworkBatch, indices: list[tuple[Ints, Ints]], input_count: int) -> Iterator[Weights]:
    class_count = len(networks.targets)
    for index, (blocks, lanes) in enumerate(indices):
        hidden = np.array(networks.hidden_weights[blocks, :input_count, lanes].T, dtype=float, order="C")
        biases = networks.output_biases[index * class_count : (index + 1) * class_count]
        yield Weights(hidden, np.vstack([networks.output_weights[blocks, :, lanes], biases], dtype=float))


class NetworkBatch(NamedTuple):
    """Packed networks. Hidden units are stored in blocks of 16, and outputs by network and then by class."""

    block_offsets: Ints
    """Index of each network's first block, followed by the block count."""
    unit_counts: Ints
    """Number of units in each block, excluding padding."""
    hidden_weights: Floats
    """Shape (n_blocks, n_inputs, 16). The inputs end with a constant 1, and a 0 if needed for an even count."""
    output_weights: Floats
    """Shape (n_blocks, n_classes, 16)."""
    output_biases: Floats
    hidden: Floats
    hidden_steps: Floats
    """The latest row's delta times the rate, for each hidden unit."""
    outputs: Floats
    """The weighted sums, which the update steps then overwrite."""
    targets: Floats
    """Shape (n_classes, n_outputs)."""


@kernel
def shuffle_rows(order: Ints, seed: np.uint64, epoch: int) -> None:
    """Shuffle `order` in place, as a function of `seed` and `epoch`."""
    key = draw_bits(seed, epoch)
    for last in range(len(order) - 1, 0, -1):
        other = draw_integer(key, last, last + 1)
        order[last], order[other] = order[other], order[last]


@kernel(allocates=False)
def train_networks(
    networks: NetworkBatch, X: Floats, y: Ints, rates: Floats, order: Ints, seed: np.uint64, epochs: int
) -> None:
    """Backpropagate the rows of `X` one by one for `epochs`. `rates` holds the learning rate of each class."""
    previous = 0
    for epoch in range(epochs):
        shuffle_rows(order, seed, epoch)
        for index in range(len(order)):
            row = order[index]
            _update_and_activate_hidden(networks, X[previous], X[row])
            _sum_outputs(networks)
            _update_outputs(networks, networks.targets[y[row]], rates[y[row]])
            _propagate_back(networks)
            previous = row
    _update_and_activate_hidden(networks, X[previous], X[previous])


@kernel(inner=True)
def _compute_sigmoid(x: Vector) -> Vector:
    return 1 / (1 + simd.exp2(simd.minimum(simd.maximum(x, -_MAX_LOGIT), _MAX_LOGIT) * -math.log2(math.e)))


@kernel(inner=True)
def _update_and_activate_hidden(networks: NetworkBatch, previous: Floats, row: Floats) -> None:
    """Apply the hidden weights' update for `previous`, and compute the activations for `row`, in one pass."""
    blocks, zeros = len(networks.unit_counts), (splat(np.float32(0)), splat(np.float32(0)))
    x_previous, x_current, steps = as_pointer(previous), as_pointer(row), networks.hidden_steps
    for block in range(0, blocks, _BLOCKS_PER_PASS):
        other = min(block + _BLOCKS_PER_PASS, blocks) - 1
        weights, block_steps, sums = networks.hidden_weights[block], load(steps, block * LANES), zeros
        other_weights, other_steps, other_sums = (networks.hidden_weights[other], load(steps, other * LANES), zeros)
        for index in range(0, len(row), 2):
            inputs = (x_previous[index], x_previous[index + 1], x_current[index], x_current[index + 1])
            sums = _add_two_inputs(sums, weights, index, block_steps, inputs)
            if other > block:
                other_sums = _add_two_inputs(other_sums, other_weights, index, other_steps, inputs)
        store(networks.hidden, other * LANES, other_sums[0] + other_sums[1])
        store(networks.hidden, block * LANES, sums[0] + sums[1])
    for block in range(blocks):
        activations = _compute_sigmoid(load(networks.hidden, block * LANES))
        is_unit = simd.get_lane_indices() < as_pointer(networks.unit_counts)[block]
        store(networks.hidden, block * LANES, where(is_unit, activations, 0))


@kernel(inner=True)
def _add_two_inputs(
    sums: tuple[Vector, Vector], weights: Floats, index: int, steps: Vector, inputs: tuple[np.float32, ...]
) -> tuple[Vector, Vector]:
    """Add to the even and odd partial `sums`. `inputs` holds two of the previous row, then two of the current."""
    return (
        sums[0] + _update_weights(weights, index, steps * inputs[0]) * inputs[2],
        sums[1] + _update_weights(weights, index + 1, steps * inputs[1]) * inputs[3],
    )


@kernel(inner=True)
def _update_weights(weights: Floats, index: int, change: Vector) -> Vector:
    updated = load(weights, index * LANES) + change
    store(weights, index * LANES, updated)
    return updated


@kernel(inner=True)
def _sum_outputs(networks: NetworkBatch) -> None:
    class_count, block_offsets = len(networks.targets), as_pointer(networks.block_offsets)
    for network in range(len(networks.block_offsets) - 1):
        for label in range(class_count):
            sums = splat(np.float32(0))
            for block in range(block_offsets[network], block_offsets[network + 1]):
                weights = load(networks.output_weights, (block * class_count + label) * LANES)
                sums += weights * load(networks.hidden, block * LANES)
            as_pointer(networks.outputs)[network * class_count + label] = simd.reduce_sum(sums)


@kernel(inner=True)
def _update_outputs(networks: NetworkBatch, targets: Floats, rate: np.float32) -> None:
    for index in range(0, len(targets), LANES):
        biases = load(networks.output_biases, index)
        outputs = _compute_sigmoid(load(networks.outputs, index) + biases)
        steps = ((load(targets, index) - outputs) * rate) * (outputs * (1 - outputs))
        store(networks.outputs, index, steps)
        store(networks.output_biases, index, biases + steps)


@kernel(inner=True)
def _propagate_back(networks: NetworkBatch) -> None:
    class_count, block_offsets = len(networks.targets), as_pointer(networks.block_offsets)
    for network in range(len(networks.block_offsets) - 1):
        for block in range(block_offsets[network], block_offsets[network + 1]):
            hidden = load(networks.hidden, block * LANES)
            deltas = splat(np.float32(0))
            for label in range(class_count):
                step = as_pointer(networks.outputs)[network * class_count + label]
                deltas += load(networks.output_weights, (block * class_count + label) * LANES) * step
                _update_weights(networks.output_weights, block * class_count + label, hidden * step)
            store(networks.hidden_steps, block * LANES, deltas * (hidden * (1 - hidden)))
