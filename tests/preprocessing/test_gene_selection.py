"""Selection inside the folds, on the bundled gene expression data."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from study_helpers import evaluate_cell

from foldrank.core.package_data import BUNDLED_DIRECTORY
from foldrank.preprocessing.selection import MutualInformation

pytestmark = pytest.mark.slow


def load_bundled(name):
    table = pd.read_csv(BUNDLED_DIRECTORY / f"{name}.csv")
    return table.drop(columns="class").to_numpy(), table["class"].to_numpy()


def predict_out_of_fold(X, y, selector):
    """Return the true and the predicted classes, with 20 genes selected within each fold."""
    steps = [{"select": selector, "k": 20}]
    classifier = {"name": selector, "estimator": "slda", "params": {"shrinkage": 0.5}, "steps": steps}
    frame = pd.DataFrame(X).add_prefix("gene").join(pd.Series(y, name="kind"))
    cell, dataset, splits = evaluate_cell(frame, classifier)
    rows = np.concatenate([splits.outer[fold.split].test for fold in cell.folds])
    return dataset.y[rows], np.concatenate([fold.predictions.labels for fold in cell.folds])


def test_nested_selection_scores_at_chance_on_shuffled_labels():
    X, y = load_bundled("golub")
    nested, leaky = [], []
    for seed in range(3):
        shuffled = np.random.default_rng(seed).permutation(y)
        preselected = MutualInformation(20).fit_transform(X, shuffled)
        for accuracies, features in ((nested, X), (leaky, preselected)):
            accuracies.append(balanced_accuracy_score(*predict_out_of_fold(features, shuffled, "mi")))
    # Under chance, the mean of three shuffles of 27 and 11 rows has a standard deviation of about 0.05.
    assert abs(np.mean(nested) - 0.5) < 0.12
    assert np.mean(leaky) > 0.7


@pytest.mark.parametrize("selector", ["mrmr", "jmi"])
def test_twenty_genes_separate_khan_classes(selector):
    assert np.equal(*predict_out_of_fold(*load_bundled("khan"), selector)).mean() >= 0.95
