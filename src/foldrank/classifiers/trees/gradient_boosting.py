"""Histogram gradient boosting."""

import math
from dataclasses import KW_ONLY
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import softmax

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, RandomStateMixin
from foldrank.classifiers.frames import DataFrameClassifier
from foldrank.classifiers.multiclass import to_class_scores
from foldrank.classifiers.trees.histogram import binning, growth
from foldrank.classifiers.trees.histogram.splits import TreeParameters
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, NonNegative, Positive, PositiveFraction


class GradientBoosting(ClassWeightMixin, RandomStateMixin, DataFrameClassifier, GridClassifier):
    """Histogram gradient boosting of the log loss, on trees with at most 31 leaves.

    The algorithm is that of scikit-learn's `HistGradientBoostingClassifier`, whose time on small tables is mostly
    Python overhead. Categories other than a column's 255 most frequent are treated as missing values.

    Parameters
    ----------
    rounds : int, default=100
        Number of boosting rounds.
    depth : int, default=3
        Maximum depth of each tree.
    rate : float, default=0.1
        Learning rate.
    feature_share : float, default=1.0
        Fraction of the features that each node tries.
    l2 : float, default=0.0
        L2 penalty on leaf values.
    class_weight : "balanced" or mapping, default=None
        Weight of each class. "balanced" is inversely proportional to its size.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_features, max_bins)
        Bin edges of each feature, padded with infinity.
    trees_ : ndarray of shape (rounds, n_outputs, 61)
        Node records. There is one output for two classes, and one per class otherwise.

    References
    ----------
    Friedman (2001), Greedy function approximation: a gradient boosting machine, Annals of Statistics 29(5).
    """

    _shared_params = ("depth", "rounds")
    _max_categories = binning.MAX_BINS
    _warm_up_candidates = ({"rounds": 1},)

    rounds: Count = 100
    _: KW_ONLY
    depth: Count = 3
    rate: Positive = 0.1
    feature_share: PositiveFraction = 1.0
    l2: NonNegative = 0.0

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        """Boost once per depth. Each round adds a tree per class or, for two classes, one tree for the second."""
        self.thresholds_, weights = binning.find_bin_thresholds(X), self._compute_class_weights(y)[y]
        data, seed = binning.build_binned_data(X, self.thresholds_, self.categories_), int(self._draw_seed())
        min_samples_leaf = min(max(len(y) // 20, 1), 20)  # a fixed 20 could not split a small table
        max_features, priors = math.ceil(self.feature_share * X.shape[1]), np.log(np.bincount(y, weights))
        self.initial_logits_ = np.diff(priors) if len(priors) == 2 else priors
        self._trees_by_depth = {}
        for depth in {model.depth for model in models}:
            shape = max(model.rounds for model in models if model.depth == depth), len(self.initial_logits_)
            parameters = TreeParameters(int(depth), min_samples_leaf, max_features, float(self.l2), float(self.rate))
            logits = np.repeat(self.initial_logits_[:, None], len(y), axis=1)
            self.trees_ = self._trees_by_depth[depth] = np.zeros((*shape, growth.MAX_NODES), dtype=growth.NODE_DTYPE)
            keys = np.random.default_rng(seed).integers(2**64, size=shape, dtype=np.uint64)
            builder = growth.create_builder(data, parameters, len(logits))
            growth.grow_rounds(builder, y, weights, keys, self.trees_, logits)

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        bins, stages = binning.map_to_bins(X, self.thresholds_), {}
        for depth, trees in self._trees_by_depth.items():
            logits = np.repeat(self.initial_logits_[:, None], len(X), axis=1)
            for start, end in pairwise([0, *sorted({model.rounds for model in models if model.depth == depth})]):
                growth.add_leaf_values(trees[start:end], bins, logits)
                stages[depth, end] = softmax(to_class_scores(logits.T), axis=1)
        return np.array([stages[model.depth, model.rounds] for model in models])
