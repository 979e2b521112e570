"""The modules and files that a worker uses, from Python's audit events, and the check that they are unchanged."""

import hashlib
import json
import os
import sys
import sysconfig
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import source_from_cache
from pathlib import Path

from foldrank.core.hashing import compute_digest, hash_file, try_hash_file
from foldrank.planning.rules import PUBLISHING_RULES, Rule

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]

_SYSTEM_DIRECTORIES = ("/proc", "/sys", "/etc", "/usr/share", "/usr/lib", "/lib", sysconfig.get_path("stdlib"))
_CACHE_SUFFIXES = (".nbi", ".nbc", ".lock")
_SOURCE_SUFFIXES = (".py", ".html", ".css", ".js", ".toml")
_PUBLISHING_PACKAGES = ("results/", "replication/", "report/", "cli/")
"""The layering keeps these out of every job before `collect`."""


class Access(StrEnum):
    """The type of a record in the trace."""

    PRELOADED = auto()
    IMPORTED = auto()
    READ = auto()
    WRITTEN = auto()


def hash_path(path: Path) -> str | None:
    """Return a digest of a file's content or of a directory's listing, or None if there is neither."""
    with suppress(OSError):
        return compute_digest(sorted({child.name for child in path.iterdir()} - {"__pycache__"}))
    return try_hash_file(path)


@cache
def find_site_directories(*search_path: str) -> list[Path]:
    """Return the directories of `search_path` that contain installed distributions."""
    directories = (Path(entry).resolve() for entry in search_path)
    return [path for path in directories if path.name.endswith("-packages") or any(path.glob("*.dist-info"))]


def start_tracing(trace_path: Path, study_directory: Path, cache_directory: Path, trace_files: bool) -> None:
    """Append a JSON line to `trace_path` for each module and, if `trace_files`, each file that is used.

    The lines are written unbuffered, so the trace is complete even if the process crashes or forks.
    """
    tracer = _install_tracer(study_directory, cache_directory)
    tracer.open_trace(trace_path, trace_files)
    packages, paths = _list_loaded_modules(tracer.site_prefixes, len(sys.modules))
    for name in packages:
        tracer.write_record(Access.PRELOADED, name)
    for path in paths:
        tracer.record_read(path)


@lru_cache(maxsize=1)
def _list_loaded_modules(site_prefixes: tuple[str, ...], module_count: int) -> tuple[set[str], list[str]]:
    """Return the loaded top-level modules, and the files of editable installs. `module_count` is the cache key."""
    files = {name: getattr(module, "__file__", None) for name, module in list(sys.modules.items())}
    packages = {name for name in files if name.isidentifier()} - {*sys.stdlib_module_names, "foldrank"}
    editable = {name for name in packages if (origin := files[name]) and not origin.startswith(site_prefixes)}
    return packages, [path for name, path in files.items() if path and name.partition(".")[0] in editable]


@cache  # an audit hook cannot be removed, so the tasks of a shared worker use the same one
def _install_tracer(study_directory: Path, cache_directory: Path) -> _Tracer:
    tracer = _Tracer(study_directory, cache_directory)
    sys.addaudithook(tracer.handle_event)
    return tracer


class _Tracer:
    def __init__(self, study_directory: Path, cache_directory: Path) -> None:
        self.site_prefixes = tuple(f"{path}/" for path in find_site_directories(*sys.path))
        self._study_prefix = f"{study_directory.resolve()}/"
        self._internal_prefixes = (f"{cache_directory.resolve()}/", f"{PACKAGE_DIRECTORY}/")
        self._system_prefixes = tuple(f"{os.path.realpath(path)}/" for path in _SYSTEM_DIRECTORIES)
        self._trace_files = False
        self._recorded: set[tuple[Access, str]] = set()
        self._descriptor = os.open(os.devnull, os.O_WRONLY)

    def open_trace(self, trace_path: Path, trace_files: bool) -> None:
        previous, self._descriptor = self._descriptor, os.open(trace_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.close(previous)
        self._trace_files, self._recorded = trace_files, set()

    def handle_event(self, event: str, arguments: tuple[object, ...]) -> None:
        match event, arguments:
            case "open", (str() | bytes() | Path() as path, _, int(flags)) if flags & (os.O_WRONLY | os.O_RDWR):
                self.write_record(Access.WRITTEN, os.path.abspath(os.fsdecode(path)))
            case ("open" | "ctypes.dlopen" | "sqlite3.connect", (str() | bytes() | Path() as path, *_)):
                self.record_read(os.fsdecode(path))
            case ("os.listdir" | "os.scandir", (str() | bytes() | Path() as path,)):
                # Every import lists the search path, so an unrelated new file there must not count.
                if os.path.realpath(os.fsdecode(path)) not in map(os.path.realpath, sys.path):
                    self.record_read(os.fsdecode(path))
            case "import", (str(name), extension_path, *_):
                if (package := name.partition(".")[0]) not in sys.stdlib_module_names and package != "foldrank":
                    self.write_record(Access.IMPORTED, package)
                if isinstance(extension_path, str):
                    self.record_read(extension_path)

    def write_record(self, access: Access, name: str) -> None:
        if (access, name) not in self._recorded:
            self._recorded.add((access, name))  # first, because hashing the file raises another event
            digest = hash_path(Path(name)) if access == Access.READ else None
            os.write(self._descriptor, json.dumps([access, name, digest]).encode() + b"\n")

    def record_read(self, name: str) -> None:
        with suppress(ValueError):
            name = source_from_cache(name) if name.endswith(".pyc") else name
        real_path = f"{os.path.realpath(name)}/"
        if site := next(filter(real_path.startswith, self.site_prefixes), None):
            if (package := real_path.removeprefix(site).partition("/")[0].removesuffix(".py")).isidentifier():
                self.write_record(Access.IMPORTED, package)
            return
        is_system = real_path.startswith(self._system_prefixes) and not real_path.startswith(self._study_prefix)
        is_internal = real_path.startswith(self._internal_prefixes) or name.endswith(_CACHE_SUFFIXES)
        if self._trace_files and not is_system and not is_internal:
            self.write_record(Access.READ, os.path.abspath(name))  # unresolved: a link may be redirected later


@dataclass(frozen=True)
class Dependencies:
    """Digests of everything that a job used besides its data and settings."""

    source: str = ""
    """Of foldrank's source and the Python version."""
    modules: dict[str, str] = field(default_factory=dict)
    """By top-level module name."""
    files: dict[str, str | None] = field(default_factory=dict)
    """By path, relative to the study directory if it is inside. None for a file that did not exist."""
    imported: frozenset[str] = frozenset()
    """The top-level modules that the job imported itself, as opposed to those of the fork server."""


def to_portable_path(path: Path, directory: Path) -> str:
    """Return `path` relative to `directory` if it is inside, so that it stays valid if `directory` is moved."""
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)


def hash_source() -> dict[Rule, str]:
    """Return the digest of the Python version and of the part of foldrank's source that each rule can use."""
    paths = (path for path in PACKAGE_DIRECTORY.rglob("*.*") if path.suffix in _SOURCE_SUFFIXES)
    files = sorted(f"{path.relative_to(PACKAGE_DIRECTORY)} {hash_file(path)}" for path in paths)
    fitting_files = [file for file in files if not file.startswith(_PUBLISHING_PACKAGES)]
    return {
        rule: compute_digest(sys.version_info[:2], files if rule in PUBLISHING_RULES else fitting_files)
        for rule in Rule
    }


class DependencyTracker:
    """Builds and checks `Dependencies`. It hashes each file and module once, so it serves a single run.

    `source_digests` is the result of `hash_source` when the run started, so that a later edit invalidates its entries.
    """

    def __init__(self, study_directory: Path, source_digests: dict[Rule, str]) -> None:
        self._study_directory, self._site_directories = study_directory, find_site_directories(*sys.path)
        self.source_digests = source_digests
        self._get_file_digest = cache(lambda name: hash_path(study_directory / name))
        self._get_module_digest = cache(self._hash_module)
        self._get_distributions = cache(_index_distributions)

    def read_trace(self, rule: Rule, trace_path: Path, input_digests: dict[Path, str | None]) -> Dependencies:
        """Return the dependencies of a job of `rule` from its worker's trace and its declared inputs."""
        records: dict[str, dict[str, str | None]] = defaultdict(dict)
        for line in trace_path.read_bytes().splitlines() if trace_path.exists() else ():
            access, name, digest = json.loads(line)
            records[access].setdefault(name, digest)
        records[Access.READ] |= {str(path): digest for path, digest in input_digests.items()}
        # What the job wrote, and a temporary file that it removed, are no inputs.
        outputs = {path for name in records[Access.WRITTEN] for path in (Path(name), Path(name).parent)}
        files = {
            path: digest
            for name, digest in records[Access.READ].items()
            if (path := Path(name)) not in outputs
            and not (digest and path.is_relative_to(tempfile.gettempdir()) and not path.exists())
        }
        return Dependencies(
            self.source_digests[rule],
            {name: self._get_module_digest(name) for name in records[Access.PRELOADED] | records[Access.IMPORTED]},
            {to_portable_path(path, self._study_directory): digest for path, digest in files.items()},
            frozenset(records[Access.IMPORTED].keys() - records[Access.PRELOADED].keys()),
        )

    def is_unchanged(self, rule: Rule, dependencies: Dependencies) -> bool:
        """Return whether all `dependencies` of a job of `rule` have the digests that they had when it ran."""
        return (
            dependencies.source == self.source_digests[rule]
            and all(self._get_file_digest(name) == digest for name, digest in dependencies.files.items())
            and all(self._get_module_digest(name) == digest for name, digest in dependencies.modules.items())
        )

    def get_versions(self, modules: set[str]) -> dict[str, str]:
        """Return the versions of the installed distributions that provide the top-level `modules`."""
        stems = [
            stem.partition("-")
            for name in sorted(modules)
            for path in self._find_module_paths(name)
            for stem in self._find_distributions(name, path)
        ]
        return {name.replace("_", "-"): version for name, _, version in stems}

    def _find_module_paths(self, name: str) -> list[Path]:
        spec = PathFinder.find_spec(name, [str(self._study_directory), *sys.path])
        paths = map(Path, spec.submodule_search_locations or [str(spec.origin)]) if spec else ()
        return [path.parent.resolve() / path.name for path in paths]

    def _find_distributions(self, name: str, path: Path) -> dict[str, str]:
        return self._get_distributions(path.parent)[name] if path.parent in self._site_directories else {}

    def _hash_module(self, name: str) -> str:
        """Hash an installed module's content, or any other module's location: the trace has its files."""
        parts: list[object] = []
        for path in self._find_module_paths(name):
            if path.parent not in self._site_directories:
                parts.append(to_portable_path(path, self._study_directory))
            elif distributions := self._find_distributions(name, path):
                parts.append(distributions)
            else:
                parts += [
                    hash_path(file) for file in sorted([path, *path.rglob("*")]) if "__pycache__" not in file.parts
                ]
        return compute_digest(parts)


def _index_distributions(site_directory: Path) -> dict[str, dict[str, str]]:
    """Map each top-level module to the "name-version" and content digest of the distributions that provide it.

    The digest is of the installer's list of file hashes, so it also detects a reinstall under the same version.
    """
    distributions: dict[str, dict[str, str]] = defaultdict(dict)
    for record in sorted(site_directory.glob("*.dist-info/RECORD")):
        local_prefixes = (record.parent.name, "..")  # metadata and scripts differ between machines
        lines = record.read_text(encoding="utf-8").splitlines()
        lines = sorted(line for line in lines if not line.startswith(local_prefixes) and ".pyc," not in line)
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        for name in {line.partition("/")[0].partition(".")[0] for line in lines}:
            distributions[name][record.parent.stem] = digest
    return distributions
