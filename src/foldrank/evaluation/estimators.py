"""Instantiation and introspection of estimators, including the conventions of third-party libraries."""

import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from foldrank.core.errors import StudyError
from foldrank.core.registry import InputType
from foldrank.core.tags import get_extended_tags
from foldrank.core.text import format_suggestion
from foldrank.core.threads import get_thread_count
from foldrank.evaluation.candidates import Candidate
from foldrank.planning.specs import EstimatorSpec


@dataclass(frozen=True)
class LibraryProfile:
    """Requirements of a third-party library that its estimators do not declare as tags."""

    input: InputType | None = None
    defaults: dict[tuple[str, ...], object] = field(default_factory=dict)
    """Values by parameter aliases. The first alias is set unless the user sets any of them."""
    thread_params: tuple[str, ...] = ()
    """Aliases of the thread count, whose default is all cores."""
    seed_params: tuple[str, ...] = ()
    """Aliases of a seed parameter that `get_params` omits."""
    needs_simple_names: bool = False
    """Column names must not contain special characters."""
    categorical_fit_param: str | None = None
    """Parameter of `fit` that lists the categorical columns, which must then have no missing values."""
    needs_series_frames: bool = False
    """Series of unequal lengths are passed as DataFrames instead of arrays."""
    emulates_probabilities: bool = False
    """Every classifier has `predict_proba`, which returns one-hot labels if there are no probabilities."""


_LIBRARY_PROFILES = {
    "lightgbm": LibraryProfile(
        "frame", {("verbose", "verbosity"): -1}, ("n_jobs", "num_threads", "nthread"), needs_simple_names=True
    ),
    "xgboost": LibraryProfile("frame", {("enable_categorical",): True}, ("n_jobs", "nthread"), needs_simple_names=True),
    "catboost": LibraryProfile(
        "frame",
        {
            ("allow_writing_files",): False,
            ("verbose", "silent", "logging_level", "verbose_eval"): False,
        },
        thread_params=("thread_count",),
        seed_params=("random_seed", "random_state"),
        categorical_fit_param="cat_features",
    ),
    "aeon": LibraryProfile("series", emulates_probabilities=True),
    "sktime": LibraryProfile("series", needs_series_frames=True, emulates_probabilities=True),
    "skfda": LibraryProfile("fdata"),
}


def get_library_profile(estimator: BaseEstimator) -> LibraryProfile:
    """Return the profile of the library that `estimator` derives from, without importing any library."""
    packages = (cls.__module__.partition(".")[0] for cls in type(estimator).__mro__)
    return next((_LIBRARY_PROFILES[name] for name in packages if name in _LIBRARY_PROFILES), LibraryProfile())


def infer_input_type(estimator: BaseEstimator) -> InputType | None:
    """Return the input type that `estimator` needs, or None if it has no known requirement."""
    if isinstance(estimator, Pipeline):
        return infer_input_type(estimator.steps[0][1])
    if isinstance(estimator, ColumnTransformer):
        keys = [key for *_, keys in estimator.transformers for key in (keys if isinstance(keys, list) else [keys])]
        return "frame" if any(isinstance(key, str) or callable(key) for key in keys) else None
    return "frame" if isinstance(estimator, HistGradientBoostingClassifier) else get_library_profile(estimator).input


def accepts_text(estimator: BaseEstimator) -> bool:
    """Return whether `estimator` may process free text in a frame, unlike a booster, which takes it as categories."""
    if isinstance(estimator, Pipeline):
        return accepts_text(estimator.steps[0][1])
    is_unknown = infer_input_type(estimator) is None and not get_extended_tags(estimator).side_effect_free
    return is_unknown or isinstance(estimator, ColumnTransformer)


def supports_unequal_lengths(estimator: BaseEstimator) -> bool:
    """Return whether `estimator` has the tag with which aeon and sktime accept series of unequal lengths."""
    return hasattr(estimator, "get_tags") and bool(estimator.get_tags().get("capability:unequal_length"))


def get_score_source(classifier: BaseEstimator) -> BaseEstimator | None:
    """Return the estimator whose `predict_proba` or `decision_function` gives the scores of `classifier`.

    That is `classifier` itself, unless its probabilities are only labels. It is then the fitted scikit-learn
    pipeline inside it, as in aeon's MiniRocket, or None if there is no such pipeline.
    """
    return getattr(classifier, "pipeline_", None) if _emulates_probabilities(classifier) else classifier


def instantiate_estimator(spec: EstimatorSpec, params: Mapping[str, object]) -> BaseEstimator:
    """Return the unfitted estimator that `spec` names, with `params` and its library's defaults."""
    if spec.entry.required_package and find_spec(spec.entry.required_package) is None:
        raise StudyError(
            "missing-package", t'{spec.name} is not installed. In foldrank\'s directory, run: pip install ".[boosting]"'
        )
    source = spec.instance if spec.instance is not None else _import_object(spec.entry.path)
    if _is_estimator(source):
        estimator = clone(source).set_params(**params)
    elif callable(source) and hasattr(source, "resolve_params"):
        estimator = source().set_params(**source.resolve_params(params))
    elif callable(source):
        check_parameter_names(spec.name, source, set(params), "params")
        estimator = source(**params)
    else:
        raise StudyError(
            "invalid-estimator", t"{spec.entry.path} must be an estimator, or a class or function that returns one."
        )
    if hasattr(estimator, "get_params"):
        explicit_params = {key.rpartition("__")[2] for key in (*params, *spec.grid, *spec.space)}
        for nested in _get_nested_estimators(estimator).values():
            _set_library_defaults(nested, explicit_params)
    return estimator


def check_parameter_names(name: str, factory: Callable[..., object], names: set[str], key: str, *extra: str) -> None:
    """Raise a `StudyError` at `key` if one of `names` is neither a parameter of `factory` nor in `extra`."""
    parameters = inspect.signature(factory).parameters
    accepted = {*parameters, *extra}
    if names - accepted and not any(item.kind is item.VAR_KEYWORD for item in parameters.values()):
        unknown = min(names - accepted)
        message = t"{name} has no parameter {unknown!r}. {format_suggestion(unknown, accepted)}"
        raise StudyError("unknown-parameter", message, key=key)


def chain_estimators(*estimators: BaseEstimator) -> BaseEstimator:
    """Return a pipeline of `estimators`: imbalanced-learn's if one of them is a sampler, otherwise scikit-learn's."""
    if any(map(is_sampler, estimators)):
        return importlib.import_module("imblearn.pipeline").make_pipeline(*estimators)
    return make_pipeline(*estimators)


def is_sampler(estimator: BaseEstimator) -> bool:
    """Return whether `estimator` resamples the training rows, as in imbalanced-learn."""
    return hasattr(estimator, "fit_resample")


def encode_label_params(params: Candidate, labels: list[str]) -> Candidate:
    """Return `params` with each mapping by class label converted to a mapping by index in `labels`."""
    encoded = dict(params)
    for key, mapping in _get_label_mappings(params).items():
        default = {} if key.endswith("sampling_strategy") else dict.fromkeys(range(len(labels)), 1.0)
        encoded[key] = default | {index: mapping[label] for index, label in enumerate(labels) if label in mapping}
    return encoded


def get_referenced_labels(estimator: BaseEstimator) -> set[str]:
    """Return the class labels that the parameters of `estimator` use as keys."""
    return {label for mapping in _get_label_mappings(estimator.get_params(deep=True)).values() for label in mapping}


def find_unset_params(estimator: BaseEstimator, *names: str) -> list[str]:
    """Return the parameters of `estimator`, including nested ones, that are among `names` and are None."""
    params = estimator.get_params(deep=True)
    return [key for key, value in params.items() if key.rpartition("__")[2] in names and value is None]


def find_seed_params(estimator: BaseEstimator) -> list[str]:
    """Return the seed parameters of `estimator`, including nested ones, that the user has not set."""
    omitted = [
        prefix + names[0]
        for prefix, nested in _get_nested_estimators(estimator).items()
        if (names := get_library_profile(nested).seed_params) and not nested.get_params().keys() & set(names)
    ]
    return find_unset_params(estimator, "random_state", "seed", "random_seed") + omitted


def has_class_weight(estimator: BaseEstimator) -> bool:
    """Return whether `estimator` or a nested estimator has a `class_weight` parameter."""
    return any(key.endswith("class_weight") for key in estimator.get_params(deep=True))


def load_kernels(estimator: BaseEstimator) -> None:
    """Compile or load the Numba kernels of `estimator` now, so that no cell's time includes that."""
    for nested in _get_nested_estimators(estimator).values():
        if hasattr(nested, "warm_up") and get_extended_tags(nested).side_effect_free:
            nested.warm_up()


def _is_estimator(value: object) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _emulates_probabilities(classifier: BaseEstimator) -> bool:
    if not get_library_profile(classifier).emulates_probabilities or hasattr(classifier, "estimators_"):
        return False  # the vote fractions of an ensemble are probabilities
    if getattr(getattr(classifier, "_predict_proba", None), "__qualname__", None) == "BaseClassifier._predict_proba":
        return True
    # These attributes may be properties that raise before the fit.
    names = ("estimator_", "_estimator", "classifier_") if getattr(classifier, "is_fitted", False) else ()
    wrapped = (getattr(classifier, name, None) for name in names)
    return any(
        _emulates_probabilities(item) or not hasattr(item, "predict_proba") for item in wrapped if _is_estimator(item)
    )


def _get_nested_estimators(estimator: BaseEstimator) -> dict[str, BaseEstimator]:
    """Return `estimator` and the estimators inside it, by the prefix of their parameter names."""
    params = estimator.get_params(deep=True)
    return {"": estimator} | {f"{key}__": value for key, value in params.items() if _is_estimator(value)}


def _get_label_mappings(params: Candidate) -> dict[str, dict[str, object]]:
    return {
        key: {str(label): item for label, item in value.items()}
        for key, value in params.items()
        if isinstance(value, dict) and key.rpartition("__")[2] in ("class_weight", "sampling_strategy")
    }


def _set_library_defaults(estimator: BaseEstimator, explicit_params: set[str]) -> None:
    profile, thread_count = get_library_profile(estimator), get_thread_count()
    thread_params = profile.thread_params or ("n_jobs",) * (thread_count > 1 and "n_jobs" in estimator.get_params())
    for aliases, value in ({thread_params: thread_count} | profile.defaults).items():
        params = estimator.get_params(deep=False)
        # XGBoost's default for enable_categorical is False, and a thread count of -1 means all cores.
        if aliases and all(name not in explicit_params and params.get(name) in (None, False, -1) for name in aliases):
            estimator.set_params(**{aliases[0]: value})


def _import_object(path: str) -> object:
    module_name, _, name = path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            local_modules = [file.stem for file in Path(sys.path[0]).glob("*.py")]
            raise StudyError(
                "unknown-module",
                t"Cannot import {path}: no module {error.name!r} in the study directory or the installed packages."
                t"{f' {format_suggestion(module_name, local_modules)}' if local_modules else ''}",
            ) from error
        raise StudyError("import-failed", t"Importing {module_name} failed: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        suggestion = format_suggestion(name, [item for item in dir(module) if not item.startswith("_")])
        raise StudyError("unknown-attribute", t"Module {module_name} has no attribute {name!r}. {suggestion}")
    return getattr(module, name)
