import cloudpickle
import numpy as np
import pytest
from synthetic import make_blobs, prepare_entry

from foldrank.config import limits
from foldrank.resampling.splits import LazySequence


def test_lazy_sequence_is_indexed_like_a_list():
    items, expected = LazySequence(str, 4), list("0123")
    assert (list(items), items[-1], items[1::2], len(items)) == (expected, "3", ["1", "3"], 4)
    with pytest.raises(IndexError):
        items[4]


@pytest.mark.parametrize(("settings", "keys"), [({"folds": "loo"}, {}), ({}, {"leave_out": "site"})])
def test_leave_out_splits_are_stored_in_linear_space(settings, keys, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SPLIT_ENTRIES", 1000)
    make_blobs(300).assign(site=np.arange(300) // 2).to_csv(tmp_path / "d.csv", index=False)
    dataset, splits, _ = prepare_entry(tmp_path, settings, path="d.csv", target="kind", guards=False, **keys)
    payload = cloudpickle.dumps((dataset, splits))
    assert len(payload) < len(cloudpickle.dumps(dataset)) + 100 * 300
    restored = cloudpickle.loads(payload)[1]
    assert vars(restored).pop("summary") == restored.summary == splits.summary
