"""Tables of where the thesis' numbers depart from its text, and of whether its conclusions hold in this run."""

import json
import math

import pandas as pd

from foldrank.metrics.formatting import ACCURACY_SCALE
from foldrank.report.blocks import Columns, Table, TableCell
from foldrank.report.formatting import format_duration, join_names
from foldrank.results.ranking import NOT_RUN
from foldrank.results.schema import JsonObject
from foldrank.results.thesis_checks import CLOSE_MARGIN, EQUIVALENCE_MARGIN, MAX_TIME_RATIO

_format_score, _format_difference = ACCURACY_SCALE.format_score, ACCURACY_SCALE.format_difference
_FINDINGS = {
    ("phoneme", None): "phoneme seems to have been read transposed, so that frequencies were classified instead of "
    "recordings.",
    ("heart-cleveland", None): "The 20 folds look like 20 independent hold-outs that favour the largest classes, which "
    "inflates heart-cleveland.",
    ("zoo", None): "On zoo, such hold-outs test only mammals and birds.",
    ("abalone", None): "abalone's classes appear to be three groups of rings, and not the sex. We use rings.",
    ("yeast", "svm"): "The SVM probably predicted through kernlab's probability model, while ours votes. With two "
    "classes that only moves the boundary, as on tecator. From four classes on it is faulty, as on yeast and zoo.",
    ("car", "knn"): "Unexplained: k-NN on car scores as it would with k = 1.",
}
"""By the dataset and classifier whose scores are the evidence."""


def build_thesis_tables(audit: pd.DataFrame, thesis_checks: pd.DataFrame) -> list[Table]:
    """Return both tables, with the evidence from `audit` and `thesis_checks`."""
    checks = thesis_checks.set_index("claim")
    printed_ranks = json.loads(checks.at["printed-ranks", "evidence"])
    return [_build_findings_table(audit, printed_ranks), _build_conclusions_table(checks)]


def _build_findings_table(audit: pd.DataFrame, evidence: JsonObject) -> Table:
    min_count, max_count = evidence["dataset_counts"]
    ranks = "; ".join("{} {:.2f}, {:.2f}".format(name, *values) for name, values in evidence["ranks"].items())
    findings = {text: _describe_audited_cells(audit, *cells) for cells, text in _FINDINGS.items()} | {
        "Unexplained: its Friedman ranks do not follow from its accuracy table.": f"Printed, then recomputed: {ranks}.",
        "Its mean row skips failures, so the columns average different datasets.": (
            f"Its columns cover {min_count} to {max_count} datasets. We give no mean after a failure."
        ),
    }
    title = "Discrepancies between the thesis' text and its numbers"
    columns: Columns = {"Reconstruction": findings, "Evidence from this run": findings.values()}
    caption = "The thesis' code is not public. These reconstructions fit its numbers, but are not facts about its runs."
    return Table("thesis findings", title, columns, caption, is_matrix=True)


def _describe_audited_cells(audit: pd.DataFrame, dataset: str, classifier: str | None) -> str:
    cells = audit[(audit["dataset"] == dataset) & (audit["verdict"] != NOT_RUN)].dropna(subset=["published", "ours"])
    if classifier:
        cells = cells[cells["classifier"] == classifier]
    if cells.empty:
        return "Not run."
    published, score, corrected = cells[["published", "ours", "corrected"]].mean()
    subject = f"{classifier} on {dataset}" if classifier else f"Mean of {len(cells)} scores"
    text = f"{subject}: published {_format_score(published)}, ours {_format_score(score)}"
    if not math.isnan(corrected):
        text += f" with that protocol and {_format_score(corrected)} with the stated one"
    return f"{text}."


def _build_conclusions_table(checks: pd.DataFrame) -> Table:
    claims = {
        "forest-ranks-first": ("The forest ranks first, and is the most robust.", _describe_forest_rank),
        "lda-near-forest": ("LDA comes close, in almost no time.", _describe_lda_difference),
        "linear-equivalence": ("LDA and logistic regression behave alike.", _describe_linear_difference),
        "qda-failures": ("QDA fails where a class is small.", _describe_qda_failures),
        "tecator-decline": ("QDA and the SVM decline as tecator's basis grows.", _describe_tecator_decline),
    }
    rows = []
    for claim, (statement, describe_evidence) in claims.items():
        outcome, evidence = checks.loc[claim]
        text = "" if outcome == NOT_RUN else describe_evidence(json.loads(evidence))
        rows.append([statement, TableCell(outcome, bold=True), text])
    caption = (
        f"Thresholds: “close” is within {_format_difference(CLOSE_MARGIN)} on every dataset; “alike” is within "
        f"{_format_difference(EQUIVALENCE_MARGIN)} on average; a “decline” exceeds that; “almost no time” is "
        f"under {MAX_TIME_RATIO:.0%} of the forest's. These are not significance tests."
    )
    statements, outcomes, texts = zip(*rows, strict=True)
    columns: Columns = {"Conclusion": statements, "Outcome": outcomes, "Evidence from this run": texts}
    return Table("thesis conclusions", "The thesis' conclusions", columns, caption, is_matrix=True)


def _describe_forest_rank(evidence: JsonObject) -> str:
    return (
        f"Mean rank {evidence['mean_rank']:.2f}, against {evidence['runner_up_rank']:.2f} for {evidence['runner_up']}, "
        f"and significantly better than {evidence['significant_wins']} of the others. It is at most "
        f"{_format_difference(evidence['max_regret'])} behind a dataset's best classifier; the most robust other, "
        f"{evidence['most_robust_other']}, at most {_format_difference(evidence['other_max_regret'])}."
    )


def _describe_lda_difference(evidence: JsonObject) -> str:
    mean, times = evidence["mean_difference"], (evidence["lda_seconds"], evidence["rf_seconds"])
    text = (
        f"It is {_format_difference(mean)} {'behind' if mean > 0 else 'ahead of'} the forest on average, and does "
        f"worst on {evidence['dataset']} ({_format_difference(evidence['max_difference'])})."
    )
    if any(map(math.isnan, times)):  # a classifier that failed on any dataset has no time
        return text
    return f"{text} It takes {' against '.join(map(format_duration, times))}."


def _describe_linear_difference(evidence: JsonObject) -> str:
    return (
        f"They differ by {_format_difference(evidence['mean_difference'])} on average, and most on "
        f"{evidence['dataset']} ({_format_difference(evidence['max_difference'])})."
    )


def _describe_qda_failures(evidence: JsonObject) -> str:
    datasets, others = evidence["small_class_datasets"], evidence["other_failures"]
    text = (
        f"A class has no more rows than features in {join_names(datasets)}, and QDA fails on "
        f"{evidence['failure_count']} of those {len(datasets)}."
    )
    return f"{text} It also fails on {join_names(others)}." if others else text


def _describe_tecator_decline(evidence: JsonObject) -> str:
    return " ".join(
        f"{name} goes from {_format_score(first)} with {min_size} B-splines to {_format_score(last)} with {max_size}."
        for name, ((min_size, first), (max_size, last)) in evidence.items()
    )
