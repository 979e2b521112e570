"""Tuning: the candidates' scores, which were selected, and the score against the budget."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike

from foldrank.core.result_types import Status
from foldrank.core.text import format_count
from foldrank.metrics import get_stored_metric
from foldrank.report import table_cells
from foldrank.report.blocks import Block, Columns, Notes, Section, Table, TableCell
from foldrank.report.formatting import format_param_value, join_names
from foldrank.report.sections.score_lines import build_line_figure
from foldrank.report.warnings import describe_candidate_errors
from foldrank.results.run import DatasetResults, RunResults
from foldrank.results.schema import CELL_KEYS, JsonObject

_MAX_LISTED_CANDIDATES, _MAX_LISTED_DRAWS = 3, 5
_MAX_HEATMAP_ROWS, _MAX_HEATMAP_COLUMNS = 12, 16


@dataclass(frozen=True)
class CandidateSummary:
    """A row of `candidates`. A higher `score` is better, and `parameters` has the medians of `scaled_params`."""

    parameters: JsonObject
    score: float
    selection_count: int
    scaled_params: Collection[str] = ()

    def format_value(self, name: str) -> str:
        """Format the value of the parameter `name`."""
        value = format_param_value(self.parameters.get(name, "–"))
        return f"≈{value}" if name in self.scaled_params else value

    def format_values(self, names: Iterable[str]) -> str:
        """Format the parameters `names` as assignments."""
        return ", ".join(f"{name} = {self.format_value(name)}".replace("= ≈", "≈ ") for name in names)


def build_tuning_section(dataset: DatasetResults, rows: pd.DataFrame) -> Section | None:
    """Return the selected hyperparameters and the candidates' scores of each classifier that was tuned."""
    if (rows := rows[rows.duplicated("classifier", keep=False)]).empty:
        return None
    metric = get_stored_metric(dataset.info.tuning_metric)

    def format_scores(rows: pd.DataFrame, **attributes: ArrayLike) -> list[TableCell]:
        return table_cells.from_numbers(metric.sign * rows["score"], 3, missing=Status.FAILED, **attributes)

    selections, panels, titles, texts, edges = {}, [], [], [], {}
    for name, group in rows.groupby("classifier", sort=False):
        candidates = [
            CandidateSummary(json.loads(row.parameters), row.score, row.times_chosen, set(row.scaled))
            for row in group.itertuples()
        ]
        size = "{} {}".format(*group[["representation", "size"]].iloc[0]) if group["size"].count() else ""
        title = f"{name}, {size}" if size else name
        selections[name] = _build_selection_cell(candidates, f"With {size}: " * bool(size), dataset.info.tuned_once)
        titles += [title] * len(candidates)
        texts += [candidate.format_values(candidate.parameters) for candidate in candidates]
        is_random = dataset.run.classifiers[name]["search"] == "random"
        shades = 0 if is_random else 0.8 * (group["score"].round(3).rank(method="min") - 1) / len(group)
        cells = format_scores(group, bold=group["times_chosen"] == group["times_chosen"].max(), shade=shades)
        if is_random:
            panels.append(_build_random_search_table(title, candidates, cells))
        else:
            edges[name] = find_edge_selections(candidates)
            panels.append(_build_heatmap(title, candidates, cells, edges[name]))
    note = "≈ marks the median of a value that depends on the training set." if any(map(len, rows["scaled"])) else ""
    columns: Columns = {"Classifier": table_cells.from_classifiers(selections), "Hyperparameters": selections.values()}
    blocks: list[Block] = [Table("chosen parameters", "Selected hyperparameters", columns, note)]
    caption = (
        f"Mean validation {metric.label} over the tuning splits. Bold: most frequently selected. An optimum at the "
        "boundary of the grid suggests extending the grid."
    )
    columns = {"Classifier": titles, "Hyperparameters": texts}
    columns |= {"Validation score": format_scores(rows), "Times selected": rows["times_chosen"]}
    blocks.append(Table("tuning", "Validation scores", columns, caption, panels=panels, key_column_count=2))
    blocks.append(Notes([*describe_candidate_errors(dataset.get_rows("tuning"), [dataset.name])]))
    at_boundary = join_names(name for name in edges if edges[name])
    return Section("Tuning", blocks, at_boundary and f"Optimum at the grid boundary for {at_boundary}")


def find_edge_selections(candidates: list[CandidateSummary]) -> list[str]:
    """Format each end of a numeric range, of three values or more, that most of the folds selected.

    A range cannot be extended below 0, nor a range of integers below 1.
    """
    edges = []
    fold_count = sum(candidate.selection_count for candidate in candidates)
    for name in candidates[0].parameters:
        values = [candidate.parameters.get(name) for candidate in candidates]
        if any(type(value) not in (int, float) for value in values) or len(set(values)) < 3:
            continue
        ordered = sorted(candidates, key=lambda candidate: candidate.parameters[name])
        lower_bounds = (0, 1) if all(type(value) is int for value in values) else (0,)
        for end in [ordered[-1]] if ordered[0].parameters[name] in lower_bounds else [ordered[0], ordered[-1]]:
            on_edge = [candidate for candidate in candidates if candidate.parameters[name] == end.parameters[name]]
            # Ties go to the first candidate, so a plateau is no evidence for a wider grid.
            edge_scores = {candidate.score for candidate in on_edge if candidate.selection_count}
            is_plateau = any(candidate.score in edge_scores for candidate in candidates if candidate not in on_edge)
            if 2 * sum(candidate.selection_count for candidate in on_edge) > fold_count and not is_plateau:
                edges.append(end.format_values([name]))
    return edges


def _get_varying_params(candidates: list[CandidateSummary]) -> list[str]:
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate.parameters))
    return [name for name in names if len({candidate.format_value(name) for candidate in candidates}) > 1] or names


def _build_selection_cell(candidates: list[CandidateSummary], prefix: str, tuned_once: bool) -> TableCell:
    """Return text such as "mtry = 3 (5 folds); mtry = 2 (4 folds)". Only the CSV lists every selection."""
    names = _get_varying_params(candidates)
    selected = sorted((item for item in candidates if item.selection_count), key=lambda item: -item.selection_count)
    parts = [
        f"{item.format_values(names)} ({'all folds' if tuned_once else format_count(item.selection_count, 'fold')})"
        for item in selected
    ]
    count = _MAX_LISTED_CANDIDATES if len(names) < 3 else 1
    shown = parts[:count] + [f"{len(parts) - count} more in the CSV"] * (len(parts) > count)
    return TableCell(prefix + "; ".join(shown), full_text=prefix + "; ".join(parts))


def _build_random_search_table(title: str, candidates: list[CandidateSummary], cells: list[TableCell]) -> Table:
    """List the default and the best draws, since random draws do not form a grid."""
    scores = pd.Series([candidate.score for candidate in candidates])
    draws = scores.iloc[1:].sort_values(ascending=False, kind="stable")
    shown = [0, *draws.index[:_MAX_LISTED_DRAWS]]
    columns: Columns = {"": [f"trial {index}" if index else "default" for index in shown]}
    for name in _get_varying_params(candidates):
        columns[TableCell(name)] = [candidates[index].format_value(name) for index in shown]
    caption = f"The CSV has all {format_count(len(candidates), 'candidate')}." if len(shown) < len(candidates) else ""
    return Table("", title, columns | {"score": [cells[index] for index in shown]}, caption, is_matrix=True)


def _build_heatmap(title: str, candidates: list[CandidateSummary], cells: list[TableCell], edges: list[str]) -> Table:
    """Put the parameter with the most values in the columns, and all the others in the rows."""
    names = _get_varying_params(candidates)
    column_param = max(names, key=lambda name: len({item.format_value(name) for item in candidates}), default="")
    row_params = [name for name in names if name != column_param]
    keys = [(item.format_values(row_params) or "score", item.format_value(column_param)) for item in candidates]
    grid = dict(zip(keys, cells, strict=True))
    mode = max(range(len(keys)), key=lambda index: candidates[index].selection_count)
    all_titles, all_values = (list(dict.fromkeys(axis)) for axis in zip(*keys, strict=True))
    titles = _select_window(all_titles, keys[mode][0], _MAX_HEATMAP_ROWS)
    values = _select_window(all_values, keys[mode][1], _MAX_HEATMAP_COLUMNS)
    caption = f"Grid boundary: {join_names(edges)}." if edges else ""
    if (titles, values) != (all_titles, all_values):
        caption += f" The CSV has all {format_count(len(candidates), 'candidate')}."
    columns: Columns = {TableCell(value): [grid.get((row, value), "") for row in titles] for value in values}
    return Table("", title, {column_param: titles, **columns}, caption.strip(), is_matrix=True)


def _select_window(items: list[str], centre: str, max_count: int) -> list[str]:
    start = max(0, min(items.index(centre) - max_count // 2, len(items) - max_count))
    return items[start : start + max_count]


def build_budget_section(run: RunResults) -> Section | None:
    """Return the test score of each random search against its budget, if there is any."""
    if (rows := run.tables.budgets.merge(run.primary_scores[CELL_KEYS])).empty:
        return None
    # A search that has exhausted its candidates keeps its last score.
    scores = rows.pivot(index=["classifier", "dataset"], columns="budget", values="score").ffill(axis="columns")
    names = [name for name in run.classifiers if name in scores.index]
    means, scale, groups = scores.groupby("classifier").mean().loc[names].T, run.scale, rows.groupby("classifier")
    columns: Columns = {
        "Classifier": table_cells.from_classifiers(names),
        "Default": table_cells.from_scores(means.iloc[0], scale),
        "Tuned": table_cells.from_scores(means.iloc[-1], scale),
        "Change": table_cells.from_differences(means.iloc[-1] - means.iloc[0], scale),
        "Candidates": groups["budget"].max()[names],
    }
    averaging = ""
    if len(run.datasets) > 1:
        columns["Datasets"], averaging = groups["dataset"].nunique()[names], " Mean over each classifier's datasets."
    caption = f"{scale.heading} on the test folds, with default and with tuned hyperparameters.{averaging}"
    table = Table("default and tuned", "Default versus tuned hyperparameters", columns, caption)
    caption = f"Test score after each number of random search candidates. The first is the default.{averaging}"
    figure = build_line_figure(f"{scale.name} by budget", "number of candidates", means, scale, caption)
    return Section("Tuning budget", [figure, table] if len(means) > 1 else [table])
