from functools import partial

import numpy as np
import pandas as pd
import pytest
from diagnostics import raises_error
from study_helpers import StudyDirectory
from synthetic import make_blobs, make_waves

import foldrank
from foldrank.cli.predict import predict_file

pytestmark = pytest.mark.slow

STUDY = """\
folds: 3
datasets: [{path: old.csv, target: kind}, {path: waves.csv, curves: {derivatives: [0, 1]}}]
classifiers: [majority, lda]
"""


def make_patients(seed):
    frame = make_blobs(60, 3, separation=3, seed=seed).assign(ward=["north", "south", "south"] * 20)
    return frame.assign(patient_id=[f"{seed}{index:04}" for index in np.random.default_rng(seed).permutation(60)])


@pytest.fixture(name="study")
def create_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return StudyDirectory(tmp_path, STUDY, old=make_patients(1), waves=make_waves(60), new=make_patients(0))


def run_predict(study, data="new.csv", output="out.csv", dataset="old", classifier="lda", **options):
    paths = (study.directory / name for name in ("study.yaml", data, output))
    return "\n".join(predict_file(*paths, dataset, classifier, **options))


def test_best_classifier_predicts_file_with_other_format_and_column_order(study):
    new = make_patients(0).sample(frac=1, random_state=0)
    new.iloc[0, new.columns.get_loc("ward")] = "east"
    new.drop(columns="kind").iloc[:, ::-1].to_excel("new.xlsx", index=False)
    message = run_predict(study, "new.xlsx", classifier=None)
    assert all(value in message for value in ("Fitted lda", "accuracy", "'ward'", "'east'"))
    output = pd.read_csv("out.csv", dtype={"patient_id": str})
    assert list(output) == ["row", "patient_id", "prediction", "probability_a", "probability_b"]
    assert output["row"].tolist() == list(range(60))
    assert output[["patient_id", "prediction"]].to_numpy().tolist() == new[["patient_id", "kind"]].to_numpy().tolist()
    with pytest.warns(UserWarning, match="east"):
        expected = foldrank.refit("study.yaml", "old", "lda").predict_proba(new)
    np.testing.assert_allclose(output.iloc[:, 3:], expected, atol=1e-11)


@pytest.mark.parametrize(
    ("frame", "options", "code", "values"),
    [
        (make_patients(0).drop(columns="fb"), {}, "missing-columns", ["fb"]),
        (make_waves().iloc[:, [0, 1, 2, -1]], {"dataset": "waves"}, "grid-not-covered", []),
        (make_patients(0), {"dataset": None}, "ambiguous-dataset", ["old", "waves"]),
        (make_patients(0), {"output": "old.csv", "force": True}, "output-is-input", []),
    ],
)
def test_invalid_request_writes_nothing(frame, options, code, values, study):
    frame.to_csv("new.csv", index=False)
    with raises_error(code, *values):
        run_predict(study, **options)
    assert not (study.directory / "out.csv").exists()


def test_only_unmodified_earlier_output_is_overwritten_without_force(study):
    path = study.directory / "out.csv"
    path.write_text("unrelated")
    with raises_error("file-exists", str(path)):
        run_predict(study)
    assert path.read_text() == "unrelated"
    run_predict(study, force=True)
    run_predict(study, classifier="majority")
    assert pd.read_csv(path)["prediction"].nunique() == 1
    path.write_text(path.read_text() + "a comment\n")
    with raises_error("file-exists"):
        run_predict(study)


@pytest.mark.parametrize(
    ("suffix", "read_table"),
    [("csv", pd.read_csv), ("xlsx", partial(pd.read_excel, engine="openpyxl")), ("parquet", pd.read_parquet)],
)
def test_labels_stay_text_and_only_csv_escapes_formulas(suffix, read_table, study):
    frame = make_blobs(60, 3, classes=3, separation=9)
    frame["kind"] = frame["kind"].map({"a": "+", "b": "-", "c": "=1+1"})
    for name in ("old.csv", "new.csv"):
        frame.to_csv(name, index=False)
    message = run_predict(study, output=f"out.{suffix}")
    expected = frame["kind"].replace({"=1+1": "'=1+1"}) if suffix == "csv" else frame["kind"]
    assert read_table(f"out.{suffix}")["prediction"].tolist() == expected.tolist()
    assert ("'=1+1'" in message) == (suffix == "csv")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_empty_rows_get_predictions(suffix, study):
    new = make_patients(0)[:6].copy()
    new.iloc[[1, 4]] = None
    (new.to_csv if suffix == "csv" else new.to_excel)(f"new.{suffix}", index=False)
    run_predict(study, f"new.{suffix}")
    output = pd.read_csv("out.csv")
    assert output["row"].tolist() == list(range(6))
    assert output["prediction"].drop([1, 4]).tolist() == new["kind"].dropna().tolist()
