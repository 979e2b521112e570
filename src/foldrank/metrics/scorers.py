"""Adapter from a scikit-learn scorer to a `Metric`, through a classifier that replays stored predictions."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pkgutil import resolve_name

import numpy as np

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.errors import StudyError
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.metrics.base import Metric, MetricInput
from foldrank.metrics.fold_scoring import slice_predictions

type Scorer = Callable[[object, Array, Array], float]
type Labels = tuple[int | str, ...]

_UNUSED_LABEL = -1000


def make_scorer_stub(path: str) -> Metric:
    """Describe the scorer at `path` without importing it. Its values keep their sign, so higher is better."""
    return Metric(path, path.rpartition(".")[2], None, bounds=(-np.inf, np.inf), margin=None)


@cache
def import_scorer(path: str) -> Metric:
    """Import the scorer at `path`, and detect its response type by calling it on dummy predictions."""
    try:
        scorer = resolve_name(path)
    except Exception as error:  # importing runs the user's module
        raise StudyError("metric-import-failed", t"The metric {path!r} cannot be imported: {error!r}") from error
    try:
        first_parameter, *_ = inspect.signature(scorer).bind("estimator", "X", "y").arguments
    except TypeError, ValueError:
        first_parameter = None
    if first_parameter in (None, "y_true", "y1"):
        raise StudyError(
            "not-a-scorer",
            t"The metric {path!r} is not a scorer, which is called as scorer(estimator, X, y). Wrap it with "
            t"sklearn.metrics.make_scorer in your own module, and set `metric` to the import path of the result.",
        )
    depends_on_labels = cache(partial(_depends_on_labels, scorer))
    metric = replace(make_scorer_stub(path), score_function=partial(_score_batch, scorer, depends_on_labels))
    if _accepts_score_type(scorer, None):
        return metric
    accepts_decisions = _accepts_score_type(scorer, ScoreType.DECISION)
    return replace(metric, response_type="scores" if accepts_decisions else "probabilities")


def _accepts_score_type(scorer: Scorer, score_type: ScoreType | None) -> bool:
    """Return whether a classifier with `score_type` has the response method that `scorer` calls."""
    y = np.array([0, 1, 0, 1])
    try:
        _call_scorer(scorer, y, Predictions(y, np.eye(2)[y], score_type), np.arange(2))
    except Exception as error:  # any other error is caused by the dummy rows
        return not isinstance(error, AttributeError)
    return True


def _score_batch(scorer: Scorer, depends_on_labels: Callable[[Labels], bool], inputs: MetricInput) -> Floats:
    """Call `scorer` once per batch entry. Rows are repeated by weight, since it may not accept `sample_weight`."""
    predictions, shape = inputs.predictions, (*inputs.shape, len(inputs.y))
    labels, weights = np.broadcast_to(predictions.labels, shape), np.broadcast_to(inputs.weights, shape)
    scores = None if predictions.scores is None else np.broadcast_to(predictions.scores, (*shape, len(inputs.classes)))
    class_labels = _encode_classes(inputs, depends_on_labels)
    values = np.full(inputs.shape, np.nan)  # remains where the scorer rejects rows that lack a class
    for index in np.ndindex(inputs.shape):
        rows = np.repeat(np.arange(len(inputs.y)), weights[index].astype(int))
        entry = Predictions(labels[index], None if scores is None else scores[index], predictions.score_type)
        try:
            values[index] = _call_scorer(scorer, inputs.y[rows], slice_predictions(entry, rows), class_labels)
        except ValueError:
            if len(np.unique(inputs.y[rows])) == len(class_labels):
                raise
    return values


def _encode_classes(inputs: MetricInput, depends_on_labels: Callable[[Labels], bool]) -> Array:
    """Return the label that a scorer receives for each class.

    scikit-learn sorts labels and takes 1 as the positive class. The classes are therefore numbered in their declared
    order or, if there are two, with the positive class as 1, unless the scorer refers to the dataset's own labels.
    """
    are_integers = all(label.removeprefix("-").isdecimal() for label in inputs.classes)
    labels = tuple(int(label) if are_integers else label for label in inputs.classes)
    if depends_on_labels(labels):
        return np.array(labels)
    if len(labels) == 2:
        return np.argsort([1 - inputs.positive, inputs.positive])
    return np.argsort(inputs.class_order or range(len(labels)))


def _depends_on_labels(scorer: Scorer, labels: Labels) -> bool:
    """Return whether `scorer` accepts `labels`, and fails or changes its value on dummy rows if they are renamed."""
    rng, class_count = np.random.default_rng(0), len(labels)
    y = np.resize(np.arange(class_count), 20 * class_count)
    scores = rng.dirichlet(np.ones(class_count), len(y))
    predictions = Predictions(scores.argmax(axis=1), scores, ScoreType.PROBABILITY)

    def try_scorer(encoding: Array) -> float:
        try:
            return _call_scorer(scorer, y, predictions, encoding)
        except TypeError, ValueError, LookupError:
            return np.nan

    if np.isnan(value := try_scorer(np.array(labels))):
        return False
    # An explicit pos_label=1 behaves like the default, so only the keyword itself shows that it names a label.
    if getattr(scorer, "_kwargs", {}).get("pos_label") is not None:
        return True
    ranks = np.argsort(np.argsort(labels))
    renamings = [[_UNUSED_LABEL, 1], [1, _UNUSED_LABEL]] if class_count == 2 else [ranks + _UNUSED_LABEL]
    return not any(np.isclose(try_scorer(np.array(renamed)), value) for renamed in renamings)


def _call_scorer(scorer: Scorer, y: Ints, predictions: Predictions, labels: Array) -> float:
    """Call `scorer` on a classifier that returns `predictions`, with class i encoded as `labels[i]`."""
    from sklearn.base import BaseEstimator, ClassifierMixin

    order = np.argsort(labels)

    class ReplayClassifier(ClassifierMixin, BaseEstimator):
        classes_ = labels[order]

        def predict(self, X: Array) -> Array:
            return labels[predictions.labels]

        if predictions.score_type is not None:

            def decision_function(self, X: Array) -> Array:
                return np.asarray(predictions.scores)[:, order[1] if len(labels) == 2 else order]

        if predictions.score_type == ScoreType.PROBABILITY:

            def predict_proba(self, X: Array) -> Array:
                return np.asarray(predictions.scores)[:, order]

    with warnings.catch_warnings(action="ignore"):
        return float(scorer(ReplayClassifier(), np.zeros((len(y), 1)), labels[y]))
