"""Detection of extreme values such as 1e30, which are usually sentinels for a missing value."""

import numpy as np

from foldrank.core.array_types import Bools, Floats

_OUTLIER_RATIO = 1000


def find_outlier_columns(X: Floats) -> Bools:
    """Return a mask of the columns of `X` that contain an extreme value."""
    return np.array([compute_clip_bounds(column)[2] for column in X.T], dtype=bool)


def compute_clip_bounds(column: Floats) -> tuple[float, float, bool]:
    """Return the lower and upper clipping bounds of `column`, and whether any value exceeds them.

    A value is extreme if its distance from the median is over 1,000 times the next smaller distance. A heavy
    tail has no such jump, so it is not clipped.
    """
    values = np.unique(column[~np.isnan(column)])
    if len(values) < 2:
        return -np.inf, np.inf, False
    median = values[(len(values) - 1) // 2]
    distances = np.abs(values - median)
    outer = np.sort(distances)[max(1, (len(values) - 1) // 2) :]
    if not (jumps := np.flatnonzero(outer[1:] > _OUTLIER_RATIO * outer[:-1])).size:
        return median - _OUTLIER_RATIO * outer[-1], median + _OUTLIER_RATIO * outer[-1], False
    low, *_, high = values[distances <= outer[jumps[0]]]
    return low - (high - low) / 10, high + (high - low) / 10, True
