"""Readers for SPSS, Stata, SAS, LIBSVM and JCAMP-DX files. Each imports its parsing library on first use."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import StudyError
from foldrank.io.readers.delimited import read_lines
from foldrank.io.table import RawTable, check_value_count, convert_frame, format_value, make_empty_table, name_columns

PYREADSTAT_FUNCTIONS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
"""The function of pyreadstat for each suffix."""

LIBSVM_SIGNATURE = re.compile(rb"(#.*\n|\s)*[-+]?[\d.]+([ \t]+(qid|\d+):[-+.\deE]+){2,}(\s|$)")
"""The start of a LIBSVM file, which often has no suffix."""

JCAMP_SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?\s*##TITLE\s*=", re.IGNORECASE)
"""The start of a JCAMP-DX file."""


def read_statistical_file(path: Path, options: ReadOptions) -> RawTable:
    """Read a file through pyreadstat. Declared missing codes become missing values.

    A variable whose values all have labels becomes categorical. One with labels for only some values, such as the
    ends of a rating scale, stays numeric.
    """
    import pyreadstat

    read_file = getattr(pyreadstat, PYREADSTAT_FUNCTIONS[f".{options.format}"])
    header = read_file(path, metadataonly=True)[1]
    check_value_count(header.number_rows or 0, header.number_columns)
    frame, metadata = read_file(path)
    for name, labels in metadata.variable_value_labels.items():
        if frame[name].dropna().isin(labels).all():
            labels = {code: format_value(label) or format_value(code) for code, label in labels.items()}
            levels = frame[name].drop_duplicates().dropna().sort_values().map(labels).unique()
            is_ordinal = metadata.variable_measure.get(name) == "ordinal"
            frame[name] = pd.Categorical(frame[name].map(labels), levels, ordered=is_ordinal)
    return convert_frame(frame, options.repeated_names)


def read_libsvm(path: Path, options: ReadOptions) -> RawTable:
    """Read the label as the column `class`, and each feature as a column named by its index in the file."""
    from sklearn.datasets import load_svmlight_file

    # Inferring the index base could shift the columns between a training file and its test file.
    X, y = load_svmlight_file(path, zero_based=True)
    check_value_count(*X.shape)
    table, values = make_empty_table(len(y)), X.toarray(order="F")
    start = 0 if np.any(X.indices == 0) else 1
    table.columns = {"class": y} | {str(index): values[:, index] for index in range(start, X.shape[1])}
    table.metadata.targets, table.metadata.sparse = ["class"], True
    return table


def read_jcamp(path: Path, options: ReadOptions) -> RawTable:
    """Read the axis and the values as columns. A compound file has a column per spectrum, named by its title."""
    import jcamp

    with redirect_stdout(io.StringIO()) as output:  # the library prints its failed integrity checks
        content = jcamp.read([line.partition("$$")[0] for _, line in read_lines(path)])
    spectra = [block for block in content.get("children", [content]) if len(block["y"])]
    if not spectra:
        raise StudyError("unsupported-layout", "The file has no XYDATA, XYPOINTS or PEAK TABLE block.")
    if failures := re.findall(r"(?m)^(?:Y-Check|Mismatch).*", output.getvalue()):
        raise StudyError("malformed-file", t"The JCAMP-DX data are inconsistent: {failures[0]}")
    axis = spectra[0]["x"]
    if not all(np.array_equal(block["x"], axis) for block in spectra):
        raise StudyError("unsupported-layout", "The spectra have different axes. Save each in a file of its own.")
    names = [block.get("title" if len(spectra) > 1 else "yunits", "") for block in spectra]
    table = make_empty_table(len(axis))
    table.columns = name_columns(
        [*map(str, [spectra[0].get("xunits", ""), *names])], [axis, *(block["y"] for block in spectra)], "number"
    )
    return table
