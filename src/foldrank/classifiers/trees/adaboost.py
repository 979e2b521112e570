"""AdaBoost. One fit serves all candidates that differ only in the number of rounds."""

from dataclasses import KW_ONLY
from typing import Self

import numpy as np

from foldrank.classifiers.base import GridClassifier, ProbabilisticClassifier, RandomStateMixin
from foldrank.classifiers.trees.gini.growth import NODE_DTYPE, add_votes
from foldrank.classifiers.trees.gini.samme import TrainingRows, fit_samme
from foldrank.classifiers.trees.scaling import ColumnScaler
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, Positive


class AdaBoost(RandomStateMixin, ProbabilisticClassifier, GridClassifier):
    """Multiclass AdaBoost (SAMME) on Gini trees.

    There is no `class_weight`, because the reweighting would cancel it within a few rounds.

    Parameters
    ----------
    rounds : int, default=100
        Maximum number of trees.
    depth : int, default=1
        Maximum depth of each tree.
    rate : float, default=1.0
        Learning rate, which multiplies each tree's weight.
    random_state : int or RandomState, default=None
        Seed of the order in which features are tried, which breaks ties between splits.

    Attributes
    ----------
    tree_weights_ : ndarray of shape (n_trees,)
        Weight of each tree's vote.

    References
    ----------
    Zhu, Zou, Rosset and Hastie (2009), Multi-class AdaBoost, Statistics and Its Interface 2(3).
    """

    _shared_params = ("rounds",)
    _scale_invariant = True
    _warm_up_candidates = ({"rounds": 1},)

    rounds: Count = 100
    _: KW_ONLY
    depth: Count = 1
    rate: Positive = 1.0

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        self.scale_, rounds = ColumnScaler.from_data(X), max(model.rounds for model in models)
        columns, depth = self.scale_.transform(X).T.copy(), min(int(self.depth), len(X))
        self.nodes_ = np.zeros(rounds * 2 * min(2**depth, len(X)), dtype=NODE_DTYPE)
        roots, weights = np.empty(rounds, dtype=np.int64), np.empty(rounds)
        order, leaves = columns.argsort(kind="stable").astype(np.uint32), np.empty(len(X), np.int64)
        data = TrainingRows(columns, order, y.astype(np.uint32), len(self.classes_), np.ones(len(X)), leaves)
        tree_count = fit_samme(data, depth, float(self.rate), self._draw_seed(), self.nodes_, roots, weights)
        self.roots_, self.tree_weights_ = roots[:tree_count], weights[:tree_count]

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        X, class_count = self.scale_.transform(X), len(self.classes_)
        scores = np.zeros((len(models), len(X), class_count))
        for model, votes in zip(models, scores, strict=True):
            weights = self.tree_weights_[: model.rounds]
            add_votes(self.nodes_, self.roots_[: model.rounds], weights, X, votes)
            votes *= class_count / (class_count - 1) ** 2 / weights.sum()
        return scores
