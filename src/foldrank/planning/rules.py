"""The rules of the workflow, and the identity of their jobs."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from foldrank.core.hashing import compute_digest
from foldrank.core.text import make_slug


class Rule(StrEnum):
    """A rule of the workflow. `StudyRun.get_inputs` defines the dependencies between their jobs."""

    FETCH = auto()
    PREPARE = auto()
    CHECK = auto()
    PLAN = auto()
    EVALUATE = auto()
    ANALYSE = auto()
    DESCRIBE = auto()
    COLLECT = auto()
    AUDIT = auto()
    REPORT = auto()


PLANNED_RULES = (Rule.EVALUATE, Rule.ANALYSE, Rule.DESCRIBE)
"""The rules whose jobs are known only after `plan`."""
PUBLISHING_RULES = (Rule.COLLECT, Rule.AUDIT, Rule.REPORT)
"""The rules that write to `results/` and `reports/`."""


class Job(NamedTuple):
    """One execution of a rule, identified by the name of the cache entry that it writes."""

    rule: Rule
    entry: str


def make_job_name(labels: Iterable[str], *identity: object) -> str:
    """Return a file name that starts with recognisable `labels`, and ends with a digest of `identity`."""
    return "_".join([*map(make_slug, labels), compute_digest(*identity)])
