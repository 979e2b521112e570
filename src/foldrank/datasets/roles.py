"""Resolution of the columns that a study names."""

from dataclasses import dataclass

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.errors import Diagnostic, StudyError, collect_errors, make_diagnostic, raise_errors
from foldrank.datasets.curves.long import LongColumns
from foldrank.io.readers.table_detection import ONE_COLUMN
from foldrank.io.table import RawTable

_SPLITTING_KEYS = ("split", "leave_out", "time")


@dataclass(frozen=True)
class Roles:
    """The column names for each role."""

    target: str
    groups: list[str]
    splitting: dict[str, str]
    """The columns of the keys `split`, `leave_out` and `time`."""
    long: LongColumns | None
    dropped: list[str]
    """Excluded by the study."""
    ignored: list[str]
    """Excluded by the source: its other targets, and the columns that it marks as not features."""
    identifiers: list[str]
    """Declared by the source."""
    kept: list[str]
    categorical: list[str]
    orders: dict[str, list[str]]
    covariates: list[str]
    subgroups: list[str]
    unassigned: list[str]
    """The columns that may be features or points of curves."""


def assign_roles(table: RawTable, spec: DatasetSpec) -> Roles:
    """Resolve every column that `spec` names, and raise one error for all that are not in `table`."""
    if len(table.columns) < 2:
        raise StudyError("single-column", ONE_COLUMN, key="separator")
    errors: list[Diagnostic] = []

    def find_columns(key: str, *columns: str | int | None) -> list[str]:
        names = []
        for column in columns:
            with collect_errors(errors):
                names += [] if column is None else [table.find_column(column, key)]
        return names

    layout = spec.curves and spec.curves.long
    long_columns = find_columns("curves.long", layout.id, layout.time, layout.channel, *layout.value) if layout else []
    groups = find_columns("group", *spec.group_columns)
    splitting = {key: name for key in _SPLITTING_KEYS for name in find_columns(key, getattr(spec, key))}
    dropped, kept = find_columns("drop", *spec.drop), find_columns("keep", *spec.keep)
    categorical = find_columns("categorical", *spec.categorical)
    covariates = find_columns("curves.covariates", *spec.curves.covariates) if spec.curves else []
    subgroups = find_columns("subgroups", *spec.subgroups)
    orders = {name: order for column, order in spec.orders.items() for name in find_columns("orders", column)}
    targets = find_columns("target", spec.target)
    errors += [
        make_diagnostic("duplicate-level", t"The order of {name!r} repeats a value.", key="orders")
        for name, order in orders.items()
        if len(set(order)) < len(order)
    ]
    raise_errors(errors)

    reserved = {*long_columns, *groups, *splitting.values(), *dropped}
    target = targets[0] if targets else _infer_target(table, {*reserved, *covariates, *subgroups})
    # With `label_pattern`, one column may contain both the class and the subject.
    if target in {*dropped, *covariates} or (target in reserved and spec.label_pattern is None):
        message = t"The target {target!r} is also named under another key, such as `drop` or `group`."
        raise StudyError("conflicting-roles", message, key="target")
    metadata = table.metadata
    requested = {target, *reserved, *kept, *covariates}
    ignored = [name for name in (*metadata.targets, *metadata.ignored) if name not in requested]
    # A time, or a group with a pattern, may also be a feature.
    assigned = {target, *long_columns, *dropped, *ignored, *({*groups, *splitting.values()} - {*kept, *covariates})}
    if spec.curves is not None or metadata.channels:  # a subgroup is not a point of a curve
        assigned |= {*subgroups} - {*covariates}
    return Roles(
        target=target,
        groups=groups,
        splitting=splitting,
        long=LongColumns.from_spec(table, layout) if layout else None,
        dropped=dropped,
        ignored=ignored,
        identifiers=metadata.identifiers,
        kept=kept,
        categorical=categorical,
        orders=orders,
        covariates=covariates,
        subgroups=subgroups,
        unassigned=[name for name in table.columns if name not in assigned],
    )


def _infer_target(table: RawTable, reserved: set[str]) -> str:
    """Return the target that the source declares, or else the last column without another role."""
    metadata = table.metadata
    if len(metadata.targets) > 1:
        message = t"The source lists several targets: {metadata.targets}. Name one as `target`."
        raise StudyError("ambiguous-target", message, key="target")
    assigned = reserved.union(metadata.ignored, *metadata.channels.values())
    if not (candidates := metadata.targets or [name for name in table.columns if name not in assigned]):
        advice = "If the classes are in another file, set `labels_path`."
        raise StudyError("no-target", f"No column is left to be the target. {advice}", key="labels_path")
    return candidates[-1]
