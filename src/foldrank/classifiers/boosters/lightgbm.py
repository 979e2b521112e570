"""Wrapper of LightGBM."""

import lightgbm
import numpy as np

from foldrank.classifiers.boosters.base import BaseBooster, Params, WeightedData
from foldrank.core.array_types import Floats
from foldrank.core.threads import get_thread_count

_FIXED_PARAMS: Params = {"subsample_freq": 1, "verbose": -1, "deterministic": True}


class LightGBM(BaseBooster, kw_only=True):
    """Wrapper of `lightgbm.LGBMClassifier`. See `BaseBooster` for early stopping and further parameters.

    Parameters
    ----------
    learning_rate : float, default=0.05
        Shrinkage of each tree.
    num_leaves : int, default=31
        Maximum number of leaves per tree.
    min_child_samples : int, default=None
        Minimum number of rows per leaf. None means n_samples / 20, clipped to [1, 20].
    colsample_bytree : float, default=1.0
        Fraction of the features per tree.
    subsample : float, default=1.0
        Fraction of the rows per tree.
    reg_alpha : float, default=0.0
        L1 penalty on leaf values.
    reg_lambda : float, default=0.0
        L2 penalty on leaf values.
    extra_trees : bool, default=False
        Whether to try one random threshold per feature.

    References
    ----------
    Ke et al. (2017), LightGBM: A highly efficient gradient boosting decision tree, NeurIPS.
    """

    learning_rate: float = 0.05
    num_leaves: int = 31
    min_child_samples: int | None = None
    colsample_bytree: float = 1.0
    subsample: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 0.0
    extra_trees: bool = False

    @staticmethod
    def _list_alias_groups() -> list[list[str]]:
        # The estimator passes its defaults under its own names, so those must be the canonical ones.
        names = [*_FIXED_PARAMS, *lightgbm.LGBMClassifier().get_params()]
        groups = lightgbm.basic._ConfigAliases._get_all_param_aliases().values()  # there is no public list
        return [["patience", "early_stopping_round"], *([name] for name in names), *groups]

    def _fit_model(self, params: Params, train: WeightedData, validation: WeightedData) -> lightgbm.LGBMModel:
        if params["min_child_samples"] is None:
            params["min_child_samples"] = int(np.clip(len(train.y) // 20, 1, 20))
        fit_params: Params = {}
        if len(validation.y):
            fit_params = {"eval_X": validation.X, "eval_y": validation.y, "eval_sample_weight": [validation.weights]}
        params.setdefault("force_col_wise", not params.get("force_row_wise"))
        model = lightgbm.LGBMClassifier(**{"n_jobs": get_thread_count(), **_FIXED_PARAMS, **params})
        return model.fit(train.X, train.y, train.weights, categorical_feature=list(self.categories_), **fit_params)

    def _predict_probabilities(self, X: Floats) -> Floats:
        return self.model_.predict_proba(X)
