"""Training and test splits as arrays of row indices."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self, overload

import numpy as np

from foldrank.core.array_types import Bools, Ints


@dataclass(frozen=True)
class Split:
    """The training and test rows of one fold."""

    train: Ints
    """Ascending, except in resamples, where the published order breaks ties between neighbours."""
    test: Ints
    repeat: int = 0
    fold: int = 0
    name: str | None = None
    """The site or period that is tested, if any."""

    @classmethod
    def from_masks(cls, train: Bools, test: Bools, repeat: int = 0, fold: int = 0) -> Self:
        """Create a split from boolean masks over all rows."""
        return cls(np.flatnonzero(train).astype(np.int32), np.flatnonzero(test).astype(np.int32), repeat, fold)


@dataclass(frozen=True)
class LazySequence[T](Sequence[T]):
    """A sequence that computes an item on each access. Storing n leave-one-out splits would take O(n²) space."""

    compute_item: Callable[[int], T]
    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[T]:
        return map(self.compute_item, range(self.length))

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        indices = range(self.length)[index]
        return list(map(self.compute_item, indices)) if isinstance(indices, range) else self.compute_item(indices)


def map_splits[T](function: Callable[[int, Split], T], splits: Sequence[Split]) -> Sequence[T]:
    """Apply `function` to each index and item of `splits`. The result is lazy if `splits` is."""
    results = LazySequence(lambda index: function(index, splits[index]), len(splits))
    return results if isinstance(splits, LazySequence) else list(results)


class SplitsSummary(NamedTuple):
    """The properties of `Splits` that take a pass over all of them."""

    digest: str
    inner_counts: list[int]
    """The length of each item of `Splits.inner`."""
    min_train_size: int
    """The minimum number of training rows over all tuning splits."""


@dataclass(frozen=True)
class Splits:
    """All the splits of one dataset.

    Attributes
    ----------
    outer : sequence of Split
        The splits whose test rows are scored.
    inner : sequence of list of Split
        The tuning splits of each outer training set. If `tuned_once`, a single list over all rows.
    tuned_once : bool
        Whether all outer splits use the same tuning result.
    scheme : {"k-fold", "holdouts", "fixed", "resamples", "given", "leave-out", "time", "leave-one-out"}
    refit_inner : list of Split
        Tuning splits of all rows, for a model that will predict new rows.
    validation_description, tuning_description : str
        The ends of the sentences "They were tested …" and "They were tuned …".
    max_tuning_rows : int, optional
        The limit on the rows used for tuning, if it applies.
    """

    outer: Sequence[Split]
    inner: Sequence[list[Split]]
    tuned_once: bool = False
    scheme: str = "k-fold"
    refit_inner: list[Split] = field(default_factory=list)
    validation_description: str = ""
    tuning_description: str = ""
    max_tuning_rows: int | None = None

    @cached_property
    def summary(self) -> SplitsSummary:
        """Computed once and pickled with the splits, since lazy splits are drawn again in every pass."""
        digest = hashlib.sha256()

        def hash_split(split: Split) -> int:
            for rows in (np.array([len(split.train), len(split.test)]), split.train, split.test):
                digest.update(np.ascontiguousarray(rows).data)
            return len(split.train)

        for split in self.outer:
            hash_split(split)
        sizes = [list(map(hash_split, splits)) for splits in self.inner]
        return SplitsSummary(digest.hexdigest(), list(map(len, sizes)), min(map(min, sizes)))

    @cached_property
    def repeat_count(self) -> int:
        return len({split.repeat for split in self.outer})

    @property
    def fold_count(self) -> int:
        return len(self.outer) // self.repeat_count

    def get_inner_splits(self, outer_index: int) -> tuple[list[Split], int]:
        """Return the tuning splits for `outer_index`, and their index in `inner`, which seeds them."""
        index = 0 if self.tuned_once else outer_index
        return self.inner[index], index
