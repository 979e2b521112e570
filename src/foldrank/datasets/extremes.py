"""Warning about extreme feature values."""

from dataclasses import replace

import numpy as np

from foldrank.core.outliers import find_outlier_columns
from foldrank.datasets.dataset import Dataset


def mark_extremes(dataset: Dataset) -> None:
    """Record the columns with a value such as 1e30 in `dataset.features.extreme_columns`, and warn about them."""
    X, columns = dataset.features.matrix, dataset.features.columns
    if not (indices := np.flatnonzero(find_outlier_columns(X)).tolist()):
        return
    dataset.features = replace(dataset.features, extreme_columns=tuple(indices))
    values, names = X[:, indices[0]], [columns[index] for index in indices]
    example = values[np.nanargmax(np.abs(values - np.nanmedian(values)))]
    dataset.add_warning(
        "extreme-values",
        t"Extreme values, such as {example:.10g}, are in {names}. They are clipped to just beyond the other values "
        t"before standardising. If they denote missing values, list them under `missing`.",
        key="missing",
    )
