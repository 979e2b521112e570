"""The Python interface. It runs the same jobs as the workflow, without Snakemake."""

import io
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from ruamel.yaml import YAML
from sklearn.base import BaseEstimator

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.loading import Study, load_study, parse_study, select_entry
from foldrank.datasets.target import restore_labels
from foldrank.evaluation.pipeline import TunedPipeline, to_pipeline
from foldrank.execution.local import complete_run, open_run
from foldrank.execution.refitting import fit_on_all_rows
from foldrank.io.arrays import add_column, to_raw_table
from foldrank.io.table import format_value
from foldrank.results.store import load_results

type Classifier = str | dict[str, Any] | BaseEstimator
"""A registered name or import path, an entry as in a study file, or an estimator object."""


def compare(
    X: pd.DataFrame | ArrayLike,
    y: ArrayLike | str,
    classifiers: Sequence[Classifier] | Mapping[str, Classifier] | None = None,
    *,
    groups: ArrayLike | str | None = None,
    split: ArrayLike | str | None = None,
    output: str | os.PathLike[str] | None = None,
    cores: int | None = None,
    retry: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Compare classifiers on one dataset by nested cross-validation.

    Parameters
    ----------
    X : DataFrame, array or FDataGrid
        The features. An array has shape (rows, features) or (rows, channels, points).
    y : array-like or str
        The class of each row, or the name of a column of `X`.
    classifiers : list or dict, optional
        Entries as in a study file, or estimator objects. A dict gives them names. By default, the default
        classifiers.
    groups : array-like or str, optional
        Rows with the same value stay in one fold.
    split : array-like or str, optional
        "train" or "test" for each row, for a fixed split.
    output : path, optional
        A directory for `results/` and `reports/`. The run then shows its progress, and keeps logs and a cache.
    cores : int, optional
        The number of concurrent jobs. By default, one per core.
    retry : bool
        Rerun the cells that failed in an earlier call with the same `output`.
    **options
        Any other key of a study or of a dataset, such as `folds=5` or `curves={}`.

    Returns
    -------
    DataFrame
        The `scores` table. `attrs["metric"]` names the metric, and `attrs["notes"]` lists the dataset's notes.

    Raises
    ------
    StudyError
        If the data or an option is invalid.
    """
    study = _build_study(X, y, classifiers, groups, split, options)
    with open_run(study, None if output is None else Path(output).absolute(), cores, retry=retry) as run:
        complete_run(run, cores, report=output is not None)
        results = load_results(run.results_directory)
        summary = run.format_summary()
    run.log_status(f"\n{summary}")
    results.scores.attrs |= {"notes": list(results.datasets["notes"].iloc[0]), "metric": run.plan.metric}
    return results.scores


def tune(
    X: pd.DataFrame | ArrayLike,
    y: ArrayLike | str,
    classifier: Classifier,
    *,
    groups: ArrayLike | str | None = None,
    **options: Any,
) -> TunedPipeline:
    """Tune one classifier on all rows, as `compare` does within each fold, and fit it on them.

    Parameters
    ----------
    X, y, groups, **options
        As for `compare`.
    classifier : str, dict or estimator
        An entry as in a study file, or an estimator object.

    Returns
    -------
    TunedPipeline
        A fitted scikit-learn pipeline, which predicts labels of the type of `y`.
    """
    study = _build_study(X, y, [classifier], groups, None, options)
    values = np.ravel(X[y] if isinstance(y, str) else y)  # type: ignore[index, call-overload]
    original_labels = {format_value(label): label for label in pd.unique(values)}
    with open_run(study) as run:
        ((name, data),), (pipeline,) = run.plan.datasets.items(), run.plan.pipelines
        model = fit_on_all_rows(run, name, pipeline.name)
    classes = pd.Series([original_labels.get(label, label) for label in data.info.class_labels])
    return to_pipeline(model, data.spec, classes.to_numpy())


def refit(
    study: str | os.PathLike[str],
    dataset: str,
    classifier: str,
    representation: str | None = None,
    size: int | None = None,
) -> TunedPipeline:
    """Tune one classifier of a study on all rows of a dataset, and fit it on them.

    Parameters
    ----------
    study : path
        The study file.
    dataset, classifier : str
        Names in the study.
    representation : str, optional
        The basis, for curves. By default it is tuned.
    size : int, optional
        The size of the basis. By default it is tuned.

    Returns
    -------
    TunedPipeline
        A fitted scikit-learn pipeline.
    """
    loaded = load_study(Path(study), Path(study).absolute().parent)
    loaded.raise_errors()
    select_entry(loaded.classifiers, classifier, "classifier")
    selected = select_entry(loaded.datasets, dataset, "dataset")
    if loaded.settings.metric or loaded.settings.tuning.metric:  # the default metric depends on all datasets
        loaded.datasets = selected
    with open_run(loaded, classifiers=[classifier]) as run:
        model = fit_on_all_rows(run, dataset, classifier, representation, size)
    return to_pipeline(model, run.plan.datasets[dataset].spec, restore_labels(model.dataset))


def _build_study(
    X: object,
    y: ArrayLike,
    classifiers: object,
    groups: ArrayLike | None,
    split: ArrayLike | None,
    options: dict[str, Any],
) -> Study:
    table, study = to_raw_table(X), Study(Path.cwd())
    dataset = {"name": "data", "path": "given in Python"}
    dataset |= {key: value for key, value in options.items() if key in DatasetSpec.model_fields}
    for key, parameter, values in (("target", "y", y), ("group", "groups", groups), ("split", "split", split)):
        if values is not None:
            dataset[key] = add_column(table, X, parameter, values)
    content = {key: value for key, value in options.items() if key not in DatasetSpec.model_fields}
    content["datasets"] = [dataset]
    if isinstance(classifiers, Mapping):
        content["classifiers"] = [_build_classifier_entry(name, item, study) for name, item in classifiers.items()]
    elif classifiers is not None:
        items = classifiers if isinstance(classifiers, list | tuple) else [classifiers]
        content["classifiers"] = [_build_classifier_entry(None, item, study) for item in items]
    parse_study(content, study)
    YAML(typ="safe", pure=True).dump(
        json.loads(json.dumps(content, default=repr, skipkeys=True)), text := io.StringIO()
    )
    study.text, study.tables = text.getvalue(), dict.fromkeys(study.datasets, table)
    return study


def _build_classifier_entry(name: str | None, classifier: Classifier, study: Study) -> dict[str, Any]:
    """Return a study entry. An estimator object goes to `study.instances`, and its class path into the entry."""
    entry = dict(classifier) if isinstance(classifier, dict) else {"estimator": classifier}
    if name is not None:
        entry = {"estimator": entry.get("name", name), **entry, "name": name}
    estimator = entry.get("estimator", "")
    if not isinstance(estimator, str):
        cls = estimator if isinstance(estimator, type) else type(estimator)
        entry = {"name": cls.__name__, **entry, "estimator": f"{cls.__module__}.{cls.__name__}"}
        study.instances[entry["name"]] = estimator
    return entry
