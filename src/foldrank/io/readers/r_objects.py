"""Readers for R data files, and conversion of the structures in which R packages store labelled data."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import StudyError
from foldrank.io.curve_headers import parse_channel_headers
from foldrank.io.table import RawTable, convert_curves, convert_frame, make_empty_table

_MIN_CURVE_POINTS = 8  # a narrower matrix column holds ordinary variables

type RObject = Any
"""An R value as `rdata` converts it: an array, a factor, a list or a dict."""
type RList = dict[str, RObject]


@dataclass
class _DataFrame:
    """An R data frame. Unlike those of pandas, its columns may be matrices."""

    columns: RList


def read_r_file(path: Path, options: ReadOptions) -> RawTable:
    """Read the object in an .rds file. Of an .rda file, read the only object or the one that `options.object` names."""
    content = load_r_file(path, ".rds") if options.format == "rds" else select_object(load_r_file(path), options)
    return convert_r_object(content, options)


def load_r_file(path: Path, extension: str = ".rda") -> RObject:
    """Deserialise the file at `path`, whose format is given by `extension`."""
    import rdata  # imports xarray, which is slow and which no other format needs

    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": lambda columns, _: _DataFrame(_get_fields(columns)),
        "Date": lambda days, _: pd.to_datetime(_convert_vector(days).astype(float), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_convert_vector(seconds).astype(float), unit="s"),
    }
    with warnings.catch_warnings(action="ignore"):  # rdata warns about every R class that it leaves as a list
        return rdata.conversion.convert(rdata.parser.parse_file(path, extension=extension), constructors)


def select_object(objects: RList, options: ReadOptions, default: str = "") -> RObject:
    """Return the one of `objects` that `options.object` names, or else the object `default` or the only one.

    `options.object` may instead name an element of that object, which `convert_r_object` then selects.
    """
    objects = _get_fields(objects)
    fallback = default if default in objects else next(iter(objects)) if len(objects) == 1 else ""
    name = (options.object or fallback).partition("$")[0]
    if name in objects or name in _get_fields(objects.get(fallback)):
        return objects[name if name in objects else fallback]
    raise StudyError(
        "unknown-object" if options.object else "ambiguous-object",
        t"Select one of the R objects {list(objects)} with `object`.",
        key="object",
    )


def convert_r_object(content: RObject, options: ReadOptions) -> RawTable:
    """Convert a data frame, a matrix, a list of `X` and `Y`, or the curves of the packages fda.usc and ddalpha."""
    fields, element = _get_fields(content), (options.object or "").rpartition("$")[2]
    if isinstance(frame := fields.get(element, content), _DataFrame):
        return _convert_data_frame(frame.columns)
    if getattr(content, "ndim", 0) == 2:
        return convert_frame(_convert_matrix(content))
    if {"dataf", "labels"} <= fields.keys():  # ddalpha
        frame = pd.DataFrame([dict(zip(curve["args"], curve["vals"], strict=True)) for curve in fields["dataf"]])
        labels = np.array([np.asarray(label).item() for label in fields["labels"]])
        return convert_curves(frame.to_numpy(), frame.columns.to_numpy(), labels)
    if {"absorp.fdata", "y"} <= fields.keys():  # fda.usc's tecator
        table = _convert_fdata(fields["absorp.fdata"], fields["y"].columns)
        table.metadata.targets, table.metadata.ignored = ["Fat"], ["Water", "Protein"]
        return table
    if curves := {name: value for name, value in fields.items() if {"data", "argvals"} <= _get_fields(value).keys()}:
        return _convert_fdata_list(curves, fields, element, options.target)
    lowercase = {name.lower(): value for name, value in fields.items()}
    if np.ndim(lowercase.get("x", 0)) == 2 and np.size(lowercase.get("y", ())) == len(lowercase["x"]):
        frame = pd.DataFrame(np.asarray(lowercase["x"])).rename(columns=lambda index: f"g{index + 1}")
        return convert_frame(frame.assign(**{"class": np.ravel(lowercase["y"])}))
    description = t"a list of {list(fields)}" if fields else t"of type {type(content).__name__}"
    raise StudyError(
        "unsupported-layout", t"The R object is " + description + t". Save a data frame with a class column instead."
    )


def join_fds_objects(objects: RList) -> RawTable:
    """Join `objects` of the package fds, one per class label, which store a curve in each column."""
    if not all({"x", "y"} <= _get_fields(content).keys() for content in objects.values()):
        raise StudyError("unsupported-layout", t"`+` joins only objects of class fds; got {list(objects)}.", key="cran")
    curves = [np.asarray(content["y"]).T for content in objects.values()]
    labels = np.repeat(list(objects), list(map(len, curves)))
    return convert_curves(np.vstack(curves), next(iter(objects.values()))["x"], labels)


def _get_fields(content: RObject) -> RList:
    return {str(name): value for name, value in content.items()} if isinstance(content, dict) else {}


def _convert_vector(values: RObject) -> RObject:
    """Replace the mask, which represents NA in integer and logical vectors, with NaN."""
    if not np.ma.is_masked(values):
        return values if isinstance(values, pd.Categorical | pd.Index | list) else np.asarray(values)
    return np.where(values.mask, np.nan, values.data.astype(object if values.dtype == bool else float))


def _convert_matrix(content: RObject) -> pd.DataFrame:
    names = content[content.dims[1]].values if hasattr(content, "dims") else None
    return pd.DataFrame(_convert_vector(content), columns=names)


def _convert_data_frame(columns: RList) -> RawTable:
    """The widest matrix columns become curves. Other matrices are split into scalar columns."""
    matrices = {name: _convert_matrix(values) for name, values in columns.items() if getattr(values, "ndim", 1) == 2}
    max_width = max([_MIN_CURVE_POINTS, *(matrix.shape[1] for matrix in matrices.values())])
    curves = {name: matrix for name, matrix in matrices.items() if matrix.shape[1] == max_width}
    vectors: RList = {}
    for name, values in columns.items():
        if name not in matrices:
            vectors[name] = _convert_vector(values)
        elif name not in curves:
            vectors |= {f"{name}.{number}": column for number, (_, column) in enumerate(matrices[name].items(), 1)}
    first = next(iter(curves.values()), pd.DataFrame())
    table = convert_frame(pd.DataFrame(vectors, index=first.index if curves else None))
    channels = parse_channel_headers([name for name in first.columns if isinstance(name, str)])
    grid = next((np.array([*points.values()]) for points in channels.values() if len(points) == max_width), None)
    table.add_channels({name: matrix.to_numpy(dtype=float) for name, matrix in curves.items()}, grid)
    return table


def _convert_fdata_list(curves: RList, fields: RList, element: str, target: str | int | None) -> RawTable:
    """fda.usc stores curves and their labels as separate `fields` of a list, such as `learn` and `classlearn`."""
    vectors = [(name, value) for name, value in fields.items() if getattr(value, "ndim", 0) == 1]
    vectors += [item for value in fields.values() if isinstance(value, _DataFrame) for item in value.columns.items()]
    labels = {}
    for name, fdata in curves.items():
        candidates = {key: value for key, value in vectors if len(value) == len(fdata["data"])}
        labels[name] = {key: value for key, value in candidates.items() if name in key} or candidates
    names = [element] if element in curves else [name for name in curves if target in labels[name]] or list(curves)
    if len(names) > 1:
        raise StudyError(
            "ambiguous-object", t"The R object has several sets of curves: {names}. Set `object` to one.", key="object"
        )
    if not labels[names[0]]:
        raise StudyError("unsupported-layout", t"The R object has no vector with a label per curve of {names[0]!r}.")
    return _convert_fdata(curves[names[0]], labels[names[0]])


def _convert_fdata(fdata: RList, vectors: RList) -> RawTable:
    values = _convert_matrix(fdata["data"]).to_numpy(dtype=float)
    table, others = make_empty_table(len(values)), _convert_data_frame(vectors)
    table.add_channels({"value": values}, fdata["argvals"])
    table.columns |= others.columns
    table.metadata.categories = others.metadata.categories
    titles = map(_get_fields(fdata.get("names")).get, ("xlab", "ylab"))
    table.metadata.x_title, table.metadata.y_title = (
        str(title[0]) if isinstance(title, np.ndarray) and title.size == 1 else None for title in titles
    )
    return table
