"""Stability of feature selection across folds."""

import numpy as np

from foldrank.core.array_types import Ints


def compute_selection_stability(selection_counts: Ints, fold_count: int, feature_count: int) -> float:
    """Compute Nogueira's stability index.

    Parameters
    ----------
    selection_counts : ndarray of int
        Number of folds that selected each feature. Features that no fold selected may be omitted.
    fold_count, feature_count : int
        Total number of folds and of features.

    Returns
    -------
    float
        1 for identical selections, about 0 for random ones, and NaN if the selection cannot vary.

    References
    ----------
    Nogueira, Sechidis and Brown (2018), On the stability of feature selection algorithms, JMLR 18.
    """
    frequencies = selection_counts / fold_count
    fraction = frequencies.sum() / feature_count
    if fold_count < 2 or not 0 < fraction < 1:
        return np.nan
    variance = fold_count / (fold_count - 1) * np.sum(frequencies * (1 - frequencies)) / feature_count
    return float(1 - variance / (fraction * (1 - fraction)))
