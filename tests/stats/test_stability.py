"""Stability of feature selection."""

import numpy as np
import pytest

from foldrank.stats.stability import compute_selection_stability


def test_stability_is_one_for_agreement_and_near_zero_for_chance():
    assert compute_selection_stability(np.full(5, 10), 10, 100) == 1
    rng = np.random.default_rng(0)
    selected = np.concatenate([rng.choice(200, 20, replace=False) for _ in range(50)])
    assert compute_selection_stability(np.bincount(selected), 50, 200) == pytest.approx(0, abs=0.01)
    assert np.isnan(compute_selection_stability(np.full(4, 10), 10, 4))
