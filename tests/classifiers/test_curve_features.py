"""The ROCKET family and QUANT against plain NumPy definitions."""

import tracemalloc
from itertools import groupby

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate1d
from scipy.special import xlogy
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import StandardScaler

from foldrank.classifiers.feature_cache import FEATURE_CACHE, FeatureCache
from foldrank.classifiers.quant import Quant
from foldrank.classifiers.quant.classifier import compute_quantile_features
from foldrank.classifiers.quant.forest import grow_forest
from foldrank.classifiers.rocket import Hydra, MiniRocket, MultiRocket, MultiRocketHydra, ridge
from foldrank.classifiers.rocket.convolutions import TAPS
from foldrank.classifiers.rocket.hydra import count_extreme_responses, draw_kernels
from foldrank.classifiers.trees.gini.growth import add_votes


def make_random_walks(rows, channels, points):
    return np.random.default_rng(0).standard_normal((rows, channels, points)).cumsum(axis=2)


def fit_curves(model, curves):
    """Return the fitted `model` and its scaled curves."""
    X = curves.reshape(len(curves), -1)
    model.set_params(grid_points=range(curves.shape[2]), random_state=0).fit(X, np.arange(len(X)) % 3)
    return model, model._to_scaled_curves(X)


def compute_features(transform, curves):
    return np.vstack(list(transform.iter_features(curves))).T.astype(float)


def convolve_curves(curves, weights, dilation):
    dilated = np.zeros(8 * dilation + 1)
    dilated[::dilation] = weights
    return correlate1d(curves.astype(float).sum(axis=1), dilated, mode="constant")


def pool_values(values):
    indices = np.flatnonzero(values > 0)
    if not len(indices):
        return [0, 0, -1, 0]
    longest_run = max(len(list(run)) for is_positive, run in groupby(values > 0) if is_positive)
    return [len(indices) / len(values), values[indices].mean(), indices.mean(), longest_run]


@pytest.mark.parametrize("channels, points", [(1, 40), (4, 18), (1, 2)])
@pytest.mark.parametrize("model, orders", [(MiniRocket(1100), [0]), (MultiRocket(2700), [0, 1])])
def test_rocket_features_equal_their_definition(model, orders, channels, points):
    # Sums of integers are exact in either precision.
    model, curves = fit_curves(model, np.round(8 * make_random_walks(18, channels, points)))
    rows = [0, 15, 17]
    for transform, order in zip(model.transforms_, orders, strict=True):
        convolutions, expected = transform.convolutions, []
        for index, margin in enumerate(convolutions.margins):
            weights = np.where(np.isin(np.arange(9), TAPS[index % 84]), 2, -1)
            summed = np.diff(curves, order)[:, convolutions.channels[index]]
            outputs = convolve_curves(summed, weights, convolutions.dilations[index])
            indices = np.arange(*convolutions.starts[index : index + 2])
            quantiles = np.quantile(outputs, (indices + 1) * (1 + 5**0.5) / 2 % 1, axis=1)
            assert np.isclose(quantiles.T, transform.biases[indices], atol=1e-6).all(axis=1).any()
            outputs = outputs[rows, margin : points - order - margin]
            for bias in transform.biases[indices]:
                expected.append([pool_values(output - bias)[: 1 if len(orders) == 1 else 4] for output in outputs])
        assert_allclose(compute_features(transform, curves)[rows], np.hstack(expected), rtol=1e-5)


@pytest.mark.parametrize("model, feature_count", [(MiniRocket(), 9996), (MultiRocket(), 49728), (Hydra(), 6144)])
def test_feature_count_is_that_of_the_paper(model, feature_count):
    model, _ = fit_curves(model, make_random_walks(4, 1, 300))
    assert sum(map(len, model.coef_)) == feature_count


def test_dilations_span_the_curve_and_half_of_the_convolutions_are_padded():
    convolutions = fit_curves(MiniRocket(), make_random_walks(4, 1, 300))[0].transforms_[0].convolutions
    assert (convolutions.dilations.min(), convolutions.dilations.max()) == (1, 299 // 8)
    assert np.mean(convolutions.margins == 0) == 0.5


@pytest.mark.parametrize("channels, points, dilation_count", [(1, 40, 3), (6, 17, 2), (2, 5, 1)])
def test_hydra_features_equal_their_definition(channels, points, dilation_count):
    model, curves = fit_curves(Hydra(5, kernels=4, kernel_seed=3), make_random_walks(18, channels, points))
    weights, summed_channels = draw_kernels(curves.shape, 5, 4, 3)
    assert_allclose(weights.sum(axis=3), np.zeros((dilation_count, 5, 4)), atol=1e-6)
    assert_allclose(np.abs(weights).sum(axis=3), 1, rtol=1e-6)
    counts = np.zeros((18, dilation_count, 5, 2, 4))
    for level, group in np.ndindex(dilation_count, 5):
        summed = np.diff(curves, group % 2)[:, summed_channels[level, group]]
        responses = np.stack([convolve_curves(summed, kernel, 2**level) for kernel in weights[level, group]], axis=1)
        counts[:, level, group, 0] = (responses * (responses == responses.max(axis=1, keepdims=True))).sum(axis=2)
        counts[:, level, group, 1] = (responses == responses.min(axis=1, keepdims=True)).sum(axis=2)
    assert_allclose(count_extreme_responses(curves, 5, 4, 3), counts.reshape(18, -1), atol=1e-5)
    counts[:, :, :, 0] /= curves.std(axis=2).mean()
    roots = np.sqrt(counts.clip(0)).reshape(18, -1)
    scales = roots.std(axis=0, ddof=1) + (roots == 0).mean(axis=0) ** 4
    expected = np.where(roots > 0, (roots - roots.mean(axis=0)) / scales, 0)
    assert_allclose(compute_features(model.transforms_[0], curves), expected, atol=1e-3)


@pytest.mark.parametrize("class_weight", [None, {0: 3.0}])
@pytest.mark.parametrize("max_stored_values", [0, 2**26])
@pytest.mark.parametrize("model", [MiniRocket(84), MultiRocketHydra(1400, groups=4)], ids=["tall", "wide"])
def test_decision_function_is_that_of_scikit_learns_ridge(model, max_stored_values, class_weight, monkeypatch):
    monkeypatch.setattr(ridge, "_MAX_STORED_VALUES", max_stored_values)
    walks = make_random_walks(120, 2, 30)
    walks[::3, 0, 10] += 3
    model, curves = fit_curves(model.set_params(class_weight=class_weight), walks[:100])
    X_test, parts = walks[100:].reshape(20, -1), []
    for transform in model.transforms_:
        features = compute_features(transform, np.concatenate([curves, model._to_scaled_curves(X_test)]))
        parts.append(StandardScaler(with_std=not transform.is_scaled).fit(features[:100]).transform(features))
    features = np.hstack(parts)
    reference = RidgeClassifierCV(np.logspace(-3, 3, 10), class_weight=class_weight)
    expected = reference.fit(features[:100], np.arange(100) % 3).decision_function(features[100:])
    assert_allclose(model.decision_function(X_test), expected, atol=1e-7)


def test_multirocket_does_not_hold_all_features_in_memory(monkeypatch):
    monkeypatch.setattr(ridge, "_MAX_STORED_VALUES", 0)
    MultiRocket.warm_up()
    tracemalloc.start()
    try:
        fit_curves(MultiRocket(), make_random_walks(200, 1, 12))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 200 * 49728 * 4 / 3


def compute_interval_quantiles(values, depth):
    features = []
    for count in (2**level for level in range(depth) if 2**level <= len(values)):
        bounds = np.linspace(0, len(values), count + 1).astype(int)
        intervals = np.column_stack([bounds[:-1], bounds[1:]])
        if np.quantile(np.diff(bounds), 0.5, method="lower") > 1:
            intervals = np.vstack([intervals, intervals[:-1] + int(np.ceil(len(values) / count / 2))])
        for start, end in intervals:
            quantile_count = -(-(end - start) // 4)
            quantiles = np.quantile(values[start:end], np.linspace(0, 1, quantile_count) if end - start > 4 else [0.5])
            features.extend(quantiles - np.arange(quantile_count) % 2 * values[start:end].mean())
    return features


@pytest.mark.parametrize("channels, points, depth", [(1, 150, 6), (3, 24, 6), (2, 49, 3), (1, 3, 6)])
def test_quant_features_equal_their_definition(channels, points, depth):
    curves, expected = make_random_walks(2, channels, points), []
    for curve in curves.reshape(-1, points):
        smoothed = np.convolve(np.pad(np.diff(curve), 2, mode="edge"), np.full(5, 0.2), mode="valid")
        for values in (curve, smoothed, np.diff(curve, 2), np.abs(np.fft.rfft(curve))):
            expected += compute_interval_quantiles(values, depth)
    assert_allclose(compute_quantile_features(curves, depth, 4), np.reshape(expected, (2, -1)), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_every_node_has_the_split_of_lowest_entropy(seed):
    # A binary feature has one split, so trying all features leaves nothing to chance.
    rng = np.random.default_rng(seed)
    X, y = (rng.random((80, 37)) < 0.3).astype(np.float32), rng.integers(4, size=80)

    def compute_entropy(rows, feature):
        sides = [np.bincount(y[rows[X[rows, feature] == value]], minlength=4) for value in (0, 1)]
        return sum(xlogy(side.sum(), side.sum()) - xlogy(side, side).sum() for side in sides)

    nodes, roots = grow_forest(X, y, np.ones(4), 2, 37, rng)
    pending = [(roots[1], np.arange(80))]
    for address, rows in pending:
        feature, threshold, left, label = nodes[address]
        if label >= 0:
            assert set(y[rows]) == {label}
            continue
        assert compute_entropy(rows, feature) <= min(compute_entropy(rows, other) for other in range(37)) + 1e-3
        pending += [(left, rows[X[rows, feature] <= threshold]), (left + 1, rows[X[rows, feature] > threshold])]
    assert len(pending) == len(nodes) - roots[1]


def test_forest_probabilities_match_scikit_learns_extra_trees():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((160, 200)).astype(np.float32)
    y = np.digitize(X[:, :2].sum(axis=1), [-0.7, 0.7])
    X[:, 150:] = 1
    nodes, roots = grow_forest(X[:60], y[:60], np.ones(3), 2000, 20, rng)
    votes = np.zeros((100, 3))
    add_votes(nodes, roots, np.ones(2000), X[60:], votes)
    X = X[:, :150]  # scikit-learn counts constant features towards max_features
    reference = ExtraTreesClassifier(500, criterion="entropy", max_features=20, random_state=0).fit(X[:60], y[:60])
    # The standard error of a difference is 0.024, so its mean absolute value should be 0.019.
    assert np.abs(votes / 2000 - reference.predict_proba(X[60:])).mean() < 0.022
    assert len(nodes) / 2000 == pytest.approx(np.mean([tree.tree_.node_count for tree in reference]), rel=0.03)


@pytest.mark.parametrize("model", [Quant(trees=5), Hydra(4)])
def test_folds_share_features_and_predict_as_without_the_cache(model):
    X, y = make_random_walks(30, 1, 20)[:, 0].clip(-3, 3), np.arange(30) % 2
    model.set_params(random_state=1)
    FEATURE_CACHE.clear()
    model.fit(X[:20], y[:20]).predict(X[20:])
    byte_count = FEATURE_CACHE._byte_count
    cached = model.set_params(random_state=2).fit(X[10:], y[10:])._compute_scores(X[:10])
    assert FEATURE_CACHE._byte_count == byte_count > 0
    FEATURE_CACHE.clear()
    assert_array_equal(model.fit(X[10:], y[10:])._compute_scores(X[:10]), cached)


@pytest.mark.parametrize("max_bytes", [0, 500, 10_000])
def test_cache_is_bounded_and_keyed_by_shape_and_parameters(max_bytes):
    def add_offset(curves, offset):
        return curves[:, 0] + offset

    cache, rng, walks = FeatureCache(max_bytes), np.random.default_rng(0), make_random_walks(12, 1, 8)
    for offset, channels in rng.integers(1, 3, size=(30, 2)).tolist():
        curves = walks[rng.integers(12, size=6)].reshape(6, channels, -1)
        assert_array_equal(cache.get_features(add_offset, curves, offset), add_offset(curves, offset))
        assert sum(row.nbytes for row in cache._features.values()) <= max_bytes


@pytest.mark.parametrize(
    "model, name",
    [(Quant(0), "depth"), (Hydra(kernel_seed=None), "kernel_seed"), (MultiRocketHydra(groups=1.5), "groups")],
)
def test_invalid_parameter_is_rejected_by_name(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(np.eye(4), [0, 1, 0, 1])
