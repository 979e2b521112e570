"""Classifiers based on the statistical depth of a curve in each class."""

from dataclasses import KW_ONLY
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from foldrank.classifiers.base import GridClassifier, MarginClassifier, RandomStateMixin
from foldrank.classifiers.multiclass import compute_ovo_scores, list_class_pairs
from foldrank.core.array_types import Bools, Floats, Ints
from foldrank.core.estimator import Count
from foldrank.preprocessing.curves import GridPoints, check_grid, compute_trapezoid_weights

_MAX_CANDIDATES = 1000
_SMOOTHING_SLOPE = 100
_EPSILON = 1e-12


class MaximumDepth(RandomStateMixin, MarginClassifier):
    """Assign a curve to the class in which its depth is highest. Ties go to the largest class.

    Several channels are treated as one curve on the concatenation of their domains.

    Parameters
    ----------
    depth : str, default="band"
        The univariate depth to average: "fraiman-muniz" or "band" (modified band depth) over the domain, or
        "projection" over random directions.
    directions : int, default=50
        Number of random directions for "projection".
    grid_points : array-like, default=None
        Abscissae of one channel, equally spaced by default. The channels of a row are concatenated.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    samples_ : list of ndarray
        For each class, the sorted training values at each grid point or direction.
    priors_ : ndarray of shape (n_classes,)
        Class frequencies.

    References
    ----------
    Fraiman and Muniz (2001), Trimmed means for functional data, Test 10.
    López-Pintado and Romo (2009), On the concept of depth for functional data, JASA 104.
    Cuevas, Febrero and Fraiman (2007), Computational Statistics 22.
    """

    depth: Literal["fraiman-muniz", "band", "projection"] = "band"
    _: KW_ONLY
    directions: Count = 50
    grid_points: GridPoints = None

    def depths(self, X: ArrayLike) -> Floats:
        """Return the DD-plot coordinates: the depth of each curve of `X` in each class, as (n_samples, n_classes)."""
        return self._compute_depths(self._validate_test_data(X))

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        grid = check_grid(self.grid_points, X.shape[1])
        weights = np.tile(compute_trapezoid_weights(grid), X.shape[1] // len(grid))
        self.seed_ = int(self._draw_seed())
        self.directions_ = None
        if self.depth == "projection":
            noise = np.random.default_rng(self.seed_).standard_normal((self.directions, len(weights)))
            self.directions_, weights = noise * np.sqrt(weights), np.ones(self.directions)
        self.weights_ = weights / weights.sum()
        projections = self._project_curves(X)
        self.samples_ = [np.sort(projections[:, y == label]) for label in range(len(self.classes_))]
        self.priors_ = np.bincount(y) / len(y)

    def _compute_scores(self, X: Floats) -> Floats:
        return self._compute_depths(X) + _EPSILON * self.priors_

    def _project_curves(self, X: Floats) -> Floats:
        """Return the values of `X` at each grid point or direction, with the rows on the last axis."""
        if self.directions_ is None:
            return np.ascontiguousarray(X.T)
        # Unlike a matrix product, einsum rounds a curve identically in any batch, which preserves ties.
        return np.einsum("dp,rp->dr", self.directions_, np.ascontiguousarray(X))

    def _compute_depths(self, X: Floats, y: Ints | None = None) -> Floats:
        """Compute depths. If `y` is passed, `X` is the training set and each curve is excluded from its class."""
        projections = self._project_curves(X)
        depths = [
            self.weights_ @ self._compute_univariate_depths(sample, projections, np.asarray(y == label))
            for label, sample in enumerate(self.samples_)
        ]
        return np.column_stack(depths)

    def _compute_univariate_depths(self, sample: Floats, projections: Floats, is_excluded: Bools) -> Floats:
        size = np.maximum(sample.shape[1] - is_excluded.astype(int), 1)
        pairs = list(zip(sample, projections, strict=True))
        above = sample.shape[1] - np.array([ordered.searchsorted(values, "right") for ordered, values in pairs])
        if self.depth == "fraiman-muniz":
            return 1 - np.abs(above / size - 0.5)
        below = np.array([ordered.searchsorted(values, "left") for ordered, values in pairs])
        if self.depth == "projection":
            return 1 - np.maximum(below, above) / size
        bands = size * (size - 1)
        return (bands - below * (below - 1) - above * (above - 1)) / np.maximum(bands, 1)


class DepthVersusDepth(GridClassifier, MaximumDepth, kw_only=True):
    """One-vs-one DD-classifier, whose boundaries are polynomials through the origin of the DD-plot.

    Each boundary has the fewest training errors among the diagonal and up to 1,000 polynomials that interpolate
    training points, or midpoints between points of opposite classes.

    Parameters
    ----------
    depth : str, default="band"
        As in `MaximumDepth`.
    degree : int, default=1
        Degree of the polynomials.
    directions : int, default=50
        As in `MaximumDepth`.
    grid_points : array-like, default=None
        Abscissae of one channel, equally spaced by default. The channels of a row are concatenated.
    random_state : int or RandomState, default=None
        Seed of all random draws.

    Attributes
    ----------
    training_depths_ : ndarray of shape (n_samples, n_classes)
        Leave-one-out depths. Including a curve in its class would bias its depth upwards.
    boundaries_ : ndarray of shape (n_pairs, degree)
        Coefficients of the powers 1 to `degree`. A pair's second class lies above the polynomial of the depth in its
        first.

    References
    ----------
    Li, Cuesta-Albertos and Liu (2012), DD-classifier, JASA 107(498).
    """

    _shared_params = ("degree",)

    degree: Count = 1

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        MaximumDepth._fit_validated(self, X, y)
        self.training_depths_ = self._compute_depths(X, y)
        self._boundaries = [self._fit_boundaries(y, model.degree) for model in models]
        self.boundaries_ = self._boundaries[0]

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        depths, pairs = self._compute_depths(X), list_class_pairs(len(self.classes_))
        margins = [
            [_compute_margins(depths[:, pair], boundary) for pair, boundary in zip(pairs, boundaries, strict=True)]
            for boundaries in self._boundaries
        ]
        return compute_ovo_scores(np.array(margins).mT, len(self.classes_))

    def _fit_boundaries(self, y: Ints, degree: int) -> Floats:
        depths, rng = self.training_depths_, np.random.default_rng([self.seed_, degree])
        boundaries = []
        for pair in list_class_pairs(len(self.classes_)):
            rows = np.isin(y, pair)
            boundaries.append(_find_best_polynomial(depths[rows][:, pair], y[rows] == pair[1], degree, rng))
        return np.array(boundaries)


def _find_best_polynomial(points: Floats, is_second: Bools, degree: int, rng: np.random.Generator) -> Floats:
    midpoints = (rng.choice(points[is_second], len(points)) + rng.choice(points[~is_second], len(points))) / 2
    anchors = np.vstack([points, midpoints])
    if degree == 1:
        knots = rng.permutation(anchors)[:_MAX_CANDIDATES, None]
    else:
        knots = rng.choice(anchors, (_MAX_CANDIDATES, degree))
    interpolating = np.linalg.pinv(_compute_powers(knots[..., 0], degree)) @ knots[..., 1:]
    candidates = np.vstack([np.eye(1, degree), interpolating[..., 0]])
    margins = _compute_margins(points, candidates)
    errors = ((margins > 0) != is_second).sum(axis=1)
    best = np.flatnonzero(errors == errors.min())
    # Break ties by a smoothed error count, which favours wide margins.
    smoothed = expit(_SMOOTHING_SLOPE * np.where(is_second, -margins[best], margins[best])).sum(axis=1)
    return candidates[best[smoothed.argmin()]]


def _compute_powers(values: Floats, degree: int) -> Floats:
    return values[..., None] ** np.arange(1, degree + 1)


def _compute_margins(points: Floats, polynomials: Floats) -> Floats:
    """Return the height of each point above each polynomial. A point on the boundary counts as below it."""
    return points[:, 1] - polynomials @ _compute_powers(points[:, 0], polynomials.shape[-1]).T - _EPSILON
