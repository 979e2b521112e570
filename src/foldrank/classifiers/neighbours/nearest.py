"""k nearest neighbours, with the tie rules of R's class::knn."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Literal, Self

import numpy as np
from scipy.spatial.distance import cdist

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, RandomStateMixin, VoteCountClassifier
from foldrank.classifiers.compiled.jit import kernel
from foldrank.classifiers.compiled.simd import LANES, load, maximum, pad_to_lanes, splat, store
from foldrank.classifiers.distances import iter_squared_distances, make_row_blocks
from foldrank.core.array_types import Bools, Floats, Ints
from foldrank.core.estimator import Count, Positive

_ROUNDING = 1e-13
_TIE_INCREMENT = 1e-12


class BaseNeighbours(ClassWeightMixin, RandomStateMixin, VoteCountClassifier, GridClassifier):
    """Vote among the nearest training rows. By default, the distance is Minkowski with `exponent_`."""

    _shared_params = ("k", "weights")
    _tie_ratio = 1 + 1e-4

    k: Count = 5
    _: KW_ONLY
    weights: Literal["uniform", "distance"] = "uniform"

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        self._fit_metric(X)
        self.points_ = self._embed_rows(X)
        self.point_classes_ = y
        self.class_weights_ = self._compute_class_weights(y)
        self.seed_ = self._draw_seed()

    def _fit_metric(self, X: Floats) -> None:
        """Set the attributes that `_embed_rows` and `_iter_squared_distances` need."""
        raise NotImplementedError

    def _embed_rows(self, X: Floats) -> Floats:
        raise NotImplementedError

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        """Return votes of shape (n_models, n_samples, n_classes), from one search with the maximum `k`."""
        ks = np.array([min(model.k, len(self.points_)) for model in models], dtype=np.int64)
        by_distance = np.array([model.weights == "distance" for model in models])
        labels = self.point_classes_.astype(np.int64)  # a read-only array would need another specialisation
        votes = [
            _count_votes(np.ascontiguousarray(block), noise, self._tie_ratio, labels, ks, by_distance)
            for block, noise in self._iter_squared_distances(self._embed_rows(X), int(ks.max()))
        ]
        return _break_ties(np.concatenate(votes).transpose(1, 0, 2) * self.class_weights_, X, self.seed_)

    def _iter_squared_distances(self, queries: Floats, max_k: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield blocks of squared distances, with each query's threshold below which they count as 0.

        Only the distances to the `max_k` nearest rows and their ties must be exact.
        """
        if self.exponent_ == 2:
            for block, squared_distances in iter_squared_distances(queries, self.points_):
                yield squared_distances, _ROUNDING * (queries[block] ** 2).sum(axis=1)
        else:
            for squared_distances in _iter_squared_minkowski(queries, self.points_, self.exponent_):
                yield squared_distances, np.zeros(len(squared_distances))


class NearestNeighbours(BaseNeighbours, kw_only=True):
    """Vote among the `k` nearest training rows and all rows tied with the k-th.

    Parameters
    ----------
    k : int, default=5
        Number of neighbours, capped at n_samples.
    metric : str, default="euclidean"
        "euclidean", "manhattan", "minkowski", or "mahalanobis" with the covariance of all training rows.
    p : float, default=2
        Exponent of "minkowski".
    weights : str, default="uniform"
        "uniform", or "distance" for inverse distances. With "distance", duplicates of the test row get all the weight.
    class_weight : "balanced" or mapping, default=None
        Factors of the votes.
    random_state : int or RandomState, default=None
        Seed that, with the values of the test row, breaks a tied vote.

    Attributes
    ----------
    points_ : ndarray
        The centred training rows, whitened for "mahalanobis".
    point_classes_ : ndarray of shape (n_samples,)
        Their class indices.

    References
    ----------
    Cover and Hart (1967), Nearest neighbor pattern classification, IEEE Trans. Inf. Theory 13(1).
    """

    _warm_up_candidates = ({"metric": "manhattan"},)

    metric: Literal["euclidean", "manhattan", "minkowski", "mahalanobis"] = "euclidean"
    p: Positive = 2

    def _fit_metric(self, X: Floats) -> None:
        self.centre_ = X.mean(axis=0)
        self.whitening_ = _compute_whitening(X - self.centre_) if self.metric == "mahalanobis" else None
        self.exponent_ = {"manhattan": 1, "minkowski": self.p}.get(self.metric, 2)

    def _embed_rows(self, X: Floats) -> Floats:
        return X - self.centre_ if self.whitening_ is None else (X - self.centre_) @ self.whitening_


def _compute_whitening(centred: Floats) -> Floats:
    """Return the matrix that maps Mahalanobis distance, with a pseudo-inverse covariance, to Euclidean."""
    _, singular_values, directions = np.linalg.svd(centred, full_matrices=False)
    kept = singular_values > singular_values[0] * max(centred.shape) * np.finfo(float).eps
    return directions[kept].T * (np.sqrt(len(centred) - 1) / singular_values[kept])


def _break_ties(votes: Floats, X: Floats, seed: np.uint64) -> Floats:
    """Slightly increase one of each row's tied maxima, so that labels and probabilities agree."""
    by_class = np.ascontiguousarray(votes.transpose(2, 0, 1))
    is_max = by_class >= by_class.max(axis=0) * (1 - _TIE_INCREMENT / 4)
    models, rows = np.nonzero(is_max.sum(axis=0) > 1)
    if len(rows):
        # Hashing the row makes its draw independent of which other rows are predicted with it.
        salts = np.random.default_rng(int(seed)).integers(2**64, size=X.shape[1] + len(by_class), dtype=np.uint64)
        bits = np.ascontiguousarray(np.nan_to_num(X) + 0.0).view(np.uint64)
        hashes = (bits ^ (bits >> 32)) @ salts[: X.shape[1]]
        draws = ((hashes ^ (hashes >> 32))[rows] + 1) * salts[X.shape[1] :, None] | 1
        votes[models, rows, (draws * is_max[:, models, rows]).argmax(axis=0)] *= 1 + _TIE_INCREMENT
    return votes


@kernel
def _count_votes(
    squared_distances: Floats, noise: Floats, tie_ratio: float, labels: Ints, ks: Ints, by_distance: Bools
) -> Floats:
    """Return votes of shape (n_queries, n_models, n_classes), for all `ks` in one pass.

    Squared distances up to `noise` count as 0. Those up to `tie_ratio` times the k-th are ties, and also vote. If
    `tie_ratio` is 1, exactly k rows vote, and ties go to the earliest.
    """
    nearest, indices, max_k = np.empty(len(labels)), np.empty(len(labels), np.int64), ks.max()
    minima, nearest_labels = np.empty(min(16 * (max_k // 8 + 1), len(labels))), np.empty(len(labels), np.int64)
    votes = np.zeros((len(squared_distances), len(ks), labels.max() + 1))
    for query in range(len(squared_distances)):
        count = _select_nearest(squared_distances[query], noise[query], max_k, tie_ratio, minima, nearest, indices)
        for rank in range(count):
            nearest_labels[rank] = labels[indices[rank]]
        for model in range(len(ks)):
            radius = nearest[ks[model] - 1] * tie_ratio
            for rank in range(count if tie_ratio > 1 else ks[model]):
                if nearest[rank] > radius:
                    break
                # Inverse distance, relative to the nearest neighbour's.
                weight = np.sqrt(nearest[0] / nearest[rank]) if by_distance[model] and nearest[rank] > 0 else 1.0
                votes[query, model, nearest_labels[rank]] += weight
    return votes


@kernel(inner=True)
def _compute_radius_bound(squared_distances: Floats, k: int, minima: Floats) -> float:
    """Return a tight upper bound of the k-th distance: the k-th smallest of the minima of interleaved groups.

    The loops are branch-free, so they cost much less than the insertions that they avoid.
    """
    groups = len(minima)
    for group in range(groups):
        minima[group] = squared_distances[group]
    for start in range(groups, len(squared_distances), groups):
        chunk = squared_distances[start : start + groups]
        for group in range(len(chunk)):
            minima[group] = min(minima[group], chunk[group])
    bound = np.inf
    for candidate in minima:
        within = 0
        for group in range(groups):
            within += minima[group] <= candidate
        bound = min(bound, candidate if within >= k else np.inf)
    return bound


@kernel(inner=True)
def _select_nearest(
    squared_distances: Floats, noise: float, k: int, tie_ratio: float, minima: Floats, nearest: Floats, indices: Ints
) -> int:
    """Sort the distances of the `k` nearest points and their ties into `nearest` and `indices`. Return their count."""
    count, radius = 0, max(_compute_radius_bound(squared_distances, k, minima) * tie_ratio, noise)
    for point in range(len(squared_distances)):
        squared_distance = squared_distances[point]
        if squared_distance > radius:
            continue
        squared_distance = squared_distance if squared_distance > noise else 0.0
        rank = count
        while rank > 0 and nearest[rank - 1] > squared_distance:
            nearest[rank], indices[rank] = nearest[rank - 1], indices[rank - 1]
            rank -= 1
        nearest[rank], indices[rank] = squared_distance, point
        count += 1
        if count >= k:
            radius = max(nearest[k - 1] * tie_ratio, noise)
            while nearest[count - 1] > radius:
                count -= 1
    return count


def _iter_squared_minkowski(queries: Floats, points: Floats, exponent: float) -> Iterator[Floats]:
    """Yield the squared Minkowski distances from blocks of `queries` to all `points`."""
    if not float(exponent).is_integer():
        for block in make_row_blocks(queries, points):
            yield cdist(queries[block], points, "minkowski", p=exponent) ** 2
        return
    # SciPy raises every difference to a fractional power, which is many times slower than multiplying.
    padded = np.pad(points, [(0, pad_to_lanes(len(points)) - len(points)), (0, 0)])
    vectors = padded.reshape(-1, LANES, points.shape[1]).swapaxes(1, 2).copy()
    for block in make_row_blocks(queries, points):
        sums = _sum_powers(np.array(queries[block], order="C"), vectors, int(exponent))
        yield sums[:, : len(points)] ** (2 / exponent)


@kernel
def _sum_powers(queries: Floats, vectors: Floats, exponent: int) -> Floats:
    """Sum |difference| ** `exponent`. `vectors` holds the points, with shape (n_blocks, n_features, 16)."""
    sums = np.empty((len(queries), len(vectors) * LANES))
    for index, points in enumerate(vectors):
        for row in range(len(queries)):
            lanes = splat(0.0)
            for feature in range(queries.shape[1]):
                differences = load(points, feature * LANES) - queries[row, feature]
                power = magnitude = maximum(differences, 0 - differences)
                for _ in range(exponent - 1):
                    power = power * magnitude
                lanes += power
            store(sums, row * sums.shape[1] + index * LANES, lanes)
    return sums
