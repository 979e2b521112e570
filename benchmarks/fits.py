"""Time single operations on large inputs against other libraries. Times are CPU seconds on one thread.

    python benchmarks/fits.py [svm] [forest] [components] [scores] [chess]

scikit-learn-intelex is measured if it is installed.
"""

import logging
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
from cells import FeatureTable, iter_jobs
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler, scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import foldrank
from foldrank.classifiers.discriminant import QuadraticDiscriminant
from foldrank.classifiers.forest import RandomForest
from foldrank.classifiers.logistic import MultinomialLogistic
from foldrank.classifiers.svm import SupportVectorMachine
from foldrank.core.array_types import Floats, Ints
from foldrank.evaluation.cross_validation import evaluate_cells
from foldrank.preprocessing.decomposition import FunctionalPCA, PrincipalComponents

TEST_ROWS = 2000


def measure_seconds(workload: Callable[[], object]) -> float:
    with threadpool_limits(1):
        start = time.process_time()
        workload()
        return time.process_time() - start


def measure_min_seconds(workload: Callable[[], object]) -> float:
    return min(measure_seconds(workload) for _ in range(5))


def make_table(rows: int, classes: int = 2) -> tuple[Floats, Ints, Floats, Ints]:
    X, y = make_classification(rows + TEST_ROWS, 20, n_informative=10, n_classes=classes, flip_y=0.05, random_state=0)
    X = scale(X)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def make_intelex_models(module: str, name: str, **params: object) -> dict[str, BaseEstimator]:
    if find_spec("sklearnex") is None:
        return {}
    return {"intelex": getattr(import_module(f"sklearnex.{module}"), name)(**params, n_jobs=1)}


def compare_fit_times(
    title: str, builtin: BaseEstimator, others: dict[str, BaseEstimator], rows: int, classes: int = 2
) -> None:
    X, y, X_test, y_test = make_table(rows, classes)
    builtin.warm_up()
    fit_seconds = measure_seconds(partial(builtin.fit, X, y))
    accuracy = builtin.score(X_test, y_test)
    line = f"{title}, {rows:,} × 20, {classes} classes: {fit_seconds:.2f} s, accuracy {accuracy:.4f}"
    for name, model in others.items():
        seconds = measure_seconds(partial(model.fit, X, y))
        line += f"; {name} {seconds:.2f} s ({seconds / fit_seconds:.1f} ×), {model.score(X_test, y_test):.4f}"
    print(line, flush=True)


def measure_svm() -> None:
    for rows, C in (16_000, 1), (16_000, 16), (45_000, 1):
        others = {"libsvm": SVC(C=C, gamma=1 / 20)} | make_intelex_models("svm", "SVC", C=C, gamma=1 / 20)
        compare_fit_times(f"SVM, C = {C}", SupportVectorMachine(C), others, rows)


def measure_forest() -> None:
    for classes in 2, 5:
        others = make_intelex_models("ensemble", "RandomForestClassifier", n_estimators=500, random_state=0)
        compare_fit_times("Forest", RandomForest(random_state=0), others, 15_000, classes)


def measure_components() -> None:
    noise = np.random.default_rng(0).standard_normal((5000, 2000))
    for name, X in ("random walks", noise.cumsum(axis=1)), ("white noise", noise):
        models = {
            "fpca": FunctionalPCA(10),
            "pca": PrincipalComponents(10),
            "scikit-learn's exact PCA": PCA(10, svd_solver="covariance_eigh"),
        }
        times = (f"{key} {measure_min_seconds(partial(model.fit_transform, X)):.2f} s" for key, model in models.items())
        print(f"Ten components of 5,000 × 2,000 {name}: {', '.join(times)}", flush=True)


def measure_scores() -> None:
    """Compare the default classifiers' tuning time on score-based metrics with that on accuracy."""
    for rows, classes in (400, 3), (2000, 2), (2000, 8):
        X, y, *_ = make_table(rows, classes)
        tuning = {}
        for metric in "accuracy", "auc", "log_loss":
            cells = foldrank.compare(X, y, metric=metric, folds=5, cores=1).set_index("classifier")
            tuning[metric] = cells.eval("seconds - fit_seconds - predict_seconds")
        times = pd.DataFrame(tuning).eval("over_auc = auc / accuracy\nover_log_loss = log_loss / accuracy")
        print(f"Tuning on {rows:,} × 20, {classes} classes\n{times.round(2).to_string()}", flush=True)


def measure_chess() -> None:
    """Time 20 folds of chess-krvkp. QDA fails on it, so its time is the time to fail."""
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    reference_models = {
        "logistic": [LogisticRegression(alpha=0), LogisticRegression(alpha=0, tol=1e-6)],
        "qda": [QuadraticDiscriminantAnalysis(tol=1e-14)],
    }
    for name, models in reference_models.items():
        ((job, dataset, splits),) = iter_jobs(name, [FeatureTable("chess-krvkp")])
        X, folds = dataset.features.matrix, [(split.train, split.test) for split in splits.outer]

        def cross_validate(
            model: BaseEstimator, X: Floats, y: Ints = dataset.y, folds: list[tuple[Ints, Ints]] = folds
        ) -> None:
            with suppress(ValueError):
                cross_val_score(model, X, y, cv=folds, error_score="raise")

        builtin = MultinomialLogistic() if name == "logistic" else QuadraticDiscriminant()
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        workload = {f"{name}, encoding each fold": partial(evaluate_cells, job, dataset, splits)}
        for model in models:
            workload[f"{model}, encoding each fold"] = partial(
                cross_validate, make_pipeline(encoder, StandardScaler(), model), X
            )
        workload |= {
            f"{model}, precomputed features": partial(cross_validate, model, scale(X)) for model in (builtin, *models)
        }
        for title, call in workload.items():
            print(f"{title}: {1000 * measure_min_seconds(call):.1f} ms", flush=True)


if __name__ == "__main__":
    cases = measure_svm, measure_forest, measure_components, measure_scores, measure_chess
    by_name = {case.__name__.removeprefix("measure_"): case for case in cases}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
