"""Installation as the README describes it, into an environment with only the declared dependencies."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import Distribution

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from study_helpers import ROOT

from foldrank.core import package_data


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def run_uv(*arguments, **options):
    return run_command(sys.executable, "-m", "uv", *arguments, **options)


@pytest.fixture(scope="module", name="environment")
def install_wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installé ici")
    run_command(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", directory, cwd=ROOT)
    (wheel,) = directory.glob("*.whl")
    variables = os.environ | {"UV_TOOL_DIR": str(directory), "UV_TOOL_BIN_DIR": str(directory / "bin")}
    constraints = (ROOT / "requirements.txt").as_uri()
    run_uv("tool", "install", "--python", sys.executable, "--constraints", constraints, wheel, env=variables)
    return directory / "foldrank"


@pytest.mark.slow
@pytest.mark.system
def test_wheel_runs_thesis_dataset_without_writing_to_package(environment, tmp_path):
    (package,) = environment.glob("lib/*/site-packages/foldrank")
    (directory := tmp_path / "mes données").mkdir()

    def list_modification_times():  # root can write anywhere, so permissions alone would prove nothing
        return {path: path.stat().st_mtime_ns for path in package.rglob("*.*") if path.suffix != ".pyc"}

    before, command = list_modification_times(), environment / "bin/foldrank"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    run_command("chmod", "-R", "a-w", package)
    try:
        run_command(command, "init", "--example", "thesis", cwd=directory, env=variables)
        zoo = "datasets=[{name: zoo, uci: 111, protocol: thesis}]"
        output = run_command(command, "run", "--", "--config", zoo, cwd=directory, env=variables)
    finally:
        run_command("chmod", "-R", "u+w", package)
    assert output.endswith("reports/report.html\n")
    scores = pd.read_parquet(directory / "results/scores.parquet").set_index("classifier")
    assert (len(scores), scores.query("status != 'ok'").index.tolist()) == (7, ["qda"])
    assert len(pd.read_parquet(directory / "results/replication.parquet")) == 483
    assert list_modification_times() == before


@pytest.mark.slow
@pytest.mark.system
def test_wheel_has_licence_texts_of_bundled_data(environment):
    (metadata_directory,) = environment.glob("lib/*/site-packages/foldrank-*.dist-info")
    assert "GPL-2.0" in Distribution.at(metadata_directory).metadata["License-Expression"]
    expected = {"NOTICE.md", *(path.name for path in (ROOT / "data/licenses").iterdir())}
    assert expected <= {path.name for path in (metadata_directory / "licenses").rglob("*")}


@pytest.mark.slow
@pytest.mark.system
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_git_url_installs_with_examples(environment, tmp_path):
    run_uv("pip", "install", "--python", environment, "--no-deps", "--reinstall", f"git+{ROOT.as_uri()}")
    for name in package_data.EXAMPLE_STUDIES:
        run_command(environment / "bin/foldrank", "init", "--example", name, f"{name}.yaml", cwd=tmp_path)
        assert "classifiers:" in (tmp_path / f"{name}.yaml").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.system
@pytest.mark.parametrize(("variables", "expected"), [({"CC": "no-such-cc"}, "no-such-cc"), ({}, "Python 3.99")])
def test_in_venv_names_missing_prerequisite(variables, expected, tmp_path):
    for name in ("in-venv", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    variables = os.environ | {"PATH": path, "UV_PYTHON_DOWNLOADS": "never", "PYTHON": "", **variables}
    process = subprocess.run([tmp_path / "in-venv", "true"], capture_output=True, text=True, env=variables)
    assert process.returncode == 1 and expected in process.stderr.splitlines()[-1]


def test_version_ranges_admit_only_tested_minor_releases():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [text for name, texts in project["optional-dependencies"].items() if name != "dev" for text in texts]
    lines = [line for path in ROOT.glob("requirements*.txt") for line in path.read_text().splitlines()]
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        name = canonicalize_name(requirement.name)
        tested = [Version(str(pin.specifier).removeprefix("==")) for pin in pins if pin.name == name]
        oldest, newest = min(tested), max(tested)
        assert all(version in requirement.specifier for version in tested), name
        assert f"{newest.major}.{newest.minor + 1}" not in requirement.specifier, name
        assert oldest.minor == 0 or f"{oldest.major}.{oldest.minor - 1}.99" not in requirement.specifier, name
