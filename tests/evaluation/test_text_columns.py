"""A pipeline that selects a column of free text gets the original texts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from study_helpers import compute_accuracy, plan_classifier

from foldrank.analyses.base import CrossValidation
from foldrank.analyses.importance import compute_importance
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.datasets.new_rows import convert_new_rows
from foldrank.evaluation.pipeline import to_pipeline
from foldrank.evaluation.tuning import ModelSearch, Tuner
from foldrank.io.arrays import to_raw_table
from foldrank.planning.plan import AnalysisJob

PIPELINE = make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), LogisticRegression())
KEYS = {"target": "kind", "keep": ["text"]}
SPEC = DatasetSpec(name="data", path="data", **KEYS)


def make_messages(row_count, seed=0):
    words = np.random.default_rng(seed).choice(
        ["red", "blue", "warm", "cold", "tall", "short", "fast", "slow"], (row_count, 7)
    )
    texts = [" ".join([*row, ["lunch", "offer"][index % 2]]) for index, row in enumerate(words)]
    return pd.DataFrame({"text": texts, "kind": ["ham", "spam"] * (row_count // 2)})


@pytest.mark.parametrize("row_count", [60, 400])
def test_folds_and_new_rows_get_the_original_texts(row_count):
    frame, new = make_messages(row_count), make_messages(20, seed=1)
    assert compute_accuracy(frame, {"name": "words"}, instance=PIPELINE, **KEYS) == 1

    jobs, dataset, splits = plan_classifier(frame, {"name": "words"}, None, PIPELINE, **KEYS)
    model = ModelSearch(jobs, dataset, for_new_data=True).fit(np.arange(row_count), splits.refit_inner, 0)
    expected = clone(PIPELINE).fit(frame, frame["kind"]).predict_proba(new)
    new_rows = convert_new_rows(dataset.features, to_raw_table(new), SPEC)
    assert new_rows.warnings == []
    np.testing.assert_allclose(model.predict(new_rows.matrix, texts=new_rows.texts).scores, expected)

    exported = pickle.loads(pickle.dumps(to_pipeline(model, SPEC, np.array(dataset.labels))))
    np.testing.assert_allclose(exported.predict_proba(new), expected)
    np.testing.assert_allclose(clone(exported).fit(frame, frame["kind"]).predict_proba(new), expected)


def test_importance_shuffles_the_original_texts():
    jobs, dataset, splits = plan_classifier(make_messages(400), {"name": "words"}, None, PIPELINE, **KEYS)
    job = AnalysisJob("importance", jobs, "accuracy")
    (row,) = compute_importance(CrossValidation(job, dataset, splits, SPEC, Settings(), lambda _: None))
    assert row["importance"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("classifier", ["lda", "gradient-boosting", "sklearn.ensemble.HistGradientBoostingClassifier"])
def test_other_classifiers_get_merged_categories(classifier):
    (job,), dataset, _ = plan_classifier(make_messages(400), classifier, **KEYS)
    assert len(Tuner(job, dataset).dataset.features.levels["text"]) == 100
