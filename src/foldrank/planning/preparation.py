"""The work of the `prepare` rule: from a raw table to a dataset with its splits."""

import hashlib
from collections import defaultdict

import numpy as np

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.core.hashing import compute_digest
from foldrank.datasets.building import build_dataset
from foldrank.datasets.dataset import Dataset
from foldrank.datasets.extremes import mark_extremes
from foldrank.datasets.info import DatasetInfo
from foldrank.io.checksum import compute_checksum
from foldrank.io.sources.fetching import require_checksum
from foldrank.io.table import RawTable
from foldrank.resampling.protocols import select_protocol, transpose_dataset
from foldrank.resampling.schemes import draw_splits
from foldrank.resampling.splits import Splits
from foldrank.resampling.splitter import Splitter

_TYPE_NAMES = {"number": "numeric", "one-hot": "categorical", "M": "date", "m": "duration"}


def prepare_dataset(table: RawTable, spec: DatasetSpec, settings: Settings) -> tuple[Dataset, Splits, DatasetInfo]:
    """Build a dataset and draw its splits.

    Parameters
    ----------
    table : RawTable
        The table as it was read.
    spec : DatasetSpec
        The study's entry for the dataset.
    settings : Settings
        The study's settings, which include the folds and the seed.

    Returns
    -------
    dataset : Dataset
        The typed features and the classes.
    splits : Splits
        The outer splits and their tuning splits.
    info : DatasetInfo
        A summary that the planner and the report can use without loading the rows.
    """
    checksum = compute_checksum(table)
    require_checksum(spec, checksum)
    dataset = build_dataset(table, spec)
    if spec.transpose:
        dataset = transpose_dataset(dataset)
    splits = make_splits(dataset, spec, settings)
    mark_extremes(dataset)
    grid, blocks = dataset.features.grid, dataset.features.curves
    info = DatasetInfo(
        content_digest=_compute_content_digest(dataset, splits),
        checksum=checksum,
        kind="table" if grid is None else "curves",
        row_count=len(dataset.y),
        feature_count=len(dataset.features.columns),
        encoded_feature_count=dataset.count_encoded_features(),
        point_count=0 if grid is None else len(grid),
        column_types=_group_columns_by_type(dataset),
        class_labels=dataset.labels,
        class_counts=np.bincount(dataset.y).tolist(),
        positive=dataset.labels[dataset.positive] if len(dataset.labels) == 2 else None,
        scheme=splits.scheme,
        validation=splits.validation_description,
        folds=splits.fold_count,
        repeats=splits.repeat_count,
        tuning_splits=max(splits.summary.inner_counts),
        tuned_once=splits.tuned_once,
        min_train_size=splits.summary.min_train_size,
        mixed_folds=any(np.ptp(dataset.y[split.test]) > 0 for split in splits.outer),
        grouped=dataset.groups is not None,
        fixed_split=dataset.fixed_test is not None,
        notes=list(dataset.notes),
        warnings=list(dataset.warnings),
        tuning=splits.tuning_description,
        tuning_rows=splits.max_tuning_rows,
        channels=list(blocks),
        min_curve_length=min((int(block.lengths.min()) for block in blocks.values()), default=0),
        covariates=list(dataset.features.table.columns) if blocks else [],
        x_title=dataset.axis_titles[0],
        y_title=dataset.axis_titles[1],
    )
    return dataset, splits, info


def make_splits(dataset: Dataset, spec: DatasetSpec, settings: Settings) -> Splits:
    """Draw the splits of `dataset`, and add to its notes each setting that had to be adapted."""
    return draw_splits(select_protocol(dataset, spec), Splitter(dataset, spec, settings))


def _compute_content_digest(dataset: Dataset, splits: Splits) -> str:
    features, content = dataset.features, hashlib.sha256()
    for array in (features.matrix, dataset.y, *(block.grid for block in features.curves.values())):
        content.update(np.ascontiguousarray(array).data)
    names = (dataset.labels, features.columns, features.levels, dataset.get_encodings(), features.extreme_columns)
    split_names = [split.name for split in splits.outer]
    texts = {name: list(values) for name, values in features.texts.items()}
    texts |= {f"subgroups.{name}": list(map(str, values)) for name, values in dataset.subgroups.items()}
    return compute_digest(content.hexdigest(), splits.summary.digest, dataset.positive, split_names, texts, *names)


def _group_columns_by_type(dataset: Dataset) -> dict[str, list[str]]:
    features, types = dataset.features, defaultdict(list)
    for block in features.curves.values():
        types["grid"].append(f"{block.columns[0]} to {block.columns[-1]}")
    for (column, dtype), coding in zip(features.table.dtypes.items(), dataset.get_encodings(), strict=True):
        name = _TYPE_NAMES.get(dtype.kind) or _TYPE_NAMES.get(coding, coding)
        types["boolean" if features.levels.get(column) == ["false", "true"] else name].append(column)
    return dict(types)
