"""Validation of whole studies, beyond what the models can check."""

import re

import pytest
from diagnostics import raises_error
from study_helpers import StudyDirectory
from synthetic import make_blobs

from foldrank.cli.check import check_study
from foldrank.config import limits
from foldrank.config.loading import load_study
from foldrank.core import package_data
from foldrank.planning.pipelines import resolve_pipelines


def run_check(path, **options):
    return "\n".join(check_study(path, **options))


def load_pipelines(text, directory):
    (directory / "study.yaml").write_text(text, encoding="utf-8")
    study = load_study(directory / "study.yaml", directory)
    pipelines = resolve_pipelines(study)
    study.raise_errors()
    return study, pipelines


@pytest.mark.parametrize(
    ("text", "code", "key", "values"),
    [
        (
            "datasets: [{uci: 1, curves: {bases: {bsplines: [4]}}}]",
            "unknown-basis",
            "datasets[0].curves.bases.bsplines",
            ["Did you mean 'bspline'?"],
        ),
        (
            "datasets: [{uci: 1}]\nclassifiers: [{name: lda, steps: [pca, snv]}]",
            "invalid-step-order",
            "classifiers[0].steps",
            [],
        ),
        (
            "datasets: [{uci: 1}]\nclassifiers: [{name: stacking, members: [stacking]}]",
            "circular-members",
            "classifiers[0].members",
            ["stacking"],
        ),
        (
            f"datasets: [{{uci: 1}}]\nclassifiers: [{{name: svm, grid: {{C: &v {[*range(101)]}, sigma: *v}}}}]",
            "too-many-candidates",
            "classifiers[0]",
            [limits.MAX_CANDIDATES],
        ),
    ],
    ids=["basis", "step order", "recursive members", "grid size"],
)
def test_invalid_pipeline_is_located(text, code, key, values, tmp_path):
    with raises_error(code, *values, key=key):
        load_pipelines(text, tmp_path)


@pytest.mark.slow
def test_all_errors_are_reported_together_before_any_fit(tmp_path):
    text = """\
fold: 5
datasets:
  - {name: one, path: data.csv, target: knd}
  - {name: two, path: date.csv}
  - {name: three, path: data.csv, target: fa}
  - {name: four, path: data.csv, grids: {knn: {k: [3]}}}
classifiers:
  - svn
  - {name: knn, grid: {kk: [1]}}
  - nowhere.Classifier
  - broken.Model
  - sklearn.linear_model.Ridge
metric: acuracy
published: [absent.csv]
"""
    study = StudyDirectory(tmp_path, text, data=make_blobs())
    study.write_file("broken.py", "import os\nos.abort()")
    output = study.run_study(succeeds=False)
    errors = {
        int(line.split("line ")[1].split(",")[0]): line for line in output.splitlines() if line.startswith("  - ")
    }
    expected = {
        1: "'folds'",
        3: "'kind'",
        4: "'data.csv'",
        5: "regression",
        8: "'svm'",
        9: "'k'",
        10: "'nowhere'",
        11: "SIGABRT",
        12: "regressor",
        13: "'accuracy'",
        14: "absent.csv",
    }
    assert list(errors) == list(expected)
    assert all(expected[line] in errors[line] for line in errors)
    assert "Traceback" not in output
    assert study.list_job_files() == {}


@pytest.mark.slow
def test_check_summarises_the_study_and_writes_nothing(tmp_path):
    frame = make_blobs(60).assign(id=range(60), wet=[True, False, False] * 20)
    StudyDirectory(
        tmp_path,
        "datasets: [{path: data.csv, target: kind}]\nclassifiers: [lda, {name: knn, grid: {k: [1, 3]}}]",
        data=frame,
    )
    text = run_check(tmp_path / "study.yaml")
    for expected in (
        "60 rows × 5 features",
        "a: 30, b: 30",
        "boolean      1: 'wet'",
        "'id'",
        "2 evaluations, about 120 fits",
        "→ standardise → knn",
        "CPU time",
    ):
        assert expected in text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "study.yaml"]


@pytest.mark.slow
def test_check_names_a_classifier_that_would_exceed_the_timeout(tmp_path):
    text = "timeout: 0.001\ndatasets: [{path: data.csv}]\nclassifiers: [rf]"
    StudyDirectory(tmp_path, text, data=make_blobs())
    assert re.search("rf.*`timeout`|`timeout`.*rf", run_check(tmp_path / "study.yaml"))


@pytest.mark.slow
def test_thesis_study_has_476_cells_and_154_audit_cells(tmp_path):
    (tmp_path / "study.yaml").write_bytes(package_data.EXAMPLE_STUDIES["thesis"].read_bytes())
    text = run_check(tmp_path / "study.yaml", timed=False)
    assert "630 evaluations" in text
    assert "pima" in text
    StudyDirectory(tmp_path / "data", pima=make_blobs(768, 8).rename(columns={"kind": "class"}))
    assert "637 evaluations" in run_check(tmp_path / "study.yaml", timed=False)


@pytest.mark.parametrize(
    "path", [package_data.STARTER_STUDY, *package_data.EXAMPLE_STUDIES.values()], ids=lambda path: path.stem
)
def test_example_study_is_valid(path, tmp_path):
    StudyDirectory(tmp_path / "UCR/A", A_TRAIN=make_blobs(), A_TEST=make_blobs())
    study, pipelines = load_pipelines(path.read_text(encoding="utf-8"), tmp_path)
    assert len(pipelines) == len(study.classifiers) > 0
