"""Coefficients of linear classifiers, in the units of the dataset's features.

They are measured on the fitted pipeline, as the change in its scores when one feature changes. So they include
the encoding, the standardisation and any linear step or basis, and need no inverse of those.
"""

from collections.abc import Callable
from functools import partial
from itertools import batched

import numpy as np
import pandas as pd
from scipy.special import softmax

from foldrank.analyses.base import CrossValidation, ResultRow
from foldrank.classifiers.base import LinearClassifier
from foldrank.classifiers.discriminant import RegularisedDiscriminant
from foldrank.classifiers.penalised_logistic import LassoLogistic
from foldrank.classifiers.pls import PLSDiscriminant
from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import ScoreType
from foldrank.datasets.dataset import Features
from foldrank.evaluation.adapters import EstimatorInput
from foldrank.evaluation.estimators import get_score_source
from foldrank.evaluation.feature_names import get_output_names
from foldrank.evaluation.model import TunedModel
from foldrank.preprocessing.encoding import OutlierClipper

_BATCH_SIZE, _CHECKED_ROWS, _RELATIVE_TOLERANCE = 256, 200, 1e-5


def compute_coefficients(validation: CrossValidation) -> list[ResultRow]:
    """Return the mean `coefficient` over folds of each feature and class, or no rows for a non-linear classifier.

    A category is compared with the first one of its column. If the scores are log-odds, each class is compared
    with a `reference` class, and the rows have an `odds_ratio`.
    """
    dataset, by_fold = validation.dataset, []
    for model, split in zip(validation.fit_models(), validation.splits.outer, strict=True):
        if not isinstance(model, TunedModel):  # a mean of probabilities is not linear
            return []
        if len(model.classifier.classes_) == len(dataset.labels):
            if (coefficients := _measure_model(model, split.train)) is None:
                return []
            by_fold.append(coefficients)
        validation.report_progress(len(by_fold) / len(validation.splits.outer))
    if not by_fold:
        raise ValueError("every training set lacks a class")
    groups = pd.concat(by_fold).groupby(["label", "term"], sort=False)
    rows = groups.first().assign(
        **groups[["coefficient", "standardised", "vip"]].mean(), deviation=groups["coefficient"].std()
    )
    with np.errstate(over="ignore"):
        rows["odds_ratio"] = np.exp(rows["coefficient"]).where(rows["is_log_odds"])
    return rows.reset_index().drop(columns=["term", "column", "code", "is_log_odds"]).to_dict("records")


def compute_vip(pls: PLSDiscriminant, X: Floats) -> Floats:
    """Return the variable importance in projection of each column of `X`, the training rows of `pls`.

    Chong and Jun (2005), Performance of some variable selection methods when multicollinearity is present,
    Chemometrics and Intelligent Laboratory Systems 78.
    """
    weights = np.linalg.qr(pls.rotations_)[0]  # each rotation is its weight vector plus multiples of earlier ones
    explained = (((X - pls.centre_) @ pls.rotations_) ** 2).sum(axis=0) * (pls.slopes_**2).sum(axis=1)
    return np.sqrt(X.shape[1] * weights**2 @ explained / explained.sum())


def _list_terms(features: Features) -> pd.DataFrame:
    """List each point, number and non-reference category, with its `column` in the matrix and its category `code`."""
    points = [(channel, position) for channel, block in features.curves.items() for position in block.grid.tolist()]
    terms: list[tuple[object, ...]] = []
    for column, name in enumerate(features.columns):
        if column < len(points):
            terms.append((column, 0, name, None, *points[column]))
        elif levels := features.levels.get(name):
            terms += [(column, code, f"{name} = {level}", levels[0]) for code, level in enumerate(levels) if code]
        else:
            terms.append((column, 0, name))
    names = ["column", "code", "feature", "reference_level", "channel", "position"]
    return pd.DataFrame([dict(zip(names, term, strict=False)) for term in terms], columns=names)


def _measure_model(model: TunedModel, train: Ints) -> pd.DataFrame | None:
    """Return one fold's coefficients, with respect to the curves after any non-linear correction such as SNV."""
    dataset, terms = model.dataset, _list_terms(model.dataset.features)
    if (score_function := _get_score_function(model)) is None:
        return None

    def compute_scores(start: int, X: Floats) -> Floats:
        scores = np.asarray(score_function(_transform_rows(model, start, X)), dtype=float)
        return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])

    X, start = dataset.features.matrix[train], 0
    while (measured := _measure_slopes(partial(compute_scores, start), X, terms)) is None:
        if start >= len(model.spec.get_curve_steps()) - bool(model.spec.basis):
            return None
        stage, step = model.steps[start]
        X, start = stage.transform_rows(step, X), start + 1
        if X.shape[1] != dataset.features.matrix.shape[1]:
            return None
    slopes, deviations = measured
    estimator, labels = model.classifier.estimator, dataset.labels
    if slopes.shape[1] != len(labels) or getattr(estimator, "decision_function_shape", "") == "ovo":
        return None

    sample = dataset.features.matrix[train[:_CHECKED_ROWS]]
    predictions = model.predict(sample)
    is_log_odds = predictions.score_type == ScoreType.PROBABILITY and np.allclose(
        softmax(compute_scores(0, sample), axis=1), np.asarray(predictions.scores), atol=1e-3
    )
    reference = 1 - dataset.positive if len(labels) == 2 else 0 if is_log_odds else None
    slopes = slopes if reference is None else slopes - slopes[:, [reference]]
    vip = {}
    if isinstance(estimator, PLSDiscriminant):
        steps = [(stage.name, step) for stage, step in model.steps if not stage.is_sampler]
        values = compute_vip(estimator, _transform_rows(model, start, X))
        vip = dict(zip(get_output_names(steps, dataset.features), values, strict=True))
    terms = terms.assign(term=terms.index, vip=terms["feature"].map(vip), is_log_odds=is_log_odds)
    terms["reference"] = None if reference is None else labels[reference]
    return pd.concat(
        terms.assign(label=label, coefficient=slopes[:, index], standardised=slopes[:, index] * deviations)
        for index, label in enumerate(labels)
        if index != reference
    )


def _get_score_function(model: TunedModel) -> Callable[[EstimatorInput], Floats] | None:
    """Return the classifier's scores before any link function, if it has such scores."""
    estimator = get_score_source(model.classifier.estimator)
    if isinstance(estimator, LassoLogistic):  # one model per class, or a single one for two classes
        index = 1 if len(estimator.classes_) == 2 else slice(None)
        return lambda X: (X @ estimator.coef_.T + estimator.intercept_)[:, index]
    if isinstance(estimator, LinearClassifier | RegularisedDiscriminant):
        return estimator._compute_scores
    return getattr(estimator, "decision_function", None)


def _transform_rows(model: TunedModel, start: int, X: Floats) -> EstimatorInput:
    """Apply the stages of `model` from the index `start`. Clipping is skipped: it changes only extreme values."""
    for stage, step in model.steps[start:]:
        X = X if isinstance(step, OutlierClipper) else stage.transform_rows(step, X)
    return X


def _measure_slopes(
    compute_scores: Callable[[Floats], Floats], X: Floats, terms: pd.DataFrame
) -> tuple[Floats, Floats] | None:
    """Return the slope of each term and score, and the terms' standard deviations, unless the scores are not linear.

    A category has NaN slopes if it, or its reference, does not occur in the training rows `X`.
    """
    columns, codes = terms["column"].to_numpy(), terms["code"].to_numpy()
    is_category = codes > 0
    origin = pd.DataFrame(X).median().fillna(0).to_numpy(copy=True)
    origin[columns[is_category]] = 0
    X = np.where(is_missing := np.isnan(X), origin, X)
    design = np.where(is_category, X[:, columns] == codes, X[:, columns] - origin[columns])
    deviations = design.std(axis=0, ddof=1)
    increments = np.where(is_category | (deviations == 0), 1, deviations)
    baseline, changes = compute_scores(origin[None]), []
    for batch in map(list, batched(range(len(terms)), _BATCH_SIZE, strict=False)):
        probes = np.tile(origin, (len(batch), 1))
        probes[range(len(batch)), columns[batch]] += np.where(is_category, codes, increments)[batch]
        changes.append(compute_scores(probes) - baseline)
    slopes = np.vstack(changes) / increments[:, None]
    expected = compute_scores(X[:_CHECKED_ROWS]) - baseline
    tolerance = _RELATIVE_TOLERANCE * np.abs(expected).max()
    if not np.allclose(design[:_CHECKED_ROWS] @ slopes, expected, rtol=0, atol=tolerance):
        return None
    has_reference = ((X == 0) & ~is_missing).any(axis=0)[columns]
    slopes[is_category & ~(has_reference & design.any(axis=0))] = np.nan
    return slopes, deviations
