"""The selection of the jobs to start, for Snakemake's scheduler plugin and for runs without Snakemake."""

from collections.abc import Callable, Iterable, Mapping

CORES = "_cores"
"""Snakemake's name for this resource."""


def select_jobs[T](
    jobs: Iterable[T], get_request: Callable[[T], Mapping[str, int]], available: Mapping[str, int]
) -> list[T]:
    """Return each of `jobs`, in order, whose request fits the `available` resources that the earlier ones leave."""
    selected = []
    for job in jobs:
        if not all(available.get(name, 1) for name in (CORES, "_nodes", "_job_count")):
            break
        request = get_request(job)
        remainder = {name: amount - request.get(name, 0) for name, amount in available.items()}
        if min(remainder.values()) >= 0:
            available = remainder
            selected.append(job)
    return selected
