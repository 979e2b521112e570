"""Hyperparameter candidates from a grid or a random search, and the selection among sizes."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foldrank.core.hashing import derive_seed
from foldrank.core.registry import Range, resolve_values
from foldrank.planning.specs import EstimatorSpec

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

type Candidate = dict[str, Any]
"""Parameter values by name, as for `set_params`."""

_DRAWS_PER_CANDIDATE = 20
"""Bounds the sampling in a space that has fewer distinct candidates than the budget."""


def generate_candidates(
    spec: EstimatorSpec, estimator: BaseEstimator, shape: tuple[int, ...], seed: int
) -> list[Candidate]:
    """Return the candidates of `spec` for training data of the given `shape`.

    In a grid the last parameter varies fastest. A random search starts with the parameters of `estimator` and
    continues with the distinct points of a Sobol sequence that `seed` scrambles. So even a few candidates spread
    over each range, and a larger budget only appends candidates.
    """
    values = [resolve_values(item, shape) for item in spec.grid.values()]
    grid = [dict(zip(spec.grid, combination, strict=True)) for combination in itertools.product(*values)]
    if not spec.space:
        return grid
    from scipy.stats import qmc  # slow to import, and the main process imports this module

    params = estimator.get_params(deep=True)
    default = {key: params[key] for key in spec.space if params.get(key) is not None}
    candidates = {repr(default): default}
    space = {key: resolve_values(values, shape) for key, values in spec.space.items()}
    sampler = qmc.Sobol(len(space), rng=derive_seed(seed, "search", *space))
    for point in sampler.random_base2(math.ceil(math.log2(_DRAWS_PER_CANDIDATE * spec.budget))).tolist():
        if len(candidates) == spec.budget:
            break
        candidate = {key: _sample_value(space[key], quantile) for key, quantile in zip(space, point, strict=True)}
        candidates.setdefault(repr(candidate), candidate)
    return [candidate | fixed for fixed in grid for candidate in candidates.values()]


def list_budget_checkpoints(budget: int) -> list[int]:
    """Return the candidate counts at which a random search is evaluated: 1, 2, 5, 10, 20, ..., `budget`."""
    counts = (step * 10**power for power in range(len(str(budget))) for step in (1, 2, 5))
    return [*(count for count in counts if count < budget), budget]


def select_best_cell(inner_scores: Sequence[float]) -> int:
    """Return the index of the cell (representation and size) that a classifier's `tuned` row uses.

    `inner_scores` are signed so that higher is better. A tie goes to the first cell.
    """
    return int(np.argmax(inner_scores))


def _sample_value(values: Sequence[object] | Range, quantile: float) -> object:
    if not isinstance(values, Range):
        return values[int(quantile * len(values))]
    low, high = values.low, values.high + values.integer
    value = low * (high / low) ** quantile if values.log else low + quantile * (high - low)
    # Four significant digits distinguish the candidates and are short enough to report.
    return math.floor(value) if values.integer else min(max(float(f"{value:.4g}"), low), high)
