"""Bayesian comparison of two classifiers, with a region of practical equivalence (ROPE)."""

from functools import lru_cache

import numpy as np
from scipy import special

from foldrank.core.array_types import Array, Floats
from foldrank.stats.ranks import round_to_precision

DEFAULT_MARGIN = 0.01
"""Half-width of the ROPE for scores between 0 and 1."""
_POSTERIOR_SAMPLE_COUNT = 20_000
_PRIOR_WEIGHT = 0.5


def compute_signed_rank_posterior(differences: Floats, margin: float) -> Floats:
    """Run the Bayesian signed-rank test across datasets.

    Parameters
    ----------
    differences : ndarray of shape (n_datasets,)
        Score of the first classifier minus that of the second.
    margin : float
        Half-width of the ROPE.

    Returns
    -------
    ndarray of shape (3,)
        Probabilities that the first classifier is better, practically equivalent and worse.

    References
    ----------
    Benavoli, Corani, Demšar and Zaffalon (2017), Time for a change, JMLR 18, section 4.2.
    """
    values = np.append(0.0, np.sort(differences))  # the prior is one pseudo-observation at 0
    sums = round_to_precision(values[:, None] + values, np.array(margin))
    weights = _draw_dirichlet_weights(len(differences))
    better, worse = (
        np.vecdot(weights @ np.heaviside(side - 2 * margin, 0.5).astype(np.float32), weights) for side in (sums, -sums)
    )
    return np.bincount(np.argmax([better, 1 - better - worse, worse], axis=0), minlength=3) / _POSTERIOR_SAMPLE_COUNT


@lru_cache(maxsize=1)
def _draw_dirichlet_weights(dataset_count: int) -> Array:
    """Draw the posterior weights of the prior and of each dataset. All pairs of a ranking use the same ones."""
    concentration = np.append(_PRIOR_WEIGHT, np.ones(dataset_count))
    return np.random.default_rng(0).dirichlet(concentration, _POSTERIOR_SAMPLE_COUNT).astype(np.float32)


def compute_correlated_t_posterior(difference: float, error: float, df: float, margin: float) -> Floats:
    """Run the Bayesian correlated t-test on one dataset.

    Parameters
    ----------
    difference : float
        Score of the first classifier minus that of the second.
    error, df : float
        Standard error and degrees of freedom of `difference`.
    margin : float
        Half-width of the ROPE.

    Returns
    -------
    ndarray of shape (3,)
        Probabilities that the first classifier is better, practically equivalent and worse.

    References
    ----------
    Corani and Benavoli (2015), Machine Learning 100.
    """
    if error == 0:
        return np.array([difference > margin, abs(difference) <= margin, difference < -margin], dtype=float)
    lower_cdf, upper_cdf = special.stdtr(df, (np.array([-margin, margin]) - difference) / error)
    return np.array([1 - upper_cdf, upper_cdf - lower_cdf, lower_cdf])
