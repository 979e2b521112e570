"""Columns of the result tables, which `docs/results.md` and `tables.Results` document.

The workflow imports this module, so it must not import pandas or pyarrow.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypedDict, get_type_hints

from foldrank.metrics import METRICS

type Row = dict[str, object]
type JsonObject = dict[str, Any]
type Columns = dict[str, object]
"""The Python type of each column. Any value may be null."""

FORMAT_VERSION = 3
"""Incremented when a table is added or a column changes meaning. `migration` must then handle the previous one."""


class ScoreRow(Protocol):
    """A row of `scores` from `itertuples`, with the study's metric as `score`. Nulls are NaN or `pd.NA`."""

    Index: int
    dataset: str
    representation: str
    size: int
    classifier: str
    reason: str
    score: float
    score_kind: str
    deviation: float

    def _replace(self, **changes: object) -> Self: ...


@dataclass(frozen=True)
class DatasetRow:
    """A row of `datasets`."""

    dataset: str
    rows: int
    features: int
    classes: int
    checksum: str
    kind: str  # table or curves
    points: int
    x_title: str | None
    y_title: str | None
    protocol: str
    source: str | None
    credit: str | None
    class_labels: list[str]
    class_counts: list[int]
    positive: str | None
    metric: str
    baseline: float | None  # the metric's chance level
    scheme: str
    validation: str
    folds: int
    repeats: int
    complete_folds: bool  # every test fold contains every class
    weighted_folds: bool  # rows have equal weight in a score, rather than folds
    tuning_splits: int
    tuning_metric: str
    tuning: str
    tuned_once: bool
    grids: str | None  # JSON: this dataset's overrides of the classifiers' grids
    preparation: str | None  # JSON: what was done to the data before any fit
    threshold_rule: str | None
    threshold_value: float | None
    grouped: bool
    fixed_split: bool
    notes: list[str]
    cautions: list[str]
    audits: str | None  # the dataset that this extra run repeats under a paper's own protocol


class FriedmanRow(TypedDict):
    """The column `friedman` of `rankings`. `p` is the p-value that decides."""

    chi2: float
    chi2_uncorrected: float
    f: float | None
    df: list[int]
    p_chi2: float
    p_f: float | None
    p_permutation: float | None
    p: float


@dataclass(frozen=True)
class RankingRow:
    """The columns of `rankings` that describe the tests."""

    tested_classifiers: list[str]
    test: str | None
    test_label: str | None
    control_test_label: str | None
    secondary_test_label: str | None
    unit: str | None
    untestable_reason: str | None
    site_noun: str | None
    control: str | None
    sample_size: int
    min_datasets: int | None
    alpha: float
    margin: float | None
    baseline: float | None
    corrected_best_score: float | None
    critical_difference: float | None
    best_at_chance_level: bool
    posterior_reliable: bool
    friedman: FriedmanRow | None
    cliques: list[list[int]]


def _define(*groups: Mapping[str, object], **columns: object) -> Columns:
    """Return the columns of `groups`, followed by `columns`."""
    return {name: dtype for group in [*groups, columns] for name, dtype in group.items()}


CELL_KEYS = ["dataset", "representation", "size", "classifier"]
INTERVAL_COLUMNS = ["ci_lower", "ci_upper"]
WITHIN_SITES_COLUMNS = ["within_sites_ci_lower", "within_sites_ci_upper"]
POSTERIOR_COLUMNS = ["reference_better", "reference_equivalent", "reference_worse"]
CALIBRATION_COLUMNS = {
    name: [name, f"{name}_lower", f"{name}_upper"] for name in ("slope", "intercept", "observed_expected")
}

_CELL = _define(dataset=str, representation=str, size=int, classifier=str)
_FOLD = _define(_CELL, repeat=int, fold=int)
_METRICS = _define(dict.fromkeys(METRICS, float), group_accuracy=float, fit_seconds=float, predict_seconds=float)
_INTERVAL = dict.fromkeys(INTERVAL_COLUMNS, float)
_WITHIN_SITES = dict.fromkeys(WITHIN_SITES_COLUMNS, float)
_DIFFERENCE = _define(difference=float, **_INTERVAL, wins=int, ties=int, losses=int, p_value=float)
_COUNTS = _define(true_positives=int, false_negatives=int, true_negatives=int, false_positives=int)
_SUBSET_SCORES = _define(score=float, **_INTERVAL, **_COUNTS, sensitivity=float, specificity=float)
_RANKING = _define(scope=str, dataset=str)
_RANK = _define(
    classifier=str, mean_rank=float, mean_score=float, wins=int, failures=int, datasets=int, could_be_best=bool
)
_COMPARISON = _define(
    _define(dataset=str, classifier_a=str, classifier_b=str, test=str, difference=float, p_value=float),
    _define(p_adjusted=float, significant=bool, sign=int, units=int, wins=int, ties=int, losses=int),
    _define(secondary_p_value=float, secondary_p_adjusted=float, scope=str, family=str),
)

MEASURED_TABLES = {
    "scores": _define(
        _define(_CELL, protocol=str, status=str, reason=str, headline=bool),
        _define(_METRICS, score_kind=str, seconds=float),
        _define(_INTERVAL, could_be_best=bool, deviation=float, stages=list[str]),
    ),
    "folds": _define(_FOLD, name=str, **_METRICS, train_rows=int, test_rows=int, threshold=float)
    | _define(chosen_representation=str, chosen_size=int),  # only in `tuned` rows
    "predictions": _define(_FOLD, row=int, group=int, truth=str, prediction=str, scores=list[float]),
    "tuning": _define(_FOLD, parameters=str, score=float, chosen=bool, error=str),
    "budgets": _define(_CELL, budget=int, score=float),
    "classes": _define(_CELL, label=str, precision=float, recall=float, f1=float, support=int),
    "selections": _define(_FOLD, rank=int, feature=str),
    # `prediction` has indices into `class_labels`, and x varies fastest.
    "boundaries": _define(_CELL, x=list[float], y=list[float], prediction=list[int]),
    "importance": _define(_CELL, feature=str, importance=float, deviation=float, channel=str, start=float, end=float),
    "permutation": _define(_CELL, score=float, p=float, permutations=int, null_scores=list[float]),
    "learning_curve": _define(_CELL, rows=int, score=float, deviation=float),
    "coefficients": _define(_CELL, feature=str, reference_level=str, channel=str, position=float, label=str)
    | _define(reference=str, coefficient=float, deviation=float, standardised=float, odds_ratio=float, vip=float),
    "label_noise": _define(_CELL, rate=float, score=float, deviation=float),
    "sweep": _define(_CELL, parameter=str, value=str, score=float, deviation=float),
    "feature_summary": _define(dataset=str, feature=str, level=str, grouping=str, stratum=str)
    | _define(rows=int, missing=int, count=int, q1=float, median=float, q3=float),
    "outliers": _define(dataset=str, row=int, truth=str, components=int)
    | _define(t2=float, q=float, t2_limit=float, q_limit=float, excess=float),
    "subgroup_rows": _define(dataset=str, column=str, value=str, row_indices=list[int]),
    "published": _define(_CELL, status=str, score=float, resamples=int, seconds=float, source=str),
    "datasets": get_type_hints(DatasetRow),
    "exhibits": _define(dataset=str, content=str),  # JSON from `analyses.description.describe_dataset`
    "notes": _define(dataset=str, level=str, code=str, message=str, key=str, line=int),
}
"""The tables that are collected from the jobs."""

STATISTICS_TABLES = {
    "ranks": _RANK,
    "rankings": _define(_RANKING, datasets=list[str], classifiers=list[str]) | get_type_hints(RankingRow),
    "leaderboards": _define(_RANKING, _RANK, _INTERVAL, _WITHIN_SITES, dict.fromkeys(POSTERIOR_COLUMNS, float))
    | _define(seconds=float, seconds_per_fit=float, seconds_per_prediction=float, timed_out=bool, pareto_optimal=bool),
    "dataset_ranks": _define(dataset=str, classifier=str, status=str, score=float, rank=float),
    "standings": _define(classifier=str, published=bool, position=int, position_lower=float, position_upper=float)
    | _define(mean_rank=float, mean_score=float, missing=int, **_DIFFERENCE, p_adjusted=float),
    "suite_checks": _define(check=str, classifier_a=str, classifier_b=str, datasets=int, **_DIFFERENCE),
    "comparisons": _COMPARISON,
    "supplementary_comparisons": _COMPARISON,
    "binary_metrics": _define(_CELL, metric=str, score=float, **_INTERVAL, **_WITHIN_SITES, prevalence=float),
    "binary_curves": _define(_CELL, curve=str, x=list[float], y=list[float], folds=int, prevalence=float),
    "site_scores": _define(_CELL, name=str, rows=int, baseline=float, **_SUBSET_SCORES),
    "calibration": _define(
        _CELL, *(dict.fromkeys(names, float) for names in CALIBRATION_COLUMNS.values()), miscalibrated=bool
    ),
    "subgroups": _define(_CELL, column=str, value=str, metric=str, rows=int, **_SUBSET_SCORES),
    "misclassified": _define(dataset=str, row=int, truth=str, prediction=str, error_rate=float, probability=float),
    "sweep_means": _define(classifier=str, parameter=str, value=str, datasets=int, score=float),
    "confusion": _define(_CELL, truth=str, prediction=str, rows=int),
    "candidates": _define(_CELL, parameters=str, scaled=list[str], score=float, times_chosen=int),
    "selection_stability": _define(_CELL, stability=float, mean_selected=float, always_selected=int)
    | _define(features=list[str], counts=list[int]),
    "thesis_checks": _define(claim=str, outcome=str, evidence=str),  # `evidence` is JSON
}
"""The tables that are computed from the measured ones."""

TABLES = MEASURED_TABLES | STATISTICS_TABLES
"""The tables that `collect` always writes, empty if they do not apply. `audit` writes `replication`."""
