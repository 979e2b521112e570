"""Names of the columns that fitted preprocessing steps output."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.preprocessing import FunctionTransformer

from foldrank.core.tags import get_extended_tags
from foldrank.datasets.dataset import Features
from foldrank.evaluation.adapters import ChannelTransformer, EstimatorInput, FunctionAdapter
from foldrank.preprocessing.encoding import ColumnEncoder, OutlierClipper, Standardiser
from foldrank.preprocessing.registry import BASES
from foldrank.preprocessing.selection import ForwardSelector

_COLUMN_WISE_STEPS = (Standardiser, OutlierClipper, FunctionAdapter, FunctionTransformer)


def get_output_names(steps: Iterable[tuple[str, BaseEstimator]], features: Features) -> list[str]:
    """Name the output columns of the named, fitted `steps`, whose input has the columns of `features.matrix`.

    Encoded and selected columns keep their names. A step that creates columns numbers them, as in `fpca 1`.
    """
    names, table_width = features.columns, features.table.shape[1]
    # A synthetic row measures each step's output width, since `features` may have no rows.
    X = np.concatenate([np.linspace(1, 2, len(names) - table_width), np.zeros(table_width)])[None]
    for step_name, step in steps:
        X = step.transform(X)
        names = get_step_output_names(step_name, step, names, X, features)
    return names


def get_step_output_names(
    step_name: str, step: BaseEstimator, names: list[str], output: EstimatorInput, features: Features
) -> list[str]:
    """Name the columns of the `output` of the fitted `step`, whose input has the columns `names`."""
    is_table, is_wrapper = len(getattr(output, "shape", ())) == 2, isinstance(step, ChannelTransformer)
    width = output.shape[1] if is_table else int(np.size(np.asarray(getattr(output, "data_matrix", output))[0]))
    is_row_wise = get_extended_tags(step.step if is_wrapper else step).row_wise and step_name not in BASES
    if isinstance(step, ColumnEncoder):
        return step.get_output_names(names, features.levels)
    if isinstance(step, ForwardSelector):
        return [names[index] for index in step.ranking_]
    if width == len(names) and (is_row_wise or isinstance(step, _COLUMN_WISE_STEPS)):
        return names
    if isinstance(output, pd.DataFrame):
        return list(map(str, output.columns))
    if isinstance(step, FunctionAdapter):  # it drops the trailing covariates
        return names[:width]
    with suppress(AttributeError):  # a pipeline has the method even if its steps do not
        if len(names) == step.n_features_in_:
            return list(step.get_feature_names_out(getattr(step, "feature_names_in_", names)))
    covariates = list(features.table.columns) if is_wrapper else []
    return [*(f"{step_name} {index + 1}" for index in range(width - len(covariates))), *covariates]
