"""Rows of the result tables that describe a dataset without a classifier: `feature_summary` and `outliers`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from foldrank.datasets.dataset import Dataset
from foldrank.stats.outliers import compute_outlier_distances

_MAX_FEATURES, _MAX_LEVELS, _MAX_STRATA = 200, 12, 20
_MIN_CURVES, _MAX_POINTS = 10, 1_000


def summarise_features(dataset: Dataset) -> Iterator[dict[str, object]]:
    """Yield each table column's missing count, and its quartiles or category counts: overall, by class and by site."""
    features = dataset.features
    if not 0 < features.table.shape[1] <= _MAX_FEATURES:
        return
    groupings = {
        "all": pd.Categorical.from_codes(0 * dataset.y, ["All"]),
        "class": pd.Categorical.from_codes(dataset.y, dataset.labels),
        "site": dataset.sites,
    }
    masks = {
        (grouping, stratum): np.asarray(values == stratum)
        for grouping, values in groupings.items()
        if values is not None and len(values.categories) <= _MAX_STRATA
        for stratum in values.categories
    }
    columns = features.matrix[:, -features.table.shape[1] :].T
    for (name, dtype), values in zip(features.table.dtypes.items(), columns, strict=True):
        levels = [] if name in features.texts else features.levels.get(name, [])  # free text is row-level data
        is_missing = np.isnan(values)
        if not levels and dtype.kind == "f" and np.isin(values[~is_missing], [0, 1]).all():
            levels = ["0", "1"]  # an indicator's quartiles say little
        counts = np.bincount(values[~is_missing].astype(int), minlength=len(levels)) if levels else np.zeros(0)
        codes = sorted(np.argsort(-counts, kind="stable")[:_MAX_LEVELS].tolist())
        for (grouping, stratum), mask in masks.items():
            observed = values[mask & ~is_missing]
            row = {"feature": name, "grouping": grouping, "stratum": stratum, "rows": int(mask.sum())}
            row["missing"] = int(mask.sum()) - len(observed)
            if levels:
                yield from (row | {"level": levels[code], "count": int(np.sum(observed == code))} for code in codes)
            elif dtype.kind == "f" and len(observed):
                yield row | dict(zip(["q1", "median", "q3"], np.quantile(observed, [0.25, 0.5, 0.75]), strict=True))
            else:
                yield row


def find_outlying_curves(dataset: Dataset) -> list[dict[str, object]]:
    """Return the T² and Q of every curve. The channels are scaled to equal variance and concatenated."""
    blocks = [pd.DataFrame(block.values).ffill(axis=1).to_numpy() for block in dataset.features.curves.values()]
    blocks = [values / scale for values in blocks if (scale := np.sqrt(values.var(axis=0).sum()))]
    if not blocks or len(dataset.y) < _MIN_CURVES:
        return []
    X = np.hstack(blocks)
    rows = pd.DataFrame(compute_outlier_distances(X[:, :: -(-X.shape[1] // _MAX_POINTS)]))
    rows["excess"] = np.maximum(rows["t2"] / rows["t2_limit"], rows["q"] / rows["q_limit"])
    return rows.assign(row=dataset.rows, truth=np.array(dataset.labels)[dataset.y]).to_dict("records")
