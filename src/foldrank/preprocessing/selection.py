"""Greedy forward feature selection by information-theoretic criteria.

Brown, Pocock, Zhao and Luján (2012), Conditional Likelihood Maximisation, JMLR 13, compares the criteria.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from itertools import accumulate, chain, islice, repeat
from typing import Literal

import numpy as np

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.core.estimator import Count, NonNegative
from foldrank.information import discretise, ksg_class_information
from foldrank.information.counting import DiscreteColumns, combine_codes, encode_outcomes
from foldrank.preprocessing.base import NestedTransformer

_DECIMALS = 10  # scores that differ only by rounding are ties, which the lowest index wins

type _Scores = Iterator[Floats]


class ForwardSelector(NestedTransformer):
    """Base class of forward selection. `transform` returns the selected columns, unbinned, in order of selection.

    Parameters
    ----------
    k : int, default=10
        Maximum number of columns.
    binning : {"quantile", "width", "mdl"}, default="quantile"
        The `method` of `foldrank.information.discretise`.
    bins : int, optional
        Number of bins. By default it depends on the number of rows.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_selected,)
        Indices of the selected columns.
    scores_ : ndarray of shape (n_selected,)
        Criterion of each column at its selection.
    """

    _shared_params = ("k",)
    _is_supervised = True

    k: Count = 10
    _: KW_ONLY
    binning: Literal["quantile", "width", "mdl"] = "quantile"
    bins: int | None = None

    def _fit(self, X: Floats, y: Array | None) -> None:
        classes = encode_outcomes(np.asarray(y))
        binned = discretise(X, classes, method=self.binning, bins=self.bins)
        self.ranking_, self.scores_ = self._select_features(X, binned, classes)

    def _transform(self, X: Floats) -> Floats:
        return X[:, self.ranking_]

    def _select_features(self, X: Floats, binned: Ints, y: Ints) -> tuple[Ints, Floats]:
        columns, selected, scores = DiscreteColumns(binned), list[int](), []
        relevance = columns.compute_information(y)
        # Every criterion equals the relevance until a feature is selected.
        rounds = chain([relevance], self._iter_scores(columns, y, relevance, selected))
        for criterion in islice(rounds, min(self.k, binned.shape[1])):
            rounded = criterion.round(_DECIMALS)
            rounded[selected] = -np.inf
            selected.append(int(rounded.argmax()))
            scores.append(rounded.max())
        return np.array(selected), np.array(scores)

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        """Yield the criterion of all columns after each feature of `selected`, to which the caller appends."""
        raise NotImplementedError


class MutualInformation(ForwardSelector):
    """Select by the mutual information I(X; y).

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Lewis (1992), Feature selection and feature extraction for text categorization.
    """

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        return repeat(relevance)


class MIFS(ForwardSelector, kw_only=True):
    """Select by I(X; y) - beta Σ I(X; S), over the selected features S.

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.
    beta : float, default=0.7
        Weight of the redundancy.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Battiti (1994), IEEE Transactions on Neural Networks 5(4).
    """

    beta: NonNegative = 0.7

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        for redundancy in accumulate(columns.compute_information(columns.codes[index]) for index in selected):
            yield relevance - self.beta * redundancy


class MRMR(ForwardSelector):
    """Select by I(X; y) minus the mean of I(X; S) over the selected features S.

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Peng, Long and Ding (2005), IEEE Transactions on PAMI 27(8).
    """

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        for redundancy in accumulate(columns.compute_information(columns.codes[index]) for index in selected):
            yield relevance - redundancy / len(selected)


class JMI(ForwardSelector):
    """Select by Σ I(X, S; y), over the selected features S.

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Yang and Moody (1999), Advances in NIPS 12.
    """

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        return accumulate(relevance[index] + columns.compute_information(y, columns.codes[index]) for index in selected)


class CMIM(ForwardSelector):
    """Select by the minimum of I(X; y | S) over the selected features S.

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Fleuret (2004), JMLR 5.
    """

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        return accumulate((columns.compute_information(y, columns.codes[index]) for index in selected), np.minimum)


class ConditionalInformation(ForwardSelector):
    """Select by I(X; y | S), where S is the joint variable of all selected features.

    In a small sample a few features determine y, and every score is then 0. The search then restarts among the
    remaining features, rather than continuing in column order.

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Brown, Pocock, Zhao and Luján (2012), JMLR 13.
    """

    def _iter_scores(self, columns: DiscreteColumns, y: Ints, relevance: Floats, selected: list[int]) -> _Scores:
        joint = np.zeros_like(y)
        for index in selected:
            joint = _merge_pure_cells(combine_codes(joint, columns.codes[index]), y)
            gains = columns.compute_information(y, joint)
            if not gains.round(_DECIMALS).any():
                gains, joint = relevance, np.zeros_like(y)
            yield gains


class TwoStage(MIFS, kw_only=True):
    """Apply MIFS to the most informative features, then select the others by mutual information.

    Parameters
    ----------
    k, binning, bins
        As for `ForwardSelector`.
    shortlist : int, default=100
        Number of features for MIFS.
    screen : {"binned", "ksg"}, default="binned"
        Estimator of the mutual information. "ksg" uses nearest neighbours, and is much slower.
    beta : float, default=0.7
        Weight of the redundancy.

    Attributes
    ----------
    ranking_, scores_ : ndarray
        As for `ForwardSelector`.

    References
    ----------
    Battiti (1994), IEEE Transactions on Neural Networks 5(4). Ross (2014), PLoS ONE 9(2).
    """

    shortlist: Count = 100
    screen: Literal["binned", "ksg"] = "binned"

    def _select_features(self, X: Floats, binned: Ints, y: Ints) -> tuple[Ints, Floats]:
        if self.screen == "binned":
            relevance = DiscreteColumns(binned).compute_information(y)
        else:
            relevance = np.array([ksg_class_information(column, y) for column in X.T])
        order = np.argsort(-relevance.round(_DECIMALS), kind="stable")
        shortlist, remainder = np.sort(order[: self.shortlist]), order[self.shortlist : self.k]
        ranking, scores = super()._select_features(X[:, shortlist], binned[:, shortlist], y)
        return np.append(shortlist[ranking], remainder), np.append(scores, relevance[remainder])


def _merge_pure_cells(joint: Ints, y: Ints) -> Ints:
    """Merge the single-class cells of `joint` into one per class. They add no conditional information."""
    joint_with_class = combine_codes(joint, y)
    is_pure = np.bincount(joint_with_class)[joint_with_class] == np.bincount(joint)[joint]
    return encode_outcomes(np.where(is_pure, -1 - y, joint))
