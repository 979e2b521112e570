"""Wrapper of XGBoost."""

import numpy as np
import xgboost

from foldrank.classifiers.boosters.base import BaseBooster, Params, WeightedData
from foldrank.core.array_types import Floats
from foldrank.core.threads import get_thread_count

_FIXED_PARAMS = {"enable_categorical": True, "verbosity": 0}
_ALIAS_GROUPS = [
    ["learning_rate", "eta"],
    ["reg_lambda", "lambda"],
    ["reg_alpha", "alpha"],
    ["gamma", "min_split_loss"],
    ["n_estimators", "num_boost_round", "num_round"],
    ["patience", "early_stopping_rounds"],
    ["random_state", "seed"],
    ["n_jobs", "nthread"],
]
# The library documents these, but its estimator takes them only as **kwargs.
_NATIVE_PARAMS = (
    *("rate_drop", "skip_drop", "one_drop", "sample_type", "normalize_type", "updater", "refresh_leaf"),
    *("process_type", "feature_selector", "top_k", "max_cached_hist_node", "sparse_threshold"),
    *("seed_per_iteration", "disable_default_eval_metric"),
)


class XGBoost(BaseBooster, kw_only=True):
    """Wrapper of `xgboost.XGBClassifier`. See `BaseBooster` for early stopping and further parameters.

    Categories with only one training row are treated as missing values.

    Parameters
    ----------
    learning_rate : float, default=0.1
        Shrinkage of each tree.
    max_depth : int, default=6
        Maximum depth of each tree.
    min_child_weight : float, default=1.0
        Minimum sum of Hessians per leaf.
    subsample : float, default=1.0
        Fraction of the rows per tree.
    colsample_bylevel : float, default=1.0
        Fraction of the features per level.
    colsample_bynode : float, default=1.0
        Fraction of the features per node.
    reg_alpha : float, default=0.0
        L1 penalty on leaf values.
    reg_lambda : float, default=1.0
        L2 penalty on leaf values.

    References
    ----------
    Chen and Guestrin (2016), XGBoost: A scalable tree boosting system, KDD.
    """

    # XGBoost 3.4 orders categories by their own gradients however rare they are, and so overfits a column of ids.
    # A higher minimum would discard informative categories of small tables.
    _min_category_rows = 2

    learning_rate: float = 0.1
    max_depth: int = 6
    min_child_weight: float = 1.0
    subsample: float = 1.0
    colsample_bylevel: float = 1.0
    colsample_bynode: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0

    @staticmethod
    def _list_alias_groups() -> list[list[str]]:
        return [*_ALIAS_GROUPS, *([name] for name in (*xgboost.XGBClassifier().get_params(), *_NATIVE_PARAMS))]

    def _fit_model(self, params: Params, train: WeightedData, validation: WeightedData) -> xgboost.XGBClassifier:
        params["feature_types"] = ["c" if index in self.categories_ else "q" for index in range(train.X.shape[1])]
        fit_params: Params = {}
        if len(validation.y):
            fit_params = {"eval_set": [validation[:2]], "sample_weight_eval_set": [validation.weights]}
        model = xgboost.XGBClassifier(**{"n_jobs": get_thread_count()} | _FIXED_PARAMS | params)
        return model.fit(train.X, train.y, sample_weight=train.weights, verbose=False, **fit_params)

    def _predict_probabilities(self, X: Floats) -> Floats:
        probabilities = self.model_.predict_proba(X).astype(np.float64)
        return probabilities / probabilities.sum(axis=1, keepdims=True)  # they were rounded to single precision
