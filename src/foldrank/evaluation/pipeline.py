"""Export of a tuned model as a scikit-learn `Pipeline` that takes the user's columns and returns the user's labels."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metaestimators import available_if

from foldrank.classifiers.ensemble import Ensemble
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.array_types import Array, Floats
from foldrank.core.errors import StudyError
from foldrank.core.tags import get_extended_tags
from foldrank.datasets.dataset import Features
from foldrank.datasets.new_rows import convert_new_rows
from foldrank.evaluation.adapters import EstimatorInput, FunctionAdapter, StatelessTransformer, to_matrix
from foldrank.evaluation.candidates import Candidate
from foldrank.evaluation.ensemble import EnsembleModel, Model
from foldrank.evaluation.estimators import chain_estimators, get_score_source, is_sampler
from foldrank.evaluation.feature_names import get_output_names
from foldrank.evaluation.model import CheckedClassifier, TunedModel
from foldrank.io.arrays import to_raw_table


class TunedPipeline(Pipeline):
    """A fitted pipeline for rows like its training rows: a DataFrame, a list of dicts, an array or an `FDataGrid`.

    A clone is fitted with the tuned parameters, without tuning again.

    Attributes
    ----------
    representation : str
        The basis or step that `size` belongs to, or `raw`.
    size : int or None
        The size of that basis or step.
    parameters : dict
        The tuned parameters.
    threshold : float or None
        The lowest score at which the positive class is predicted, if the study has a `threshold`.
    """

    representation: str
    size: int | None
    parameters: Candidate
    threshold: float | None

    def transform(self, X: EstimatorInput) -> EstimatorInput:
        """Return the features of `X` that the classifier receives."""
        for _, step in self._get_transformers():
            X = step.transform(X)
        return X

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns of `transform`. `input_features` is ignored: they are the training ones."""
        (_, reader), *steps = self._get_transformers()
        adapters = [("as frame", reader.frame_adapter)] if reader.frame_adapter else []
        return np.array(get_output_names([*adapters, *steps], reader.features), dtype=object)

    def _get_transformers(self) -> list[tuple[str, BaseEstimator]]:
        if isinstance(self.steps[0][1], Ensemble):
            raise StudyError("ensemble-features", "Each member has its own features: use `model[-1].estimators_`.")
        return [(name, step) for name, step in self.steps if hasattr(step, "transform")]


@dataclass(repr=False, eq=False)
class ColumnReader(StatelessTransformer):
    """Select the training columns from new rows, and parse them as the study did.

    Parameters
    ----------
    features : Features
        The columns and types of the training data, without rows.
    spec : DatasetSpec
        The study's entry for the dataset.
    frame_adapter : FunctionAdapter, optional
        Makes the output a frame that includes the free text, instead of a matrix.
    """

    features: Features
    spec: DatasetSpec
    frame_adapter: FunctionAdapter | None = None

    def transform(self, X: EstimatorInput) -> Floats | pd.DataFrame:
        """Return the training columns of `X`."""
        if isinstance(X, list) and X and isinstance(X[0], Mapping):
            X = pd.DataFrame(X)
        new_rows = convert_new_rows(self.features, to_raw_table(X), self.spec)
        for warning in new_rows.warnings:
            warnings.warn(str(warning), stacklevel=2)
        if self.frame_adapter:
            return self.frame_adapter.transform(new_rows.matrix).assign(**new_rows.texts)
        return new_rows.matrix

    @property
    def feature_names_in_(self) -> Array:
        """Names of the training columns."""
        return np.array(self.features.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """Number of training columns."""
        return len(self.features.columns)


@dataclass(repr=False, eq=False)
class LabelledClassifier(ClassifierMixin, BaseEstimator):
    """Translate between the user's labels and the class indices that `estimator` is fitted on.

    Parameters
    ----------
    estimator : classifier
        The estimator to fit.
    labels : ndarray
        The label of each class index.
    positive, threshold, row_weights
        As for `CheckedClassifier`.

    Attributes
    ----------
    fitted_ : CheckedClassifier
        The fitted estimator.
    classes_ : ndarray
        The labels in sorted order, as scikit-learn's tools expect.
    """

    estimator: BaseEstimator
    labels: Array
    positive: int = 1
    threshold: float | None = None
    row_weights: str | None = None

    def fit(self, X: EstimatorInput, y: ArrayLike) -> Self:
        """Fit a clone of `estimator` on the rows `X` and the labels `y`."""
        indices = pd.Index(self.labels).get_indexer(np.ravel(y))
        if (indices < 0).any():
            raise ValueError(f"`y` contains {np.ravel(y)[indices < 0][0]!r}; expected one of {self.labels.tolist()}.")
        options = (len(self.labels), self.row_weights, self.threshold, self.positive)
        classifier = CheckedClassifier(clone(self.estimator), get_extended_tags(self.estimator), *options)
        return self._set_fitted(classifier.fit(X, indices))

    def predict(self, X: EstimatorInput) -> Array:
        """Return the label of each row of `X`."""
        return self.labels[self.fitted_.predict(X, with_scores=False).labels]

    @available_if(lambda self: hasattr(self._get_score_source(), "predict_proba"))
    def predict_proba(self, X: EstimatorInput) -> Floats:
        """Return the probability of each of `classes_` for the rows `X`."""
        return np.asarray(self.fitted_.predict(X).scores)[:, np.argsort(self.labels)]

    @available_if(lambda self: hasattr(self._get_score_source(), "decision_function"))
    def decision_function(self, X: EstimatorInput) -> Floats:
        """Return the estimator's decision values for the rows `X`, in the order of `classes_`."""
        scores, order = np.asarray(self._get_score_source().decision_function(X)), np.argsort(self.labels)
        if scores.ndim == 1:
            return scores if order[0] == 0 else -scores
        return scores[:, order] if scores.shape[1] == len(order) else scores

    def _get_score_source(self) -> BaseEstimator:
        return get_score_source(self.fitted_.estimator if hasattr(self, "fitted_") else self.estimator)

    def _set_fitted(self, classifier: CheckedClassifier) -> Self:
        self.fitted_, self.classes_ = classifier, np.sort(self.labels)
        return self


def to_pipeline(model: Model, spec: DatasetSpec, labels: Array) -> TunedPipeline:
    """Export a tuned model without fitting it again.

    Parameters
    ----------
    model : TunedModel or EnsembleModel
        The fitted model.
    spec : DatasetSpec
        The study's entry for the dataset, which says how new rows are read.
    labels : ndarray
        The user's label for each class of the dataset.

    Returns
    -------
    TunedPipeline
        A pipeline of the model's own fitted steps and classifier.
    """
    if isinstance(model, EnsembleModel):
        pipeline = TunedPipeline(_export_ensemble(model, spec, labels))
    else:
        pipeline = TunedPipeline(_export_steps(model, spec, labels))
    pipeline.representation, pipeline.size = model.spec.representation, model.size
    pipeline.parameters, pipeline.threshold = model.parameters, pipeline[-1].threshold
    return pipeline


def _export_ensemble(model: EnsembleModel, spec: DatasetSpec, labels: Array) -> list[tuple[str, BaseEstimator]]:
    members = [(member.spec.pipeline.name, to_pipeline(member, spec, labels)) for member in model.members]
    combination, order = model.combination, np.argsort(labels)  # the members' classes are sorted by label
    calibrations = [None if item is None else np.r_[item[0], item[1:][order]] for item in combination.calibrations]
    ensemble = Ensemble(members, calibrations, combination.threshold, order.tolist().index(combination.positive))
    ensemble.estimators_ = [member for _, member in members]
    return [("classifier", ensemble)]


def _export_steps(model: TunedModel, spec: DatasetSpec, labels: Array) -> list[tuple[str, BaseEstimator]]:
    features, stages = model.dataset.features.take_rows(np.arange(0)), list(model.steps)
    frame_adapter = stages.pop(0)[1] if features.texts and model.spec.accepts_text() else None
    steps = [("columns", ColumnReader(features, spec, frame_adapter))]
    for stage, step in stages:
        steps.append((stage.name.rpartition(".")[2].replace("__", "_"), step))
        if stage.outputs_matrix and not stage.tags.side_effect_free and not stage.is_sampler:
            steps.append(("as matrix", FunctionTransformer(to_matrix)))
    # scikit-learn's Pipeline rejects samplers, so the steps from the first sampler on join the classifier.
    end = next((index for index, (_, step) in enumerate(steps) if is_sampler(step)), len(steps))
    fitted = copy.copy(model.classifier)
    if end < len(steps):
        fitted.estimator = chain_estimators(*(step for _, step in steps[end:]), fitted.estimator)
        fitted.tags, fitted.row_weights = get_extended_tags(fitted.estimator), None
    classifier = LabelledClassifier(fitted.estimator, labels, fitted.positive, fitted.threshold, fitted.row_weights)
    names = [name for name, _ in steps[:end]]
    steps = [(f"{name} {i}" if names.count(name) > 1 else name, step) for i, (name, step) in enumerate(steps[:end])]
    return [*steps, ("classifier", classifier._set_fitted(fitted))]
