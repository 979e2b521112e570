"""Permutation test: the cross-validation repeated on shuffled labels."""

from dataclasses import replace

import numpy as np

from foldrank.analyses.base import CrossValidation, ResultRow
from foldrank.core.array_types import Ints
from foldrank.datasets.dataset import Dataset
from foldrank.planning.plan import PERMUTATION_COUNT
from foldrank.planning.preparation import make_splits
from foldrank.resampling.stratification import get_fold_groups


def run_permutation_test(validation: CrossValidation) -> list[ResultRow]:
    """Return one row with the observed `score`, the `null_scores` and the p-value `p`.

    Ojala and Garriga (2010), Permutation tests for studying classifier performance, JMLR 11.
    """
    observed, _ = validation.score_models(validation.fit_models())
    dataset, rng, null_scores = validation.dataset, validation.create_rng(), []
    for count in range(1, PERMUTATION_COUNT + 1):
        # The splits are drawn again, because otherwise only the real labels would be stratified.
        shuffled = replace(dataset, y=permute_labels(dataset, rng), notes=[], warnings=[])
        splits = make_splits(shuffled, validation.spec, validation.settings)
        null_validation = replace(validation, dataset=shuffled, splits=splits)
        null_scores.append(null_validation.score_models(null_validation.fit_models())[0])
        validation.report_progress(count / PERMUTATION_COUNT)
    worse_count = np.count_nonzero(validation.metric.sign * (np.array(null_scores) - observed) < -1e-12)
    p_value = (1 + PERMUTATION_COUNT - worse_count) / (1 + PERMUTATION_COUNT)
    return [{"score": observed, "p": p_value, "permutations": PERMUTATION_COUNT, "null_scores": null_scores}]


def permute_labels(dataset: Dataset, rng: np.random.Generator) -> Ints:
    """Shuffle the labels of `dataset` among its single-class groups, and within each other group.

    The training and test parts of a fixed split are shuffled separately.
    """
    y = dataset.y
    _, first_rows, groups = np.unique(get_fold_groups(dataset), return_index=True, return_inverse=True)
    group_labels = y[first_rows]
    is_pure = np.bincount(groups, y != group_labels[groups]) == 0
    parts = np.zeros(len(y), dtype=int) if dataset.fixed_test is None else dataset.fixed_test.astype(int)
    group_labels[is_pure] = _permute_within_blocks(group_labels[is_pure], parts[first_rows][is_pure], rng)
    return np.where(is_pure[groups], group_labels[groups], _permute_within_blocks(y, groups, rng))


def _permute_within_blocks(labels: Ints, blocks: Ints, rng: np.random.Generator) -> Ints:
    shuffled = np.empty_like(labels)
    shuffled[np.argsort(blocks, kind="stable")] = labels[np.lexsort((rng.random(len(labels)), blocks))]
    return shuffled
