"""Base classes of the built-in classifiers: input validation, class weights, seeds and batched grids."""

from collections.abc import Hashable, Mapping
from dataclasses import field
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.estimator import BuiltinEstimator, Candidates, RandomStateLike


class BaseClassifier(ClassifierMixin, BuiltinEstimator):
    """Base class that validates its input, and passes float64 rows and class indices to `_fit_validated`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted class labels.
    n_features_in_ : int
        Number of features seen in `fit`.
    """

    _warm_up_candidates: ClassVar[Candidates] = ()
    """Parameters with which a tiny fit calls each of the classifier's Numba kernels."""

    @classmethod
    def warm_up(cls) -> None:
        """Compile the kernels, if there are any, or load them from the cache."""
        for params in cls._warm_up_candidates:
            cls().set_params(**params, random_state=0).fit(np.eye(2), np.arange(2)).predict(np.eye(2))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like
            Training rows, of shape (n_samples, n_features).
        y : array-like
            Class labels, of shape (n_samples,).

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        self._fit_validated(*self._validate_train_data(X, y))
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the predicted class label of each row of `X`."""
        scores = self._compute_scores(self._validate_test_data(X))
        return self.classes_[scores.argmax(axis=1)]

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        raise NotImplementedError

    def _compute_scores(self, X: Floats) -> Array:
        """Return scores of shape (n_samples, n_classes). Their argmax is the prediction."""
        raise NotImplementedError

    def _to_response(self, scores: Array) -> Floats:
        """Convert `scores` to the output of `predict_proba` or, without that method, of `decision_function`."""
        raise NotImplementedError

    def _validate_train_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints]:
        """Set `classes_` and `n_features_in_`. Return `X` as float64, and `y` as indices into `classes_`."""
        has_integer_labels = type(y) is np.ndarray and y.dtype.kind in "iu" and y.ndim == 1
        if not (has_integer_labels and self._record_if_valid(X) and np.size(y) == np.shape(X)[0]):
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=self._get_finiteness())
            check_classification_targets(y)
        self.classes_, y_encoded = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must contain at least 2 classes; got 1 class: {self.classes_.tolist()[0]!r}.")
        return np.asarray(X), y_encoded


class ClassWeightMixin(BaseClassifier, kw_only=True):
    """Mixin with the parameter `class_weight`."""

    class_weight: str | Mapping[Hashable, float] | None = None

    def _compute_class_weights(self, y: Ints) -> Floats:
        """Return the weight of each class. A `class_weight` mapping may contain classes that are not in `y`."""
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        if self.class_weight == "balanced":
            return len(y) / (len(self.classes_) * np.bincount(y))
        if not isinstance(self.class_weight, Mapping):
            raise ValueError(f"class_weight must be 'balanced' or map classes to weights; got {self.class_weight!r}.")
        weights = [self.class_weight.get(label, 1.0) for label in self.classes_.tolist()]
        if not all(isinstance(weight, Real) and 0 < float(weight) < np.inf for weight in weights):
            raise ValueError(f"Each class_weight must be a number above 0; got {self.class_weight!r}.")
        return np.array(weights, dtype=np.float64)


class RandomStateMixin(BaseClassifier, kw_only=True):
    """Mixin with the parameter `random_state`."""

    random_state: RandomStateLike = None

    def _draw_seed(self) -> np.uint64:
        """Return the 64-bit seed from which all random draws of a fit derive."""
        if isinstance(self.random_state, Integral):
            return np.uint64(int(self.random_state) % 2**64)
        return np.uint64(check_random_state(self.random_state).randint(2**63, dtype=np.int64))


class ProbabilisticClassifier(BaseClassifier):
    """Classifier whose scores are unnormalised log-probabilities, unless it overrides `_to_response`."""

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the class probabilities of `X`, of shape (n_samples, n_classes)."""
        return self._to_response(self._compute_scores(self._validate_test_data(X)))

    def _to_response(self, scores: Array) -> Floats:
        # A reduction over a short last axis is slow.
        return np.ascontiguousarray(softmax(np.asfortranarray(scores), axis=1))


class LinearClassifier(ProbabilisticClassifier):
    """Classifier whose logits are linear in the features."""

    coef_: Floats = field(init=False)
    intercept_: Floats = field(init=False)

    def _compute_scores(self, X: Floats) -> Floats:
        return X @ self.coef_.T + self.intercept_


class VoteCountClassifier(ProbabilisticClassifier):
    """Classifier whose scores are vote counts, and whose probabilities are the fractions of the votes."""

    _predicts_most_probable = True

    def _to_response(self, scores: Array) -> Floats:
        return scores / scores.sum(axis=1, keepdims=True)


class GridClassifier(BaseClassifier):
    """Classifier that fits candidates in one batch if they differ only in `_shared_params`.

    A subclass implements `_fit_batch` and `_score_batch`, and a single fit is then a batch of one. If a batch is too
    large to store, it overrides `_compute_batch_scores` instead, and the methods of a single fit.
    """

    def predict_grid(self, X_train: ArrayLike, y_train: ArrayLike, X_test: ArrayLike, candidates: Candidates) -> Array:
        """Predict the labels that a separate fit of each candidate would predict. `self` is not fitted.

        Parameters
        ----------
        X_train : array-like
            Training rows, of shape (n_samples, n_features).
        y_train : array-like
            Their class labels.
        X_test : array-like
            Rows to predict.
        candidates : Candidates
            Mappings of parameter values, each of which overrides the parameters of `self`.

        Returns
        -------
        ndarray of shape (n_candidates, n_test_samples)
            Predicted labels.
        """
        return self._predict_candidates(X_train, y_train, X_test, candidates, labels=True)

    def predict_scores_grid(
        self, X_train: ArrayLike, y_train: ArrayLike, X_test: ArrayLike, candidates: Candidates
    ) -> Floats:
        """Compute each candidate's `predict_proba` or, without that method, `decision_function`.

        The parameters are those of `predict_grid`. `self` is not fitted.

        Returns
        -------
        ndarray of shape (n_candidates, n_test_samples, n_classes)
            Classes are in sorted order. A binary `decision_function` has no last axis.
        """
        return self._predict_candidates(X_train, y_train, X_test, candidates, labels=False)

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        """Set the fitted attributes of `self` that `_score_batch` needs for all `models`."""
        raise NotImplementedError

    def _score_batch(self, models: list[Self], X: Floats) -> Array:
        """Return the scores of all `models`, of shape (n_models, n_samples, n_classes)."""
        raise NotImplementedError

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        self._fit_batch([self], X, y)

    def _compute_scores(self, X: Floats) -> Array:
        return self._score_batch([self], X)[0]

    def _compute_batch_scores(self, models: list[Self], X: Floats, y: Ints, X_test: Floats) -> Array:
        self._fit_batch(models, X, y)
        return self._score_batch(models, X_test)

    def _predict_batch(self, models: list[Self], X: Floats, y: Ints, X_test: Floats) -> Ints:
        """Return class indices of shape (n_models, n_test_samples). Override if they cost less than scores."""
        return self._compute_batch_scores(models, X, y, X_test).argmax(axis=2)

    def _predict_candidates(
        self, X: ArrayLike, y: ArrayLike, X_test: ArrayLike, candidates: Candidates, *, labels: bool
    ) -> Array:
        """Fit each group of `candidates` in one batch. Return their `labels`, or else responses, in the given order."""
        outputs: dict[int, Array] = {}
        for group in self._group_candidates(candidates):
            first, *_ = models = list(group.values())
            data = *first._validate_train_data(X, y), first._validate_test_data(X_test)
            if labels:
                batch = first.classes_[first._predict_batch(models, *data)]
            else:
                batch = np.array([first._to_response(scores) for scores in first._compute_batch_scores(models, *data)])
            outputs.update(zip(group, batch, strict=True))
        return np.array([outputs[index] for index in range(len(candidates))])


class MarginClassifier(BaseClassifier):
    """Classifier with a `decision_function` instead of probabilities."""

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return a score per class for `X` or, for two classes, the margin in favour of the second."""
        return self._to_response(self._compute_scores(self._validate_test_data(X)))

    def _to_response(self, scores: Floats) -> Floats:
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores
