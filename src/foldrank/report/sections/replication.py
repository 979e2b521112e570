"""The audit's sections: how many published scores the run reproduces, and each beside the run's own."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.metrics.formatting import ACCURACY_SCALE, ScoreScale
from foldrank.replication.audit import DISCREPANCY_CAUSES, AuditStatus
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Conclusion, Figure, Section, Table
from foldrank.report.figures.comparison import plot_published_agreement, plot_published_differences
from foldrank.report.formatting import ensure_period, join_names, replace_backticks
from foldrank.report.sections import suite, thesis
from foldrank.results.run import RunResults

_MAX_PLOTTED_DATASETS = 50
_BINOMIAL_RULE = "two standard errors, 2√(p(1−p)/n), where p is their mean and n the number of rows, or 2/n if larger"


def _list_audits(run: RunResults) -> list[pd.DataFrame]:
    """Split the table `replication` into the audit of the study's `published` files and that of the thesis."""
    return [] if run.tables.replication is None else [audit for _, audit in run.tables.replication.groupby("thesis")]


def summarise_audits(run: RunResults) -> list[str]:
    """Return one sentence for each audit of `run`."""
    return [_summarise_audit(audit) for audit in _list_audits(run)]


def build_audit_sections(run: RunResults) -> Iterator[Section]:
    """Yield a section for each audit of `run`."""
    for audit in _list_audits(run):
        conclusion = Conclusion(_summarise_audit(audit), _describe_audit_details(run, audit))
        if audit["thesis"].any():
            tables = thesis.build_thesis_tables(audit, run.tables.thesis_checks)
            summary = "Against López Álvarez's master's thesis (Universidade de Santiago de Compostela, 2015)."
            yield Section("Replication", [conclusion, *tables, *_build_blocks(audit, "run", ACCURACY_SCALE)], summary)
        else:
            blocks = [conclusion, suite.build_counterpart_table(run), *_build_blocks(audit, "classifier", run.scale)]
            summary = f"For {join_names(audit['classifier'].unique())}, which were both published and run here."
            yield Section("Replication of published scores", blocks, summary)


def _build_blocks(audit: pd.DataFrame, group_column: str, scale: ScoreScale) -> Iterator[Block]:
    completed = audit[audit["verdict"] != AuditStatus.NOT_RUN]
    if len(fitted := completed.dropna(subset=["published", "ours"])):
        scores = (scale.factor * fitted[["published", "ours"]]).join(fitted["classifier"])
        caption = f"The {len(fitted)} scores where neither run failed. Equal scores lie on the diagonal."
        draw = partial(plot_published_agreement, scores, f"Published {scale.label}", f"Our {scale.label}")
        yield Figure("replication agreement", f"Measured versus published {scale.name}", caption, draw)
    if 0 < fitted["run"].nunique() <= _MAX_PLOTTED_DATASETS and fitted["tolerance"].all():
        draw = partial(plot_published_differences, fitted.eval("difference = (ours - published) / tolerance"))
        yield Figure("replication gaps", "Differences by dataset", "Scores within the grey band are reproduced.", draw)
    yield _build_summary_table(audit, group_column, scale)
    if len(discrepant := completed[completed["verdict"] != AuditStatus.REPRODUCED]):
        table = _build_cell_table("replication outside tolerance", "Scores outside the tolerance", discrepant, scale)
        yield Section("Scores not reproduced", [table], format_count(len(discrepant), "score"), collapsed=True)
    table = _build_cell_table("replication", "Published scores and ours", audit, scale)
    yield Section("All published scores", [table], format_count(len(audit), "score"), collapsed=True)
    if len(timed := audit.dropna(subset=["published_seconds", "seconds"])):
        yield Section("Run times", [_build_time_table(timed)], "Published and measured", collapsed=True)


def _summarise_audit(audit: pd.DataFrame) -> str:
    reproduced = (audit["verdict"] == AuditStatus.REPRODUCED).sum()
    completed = (audit["verdict"] != AuditStatus.NOT_RUN).sum()
    cells = "scores of the thesis" if audit["thesis"].any() else "published scores"
    if not completed:
        return f"None of the {cells} was run."
    return f"We reproduce {reproduced} of the {completed} {cells} that we ran ({reproduced / completed:.1%})."


def _describe_audit_details(run: RunResults, audit: pd.DataFrame) -> dict[str, str]:
    counts = audit["verdict"].value_counts().reindex(list(AuditStatus), fill_value=0)
    is_binomial = audit["thesis"].any() or run.metric.effective_size
    rule = _BINOMIAL_RULE if is_binomial else f"{run.metric.margin or 0:g}"
    details = {"Tolerance": f"A score is reproduced if both runs failed, or if they differ by at most {rule}."}
    if discrepancy_count := counts[AuditStatus.EXPLAINED] + counts[AuditStatus.DIFFERS]:
        details["Not reproduced"] = (
            f"{discrepancy_count} outside the tolerance, {counts[AuditStatus.EXPLAINED] or 'none'} with a known likely "
            "cause. Some differences are expected from different splits and seeds."
        )
    if not_run_count := counts[AuditStatus.NOT_RUN]:
        details["Not run"] = f"{not_run_count} of the {len(audit)} published. {_describe_not_run(run, audit)}"
    if reruns := audit.loc[audit["run"] != audit["dataset"], "dataset"].nunique():
        protocol = "the protocol that the published numbers suggest" if audit["thesis"].any() else "the authors' tuning"
        details["Extra runs"] = (
            f"On {format_count(reruns, 'dataset')}, the comparison uses an extra run with {protocol}. Extra runs are "
            "not ranked."
        )
    return details


def _describe_not_run(run: RunResults, audit: pd.DataFrame) -> str:
    excluded = {entry["dataset"]: entry["reason"] for entry in run.provenance["left_out"]}
    datasets = audit.loc[audit["verdict"] == AuditStatus.NOT_RUN, "dataset"].unique()
    reasons = [ensure_period(f"{name} was excluded: {excluded[name]}") for name in datasets if name in excluded]
    if others := [name for name in datasets if name not in excluded]:
        reasons.append(f"On {join_names(others)} they were not in the study, were skipped or timed out.")
    return replace_backticks(" ".join(reasons))


def _build_summary_table(audit: pd.DataFrame, group_column: str, scale: ScoreScale) -> Table:
    names, groups = zip(*audit.groupby(group_column, sort=False), ("All", audit), strict=True)
    differences = [rows["ours"] - rows["published"] for rows in groups]
    noun = "dataset" if group_column == "run" else group_column
    columns: Columns = {noun.capitalize(): names}
    for status in AuditStatus:
        columns[status.capitalize()] = table_cells.from_counts([(rows["verdict"] == status).sum() for rows in groups])
    columns["Mean absolute difference"] = table_cells.from_scores([item.abs().mean() for item in differences], scale)
    columns["Ours − published"] = table_cells.from_differences([item.mean() for item in differences], scale)
    caption = (
        f"Numbers of scores, and mean differences in {scale.label} where neither run failed. “Explained” means "
        "outside the tolerance, with a known likely cause."
    )
    table = Table("replication summary", f"Agreement by {noun}", columns, caption)
    table.add_footer(*table.rows.pop())
    return table


def _build_cell_table(name: str, title: str, audit: pd.DataFrame, scale: ScoreScale) -> Table:
    verdicts, caption = audit["verdict"], f"{scale.heading}."
    keys: Columns = {"Dataset": audit["dataset"]}
    if audit["size"].count():
        keys["Basis and size"] = (audit["representation"] + " " + audit["size"].astype("str")).fillna("")
    keys["Classifier"] = table_cells.from_classifiers(audit["classifier"])
    missing = np.where(verdicts == AuditStatus.NOT_RUN, table_cells.MISSING_TEXT, Status.FAILED)
    columns = keys | {
        "Published": table_cells.from_scores(audit["published"], scale, missing=Status.FAILED),
        "Ours": table_cells.from_scores(audit["ours"], scale, missing=missing),
        "Tolerance": table_cells.from_scores(audit["tolerance"], scale, muted=True),
    }
    if audit["corrected"].count():
        columns["Main run"] = table_cells.from_scores(audit["corrected"], scale, missing="")
        caption += " “Main run” is the ranked score, where ours is from an extra run with the authors' protocol."
    is_discrepant = verdicts.isin([AuditStatus.EXPLAINED, AuditStatus.DIFFERS])
    outcomes = verdicts.mask(is_discrepant, "not reproduced, " + verdicts)
    columns["Outcome"] = outcomes + (": " + audit["finding"].map(DISCREPANCY_CAUSES).astype("str")).fillna("")
    return Table(name, title, columns, caption, key_column_count=len(keys))


def _build_time_table(timed: pd.DataFrame) -> Table:
    records, keys = timed[["dataset", "classifier", "published_seconds", "seconds"]], ["dataset", "classifier"]
    datasets, names = (timed[key].unique() for key in keys)
    times = records.groupby(keys).last().reindex(pd.MultiIndex.from_product([datasets, names]))
    cells = table_cells.from_seconds(times["seconds"], below=times["published_seconds"].map("{:,g}".format))
    columns = {"Dataset": datasets, **table_cells.to_grid(names, cells)}
    caption = "The hardware differs, so these times do not compare the software."
    return Table("replication times", "Seconds: ours (top) and published (bottom)", columns, caption, records=records)
