import numpy as np
import pandas as pd
import pytest
from report.synthetic_results import write_synthetic_results

from foldrank.metrics import METRICS
from foldrank.replication.audit import audit_results, compare_scores, load_thesis_scores
from foldrank.report.blocks import Conclusion, Table
from foldrank.report.builder import build_study_report
from foldrank.results.run import RunResults
from foldrank.results.store import load_results, write_table

DATASETS = pd.DataFrame(
    {
        "dataset": ["wine", "yeast", "zoo", "zoo-published"],
        "class_counts": [[50, 50]] * 4,
        "class_labels": [["a", "b"]] * 4,
        "positive": "b",
        "audits": [None, None, None, "zoo"],
    }
)


def compare_cell(dataset, classifier, published, accuracies):
    cell = {"representation": "raw", "size": None, "classifier": classifier, "seconds": 1.0}
    scores = pd.DataFrame(
        {**cell, "dataset": name, "accuracy": accuracy, "status": "failed" if np.isnan(accuracy) else "ok"}
        for name, accuracy in accuracies.items()
    )
    published_rows = pd.DataFrame([{**cell, "dataset": dataset, "score": published / 100}])
    return compare_scores(scores, DATASETS, published_rows, METRICS["accuracy"], thesis=True).iloc[0]


@pytest.mark.parametrize(
    ("dataset", "classifier", "published", "score", "expected"),
    [
        ("wine", "lda", 45.1, 0.549, "reproduced"),  # the tolerance at 50% of 100 rows is 10 points
        ("wine", "lda", 44.9, 0.551, "differs"),
        ("wine", "lda", 100.0, 0.98, "reproduced"),
        ("wine", "qda", np.nan, np.nan, "reproduced"),
        ("wine", "qda", 90.0, np.nan, "differs"),
        ("yeast", "svm", 48.0, 0.60, "explained"),
        ("yeast", "svm", 60.0, 0.48, "differs"),  # the known fault lowers accuracy, so it explains no rise
        ("wine", "svm", 48.0, 0.60, "differs"),
    ],
)
def test_audit_status(dataset, classifier, published, score, expected):
    cell = compare_cell(dataset, classifier, published, {dataset: score})
    assert cell["verdict"] == expected
    assert pd.notna(cell["finding"]) == (expected == "explained")


def test_a_missing_dataset_is_not_run_even_where_the_thesis_failed():
    assert compare_cell("pima", "qda", np.nan, {"wine": 0.9})["verdict"] == "not run"


def test_the_run_under_the_thesis_protocol_is_the_one_compared():
    cell = compare_cell("zoo", "rf", 100.0, {"zoo": 0.9, "zoo-published": 1.0})
    assert list(cell[["verdict", "run", "ours", "corrected"]]) == ["reproduced", "zoo-published", 1.0, 0.9]


def test_the_thesis_failures_have_status_failed():
    assert load_thesis_scores()["status"].value_counts().to_dict() == {"ok": 472, "failed": 11}


def build_audited_blocks(directory, thesis):
    write_table(audit_results(directory, thesis=thesis), directory / "replication.parquet")
    return list(build_study_report(RunResults(load_results(directory)))[0].iter_blocks())


def test_the_audit_can_contradict_the_thesis_and_says_what_was_not_run(tmp_path):
    left_out = [{"dataset": "pima", "reason": "the file is not there"}]
    names = ["lda", "logistic", "svm", "rf"]  # the forest does worst
    blocks = build_audited_blocks(
        write_synthetic_results(tmp_path, ["wine", "yeast"], names, replication=True, thesis=True, left_out=left_out),
        True,
    )
    conclusion = [block for block in blocks if isinstance(block, Conclusion)][-1]
    assert "of the 8 scores of the thesis that we ran" in conclusion.summary
    assert "outside the tolerance" in conclusion.details["Not reproduced"]
    assert "475 of the 483 published. pima was excluded: the file is not there." in conclusion.details["Not run"]
    conclusions = next(block for block in blocks if isinstance(block, Table) and block.name == "thesis conclusions")
    outcomes = {claim.text: outcome.text for claim, outcome, _ in conclusions.rows}
    assert outcomes["The forest ranks first, and is the most robust."] == "does not hold"
    assert outcomes["QDA fails where a class is small."] == "not run"


def test_a_published_method_that_we_ran_too_is_audited_and_ranked_once(tmp_path):
    (tmp_path / "MiniROCKET_accuracy.csv").write_text("Resamples:,0,1\nOne,0.90,0.94\nTwo,0.2,0.3\nElse,1,1\n")
    directory = write_synthetic_results(
        tmp_path, ["one", "two"], ["minirocket", "b"], published=list(tmp_path.iterdir())
    )
    blocks = build_audited_blocks(directory, False)
    results = load_results(directory)
    assert results.replication[["dataset", "classifier", "published", "verdict"]].to_numpy().tolist() == [
        ["one", "minirocket", pytest.approx(0.92), "reproduced"],
        ["two", "minirocket", 0.25, "differs"],
    ]
    assert list(results.ranks["classifier"]) == ["minirocket", "b"]
    assert "thesis" not in " ".join(str(block) for block in blocks if isinstance(block, Conclusion))


def test_a_failed_classifier_has_no_time_in_the_evidence(tmp_path):
    def get_status(*key):
        return "failed" if key == ("zoo", "lda") else "ok"

    write_synthetic_results(tmp_path, ["wine", "zoo"], ["lda", "rf"], status=get_status, replication=True, thesis=True)
    blocks = build_audited_blocks(tmp_path, True)
    table = next(block for block in blocks if isinstance(block, Table) and block.name == "thesis conclusions")
    assert "wine" in table.rows[1][2].text and "nan" not in table.rows[1][2].text
