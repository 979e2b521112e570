"""Divergences between discrete distributions, and the maximum entropy distribution."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import logsumexp, rel_entr, softmax

from foldrank.core.array_types import Floats
from foldrank.information.counting import to_matrix


def kullback_leibler(p: ArrayLike, q: ArrayLike) -> float:
    """Compute the divergence KL(p ‖ q) of Kullback and Leibler (1951).

    Parameters
    ----------
    p, q : array-like
        Probabilities or counts of the same outcomes.

    Returns
    -------
    float
        In bits. Infinite if `q` is 0 where `p` is not.
    """
    return float(rel_entr(*_normalise_distributions(p, q)).sum() / np.log(2))


def jensen_shannon(p: ArrayLike, q: ArrayLike) -> float:
    """Compute the Jensen-Shannon divergence of Lin (1991), not its square root.

    Parameters
    ----------
    p, q : array-like
        Probabilities or counts of the same outcomes.

    Returns
    -------
    float
        In bits, between 0 and 1.
    """
    first, second = _normalise_distributions(p, q)
    midpoint = (first + second) / 2
    return (kullback_leibler(first, midpoint) + kullback_leibler(second, midpoint)) / 2


def hellinger(p: ArrayLike, q: ArrayLike) -> float:
    """Compute the distance √(1 - Σ √(pq)) of Hellinger (1909).

    Parameters
    ----------
    p, q : array-like
        Probabilities or counts of the same outcomes.

    Returns
    -------
    float
        Between 0 and 1.
    """
    first, second = np.sqrt(_normalise_distributions(p, q))
    return float(np.linalg.norm(first - second) / np.sqrt(2))


def _normalise_distributions(p: ArrayLike, q: ArrayLike) -> Floats:
    if np.shape(p) != np.shape(q):
        raise ValueError(f"p and q must have the same shape; got {np.shape(p)} and {np.shape(q)}.")
    weights = np.array([np.ravel(p), np.ravel(q)], dtype=float)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=1).all()):
        raise ValueError("p and q must be finite, non-negative and not all zero.")
    return weights / weights.sum(axis=1, keepdims=True)


def maximum_entropy(features: ArrayLike, moments: ArrayLike) -> Floats:
    """Find the distribution of maximum entropy with the specified moments.

    It is proportional to exp(-λ·f), where λ minimises the convex dual.

    Parameters
    ----------
    features : array-like of shape (n_outcomes,) or (n_outcomes, n_moments)
        Value of each moment function at each outcome.
    moments : array-like of shape (n_moments,)
        Required mean of each column of `features`.

    Returns
    -------
    ndarray of shape (n_outcomes,)
        Probability of each outcome.

    References
    ----------
    Jaynes (1957), Information Theory and Statistical Mechanics.
    """
    values, targets = to_matrix(features).astype(float), np.atleast_1d(np.asarray(moments, dtype=float))
    if targets.shape != values.shape[1:]:
        raise ValueError(f"moments must have {values.shape[1]} entries, one per feature; got {targets.size}.")
    residuals = values - targets
    residuals /= np.where(residuals.any(axis=0), np.abs(residuals).max(axis=0), 1)

    def compute_dual(multipliers: Floats) -> tuple[float, Floats]:
        exponents = -residuals @ multipliers
        return logsumexp(exponents), -softmax(exponents) @ residuals

    solution = minimize(compute_dual, np.zeros(len(targets)), jac=True, method="BFGS", options={"gtol": 1e-12})
    probabilities = softmax(-residuals @ solution.x)
    if not np.abs(probabilities @ residuals).max() < 1e-6:
        raise ValueError(f"No distribution on the rows of features has moments={targets.tolist()}.")
    return probabilities
