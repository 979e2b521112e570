"""Measure the false alarms and the misses of the leakage checks on directories of tables.

    python benchmarks/guards.py DIRECTORY... [--annotations benchmarks/guards*.toml]

False alarms are counted on the tables as they are. Misses are counted on dependence that is planted in each table
after its labels have been shuffled. docs/validation.md has the results.
"""

import argparse
import tomllib
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from foldrank.config.dataset_spec import DatasetSpec, strip_compression_suffix
from foldrank.config.study_spec import Settings
from foldrank.core.array_types import Floats, Ints
from foldrank.core.errors import StudyError
from foldrank.core.hashing import derive_seed
from foldrank.datasets.dataset import Dataset
from foldrank.datasets.loading import load_table
from foldrank.io.table import RawTable, convert_frame
from foldrank.planning.preparation import prepare_dataset
from foldrank.resampling.splits import Split

TARGET, PLANTED = "shuffled label", "planted"
TOLERANCE = 0.03
MAX_PLANTED_ROWS, MAX_PLANTED_COLUMNS = 1500, 100
REPLICATE_IDS = ["S{subject:03}_{index}", "{subject}-{letter}", "m{subject}{letter}", "rec {subject} ({index}).wav"]

type Planted = tuple[pd.DataFrame, Ints]
"""A table, and the true group of each row."""


def plant_copies(frame: pd.DataFrame, rng: np.random.Generator) -> Planted:
    """Duplicate a tenth to all of the rows."""
    rows = np.arange(len(frame))
    origin = rng.permutation(np.append(rows, rows[rng.random(len(rows)) < rng.uniform(0.1, 1)]))
    return frame.iloc[origin], origin


def plant_replicates(frame: pd.DataFrame, rng: np.random.Generator, id_format: str | None = None) -> Planted:
    """Turn 12 to 150 rows into subjects with 2 to 8 rows each, with noise of 2 to 10% of a standard deviation."""
    count = min(len(frame), round(np.exp(rng.uniform(np.log(12), np.log(150)))))
    rows, subjects = repeat_rows(frame, rng.integers(2, 9, count), rng.uniform(0.02, 0.1), rng)
    if id_format is not None:
        id_format = id_format or rng.choice(REPLICATE_IDS)
        pairs = zip(subjects + rng.choice([1, 101, 20_001]), rows.groupby(subjects).cumcount(), strict=True)
        ids = [id_format.format(subject=subject, index=i + 1, letter="abcdefgh"[i]) for subject, i in pairs]
        rows[PLANTED] = pd.to_numeric(ids) if ids[0].isdigit() else ids
    return rows, subjects


def plant_few_subjects(frame: pd.DataFrame, rng: np.random.Generator) -> Planted:
    """Turn 4 to 9 rows into subjects with one of two classes, 10 to 40 rows each, and noise of 10 to 50%."""
    rows, subjects = repeat_rows(frame, rng.integers(10, 41, rng.integers(4, 10)), rng.uniform(0.1, 0.5), rng)
    names = [
        np.arange(1, 10),
        [f"M{index}" for index in range(9)],
        ["Al", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ivy"],
    ]
    ids = rng.permutation(names[rng.integers(3)])[subjects]
    return rows.assign(**{PLANTED: ids, TARGET: subjects % 2}), subjects


def plant_serial_dependence(frame: pd.DataFrame, rng: np.random.Generator) -> Planted:
    """Use the rows as the innovations of an autoregression, with unrelated labels in runs of 5 to 40 rows."""
    count, correlation = rng.integers(200, 1000), rng.uniform(0.85, 0.99)
    values = standardise_features(frame.drop(columns=TARGET).to_numpy())
    innovations = values[rng.integers(len(values), size=count)]
    rows = pd.DataFrame(lfilter([1], [1, -correlation], innovations, axis=0)).add_prefix("x")
    runs = np.cumsum(rng.random(count) < 1 / rng.uniform(5, 40))
    return rows.assign(**{TARGET: rng.integers(2, size=count)[runs]}), runs


def repeat_rows(frame: pd.DataFrame, counts: Ints, noise: float, rng: np.random.Generator) -> Planted:
    """Repeat random rows `counts` times with relative `noise`. Half of the time, shuffle the result."""
    subjects = np.repeat(np.arange(len(counts)), counts)
    if rng.random() < 0.5:
        subjects = rng.permutation(subjects)
    rows = frame.iloc[rng.permutation(len(frame))[subjects]].reset_index(drop=True)
    features = rows.drop(columns=TARGET)
    features += rng.normal(0, noise, features.shape) * features.std().to_numpy()
    return pd.concat([features, rows[TARGET]], axis=1), subjects


PLANTS = {
    "copies": plant_copies,
    "subjects named by text": partial(plant_replicates, id_format="P{subject}"),
    "subjects named by number": partial(plant_replicates, id_format="{subject}"),
    "replicates with ids": partial(plant_replicates, id_format=""),
    "replicates without ids": plant_replicates,
    "four to nine subjects": plant_few_subjects,
    "serial dependence": plant_serial_dependence,
}


def standardise_features(X: Floats) -> Floats:
    frame = pd.DataFrame(X)
    return ((frame - frame.mean()) / frame.std()).fillna(0).to_numpy()


def prepare_table(table: RawTable, spec: DatasetSpec, repeats: int = 1) -> tuple[Dataset, list[Split]]:
    settings = Settings.model_validate({"repeats": repeats, "tuning": {"splits": 1}})
    dataset, splits, _ = prepare_dataset(table, spec, settings)
    return dataset, splits.outer


def score_neighbours(dataset: Dataset, splits: list[Split], groups: Ints | None = None) -> float:
    """Return the accuracy of 1-NN. With `groups`, training rows in the group of a test row are removed."""
    X, y, is_correct = standardise_features(dataset.features.matrix), dataset.y, []
    for split in splits:
        train = np.random.default_rng(0).permutation(split.train)
        distances = np.sum(X[train] ** 2, axis=1) - 2 * X[split.test] @ X[train].T
        if groups is not None:
            distances[groups[split.test, None] == groups[train]] = np.inf
        is_correct.append(y[train[distances.argmin(axis=1)]] == y[split.test])
    return float(np.concatenate(is_correct).mean())


def evaluate_plant(frame: pd.DataFrame, groups: Ints, is_serial: bool) -> tuple[str, float]:
    """Return the outcome, and the accuracy of 1-NN above chance, which is 0 on average for unbiased folds.

    A leak is missed if the planted id is a feature, or if the rows of a test row's own group raise 1-NN by over
    `TOLERANCE`. Contiguous folds must cut through some runs, or they would score below chance. So serial dependence
    is missed only if over half of the gain under shuffled folds remains.
    """
    table, spec = convert_frame(frame), DatasetSpec(name="planted", path="planted", target=TARGET)
    try:
        dataset, splits = prepare_table(table, spec)
    except StudyError:
        return "stopped", np.nan
    score, tolerance = score_neighbours(dataset, splits), TOLERANCE
    if is_serial:
        shuffled = prepare_table(table, spec.model_copy(update={"guards": False}))
        tolerance = max(tolerance, (score_neighbours(*shuffled) - score_neighbours(*shuffled, groups)) / 2)
    is_missed = score - score_neighbours(dataset, splits, groups) > tolerance or PLANTED in dataset.features.columns
    return "missed" if is_missed else "caught", score - np.sum((np.bincount(dataset.y) / len(groups)) ** 2)


def evaluate_table(path: Path, keys: dict[str, object], identifiers: list[str]) -> tuple[Dataset, float, list[str]]:
    """Return the dataset, the change in 1-NN that the checks cause, and the true features that they exclude."""
    table, spec = load_table([path], DatasetSpec.model_validate({"path": path.name, **keys}))
    if spec.target is None and "target" in table.columns:
        spec = spec.model_copy(update={"target": "target"})
    repeats = int(np.clip(3000 // len(table), 1, 10))
    dataset, splits = prepare_table(table, spec, repeats)
    lost = [name for name in dataset.features.input_schema.identifiers if name not in identifiers]
    if dataset.fold_groups is None and not lost:
        return dataset, 0, lost
    dropped = [name for name in table.columns if name not in {*dataset.features.columns, *lost}]
    dropped.remove(dataset.features.input_schema.optional_columns[0])
    baseline = prepare_table(table, spec.model_copy(update={"guards": False, "drop": dropped}), repeats)
    return dataset, score_neighbours(dataset, splits) - score_neighbours(*baseline), lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--annotations", nargs="*", type=Path, default=[], help="see benchmarks/guards.toml")
    parser.add_argument("--plants", nargs="*", choices=PLANTS, default=PLANTS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    annotations = tomllib.loads("\n".join(path.read_text(encoding="utf-8") for path in options.annotations))
    paths = sorted(path for directory in options.directories for path in directory.iterdir() if path.is_file())

    events: Counter[str] = Counter()
    records = []
    for path in paths:
        name = strip_compression_suffix(path.name).stem
        keys = dict(annotations.get(name, {}))
        identifiers, dependence = keys.pop("identifiers", []), keys.pop("dependence", None)
        try:
            dataset, change, lost = evaluate_table(path, keys, identifiers)
        except StudyError as error:
            events[f"stopped: {error.diagnostics[0].code}"] += 1
            print(f"{name}: stopped: {error}")
            continue
        events["lost a true feature"] += bool(lost)
        events["rows kept together"] += dataset.fold_groups is not None
        events[f"changed, {'with' if dependence else 'without'} a known dependence"] += abs(change) > TOLERANCE
        if lost or abs(change) > TOLERANCE:
            print(f"{name}: 1-NN changed by {change:+.1%}, lost {lost}", *dataset.warnings, sep="\n    ")

        rng = np.random.default_rng(derive_seed(options.seed, name))
        X = dataset.features.matrix
        frame = pd.DataFrame(X[:, :: 1 + X.shape[1] // MAX_PLANTED_COLUMNS]).add_prefix("x")
        frame = frame.assign(**{TARGET: rng.permutation(dataset.y)}).iloc[rng.permutation(len(X))[:MAX_PLANTED_ROWS]]
        for plant in options.plants:
            planted, groups = PLANTS[plant](frame, np.random.default_rng(derive_seed(options.seed, name, plant)))
            # A single class, or a second class with one group, cannot be validated at all.
            if pd.Series(groups).groupby(planted[TARGET].to_numpy()).nunique().nlargest(2).tolist()[1:] >= [2]:
                outcome, excess = evaluate_plant(planted, groups, PLANTS[plant] is plant_serial_dependence)
                records.append((plant, outcome == "missed", outcome == "stopped", excess))
                if outcome != "caught":
                    print(f"{name}: {outcome} {plant} ({len(set(groups))} groups, shape {planted.shape})")

    print(f"\nOf {len(paths)} tables as they are:")
    for event, count in sorted(events.items()):
        print(f"  {count:4} {event} ({count / len(paths):.1%})")
    by_plant = pd.DataFrame(records, columns=["plant", "missed", "stopped", "excess"]).groupby("plant", sort=False)
    print(by_plant[["missed", "stopped"]].sum().assign(planted=by_plant.size(), above_chance=by_plant["excess"].mean()))


if __name__ == "__main__":
    main()
