"""The audit: each published score beside the study's, with the known causes of discrepancies."""

from enum import StrEnum
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.core.result_types import Status
from foldrank.metrics import Metric, get_stored_metric
from foldrank.results.schema import CELL_KEYS
from foldrank.results.standings import find_counterparts
from foldrank.results.store import load_results
from foldrank.results.thesis_checks import load_thesis_scores

DISCREPANCY_CAUSES = {
    "svm-coupling": "kernlab's faulty coupling of class probabilities",
    "svm-probabilities": "kernlab predicts by fitted probabilities",
    "lda-constant": "R refuses a constant column",
    "qda-collinear": "exactly collinear features",
}


class AuditStatus(StrEnum):
    """The values of the column `verdict`."""

    REPRODUCED = "reproduced"
    EXPLAINED = "explained"
    DIFFERS = "differs"
    NOT_RUN = "not run"


def audit_results(results_directory: Path, *, thesis: bool) -> pd.DataFrame:
    """Build the table `replication`.

    Parameters
    ----------
    results_directory : Path
        The results of a run, whose `published` scores are audited where the study has the same cell.
    thesis : bool
        Whether to audit the thesis' scores too.

    Returns
    -------
    DataFrame
        One row for each audited score, with the columns that `docs/replication.md` documents.
    """
    results = load_results(results_directory, skip=["predictions", "tuning"])
    scores, datasets, published = results.scores, results.datasets, results.published
    if suite := results.provenance.get("suite"):
        counterparts = find_counterparts(suite, scores["classifier"].unique(), {*published["classifier"]})
        published = published.replace({"classifier": {method: name for name, method in counterparts.items()}})
    in_study = published["classifier"].isin(scores["classifier"]) & published["dataset"].isin(scores["dataset"])
    audits = [compare_scores(scores, datasets, published[in_study], get_stored_metric(results.provenance["metric"]))]
    if thesis:
        audits.append(
            compare_scores(scores, datasets, load_thesis_scores(), get_stored_metric("accuracy"), thesis=True)
        )
    return pd.concat(audits, ignore_index=True)


def compare_scores(
    scores: pd.DataFrame, datasets: pd.DataFrame, published: pd.DataFrame, metric: Metric, *, thesis: bool = False
) -> pd.DataFrame:
    """Compare each row of `published` with its row of `scores`: the headline row if it has no size.

    If a dataset was also run under the publication's protocol, that run gives `ours` and `verdict`, and the
    study's own score is stored as `corrected`.
    """
    cells = published[CELL_KEYS].reset_index(drop=True)
    run_names = cells["dataset"].replace(datasets.dropna(subset="audits").set_index("audits")["dataset"].to_dict())
    audit_rows, study_rows = _match_scores(cells.assign(dataset=run_names), scores), _match_scores(cells, scores)
    cells["published"] = published["score"].to_numpy(dtype=float)
    cells["ours"] = audit_rows[metric.name]
    cells["tolerance"] = _compute_tolerance(cells, run_names, datasets, metric)
    both_failed = cells["published"].isna() & (audit_rows["status"] == Status.FAILED)
    # The epsilon keeps a difference of exactly two rows from being lost to rounding.
    is_close = (cells["published"] - cells["ours"]).abs() <= cells["tolerance"] + 1e-12
    causes = _find_discrepancy_causes(cells) if thesis else pd.Series(None, cells.index, dtype="str")
    cells["verdict"] = np.select(
        [~audit_rows["status"].isin([Status.OK, Status.FAILED]), both_failed | is_close, causes.notna()],
        [AuditStatus.NOT_RUN, AuditStatus.REPRODUCED, AuditStatus.EXPLAINED],
        AuditStatus.DIFFERS,
    )
    return cells.assign(
        finding=causes.where(cells["verdict"] == AuditStatus.EXPLAINED),
        run=run_names,
        corrected=study_rows[metric.name].where(run_names != cells["dataset"]),
        published_seconds=published["seconds"].to_numpy(dtype=float),
        seconds=study_rows["seconds"],
        thesis=thesis,
    )


def _find_discrepancy_causes(cells: pd.DataFrame) -> pd.Series:
    """Return the key of `DISCREPANCY_CAUSES`, if any, that predicts each cell's difference and its sign."""
    published, score, dataset, size = cells["published"], cells["ours"], cells["dataset"], cells["size"].fillna(0)
    svm, lda, qda = (cells["classifier"] == name for name in ("svm", "lda", "qda"))
    tecator, medflies = ((dataset == name) & (cells["representation"] == "bspline") for name in ("tecator", "medflies"))
    masks = {
        "svm-coupling": svm & dataset.isin(["yeast", "zoo"]) & score.notna() & ~(published >= score),
        "svm-probabilities": svm & tecator & (size >= 20) & (published > score),
        "lda-constant": lda & (dataset == "zoo") & published.isna(),
        "qda-collinear": qda & score.isna() & ((medflies & size.isin([35, 40])) | (tecator & size.isin([15, 20]))),
    }
    matches = pd.DataFrame(masks, dtype=bool)
    return matches.idxmax(axis="columns").where(matches.any(axis="columns")).astype("str")


def _match_scores(cells: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return the row of `scores` for each of `cells`. Of the rows without a size, the last is the headline row."""
    return _normalise_keys(cells).merge(
        _normalise_keys(scores).drop_duplicates(CELL_KEYS, keep="last"), on=CELL_KEYS, how="left"
    )


def _normalise_keys(table: pd.DataFrame) -> pd.DataFrame:
    sizes = table["size"].astype("Int64")
    return table.assign(size=sizes, representation=table["representation"].astype("str").where(sizes.notna()))


def _compute_tolerance(cells: pd.DataFrame, run_names: pd.Series, datasets: pd.DataFrame, metric: Metric) -> pd.Series:
    """Return two binomial standard errors at the mean of both scores, and at least the effect of two rows."""
    mean = (cells["published"] + cells["ours"]) / 2
    if metric.effective_size is None:
        return 0 * mean + (metric.margin or 0)
    effective_sizes = {
        row.dataset: metric.effective_size(
            np.array(row.class_counts), int(np.argmax(np.array(row.class_labels) == row.positive))
        )
        for row in datasets.itertuples()
    }
    sizes, (lower, upper) = run_names.map(effective_sizes).astype(float), metric.bounds
    return 2 * np.maximum(np.sqrt((mean - lower) * (upper - mean) / sizes), (upper - lower) / sizes)
