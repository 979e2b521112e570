"""Registry of the built-in classifiers, with their default grids and search spaces."""

import math
from functools import partial

from foldrank.core.registry import Grid, Range, RegistryEntry, SearchSpace, ShapeDependent

_PACKAGE = "foldrank.classifiers"
_LogRange = partial(Range, log=True)
_LogIntRange = partial(Range, log=True, integer=True)


def _make_sigma_grid(row_count: int, feature_count: int) -> list[float]:
    # Squared distances between standardised rows average twice the number of features.
    return [float(f"{factor / feature_count:.3g}") for factor in (1 / 64, 1 / 16, 1 / 4, 1, 4)]


def _make_mtry_grid(row_count: int, feature_count: int) -> list[int]:
    root = math.sqrt(feature_count)
    return sorted({min(feature_count, max(1, round(factor * root))) for factor in (0.5, 1, 2)})


def _make_k_grid(row_count: int, feature_count: int) -> list[int]:
    return [k for k in (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101) if k <= max(1, row_count // 3)]


def _make_small_k_grid(row_count: int, feature_count: int) -> list[int]:
    return _make_k_grid(row_count, feature_count)[:4]


def _make_hidden_size_grid(row_count: int, feature_count: int) -> list[int]:
    return [8, 16, 32] if feature_count <= 32 else [16, 32, 64]


def _make_component_grid(row_count: int, feature_count: int) -> list[int]:
    max_components = max(1, min(feature_count, row_count - 1))
    return sorted({min(count, max_components) for count in (1, 2, 3, 5, 8, 12, 20, 30)})


def _make_sigma_range(row_count: int, feature_count: int) -> Range:
    return _LogRange(1 / (256 * feature_count), 8 / feature_count)


def _make_mtry_range(row_count: int, feature_count: int) -> Range:
    root = math.sqrt(feature_count)
    return _LogIntRange(max(1, round(root / 4)), min(feature_count, round(8 * root)))


def _make_k_range(row_count: int, feature_count: int) -> Range:
    return _LogIntRange(1, _make_k_grid(row_count, feature_count)[-1])


def _make_component_range(row_count: int, feature_count: int) -> Range:
    return Range(1, _make_component_grid(row_count, feature_count)[-1], integer=True)


_NEIGHBOUR_GRID: Grid = {"k": ShapeDependent("1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101, at most n/3", _make_k_grid)}
_NEIGHBOUR_SPACE: SearchSpace = {
    "k": ShapeDependent("1 to min(101, n/3) (log scale)", _make_k_range),
    "weights": ["uniform", "distance"],
}
_FOREST_SPACE: SearchSpace = {"mtry": ShapeDependent("√p/4 to min(8√p, p) (log scale)", _make_mtry_range)}
_SHRINKAGES = [0.001, 0.01, 0.1, 0.3, 0.6, 0.9]
# Grids of C are descending because ties go to the first candidate. The smallest C can score perfectly on
# exactly balanced tuning splits, and still predict a single class on slightly imbalanced training rows.
_C_GRID = [100, 10, 1, 0.1, 0.01]
_MEMBERS = ("ridge-logistic", "slda", "knn", "rf")


def _make_knn_entry(summary: str, **params: object) -> RegistryEntry:
    search = {name: values for name, values in _NEIGHBOUR_SPACE.items() if name not in params}
    return RegistryEntry(f"{_PACKAGE}.neighbours.NearestNeighbours", summary, params, _NEIGHBOUR_GRID, search)


def _make_curve_knn_entry(metric: str, distance: str) -> RegistryEntry:
    path, summary = f"{_PACKAGE}.neighbours.curves.CurveNeighbours", f"k nearest curves, {distance} distance"
    return RegistryEntry(path, summary, {"metric": metric}, _NEIGHBOUR_GRID, _NEIGHBOUR_SPACE, on_curves=True)


def _make_depth_entry(depth: str, summary: str) -> RegistryEntry:
    return RegistryEntry(f"{_PACKAGE}.depth.MaximumDepth", f"Maximum {summary} depth", {"depth": depth}, on_curves=True)


def _make_rocket_entry(name: str, features: str, *, shares_folds: bool = False) -> RegistryEntry:
    summary = f"Ridge regression on {features}"
    return RegistryEntry(f"{_PACKAGE}.rocket.{name}", summary, on_curves=True, shares_folds=shares_folds)


def _make_svm_entry(summary: str, params: dict[str, object], grid: Grid, search: SearchSpace) -> RegistryEntry:
    return RegistryEntry(
        f"{_PACKAGE}.svm.kernel_svm.KernelSVM", f"Support vector machine, {summary}", params, grid, search
    )


def _make_booster_entry(name: str, **search: Range | list[bool]) -> RegistryEntry:
    """Create a booster's entry. The search spaces follow TabArena (Erickson et al., 2025)."""
    package, space = name.lower(), {"learning_rate": _LogRange(0.005, 0.1), **search}
    path, summary = f"{_PACKAGE}.boosters.{package}.{name}", f"{name}, stopped early"
    return RegistryEntry(path, summary, search=space, input="frame", required_package=package)


CLASSIFIERS: dict[str, RegistryEntry] = {
    # The thesis' seven
    "lda": RegistryEntry(f"{_PACKAGE}.discriminant.LinearDiscriminant", "Linear discriminant analysis"),
    "qda": RegistryEntry(
        f"{_PACKAGE}.discriminant.QuadraticDiscriminant", "Quadratic discriminant analysis", full_rank=True
    ),
    "logistic": RegistryEntry(f"{_PACKAGE}.logistic.MultinomialLogistic", "Logistic regression without a penalty"),
    "knn": _make_knn_entry("k nearest neighbours, Euclidean"),
    "mlp": RegistryEntry(
        f"{_PACKAGE}.mlp.MultilayerPerceptron",
        "Perceptron with one hidden layer",
        grid={"size": ShapeDependent("8, 16, 32, doubled if p > 32", _make_hidden_size_grid)},
        search={"size": _LogIntRange(4, 128), "rate": _LogRange(0.01, 0.5), "epochs": [25, 50, 100, 200]},
    ),
    "svm": RegistryEntry(
        f"{_PACKAGE}.svm.SupportVectorMachine",
        "Support vector machine, Gaussian kernel",
        grid={
            "sigma": ShapeDependent("1/(64p), 1/(16p), 1/(4p), 1/p, 4/p", _make_sigma_grid),
            "C": [64, 16, 4, 1, 0.25],
        },
        search={"sigma": ShapeDependent("1/(256p) to 8/p (log scale)", _make_sigma_range), "C": _LogRange(0.1, 256)},
    ),
    "rf": RegistryEntry(
        f"{_PACKAGE}.trees.random_forest.RandomForest",
        "Random forest of 500 trees",
        grid={"mtry": ShapeDependent("√p/2, √p, 2√p", _make_mtry_grid)},
        search=_FOREST_SPACE,
    ),
    # Linear and Gaussian models
    "majority": RegistryEntry("sklearn.dummy.DummyClassifier", "Always the largest class", {"strategy": "prior"}),
    "slda": RegistryEntry(
        f"{_PACKAGE}.discriminant.RegularisedDiscriminant",
        "Linear discriminant analysis with shrinkage",
        {"pooling": 1},
        {"shrinkage": _SHRINKAGES},
        {"shrinkage": _LogRange(0.0001, 1)},
    ),
    "rqda": RegistryEntry(
        f"{_PACKAGE}.discriminant.RegularisedDiscriminant",
        "Regularised quadratic discriminant analysis",
        grid={"pooling": [0, 0.5, 0.9], "shrinkage": _SHRINKAGES},
        search={"pooling": Range(0, 1), "shrinkage": _LogRange(0.0001, 1)},
    ),
    "plsda": RegistryEntry(
        f"{_PACKAGE}.pls.PLSDiscriminant",
        "Partial least squares discriminant analysis",
        grid={"components": ShapeDependent("1, 2, 3, 5, 8, 12, 20, 30, at most min(p, n − 1)", _make_component_grid)},
        search={"components": ShapeDependent("1 to min(30, p, n − 1)", _make_component_range)},
    ),
    "ridge-logistic": RegistryEntry(
        f"{_PACKAGE}.penalised_logistic.RidgeLogistic",
        "Logistic regression with an L2 penalty (maximum entropy)",
        {"max_iter": 1000},
        {"C": _C_GRID},
        {"C": _LogRange(0.001, 1000)},
    ),
    "lasso-logistic": RegistryEntry(
        f"{_PACKAGE}.penalised_logistic.LassoLogistic",
        "Logistic regression with an L1 penalty",
        grid={"C": _C_GRID[:-1]},
        search={"C": _LogRange(0.01, 100)},
    ),
    "gd-logistic": RegistryEntry(
        f"{_PACKAGE}.logistic.GradientDescentLogistic", "Logistic regression by gradient descent"
    ),
    "min-error-line": RegistryEntry(
        f"{_PACKAGE}.minimum_error_line.MinimumErrorLine",
        "Line with the fewest errors, for two features and classes",
        feature_count=2,
        class_count=2,
    ),
    "gaussian-nb": RegistryEntry(
        "sklearn.naive_bayes.GaussianNB",
        "Gaussian naive Bayes",
        grid={"var_smoothing": [1e-9, 1e-3, 0.1]},
        search={"var_smoothing": _LogRange(1e-9, 1)},
    ),
    "categorical-nb": RegistryEntry(
        f"{_PACKAGE}.naive_bayes.CategoricalNaiveBayes",
        "Naive Bayes on categories or bins",
        grid={"bins": [4, 10]},
        search={"bins": _LogIntRange(2, 32), "alpha": _LogRange(0.01, 10)},
    ),
    # Neighbours and kernels
    "knn-manhattan": _make_knn_entry("k nearest neighbours, Manhattan", metric="manhattan"),
    "knn-minkowski": _make_knn_entry("k nearest neighbours, Minkowski with p = 3", metric="minkowski", p=3),
    "knn-mahalanobis": _make_knn_entry("k nearest neighbours, Mahalanobis", metric="mahalanobis"),
    "knn-weighted": _make_knn_entry("k nearest neighbours, weighted by inverse distance", weights="distance"),
    "svm-linear": RegistryEntry(
        f"{_PACKAGE}.svm.linear.LinearSVM",
        "Support vector machine, linear",
        grid={"C": _C_GRID[1:]},
        search={"C": _LogRange(0.001, 100)},
    ),
    "svm-polynomial": _make_svm_entry(
        "polynomial kernel",
        {"kernel": "polynomial", "offset": 1},
        {"degree": [2, 3], "C": [10, 1, 0.1]},
        {"degree": [2, 3, 4], "scale": _LogRange(0.1, 2), "C": _LogRange(0.01, 30)},
    ),
    "svm-sigmoid": _make_svm_entry(
        "sigmoid kernel",
        {"kernel": "sigmoid", "offset": -1},
        {"scale": [0.1, 0.5], "C": [10, 1]},
        {"scale": _LogRange(0.01, 1), "C": _LogRange(0.1, 100)},
    ),
    "svm-ovr": _make_svm_entry(
        "Gaussian kernel, one against the rest",
        {"kernel": "gaussian", "multiclass": "ovr"},
        {"scale": [0.25, 1], "C": [10, 1]},
        {"scale": _LogRange(1 / 256, 8), "C": _LogRange(0.1, 256)},
    ),
    "svm-mixture": RegistryEntry(
        f"{_PACKAGE}.svm.mixture.MixtureSVM",
        "Support vector machine, Gaussian kernels mixed by alignment",
        {"widths": [0.25, 0.5, 1, 2], "weights": "alignment"},
        {"C": [16, 4, 1, 0.25]},
        {"C": _LogRange(0.1, 256)},
    ),
    # Trees and ensembles
    "tree": RegistryEntry(
        f"{_PACKAGE}.trees.decision_tree.DecisionTree",
        "Decision tree with cost-complexity pruning",
        grid={"criterion": ["gini", "entropy"], "ccp_alpha": [0.03, 0.01, 0.003, 0.001, 0.0]},
        search={
            "criterion": ["gini", "entropy"],
            "ccp_alpha": _LogRange(0.00001, 0.05),
            "min_samples_leaf": _LogIntRange(1, 32),
        },
    ),
    "bagging": RegistryEntry(f"{_PACKAGE}.trees.random_forest.BaggedTrees", "Bagging of 100 trees"),
    "extra-trees": RegistryEntry(
        f"{_PACKAGE}.trees.random_forest.ExtraTrees",
        "300 extremely randomised trees",
        grid={"mtry": [None]},  # one candidate, √p, so that it is searched only under a budget
        search=_FOREST_SPACE,
    ),
    "adaboost": RegistryEntry(
        f"{_PACKAGE}.trees.adaboost.AdaBoost",
        "AdaBoost (SAMME)",
        grid={"depth": [1, 4], "rounds": [25, 50, 100]},
        search={"depth": Range(1, 8, integer=True), "rounds": _LogIntRange(25, 400), "rate": _LogRange(0.05, 1)},
    ),
    "gradient-boosting": RegistryEntry(
        f"{_PACKAGE}.trees.gradient_boosting.GradientBoosting",
        "Histogram gradient boosting",
        grid={"depth": [2, 5], "rounds": [25, 50, 100]},
        search={
            "depth": Range(2, 8, integer=True),
            "rounds": _LogIntRange(25, 400),
            "rate": _LogRange(0.02, 0.3),
            "feature_share": Range(0.4, 1),
            "l2": _LogRange(0.001, 10),
        },
        input="frame",
    ),
    "hard-voting": RegistryEntry(
        "sklearn.ensemble.VotingClassifier", "Majority of the members", {"voting": "hard"}, members=(*_MEMBERS, "svm")
    ),
    "soft-voting": RegistryEntry(
        "sklearn.ensemble.VotingClassifier", "Mean of the members' probabilities", {"voting": "soft"}, members=_MEMBERS
    ),
    "stacking": RegistryEntry(
        f"{_PACKAGE}.stacking.Stacking", "Logistic regression on the members' scores", members=(*_MEMBERS, "svm")
    ),
    "ensemble": RegistryEntry(
        f"{_PACKAGE}.ensemble.Ensemble",
        "Mean of the tuned members' calibrated probabilities",
        members=("rf", "svm", "mlp", "gradient-boosting"),
        tunes_members=True,
    ),
    # External boosting libraries
    "lightgbm": _make_booster_entry(
        "LightGBM",
        num_leaves=_LogIntRange(2, 200),
        min_child_samples=_LogIntRange(1, 64),
        colsample_bytree=Range(0.4, 1),
        subsample=Range(0.7, 1),
        reg_alpha=Range(0.0001, 1),
        reg_lambda=Range(0.0001, 2),
        extra_trees=[False, True],
    ),
    "xgboost": _make_booster_entry(
        "XGBoost",
        max_depth=_LogIntRange(4, 10),
        min_child_weight=_LogRange(0.001, 5),
        subsample=Range(0.6, 1),
        colsample_bylevel=Range(0.6, 1),
        colsample_bynode=Range(0.6, 1),
        reg_alpha=Range(0.0001, 5),
        reg_lambda=Range(0.0001, 5),
    ),
    "catboost": _make_booster_entry(
        "CatBoost",
        depth=Range(4, 8, integer=True),
        subsample=Range(0.7, 1),
        colsample_bylevel=Range(0.85, 1),
        l2_leaf_reg=_LogRange(0.0001, 5),
    ),
    # Curves
    "knn-l1": _make_curve_knn_entry("l1", "L1"),
    "knn-l2": _make_curve_knn_entry("l2", "L2"),
    "knn-supremum": _make_curve_knn_entry("supremum", "supremum"),
    "knn-hausdorff": _make_curve_knn_entry("hausdorff", "Hausdorff"),
    "knn-dtw": RegistryEntry(
        f"{_PACKAGE}.neighbours.dtw.WarpingNeighbours",
        "k nearest curves, dynamic time warping",
        grid={
            "window": [0.0, 0.03, 0.1, 0.3, 1.0],
            "k": ShapeDependent("1, 3, 5, 7, at most n/3", _make_small_k_grid),
        },
        # Each window requires its own distance matrix, so the list is short.
        search={"window": [0.0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 1.0], **_NEIGHBOUR_SPACE},
        on_curves=True,
        shares_folds=True,
        unequal_lengths=True,
    ),
    "minirocket": _make_rocket_entry("MiniRocket", "MiniRocket's convolutions"),
    "multirocket": _make_rocket_entry("MultiRocket", "MultiRocket's convolutions"),
    "hydra": _make_rocket_entry("Hydra", "Hydra's competing kernels", shares_folds=True),
    "multirocket-hydra": _make_rocket_entry("MultiRocketHydra", "MultiRocket and Hydra features", shares_folds=True),
    "quant": RegistryEntry(
        f"{_PACKAGE}.quant.Quant", "Extra trees on quantiles of intervals (QUANT)", on_curves=True, shares_folds=True
    ),
    "depth-fm": _make_depth_entry("fraiman-muniz", "Fraiman-Muñiz"),
    "depth-band": _make_depth_entry("band", "modified band"),
    "depth-projection": _make_depth_entry("projection", "random-projection"),
    "dd": RegistryEntry(
        f"{_PACKAGE}.depth.DepthVersusDepth",
        "Polynomial boundary in the depth-versus-depth plot",
        grid={"depth": ["band", "projection"], "degree": [1, 2, 3]},
        search={"depth": ["band", "fraiman-muniz", "projection"], "degree": [1, 2, 3]},
        on_curves=True,
    ),
}
