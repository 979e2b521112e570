"""Assignment of rows to stratified folds, without dividing a group."""

import numpy as np

from foldrank.core.array_types import Bools, Ints
from foldrank.core.errors import StudyError
from foldrank.core.text import format_count
from foldrank.datasets.dataset import Dataset
from foldrank.resampling.splits import Split

# One group each for training, tuning and testing.
_MIN_GROUPS_PER_CLASS = 3
_MAX_ATTEMPTS = 50
_MAX_FOLD_SIZE_RATIO = 1.25


def make_stratified_folds(
    dataset: Dataset, rows: Ints, fold_count: int, min_train_groups: int, rng: np.random.Generator
) -> list[Split]:
    """Return folds of `rows` that each leave `min_train_groups` groups per class for training, if possible."""
    groups, classes, available = get_fold_groups(dataset), len(dataset.labels), make_row_mask(dataset, rows)
    group, label = _find_group_class_pairs(dataset, available)
    per_class = np.bincount(label, minlength=classes)
    sizes = np.bincount(groups[available], minlength=len(groups))
    present = np.flatnonzero(sizes)
    stratum = _assign_strata(dataset, available)
    best, min_deficit = np.zeros(len(groups), dtype=np.int64), np.inf
    for _ in range(_MAX_ATTEMPTS):
        # Round-robin assignment by descending size balances the folds; the jitter makes the draws differ.
        order = np.lexsort((-sizes[present] * rng.uniform(0.5, 1.5, len(present)), stratum[present]))
        fold = np.zeros(len(groups), dtype=np.int64)
        fold[present[order]] = np.arange(len(present)) % fold_count
        if np.bincount(fold, sizes).max() > _MAX_FOLD_SIZE_RATIO * len(rows) / fold_count + 1:
            fold[present[order]] = _assign_folds_greedily(sizes[present[order]], stratum[present[order]], fold_count)
        tested = np.bincount(fold[group] * classes + label, minlength=fold_count * classes).reshape(fold_count, classes)
        deficit = (np.minimum(min_train_groups, per_class - 1) - (per_class - tested).min(axis=0)).clip(0).sum()
        if deficit < min_deficit:
            best, min_deficit = fold, deficit
        if not min_deficit:
            break
    tests = (best[groups] == index for index in range(fold_count))
    return [Split.from_masks(available & ~test, available & test, fold=index) for index, test in enumerate(tests)]


def _assign_folds_greedily(sizes: Ints, strata: Ints, folds: int) -> list[int]:
    """Assign each group to the fold with the fewest rows of its stratum. This suits very unequal `sizes`."""
    loads, chosen = np.zeros((strata.max() + 1, folds)), []
    for size, stratum in zip(sizes, strata, strict=True):
        chosen.append(int(np.lexsort((loads.sum(axis=0), loads[stratum]))[0]))
        loads[stratum, chosen[-1]] += size
    return chosen


def ensure_train_classes(dataset: Dataset, split: Split) -> Split:
    """Move a group from test to training for each class that training lacks, if any test rows remain."""
    is_unseen = np.isin(dataset.y[split.test], dataset.y[split.train], invert=True)
    if not is_unseen.any():
        return split
    groups, rows = get_fold_groups(dataset), split.test[is_unseen]
    firsts = rows[np.unique(dataset.y[rows], return_index=True)[1]]
    moved = np.isin(groups[split.test], groups[firsts])
    if moved.all():
        return split
    return Split(np.union1d(split.train, split.test[moved]), split.test[~moved], split.repeat, split.fold)


def draw_stratified_sample(dataset: Dataset, rows: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Return about `size` of `rows`: the same fraction of the groups of each class, and at least ten of them."""
    groups, stratum = get_fold_groups(dataset), _assign_strata(dataset, make_row_mask(dataset, rows))
    present = rng.permutation(np.unique(groups[rows]))
    strata = (present[stratum[present] == index] for index in np.unique(stratum[present]))
    drawn = [members[: max(10, round(len(members) * size / len(rows)))] for members in strata]
    return rows[np.isin(groups[rows], np.concatenate(drawn))]


def limit_fold_count(dataset: Dataset, fold_count: int) -> int:
    """Reduce `fold_count` until every fold can test two classes. Smaller classes do not limit it."""
    counts = count_groups_per_class(dataset, np.arange(len(dataset.y)))
    majority, second = np.argsort(-counts, kind="stable")[:2]
    limiting = second if counts[second] >= _MIN_GROUPS_PER_CLASS else majority
    if counts[limiting] < fold_count:
        dataset.add_note(
            "reduced-folds",
            t"Used {counts[limiting]} folds instead of {fold_count}, because the class "
            t"{dataset.labels[limiting]!r} has only {format_count(counts[limiting], _get_unit_name(dataset))}.",
        )
    return int(min(fold_count, counts[limiting]))


def check_class_sizes(dataset: Dataset) -> None:
    """Warn about small classes, and raise unless every training set can contain two classes."""
    counts = count_groups_per_class(dataset, np.arange(len(dataset.y)))
    small = np.flatnonzero(counts < _MIN_GROUPS_PER_CLASS)
    summary = ", ".join(
        f"{dataset.labels[index]!r} has {format_count(counts[index], _get_unit_name(dataset))}" for index in small[:10]
    )
    if np.sort(counts)[-2] < 2 or np.bincount(dataset.y).max() < _MIN_GROUPS_PER_CLASS:
        context = " ".join(map(str, dataset.warnings))
        raise StudyError("class-too-small", t"The class {summary}: too few for both training and testing. {context}")
    if small.size:
        dataset.add_warning(
            "small-classes",
            t"Kept, but too small to be learned well: the class {summary}. "
            t"`labels` can merge such a class with another, or leave it out.",
            key="labels",
        )


def count_groups_per_class(dataset: Dataset, rows: Ints) -> Ints:
    """Return, for each class, the number of fold groups among `rows` that contain it."""
    return np.bincount(_find_group_class_pairs(dataset, make_row_mask(dataset, rows))[1], minlength=len(dataset.labels))


def get_fold_groups(dataset: Dataset) -> Ints:
    """Return `dataset.fold_groups`, or one group per row if it is None."""
    return np.arange(len(dataset.y)) if dataset.fold_groups is None else dataset.fold_groups


def make_row_mask(dataset: Dataset, rows: Ints) -> Bools:
    """Convert the indices `rows` to a boolean mask over `dataset`."""
    mask = np.zeros(len(dataset.y), dtype=bool)
    mask[rows] = True
    return mask


def _find_group_class_pairs(dataset: Dataset, available: Bools) -> tuple[Ints, Ints]:
    """Return the distinct (group, class) pairs among the `available` rows."""
    if dataset.fold_groups is None:
        return np.flatnonzero(available), dataset.y[available]
    classes = len(dataset.labels)
    return np.divmod(np.unique(dataset.fold_groups[available] * classes + dataset.y[available]), classes)


def _assign_strata(dataset: Dataset, available: Bools) -> Ints:
    """Return the frequency rank of each group's rarest class, which imbalanced folds affect most."""
    group, label = _find_group_class_pairs(dataset, available)
    classes = len(dataset.labels)
    ranks = np.argsort(np.argsort(np.bincount(label, minlength=classes), kind="stable"))
    stratum = np.full(len(dataset.y), classes)
    np.minimum.at(stratum, group, ranks[label])
    return stratum


def _get_unit_name(dataset: Dataset) -> str:
    return "row" if dataset.fold_groups is None else "independent group"
