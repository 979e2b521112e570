"""Multiclass SVM training for several kernels and costs, and computation of the margins."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foldrank.classifiers.compiled.simd import pad_to_lanes
from foldrank.classifiers.multiclass import list_class_pairs
from foldrank.classifiers.svm import solver
from foldrank.classifiers.svm.solver import REST, TOLERANCE, KernelFunction, Machines, ProductFunction, RowBlocks
from foldrank.core.array_types import Bools, Floats, Ints

MAX_DENSE_ROWS = 6000
"""Maximum row count for which the full matrix of products is stored and shared by all kernels."""

WORKING_SET_SIZE = 1024
_MAX_ROUNDS = 100_000
_RELATIVE_TOLERANCE = 0.1
"""Tolerance of a working set, relative to the maximum violation of the full problem."""
_MIN_SHRINK_FRACTION = 0.1


type RegularisationPath = tuple[KernelFunction, list[float]]
"""A kernel and its ascending costs."""


class Solution(NamedTuple):
    """The machines of several paths, restricted to their support vectors."""

    support: Ints
    """Indices of the training rows with a non-zero coefficient, sorted by class."""
    starts: Ints
    """Index in `support` of each class's first row, followed by the length of `support`."""
    paths: list[Machines]
    one_vs_rest: bool


def train_machines(
    products: ProductFunction, y: Ints, weights: Floats, paths: Sequence[RegularisationPath], one_vs_rest: bool
) -> Iterator[Solution]:
    """Yield solutions that cover `paths` in order. `weights` multiply each row's cost."""
    if len(y) <= MAX_DENSE_ROWS:
        yield _train_dense(products, y, weights, paths, one_vs_rest)
    else:
        yield from (_train_large(products, y, weights, path, one_vs_rest) for path in paths)


def iter_margins(solution: Solution, products: RowBlocks, precision: type[np.floating]) -> Iterator[Floats]:
    """Yield blocks of margins, of shape (n_costs, n_rows, n_machines), from `products` with the support vectors.

    A positive margin favours a pair's first class or, for one-vs-rest, the single class.
    """
    class_count = len(solution.starts) - 1
    first, second = np.triu_indices(class_count, 1)
    class_slices = [slice(*solution.starts[label : label + 2]) for label in range(class_count)]
    coefficients = [np.vstack(list(path.coefficients), dtype=precision) for path in solution.paths]
    intercepts = np.vstack([path.intercepts for path in solution.paths], dtype=precision)
    for _, block in products:
        block = block.astype(precision, copy=False)
        values, sums = np.empty_like(block), []
        for path, weights in zip(solution.paths, coefficients, strict=True):
            path.kernel.compute_values(block, out=values)
            sums.append([weights[:, rows] @ values[:, rows].T for rows in class_slices])
        by_class = np.concatenate(sums, axis=1).reshape(class_count, len(intercepts), -1, len(block))
        if solution.one_vs_rest:
            by_machine = by_class.sum(axis=0).swapaxes(0, 1)
        else:
            by_machine = by_class[first, :, second - 1] + by_class[second, :, first]
        yield by_machine.transpose(1, 2, 0) + intercepts[:, None]


def _list_machines(class_count: int, one_vs_rest: bool) -> Ints:
    """Return the two class indices of each machine, of shape (n_machines, 2)."""
    return np.array([(label, REST) for label in range(class_count)] if one_vs_rest else list_class_pairs(class_count))


def _allocate_machines(path: RegularisationPath, class_count: int, row_count: int, one_vs_rest: bool) -> Machines:
    (kernel, costs), machine_count = path, len(_list_machines(class_count, one_vs_rest))
    coefficients = np.zeros((len(costs), class_count if one_vs_rest else class_count - 1, row_count))
    return Machines(kernel, np.array(costs, dtype=float), coefficients, np.empty((len(costs), machine_count)))


def _create_solution(rows: Ints, starts: Ints, paths: list[Machines], one_vs_rest: bool) -> Solution:
    support = np.flatnonzero(np.any([path.coefficients.any(axis=(0, 1)) for path in paths], axis=0))
    paths = [path._replace(coefficients=path.coefficients[:, :, support]) for path in paths]
    return Solution(rows[support], np.searchsorted(support, starts), paths, one_vs_rest)


def _train_dense(
    products: ProductFunction, y: Ints, weights: Floats, paths: Sequence[RegularisationPath], one_vs_rest: bool
) -> Solution:
    counts = np.bincount(y)
    starts = np.cumsum([0, *map(pad_to_lanes, counts.tolist())])
    rows, row_weights = np.zeros(starts[-1], dtype=np.int64), np.zeros(starts[-1])
    for label, (start, count) in enumerate(zip(starts, counts, strict=False)):
        members = np.flatnonzero(y == label)
        rows[start : start + count], row_weights[start : start + count] = members, weights[members]
    problem = solver.create_problem(starts, row_weights, keep_products=len(paths) > 1)
    solver.load_products(problem, products, rows)
    class_pairs = _list_machines(len(counts), one_vs_rest)
    solved = [_allocate_machines(path, len(counts), len(rows), one_vs_rest) for path in paths]
    for machines in solved:
        if not solver.solve_path(problem, class_pairs, machines):
            raise solver.ConvergenceError(machines.costs[-1])
    return _create_solution(rows, starts, solved, one_vs_rest)


def _select_rows(products: ProductFunction, rows: Ints) -> ProductFunction:
    return lambda left, right: products(rows[left], rows[right])


def _train_large(
    products: ProductFunction, y: Ints, weights: Floats, path: RegularisationPath, one_vs_rest: bool
) -> Solution:
    counts = np.bincount(y)
    machines = _allocate_machines(path, len(counts), len(y), one_vs_rest)
    for machine, (first, second) in enumerate(_list_machines(len(counts), one_vs_rest)):
        rows = np.flatnonzero(one_vs_rest | (y == first) | (y == second))
        slots = np.full(len(rows), first) if one_vs_rest else np.where(y[rows] == first, second - 1, first)
        subset, is_positive = _select_rows(products, rows), y[rows] == first
        if len(rows) <= MAX_DENSE_ROWS:
            support, _, (pair,), _ = _train_dense(subset, np.where(is_positive, 0, 1), weights[rows], [path], False)
            machines.coefficients[:, slots[support], rows[support]] = pair.coefficients[:, 0]
            machines.intercepts[:, machine] = pair.intercepts[:, 0]
            continue
        problem = WorkingSetSolver(subset, np.where(is_positive, 1.0, -1.0), weights[rows], machines.kernel)
        for step, solution in enumerate(problem.iter_solutions(machines.costs.tolist())):
            machines.coefficients[step, slots, rows], machines.intercepts[step, machine] = solution
    order = np.argsort(y, kind="stable")
    machines = machines._replace(coefficients=machines.coefficients[:, :, order])
    return _create_solution(order, np.cumsum([0, *counts]), [machines], one_vs_rest)


class WorkingSetSolver:
    """Solver of one binary problem, labelled by `signs`, whose kernel matrix is too large to store.

    Each round optimises a *working set* of the rows that most violate optimality, and then updates the other residuals
    with one matrix product. Shrinking removes rows that appear fixed at a bound, until the final optimality check.
    Memory is linear in the rows. The `solver` module defines the other terms.

    References
    ----------
    Joachims (1999), Making large-scale SVM learning practical.
    Wen et al. (2018), ThunderSVM, JMLR 19.
    """

    def __init__(self, products: ProductFunction, signs: Floats, row_weights: Floats, kernel: KernelFunction) -> None:
        self.products, self.signs, self.row_weights, self.kernel = products, signs, row_weights, kernel
        self.lower_bounds, self.upper_bounds = row_weights * np.minimum(signs, 0), row_weights * np.maximum(signs, 0)
        self.alphas, self.residuals = np.zeros(len(signs)), signs.copy()
        starts = np.array([0, WORKING_SET_SIZE])
        self.subproblem = solver.create_problem(starts, np.zeros(WORKING_SET_SIZE), keep_products=False)

    def iter_solutions(self, costs: Sequence[float]) -> Iterator[tuple[Floats, float]]:
        """Yield the dual coefficients and the intercept for each of the ascending `costs`."""
        for previous, cost in zip([costs[0], *costs], costs, strict=False):
            self.residuals = self.signs - (self.signs - self.residuals) * (cost / previous)
            self._optimise_dual(cost)
            is_free = self._get_free_mask()
            up, down = self._get_masked_residuals(np.arange(len(self.signs)))
            intercept = self.residuals[is_free].mean() if is_free.any() else (up.max() + down.min()) / 2
            yield self.alphas * cost, float(intercept)

    def _optimise_dual(self, cost: float) -> None:
        all_rows = active = np.arange(len(self.signs))
        shrunk: list[tuple[Ints, Floats]] = []  # row indices, and all alphas when they were removed
        retained = all_rows[:0]
        for _ in range(_MAX_ROUNDS):
            up, down = self._get_masked_residuals(active)
            max_up, min_down = up.max(), down.min()
            if np.float32(max_up) - np.float32(min_down) < TOLERANCE:  # rounded as in the solver
                if not shrunk:
                    return
                for rows, alphas in shrunk:
                    self._update_residuals(all_rows, (self.alphas - alphas) * cost, rows)
                active, shrunk = all_rows, []
                continue
            working_set = np.union1d(retained, active[_select_violators(up, down, WORKING_SET_SIZE - len(retained))])
            can_shrink = (up < min_down) & (down > max_up)
            if can_shrink.mean() > _MIN_SHRINK_FRACTION:
                shrunk.append((active[can_shrink], self.alphas.copy()))
                active = active[~can_shrink]
                working_set = np.intersect1d(working_set, active, assume_unique=True)
            tolerance = max(0.9 * TOLERANCE, _RELATIVE_TOLERANCE * float(max_up - min_down))
            changes = self._solve_working_set(working_set, cost, tolerance)
            self._update_residuals(working_set, changes * cost, active)
            # Without the free rows that moved most, the next round would undo much of this one.
            is_free = self._get_free_mask(working_set)
            retained = working_set[np.argsort(-np.abs(changes) * is_free)[: min(WORKING_SET_SIZE // 2, is_free.sum())]]
        raise solver.ConvergenceError(cost)

    def _get_free_mask(self, rows: Ints | slice = slice(None)) -> Bools:
        return (self.lower_bounds[rows] < self.alphas[rows]) & (self.alphas[rows] < self.upper_bounds[rows])

    def _get_masked_residuals(self, rows: Ints) -> tuple[Floats, Floats]:
        """Return the residuals where alpha can increase, else −∞; and those where it can decrease, else ∞."""
        alphas, residuals = self.alphas[rows], self.residuals[rows]
        up = np.where(alphas < self.upper_bounds[rows], residuals, -np.inf)
        return up, np.where(alphas > self.lower_bounds[rows], residuals, np.inf)

    def _solve_working_set(self, working_set: Ints, cost: float, tolerance: float) -> Floats:
        """Optimise the alphas of `working_set`, and return their changes."""
        problem, count = self.subproblem, len(working_set)
        solver.load_products(problem, self.products, np.resize(working_set, pad_to_lanes(count)))
        problem.row_weights[count:] = problem.alphas[count:] = 0
        problem.row_weights[:count], problem.signs[:count] = self.row_weights[working_set], self.signs[working_set]
        problem.alphas[:count], problem.residuals[:count] = self.alphas[working_set], self.residuals[working_set]
        if not solver.solve_subproblem(problem, pad_to_lanes(count), self.kernel, float(cost), tolerance):
            raise solver.ConvergenceError(cost)
        changes = problem.alphas[:count] - self.alphas[working_set]
        self.alphas[working_set] = problem.alphas[:count]
        return changes

    def _update_residuals(self, sources: Ints, changes: Floats, targets: Ints) -> None:
        """Update the residuals of `targets` for `changes` in the coefficients of `sources`."""
        changed = np.flatnonzero(changes)
        sums = np.empty(len(targets))
        for start in range(0, len(changed), WORKING_SET_SIZE):
            batch = changed[start : start + WORKING_SET_SIZE]
            weights = np.pad(changes[batch], (0, pad_to_lanes(len(batch)) - len(batch)))
            for block, products in self.products(targets, sources[np.resize(batch, len(weights))]):
                solver.compute_weighted_sums(self.kernel, np.ascontiguousarray(products), weights, sums[block])
            self.residuals[targets] -= sums


def _select_violators(up: Floats, down: Floats, count: int) -> Ints:
    """Return up to `count` indices: half with the largest `up`, and half with the smallest `down`."""
    if len(up) <= count:
        return np.arange(len(up))
    half = count // 2
    return np.append(np.argpartition(-up, half)[:half], np.argpartition(down, half)[:half])
