"""Fitting of the stages before the classifier, shared between candidates and between jobs."""

import itertools
import logging
import math
import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sklearn.base import BaseEstimator

from foldrank.core.array_types import Ints
from foldrank.core.files import open_atomic
from foldrank.core.hashing import compute_digest
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.adapters import EstimatorInput, fit_transform_step, to_matrix
from foldrank.evaluation.candidates import Candidate
from foldrank.evaluation.failures import ESTIMATOR_ERRORS, ErrorTypes
from foldrank.evaluation.feature_names import get_step_output_names
from foldrank.evaluation.stages import Stage

type Variant = tuple[int, ...]
"""The index of one candidate for each stage."""

type VariantOutputs = Iterator[tuple[Variant, TransformedSplit | BaseException]]
"""Each variant with its features, or with the exception that one of its steps raised."""

# Features that take less time than this are cheaper to recompute than to store.
_MIN_SECONDS, _MIN_SECONDS_PER_BYTE = 0.02, 5e-8
_MAX_BYTES_PER_SPLIT, _MAX_CACHE_BYTES = 2**27, 2**30

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TransformedSplit:
    """The training and test rows of a split after some of the stages."""

    train: EstimatorInput
    test: EstimatorInput
    """None if the split has only training rows."""
    y: Ints
    """Classes of the training rows, after any resampling."""
    groups: Ints | None = None
    feature_names: list[str] | None = None
    """Tracked only while a feature selection is recorded."""
    selected: list[str] = field(default_factory=list)
    steps: tuple[tuple[Stage, BaseEstimator], ...] = ()
    """Each stage with its fitted step. Steps that `transform_grid` or the feature cache replaced are missing."""


class Preprocessor:
    """Apply `stages` to splits of `dataset`, fitting them on the training rows only.

    An exception of `caught_errors` is returned as the output of the variants that it affects.
    """

    def __init__(self, stages: list[Stage], dataset: Dataset, caught_errors: ErrorTypes = ESTIMATOR_ERRORS) -> None:
        self.stages, self.dataset, self._caught_errors = stages, dataset, caught_errors
        self._has_selector = any(stage.is_selector for stage in stages)
        names = dataset.features.columns if self._has_selector else None
        self._row_wise_depth = len(list(itertools.takewhile(lambda stage: stage.tags.row_wise, stages)))
        self._row_wise_outputs: dict[Variant, TransformedSplit] = {
            (): TransformedSplit(dataset.features.matrix, None, dataset.y, feature_names=names)
        }

    def list_variants(self, size: int | None) -> list[Variant]:
        """Return the variants of the cell with the given `size`."""
        indices = [
            [i for i, params in enumerate(stage.candidates) if not stage.size_param or params[stage.size_param] == size]
            for stage in self.stages
        ]
        return list(itertools.product(*indices))

    def get_variant_params(self, variant: Variant) -> Candidate:
        """Return the tuned parameters of `variant` as `stage.parameter`, except the size."""
        return {
            f"{stage.name}.{key}": value
            for stage, index in zip(self.stages, variant, strict=True)
            for key, value in stage.candidates[index].items()
            if key != stage.size_param and any(other[key] != value for other in stage.candidates)
        }

    def transform_variants(
        self, variants: list[Variant], train: Ints, test: Ints | None, seed: int, *, record_selection: bool = False
    ) -> VariantOutputs:
        """Yield each of `variants` in sorted order, with the features of the rows `train` and `test`.

        A variant with fewer indices than there are stages stops after that many stages.
        """
        dataset = self.dataset
        groups = None if dataset.fold_groups is None else dataset.fold_groups[train]
        for prefix, group in itertools.groupby(sorted(variants), key=lambda variant: variant[: self._row_wise_depth]):
            try:
                rows = self._apply_row_wise_stages(prefix)
            except self._caught_errors as error:
                yield from zip(group, itertools.repeat(error))
                continue
            X, names = rows.train, rows.feature_names if record_selection else None
            X_test = None if test is None else X[test]
            split = TransformedSplit(X[train], X_test, dataset.y[train], groups, names, steps=rows.steps)
            yield from self._apply_remaining_stages(len(prefix), list(group), split, seed)

    def transform_variant(self, variant: Variant, train: Ints, test: Ints | None, seed: int) -> TransformedSplit:
        """Return the features of one `variant`, or raise the exception of its failed step."""
        ((_, output),) = self.transform_variants([variant], train, test, seed)
        if isinstance(output, BaseException):
            raise output
        return output

    def get_cached_seconds(self) -> float:
        """Return the CPU seconds that other jobs used to compute features that this job read."""
        return 0.0

    def _apply_row_wise_stages(self, prefix: Variant) -> TransformedSplit:
        """Transform all rows at once, which cannot leak because these stages learn nothing from the rows."""
        if prefix not in self._row_wise_outputs:
            stage, previous = self.stages[len(prefix) - 1], self._apply_row_wise_stages(prefix[:-1])
            step = stage.create_estimator(stage.candidates[prefix[-1]], 0)
            X = to_matrix(fit_transform_step(step, stage.protect_input(previous.train), None))
            if names := previous.feature_names:
                names = get_step_output_names(stage.name, step, names, X, self.dataset.features)
            steps = (*previous.steps, (stage, step))
            self._row_wise_outputs[prefix] = replace(previous, train=X, feature_names=names, steps=steps)
        return self._row_wise_outputs[prefix]

    def _apply_remaining_stages(
        self, depth: int, variants: list[Variant], split: TransformedSplit | BaseException, seed: int
    ) -> VariantOutputs:
        """Traverse the prefix tree of `variants` depth-first, starting at the stage with index `depth`."""
        if depth == len(variants[0]) or isinstance(split, BaseException):
            yield from zip(variants, itertools.repeat(split))
            return
        branches = {index: list(group) for index, group in itertools.groupby(variants, key=lambda item: item[depth])}
        stage = self.stages[depth]
        outputs = self._apply_stage(stage, [stage.candidates[index] for index in branches], split, seed)
        for branch, output in zip(branches.values(), outputs, strict=True):
            yield from self._apply_remaining_stages(depth + 1, branch, output, seed)

    def _apply_stage(
        self, stage: Stage, candidates: list[Candidate], split: TransformedSplit, seed: int
    ) -> Iterator[TransformedSplit | BaseException]:
        if len(candidates) > 1 and split.feature_names is None and stage.supports_transform_grid:
            try:
                arguments = map(stage.protect_input, (split.train, split.y, split.test))
                pairs = stage.create_estimator({}, seed).transform_grid(*arguments, candidates)
            except self._caught_errors as error:  # fall back to separate fits, so that only invalid candidates fail
                _log.warning("%s.transform_grid failed: %r", stage.name, error)
            else:
                yield from (replace(split, train=to_matrix(train), test=to_matrix(test)) for train, test in pairs)
                return
        for candidate in candidates:
            try:
                yield self._fit_step(stage, stage.create_estimator(candidate, seed), split)
            except self._caught_errors as error:
                yield error

    def _fit_step(self, stage: Stage, step: BaseEstimator, split: TransformedSplit) -> TransformedSplit:
        X, y = stage.protect_input(split.train), stage.protect_input(split.y)
        steps = (*split.steps, (stage, step))
        if stage.is_sampler:
            X, y = step.fit_resample(X, y)
            return replace(split, train=stage.convert_output(X), y=y, groups=None, steps=steps)
        train = stage.convert_output(fit_transform_step(step, X, y))
        test = None if split.test is None else stage.transform_rows(step, split.test)
        names, selected = split.feature_names, split.selected
        if names is not None and not selected:
            names = get_step_output_names(stage.name, step, names, train, self.dataset.features)
            selected = names if stage.is_selector else []
        return TransformedSplit(train, test, split.y, split.groups, names, selected, steps)


class CachingPreprocessor(Preprocessor):
    """A `Preprocessor` that shares features through `cache_directory`, which belongs to one dataset and one run.

    The cached stages end with the last step that the study names, because later stages are cheap and differ
    between classifiers. They end before an imported step, because each job must record the files that it reads.
    """

    def __init__(self, stages: list[Stage], dataset: Dataset, caught_errors: ErrorTypes, cache_directory: Path) -> None:
        super().__init__(stages, dataset, caught_errors)
        cacheable = itertools.takewhile(lambda stage: stage.tags.side_effect_free and stage.outputs_matrix, stages)
        self._cached_depth = max((index + 1 for index, stage in enumerate(cacheable) if stage.is_explicit), default=0)
        self._cache_directory = cache_directory
        self._stages_digest = compute_digest(stages[: self._cached_depth])
        # Row-wise stages run once per job, so their time is kept apart from the time per split.
        self._cached_seconds = self._cached_row_wise_seconds = self._row_wise_seconds = 0.0

    def get_cached_seconds(self) -> float:
        return self._cached_seconds + max(0, self._cached_row_wise_seconds - self._row_wise_seconds)

    def transform_variants(
        self, variants: list[Variant], train: Ints, test: Ints | None, seed: int, *, record_selection: bool = False
    ) -> VariantOutputs:
        if not self._cached_depth or test is None:
            yield from super().transform_variants(variants, train, test, seed, record_selection=record_selection)
            return
        prefixes = sorted({variant[: self._cached_depth] for variant in variants})
        key = compute_digest(self._stages_digest, prefixes, train, test, seed, record_selection and self._has_selector)
        path = self._cache_directory / key
        computed = super().transform_variants(prefixes, train, test, seed, record_selection=record_selection)
        for prefix, output in self._read_features(path) or self._write_features(computed, path):
            group = sorted(variant for variant in variants if variant[: self._cached_depth] == prefix)
            yield from self._apply_remaining_stages(self._cached_depth, group, output, seed)

    def _apply_row_wise_stages(self, prefix: Variant) -> TransformedSplit:
        previous_seconds, start_time = self._row_wise_seconds, time.process_time()
        rows = super()._apply_row_wise_stages(prefix)
        self._row_wise_seconds = previous_seconds + time.process_time() - start_time
        return rows

    def _read_features(self, path: Path) -> VariantOutputs | None:
        try:
            features, seconds, row_wise_seconds = pickle.loads(path.read_bytes())
        except OSError:
            return None
        self._cached_seconds += seconds
        self._cached_row_wise_seconds = max(self._cached_row_wise_seconds, row_wise_seconds)
        return iter(features)

    def _write_features(self, outputs: VariantOutputs, path: Path) -> VariantOutputs:
        """Yield `outputs`, then write them to `path` if all succeeded and the time and size limits allow it."""
        features, byte_count = [], 0.0
        seconds, start_time = self._row_wise_seconds, time.process_time()
        for prefix, output in outputs:
            seconds += time.process_time() - start_time
            byte_count += output.train.nbytes + output.test.nbytes if isinstance(output, TransformedSplit) else math.inf
            if isinstance(output, TransformedSplit) and byte_count <= _MAX_BYTES_PER_SPLIT:
                features.append((prefix, replace(output, steps=())))
            yield prefix, output
            start_time = time.process_time()
        if byte_count > _MAX_BYTES_PER_SPLIT or seconds < max(_MIN_SECONDS, byte_count * _MIN_SECONDS_PER_BYTE):
            return
        with suppress(OSError):
            if sum(file.stat().st_size for file in path.parent.parent.glob("*/*")) < _MAX_CACHE_BYTES:
                content = pickle.dumps((features, seconds - self._row_wise_seconds, self._row_wise_seconds))
                with open_atomic(path) as temporary_path:
                    temporary_path.write_bytes(content)
