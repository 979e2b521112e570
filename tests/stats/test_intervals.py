"""The score interval, against SciPy and its defining equation."""

import math

import pytest
from scipy import stats

from foldrank.stats.intervals import compute_score_interval


@pytest.mark.parametrize("successes", [0, 1, 4, 8])
def test_proportion_gets_wilson_interval(successes):
    expected = stats.binomtest(successes, 8).proportion_ci(method="wilson")
    assert compute_score_interval(successes / 8, 0, math.inf, (0, 1), 1 / 8) == pytest.approx(tuple(expected))


def test_variance_sets_the_effective_sample_size():
    expected = stats.binomtest(8, 40).proportion_ci(method="wilson")
    assert compute_score_interval(0.2, 0.2 * 0.8 / 40, math.inf, (0, 1), 1 / 100) == pytest.approx(tuple(expected))


def test_interval_is_equivariant_under_a_change_of_bounds():
    unit = compute_score_interval(0.9, 0.004, 9, (0, 1))
    assert compute_score_interval(0.8, 0.016, 9, (-1, 1)) == pytest.approx([2 * bound - 1 for bound in unit])


def test_loss_bounds_solve_the_quasi_poisson_score_equation():
    lower, upper = compute_score_interval(0.1, 0.01, 20, (0, math.inf))
    assert 0 < lower < 0.1 < upper
    for bound in (lower, upper):
        assert abs(0.1 - bound) / math.sqrt(0.1 * bound) == pytest.approx(stats.t.ppf(0.975, 20))


def test_unbounded_score_gets_t_interval():
    assert compute_score_interval(-3, 4, 5, (-math.inf, math.inf)) == pytest.approx(stats.t.interval(0.95, 5, -3, 2))
