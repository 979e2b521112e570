"""Learning curve: the cross-validation repeated on growing fractions of each training set."""

from dataclasses import replace

import numpy as np

from foldrank.analyses.base import CrossValidation, ResultRow
from foldrank.core.array_types import Floats
from foldrank.evaluation.failures import ESTIMATOR_ERRORS
from foldrank.resampling.splits import Split, Splits, map_splits
from foldrank.resampling.subsampling import draw_inclusion_order, restrict_split, subsample_rows

_TRAIN_FRACTIONS = (0.125, 0.25, 0.5, 0.75, 1)


def compute_learning_curve(validation: CrossValidation) -> list[ResultRow]:
    """Return the mean training `rows`, the `score` and its `deviation` over folds, for each fraction."""
    splits, order = validation.splits, draw_inclusion_order(validation.dataset, validation.create_rng())
    rows: list[ResultRow] = []
    for count, fraction in enumerate(_TRAIN_FRACTIONS, 1):
        reduced = replace(validation, splits=_subsample_splits(splits, order, fraction))
        try:
            scores = reduced.summarise_models(reduced.fit_models())
        except ESTIMATOR_ERRORS:
            if fraction == 1:
                raise
            continue  # too few rows for this classifier
        row_count = round(np.mean([len(split.train) for split in reduced.splits.outer]))
        rows.append({"rows": row_count, **scores})
        validation.report_progress(count / len(_TRAIN_FRACTIONS))
    return rows


def _subsample_splits(splits: Splits, order: Floats, fraction: float) -> Splits:
    def restrict_inner_splits(fold: int, outer: Split) -> list[Split]:
        return [restrict_split(split, outer.train) for split in splits.get_inner_splits(fold)[0]]

    outer = map_splits(
        lambda _, split: replace(split, train=subsample_rows(split.train, order, fraction)), splits.outer
    )
    return replace(splits, outer=outer, inner=map_splits(restrict_inner_splits, outer), tuned_once=False)
