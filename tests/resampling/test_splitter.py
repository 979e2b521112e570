import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import make_blobs, make_dataset

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.core import package_data
from foldrank.datasets.dataset import Dataset, Features
from foldrank.planning.preparation import make_splits


def make_labelled_dataset(y, groups=None, name="data"):
    y = np.asarray(y)
    features = Features(pd.DataFrame({"x": np.zeros(len(y))}))
    return Dataset(name, features, y, list("abcdefgh"[: y.max() + 1]), np.arange(len(y)), fold_groups=groups)


def draw_test_splits(dataset, protocol="nested", folds=10, repeats=1, seed=1, **keys):
    spec = DatasetSpec(path="data", protocol=protocol, **keys)
    study = Settings(folds=folds, repeats=repeats, seed=seed, tuning={"splits": 3})
    return make_splits(dataset, spec, study)


def list_test_rows(splits):
    return [split.test.tolist() for split in splits]


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    counts=st.lists(st.integers(3, 40), min_size=2, max_size=5),
    folds=st.integers(3, 10),
    grouping=st.sampled_from(["none", "pure", "mixed"]),
    seed=st.integers(0, 99),
)
def test_nested_splits_are_disjoint_and_stratified(counts, folds, grouping, seed):
    rng = np.random.default_rng(seed)
    y, groups = rng.permutation(np.repeat(np.arange(len(counts)), counts)), None
    if grouping != "none":
        groups = np.repeat(np.arange(len(y)), rng.integers(1, 5, len(y)))
        y = y[groups]
        if grouping == "mixed":
            groups, y = (
                np.append(groups, np.arange(groups.max() + 1)),
                np.append(y, np.zeros(groups.max() + 1, int)),
            )
    splits = draw_test_splits(make_labelled_dataset(y, groups), folds=folds, repeats=2, seed=seed)

    for repeat in (0, 1):
        tests = [split.test for split in splits.outer if split.repeat == repeat]
        assert sorted(np.concatenate(tests)) == list(range(len(y)))
        if groups is None:
            assert np.ptp([np.bincount(y[test], minlength=len(counts)) for test in tests], axis=0).max() <= 1
    for outer, inner in zip(splits.outer, splits.inner, strict=True):
        assert all(sorted([*split.train, *split.test]) == outer.train.tolist() for split in inner)
        for split in (outer, *inner):
            assert len(split.test) > 0 and not set(split.train) & set(split.test)
            assert len(set(y[split.train])) == len(counts)
            assert groups is None or not set(groups[split.train]) & set(groups[split.test])


def test_splits_depend_only_on_the_seed_and_the_name():
    y = np.arange(50) % 2
    first = list_test_rows(draw_test_splits(make_labelled_dataset(y), repeats=2).outer)
    assert first[:10] == list_test_rows(draw_test_splits(make_labelled_dataset(y)).outer) != first[10:]
    for other in (
        draw_test_splits(make_labelled_dataset(y), seed=2),
        draw_test_splits(make_labelled_dataset(y, name="other")),
    ):
        assert list_test_rows(other.outer) != first[:10]


def test_small_second_class_reduces_the_folds_or_raises():
    dataset = make_labelled_dataset([0] * 50 + [1] * 4)
    assert draw_test_splits(dataset).fold_count == 4
    assert dataset.notes == [assert_diagnostic(dataset.notes, "reduced-folds", 4, 10, "b", "4 rows")]
    with raises_error("class-too-small", "'b' has 1 row"):
        draw_test_splits(make_labelled_dataset([0] * 50 + [1]))


@pytest.mark.parametrize("sizes", [(50, 30, 1), (50, 30, 2), (50, 30, 5, 2, 2), (50, 2)])
def test_tiny_class_is_kept_without_reducing_the_folds(sizes):
    dataset = make_labelled_dataset(np.repeat(np.arange(len(sizes)), sizes))
    splits = draw_test_splits(dataset)
    assert splits.fold_count == 10
    assert_diagnostic(dataset.warnings, "small-classes", key="labels")
    assert sorted(np.concatenate(list_test_rows(splits.outer))) == list(range(sum(sizes)))
    for outer, inner in zip(splits.outer, splits.inner, strict=True):
        assert all(set(dataset.y[split.train]) == set(dataset.y[outer.train]) for split in inner)


def test_the_thesis_protocol_keeps_its_folds_and_tunes_once_on_all_rows():
    splits = draw_test_splits(make_labelled_dataset([0] * 50 + [1] * 2), "thesis", folds=20)
    assert (splits.fold_count, len(splits.inner), splits.tuned_once) == (20, 1, True)
    assert [(len(split.train), len(split.test)) for split in splits.inner[0]] == [(26, 26)] * 3


@pytest.mark.parametrize(("name", "tested"), [("heart-cleveland", [11, 2, 1, 1, 0]), ("zoo", [4, 1, 0, 0, 0, 0, 0])])
def test_published_holdouts_have_the_reconstructed_class_counts(name, tested):
    dataset = make_dataset(package_data.BUNDLED_DIRECTORY / f"{name}.csv", protocol="published")
    for split in draw_test_splits(dataset, "published", folds=20).outer:
        assert np.bincount(dataset.y[split.test], minlength=len(tested)).tolist() == tested


def test_fixed_split_tunes_on_its_training_rows_and_purges_duplicates():
    frame = pd.concat([make_blobs(40), make_blobs(40)[:2]]).assign(part=["train"] * 30 + ["TEST"] * 12)
    splits = draw_test_splits(make_dataset(frame, split="part"))
    (outer,) = splits.outer
    assert (outer.train.tolist(), outer.test.tolist()) == ([*range(2, 30)], [*range(30, 42)])
    assert all({*split.train, *split.test} == set(outer.train) for split in splits.inner[0])
    with raises_error("split-divides-groups", key="group"):
        draw_test_splits(make_dataset(frame.assign(subject=np.arange(42) % 9), split="part", group="subject"))
