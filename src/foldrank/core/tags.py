"""Estimator tags that extend scikit-learn's, and the rule that withdraws fast paths from subclasses."""

import inspect
from dataclasses import dataclass, fields

from sklearn.utils import Tags, TargetTags, get_tags


@dataclass(slots=True)
class ExtendedTags(Tags):
    """scikit-learn's tags, with the capabilities that the evaluation relies on.

    An estimator declares them in `__sklearn_tags__`, with `extend_tags`.

    Attributes
    ----------
    scale_invariant : bool
        Predictions do not depend on the unit or origin of any column.
    side_effect_free : bool
        The estimator does not modify its input, read files or use global random generators. Its input is then not
        copied, and its output may be cached.
    predicts_most_probable : bool
        `predict` equals the argmax of `predict_proba`, so one pass over the rows gives both.
    row_wise : bool
        `transform` depends on no other row, so it is applied once to the whole dataset.
    """

    scale_invariant: bool = False
    side_effect_free: bool = False
    predicts_most_probable: bool = False
    row_wise: bool = False


def extend_tags(tags: Tags, **values: bool) -> ExtendedTags:
    """Return `tags` as `ExtendedTags`, with the attributes in `values` set."""
    return ExtendedTags(**{field.name: getattr(tags, field.name) for field in fields(tags)} | values)


def get_extended_tags(estimator: object) -> ExtendedTags:
    """Return the tags of `estimator`, with defaults for those that it does not declare.

    A subclass outside this package may have changed any method. It therefore does not inherit the tags that
    enable a fast path: `side_effect_free`, `predicts_most_probable` and `row_wise`.
    """
    try:
        tags = get_tags(estimator)
    except AttributeError:  # the estimator does not derive from BaseEstimator
        tags = Tags(estimator_type=None, target_tags=TargetTags(required=False))
    if isinstance(tags, ExtendedTags) and not _is_external(type(estimator)):
        return tags
    standard = {field.name: getattr(tags, field.name) for field in fields(Tags)}
    return ExtendedTags(**standard, scale_invariant=isinstance(tags, ExtendedTags) and tags.scale_invariant)


def supports_batch_method(estimator: object, name: str) -> bool:
    """Return whether `estimator` has the batch method `name`, such as `predict_grid`, and may use it.

    An inherited batch method is invalid once a subclass outside this package overrides any other method.
    """
    for cls in type(estimator).__mro__:
        if name in vars(cls):
            return True
        methods = (key for key, value in vars(cls).items() if inspect.isfunction(value) and not key.startswith("__"))
        if _is_external(cls) and any(hasattr(super(cls, estimator), key) for key in methods):
            return False
    return False


def _is_external(cls: type) -> bool:
    return not cls.__module__.startswith("foldrank.")
