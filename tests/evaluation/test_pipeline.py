"""The interface of a tuned model."""

import numpy as np
import pandas as pd
import pytest
from study_helpers import plan_classifier
from synthetic import make_blobs, make_dataset, make_waves

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.datasets.target import restore_labels
from foldrank.evaluation.ensemble import create_search
from foldrank.evaluation.pipeline import to_pipeline

TABLE = make_blobs(60, 2).assign(colour=np.random.default_rng(0).choice([*"xyz"], 60))
ENCODED = ["fa", "fb", "colour = x", "colour = y", "colour = z"]


def fit_pipeline(frame, classifier, **keys):
    jobs, dataset, splits = plan_classifier(frame, classifier, target="kind", **keys)
    model = create_search(jobs, dataset, for_new_data=True).fit(np.arange(len(frame)), splits.refit_inner, 0)
    return to_pipeline(model, DatasetSpec(name="data", path="data", **keys), restore_labels(dataset))


def test_a_list_of_dicts_is_predicted_like_a_frame():
    model, new = fit_pipeline(TABLE, "slda"), TABLE.head(3).assign(fa=[0.5, np.nan, 2])
    records = [
        {"colour": row.colour, "fb": row.fb, "fa": None if np.isnan(row.fa) else row.fa} for row in new.itertuples()
    ]
    np.testing.assert_array_equal(model.predict_proba(records), model.predict_proba(new))
    np.testing.assert_allclose(model.predict_proba(records[1:2]), model.predict_proba(new)[1:2])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], ENCODED),
        ([{"step": "pca", "components": 2}], ["pca 1", "pca 2"]),
        ([{"step": "sklearn.feature_selection.SelectKBest", "k": 2}], ["fa", "fb"]),
        ([{"one_of": [{"step": "pca", "components": 2}]}], ["one_of 1", "one_of 2"]),
    ],
)
def test_feature_names_match_the_transformed_table(steps, expected):
    model = fit_pipeline(TABLE, {"name": "slda", "steps": steps})
    assert list(model.get_feature_names_out()) == list(model[:-1].get_feature_names_out()) == expected
    assert model.transform(TABLE).shape[1] == len(expected)


def test_selected_features_keep_their_names():
    model = fit_pipeline(TABLE, {"name": "slda", "standardise": False, "steps": [{"select": "mi", "k": 2}]})
    np.testing.assert_array_equal(model.transform(TABLE), TABLE[model.get_feature_names_out()])


def test_basis_coefficients_are_numbered_and_covariates_named():
    frame = make_waves().assign(age=np.random.default_rng(0).normal(size=40))
    model = fit_pipeline(frame, "slda", curves={"bases": {"fpca": [2]}, "covariates": ["age"]})
    assert list(model.get_feature_names_out()) == ["fpca 1", "fpca 2", "age"]


@pytest.mark.parametrize("labels", [[0, 1], [-1.5, 2.0], [False, True], ["0", "1"], ["a", "b"]])
def test_labels_keep_their_type(labels):
    restored = restore_labels(make_dataset(make_blobs().assign(kind=pd.Series(labels * 30))))
    assert [(type(label), label) for label in restored.tolist()] == [(type(label), label) for label in labels]


@pytest.mark.parametrize(("texts", "expected"), [(["0", "1"], [0, 1]), (["01", "02"], ["01", "02"])])
def test_labels_of_a_text_file_are_numbers_unless_that_changes_them(tmp_path, texts, expected):
    make_blobs().assign(kind=texts * 30).to_csv(tmp_path / "data.csv", index=False)
    assert restore_labels(make_dataset(tmp_path / "data.csv")).tolist() == expected
