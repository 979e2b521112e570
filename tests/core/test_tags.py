"""Extended estimator tags, and the fast paths of subclasses."""

from pkgutil import resolve_name

import pytest

from foldrank.classifiers.forest import RandomForest
from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.core.tags import get_extended_tags, supports_batch_method
from foldrank.preprocessing.encoding import ColumnEncoder, OutlierClipper, Standardiser
from foldrank.preprocessing.registry import BASES, SELECTORS, STEPS


def test_builtin_estimator_has_its_fast_paths():
    tags = get_extended_tags(RandomForest())
    assert tags.side_effect_free and tags.predicts_most_probable and tags.scale_invariant
    assert supports_batch_method(RandomForest(), "predict_grid")


@pytest.mark.parametrize("method", ["fit", "predict", "predict_proba"])
def test_subclass_that_overrides_a_method_has_no_fast_path(method):
    estimator = type("Subclass", (RandomForest,), {method: lambda *_: None})()
    tags = get_extended_tags(estimator)
    assert (tags.side_effect_free, tags.predicts_most_probable, tags.scale_invariant) == (False, False, True)
    assert not supports_batch_method(estimator, "predict_grid")


def test_external_batch_method_is_used_until_a_subclass_overrides_a_method():
    parent = type("Parent", (), {"fit": lambda *_: None, "predict_grid": lambda *_: None})
    assert supports_batch_method(parent(), "predict_grid")
    assert supports_batch_method(type("Extended", (parent,), {"plot": lambda *_: None})(), "predict_grid")
    assert not supports_batch_method(type("Modified", (parent,), {"fit": lambda *_: None})(), "predict_grid")


def test_object_without_tags_gets_the_defaults():
    tags = get_extended_tags(object())
    assert not tags.side_effect_free and not tags.input_tags.allow_nan


def test_every_builtin_estimator_is_side_effect_free():
    entries = [entry for entry in (CLASSIFIERS | BASES | STEPS | SELECTORS).values() if not entry.members]
    classes = [resolve_name(entry.path) for entry in entries if entry.path.startswith("foldrank.")]
    classes += [ColumnEncoder, OutlierClipper, Standardiser]
    assert [cls for cls in classes if not get_extended_tags(cls()).side_effect_free] == []
