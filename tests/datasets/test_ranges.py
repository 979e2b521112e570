import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic
from synthetic import make_blobs, make_dataset, make_waves

import foldrank
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.datasets.new_rows import convert_new_rows
from foldrank.io.table import convert_frame


def make_customers(seed, rows=200):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "joined": pd.Timestamp("2019-01-01")
            + pd.to_timedelta(np.r_[0, 1825, rng.integers(1825, size=rows - 2)], "D"),
            "age": np.r_[18, 80, rng.integers(18, 80, rows - 2)],
            "income": rng.lognormal(10, 1, rows),
            "claims": rng.poisson(0.05, rows),
            "constant": float(seed),
            "region": rng.choice(["north", "south"], rows),
            "kind": rng.choice(["a", "b"], rows),
        }
    )


def list_warnings(training, new, **keys):
    features = make_dataset(training, guards=False, **keys).features.take_rows(np.arange(0))
    return convert_new_rows(features, convert_frame(new), DatasetSpec(path="data", **keys)).warnings


@pytest.mark.parametrize("seed", range(1, 11))
def test_ordinary_new_rows_give_no_warning(seed):
    new = make_customers(-seed % 100)
    new["joined"] += pd.Timedelta(days=365)
    new.loc[0, "age"] = np.nan
    assert list_warnings(make_customers(seed), new) == []
    assert list_warnings(make_waves(seed=seed), make_waves(seed=seed + 100), curves={}) == []


def test_warning_names_the_column_and_its_range():
    new = make_customers(1)[:3].assign(joined=pd.Timestamp("2027-06-01"), age=[40, -99, 999])
    dates, ages = list_warnings(make_customers(0), new)
    assert_diagnostic([dates], "outside-training-range", "joined", "2019-01-01", "2023-12-31", "2027-06-01")
    assert_diagnostic([ages], "outside-training-range", "age", "2 rows have", "18", "80", "-99")


def test_wide_table_tolerates_isolated_values_and_limits_its_warnings():
    training, new = make_blobs(features=1000), make_blobs(features=1000, seed=1)
    new.loc[0, "f7"] = 1000
    assert list_warnings(training, new) == []
    assert_diagnostic(list_warnings(training, new.assign(f7=1000)), "outside-training-range", "f7")
    assert len(list_warnings(training, new.drop(columns="kind")[:1] * 1000)) == 6


def test_curves_in_another_unit_give_a_warning():
    warnings = list_warnings(make_waves(), make_waves().drop(columns="kind") * 100, curves={})
    assert warnings == [assert_diagnostic(warnings, "outside-training-range", "value", "40 rows have")]


@pytest.mark.slow
def test_fitted_model_warns():
    X = make_blobs()
    y = X.pop("kind")
    model = foldrank.tune(X, y, "lda")
    with pytest.warns(UserWarning, match="'fb'"):
        model.predict(X.assign(fb=1e4))
