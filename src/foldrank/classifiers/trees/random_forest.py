"""Random forests as in R's `randomForest`, bagged trees and extremely randomised trees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import ClassVar, Self

import numpy as np

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, RandomStateMixin, VoteCountClassifier
from foldrank.classifiers.trees.gini import growth
from foldrank.classifiers.trees.gini.growth import NODE_DTYPE, ForestBuilder
from foldrank.classifiers.trees.gini.partition import rank_features
from foldrank.classifiers.trees.scaling import ColumnScaler
from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.estimator import Candidates, Count

_BATCH_NODES = 2**20

type _TreeBatch = tuple[Array, Ints]
"""The nodes of several trees, and the address of each root."""


class BaseForest(ClassWeightMixin, RandomStateMixin, VoteCountClassifier, GridClassifier):
    """Majority vote of fully grown Gini trees."""

    _shared_params = ("mtry",)
    _scale_invariant = True
    _warm_up_candidates: ClassVar[Candidates] = ({"n_estimators": 1},)
    _tree_count_param = "n_estimators"
    _random_thresholds = False

    def _resolve_mtry(self, feature_count: int) -> int:
        mtry = getattr(self, "mtry", feature_count)  # bagging has no such parameter
        return math.isqrt(feature_count) if mtry is None else min(mtry, feature_count)

    def _create_builder(
        self, models: list[Self], X: Floats, y: Ints, X_test: Floats, stop_early: bool
    ) -> ForestBuilder:
        """Set `scale_`, and create a builder whose candidates are the distinct values of mtry among `models`."""
        self.scale_, class_count = ColumnScaler.from_data(X), len(self.classes_)
        mtries = np.unique([model._resolve_mtry(X.shape[1]) for model in models]).astype(np.int64)
        data = rank_features(self.scale_.transform(X), y, class_count)
        test = growth.create_vote_state(self.scale_.transform(X_test), len(mtries), class_count, stop_early=stop_early)
        weights = self._compute_class_weights(y)[y]
        row_cdf = np.empty(0) if weights.min() == weights.max() else weights.cumsum() / weights.sum()
        seed, tree_count = self._draw_seed(), int(getattr(self, self._tree_count_param))
        return growth.create_builder(data, test, seed, tree_count, self._random_thresholds, mtries, row_cdf)

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        """Grow and store all trees, in batches of about `_BATCH_NODES` nodes."""
        builder = self._create_builder([self], X, y, X[:0], stop_early=False)
        self.batches_, roots, next_tree = [], np.empty(builder.tree_count, dtype=np.int64), 0
        while next_tree < builder.tree_count:
            first, nodes = next_tree, np.empty(_BATCH_NODES + 2 * len(X), dtype=NODE_DTYPE)
            next_tree, stored = growth.grow_trees(builder, nodes, roots, first)
            nodes.resize(stored, refcheck=False)
            self.batches_.append((nodes, roots[first:next_tree]))
        self._evaluate_out_of_bag(builder, X, y)

    def _evaluate_out_of_bag(self, builder: ForestBuilder, X: Floats, y: Ints) -> None:
        """Set the attributes that depend on each tree's sample of the training rows `X`."""

    def _compute_scores(self, X: Floats) -> Floats:
        return self._count_votes(self.batches_, self.scale_.transform(X))

    def _count_votes(self, batches: Sequence[_TreeBatch], scaled: Floats) -> Floats:
        votes = np.zeros((len(scaled), len(self.classes_)))
        for nodes, roots in batches:
            growth.add_votes(nodes, roots, np.ones(len(roots)), scaled, votes)
        return votes

    def _compute_batch_scores(
        self, models: list[Self], X: Floats, y: Ints, X_test: Floats, stop_early: bool = False
    ) -> Array:
        builder = self._create_builder(models, X, y, X_test, stop_early)
        growth.grow_trees(builder, np.empty(0, NODE_DTYPE), np.empty(builder.tree_count, np.int64), 0)
        candidates = builder.mtries.searchsorted([model._resolve_mtry(X.shape[1]) for model in models])
        return builder.test.votes[candidates].swapaxes(1, 2)

    def _predict_batch(self, models: list[Self], X: Floats, y: Ints, X_test: Floats) -> Ints:
        return self._compute_batch_scores(models, X, y, X_test, stop_early=True).argmax(axis=2)


class RandomForest(BaseForest):
    """Majority vote of fully grown Gini trees, each fitted to a bootstrap sample.

    A node that none of its drawn features can split is a leaf. Probabilities are the fractions of the votes, and a tied
    vote goes to the first class. Features are compared in single precision.

    Parameters
    ----------
    mtry : int, default=None
        Number of features tried at each node, capped at n_features. None means floor(√n_features).
    trees : int, default=500
        Number of trees.
    out_of_bag : bool, default=False
        Whether to compute `oob_error_`.
    importance : bool, default=False
        Whether to compute `feature_importances_`.
    class_weight : "balanced" or mapping, default=None
        Factors of a row's probability of being drawn.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    oob_error_ : float
        Error rate when each training row is predicted by the trees whose samples exclude it.
    feature_importances_ : ndarray of shape (n_features,)
        Mean decrease in a tree's out-of-bag accuracy when the feature is permuted.

    References
    ----------
    Breiman (2001), Random forests, Machine Learning 45(1).
    """

    _tree_count_param = "trees"
    _warm_up_candidates = ({"trees": 1, "out_of_bag": True},)

    mtry: Count | None = None
    _: KW_ONLY
    trees: Count = 500
    out_of_bag: bool = False
    importance: bool = False

    def _evaluate_out_of_bag(self, builder: ForestBuilder, X: Floats, y: Ints) -> None:
        if not (self.out_of_bag or self.importance):
            return
        X, weights, rng = self.scale_.transform(X), builder.data.weights, np.random.default_rng(int(builder.seed))
        votes, decreases = np.zeros((len(X), len(self.classes_))), []
        for index, tree in enumerate(self._iter_trees()):
            growth.draw_bootstrap(builder.seed, index, builder.row_cdf, weights)
            if (rows := np.flatnonzero(weights == 0)).size:
                votes[rows] += self._count_votes([tree], X[rows])
                if self.importance:
                    decreases.append(self._compute_accuracy_decreases(tree, X[rows], y[rows], rng))
        if self.out_of_bag:
            voted = votes.any(axis=1)
            self.oob_error_ = float(np.mean(votes[voted].argmax(axis=1) != y[voted])) if voted.any() else math.nan
        if self.importance:
            self.feature_importances_ = np.mean(decreases, axis=0) if decreases else np.zeros(X.shape[1])

    def _iter_trees(self) -> Iterator[_TreeBatch]:
        """Yield a copy of each tree, as a batch of one."""
        for nodes, roots in self.batches_:
            for root, tree in zip(roots, map(np.copy, np.split(nodes, roots[1:])), strict=True):
                tree["left"] -= root
                yield tree, np.array([0])

    def _compute_accuracy_decreases(self, tree: _TreeBatch, X: Floats, y: Ints, rng: np.random.Generator) -> Floats:
        """Return the decrease in the accuracy of `tree` when each feature of `X` is permuted."""
        nodes, decreases = tree[0], np.zeros(X.shape[1])
        baseline = np.mean(self._count_votes([tree], X).argmax(axis=1) == y)
        for feature in np.unique(nodes["feature"][nodes["label"] < 0]):
            column = X[:, feature].copy()
            X[:, feature] = rng.permutation(column)
            decreases[feature] = baseline - np.mean(self._count_votes([tree], X).argmax(axis=1) == y)
            X[:, feature] = column
        return decreases


class BaggedTrees(BaseForest):
    """Random forest that tries every feature at every node.

    Parameters
    ----------
    n_estimators : int, default=100
        Number of trees.
    class_weight : "balanced" or mapping, default=None
        Factors of a row's probability of being drawn.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    batches_ : list of tuple
        Node records and root addresses of the trees.

    References
    ----------
    Breiman (1996), Bagging predictors, Machine Learning 24(2).
    """

    n_estimators: Count = 100


class ExtraTrees(BaseForest):
    """Extremely randomised trees, which try one random threshold per feature.

    Parameters
    ----------
    n_estimators : int, default=300
        Number of trees.
    mtry : int, default=None
        Number of non-constant features tried at each node. None means floor(√n_features).
    class_weight : "balanced" or mapping, default=None
        With unequal weights, rows are drawn as in `RandomForest`. Otherwise every tree uses all rows.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    batches_ : list of tuple
        Node records and root addresses of the trees.

    References
    ----------
    Geurts, Ernst and Wehenkel (2006), Extremely randomized trees, Machine Learning 63(1).
    """

    _random_thresholds = True

    n_estimators: Count = 300
    _: KW_ONLY
    mtry: Count | None = None
