"""Non-nested protocols of published studies, and the transposition that reproduces some of the thesis' scores."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.errors import StudyError
from foldrank.datasets.dataset import CurveBlock, Dataset, Features
from foldrank.resampling.schemes import Scheme, describe_k_fold, select_scheme
from foldrank.resampling.splits import Split, Splits
from foldrank.resampling.splitter import Splitter


def _split_thesis_k_fold(splitter: Splitter) -> Splits:
    folds = _validate_fold_count(splitter)
    description = describe_k_fold(folds, splitter.settings.repeats)
    return _build_non_nested_splits(
        splitter, splitter.make_outer_folds(folds, min_train_groups=0), "k-fold", description
    )


def _split_thesis_holdouts(splitter: Splitter) -> Splits:
    """Draw independent test sets of round(n / folds) rows. Class quotas round down; the majority fills the rest."""
    y, folds = splitter.dataset.y, _validate_fold_count(splitter)
    sizes = np.bincount(y)
    quotas = sizes // folds
    quotas[sizes.argmax()] += max(1, round(len(y) / folds)) - quotas.sum()
    outer = []
    for repeat in range(splitter.settings.repeats):
        rng = splitter.make_rng("outer", repeat)
        for fold in range(folds):
            test = np.zeros(len(y), dtype=bool)
            for label, quota in enumerate(np.minimum(quotas, sizes)):
                test[rng.choice(np.flatnonzero(y == label), quota, replace=False)] = True
            outer.append(Split.from_masks(~test, test, repeat, fold))
    return _build_non_nested_splits(splitter, outer, "holdouts", f"on {folds} independent hold-outs")


def _split_with_given_tuning(splitter: Splitter) -> Splits:
    assert splitter.dataset.predefined_tuning is not None
    train, test = (rows.astype(np.int32) for rows in splitter.dataset.predefined_tuning)
    splits, inner = select_scheme(splitter.dataset, splitter.spec)(splitter), [Split(train, test)]
    description = "once, on the published tuning split"
    return replace(
        splits, inner=[inner], refit_inner=inner, tuned_once=True, tuning_description=description, max_tuning_rows=None
    )


def select_protocol(dataset: Dataset, spec: DatasetSpec) -> Scheme:
    """Return the scheme of `spec.protocol`."""
    if dataset.predefined_tuning is not None:
        return _split_with_given_tuning
    schemes = {"thesis": _split_thesis_k_fold, "published": _split_thesis_holdouts}
    return schemes.get(spec.protocol) or select_scheme(dataset, spec)


def transpose_dataset(dataset: Dataset) -> Dataset:
    """Transpose the curves of each class of `dataset`, so that points become rows and curves become points."""
    blocks = [dataset.features.matrix[dataset.y == code].T for code in range(len(dataset.labels))]
    if len({block.shape for block in blocks}) > 1:
        raise StudyError("unequal-class-sizes", "`transpose` needs classes of equal size.", key="transpose")
    y = np.repeat(np.arange(len(blocks)), len(blocks[0]))
    grid = np.arange(1.0, blocks[0].shape[1] + 1)
    curves = CurveBlock(np.vstack(blocks), grid, [f"{point:g}" for point in grid])
    dataset.add_note("transposed", "Transposed: each row is one point of a class's curves, not a curve.")
    return replace(
        dataset,
        features=Features(pd.DataFrame(index=range(len(y))), {"value": curves}),
        y=y,
        rows=np.arange(len(y)),
        groups=None,
        fold_groups=None,
        fixed_test=None,
        subgroups={},
    )


def _validate_fold_count(splitter: Splitter) -> int:
    rows, folds = len(splitter.dataset.y), splitter.settings.folds
    if not isinstance(folds, int):
        message = t"`folds: {folds}` needs `protocol: nested`; got {splitter.spec.protocol!r}."
        raise StudyError("requires-fold-count", message, key="protocol")
    if rows < folds:
        raise StudyError("too-few-rows", t"`folds: {folds}` exceeds the number of rows, {rows}.")
    return folds


def _build_non_nested_splits(splitter: Splitter, outer: list[Split], scheme: str, validation: str) -> Splits:
    count = splitter.settings.tuning.splits
    inner = splitter.make_inner_splits(splitter.all_rows, count, splitter.make_rng("inner", 0), min_train_groups=0)
    tuning = f"once, on {splitter.describe_inner_splits(count)} of all rows"
    splits = Splits(outer, [inner], tuned_once=True, scheme=scheme, refit_inner=inner)
    return replace(splits, validation_description=validation, tuning_description=tuning)
