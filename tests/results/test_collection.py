import numpy as np
import pytest
from diagnostics import raises_error
from report.synthetic_results import (
    make_cell,
    make_evaluated_dataset,
    make_predictions,
    make_splits,
    store_results,
    write_synthetic_results,
)
from sklearn import metrics

from foldrank import load_results
from foldrank.core.result_types import Predictions, ScoreType, Trial
from foldrank.io.score_tables import read_published_scores
from foldrank.metrics import METRICS
from foldrank.report.terminal import summarise_results
from foldrank.resampling.splits import Split, Splits
from foldrank.results.evaluated import build_tuned_cell

RNG = np.random.default_rng(0)
F2 = metrics.make_scorer(metrics.fbeta_score, beta=2)
# Four sites, at which the positive class makes up 10%, 30%, 60% and 80%.
Y = np.concatenate([np.arange(50) < count for count in (5, 15, 30, 40)]).astype(int)
SITES = make_splits(200, 4, "leave-out", list("ABCD"))


def predict_majority():
    fractions = [np.bincount(Y[split.train]) / len(split.train) for split in SITES.outer]
    return [
        Predictions(np.full(50, fraction.argmax()), np.tile(fraction, (50, 1)), ScoreType.PROBABILITY)
        for fraction in fractions
    ]


def predict_with_skill(skill=1.5):
    return [make_predictions(Y[split.test], 2, skill, RNG) for split in SITES.outer]


def collect_results(directory, cells, metric="accuracy", **dataset):
    return load_results(store_results(directory, [make_evaluated_dataset("sites", Y, SITES, cells, **dataset)], metric))


def test_scores_of_different_models_are_never_pooled(tmp_path):
    results = collect_results(
        tmp_path, [make_cell("majority", predict_majority()), make_cell("model", predictions := predict_with_skill())]
    )
    by_site = [
        metrics.roc_auc_score(Y[split.test], item.scores[:, 1])
        for split, item in zip(SITES.outer, predictions, strict=True)
    ]
    assert list(results.folds["auc"]) == pytest.approx([0.5] * 4 + by_site)
    assert list(results.scores["auc"]) == pytest.approx([0.5, np.mean(by_site)])
    assert results.datasets["baseline"].item() == pytest.approx(0.55)  # where `majority` scores 25%


@pytest.mark.parametrize(("metric", "shown"), [("brier", "Brier score"), ("auc", "AUC"), (f"{__name__}.F2", "F2")])
def test_the_metric_drives_the_ranking(tmp_path, metric, shown):
    results = collect_results(
        tmp_path, [make_cell("weak", predict_with_skill(0.2)), make_cell("strong", predict_with_skill(3))], metric
    )
    assert list(results.ranks["classifier"]) == ["strong", "weak"]
    assert list(results.ranks["mean_score"]) == list(results.scores[metric][::-1])
    heading, first, _, chance, *_ = summarise_results(tmp_path).splitlines()[1:]
    assert shown in heading
    assert "mean rank" not in heading
    assert first.split()[:2] == ["strong", f"{results.scores[metric][1]:.3f}"]
    assert chance.split() == ["chance", "level", f"{results.datasets['baseline'].item():.3f}"]


def test_a_classifier_without_the_metric_is_skipped_and_not_last(tmp_path):
    labels_only = [Predictions(item.labels) for item in predict_with_skill()]
    results = collect_results(
        tmp_path, [make_cell("labels", labels_only), make_cell("model", predict_with_skill())], "auc"
    )
    assert list(results.scores["status"]) == ["skipped", "ok"]
    assert "labels was skipped: AUC is undefined" in summarise_results(tmp_path)


def test_the_positive_class_may_be_the_first(tmp_path):
    cells = [make_cell("model", predict_with_skill())]
    second, first = (collect_results(tmp_path, cells, positive=positive).scores for positive in (1, 0))
    assert first["sensitivity"].item() == second["specificity"].item() != second["sensitivity"].item()


def test_a_group_is_right_or_wrong_only_if_it_has_one_class(tmp_path):
    cells = [make_cell("model", [Predictions(Y[split.test]) for split in SITES.outer])]
    assert collect_results(tmp_path, cells, groups=np.arange(200) // 5).scores["group_accuracy"].item() == 1
    assert collect_results(tmp_path, cells, groups=np.arange(200) // 10).scores["group_accuracy"].isna().all()


def test_budgets_times_and_candidates_are_stored(tmp_path):
    default, final = predict_with_skill(0.5), predict_with_skill(2)
    trials = [Trial({"k": 1}, 0.4, True), Trial({"k": 0}, np.nan, error="ValueError: k must be positive")]
    cell = make_cell("model", final, trials=trials, fit_seconds=0.25, predict_seconds=0.01)
    for fold, first in zip(cell.cell.folds, default, strict=True):
        fold.by_budget.update({1: first, 2: fold.predictions})
    results = collect_results(
        tmp_path, [cell, make_cell("default", default)], "log_loss", warnings=["Duplicates share a fold."]
    )
    assert list(results.budgets["score"]) == pytest.approx(list(results.scores["log_loss"][::-1]))
    assert list(results.scores["fit_seconds"].fillna(-1)) == [1, -1]
    assert results.tuning["score"][0] == -0.4
    text = summarise_results(tmp_path)
    assert "- Duplicates share a fold." in text
    assert results.notes[["level", "code", "key"]].to_numpy().tolist() == [["warning", "test-warning", "drop"]]
    assert list(results.datasets["cautions"].item()) == list(results.notes["message"])
    assert "model: 1 candidate failed in tuning. First error: ValueError: k must be positive" in text


def test_each_fold_selects_its_size_by_inner_score():
    small, large = (
        make_cell("model", predict_with_skill(), size, inner_score=score) for size, score in ((4, -0.3), (8, -0.2))
    )
    assert [winner.cell.size for winner in build_tuned_cell([small, large]).selected_records] == [8] * 4


def test_unequal_sites_are_weighted_by_size(tmp_path):
    y, tests = np.arange(204) % 2, np.split(np.arange(204), [120, 200])
    outer = [Split(np.setdiff1d(range(204), test), test, 0, fold, f"site{fold}") for fold, test in enumerate(tests)]
    rng = np.random.default_rng(0)
    folds = [make_predictions(y[test], 2, skill, rng) for test, skill in zip(tests, (0.3, 0.6, 5), strict=True)]
    dataset = make_evaluated_dataset("sites", y, Splits(outer, [], scheme="leave-out"), [make_cell("a", folds)])
    results = load_results(store_results(tmp_path, [dataset]))
    row, y_pred = results.scores.iloc[0], np.concatenate([fold.labels for fold in folds])
    aucs = [metrics.roc_auc_score(y[test], fold.scores[:, 1]) for test, fold in zip(tests, folds, strict=True)]
    assert row["accuracy"] == pytest.approx(metrics.accuracy_score(y, y_pred))
    assert row["mcc"] == pytest.approx(metrics.matthews_corrcoef(y, y_pred))
    assert row["auc"] == pytest.approx(np.average(aucs, weights=[120, 80, 4]))
    estimates = results.binary_metrics.set_index("metric")["score"]
    assert estimates["sensitivity"] == row["sensitivity"] == pytest.approx(metrics.recall_score(y, y_pred))
    roc = results.binary_curves.query("curve == 'roc'").iloc[0]
    assert np.trapezoid(roc["y"], roc["x"]) == pytest.approx(row["auc"], abs=0.003)
    assert "at these sites" in summarise_results(tmp_path)


@pytest.mark.parametrize("metric", ["mcc", f"{__name__}.F2"])
def test_a_site_in_several_folds_has_one_row(tmp_path, metric):
    splits, cells = make_splits(200, 4, "leave-out", list("AABB")), [make_cell("a", predict_with_skill())]
    dataset = make_evaluated_dataset("sites", Y, splits, cells)
    results = load_results(store_results(tmp_path, [dataset], metric))
    assert results.site_scores[["name", "rows"]].to_numpy().tolist() == [["A", 100], ["B", 100]]
    assert results.site_scores.eval("ci_lower < score < ci_upper").all()


def test_accuracy_on_imbalanced_classes_gets_a_note(tmp_path):
    y, splits = (np.arange(200) % 20 == 0).astype(int), make_splits(200, 5)
    cells = [make_cell(name, [Predictions(np.full(40, label))] * 5) for label, name in enumerate(["never", "always"])]
    text = summarise_results(store_results(tmp_path, [make_evaluated_dataset("rare", y, splits, cells)]))
    assert "95% of rare" in text
    assert "never scores highest, but is not clearly above the chance level." in " ".join(text.split())


@pytest.mark.parametrize(
    "files",
    [
        {"wide.csv": "name,X,Y\none,0.99,0.1\ntwo,0.98,failed\nthree,,0.3\nother,0.5,0.5\n"},
        {"percent.csv": "name;X;Y\nONE;99,0;10,0\ntwo;98,0;failed\nthree;-;30,0\n"},
        {
            "long.csv": "model,dataset,time,accuracy\nX,one,5,0.99\nX,two,5,0.98\n"
            "Y,one,5,0.1\nY,two,,failed\nY,three,5,0.3\n"
        },
        {
            "X_accuracy.csv": "Resamples:,0,1\none,1,0.98\ntwo,0.98,0.98\n",
            "Y.csv": "folds:,0\none,0.1\ntwo,failed\nthree,0.3\n",
        },
    ],
)
def test_published_scores_are_ranked_on_the_common_datasets(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    write_synthetic_results(tmp_path, ["one", "two", "three"], ["ours"], published=[tmp_path / name for name in files])
    ranks = load_results(tmp_path).ranks.set_index("classifier")
    assert ranks[["mean_rank", "failures", "datasets"]].T.to_dict("list") == {
        "X (published)": [1, 0, 2],
        "ours": [2, 0, 2],
        "Y (published)": [3, 1, 2],
    }
    assert ranks.loc["X (published)", "mean_score"] == pytest.approx(0.985)
    assert "X (published) was not run on 1" in summarise_results(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", None, ["unreadable-file", "a.csv"]),
        ("a.csv", "name,X\none,0.9\ntwo,0.8\nthree,85\n", ["score-out-of-range", "X", "three"]),
        ("a.csv", "name,X\none,0.9\ntwo,0.8\nthree,0.9 ± 0.1\n", ["invalid-score", "0.9 ± 0.1"]),
        ("a.csv", "dataset,method,balanced_accuracy\none,X,0.9\n", ["ambiguous-score-column", "balanced_accuracy"]),
        ("X_auc.csv", "Resamples:,0,1\none,0.9,0.8\n", ["metric-mismatch", "auc", "accuracy"]),
    ],
)
def test_an_invalid_file_of_published_scores_raises(tmp_path, name, text, expected):
    if text:
        (tmp_path / name).write_text(text)
    with raises_error(*expected):
        read_published_scores([tmp_path / name], METRICS["accuracy"], METRICS)


def test_a_duplicate_published_score_raises(tmp_path):
    (tmp_path / "a.csv").write_text("name,X\none,0.9\n")
    with raises_error("duplicate-score", "X", "one"):
        read_published_scores([tmp_path / "a.csv"] * 2, METRICS["accuracy"], METRICS)
