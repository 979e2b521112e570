"""Small synthetic tables for the tests."""

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.datasets.building import build_dataset
from foldrank.datasets.loading import load_table
from foldrank.io.readers import read_table
from foldrank.io.sources.locations import list_input_files
from foldrank.io.table import convert_frame
from foldrank.planning.preparation import prepare_dataset


def make_blobs(rows=60, features=4, classes=2, separation=1.5, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    frame = pd.DataFrame(rng.normal(size=(rows, features)) + separation * y[:, None]).round(4)
    frame.columns = [f"f{chr(97 + index)}" if features <= 26 else f"f{index}" for index in range(features)]
    return frame.assign(kind=np.array(list("abcdefghij"))[y])


def make_waves(rows=40, points=24, seed=0):
    rng = np.random.default_rng(seed)
    grid, y = np.round(np.linspace(1, 3, points) ** 2, 3), np.arange(rows) % 2
    values = np.sin(grid + 0.5 * y[:, None]) + rng.normal(0, 0.5, (rows, points))
    return pd.DataFrame(values.round(4), columns=[f"{t:g}" for t in grid]).assign(kind=np.array(["a", "b"])[y])


def make_dataset(source, **keys):
    """Return the dataset of a DataFrame or a file."""
    spec = DatasetSpec(name="data", path="data", **keys)
    table = convert_frame(source) if isinstance(source, pd.DataFrame) else read_table(source, spec)
    return build_dataset(table, spec)


def prepare_entry(directory, settings=None, **keys):
    """Return the dataset, splits and `DatasetInfo` of a study's entry, as `prepare` does."""
    spec = DatasetSpec(**keys)
    return prepare_dataset(*load_table(list_input_files(spec, directory), spec), Settings(**(settings or {})))
