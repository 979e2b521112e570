"""Coverage, width, type I error and power of the statistics within one dataset, by simulation.

    python benchmarks/error_rates.py --replicates 100 --seed 1 --cache DIRECTORY

Six learners are each fitted to two exchangeable sets of features, which gives twelve classifiers and six pairs with
exactly equal expected scores. `--cache` stores the predictions, so that a changed procedure needs no new fits.
"""

import argparse
import itertools
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from foldrank.core.array_types import Floats, Ints
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.metrics import METRICS, Metric
from foldrank.metrics.fold_scoring import OuterFolds, compute_metrics
from foldrank.stats.resampling import estimate_debiased_best_score
from foldrank.stats.uncertainty import OutOfFoldPredictions, UncertaintyAnalysis

FEATURE_WEIGHTS = np.array([0.7, 0.5, 0.4, 0.3, 0.0, 0.0])
SIGNALS = {"none": 0.0, "moderate": 1.7, "strong": 3.5, "clear": 2.0}
"""Distance between the means of two classes, in standard deviations."""
SCORER = "scorer"
"""Macro F1, analysed as an imported scorer is: from its fold scores alone."""
MIN_DIFFERENCE = 0.03
"""The true difference from which a pair counts towards power."""
NEW_ROW_COUNT = 2000


@dataclass(frozen=True)
class Design:
    """The data and the validation scheme of a simulated study.

    `cluster_sizes` are the sizes of the groups, sites or periods. Each shifts the features of each class and scales the
    signal, with the standard deviation `spread`. Without clusters the class counts are fixed, unless
    `has_random_counts`: all stratified folds have the dataset's class proportions, so scores are conditional on them.
    """

    scheme: str = "k-fold"
    row_count: int = 200
    fold_count: int = 10
    repeat_count: int = 1
    priors: tuple[float, ...] = (0.5, 0.5)
    cluster_sizes: tuple[int, ...] = ()
    spread: float = 0.3
    has_random_counts: bool = False


DESIGNS = {
    "10 folds": Design(),
    "5 folds": Design(fold_count=5),
    "10 folds, 5 repeats": Design(repeat_count=5),
    "60 rows": Design(row_count=60, fold_count=5),
    "1,000 rows": Design(row_count=1000),
    "15% positive": Design(priors=(0.85, 0.15)),
    "4 classes": Design(priors=(0.45, 0.3, 0.2, 0.05)),
    "Leave-one-out": Design(row_count=100, fold_count=100),
    "30 resamples": Design("resamples", fold_count=2, repeat_count=30),
    "15 groups": Design("groups", cluster_sizes=(13,) * 15),
    "15 uneven groups": Design("groups", fold_count=5, cluster_sizes=(4, 6, 10, 15, 32) * 3),
    "4 sites": Design("sites", cluster_sizes=(50,) * 4),
    "6 unequal sites": Design("sites", cluster_sizes=(100, 50, 25, 15, 6, 4)),
    "5 periods": Design("time", cluster_sizes=(35,) * 6),
    "Test set of 40": Design("fixed", row_count=120, fold_count=3),
    "4 similar sites": Design("sites", cluster_sizes=(50,) * 4, spread=0.125),
    "1,000 rows, random class counts": Design(row_count=1000, has_random_counts=True),
}


@dataclass(frozen=True)
class Replicate:
    """One study's predictions, and its fitted models' scores on new rows, by metric name."""

    out_of_fold: OutOfFoldPredictions
    new_scores: dict[str, Floats]


def compute_distances(first: Floats, second: Floats) -> Floats:
    """Compute the squared distances between rows, for each set of features on the first axis."""
    return (first**2).sum(-1)[..., None] - 2 * first @ second.mT + (second**2).sum(-1)[:, None]


def predict_discriminant(X: Floats, Y: Floats, test: Floats, *, columns: slice, full_covariance: bool) -> Floats:
    """Predict probabilities by LDA or the nearest mean. `Y` is the one-hot encoding of the classes."""
    X, test, counts = X[..., columns], test[..., columns], Y.sum(axis=0) + 0.5
    means = Y.T @ X / counts[:, None]
    residuals = X - Y @ means
    covariance = residuals.mT @ residuals / len(Y)
    coefficients = np.linalg.solve(covariance, means.mT) if full_covariance else means.mT
    return softmax(test @ coefficients - (means.mT * coefficients).sum(1, keepdims=True) / 2 + np.log(counts), -1)


def predict_neighbours(X: Floats, Y: Floats, test: Floats, *, neighbour_count: int) -> Floats:
    """Predict smoothed probabilities from the nearest rows."""
    distances = compute_distances(test.astype("f4"), X.astype("f4"))
    is_near = distances <= np.sort(distances, axis=-1)[..., neighbour_count - 1, None]
    votes = is_near.astype("f4") @ Y.astype("f4") + Y.mean(axis=0) + 1e-3
    return votes / votes.sum(axis=-1, keepdims=True)


def predict_stump(X: Floats, Y: Floats, test: Floats) -> Floats:
    """Predict probabilities from the split with the least Gini impurity, which is an unstable learner."""
    order, sizes = np.argsort(X, axis=1), np.arange(1, len(Y))[:, None]
    left = np.cumsum(Y[order], axis=1)[:, :-1]
    purity = (left**2).sum(-1) / sizes + ((Y.sum(axis=0) - left) ** 2).sum(-1) / sizes[::-1]
    probabilities = []
    for view, values in enumerate(purity):
        row, column = np.unravel_index(values.argmax(), values.shape)
        counts = np.array([left[view, row, column], Y.sum(axis=0) - left[view, row, column]]) + 0.5
        is_right = test[view, :, column] > X[view, order[view, row, column], column]
        probabilities.append((counts / counts.sum(axis=1, keepdims=True))[is_right.astype(int)])
    return np.array(probabilities)


LEARNERS: list[Callable[[Floats, Floats, Floats], Floats]] = [
    partial(predict_discriminant, columns=slice(None), full_covariance=True),
    partial(predict_discriminant, columns=slice(None), full_covariance=False),
    partial(predict_discriminant, columns=slice(2), full_covariance=True),
    partial(predict_neighbours, neighbour_count=15),
    partial(predict_neighbours, neighbour_count=3),
    predict_stump,
]


class Population:
    """A source of rows, with random effects for the clusters of `design`."""

    def __init__(self, design: Design, signal: float, rng: np.random.Generator) -> None:
        self.design, self.signal, self.rng = design, signal, rng
        class_count, effect_count = len(design.priors), 1000
        signs = np.array([[1, 1, 1, 1, 1, 1], [-1, -1, -1, -1, 1, 1], [1, -1, -1, 1, 1, 1], [-1, 1, 1, -1, 1, 1]])
        self.means = signal / 2 * FEATURE_WEIGHTS * signs[:class_count]
        spread = design.spread if design.cluster_sizes else 0.0
        self.shifts = self._draw_noise((effect_count, class_count)) * spread
        self.scales = 1 + spread * rng.normal(size=effect_count)

    def _draw_noise(self, shape: tuple[int, ...]) -> Floats:
        """Draw unit noise for both sets of features, which have a correlation of 0.7."""
        shared, *specific = self.rng.normal(size=(3, *shape, len(FEATURE_WEIGHTS)))
        return np.sqrt(0.7) * shared + np.sqrt(0.3) * np.array(specific)

    def draw_rows(self, clusters: Ints, *, fixed_counts: bool = False) -> tuple[Floats, Ints]:
        """Draw a row from each of `clusters`. `X` has the shape (2, n_rows, n_features)."""
        y = self.rng.choice(len(self.design.priors), len(clusters), p=self.design.priors)
        if fixed_counts:
            y = np.searchsorted(np.cumsum(self.design.priors), (self.rng.permutation(len(y)) + 0.5) / len(y))
        X = self.scales[clusters, None] * self.means[y] + self.shifts[:, clusters, y]
        return X + self._draw_noise(y.shape), y


def iter_splits(design: Design, y: Ints, clusters: Ints, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints, int]]:
    """Yield the training rows, test rows and repeat of each fold."""
    for repeat in range(design.repeat_count):
        codes = clusters if design.scheme in ("sites", "time") else clusters % design.fold_count
        if not design.cluster_sizes:
            codes = np.argsort(np.lexsort([rng.random(len(y)), y])) % design.fold_count
        folds = {"resamples": [0], "fixed": [0], "time": range(1, codes.max() + 1)}
        for fold in folds.get(design.scheme, range(codes.max() + 1)):
            is_training = codes < fold if design.scheme == "time" else codes != fold
            yield np.flatnonzero(is_training), np.flatnonzero(codes == fold), repeat


def convert_probabilities(by_fold: list[Floats]) -> list[Predictions]:
    """Convert arrays of shape (n_classifiers, n_rows, n_classes) to each classifier's predictions."""
    return [Predictions(item.argmax(axis=1), item, ScoreType.PROBABILITY) for item in np.concatenate(by_fold, axis=1)]


def simulate_replicate(design: Design, signal: float, rng: np.random.Generator) -> Replicate:
    """Draw a dataset, cross-validate every classifier, and test up to 10 of its fitted models on new rows."""
    population, sizes = Population(design, signal, rng), design.cluster_sizes or (design.row_count,)
    clusters, classes = np.repeat(np.arange(len(sizes)), sizes), list("abcd"[: len(design.priors)])
    X, y = population.draw_rows(clusters, fixed_counts=not (design.cluster_sizes or design.has_random_counts))
    splits, has_sites = list(iter_splits(design, y, clusters, rng)), design.scheme in ("sites", "time")
    new_folds = rng.permutation(len(splits))[:10]
    new_factor = (2 if design.scheme == "fixed" else 1) * NEW_ROW_COUNT // sum(len(splits[i][1]) for i in new_folds)
    tested, new, new_y = [], [], []
    for fold, (train, test, _) in enumerate(splits):
        new_clusters = np.repeat(clusters[test], new_factor * (fold in new_folds))
        X_new, y_new = population.draw_rows(new_clusters if has_sites else rng.integers(15, 1000, len(new_clusters)))
        arguments = X[:, train], np.eye(len(classes))[y[train]], np.concatenate([X[:, test], X_new], axis=1)
        probabilities = np.concatenate([predict(*arguments) for predict in LEARNERS])
        tested.append(probabilities[:, : len(test)])
        if len(y_new):
            new.append(probabilities[:, len(test) :])
            new_y.append(y_new)
    rows, repeats = np.concatenate([split[1] for split in splits]), np.array([split[2] for split in splits])
    test_sizes, new_sizes = np.array([len(split[1]) for split in splits]), np.array([*map(len, new_y)])
    folds = OuterFolds(y[rows], test_sizes, repeats, classes, 1, is_weighted=bool(design.cluster_sizes))
    predictions = {str(index): item for index, item in enumerate(convert_probabilities(tested))}
    groups = clusters[rows] if design.scheme == "groups" else None
    new_rows = replace(folds, y=np.concatenate(new_y), sizes=new_sizes, repeats=0 * new_sizes)
    _, new_scores = compute_metrics(new_rows, convert_probabilities(new), METRICS.values())
    sites = np.arange(len(splits)) if has_sites else None
    return Replicate(OutOfFoldPredictions(folds, predictions, rows, groups, sites), new_scores)


def simulate_replicates(name: str, signal: str, count: int, seed: int, cache: Path | None = None) -> list[Replicate]:
    """Simulate `count` studies of the design `name`, or load them from the directory `cache`."""
    key = [seed, list(DESIGNS).index(name), list(SIGNALS).index(signal), count]
    path = cache and cache / f"{'-'.join(map(str, key))}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    rng = np.random.default_rng(key[:3])
    replicates = [simulate_replicate(DESIGNS[name], SIGNALS[signal], rng) for _ in range(count)]
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(replicates))
    return replicates


def analyse_predictions(out_of_fold: OutOfFoldPredictions, metric: Metric) -> UncertaintyAnalysis:
    """Analyse `metric`, or only its fold scores if it is `SCORER`."""
    if metric.name != SCORER:
        return UncertaintyAnalysis(out_of_fold, metric)
    by_fold, overall = compute_metrics(out_of_fold.folds, list(out_of_fold.predictions.values()), [metric])
    return UncertaintyAnalysis(out_of_fold, replace(metric, score_function=None), (by_fold[SCORER], overall[SCORER]))


def measure_rates(
    replicates: list[Replicate], metric_name: str, *, subset: slice = slice(None), with_winner: bool = False
) -> pd.DataFrame:
    """Return the rates of each replicate in `subset`, as fractions of its classifiers or pairs.

    The true score is the mean of `new_scores` over all replicates. For a single test set it is that of the replicate's
    own models, which is also reported for every design, with the intervals within sites.
    """
    metric = METRICS.get(metric_name) or replace(METRICS["f1_macro"], name=SCORER)
    new_scores = np.array([item.new_scores.get(metric_name, item.new_scores["f1_macro"]) for item in replicates])
    expected = np.repeat(new_scores.reshape(len(replicates), -1, 2).mean(axis=(0, 2)), 2)
    differences = metric.sign * (expected[:, None] - expected)
    rows = {}
    for index in range(len(replicates))[subset]:
        out_of_fold, model_scores = replicates[index].out_of_fold, new_scores[index]
        analysis = analyse_predictions(out_of_fold, metric)
        if analysis.unavailable_reason or analysis.scores.hasnans:
            continue
        comparison, names = analysis.compare_classifiers(), list(out_of_fold.predictions)
        lower, upper, within_lower, within_upper = analysis.compute_intervals().to_numpy().T
        truth = model_scores if len(out_of_fold.folds.sizes) == 1 else expected
        first, second = comparison.pairs[["classifier_a", "classifier_b"]].to_numpy(dtype=int).T
        verdicts = np.zeros(differences.shape)
        verdicts[first, second] = comparison.pairs["sign"] * (comparison.pairs["p_value"] <= 0.05)
        verdicts = verdicts - verdicts.T
        is_retained, behind = np.isin(names, comparison.could_be_best), differences.max(axis=0)
        row = {
            "coverage": np.mean((lower <= truth) & (truth <= upper)),
            "width": np.mean(upper - lower),
            "type I": np.mean(np.diagonal(verdicts, 1)[::2] != 0),
            "power": np.mean((verdicts[differences >= MIN_DIFFERENCE] > 0).tolist() or np.nan),
            "ruled out": 1 - np.mean(is_retained[behind >= MIN_DIFFERENCE].tolist() or np.nan),
            "best kept": is_retained[behind == 0].mean(),
        }
        if not np.isnan(within_lower).all():
            lower, upper = within_lower, within_upper
        row["coverage of fitted models"] = np.mean((lower <= model_scores) & (model_scores <= upper))
        if with_winner:
            best, candidates = comparison.order[0], list(out_of_fold.predictions.values())
            centre = estimate_debiased_best_score(out_of_fold.folds, metric, candidates, out_of_fold.clusters)
            lower, upper, *_ = analysis.compute_intervals(centres={best: centre}).loc[best]
            row["coverage of winner"] = float(lower <= truth[int(best)] <= upper)
        rows[index] = row
    return pd.DataFrame.from_dict(rows, "index")


def format_rates(rates: pd.DataFrame, key: str) -> str:
    """Tabulate the mean of `rates` by `key` in percent, with standard errors over the independent replicates.

    Coverage and errors are averaged over all signals. Width and power omit the signals `none` and `strong`.
    """
    rates = rates.copy()
    rates.loc[rates["signal"].isin(["none", "strong"]), ["width", "power", "ruled out"]] = np.nan
    by_replicate = 100 * rates.groupby([key, "signal", "replicate"], sort=False).mean(numeric_only=True)
    means = by_replicate.groupby(key, sort=False).mean()
    groups = by_replicate.groupby([key, "signal"], sort=False)
    variances = (groups.var() * groups.count()).groupby(key).sum()
    errors = np.sqrt(variances) / by_replicate.groupby(key).count()
    cells = (means.map("{:.1f}".format) + errors.loc[means.index].map(" ± {:.1f}".format)).mask(means.isna(), "")
    lines = [[key, *cells.columns], ["---"] * (cells.shape[1] + 1), *cells.itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    """Run the simulation, and print its results by design and by metric."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replicates", type=int, default=100, help="studies per design and signal")
    parser.add_argument("--seed", type=int, default=1, help="0 was used for calibration")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    parser.add_argument("--signals", nargs="+", choices=SIGNALS, default=list(SIGNALS)[:3])
    parser.add_argument("--metrics", nargs="+", choices=[*METRICS, SCORER], default=[*METRICS, SCORER])
    parser.add_argument("--stride", type=int, default=1, help="analyse each metric in every n-th study, in rotation")
    parser.add_argument("--cache", type=Path, help="directory for the predictions")
    parser.add_argument("--output", type=Path, help="CSV file for the rates of every replicate")
    options = parser.parse_args()
    frames = {}
    for name, signal in itertools.product(options.designs, options.signals):
        replicates = simulate_replicates(name, signal, options.replicates, options.seed, options.cache)
        for index, metric in enumerate(options.metrics):
            subset = slice(index % options.stride, None, options.stride)
            with_winner = metric in ("accuracy", "auc") and name == "10 folds"
            frames[name, signal, metric] = measure_rates(replicates, metric, subset=subset, with_winner=with_winner)
    rates = pd.concat(frames, names=["design", "signal", "metric", "replicate"]).reset_index()
    if options.output:
        rates.to_csv(options.output, index=False)
    print(format_rates(rates, "design"), format_rates(rates, "metric"), sep="\n\n")
    for metric in options.metrics if len(options.metrics) <= 2 else ():
        print(f"\n{metric}\n\n{format_rates(rates[rates['metric'] == metric], 'design')}")


if __name__ == "__main__":
    main()
