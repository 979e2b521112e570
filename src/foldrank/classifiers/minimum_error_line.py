"""The linear boundary in two dimensions with the fewest training errors."""

import numpy as np
from sklearn.utils import Tags

from foldrank.classifiers.base import MarginClassifier
from foldrank.classifiers.multiclass import to_class_scores
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Count

_ANGLE_TOLERANCE = 1e-9


class MinimumErrorLine(MarginClassifier, kw_only=True):
    """Binary classifier of two features that minimises the number of training errors.

    Parameters
    ----------
    angles : int, default=None
        Number of equally spaced directions to try, of which the first best is kept. None searches exactly, in O(n² log
        n), by rotating a line about each point.

    Attributes
    ----------
    normal_ : ndarray of shape (2,)
        Unit normal. The second class is predicted where `X @ normal_ > threshold_`.
    threshold_ : float
    errors_ : int
        Number of training errors.

    References
    ----------
    Johnson and Preparata (1978), The densest hemisphere problem, Theoretical Computer Science 6(1).
    """

    angles: Count | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. y has {len(self.classes_)} classes.")
        if X.shape[1] != 2:
            raise ValueError(f"The minimum-error line needs exactly 2 features; got {X.shape[1]} feature(s).")
        if self.angles is None:
            normals = [_find_best_normal(X, y)]
        else:
            normals = [_make_unit_vector(angle) for angle in np.pi * np.arange(self.angles) / self.angles]
        cuts = [_find_best_threshold(X @ normal, y) for normal in normals]
        best = int(np.argmin([errors for errors, _, _ in cuts]))
        self.errors_, threshold, side = cuts[best]
        self.normal_, self.threshold_ = side * normals[best], side * threshold

    def _compute_scores(self, X: Floats) -> Floats:
        return to_class_scores((X @ self.normal_ - self.threshold_)[:, None])


def _make_unit_vector(angle: float) -> Floats:
    return np.array([np.cos(angle), np.sin(angle)])


def _find_best_threshold(projections: Floats, y: Ints) -> tuple[int, float, int]:
    """Return the minimum error count, its threshold, and 1 if class 1 lies above the threshold or else −1."""
    values, inverse = np.unique(projections, return_inverse=True)
    thresholds = np.concatenate([[values[0] - 1], (values[1:] + values[:-1]) / 2, [values[-1] + 1]])
    errors = (y == 0).sum() + np.append(0, np.bincount(inverse, 2 * y - 1).cumsum())
    # A threshold between values that differ only by rounding would not be reproducible in `predict`.
    is_distinct = np.concatenate([[True], np.diff(values) > 8 * np.finfo(float).eps * np.abs(values).max(), [True]])
    errors_by_side = np.column_stack([errors, len(y) - errors])[is_distinct]
    cut, flipped = divmod(int(errors_by_side.argmin()), 2)
    return int(errors_by_side[cut, flipped]), float(thresholds[is_distinct][cut]), -1 if flipped else 1


def _find_best_normal(X: Floats, y: Ints) -> Floats:
    """Return the centre of the widest arc of directions that attain the minimum error count."""
    scale = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    points, inverse = np.unique(X, axis=0, return_inverse=True)
    if len(points) == 1:
        return _make_unit_vector(0)
    label_sums = np.bincount(inverse, 2 * y - 1)
    negative_count, positive_count = np.bincount(y)
    candidates = []
    for pivot, pivot_sum in enumerate(label_sums):
        offsets = np.delete(points - points[pivot], pivot, axis=0) / scale
        angles = np.arctan2(offsets[:, 1], offsets[:, 0])
        others, starts_left = np.delete(label_sums, pivot), (angles >= 0) & (angles < np.pi)
        order = np.argsort(angles % np.pi)
        crossings = angles[order] % np.pi
        # A point changes sides when the line rotates past it. The pivot is assigned to the side with fewer errors.
        left = others[starts_left].sum() - np.where(starts_left, others, -others)[order].cumsum()
        errors = np.minimum(positive_count - left - max(pivot_sum, 0), negative_count + left + min(pivot_sum, 0))
        arcs = np.diff(crossings, append=crossings[0] + np.pi)
        errors[arcs < _ANGLE_TOLERANCE] = np.inf
        best = np.argmax(arcs * (errors == errors.min()))
        candidates.append((errors[best], -arcs[best], crossings[best] + arcs[best] / 2))
    normal = _make_unit_vector(min(candidates)[2] + np.pi / 2) / scale
    return normal / np.linalg.norm(normal)
