"""The progress bar and the estimate of the remaining time, for a terminal or a log file."""

import math
import os
import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from foldrank.execution.console import print_message
from foldrank.execution.shared_progress import SharedProgress
from foldrank.planning.plan import PlannedJob
from foldrank.planning.rules import Job

_PRIOR_EXPONENT, _PRIOR_WEIGHT = 0.7, 1.0
"""The time of a fit grows as a power of the dataset's size. Until several sizes are seen, this one is assumed."""
_MAX_EXPONENT = 2
_MIN_FITTING_FRACTION = 0.1
_BAR_FORMAT = "{percentage:3.0f}% |{bar:24}| {desc}"
_POLL_SECONDS = 0.5
_MIN_LOG_INTERVAL_SECONDS = 10
_LOG_INTERVAL_FRACTION = 0.05
"""Of the elapsed time, so that a long run's log stays short."""


@dataclass(frozen=True)
class Workload:
    """The predictors of a job's time."""

    classifier: str
    fit_count: float
    size: float
    """The dataset's row count times the square root of its feature count."""


def fit_time_model(
    observations: Iterable[tuple[Workload, float]], startup_seconds: Mapping[str, float] = {}
) -> Callable[[Workload], float]:
    """Return a function that predicts a job's seconds. `observations` has at least one workload with its seconds.

    Each classifier gets its own power law, because a fixed cost per fit dominates some and the size others. Its
    `startup_seconds`, such as the time of its imports, are added to each of its jobs.
    """
    points = defaultdict(list)
    for workload, seconds in observations:
        fitting = max(seconds - startup_seconds.get(workload.classifier, 0), _MIN_FITTING_FRACTION * seconds)
        points[workload.classifier].append((math.log(workload.size), math.log(fitting / workload.fit_count)))
    laws = {name: _fit_power_law(values) for name, values in points.items()}

    def predict_seconds(workload: Workload) -> float:
        candidates = [laws[workload.classifier]] if workload.classifier in laws else laws.values()
        per_fit = statistics.median(factor * workload.size**power for factor, power in candidates)
        return startup_seconds.get(workload.classifier, 0) + workload.fit_count * per_fit

    return predict_seconds


def _fit_power_law(points: list[tuple[float, float]]) -> tuple[float, float]:
    """Return the factor and the exponent, by ridge regression of the logarithms in `points` toward the prior."""
    mean_x, mean_y = (statistics.fmean(values) for values in zip(*points, strict=True))
    covariance = sum((x - mean_x) * (y - mean_y) for x, y in points) + _PRIOR_WEIGHT * _PRIOR_EXPONENT
    exponent = min(max(covariance / (sum((x - mean_x) ** 2 for x, _ in points) + _PRIOR_WEIGHT), 0), _MAX_EXPONENT)
    return statistics.fmean(math.exp(y - exponent * x) for x, y in points), exponent


@dataclass
class JobTiming:
    """The times of a job that has started on this machine."""

    progress: SharedProgress | None
    start_time: float = field(default_factory=time.monotonic)
    end_time: float | None = None
    first_sample: tuple[float, float] | None = None
    """The first time at which a fraction was finished, and that fraction. Imports and compilation precede it."""

    def stop_timer(self) -> None:
        """Record the end of the job, and release its mapped file."""
        self.end_time, self.progress = time.monotonic(), None

    def estimate_times(self, now: float) -> tuple[float, float] | None:
        """Return the seconds of start-up and of the whole job, at the speed since `first_sample`, if that is known."""
        if not (progress := self.progress) or not (fraction := min(1, progress.state.fraction)):
            return None
        first_time, first_fraction = self.first_sample = self.first_sample or (now, fraction)
        if fraction <= first_fraction:
            return None
        fitting = (now - first_time) / (fraction - first_fraction)
        total = now - self.start_time + (1 - fraction) * fitting
        return max(0, total - fitting), total


class ProgressReporter(threading.Thread):
    """A thread that polls for the cache entries of `jobs`, so it follows cluster jobs as well as local ones."""

    def __init__(self, jobs: dict[Job, PlannedJob], timings: dict[Job, JobTiming], cache_directory: Path) -> None:
        super().__init__(daemon=True)
        self._jobs, self._timings, self._cache_directory = jobs, timings, cache_directory
        self._pending_jobs = set(jobs)
        self._workloads = {job: _get_workload(planned) for job, planned in jobs.items()}
        self._initial_versions = self._read_versions()  # a forced job's old entry exists until the job starts
        self._startup_seconds: dict[str, dict[Job, float]] = defaultdict(dict)
        self._stop_event = threading.Event()

    def run(self) -> None:
        start_time = log_time = time.monotonic()
        is_terminal = sys.stderr.isatty()
        bar = tqdm(total=1, bar_format=_BAR_FORMAT, leave=False, dynamic_ncols=True) if is_terminal else None
        while self._pending_jobs and not self._stop_event.wait(_POLL_SECONDS):
            now = time.monotonic()
            self._pending_jobs -= {job for job, _ in self._read_versions() - self._initial_versions}
            fraction, text = self._estimate_progress(now, now - start_time)
            if bar is not None:
                bar.n = fraction
                bar.set_description_str(text)
            elif now - log_time >= max(_MIN_LOG_INTERVAL_SECONDS, (now - start_time) * _LOG_INTERVAL_FRACTION):
                print_message(tqdm.format_meter(fraction, 1, 0, prefix=text, ascii=True, bar_format=_BAR_FORMAT))
                log_time = now
        if bar is not None:
            bar.close()

    def stop_reporting(self) -> None:
        """End the thread and wait for it."""
        self._stop_event.set()
        self.join()

    def _read_versions(self) -> set[tuple[Job, int]]:
        """Return each pending job that has an entry, with the entry's modification time."""
        versions = set()
        for rule in {job.rule for job in self._pending_jobs}:
            with suppress(FileNotFoundError), os.scandir(self._cache_directory / rule) as entries:
                jobs = ((Job(rule, entry.name.removesuffix(".zip")), entry) for entry in entries)
                versions |= {(job, entry.stat().st_mtime_ns) for job, entry in jobs if job in self._pending_jobs}
        return versions

    def _estimate_progress(self, now: float, elapsed: float) -> tuple[float, str]:
        started = {job: timing for job, timing in self._timings.copy().items() if job in self._jobs}
        spent = {job: (timing.end_time or now) - timing.start_time for job, timing in started.items()}
        worker_count, totals, running = sum(spent.values()) / elapsed, {}, []
        for job, timing in started.items():
            if timing.end_time:
                totals[job] = spent[job]
                continue
            running.append(f"{self._workloads[job].classifier} on {self._jobs[job].data.spec.name}")
            if times := timing.estimate_times(now):
                self._startup_seconds[self._workloads[job].classifier][job], totals[job] = times
        if not worker_count:  # on a cluster, only the finished jobs are known
            totals = {job: item.fit_count * item.size for job, item in self._workloads.items()}
            worker_count = sum(totals[job] for job in self._jobs.keys() - self._pending_jobs) / elapsed
        text = f"{len(self._jobs) - len(self._pending_jobs)}/{len(self._jobs)} jobs, {tqdm.format_interval(elapsed)}"
        if not totals or not worker_count:
            return 0, text
        startup = {name: statistics.median(item.values()) for name, item in self._startup_seconds.items()}
        predict_seconds = fit_time_model([(self._workloads[job], seconds) for job, seconds in totals.items()], startup)
        left = [
            max(0, (totals.get(job) or predict_seconds(self._workloads[job])) - spent.get(job, 0))
            for job in self._pending_jobs
        ]
        remaining = max(sum(left) / worker_count, 0, *(totals[job] - spent[job] for job in spent if job in totals))
        text += f", about {tqdm.format_interval(remaining)} left"
        return elapsed / (elapsed + remaining), ": ".join([text, *running[:1]])


def _get_workload(job: PlannedJob) -> Workload:
    row_count, feature_count = job.data.info.row_count, job.data.info.encoded_feature_count
    return Workload(job.specs[0].pipeline.name, max(1, job.cost / row_count), row_count * math.sqrt(feature_count))
