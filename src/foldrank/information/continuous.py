"""Nearest-neighbour estimators of the mutual information of continuous variables."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import digamma

from foldrank.core.array_types import Floats, Ints
from foldrank.information.counting import encode_outcomes, to_matrix


def ksg_information(x: ArrayLike, y: ArrayLike, *, k: int = 3, seed: int = 0) -> float:
    """Estimate I(x; y) for continuous variables, with the first KSG estimator.

    Parameters
    ----------
    x, y : array-like of shape (n_samples,) or (n_samples, n_columns)
        Continuous variables.
    k : int, default=3
        Number of neighbours.
    seed : int, default=0
        Seed of the noise that breaks ties.

    Returns
    -------
    float
        In bits. The estimate can be negative.

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004), Estimating Mutual Information.
    """
    rng = np.random.default_rng(seed)
    first, second = _scale_and_jitter(x, rng), _scale_and_jitter(y, rng)
    row_count = len(first)
    if len(second) != row_count or not 1 <= k < row_count:
        raise ValueError(f"x and y must have equal lengths above k >= 1; got {row_count}, {len(second)} and k={k}.")
    radii = _compute_kth_distances(np.hstack([first, second]), k)
    marginal = digamma(_count_within_radius(first, radii)) + digamma(_count_within_radius(second, radii))
    return float((digamma(k) + digamma(row_count) - marginal.mean()) / np.log(2))


def ksg_class_information(x: ArrayLike, y: ArrayLike, *, k: int = 3, seed: int = 0) -> float:
    """Estimate I(x; y) for a continuous variable and class labels. Classes with one row are excluded.

    Parameters
    ----------
    x : array-like of shape (n_samples,) or (n_samples, n_columns)
        Continuous variable.
    y : array-like of shape (n_samples,)
        Class labels.
    k : int, default=3
        Number of neighbours.
    seed : int, default=0
        Seed of the noise that breaks ties.

    Returns
    -------
    float
        In bits. The estimate can be negative.

    References
    ----------
    Ross (2014), Mutual Information between Discrete and Continuous Data Sets.
    """
    points, classes = _scale_and_jitter(x, np.random.default_rng(seed)), encode_outcomes(y)
    sizes = np.bincount(classes)[classes]
    if len(points) != len(classes) or k < 1 or sizes.max() < 2:
        raise ValueError(
            f"x and y must have equal lengths, some class must have 2 rows, and k must be >= 1; got k={k}."
        )
    points, classes, sizes = points[sizes > 1], classes[sizes > 1], sizes[sizes > 1]
    neighbour_counts, radii = np.minimum(k, sizes - 1), np.empty(len(points))
    for label in np.unique(classes):
        members = classes == label
        radii[members] = _compute_kth_distances(points[members], neighbour_counts[members][0])
    local = digamma(neighbour_counts) - digamma(sizes) - digamma(_count_within_radius(points, radii))
    return float((digamma(len(points)) + local.mean()) / np.log(2))


def _scale_and_jitter(variable: ArrayLike, rng: np.random.Generator) -> Floats:
    """Standardise the columns, and add negligible noise to break ties."""
    values = to_matrix(variable).astype(float)
    std = values.std(axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(std > 0, std, 1)
    return scaled + 1e-10 * rng.standard_normal(values.shape)


def _compute_kth_distances(points: Floats, k: int) -> Floats:
    return KDTree(points).query(points, k=[k + 1], p=np.inf)[0][:, 0]


def _count_within_radius(points: Floats, radii: Floats) -> Ints:
    """Count the points strictly within each of `radii`, including the centre."""
    return KDTree(points).query_ball_point(points, np.nextafter(radii, 0), p=np.inf, return_length=True)
