"""Reader for Weka's ARFF. No Python library supports dates, ranges, sparse rows and relational attributes together."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.array_types import Array, Floats
from foldrank.core.errors import StudyError
from foldrank.io.readers.delimited import read_lines
from foldrank.io.table import MIN_POINTS, RawTable, build_channels, check_value_count, name_columns

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+""")
_SPECIAL_CHARACTER = re.compile(r"""['"{%]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TYPE_ALIASES = {"real": "numeric", "integer": "numeric", "{": "nominal"}
_JAVA_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_STRFTIME = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_STRFTIME |= {java: f"%{python}" for java, python in zip("yMdHhmsSaEzZX", "YmdHIMSfpaZzz", strict=True)}


class _Attribute(NamedTuple):
    name: str
    type: str
    arguments: list[str]
    """The levels of a nominal attribute, or the format of a date."""


def read_arff(path: Path, options: ReadOptions) -> RawTable:
    """Read a dense or sparse ARFF file, with its declared types."""
    lines = ((number, line) for number, line in read_lines(path) if line[0] != "%")
    attributes, data = _parse_attributes(lines, end_keyword="@data"), list(lines)
    if not data:
        raise StudyError("no-rows", "There are no rows after @data.")
    check_value_count(len(data), len(attributes))
    rows, weights = zip(*(_parse_row(line, number, attributes) for number, line in data), strict=True)
    if len(set(weights)) > 1:
        raise StudyError("row-weights", "The rows have unequal weights in braces. Row weights are not supported.")
    table = RawTable({}, np.array([number for number, _ in data]))
    cells = np.array(rows, dtype=object, order="F")
    columns = name_columns([attribute.name for attribute in attributes], list(cells.T), options.repeated_names)
    for attribute, (name, texts) in zip(attributes, columns.items(), strict=True):
        _add_column(table, name, attribute, texts)
    # The UCR archive's univariate layout. Tables on OpenML also use att1, att2 and so on, but not its target name.
    *points, target = attributes
    if (
        len(points) >= MIN_POINTS
        and (target.name == "target" or path.stem.endswith(("_TRAIN", "_TEST")))
        and all(point[:2] == (f"att{number}", "numeric") for number, point in enumerate(points, 1))
    ):
        table.add_channels({"value": np.column_stack([table.columns.pop(point.name) for point in points])})
        table.metadata.targets = [target.name]
    return table


def parse_series(text: str) -> Floats:
    """Parse comma-separated numbers, with `?` for a missing value."""
    return np.array(text.replace("?", "nan").split(","), dtype=float)


def _tokenize_line(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquote_token(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1]).strip()
    return "" if token == "?" else token


def _parse_attributes(lines: Iterator[tuple[int, str]], end_keyword: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        keyword, *tokens = _tokenize_line(line) or [""]
        if keyword.lower() == end_keyword:
            return attributes
        if keyword.lower() == "@relation":
            continue
        if keyword.lower() != "@attribute" or len(tokens) < 2:
            raise StudyError("malformed-file", t"Expected an @attribute at line {number}, got {line[:60]!r}.")
        type_name = tokens[1].partition("[")[0].lower()
        if type_name not in (*_TYPE_ALIASES, "numeric", "string", "date", "relational"):
            raise StudyError("malformed-file", t"Unknown ARFF type {tokens[1]!r} at line {number}.")
        if type_name == "relational":
            _parse_attributes(lines, end_keyword="@end")
        arguments = [_unquote_token(token) for token in tokens[2:] if token != "}"]
        attributes.append(_Attribute(_unquote_token(tokens[0]), _TYPE_ALIASES.get(type_name, type_name), arguments))
    raise StudyError("malformed-file", t"The file ends before {end_keyword}.")


def _parse_row(line: str, number: int, attributes: list[_Attribute]) -> tuple[list[str], float]:
    """Return the values and the weight of the row in `line`."""
    if not _SPECIAL_CHARACTER.search(line) and line.count(",") == len(attributes) - 1:
        return ["" if text == "?" else text for text in map(str.strip, line.split(","))], 1.0
    tokens, weight = _tokenize_line(line), 1.0
    if len(tokens) > 3 and tokens[-3] == "{":
        tokens, weight = tokens[:-3], float(tokens[-2])
    if tokens[:1] == ["{"]:  # a sparse row omits zeros and first levels
        row = [attribute.arguments[0] if attribute.type == "nominal" else "0" for attribute in attributes]
        for index, token in zip(tokens[1:-1:2], tokens[2::2], strict=True):
            if not index.isdigit() or int(index) >= len(row):
                raise StudyError("malformed-file", t"Invalid attribute index {index!r} at line {number}.")
            row[int(index)] = _unquote_token(token)
        return row, weight
    if len(tokens) != len(attributes):
        raise StudyError("ragged-row", t"Expected {len(attributes)} values at line {number}, got {len(tokens)}.")
    return list(map(_unquote_token, tokens)), weight


def _add_column(table: RawTable, name: str, attribute: _Attribute, texts: Array) -> None:
    values, is_valid = texts, np.ones(len(texts), dtype=bool)
    match attribute.type:
        case "relational":  # the UEA archive's layout: one line per channel
            if table.metadata.channels:
                raise StudyError("unsupported-layout", t"{name!r} is a second relational attribute; one is supported.")
            table.add_channels(build_channels([list(map(parse_series, text.split("\n"))) for text in texts]))
            return
        case "numeric":
            is_valid = pd.notna(pd.to_numeric(texts, errors="coerce")) | (texts == "NaN")
            values = np.where(is_valid, texts, "nan").astype(float)
        case "date":
            arguments = attribute.arguments
            date_format = _JAVA_DATE_FIELD.sub(_convert_date_field, arguments[0]) if arguments else "ISO8601"
            dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
            is_valid, values = dates.notna(), np.where(dates.isna(), "", dates.astype(str).to_numpy(dtype=object))
        case "nominal":
            is_valid, table.metadata.categories[name] = pd.Index(texts).isin(attribute.arguments), attribute.arguments
        case _:
            table.metadata.text.append(name)
    if (invalid := np.flatnonzero(~is_valid & (texts != ""))).size:
        raise StudyError(
            "invalid-cell",
            t"{texts[invalid[0]]!r} at {table.format_location(invalid[0])} is not a valid value of the "
            t"{attribute.type} attribute {name!r}.",
        )
    table.columns[name] = values


def _convert_date_field(match: re.Match[str]) -> str:
    """Translate a literal or field of Java's SimpleDateFormat to `strftime` syntax."""
    return match[1] if match[2] is None else _STRFTIME.get(match[0]) or _STRFTIME.get(match[2], match[0])
