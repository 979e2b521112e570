"""Confidence intervals and paired tests on one dataset, from out-of-fold predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from foldrank.core.array_types import Array, Bools, Floats, Ints
from foldrank.core.result_types import Predictions
from foldrank.metrics import METRICS, Metric
from foldrank.metrics.base import divide_or_nan
from foldrank.metrics.fold_scoring import OuterFolds, compute_metrics, slice_predictions
from foldrank.stats.bayesian import compute_correlated_t_posterior
from foldrank.stats.comparison import Comparison, PairResult, compare_all_pairs
from foldrank.stats.intervals import compute_score_interval, run_mcnemar_test
from foldrank.stats.ranks import compute_differences, round_to_precision
from foldrank.stats.resampling import compute_jackknife_covariance, compute_jackknife_scores

_INTERVAL_COLUMNS = ["ci_lower", "ci_upper", "within_sites_ci_lower", "within_sites_ci_upper"]
_MIN_CLUSTERS = 5
_MAX_SCORER_FOLDS = 10
# The jackknife holds the fitted models fixed. These factors allow for their dependence on the same rows, and were
# calibrated with benchmarks/error_rates.py. That of a test applies in full only to classifiers without any skill.
_INTERVAL_INFLATION, _TEST_INFLATION, _FOLD_INFLATION = 1.5, 2.0, 1.5


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Predictions of several classifiers for the same test folds.

    Attributes
    ----------
    folds : OuterFolds
        The test rows.
    predictions : dict of str to Predictions
        Predictions for `folds`, by classifier.
    row_indices : ndarray of shape (n_test_rows,)
        Index of each test row in the dataset.
    groups : ndarray of shape (n_test_rows,) or None
        Group of each test row, if the rows are not independent.
    sites : ndarray of shape (n_folds,), optional
        Site or period of each fold, numbered from 0 in ascending order. A site can have several folds.
    """

    folds: OuterFolds
    predictions: dict[str, Predictions]
    row_indices: Ints
    groups: Ints | None
    sites: Ints | None = None

    @cached_property
    def clusters(self) -> Ints:
        """Independent unit of each test row, numbered from 0: its group, or else the row with all its repeats."""
        return np.unique(self.row_indices if self.groups is None else self.groups, return_inverse=True)[1]

    @cached_property
    def class_counts(self) -> Ints:
        """Number of distinct test rows of each class."""
        first_indices = np.unique(self.row_indices, return_index=True)[1]
        return np.bincount(self.folds.y[first_indices], minlength=len(self.folds.classes))

    @cached_property
    def blocks(self) -> Ints:
        """Unit of each fold in the jackknife over folds: its site, or else the fold itself."""
        return np.arange(len(self.folds.sizes)) if self.sites is None else self.sites

    def select_folds(self, mask: Bools) -> OutOfFoldPredictions:
        """Return the folds in `mask`, without their `sites`."""
        folds, rows = self.folds, np.flatnonzero(np.repeat(mask, self.folds.sizes))
        return OutOfFoldPredictions(
            replace(folds, y=folds.y[rows], sizes=folds.sizes[mask], repeats=folds.repeats[mask]),
            {name: slice_predictions(predictions, rows) for name, predictions in self.predictions.items()},
            self.row_indices[rows],
            None if self.groups is None else self.groups[rows],
        )


class UncertaintyAnalysis:
    """Confidence intervals and paired tests of one metric on one dataset.

    The variance of a score, or of a difference, is the larger of two jackknife estimates: one over the independent
    rows or groups, and one over the folds. `docs/statistics.md` has the formulas and their simulated error rates.

    Parameters
    ----------
    out_of_fold : OutOfFoldPredictions
        The predictions.
    metric : Metric
        The metric to analyse.
    stored_scores : tuple of ndarray, optional
        For a metric without a `score_function`, the scores by classifier and fold, and by classifier.

    Attributes
    ----------
    scores : Series
        Overall score of each classifier.
    """

    def __init__(
        self, out_of_fold: OutOfFoldPredictions, metric: Metric, stored_scores: tuple[Floats, Floats] | None = None
    ) -> None:
        folds, names = out_of_fold.folds, list(out_of_fold.predictions)
        if metric.score_function is None and stored_scores is not None:
            fold_scores, scores = stored_scores
            if not ((fold_scores < 0) | (fold_scores > 1)).any():
                # Assume at least the variance of balanced accuracy, which can only widen the intervals.
                metric = replace(metric, bounds=(0, 1), effective_size=METRICS["balanced_accuracy"].effective_size)
        else:
            by_metric = compute_metrics(folds, list(out_of_fold.predictions.values()), [metric])
            fold_scores, scores = (values[metric.name] for values in by_metric)
        self.out_of_fold, self.metric, self.scores = out_of_fold, metric, pd.Series(scores, names)
        self._scores, self._fold_scores = scores, fold_scores
        self._indices = {name: index for index, name in enumerate(names) if not math.isnan(scores[index])}
        self._is_scored_fold = ~np.isnan(fold_scores).all(axis=0) | folds.requires_pooling(metric)
        self.is_single_split = bool(self._is_scored_fold.sum() < 2)
        # A score that is defined at one site only says nothing of other sites.
        self._has_sites = out_of_fold.sites is not None and np.unique(out_of_fold.sites[self._is_scored_fold]).size > 1
        self._is_binomial = self.is_single_split and metric.is_proportion and out_of_fold.groups is None
        get_size = metric.effective_size
        self._effective_size = get_size(out_of_fold.class_counts, folds.positive) if get_size else math.inf

    @property
    def unavailable_reason(self) -> str | None:
        """The reason why there are no intervals or tests, or None if there are."""
        is_stored = self.metric.score_function is None
        if is_stored and (self.is_single_split or not self.out_of_fold.folds.has_all_classes):
            return "a scorer has them only from several test folds that each hold every class"
        if self.is_single_split and self.out_of_fold.clusters.max() + 1 < _MIN_CLUSTERS:
            return f"the test set has fewer than {_MIN_CLUSTERS} independent rows or groups"
        return None

    def compute_intervals(
        self, *, sample_sizes: dict[str, float] | None = None, centres: dict[str, float] | None = None
    ) -> pd.DataFrame:
        """Compute each classifier's 95% confidence interval.

        Parameters
        ----------
        sample_sizes : dict of str to float, optional
            Effective sample size by classifier, for a metric such as precision whose denominator differs.
        centres : dict of str to float, optional
            Bias-corrected score by classifier. The interval is built around it, and extended to the observed score.

        Returns
        -------
        DataFrame
            `ci_lower` and `ci_upper` by classifier, NaN if `unavailable_reason` is set. If the folds are sites, these
            bound the expected score at a new site, and `within_sites_ci_lower` and `within_sites_ci_upper` the score
            at the tested ones.
        """
        bounds = np.full((len(self._scores), 2, 2), np.nan)
        estimands = [False, True] if self._has_sites and self.metric.score_function else [False]
        for within_sites in [] if self.unavailable_reason else estimands:
            inflation = 1.0 if self._is_uninflated(within_sites) else _INTERVAL_INFLATION
            unit_count = self._count_units(within_sites)
            variances = self._compute_variances(np.diag, inflation, within_sites)
            for name, index in self._indices.items():
                score, size = self._scores[index], (sample_sizes or {}).get(name, self._effective_size)
                variance, df = (0, math.inf) if self._is_binomial else (variances[index], min(unit_count, size) - 1)
                centre, min_dispersion = (centres or {}).get(name, score), inflation * self._get_resolution(size)
                limits = [
                    compute_score_interval(centre - bias, variance, max(df, 1), self.metric.bounds, min_dispersion)
                    for bias in {0, self._estimate_bias(index)}
                ]
                bounds[index, int(within_sites)] = min(score, np.min(limits)), max(score, np.max(limits))
        return pd.DataFrame(bounds.reshape(-1, 4), self.scores.index, _INTERVAL_COLUMNS)

    def compare_classifiers(self, control: str | None = None) -> Comparison:
        """Test every pair of classifiers and, as a separate family, `control` against each of the others."""
        if self.unavailable_reason:
            return Comparison(list(self.scores.index), 0, could_be_best=list(self.scores.index))
        signed_scores = self.metric.sign * round_to_precision(self._scores, np.abs(self._scores))
        order = sorted(self._indices, key=lambda name: -signed_scores[self._indices[name]])
        uses_mcnemar = self._is_binomial and self.metric is METRICS["accuracy"]
        sample_size = len(self.out_of_fold.folds.y if uses_mcnemar else self.out_of_fold.folds.sizes)
        if len(order) < 2:
            return Comparison(order, sample_size, could_be_best=order)
        differences, errors = self._estimate_differences()
        df = max(1, min(self._count_units(), self._effective_size) - 1)
        p_values = np.where(
            errors > 0, 2 * special.stdtr(df, -divide_or_nan(abs(differences), errors)), differences == 0
        )
        fold_scores = self.metric.sign * round_to_precision(self._fold_scores, np.abs(self._fold_scores))

        def compute_posterior(first: str, second: str, margin: float) -> Floats:
            pair = self._indices[first], self._indices[second]
            return compute_correlated_t_posterior(differences[pair], errors[pair], df, margin)

        def run_t_test(first: str, second: str) -> PairResult:
            pair = self._indices[first], self._indices[second]
            by_fold, difference = fold_scores[pair[0]] - fold_scores[pair[1]], differences[pair]
            result = PairResult.from_differences(by_fold[~np.isnan(by_fold)], math.nan, int(np.sign(difference)))
            return result._replace(difference=difference, p_value=p_values[pair])

        return compare_all_pairs(
            order,
            sample_size,
            "mcnemar" if uses_mcnemar else "jackknife-t" if self.metric.score_function else "fold-t",
            self._run_mcnemar_test if uses_mcnemar else run_t_test,
            compute_posterior,
            control=control,
            margin=None if self.is_single_split else self.metric.margin,
        )

    def _run_mcnemar_test(self, *names: str) -> PairResult:
        first, second = (self.out_of_fold.predictions[name].labels == self.out_of_fold.folds.y for name in names)
        differences = first.astype(float) - second
        return PairResult.from_differences(differences, *run_mcnemar_test(differences))

    def _estimate_differences(self) -> tuple[Floats, Floats]:
        """Return matrices of the advantage of each row's classifier over each column's, and of its standard error."""
        differences = self.metric.sign * compute_differences(self._scores[:, None], self._scores)
        inflation = 1.0 if self._is_uninflated() else _TEST_INFLATION
        variances = self._compute_variances(
            lambda covariance: np.add.outer(np.diag(covariance), np.diag(covariance)) - 2 * covariance, inflation
        )
        # The more two classifiers have learned, the less of their disagreement is noise from the training rows.
        # Sensitivity and specificity also follow the noise in a decision threshold, which skill does not reduce.
        if not self._is_uninflated() and not self.metric.binary_only:
            cells = list(self.out_of_fold.predictions.values())
            kappas = np.fmax(compute_metrics(self.out_of_fold.folds, cells, [METRICS["kappa"]])[1]["kappa"], 0)
            variances *= 1 - np.minimum.outer(kappas, kappas) / 2
        # A difference of m rows has a variance of at least m, even if the jackknife finds less.
        resolution = self._get_resolution(self._effective_size) if self.metric.effective_size else 0
        return differences, np.sqrt(np.maximum(variances, inflation * abs(differences) * resolution))

    def _compute_variances(
        self, get_variances: Callable[[Floats], Floats], inflation: float, within_sites: bool = False
    ) -> Floats:
        """Combine the variances over rows and over folds, which `get_variances` takes from a covariance matrix."""
        by_fold = _FOLD_INFLATION * get_variances(self._fold_covariance)
        # A scorer has only its folds. Under leave-one-out they are the rows, and the maximum would add nothing.
        is_leave_one_out = np.sum(self.out_of_fold.folds.repeats == 0) > self.out_of_fold.clusters.max()
        if self.metric.score_function is None or (is_leave_one_out and not self._has_sites):
            return inflation * by_fold
        by_row = inflation * get_variances(compute_jackknife_covariance(self._row_jackknife))
        return by_row if within_sites else np.maximum(by_row, by_fold)

    def _estimate_bias(self, index: int) -> float:
        """Estimate by the jackknife how much small folds overstate the score at `index` (Quenouille 1956)."""
        if not self.metric.has_small_sample_bias:
            return 0.0
        return max(0.0, float(np.nansum(self._row_jackknife[index] - self._scores[index])))

    def _is_uninflated(self, within_sites: bool = False) -> bool:
        """Return whether the row variance needs no inflation: for one test set, or if sites are the sampling unit."""
        return self.is_single_split or (self._has_sites and not within_sites)

    def _get_resolution(self, size: float) -> float:
        """Return the approximate change in the score that one of `size` effective rows causes."""
        lower, upper = self.metric.bounds
        if self.metric.effective_size:
            return (upper - lower) / size
        return self.metric.error_loss / float(self.out_of_fold.class_counts.sum())

    def _count_units(self, within_sites: bool = False) -> float:
        """Compute the effective number of independent rows, groups or sites (Kish 1965)."""
        out_of_fold = self.out_of_fold
        sizes: Array = np.bincount(out_of_fold.blocks, out_of_fold.folds.sizes * self._is_scored_fold)
        max_count = math.inf if self.metric.score_function else _MAX_SCORER_FOLDS
        if self.metric.score_function and (within_sites or not self._has_sites):
            sizes, max_count = np.bincount(out_of_fold.clusters), self._row_jackknife.shape[1]
        return min(float(sizes.sum() ** 2 / np.sum(sizes**2)), max_count)

    @cached_property
    def _row_jackknife(self) -> Floats:
        """Each classifier's score without each independent row or group."""
        out_of_fold = self.out_of_fold
        cells = list(out_of_fold.predictions.values())
        return compute_jackknife_scores(out_of_fold.folds, self.metric, cells, out_of_fold.clusters)

    @cached_property
    def _fold_covariance(self) -> Floats:
        """Covariance of the classifiers' scores, by the jackknife over folds or sites."""
        out_of_fold, folds = self.out_of_fold, self.out_of_fold.folds
        if folds.requires_pooling(self.metric) and self.metric.score_function:
            clusters = np.repeat(out_of_fold.blocks, folds.sizes)
            scores = compute_jackknife_scores(folds, self.metric, list(out_of_fold.predictions.values()), clusters)
        else:
            weights = ~np.isnan(self._fold_scores) * (folds.sizes if folds.is_weighted else 1)
            starts = np.unique(out_of_fold.blocks, return_index=True)[1]
            terms = np.add.reduceat([np.nan_to_num(self._fold_scores) * weights, weights], starts, axis=-1)
            scores = np.where(terms[1] > 0, divide_or_nan(*(terms.sum(axis=-1, keepdims=True) - terms)), np.nan)
        # Repeats test the same rows again, so they do not reduce the variance.
        return compute_jackknife_covariance(scores) * len(folds.y) / out_of_fold.class_counts.sum()
