import gzip
import json

import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from synthetic import make_blobs, make_dataset

from foldrank import StudyError
from foldrank.io.readers import read_table
from foldrank.io.sources import downloading


def test_uci_roles_are_applied_and_labels_are_verbatim(upstream, fetch_dataset):
    frame = make_blobs().assign(kind=["None", "NA"] * 30, name=range(60), remark=1)
    roles = {"name": "ID", "kind": "Target", "remark": "Other"}
    upstream.add_uci_dataset(999, frame[["name", "kind", "fa", "fb", "remark"]], roles)
    upstream.responses["/api/dataset?id=999"] = [b"<not json>", upstream.responses["/api/dataset?id=999"]]
    dataset = make_dataset(fetch_dataset(uci=999))
    assert (dataset.features.columns, dataset.labels) == (["fa", "fb"], ["NA", "None"])
    assert upstream.request_counts["/static/public/999/data.csv"] == 1


@pytest.mark.parametrize("path", ["/api/dataset?id=999", "/static/public/999/data.csv"])
def test_uci_retry_after_is_honoured(path, upstream, fetch_dataset, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_RETRY_AFTER_SECONDS", 0.3)
    upstream.add_uci_dataset(999, make_blobs(), {})
    upstream.responses[path] = [(503, {"Retry-After": 5}, b""), upstream.responses[path]]
    fetch_dataset(uci=999)
    assert np.ptp(upstream.request_times) >= 0.3


def test_second_uci_target_is_not_a_feature(upstream, fetch_dataset):
    upstream.add_uci_dataset(999, make_blobs(), {"fd": "Target", "kind": "Target"})
    path = fetch_dataset(uci=999)
    with pytest.raises(StudyError, match="'fd', 'kind'"):
        make_dataset(path)
    assert make_dataset(path, target="kind").features.columns == ["fa", "fb", "fc"]


@pytest.mark.parametrize(
    ("dataset_id", "code", "value"),
    [(999, "dataset-not-found", "999"), (998, "dataset-not-found", "998"), (997, "download-failed", 404)],
)
def test_permanent_uci_error_is_not_retried(dataset_id, code, value, upstream, fetch_dataset):
    upstream.responses["/api/dataset?id=998"] = json.dumps({"status": 404, "statusText": "Not Found"}).encode()
    upstream.add_uci_dataset(999, make_blobs(), {}, has_file=False)
    with raises_error(code, value):
        fetch_dataset(uci=dataset_id)
    assert upstream.request_counts[f"/api/dataset?id={dataset_id}"] == 1


@pytest.mark.parametrize("body", [b"", b"Error\nUnavailable\n"])
def test_invalid_uci_file_is_not_stored(body, upstream, fetch_dataset, tmp_path):
    upstream.add_uci_dataset(999, make_blobs(), {})
    upstream.responses["/static/public/999/data.csv"] = body
    with raises_error("download-failed", "uci 999"):
        fetch_dataset(uci=999)
    assert list(tmp_path.iterdir()) == []


def test_uci_identifiers_define_groups_and_types_are_applied(upstream, fetch_dataset):
    patients = np.repeat(np.random.default_rng(0).permutation(900)[:20], 3)
    frame = make_blobs().assign(nbr=patients, ward=[1, 2, 7] * 20)
    upstream.add_uci_dataset(999, frame, {"nbr": "ID", "kind": "Target"}, categorical=["ward"])
    path = fetch_dataset(uci=999)
    for dataset in (make_dataset(path), make_dataset(path, group="nbr")):
        assert dataset.fold_groups.tolist() == np.repeat(range(20), 3).tolist()
        assert dataset.features.levels == {"ward": ["1", "2", "7"]}
        assert "nbr" not in dataset.features.columns


def test_uci_with_duplicate_names_and_no_target(upstream, fetch_dataset):
    upstream.add_uci_dataset(999, make_blobs().set_axis(["jitter", "jitter", "fc", "fd", "kind"], axis=1), {})
    dataset = make_dataset(fetch_dataset(uci=999))
    assert dataset.features.columns == ["jitter", "jitter (2)", "fc", "fd"]
    assert any("'kind'" in str(note) for note in dataset.notes)


def make_r_frame(row_count=60):
    return make_blobs(row_count).astype({"kind": "category"})


def test_cran_data_frame(upstream, fetch_dataset):
    upstream.add_cran_package("mine", {"things.rda": {"things": make_r_frame()}})
    dataset = make_dataset(fetch_dataset(cran="mine/things"))
    np.testing.assert_array_equal(dataset.features.matrix, make_blobs().iloc[:, :-1])
    with raises_error("dataset-not-found", "mine", "thongs", "Did you mean 'things'?", key="cran"):
        fetch_dataset(cran="mine/thongs")
    with raises_error("package-not-found", "other", key="cran"):
        fetch_dataset(cran="other/things")


def test_cran_names_with_dots_and_files_with_several_objects(upstream, fetch_dataset):
    first, second = make_r_frame(20), make_r_frame(30)
    files = {
        "Pima.tr.rda": {"Pima.tr": first},
        "Pima.tr2.rda": {"Pima.tr2": second},
        "both.RData": {"a": first, "b": second},
    }
    upstream.add_cran_package("MASS", files)
    assert len(read_table(fetch_dataset(cran="MASS/Pima.tr"))) == 20
    assert [len(read_table(fetch_dataset(cran="MASS/both", object=name))) for name in "ab"] == [20, 30]
    with raises_error("ambiguous-object", "a", "b", key="object"):
        fetch_dataset(cran="MASS/both")


@pytest.mark.parametrize(("name", "separator"), [("d.csv", ";"), ("d.tab", "\t"), ("d.txt.gz", " ")])
def test_cran_text_table(name, separator, upstream, fetch_dataset):
    content = make_blobs().to_csv(sep=separator, index=False).encode()
    upstream.add_cran_package("mine", {name: gzip.compress(content) if name.endswith(".gz") else content})
    dataset = make_dataset(fetch_dataset(cran="mine/d"))
    np.testing.assert_array_equal(dataset.features.matrix, make_blobs().iloc[:, :-1])


def test_archived_cran_package_uses_its_latest_version(upstream, fetch_dataset):
    for version, row_count in (("1.10-1", 30), ("1.9-2", 20)):
        upstream.add_cran_package("old", {"d.rda": {"d": make_r_frame(row_count)}}, version=version, archived=True)
    assert len(read_table(fetch_dataset(cran="old/d"))) == 30


@pytest.mark.parametrize("path", ["/web/packages/mine/DESCRIPTION", "/src/contrib/mine_1.0.tar.gz"])
def test_cran_outage_is_reported_with_its_status(path, upstream, fetch_dataset):
    upstream.add_cran_package("mine", {"d.rda": {"d": make_r_frame()}})
    response, upstream.responses[path] = upstream.responses[path], 503
    with raises_error("download-failed", 503):
        fetch_dataset(cran="mine/d")
    assert upstream.request_counts.pop(path) == downloading.MAX_ATTEMPTS
    upstream.responses[path] = [b"junk", response]
    assert len(read_table(fetch_dataset(cran="mine/d"))) == 60


@pytest.mark.parametrize(
    ("dataset_id", "row_count", "column_count", "targets"),
    [
        (2, 11, 39, ["class"]),
        (3, 3196, 37, ["class"]),
        (61, 150, 5, ["class"]),
        (62, 101, 18, ["type"]),
        (292, 85, 15, ["Y"]),
        (1119, 10, 16, ["class"]),
        (40945, 1309, 14, ["survived"]),
        (40966, 7, 82, ["class"]),
        (42074, 10, 10, []),
    ],
)
def test_recorded_openml_responses(dataset_id, row_count, column_count, targets, upstream, fetch_dataset):
    upstream.add_openml_dataset(dataset_id)
    table = read_table(fetch_dataset(openml=dataset_id))
    assert (len(table), len(table.columns), table.metadata.targets) == (row_count, column_count, targets)


def test_openml_roles(upstream, fetch_dataset):
    upstream.add_openml_dataset(62)
    zoo = make_dataset(fetch_dataset(openml=62))
    assert (len(zoo.features.columns), zoo.features.levels["hair"]) == (16, ["false", "true"])
    upstream.add_openml_dataset(1119)
    assert "ID" not in make_dataset(fetch_dataset(openml=1119)).features.columns
    upstream.add_openml_dataset(40589)
    with pytest.raises(StudyError, match="'amazed.suprised', 'happy.pleased'"):
        make_dataset(fetch_dataset(openml=40589))


def test_openml_status_and_problems_become_warnings(upstream, fetch_dataset):
    upstream.add_openml_dataset(62)
    assert read_table(fetch_dataset(openml=62)).warnings == []
    upstream.add_openml_dataset(61, status="deactivated", warning="Rows are duplicated", error="Invalid header")
    warnings = make_dataset(fetch_dataset(openml=61)).warnings
    assert_diagnostic(warnings, "openml-inactive", "deactivated")
    assert_diagnostic(warnings, "openml-warning", "Rows are duplicated")
    assert_diagnostic(warnings, "openml-warning", "Invalid header")


def test_openml_rejection_is_quoted(upstream, fetch_dataset):
    upstream.responses["/api/v1/json/data/7"] = 412, {}, b"Unknown dataset"
    with raises_error("dataset-not-found", "7", "Unknown dataset", key="openml"):
        fetch_dataset(openml=7)


def test_titanic_leaks_are_left_out(upstream, fetch_dataset):
    upstream.add_openml_dataset(40945)
    path = fetch_dataset(openml=40945)
    assert "boat" not in make_dataset(path).features.columns
    dataset = make_dataset(path, drop=["boat", "home.dest"])
    assert dataset.features.columns == ["pclass", "sex", "age", "sibsp", "parch", "fare", "embarked"]
    assert pd.Series(dataset.fold_groups).groupby(read_table(path).columns["ticket"]).nunique().max() == 1
    assert np.bincount(dataset.fold_groups).max() < 30


def test_corrupt_openml_file_is_downloaded_again(upstream, fetch_dataset):
    arff = upstream.add_openml_dataset(61)
    upstream.responses["/file"] = [arff[:-40], arff]
    assert len(read_table(fetch_dataset(openml=61))) == 150
