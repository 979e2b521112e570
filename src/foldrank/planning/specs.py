"""Specifications of estimators, pipelines and jobs. The planner creates them, and `evaluation` runs them."""

import itertools
from dataclasses import dataclass, field

from foldrank.core.hashing import derive_seed
from foldrank.core.registry import CURVE_INPUT_TYPES, Grid, InputType, RegistryEntry, SearchSpace

RAW = "raw"
"""The representation that has no basis: the table, or the sampled points of the curves."""


@dataclass(frozen=True)
class EstimatorTags:
    """Capabilities of an estimator object, recorded by the `check` rule so that the planner need not import it."""

    input: InputType = "matrix"
    outputs: tuple[str, ...] = ("labels",)
    """A subset of `labels`, `scores` and `probabilities`."""
    supports_weights: bool = False
    is_sampler: bool = False
    accepts_text: bool = False
    """In a frame, it gets a column of free text without the merging of rare categories."""
    preserves_curves: bool = True
    """The step maps curves to curves on the same grid."""
    referenced_labels: tuple[str, ...] = ()
    """The class labels that are keys in its parameters, as in `class_weight`."""


@dataclass(frozen=True)
class EstimatorSpec:
    """One estimator of a pipeline, with its name resolved."""

    name: str
    entry: RegistryEntry
    params: dict[str, object] = field(default_factory=dict)
    grid: Grid = field(default_factory=dict)
    space: SearchSpace = field(default_factory=dict)
    """If not empty, `budget` candidates are drawn from it, and `grid` has only a swept parameter."""
    budget: int = 1
    input: InputType | None = None
    """The study's `input`, which overrides the inferred input type."""
    is_selector: bool = False
    accepts_any_input: bool = False
    """An imported step, which gets the curves if the dataset has any, and otherwise the table."""
    members: tuple[PipelineSpec, ...] = ()
    alternatives: tuple[tuple[EstimatorSpec, ...], ...] = ()
    """For `one_of`, the chains of steps that tuning chooses from."""
    instance: object = None
    """An estimator object from the Python API, cloned instead of importing `entry.path`."""
    tags: EstimatorTags = EstimatorTags()

    @property
    def needs_curves(self) -> bool:
        """Whether the estimator works on curves only."""
        return self.entry.on_curves or self.tags.input in CURVE_INPUT_TYPES

    @property
    def allows_scaling(self) -> bool:
        """Whether every member, if it is an ensemble, accepts standardised input."""
        return all(member.allows_scaling for member in self.members)

    def list_all_specs(self) -> list[EstimatorSpec]:
        """Return this specification, followed by those of its members and alternatives, recursively."""
        children = itertools.chain(*(member.list_top_level_specs() for member in self.members), *self.alternatives)
        return [self, *(spec for child in children for spec in child.list_all_specs())]


@dataclass(frozen=True)
class PipelineSpec:
    """A classifier of the study: its steps, then its estimator."""

    name: str
    estimator: EstimatorSpec
    steps: tuple[EstimatorSpec, ...] = ()
    standardise: bool = True
    curves_only: bool = False
    """A default classifier that runs only on the sampled points of curves."""
    threads: int = field(default=1, compare=False)
    resources: dict[str, int] = field(default_factory=dict, compare=False)

    @property
    def allows_scaling(self) -> bool:
        """Whether the pipeline standardises its input."""
        return self.standardise and self.estimator.allows_scaling

    @property
    def is_imported(self) -> bool:
        """Whether it may run code from outside foldrank and scikit-learn, which depend only on their parameters."""
        specs = self.list_all_specs()
        return any(
            spec.instance is not None or not spec.entry.path.startswith(("foldrank.", "sklearn.")) for spec in specs
        )

    @property
    def tuned_members(self) -> tuple[PipelineSpec, ...]:
        """The classifiers whose predictions this one combines."""
        return self.estimator.members if self.estimator.entry.tunes_members else ()

    def list_top_level_specs(self) -> list[EstimatorSpec]:
        """Return the steps, then the estimator."""
        return [*self.steps, self.estimator]

    def list_all_specs(self) -> list[EstimatorSpec]:
        """Return the steps and the estimator, with all that are nested in them."""
        return [spec for parent in self.list_top_level_specs() for spec in parent.list_all_specs()]

    def get_leading_curve_steps(self) -> list[EstimatorSpec]:
        """Return the leading steps that work on curves. The last of them may output features instead."""
        leading = []
        for step in self.steps:
            if step.tags.is_sampler or not (step.needs_curves or step.accepts_any_input):
                break
            leading.append(step)
            if self.is_basis_replacement(step):
                break
        return leading

    def is_basis_replacement(self, step: EstimatorSpec) -> bool:
        """Return whether `step` turns curves into features, so that no basis follows it."""
        later = itertools.takewhile(lambda spec: spec is not step, reversed(self.list_top_level_specs()))
        return not step.tags.preserves_curves and not any(spec.needs_curves for spec in later)


@dataclass(frozen=True)
class JobSpec:
    """The cells of one dataset, representation and classifier: one per size."""

    dataset: str
    representation: str
    sizes: tuple[int | None, ...]
    pipeline: PipelineSpec
    seed: int
    metric: str
    """The metric that tuning optimises."""
    shape: tuple[int, int]
    """The row count of the smallest tuning split, and the number of encoded features."""
    has_curves: bool = False
    seed_key: tuple[str, ...] = ()
    """Part of every seed. By default it is empty, and all classifiers get the same seeds."""
    class_weight: str | None = None
    threshold: tuple[str, float] | None = None
    """`fixed`, `sensitivity`, `specificity` or `youden`, and the value."""
    derivatives: EstimatorSpec | None = None
    basis: EstimatorSpec | None = None
    sized_step_index: int | None = None
    """Index of the step that `sizes` belong to, or None if they belong to `basis`."""
    compares_sizes: bool = False
    """Other cells compete with these for a `tuned` row, so even one candidate needs an inner score."""
    folds: range | None = None
    """Indices of the outer splits to run, or None for all."""
    member_jobs: tuple[tuple[JobSpec, ...], ...] = ()
    """For an ensemble of tuned members, each member's jobs: one per representation, with all folds."""

    @property
    def key(self) -> tuple[str, str]:
        """The classifier and the representation, which identify the job within its dataset."""
        return self.pipeline.name, self.representation

    @property
    def search_seed(self) -> int:
        """The seed of a random search. It depends on the dataset, so that an unlucky draw affects only one."""
        return derive_seed(self.seed, self.dataset)

    @property
    def sized_spec(self) -> EstimatorSpec | None:
        """The basis or step that `sizes` belong to."""
        return self.basis if self.sized_step_index is None else self.pipeline.steps[self.sized_step_index]

    def get_curve_steps(self) -> list[EstimatorSpec]:
        """Return in order the steps that preserve curves, the derivatives, and the basis or its replacement."""
        leading = self.pipeline.get_leading_curve_steps() if self.has_curves else []
        last = leading.pop() if leading and self.pipeline.is_basis_replacement(leading[-1]) else self.basis
        return [*leading, *(step for step in (self.derivatives, last) if step)]

    def get_table_steps(self) -> list[EstimatorSpec]:
        """Return the steps that follow those of `get_curve_steps`."""
        return list(self.pipeline.steps[len(self.pipeline.get_leading_curve_steps()) if self.has_curves else 0 :])

    def accepts_text(self) -> bool:
        """Return whether the unencoded table goes to an estimator that can process free text."""
        first = self.pipeline.list_top_level_specs()[0]
        return not self.has_curves and self.is_frame_passthrough() and first.tags.accepts_text

    def is_frame_passthrough(self) -> bool:
        """Return whether the unencoded table goes to the classifier, or under `input: frame` to its imported steps."""
        estimator, steps = self.pipeline.estimator, self.get_table_steps()
        imported = estimator.input == "frame" and all(step.entry.path == step.name for step in steps)
        return estimator.tags.input == "frame" and (not steps or imported)
