"""`foldrank predict`: the classes of new rows. The model is fitted on each call, so it cannot be stale."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from foldrank.config.loading import load_study, select_entry
from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic
from foldrank.core.files import open_atomic, write_text_atomic
from foldrank.core.hashing import hash_file, try_hash_file
from foldrank.core.result_types import Predictions, ScoreType
from foldrank.core.text import format_count
from foldrank.datasets.new_rows import NewRows, read_new_rows
from foldrank.execution.cache import read_payload
from foldrank.execution.local import complete_run, open_run
from foldrank.execution.refitting import fit_on_all_rows
from foldrank.execution.run import StudyRun
from foldrank.io.sources.locations import list_input_files
from foldrank.report.output.csv_format import escape_formula, format_csv
from foldrank.results.run import RunResults
from foldrank.results.store import load_results


def predict_file(
    study_path: Path, data_path: Path, output: Path, dataset: str | None, classifier: str | None, force: bool = False
) -> list[str]:
    """Fit a classifier on all rows of a dataset, and write its predictions for the rows of `data_path`.

    Parameters
    ----------
    study_path, data_path, output : Path
        The study, the new rows and the file to write: Parquet, an Excel workbook or else CSV, by its suffix.
    dataset : str, optional
        Required if the study has several.
    classifier : str, optional
        By default the best one on the dataset, for which the study is run.
    force : bool
        Overwrite `output` even if it is not an unmodified earlier output of this function.

    Returns
    -------
    list of str
        The warnings and the summary to print.
    """
    study = load_study(study_path, study_path.absolute().parent)
    data_path, output_path = data_path.absolute(), output.absolute()
    study.raise_errors()
    if dataset is None and len(study.datasets) > 1:
        message = t"The study has the datasets {[*study.datasets]}. Name one with --dataset."
        raise StudyError("ambiguous-dataset", message)
    (spec,) = (select_entry(study.datasets, dataset, "dataset") if dataset else study.datasets).values()
    if classifier:
        select_entry(study.classifiers, classifier, "classifier")
    data_paths = (path for item in study.datasets.values() for path in list_input_files(item, study.directory))
    if output_path.resolve() in map(Path.resolve, [study_path, data_path, *data_paths]):
        raise StudyError("output-is-input", t"{output_path} is one of the inputs. Give --output another name.")
    # An empty file, named by the digest, records each earlier output.
    records = study.get_output_directory() / "results" / "cache" / "predict"
    if output_path.exists() and not force and not (records / str(try_hash_file(output_path))).exists():
        message = t"{output_path} exists, and is not an unmodified output of this command. --force overwrites it."
        raise StudyError("file-exists", message)
    os.chdir(study.directory)
    output_directory, classifiers = (None, [classifier]) if classifier else (study.get_output_directory(), None)
    with open_run(study, output_directory, classifiers=classifiers) as run:
        (data,) = select_entry(run.plan.datasets, spec.name, "dataset").values()
        new_rows = read_new_rows(data_path, read_payload(run.get_dataset_path(spec.name))[0].features, spec)
        classifier, reason = (classifier, "") if classifier else _select_best_classifier(run, spec.name)
        model = fit_on_all_rows(run, spec.name, classifier)
    predictions = model.predict(new_rows.matrix, texts=new_rows.texts)
    table = _build_prediction_table(predictions, data.info.class_labels, new_rows)
    warnings = [*new_rows.notes, *new_rows.warnings, *_write_table(table, output_path)]
    write_text_atomic(records / hash_file(output_path), "")
    basis = f" on {model.spec.representation} {model.size}" if model.size else ""
    parameters = ", ".join(f"{key} = {value}" for key, value in model.parameters.items())
    summary = f"Fitted {classifier}{basis}{reason} on all {data.info.row_count:,} rows"
    summary += f", with {parameters}." if parameters else "."
    return [*map(str, warnings), summary, f"Wrote {format_count(len(table), 'prediction')} to {output_path}"]


def _select_best_classifier(run: StudyRun, dataset: str) -> tuple[str, str]:
    complete_run(run, None, report=True)
    results = RunResults(load_results(run.results_directory, skip=["predictions"]))
    if dataset not in results.datasets or not (cells := results.datasets[dataset].cells):
        message = t"No classifier has a single score on {dataset}. Name one with --classifier."
        raise StudyError("no-best-classifier", message)
    return next(iter(cells)), f", the best by {results.metric.label},"


def _build_prediction_table(predictions: Predictions, labels: list[str], new_rows: NewRows) -> pd.DataFrame:
    columns = {"prediction": np.array(labels)[predictions.labels]}
    if predictions.scores is not None:
        prefix = "probability" if predictions.score_type == ScoreType.PROBABILITY else "score"
        columns |= {f"{prefix}_{label}": scores for label, scores in zip(labels, predictions.scores.T, strict=True)}
    identifiers = new_rows.identifiers.rename(columns={name: f"{name} (given)" for name in ["row", *columns]})
    return pd.DataFrame({"row": new_rows.rows, **identifiers.reset_index(drop=True), **columns})


def _write_table(table: pd.DataFrame, path: Path) -> list[Diagnostic]:
    """Write `table`, and return a warning if text had to be escaped."""
    with open_atomic(path) as temp_path, temp_path.open("wb") as file:
        match path.suffix.lower():
            case ".parquet" | ".pq":
                table.to_parquet(file, index=False)
            case ".xlsx":
                options = {"strings_to_formulas": False, "strings_to_urls": False}
                table.to_excel(file, index=False, engine="xlsxwriter", engine_kwargs={"options": options})
            case _:
                rows = [list(table.columns), *map(list, table.itertuples(index=False))]
                file.write(format_csv(rows).encode())
                texts = dict.fromkeys(value for row in rows for value in row if isinstance(value, str))
                if escaped := [text for text in texts if escape_formula(text) != text]:
                    message = (
                        t"Wrote {escaped} with a leading apostrophe, so that spreadsheets do not run them as formulas. "
                        t"A .parquet or .xlsx output keeps them unchanged."
                    )
                    return [make_diagnostic("formula-escaped", message)]
    return []
