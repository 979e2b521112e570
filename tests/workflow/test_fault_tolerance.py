"""Faulty classifiers, interruptions and a full disk."""

import os
import resource
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest
from study_helpers import StudyDirectory, assert_same_results
from synthetic import make_waves

pytestmark = [pytest.mark.slow, pytest.mark.system]

MODULE = """\
import ctypes, os, pathlib, re, signal, subprocess, sys, time
import numpy as np
from sklearn.tree import ExtraTreeClassifier


class Faulty(ExtraTreeClassifier):
    def __init__(self, fault=None, random_state=None):
        super().__init__(random_state=random_state)
        self.fault = fault

    def fit(self, X, y):
        if X.shape[1] == 5 and not os.path.exists("fixed"):
            getattr(self, self.fault)()
        return super().fit(X, y)

    def raises(self):
        raise KeyError("injected")

    def hangs(self):
        pathlib.Path("hanging").write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
        re.match("(a+)+b", "a" * 99)  # never releases the GIL

    def crashes(self):
        ctypes.string_at(0)

    def is_killed(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def allocates(self):
        self.store = np.ones(10**8)
        time.sleep(600)

    def child_allocates(self):
        subprocess.run([sys.executable, "-c", "import time; store = b'x' * 8 * 10**8; time.sleep(600)"])

    def is_stopped(self):
        os.kill(os.getpid(), signal.SIGTERM)
"""
FAULTS = ("raises", "hangs", "crashes", "is_killed", "allocates", "child_allocates", "is_stopped")


def create_study(directory, faults, settings=""):
    classifiers = "".join(
        f"  - {{name: {fault}, estimator: faulty.Faulty, params: {{fault: {fault}}}}}\n" for fault in faults
    )
    text = f"{settings}\nfolds: 3\ndatasets: [{{path: waves.csv, curves: {{bases: {{bspline: [4, 5, 6]}}}}}}]\n"
    study = StudyDirectory(directory, f"{text}classifiers:\n  - knn\n{classifiers}", waves=make_waves())
    study.write_file("faulty.py", MODULE)
    return study


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def list_failures(study):
    rows = study.load_results().scores.query("status != 'ok'")
    assert set(rows["size"]) <= {5}
    return {row.classifier: (row.status, row.reason) for row in rows.itertuples()}


def test_faulty_classifier_fails_one_cell_and_can_be_retried(tmp_path):
    study = create_study(tmp_path, FAULTS, "timeout: 4\nmemory: 0.7")
    output = study.run_study(report=True)
    assert list_failures(study) == {
        "raises": ("failed", "KeyError: 'injected'"),
        "hangs": ("timeout", "exceeded the timeout of 4 s"),
        "crashes": ("failed", "the process crashed (SIGSEGV)"),
        "is_killed": ("failed", "the process was killed (SIGKILL), possibly out of memory"),
        "allocates": ("failed", "exceeded the memory limit of 0.7 GB"),
        "child_allocates": ("failed", "exceeded the memory limit of 0.7 GB"),
        "is_stopped": ("failed", "the process was stopped by an external signal"),
    }
    assert all(f"  {fault} " in output for fault in FAULTS)
    assert "faulty.py, line 17; log: results/logs/evaluate/waves_bspline_raises" in output
    assert 4 <= study.load_results().scores.query("status == 'timeout'")["seconds"].item() < 8
    assert "SIGSEGV" in (tmp_path / "reports/report.html").read_text(encoding="utf-8")

    (tmp_path / "fixed").touch()
    study.run_study()
    assert list(list_failures(study)) == [fault for fault in FAULTS if fault not in ("is_killed", "is_stopped")]
    study.run_study("--retry")
    assert list_failures(study) == {}


def test_debug_raises_in_this_process_and_stops_at_a_breakpoint(tmp_path):
    study = create_study(tmp_path, ["raises"])
    study.write_file("faulty.py", MODULE.replace("raise KeyError", "breakpoint(); raise KeyError"))
    with study.start_command("run", "--debug", "raises", stdin=subprocess.PIPE) as process:
        output = process.communicate("p self.fault.upper()\ncontinue\n", timeout=120)[0]
    assert "'RAISES'" in output and output.endswith("KeyError: 'injected'\n")
    assert not (tmp_path / "results").exists()


def test_raised_timeout_retries_only_timed_out_cells(tmp_path):
    study = create_study(tmp_path, ["hangs"], "timeout: 1.5")
    study.run_study()
    assert list(list_failures(study)) == ["hangs"]
    before = study.list_job_files()
    create_study(tmp_path, ["hangs"], "timeout: 60").write_file("fixed", "")
    study.run_study()
    assert list_failures(study) == {}
    assert len(study.list_job_files().items() - before.items()) == 1


@pytest.fixture(scope="module", name="reference_results")
def run_without_interruption(tmp_path_factory):
    study = create_study(tmp_path_factory.mktemp("reference"), ["hangs"])
    study.write_file("fixed", "")
    study.run_study()
    return study.load_results()


def start_run(study, *args):
    # A shell that runs the tests in the background would make the run ignore SIGINT.
    def restore_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return study.start_command("run", "--cores", "2", *args, process_group=0, preexec_fn=restore_sigint)


def test_stopped_run_leaves_no_worker_and_no_failure_and_resumes(reference_results, tmp_path):
    study = create_study(tmp_path, ["hangs"])
    for kill, stop in ((os.killpg, signal.SIGTERM), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)):
        (tmp_path / "hanging").unlink(missing_ok=True)
        with start_run(study) as run:
            try:
                wait_until(lambda: (tmp_path / "hanging").exists() and study.list_job_files())
                if stop == signal.SIGKILL:
                    assert "already in progress" in study.run_study(succeeds=False)
                descendants = psutil.Process(run.pid).children(recursive=True)
            finally:
                kill(run.pid, stop)
            output = run.communicate(timeout=120)[0]
        assert run.returncode != 0 and "Traceback" not in output
        assert len(descendants) >= 3
        wait_until(lambda: all(map(has_exited, descendants)))  # noqa: B023
        assert len(study.list_job_files()) == 1

    finished = study.list_job_files()
    study.write_file("fixed", "")
    study.run_study()
    assert finished.items() < study.list_job_files().items()
    assert_same_results(study.load_results(), reference_results)


def test_stopped_run_exits_even_if_its_shutdown_deadlocks(tmp_path, monkeypatch):
    study = create_study(tmp_path, ["hangs"])
    deadlock = "import logging.handlers, time\nlogging.handlers.QueueListener.stop = lambda self: time.sleep(600)\n"
    study.write_file("sitecustomize.py", deadlock)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with start_run(study) as run:
        try:
            wait_until((tmp_path / "hanging").exists)
            run.terminate()
            run.communicate(timeout=60)
        finally:
            run.kill()
    assert run.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("seed", [int(os.environ.get("FOLDRANK_TEST_SEED", 0))])
def test_run_interrupted_at_random_times_resumes_to_same_results(seed, reference_results, tmp_path):
    study, rng = create_study(tmp_path, ["hangs"]), np.random.default_rng(seed)
    study.write_file("fixed", "")
    # Delays are counted from a stage's start, so that every stage is hit on a machine of any speed.
    stages = ["lock", ".foldrank-tmp/*/trace", "check/*", "plan/*", "evaluate/*", "collect/*"]
    stops = rng.permutation([signal.SIGINT, signal.SIGTERM, signal.SIGKILL] * 2)
    for stage, stop in zip(stages, stops, strict=True):
        with start_run(study) as run:
            wait_until(lambda: run.poll() is not None or any(tmp_path.glob(f"results/cache/{stage}")))  # noqa: B023
            time.sleep(rng.uniform(0, 0.3))
            if run.poll() is None:
                (os.killpg if rng.random() < 0.7 else os.kill)(run.pid, stop)
            output = run.communicate(timeout=120)[0]
        assert "Traceback" not in output, output
    assert "set-aside" not in study.run_study(report=True)
    assert_same_results(study.load_results(), reference_results)
    assert not list(tmp_path.glob("*/set-aside"))


def test_write_error_is_reported_and_run_resumes(reference_results, tmp_path):
    """A limit on file size fails writes halfway, as a full disk does, and needs no privileges."""
    study = create_study(tmp_path, ["hangs"])
    study.write_file("fixed", "")
    output = study.run_study(
        succeeds=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))
    )
    assert "File too large" in output
    assert "the same command resumes" in output
    assert "Traceback" not in output
    study.run_study()
    assert_same_results(study.load_results(), reference_results)
