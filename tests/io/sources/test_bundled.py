import re

import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from study_helpers import StudyDirectory
from synthetic import prepare_entry

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.package_data import BUNDLED_DIRECTORY, DEFAULT_STUDY
from foldrank.io.checksum import compute_checksum
from foldrank.io.readers import read_table
from foldrank.io.sources.bundled import read_source
from foldrank.io.sources.catalogue import load_catalogue

HEART_CATEGORICAL = ["sex", "cp", "fbs", "restecg", "exang", "slope", "thal"]
RANGES_AS_DATES = {
    "5-9": "9-May",
    "10-14": "14-Oct",
    "3-5": "5-Mar",
    "6-8": "8-Jun",
    "9-11": "11-Sep",
    "12-14": "14-Dec",
}
CHESS_PATH = "/ml/machine-learning-databases/chess/king-rook-vs-king-pawn/kr-vs-kp.data"


def read_bundled(name):
    return pd.read_csv(BUNDLED_DIRECTORY / f"{name}.csv")


def add_breast_cancer(upstream, rows=slice(None)):
    frame = read_bundled("breast-cancer").rename(columns={"class": "Class"}).replace(RANGES_AS_DATES)
    frame = frame.sample(frac=1, random_state=0)[["Class", *frame.columns[:-1]]]
    upstream.add_uci_dataset(14, frame[rows], {"Class": "Target"})


def add_heart(upstream, frame, categorical=HEART_CATEGORICAL):
    upstream.add_uci_dataset(45, frame.rename(columns={"class": "num"}), {"num": "Target"}, categorical=categorical)


def add_uci_sources(upstream):
    """Serve the UCI tables with UCI's names, column order and types."""
    upstream.add_uci_dataset(1, read_bundled("abalone").rename(columns=str.capitalize), {"Rings": "Target"})
    add_breast_cancer(upstream)
    upstream.add_uci_dataset(19, car := read_bundled("car"), {"class": "Target"}, categorical=list(car))
    upstream.responses[CHESS_PATH] = read_bundled("chess-krvkp").to_csv(index=False, header=False).encode()
    add_heart(upstream, read_bundled("heart-cleveland"))
    names = {"Malic_acid": "Malicacid", "Od280_od315": "0D280_0D315_of_diluted_wines", "Class": "class"}
    wine = read_bundled("wine").rename(columns=str.capitalize).rename(columns=names)
    upstream.add_uci_dataset(109, wine, {"class": "Target"}, categorical=["class"])
    for dataset_id, name, target in ((110, "yeast", "localization_site"), (111, "zoo", "type")):
        frame = read_bundled(f"supplements/{name}").join(read_bundled(name).rename(columns={"class": target}))
        upstream.add_uci_dataset(dataset_id, frame, {frame.columns[0]: "ID", target: "Target"})


def add_cran_sources(upstream):
    """Serve the R objects in the structures of their packages."""

    def get_grid(frame):
        return frame.columns[:-1].to_numpy(float)

    def make_ddalpha_file(name):
        frame = read_bundled(name)
        curves = [{"args": get_grid(frame), "vals": row} for row in frame.iloc[:, :-1].to_numpy(float)]
        return {name: {"dataf": curves, "labels": list(frame["class"])}}

    upstream.add_cran_package("ddalpha", {f"{name}.rda": make_ddalpha_file(name) for name in ("growth", "medflies")})
    phoneme = {
        f"{label}.rda": {label: {"x": get_grid(rows), "y": rows.iloc[:, :-1].to_numpy().T}}
        for label, rows in read_bundled("phoneme").groupby("class")
    }
    upstream.add_cran_package("fds", phoneme)
    tecator = read_bundled("tecator")
    spectra = {"data": tecator.iloc[:, :-1].to_numpy(), "argvals": np.linspace(850, 1050, 100)}
    contents = pd.DataFrame({"Fat": tecator["fat"]}).join(read_bundled("supplements/tecator"))
    upstream.add_cran_package("fda.usc", {"tecator.rda": {"tecator": {"absorp.fdata": spectra, "y": contents}}})
    colon = read_bundled("colon")
    content = {"X": colon.iloc[:, :-1].to_numpy(), "Y": colon["class"].to_numpy()}
    upstream.add_cran_package("plsgenomics", {"Colon.rda": {"Colon": content}})


def test_upstream_names_and_types_work_offline(upstream, tmp_path):
    def prepare_dataset(**keys):
        return prepare_entry(tmp_path, **keys)[0]

    heart = prepare_dataset(uci=45, target="num")
    assert list(heart.features.levels) == HEART_CATEGORICAL
    np.testing.assert_array_equal(heart.y, prepare_dataset(uci=45, target="class").y)
    assert prepare_dataset(uci=45, protocol="thesis").features.levels == {}
    assert len(prepare_dataset(uci=111, target="type").features.columns) == 16
    yeast = prepare_dataset(uci=110, group="Sequence_Name", target="localization_site")
    assert (len(yeast.features.columns), len(np.unique(yeast.groups))) == (8, 1462)
    assert len(prepare_dataset(uci=109, drop=["Malicacid", "od280_od315"]).features.columns) == 11
    bands = {"cuts": [18], "labels": ["low", "high"]}
    tecator = prepare_dataset(cran="fda.usc/tecator", target="Protein", bands=bands)
    assert tecator.features.matrix.shape == (215, 100)
    np.testing.assert_array_equal(tecator.y, read_bundled("supplements/tecator")["Protein"] > 18)
    assert not upstream.request_counts


@pytest.mark.parametrize("name", ["yeast", "zoo", "tecator"])
def test_supplement_changes_neither_checksum_nor_column_indices(name):
    path = load_catalogue()[name].path
    table, original = read_source(path, DatasetSpec(bundled=name)), read_table(path)
    assert compute_checksum(table) == compute_checksum(original)
    assert list(table.columns)[: len(original.columns)] == list(original.columns)


def test_supplement_stays_aligned_when_lines_are_skipped():
    table = read_source(BUNDLED_DIRECTORY / "zoo.csv", DatasetSpec(bundled="zoo", skip_lines=[2, 3]))
    assert (table.columns["animal_name"][0], table.columns["fins"][0]) == ("bass", "1")


@pytest.mark.slow
def test_every_upstream_copy_equals_the_bundled_one(upstream, fetch_dataset, tmp_path):
    add_uci_sources(upstream)
    add_cran_sources(upstream)
    for dataset in (dataset for dataset in load_catalogue().values() if dataset.upstream):
        spec = DatasetSpec(bundled=dataset.name, upstream=True)
        path = fetch_dataset(bundled=dataset.name, upstream=True)
        table, bundled = read_source(path, spec), read_source(dataset.path, spec)
        assert path.is_relative_to(tmp_path)
        assert (list(table.columns), compute_checksum(table)) == (list(bundled.columns), compute_checksum(bundled))
        assert [warning.code for warning in table.warnings] == ["upstream-row-order"] * (
            dataset.name == "breast-cancer"
        )
        assert fetch_dataset(**dict([dataset.source])) == dataset.path  # as with --refresh


def test_refresh_restores_ranges_and_ignores_row_order(upstream, fetch_dataset):
    add_breast_cancer(upstream)
    assert fetch_dataset(uci=14) == BUNDLED_DIRECTORY / "breast-cancer.csv"
    add_breast_cancer(upstream, slice(1, None))
    with raises_error("upstream-changed"):
        fetch_dataset(uci=14)


def test_chess_is_read_from_its_original_file(upstream, fetch_dataset):
    add_uci_sources(upstream)
    fetch_dataset(uci=22)
    assert list(upstream.request_counts) == [CHESS_PATH]


@pytest.mark.parametrize(
    ("modify", "code", "values"),
    [
        (lambda frame: frame.assign(site=1), "upstream-extra-columns", ["site"]),
        (lambda frame: frame.drop(columns="chol"), "upstream-missing-columns", ["chol"]),
        (lambda frame: frame[3:], "upstream-row-count", [300, 303]),
        (lambda frame: frame[::-1], "upstream-row-order", []),
        (lambda frame: frame.assign(age=frame["age"].mask(frame.index == 6, 99)), "upstream-values", [7, "age"]),
        (lambda frame: frame.iloc[[0, *range(302)]], "upstream-values", [2]),
    ],
)
def test_difference_from_the_bundled_copy_is_a_warning(modify, code, values, upstream, fetch_dataset):
    add_heart(upstream, modify(read_bundled("heart-cleveland")))
    (warning,) = read_source(fetch_dataset(uci=45, upstream=True), DatasetSpec(uci=45)).warnings
    assert_diagnostic([warning], code, *values)


def test_upstream_types_are_used_and_reported(upstream, fetch_dataset, tmp_path):
    add_heart(upstream, read_bundled("heart-cleveland"), categorical=[*HEART_CATEGORICAL, "ca"])
    fetch_dataset(uci=45, upstream=True)
    dataset = prepare_entry(tmp_path, uci=45, upstream=True)[0]
    assert "ca" in dataset.features.levels
    assert_diagnostic(dataset.warnings, "upstream-types", "ca")


@pytest.mark.slow
@pytest.mark.system
def test_thesis_study_runs_on_upstream_copies(upstream, tmp_path):
    add_uci_sources(upstream)
    add_cran_sources(upstream)
    wine_path = "/static/public/109/data.csv"
    upstream.responses[wine_path] = upstream.responses[wine_path].replace(b"14.23", b"14.32")
    # Every dataset of the study, with one fast classifier and one size per basis.
    text = DEFAULT_STUDY.read_text(encoding="utf-8")
    text = re.sub(r"(?m)^classifiers: .*", "classifiers: [{name: lda, params: {drop_constant: true}}]", text)
    text = re.sub(r"(?m)^ +(grids:|(knn|mlp|svm|rf): .*)\n", "", text)
    study = StudyDirectory(tmp_path, re.sub(r"(bspline|fpca): \[.*\]", r"\1: [4]", text))
    study.run_study()
    expected = study.load_results().predictions
    assert not upstream.request_counts

    study.run_study("--", "--config", "source=upstream", report=True)
    assert len(list(tmp_path.glob("data/downloads/*.parquet"))) == 11
    assert set(upstream.request_counts.values()) == {1}
    assert expected["dataset"].nunique() == 14
    unchanged = "dataset not in ['breast-cancer', 'wine']"
    actual = study.load_results().predictions
    pd.testing.assert_frame_equal(*(table.query(unchanged).reset_index(drop=True) for table in (actual, expected)))
    report = (tmp_path / "reports/report.html").read_text(encoding="utf-8")
    assert re.search(r"Upstream[^<]*alcohol", report)
    assert re.search(r"Upstream[^<]*another order", report)
