"""Seeded error rates, from a short run of the simulation that docs/statistics.md reports."""

import importlib

import numpy as np
import pandas as pd
import pytest
from study_helpers import ROOT

from foldrank.stats.comparison import compare_across_datasets

pytestmark = pytest.mark.slow


@pytest.fixture(name="simulation")
def import_simulation(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("error_rates")


def compute_max_error_rate(run_count):
    """Return the nominal 5% plus two standard errors of a proportion of `run_count` trials."""
    return 0.05 + 2 * np.sqrt(0.05 * 0.95 / run_count)


@pytest.mark.parametrize("design", ["10 folds", "15 uneven groups", "6 unequal sites", "Test set of 40"])
def test_error_rates_within_dataset(simulation, design):
    replicates = simulation.simulate_replicates(design, "moderate", 30, seed=2)
    metrics = ["accuracy", "mcc", "auc", "log_loss"]
    rates = pd.concat([simulation.measure_rates(replicates, name) for name in metrics]).mean()
    assert rates["coverage"] >= 0.92
    assert rates["type I"] <= 0.05
    assert rates["best kept"] >= 0.95
    assert design != "10 folds" or rates["power"] >= 0.3


@pytest.mark.parametrize(
    ("classifier_count", "dataset_count", "run_count"), [(2, 30, 100), (7, 12, 50), (20, 15, 20), (7, 5, 15)]
)
def test_error_rates_across_datasets(classifier_count, dataset_count, run_count):
    rng, errors = np.random.default_rng(0), []
    for _ in range(run_count):
        hits = rng.binomial(100, rng.uniform(0.6, 0.95, (dataset_count, 1)), (dataset_count, classifier_count))
        result = compare_across_datasets(pd.DataFrame(hits / 100).add_prefix("c"), margin=None)
        errors.append([result.pairs["significant"].any(), "c0" not in result.could_be_best])
    assert np.mean(errors, axis=0).max() <= compute_max_error_rate(run_count)
