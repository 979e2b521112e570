"""Pareto front of score against cost."""

import numpy as np

from foldrank.core.array_types import Bools, Floats


def find_pareto_front(cost: Floats, score: Floats) -> Bools:
    """Return a mask of the non-dominated points, for lower `cost` and higher `score`."""
    is_no_worse = (cost <= cost[:, None]) & (score >= score[:, None])
    is_better = (cost < cost[:, None]) | (score > score[:, None])
    return np.count_nonzero(is_no_worse & is_better, axis=1) == 0
