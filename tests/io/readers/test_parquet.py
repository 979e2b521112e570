import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from synthetic import make_blobs, make_dataset

from foldrank.io.readers import read_table


@pytest.mark.parametrize(("start", "dtype"), [(2**62, pa.int64()), (-(2**62), pa.int64()), (2**63 + 1, pa.uint64())])
@pytest.mark.parametrize("has_null", [False, True])
def test_large_integers_are_exact(start, dtype, has_null, tmp_path):
    ids = [start, start + 1, None if has_null else start + 2]
    pq.write_table(pa.table({"id": pa.array(ids, dtype), "small": [1, None, 3]}), tmp_path / "d.parquet")
    table = read_table(tmp_path / "d.parquet")
    assert list(table.columns["id"]) == ["" if value is None else str(value) for value in ids]
    np.testing.assert_array_equal(table.columns["small"], [1, np.nan, 3])


@pytest.mark.parametrize("name", ["d.parquet", "d.csv"])
def test_large_integer_ids_are_distinct_groups_and_categories(name, tmp_path):
    frame = make_blobs().assign(account=2**62 + np.arange(60) // 3, site=2**62 + np.arange(60) % 3)
    (pd.DataFrame.to_csv if name == "d.csv" else pd.DataFrame.to_parquet)(frame, tmp_path / name, index=False)
    dataset = make_dataset(tmp_path / name, target="kind", group="account")
    assert len(np.unique(dataset.groups)) == 20
    assert dataset.features.levels == {"site": [str(2**62 + offset) for offset in range(3)]}
