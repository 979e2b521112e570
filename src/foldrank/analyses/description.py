"""Data for the figures that describe a dataset, subsampled and rounded to keep it small."""

from collections.abc import Callable, Sequence
from itertools import chain, combinations
from pkgutil import resolve_name

import numpy as np

from foldrank import information
from foldrank.analyses.data_tables import find_outlying_curves, summarise_features
from foldrank.classifiers.depth import MaximumDepth
from foldrank.core.array_types import Floats, Ints
from foldrank.datasets.dataset import CurveBlock, Dataset
from foldrank.preprocessing.basis import Derivatives
from foldrank.preprocessing.registry import BASES

type JsonObject = dict[str, object]

_MAX_SCATTER_POINTS = 600
_SAMPLE_CURVE_COUNT, _MAX_CLASSES, _MAX_BASIS_SIZES, _MAX_CHANNELS = 10, 8, 4, 6
_MAX_GRID_POINTS, _MAX_FITTED_ROWS, _MAX_ROWS_PER_CLASS = 500, 500, 300
_MAX_PROFILE_ROWS, _MIN_PROFILE_ROWS, _MAX_PROFILE_VALUES = 5_000, 100, 2_000_000
_MAX_SEARCHED_FEATURES, _MAX_SHOWN_FEATURES, _MAX_SYNERGY_SETS, _MAX_LEVELS = 50, 12, 3, 12
_SHUFFLE_COUNT, _MIN_SYNERGY_BITS = 3, 0.001


def describe_dataset(
    dataset: Dataset, *, derivatives: list[int], bases: dict[str, list[int]], dd_plot: bool, seed: int
) -> JsonObject:
    """Compute the data of the figures that describe a dataset.

    Parameters
    ----------
    dataset : Dataset
        The dataset.
    derivatives : list of int
        Orders of the derivatives to draw beside the sample curves.
    bases : dict of str to list of int
        Sizes of each basis from which a sample curve is reconstructed.
    dd_plot : bool
        Include the points of a depth-versus-depth plot.
    seed : int
        Seed for the samples of rows and the label shuffles.

    Returns
    -------
    dict
        JSON-serialisable data, with a key for each figure that applies, and the rows of `feature_summary` and
        `outliers`.
    """
    rng, features = np.random.default_rng(seed), dataset.features
    figures: JsonObject = {"information": _compute_information_profile(dataset, rng)}
    if features.curves:
        channels = {name: _subsample_grid(block) for name, block in features.curves.items()}
        figures["samples"], *figures["other_channels"] = _sample_curves(dataset, channels, derivatives, rng)
        figures["means"] = {name: _compute_class_means(dataset, block) for name, block in channels.items()}
        block, *other_blocks = channels.values()
        # A basis or a depth needs curves of equal length, and its figure shows one channel.
        if not other_blocks and not np.isnan(block.values).any():
            figures["approximations"] = _compute_approximations(dataset, block, bases, rng)
            figures["depths"] = _compute_depths(dataset, block, rng) if dd_plot else {}
    elif len(features.columns) == 2:
        rows = _sample_rows(np.flatnonzero(~np.isnan(features.matrix).any(axis=1)), rng, _MAX_SCATTER_POINTS)
        figures["points"] = _build_scatter_data(dataset, rows, features.matrix[rows], features.columns)
    figures |= {"feature_summary": [*summarise_features(dataset)], "outliers": find_outlying_curves(dataset)}
    return {name: data for name, data in figures.items() if data}


def _sample_rows(rows: Ints, rng: np.random.Generator, max_rows: int) -> Ints:
    return rows if len(rows) <= max_rows else np.sort(rng.choice(rows, max_rows, replace=False))


def _sample_classes(dataset: Dataset, classes: Ints, rng: np.random.Generator, rows_per_class: int) -> Ints:
    return np.concatenate([_sample_rows(np.flatnonzero(dataset.y == label), rng, rows_per_class) for label in classes])


def _select_largest_classes(dataset: Dataset, count: int) -> Ints:
    return np.sort(np.argsort(-np.bincount(dataset.y), kind="stable")[:count])


def _get_spaced_indices(count: int, max_count: int) -> Ints:
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)


def _round_values(values: Floats) -> list[float]:
    """Round `values` to about a ten-thousandth of their range."""
    spread = np.ptp(values) if values.size else 0
    return (np.round(values, 4 - int(np.floor(np.log10(spread)))) if spread else values).tolist()


def _build_scatter_data(dataset: Dataset, rows: Ints, points: Floats, axes: list[str]) -> JsonObject:
    labels = [dataset.labels[label] for label in dataset.y[rows]]
    return {"axes": axes, "x": _round_values(points[:, 0]), "y": _round_values(points[:, 1]), "labels": labels}


def _subsample_grid(block: CurveBlock) -> CurveBlock:
    indices = _get_spaced_indices(len(block.grid), _MAX_GRID_POINTS)
    return CurveBlock(block.values[:, indices], block.grid[indices], [block.columns[index] for index in indices])


def _sample_curves(
    dataset: Dataset, channels: dict[str, CurveBlock], derivatives: list[int], rng: np.random.Generator
) -> list[JsonObject]:
    """Return the same few curves of the largest classes, with their derivatives, for each of the first channels."""
    classes = _select_largest_classes(dataset, _MAX_CLASSES)
    rows = _sample_classes(dataset, classes, rng, max(2, _SAMPLE_CURVE_COUNT // len(classes)))
    return [
        {
            "channel": name,
            "channels": len(channels),
            "grid": _round_values(block.grid),
            "labels": [dataset.labels[label] for label in dataset.y[rows]],
            "derivatives": {
                str(order): [
                    _compute_derivative(curve[~np.isnan(curve)], block.grid, order) for curve in block.values[rows]
                ]
                for order in sorted({0, *derivatives})
            },
        }
        for name, block in list(channels.items())[:_MAX_CHANNELS]
    ]


def _compute_derivative(curve: Floats, grid: Floats, order: int) -> list[float]:
    if order == 0 or len(curve) < 2:
        return [] if order else _round_values(curve)
    return _round_values(Derivatives([order], grid_points=grid[: len(curve)]).fit_transform(curve[None])[0])


def _compute_class_means(dataset: Dataset, block: CurveBlock) -> JsonObject:
    """Return the mean curve of each of the largest classes, at the points that half of its curves reach."""
    means = {}
    for label in _select_largest_classes(dataset, _MAX_CLASSES):
        curves = block.values[dataset.y == label]
        is_covered = np.isnan(curves).mean(axis=0) <= 0.5
        means[dataset.labels[label]] = _round_values(np.nanmean(curves[:, is_covered], axis=0))
    return {"grid": _round_values(block.grid), "classes": means}


def _compute_approximations(
    dataset: Dataset, block: CurveBlock, bases: dict[str, list[int]], rng: np.random.Generator
) -> JsonObject:
    """Reconstruct the curve of median standard deviation from each basis, at a few of its sizes."""
    rows = _sample_rows(np.arange(len(dataset.y)), rng, _MAX_FITTED_ROWS)
    X, y = block.values[rows], dataset.y[rows]
    curve = X[[np.argsort(X.std(axis=1))[len(X) // 2]]]
    fits: dict[str, JsonObject] = {}
    for name, sizes in bases.items():
        if name not in BASES or not hasattr(basis_class := resolve_name(BASES[name].path), "inverse_transform"):
            continue
        for size in np.array(sizes)[_get_spaced_indices(len(sizes), _MAX_BASIS_SIZES)].tolist():
            try:
                basis = basis_class(size, grid_points=block.grid).fit(X, y)
            except ValueError:  # the size is too large for the data, which its cells report
                continue
            fits.setdefault(name, {})[str(size)] = _round_values(basis.inverse_transform(basis.transform(curve))[0])
    return {"grid": _round_values(block.grid), "curve": _round_values(curve[0]), "bases": fits} if fits else {}


def _compute_depths(dataset: Dataset, block: CurveBlock, rng: np.random.Generator) -> JsonObject:
    """Return the DD-plot of the two largest classes. Li, Cuesta-Albertos and Liu (2012), DD-classifier, JASA 107."""
    classes = _select_largest_classes(dataset, 2)
    rows = _sample_classes(dataset, classes, rng, _MAX_ROWS_PER_CLASS)
    model = MaximumDepth("band", grid_points=block.grid).fit(block.values[rows], dataset.y[rows])
    axes = [dataset.labels[label] for label in classes]
    return {"method": "modified band", **_build_scatter_data(dataset, rows, model.depths(block.values[rows]), axes)}


def _compute_information_profile(dataset: Dataset, rng: np.random.Generator) -> JsonObject:
    """Return relevance, interaction and net synergy in bits, each minus its mean under shuffled labels.

    The plug-in estimate is biased upward when contingency cells have few rows. The shuffles estimate that bias.
    """
    row_count, column_count = dataset.features.matrix.shape
    is_table = dataset.features.grid is None
    columns = np.arange(column_count) if is_table else _get_spaced_indices(column_count, _MAX_SHOWN_FEATURES)
    max_rows = int(np.clip(_MAX_PROFILE_VALUES // len(columns), _MIN_PROFILE_ROWS, _MAX_PROFILE_ROWS))
    rows = _sample_rows(np.arange(row_count), rng, max_rows)
    bins = int(np.clip(round(len(rows) ** 0.25), 3, 6))  # few enough that the cells of a triple are populated
    codes, y = _discretise_features(dataset, rows, columns, bins), dataset.y[rows]
    shuffles = [rng.permutation(y) for _ in range(_SHUFFLE_COUNT)]

    def compute_unbiased(measure: Callable[[Ints, Ints], Floats], indices: Ints) -> Floats:
        subset = codes[:, indices]
        return measure(subset, y) - np.mean([measure(subset, labels) for labels in shuffles], axis=0)

    relevance = compute_unbiased(information.relevance, np.arange(len(columns)))
    searched = np.argsort(-relevance, kind="stable")[:_MAX_SEARCHED_FEATURES]
    interactions = compute_unbiased(information.interaction_matrix, searched)
    pairs = list(combinations(range(len(searched)), 2))
    synergies = _select_top_sets(pairs, interactions[np.triu_indices(len(searched), 1)])
    # The features of the best pairs are shown even if they are uninformative individually.
    shown = sorted(list(dict.fromkeys(chain(*synergies, range(len(searched)))))[:_MAX_SHOWN_FEATURES])
    triples = list(combinations(shown, 3))
    synergies |= _select_top_sets(triples, compute_unbiased(_compute_triple_synergy, searched[shown]))

    notes = [f"It uses {len(rows):,} of the {row_count:,} rows, drawn at random."] * (len(rows) < row_count)
    if len(columns) < column_count:
        notes.append(f"It covers {len(columns)} evenly spaced points of the curves.")
    elif column_count > _MAX_SHOWN_FEATURES:
        scope = "all" if column_count == len(searched) else f"the {len(searched)} most informative of the"
        notes.append(
            f"Pairs were sought among {scope} {column_count:,} features, and triples among the {len(shown)} shown."
        )
    names = np.array(dataset.features.columns, dtype=object)[columns[searched]]
    matrix = interactions[np.ix_(shown, shown)]
    return {
        "class_entropy": information.entropy(y),
        "bins": bins,
        "shortcuts": notes,
        "features": names[shown].tolist(),
        "relevance": relevance[searched[shown]].round(4).tolist(),
        "interactions": matrix.round(4).tolist(),
        "spectrum": information.spectrum(matrix).round(4).tolist(),
        "synergies": [
            {"features": names[list(key)].tolist(), "bits": round(bits, 4)} for key, bits in synergies.items()
        ],
    }


def _discretise_features(dataset: Dataset, rows: Ints, columns: Ints, bins: int) -> Ints:
    """Bin numeric columns by quantile and pool rare categories. Missing values get their own code."""
    values = dataset.features.matrix[np.ix_(rows, columns)]
    missing = np.isnan(values)
    for index in np.flatnonzero(missing.any(axis=0)).tolist():
        observed = values[~missing[:, index], index]
        values[missing[:, index], index] = np.median(observed) if len(observed) else 0
    codes, names = information.discretise(values, bins=bins), dataset.features.columns
    for index, column in enumerate(columns):
        if names[column] in dataset.features.levels:
            levels = values[:, index].astype(int)
            frequency_ranks = np.argsort(np.argsort(-np.bincount(levels), kind="stable"))
            codes[:, index] = np.minimum(frequency_ranks[levels], _MAX_LEVELS - 1)
    return np.where(missing, 0, codes + 1) if missing.any() else codes


def _select_top_sets(feature_sets: Sequence[tuple[int, ...]], synergy: Floats) -> dict[tuple[int, ...], float]:
    indices = np.argsort(-synergy, kind="stable")[:_MAX_SYNERGY_SETS]
    return {feature_sets[index]: float(synergy[index]) for index in indices if synergy[index] >= _MIN_SYNERGY_BITS}


def _compute_triple_synergy(codes: Ints, y: Ints) -> Floats:
    """Return the synergy of every triple of columns, in lexicographic order."""
    triples = information.synergistic_sets(codes, y, size=3, top=_MAX_SHOWN_FEATURES**3)
    return np.array([bits for _, bits in sorted(triples)])
