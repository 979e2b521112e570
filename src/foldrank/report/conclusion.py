"""The conclusion of a ranking in sentences that claim no more than its tests support."""

from collections.abc import Iterator

import pandas as pd

from foldrank.core.text import format_count
from foldrank.report.blocks import Conclusion
from foldrank.report.formatting import format_duration, format_p_clause, join_names, select_plural
from foldrank.results.ranking import Ranking, get_outcomes
from foldrank.results.schema import INTERVAL_COLUMNS, WITHIN_SITES_COLUMNS

BAYESIAN_NOTE = "A statistically significant difference can still be negligible in practice."
_OUTCOME_TEXTS = {
    1: "is significantly better than",
    -1: "is significantly worse than",
    0: "does not differ significantly from",
}


def build_conclusion(ranking: Ranking) -> Conclusion:
    """Describe which classifiers of `ranking` could be the best, the leader, the tests and the control."""
    if not ranking.has_scores:
        return Conclusion(summarise_ranking(ranking), {})
    details = {
        "Best classifier": _describe_best(ranking),
        "Statistical evidence": _describe_significance(ranking),
        "Against the control": _describe_control(ranking),
    }
    texts = {topic: " ".join(sentences) for topic, sentences in details.items()}
    return Conclusion(summarise_ranking(ranking), {topic: text for topic, text in texts.items() if text})


def summarise_ranking(ranking: Ranking) -> str:
    """Say which classifiers could be the best, and which one leads."""
    if ranking.scores.empty:
        return "There is no overall ranking: see each dataset below."
    if not ranking.has_scores:
        return "Every classifier failed, so there is no ranking."
    mean_ranks, best = ranking.ranks["mean_rank"], ranking.best_classifier
    if ranking.scores.notna().any().sum() == 1:
        return f"{best} is the only classifier that can be ranked, so there is nothing to compare."
    verb = "scores best" if ranking.scale.lower_is_better else "scores highest"
    lead = f"{best} {verb if ranking.is_single_dataset and ranking.baseline is not None else 'ranks first'}"
    if len(tied := mean_ranks.index[mean_ranks == mean_ranks.iloc[0]]) > 1:
        lead = f"{join_names(tied, 4)} share first place"
    if ranking.best_at_chance_level:
        lead += f", but {select_plural(len(tied), 'is', 'are')} not clearly above the chance level"
    elif not ranking.test and len(tied) == 1:
        lead += ", but its lead cannot be tested"
    return f"{_describe_best_subset(ranking)} {lead}." if ranking.test else f"{lead}."


def _describe_best_subset(ranking: Ranking) -> str:
    is_retained = ranking.ranks.loc[ranking.ranks["failures"] < ranking.ranks["datasets"], "could_be_best"]
    retained, ruled_out = is_retained.index[is_retained], is_retained.index[~is_retained]
    if ruled_out.empty:
        subject = "Either classifier" if len(retained) == 2 else f"Any of the {len(retained)} classifiers"
        return f"{subject} could be the best."
    subject = f"Only {retained[0]}" if len(retained) == 1 else join_names(retained, conjunction="or")
    others = join_names(ruled_out) if len(ruled_out) <= 3 else f"the other {len(ruled_out)}"
    return f"{subject} could be the best; {others} {select_plural(len(ruled_out), 'is', 'are')} ruled out."


def describe_bias_correction(ranking: Ranking) -> list[str]:
    """Return a sentence with the best score adjusted for selection bias, if `ranking` has one."""
    if ranking.corrected_best_score is None:
        return []
    names, score = ranking.tested_classifiers, ranking.scale.format_score(ranking.corrected_best_score)
    owner = "its" if names[0] == ranking.best_classifier else f"{names[0]}'s"
    return [f"Adjusted for selecting the best of {len(names)}, {owner} {ranking.scale.name} is {score}."]


def format_interval(ranking: Ranking, classifier: str, *, within_sites: bool = False) -> str:
    """Format the confidence interval of `classifier`, or return an empty string if it has none."""
    bounds = ranking.ranks.loc[classifier, WITHIN_SITES_COLUMNS if within_sites else INTERVAL_COLUMNS]
    return " to ".join(map(ranking.scale.format_score, bounds.dropna()))


def describe_cpu_time(ranking: Ranking) -> str:
    """Describe the best classifier's CPU time, and the best score among the much faster ones."""
    best, scale = ranking.best_classifier, ranking.scale
    means, seconds = ranking.ranks["mean_score"], ranking.ranks["seconds"]
    if pd.isna(seconds[best]):
        return ""
    datasets = "" if ranking.is_single_dataset else f" on the {len(ranking.scores)} ranked datasets"
    text = f"{best} took {format_duration(seconds[best])} of CPU time{datasets}, tuning included."
    others = (scale.sign * means).dropna().drop(best, errors="ignore").sort_values(ascending=False)
    for factor in (10, 2):
        if name := next((name for name in others.index if seconds[name] * factor <= seconds[best]), None):
            score = f"{scale.name} {scale.format_score(means[name])}"
            score += f" versus {scale.format_score(means[best])}" if pd.notna(means[best]) else ""
            duration = format_duration(seconds[name])
            return f"{text} The best classifier that is at least {factor}× faster is {name} ({duration}, {score})."
    return f"{text} No other classifier is 2× faster." if len(others) else text


def format_ordinal(number: float) -> str:
    """Format `number` as in "1st" or "112th"."""
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(int(number % 10), "th")
    return f"{number:.0f}{suffix}"


def format_position_interval(row: pd.Series) -> str:
    """Format the confidence interval of the position in a `row` of `standings`, or return an empty string."""
    bounds = row["position_lower"], row["position_upper"]
    return "" if pd.isna(bounds[0]) else " to ".join(map(format_ordinal, bounds))


def describe_standing(standings: pd.DataFrame, row: pd.Series) -> str:
    """State the position of the classifier in `row` among the published methods of `standings`."""
    interval = f" (95% CI {bounds})" if (bounds := format_position_interval(row)) else ""
    position = f"{format_ordinal(row['position'])} of {standings['published'].sum() + 1}"
    return f"{row['classifier']} ranks {position}{interval}."


def _describe_best(ranking: Ranking) -> Iterator[str]:
    best, scale = ranking.best_classifier, ranking.scale
    row, (dataset_count, classifier_count) = ranking.ranks.loc[best], ranking.scores.shape
    score = scale.format_score(row["mean_score"])
    if ranking.is_single_dataset:
        bounds = format_interval(ranking, best)
        if noun := ranking.site_noun:
            bounds += f" at a new {noun}, and {format_interval(ranking, best, within_sites=True)} at these {noun}s"
        yield f"{best}, with {scale.name} {score}" + (f" (95% CI {bounds})." if bounds else ".")
        yield from describe_bias_correction(ranking)
    elif classifier_count > 1:
        yield f"{best}, with a mean rank of {row['mean_rank']:.2f} out of {classifier_count}."
        yield f"It is best or joint best on {row['wins']} of {dataset_count} datasets."
    else:
        yield f"{best}, on {dataset_count} datasets."
    if row["failures"]:
        yield f"It failed on {format_count(row['failures'], 'dataset')}."
        return
    if not ranking.is_single_dataset:
        yield f"Its mean {scale.name} is {score}."
    if ranking.baseline is not None:
        yield f"The chance level is {scale.format_score(ranking.baseline)}."


def _describe_significance(ranking: Ranking) -> Iterator[str]:
    best, level = ranking.best_classifier, 1 - ranking.alpha
    if (pairs := ranking.get_pairs(best)).empty:
        if ranking.untestable_reason:
            yield f"No confidence intervals or significance tests: {ranking.untestable_reason}."
        elif len(ranking.ranks) > 1:
            yield "Significance tests need several datasets, or the predictions on one."
        return
    tests, differ = "Wilcoxon tests" if ranking.friedman else "tests", not ranking.has_no_overall_difference
    yield f"“Could be best” is a {level:.0%} confidence set, based on one-sided {tests}."
    if ranking.friedman and len(pairs) > 1:
        result = "that the classifiers differ" if differ else "no difference among the classifiers"
        yield f"Friedman's test finds {result} ({format_p_clause(ranking.friedman['p'])})."
    if differ:
        yield f"In stricter two-sided comparisons by {ranking.test_label}, {best} {_describe_outcomes(pairs)}."
    equivalent = ranking.posteriors.index[ranking.posteriors["reference_equivalent"] >= level]
    if len(equivalent) and ranking.reference == best and ranking.posterior_reliable and ranking.margin:
        subject = f"{join_names(equivalent, 4)} {select_plural(len(equivalent), 'is', 'are each')}"
        margin = ranking.scale.format_difference(ranking.margin)
        yield f"With {level:.0%} probability or more, {subject} within {margin} of it. {BAYESIAN_NOTE}"
    if len(failed := ranking.ranks.index[ranking.ranks["failures"] > 0]):
        consequence = "" if ranking.is_single_dataset else " on some datasets; failures rank last"
        yield f"{join_names(failed, 4)} failed{consequence}."


def _describe_outcomes(pairs: pd.DataFrame) -> str:
    outcomes, clauses = get_outcomes(pairs), []
    for outcome, text in _OUTCOME_TEXTS.items():
        if names := [name for name in outcomes if outcomes[name] == outcome]:
            clauses.append(f"{text} {join_names(names, conjunction='and' if outcome else 'or')}")
    return "; it ".join(clauses)


def _describe_control(ranking: Ranking) -> Iterator[str]:
    pairs, control = ranking.control_pairs, ranking.control
    if len(pairs) and ranking.has_no_overall_difference:
        yield f"No comparison with {control} is significant, since Friedman's test finds no difference."
    elif len(pairs):
        family = format_count(len(pairs), "comparison")
        yield f"By {ranking.control_test_label} over {family}, {control} {_describe_outcomes(pairs)}."
