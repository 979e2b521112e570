"""The result tables in memory, as Arrow tables and as DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import get_args, get_origin, get_type_hints, is_typeddict

import pandas as pd
import pyarrow as pa

from foldrank.results.schema import TABLES, JsonObject

_ARROW_TYPES: dict[object, pa.DataType] = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


class Results(SimpleNamespace):
    """The provenance and every table of one run, as DataFrames.

    `docs/results.md` documents `scores`, `folds`, `predictions`, `tuning`, `ranks` and `comparisons`. Below, "keys" are
    `dataset`, `representation`, `size` and `classifier`. `deviation` is a standard deviation over the folds.

    Attributes
    ----------
    provenance
        The study's text, seed and metric, each classifier's parameters and search space, versions and processor.
    budgets
        Keys, `budget`, and the test `score` of a random search that stops there. A budget of 1 is the default.
    classes
        Keys, `label`, `precision`, `recall`, `f1`, `support`, pooled over the folds of a repeat.
    selections
        Keys, `repeat`, `fold`, `rank`, `feature`.
    boundaries
        Keys, and the first fold's `prediction` on the mesh `x` by `y`, for a dataset with two features.
    importance
        Keys, `feature`, `importance`, `deviation`; for a segment of a curve, `channel`, `start`, `end`.
    permutation
        Keys, `score`, `p`, `permutations`, `null_scores`.
    learning_curve, label_noise, sweep
        Keys, `score` and `deviation`, by training `rows`, by noise `rate`, and by `parameter` and `value` (text).
    coefficients
        Keys, `feature`, `reference_level`, `channel`, `position`, `label`, `reference` (class), `coefficient`,
        `deviation`, `standardised` (per standard deviation of the feature), `odds_ratio`, `vip`.
    published
        Keys, `status`, `score`, `resamples`, `seconds`, `source`.
    replication
        Each published score with the study's, as in `docs/replication.md`. None if there is no such comparison.
    datasets
        `rows`, `features` (before encoding), `classes`, `class_labels`, `class_counts`, `positive`, `checksum`,
        `metric`, `baseline` (chance level), `notes`, `cautions` (notes that can affect a score), `weighted_folds`,
        `complete_folds` (every fold has every class), the source, and the validation and tuning schemes.
    exhibits
        `dataset` and `content`, the JSON data of the figures that describe it.
    feature_summary
        `feature`, `level`, `grouping` (`all`, `class` or `site`), `stratum`, `rows`, `missing`, `count`, `q1`,
        `median`, `q3`.
    outliers
        For each curve, `row`, `truth`, `components`, `t2`, `q`, `t2_limit`, `q_limit`, and `excess`, the larger ratio
        of a statistic to its limit.
    subgroup_rows
        `column`, `value`, `row_indices`.
    notes
        `level` (`warning` if it can affect a score, else `note`), `code`, `message`, and the study `key` and `line`.
    dataset_ranks
        `status`, `score` and `rank` by dataset and classifier, including published methods.
    rankings
        One row per ranking. `scope` is `main`, `dataset`, `all_classifiers` (on the datasets where all apply) or
        `study_classifiers` (without published methods); the last two exist only if they add to the main ranking.
        `dataset` is null unless it covers exactly one. It covers `datasets`, `classifiers` and `tested_classifiers`
        (best first). The pairwise `test` has `alpha`, `sample_size`, `unit`, `control`, `margin` and the display names
        `test_label`, `control_test_label` and `secondary_test_label`, or else an `untestable_reason`. `friedman` is as
        in `rank`, and `critical_difference` is Nemenyi's. `cliques` has the first and last index of each group without
        a significant difference. `min_datasets` is the number that Wilcoxon's test needs to reject. `baseline` is the
        chance level, and `best_at_chance_level` whether the best is not clearly above it. `site_noun` is `site` or
        `period`. `corrected_best_score` is the selection-adjusted score. `posterior_reliable` is false if there are
        too few datasets for the Bayesian test.
    leaderboards
        By ranking (`scope`, `dataset`) and classifier: the columns of `ranks`, `ci_lower`, `ci_upper` (at a new site,
        if there are sites), `within_sites_ci_lower`, `within_sites_ci_upper`, `seconds`, `seconds_per_fit`,
        `seconds_per_prediction`, `timed_out`, `pareto_optimal`, and the posterior probabilities `reference_better`,
        `reference_equivalent` and `reference_worse`. The reference is the control, or else the best classifier.
    supplementary_comparisons
        As `comparisons`, for the other rankings and the control. Each `family` (`all_pairs` or `control`) is adjusted
        separately.
    standings
        For each method of a suite or the study: `classifier`, `published`, `position`, `position_lower`,
        `position_upper`, `mean_rank`, `mean_score`, `missing`; against the best published method, `difference`,
        `ci_lower`, `ci_upper`, `wins`, `ties`, `losses`, `p_value`, `p_adjusted`.
    suite_checks
        `check`, `classifier_a`, `classifier_b`, `datasets`, and `difference` to `p_value` as in `standings`.
    thesis_checks
        `claim`, `outcome`, `evidence` (JSON).
    sweep_means
        `classifier`, `parameter`, `value`, mean `score`, `datasets`.
    misclassified
        `dataset`, `row`, `truth`, most frequent wrong `prediction`, `error_rate`, mean `probability` of the true class.
    confusion
        Keys, `truth`, `prediction`, `rows` (over all folds and repeats). This and the following tables cover only the
        `headline` rows of `scores`.
    binary_metrics
        Keys, `metric` (`auc`, `sensitivity`, `specificity`, `ppv`, `npv`), `score`, intervals as in `leaderboards`,
        `prevalence`.
    binary_curves
        Keys, `curve` (`roc`, `precision_recall`, `calibration`, `net_benefit`, `treat_all`), `x`, `y`, `folds`,
        `prevalence`.
    site_scores
        Keys, `name`, `rows`, `baseline`, `score`; `ci_lower` and `ci_upper` for up to 60 sites; for two classes,
        `sensitivity`, `specificity`, `true_positives`, `false_negatives`, `true_negatives`, `false_positives`.
    subgroups
        Keys, `column`, `value` (null if missing), `metric`, `rows`, and `score` onwards as in `site_scores`.
    calibration
        Keys, `slope`, `intercept` and `observed_expected`, each with `_lower` and `_upper`; `miscalibrated`.
    candidates
        Keys, `parameters` (JSON), `scaled` (those that vary by fold, given as medians), mean `score`, `times_chosen`.
        Here and below, a tuned size is represented by its most frequent value.
    selection_stability
        Keys, `stability`, `mean_selected`, `always_selected`, and `features` with their `counts` of folds.
    """

    provenance: JsonObject
    replication: pd.DataFrame | None = None


def _get_arrow_type(dtype: object) -> pa.DataType:
    if is_typeddict(dtype):
        return pa.struct({name: _get_arrow_type(item) for name, item in get_type_hints(dtype).items()})
    if arguments := get_args(dtype):  # list[T] or T | None
        return pa.list_(_get_arrow_type(*arguments)) if get_origin(dtype) is list else _get_arrow_type(arguments[0])
    return _ARROW_TYPES[dtype]


SCHEMAS = {
    table: pa.schema({name: _get_arrow_type(dtype) for name, dtype in columns.items()})
    for table, columns in TABLES.items()
}


def build_result_table(name: str, rows: Sequence[Mapping[str, object]], scorers: Iterable[str] = ()) -> pa.Table:
    """Build the table `name` from `rows`, storing NaN as null. Each of `scorers` adds a float column."""
    types = {field.name: field.type for field in SCHEMAS[name]} | dict.fromkeys(scorers, pa.float64())
    return pa.table({key: pa.array([row.get(key) for row in rows], types[key], from_pandas=True) for key in types})


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert a result table to pandas, keeping its nullable integer and boolean columns as such."""
    frame = table.to_pandas()
    dtypes = dict.fromkeys(["size", "chosen_size", "group", "line"], "Int64")
    if "parameters" in frame:
        dtypes |= {"repeat": "Int64", "fold": "Int64"}
    if "headline" in frame:
        dtypes["could_be_best"] = "boolean"
    for name in dtypes.keys() & set(frame):  # DataFrame.astype would rebuild every column
        frame[name] = frame[name].astype(dtypes[name])
    return frame


def to_records(frame: pd.DataFrame, name: str) -> list[JsonObject]:
    """Return the rows of the table `name` as Python values, with None for null."""
    return pa.Table.from_pandas(frame, SCHEMAS[name]).to_pylist()
