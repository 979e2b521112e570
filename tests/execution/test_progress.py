import pytest

from foldrank.execution.progress import Workload, fit_time_model


@pytest.mark.parametrize("exponent", [0, 1, 1.8])
def test_prediction_for_a_dataset_ten_times_larger_is_within_a_factor_of_two(exponent):
    observations = [(Workload("a", 50, size), 50 * 1e-3 * size**exponent) for size in (100, 300, 1000, 3000, 10_000)]
    predict_seconds = fit_time_model([*observations, (Workload("b", 1, 100), 1e6)])
    assert 0.5 < predict_seconds(Workload("a", 200, 100_000)) / (200 * 1e-3 * 100_000**exponent) < 2


def test_classifier_that_has_not_started_gets_the_median():
    predict_seconds = fit_time_model((Workload(f"c{seconds}", 10, 100), seconds) for seconds in (1, 2, 900))
    assert predict_seconds(Workload("d", 30, 100)) == pytest.approx(6)


def test_start_up_time_is_not_scaled_by_the_workload():
    predict_seconds = fit_time_model([(Workload("a", 100, 100), 8 + 2)], {"a": 8})
    assert predict_seconds(Workload("a", 1, 100)) == pytest.approx(8 + 0.02)
