"""Conversion of in-memory arrays, data frames and functional data to raw tables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from foldrank.core.array_types import Floats
from foldrank.core.errors import StudyError
from foldrank.io.table import RawTable, build_channels, convert_frame, make_empty_table


def to_raw_table(X: Any) -> RawTable:
    """Convert the features of the Python API to a raw table.

    Parameters
    ----------
    X : array-like, sparse matrix, data frame or FDataGrid
        A table of shape (rows, columns), or curves of shape (rows, channels, points) as in aeon and sktime.
        A list may hold curves of unequal lengths.

    Returns
    -------
    RawTable
    """
    if hasattr(X, "data_matrix"):  # scikit-fda's FDataGrid
        if X.dim_domain != 1:
            raise StudyError("invalid-shape", t"X must hold curves of one variable; got dim_domain={X.dim_domain}.")
        table = _convert_panel(list(X.data_matrix.transpose(0, 2, 1)), X.grid_points[0])
        table.metadata.x_title, table.metadata.y_title = X.argument_names[0], X.coordinate_names[0]
        return table
    X = X.toarray() if issparse(X) else X.to_pandas() if hasattr(X, "to_pandas") else X
    if isinstance(X, pd.DataFrame):
        return convert_frame(X)
    row_shapes = {np.shape(row) for row in X} if isinstance(X, list | tuple) else {np.shape(X)[1:]}
    ndims = {1 + len(shape) for shape in row_shapes}
    if ndims == {3} or (ndims == {2} and len(row_shapes) > 1):
        return _convert_panel([np.atleast_2d(np.asarray(row, dtype=float)) for row in X])
    if ndims != {2}:
        raise StudyError(
            "invalid-shape",
            t"X must be rows × columns, or rows × channels × points; got {max(ndims, default=1)} dimensions.",
        )
    table = convert_frame(pd.DataFrame(X))
    table.metadata.text.clear()  # an array's dtype is shared by all columns, so it declares no column's type
    return table


def _convert_panel(rows: list[Floats], grid: Floats | None = None) -> RawTable:
    """Convert `rows`, each of shape (channels, points)."""
    if len(channel_counts := sorted({len(row) for row in rows})) > 1:
        raise StudyError("invalid-shape", t"All rows of X must have the same number of channels; got {channel_counts}.")
    table = make_empty_table(len(rows))
    table.add_channels(build_channels(rows), grid)
    return table


def add_column(table: RawTable, X: object, role: str, values: ArrayLike) -> str:
    """Append `values` to `table`, the conversion of `X`, and return the name of the new column.

    `role`, such as "y", is the argument that `values` was passed as. A string names an existing column instead.
    """
    if isinstance(values, str):
        return table.find_column(values, role)
    if (shape := np.shape(values)) not in ((len(table),), (len(table), 1)):
        raise StudyError("length-mismatch", t"X has {len(table):,} rows, but {role} has shape {shape}.")
    frame = pd.DataFrame(values)
    index = X.index if isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame) else frame.index
    if not index.equals(frame.index) and set(index) == set(frame.index):
        raise StudyError(
            "misaligned-index",
            t"X and {role} have the same index in different orders. Align them, or pass {role} as an array.",
        )
    name = role
    while name in table.columns:
        name += "_"
    converted = convert_frame(frame.set_axis([name], axis=1))
    table.columns |= converted.columns
    table.metadata.categories |= converted.metadata.categories
    return name
