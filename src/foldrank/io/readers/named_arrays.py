"""Readers for files of named arrays: MATLAB's .mat and NumPy's .npz."""

import math
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import sparray

from foldrank.config.dataset_spec import ReadOptions
from foldrank.config.limits import check_file_size
from foldrank.core.array_types import Array
from foldrank.core.errors import StudyError, make_diagnostic
from foldrank.io.table import RawTable, build_channels, check_value_count, convert_frame, name_columns

_TARGET_NAME = re.compile(r"(y|labels?|class(es)?|targets?|gnd)(_.*)?", re.IGNORECASE)


def read_mat(path: Path, options: ReadOptions) -> RawTable:
    """Read a MATLAB file of version 7.2 or earlier. The fields of a struct count as variables."""
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True, spmatrix=False, appendmat=False)
    except NotImplementedError:
        raise StudyError("unsupported-layout", "MATLAB 7.3 files are not supported. Use `save(…, '-v7')`.") from None
    for value in list(variables.values()):
        variables = value | variables if isinstance(value, dict) else variables
    return _convert_arrays({name: value for name, value in variables.items() if hasattr(value, "shape")}, options)


def read_npz(path: Path, options: ReadOptions) -> RawTable:
    """Read a NumPy archive. Object arrays are rejected, because unpickling them can run code."""
    with zipfile.ZipFile(path) as archive:
        check_file_size(sum(entry.file_size for entry in archive.infolist()))
    with np.load(path, allow_pickle=False) as arrays:
        return _convert_arrays({name: np.squeeze(array) for name, array in arrays.items()}, options)


def _convert_arrays(arrays: dict[str, Array | sparray], options: ReadOptions) -> RawTable:
    """Use one matrix as the features, and each vector that has a value per sample as a further column."""
    matrices = [name for name, array in arrays.items() if array.ndim in (2, 3)]
    names = [name for name in matrices if options.object in (None, name)]
    if len(names) != 1:
        code = "ambiguous-object" if names else "unknown-object"
        message = t"Set `object` to the feature matrix. The file's matrices are {matrices or 'none'}."
        raise StudyError(code, message, key="object")
    matrix = arrays[names[0]]
    check_value_count(matrix.shape[0], math.prod(matrix.shape[1:]))
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1}
    targets = [name for name in vectors if name == options.target] or list(filter(_TARGET_NAME.fullmatch, vectors))
    lengths = {len(vectors[name]) for name in targets or vectors}
    is_transposed = matrix.ndim == 2 and len(matrix) not in lengths and matrix.shape[1] in lengths
    matrix = matrix.T if is_transposed else matrix
    vectors = {name: vector for name, vector in vectors.items() if len(vector) == len(matrix)}

    table = convert_frame(pd.DataFrame(vectors, index=range(len(matrix))))
    table.metadata.targets = [name for name in targets if name in vectors]
    if matrix.ndim == 3:
        table.add_channels(build_channels(list(matrix.astype(float))))
    else:
        features = convert_frame(pd.DataFrame(matrix).rename(columns=lambda index: f"{names[0]}{index + 1}")).columns
        table.columns = name_columns([*features, *table.columns], [*features.values(), *table.columns.values()])
    message = t"Read each {'column' if is_transposed else 'row'} of {names[0]!r} as a sample."
    table.notes.append(make_diagnostic("matrix-selected", message, key="object"))
    return table
