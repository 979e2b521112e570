"""Importance: the loss in score without the information in a column, or in a segment of a curve."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from foldrank.analyses.base import CrossValidation, ResultRow, compute_fold_std
from foldrank.core.array_types import Floats, Ints
from foldrank.datasets.dataset import CurveBlock
from foldrank.evaluation.ensemble import Model
from foldrank.metrics.fold_scoring import slice_predictions
from foldrank.planning.plan import SEGMENT_COUNT

_SHUFFLE_COUNT = 5
_MIN_ROWS_TO_PERMUTE = 10

type Ablation = tuple[ResultRow, float, Floats]
"""The description of a feature, and the overall score and the fold scores without it."""


def compute_importance(validation: CrossValidation) -> list[ResultRow]:
    """Return the `importance` and its `deviation` over folds, for each segment of a curve and each column.

    A column is shuffled among the test rows (Breiman 2001, Machine Learning 45). Shuffling a segment would create
    curves unlike any training row, so the models are refitted without it (Lei et al. 2018, JASA 113).
    """
    features, models = validation.dataset.features, list(validation.fit_models())
    baseline, baseline_by_fold = validation.score_models(models)
    count = sum(len(_split_grid(block)) for block in features.curves.values()) + features.table.shape[1]
    rows: list[ResultRow] = []
    for ablations in (_iter_segment_scores(validation), _iter_column_scores(validation, models)):
        for row, score, fold_scores in ablations:
            importance = validation.metric.sign * (baseline - score)
            rows.append(row | {"importance": importance, "deviation": compute_fold_std(baseline_by_fold - fold_scores)})
            validation.report_progress(len(rows) / count)
    return rows


def interpolate_segment(block: CurveBlock, points: Ints) -> CurveBlock:
    """Replace the consecutive `points` of each curve by a line between their neighbours, or a constant at an end."""
    values, grid = block.values.copy(), np.pad(block.grid, 1, mode="edge")
    left, right = np.pad(values, [(0, 0), (1, 1)], constant_values=np.nan).T[[points[0], points[-1] + 2], :, None]
    left, right = np.where(np.isnan(left), right, left), np.where(np.isnan(right), left, right)
    fractions = (block.grid[points] - grid[points[0]]) / (grid[points[-1] + 2] - grid[points[0]] or 1)
    line = np.nan_to_num(left + (right - left) * fractions)
    values[:, points] = np.where(np.isnan(values[:, points]), np.nan, line)  # a curve keeps its length
    return replace(block, values=values)


def _split_grid(block: CurveBlock) -> list[Ints]:
    return np.array_split(np.arange(len(block.grid)), min(SEGMENT_COUNT, len(block.grid)))


def _iter_segment_scores(validation: CrossValidation) -> Iterator[Ablation]:
    dataset, curves = validation.dataset, validation.dataset.features.curves
    for channel, block in curves.items():
        for points in _split_grid(block):
            features = replace(dataset.features, curves=curves | {channel: interpolate_segment(block, points)})
            reduced = replace(validation, dataset=replace(dataset, features=features))
            start, end = block.grid[points[[0, -1]]].tolist()
            name = f"{channel} " * (len(curves) > 1) + f"{start:g} to {end:g}"
            row: ResultRow = {"feature": name, "channel": channel, "start": start, "end": end}
            yield row, *reduced.score_models(reduced.fit_models())


def _iter_column_scores(validation: CrossValidation, models: list[Model]) -> Iterator[Ablation]:
    features, rng = models[0].dataset.features, validation.create_rng()
    X, tests = features.matrix, [split.test for split in validation.splits.outer]
    sources = [np.concatenate([_draw_source_rows(test, len(X), rng) for _ in range(_SHUFFLE_COUNT)]) for test in tests]
    for column, name in enumerate(features.table.columns, X.shape[1] - features.table.shape[1]):
        by_fold = []
        for model, test, source in zip(models, tests, sources, strict=True):
            shuffled = X[np.tile(test, _SHUFFLE_COUNT)]
            shuffled[:, column] = X[source, column]
            predictions = validation.predict_rows(model, shuffled)
            shuffles = np.split(np.arange(len(shuffled)), _SHUFFLE_COUNT)
            by_fold.append([slice_predictions(predictions, indices) for indices in shuffles])
        scores, fold_scores = zip(*map(validation.score_predictions, zip(*by_fold, strict=True)), strict=True)
        yield {"feature": name}, float(np.mean(scores)), np.mean(fold_scores, axis=0)


def _draw_source_rows(test: Ints, row_count: int, rng: np.random.Generator) -> Ints:
    """Draw the rows whose values replace those of `test`: from all rows if the fold is too small to shuffle."""
    return rng.permutation(test) if len(test) >= _MIN_ROWS_TO_PERMUTE else rng.integers(row_count, size=len(test))
