"""Writing and reading a results directory."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from foldrank.core.errors import StudyError
from foldrank.core.files import open_atomic, write_text_atomic
from foldrank.results.migration import REQUIRED_TABLES, migrate_results
from foldrank.results.schema import FORMAT_VERSION, TABLES, JsonObject
from foldrank.results.statistics import compute_statistics
from foldrank.results.tables import SCHEMAS, Results, to_frame

PROVENANCE_FILENAME = "provenance.json"


def write_table(table: pa.Table | pd.DataFrame, path: Path) -> None:
    """Write `table` atomically to the Parquet file `path`, with the format version in its metadata."""
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    with open_atomic(path) as temporary_path:
        pq.write_table(table.replace_schema_metadata({"foldrank.format": str(FORMAT_VERSION)}), temporary_path)


def write_results(
    tables: Mapping[str, pa.Table], provenance: JsonObject, output_directory: Path, cores: int = 1
) -> None:
    """Compute the statistics of a run, and write every table and the provenance.

    Parameters
    ----------
    tables : mapping of str to pyarrow.Table
        The measured tables, from `collect_tables`.
    provenance : dict
        From `build_provenance`. It is written last, with the names of the tables that belong to the run.
    output_directory : Path
    cores : int, default=1
        Maximum number of processes that compute the datasets' statistics.
    """
    measured = Results(provenance=provenance, **{name: to_frame(table) for name, table in tables.items()})
    statistics, score_columns = compute_statistics(measured, cores)
    scores = tables["scores"]
    for name, values in score_columns.items():
        scores = scores.set_column(scores.column_names.index(name), name, pa.array(values, scores[name].type))
    for name, table in {**tables, **statistics, "scores": scores}.items():
        write_table(table, output_directory / f"{name}.parquet")
    is_audited = provenance.get("replication") or len(tables["published"])
    provenance = provenance | {"format": FORMAT_VERSION, "tables": [*TABLES, *(["replication"] if is_audited else [])]}
    text = json.dumps(provenance, indent=2, ensure_ascii=False, default=repr)
    write_text_atomic(output_directory / PROVENANCE_FILENAME, text + "\n")


def load_results(folder: str | os.PathLike[str] = "results", *, skip: Collection[str] = ()) -> Results:
    """Read the results of a run. Older formats are migrated in memory, and no file is changed.

    Parameters
    ----------
    folder : str or path-like, default="results"
        The directory that contains `provenance.json` and the Parquet tables.
    skip : collection of str
        Names of tables that the caller does not need. They may be returned empty.

    Returns
    -------
    Results
        The provenance, and each table as a DataFrame.

    Raises
    ------
    StudyError
        If a file is missing, or the results are in a newer format.

    Notes
    -----
    The statistics of formats 1 and 2 are computed from the stored predictions on each call. Their scores remain
    unweighted means over sites, periods and groups, and their notes have no `code`, `key` or `line`.

    Format 1 pooled every metric but accuracy over the folds. Those values are kept as `pooled_auc`, `pooled_mcc` and
    so on, and the usual columns are recomputed. Its `baseline` is kept as `majority_accuracy`. Its positive class is
    the second label.
    """
    directory = Path(folder)
    if not (directory / PROVENANCE_FILENAME).is_file():
        message = t"{directory} has no {PROVENANCE_FILENAME}. Give the `results` directory of a finished run."
        raise StudyError("missing-results", message)
    provenance = json.loads((directory / PROVENANCE_FILENAME).read_text(encoding="utf-8"))
    if (version := provenance["format"]) > FORMAT_VERSION:
        message = t"{directory} is in results format {version}, and this foldrank reads up to {FORMAT_VERSION}. "
        raise StudyError("unsupported-results-format", message + t"Upgrade foldrank.")
    tables = {}
    for name in [*TABLES, "replication"]:
        path = directory / f"{name}.parquet"
        if name in provenance.get("tables", [name]) and path.exists():
            is_skipped = name in skip and version == FORMAT_VERSION  # migration needs every table
            tables[name] = to_frame(SCHEMAS[name].empty_table() if is_skipped else pq.ParquetFile(path).read())
        elif name in REQUIRED_TABLES[version]:
            message = t"{directory} has no {path.name}. Run the study again to restore it."
            raise StudyError("missing-result-table", message)
    if "replication" in tables and tables["replication"].empty:
        del tables["replication"]
    if version < FORMAT_VERSION:
        return migrate_results(provenance, tables)
    return Results(provenance=provenance, **tables)
