"""Operations common to all schemes: seeding, stratified folds, and the tuning splits of each training set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldrank.config import limits
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.core.array_types import Ints
from foldrank.core.errors import StudyError
from foldrank.core.hashing import derive_seed
from foldrank.core.text import format_count
from foldrank.datasets.dataset import Dataset
from foldrank.resampling.splits import Split, Splits, map_splits
from foldrank.resampling.stratification import (
    count_groups_per_class,
    draw_stratified_sample,
    ensure_train_classes,
    get_fold_groups,
    make_stratified_folds,
)

_SPLIT_COUNT_BY_TRAIN_SIZE = {10_000: 1, 5_000: 2, 2_000: 3}
"""The default number of tuning splits for training sets above each size."""
_MAX_TUNING_ROWS = 10_000
_MIN_SECOND_CLASS_ROWS = 200

type InnerScheme = Callable[[Ints, int, np.random.Generator], list[Split]]
"""Takes training rows, a number of splits and a generator, and returns tuning splits."""


@dataclass(frozen=True)
class Splitter:
    """A dataset and the settings from which a scheme draws its splits."""

    dataset: Dataset
    spec: DatasetSpec
    settings: Settings

    @property
    def all_rows(self) -> Ints:
        return np.arange(len(self.dataset.y), dtype=np.int32)

    def make_rng(self, *identity: object) -> np.random.Generator:
        """Return a generator seeded by the study's seed, the dataset's name and `identity`."""
        return np.random.default_rng(derive_seed(self.settings.seed, self.dataset.name, *identity))

    def check_split_limit(self, outer_count: int) -> None:
        """Raise if `outer_count` outer splits and their tuning splits would need too much memory."""
        tuning = self.settings.tuning
        if outer_count * len(self.dataset.y) * (tuning.folds or tuning.splits) > limits.MAX_SPLIT_ENTRIES:
            message = t"Rows × folds × repeats × tuning splits exceeds the limit of {limits.MAX_SPLIT_ENTRIES:,}."
            raise StudyError("too-many-splits", message)

    def make_outer_folds(self, fold_count: int, *, min_train_groups: int) -> list[Split]:
        """Return stratified folds of all rows, drawn independently for each repeat."""
        self.check_split_limit(fold_count * self.settings.repeats)
        make_folds = partial(make_stratified_folds, self.dataset, self.all_rows, fold_count, min_train_groups)
        return [
            replace(split, repeat=repeat)
            for repeat in range(self.settings.repeats)
            for split in make_folds(self.make_rng("outer", repeat))
        ]

    def make_inner_splits(
        self, rows: Ints, split_count: int, rng: np.random.Generator, *, min_train_groups: int = 1
    ) -> list[Split]:
        """Return `split_count` independent stratified 50/50 splits of `rows`, or `tuning.folds` folds if set."""
        if folds := self.settings.tuning.folds:
            folds = min(folds, len(np.unique(get_fold_groups(self.dataset)[rows])))
            splits = make_stratified_folds(self.dataset, rows, folds, min_train_groups, rng)
        else:
            splits = [
                make_stratified_folds(self.dataset, rows, 2, min_train_groups, rng)[1] for _ in range(split_count)
            ]
        return [ensure_train_classes(self.dataset, split) for split in splits] if min_train_groups else splits

    def describe_inner_splits(self, split_count: int) -> str:
        """Describe the result of `make_inner_splits`."""
        folds = self.settings.tuning.folds
        return f"{folds} stratified folds" if folds else format_count(split_count, "stratified 50/50 split")

    def purge_split(self, split: Split) -> Split:
        """Remove the training rows of `split` that are duplicates of a test row or in the same group as one."""
        train = split.train
        for codes in (self.dataset.groups, self.dataset.duplicates):
            if codes is not None:
                train = train[~np.isin(codes[train], codes[split.test])]
        return replace(split, train=train)

    def can_train(self, split: Split) -> bool:
        """Return whether `split` has test rows and at least two training classes."""
        return len(split.test) > 0 and len(np.unique(self.dataset.y[split.train])) > 1

    def make_nested_splits(
        self, outer: Sequence[Split], scheme: str, validation: str, inner: tuple[InnerScheme, str] | None = None
    ) -> Splits:
        """Add tuning splits to `outer`. They are stratified, unless `inner` gives a scheme and its description."""
        outer = self._purge_outer_splits(outer)
        count, max_rows = self._choose_tuning_size(max(len(split.train) for split in outer))
        draw, text = inner or (self.make_inner_splits, self.describe_inner_splits(count))

        def draw_tuning_splits(rows: Ints, index: int) -> list[Split]:
            rng = self.make_rng("inner", index)
            if max_rows is not None and len(rows) > max_rows:
                rows = draw_stratified_sample(self.dataset, rows, max_rows, rng)
            splits = list(filter(self.can_train, map(self.purge_split, draw(rows, count, rng))))
            if splits or self.dataset.fold_groups is None or self.dataset.times is not None:
                return splits
            # With one group per class, none can be held out. Dividing them cannot inflate the test score.
            if not any(note.code == "ungrouped-tuning" for note in self.dataset.notes):
                self.dataset.add_note("ungrouped-tuning", "Some tuning splits divide groups, since there are too few.")
            ungrouped = replace(self, dataset=replace(self.dataset, fold_groups=None))
            return list(filter(self.can_train, ungrouped.make_inner_splits(rows, count, rng)))

        def require_tuning_splits(index: int, split: Split) -> list[Split]:
            if not (splits := draw_tuning_splits(split.train, index)):
                raise self._make_too_few_rows_error(split, "to tune on")
            return splits

        tuning = map_splits(require_tuning_splits, outer)
        final = draw_tuning_splits(self.all_rows, 0)
        text += " of each training set" if max_rows is None else f" of about {max_rows:,} rows of each training set"
        if max_rows is not None or (count < self.settings.tuning.splits and not self.settings.tuning.folds):
            message = t"Tuned on {text}, since the table is large. Set `tuning.splits` to use more splits and all rows."
            self.dataset.add_note("reduced-tuning", message)
        return Splits(
            outer,
            tuning,
            refit_inner=final,
            scheme=scheme,
            validation_description=validation,
            tuning_description=f"on {text}",
            max_tuning_rows=max_rows,
        )

    def _purge_outer_splits(self, outer: Sequence[Split]) -> Sequence[Split]:
        kept = map_splits(lambda _, split: self.purge_split(split), outer)
        if max_purged := max(len(before.train) - len(after.train) for before, after in zip(outer, kept, strict=True)):
            self.dataset.add_warning(
                "purged-rows",
                t"Not used for training: {'up to ' * (len(outer) > 1)}{format_count(max_purged, 'row')} "
                t"with a duplicate, or a row of the same group, among the test rows.",
            )
        for split in kept:
            if not self.can_train(split):
                raise self._make_too_few_rows_error(split, "to train on")
        return kept

    def _choose_tuning_size(self, rows: int) -> tuple[int, int | None]:
        """Return the number of tuning splits and the limit on their rows. Explicit settings take precedence."""
        tuning = self.settings.tuning
        if tuning.folds or "splits" in tuning.model_fields_set:
            return tuning.folds or tuning.splits, None
        count = next((count for size, count in _SPLIT_COUNT_BY_TRAIN_SIZE.items() if rows > size), tuning.splits)
        # A rare class must keep enough rows to discriminate between candidates.
        fraction = np.sort(np.bincount(self.dataset.y))[-2] / len(self.dataset.y)
        max_rows = max(_MAX_TUNING_ROWS, int(round(_MIN_SECOND_CLASS_ROWS / fraction, -3)))
        return count, max_rows if rows > max_rows else None

    def _make_too_few_rows_error(self, split: Split, purpose: str) -> StudyError:
        counts = count_groups_per_class(self.dataset, split.train)
        summary = ", ".join(f"{count:,} of {label!r}" for label, count in zip(self.dataset.labels, counts, strict=True))
        tested = repr(split.name) if split.name else f"fold {split.fold + 1}"
        dataset = self.dataset
        if dataset.times is not None and dataset.groups is not None:
            message = t"Testing {tested} leaves too few rows {purpose}, because `group` excludes the earlier rows of "
            message += t"the tested groups. Remove `group` to train on their past, or `time` to test on new groups."
            return StudyError("groups-span-periods", message, key="group")
        guarded = dataset.duplicates is not None or dataset.fold_groups is not dataset.groups
        context = " ".join([*map(str, dataset.warnings), *["`guards: false` uses curated data as given."] * guarded])
        return StudyError(
            "too-few-rows", t"Testing {tested} leaves too few independent rows {purpose}: {summary}. {context}"
        )
