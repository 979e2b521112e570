"""Statistics of one dataset's predictions: for two classes, by class, by site, by subgroup and by row.

Each `_iter_*` function yields rows of the table that it is named after, without the keys other than `classifier`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from foldrank.core.array_types import Bools, Floats
from foldrank.core.result_types import ScoreType
from foldrank.metrics import METRICS, Metric
from foldrank.metrics.fold_scoring import slice_predictions
from foldrank.metrics.registry import compute_class_precision
from foldrank.results.run import DatasetResults
from foldrank.results.schema import CALIBRATION_COLUMNS, Row
from foldrank.stats import curves
from foldrank.stats.calibration import compute_net_benefit, estimate_calibration
from foldrank.stats.uncertainty import OutOfFoldPredictions, UncertaintyAnalysis

MAX_SITE_INTERVAL_SITES = 60
"""Each site's interval needs a jackknife of its own, so there are none if a forest plot could not show them."""
CALIBRATED_RANGE = (0.8, 1.25)
"""A classifier is miscalibrated if the interval of its slope, or of observed over expected, lies outside this."""
MIN_ERROR_RATE, _MIN_CLASSIFIERS = 0.8, 3
_THRESHOLDS = np.arange(1, 100) / 100


def compute_prediction_tables(dataset: DatasetResults) -> dict[str, Iterator[Row]]:
    """Return the rows of each table that applies to the predictions of the `cells` of `dataset`."""
    metric, out_of_fold = dataset.run.metric, dataset.load_predictions(dataset.cells)
    tables = {
        "confusion": _iter_confusion(out_of_fold),
        "misclassified": _iter_misclassified_rows(out_of_fold),
        "subgroups": _iter_subgroups(out_of_fold, metric, dataset.get_rows("subgroup_rows")),
    }
    if dataset.info.classes == 2:
        tables["binary_metrics"] = _iter_binary_metrics(out_of_fold)
        tables["binary_curves"] = _iter_binary_curves(out_of_fold)
        tables["calibration"] = _iter_calibration(out_of_fold)
    if out_of_fold.sites is not None:
        tables["site_scores"] = _iter_site_scores(
            out_of_fold, metric, dataset.get_rows("folds", *dataset.cells.values())
        )
    return tables


def _estimate_scores(
    out_of_fold: OutOfFoldPredictions, metric: Metric, sample_sizes: dict[str, float] | None = None
) -> pd.DataFrame:
    """Return each classifier's `score` and intervals. `sample_sizes` overrides the effective sample sizes."""
    analysis = UncertaintyAnalysis(out_of_fold, metric)
    return analysis.compute_intervals(sample_sizes=sample_sizes).assign(score=analysis.scores)


def estimate_predictive_values(out_of_fold: OutOfFoldPredictions, label: int) -> pd.DataFrame:
    """Estimate each classifier's precision for the class with index `label`."""
    metric = replace(
        METRICS["sensitivity"],
        score_function=lambda metric_input: compute_class_precision(metric_input)[..., label],
        always_pooled=True,
    )
    row_count = out_of_fold.class_counts.sum()
    sizes = {name: float(np.mean(item.labels == label) * row_count) for name, item in out_of_fold.predictions.items()}
    return _estimate_scores(out_of_fold, metric, sizes)


def _iter_binary_metrics(out_of_fold: OutOfFoldPredictions) -> Iterator[Row]:
    """Yield AUC, sensitivity, specificity and both predictive values, with confidence intervals."""
    positive, counts = out_of_fold.folds.positive, out_of_fold.class_counts
    estimates = {name: _estimate_scores(out_of_fold, METRICS[name]) for name in ("auc", "sensitivity", "specificity")}
    for name, label in (("ppv", positive), ("npv", 1 - positive)):
        estimates[name] = estimate_predictive_values(out_of_fold, label)
    for classifier in out_of_fold.predictions:
        for name, by_classifier in estimates.items():
            row: Row = by_classifier.loc[classifier].to_dict()
            yield row | {"classifier": classifier, "metric": name, "prevalence": counts[positive] / counts.sum()}


def _iter_binary_curves(out_of_fold: OutOfFoldPredictions) -> Iterator[Row]:
    """Yield the mean curves of the folds with both classes, and the pooled curves of probabilities."""
    folds, probabilities = out_of_fold.folds, _get_positive_probabilities(out_of_fold)
    is_positive = folds.y == folds.positive
    slices = [rows for rows, counts in zip(folds.slices, folds.class_counts, strict=True) if counts.all()]
    weights = [rows.stop - rows.start for rows in slices] if folds.is_weighted else None
    mean_curves = {"roc": curves.compute_mean_roc, "precision_recall": curves.compute_mean_precision_recall}
    for classifier, predictions in out_of_fold.predictions.items():
        if slices and predictions.scores is not None:
            by_fold = [(is_positive[rows], predictions.scores[rows, folds.positive]) for rows in slices]
            prevalence = np.average([is_positive[rows].mean() for rows in slices], weights=weights)
            row: Row = {"classifier": classifier, "folds": len(slices), "prevalence": prevalence}
            for name, compute_curve in mean_curves.items():
                x, y = compute_curve(by_fold, weights)
                yield row | {"curve": name, "x": x, "y": y}
        if (values := probabilities.get(classifier)) is not None:
            row = {"classifier": classifier, "folds": len(folds.sizes), "prevalence": is_positive.mean()}
            x, y = curves.compute_calibration(is_positive, values, int(out_of_fold.class_counts.sum()))
            yield row | {"curve": "calibration", "x": x, "y": y}
            for name, risks in {"net_benefit": values, "treat_all": np.ones(len(values))}.items():
                yield row | {"curve": name, "x": _THRESHOLDS, "y": compute_net_benefit(is_positive, risks, _THRESHOLDS)}


def _iter_calibration(out_of_fold: OutOfFoldPredictions) -> Iterator[Row]:
    """Yield the calibration of each classifier that gives probabilities for two classes."""
    is_positive, (low, high) = out_of_fold.folds.y == out_of_fold.folds.positive, CALIBRATED_RANGE
    for classifier, probabilities in _get_positive_probabilities(out_of_fold).items():
        estimates = estimate_calibration(is_positive, probabilities, out_of_fold.clusters)
        row: Row = {"classifier": classifier}
        for name, values in estimates.items():
            row |= zip(CALIBRATION_COLUMNS[name], values, strict=True)
        ratios = estimates["slope"], estimates["observed_expected"]
        yield row | {"miscalibrated": any(upper < low or lower > high for _, lower, upper in ratios)}


def _get_positive_probabilities(out_of_fold: OutOfFoldPredictions) -> dict[str, Floats]:
    return {
        name: np.asarray(predictions.scores)[:, out_of_fold.folds.positive]
        for name, predictions in out_of_fold.predictions.items()
        if predictions.score_type == ScoreType.PROBABILITY
    }


def _iter_confusion(out_of_fold: OutOfFoldPredictions) -> Iterator[Row]:
    """Yield the non-zero entries of each confusion matrix, summed over all folds and repeats."""
    y_true, classes = out_of_fold.folds.y, out_of_fold.folds.classes
    for classifier, predictions in out_of_fold.predictions.items():
        for code, count in zip(*np.unique_counts(y_true * len(classes) + predictions.labels), strict=True):
            truth, prediction = divmod(code, len(classes))
            yield {"classifier": classifier, "truth": classes[truth], "prediction": classes[prediction], "rows": count}


def _iter_site_scores(out_of_fold: OutOfFoldPredictions, metric: Metric, folds: pd.DataFrame) -> Iterator[Row]:
    """Yield the scores at each site or period. `folds` has the classifiers' rows of `folds`, for a scorer."""
    names, fold_scores = folds["name"].unique(), folds[metric.name].to_numpy(float).reshape(-1, len(out_of_fold.blocks))
    for index, name in enumerate(names):
        site = out_of_fold.select_folds(mask := out_of_fold.blocks == index)
        stored_scores = fold_scores[:, mask], site.folds.average_folds(fold_scores[:, mask])
        analysis = UncertaintyAnalysis(site, metric, stored_scores)
        estimates = analysis.compute_intervals() if len(names) <= MAX_SITE_INTERVAL_SITES else pd.DataFrame()
        row = {"name": name, "rows": len(site.row_indices), "baseline": site.folds.score_baseline(metric)}
        yield from _add_outcomes(site, estimates.assign(score=analysis.scores, **row))


def _iter_subgroups(out_of_fold: OutOfFoldPredictions, metric: Metric, members: pd.DataFrame) -> Iterator[Row]:
    """Yield the scores in each subgroup of `members`, the dataset's rows of `subgroup_rows`."""
    metric = metric if metric.score_function else METRICS["accuracy"]  # a scorer has only the stored fold scores
    for column, value, rows in zip(members["column"], members["value"], members["row_indices"], strict=True):
        if (mask := np.isin(out_of_fold.row_indices, rows)).any():
            subgroup = _select_rows(out_of_fold, mask)
            row = {"column": column, "value": value, "rows": subgroup.class_counts.sum(), "metric": metric.name}
            yield from _add_outcomes(subgroup, _estimate_scores(subgroup, metric).assign(**row))


def _add_outcomes(subset: OutOfFoldPredictions, estimates: pd.DataFrame) -> Iterator[Row]:
    """Yield each classifier's row of `estimates`, for two classes with its confusion counts and rates in `subset`."""
    folds = subset.folds
    for classifier, row in estimates.to_dict("index").items():
        if len(folds.classes) == 2:
            truth, prediction = (y == folds.positive for y in (folds.y, subset.predictions[classifier].labels))
            tn, fp, fn, tp = np.bincount(2 * truth + prediction, minlength=4).tolist()
            row |= {"true_positives": tp, "false_negatives": fn, "true_negatives": tn, "false_positives": fp}
            row |= {"sensitivity": tp / (tp + fn or np.nan), "specificity": tn / (tn + fp or np.nan)}
        yield row | {"classifier": classifier}


def _select_rows(out_of_fold: OutOfFoldPredictions, mask: Bools) -> OutOfFoldPredictions:
    """Return the test rows `mask` in their folds. The folds' sizes then differ, so they are weighted."""
    folds = out_of_fold.folds
    sizes = np.array([mask[rows].sum() for rows in folds.slices])
    is_used = sizes > 0
    return OutOfFoldPredictions(
        replace(folds, y=folds.y[mask], sizes=sizes[is_used], repeats=folds.repeats[is_used], is_weighted=True),
        {name: slice_predictions(cell, np.flatnonzero(mask)) for name, cell in out_of_fold.predictions.items()},
        out_of_fold.row_indices[mask],
        None if out_of_fold.groups is None else out_of_fold.groups[mask],
    )


def _iter_misclassified_rows(out_of_fold: OutOfFoldPredictions) -> Iterator[Row]:
    """Yield the rows for which at least `MIN_ERROR_RATE` of all predictions are wrong, the most consistent first."""
    folds, cells = out_of_fold.folds, out_of_fold.predictions.values()
    if len(cells) < _MIN_CLASSIFIERS:
        return
    rows, first_indices, codes = np.unique(out_of_fold.row_indices, return_index=True, return_inverse=True)
    truths, votes = folds.y[first_indices], np.zeros((len(rows), len(folds.classes)), dtype=int)
    for cell in cells:
        np.add.at(votes, (codes, cell.labels), 1)
    totals = votes.sum(axis=1)
    votes[np.arange(len(rows)), truths] = 0
    error_rates, probabilities = votes.sum(axis=1) / totals, np.full(len(rows), np.nan)
    if scores := [np.asarray(cell.scores) for cell in cells if cell.score_type == ScoreType.PROBABILITY]:
        means = np.mean([values[np.arange(len(folds.y)), folds.y] for values in scores], axis=0)
        probabilities = np.bincount(codes, means) / np.bincount(codes)
    order = np.lexsort((probabilities, -error_rates))
    for index in order[error_rates[order] >= MIN_ERROR_RATE]:
        yield {
            "row": rows[index],
            "truth": folds.classes[truths[index]],
            "prediction": folds.classes[votes[index].argmax()],
            "error_rate": error_rates[index],
            "probability": probabilities[index],
        }
