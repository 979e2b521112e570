"""Estimate of a job's CPU time, from one tuning split and one test split on growing samples of their rows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldrank.core.array_types import Floats
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.tuning import Tuner, TuningResult
from foldrank.planning.specs import JobSpec
from foldrank.resampling.splits import Split, Splits
from foldrank.resampling.subsampling import draw_inclusion_order, subsample_rows

_WARMUP_ROWS, _INITIAL_ROWS, _GROWTH_FACTOR = 60, 150, 3
_MIN_RELIABLE_SECONDS = 0.7
_MAX_CANDIDATES = 3
_MAX_EXPONENT = 2.2
"""Upper bound on the exponent with which time is assumed to grow in the row count."""


def estimate_seconds(spec: JobSpec, dataset: Dataset, splits: Splits) -> float:
    """Return the expected CPU seconds of the job `spec` over all its cells and all `splits` of `dataset`."""
    if spec.member_jobs:  # the members are timed by themselves
        return 0
    estimator = spec.pipeline.estimator
    reduced = replace(estimator, budget=min(estimator.budget, _MAX_CANDIDATES))
    tuner = Tuner(replace(spec, pipeline=replace(spec.pipeline, estimator=reduced)), dataset)
    order = draw_inclusion_order(dataset, np.random.default_rng(0))
    choices: list[TuningResult] = []

    def run_tuning(split: Split) -> None:
        results = tuner.tune_cells(range(len(spec.sizes)), [split], 0).values()
        choices[:] = [result for result in results if isinstance(result, TuningResult)]

    def run_test(split: Split) -> None:
        for choice in choices:
            tuner.fit_model(choice, split.train, seed=0).predict(tuner.dataset.features.matrix[split.test])

    tuning_seconds = _extrapolate_seconds(run_tuning, splits.inner[0][0], order, warm_up=True)
    was_fitted = any(choice.trials for choice in choices)
    test_seconds = _extrapolate_seconds(run_test, splits.outer[0], order, warm_up=not was_fitted)
    tuning_count = sum(splits.summary.inner_counts) * estimator.budget / reduced.budget
    # A random search also tests the choices of smaller budgets, which takes about one more fit.
    return tuning_seconds * tuning_count + test_seconds * len(splits.outer) * (1 + (estimator.budget > 1))


def _extrapolate_seconds(run: Callable[[Split], None], split: Split, order: Floats, *, warm_up: bool) -> float:
    """Time `run` on growing fractions of `split` until the time is reliable, and extrapolate to all rows."""

    def measure_seconds(fraction: float) -> float:
        sample = Split(subsample_rows(split.train, order, fraction), subsample_rows(split.test, order, fraction))
        start_time = time.process_time()
        run(sample)
        return time.process_time() - start_time

    if warm_up:  # the first call includes imports and compilation
        measure_seconds(min(1, _WARMUP_ROWS / len(split.train)))
    fraction = min(1, _INITIAL_ROWS / len(split.train))
    timings = [(fraction, measure_seconds(fraction))]
    while fraction < 1 and (len(timings) < 2 or timings[-1][1] < _MIN_RELIABLE_SECONDS):
        fraction = min(1, _GROWTH_FACTOR * fraction)
        timings.append((fraction, measure_seconds(fraction)))
    seconds = timings[-1][1]
    if fraction == 1:  # a short time is noisy, so take the minimum of two
        return min(seconds, measure_seconds(1)) if seconds < _MIN_RELIABLE_SECONDS else seconds
    previous_fraction, previous_seconds = timings[-2]
    exponent = math.log(seconds / max(previous_seconds, 1e-6), fraction / previous_fraction)
    if exponent > 1:
        return float(seconds / fraction ** min(exponent, _MAX_EXPONENT))
    # Sublinear growth is modelled as a fixed cost plus a cost per row.
    return seconds + max(0, seconds - previous_seconds) * (1 - fraction) / (fraction - previous_fraction)
