"""Candidate partitions of the rows. A partition is an array with one group code per row."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from foldrank.core.array_types import Array, Floats, Ints
from foldrank.datasets.columns import Column
from foldrank.datasets.leakage.measurement import PILOT_QUERIES, compute_distances

MIN_GROUPS = 4
_LAST_TOKEN = re.compile(r"((?<!\d)\d+|(?<![^\W\d_])[^\W\d_]+)[\W_]*$")
_FIRST_TOKEN = re.compile(r"^[\W_]*(\d+|[^\W\d_]+)[\W_]*")
_MIN_SPIKE = 2
_NEIGHBOUR_COUNT = 16
_RADIUS_FACTORS = np.array([0.7, 1, 1.4, 2])
_MAX_BRUTE_FORCE_ROWS, _PROJECTED_DIMENSIONS = 5000, 8


def encode_groups(values: Array) -> Ints:
    """Return one code per distinct value, in order of appearance. Each missing value is a separate group."""
    codes = pd.factorize(values)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def encode_rows(X: Floats) -> Ints:
    """Return one code per distinct row of `X`, in order of appearance."""
    return encode_groups(_hash_values(X).sum(axis=1))


def merge_groups(current: Ints, proposed: Ints, y: Ints, max_confined: float = 0.1) -> Ints:
    """Return the finest partition that divides no group of `current` or `proposed` and still allows validation.

    A merged group reverts to `current` if it chains groups into over a quarter of the rows. So do the groups that
    contain nearly all of a class, if such classes make up over `max_confined` of the rows or leave only one other.
    """
    merged = _find_components(current, len(y) + proposed, 2 * len(y))[current]
    is_invalid = np.bincount(merged)[merged] > np.r_[len(y) / 4, np.bincount(current), np.bincount(proposed)].max()
    cells = encode_groups(y * 2 * len(y) + merged)
    is_confined = np.bincount(cells)[cells] > 0.9 * np.bincount(y)[y]
    if is_confined.mean() > max_confined or len(np.unique(y[is_confined])) >= y.max():
        is_invalid |= np.isin(merged, merged[is_confined])
    return encode_groups(np.where(is_invalid, -1 - current, merged))


def divides_groups(partition: Ints, groups: Ints) -> bool:
    """Return whether some of `groups` lies in several parts of `partition`."""
    return len(np.unique(groups * len(groups) + partition)) > groups.max() + 1


def describe_duplicates(X: Floats, sizes: Ints) -> tuple[bool, bool]:
    """Return two signs that the distinct rows `X`, which occur `sizes` times, do not repeat by chance.

    The first is that most repeated rows are isolated: rows that repeat by chance also have neighbours that differ in
    one column. The second is a spike in the frequencies f of `sizes`: for independent draws from any distribution,
    k! f[k] is log-convex in k (Chao, 1984).
    """
    hashes = _hash_values(X)
    has_neighbour = pd.Index((hashes.sum(axis=1, keepdims=True) - hashes).ravel()).duplicated(keep=False)
    counts, k = np.bincount(sizes, minlength=sizes.max() + 2), np.arange(2, sizes.max() + 1)
    excess = np.sqrt(counts[k]) - ((k + 1) / k * (counts[k - 1] + 1) * (counts[k + 1] + 1)) ** 0.25
    return bool(has_neighbour.reshape(X.shape)[sizes > 1].any(axis=1).mean() < 0.5), bool(excess.max() > _MIN_SPIKE)


def iter_stems(column: Column) -> Iterator[Column]:
    """Yield successively shorter stems of the texts in `column`, such as S01 from S01_1, S01-b or rep1_S01."""
    for pattern, max_tokens in ((_LAST_TOKEN, 4), (_FIRST_TOKEN, 2)):
        texts, count = pd.Series(column.levels, dtype=object), len(column.levels)
        for _ in range(max_tokens if count >= 2 * MIN_GROUPS else 0):
            # A replicate's suffix is a number or one of a few words, unlike the last word of a person's name.
            words = {match[1] for match in map(pattern.search, texts[:1000]) if match and not match[1].isdigit()}
            if len(words) > max(10, len(texts[:1000]) / 5):
                break
            texts = texts.str.replace(pattern, "", regex=True)
            codes, keys = pd.factorize(texts.str.casefold().str.replace(" ", "").replace("", None))
            if len(keys) < MIN_GROUPS:
                break
            if len(keys) < count:
                rows = np.nan_to_num(column.values, nan=-1).astype(int)
                count, values = len(keys), np.append(np.where(codes < 0, np.nan, codes), np.nan)[rows]
                yield Column(values, "category", list(texts.groupby(codes).first().loc[0:].str.strip(" _-.")))


def find_clusters(points: Array, y: Ints) -> list[Ints]:
    """Return increasingly coarse partitions of `points` into tight clusters, or none if a pilot sample has few."""
    if len(points) <= _NEIGHBOUR_COUNT or points.shape[1] < 2:
        return []
    pilot = np.random.default_rng(0).permutation(len(points))[:PILOT_QUERIES]
    neighbours, distances = _find_neighbours(points, pilot)
    is_isolated = (distances[:, 1:] > 3 * distances[:, :-1]) & (distances[:, :-1] > 0)
    # In few dimensions the clusters touch, but the agreement in class still collapses after the first neighbours.
    agreement = np.mean(y[neighbours] == y[pilot, None], axis=0)
    is_dense = points.shape[1] <= _NEIGHBOUR_COUNT and len(y) > 50 * (y.max() + 1)
    has_collapse = is_dense and agreement[0] - agreement[_NEIGHBOUR_COUNT // 2 :].mean() > 0.25
    if np.mean(_count_replicates(distances) > 0) < 0.6 and is_isolated.any(axis=1).mean() < 0.3 and not has_collapse:
        return []
    neighbours, distances = _find_neighbours(points, np.arange(len(points)))
    counts = _count_replicates(distances)
    radii = np.where(counts > 0, distances[np.arange(len(points)), counts - 1], 0)
    typical = np.median(radii[counts > 0] if counts.any() else distances[:, 0])
    partitions, max_size = [], np.clip(len(y) // 5, 3 * _NEIGHBOUR_COUNT, 8 * _NEIGHBOUR_COUNT)
    # Fixed radii add the replicates whose clusters are too close to others to be isolated.
    for limits in (np.minimum(radii[:, None], radii[neighbours]), *typical * _RADIUS_FACTORS):
        rows, ranks = np.nonzero(distances <= 1.001 * limits)
        codes = _find_components(rows, neighbours[rows, ranks], len(points))
        partitions.append(encode_groups(np.where(np.bincount(codes)[codes] > max_size, np.nan, codes)))
    return partitions


def make_blocks(points: Array, y: Ints, order: Ints, block_count: int) -> Ints:
    """Divide the rows in `order` into about `block_count` contiguous blocks, per class if they are sorted by class.

    Each boundary moves to the largest nearby step between `points`, where a recording is likely to end. It prefers
    a change of class only if that is very close: a block that is bounded by other classes scores below chance.
    """
    blocks = np.zeros(len(y), dtype=np.int64)
    parts = [order[y[order] == label] for label in np.unique(y)] if is_sorted_by_class(y[order]) else [order]
    for index, rows in enumerate(parts):
        steps, cuts = np.linalg.norm(np.diff(points[rows], axis=0), axis=1), []
        for target in range(1, block_count) if len(steps) else ():
            offsets = np.abs(np.arange(len(steps)) * block_count / len(steps) - target)
            bonus = ((np.diff(y[rows]) != 0) & (offsets < 1 / 8)) * (2 * np.median(steps) + 1e-9)
            cuts.append(np.lexsort((-steps - bonus, np.maximum(offsets, 1 / 3)))[0])
        blocks[rows] = index * block_count + np.searchsorted(cuts, np.arange(len(rows)))
    return encode_groups(blocks)


def is_sorted_by_class(y: Ints) -> bool:
    """Return whether most of `y` lies in runs that contain a third of their class, even if other rows were appended."""
    runs = np.cumsum(np.diff(y, prepend=y[0]) != 0)
    return bool(np.mean(np.bincount(runs)[runs] > np.bincount(y)[y] / 3) > 2 / 3)


def _hash_values(X: Floats) -> Ints:
    salts = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64)
    return pd.util.hash_array((np.where(np.isnan(X), np.inf, X + 0.0).view(np.uint64) ^ salts).ravel()).reshape(X.shape)


def _find_components(sources: Ints, targets: Ints, node_count: int) -> Ints:
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def _find_neighbours(points: Array, queries: Ints) -> tuple[Ints, Floats]:
    """Return the indices of the nearest neighbours of `queries`, and their ascending distances."""
    if len(queries) <= _MAX_BRUTE_FORCE_ROWS:
        squared = compute_distances(points, queries)
        squared[np.arange(len(queries)), queries] = np.inf
        neighbours = np.argpartition(squared, _NEIGHBOUR_COUNT - 1, axis=1)[:, :_NEIGHBOUR_COUNT]
    else:
        # Replicates are far closer than other rows, so they remain neighbours under a random projection.
        basis = np.linalg.qr(np.random.default_rng(0).normal(size=(points.shape[1], _PROJECTED_DIMENSIONS)))[0]
        tree = KDTree(points @ basis)  # queried in its own order, which keeps its nodes in the CPU cache
        neighbours = tree.query(tree.data[tree.indices], _NEIGHBOUR_COUNT + 1, eps=4)[1][tree.indices.argsort(), 1:]
    distances = np.column_stack([np.linalg.norm(points[rows] - points[queries], axis=1) for rows in neighbours.T])
    order = distances.argsort(axis=1)
    return np.take_along_axis(neighbours, order, 1), np.take_along_axis(distances, order, 1)


def _count_replicates(distances: Floats) -> Ints:
    """Return how many of each row's neighbours precede a significant jump in the ascending `distances`.

    For independent rows of intrinsic dimension m, m·k·log(d[k+1] / d[k]) is standard exponential at every rank k
    (Levina and Bickel, 2004). The outer ranks estimate m.
    """
    ranks = np.arange(1, distances.shape[1])
    jumps = ranks * np.diff(np.log(np.maximum(distances, distances[:, -1:] / 50 + 1e-12)), axis=1)
    best = (jumps / np.sqrt(ranks)).argmax(axis=1)
    scale = np.median(jumps[:, len(ranks) // 2 :].mean(axis=1))
    return np.where(jumps[np.arange(len(jumps)), best] > 4 * scale, best + 1, 0)
