import numpy as np
import pandas as pd

from foldrank.metrics.formatting import ACCURACY_SCALE
from foldrank.report.conclusion import BAYESIAN_NOTE, build_conclusion, describe_cpu_time
from foldrank.report.formatting import format_p_clause
from foldrank.report.style import make_styles
from foldrank.results.ranking_statistics import compute_ranking


def build_noisy_conclusion(means, datasets, **extras):
    noise = np.random.default_rng(0).normal(0, 0.002, (datasets, len(means)))
    scores = pd.DataFrame(noise + list(means.values()), columns=list(means))
    return build_conclusion(compute_ranking(scores, ACCURACY_SCALE, **extras))


def test_a_clear_winner_is_named_as_one():
    result = build_noisy_conclusion({"a": 0.7, "b": 0.9, "c": 0.8, "d": 0.6}, 15)
    assert result.summary == "Only b could be the best; c, a and d are ruled out. b ranks first."
    assert "b is significantly better than c, a and d" in result.details["Statistical evidence"]


def test_the_same_lead_on_two_datasets_claims_nothing():
    result = build_noisy_conclusion({"a": 0.7, "b": 0.9, "c": 0.8}, 2)
    assert result.summary.startswith("Any of the 3 classifiers could be the best.")
    assert "significantly" not in str(result)


def test_a_close_second_is_practically_equivalent():
    certainty = build_noisy_conclusion({"a": 0.9, "b": 0.8995, "c": 0.5}, 15).details["Statistical evidence"]
    assert "is significantly better than c" in certainty
    assert "is within 1.0 points of it" in certainty
    assert BAYESIAN_NOTE in certainty


def test_a_tie_names_both_classifiers():
    scores = pd.DataFrame({"a": [0.9, 0.8], "b": [0.8, 0.9]})
    assert build_conclusion(compute_ranking(scores, ACCURACY_SCALE)).summary.endswith("a and b share first place.")


def test_a_best_score_at_chance_level_is_flagged():
    assert "not clearly above the chance level" in str(build_noisy_conclusion({"a": 0.7, "b": 0.6}, 12, baseline=0.7))
    assert "not clearly" not in str(build_noisy_conclusion({"a": 0.7, "b": 0.6}, 12, baseline=0.5))


def test_cpu_time_names_the_best_of_the_fast_classifiers():
    # By rank, `steady` comes before `quick`, which is nevertheless quicker and more accurate on average.
    scores = pd.DataFrame({"slow": [0.9] * 3, "steady": [0.81, 0.81, 0.6], "quick": [0.8] * 3, "poor": [0.5] * 3})
    seconds = pd.Series({"slow": 100, "steady": 8, "quick": 5, "poor": 1})
    text = describe_cpu_time(compute_ranking(scores, ACCURACY_SCALE, timings=seconds.to_frame("seconds")))
    assert "10× faster is quick (5 s, accuracy 80.0% versus 90.0%)" in text


def test_the_control_uses_mean_ranks_when_datasets_are_too_few():
    scores = pd.DataFrame(np.random.default_rng(0).normal(np.arange(7), 0.1, (8, 7)), columns=list("abcdefg"))
    details = build_conclusion(compute_ranking(scores, ACCURACY_SCALE, control="g")).details
    assert "Nemenyi" in details["Statistical evidence"]
    assert details["Against the control"].startswith("By the test of mean ranks")


def test_rounding_never_makes_a_p_value_significant():
    assert [format_p_clause(p) for p in (0.0502, 0.0498, 1e-9)] == ["p > 0.05", "p = 0.050", "p < 0.001"]


def test_fifty_classifiers_have_distinct_styles():
    styles = make_styles(map(str, range(50))).values()
    assert len({(style.colour, style.marker) for style in styles}) == 50
