"""Errors in the entries of `classifiers`."""

import pytest
from diagnostics import raises_error
from study_helpers import plan_classifier
from synthetic import make_blobs


@pytest.mark.parametrize(
    ("entry", "code", "values", "key"),
    [
        ({"name": "ldaa"}, "unknown-classifier", ["ldaa"], ""),
        ({"name": "lda", "steps": ["pcaa"]}, "unknown-step", ["pcaa"], ""),
        ({"name": "lda", "steps": [{"select": "pca"}]}, "unknown-selector", ["pca"], ""),
        ({"name": "lda", "members": ["knn", "svm"]}, "not-an-ensemble", ["lda"], ".members"),
        ({"name": "lda", "input": "frame"}, "unsupported-input", ["lda", "frame"], ".input"),
        ({"name": "stacking", "members": ["stacking", "lda"]}, "circular-members", ["stacking"], ".members"),
        ({"name": "stacking", "members": ["knn-l2", "lda"]}, "member-needs-curves", ["knn-l2"], ".members"),
        ({"name": "lda", "steps": ["pca", "snv"]}, "invalid-step-order", [], ".steps"),
        ({"name": "lda", "steps": [{"one_of": ["pca", "snv"]}]}, "mixed-one-of", [], ".steps"),
        ({"name": "lda", "steps": [{"step": "pca", "components": []}]}, "empty-grid", ["components"], ".steps"),
        ({"name": "lda", "steps": [{"step": "pca", "components": [0, 2]}]}, "invalid-size", [0, 2], ".steps"),
    ],
)
def test_invalid_entry_is_reported_at_its_key(entry, code, values, key):
    with raises_error(code, *values, key=f"classifiers[0]{key}"):
        plan_classifier(make_blobs(), entry)
