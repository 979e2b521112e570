"""Sequential minimal optimisation on a precomputed matrix of products, along a path of costs.

A kernel is a function of the *product* of two rows: their squared distance if Gaussian, else their dot product.

Training rows are sorted by class, and each class is padded to a multiple of `LANES`. A row's *alpha* is its signed dual
coefficient divided by the cost. Its bounds are thus independent of the cost, and the solution at one cost is a feasible
start for the next. A row's *residual* is its sign minus the decision value without the intercept. Each step increases
the alpha of the *up* row and decreases that of the *down* row.

References
----------
Fan, Chen and Lin (2005), Working set selection using second order information for training support vector machines,
JMLR 6.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled import simd
from foldrank.classifiers.compiled.jit import kernel as compiled
from foldrank.classifiers.compiled.simd import LANES, Pointer, Vector, as_pointer, load, splat, store, where
from foldrank.core.array_types import Bools, Floats, Ints

GAUSSIAN, POLYNOMIAL, SIGMOID = range(3)
_MIN_EXPONENT = -60.0
"""Exponents are clipped to this value, which avoids slow subnormal numbers."""

type RowBlocks = Iterator[tuple[slice, Floats]]
"""A matrix as blocks of rows, each with its slice."""
type ProductFunction = Callable[[Ints, Ints], RowBlocks]
"""Computes the products of two arrays of training row indices."""

TOLERANCE = 1e-3
REST = -1
"""Class index that denotes all other classes."""

_MIN_CURVATURE = 1e-12
_MAX_STEPS = 10_000_000


class KernelFunction(NamedTuple):
    """exp(−scale × product), (scale × product + offset) ** degree, or tanh(scale × product + offset)."""

    kernel_type: int
    scale: float
    offset: float = 0.0
    degree: int = 1

    def compute_values(self, products: Floats, out: Floats) -> Floats:
        """Evaluate the kernel on `products` for prediction, in the precision of `out`."""
        if self.kernel_type == GAUSSIAN:
            np.multiply(products, -self.scale, out=out)
            return np.exp(np.clip(out, _MIN_EXPONENT, 0, out=out), out=out)
        linear = products * self.scale + self.offset
        if self.kernel_type == SIGMOID:
            return np.tanh(linear, out=out)
        out[:] = linear
        for _ in range(self.degree - 1):  # many times quicker than a power
            out *= linear
        return out


@compiled(inner=True)
def evaluate_kernel(kernel: KernelFunction, products: Vector) -> Vector:
    """Evaluate `kernel` on `products` for training, in single precision."""
    if kernel.kernel_type == GAUSSIAN:
        return _compute_clipped_exp(products * -kernel.scale)
    linear = products * kernel.scale + kernel.offset
    if kernel.kernel_type == SIGMOID:
        positive, negative = _compute_clipped_exp(linear * 2), _compute_clipped_exp(linear * -2)
        return (positive - negative) / (positive + negative)
    power = linear
    for _ in range(kernel.degree - 1):
        power = power * linear
    return power


@compiled(inner=True)
def _compute_clipped_exp(exponents: Vector) -> Vector:
    return simd.exp2(simd.minimum(simd.maximum(exponents, _MIN_EXPONENT), 0) * math.log2(math.e))


@compiled(allocates=False)
def compute_weighted_sums(kernel: KernelFunction, products: Floats, weights: Floats, sums: Floats) -> None:
    """Fill `sums` with the kernel matrix times `weights`, whose length must be a multiple of `LANES`."""
    for row in range(len(products)):
        lanes = splat(0.0)
        for index in range(0, len(weights), LANES):
            values = evaluate_kernel(kernel, simd.to_float32(load(products[row], index)))
            lanes += simd.to_float64(values) * load(weights, index)
        sums[row] = simd.reduce_sum(lanes)


class ConvergenceError(ValueError):
    """The solver reached its iteration limit, or the kernel values overflowed."""

    def __init__(self, cost: float) -> None:
        super().__init__(f"The SVM did not converge with C = {cost:g}. Standardise the features, or lower C.")


class Machines(NamedTuple):
    """The binary machines of one kernel, for ascending `costs`, each warm-started from the previous solution."""

    kernel: KernelFunction
    costs: Floats
    coefficients: Floats
    """Shape (n_costs, n_classes − 1, n_rows) for one-vs-one, or (n_costs, n_classes, n_rows) for one-vs-rest."""
    intercepts: Floats
    """Shape (n_costs, n_machines)."""


class DualProblem(NamedTuple):
    """Arrays of the dual problem, reused for all machines, kernels and costs."""

    products: Floats
    gram: Floats
    """Kernel values, valid for the rows where `is_cached`. With a single kernel it may alias `products`."""
    is_cached: Bools
    half_diagonal: Floats
    """Half of each row's kernel value with itself."""
    starts: Ints
    """Index of each class's first row, followed by the padded row count."""
    row_weights: Floats
    """Each row's class weight, and 0 for padding."""
    signs: Floats
    alphas: Floats
    residuals: Floats
    upper_mask: Floats
    """Infinity where alpha is at its upper bound, else 0, so that subtracting it masks the row."""
    lower_mask: Floats
    blocks: Ints
    """Index of the first row of each vector of the current machine."""


def create_problem(starts: Ints, row_weights: Floats, *, keep_products: bool) -> DualProblem:
    """Allocate a problem. Unless `keep_products` is set, kernel values overwrite the products."""
    row_count = len(row_weights)
    products = simd.allocate_aligned((row_count, row_count), np.float32)
    gram = simd.allocate_aligned((row_count, row_count), np.float32) if keep_products else products
    half_diagonal = simd.allocate_aligned_zeros((row_count,), np.float32)
    upper, lower = simd.allocate_aligned_zeros((2, row_count), np.float32)
    signs, alphas, residuals = simd.allocate_aligned_zeros((3, row_count), np.float64)
    is_cached, blocks = np.empty(row_count, dtype=bool), np.empty(row_count // LANES, dtype=np.int64)
    return DualProblem(
        products, gram, is_cached, half_diagonal, starts, row_weights, signs, alphas, residuals, upper, lower, blocks
    )


def load_products(problem: DualProblem, products: ProductFunction, rows: Ints) -> None:
    """Fill `problem.products` with the pairwise products of `rows`."""
    square = problem.products[: len(rows), : len(rows)]
    for block, values in products(rows, rows):
        square[block] = values


@compiled(allocates=False)
def solve_path(problem: DualProblem, class_pairs: Ints, machines: Machines) -> bool:
    """Fill the coefficients and intercepts of `machines` for all `class_pairs`. Return whether all converged."""
    kernel, costs, coefficients, intercepts = machines
    row_count = len(problem.is_cached)
    _reset_kernel_cache(problem, kernel, row_count)
    for machine, (first, second) in enumerate(class_pairs):
        count = _init_class(problem, first, 1.0, 0)
        for other in range(len(problem.starts) - 1):
            if other == second or (second == REST and other != first):
                count = _init_class(problem, other, -1.0, count)
        blocks = problem.blocks[:count]
        for step in range(len(costs)):
            if step:
                _rescale_residuals(problem, blocks, costs[step] / costs[step - 1])
            converged, intercept = _optimise_dual(problem, blocks, row_count, kernel, costs[step], TOLERANCE)
            if not converged:
                return False
            intercepts[step, machine] = intercept
            for index in blocks:
                slot = second - 1 if second != REST and problem.signs[index] > 0 else first
                store(coefficients[step, slot], index, load(problem.alphas, index) * costs[step])
    return True


@compiled(allocates=False)
def solve_subproblem(
    problem: DualProblem, row_count: int, kernel: KernelFunction, cost: float, tolerance: float
) -> bool:
    """Optimise the first `row_count` rows from their current alphas and residuals. Return whether it converged."""
    _reset_kernel_cache(problem, kernel, row_count)
    for row in range(row_count):
        _set_alpha(problem, row, problem.alphas[row])
        problem.blocks[row // LANES] = row & -LANES
    return _optimise_dual(problem, problem.blocks[: row_count // LANES], row_count, kernel, cost, tolerance)[0]


@compiled(inner=True)
def _reset_kernel_cache(problem: DualProblem, kernel: KernelFunction, row_count: int) -> None:
    for row in range(row_count):
        if kernel.kernel_type == GAUSSIAN:
            problem.products[row, row] = 0  # remove the rounding error of the self-distance
        problem.is_cached[row], problem.half_diagonal[row] = False, problem.products[row, row]
    for index in range(0, row_count, LANES):
        store(problem.half_diagonal, index, evaluate_kernel(kernel, load(problem.half_diagonal, index)) * 0.5)


@compiled(inner=True)
def _init_class(problem: DualProblem, label: int, sign: float, block_count: int) -> int:
    for row in range(problem.starts[label], problem.starts[label + 1]):
        problem.signs[row] = problem.residuals[row] = sign
        _set_alpha(problem, row, 0.0)
    for index in range(problem.starts[label], problem.starts[label + 1], LANES):
        problem.blocks[block_count] = index
        block_count += 1
    return block_count


@compiled(inner=True)
def _get_bounds(problem: DualProblem, row: int) -> tuple[float, float]:
    bound = as_pointer(problem.row_weights)[row] * as_pointer(problem.signs)[row]
    return min(bound, 0.0), max(bound, 0.0)


@compiled(inner=True)
def _set_alpha(problem: DualProblem, row: int, alpha: float) -> None:
    low, high = _get_bounds(problem, row)
    as_pointer(problem.alphas)[row] = alpha
    as_pointer(problem.upper_mask)[row] = np.inf if alpha >= high else 0
    as_pointer(problem.lower_mask)[row] = np.inf if alpha <= low else 0


@compiled(inner=True)
def _rescale_residuals(problem: DualProblem, blocks: Ints, ratio: float) -> None:
    for index in blocks:
        signs = load(problem.signs, index)
        store(problem.residuals, index, signs - (signs - load(problem.residuals, index)) * ratio)


@compiled(inner=True)
def _get_kernel_row(problem: DualProblem, row: int, row_count: int, kernel: KernelFunction) -> Pointer:
    """Return the kernel values of `row`. They are computed lazily: rows far from the margin never need them."""
    if not problem.is_cached[row]:
        problem.is_cached[row] = True
        for index in range(0, row_count, LANES):
            store(problem.gram[row], index, evaluate_kernel(kernel, load(problem.products[row], index)))
    return as_pointer(problem.gram[row])


@compiled(allocates=False)
def _optimise_dual(
    problem: DualProblem, blocks: Ints, row_count: int, kernel: KernelFunction, cost: float, tolerance: float
) -> tuple[bool, float]:
    """Run SMO. Return whether it converged, and the intercept."""
    alphas, residuals = as_pointer(problem.alphas), as_pointer(problem.residuals)
    half_diagonal = as_pointer(problem.half_diagonal)
    up_row = down_row = _get_kernel_row(problem, blocks[0], row_count, kernel)
    step_size = 0.0
    for _ in range(_MAX_STEPS):
        up, min_residual = _update_and_select_up(problem, blocks, up_row, down_row, step_size * cost)
        if np.float32(residuals[up]) - min_residual < tolerance:
            return True, _compute_intercept(problem, blocks, (residuals[up] + min_residual) / 2)
        up_row = _get_kernel_row(problem, up, row_count, kernel)
        down = _select_down(problem, blocks, up_row, half_diagonal[up], residuals[up])
        down_row = _get_kernel_row(problem, down, row_count, kernel)
        high, low = _get_bounds(problem, up)[1], _get_bounds(problem, down)[0]
        up_slack, down_slack = high - alphas[up], alphas[down] - low
        curvature = max(2 * (np.float64(half_diagonal[up]) + half_diagonal[down] - up_row[down]), _MIN_CURVATURE)
        step_size = min((residuals[up] - residuals[down]) / (curvature * cost), up_slack, down_slack)
        if not step_size > 0:  # the kernel's values overflowed
            break
        _set_alpha(problem, up, high if step_size == up_slack else alphas[up] + step_size)
        _set_alpha(problem, down, low if step_size == down_slack else alphas[down] - step_size)
    return False, 0.0


@compiled(inner=True)
def _update_and_select_up(
    problem: DualProblem, blocks: Ints, up_row: Pointer, down_row: Pointer, change: float
) -> tuple[int, float]:
    """Apply the last step to the residuals.

    Return the row with the maximum residual among those whose alpha can increase, and the minimum residual among those
    whose alpha can decrease.
    """
    max_residual, min_residual, block_starts = splat(np.float32(-np.inf)), splat(np.float32(np.inf)), splat(np.int32(0))
    for index in blocks:
        difference = simd.to_float64(load(up_row, index)) - simd.to_float64(load(down_row, index))
        residuals = load(problem.residuals, index) - difference * change
        store(problem.residuals, index, residuals)
        rounded = simd.to_float32(residuals)
        candidates = rounded - load(problem.upper_mask, index)
        block_starts = where(candidates > max_residual, index, block_starts)
        max_residual = simd.maximum(candidates, max_residual)
        min_residual = simd.minimum(rounded + load(problem.lower_mask, index), min_residual)
    return _find_max_row(max_residual, block_starts), simd.reduce_min(min_residual)


@compiled(inner=True)
def _select_down(problem: DualProblem, blocks: Ints, up_row: Pointer, half: np.float32, max_residual: float) -> int:
    """Return the row that, paired with the up row, improves the objective most."""
    best, block_starts = splat(np.float32(-1)), splat(np.int32(0))
    for index in blocks:
        residuals = simd.to_float32(load(problem.residuals, index)) + load(problem.lower_mask, index)
        violations = simd.maximum(max_residual - residuals, 0)
        curvatures = simd.maximum(load(problem.half_diagonal, index) + half - load(up_row, index), _MIN_CURVATURE)
        gains = violations * violations / curvatures
        block_starts = where(gains > best, index, block_starts)
        best = simd.maximum(gains, best)
    return _find_max_row(best, block_starts)


@compiled(inner=True)
def _find_max_row(values: Vector, block_starts: Vector) -> int:
    return simd.reduce_max(where(values == simd.reduce_max(values), block_starts + simd.get_lane_indices(), 0))


@compiled(inner=True)
def _compute_intercept(problem: DualProblem, blocks: Ints, fallback: float) -> float:
    """Return the mean residual of the free support vectors, or `fallback` if there are none."""
    sums = counts = splat(0.0)
    for index in blocks:
        is_free = load(problem.upper_mask, index) + load(problem.lower_mask, index) == 0
        sums, counts = where(is_free, sums + load(problem.residuals, index), sums), where(is_free, counts + 1, counts)
    return simd.reduce_sum(sums) / simd.reduce_sum(counts) if simd.reduce_sum(counts) else fallback
