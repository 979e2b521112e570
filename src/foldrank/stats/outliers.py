"""Multivariate outliers by principal component analysis."""

import numpy as np
from scipy import special

from foldrank.core.array_types import Floats

_EXPLAINED_VARIANCE, _MAX_COMPONENTS, _ALPHA = 0.999, 10, 0.01


def compute_outlier_distances(X: Floats) -> dict[str, Floats | float]:
    """Compute each row's Hotelling's T² within the principal subspace, and its squared residual Q.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        At least 10 rows that are not all equal.

    Returns
    -------
    dict
        `t2` and `q` by row, the number of `components` (those that explain 99.9% of the variance, at most 10 and
        half the rows), and `t2_limit` and `q_limit`. For normal data, any row exceeds a limit with a probability
        of about 1%.

    References
    ----------
    Tracy, Young and Mason (1992), Multivariate control charts for individual observations, Journal of Quality
    Technology 24. Box (1954), Some theorems on quadratic forms, Annals of Mathematical Statistics 25.
    """
    row_count = len(X)
    vectors, singular_values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    variances = singular_values**2 / (row_count - 1)
    variances[variances < 1e-20 * variances[0]] = 0  # rounding error is not a residual
    required = int(np.searchsorted(variances.cumsum(), _EXPLAINED_VARIANCE * variances.sum())) + 1
    count, level = min(required, _MAX_COMPONENTS, row_count // 2), _ALPHA / row_count
    beta_quantile = special.betainccinv(count / 2, (row_count - count - 1) / 2, level)
    total, squares = variances[count:].sum(), (variances[count:] ** 2).sum()
    return {
        "t2": (row_count - 1) * (vectors[:, :count] ** 2).sum(axis=1),
        "q": (row_count - 1) * vectors[:, count:] ** 2 @ variances[count:],
        "components": count,
        "t2_limit": (row_count - 1) ** 2 / row_count * beta_quantile,
        "q_limit": squares / total * special.chdtri(total**2 / squares, level) if total else np.finfo(float).tiny,
    }
