"""A support vector machine on a learned mixture of kernels."""

import numpy as np

from foldrank.classifiers.distances import make_row_blocks
from foldrank.classifiers.svm.kernel_svm import BaseKernelSVM
from foldrank.classifiers.svm.solver import POLYNOMIAL, KernelFunction, ProductFunction, RowBlocks
from foldrank.core.array_types import Floats, Ints
from foldrank.preprocessing.kernel_mixture import KernelMixture


class MixtureSVM(KernelMixture, BaseKernelSVM):
    """One-vs-one SVM on a `KernelMixture`, which documents the other parameters and attributes.

    Parameters
    ----------
    C : float, default=1.0
        Cost of margin violations. The mixture is scaled to a mean diagonal of 1, so `C` is comparable between kernels.
    class_weight : "balanced" or mapping, default=None
        Factors of `C`.

    Attributes
    ----------
    solution_ : Solution
        Support vector indices, dual coefficients and intercepts.

    References
    ----------
    Cortes, Mohri and Rostamizadeh (2012), Algorithms for Learning Kernels Based on Centered Alignment, JMLR 13.
    """

    _shared_params = ("C",)

    def _create_kernel(self, feature_count: int) -> KernelFunction:
        return KernelFunction(POLYNOMIAL, 1.0)  # the products are the kernel's values already

    def _prepare_train_products(self, X: Floats, y: Ints) -> ProductFunction:
        gram = self._fit_mixture(X, y)
        self.scale_ = np.trace(gram) / len(gram) or 1.0
        gram /= self.scale_
        return lambda rows, columns: iter([(slice(0, len(rows)), gram[np.ix_(rows, columns)])])

    def _iter_test_products(self, X: Floats, support: Ints) -> RowBlocks:
        return (
            (block, self._compute_gram(X[block])[:, support] / self.scale_) for block in make_row_blocks(X, self.X_fit_)
        )
