"""A study's classifiers among the published methods of a suite: the tables `standings` and `suite_checks`."""

import itertools
from collections.abc import Container, Iterable, Iterator

import numpy as np
import pandas as pd

from foldrank.core.array_types import Floats
from foldrank.results.ranking import PUBLISHED_SUFFIX, ScoreTable
from foldrank.results.run import RunResults
from foldrank.results.schema import JsonObject, Row
from foldrank.stats.rank_tests import apply_holm_correction, run_wilcoxon_test
from foldrank.stats.ranks import compute_differences, rank_within_datasets

RESAMPLE_COUNT = 2_000
MIN_DATASETS = 5
"""Percentile intervals from fewer datasets would be far too narrow."""


def compute_suite_tables(run: RunResults) -> dict[str, list[Row]]:
    """Compare the classifiers of `run` with the published methods of its suite.

    Parameters
    ----------
    run : RunResults
        A run whose provenance has a `suite`.

    Returns
    -------
    dict of str to list of dict
        The rows of `standings` and `suite_checks`. Every interval is a 95% percentile bootstrap over the datasets.
    """
    suite, sign = run.provenance["suite"], run.metric.sign
    rows = run.tables.published[run.tables.published["source"] == suite["scores"]]
    if rows.empty or run.primary_scores.empty:
        return {}
    published = sign * ScoreTable.from_rows(rows).scores
    # At the published precision, equal numbers of correct rows tie.
    measured = sign * ScoreTable.from_rows(run.primary_scores).scores.round(suite["decimals"])
    counterparts = find_counterparts(suite, measured.columns, published.columns)
    checks = [
        _compare_methods("counterpart", measured[name], published[other].reindex(measured.index))
        for name, other in counterparts.items()
    ]
    if suite["replication"]:
        checks += _measure_optimism(run)
        checks += _check_claim(suite["claim"], published, measured, counterparts) if suite["claim"] else []
    return {"standings": _rank_among_published(measured, published, sign), "suite_checks": checks}


def find_counterparts(suite: JsonObject, classifiers: Iterable[str], methods: Container[str]) -> dict[str, str]:
    """Map each of `classifiers` to the one of the published `methods` that has its name, or that `suite` gives."""
    pairs = {name: name if name in methods else suite["counterparts"].get(name) for name in classifiers}
    return {name: method for name, method in pairs.items() if method in methods}


def _impute_scores(published: pd.DataFrame) -> pd.DataFrame:
    """Replace each missing score by the mean of its dataset's scores, as Fernández-Delgado et al. (2014) do."""
    return published.mask(published.isna(), published.mean(axis="columns"), axis="index")


def _resample_means(values: pd.DataFrame | pd.Series) -> Floats:
    """Return the means of `values`, without NaN, in bootstrap resamples of its rows. Equal lengths share resamples."""
    count = len(values)
    if count < MIN_DATASETS:
        return np.full((RESAMPLE_COUNT, *values.shape[1:]), np.nan)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLE_COUNT).astype(float)
    with np.errstate(invalid="ignore"):
        return weights @ values.fillna(0).to_numpy(dtype=float) / (weights @ values.notna().to_numpy(dtype=float))


def _compute_interval(resamples: Floats) -> Row:
    bounds = pd.Series(resamples).quantile([0.025, 0.975])
    return dict(zip(("ci_lower", "ci_upper"), bounds, strict=True))


def _compare_methods(check: str, first: pd.Series, second: pd.Series) -> Row:
    """Return the mean of `first` minus `second` on the datasets where both have a score, with Wilcoxon's test."""
    differences = pd.Series(compute_differences(first.to_numpy(), second.to_numpy())).dropna()
    return {
        "check": check,
        "classifier_a": first.name,
        "classifier_b": second.name,
        "datasets": len(differences),
        "difference": differences.mean(),
        **_compute_interval(_resample_means(differences)),
        "wins": (differences > 0).sum(),
        "ties": (differences == 0).sum(),
        "losses": (differences < 0).sum(),
        "p_value": run_wilcoxon_test(differences.to_numpy())[0],
    }


def _rank_among_published(measured: pd.DataFrame, published: pd.DataFrame, sign: int) -> list[Row]:
    """Rank all methods together. A position counts only the published methods that are ahead."""
    published = published.reindex(measured.index).dropna(axis="columns", how="all")
    published = published.rename(columns=lambda name: name + PUBLISHED_SUFFIX * (name in measured))
    scores = pd.concat([measured, _impute_scores(published)], axis="columns")
    ranks, is_published = rank_within_datasets(scores), scores.columns.isin(published.columns)
    # The ranks are multiples of 1/2, so their sums are exact and equal means tie.
    means, resampled = ranks.mean(), _resample_means(ranks)

    def compute_positions(mean_ranks: Floats) -> Floats:
        return 1 + np.searchsorted(np.sort(mean_ranks[is_published]), mean_ranks) + 0 * mean_ranks

    lower, upper = np.quantile([*map(compute_positions, resampled)], [0.025, 0.975], axis=0, method="inverted_cdf")
    observed = pd.concat([measured, published], axis="columns")
    table = pd.DataFrame(
        {
            "published": is_published,
            "position": compute_positions(means.to_numpy()).astype(int),
            "position_lower": lower,
            "position_upper": upper,
            "mean_rank": means,
            "mean_score": sign * scores.mean(skipna=False),
            "missing": observed.isna().sum(),
        }
    ).sort_values(["mean_rank", "published"], kind="stable")
    best = observed[table.index[table["published"]][0]]
    comparisons = [_compare_methods("best", measured[name], best) for name in measured]
    p_values = apply_holm_correction(np.array([row["p_value"] for row in comparisons]))
    by_name = {row["classifier_a"]: row | {"p_adjusted": p} for row, p in zip(comparisons, p_values, strict=True)}
    return [{"classifier": name} | row | by_name.get(name, {}) for name, row in table.to_dict("index").items()]


def _measure_optimism(run: RunResults) -> Iterator[Row]:
    """Compare the published tuning with nested tuning, on the datasets where its split includes test rows."""
    audited = run.tables.datasets.query("audits.notna() and not fixed_split").set_index("dataset")["audits"]
    rows = run.tables.scores[run.tables.scores["dataset"].isin(audited.index) & run.tables.scores["size"].isna()]
    if rows.empty:
        return
    rows = rows.assign(dataset=rows["dataset"].map(audited), score=rows[run.metric.name])
    once = run.metric.sign * ScoreTable.from_rows(rows).scores
    nested = run.metric.sign * ScoreTable.from_rows(run.primary_scores).scores.reindex_like(once)
    # A classifier without hyperparameters has the same predictions in both runs.
    differences = (once - nested).loc[:, lambda table: (table.abs() > 0).any()]
    yield from (_compare_methods("optimism", once[name], nested[name]) for name in differences)
    if differences.shape[1]:
        yield _compare_methods("optimism", mean := differences.mean(axis="columns"), 0 * mean)


def _check_claim(
    claim: JsonObject, published: pd.DataFrame, measured: pd.DataFrame, counterparts: dict[str, str]
) -> Iterable[Row]:
    """Compare each of the claim's winners with each rival, on all datasets of the suite, and then our counterparts."""
    ranks = {
        "rank": -rank_within_datasets(_impute_scores(published)),
        "rank-missing-last": -rank_within_datasets(published),
    }
    names = {other: name for name, other in counterparts.items()}
    for winner, rival in itertools.product(claim["winners"], claim["rivals"]):
        pair = published[[winner, rival]]
        yield _compare_methods("paired", pair[winner], pair[rival])
        row = {"check": "unpaired", "classifier_a": winner, "classifier_b": rival, "datasets": len(pair)}
        yield row | {"difference": pair.mean() @ [1, -1]} | _compute_interval(_resample_means(pair) @ [1, -1])
        yield from (_compare_methods(check, table[winner], table[rival]) for check, table in ranks.items())
        if winner in names and rival in names:
            yield _compare_methods("nested", measured[names[winner]], measured[names[rival]])
