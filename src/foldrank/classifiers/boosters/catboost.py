"""Wrapper of CatBoost."""

import inspect

import catboost
import pandas as pd

from foldrank.classifiers.boosters.base import BaseBooster, Params, WeightedData
from foldrank.core.array_types import Floats, Ints
from foldrank.core.threads import get_thread_count

_ALIAS_GROUPS = [
    ["learning_rate", "eta"],
    ["depth", "max_depth"],
    ["colsample_bylevel", "rsm"],
    ["l2_leaf_reg", "reg_lambda"],
    ["n_estimators", "iterations", "num_boost_round", "num_trees"],
    ["patience", "early_stopping_rounds", "od_wait"],
    ["random_state", "random_seed"],
    ["border_count", "max_bin"],
    ["max_leaves", "num_leaves"],
    ["min_data_in_leaf", "min_child_samples"],
]
# The library fails in a round that happens to draw no row.
_MIN_ROWS_TO_SUBSAMPLE = 20


class CatBoost(BaseBooster, kw_only=True):
    """Wrapper of `catboost.CatBoostClassifier`. See `BaseBooster` for early stopping and further parameters.

    The library rejects missing values in a categorical column, so they are encoded as an extra category.

    Parameters
    ----------
    learning_rate : float, default=0.05
        Shrinkage of each tree.
    depth : int, default=6
        Depth of each tree.
    subsample : float, default=1.0
        Fraction of the rows per tree.
    colsample_bylevel : float, default=1.0
        Fraction of the features per level.
    l2_leaf_reg : float, default=3.0
        L2 penalty on leaf values.

    References
    ----------
    Prokhorenkova et al. (2018), CatBoost: unbiased boosting with categorical features, NeurIPS.
    """

    learning_rate: float = 0.05
    depth: int = 6
    subsample: float = 1.0
    colsample_bylevel: float = 1.0
    l2_leaf_reg: float = 3.0

    @staticmethod
    def _list_alias_groups() -> list[list[str]]:
        return [*_ALIAS_GROUPS, *([name] for name in inspect.signature(catboost.CatBoostClassifier).parameters)]

    def _fit_model(self, params: Params, train: WeightedData, validation: WeightedData) -> catboost.CatBoostClassifier:
        if len(train.y) < _MIN_ROWS_TO_SUBSAMPLE:
            params["subsample"] = 1.0
        # The library's default for several classes is Bayesian, which takes no `subsample`.
        params.setdefault("bootstrap_type", "Bayesian" if "bagging_temperature" in params else "Bernoulli")
        if params["bootstrap_type"] in ("Bayesian", "No"):
            del params["subsample"]
        if "max_leaves" in params:  # the other policies reject it
            params.setdefault("grow_policy", "Lossguide")
        if params.keys().isdisjoint({"verbose", "silent", "logging_level"}):
            params["verbose"] = False
        params = {"thread_count": get_thread_count(), "allow_writing_files": False} | params
        eval_set = self._create_pool(*validation) if len(validation.y) else None
        return catboost.CatBoostClassifier(**params).fit(self._create_pool(*train), eval_set=eval_set)

    def _predict_probabilities(self, X: Floats) -> Floats:
        return self.model_.predict_proba(self._create_pool(X), thread_count=get_thread_count())

    def _create_pool(self, X: Floats, y: Ints | None = None, weights: Floats | None = None) -> catboost.Pool:
        frame, categorical = pd.DataFrame(X), list(self.categories_)
        for index in categorical:
            frame[index] = frame[index].fillna(-1).astype(int)
        return catboost.Pool(frame, y, cat_features=categorical, weight=weights, thread_count=get_thread_count())
