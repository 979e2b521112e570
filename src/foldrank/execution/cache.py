"""The cache of finished jobs. An entry is a zip file with a pickled header and a pickled payload.

An entry is named by a digest of its job and a version number, and its header records the job's dependencies.
If those change, the job gets the next version number, so a lookup never modifies the cache.
"""

import pickle
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from foldrank.core.errors import Diagnostic
from foldrank.core.result_types import Failure
from foldrank.datasets.info import DatasetInfo
from foldrank.execution import worker
from foldrank.execution.dependencies import Dependencies, DependencyTracker, hash_path, start_tracing
from foldrank.execution.resources import SHARED_WORKER, WorkerOptions
from foldrank.planning.rules import Job, Rule

_HEADER_NAME, _PAYLOAD_NAME = "header.pickle", "payload.pickle"

Fingerprints = dict[tuple[str | None, str], str]
"""The result of `compute_fingerprints`, by dataset and classifier. The dataset is None for `depends_on`."""


@dataclass
class Header:
    """The metadata of an entry, which the main process reads without loading the payload."""

    dependencies: Dependencies = field(default_factory=Dependencies)
    errors: tuple[Diagnostic, ...] = ()
    """Errors of `fetch`, `prepare` or `check`, which `plan` reports together."""
    info: DatasetInfo | None = None
    """The result of `prepare`."""
    jobs: list[Job] = field(default_factory=list)
    """The result of `plan`."""
    fingerprints: Fingerprints = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    limits: tuple[float, float | None] = (0, None)
    """The study's `timeout` and `memory` when the job ran."""
    outputs: dict[str, str] = field(default_factory=dict)
    """Digests of the published files, by path relative to the output directory."""
    summary: str = ""
    """The text that ends a run in the terminal."""
    all_failed: bool = False
    """At least one cell failed, and none succeeded."""


class Cache:
    """The entries under `directory`, for a study whose relative paths start at `study_directory`."""

    def __init__(self, directory: Path, study_directory: Path, source_digests: dict[Rule, str]) -> None:
        self.directory, self.study_directory = directory, study_directory
        self.temp_directory = directory / ".foldrank-tmp"
        self.feature_cache_directory = self.temp_directory / "features"
        self.tracker = DependencyTracker(study_directory, source_digests)
        self.workers = worker.WorkerPool(study_directory, directory / "home")
        self._versions: dict[str, dict[str, list[int]]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Cache, (self.directory, self.study_directory, self.tracker.source_digests)

    def __contains__(self, job: Job) -> bool:
        return self.get_path(job).exists()

    def get_path(self, job: Job) -> Path:
        """Return the path of the entry of `job`."""
        return self.directory / job.rule / f"{job.entry}.zip"

    def get_log_path(self, job: Job) -> Path:
        """Return the path of the file that receives what `job` prints."""
        return self.directory.parent / "logs" / job.rule / f"{job.entry}.log"

    def locate_job(self, rule: Rule, name: str, accept: Callable[[Header], bool] = lambda header: True) -> Job:
        """Return the job with the newest valid entry for `name`, or else with the next version number."""
        if rule not in self._versions:
            self._versions[rule] = defaultdict(list)
            for path in (self.directory / rule).glob("*.zip"):
                stem, _, version = path.stem.rpartition(".")
                self._versions[rule][stem] += [int(version)] if version.isdecimal() else []
        versions = sorted(self._versions[rule][name], reverse=True)
        jobs = (Job(rule, f"{name}.{version}") for version in versions)
        new_job = Job(rule, f"{name}.{max(versions, default=0) + 1}")
        return next((job for job in jobs if self.is_valid(job, accept)), new_job)

    def is_valid(self, job: Job, accept: Callable[[Header], bool]) -> bool:
        """Return whether the entry has no damage or errors, its dependencies are unchanged, and `accept` holds."""
        try:
            with zipfile.ZipFile(self.get_path(job)) as archive:
                header = pickle.loads(archive.read(_HEADER_NAME))
                if not self.tracker.is_unchanged(job.rule, header.dependencies) or archive.testzip():
                    return False
        except Exception:  # zipfile and pickle raise many types of exception for a damaged file
            return False
        return not header.errors and accept(header)

    def read_header(self, job: Job) -> Header:
        """Return the header of the entry of `job`."""
        with zipfile.ZipFile(self.get_path(job)) as archive:
            return pickle.loads(archive.read(_HEADER_NAME))

    def load_payload(self, job: Job) -> Any:
        """Return the payload of the entry of `job`."""
        return read_payload(self.get_path(job))

    def write_entry(self, job: Job, compute: Callable[[CacheEntryWriter], Header]) -> None:
        """Call `compute`, add the dependencies to the header that it returns, and store the entry atomically."""
        self.temp_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.temp_directory, ignore_cleanup_errors=True) as name:
            header = compute(writer := CacheEntryWriter(self, job, Path(name)))
            header.dependencies = self.tracker.read_trace(job.rule, writer.trace_path, writer.input_digests)
            with zipfile.ZipFile(writer.archive_path, "a") as archive:
                archive.writestr(_HEADER_NAME, pickle.dumps(header))
            self.get_path(job).parent.mkdir(exist_ok=True)
            writer.archive_path.replace(self.get_path(job))


class CacheEntryWriter:
    """The entry of `job` while it is computed in `temp_directory`. Its payload is written to `archive_path`."""

    def __init__(self, cache: Cache, job: Job, temp_directory: Path) -> None:
        self.cache, self.job, self.temp_directory = cache, job, temp_directory
        self.archive_path, self.trace_path = temp_directory / "entry.zip", temp_directory / "trace"
        self.input_digests: dict[Path, str | None] = {}

    def add_inputs(self, paths: Iterable[Path]) -> None:
        """Make the entry depend on the current content of `paths`, besides what is traced."""
        self.input_digests |= {path: hash_path(path) for path in paths}

    def run_task[T](
        self, task: Callable[[], T], options: WorkerOptions = SHARED_WORKER, monitor: worker.Monitor | None = None
    ) -> T:
        """Run `task` in a worker process, and trace the modules and files that it uses."""
        # These rules declare their inputs, and run none of the user's code.
        cache, trace_files = self.cache, self.job.rule not in (Rule.FETCH, Rule.PREPARE, Rule.AUDIT, Rule.REPORT)
        initializer = partial(start_tracing, self.trace_path, cache.study_directory, cache.directory, trace_files)
        return cache.workers.run_task(task, options, monitor, cache.get_log_path(self.job), initializer)


def write_payload(path: Path, payload: object) -> None:
    """Create the archive at `path` with `payload`."""
    with zipfile.ZipFile(path, "w") as archive, archive.open(_PAYLOAD_NAME, "w", force_zip64=True) as member:
        cloudpickle.dump(payload, member)


def read_payload(path: Path) -> Any:
    """Return the payload of the archive at `path`."""
    with zipfile.ZipFile(path) as archive, archive.open(_PAYLOAD_NAME) as member:
        return pickle.load(member)
