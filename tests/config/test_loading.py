import pytest
from diagnostics import assert_diagnostic, raises_error
from study_helpers import StudyDirectory
from synthetic import make_blobs

from foldrank.config import limits
from foldrank.config.loading import load_study

NESTED_ALIASES = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(20)
)
NESTED_MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(30))


def load_text(text, directory, **overrides):
    (directory / "study.yaml").write_text(text, encoding="utf-8")
    return load_study(directory / "study.yaml", directory, overrides)


def test_file_is_parsed_as_yaml_1_2(tmp_path):
    text = "seed: 010\ndatasets: [{path: a.csv, target: no, curves: }]\nclassifiers: [{name: svm, grid: {C: [1e-3]}}]"
    study = load_text(text, tmp_path)
    assert (study.settings.seed, study.datasets["a"].target, study.datasets["a"].name) == (10, "no", "a")
    assert study.datasets["a"].curves is not None
    assert study.classifiers["svm"].grid == {"C": [0.001]}


@pytest.mark.parametrize(
    ("text", "code", "values"),
    [
        ("seed: 1\nseed: 2", "invalid-yaml", [2]),
        ("datasets: [", "invalid-yaml", []),
        ("", "invalid-study", []),
        (NESTED_ALIASES, "study-too-large", [limits.MAX_STUDY_VALUES]),
        (NESTED_MERGES, "study-too-large", [limits.MAX_STUDY_VALUES]),
    ],
    ids=["duplicate key", "syntax", "empty", "aliases", "merges"],
)
def test_invalid_file_is_rejected(text, code, values, tmp_path):
    with raises_error(code, "study.yaml", *values):
        load_text(text, tmp_path)


@pytest.mark.parametrize(
    ("text", "code", "key", "fragment"),
    [
        ("datasets: {wine: {uci: 109}}", "invalid-value", "datasets", "list"),
        ("datasets: [{uci: 1, path: a.csv}]", "invalid-value", "datasets[0]", "path, url, uci"),
        ("datasets: [{uci: 1}, {uci: 1}]", "duplicate-name", "datasets[1]", "'uci-1'"),
        ("datasets: [{uci: 1}]\nfolds: 1000000", "invalid-value", "folds", "2 to 10,000"),
        ("datasets: [{uci: 1}]\ntuning: {split: 3}", "unknown-key", "tuning.split", "'splits'"),
        ("datasets: [{uci: 1, group: g, protocol: thesis}]", "invalid-value", "datasets[0]", "protocol: nested"),
        ("datasets: [{uci: 1, group: {a: 1}}]", "invalid-value", "datasets[0].group", "{'a': 1}"),
        ("datasets: [{uci: 1, group: [a, [b]]}]", "invalid-value", "datasets[0].group[1]", "['b']"),
        ("datasets: [{uci: 1, group: []}]", "invalid-value", "datasets[0].group", "[]"),
        ("datasets: [{uci: 1, header: -1}]", "invalid-value", "datasets[0].header", "-1"),
        ("datasets: [{uci: 1, optional: [1]}]", "invalid-value", "datasets[0].optional", "[1]"),
        ("datasets: [{uci: 1, threshold: 4}]", "invalid-value", "datasets[0].threshold", "4"),
        ("datasets: [{uci: 1, bands: {cuts: 1}}]", "missing-key", "datasets[0].bands.labels", ""),
        ("datasets: [{uci: 1}]\nsample_weight: w", "row-weights", "sample_weight", "`drop`"),
        ("datasets: [{uci: 1, weights: w}]", "row-weights", "datasets[0].weights", "`drop`"),
        ("datasets: [{uci: 1}]\nsource: remote", "invalid-value", "source", "'upstream'"),
        ("datasets:\n  - {uci: 1}\n  - {each: none/*}", "no-matching-files", "datasets[1].each", "'none/*'"),
    ],
)
def test_invalid_key_gives_one_located_error(text, code, key, fragment, tmp_path):
    (error,) = load_text(text, tmp_path).errors
    assert (error.code, error.key, error.line) == (code, key, text.count("\n") + 1)
    assert fragment in error.message
    assert not any(term in error.message for term in ("constrained", "Input should", "validation"))


@pytest.mark.parametrize(("group", "expected"), [("null", []), ("a", ["a"]), ("0", [0]), ("[a, 2]", ["a", 2])])
def test_group_is_one_column_or_a_list(group, expected, tmp_path):
    assert load_text(f"datasets: [{{uci: 1, group: {group}}}]", tmp_path).datasets["uci-1"].group_columns == expected


def test_depends_on_is_a_list_of_patterns(tmp_path):
    study = load_text("datasets: [{uci: 1}]\nclassifiers: [lda, {name: knn, depends_on: conf/*}]", tmp_path)
    assert [spec.depends_on for spec in study.classifiers.values()] == [[], ["conf/*"]]


def test_source_sets_the_default_of_each_dataset(tmp_path):
    text = "datasets: [{uci: 1}, {uci: 2, upstream: false}, {uci: 3, upstream: true}]"
    for overrides, expected in (({}, [False, False, True]), ({"source": "upstream"}, [True, False, True])):
        assert [spec.upstream for spec in load_text(text, tmp_path, **overrides).datasets.values()] == expected


def test_each_creates_a_dataset_per_file(tmp_path):
    StudyDirectory(tmp_path / "many", one=make_blobs(), two=make_blobs())
    study = load_text("datasets: [{each: many/*.csv, target: kind}]", tmp_path)
    assert {name: spec.path for name, spec in study.datasets.items()} == {"one": "many/one.csv", "two": "many/two.csv"}


def test_overrides_are_recorded_and_their_errors_have_no_line(tmp_path):
    study = load_text("datasets: [{uci: 1}]", tmp_path, seed=7, datasets=[{"uci": 1}, {"ucl": 2}])
    assert study.settings.seed == 7
    assert '"seed": 7' in study.text
    assert_diagnostic(study.errors, "unknown-key", "ucl", key="datasets[1].ucl", line=None)
