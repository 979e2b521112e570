"""The sections of a suite: the study's classifiers among the published methods, and the paper's conclusion."""

from functools import partial

import pandas as pd

from foldrank.core.text import format_count
from foldrank.metrics.formatting import ScoreScale
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Conclusion, Figure, Section, Table, TableCell
from foldrank.report.conclusion import describe_standing, format_ordinal, format_position_interval
from foldrank.report.figures.comparison import plot_published_agreement
from foldrank.report.formatting import format_p_clause
from foldrank.report.references import CITATIONS
from foldrank.results.ranking import PUBLISHED_SUFFIX
from foldrank.results.run import RunResults

_LEADER_COUNT, _VISIBLE_PLOT_COUNT = 5, 2
_RANK_SCALE = ScoreScale("mean rank", 1)
_INTERVAL_NOTE = "Confidence intervals (CI) are from a bootstrap over the datasets."


def build_standings_section(run: RunResults) -> Section | None:
    """Return the position of each of the study's classifiers, the leaderboards and the scatter plots."""
    if (standings := run.tables.standings).empty:
        return None
    measured, published = standings[~standings["published"]], standings[standings["published"]]
    best, suite = published.iloc[0], run.provenance["suite"]
    details = {
        "Best published method": f"{best['classifier']}, with mean rank {best['mean_rank']:.1f} and mean "
        f"{run.scale.name} {run.scale.format_score(best['mean_score'])} on these datasets.",
        "Datasets": f"{len(run.datasets)} of {suite['title']}.",
    }
    if missing_count := published["missing"].sum():
        details["Missing published scores"] = (
            f"{missing_count:,} of {len(published) * len(run.datasets):,}. Each is replaced by the mean published "
            "score on its dataset, so that no dataset is dropped."
        )
    notes = run.tables.notes[run.tables.notes["dataset"].isin(run.datasets)]
    if standardised_count := (notes["code"] == "standardised-files").sum():
        details["Comparability"] = (
            f"On {format_count(standardised_count, 'dataset')}, the training and test files were standardised "
            "separately. Published scores on these can be far higher or lower."
        )
    is_neighbour = (~standings["published"]).rolling(3, 1, center=True).max() > 0
    leaders = standings[(standings["position"] <= _LEADER_COUNT) | is_neighbour]
    plots = [_build_scatter_plot(run, row, best["classifier"]) for row in measured.dropna(subset="difference").iloc]
    full_table, more_plots = _build_leaderboard(run, standings, "standings", "All methods"), plots[_VISIBLE_PLOT_COUNT:]
    blocks: list[Block | None] = [
        Conclusion(describe_standing(standings, measured.iloc[0]), details),
        _build_position_table(run, measured, published),
        _build_leaderboard(run, leaders, "leaders", "Top methods, and neighbours of this study's classifiers"),
        *plots[:_VISIBLE_PLOT_COUNT],
        Section("All methods", [full_table], format_count(len(standings), "method"), collapsed=True),
        Section("More scatter plots", more_plots, format_count(len(more_plots), "classifier"), collapsed=True),
    ]
    return Section("Standings", blocks)


def _build_estimate_cells(rows: pd.DataFrame, scale: ScoreScale) -> list[TableCell]:
    return table_cells.from_estimates(rows[["difference", "ci_lower", "ci_upper"]], scale, signed=True)


def _format_estimate(row: pd.Series, scale: ScoreScale, unit: str = "") -> str:
    (cell,) = _build_estimate_cells(row.to_frame().T, scale)
    return cell.text + unit + " points" * scale.percent + (f" (95% CI {cell.below})" if cell.below else "")


def _build_position_table(run: RunResults, measured: pd.DataFrame, published: pd.DataFrame) -> Table:
    best, count = published["classifier"].iloc[0], len(published) + 1
    columns = {
        "Classifier": table_cells.from_classifiers(measured["classifier"]),
        f"Position of {count}": table_cells.from_values(measured["position"], format_ordinal, bold=True),
        "95% CI": [TableCell(format_position_interval(row), row["position_lower"]) for row in measured.iloc],
        f"Mean {run.scale.label}": table_cells.from_scores(measured["mean_score"], run.scale),
        f"Difference from {best}": _build_estimate_cells(measured, run.scale),
        **table_cells.from_wins(measured),
        "Adjusted p": table_cells.from_p_values(measured["p_adjusted"]),
    }
    caption = (
        f"Position by mean rank among the {count - 1} published methods and this classifier. {_INTERVAL_NOTE} The "
        f"difference, wins, ties, losses and p (Wilcoxon, Holm-adjusted) are against {best}, the best published "
        "method, on the datasets where both have a score."
    )
    if measured["missing"].any():
        columns["Datasets failed"] = table_cells.from_counts(measured["missing"])
        caption += " A classifier of this study ranks last on a dataset where it has no score."
    return Table("positions", "This study's classifiers", columns, caption)


def _build_leaderboard(run: RunResults, rows: pd.DataFrame, name: str, title: str) -> Table:
    columns: Columns = {
        "Method": [TableCell(row.classifier, is_classifier=not row.published) for row in rows.itertuples()],
        "Source": [TableCell("published" if flag else "this study", muted=flag) for flag in rows["published"]],
        "Position": rows["position"],
        "95% CI": [TableCell(format_position_interval(row), row["position_lower"]) for row in rows.iloc],
        "Mean rank": table_cells.from_numbers(rows["mean_rank"], 1),
        f"Mean {run.scale.label}": table_cells.from_scores(rows["mean_score"], run.scale),
        "Missing scores": table_cells.from_counts(rows["missing"]),
    }
    caption = (
        f"Mean ranks are among all {len(run.tables.standings)} methods. A position is 1 plus the number of published "
        "methods with a better mean rank."
    )
    table = Table(name, title, columns, caption)
    for cell in (cell for row in table.rows if row[0].is_classifier for cell in row):
        cell.shade = 0.25
    return table


def _build_scatter_plot(run: RunResults, row: pd.Series, best: str) -> Figure:
    name, published = row["classifier"], run.tables.published
    reference = published[published["classifier"] == best.removesuffix(PUBLISHED_SUFFIX)].set_index("dataset")["score"]
    scores = run.primary_scores[run.primary_scores["classifier"] == name]
    points = run.scale.factor * pd.DataFrame({"published": scores["dataset"].map(reference), "ours": scores["score"]})
    x_label, y_label = (f"{method}: {run.scale.label}" for method in (best, name))
    draw = partial(plot_published_agreement, points.dropna().assign(classifier=name), x_label, y_label)
    counts = "better on {wins:.0f}, equal on {ties:.0f} and worse on {losses:.0f}".format_map(row)
    caption = f"One point per dataset. {name} is {counts}."
    return Figure(f"{name} against the best published", f"{name} against {best}", caption, draw)


def _select_checks(run: RunResults, check: str) -> pd.DataFrame:
    return run.tables.suite_checks[run.tables.suite_checks["check"] == check]


def _tabulate_checks(rows: pd.DataFrame, heading: str, scale: ScoreScale) -> Columns:
    estimates = _build_estimate_cells(rows, scale)
    return {"Datasets": rows["datasets"], f"{heading} (95% CI)": estimates, **table_cells.from_wins(rows)}


def build_counterpart_table(run: RunResults) -> Table | None:
    """Return a table of each classifier's mean difference from its published counterpart, if any has one."""
    if (rows := _select_checks(run, "counterpart")).empty:
        return None
    columns: Columns = {"Classifier": table_cells.from_classifiers(rows["classifier_a"])}
    columns |= {"Published counterpart": rows["classifier_b"], **_tabulate_checks(rows, "Difference", run.scale)}
    caption = f"Mean difference in {run.scale.label} with nested tuning. Positive favours this study. {_INTERVAL_NOTE}"
    return Table("counterparts", "Published counterparts", columns, caption)


def build_claim_section(run: RunResults) -> Section | None:
    """Return the checks of the conclusion of the suite's paper, and the bias of its tuning."""
    if (paired := _select_checks(run, "paired")).empty:
        return None
    claim, scale = run.provenance["suite"]["claim"], run.scale.add_decimal()
    ranks, last, unpaired = (_select_checks(run, name) for name in ("rank", "rank-missing-last", "unpaired"))
    first, optimism = paired.iloc[0], _select_checks(run, "optimism")
    winner, rival = first["classifier_a"], first["classifier_b"]
    is_significant = (ranks["ci_lower"] > 0) & (paired["p_value"].to_numpy() <= run.ranking.alpha)
    summary = (
        f"The paper concludes that {claim['family']} are best. Their lead is significant in {is_significant.sum()} of "
        f"{len(paired)} comparisons with the best other methods."
    )
    details = {
        "Objection 1: tuning used test rows": "Not measured: no tuned classifier was run on hold-out splits."
        if optimism.empty
        else f"Compared with nested tuning, the paper's tuning changes {scale.name} by "
        f"{_format_estimate(optimism.iloc[-1], scale)}, on average over {optimism['datasets'].iloc[-1]} datasets.",
        "Objection 2: failed runs were left out": f"{winner} differs from {rival} by "
        f"{_format_estimate(unpaired.iloc[0], scale)} if each mean omits its own failures, and by "
        f"{_format_estimate(first, scale)} on the {first['datasets']} datasets that both completed.",
        "Objection 3: the lead is not significant": f"{winner} leads {rival} by "
        f"{_format_estimate(ranks.iloc[0], _RANK_SCALE, ' mean ranks')}; Wilcoxon's test gives "
        f"{format_p_clause(first['p_value'])}."
        + "".join(
            f" With nested tuning, our {row['classifier_a']} differs from our {row['classifier_b']} by "
            f"{_format_estimate(row, scale)}, {format_p_clause(row['p_value'])}."
            for row in _select_checks(run, "nested").iloc
        ),
    }
    columns: Columns = {
        "Method": paired["classifier_a"],
        "Against": paired["classifier_b"],
        f"{scale.heading}, failures omitted": _build_estimate_cells(unpaired, scale),
        f"{scale.heading}, common datasets": _build_estimate_cells(paired, scale),
        "p": table_cells.from_p_values(paired["p_value"]),
        "Mean rank, failures imputed": _build_estimate_cells(ranks, _RANK_SCALE),
        "Mean rank, failures last": _build_estimate_cells(last, _RANK_SCALE),
    }
    caption = (
        f"From the published scores on all {unpaired['datasets'].iloc[0]} datasets. Positive favours the first method. "
        f"{_INTERVAL_NOTE} p is from Wilcoxon's test, unadjusted. A lead counts as significant if p is at most "
        f"{run.ranking.alpha} and the CI of the mean rank with imputed failures excludes 0."
    )
    table = Table("claim", f"The lead of {claim['family']}, with 95% CI", columns, caption, key_column_count=2)
    optimism_table = _build_optimism_table(optimism, scale) if len(optimism) else None
    critique = CITATIONS.get(claim["critique"])
    note = f"With the objections of {critique.author_year}." if critique else ""
    return Section("Published claim", [Conclusion(summary, details), table, optimism_table], note)


def _build_optimism_table(rows: pd.DataFrame, scale: ScoreScale) -> Table:
    names = table_cells.from_classifiers(rows["classifier_a"].fillna("Mean"))
    columns = {"Classifier": names, **_tabulate_checks(rows, "Optimism", scale)}
    caption = (
        f"{scale.heading} with the paper's tuning, on one split of all rows, minus that with nested tuning. The test "
        "splits are the same. Datasets with a separate test file are omitted, since their tuning used no test rows."
    )
    table = Table("optimism", "Optimism of the paper's tuning", columns, caption)
    table.add_footer(*table.rows.pop())
    return table
