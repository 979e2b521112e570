from types import SimpleNamespace

import pytest

from foldrank.config.study_spec import Settings
from foldrank.execution.supervisor import compute_memory_limit, compute_memory_request

INFO = SimpleNamespace(row_count=10_000, encoded_feature_count=1000)


@pytest.mark.parametrize(("memory", "limit"), [(None, 3), (0.5, 0.5), (40, 40)])
def test_cluster_memory_request_is_limit_plus_headroom(memory, limit):
    settings = Settings(memory=memory)
    request = compute_memory_request(settings, INFO)
    assert compute_memory_limit(settings, request) == limit
    assert request >= 1000 * limit + 700


def test_memory_limit_follows_lowered_request():
    assert compute_memory_limit(Settings(memory=40), 4000) == 3
