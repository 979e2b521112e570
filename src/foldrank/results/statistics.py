"""Computation of the statistics tables from the measured ones, for `collect` and for migration."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from foldrank.core.parallel import map_in_processes
from foldrank.core.result_types import Status
from foldrank.metrics.fold_scoring import SITE_SCHEMES
from foldrank.results.prediction_statistics import compute_prediction_tables
from foldrank.results.ranking import PUBLISHED_SUFFIX, Ranking, Scope, ScoreTable
from foldrank.results.ranking_statistics import compute_ranking, list_dataset_ranks
from foldrank.results.run import DatasetResults, RunResults
from foldrank.results.schema import CELL_KEYS, INTERVAL_COLUMNS, STATISTICS_TABLES, Row, ScoreRow
from foldrank.results.standings import compute_suite_tables
from foldrank.results.tables import Results, build_result_table
from foldrank.results.thesis_checks import check_thesis_claims
from foldrank.results.tuning_statistics import iter_candidates, iter_selection_stability
from foldrank.stats.uncertainty import UncertaintyAnalysis


def compute_statistics(tables: Results, cores: int = 1) -> tuple[dict[str, pa.Table], pd.DataFrame]:
    """Compute every rank, test and interval of a run.

    Parameters
    ----------
    tables : Results
        The provenance and the `MEASURED_TABLES`.
    cores : int, default=1
        Maximum number of processes, each of which analyses whole datasets.

    Returns
    -------
    statistics : dict of str to pyarrow.Table
        The `STATISTICS_TABLES`.
    score_columns : DataFrame
        The columns `ci_lower`, `ci_upper`, `could_be_best` and `deviation` of `scores`.
    """
    run = RunResults(tables)
    score_table, timings = _build_score_table(run), _collect_timings(run)
    rankings = {scope: _rank_table(run, table, timings) for scope, table in _iter_scopes(run, score_table)}
    parts = [ranking.to_rows(scope) for scope, ranking in rankings.items()]
    with map_in_processes(lambda dataset: _analyse_dataset(dataset, timings), run.all_datasets, cores) as results:
        parts += results
    rows: dict[str, list[Row]] = defaultdict(list)
    for name, table_rows in chain.from_iterable(part.items() for part in parts):
        rows[name] += table_rows
    rows["dataset_ranks"] = list_dataset_ranks(score_table, run.scale)
    rows["sweep_means"] = [*_iter_sweep_means(tables.sweep)]
    if run.provenance.get("suite"):
        rows |= compute_suite_tables(run)
    if run.provenance.get("thesis"):
        rows["thesis_checks"] = check_thesis_claims(run, rankings[Scope.MAIN])
    dtypes = dict.fromkeys(INTERVAL_COLUMNS, "float64") | {"could_be_best": "boolean"}
    columns = pd.DataFrame(rows["scores"], columns=["index", *dtypes]).set_index("index").reindex(tables.scores.index)
    deviations = tables.folds.groupby(CELL_KEYS, dropna=False, as_index=False)[run.metric.name].std()
    columns["deviation"] = tables.scores[CELL_KEYS].merge(deviations, how="left")[run.metric.name]
    return {name: build_result_table(name, rows[name]) for name in STATISTICS_TABLES}, columns.astype(dtypes)


def _build_score_table(run: RunResults) -> ScoreTable:
    """Combine the headline scores with the published methods that the study did not run, except those of a suite."""
    published, suite = run.tables.published, run.provenance.get("suite")
    external = published[
        published["dataset"].isin(run.primary_scores["dataset"])
        & (published["source"] != (suite["scores"] if suite else ""))
        & ~published["classifier"].isin(run.scores["classifier"])
        & published["size"].isna()
    ]
    external = external.assign(classifier=external["classifier"] + PUBLISHED_SUFFIX)
    return ScoreTable.from_rows(pd.concat([run.primary_scores, external]))


def _iter_scopes(run: RunResults, table: ScoreTable) -> Iterator[tuple[Scope, ScoreTable]]:
    """Yield the scores of the main ranking, and of those that restore the classifiers or datasets it drops."""
    main, common = table.select_rankable(), table.select_common_datasets()
    yield Scope.MAIN, main
    if len(common.scores) and common.scores.shape[1] > main.scores.shape[1]:
        yield Scope.ALL_CLASSIFIERS, common
    unpublished = ScoreTable.from_rows(run.primary_scores).select_rankable()
    if len(unpublished.scores) > len(main.scores):
        yield Scope.STUDY_CLASSIFIERS, unpublished


def _collect_timings(run: RunResults) -> list[pd.DataFrame]:
    """Return the seconds in total, per fit and per predicted row, each as datasets × classifiers."""
    keys, columns = ["dataset", "classifier"], ["fit_seconds", "predict_seconds"]
    folds = run.tables.folds.merge(run.primary_scores[CELL_KEYS]).dropna(subset=columns)
    means = folds.assign(predict_seconds=folds["predict_seconds"] / folds["test_rows"]).groupby(keys)[columns].mean()
    return [run.primary_scores.set_index(keys)["seconds"].unstack(), *(means[name].unstack() for name in columns)]


def _rank_table(run: RunResults, table: ScoreTable, timings: list[pd.DataFrame]) -> Ranking:
    scores, timed_out = table.scores, (table.statuses == Status.TIMEOUT).any()
    seconds, fit_seconds, predict_seconds = (frame.reindex_like(scores) for frame in timings)
    times = {
        "seconds": seconds.sum(min_count=1).mask(timed_out),
        "seconds_per_fit": fit_seconds.mean(skipna=False),
        "seconds_per_prediction": predict_seconds.mean(skipna=False),
        "timed_out": timed_out,
    }
    datasets = [run.datasets[name] for name in scores.index]
    baseline = pd.Series([dataset.info.baseline for dataset in datasets], dtype=float).mean()
    cells = {name: cell for name, cell in datasets[0].cells.items() if name in scores} if len(datasets) == 1 else {}
    return compute_ranking(
        scores,
        run.scale,
        control=run.provenance["control"],
        margin=run.metric.margin,
        baseline=None if pd.isna(baseline) else baseline,
        timings=pd.DataFrame(times),
        uncertainty=_analyse_cells(datasets[0], cells) if cells else None,
        site_noun=SITE_SCHEMES.get(datasets[0].info.scheme) if cells else None,
    )


def _analyse_dataset(dataset: DatasetResults, timings: list[pd.DataFrame]) -> dict[str, list[Row]]:
    """Return one dataset's rows of the statistics tables, and under `scores` the intervals of each row's `index`."""
    scores, tables = dataset.scores, defaultdict[str, list[Row]](list)
    if len(unranked := scores[~scores["headline"] & (scores["status"] == Status.OK)]):
        cells = {str(cell.Index): cell for cell in unranked.itertuples()}
        intervals = _analyse_cells(dataset, cells).compute_intervals()
        tables["scores"] += [row | {"index": int(index)} for index, row in intervals.to_dict("index").items()]
    if dataset.info.audits or not dataset.cells:
        return tables
    ranked = scores[scores["headline"] & (scores["status"] != Status.SKIPPED)]
    tables |= _rank_table(dataset.run, ScoreTable.from_rows(ranked), timings).to_rows(Scope.DATASET)
    indices = dict(zip(ranked["classifier"], ranked.index, strict=True))
    tables["scores"] += [row | {"index": indices[row["classifier"]]} for row in tables["leaderboards"]]
    keys = {name: _get_keys(cell) for name, cell in dataset.cells.items()}
    for name, rows in compute_prediction_tables(dataset).items():
        tables[name] += [keys.get(str(row.get("classifier")), {"dataset": dataset.name}) | row for row in rows]
    for cell in dataset.modal_cells:
        tables["candidates"] += [_get_keys(cell) | row for row in iter_candidates(dataset.get_rows("tuning", cell))]
        stability = iter_selection_stability(dataset.get_rows("selections", cell), dataset.info.features)
        tables["selection_stability"] += [_get_keys(cell) | row for row in stability]
    return tables


def _get_keys(cell: ScoreRow) -> Row:
    return {key: getattr(cell, key) for key in CELL_KEYS}


def _analyse_cells(dataset: DatasetResults, cells: Mapping[str, ScoreRow]) -> UncertaintyAnalysis:
    metric, overall = dataset.run.metric, np.array([cell.score for cell in cells.values()])
    fold_scores = dataset.get_rows("folds", *cells.values())[metric.name].to_numpy(float).reshape(len(cells), -1)
    stored_scores = None if metric.score_function else (fold_scores, overall)
    return UncertaintyAnalysis(dataset.load_predictions(cells), metric, stored_scores)


def _iter_sweep_means(sweep: pd.DataFrame) -> Iterator[Row]:
    """Yield the mean score at each swept value, over the datasets that have a score at every value."""
    for (classifier, parameter), rows in sweep.dropna(subset="score").groupby(["classifier", "parameter"], sort=False):
        scores = rows.pivot_table("score", "dataset", "value", sort=False).dropna()
        keys = {"classifier": classifier, "parameter": parameter, "datasets": len(scores)}
        yield from (keys | {"value": value, "score": score} for value, score in scores.mean().items())
