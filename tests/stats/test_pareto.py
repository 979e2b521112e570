"""Pareto front of score against cost."""

import numpy as np

from foldrank.stats.pareto import find_pareto_front


def test_pareto_front_keeps_ties_and_drops_dominated_points():
    front = find_pareto_front(np.array([1, 1, 2, 3, 4.0]), np.array([5, 5, 4, 9, 9.0]))
    assert list(front) == [True, True, False, True, False]
