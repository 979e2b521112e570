"""The bootstrap and the jackknife of stored predictions. Neither refits a model."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import Predictions
from foldrank.metrics.base import Metric, compute_nanmean, divide_or_nan
from foldrank.metrics.fold_scoring import OuterFolds, iter_batches, slice_predictions

_MAX_DRAWS, _MIN_DRAWS = 1000, 100
_MAX_TOTAL_WEIGHTS, _MAX_BATCH_WEIGHTS = 2_000_000, 1_000_000
_MAX_JACKKNIFE_WEIGHTS, _MIN_JACKKNIFE_CLUSTERS = 200_000, 50


def compute_jackknife_scores(folds: OuterFolds, metric: Metric, cells: Sequence[Predictions], clusters: Ints) -> Floats:
    """Compute the overall score without each cluster of test rows in turn.

    A fold's weight shrinks with its rows. The cost is quadratic in the size of a fold, so the clusters of a large
    sample are first merged at random.

    Parameters
    ----------
    folds : OuterFolds
        The test rows.
    metric : Metric
        The metric to compute.
    cells : sequence of Predictions
        Each classifier's predictions for `folds`.
    clusters : ndarray of shape (n_test_rows,)
        Cluster of each row, numbered from 0.

    Returns
    -------
    ndarray of shape (n_cells, n_merged_clusters)
        NaN where the metric is undefined without the cluster.
    """
    subsets = folds.indices_by_repeat if folds.requires_pooling(metric) else folds.slices
    max_size = max(len(clusters[rows]) for rows in subsets)
    count = min(int(clusters.max()) + 1, max(_MIN_JACKKNIFE_CLUSTERS, _MAX_JACKKNIFE_WEIGHTS // max_size))
    if count <= clusters.max():
        clusters = np.random.default_rng(0).permutation(clusters.max() + 1)[clusters] % count
    totals = np.zeros((2, len(cells), count + 1))  # numerator and denominator of the mean over subsets
    for indices, batch in iter_batches(cells, max_size * max(min(count, max_size), len(folds.classes))):
        scores = None if batch.scores is None else batch.scores[:, None]
        batch = Predictions(batch.labels[:, None], scores, batch.score_type)
        batch_totals = totals[:, indices]
        for rows in subsets:
            # Only the clusters in `rows` can change its score. The last entry deletes nothing.
            deleted = np.append(np.unique(clusters[rows]), count)
            kept = (clusters[rows] != deleted[:, None]).astype(float)
            values = metric.score(folds.y[rows], slice_predictions(batch, rows), folds.classes, folds.positive, kept)
            weights = ~np.isnan(values) * (kept.sum(axis=1) if folds.is_weighted else kept.mean(axis=1))
            terms = np.array([np.nan_to_num(values) * weights, weights])
            batch_totals += terms[..., -1:]
            batch_totals[..., deleted] += terms - terms[..., -1:]
        totals[:, indices] = batch_totals
    return divide_or_nan(*totals[..., :-1])


def compute_jackknife_covariance(scores: Floats) -> Floats:
    """Compute the covariance of statistics from their leave-one-out `scores`, one row each (Tukey 1958).

    NaN entries are ignored.
    """
    deviations = np.nan_to_num(scores - compute_nanmean(scores)[:, None])
    count = max(1, int(np.sum(~np.isnan(scores).all(axis=0))))
    return (count - 1) / count * deviations @ deviations.T


def iter_bootstrap_weights(clusters: Ints) -> Iterator[Floats]:
    """Yield the row counts of a cluster bootstrap, in batches of shape (n_draws, n_rows).

    `clusters` has each row's cluster, numbered from 0. Large samples get fewer draws.
    """
    rng, cluster_count = np.random.default_rng(0), int(clusters.max()) + 1
    draw_count = int(np.clip(_MAX_TOTAL_WEIGHTS // len(clusters), _MIN_DRAWS, _MAX_DRAWS))
    batch_size = max(1, _MAX_BATCH_WEIGHTS // len(clusters))
    for start in range(0, draw_count, batch_size):
        size = min(batch_size, draw_count - start)
        draws = rng.integers(cluster_count, size=(size, cluster_count)) + cluster_count * np.arange(size)[:, None]
        yield np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)[:, clusters].astype(float)


def estimate_debiased_best_score(
    folds: OuterFolds, metric: Metric, candidates: Sequence[Predictions], clusters: Ints
) -> float:
    """Correct the best score for selection bias, by bootstrap bias-corrected cross-validation.

    Each bootstrap draw selects a candidate on its in-bag rows, and scores it on its out-of-bag rows.

    Parameters
    ----------
    folds : OuterFolds
        The test rows.
    metric : Metric
        The metric by which the best candidate is selected.
    candidates : sequence of Predictions
        Each candidate's predictions for `folds`.
    clusters : ndarray of shape (n_test_rows,)
        Resampling unit of each row, numbered from 0.

    Returns
    -------
    float
        The corrected score, which is never better than the uncorrected one.

    References
    ----------
    Tsamardinos, Greasidou and Borboudakis (2018), Machine Learning 107.
    """

    def compute_signed_score(predictions: Predictions, weights: Floats | None = None) -> Floats:
        return metric.sign * folds.score_overall(metric, predictions, weights)

    scores = np.array([compute_signed_score(predictions) for predictions in candidates])
    best = int(np.nanargmax(scores))
    regrets = []
    for weights in iter_bootstrap_weights(clusters):
        in_bag = np.nan_to_num([compute_signed_score(predictions, weights) for predictions in candidates], nan=-np.inf)
        selected, out_of_bag = in_bag.argmax(axis=0), (weights == 0).astype(float)
        # Subtracting from the best candidate's score on the same rows cancels most of the sampling noise.
        best_scores = compute_signed_score(candidates[best], out_of_bag)
        regret = 0 * best_scores  # keeps NaN
        for index in set(selected.tolist()) - {best}:
            mask = selected == index
            regret[mask] = best_scores[mask] - compute_signed_score(candidates[index], out_of_bag[mask])
        regrets.append(regret)
    return metric.sign * float(scores[best] - np.maximum(compute_nanmean(np.concatenate(regrets)), 0))
