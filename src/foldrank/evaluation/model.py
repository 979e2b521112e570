"""Fitted models, and the one routine that computes and validates their predictions."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.utils.class_weight import compute_sample_weight

from foldrank.classifiers.ensemble import select_classes
from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.core.tags import ExtendedTags, get_extended_tags
from foldrank.datasets.dataset import Dataset
from foldrank.evaluation.adapters import EstimatorInput
from foldrank.evaluation.candidates import Candidate
from foldrank.evaluation.estimators import get_library_profile, get_referenced_labels, get_score_source
from foldrank.evaluation.stages import Stage
from foldrank.planning.specs import JobSpec


@dataclass
class CheckedClassifier:
    """A classifier whose outputs are validated and mapped to all classes of the dataset.

    Parameters
    ----------
    estimator : classifier
        The unfitted estimator.
    tags : ExtendedTags
        The tags of `estimator`.
    class_count : int
        Number of classes in the dataset. The training rows may lack some.
    row_weights : str, optional
        A `class_weight` mode that is passed to `fit` as `sample_weight`.
    threshold : float, optional
        The lowest score of the class `positive` at which that class is predicted.
    positive : int
        Index of the positive class.

    Attributes
    ----------
    classes_ : ndarray of int
        The classes in the training rows.
    codes_ : ndarray of int
        The label by which `estimator` knows each of `classes_`.
    score_type_ : ScoreType or None
        The type of the scores, if there are any.
    """

    estimator: BaseEstimator
    tags: ExtendedTags
    class_count: int
    row_weights: str | None = None
    threshold: float | None = None
    positive: int = 1

    def fit(self, X: EstimatorInput, y: Ints, **fit_params: object) -> Self:
        """Fit the estimator in place on the rows `X` and the class indices `y`."""
        self.classes_ = self.codes_ = np.flatnonzero(np.bincount(y))
        if len(self.classes_) == 1:  # the only row of the other class is in the test fold
            self.score_type_ = _get_score_type(self.estimator)
            self.estimator = DummyClassifier().fit(X, y)
            self.tags = get_extended_tags(self.estimator)
            return self
        # Some libraries require consecutive labels, but renumbering would invalidate weights by label.
        if len(self.classes_) < self.class_count and not get_referenced_labels(self.estimator):
            self.codes_, y = np.arange(len(self.classes_)), np.searchsorted(self.classes_, y)
        if self.row_weights:
            fit_params["sample_weight"] = compute_sample_weight(self.row_weights, y)
        key = isinstance(X, pd.DataFrame) and get_library_profile(self.estimator).categorical_fit_param
        if key and not self.estimator.get_params().get(key):
            fit_params[key] = X.select_dtypes("category").columns.tolist()
        self.estimator.fit(X, y, **fit_params)
        self.score_type_ = _get_score_type(self.estimator)
        return self

    def predict(
        self,
        X: EstimatorInput,
        *,
        with_scores: bool = True,
        second_pass: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Predictions:
        """Predict the rows `X`. If the scores need a second pass over the rows, it runs inside `second_pass()`."""
        scores, shape = None, (len(X),)
        if self.score_type_ and (with_scores or self.threshold is not None):
            uses_probabilities = self.score_type_ == ScoreType.PROBABILITY or len(self.classes_) == 1
            method_name = "predict_proba" if uses_probabilities else "decision_function"
            method = getattr(get_score_source(self.estimator), method_name)
            with nullcontext() if self.tags.predicts_most_probable else second_pass():
                scores = self._validate_scores(method(self._protect_input(X)), shape)
        if scores is not None and self.tags.predicts_most_probable:
            labels: Ints = scores.argmax(axis=1)
        else:
            labels = self._validate_labels(self.estimator.predict(self._protect_input(X)), shape)
        if self.threshold is not None:
            labels = select_classes(np.asarray(scores), self.threshold, self.positive)
        return Predictions(labels, scores, None if scores is None else self.score_type_)

    def predict_batch(
        self, method: str, X_train: EstimatorInput, y: Ints, X_test: EstimatorInput, candidates: list[Candidate]
    ) -> Predictions:
        """Return the predictions of all `candidates` from the batch `method` of the unfitted estimator."""
        self.classes_ = self.codes_ = np.flatnonzero(np.bincount(y))
        self.score_type_ = _get_score_type(self.estimator) or ScoreType.DECISION
        output = getattr(self.estimator, method)(X_train, y, X_test, candidates)
        shape = (len(candidates), len(X_test))
        if method == "predict_grid":
            return Predictions(self._validate_labels(output, shape))
        if (scores := self._validate_scores(output, shape)) is None:
            raise ValueError(f"{method} returned shape {np.shape(output)}; expected {(*shape, len(self.classes_))}")
        return Predictions(scores.argmax(axis=-1), scores, self.score_type_)

    def _validate_labels(self, output: ArrayLike, shape: tuple[int, ...]) -> Ints:
        labels, codes = np.asarray(output), self.codes_
        if labels.shape not in (shape, (*shape, 1)):
            raise ValueError(f"predict returned shape {labels.shape}; expected {shape}, one label per row")
        is_valid = np.isin(labels, codes) if labels.dtype.kind in "biufO" else np.zeros(labels.shape, dtype=bool)
        if not is_valid.all():
            raise ValueError(
                f"predict returned {labels[~is_valid].tolist()[0]!r}, not a label that fit was given "
                f"(the integers {codes[0]} to {codes[-1]})"
            )
        indices = labels.reshape(shape).astype(np.int16)
        return indices if codes is self.classes_ else self.classes_.astype(np.int16)[indices]

    def _validate_scores(self, output: ArrayLike, shape: tuple[int, ...]) -> Floats | None:
        """Return `output` with a column per class of the dataset, or None if it scores pairs of classes."""
        values = np.asarray(output, dtype=float)
        order = np.asarray(getattr(self.estimator, "classes_", self.codes_), dtype=int)
        expected, is_probability = (*shape, len(order)), self.score_type_ == ScoreType.PROBABILITY
        if is_probability:
            if values.shape != expected:
                raise ValueError(f"predict_proba returned shape {values.shape}; expected {expected}")
            if not ((values >= -1e-9).all() and (np.abs(values.sum(axis=-1) - 1) < 1e-3).all()):
                raise ValueError("predict_proba returned rows that are not probabilities with a sum of 1")
        elif np.isnan(values).any():
            raise ValueError("decision_function returned NaN")
        elif len(order) == 2 and values.shape == shape:
            values = np.stack([-values, values], axis=-1)
        elif values.shape != expected or getattr(self.estimator, "decision_function_shape", "") == "ovo":
            return None
        scores = np.full((*shape, self.class_count), 0.0 if is_probability else -np.inf)
        scores[..., order if self.codes_ is self.classes_ else self.classes_[order]] = values
        return scores

    def _protect_input(self, X: EstimatorInput) -> EstimatorInput:
        return X if self.tags.side_effect_free else X.copy()


@dataclass(frozen=True)
class TunedModel:
    """A pipeline fitted with the candidate that tuning chose. `pipeline.to_pipeline` exports it for users."""

    spec: JobSpec
    dataset: Dataset
    steps: tuple[tuple[Stage, BaseEstimator], ...]
    classifier: CheckedClassifier
    parameters: Candidate
    """The tuned parameters of the steps and of the classifier."""
    size: int | None

    def predict(
        self, X: EstimatorInput, *, with_scores: bool = True, texts: Mapping[str, pd.Categorical] | None = None
    ) -> Predictions:
        """Predict `X`, which has the columns of `dataset.features.matrix`.

        For new rows, `texts` holds the columns of free text, which the category codes in `X` cannot represent.
        """
        for index, (stage, step) in enumerate(self.steps):
            X = stage.transform_rows(step, X)
            if index == 0 and texts and self.spec.accepts_text():  # the first stage returns the frame
                X = X.assign(**texts)
        return self.classifier.predict(X, with_scores=with_scores)


def _get_score_type(estimator: BaseEstimator) -> ScoreType | None:
    source = get_score_source(estimator)
    if hasattr(source, "predict_proba"):
        return ScoreType.PROBABILITY
    return ScoreType.DECISION if hasattr(source, "decision_function") else None
