"""Validation of a pipeline before any fit, and detection of what its estimators take and return."""

import itertools
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from foldrank.core.errors import Diagnostic, StudyError, make_diagnostic, raise_errors
from foldrank.core.registry import InputType
from foldrank.core.tags import get_extended_tags
from foldrank.datasets.dataset import CurveBlock, Features
from foldrank.evaluation.adapters import ChannelTransformer, create_adapter
from foldrank.evaluation.candidates import generate_candidates
from foldrank.evaluation.estimators import (
    accepts_text,
    check_parameter_names,
    get_referenced_labels,
    get_score_source,
    has_class_weight,
    infer_input_type,
    is_sampler,
    load_kernels,
)
from foldrank.evaluation.failures import ESTIMATOR_ERRORS, ErrorTypes
from foldrank.evaluation.stages import build_estimator
from foldrank.planning.pipelines import DEFAULT_SHAPE
from foldrank.planning.specs import EstimatorSpec, EstimatorTags, PipelineSpec

_PROBE_ROWS = 40


def check_pipeline(
    pipeline: PipelineSpec,
    point_counts: list[int],
    *,
    compile_kernels: bool,
    caught_errors: ErrorTypes = ESTIMATOR_ERRORS,
) -> PipelineSpec:
    """Instantiate and validate every estimator of a pipeline.

    Parameters
    ----------
    pipeline : PipelineSpec
        A classifier of the study.
    point_counts : list of int
        The lengths of the study's curves.
    compile_kernels : bool
        Also compile the Numba kernels of the estimators.
    caught_errors : tuple of exception types
        Exceptions that are reported together in one `StudyError`. Any other propagates.

    Returns
    -------
    PipelineSpec
        `pipeline` with the `tags` of each estimator set.
    """
    errors: list[Diagnostic] = []
    checked = []
    for spec in pipeline.list_top_level_specs():
        try:
            checked.append(_check_estimator(spec, spec is pipeline.estimator, point_counts, compile_kernels))
        except caught_errors as error:
            if isinstance(error, StudyError):
                errors += error.diagnostics
            else:
                errors.append(make_diagnostic("invalid-parameter", t"{spec.name}: {error}"))
    raise_errors(errors)
    return replace(pipeline, steps=tuple(checked[:-1]), estimator=checked[-1])


def _check_estimator(
    spec: EstimatorSpec, is_classifier: bool, point_counts: list[int], compile_kernels: bool
) -> EstimatorSpec:
    if spec.alternatives:
        chains = tuple(
            tuple(_check_estimator(step, False, point_counts, compile_kernels) for step in chain)
            for chain in spec.alternatives
        )
        step_tags = [step.tags for step in itertools.chain(*chains)]
        if any(tags.is_sampler for tags in step_tags):
            message = "`one_of` cannot contain a sampler. List the classifier once with each sampler."
            raise StudyError("sampler-in-one-of", message, key="steps")
        preserves_curves = all(tags.preserves_curves for tags in step_tags)
        return replace(spec, alternatives=chains, tags=EstimatorTags(preserves_curves=preserves_curves))
    if spec.entry.tunes_members:  # each member has its own check
        return replace(spec, tags=EstimatorTags(outputs=("labels", "scores", "probabilities"), supports_weights=True))
    estimator = build_estimator(spec)
    resamples = not is_classifier and is_sampler(estimator)
    _check_methods(spec.name, estimator, "predict" if is_classifier else "fit_resample" if resamples else "transform")
    # CatBoost's get_params returns only the parameters that are set, so the signature is consulted too.
    key = "steps" if not is_classifier else "search" if spec.space else "grid"
    if hasattr(estimator, "resolve_params"):
        spec = _resolve_aliases(spec, estimator, key)
    else:
        names = {*spec.grid, *spec.space}
        check_parameter_names(spec.name, type(estimator), names, key, *estimator.get_params(deep=True))
    models = [clone(estimator).set_params(**item) for item in generate_candidates(spec, estimator, DEFAULT_SHAPE, 0)]
    for model in models:
        _check_parameter_values(model)
    if compile_kernels:
        load_kernels(estimator)
    has_probabilities = any(_has_method(get_score_source(model), "predict_proba") for model in models)
    has_scores = has_probabilities or any(_has_method(get_score_source(model), "decision_function") for model in models)
    input_type = spec.input or infer_input_type(estimator) or spec.entry.input
    probed_counts = point_counts if spec.accepts_any_input and not resamples else []
    tags = EstimatorTags(
        input=input_type,
        outputs=("labels", *["scores"] * has_scores, *["probabilities"] * has_probabilities),
        supports_weights=has_class_weight(estimator) or has_fit_parameter(estimator, "sample_weight"),
        is_sampler=resamples,
        accepts_text=accepts_text(estimator),
        preserves_curves=all(_is_curve_preserving(models[0], input_type, count) for count in probed_counts),
        referenced_labels=tuple(sorted({label for model in models for label in get_referenced_labels(model)})),
    )
    return replace(spec, tags=tags)


def _resolve_aliases(spec: EstimatorSpec, booster: BaseEstimator, key: str) -> EstimatorSpec:
    """Use canonical names in `spec`, and remove from the default search the parameters that an alias fixes."""
    fixed = booster.resolve_params(spec.params)
    grid, space = booster.resolve_params(spec.grid, key), booster.resolve_params(spec.space, key)
    space = {
        name: values for name, values in space.items() if name not in fixed or values != spec.entry.search.get(name)
    }
    return replace(spec, params=fixed, grid=grid, space=space, budget=spec.budget if space else 1)


def _has_method(estimator: BaseEstimator, method: str) -> bool:
    # A meta-estimator may hide all its prediction methods until it is fitted.
    return hasattr(estimator, method) or (not hasattr(estimator, "predict") and hasattr(type(estimator), method))


def _check_methods(name: str, estimator: BaseEstimator, main_method: str) -> None:
    required = ("fit", main_method, "get_params", "set_params")
    if missing := [method for method in required if not _has_method(estimator, method)]:
        raise StudyError(
            "missing-method",
            t"{name} has no {missing}. It must follow scikit-learn's conventions; "
            t"sklearn.base.BaseEstimator provides get_params and set_params.",
        )
    if main_method == "predict" and get_extended_tags(estimator).estimator_type == "regressor":
        raise StudyError("not-a-classifier", t"{name} is a regressor, not a classifier.")


def _check_parameter_values(estimator: BaseEstimator) -> None:
    """Validate the parameters of built-in and scikit-learn estimators, which need no data for that."""
    if hasattr(estimator, "_check_parameters") and get_extended_tags(estimator).side_effect_free:
        estimator._check_parameters()
    elif type(estimator).__module__.startswith("sklearn.") and hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()  # the only private scikit-learn API that foldrank uses


def _is_curve_preserving(step: BaseEstimator, input_type: InputType, point_count: int) -> bool:
    """Test `step` on synthetic curves. If it raises, no basis follows it, which is valid for any output."""
    grid, y = np.linspace(1, 2, point_count), np.arange(_PROBE_ROWS) % 2
    X = 3 + np.sin(6 * grid + y[:, None]) + np.random.default_rng(0).normal(0, 0.1, (_PROBE_ROWS, point_count))
    features = Features(pd.DataFrame(index=range(len(y))), {"value": CurveBlock(X, grid, [])})
    try:
        with warnings.catch_warnings(action="ignore"):
            adapter = create_adapter(input_type, step, features, untransformed=False)
            return bool(ChannelTransformer(step, adapter=adapter).fit_transform(X, y).shape == X.shape)
    except Exception:
        return False
