"""Threshold selection, and the refit of a tuned model."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from study_helpers import evaluate_cell, plan_classifier
from synthetic import make_blobs, make_waves

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.evaluation.pipeline import to_pipeline
from foldrank.evaluation.tuning import ModelSearch

LDA = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"


@pytest.mark.parametrize("positive", ["a", "b"])
@pytest.mark.parametrize("threshold", [0.2, {"sensitivity": 0.9}, {"specificity": 0.9}, "youden"])
def test_threshold_is_optimal_on_the_tuning_splits_and_is_applied(threshold, positive):
    entry = {"estimator": LDA, "standardise": False}
    cell, dataset, splits = evaluate_cell(
        make_blobs(120, 2, separation=0.8), entry, threshold=threshold, positive=positive
    )
    X, y, positive_index = dataset.features.matrix, dataset.y, "ab".index(positive)
    for fold, inner in zip(cell.folds, splits.inner, strict=True):
        models = [LinearDiscriminantAnalysis().fit(X[split.train], y[split.train]) for split in inner]
        scores = np.concatenate(
            [m.predict_proba(X[s.test])[:, positive_index] for m, s in zip(models, inner, strict=True)]
        )
        is_positive = np.concatenate([y[split.test] for split in inner]) == positive_index
        rates = {
            value: (np.mean(scores[is_positive] >= value), np.mean(scores[~is_positive] < value)) for value in scores
        }
        match threshold:
            case {"sensitivity": target}:
                assert fold.threshold == max(
                    value for value, (sensitivity, _) in rates.items() if sensitivity >= target
                )
            case {"specificity": target}:
                assert fold.threshold == min(
                    value for value, (_, specificity) in rates.items() if specificity >= target
                )
            case "youden":
                assert sum(rates[fold.threshold]) == pytest.approx(max(map(sum, rates.values())))
            case _:
                assert fold.threshold == threshold
        predictions = fold.predictions
        np.testing.assert_array_equal(
            predictions.labels == positive_index, predictions.scores[:, positive_index] >= fold.threshold
        )


def test_fixed_threshold_is_not_applied_to_decision_values():
    assert evaluate_cell(make_blobs(), "svm", threshold=0.2)[0].folds[0].threshold is None


def test_test_fold_refitted_model_and_exported_pipeline_agree():
    frame, keys = make_waves(60), {"curves": {"bases": {"fpca": [3]}}, "threshold": "youden"}
    jobs, dataset, splits = plan_classifier(frame, "knn", **keys)
    fold, split = evaluate_cells(jobs[0], dataset, splits)[0].folds[1], splits.outer[1]
    model = ModelSearch(jobs, dataset).fit(split.train, splits.inner[1], 1)
    predictions = model.predict(dataset.features.matrix[split.test])
    np.testing.assert_array_equal(predictions.labels, fold.predictions.labels)
    np.testing.assert_array_equal(predictions.scores, fold.predictions.scores)
    pipeline = to_pipeline(model, DatasetSpec(name="data", path="data", **keys), np.arange(2))
    np.testing.assert_array_equal(pipeline.predict(frame.iloc[split.test]), fold.predictions.labels)
    np.testing.assert_array_equal(pipeline.predict_proba(frame.iloc[split.test]), fold.predictions.scores)
