"""Plug-in information measures of discrete samples. See Cover and Thomas (2006), chapter 2."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from foldrank.core.array_types import Floats
from foldrank.information.counting import DiscreteColumns, compute_count_entropy, encode_outcomes


def entropy(*variables: ArrayLike, given: ArrayLike | None = None, miller_madow: bool = False) -> float:
    """Compute the joint entropy, optionally conditional.

    Parameters
    ----------
    *variables : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.
    given : array-like, optional
        Discrete variable to condition on.
    miller_madow : bool, default=False
        Whether to add the bias correction (occupied cells - 1) / (2n ln 2) of Miller (1955) to each joint entropy.

    Returns
    -------
    float
        In bits.
    """
    if given is not None:
        joint = entropy(*variables, given, miller_madow=miller_madow)
        return joint - entropy(given, miller_madow=miller_madow)
    counts = np.bincount(encode_outcomes(*variables))
    correction = (len(counts) - 1) / (2 * counts.sum() * np.log(2)) if miller_madow else 0
    return float(compute_count_entropy(counts) + correction)


def mutual_information(
    x: ArrayLike, y: ArrayLike, *, given: ArrayLike | None = None, miller_madow: bool = False
) -> float:
    """Compute I(x; y), also known as information gain, or I(x; y | given).

    Parameters
    ----------
    x, y : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.
    given : array-like, optional
        Discrete variable to condition on.
    miller_madow : bool, default=False
        Whether to add the bias correction (occupied cells - 1) / (2n ln 2) of Miller (1955) to each joint entropy.

    Returns
    -------
    float
        In bits. It can be negative only with `miller_madow`.
    """
    entropy_x, entropy_y, joint_entropy = (
        entropy(*variables, given=given, miller_madow=miller_madow) for variables in ([x], [y], [x, y])
    )
    information = entropy_x + entropy_y - joint_entropy
    return information if miller_madow else max(information, 0.0)


def relevance(X: ArrayLike, y: ArrayLike) -> Floats:
    """Compute I(X_j; y) for every column j.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        One discrete variable per column.
    y : array-like of shape (n_samples,)
        Class labels.

    Returns
    -------
    ndarray of shape (n_features,)
        In bits.
    """
    return np.maximum(DiscreteColumns(X).compute_information(encode_outcomes(y)), 0)


def normalised_information(x: ArrayLike, y: ArrayLike) -> float:
    """Compute I(x; y) / min(H(x), H(y)).

    Parameters
    ----------
    x, y : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    float
        Between 0 and 1. It is 0 if either variable is constant.
    """
    return _normalise_information(mutual_information(x, y), min(entropy(x), entropy(y)))


def gain_ratio(x: ArrayLike, y: ArrayLike) -> float:
    """Compute I(x; y) / H(x).

    Parameters
    ----------
    x, y : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    float
        Between 0 and 1. It is 0 if `x` is constant.

    References
    ----------
    Quinlan (1986), Induction of Decision Trees.
    """
    return _normalise_information(mutual_information(x, y), entropy(x))


def specific_information(x: ArrayLike, y: ArrayLike) -> Floats:
    """Compute KL(p(x | y = k) ‖ p(x)) for each class k.

    Parameters
    ----------
    x, y : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    ndarray of shape (n_classes,)
        In bits, in the sorted order of the classes.

    References
    ----------
    Williams and Beer (2010), Nonnegative Decomposition of Multivariate Information.
    """
    values, classes = encode_outcomes(x), encode_outcomes(y)
    joint = encode_outcomes(classes, values)
    _, first, counts = np.unique(joint, return_index=True, return_counts=True)
    within_class = counts / np.bincount(classes)[classes[first]]
    overall = np.bincount(values)[values[first]] / len(values)
    return np.bincount(classes[first], rel_entr(within_class, overall)) / np.log(2)


def class_weighted_information(x: ArrayLike, y: ArrayLike, *, exponent: float = 1.0) -> float:
    """Average the specific information, with weight p_k / p_k ** exponent for class k.

    Parameters
    ----------
    x, y : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.
    exponent : float, default=1.0
        0 gives I(x; y), and 1 weights all classes equally.

    Returns
    -------
    float
        In bits.
    """
    weights = np.bincount(encode_outcomes(y)) ** (1.0 - exponent)
    return float(np.average(specific_information(x, y), weights=weights))


def _normalise_information(information: float, maximum: float) -> float:
    return min(information / maximum, 1.0) if maximum > 0 else 0.0


class Decomposition(NamedTuple):
    """Partial information decomposition, in bits. The four terms sum to I(first, second; target)."""

    redundancy: float
    unique_first: float
    unique_second: float
    synergy: float


def interaction_information(first: ArrayLike, second: ArrayLike, target: ArrayLike) -> float:
    """Compute synergy minus redundancy, which is symmetric in the three variables.

    Parameters
    ----------
    first, second, target : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    float
        In bits.

    References
    ----------
    McGill (1954), Multivariate Information Transmission.
    """
    return mutual_information(first, second, given=target) - mutual_information(first, second)


def partial_information(first: ArrayLike, second: ArrayLike, target: ArrayLike) -> Decomposition:
    """Decompose I(first, second; target) into redundant, unique and synergistic information.

    Parameters
    ----------
    first, second, target : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    Decomposition

    References
    ----------
    Williams and Beer (2010), Nonnegative Decomposition of Multivariate Information.
    """
    priors = np.bincount(encode_outcomes(target))
    specific = np.array([specific_information(source, target) for source in (first, second)])
    redundancy = float(np.average(specific.min(axis=0), weights=priors))
    unique_first, unique_second = (np.average(specific, axis=1, weights=priors) - redundancy).tolist()
    synergy = mutual_information(encode_outcomes(first, second), target) - redundancy - unique_first - unique_second
    return Decomposition(redundancy, unique_first, unique_second, synergy)


def total_correlation(*variables: ArrayLike) -> float:
    """Compute the sum of the entropies minus the joint entropy, as in Watanabe (1960).

    Parameters
    ----------
    *variables : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    float
        In bits.
    """
    return sum(map(entropy, variables)) - entropy(*variables)


def dual_total_correlation(*variables: ArrayLike) -> float:
    """Compute the joint entropy minus each variable's entropy given all others, as in Han (1978).

    Parameters
    ----------
    *variables : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    float
        In bits.
    """
    if len(variables) < 2:
        raise ValueError(f"Expected at least 2 variables, as separate arguments; got {len(variables)}.")
    subsets = (variables[:index] + variables[index + 1 :] for index in range(len(variables)))
    return sum(entropy(*subset) for subset in subsets) - (len(variables) - 1) * entropy(*variables)


def o_information(*variables: ArrayLike) -> float:
    """Compute total correlation minus dual total correlation, as in Rosas et al. (2019).

    Parameters
    ----------
    *variables : array-like of shape (n_samples,) or (n_samples, n_columns)
        Discrete variables.

    Returns
    -------
    float
        In bits. Positive if redundancy dominates, and negative if synergy does.
    """
    return total_correlation(*variables) - dual_total_correlation(*variables)


def redundancy_matrix(X: ArrayLike, *, given: ArrayLike | None = None) -> Floats:
    """Compute I(X_i; X_j), or I(X_i; X_j | given), for all pairs of columns.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        One discrete variable per column.
    given : array-like, optional
        Discrete variable to condition on.

    Returns
    -------
    ndarray of shape (n_features, n_features)
        In bits, with the entropies on the diagonal.
    """
    columns = DiscreteColumns(X)
    condition = None if given is None else encode_outcomes(given)
    matrix = np.array([columns.compute_information(column, condition) for column in columns.codes])
    return np.maximum((matrix + matrix.T) / 2, 0)


def interaction_matrix(X: ArrayLike, y: ArrayLike) -> Floats:
    """Compute the interaction information of each pair of columns with the class.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        One discrete variable per column.
    y : array-like of shape (n_samples,)
        Class labels.

    Returns
    -------
    ndarray of shape (n_features, n_features)
        In bits, with zeros on the diagonal. Positive for synergy, and negative for redundancy.

    References
    ----------
    Jakulin and Bratko (2003), Analyzing Attribute Dependencies.
    """
    matrix = redundancy_matrix(X, given=y) - redundancy_matrix(X)
    np.fill_diagonal(matrix, 0)
    return matrix


def spectrum(matrix: ArrayLike) -> Floats:
    """Compute the eigenvalues of a symmetric matrix. Those of an interaction matrix sum to 0.

    Parameters
    ----------
    matrix : array-like of shape (n, n)
        Symmetric matrix.

    Returns
    -------
    ndarray of shape (n,)
        In descending order.
    """
    return np.linalg.eigvalsh(np.asarray(matrix, dtype=float))[::-1]


def synergistic_sets(
    X: ArrayLike, y: ArrayLike, *, size: int = 2, top: int = 10
) -> list[tuple[tuple[int, ...], float]]:
    """Find the sets of columns whose joint information about the class most exceeds the sum of their individual ones.

    The search is exhaustive, so preselect the columns of a wide table. Sparse cells inflate the values.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        One discrete variable per column.
    y : array-like of shape (n_samples,)
        Class labels.
    size : int, default=2
        Number of columns in a set.
    top : int, default=10
        Number of sets to return.

    Returns
    -------
    list of (tuple of int, float)
        Column indices and net synergy in bits, in descending order of synergy.
    """
    if size < 2:
        raise ValueError(f"size must be at least 2; got {size}.")
    columns, classes = DiscreteColumns(X), encode_outcomes(y)
    individual = columns.compute_information(classes)
    candidates = []
    for prefix in combinations(range(len(individual) - 1), size - 1):
        joint = encode_outcomes(columns.codes[list(prefix)].T)
        max_synergy = compute_count_entropy(np.bincount(classes)) - individual[list(prefix)].sum() - individual
        with_classes = columns.compute_joint_entropies(encode_outcomes(joint, classes))
        synergy = max_synergy + columns.compute_joint_entropies(joint) - with_classes
        candidates += [((*prefix, last), float(synergy[last])) for last in range(prefix[-1] + 1, len(individual))]
    return sorted(candidates, key=lambda item: -round(item[1], 12))[:top]
