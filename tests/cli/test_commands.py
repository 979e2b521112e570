"""The commands `compare`, `rank` and `check`."""

import pandas as pd
import pytest
from study_helpers import ROOT, StudyDirectory
from synthetic import make_blobs

from foldrank.cli.check import check_study
from foldrank.cli.init import write_comparison_study
from foldrank.cli.main import main

pytestmark = pytest.mark.slow
NO_OPTIONS = dict.fromkeys(["target", "group", "drop", "positive", "curves", "classifiers", "metric", "output"])


def test_compare_keeps_existing_study_files_and_reports(tmp_path, monkeypatch):
    study = StudyDirectory(tmp_path, **{"my data": make_blobs(40, 2)[["kind", "fa", "fb"]], "second": make_blobs()})
    study.write_file("my-data.yaml", "# the user's file")
    study.run_command("compare", "my data.csv", "--target", "0", "--classifiers", "lda", "majority")
    assert (tmp_path / "my-data.yaml").read_text() == "# the user's file"
    assert study.load_results().ranks["classifier"].tolist() == ["lda", "majority"]
    assert len(study.load_results().boundaries) == 2
    assert (tmp_path / "reports/report.html").exists()
    monkeypatch.chdir(tmp_path)
    assert "output: second\n" in write_comparison_study(tmp_path / "second.csv", NO_OPTIONS).read_text()


def test_compare_writes_output_option_to_study(tmp_path, monkeypatch):
    monkeypatch.chdir(StudyDirectory(tmp_path, data=make_blobs()).directory)
    paths = [write_comparison_study(tmp_path / "data.csv", NO_OPTIONS | {"output": name}) for name in ("a", "a", "b")]
    assert [path.name for path in paths] == ["data.yaml", "data.yaml", "data-2.yaml"]
    assert "output: b\n" in paths[2].read_text()


def test_rank_reads_semicolons_and_decimal_commas(tmp_path, monkeypatch):
    scores = pd.read_csv(ROOT / "tests/reference/demsar_table6.csv")
    scores.to_csv(tmp_path / "scores.csv", sep=";", decimal=",", index=False)
    monkeypatch.chdir(tmp_path)
    main(["rank", "scores.csv"])
    ranks = pd.read_parquet(tmp_path / "results/ranks.parquet").set_index("classifier")["mean_rank"]
    assert ranks[scores.columns[1:]].round(4).tolist() == [3.1429, 2, 2.9286, 1.9286]
    assert (tmp_path / "reports/report.html").exists()


def test_check_prints_stages_that_run_builds(tmp_path):
    frame = make_blobs()
    frame.loc[0, "fa"] = 1e30
    StudyDirectory(tmp_path, "datasets: [{path: data.csv}]\nclassifiers: [tree, lda]", data=frame)
    stages = [line.strip() for line in check_study(tmp_path / "study.yaml", timed=False) if "→" in line]
    assert stages == ["table → tree", "table → clip → standardise → lda"]


@pytest.mark.parametrize(
    ("arguments", "expected"), [([], "usage:"), (["--version"], "foldrank "), (["list"], "Classifiers")]
)
def test_commands_without_a_study_print_to_standard_output(arguments, expected, capsys):
    main(arguments)
    assert capsys.readouterr().out.startswith(expected)
