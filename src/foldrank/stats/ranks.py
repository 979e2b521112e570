"""Ranks of classifiers within each dataset, and their summary."""

import numpy as np
import pandas as pd

from foldrank.core.array_types import Floats

_SIGNIFICANT_DIGITS = 12


def round_to_precision(values: Floats, magnitude: Floats) -> Floats:
    """Round `values` to 12 digits relative to `magnitude`, so that 0.3 - 0.2 ties with 0.2 - 0.1 on any scale."""
    unit = 10.0 ** np.ceil(np.log10(np.where(magnitude > 0, magnitude, 1.0)))
    return np.round(values / unit, _SIGNIFICANT_DIGITS) * unit


def compute_differences(first: Floats, second: Floats) -> Floats:
    """Subtract `second` from `first`, and round off the floating-point error."""
    return round_to_precision(first - second, np.fmax(np.abs(first), np.abs(second)))


def rank_within_datasets(scores: pd.DataFrame, *, lower_is_better: bool = False) -> pd.DataFrame:
    """Rank the classifiers on each dataset.

    Parameters
    ----------
    scores : DataFrame of shape (n_datasets, n_classifiers)
        Scores, with NaN for a failure.
    lower_is_better : bool, default=False
        Whether `scores` are losses.

    Returns
    -------
    DataFrame of shape (n_datasets, n_classifiers)
        Ranks from 1 for the best. Ties get their average rank, and failures tie for last.

    References
    ----------
    Demšar (2006), Statistical comparisons of classifiers over multiple data sets, JMLR 7.
    """
    values = scores.to_numpy(dtype=float)
    rounded = pd.DataFrame(round_to_precision(values, np.abs(values)), scores.index, scores.columns)
    return rounded.rank(axis="columns", ascending=lower_is_better, na_option="bottom")


def summarise_ranks(scores: pd.DataFrame, *, lower_is_better: bool = False) -> pd.DataFrame:
    """Summarise each classifier's ranks across datasets.

    Parameters
    ----------
    scores, lower_is_better
        As for `rank_within_datasets`.

    Returns
    -------
    DataFrame
        One row per classifier, best first, with `classifier`, `mean_rank`, `mean_score`, `wins` (including ties
        for first), `failures` and `datasets`. `mean_score` is NaN after any failure, since a mean over fewer
        datasets is not comparable.
    """
    scores = scores.astype(float)
    ranks = rank_within_datasets(scores, lower_is_better=lower_is_better)
    is_best = ranks.eq(ranks.min(axis="columns"), axis="index") & scores.notna()
    columns = {
        "classifier": pd.array([str(name) for name in scores.columns], dtype="str"),
        "mean_rank": ranks.mean().to_numpy(dtype=float),
        "mean_score": scores.mean(skipna=False).to_numpy(dtype=float),
        "wins": is_best.sum().to_numpy(dtype=int),
        "failures": scores.isna().sum().to_numpy(dtype=int),
        "datasets": len(scores),
    }
    return pd.DataFrame(columns).sort_values(
        ["mean_rank", "mean_score"], ascending=[True, lower_is_better], kind="stable", ignore_index=True
    )
