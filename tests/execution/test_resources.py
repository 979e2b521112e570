"""`threads` and `resources`, with a stand-in for a pretrained model that needs a device."""

import json
import os

import cloudpickle
import pytest
from diagnostics import raises_error
from study_helpers import StudyDirectory
from synthetic import make_blobs

from foldrank.config.loading import load_study
from foldrank.execution.resources import ResourcePool, WorkerOptions
from foldrank.execution.run import StudyRun
from foldrank.planning.rules import Rule

pytestmark = pytest.mark.slow

MODULE = """\
import json, os, time, threadpoolctl
from sklearn.dummy import DummyClassifier


class Heavy(DummyClassifier):
    def __init__(self, n_jobs=None, statement=""):
        super().__init__()
        self.n_jobs, self.statement = n_jobs, statement

    def fit(self, X, y):
        exec(self.statement)
        device = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.mkdir(f"device-{device}")  # fails if another job has the device
        time.sleep(0.1)
        os.rmdir(f"device-{device}")
        blas = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        with open("fits.log", "a") as log:
            print(json.dumps([device, self.n_jobs, blas]), file=log)
        return super().fit(X, y)
"""


def create_study(directory, *options):
    entries = [f"{{name: m{index}, estimator: heavy.Heavy, {text}}}" for index, text in enumerate(options)]
    text = f"folds: 3\ndatasets: [{{path: data.csv}}]\nclassifiers: [{', '.join(entries)}]"
    study = StudyDirectory(directory, text, data=make_blobs())
    study.write_file("heavy.py", MODULE)
    return study


def read_fits(study):
    assert set(study.load_results().scores["status"]) == {"ok"}
    return {tuple(json.loads(line)) for line in (study.directory / "fits.log").read_text().splitlines()}


@pytest.mark.parametrize(
    "run_study", [StudyDirectory.run_in_process, StudyDirectory.run_study], ids=["Python", "Snakemake"]
)
def test_jobs_never_share_the_device_and_get_their_threads(run_study, tmp_path):
    study = create_study(tmp_path, "resources: {gpu: 1}", "resources: {gpu: 1}", "resources: {gpu: 1}, threads: 8")
    run_study(study)
    assert read_fits(study) == {("0", None, 1), ("0", 2, min(2, os.process_cpu_count()))}


@pytest.mark.system
def test_resources_option_raises_the_capacity(tmp_path):
    study = create_study(tmp_path, *["resources: {gpu: 1}"] * 4)
    study.run_command("run", "--cores", "2", "--", "--resources", "gpu=2", "--until", "collect")
    assert {device for device, *_ in read_fits(study)} == {"0", "1"}


def test_each_job_sees_one_of_the_visible_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    (study := create_study(tmp_path, *["resources: {gpu: 1}"] * 2)).run_in_process()
    assert {device for device, *_ in read_fits(study)} == {"4", "7"}


@pytest.mark.parametrize("statement", ["import absent_backend", "open('weights.ckpt')", "input('Accept? ')"])
def test_classifier_that_cannot_load_fails_before_any_job(statement, tmp_path):
    study = create_study(tmp_path, f'params: {{statement: "{statement}"}}')
    with raises_error("load-failed", "m0"):
        study.run_in_process()
    assert not study.list_job_files()


def test_capacity_above_the_visible_devices_shares_them(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4")
    pool, options = ResourcePool(), WorkerOptions(False, {"gpu": 1})
    pool.capacities["gpu"] = 2  # as --resources gpu=2 does
    with pool.reserve_units(options) as first, pool.reserve_units(options) as second:
        assert first["CUDA_VISIBLE_DEVICES"] == second["CUDA_VISIBLE_DEVICES"] == "4"


def test_cluster_job_keeps_the_devices_that_the_cluster_assigned(tmp_path, monkeypatch):
    study = create_study(tmp_path, "resources: {gpu: 1}")
    monkeypatch.chdir(tmp_path)
    pickled_run = cloudpickle.dumps(StudyRun(load_study(tmp_path / "study.yaml", tmp_path)))
    with study.open_run() as run:
        (job,) = run.list_jobs(Rule.EVALUATE)
    (tmp_path / "fits.log").unlink()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    cloudpickle.loads(pickled_run).run_job(job)
    assert {json.loads(line)[0] for line in (tmp_path / "fits.log").read_text().splitlines()} == {"2,3"}
