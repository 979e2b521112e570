"""Measure other Python libraries. As in R, features are computed once from all rows, outside the timing."""

import importlib
import time
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from cells import FeatureTable, iter_jobs
from sklearn import clone, config_context
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from foldrank.core.array_types import Floats, Ints
from foldrank.core.registry import Grid
from foldrank.evaluation.tuning import Tuner

type IndexPairs = list[tuple[Ints, Ints]]
type Procedure = Callable[[str, Grid, Floats, Ints, IndexPairs, IndexPairs], float]

_ESTIMATORS = {
    "lda": LinearDiscriminantAnalysis(),
    "qda": QuadraticDiscriminantAnalysis(tol=1e-14),
    "logistic": LogisticRegression(alpha=0),
    "knn": KNeighborsClassifier(),
    # Per-row updates are far too slow in scikit-learn, so it uses its default minibatch solver.
    "mlp": MLPClassifier(activation="logistic", max_iter=100, learning_rate_init=0.01, random_state=1),
    "svm": SVC(),
    "rf": RandomForestClassifier(500, random_state=1),
}
_PARAMETERS = {"k": "n_neighbors", "size": "hidden_layer_sizes", "sigma": "gamma", "mtry": "max_features"}


def measure_cells(
    procedure: Procedure, classifier: str, tables: Sequence[FeatureTable]
) -> Iterator[tuple[FeatureTable, float, float]]:
    """Yield the CPU seconds and accuracy of `classifier` on each of `tables`, tuned and tested by `procedure`."""
    warnings.simplefilter("ignore")
    if procedure is run_intelex_forest:
        importlib.import_module("sklearnex.ensemble")  # excluded from the timing
    for job, dataset, splits in iter_jobs(classifier, tables):
        preprocessor, all_rows = Tuner(job, dataset).preprocessor, np.arange(len(dataset.y))
        tuning, test = ([(split.train, split.test) for split in part] for part in (splits.inner[0], splits.outer))
        for size in job.sizes:
            ((_, features),) = preprocessor.transform_variants(preprocessor.list_variants(size), all_rows, None, 0)
            grid = dict(job.pipeline.estimator.grid)
            if "mtry" in grid:
                grid["mtry"] = [mtry for mtry in grid["mtry"] if mtry <= features.train.shape[1]]
            start = time.process_time()
            try:
                accuracy = 100 * procedure(classifier, grid, features.train, dataset.y, tuning, test)
            except np.linalg.LinAlgError:
                accuracy = np.nan
            yield FeatureTable(job.dataset, job.representation, size or 0), time.process_time() - start, accuracy


def run_grid_search(classifier: str, grid: Grid, X: Floats, y: Ints, tuning: IndexPairs, test: IndexPairs) -> float:
    return _search_and_test(_ESTIMATORS[classifier], grid, X, y, tuning, test)


def run_intelex_forest(classifier: str, grid: Grid, X: Floats, y: Ints, tuning: IndexPairs, test: IndexPairs) -> float:
    from sklearnex import ensemble

    forest = ensemble.RandomForestClassifier(500, n_jobs=1, random_state=1)
    return _search_and_test(forest, grid, X, y, tuning, test)


def _search_and_test(
    model: BaseEstimator, grid: Grid, X: Floats, y: Ints, tuning: IndexPairs, test: IndexPairs
) -> float:
    if grid:
        renamed = {_PARAMETERS.get(name, name): values for name, values in grid.items()}
        search = GridSearchCV(model, renamed, cv=tuning, refit=False, error_score="raise").fit(X, y)
        model = clone(model).set_params(**search.best_params_)
    return cross_val_score(model, X, y, cv=test, error_score="raise").mean()


def run_precomputed_svm(classifier: str, grid: Grid, X: Floats, y: Ints, tuning: IndexPairs, test: IndexPairs) -> float:
    """Run libsvm with distances computed once, one Gram matrix per sigma, and input validation disabled."""
    squares = euclidean_distances(X, squared=True)

    def compute_accuracies(sigma: float, costs: Sequence[float], splits: IndexPairs) -> Floats:
        gram, scores = np.exp(-sigma * squares), []
        for train, test_rows in splits:
            train_gram, test_gram = gram[np.ix_(train, train)], gram[np.ix_(test_rows, train)]
            models = (SVC(C=cost, kernel="precomputed").fit(train_gram, y[train]) for cost in costs)
            scores.append([np.mean(model.predict(test_gram) == y[test_rows]) for model in models])
        return np.mean(scores, axis=0)

    with config_context(assume_finite=True, skip_parameter_validation=True):
        scores = np.array([compute_accuracies(sigma, grid["C"], tuning) for sigma in grid["sigma"]])
        sigma, cost = np.unravel_index(scores.argmax(), scores.shape)
        return compute_accuracies(grid["sigma"][sigma], [grid["C"][cost]], test)[0]


PROCEDURES = {"sklearn": run_grid_search, "intelex": run_intelex_forest, "libsvm": run_precomputed_svm}
