"""Distances and depths against SciPy and scikit-fda, and the classifiers that use them."""

import numpy as np
import pytest
import skfda
from classifiers.problems import compute_distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid
from scipy.spatial.distance import directed_hausdorff
from skfda.exploratory.depth import IntegratedDepth, ModifiedBandDepth
from sklearn.neighbors import KNeighborsClassifier

from foldrank.classifiers.depth import DepthVersusDepth, MaximumDepth
from foldrank.classifiers.neighbours.curves import CurveNeighbours

GRID = np.linspace(1, 3, 41) ** 2
CURVES = np.random.default_rng(0).standard_normal((70, 41)).cumsum(axis=1).round(1)  # rounded, to make ties
TRAIN, TEST, LABELS = CURVES[:45], CURVES[45:], np.arange(45) % 3


def compute_hausdorff(first, second):
    times = GRID * np.ptp(TRAIN) / np.ptp(GRID)
    graphs = [np.column_stack([times, curve]) for curve in (first, second)]
    return max(directed_hausdorff(*graphs)[0], directed_hausdorff(*graphs[::-1])[0])


DISTANCES = {
    "l1": lambda first, second: trapezoid(np.abs(first - second), GRID),
    "l2": lambda first, second: np.sqrt(trapezoid((first - second) ** 2, GRID)),
    "supremum": lambda first, second: np.abs(first - second).max(),
    "hausdorff": compute_hausdorff,
}


@pytest.mark.parametrize("metric", DISTANCES)
def test_distances_match_scipy(metric):
    model = CurveNeighbours(len(TRAIN), metric=metric, grid_points=GRID).fit(TRAIN, LABELS)
    assert_allclose(compute_distances(model, TEST[:6]), [[DISTANCES[metric](a, b) for b in TRAIN] for a in TEST[:6]])


@pytest.mark.parametrize("metric", DISTANCES)
def test_votes_are_those_of_the_full_distances(metric):
    train = TRAIN + 0.1 * np.random.default_rng(1).standard_normal(TRAIN.shape)
    model = CurveNeighbours(3, metric=metric, weights="distance", grid_points=GRID).fit(train, LABELS)
    reference = KNeighborsClassifier(3, metric="precomputed", weights="distance")
    exact = CurveNeighbours(len(train), metric=metric, grid_points=GRID).fit(train, LABELS)
    reference.fit(compute_distances(exact, train), LABELS)
    assert_allclose(model.predict_proba(TEST), reference.predict_proba(compute_distances(exact, TEST)))


@pytest.mark.parametrize(("name", "depth"), [("fraiman-muniz", IntegratedDepth), ("band", ModifiedBandDepth)])
def test_depths_match_scikit_fda(name, depth):
    actual = MaximumDepth(name, grid_points=GRID).fit(TRAIN, LABELS).depths(CURVES)
    for label in range(3):
        # scikit-fda integrates by Simpson's rule, so its depths at each point are integrated here.
        pointwise = depth().fit(skfda.FDataGrid(TRAIN[label::3], GRID)).multivariate_depth_
        assert_allclose(actual[:, label], trapezoid(pointwise.transform(CURVES[..., None]), GRID) / np.ptp(GRID))


def test_projection_depth_of_parallel_curves_is_their_halfspace_depth():
    heights = np.array([1, 2, 3, 4, 5, 11, 12, 13, 14, 15])
    model = MaximumDepth("projection", random_state=0).fit(np.outer(heights, GRID), heights > 10)
    assert_allclose(model.depths(np.outer([0, 1, 3, 12], GRID)), [[0, 0], [0.2, 0], [0.6, 0], [0, 0.4]])


def test_a_curve_outside_every_class_goes_to_the_largest():
    assert MaximumDepth().fit(TRAIN, LABELS > 0).predict(TEST + 1000).all()


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_dd_separates_classes_that_differ_only_in_spread(degree):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).standard_normal((200, 41)) * (1 + 2 * y[:, None])
    assert MaximumDepth().fit(X[:100], y[:100]).score(X[100:], y[100:]) < 0.6
    assert DepthVersusDepth(degree=degree, random_state=0).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


@pytest.mark.parametrize("depth", ["fraiman-muniz", "band", "projection"])
def test_dd_leaves_each_training_curve_out_of_its_own_class(depth):
    without = MaximumDepth(depth, random_state=0).fit(TRAIN[1:], LABELS[1:]).depths(TRAIN[:1])
    assert_allclose(DepthVersusDepth(depth, random_state=0).fit(TRAIN, LABELS).training_depths_[:1], without)


def test_dd_line_has_the_fewest_errors_and_determines_predictions():
    y = LABELS == 0
    model = DepthVersusDepth(random_state=0).fit(TRAIN, y)
    first, second = model.training_depths_.T
    slopes = np.tan(np.linspace(0.01, 1.56, 5000))[:, None]
    errors = ((second > model.boundaries_[0, 0] * first + 1e-12) != y).sum()
    assert errors == ((second > slopes * first) != y).sum(axis=1).min()
    first, second = model.depths(TEST).T
    assert_array_equal(model.predict(TEST), second > model.boundaries_[0, 0] * first)


@pytest.mark.parametrize("metric", DISTANCES)
def test_distances_over_two_channels(metric):
    pairs = CURVES[:24].reshape(12, 2, -1)
    actual = CurveNeighbours(len(TRAIN), metric=metric, grid_points=GRID).fit(pairs[:8].reshape(8, -1), LABELS[:8])
    times = GRID * np.ptp(pairs[:8], axis=(0, 2)).max() / np.ptp(GRID)

    def compute_distance(first, second):
        if metric == "hausdorff":
            graphs = [np.column_stack([times, *curve]) for curve in (first, second)]
            return max(directed_hausdorff(*graphs)[0], directed_hausdorff(*graphs[::-1])[0])
        channel_distances = list(map(DISTANCES[metric], first, second, strict=True))
        return np.linalg.norm(channel_distances, {"l1": 1, "l2": 2, "supremum": np.inf}[metric])

    expected = [[compute_distance(query, point) for point in pairs[:8]] for query in pairs[8:]]
    assert_allclose(compute_distances(actual, pairs[8:].reshape(4, -1)), expected)


@pytest.mark.parametrize("depth", ["fraiman-muniz", "band"])
def test_the_depth_of_two_channels_is_the_mean_of_their_depths(depth):
    def compute_depths(change):
        return MaximumDepth(depth, grid_points=GRID).fit(change(TRAIN), LABELS).depths(change(TEST))

    assert_allclose(
        compute_depths(lambda X: np.hstack([X, np.sin(X)])), (compute_depths(np.array) + compute_depths(np.sin)) / 2
    )
