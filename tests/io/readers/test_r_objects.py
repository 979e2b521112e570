import warnings

import numpy as np
import rdata
from diagnostics import raises_error
from reader_helpers import FRAME, assert_equals_frame
from synthetic import make_dataset


def test_parquet_and_r_files(tmp_path):
    FRAME.to_parquet(tmp_path / "d.parquet")
    factors = FRAME.astype({"colour": "category", "kind": "category"})
    with warnings.catch_warnings(action="ignore"):
        rdata.write_rds(tmp_path / "d.rds", factors)
        rdata.write_rda(tmp_path / "d.rda", {"d": factors})
        rdata.write_rda(tmp_path / "two.RData", {"d": factors, "other": np.arange(3.0)})
    for name in ("d.parquet", "d.rds", "d.rda"):
        assert_equals_frame(make_dataset(tmp_path / name))
    assert_equals_frame(make_dataset(tmp_path / "two.RData", object="d"))
    with raises_error("ambiguous-object", "d", "other", key="object"):
        make_dataset(tmp_path / "two.RData")
