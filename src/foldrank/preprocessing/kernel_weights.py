"""Weights on the simplex for a `stack` of Gram matrices of shape (n_kernels, n_samples, n_samples)."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import linalg, optimize

from foldrank.core.array_types import Array, Floats
from foldrank.preprocessing.eigensolvers import compute_top_eigenpairs

_INITIAL_POPULATION_SIZE = 30
_PARENT_COUNT = 5
_MUTATED_GENE_COUNT = 5


def center_gram(gram: Floats, training_means: Floats | None = None) -> Floats:
    """Centre `gram`, or a stack of them, in feature space. For new rows, pass the `training_means` of its columns."""
    shifted = gram - (gram.mean(axis=-2, keepdims=True) if training_means is None else training_means)
    shifted -= shifted.mean(axis=-1, keepdims=True)
    return shifted


def compute_trace_fraction(gram: Floats, count: int) -> float:
    """Compute the fraction of the trace of `gram` in its `count` leading eigenvalues."""
    trace = np.trace(gram)
    return float(compute_top_eigenpairs(gram, count)[0].sum() / trace) if trace > 0 else 0.0


def compute_exact_weights(stack: Floats, count: int) -> Floats:
    """Maximise `compute_trace_fraction`. It is quasi-convex in the weights (Ky Fan, 1949), so a vertex is optimal."""
    return np.eye(len(stack))[np.argmax([compute_trace_fraction(gram, count) for gram in stack])]


def compute_genetic_weights(stack: Floats, count: int, generations: int, random_state: np.random.RandomState) -> Floats:
    """Maximise `compute_trace_fraction` by genetic search. The result is never better than `compute_exact_weights`.

    This is the algorithm of Montano Rivas' thesis on kernel PCA (Universidad Veracruzana).
    """

    def compute_fitness(weights: Floats) -> float:
        return compute_trace_fraction(np.tensordot(weights, stack, 1), count)

    population = random_state.uniform(size=(_INITIAL_POPULATION_SIZE, len(stack)))
    parents = _select_parents(population / population.sum(axis=1, keepdims=True), compute_fitness)
    best_by_generation = [parents[0]]
    for _ in range(generations):
        first, second = np.array(list(combinations(parents, 2))).transpose(1, 0, 2)
        blend = random_state.uniform(size=(len(first), 1))
        children = np.vstack([blend * first + (1 - blend) * second, (1 - blend) * first + blend * second])
        mutants = children.copy()
        for mutant in mutants:
            genes = random_state.permutation(len(mutant))[:_MUTATED_GENE_COUNT]
            mutant[genes] = mutant[random_state.permutation(genes)]
        parents = _select_parents(np.vstack([children, mutants]), compute_fitness)
        best_by_generation.append(parents[0])
    return max(best_by_generation, key=compute_fitness)


def _select_parents(population: Floats, compute_fitness: Callable[[Floats], float]) -> list[Floats]:
    return sorted(population, key=compute_fitness, reverse=True)[:_PARENT_COUNT]


def compute_alignment_weights(stack: Floats, y: Array) -> Floats:
    """Maximise the centred alignment with `y`, as in Cortes, Mohri and Rostamizadeh (2012), JMLR 13."""
    flat = center_gram(stack).reshape(len(stack), -1)
    norms = np.linalg.norm(flat, axis=1)
    norms[norms <= 1e-12 * norms.max()] = np.inf  # a constant kernel gets no weight
    flat /= norms[:, None]
    # The same least-squares problem, on a square root of the kernels' small matrix of inner products.
    values, vectors = compute_top_eigenpairs(flat @ flat.T, len(stack))
    if not len(values):
        return make_uniform_weights(len(stack))
    roots, target = np.sqrt(values), center_gram(np.equal.outer(y, y).astype(float))
    solution = optimize.nnls((vectors * roots).T, vectors.T @ (flat @ target.ravel()) / roots)[0] / norms
    return solution / solution.sum() if solution.any() else make_uniform_weights(len(stack))


def compute_fisher_ratio(gram: Floats, y: Array, ridge: float) -> tuple[float, Floats]:
    """Return the kernel Fisher ratio with regularisation `ridge`, and the discriminants' coefficients as columns.

    For more than two classes in `y`, the ratio is the sum of the one-vs-rest ratios.
    """
    labels = np.unique(y)
    ratio, coefficients = 0.0, []
    for label in labels[:1] if len(labels) == 2 else labels:
        in_class = y == label
        contrast = np.where(in_class, 1 / in_class.sum(), -1 / max(1, (~in_class).sum()))
        class_centred = _center_within_classes(gram, in_class)
        within = _center_within_classes(class_centred.T, in_class) + ridge * np.eye(len(y))
        solved = linalg.solve(within, (class_centred @ contrast)[:, None], assume_a="sym", check_finite=False)
        alpha = (contrast - _center_within_classes(solved, in_class)[:, 0]) / ridge
        ratio += float(contrast @ gram @ alpha)
        coefficients.append(alpha)
    return ratio, np.column_stack(coefficients)


def _center_within_classes(matrix: Floats, in_class: Array) -> Floats:
    """Centre the rows inside and outside `in_class` separately, and divide by the square root of their number."""
    result = np.empty_like(matrix)
    for mask in (in_class, ~in_class):
        if mask.any():
            result[mask] = (matrix[mask] - matrix[mask].mean(axis=0)) / np.sqrt(mask.sum())
    return result


def compute_fisher_weights(stack: Floats, y: Array, ridge: float) -> Floats:
    """Maximise the Fisher ratio, which is concave in the weights, as in Kim, Magnani and Boyd (2006), ICML."""

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        ratio, alphas = compute_fisher_ratio(np.tensordot(weights, stack, 1), y, ridge)
        return -ratio, -ridge * ((stack @ alphas) * alphas).sum(axis=(1, 2))

    solution = optimize.minimize(
        compute_loss,
        make_uniform_weights(len(stack)),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(len(stack)), 1, 1),
        options={"ftol": 1e-10, "maxiter": 200},
    )
    weights = np.where(solution.x > 1e-10, solution.x, 0)
    return weights / weights.sum()


def make_uniform_weights(count: int) -> Floats:
    """Return `count` equal weights."""
    return np.full(count, 1 / count)
