"""Synthetic out-of-fold predictions."""

import numpy as np
from scipy.special import softmax

from foldrank.core.result_types import Predictions, ScoreType
from foldrank.metrics.fold_scoring import OuterFolds
from foldrank.stats.uncertainty import OutOfFoldPredictions


def make_label_predictions(error_counts, sizes, groups=None, has_sites=False):
    """Create folds of `sizes` rows, whose first `error_counts` rows are misclassified, by classifier and fold."""
    sizes = np.broadcast_to(sizes, len(next(iter(error_counts.values()))))
    y, offsets = np.arange(sizes.sum()) % 2, np.concatenate([*map(np.arange, sizes)])
    predictions = {name: Predictions(y ^ (offsets < np.repeat(counts, sizes))) for name, counts in error_counts.items()}
    folds = OuterFolds(y, sizes, 0 * sizes, ["a", "b"], 1, is_weighted=has_sites)
    return OutOfFoldPredictions(
        folds, predictions, np.arange(len(y)), groups, np.arange(len(sizes)) if has_sites else None
    )


def make_random_predictions(sizes, skills=(1.0, 0.5), class_count=2, is_weighted=False, seed=0):
    """Create folds of `sizes` rows with equally frequent classes, and probabilities for each of `skills`."""
    rng, sizes = np.random.default_rng(seed), np.array(sizes)
    y, predictions = np.arange(sizes.sum()) % class_count, {}
    for index, skill in enumerate(skills):
        scores = softmax(skill * np.eye(class_count)[y] + rng.normal(size=(len(y), class_count)), axis=1)
        predictions[f"c{index}"] = Predictions(scores.argmax(axis=1), scores, ScoreType.PROBABILITY)
    folds = OuterFolds(y, sizes, 0 * sizes, list("abc"[:class_count]), 1, is_weighted=is_weighted)
    return OutOfFoldPredictions(folds, predictions, np.arange(len(y)), None)


def get_pair(comparison, first, second):
    return comparison.pairs.set_index(["classifier_a", "classifier_b"]).loc[first, second]


def list_significant_pairs(pairs):
    """Return the names of the better and the worse classifier of each significant pair."""
    return [(pair.classifier_a, pair.classifier_b)[:: pair.sign] for pair in pairs.itertuples() if pair.significant]
