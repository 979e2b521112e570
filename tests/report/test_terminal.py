from report.synthetic_results import write_synthetic_results

from foldrank.report.terminal import summarise_results


def test_the_ranking_comes_first_and_failures_are_summarised_by_classifier(tmp_path):
    datasets = [f"set{index}" for index in range(8)]
    statuses = {(name, "qda"): "failed" for name in datasets[1:]} | {("set0", "svm"): "timeout"}
    write_synthetic_results(
        tmp_path, datasets, ["lda", "qda", "svm"], labels=("x", "y", "z"), status=lambda *key: statuses.get(key, "ok")
    )
    details = {key: f"model.py:3; log: {key[0]}.log" for key in statuses if key[1] == "qda"}
    ranking, failures = summarise_results(tmp_path, details).split("\n\n")
    assert ranking.startswith("Ranking over 8 datasets")
    assert failures.splitlines() == [
        "8 of 24 evaluations failed:",
        "  svm timed out on set0: svm raised",
        "  qda failed on set1, set2, set3 and 4 others. On set1: qda raised",
        "    model.py:3; log: set1.log",
    ]
