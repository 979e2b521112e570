import numpy as np
import pytest
from study_helpers import StudyDirectory
from synthetic import make_blobs

from foldrank.execution.batching import make_batches
from foldrank.planning.rules import Job, Rule


@pytest.mark.parametrize("seed", range(5))
def test_each_job_is_in_one_batch_and_costly_jobs_are_alone(seed):
    rng = np.random.default_rng(seed)
    costs = {Job(Rule.EVALUATE, str(index)): 10 ** rng.integers(10) for index in range(600)}
    batches = make_batches(costs, 2)
    assert [job for batch in batches for job in batch] == list(costs)
    assert len(batches) < 200
    assert all(len(batch) == 1 or max(map(costs.get, batch)) < 10**9 for batch in batches)


def test_few_jobs_are_not_batched():
    assert len(make_batches({Job(Rule.EVALUATE, str(index)): 1 for index in range(60)}, 2)) == 60


@pytest.mark.slow
def test_batched_run_recomputes_only_missing_entries(tmp_path):
    entries = ", ".join(f"{{name: k{k}, estimator: knn, params: {{k: {k}}}}}" for k in range(1, 18))
    ensemble = "{name: ensemble, members: [k1, k17]}"
    text = f"folds: 2\ndatasets: [{{path: a.csv}}, {{path: b.csv}}]\nclassifiers: [{entries}, {ensemble}]"
    study = StudyDirectory(tmp_path, text, a=make_blobs(90), b=make_blobs(90, seed=1))
    arguments = ("run", "--cores", "1", "--", "--verbose", "evaluate_all")
    assert study.run_command(*arguments).count("localrule evaluate:") == 17 + 2
    before = study.list_job_files()
    (path,) = tmp_path.glob("results/cache/evaluate/a_raw_k2_*")
    path.unlink()
    assert "1 job to run, 35 already done" in study.run_study()
    assert [name for name, _ in study.list_job_files().items() - before.items()] == [path.name]
    assert set(study.load_results().scores["status"]) == {"ok"}
