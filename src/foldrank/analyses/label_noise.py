"""Label noise: the cross-validation repeated with a growing fraction of wrong training labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldrank.analyses.base import CrossValidation, ResultRow
from foldrank.evaluation.ensemble import Model, create_search
from foldrank.planning.plan import NOISE_RATES


def compute_label_noise(validation: CrossValidation) -> list[ResultRow]:
    """Return the `score` on the true test labels and its `deviation` over folds, for each `rate` of flipped labels.

    A flipped label becomes any other class with equal probability. Frénay and Verleysen (2014), Classification in
    the presence of label noise: a survey, IEEE Transactions on Neural Networks and Learning Systems 25.
    """
    dataset, rng = validation.dataset, validation.create_rng()
    # Every rate and classifier shares these draws, so a higher rate only adds flips, and the scores are paired.
    order, class_count = rng.permutation(len(dataset.y)), len(dataset.labels)
    flipped = (dataset.y + rng.integers(1, class_count, len(dataset.y))) % class_count

    def fit_noisy_models(rate: float) -> Iterator[Model]:
        for fold, split in enumerate(validation.splits.outer):
            cutoff = np.sort(order[split.train])[round(rate * len(split.train))] if rate else 0
            noisy = replace(dataset, y=np.where(order < cutoff, flipped, dataset.y))
            inner_splits, _ = validation.splits.get_inner_splits(fold)
            yield create_search(validation.job.specs, noisy).fit(split.train, inner_splits, fold)

    rows: list[ResultRow] = []
    for rate in NOISE_RATES:
        rows.append({"rate": rate, **validation.summarise_models(fit_noisy_models(rate))})
        validation.report_progress(len(rows) / len(NOISE_RATES))
    return rows
