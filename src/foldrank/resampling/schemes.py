"""The resampling schemes of the nested protocol."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from foldrank.config import limits
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.array_types import Bools, Ints
from foldrank.core.errors import StudyError
from foldrank.core.text import format_count
from foldrank.datasets.dataset import Dataset
from foldrank.resampling.bakeoff import resample_split
from foldrank.resampling.splits import LazySequence, Split, Splits
from foldrank.resampling.splitter import Splitter
from foldrank.resampling.stratification import (
    check_class_sizes,
    get_fold_groups,
    limit_fold_count,
    make_row_mask,
    make_stratified_folds,
)

_SITE_PART_COUNT = 5

type Scheme = Callable[[Splitter], Splits]


def select_scheme(dataset: Dataset, spec: DatasetSpec) -> Scheme:
    """Return the scheme that the keys of `spec` request. The default is cross-validation."""
    schemes = [
        (spec.resamples, _make_resampled_splits),
        (dataset.fixed_test, _make_fixed_split),
        (dataset.predefined_tests, _make_predefined_splits),
        (dataset.sites, _make_site_splits),
        (dataset.times, _make_time_splits),
    ]
    return next((scheme for setting, scheme in schemes if setting is not None), _make_cross_validation_splits)


def draw_splits(scheme: Scheme, splitter: Splitter) -> Splits:
    """Draw and validate all the splits of a dataset.

    Parameters
    ----------
    scheme : callable
        The result of `select_protocol`.
    splitter : Splitter
        The dataset and its settings. Any adaptation of the settings is added to the dataset's notes.

    Returns
    -------
    Splits
    """
    splits, repeats = scheme(splitter), splitter.settings.repeats
    if repeats not in (1, splits.repeat_count):
        advice = " `resamples` draws further splits of the same sizes." if scheme is _make_fixed_split else ""
        message = t"`repeats: {repeats}` does not apply: it is tested {splits.validation_description}.{advice}"
        splitter.dataset.add_warning("repeats-ignored", message, key="resamples" if advice else None)
    return splits


def describe_k_fold(fold_count: int, repeat_count: int) -> str:
    """Return the `Splits.validation_description` of repeated cross-validation."""
    repeats = f", repeated {repeat_count} times" if repeat_count > 1 else ""
    return f"by stratified {fold_count}-fold cross-validation{repeats}"


def _make_cross_validation_splits(splitter: Splitter) -> Splits:
    dataset, settings = splitter.dataset, splitter.settings
    check_class_sizes(dataset)
    if isinstance(settings.folds, int):
        fold_count = limit_fold_count(dataset, settings.folds)
        outer = splitter.make_outer_folds(fold_count, min_train_groups=2)
        return splitter.make_nested_splits(outer, "k-fold", describe_k_fold(fold_count, settings.repeats))
    by_group = _split_by_code(pd.factorize(get_fold_groups(dataset))[0], "folds: loo")
    unit = "one" if dataset.fold_groups is None else "one-group"
    return splitter.make_nested_splits(by_group, "leave-one-out", f"by leave-{unit}-out cross-validation")


def _make_fixed_split(splitter: Splitter) -> Splits:
    assert splitter.dataset.fixed_test is not None
    outer = [_split_by_test_mask(splitter.dataset, splitter.dataset.fixed_test)]
    return splitter.make_nested_splits(outer, "fixed", "on a fixed test set")


def _make_resampled_splits(splitter: Splitter) -> Splits:
    dataset, count = splitter.dataset, splitter.spec.resamples
    assert dataset.fixed_test is not None and count is not None
    splitter.check_split_limit(count)
    original = _split_by_test_mask(dataset, dataset.fixed_test)
    classes = dataset.class_order or range(len(dataset.labels))
    outer = [resample_split(original, dataset.y, classes, index) for index in range(count)]
    description = f"on a fixed test set and {format_count(count - 1, 'stratified resample')} of the same sizes"
    return splitter.make_nested_splits(outer, "resamples", description)


def _make_predefined_splits(splitter: Splitter) -> Splits:
    dataset = splitter.dataset
    assert dataset.predefined_tests is not None
    splitter.check_split_limit(sum(map(len, dataset.predefined_tests)))
    outer = [
        _split_by_test_mask(dataset, make_row_mask(dataset, test), repeat, fold)
        for repeat, tests in enumerate(dataset.predefined_tests)
        for fold, test in enumerate(tests)
    ]
    return splitter.make_nested_splits(outer, "given", f"on {format_count(len(outer), 'given split')}")


def _make_site_splits(splitter: Splitter) -> Splits:
    sites = splitter.dataset.sites
    assert sites is not None
    by_site = _split_by_code(sites.codes, "leave_out")

    def divide_site(code: int) -> list[Split]:
        return _divide_test_groups(splitter, by_site[code], splitter.make_rng("outer", 0))

    def get_split(fold: int) -> Split:
        code, part = parts[fold]
        return replace(divide_site(code)[part], fold=fold, name=sites.categories[code])

    parts = [(code, part) for code in range(len(by_site)) for part in range(len(divide_site(code)))]
    description = f"on each of the {len(by_site)} values of {splitter.spec.leave_out!r} in turn, trained on the others"
    if len(parts) > len(by_site):
        description += ", with the tested groups held out too"
    inner = (partial(_split_by_site, splitter, sites.codes), "held-out sites") if len(by_site) > 2 else None
    outer = LazySequence(get_split, len(parts))
    return splitter.make_nested_splits(outer, "leave-out", description, inner)


def _make_time_splits(splitter: Splitter) -> Splits:
    folds = splitter.settings.folds
    if not isinstance(folds, int):
        message = t"`time` needs an integer `folds`, the number of periods to test; got {folds!r}."
        raise StudyError("requires-fold-count", message, key="time")
    splitter.check_split_limit(folds)
    outer = _split_by_period(splitter.dataset, splitter.all_rows, folds)
    description = f"on {format_count(len(outer), 'successive period')}, each trained on all earlier rows"
    inner = (lambda rows, count, _: _split_by_period(splitter.dataset, rows, count)), "the later periods"
    return splitter.make_nested_splits(outer, "time", description, inner)


def _split_by_test_mask(dataset: Dataset, test: Bools, repeat: int = 0, fold: int = 0) -> Split:
    """Return a split that the study defines, after checking that it divides none of the study's groups."""
    if dataset.groups is not None and (count := np.intersect1d(dataset.groups[test], dataset.groups[~test]).size):
        message = t"The predefined split has {format_count(count, 'group')} in both its training and its test rows."
        raise StudyError("split-divides-groups", message, key="group")
    return Split.from_masks(~test, test, repeat, fold)


def _split_by_code(codes: Ints, setting: str) -> LazySequence[Split]:
    if (count := int(codes.max()) + 1) > limits.MAX_FOLDS:
        raise StudyError("too-many-folds", t"`{setting}` makes {count:,} folds; the limit is {limits.MAX_FOLDS:,}.")
    return LazySequence(lambda code: Split.from_masks(codes != code, codes == code, fold=code), count)


def _split_by_site(splitter: Splitter, sites: Ints, rows: Ints, count: int, rng: np.random.Generator) -> list[Split]:
    """Return tuning splits of `rows` that hold out entire sites."""
    present, count = rng.permutation(np.unique(sites[rows])), max(2, count)
    tests = (np.isin(sites[rows], present[fold::count]) for fold in range(min(count, len(present))))
    splits = [Split(rows[~test], rows[test], fold=fold) for fold, test in enumerate(tests)]
    splits = [_divide_test_groups(splitter, split, rng)[0] for split in splits]
    # No site can be held out if there is only one, or one per class.
    return splits if any(map(splitter.can_train, splits)) else splitter.make_inner_splits(rows, count, rng)


def _divide_test_groups(splitter: Splitter, split: Split, rng: np.random.Generator) -> list[Split]:
    """Test the groups of `split` in several parts, if holding out all of them would cost too many training rows."""
    if len(splitter.purge_split(split).train) >= (1 - 1 / _SITE_PART_COUNT) * len(split.train):
        return [split]
    folds = make_stratified_folds(splitter.dataset, split.test, _SITE_PART_COUNT, 1, rng)
    return [splitter.purge_split(replace(split, test=fold.test)) for fold in folds if len(fold.test)]


def _split_by_period(dataset: Dataset, rows: Ints, count: int) -> list[Split]:
    """Test the later half of `rows` in `count` periods of similar size. Rows with equal times stay together."""
    assert dataset.times is not None
    ranks, times = pd.factorize(dataset.times[rows], sort=True)
    quantiles = np.linspace(0.5, 1, count, endpoint=False)
    starts = np.unique(np.sort(ranks)[(quantiles * len(rows)).astype(int)].clip(1))
    names = [f"{time:.12g}" for time in times] if times.dtype.kind == "f" else times.astype(str)
    return [
        Split(
            rows[ranks < start],
            rows[(ranks >= start) & (ranks < end)],
            fold=fold,
            name=" to ".join(dict.fromkeys([names[start], names[end - 1]])),
        )
        for fold, (start, end) in enumerate(zip(starts, [*starts[1:], len(times)], strict=True))
        if start < end
    ]
