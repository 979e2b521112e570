"""The analyses by name. Each is the name of a result table and, except `sweep`, a value of the study key `analyses`."""

from collections.abc import Callable

from foldrank.analyses.base import CrossValidation, ResultRow, score_sweep_point
from foldrank.analyses.coefficients import compute_coefficients
from foldrank.analyses.importance import compute_importance
from foldrank.analyses.label_noise import compute_label_noise
from foldrank.analyses.learning_curve import compute_learning_curve
from foldrank.analyses.permutation import run_permutation_test

ANALYSES: dict[str, Callable[[CrossValidation], list[ResultRow]]] = {
    "importance": compute_importance,
    "permutation": run_permutation_test,
    "learning_curve": compute_learning_curve,
    "coefficients": compute_coefficients,
    "label_noise": compute_label_noise,
    "sweep": score_sweep_point,
}
