"""Score tables in wide or long layout, or with one method's resamples as columns, and files of published scores."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import Diagnostic, StudyError, prefix_errors
from foldrank.core.result_types import Status
from foldrank.core.text import format_suggestion
from foldrank.io.numbers import NumberReader
from foldrank.io.readers import read_table
from foldrank.io.table import to_text

_NAME_COLUMNS = ["dataset", "representation", "classifier"]
_COLUMNS = ["dataset", "representation", "size", "classifier", "status", "score", "resamples", "seconds", "source"]

_MISSING_MARKERS = {"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "not run", "skipped"}
_FAILURE_MARKERS = {"failed", "timeout"}
_DATASET_KEYWORDS = {"dataset", "datasets", "data", "task", "problem"}
_METHOD_KEYWORDS = {"classifier", "method", "algorithm", "alg", "model", "estimator", "learner"}
_RESAMPLE_KEYWORDS = {"resample", "resamples", "fold", "folds", "repeat", "repetition", "run", "seed", "split"}
_SUMMARY_LABELS = {"mean", "average", "median", "total", "rank", "mean rank", "average rank"}
_OPTIONAL_COLUMNS = ["representation", "size", "seconds"]


class MetricInfo(Protocol):
    """The attributes of a metric that are needed to validate its scores."""

    @property
    def name(self) -> str: ...

    @property
    def bounds(self) -> tuple[float, float]: ...


def read_scores_file(path: Path, decimal: str | None = None) -> tuple[pd.DataFrame, list[Diagnostic]]:
    """Return the table in `path` and the reader's notes. Numeric cells outside the first column are parsed."""
    try:
        table = read_table(path, ReadOptions(header=True))
    except OSError as error:
        raise StudyError("unreadable-file", t"Cannot read the file: {error.strerror}.") from None
    reader, columns = NumberReader(table, decimal), {name: to_text(values) for name, values in table.columns.items()}
    for name in list(columns)[1:]:
        numbers, is_text = reader.read_column(name)
        columns[name] = np.where(is_text, columns[name], numbers)
    return pd.DataFrame(columns), table.notes


def read_published_scores(paths: Sequence[Path], metric: MetricInfo, metric_names: Collection[str]) -> pd.DataFrame:
    """Read the files of the study key `published`.

    Parameters
    ----------
    paths : sequence of Path
        Score tables in any layout that `parse_score_table` accepts.
    metric : MetricInfo
        The study's metric. Percentages are converted to its scale.
    metric_names : collection of str
        The metrics to recognise in headers and file names, so that scores of another metric are rejected.

    Returns
    -------
    DataFrame
        The columns of the result table `published`.
    """
    tables = []
    for path in paths:
        with prefix_errors(path.name):
            tables.append(_read_published_file(path, metric, metric_names))
    scores = (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(columns=_COLUMNS)
    basis = scores["representation"].where(scores["size"].notna())
    keys = scores[["dataset", "classifier", "size"]].assign(basis=basis)
    for row in scores[keys.duplicated()].itertuples():
        raise StudyError("duplicate-score", t"{row.source}: {row.classifier!r} on {row.dataset!r} is published twice.")
    return scores.astype(dict.fromkeys(_NAME_COLUMNS, "str") | {"size": "Int64"})


def _read_published_file(path: Path, metric: MetricInfo, metric_names: Collection[str]) -> pd.DataFrame:
    table = read_scores_file(path)[0]
    scores = parse_score_table(table, metric_names=metric_names, metric=metric.name, file_stem=path.stem)
    file_metric = infer_metric_name(path.stem, metric_names)
    if scores.attrs["column"] is None and file_metric not in (None, metric.name):
        raise StudyError(
            "metric-mismatch",
            t"The file name indicates {file_metric}, but the study's metric is {metric.name}. "
            t"Set `metric`, or rename the file.",
        )
    low, high = metric.bounds
    if high == 1 and scores["score"].median() > 1:
        scores["score"] /= 100
    for row in scores[(scores["score"] < low) | (scores["score"] > high)].itertuples():
        raise StudyError(
            "score-out-of-range",
            t"The score of {row.classifier!r} on {row.dataset!r} is out of range for {metric.name}. "
            t"Give all scores as fractions, or all as percentages.",
        )
    return scores.assign(source=path.name)


def match_study_names(published: pd.DataFrame, datasets: Iterable[str], classifiers: Iterable[str]) -> pd.DataFrame:
    """Replace the names in `published` that differ only in case from one of `datasets` or `classifiers`."""
    for column, names in ("dataset", [*datasets]), ("classifier", [*classifiers]):
        by_casefold = {name.casefold(): name for name in names}
        others = (name for name in published[column].unique() if name not in names and name.casefold() in by_casefold)
        published = published.replace({column: {name: by_casefold[name.casefold()] for name in others}})
    return published


def parse_score_table(
    table: pd.DataFrame,
    *,
    metric_names: Collection[str],
    column: str | None = None,
    metric: str | None = None,
    file_stem: str | None = None,
) -> pd.DataFrame:
    """Convert a score table to one row per dataset and classifier that was run.

    Parameters
    ----------
    table : DataFrame
        Scores in wide or long layout.
    metric_names : collection of str
        The metrics to recognise in headers and in `file_stem`.
    column : str, optional
        The score column of a long table. By default it is inferred from `metric`.
    metric : str, optional
        The metric whose scores are expected.
    file_stem : str, optional
        The name of the file that `table` was read from. Then the first column of a wide table names the datasets,
        and if the other columns are resamples, the file name is that of the method.

    Returns
    -------
    DataFrame
        The columns `dataset`, `classifier`, `score`, `status` and `resamples`. `attrs["column"]` names the score
        column of a long table, `attrs["classifiers"]` lists all methods, run or not, and `attrs["summaries"]`
        lists the rows and columns, such as "Mean", that were excluded.
    """
    if not isinstance(table, pd.DataFrame):
        raise StudyError("invalid-type", t"The scores must be a pandas DataFrame; got {type(table).__name__}.")
    if table.empty:
        raise StudyError("no-scores", "The table is empty. It needs a row per dataset and a column per method.")
    table = table.set_axis(list(map(str, table.columns)), axis="columns")
    if duplicates := list(table.columns[table.columns.duplicated()].unique()):
        raise StudyError("duplicate-columns", t"More than one column is named {duplicates}.")
    if keys := _find_key_columns(table):
        column = _find_score_column(table.drop(columns=keys), column, metric, metric_names)
        rows = _parse_long_format(table.reset_index(drop=True), keys, column)
    elif column is not None:
        raise StudyError("not-long-format", t"The score column {column!r} requires a long table, with a method column.")
    else:
        rows = _parse_wide_format(table, file_stem, metric_names)
    names = rows[["dataset", "classifier"]]
    is_summary = names.map(lambda name: name.strip().casefold() in _SUMMARY_LABELS).to_numpy(dtype=bool)
    rows = rows[~is_summary.any(axis=1)]
    scores = _average_resamples(rows)
    if scores["score"].isna().all():
        raise StudyError("no-scores", "The table contains no scores.")
    summaries = list(pd.unique(names.to_numpy()[is_summary]))
    scores.attrs.update(column=column, classifiers=list(rows["classifier"].unique()), summaries=summaries)
    return scores


def infer_metric_name(text: str, metric_names: Collection[str]) -> str | None:
    """Return the most specific of `metric_names` that the header or file name `text` mentions."""
    mentioned = (name for name in metric_names if _tokenize_header(name) <= _tokenize_header(text))
    return max(mentioned, key=len, default=None)


def _tokenize_header(header: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", header.casefold()))


def _normalize_cells(values: pd.Series) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) is True else str(value).strip().lower())


def _is_name_column(values: pd.Series) -> bool:
    """Return whether at least half of `values` are text, so that a typo does not hide a score column."""
    is_marker = _normalize_cells(values).isin(_MISSING_MARKERS | _FAILURE_MARKERS)
    return bool(pd.to_numeric(values[~is_marker], errors="coerce").isna().mean() >= 0.5)


def _find_key_columns(table: pd.DataFrame) -> list[str]:
    """Return the dataset column and the method column of a long table, or `[]` for a wide table."""
    text_columns = [name for name in table if _is_name_column(table[name]) and name not in _OPTIONAL_COLUMNS]
    methods = [name for name in text_columns if _tokenize_header(name) & _METHOD_KEYWORDS]
    datasets = [name for name in table if _tokenize_header(name) & _DATASET_KEYWORDS and name not in methods]
    datasets.sort(key=lambda name: name not in text_columns)
    datasets += [name for name in text_columns if name not in methods]
    if datasets and not methods and table[datasets[0]].duplicated().any():
        methods = [name for name in text_columns if name != datasets[0]]
    return [datasets[0], methods[0]] if datasets and methods else []


def _find_score_column(
    table: pd.DataFrame, column: str | None, metric: str | None, metric_names: Collection[str]
) -> str:
    if column is not None:
        if column not in table:
            advice = format_suggestion(column, table.columns)
            raise StudyError("unknown-column", t"There is no score column {column!r}. {advice}")
        return column
    column_metrics = {
        name: infer_metric_name(name, metric_names)
        for name in table
        if name not in _OPTIONAL_COLUMNS
        and name.casefold() not in _RESAMPLE_KEYWORDS
        and not _is_name_column(table[name])
    }
    expected = metric or "accuracy"
    for matches in (
        [name for name in column_metrics if name.casefold() == expected],
        [name for name in column_metrics if column_metrics[name] == expected],
        [name for name in column_metrics if name.casefold() == "score"],
        [name for name in column_metrics if metric is None or column_metrics[name] is None],
    ):
        if len(matches) == 1:
            return matches[0]
    remedy = f"Name one column {metric!r}." if metric else "Select one with `--score`, or `score=` in Python."
    raise StudyError(
        "ambiguous-score-column", t"Cannot identify the score column among {list(column_metrics) or 'none'}. {remedy}"
    )


def _parse_long_format(table: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    rows = table[[*keys, column]].set_axis(["dataset", "classifier", "value"], axis="columns")
    rows = rows.join(table.filter(_OPTIONAL_COLUMNS).drop(columns=column, errors="ignore"))
    rows = rows.astype({"dataset": str, "classifier": str})
    resamples = table[[name for name in table if name.casefold() in _RESAMPLE_KEYWORDS]]
    for row in rows[rows.drop(columns=["value", "seconds"], errors="ignore").join(resamples).duplicated()].itertuples():
        raise StudyError(
            "duplicate-score",
            t"More than one row has a score of {row.classifier!r} on {row.dataset!r}. "
            t"To average resamples, number them in a column named `resample`.",
        )
    return rows


def _parse_wide_format(table: pd.DataFrame, file_stem: str | None, metric_names: Collection[str]) -> pd.DataFrame:
    filled = [name for name in table if table[name].replace("", None).notna().any()] or [table.columns[0]]
    dataset_columns = [name for name in filled if name.strip().casefold() in ("dataset", "datasets")]
    first = (dataset_columns or filled)[0]
    if (file_stem or dataset_columns or _is_name_column(table[first])) and pd.api.types.is_integer_dtype(table.index):
        table = table.loc[:, filled[0] :].set_index(first)
    table = table.set_axis(list(map(str, table.index)))
    if duplicates := list(table.index[table.index.duplicated()].unique()):
        raise StudyError(
            "duplicate-dataset",
            t"More than one row is named {duplicates}. Average the folds or runs of each dataset into one row, "
            t"because they are not independent.",
        )
    rows = table.astype(object).stack().rename_axis(["dataset", "classifier"]).reset_index(name="value")
    if file_stem and all(map(str.isdecimal, table.columns)):
        if metric := infer_metric_name(file_stem, metric_names):
            return rows.assign(classifier=re.sub(rf"[\W_]{metric}$", "", file_stem, flags=re.IGNORECASE))
        if _tokenize_header(first) & _RESAMPLE_KEYWORDS:
            return rows.assign(classifier=file_stem)
    return rows


def _average_resamples(rows: pd.DataFrame) -> pd.DataFrame:
    cells = _normalize_cells(rows["value"])
    rows = rows.assign(failed=cells.isin(_FAILURE_MARKERS))[~cells.isin(_MISSING_MARKERS)]
    rows["score"] = [
        math.nan if row.failed else _parse_score(row.value, row.dataset, row.classifier) for row in rows.itertuples()
    ]
    for name in {"size", "seconds"} & set(rows):
        rows[name] = pd.to_numeric(rows[name], errors="coerce")
    keys = [name for name in ("dataset", "representation", "size", "classifier") if name in rows]
    groups = rows.groupby(keys, sort=False, dropna=False)
    scores = groups[[name for name in ("score", "seconds") if name in rows]].mean()
    failed = groups["failed"].any()
    return scores.assign(
        score=scores["score"].mask(failed),
        status=failed.map({True: Status.FAILED.value, False: Status.OK.value}),
        resamples=groups.size(),
    ).reset_index()


def _parse_score(value: str | float, dataset: str, classifier: str) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(score := float(value)):
            return score
    raise StudyError(
        "invalid-score",
        t"The score of {classifier!r} on {dataset!r} is {value!r}, which is not a finite number. "
        t"Write `failed` for a failure, and leave the cell empty if it was not run.",
    )
