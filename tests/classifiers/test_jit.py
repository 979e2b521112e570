"""The kernel cache, tested in subprocesses on a copy of `jit`, and the import rules that it depends on."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foldrank.classifiers.compiled import jit

INNER = """
from foldrank.compiled.jit import kernel

@kernel(inner=True)
def number():
    return {}
"""
OUTER = """
from foldrank.family.inner import number
from foldrank.compiled.jit import kernel

@kernel
def first():
    return number()

@kernel
def second():
    return number()
"""
REPORT = """
from foldrank.family.outer import first, second
print(first() + second(), first.stats.cache_hits.total() + second.stats.cache_hits.total())
"""


@pytest.fixture(name="package")
def create_package(tmp_path):
    directory, compiled = tmp_path / "foldrank/family", tmp_path / "foldrank/compiled"
    directory.mkdir(parents=True)
    compiled.mkdir()
    shutil.copy(jit.__file__, compiled)
    for name, text in {"../__init__": "", "inner": INNER.format(1), "outer": OUTER}.items():
        (directory / f"{name}.py").write_text(text)
    return directory


def run_kernel(package, cache, process_count=1, **variables):
    """Return each process's sum of both kernels' results, and its cache hit count."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(package.parents[1])}
    command = [sys.executable, "-c", REPORT]
    processes = [
        subprocess.Popen(command, env=environment | variables, stdout=subprocess.PIPE) for _ in range(process_count)
    ]
    return [tuple(map(int, process.communicate()[0].split())) for process in processes]


@pytest.mark.slow
def test_the_cache_survives_a_race_and_unrelated_edits_but_not_an_edit_to_a_called_kernel(package, tmp_path):
    cache = tmp_path / "cache"
    assert [result for result, _ in run_kernel(package, cache, process_count=2)] == [2, 2]
    (package.parent / "other.py").write_text(INNER.format(3))
    assert run_kernel(package, cache) == [(2, 2)]
    (package / "inner.py").write_text(INNER.format(22))
    assert run_kernel(package, cache) == [(44, 0)]
    (package.parent / "compiled/simd.py").write_text("LANES = 8")
    assert run_kernel(package, cache) == [(44, 0)]
    assert not list(package.rglob("*.nb?"))


@pytest.mark.slow
def test_kernels_run_when_the_home_directory_cannot_be_written(package):
    assert run_kernel(package, "", HOME=str(package / "outer.py"), XDG_CACHE_HOME="") == [(2, 0)]
    assert not list(package.rglob("*.nb?"))


@pytest.mark.slow
def test_a_damaged_index_and_a_damaged_data_file_are_rebuilt(package, tmp_path):
    run_kernel(package, tmp_path / "cache")
    for pattern in ("*first*.nbi", "*second*.nbc"):
        (file,) = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(file.read_bytes()[:50])
    assert run_kernel(package, tmp_path / "cache") + run_kernel(package, tmp_path / "cache") == [(2, 0), (2, 2)]


SOURCE = Path(jit.__file__).parents[2]
MODULES = {
    file: ast.parse(file.read_bytes())
    for directory in ("classifiers", "preprocessing")
    for file in (SOURCE / directory).rglob("*.py")
}


def map_import_origins(module):
    """Map each imported name to its source module."""
    imports = (node for node in ast.walk(module) if isinstance(node, ast.ImportFrom))
    return {alias.asname or alias.name: node.module for node in imports for alias in node.names}


def iter_kernel_names(module):
    for function in module.body:
        if any(
            ast.unparse(decorator).startswith(("kernel", "compiled"))
            for decorator in getattr(function, "decorator_list", ())
        ):
            for statement in function.body:
                yield from (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))


def test_kernels_use_only_the_files_that_name_their_cache():
    uses = set()
    for file, module in MODULES.items():
        origins = map_import_origins(module)
        for origin in filter(None, map(origins.get, iter_kernel_names(module))):
            path = SOURCE.parent.joinpath(*origin.split("."))
            uses.add((file.parent, path if path.is_dir() else path.parent))
    assert (SOURCE / "classifiers/trees/gini", SOURCE / "classifiers/compiled") in uses
    assert {used.name for user, used in uses if used != user} == {"compiled"}


def test_private_parts_of_numba_are_in_one_module_and_those_of_scikit_learn_in_none():
    private = {
        (file.name, origin.partition(".")[0])
        for file, module in MODULES.items()
        for name, origin in map_import_origins(module).items()
        if name != "_safe_indexing" and (origin.startswith("numba.core") or "._" in f"{origin}.{name}")
    }
    assert private == {("jit.py", "numba")}
