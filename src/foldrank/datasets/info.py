"""Summary of a prepared dataset, which the planner reads without loading the data."""

from dataclasses import dataclass, field

from foldrank.core.errors import Diagnostic


@dataclass(frozen=True)
class DatasetInfo:
    """Sizes, classes, resampling scheme and diagnostics of a prepared dataset."""

    content_digest: str
    """Digest of the values and splits, so that saving the same data in another format recomputes nothing."""
    checksum: str
    kind: str
    """`table` or `curves`."""
    row_count: int
    feature_count: int
    encoded_feature_count: int
    point_count: int
    """Points per curve, or 0 for a table."""
    column_types: dict[str, list[str]]
    class_labels: list[str]
    class_counts: list[int]
    positive: str | None
    """The positive class, if there are two classes."""
    scheme: str
    """See `Splits.scheme`."""
    validation: str
    """See `Splits.validation_description`."""
    folds: int
    repeats: int
    tuning_splits: int
    tuned_once: bool
    min_train_size: int
    """Minimum number of training rows over all tuning splits."""
    mixed_folds: bool
    """Whether any test fold contains more than one class."""
    grouped: bool
    fixed_split: bool
    notes: list[Diagnostic]
    warnings: list[Diagnostic]
    tuning: str = ""
    """See `Splits.tuning_description`."""
    tuning_rows: int | None = None
    """See `Splits.max_tuning_rows`."""
    channels: list[str] = field(default_factory=list)
    """Names of the curve blocks."""
    min_curve_length: int = 0
    """Less than `point_count` if the curves differ in length."""
    covariates: list[str] = field(default_factory=list)
    """Table columns that accompany the curves."""
    x_title: str | None = None
    y_title: str | None = None

    @property
    def has_curves(self) -> bool:
        return self.kind == "curves"

    @property
    def class_count(self) -> int:
        return len(self.class_labels)

    @property
    def outer_split_count(self) -> int:
        return self.folds * self.repeats
