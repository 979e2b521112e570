"""Measure the thesis study's variation between seeds, and the optimism of its tuning, for docs/replication.md.

./in-venv python benchmarks/thesis_variation.py seeds|optimism RESULTS_DIRECTORY

RESULTS_DIRECTORY has the results of config/config.yaml. The scores are also written to seeds.csv or optimism.csv.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import foldrank
from foldrank.config.loading import load_study
from foldrank.datasets.loading import load_table
from foldrank.evaluation.checks import check_pipeline
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.io.sources.locations import list_input_files
from foldrank.metrics import METRICS
from foldrank.planning.jobs import PreparedDataset, plan_jobs
from foldrank.planning.pipelines import resolve_pipelines
from foldrank.planning.preparation import prepare_dataset
from foldrank.replication.audit import compare_scores
from foldrank.resampling.splitter import Splitter
from foldrank.results.schema import CELL_KEYS
from foldrank.results.store import Results

ROOT = Path(__file__).resolve().parents[1]
STUDY = load_study(ROOT / "config/config.yaml", ROOT)
SEEDS = range(1, 11)
FAST_CLASSIFIERS = ["lda", "qda", "logistic", "knn", "svm"]


def iter_scores(cells: pd.DataFrame, seed: int, protocol: str) -> Iterator[tuple[int, float]]:
    """Yield the index and accuracy of each of `cells`. The protocol `nested` keeps the thesis' test folds."""
    settings = STUDY.settings.model_copy(update={"seed": seed})
    for name, rows in cells.groupby("run"):
        spec = STUDY.datasets[name]
        spec = spec.model_copy(update={"protocol": "published"}) if protocol == "holdouts" else spec
        dataset, splits, info = prepare_dataset(*load_table(list_input_files(spec, ROOT), spec), settings)
        if protocol == "nested":
            splits = Splitter(dataset, spec, settings).make_nested_splits(splits.outer, splits.scheme, "")
        for (classifier, representation), group in rows.groupby(["classifier", "representation"]):
            point_counts = [info.point_count] if info.point_count else []
            pipeline = check_pipeline(resolve_pipelines(STUDY)[classifier], point_counts, compile_kernels=False)
            jobs = plan_jobs(PreparedDataset(spec, info), pipeline, settings, "accuracy")
            job = next(job for job in jobs if job.representation == representation)
            if job.basis is not None:
                sizes = group["size"].tolist()
                job = replace(job, sizes=tuple(sizes), basis=replace(job.basis, grid={"size": sizes}))
            for index, cell in zip(group.index, evaluate_cells(job, dataset, splits), strict=True):
                hits = [fold.predictions.labels == dataset.y[splits.outer[fold.split].test] for fold in cell.folds]
                yield index, np.nan if cell.failure else np.mean([np.mean(fold) for fold in hits])


def measure_seeds(results: Results) -> pd.DataFrame:
    """Print how many differing cells lie within the spread of the seeds, and how many would differ by chance."""
    audit = results.replication.query("verdict != 'not run'")
    differs, is_fast = audit["verdict"] == "differs", audit["classifier"].isin(FAST_CLASSIFIERS)
    selections = {"folds": differs, "holdouts": differs | is_fast}
    scores = pd.DataFrame(
        {
            (protocol, seed): dict(iter_scores(audit[selected], seed, protocol))
            for protocol, selected in selections.items()
            for seed in SEEDS
        }
    ).reindex(audit.index)
    factor = stats.t.ppf(0.975, len(SEEDS) - 1) * np.sqrt(1 + 1 / len(SEEDS))
    for protocol in selections:
        is_inside = (audit["published"] - scores[protocol].mean(axis=1)).abs() <= factor * scores[protocol].std(axis=1)
        print(f"{protocol}: {is_inside[differs].sum()} of {differs.sum()} within the 95% prediction interval")
        print(audit.loc[differs & ~is_inside, [*CELL_KEYS, "published", "ours"]].to_string())
    # Each seed's hold-outs stand for the thesis, as reconstructed. Seed 1 is omitted: some of its splits are ours.
    fitted, counts = audit[is_fast].dropna(subset=["published", "ours"]), []
    for seed in SEEDS[1:]:
        published = fitted.assign(score=scores["holdouts", seed])
        verdicts = compare_scores(results.scores, results.datasets, published, METRICS["accuracy"])["verdict"]
        counts.append(int((verdicts == "differs").sum()))
    print(f"Of {len(fitted)} cells, {differs[fitted.index].sum()} differ. By chance: {np.mean(counts):.1f} {counts}")
    return scores.set_axis([f"{protocol} {seed}" for protocol, seed in scores], axis="columns")


def measure_optimism(results: Results) -> pd.DataFrame:
    """Print the accuracy with the thesis' tuning minus that with nested tuning, in points, on the tables."""
    cells = results.scores.query("headline and classifier in ['knn', 'mlp', 'svm', 'rf']")
    cells = cells.assign(run=cells["dataset"])
    scores = cells[[*CELL_KEYS, "accuracy"]].assign(nested=pd.Series(dict(iter_scores(cells, 1, "nested"))))
    optimism = scores.assign(points=100 * (scores["accuracy"] - scores["nested"]))
    table = optimism.pivot(index="dataset", columns="classifier", values="points")
    table["all"] = table.mean(axis=1)
    lower, upper = stats.ttest_1samp(table, 0).confidence_interval()
    print(pd.concat([table, pd.DataFrame({"mean": table.mean(), "lower": lower, "upper": upper}).T]).round(2))
    return scores


if __name__ == "__main__":
    command, results = sys.argv[1], foldrank.load_results(sys.argv[2])
    measure = {"seeds": measure_seeds, "optimism": measure_optimism}[command]
    measure(results).to_csv(f"{command}.csv")
