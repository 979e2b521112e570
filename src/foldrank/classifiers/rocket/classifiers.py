"""MiniRocket, MultiRocket, Hydra and MultiRocket-Hydra."""

from dataclasses import KW_ONLY

import numpy as np
from numpy.random import Generator

from foldrank.classifiers.base import ClassWeightMixin, MarginClassifier, RandomStateMixin
from foldrank.classifiers.rocket.convolutions import RocketTransform
from foldrank.classifiers.rocket.hydra import HydraTransform
from foldrank.classifiers.rocket.ridge import Transform, fit_ridge_loocv, iter_blocks
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count, NonNegativeInt
from foldrank.preprocessing.curves import GridPoints, check_grid, reshape_by_channel

_BLOCK_ROWS = 1024


class BaseRocket(ClassWeightMixin, RandomStateMixin, MarginClassifier, kw_only=True):
    """Ridge classifier on transforms of curves, with the best of ten penalties in [0.001, 1000] by leave-one-out error.

    Attributes
    ----------
    transforms_ : list of Transform
    coef_ : list of ndarray of shape (n_block_features, n_classes)
        Coefficients of each block of features.
    intercept_ : ndarray of shape (n_classes,)
    """

    grid_points: GridPoints = None

    @classmethod
    def warm_up(cls) -> None:
        """Compile the kernels of both transforms, or load them from the cache."""
        MultiRocketHydra(1, groups=2, random_state=0).fit(np.eye(2), np.arange(2))

    def _fit_transforms(self, curves: Floats, rng: Generator) -> list[Transform]:
        raise NotImplementedError

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        self.grid_ = check_grid(self.grid_points, X.shape[1])
        # Scaling by a power of two changes no prediction, and brings any unit into the range of float32.
        self.exponent_ = -np.frexp(np.abs(X).max())[1]
        curves = self._to_scaled_curves(X)
        self.transforms_ = self._fit_transforms(curves, np.random.default_rng(int(self._draw_seed())))
        targets = np.where(y[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        weights = self._compute_class_weights(y)[y]
        self.coef_, self.intercept_ = fit_ridge_loocv(self.transforms_, curves, targets, weights)

    def _compute_scores(self, X: Floats) -> Floats:
        scores = np.tile(self.intercept_, (len(X), 1))
        for start in range(0, len(X), _BLOCK_ROWS):
            blocks = iter_blocks(self.transforms_, self._to_scaled_curves(X[start : start + _BLOCK_ROWS]))
            for block, coefficients in zip(blocks, self.coef_, strict=True):
                scores[start : start + _BLOCK_ROWS] += block.astype(np.float64).T @ coefficients
        return scores

    def _to_scaled_curves(self, X: Floats) -> Floats:
        return np.array(reshape_by_channel(np.ldexp(X, self.exponent_), self.grid_), dtype=np.float32, order="C")


class MiniRocket(BaseRocket):
    """Ridge classifier on the proportions of convolution outputs that exceed a bias.

    There are 84 fixed kernels per dilation, and every second one uses zero padding. Biases are quantiles of the output
    on a random training curve. With several channels, each convolution sums a random subset. Features are scaled to
    unit variance. See `BaseRocket` for the classifier and its attributes.

    Parameters
    ----------
    features : int, default=10000
        Number of features, rounded down to a multiple of 84 and at least 84.
    dilations : int, default=32
        Maximum number of dilations.
    grid_points : array-like, default=None
        Abscissae of one channel. Only their count is used, to separate the channels.
    class_weight : "balanced" or mapping, default=None
        Weight of each class. "balanced" is inversely proportional to its size.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    References
    ----------
    Dempster, Schmidt and Webb (2021), MiniRocket: A very fast (almost) deterministic transform for time series
    classification, KDD.
    """

    features: Count = 10_000
    _: KW_ONLY
    dilations: Count = 32

    def _fit_transforms(self, curves: Floats, rng: Generator) -> list[Transform]:
        return [RocketTransform(curves, self.features, self.dilations, 0, 1, rng)]


class MultiRocket(BaseRocket):
    """`MiniRocket` on the curves and their first differences, with four statistics per bias.

    They are the proportion of outputs above the bias, their mean excess, their mean index and their longest run.

    Parameters
    ----------
    features : int, default=50000
        Number of features, rounded down to a multiple of 672 and at least 672.
    dilations, grid_points, class_weight, random_state
        As in `MiniRocket`.

    References
    ----------
    Tan, Dempster, Bergmeir and Webb (2022), MultiRocket: Multiple pooling operators and transformations for fast and
    effective time series classification, Data Mining and Knowledge Discovery 36(5).
    """

    features: Count = 50_000
    _: KW_ONLY
    dilations: Count = 32

    def _fit_transforms(self, curves: Floats, rng: Generator) -> list[Transform]:
        bias_count = self.features // 8
        return [RocketTransform(curves, bias_count, self.dilations, order, 4, rng) for order in (0, 1)]


class Hydra(BaseRocket):
    """Ridge classifier on how often each random kernel has the largest or smallest response in its group.

    Half of the groups convolve the first difference. With several channels, each group sums a random subset.

    Parameters
    ----------
    groups : int, default=64
        Number of groups per dilation.
    kernels : int, default=8
        Number of kernels per group.
    kernel_seed : int, default=0
        Seed of the kernels. It is separate from `random_state`, which differs between folds, so that the counts of a
        curve are computed once for all folds.
    grid_points, class_weight, random_state
        As in `MiniRocket`.

    References
    ----------
    Dempster, Schmidt and Webb (2023), Hydra: Competing convolutional kernels for fast and accurate time series
    classification, Data Mining and Knowledge Discovery 37(5).
    """

    groups: Count = 64
    _: KW_ONLY
    kernels: Count = 8
    kernel_seed: NonNegativeInt = 0

    def _fit_transforms(self, curves: Floats, rng: Generator) -> list[Transform]:
        return [HydraTransform(curves, self.groups, self.kernels, self.kernel_seed)]


class MultiRocketHydra(MultiRocket):
    """One ridge classifier on the features of `MultiRocket` and `Hydra`.

    Parameters
    ----------
    features, dilations, grid_points, class_weight, random_state
        As in `MultiRocket`.
    groups, kernels, kernel_seed
        As in `Hydra`.

    References
    ----------
    Dempster, Schmidt and Webb (2023), as in `Hydra`.
    """

    _: KW_ONLY
    groups: Count = 64
    kernels: Count = 8
    kernel_seed: NonNegativeInt = 0

    def _fit_transforms(self, curves: Floats, rng: Generator) -> list[Transform]:
        hydra = HydraTransform(curves, self.groups, self.kernels, self.kernel_seed)
        return [*super()._fit_transforms(curves, rng), hydra]
