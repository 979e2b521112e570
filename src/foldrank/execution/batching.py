"""Grouping of short jobs into one Snakemake job, which costs more than a small fit and takes a slot in a queue."""

from collections import defaultdict

from foldrank.execution.run import StudyRun
from foldrank.execution.supervisor import is_shareable
from foldrank.planning.rules import PLANNED_RULES, Job, Rule

_BATCHES_PER_CORE = 16
"""Enough for the cores to finish at about the same time."""
_MAX_BATCH_SIZE = 100
_MAX_BATCH_COST = 2 * 10**8
"""Fits times values of the dataset: about a minute for the slowest built-in classifier."""


def batch_pending_jobs(run: StudyRun, rule: Rule, core_count: int) -> dict[Job, list[Job]]:
    """Return the batch of each job of `rule` that is not cached and can share one.

    The entry of a batch's last job is its declared output. The others have entries of their own, so an interrupted
    batch loses one job, and a later run batches only what is still pending.
    """
    groups: dict[bool, dict[Job, int]] = defaultdict(dict)
    for job in (job for job in run.list_jobs(rule) if job not in run.cache):
        if rule == Rule.PREPARE:
            groups[False][job] = sum(path.stat().st_size for path in run.preparation.input_files[job] if path.is_file())
        elif rule in PLANNED_RULES:
            planned, info = run.plan.jobs[job], run.plan.jobs[job].data.info
            # An imported classifier's cost is unknown. An ensemble waits for its members, so it is batched apart.
            if is_shareable(run.settings, *(spec.pipeline for spec in planned.specs)):
                groups[bool(planned.members)][job] = (planned.cost or info.row_count) * info.encoded_feature_count
    return {job: batch for costs in groups.values() for batch in make_batches(costs, core_count) for job in batch}


def make_batches(costs: dict[Job, int], core_count: int) -> list[list[Job]]:
    """Split the jobs of `costs` into consecutive batches of limited size and cost."""
    max_size = min(_MAX_BATCH_SIZE, len(costs) // (_BATCHES_PER_CORE * core_count))
    batches: list[list[Job]] = []
    batch_cost = 0
    for job, cost in costs.items():
        batch_cost += cost
        if not batches or batch_cost > _MAX_BATCH_COST or len(batches[-1]) >= max_size:
            batches.append([])
            batch_cost = cost
        batches[-1].append(job)
    return batches
