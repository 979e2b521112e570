import csv
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from report.studies import CLASSIFIERS, DATASETS, LABELS
from report.synthetic_results import (
    make_cell,
    make_evaluated_dataset,
    make_provenance,
    make_splits,
    render_without_images,
    store_results,
    write_synthetic_results,
)

from foldrank import load_results
from foldrank.core.result_types import Predictions
from foldrank.report import render
from foldrank.report.builder import build_study_report
from foldrank.results.run import RunResults


def render_synthetic_report(directory, *arguments, **options):
    render_without_images(write_synthetic_results(directory / "results", *arguments, **options), directory / "reports")
    return directory / "reports"


def read_page(reports):
    return (reports / "report.html").read_text(encoding="utf-8")


def read_table(reports, name):
    return pd.read_csv(reports / "tables" / f"{name}.csv", index_col=0)


def test_every_table_and_figure_has_two_files(edge_case_report):
    links = re.findall(r'download="([^"]*)"', read_page(edge_case_report))
    files = [path.relative_to(edge_case_report).as_posix() for path in edge_case_report.glob("*/*")]
    assert sorted(links) == sorted(
        [*(name.split("/")[1] for name in files), "methods.txt", "methods.tex", "references.bib"]
    )
    assert all(re.fullmatch(r"\w+/[a-z0-9-]+\.(csv|tex|pdf|svg)", name) for name in files)


def test_csv_keeps_full_precision_and_escapes_formulas(edge_case_report):
    scores = pd.read_parquet(edge_case_report.parent / "results" / "scores.parquet")
    accuracy = read_table(edge_case_report, "accuracy")
    assert list(accuracy.index) == [*DATASETS[:3], "'=1+1", "Mean", "Mean rank"]
    assert accuracy.iloc[0, 1] == "failed"
    numbers = pd.to_numeric(accuracy.iloc[:4].to_numpy().ravel(), errors="coerce")
    assert list(numbers) == pytest.approx(list(100 * scores["accuracy"]), nan_ok=True)
    assert pd.isna(accuracy.loc["Mean", CLASSIFIERS[1]])
    for path in edge_case_report.glob("tables/*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert not [field for row in csv.reader(file) for field in row if re.match(r"[=@]|-[a-z]", field)]


def test_confusion_counts_are_the_predictions(edge_case_report):
    predictions = pd.read_parquet(edge_case_report.parent / "results" / "predictions.parquet")
    rows = predictions[(predictions["dataset"] == "../x") & (predictions["classifier"] == "_hidden")]
    expected = pd.crosstab(rows["truth"], rows["prediction"]).loc[list(LABELS), list(LABELS)]
    assert (
        read_table(edge_case_report, "x-confusion").loc["_hidden"].iloc[:, 1:].to_numpy().tolist()
        == expected.to_numpy().tolist()
    )


def test_figures_show_names_as_typed(edge_case_report):
    assert set(CLASSIFIERS) <= set(
        ElementTree.parse(edge_case_report / "figures/critical-difference.svg").getroot().itertext()
    )


@pytest.mark.slow
def test_output_does_not_depend_on_cores(edge_case_report, tmp_path):
    render(edge_case_report.parent / "results", tmp_path, cores=2)
    for path in edge_case_report.rglob("*.*"):
        assert (tmp_path / path.relative_to(edge_case_report)).read_bytes() == path.read_bytes(), path.name


def test_a_study_where_everything_failed(tmp_path):
    reports = render_synthetic_report(tmp_path, ["one", "two"], ["a", "b"], status=lambda *_: "failed")
    assert "Every classifier failed" in read_page(reports)
    assert list(read_table(reports, "one-failures")["Reason"]) == ["a raised", "b raised"]


def test_a_single_classifier(tmp_path):
    assert "nothing to compare" in read_page(render_synthetic_report(tmp_path, ["one"], ["a"], labels=("x", "y", "z")))


def test_a_fixed_test_set_uses_mcnemar(tmp_path):
    reports = render_synthetic_report(tmp_path, ["one"], ["a", "b"], labels=tuple("abcdefghijklmnopqrst"), folds=1)
    assert "McNemar" in (reports / "methods.txt").read_text(encoding="utf-8")
    assert read_table(reports, "pairwise")["units"].item() == 120
    assert read_table(reports, "one-confusion")["Rows"].sum() == 2 * 120


def test_a_skipped_classifier_is_ranked_only_where_it_applies(tmp_path):
    def get_status(dataset, classifier):
        return "skipped" if (dataset, classifier) == ("table", "depth") else "ok"

    datasets = ["table", "curves", "spectra"]
    reports = render_synthetic_report(
        tmp_path, datasets, ["depth", "a", "b"], labels=("x", "y", "z"), status=get_status
    )
    assert read_table(reports, "leaderboard")["Mean rank"].dropna().sum() == pytest.approx(1 + 2)
    assert read_table(reports, "all-classifiers-leaderboard")["Mean rank"].dropna().sum() == pytest.approx(1 + 2 + 3)


def test_a_timeout_shows_no_score_or_time(tmp_path):
    reports = render_synthetic_report(
        tmp_path,
        ["one"],
        ["a", "slow"],
        labels=LABELS,
        status=lambda _, name: {"slow": "timeout"}.get(name, "ok"),
    )
    assert list(read_table(reports, "leaderboard").loc["slow", ["Accuracy (%)", "CPU seconds"]]) == ["timeout"] * 2


def test_a_failed_classifier_shows_no_time(edge_case_report):
    seconds = read_table(edge_case_report, "time")[CLASSIFIERS[1]]
    assert list(seconds[[DATASETS[0], "Total"]]) == ["failed", "partial"]
    assert read_table(edge_case_report, "leaderboard").loc[CLASSIFIERS[1], "CPU seconds"] == "failed"


def test_the_methods_text_mentions_tuning_only_where_it_happened(clinical_report, tmp_path):
    text = (clinical_report / "methods.txt").read_text(encoding="utf-8")
    for pattern in [
        r"forest \(Random forest\)[^.]*smote \(Oversampling\)[^.]*trees = 500[^.]*grid[^.]* 3 ",
        r"booster \(Gradient boosting\)[^.]*table[^.]*random search[^.]*rate \(0.01 to 1\)",
        r"linear \(Linear discriminant\)[^.]*not tuned\.",
        r"lightgbm 4\.6",
        r"threshold[^.]*died[^.]*sensitivity of 90%",
        r"metric[^.]*AUC",
    ]:
        assert re.search(pattern, text), pattern
    y, splits = np.arange(40) % 2, make_splits(40, 2)
    cells = [make_cell("a", [Predictions(y[:20])] * 2)]
    entries = [make_provenance(["a"])["classifiers"][0] | {"search": "none", "space": {}}]
    store_results(tmp_path, [make_evaluated_dataset("one", y, splits, cells)], classifiers=entries)
    text = " ".join(build_study_report(RunResults(load_results(tmp_path)))[1].to_paragraphs())
    assert "tuned" not in text.replace("not tuned", "")


def test_the_tables_of_a_clinical_study(clinical_report):
    results = load_results(clinical_report.parent / "results")
    folds = results.folds.query("classifier == 'forest'")
    sites = read_table(clinical_report, "trial-by-site")["forest"]
    assert sites.to_dict() == pytest.approx(
        dict(zip(folds["name"], folds["auc"], strict=True))
        | dict.fromkeys(["At these sites", "At a new site"], folds["auc"].mean())
    )
    tested = results.predictions.query("classifier == 'forest'")
    forest = read_table(clinical_report, "trial-binary-metrics").loc["forest"]
    assert forest["PPV (%)"] == pytest.approx(100 * tested.query("prediction == 'died'").eval("truth == 'died'").mean())
    assert forest["Sensitivity (%)"] == pytest.approx(100 * folds["sensitivity"].mean())
    assert forest["AUC 95% CI lower"] < forest["AUC"] < forest["AUC 95% CI upper"]
    assert forest["Threshold"] == 0.5
    budgets = results.budgets["score"].tolist()
    assert list(read_table(clinical_report, "default-and-tuned").loc["booster"][:2]) == pytest.approx(
        [budgets[0], budgets[-1]]
    )
    assert read_table(clinical_report, "fit-and-predict").loc["forest"].tolist() == pytest.approx(
        [200, 1000 * 1000 * 0.01 / 60]
    )
    assert list(read_table(clinical_report, "trial-importance")["feature"]) == ["age", "weight"]
    assert read_table(clinical_report, "trial-permutation")["p"].item() == 0.01
    assert list(read_table(clinical_report, "trial-learning-curve").index) == [45, 90, 180]
    leaderboard = read_table(clinical_report, "leaderboard")["AUC"].drop("qda").astype(float)
    assert leaderboard["Chance level"] == 0.5 < leaderboard["Best, selection-adjusted"] <= leaderboard["forest"]
