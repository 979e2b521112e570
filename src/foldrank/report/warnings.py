"""Warnings and notes that accompany the ranking in the report and in the terminal."""

from collections.abc import Iterable, Iterator

import pandas as pd

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.metrics import is_imbalanced
from foldrank.metrics.fold_scoring import SITE_SCHEMES
from foldrank.metrics.formatting import ACCURACY_SCALE
from foldrank.report.formatting import ensure_period, group_names, join_names, select_plural
from foldrank.results.ranking import PUBLISHED_SUFFIX
from foldrank.results.run import DatasetResults, RunResults

_IMBALANCE_SENSITIVE_METRICS = {"accuracy", "f1_weighted"}
_TUNING_BIAS_WARNING = "Scores are optimistically biased: hyperparameters were tuned on all rows, including test rows."
_format_percent = ACCURACY_SCALE.format_score


def collect_data_warnings(run: RunResults) -> list[str]:
    """List the treatments of the data that can affect a score, each with its datasets unless it applies to all."""
    warnings = group_names(
        (name, ensure_period(warning))
        for name, dataset in run.datasets.items()
        for warning in dataset.info.cautions + [_TUNING_BIAS_WARNING] * dataset.info.tuned_once
    )
    return [text if len(names) == len(run.datasets) else f"{join_names(names, 4)}: {text}" for text, names in warnings]


def collect_ranking_notes(run: RunResults) -> list[str]:
    """List the notes on the choice of metric, and on the classifiers and datasets that the ranking excludes."""
    notes = [run.provenance["metric_reason"], *describe_imbalance(run, run.datasets.values())]
    notes += [run.score_table.describe_missing_runs(), *_describe_published_scores(run)]
    if unranked := [name for name in run.datasets if name not in run.score_table.scores.index]:
        notes.append(f"Not ranked, because each number of features has a separate score: {join_names(unranked)}.")
    skipped = run.primary_scores[run.primary_scores["status"] == Status.SKIPPED].drop_duplicates("classifier")
    consequence = " on some datasets, and excluded from the ranking" if len(run.datasets) > 1 else ""
    for reason, names in group_names(skipped[["classifier", "reason"]].fillna("").to_numpy()):
        notes.append(f"{join_names(names)} {select_plural(len(names), 'was', 'were')} skipped{consequence}: {reason}")
    notes += describe_candidate_errors(run.tables.tuning, list(run.datasets))
    for reason, names in group_names((entry["dataset"], entry["reason"]) for entry in run.provenance["left_out"]):
        notes.append(f"{join_names(names)} {select_plural(len(names), 'was', 'were')} excluded: {reason}")
    return [ensure_period(note) for note in notes if note]


def collect_model_warnings(run: RunResults) -> Iterator[str]:
    """Yield warnings on the best classifier and the curves, if the study has a single dataset."""
    if len(run.datasets) != 1 or not (dataset := next(iter(run.datasets.values()))).cells:
        return
    best = dataset.cells.get(run.ranking.best_classifier) or next(iter(dataset.cells.values()))
    for row in dataset.get_rows("calibration", best).query("miscalibrated").itertuples():
        slope = f"slope {row.slope:.2f}, " if pd.notna(row.slope) else ""
        yield (
            f"{best.classifier} is miscalibrated ({slope}observed/expected {row.observed_expected:.2f}; ideally 1). "
            "Recalibrate its probabilities before using them as risks."
        )
    rule, target = dataset.info.threshold_rule, dataset.info.threshold_value
    if rule in ("sensitivity", "specificity") and target and dataset.get_rows("folds", best)["threshold"].count():
        score = dataset.get_rows("binary_metrics", best).set_index("metric").at[rule, "score"]
        sites = dataset.get_rows("site_scores", best).sort_values(rule, kind="stable")
        misses = [f"overall ({_format_percent(score)})"] if score < target - 1e-12 else []
        if count := (sites[rule] < target - 1e-12).sum():
            lowest = f"{sites['name'].iloc[0]}, {_format_percent(sites[rule].iloc[0])}"
            misses.append(f"at {count} of {len(sites)} {SITE_SCHEMES[dataset.info.scheme]}s (lowest: {lowest})")
        if misses:
            yield f"{best.classifier} missed the target {rule} of {100 * target:g}% {join_names(misses)}."
    if len(rows := dataset.get_rows("outliers").query("excess > 1").sort_values("excess", ascending=False)["row"]):
        subject = format_count(len(rows), "curve is an outlier", "curves are outliers")
        yield f"{subject} by Hotelling's T² or Q: {select_plural(len(rows), 'row', 'rows')} {join_names(rows, 5)}."


def describe_imbalance(run: RunResults, datasets: Iterable[DatasetResults]) -> Iterator[str]:
    """Yield a note if class imbalance inflates the study's metric on any of `datasets`."""
    imbalanced = [dataset.info for dataset in datasets if is_imbalanced(dataset.info.class_counts)]
    if imbalanced and run.metric.name in _IMBALANCE_SENSITIVE_METRICS:
        sizes = join_names(f"{max(info.class_counts) / info.rows:.0%} of {info.dataset}" for info in imbalanced)
        yield f"Class imbalance: the majority class is {sizes}. Prefer balanced accuracy or AUC to {run.metric.label}."


def describe_candidate_errors(tuning: pd.DataFrame, datasets: list[str]) -> Iterator[str]:
    """Yield a note for each classifier with candidates that failed in the rows `tuning`, on any of `datasets`."""
    errors = tuning.dropna(subset="error")
    for name, rows in errors[errors["dataset"].isin(datasets)].groupby("classifier", sort=False):
        scope = f" on {join_names(rows['dataset'].unique(), 3)}" if len(datasets) > 1 else ""
        candidates = format_count(rows["parameters"].nunique(), "candidate")
        yield f"{name}: {candidates} failed in tuning{scope}. First error: {rows['error'].iloc[0]}"


def _describe_published_scores(run: RunResults) -> Iterator[str]:
    external = [name for name in run.tables.published["classifier"].unique() if name not in run.classifiers]
    ranked = {*run.ranking.scores, *(run.tables.standings["classifier"] + PUBLISHED_SUFFIX)}
    unranked = [name for name in external if name + PUBLISHED_SUFFIX not in ranked]
    if len(unranked) < len(external):
        yield "Published scores were not rerun. Their splits and tuning may differ from this study's."
    if unranked:
        yield f"Not ranked, with no published scores on the study's datasets: {join_names(unranked)}."
