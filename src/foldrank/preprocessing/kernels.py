"""Kernel functions. Most are surveyed in Genton (2001), Classes of Kernels for Machine Learning, JMLR 2."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import NamedTuple, cast

import numpy as np
from scipy.spatial.distance import cdist

from foldrank.core.array_types import Floats

type KernelSpec = str | Mapping[str, str | float]


@dataclass
class RowPairs:
    """All pairs of a row of `left` and a row of `right`."""

    left: Floats
    right: Floats

    @cached_property
    def r(self) -> Floats:
        """Euclidean distance of each pair."""
        return cdist(self.left, self.right)


class KernelFamily(NamedTuple):
    """A parametric kernel, whose `formula` takes `RowPairs` and the parameters."""

    formula: Callable[..., Floats]
    defaults: Callable[[float, int], dict[str, float]]
    """Maps a distance scale s and the number of features p to the default parameters."""


def _compute_anova_kernel(pairs: RowPairs, sigma: float, d: float) -> Floats:
    total = np.zeros((len(pairs.left), len(pairs.right)))
    for x, y in zip(pairs.left.T, pairs.right.T, strict=True):
        total += np.exp(-sigma * d * np.subtract.outer(x, y) ** 2)
    return total


def _compute_circular_kernel(pairs: RowPairs, sigma: float) -> Floats:
    u = np.minimum(pairs.r / sigma, 1)
    return 2 / np.pi * (np.arccos(u) - u * np.sqrt(1 - u**2))


def _compute_spherical_kernel(pairs: RowPairs, sigma: float) -> Floats:
    u = np.minimum(pairs.r / sigma, 1)
    return 1 - 1.5 * u + 0.5 * u**3


# The names follow the formulas in docs/methods.md.
KERNEL_FAMILIES: dict[str, KernelFamily] = {
    "gaussian": KernelFamily(lambda pairs, sigma: np.exp(-((pairs.r / sigma) ** 2) / 2), lambda s, p: {"sigma": s}),
    "linear": KernelFamily(lambda pairs, c: pairs.left @ pairs.right.T + c, lambda s, p: {"c": 0}),
    "exponential": KernelFamily(
        lambda pairs, sigma: np.exp(-pairs.r / (2 * sigma**2)), lambda s, p: {"sigma": math.sqrt(s / 2)}
    ),
    "laplacian": KernelFamily(lambda pairs, sigma: np.exp(-pairs.r / sigma), lambda s, p: {"sigma": s}),
    "anova": KernelFamily(_compute_anova_kernel, lambda s, p: {"sigma": p / (2 * s**2), "d": 1}),
    "rational-quadratic": KernelFamily(lambda pairs, c: c / (pairs.r**2 + c), lambda s, p: {"c": s**2}),
    # Negated, since the standard form has no positive eigenvalue after centring.
    "multiquadric": KernelFamily(lambda pairs, c: -np.hypot(pairs.r, c), lambda s, p: {"c": s}),
    "inverse-multiquadric": KernelFamily(lambda pairs, c: 1 / np.hypot(pairs.r, c), lambda s, p: {"c": s}),
    "circular": KernelFamily(_compute_circular_kernel, lambda s, p: {"sigma": 2 * s}),
    "spherical": KernelFamily(_compute_spherical_kernel, lambda s, p: {"sigma": 2 * s}),
    "wave": KernelFamily(lambda pairs, sigma: np.sinc(pairs.r / (np.pi * sigma)), lambda s, p: {"sigma": s / 2}),
    "power": KernelFamily(lambda pairs, b: -(pairs.r**b), lambda s, p: {"b": 1}),
    "log": KernelFamily(lambda pairs, b: -np.log1p(pairs.r**b), lambda s, p: {"b": 1}),
    "cauchy": KernelFamily(lambda pairs, sigma: 1 / (1 + (pairs.r / sigma) ** 2), lambda s, p: {"sigma": s}),
    "t-student": KernelFamily(lambda pairs, b: 1 / (1 + pairs.r**b), lambda s, p: {"b": 1}),
}


class Kernel(NamedTuple):
    """A kernel with all its parameters, on one `column` or, if that is None, on all columns."""

    name: str
    parameters: Mapping[str, float]
    column: int | None = None


def resolve_kernels(
    specs: KernelSpec | Sequence[KernelSpec], X: Floats, widths: Sequence[float], *, per_feature: bool
) -> list[Kernel]:
    """Create a kernel for each of `specs` and `widths`, with unset parameters scaled to the distances in `X`."""
    parsed_specs = [_parse_kernel_spec(name) for name in ([specs] if isinstance(specs, str | Mapping) else specs)]
    if not parsed_specs or not len(widths) or min(widths) <= 0:
        raise ValueError(f"kernels and widths must not be empty, nor any width <= 0; got {specs} and {widths}.")
    kernels: list[Kernel] = []
    for column in range(X.shape[1]) if per_feature else [None]:
        values = _select_column(X, column)
        distance = math.sqrt(2 * values.var(axis=0).sum()) if np.ptp(values, axis=0).any() else 1.0
        for name, params in parsed_specs:
            variants = [KERNEL_FAMILIES[name].defaults(width * distance, values.shape[1]) | params for width in widths]
            distinct = [variant for index, variant in enumerate(variants) if variant not in variants[:index]]
            kernels += [Kernel(name, variant, column) for variant in distinct]
    return kernels


def iter_gram_matrices(kernels: Sequence[Kernel], left: Floats, right: Floats) -> Iterator[Floats]:
    """Yield the Gram matrix of each of `kernels`. Consecutive kernels on the same columns reuse their distances."""
    pairs, column = RowPairs(left, right), None
    for kernel in kernels:
        if kernel.column != column:
            column = kernel.column
            pairs = RowPairs(_select_column(left, column), _select_column(right, column))
        yield KERNEL_FAMILIES[kernel.name].formula(pairs, **kernel.parameters)


def _select_column(X: Floats, column: int | None) -> Floats:
    return X if column is None else X[:, [column]]


def _parse_kernel_spec(kernel: KernelSpec) -> tuple[str, dict[str, float]]:
    params = dict(kernel) if isinstance(kernel, Mapping) else {"name": kernel}
    name = str(params.pop("name", None))
    if name not in KERNEL_FAMILIES:
        raise ValueError(f"Unknown kernel {name!r}. Choose from {', '.join(KERNEL_FAMILIES)}.")
    defaults = KERNEL_FAMILIES[name].defaults(1, 1)
    for key, value in params.items():
        if key not in defaults:
            raise ValueError(f"The {name} kernel takes {' and '.join(defaults)}, not {key!r}.")
        if not isinstance(value, Real) or not (0 < float(value) < math.inf or value == defaults[key]):
            raise ValueError(f"The {name} kernel's {key} must be a positive number; got {value!r}.")
    return name, cast(dict[str, float], params)
