"""`foldrank archive`."""

import shutil
import zipfile

import pytest
from diagnostics import raises_error
from study_helpers import StudyDirectory, assert_same_results
from synthetic import make_blobs

from foldrank import load_results
from foldrank.cli.archive import _get_member_name, _relocate_paths, archive_study
from foldrank.config.loading import load_study

MODULE = """\
from pathlib import Path
from sklearn.linear_model import RidgeClassifier

def create_model():
    Path(__file__).with_name(".env").read_text()
    return RidgeClassifier(float(Path(__file__).with_name("alpha.txt").read_text()))
"""


def test_paths_outside_the_study_directory_are_relocated(tmp_path):
    StudyDirectory(tmp_path / "common", first=make_blobs(), second=make_blobs())
    text = (
        f"# comment\noutput: {tmp_path}/elsewhere\nclassifiers: [lda]\ndatasets:\n"
        f"  - {{each: ../common/*.csv, separator: /}}\n  - {{path: {tmp_path}/study/own.csv}}\n"
    )
    directory = StudyDirectory(tmp_path / "study", text, own=make_blobs()).directory
    files = sorted(tmp_path.glob("*/*.csv"))
    relocated, locations = _relocate_paths(load_study(directory / "study.yaml", directory), set(files))
    assert relocated.startswith("# comment\noutput: .\n")
    assert "{each: external/1/common/*.csv, separator: /}" in relocated and "{path: own.csv}" in relocated
    names = [_get_member_name(path, locations) for path in files]
    assert names == ["external/1/common/first.csv", "external/1/common/second.csv", "own.csv"]


def test_an_existing_file_is_not_overwritten(tmp_path):
    StudyDirectory(tmp_path, "datasets: [{path: blobs.csv}]", blobs=make_blobs())
    with raises_error("file-exists"):
        archive_study(tmp_path / "study.yaml", tmp_path / "blobs.csv")


@pytest.mark.slow
@pytest.mark.system
def test_an_unpacked_archive_runs_to_equal_results(tmp_path):
    source = tmp_path / "source"
    StudyDirectory(source / "common", blobs=make_blobs(separation=0.3))
    text = (
        "{folds: 3, output: out, datasets: [{path: ../common/blobs.csv}], classifiers: [mine.create_model, lda, qda]}"
    )
    study = StudyDirectory(source / "study", text)
    for name, content in {"mine.py": MODULE, "alpha.txt": "50", ".env": "KEY=1", "unrelated.py": ""}.items():
        study.write_file(name, content)
    listing = study.run_command("archive", "study.yaml", "--output", str(tmp_path / "full.zip"))
    study.run_command("archive", "study.yaml", "--output", str(tmp_path / "reduced.zip"), "--no-data")
    expected = load_results(study.directory / "out/results")
    shutil.rmtree(source)

    def extract_inputs(name):
        with zipfile.ZipFile(tmp_path / f"{name}.zip") as archive:
            archive.extractall(tmp_path / name)
            return {member for member in archive.namelist() if not member.startswith("out/")}

    common = {"study.yaml", "README.md", "requirements.txt", "mine.py"}
    assert extract_inputs("full") == common | {"alpha.txt", "external/1/blobs.csv"}
    assert extract_inputs("reduced") == common
    assert all(name in listing for name in ("mine.py", "alpha.txt", "blobs.csv", ".env"))
    requirements = (tmp_path / "full/requirements.txt").read_text().splitlines()
    assert f"scikit-learn=={expected.provenance['versions']['scikit-learn']}" in requirements

    reduced = load_results(tmp_path / "reduced/out/results")
    assert reduced.scores.equals(expected.scores) and reduced.predictions.empty and reduced.misclassified.empty
    assert [len([*tmp_path.glob(f"{name}/out/reports/tables/*misclassified.csv")]) for name in ("full", "reduced")] == [
        1,
        0,
    ]

    unpacked = StudyDirectory(tmp_path / "full")
    unpacked.write_file(".env", "")
    shutil.rmtree(unpacked.directory / "out")
    unpacked.run_study()
    assert_same_results(expected, load_results(unpacked.directory / "out/results"))
