import pytest

from foldrank.report.sections.tuning import CandidateSummary, find_edge_selections


@pytest.mark.parametrize(("chosen", "expected"), [((0, 1, 9), ["k = 9"]), ((4, 2, 4), []), ((1, 9, 0), [])])
def test_an_edge_is_flagged_when_most_folds_choose_it(chosen, expected):
    candidates = [
        CandidateSummary({"k": k, "metric": "l1"}, k / 10, times) for k, times in zip((1, 5, 9), chosen, strict=True)
    ]
    assert find_edge_selections(candidates) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [((1, 5, 9), []), ((0.0, 0.5, 0.9), []), ((3, 5, 9), ["k = 3"]), ((1.0, 2.5, 9.0), ["k = 1"])],
)
def test_a_natural_lower_bound_is_not_flagged(values, expected):
    candidates = [CandidateSummary({"k": value}, -value, int(value == values[0])) for value in values]
    assert find_edge_selections(candidates) == expected


def test_a_plateau_is_not_flagged():
    assert find_edge_selections([CandidateSummary({"k": k}, 0.9, int(k == 1)) for k in (1, 5, 9)]) == []
