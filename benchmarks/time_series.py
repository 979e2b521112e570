"""Run a time-series classifier on the bake-off's resamples, against the published accuracies and aeon.

Each directory holds one dataset of the UCR or UEA archive, as NAME_TRAIN and NAME_TEST files. aeon is timed on
the first resample only: it caches nothing between resamples, and all have the same size.
"""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from foldrank.classifiers.feature_cache import FEATURE_CACHE
from foldrank.classifiers.neighbours.dtw import COST_CACHE, WarpingNeighbours
from foldrank.classifiers.quant import Quant
from foldrank.classifiers.rocket import Hydra, MiniRocket, MultiRocket, MultiRocketHydra
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.datasets.loading import load_table
from foldrank.evaluation.adapters import pad_curves
from foldrank.io.sources.locations import list_input_files
from foldrank.planning.preparation import prepare_dataset
from foldrank.preprocessing.curves import split_channels

RESAMPLES = 30
METHODS = {  # the estimator, and its name in the bake-off's files
    "dtw": (WarpingNeighbours, "1NN-DTW*"),
    "minirocket": (MiniRocket, "MiniROCKET"),
    "multirocket": (MultiRocket, "MR"),
    "hydra": (Hydra, "Hydra"),
    "multirocket-hydra": (MultiRocketHydra, "MR-Hydra"),
    "quant": (Quant, "QUANT"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--published", type=Path, help="the directory of the bake-off's tables of accuracies")
    parser.add_argument("--aeon", help="a Python interpreter that has aeon")
    options = parser.parse_args()
    METHODS[options.method][0].warm_up()
    command = [options.aeon, Path(__file__).with_name("aeon_runner.py"), options.method]
    with (
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) if options.aeon else nullcontext() as runner,
        threadpool_limits(1),
    ):
        table = pd.DataFrame(
            {directory.name: measure_dataset(directory, options, runner) for directory in options.directories}
        ).T
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))
    if options.published:
        differences = (table["accuracy"] - table["published"]).dropna()
        means = table.loc[differences.index].mean()
        print(f"Mean accuracy on {len(differences)} datasets: {means['accuracy']:.2f}")
        print(f"Published: {means['published']:.2f}; difference: {differences.mean():.2f} ± {differences.sem():.2f}")
        print(f"Mean absolute difference: {differences.abs().mean():.2f}")
        print(f"Equal in every resample: {(table['equal resamples'] == RESAMPLES).sum()} of {len(differences)}")
    if options.aeon:
        seconds = table.dropna(subset="aeon first s").sum()
        print(f"CPU seconds: {seconds[['first s', 'all s', 'aeon first s']].round(2).to_dict()}")
        print(f"aeon's time over ours, first resample: {seconds['aeon first s'] / seconds['first s']:.1f}")
        print(f"Over {RESAMPLES} resamples: {RESAMPLES * seconds['aeon first s'] / seconds['all s']:.1f}")


def measure_dataset(directory: Path, options: argparse.Namespace, runner: subprocess.Popen | None) -> dict[str, float]:
    train, test = (str(next(directory.resolve().glob(f"*_{side}.*"))) for side in ("TRAIN", "TEST"))
    spec = DatasetSpec(path=train, test_path=test, resamples=RESAMPLES, guards=False)
    dataset, splits, _ = prepare_dataset(*load_table(list_input_files(spec, directory), spec), Settings())
    X, y, grid = dataset.features.matrix, dataset.y, dataset.features.grid
    estimator, published_name = METHODS[options.method]
    if options.method != "dtw":
        X = np.hstack([pad_curves(channel) for channel in split_channels(X, grid)])
    COST_CACHE.clear()
    FEATURE_CACHE.clear()
    seconds, accuracies = [], []
    for seed, split in enumerate(splits.outer):
        start = time.process_time()
        model = estimator(grid_points=grid, random_state=seed).fit(X[split.train], y[split.train])
        accuracies.append(100 * np.mean(model.predict(X[split.test]) == y[split.test]))
        seconds.append(time.process_time() - start)
    row = {"accuracy": np.mean(accuracies), "first s": seconds[0], "all s": sum(seconds)}
    for file in options.published.glob(f"{published_name}_accuracy.csv") if options.published else ():
        if directory.name in (published := 100 * pd.read_csv(file, index_col=0)).index:
            published_accuracies = published.loc[directory.name]
            row |= {
                "published": published_accuracies.mean(),
                "equal resamples": np.isclose(published_accuracies, accuracies).sum(),
            }
    if runner:
        series, first = X.reshape(len(X), -1, len(grid)), splits.outer[0]
        with tempfile.TemporaryDirectory() as temporary_name:
            file = Path(temporary_name, "split.npz")
            np.savez(file, series=series, y=y, train=first.train, test=first.test)
            print(file, file=runner.stdin, flush=True)
            aeon = json.loads(runner.stdout.readline())
        row |= {"aeon first s": aeon["seconds"], "first minus aeon's": accuracies[0] - aeon["accuracy"]}
    return row


if __name__ == "__main__":
    main()
