"""The QUANT classifier and its transform."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from foldrank.classifiers.base import ClassWeightMixin, RandomStateMixin, VoteCountClassifier
from foldrank.classifiers.feature_cache import FEATURE_CACHE
from foldrank.classifiers.quant.forest import grow_forest
from foldrank.classifiers.trees.gini.growth import add_votes
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count
from foldrank.preprocessing.curves import GridPoints, check_grid, reshape_by_channel

_SMOOTHING_WINDOW = 5
_FEATURE_FRACTION = 0.1
_BLOCK_ROWS = 1024


class Quant(ClassWeightMixin, RandomStateMixin, VoteCountClassifier):
    """Extremely randomised trees on the quantiles of fixed dyadic intervals.

    The intervals cover each channel, its smoothed first difference, its second difference and its Fourier amplitudes.
    Each node tries a tenth of the features, and selects the split by entropy.

    Parameters
    ----------
    depth : int, default=6
        Number of interval widths: the whole curve, its halves, its quarters and so on.
    divisor : int, default=4
        Number of points per quantile.
    trees : int, default=200
        Number of trees.
    grid_points : array-like, default=None
        Abscissae of one channel. Only their count is used, to separate the channels.
    class_weight : "balanced" or mapping, default=None
        With unequal weights, rows are drawn as in `RandomForest`. Otherwise every tree uses all rows.
    random_state : int or RandomState, default=None
        Seed of the trees.

    Attributes
    ----------
    nodes_, roots_ : ndarray
        Node records and root addresses of the trees.

    References
    ----------
    Dempster, Schmidt and Webb (2024), QUANT: A minimalist interval method for time series classification, Data Mining
    and Knowledge Discovery 38(4).
    """

    _warm_up_candidates = ({"trees": 1},)

    depth: Count = 6
    _: KW_ONLY
    divisor: Count = 4
    trees: Count = 200
    grid_points: GridPoints = None

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        self.grid_ = check_grid(self.grid_points, X.shape[1])
        # Scaling by a power of two changes no split, and brings any unit into the range of float32.
        self.exponent_ = -np.frexp(np.abs(X).max())[1]
        features, rng = self._get_features(X), np.random.default_rng(int(self._draw_seed()))
        mtry = max(1, int(_FEATURE_FRACTION * features.shape[1]))
        self.nodes_, self.roots_ = grow_forest(features, y, self._compute_class_weights(y), self.trees, mtry, rng)

    def _compute_scores(self, X: Floats) -> Floats:
        votes = np.zeros((len(X), len(self.classes_)))
        for start in range(0, len(X), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            add_votes(self.nodes_, self.roots_, np.ones(len(self.roots_)), self._get_features(X[rows]), votes[rows])
        return votes

    def _get_features(self, X: Floats) -> Floats:
        curves = reshape_by_channel(np.ldexp(X, self.exponent_), self.grid_)
        return FEATURE_CACHE.get_features(compute_quantile_features, curves, self.depth, self.divisor)


def compute_quantile_features(curves: Floats, depth: int, divisor: int) -> Floats:
    """Return a row of float32 features for each of `curves`, which have shape (n_samples, n_channels, n_points)."""
    differences = np.diff(curves)
    smoothed = uniform_filter1d(differences, _SMOOTHING_WINDOW, mode="nearest")
    features = [
        _compute_quantiles(values[:, :, start:end], divisor)
        for values in (curves, smoothed, np.diff(differences), np.abs(np.fft.rfft(curves)))
        for start, end in _iter_intervals(values.shape[2], depth)
    ]
    return np.concatenate(features, axis=2, dtype=np.float32).reshape(len(curves), -1)


def _iter_intervals(length: int, depth: int) -> Iterator[tuple[int, int]]:
    """Yield the bounds of the dyadic intervals, and of those shifted by half their width."""
    for level in range(min(depth, length.bit_length())):
        count = 2**level
        bounds = np.arange(count + 1) * length // count
        yield from pairwise(bounds)
        if 2 * length > 3 * count:  # most intervals have more than one point
            yield from pairwise(bounds[:-1] + math.ceil(length / count / 2))


def _compute_quantiles(values: Floats, divisor: int) -> Floats:
    """Return one quantile per `divisor` points of the last axis. The mean is subtracted from every second one."""
    last = values.shape[2] - 1
    count = 1 + last // divisor
    positions = np.arange(count) * last / (count - 1) if count > 1 else np.array([last / 2])
    ascending, below = np.sort(values), positions.astype(int)
    low, high = ascending[:, :, below], ascending[:, :, np.minimum(below + 1, last)]
    quantiles = low + (positions - below) * (high - low)
    quantiles[:, :, 1::2] -= values.mean(axis=2, keepdims=True)
    return quantiles
