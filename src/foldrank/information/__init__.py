"""Information measures on samples, as pure functions. Results are in bits.

A discrete variable is a vector of labels of any type, or a matrix whose columns are taken jointly.
"""

from foldrank.information.binning import apply_cuts, discretise, equal_width_cuts, mdl_cuts, quantile_cuts
from foldrank.information.continuous import ksg_class_information, ksg_information
from foldrank.information.discrete import (
    Decomposition,
    class_weighted_information,
    dual_total_correlation,
    entropy,
    gain_ratio,
    interaction_information,
    interaction_matrix,
    mutual_information,
    normalised_information,
    o_information,
    partial_information,
    redundancy_matrix,
    relevance,
    specific_information,
    spectrum,
    synergistic_sets,
    total_correlation,
)
from foldrank.information.distributions import hellinger, jensen_shannon, kullback_leibler, maximum_entropy

__all__ = [
    "Decomposition",
    "apply_cuts",
    "class_weighted_information",
    "discretise",
    "dual_total_correlation",
    "entropy",
    "equal_width_cuts",
    "gain_ratio",
    "hellinger",
    "interaction_information",
    "interaction_matrix",
    "jensen_shannon",
    "ksg_class_information",
    "ksg_information",
    "kullback_leibler",
    "maximum_entropy",
    "mdl_cuts",
    "mutual_information",
    "normalised_information",
    "o_information",
    "partial_information",
    "quantile_cuts",
    "redundancy_matrix",
    "relevance",
    "specific_information",
    "spectrum",
    "synergistic_sets",
    "total_correlation",
]
