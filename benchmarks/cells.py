"""The cells of the thesis study that the benchmarks run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldrank.config.loading import load_study
from foldrank.datasets.dataset import Dataset
from foldrank.datasets.loading import load_table
from foldrank.evaluation.checks import check_pipeline
from foldrank.io.sources.locations import list_input_files
from foldrank.planning.jobs import PreparedDataset, plan_jobs
from foldrank.planning.pipelines import resolve_pipelines
from foldrank.planning.preparation import prepare_dataset
from foldrank.planning.specs import RAW, JobSpec
from foldrank.resampling.splits import Split, Splits

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "tests/reference"
STUDY = load_study(ROOT / "config/config.yaml", ROOT)
PIPELINES = {pipeline.name: pipeline for pipeline in resolve_pipelines(STUDY).values()}
DATASETS = {spec.name: spec for spec in STUDY.datasets.values() if not spec.audits and not spec.optional}
# Each pair has the same mean as the ten sizes that it represents.
SUBSET_SIZES = {"bspline": (8, 30), "fpca": (3, 8)}


class FeatureTable(NamedTuple):
    """One representation of a dataset. A cell is a feature table and a classifier."""

    dataset: str
    representation: str = RAW
    size: int = 0


def list_feature_tables(all_sizes: bool) -> list[FeatureTable]:
    """List the study's feature tables, with every basis size if `all_sizes`, or else with `SUBSET_SIZES`."""
    tables = []
    for name, spec in DATASETS.items():
        bases = {RAW: [0]} if spec.curves is None else spec.curves.bases if all_sizes else SUBSET_SIZES
        tables += [FeatureTable(name, basis, size) for basis, sizes in bases.items() for size in sizes]
    return tables


def iter_jobs(classifier: str, tables: Sequence[FeatureTable]) -> Iterator[tuple[JobSpec, Dataset, Splits]]:
    """Yield the jobs of `classifier` on `tables`, each with its dataset and R's splits."""
    for name in dict.fromkeys(table.dataset for table in tables):
        spec = DATASETS[name]
        dataset, _, info = prepare_dataset(*load_table(list_input_files(spec, ROOT), spec), STUDY.settings)
        pipeline = check_pipeline(
            PIPELINES[classifier], [info.point_count] if info.point_count else [], compile_kernels=False
        )
        for job in plan_jobs(PreparedDataset(spec, info), pipeline, STUDY.settings, "accuracy"):
            if job.basis is not None:
                sizes = [size for size in job.sizes if (name, job.representation, size) in tables]
                job = replace(job, sizes=tuple(sizes), basis=replace(job.basis, grid={"size": sizes}))
            yield job, dataset, _load_r_splits(name)


def _load_r_splits(name: str) -> Splits:
    table = pd.read_csv(REFERENCE / f"r_splits/{name}.csv")
    outer = table.fold.to_numpy() == np.unique(table.fold)[:, None]
    inner = table.filter(like="tune").to_numpy().T == 2
    return Splits(
        outer=[Split.from_masks(~is_test, is_test, fold=fold) for fold, is_test in enumerate(outer)],
        inner=[[Split.from_masks(~is_test, is_test) for is_test in inner]],
        tuned_once=True,
    )
