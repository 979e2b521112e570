"""Suites, from a loopback server or a local copy. The tables are synthetic, under the names of the real ones."""

import io
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from diagnostics import assert_diagnostic, raises_error
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import foldrank
from foldrank.config.loading import Study, parse_study
from foldrank.datasets.loading import load_table
from foldrank.execution.local import complete_run, open_run
from foldrank.io.sources.locations import get_local_path, list_input_files
from foldrank.io.sources.suites import fetch_suite, find_exclusion_reason
from foldrank.planning.preparation import prepare_dataset

Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 3)) + Y[:, None]
ORDERS = [np.random.default_rng(seed).permutation(40) for seed in range(5)]


def format_table(features):
    frame = pd.DataFrame(features, range(1, 41), ["f1", "f2", "f3"]).assign(clase=Y)
    return frame.to_csv(sep="\t").encode()


def format_splits(orders, train_size):
    return "".join(
        " ".join(map(str, part)) + " \n" for order in orders for part in np.split(order, [train_size])
    ).encode()


FILES = {
    "data/iris/iris_R.dat": format_table(X),
    "data/iris/conxuntos_kfold.dat": format_splits(ORDERS[:4], 30),
    "data/iris/conxuntos.dat": format_splits(ORDERS[4:], 20),
    "data/iris/iris.arff": b"unused",
    "data/monks-1/monks-1_train_R.dat": format_table(X),
    "data/monks-1/monks-1_test_R.dat": format_table(100 * X + 7),
    "data/monks-1/conxuntos.dat": format_splits(ORDERS[4:], 20),
}


def make_archive(files, archive_format="tar.gz"):
    buffer = io.BytesIO()
    if archive_format == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
            member.size = len(content) * member.isfile()
            archive.addfile(member, io.BytesIO(content) if member.isfile() else None)
    return buffer.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def make_study(directory, settings=None, **suite):
    study = Study(directory)
    parse_study({"suite": {"name": "uci121", **suite}, **(settings or {})}, study)
    study.raise_errors()
    return study


def prepare_member(study, name):
    spec = study.datasets[name]
    return prepare_dataset(*load_table(list_input_files(spec, study.directory), spec), study.settings)[:2]


@pytest.mark.parametrize(("name", "dataset_count"), [("uci121", 121), ("ucr", 112), ("uea", 26)])
def test_a_suite_supplies_its_datasets_metric_and_scores(name, dataset_count, tmp_path):
    study = make_study(tmp_path, name=name, path="copy")
    assert (len(study.datasets), study.settings.metric) == (dataset_count, "accuracy")
    methods = pd.read_csv(*study.get_published_paths(), index_col=0).columns
    assert {*study.suite.counterparts.values()} <= {*methods}
    assert make_study(tmp_path, {"metric": "auc"}, name=name, path="copy").get_published_paths() == []


@pytest.mark.parametrize(
    ("suite", "settings", "code", "key"),
    [
        ({"name": "uci"}, {}, "unknown-suite", "suite"),
        ({"name": "mine.toml"}, {}, "invalid-suite", "suite"),
        ({"datasets": ["irys"]}, {}, "unknown-entry", "suite.datasets"),
        ({"max_row": 5}, {}, "unknown-key", "suite.max_row"),
        ({"max_rows": 0}, {}, "invalid-value", "suite.max_rows"),
        ({}, {"datasets": [{"bundled": "wine"}]}, "conflicting-keys", "suite"),
    ],
)
def test_an_invalid_suite_is_reported_once(suite, settings, code, key, tmp_path):
    with raises_error(code, key=key) as caught:
        make_study(tmp_path, settings, path="copy", **suite)
    assert len(caught.value.diagnostics) == 1


@pytest.mark.parametrize("archive_format", ["tar.gz", "zip"])
def test_a_download_reports_progress_and_unpacks_only_the_layouts_files(archive_format, upstream, tmp_path):
    others = {"../../wine/wine_R.dat": b"1", "../.._R.dat": b"2"}
    links = {"zoo/zoo_R.dat": "../data/iris/iris_R.dat"} if archive_format == "tar.gz" else {}
    upstream.responses["/data"], messages = make_archive(FILES | others | links, archive_format), []
    spec = make_study(tmp_path / "study", url=f"{upstream.url}/data").datasets["iris"]
    fetch_suite(spec.suite, tmp_path / "study", messages.append)
    index = get_local_path(spec, tmp_path / "study")
    expected = {name.removeprefix("data/") for name in FILES if name.endswith(".dat")} | {"wine/wine_R.dat", index.name}
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {index.parent / name for name in expected}
    assert "100%" in messages[-2]


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (404, "download-failed"),
        (b"<!DOCTYPE html>Moved", "web-page"),
        (b"a,b\n1,2\n", "invalid-archive"),
        (make_archive(FILES)[:2000], "invalid-archive"),
        (make_archive({"iris.csv": b"1"}), "invalid-archive"),
    ],
    ids=["moved", "web page", "not an archive", "truncated", "other layout"],
)
def test_a_moved_or_changed_archive_names_path_and_leaves_no_files(response, code, upstream, tmp_path):
    upstream.responses["/data"] = response
    with raises_error(code, key="path"):
        fetch_suite(make_study(tmp_path, url=f"{upstream.url}/data").datasets["iris"].suite, tmp_path, print)
    assert not [*(tmp_path / "data/downloads").iterdir()]


def test_published_splits_are_used_and_only_the_extra_run_tunes_on_test_rows(tmp_path):
    write_files(tmp_path / "copy", FILES)
    study = make_study(tmp_path, path="copy", replication=True)
    (dataset, nested), (_, published) = prepare_member(study, "iris"), prepare_member(study, "iris-published")
    np.testing.assert_allclose(dataset.features.matrix, X)
    for splits in (nested, published):
        assert [split.test.tolist() for split in splits.outer] == [sorted(order[30:]) for order in ORDERS[:4]]
    for outer, inner in zip(nested.outer, nested.inner, strict=True):
        assert all({*split.train, *split.test} == {*outer.train} for split in inner)
    assert [split.train.tolist() for (split,) in published.inner] == [sorted(ORDERS[4][:20])]


def test_training_and_test_files_are_standardised_separately(tmp_path):
    write_files(tmp_path / "copy", FILES)
    dataset, splits = prepare_member(make_study(tmp_path, path="copy"), "monks-1")
    assert_diagnostic(dataset.warnings, "standardised-files")
    np.testing.assert_allclose(dataset.features.matrix, np.tile((X - X.mean(0)) / X.std(0, ddof=1), (2, 1)))
    assert (splits.outer[0].test.tolist(), dataset.y.tolist()) == ([*range(40, 80)], [*Y, *Y])


def test_splits_that_do_not_match_the_table_are_rejected(tmp_path):
    write_files(tmp_path / "copy", FILES | {"data/iris/conxuntos_kfold.dat": format_splits([ORDERS[0] + 1], 30)})
    with raises_error("invalid-splits", 39):
        prepare_member(make_study(tmp_path, path="copy"), "iris")


@pytest.mark.parametrize(("max_rows", "expected"), [(39, []), (40, ["iris"]), (80, ["iris", "monks-1"])])
def test_max_rows_counts_training_and_test_rows(max_rows, expected, tmp_path):
    write_files(tmp_path / "copy", FILES)
    specs = make_study(tmp_path, path="copy/data", max_rows=max_rows).datasets.values()
    assert [
        spec.name for spec in specs if not find_exclusion_reason(spec, list_input_files(spec, tmp_path))
    ] == expected


def test_an_absent_dataset_is_an_error_if_it_was_named(tmp_path):
    with raises_error("file-not-found", key="path"):
        find_exclusion_reason(make_study(tmp_path, path="copy", datasets="wine").datasets["wine"], [])


def test_further_keys_apply_to_each_dataset(tmp_path):
    text = pd.DataFrame(np.tile(X, 3), Y).to_csv(sep="\t", header=False).encode()
    write_files(tmp_path, {f"UCR/Ham/Ham_{part}.tsv": text for part in ("TRAIN", "TEST")})
    dataset, splits = prepare_member(make_study(tmp_path, name="ucr", path="UCR", resamples=3), "Ham")
    assert (len(dataset.features.grid), len(splits.outer)) == (9, 3)


@pytest.mark.slow
def test_a_suite_runs_from_one_download_to_its_report(upstream, tmp_path):
    upstream.responses["/data"] = [404, make_archive(FILES)]

    def run_study():
        settings = {"classifiers": ["lda", "knn"]}
        study = make_study(tmp_path, settings, url=f"{upstream.url}/data", max_rows=50, replication=True)
        with open_run(study, tmp_path, 1) as run:
            complete_run(run, 1, report=True)
        return sorted(tmp_path.glob("results/cache/*/*.zip"))

    with pytest.raises(foldrank.StudyError) as caught:
        run_study()
    assert [assert_diagnostic(caught.value.diagnostics, "download-failed", key="suite.path")] == [
        *caught.value.diagnostics
    ]
    assert (run_study(), upstream.request_counts["/data"]) == (run_study(), 2)
    results = foldrank.load_results(tmp_path / "results")
    expected = [LinearDiscriminantAnalysis().fit(X[o[:30]], Y[o[:30]]).score(X[o[30:]], Y[o[30:]]) for o in ORDERS[:4]]
    standings = results.standings.set_index("classifier")
    assert (len(standings), standings.at["lda", "mean_score"]) == (181, pytest.approx(np.mean(expected)))
    assert (len(results.provenance["left_out"]), len(results.ranks)) == (120, 2)
    assert results.replication["run"].tolist() == ["iris-published"] * 2
    assert pd.read_csv(tmp_path / "reports/tables/standings.csv").shape[0] == 181
