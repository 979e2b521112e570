"""The dependencies of a classifier that tracing cannot see.

Compiled code opens files without an audit event, and a classifier may read an environment variable or run a
subprocess. The study can declare such files, and a change in the predictions on a small sample reveals the rest.
"""

import glob
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from foldrank.config.loading import Study
from foldrank.core.errors import make_diagnostic
from foldrank.core.files import list_files
from foldrank.core.hashing import compute_digest, try_hash_file
from foldrank.execution import tasks, worker
from foldrank.execution.cache import Cache, Fingerprints
from foldrank.execution.supervisor import ResourceMonitor, compute_memory_limit, get_worker_options
from foldrank.planning.jobs import PreparedDataset
from foldrank.planning.specs import PipelineSpec

_TIMEOUT_PER_DATASET = 30


def check_declared_files(study: Study) -> None:
    """Add an error to `study` for each pattern in `depends_on` that matches no file."""
    for name, spec in study.classifiers.items():
        for pattern in (pattern for pattern in spec.depends_on if not match_files(pattern, study.directory)):
            error = make_diagnostic("no-matching-files", t"No file matches {pattern!r}.", key="depends_on")
            study.add_error(study.key_paths["classifiers", name], error)


def list_parameter_files(pipeline: PipelineSpec, directory: Path) -> list[Path]:
    """Return the existing files that the parameters of `pipeline` name, relative to `directory`."""
    specs = pipeline.list_all_specs()
    values = [[spec.params, spec.grid, spec.space, getattr(spec.instance, "__dict__", {})] for spec in specs]
    return [directory / text for text in _iter_strings(values) if (directory / text).is_file()]


def compute_fingerprints(
    study: Study, pipelines: list[PipelineSpec], entries: dict[str, Path], datasets: list[PreparedDataset], cache: Cache
) -> Fingerprints:
    """Hash each classifier's `depends_on` files, and each imported one's predictions on a sample of each dataset.

    `entries` has the path of each pipeline's `check` entry. A classifier that crashes, exceeds a limit or is not
    deterministic gets no fingerprint of its predictions. One that cannot load what it needs adds an error to `study`.
    """
    samples, fingerprints = [(data, cache.get_path(data.job)) for data in datasets], Fingerprints()

    def hash_pipeline(pipeline: PipelineSpec) -> None:
        names = [pipeline.name, *(member.name for spec in pipeline.list_all_specs() for member in spec.members)]
        patterns = [text for name in names if name in study.classifiers for text in study.classifiers[name].depends_on]
        files = [(path.name, try_hash_file(path)) for text in patterns for path in match_files(text, study.directory)]
        fingerprints[None, pipeline.name] = compute_digest(files)
        if pipeline.is_imported and not pipeline.tuned_members:
            task = partial(tasks.hash_sample_predictions, entries[pipeline.name], samples, study.settings)
            monitor = ResourceMonitor(_TIMEOUT_PER_DATASET * len(datasets), compute_memory_limit(study.settings, None))
            with study.collect_errors(study.key_paths["classifiers", pipeline.name]), suppress(worker.WorkerError):
                fingerprints.update(cache.workers.run_task(task, get_worker_options(study.settings, pipeline), monitor))

    with worker.open_thread_pool() as pool:
        list(pool.map(hash_pipeline, pipelines))
    return fingerprints


def match_files(pattern: str, directory: Path) -> list[Path]:
    """Return the files that the glob `pattern` matches in `directory`, including those in matched directories."""
    names = sorted(glob.glob(str(Path(pattern).expanduser()), root_dir=directory, recursive=True))  # noqa: PTH207
    return [path for name in names for path in list_files(directory / name) or [directory / name]]


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)
