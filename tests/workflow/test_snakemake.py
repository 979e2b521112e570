"""Complete runs through Snakemake."""

import os
import shutil
import socket

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from study_helpers import ROOT, StudyDirectory, assert_same_results, drop_timings
from synthetic import make_blobs, make_waves

import foldrank

pytestmark = [pytest.mark.slow, pytest.mark.system]

STUDY = """\
folds: 3
repeats: 2
tuning: {splits: 2}
datasets:
  - {name: "a_b & 100% <b>", path: "{table}.csv", target: kind, group: pot}
  - {name: waves, path: waves.csv, curves: {bases: {bspline: [4, 20], fpca: [2]}}}
  - {name: absent, path: absent.csv, optional: It is private.}
classifiers:
  - qda
  - {name: rf, params: {trees: 20}}
  - {name: mine, estimator: mine.Mine, grid: {max_depth: [1, 2], ccp_alpha: 1e-3}}
"""
MODULE = "from sklearn.tree import ExtraTreeClassifier as Mine  # 1\n"
TABLE = make_blobs(90, 3, classes=3).assign(pot=np.arange(90) % 45 * 2 % 45)


@pytest.fixture(scope="module", name="finished")
def run_reference_study(tmp_path_factory):
    study = StudyDirectory(tmp_path_factory.mktemp("run") / "étude 1", STUDY, waves=make_waves(), **{"{table}": TABLE})
    study.write_file("mine.py", MODULE)
    snakemake = ["-s", str(ROOT / "Snakefile"), "--cores", "1", "--configfile", "study.yaml"]
    study.output = study.run_command(*snakemake, module="snakemake")
    return study


@pytest.fixture(name="study")
def copy_study(finished, tmp_path):
    return StudyDirectory(shutil.copytree(finished.directory, tmp_path / "moved"))


def test_terminal_output_is_short_and_has_ranking_before_failures(finished):
    lines = finished.output.splitlines()
    assert len(lines) < 30
    assert not any(word in finished.output for word in ("DAG", "Job stats", "rule ", "shell"))
    assert lines[-1] == f"Report: {finished.directory / 'reports/report.html'}"
    assert "absent.csv" in finished.output
    assert 0 < finished.output.index("Ranking over 2 datasets") < finished.output.index("qda failed")
    assert "a_b &amp; 100% &lt;b&gt;" in (finished.directory / "reports/report.html").read_text(encoding="utf-8")


def test_scores_match_stored_predictions(finished):
    results = finished.load_results()
    scores = results.scores.set_index(["dataset", "representation", "size", "classifier"])
    assert (len(scores), scores["headline"].sum(), (scores["status"] == "failed").sum()) == (3 + 3 * 4, 6, 1)
    cell = results.scores.query("representation == 'raw' and classifier == 'rf'").iloc[0]
    rows = results.predictions.query("representation == 'raw' and classifier == 'rf'")
    assert rows["truth"].tolist() == TABLE["kind"].iloc[rows["row"]].tolist()
    # The dataset has groups, so label metrics pool the folds of a repeat and AUC weights them by size.
    repeats = [part for _, part in rows.groupby("repeat")]
    for name, metric in (("accuracy", metrics.accuracy_score), ("mcc", metrics.matthews_corrcoef)):
        assert cell[name] == pytest.approx(np.mean([metric(part["truth"], part["prediction"]) for part in repeats]))
    folds = [part for _, part in rows.groupby(["repeat", "fold"])]
    aucs = [metrics.roc_auc_score(part["truth"], np.vstack(part["scores"]), multi_class="ovr") for part in folds]
    assert cell["auc"] == pytest.approx(np.average(aucs, weights=[len(part) for part in folds]))
    assert 0.5 < cell["group_accuracy"] <= 1


def test_tuned_cell_uses_best_inner_size_of_each_fold(finished):
    results = finished.load_results()
    inner = results.tuning.query("dataset == 'waves' and classifier == 'rf' and chosen")
    winners = inner.loc[inner.groupby(["repeat", "fold"])["score"].idxmax()]
    folds = results.folds.query("dataset == 'waves' and classifier == 'rf'")
    expected = winners.merge(folds, on=["representation", "size", "repeat", "fold"])
    tuned = folds.query("representation == 'tuned'")
    assert tuned[["chosen_size", "accuracy"]].to_numpy().tolist() == expected[["size", "accuracy"]].to_numpy().tolist()


def test_results_do_not_depend_on_core_count(finished, study):
    shutil.rmtree(study.directory / "results")
    study.run_study()
    assert_same_results(study.load_results(), finished.load_results())


def test_python_api_matches_workflow(finished):
    scores = foldrank.compare(
        TABLE,
        "kind",
        ["qda", {"name": "rf", "params": {"trees": 20}}],
        groups="pot",
        name="a_b & 100% <b>",
        folds=3,
        repeats=2,
        tuning={"splits": 2},
    )
    pd.testing.assert_frame_equal(drop_timings(scores), drop_timings(finished.load_results().scores[:2]))


def test_second_run_does_nothing_after_directory_is_moved(study):
    shutil.rmtree(study.directory / ".snakemake")
    report = (study.directory / "reports/report.html").stat().st_mtime_ns
    assert "Nothing to be done" in study.run_study(report=True)
    assert (study.directory / "reports/report.html").stat().st_mtime_ns == report


def test_dry_run_has_no_side_effects(study):
    def list_modification_times():
        paths = (path for path in study.directory.rglob("*") if ".snakemake" not in path.parts)
        return {path: path.stat().st_mtime_ns for path in paths}

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        remote = f"datasets:\n  - {{url: 'http://127.0.0.1:{server.getsockname()[1]}/new.csv'}}\n"
        study.write_file("more.yaml", STUDY.replace("datasets:\n", remote))
        before = list_modification_times()
        assert "rule fetch:" in study.run_command("run", "more.yaml", "--refresh", "--", "--dry-run")
        assert "rule plan:" in study.run_command("run", "--retry", "--", "--dry-run").replace("checkpoint", "rule")
        with pytest.raises(BlockingIOError):
            server.accept()
    assert list_modification_times() == before


def test_snakemake_report_option(study):
    study.run_command("run", "--", "--report", "workflow.html")
    assert "evaluate" in (study.directory / "workflow.html").read_text(encoding="utf-8")


def list_recomputed_jobs(study, /, **options):
    before = study.list_job_files()
    study.run_study(**options)
    return sorted(name.rpartition("_")[0] for name, _ in study.list_job_files().items() - before.items())


def test_only_changed_jobs_are_recomputed(study):
    study.write_file(
        "study.yaml",
        STUDY.replace("  - qda\n", "  - lda\n  - qda\n").replace(
            "target: kind,", "target: kind, grids: {rf: {mtry: [1]}},"
        ),
    )
    assert list_recomputed_jobs(study) == [
        "a-b-100-b_raw_lda",
        "a-b-100-b_raw_rf",
        "waves_bspline_lda",
        "waves_fpca_lda",
    ]

    # Both edits keep the old modification times, so Snakemake alone would miss them.
    study.write_file("mine.py", MODULE.replace("1", "2"))
    TABLE.assign(fa=-TABLE["fa"]).to_csv(study.directory / "{table}.csv", index=False)
    make_waves().to_csv(study.directory / "waves.csv", index=False, sep=";", decimal=",")
    for name in ("mine.py", "{table}.csv"):
        os.utime(study.directory / name, (0, 0))
    table = [f"a-b-100-b_raw_{name}" for name in ("lda", "mine", "qda", "rf")]
    assert list_recomputed_jobs(study) == [*table, "waves_bspline_mine", "waves_fpca_mine"]


def test_studies_in_one_directory_keep_separate_results_and_cache_entries(finished, study):
    study.write_file("other.yaml", "datasets: [{name: waves, bundled: wine}]\nclassifiers: [qda]")
    (study.directory / "reports/figures/my own.txt").write_text("mine")
    before = study.list_job_files()
    assert "replace those of study.yaml" in study.run_study(study="other.yaml", report=True)
    assert len(study.list_job_files()) == len(before) + 1
    assert study.load_results().scores[["dataset", "classifier"]].to_numpy().tolist() == [["waves", "qda"]]
    assert not list(study.directory.glob("reports/*/*bspline*"))
    assert (study.directory / "reports/figures/my own.txt").exists()
    assert list_recomputed_jobs(study) == []
    assert_same_results(study.load_results(), finished.load_results())


def test_output_key_with_long_temp_directory_and_unwritable_home(finished, study, tmp_path):
    text = "output: runs/a b\nanalyses: [importance, learning_curve]\n"
    text += "datasets: [{bundled: wine}]\nclassifiers: [qda]"
    study.write_file("other.yaml", text)
    (long := tmp_path / ("long" * 40)).mkdir()
    (tmp_path / "regular file").touch()
    output = study.run_study(
        study="other.yaml",
        env={"TMPDIR": str(long), "HOME": str(tmp_path / "regular file/home"), "XDG_CACHE_HOME": ""},
    )
    assert "replace" not in output and "Traceback" not in output
    results = foldrank.load_results(study.directory / "runs/a b/results")
    assert (len(results.scores), len(results.importance), results.learning_curve["rows"].max()) == (
        1,
        13,
        160,
    )
    assert_same_results(study.load_results(), finished.load_results())


def test_damaged_files_are_rebuilt(finished, study):
    for pattern in (
        "cache/evaluate/waves_fpca_rf*",
        "cache/prepare/waves*",
        "cache/describe/waves*",
        "folds.parquet",
    ):
        (path,) = study.directory.glob(f"results/{pattern}")
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)
    assert list_recomputed_jobs(study) == ["waves_fpca_rf"]
    (study.directory / "results/scores.parquet").write_bytes(b"")
    assert list_recomputed_jobs(study) == []
    assert_same_results(study.load_results(), finished.load_results())


def test_train_and_test_files_make_a_fixed_split(tmp_path):
    text = "datasets: [{path: A_TRAIN.tsv, test_path: A_TEST.tsv}]\nclassifiers: [knn-l2]"
    study, curves = StudyDirectory(tmp_path, text), make_waves(50).assign(kind=[1, 2] * 25)
    curves = curves[["kind", *curves.columns[:-1]]]
    for name, part in (("TRAIN", curves[:30]), ("TEST", curves[30:])):
        part.to_csv(tmp_path / f"A_{name}.tsv", sep="\t", header=False, index=False)
    study.run_study()
    assert study.load_results().predictions["row"].tolist() == list(range(30, 50))
    assert study.load_results().folds[["train_rows", "test_rows"]].to_numpy().tolist() == [[30, 20]]


def test_every_result_table_is_a_declared_output_and_a_target(study):
    tables = sorted(study.directory.glob("results/*.parquet"))
    assert len(tables) >= 15
    study.run_command("run", "--", "--delete-all-output")
    remaining = [path for name in ("results", "reports") for path in (study.directory / name).rglob("*")]
    assert {path.suffix for path in remaining if path.is_file()}.isdisjoint(
        {".parquet", ".zip", ".html", ".svg", ".tex"}
    )
    assert (study.directory / "waves.csv").exists()
    study.run_command("run", "--", "results/tuning.parquet")
    assert sorted(study.directory.glob("results/*.parquet")) == tables
    assert not (study.directory / "reports/report.html").exists()


def test_table_as_target_is_rebuilt_after_study_changes(study):
    study.write_file("study.yaml", STUDY.replace("  - qda\n", ""))
    study.run_command("run", "--", "results/ranks.parquet")
    assert sorted(study.load_results().ranks["classifier"]) == ["mine", "rf"]


def test_rule_graph_until_and_stage_targets_without_a_plan(tmp_path):
    study = StudyDirectory(tmp_path, "folds: 2\ndatasets: [{uci: 109}]\nclassifiers: [lda, qda]")

    def list_finished_rules(*arguments):
        study.run_command("run", "--", *arguments)
        return {path.parent.name for path in tmp_path.glob("results/cache/*/*.zip")}

    graph = study.run_command("run", "--", "--rulegraph")
    assert all(f'label = "{rule}"' in graph for rule in ("fetch", "prepare", "plan", "evaluate", "collect", "report"))
    assert list_finished_rules("fetch_all") == {"fetch"}
    assert list_finished_rules("prepare_all") == {"fetch", "prepare"}
    for arguments in (["--until", "evaluate"], ["evaluate_all"]):
        shutil.rmtree(tmp_path / "results")
        assert list_finished_rules(*arguments) == {"fetch", "prepare", "check", "plan", "evaluate"}
        assert len(study.list_job_files()) == 2


def test_forceall_counts_and_reruns_every_job(study):
    before = study.list_job_files()
    assert "9 jobs to run, 0 already done" in study.run_command("run", "--", "--forceall", "--until", "collect")
    assert study.list_job_files().keys() == before.keys()
    assert not study.list_job_files().items() & before.items()


def test_snakemake_error_is_not_followed_by_old_summary(study):
    output = study.run_command("run", "--", "unknown_target", succeeds=False)
    assert "unknown_target" in output and "Nothing to be done" not in output and "Ranking" not in output


def test_exit_status_is_nonzero_on_every_run_if_every_cell_failed(tmp_path):
    study = StudyDirectory(
        tmp_path, "folds: 2\ndatasets: [{path: wide.csv}]\nclassifiers: [qda]", wide=make_blobs(20, 15)
    )
    for _ in range(2):
        assert study.run_study(succeeds=False).endswith("Error: Every evaluation failed.\n")
    assert study.load_results().scores["status"].tolist() == ["failed"]
