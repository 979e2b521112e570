"""The thesis protocol on R's splits, imputation and scaling, against the accuracies that R got."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from foldrank.config.loading import load_study
from foldrank.datasets.dataset import Features
from foldrank.datasets.loading import load_table
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.io.sources.locations import list_input_files
from foldrank.planning.jobs import PreparedDataset, plan_jobs
from foldrank.planning.pipelines import resolve_pipelines
from foldrank.planning.preparation import prepare_dataset
from foldrank.resampling.splits import Split, Splits

ROOT = Path(__file__).parents[2]
R_RESULTS = pd.read_csv(ROOT / "tests/reference/r_results.csv").query("representation == 'raw'")
STUDY = load_study(ROOT / "config/config.yaml", ROOT)
LARGE, SMALL = ["abalone", "car", "chess-krvkp", "yeast"], ["breast-cancer", "heart-cleveland", "wine", "zoo"]

CELLS = [(name, classifier) for name in LARGE + SMALL for classifier in ("lda", "qda", "logistic", "knn")]
CELLS += [(name, classifier) for name in ["car", *SMALL] for classifier in ("mlp", "svm", "rf")]


@cache
def prepare_like_r(name):
    spec = STUDY.datasets[name]
    dataset, _, info = prepare_dataset(*load_table(list_input_files(spec, ROOT), spec), STUDY.settings)
    features = dataset.features
    # R numbers categories from 1, imputes 0, and scales all rows at once.
    X = np.nan_to_num(features.matrix + [column in features.levels for column in features.columns])
    dataset = replace(dataset, features=Features(pd.DataFrame(zscore(X, ddof=1), columns=features.columns)))
    r_splits = pd.read_csv(ROOT / f"tests/reference/r_splits/{name}.csv")
    outer = [Split.from_masks(r_splits["fold"] != fold, r_splits["fold"] == fold) for fold in range(1, 21)]
    inner = [Split.from_masks(half, ~half) for half in r_splits.filter(like="tune").to_numpy().T == 1]
    return PreparedDataset(spec, info), dataset, Splits(outer, [inner], tuned_once=True)


def compute_thesis_accuracy(name, classifier):
    data, dataset, splits = prepare_like_r(name)
    pipeline = replace(resolve_pipelines(STUDY)[classifier], standardise=False)
    (job,) = plan_jobs(data, pipeline, STUDY.settings, "accuracy")
    (cell,) = evaluate_cells(job, dataset, splits)
    if cell.failure:
        raise ValueError(cell.failure.reason)
    is_correct = [fold.predictions.labels == dataset.y[splits.outer[fold.split].test] for fold in cell.folds]
    return 100 * np.mean([item.mean() for item in is_correct])


@pytest.mark.slow
@pytest.mark.parametrize("name, classifier", CELLS)
def test_accuracy_is_close_to_r(name, classifier):
    expected = R_RESULTS.set_index(["dataset", "classifier"]).accuracy[name, classifier]
    if not np.isnan(expected):
        # The other four depend on ties, the solver or the seed, which matter more on a small table.
        tolerance = 1 if classifier in ("lda", "qda", "svm") or name in LARGE else 3
        assert compute_thesis_accuracy(name, classifier) == pytest.approx(expected, abs=tolerance)
    elif classifier == "qda":
        with pytest.raises(ValueError, match="rqda"):
            compute_thesis_accuracy(name, classifier)
    else:
        # MASS rejects a column that is constant within classes, where ours drops it.
        assert compute_thesis_accuracy(name, classifier) > 90
