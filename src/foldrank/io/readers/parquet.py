"""Reader and writer for Parquet, which is also the storage format of downloads from repositories."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldrank.config.dataset_spec import ReadOptions
from foldrank.core.errors import Diagnostic
from foldrank.io.table import RawTable, SourceMetadata, check_value_count, convert_frame

_METADATA_KEY, _WARNINGS_KEY = b"foldrank", b"foldrank-warnings"


def read_parquet(path: Path, options: ReadOptions) -> RawTable:
    """Read a Parquet file, with the metadata that `write_parquet` stored in it. A named index becomes columns."""
    file = pq.ParquetFile(path)
    check_value_count(file.metadata.num_rows, file.metadata.num_columns)
    # By default, an integer column with nulls would be converted to floats.
    frame = file.read().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)
    table = convert_frame(frame.reset_index() if all(frame.index.names) else frame, options.repeated_names)
    stored = file.schema_arrow.metadata or {}
    if _METADATA_KEY in stored:
        table.metadata = SourceMetadata(**json.loads(stored[_METADATA_KEY]))
    warnings = json.loads(stored.get(_WARNINGS_KEY, "[]"))
    table.warnings = [Diagnostic(code, message, tuple(values)) for code, message, values in warnings]
    return table


def write_parquet(table: RawTable, path: Path) -> None:
    """Write the columns, metadata and warnings of `table` to `path`."""
    warnings = [(warning.code, warning.message, warning.values) for warning in table.warnings]
    metadata = {_METADATA_KEY: json.dumps(asdict(table.metadata)), _WARNINGS_KEY: json.dumps(warnings)}
    pq.write_table(pa.table(table.columns, metadata=metadata), path)
