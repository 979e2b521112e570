"""A reference table for the tests of the readers."""

import numpy as np
import openpyxl
import pandas as pd
from synthetic import make_blobs

FRAME = make_blobs(30, 3).rename(columns={"fa": "größe (µm)"})
FRAME.insert(3, "colour", ["café", "thé vert", "rosé, sec"] * 10)
FRAME.loc[4, "fb"] = np.nan


def format_csv(**options):
    return FRAME.to_csv(index=False, **options)


def assert_equals_frame(dataset, check_names=True):
    assert dataset.labels == ["a", "b"]
    np.testing.assert_array_equal(dataset.y, np.arange(30) % 2)
    np.testing.assert_array_equal(dataset.features.matrix[:, :3], FRAME.iloc[:, :3])
    np.testing.assert_array_equal(dataset.features.matrix[:, 3], [0, 2, 1] * 10)
    assert list(dataset.features.levels.values()) == [["café", "rosé, sec", "thé vert"]]
    assert not check_names or dataset.features.columns == list(FRAME.columns[:4])


def write_workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(value) else value for value in row])
    book.save(path)
