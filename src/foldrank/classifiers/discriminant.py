"""Linear, quadratic and regularised discriminant analysis."""

from dataclasses import KW_ONLY
from typing import Self

import numpy as np

from foldrank.classifiers.base import ClassWeightMixin, GridClassifier, LinearClassifier, ProbabilisticClassifier
from foldrank.core.array_types import Floats, Ints
from foldrank.core.estimator import Fraction, PositiveFraction

_LINEAR_TOLERANCE = 1e-4
# Minimum distance between class means along a zero-variance direction that is not attributed to rounding.
_MIN_SEPARATION = 100 * _LINEAR_TOLERANCE
_MAX_MEAN_DUPLICATES = 5
_QUADRATIC_TOLERANCE = 1e-7
# Centring a constant column leaves rounding noise of about this size, relative to its values.
_ROUNDING = 1e-12


class _GaussianClassifier(ClassWeightMixin, ProbabilisticClassifier):
    def _fit_priors_and_means(self, X: Floats, y: Ints) -> None:
        counts = np.bincount(y)
        class_totals = counts * self._compute_class_weights(y)
        self.priors_ = class_totals / class_totals.sum()
        self.means_ = np.array([X[y == label].mean(axis=0) for label in range(len(counts))])


class LinearDiscriminant(_GaussianClassifier, LinearClassifier, kw_only=True):
    """Linear discriminant analysis, with the divisor n_samples − n_classes in the pooled covariance.

    A direction with zero within-class variance determines the prediction if the class means differ along it. It is
    dropped if they do not, or if it results only from too few rows. Collinear features, constant features and
    n_features > n_samples are therefore supported.

    Parameters
    ----------
    drop_constant : bool, default=False
        Drop every direction with zero within-class variance, even an indicator of a class.
    class_weight : "balanced" or mapping, default=None
        Factors of the empirical priors.

    Attributes
    ----------
    priors_ : ndarray of shape (n_classes,)
    means_, coef_ : ndarray of shape (n_classes, n_features)
    intercept_ : ndarray of shape (n_classes,)

    References
    ----------
    Venables and Ripley (2002), Modern Applied Statistics with S, 4th ed., section 12.1.
    """

    drop_constant: bool = False

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        self._fit_priors_and_means(X, y)
        residuals = X - self.means_[y]
        noise = _ROUNDING * np.linalg.norm(X, axis=0)
        scale = _compute_inverse_norms(residuals, noise)
        residuals *= scale
        whitening, null_space = _compute_whitening(residuals)
        degrees_of_freedom = len(X) - len(self.classes_)
        whitening = whitening * (scale * np.sqrt(degrees_of_freedom))[:, None]
        if null_space.size and not self.drop_constant:
            between = (self.means_ - X.mean(axis=0)) * np.sqrt(np.bincount(y))[:, None]
            indicator_scale = np.where(scale > 0, 0, _compute_inverse_norms(between, noise))
            separating = _find_separating_directions(between, null_space * (scale + indicator_scale)[:, None])
            if separating.size and _is_separable_by_chance(X, whitening.shape[1] + len(self.classes_)):
                separating = _find_separating_directions(between, null_space * indicator_scale[:, None])
            # Assign them the smallest variance that counts as non-zero, so that they dominate all other directions.
            whitening = np.hstack([whitening, separating * np.sqrt(degrees_of_freedom) / _LINEAR_TOLERANCE])
        if not whitening.any():
            raise ValueError(
                "LDA cannot estimate a covariance: the within-class variance of every feature is 0. "
                "At least one class must have 2 distinct rows."
            )
        centre = self.priors_ @ self.means_
        means = (self.means_ - centre) @ whitening
        self.coef_ = means @ whitening.T
        self.intercept_ = np.log(self.priors_) - (means**2).sum(axis=1) / 2 - self.coef_ @ centre


def _compute_inverse_norms(columns: Floats, noise: Floats) -> Floats:
    """Return the inverse norm of each column, or 0 where the norm is at most `noise`."""
    norms = np.linalg.norm(columns, axis=0)
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > noise)


def _compute_whitening(residuals: Floats) -> tuple[Floats, Floats]:
    """Return the matrix that orthonormalises the columns of `residuals`, and a basis of their null space.

    Both have shape (n_features, n_directions). The null space is empty unless n_samples > n_features.
    """
    row_count, feature_count = residuals.shape
    is_wide = feature_count > row_count
    # The smaller Gram matrix is much cheaper than an SVD, and accurate enough for this tolerance.
    eigenvalues, vectors = np.linalg.eigh(residuals @ residuals.T if is_wide else residuals.T @ residuals)
    kept = eigenvalues > _LINEAR_TOLERANCE**2
    null_space = vectors[:, ~kept] if row_count > feature_count else np.empty((feature_count, 0))
    if is_wide:
        return residuals.T @ (vectors[:, kept] / eigenvalues[kept]), null_space
    return vectors[:, kept] / np.sqrt(eigenvalues[kept]), null_space


def _find_separating_directions(between: Floats, directions: Floats) -> Floats:
    """Return the combinations of `directions` along which the weighted, centred class means `between` differ."""
    _, separations, combinations = np.linalg.svd(between @ directions, full_matrices=False)
    return directions @ combinations[separations > _MIN_SEPARATION].T


def _is_separable_by_chance(X: Floats, parameter_count: int) -> bool:
    """Return whether `X` has so few distinct rows that any labels are separable, and unseen rows are likely."""
    return len(X) / _MAX_MEAN_DUPLICATES < len(np.unique(X, axis=0)) <= parameter_count


class QuadraticDiscriminant(_GaussianClassifier):
    """Quadratic discriminant analysis, with the divisor class size − 1 in each covariance.

    `fit` raises ValueError if the covariance of a class is singular.

    Parameters
    ----------
    class_weight
        Factors of the empirical priors, as "balanced" or a mapping. None by default.

    Attributes
    ----------
    priors_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    whitenings_ : ndarray of shape (n_classes, n_features, n_features)
        Inverse square root of each covariance.

    References
    ----------
    Venables and Ripley (2002), Modern Applied Statistics with S, 4th ed., section 12.1.
    """

    def _fit_validated(self, X: Floats, y: Ints) -> None:
        counts = np.bincount(y)
        if counts.min() <= X.shape[1]:
            raise ValueError(
                f"QDA needs more rows in every class than there are features ({X.shape[1]}), but class "
                f"{self.classes_[counts.argmin()]} has too few training rows ({counts.min()}). "
                "Use `rqda` instead."
            )
        self._fit_priors_and_means(X, y)
        roots = np.array([self._compute_covariance_root(X[y == label], label) for label in range(len(counts))])
        self.whitenings_ = np.linalg.inv(roots)
        self.intercept_ = np.log(self.priors_) - np.log(np.abs(roots.diagonal(axis1=1, axis2=2))).sum(axis=1)

    def _compute_covariance_root(self, rows: Floats, label: int) -> Floats:
        residuals = rows - self.means_[label]
        root = np.asarray(np.linalg.qr(residuals, mode="r"))
        # The diagonal holds each column's norm after projecting out the preceding columns.
        threshold = np.maximum(
            _QUADRATIC_TOLERANCE * np.linalg.norm(residuals, axis=0), _ROUNDING * np.linalg.norm(rows, axis=0)
        )
        if (np.abs(root.diagonal()) <= threshold).any():
            raise ValueError(
                f"QDA cannot invert the covariance of class {self.classes_[label]} because it has "
                "constant or collinear features. Use `rqda` instead."
            )
        return root / np.sqrt(len(rows) - 1)

    def _compute_scores(self, X: Floats) -> Floats:
        distances = [
            (((X - mean) @ whitening) ** 2).sum(axis=1)
            for mean, whitening in zip(self.means_, self.whitenings_, strict=True)
        ]
        return self.intercept_ - np.column_stack(distances) / 2


class RegularisedDiscriminant(ClassWeightMixin, ProbabilisticClassifier, GridClassifier):
    """Discriminant analysis with covariances shrunk towards the pooled one, and then towards a spherical one.

    A class may have a single row, and n_features may exceed n_samples.

    Parameters
    ----------
    shrinkage : float, default=0.1
        Weight, in (0, 1], of the spherical covariance, whose variance is the mean pooled variance.
    pooling : float, default=0.0
        Weight of the pooled covariance, from 0 (QDA) to 1 (LDA).
    class_weight : "balanced" or mapping, default=None
        Factors of the empirical priors.

    Attributes
    ----------
    means_ : ndarray
        Centred class means, in the basis `span_` if n_features > n_samples.
    spectra_ : list of tuple
        Eigenvalues and eigenvectors of each covariance, before `shrinkage`.

    References
    ----------
    Friedman (1989), Regularized Discriminant Analysis, JASA 84(405).
    """

    _shared_params = ("shrinkage",)

    shrinkage: PositiveFraction = 0.1
    _: KW_ONLY
    pooling: Fraction = 0.0

    def _fit_batch(self, models: list[Self], X: Floats, y: Ints) -> None:
        row_count, feature_count = X.shape
        self.centre_ = X.mean(axis=0)
        # The classes are identical outside the row space, so wide data need no p × p matrix.
        self.span_ = np.linalg.qr((X - self.centre_).T)[0] if feature_count > row_count else None
        points = self._embed_rows(X)
        counts = np.bincount(y)
        self.log_priors_ = np.log(counts * self._compute_class_weights(y))
        groups = [points[y == label] for label in range(len(counts))]
        self.means_ = np.array([group.mean(axis=0) for group in groups])
        residuals = points - self.means_[y]
        pooled = residuals.T @ residuals / row_count
        self.sphere_ = np.trace(pooled) / feature_count or 1.0
        if self.pooling == 1:
            self.spectra_ = [np.linalg.eigh(pooled)]
        else:
            covariances = (np.atleast_2d(np.cov(group, rowvar=False, bias=True)) for group in groups)
            self.spectra_ = [
                np.linalg.eigh((1 - self.pooling) * covariance + self.pooling * pooled) for covariance in covariances
            ]

    def _embed_rows(self, X: Floats) -> Floats:
        return X - self.centre_ if self.span_ is None else (X - self.centre_) @ self.span_

    def _score_batch(self, models: list[Self], X: Floats) -> Floats:
        points, shrinkage = self._embed_rows(X), np.array([[model.shrinkage] for model in models])
        spheres = shrinkage * self.sphere_
        spectra = [((1 - shrinkage) * np.maximum(values, 0) + spheres, axes) for values, axes in self.spectra_]
        if self.pooling == 1:  # the term in the squared points is the same for every class
            ((variances, axes),) = spectra
            means = self.means_ @ axes
            weights = means / variances[:, None]
            intercepts = self.log_priors_ - (weights * means).sum(axis=2) / 2
            return points @ (axes @ weights.mT) + intercepts[:, None]
        deviances = [
            (1 / variances) @ (((points - mean) @ axes) ** 2).T + np.log(variances).sum(axis=1, keepdims=True)
            for mean, (variances, axes) in zip(self.means_, spectra, strict=True)
        ]
        return self.log_priors_ - np.stack(deviances, axis=2) / 2
