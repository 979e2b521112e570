"""A cached score is reused exactly as long as everything that its job depends on is unchanged."""

import compileall
import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from diagnostics import raises_error
from study_helpers import ROOT, StudyDirectory, compute_cell_accuracy
from synthetic import make_blobs

from foldrank.execution.cache import read_payload
from foldrank.execution.dependencies import DependencyTracker, hash_source
from foldrank.execution.local import run_target
from foldrank.planning.rules import Rule

pytestmark = pytest.mark.slow

STUDY = """\
folds: 2
datasets: [{path: data.csv}]
classifiers: [lda, {name: mine, estimator: mine.Mine, %s}]
"""
MODULE = """\
import glob, importlib, importlib.util, json, os, subprocess, sys
import numpy as np, pandas as pd, pyarrow.parquet as pq
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis


class Mine(LinearDiscriminantAnalysis):
    def __init__(self, file=None):
        super().__init__()
        self.file = file

    def predict(self, X):
        {statements}
        return super().predict(X) ^ int(flip)

    def predict_proba(self, X):
        return {probabilities}
"""
# With random scores there is no fingerprint, so only tracing and declarations can detect a change.
DETERMINISTIC, RANDOM = "super().predict_proba(X)", "np.random.default_rng().dirichlet([1, 1], len(X))"


def create_study(directory, statements, options="", probabilities=DETERMINISTIC):
    """Return a study whose classifier `mine` inverts its predictions if `statements` set `flip` to 1."""
    study = StudyDirectory(directory, STUDY % options, data=make_blobs(separation=9))
    study.write_file("mine.py", MODULE.format(statements=statements, probabilities=probabilities))
    (directory / "lib").mkdir(exist_ok=True)
    return study


def run_study(study, **options):
    """Return the accuracy of `mine` and the number of jobs that ran. It runs in-process to share the fork server."""
    job_count = len(study.list_job_files())
    with contextlib.chdir(study.directory), study.open_run(**options) as run:
        for job in run.list_jobs(Rule.EVALUATE):
            run_target(run, job, 1)
        (cell,), (dataset, splits) = run.cache.load_payload(job), read_payload(run.get_dataset_path("data"))
    accuracy = None if cell.failure else compute_cell_accuracy(cell, dataset, splits)
    return accuracy, len(study.list_job_files()) - job_count


def write_input(path, flip):
    match path.suffix:
        case ".py":
            path.write_text(f"flip = {flip}")
        case ".parquet":
            pd.DataFrame({"flip": [flip]}).to_parquet(path)
        case ".sh":
            path.write_text(f"exit {flip}")
        case ".flag" if flip:
            path.touch()
        case ".json" | ".txt":
            path.write_text(str(flip))


IMPORT_BY_PATH = (
    'spec = importlib.util.spec_from_file_location("h", "lib/h.py"); '
    "spec.loader.exec_module(h := importlib.util.module_from_spec(spec)); flip = h.flip"
)
READ_PARQUET = 'flip = pq.read_table(self.file or "lib/h.parquet")["flip"][0].as_py()'
RUN_SCRIPT = 'flip = subprocess.run(["sh", "lib/h.sh"]).returncode'
ROUTES = {
    "imported module": ('sys.path.append("lib"); from h import flip', "h.py", "", RANDOM),
    "importlib": ('flip = importlib.import_module("lib.h").flip', "h.py", "", RANDOM),
    "module by path": (IMPORT_BY_PATH, "h.py", "", RANDOM),
    "JSON file": ('flip = json.load(open("lib/h.json"))', "h.json", "", RANDOM),
    "text file": ('flip = np.loadtxt("lib/h.txt")', "h.txt", "", RANDOM),
    "listed directory": ('flip = len(os.listdir("lib"))', "h.flag", "", RANDOM),
    "glob": ('flip = len(glob.glob("lib/*.flag"))', "h.flag", "", RANDOM),
    "Parquet file": (READ_PARQUET, "h.parquet", "", DETERMINISTIC),
    "Parquet file named by a parameter": (READ_PARQUET, "h.parquet", "params: {file: lib/h.parquet}", RANDOM),
    "subprocess": (RUN_SCRIPT, "h.sh", "", DETERMINISTIC),
    "depends_on": (RUN_SCRIPT, "h.sh", "depends_on: [lib/*.sh]", RANDOM),
}


@pytest.mark.parametrize(("statements", "name", "options", "probabilities"), ROUTES.values(), ids=ROUTES)
def test_changed_dependency_reruns_only_its_classifier(statements, name, options, probabilities, tmp_path):
    study, path = create_study(tmp_path, statements, options, probabilities), tmp_path / "lib" / name
    write_input(path, 0)
    compileall.compile_dir(path.parent, quiet=1)
    assert run_study(study) == (1, 2)
    study.write_file("unrelated.py", "flip = 1")
    assert run_study(study) == (1, 0)
    write_input(path, 1)
    os.utime(path, (0, 0))
    assert run_study(study) == (0, 1)


def test_edited_classifier_reruns_on_shared_memory_file_system():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        assert run_study(create_study(Path(name), "flip = 0", probabilities=RANDOM)) == (1, 2)
        assert run_study(create_study(Path(name), "flip = 1", probabilities=RANDOM)) == (0, 1)


def test_changed_environment_variable_reruns_classifier(tmp_path, monkeypatch):
    study = create_study(tmp_path, 'flip = os.environ["FLIP"]')
    for flip, expected in (("0", (1, 2)), ("1", (0, 1)), ("0", (1, 0))):
        monkeypatch.setenv("FLIP", flip)
        assert run_study(study) == expected


def test_depends_on_without_match_is_an_error(tmp_path):
    with raises_error("no-matching-files", "conf/*", key="classifiers[1].depends_on", line=3):
        run_study(create_study(tmp_path, "flip = 0", "depends_on: [conf/*]"))


EXTENSION = """\
#include <Python.h>
static struct PyModuleDef def = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *module = PyModule_Create(&def);
    PyModule_AddIntConstant(module, "flip", FLIP);
    return module;
}
"""


def test_rebuilt_extension_module_reruns_classifier(tmp_path):
    study = create_study(tmp_path, "from fast import flip", probabilities=RANDOM)
    study.write_file("fast.c", EXTENSION)
    for flip, expected in ((0, (1, 2)), (1, (0, 1))):
        include = f"-I{sysconfig.get_path('include')}"
        command = ["cc", "-shared", "-fPIC", include, f"-DFLIP={flip}", "fast.c", "-o", "fast.so"]
        subprocess.run(command, cwd=tmp_path, check=True)
        assert run_study(study) == expected


def install_distribution(site, name, version, source):
    for path in site.glob(f"{name}*"):
        shutil.rmtree(path)
    (site / name).mkdir(parents=True)
    (site / name / "__init__.py").write_text(source)
    (info := site / f"{name}-{version}.dist-info").mkdir()
    (info / "RECORD").write_text(f"{name}/__init__.py,sha256={version},{len(source)}\n")


@pytest.mark.parametrize("probabilities", [RANDOM, DETERMINISTIC], ids=["random", "deterministic"])
def test_upgraded_or_edited_library_reruns_classifier(probabilities, tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    install_distribution(site, "outer", "1.0", "from inner import flip")
    install_distribution(site, "inner", "1.0", "flip = 0")
    install_distribution(site, "unused", "1.0", "")
    monkeypatch.syspath_prepend(site)
    study = create_study(tmp_path / "study", "from outer import flip", probabilities=probabilities)
    assert run_study(study) == (1, 2)
    study.run_in_process()
    assert study.load_results().provenance["versions"]["outer"] == "1.0"
    install_distribution(site, "unused", "2.0", "")
    assert run_study(study) == (1, 0)
    install_distribution(site, "inner", "2.0", "flip = 1")
    assert run_study(study) == (0, 1)
    if probabilities == DETERMINISTIC:
        (site / "inner/__init__.py").write_text("flip = 0  # edited in place")
        assert run_study(study) == (1, 1)


def test_missing_module_or_file_is_one_error_until_it_exists(tmp_path):
    study = create_study(tmp_path, 'from helper import name; flip = open(name + ".txt").read()')
    for missing, text in (("helper.py", "name = 'flip'"), ("flip.txt", "0")):
        with raises_error("load-failed", "mine", key="classifiers[1]", line=3):
            run_study(study)
        study.write_file(missing, text)
    assert run_study(study) == (1, 2)


def test_file_written_by_classifier_is_not_a_dependency(tmp_path):
    study = create_study(tmp_path, 'flip = 0; open("calls", "a").write("."); open("calls").read()')
    assert [run_study(study), run_study(study)] == [(1, 2), (1, 0)]


def test_retry_reruns_failed_cell(tmp_path):
    study = create_study(tmp_path, 'flip = 0; assert os.path.isdir("ready")', probabilities=RANDOM)
    run_study(study)
    (tmp_path / "ready").mkdir()
    assert run_study(study)[1] == 0
    assert run_study(study, retry=True) == (1, 1)
    assert run_study(study) == (1, 0)


def test_edit_of_foldrank_invalidates_only_rules_at_or_above_its_layer(tmp_path, monkeypatch):
    text = "folds: 2\ndatasets: [{path: data.csv}]\nclassifiers: [lda]"
    run = StudyDirectory(tmp_path, text, data=make_blobs()).run_in_process()
    headers = {job.rule: run.cache.read_header(job) for job in run.list_jobs(Rule.EVALUATE, Rule.COLLECT)}
    package = shutil.copytree(ROOT / "src/foldrank", tmp_path / "copy", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr("foldrank.execution.dependencies.PACKAGE_DIRECTORY", package)

    def list_invalid_rules():
        tracker = DependencyTracker(tmp_path, hash_source())
        return [rule for rule, header in headers.items() if not tracker.is_unchanged(rule, header.dependencies)]

    assert list_invalid_rules() == []
    (package / "report/__init__.py").write_text("x = 1")
    assert list_invalid_rules() == [Rule.COLLECT]
    (package / "evaluation/__init__.py").write_text("x = 1")
    assert list_invalid_rules() == [Rule.EVALUATE, Rule.COLLECT]


def test_digest_of_class_in_script_is_stable_across_processes_until_edited():
    script = (
        "from json import JSONEncoder\nfrom foldrank.core.hashing import compute_digest\n"
        "def helper(): return %d\n"
        "class Mine(JSONEncoder):\n    def encode(self): return super().encode(helper())\n"
        "print(compute_digest(Mine()))"
    )
    processes = [
        subprocess.Popen([sys.executable, "-c", script % value], stdout=subprocess.PIPE) for value in (1, 1, 2)
    ]
    first, second, edited = (process.communicate()[0] for process in processes)
    assert first == second != edited
