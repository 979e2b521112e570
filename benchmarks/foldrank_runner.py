"""Measure foldrank's evaluation code, including feature extraction."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from cells import FeatureTable, iter_jobs

from foldrank.evaluation.cross_validation import evaluate_cells


def measure_cells(classifier: str, tables: Sequence[FeatureTable]) -> Iterator[tuple[FeatureTable, float, float]]:
    """Yield the CPU seconds and accuracy of `classifier` on each of `tables`."""
    logging.disable(logging.ERROR)  # QDA is expected to fail in some cells.
    for job, dataset, splits in iter_jobs(classifier, tables):
        for cell in evaluate_cells(job, dataset, splits):
            if cell.failure and classifier != "qda":
                raise RuntimeError(cell.failure.reason)
            folds = [
                np.mean(fold.predictions.labels == dataset.y[splits.outer[fold.split].test]) for fold in cell.folds
            ]
            accuracy = np.nan if cell.failure else 100 * np.mean(folds)
            yield FeatureTable(job.dataset, job.representation, cell.size or 0), cell.seconds, accuracy
