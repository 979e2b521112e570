"""Tables of the significance tests of a ranking."""

from collections.abc import Iterator

import pandas as pd

from foldrank.report import table_cells
from foldrank.report.blocks import Columns, Table, TableCell
from foldrank.report.conclusion import BAYESIAN_NOTE
from foldrank.report.formatting import format_p_clause, format_p_value
from foldrank.results.ranking import Ranking, rename_pair_columns
from foldrank.results.schema import FriedmanRow

MAX_PAIRWISE_CLASSIFIERS = 40
"""With more, a matrix or a diagram of all pairs is unreadable."""
_MAX_DETAILED_CLASSIFIERS = 10


def build_significance_tables(ranking: Ranking) -> Iterator[Table]:
    """Yield those of the pairwise, control, equivalence and Friedman tables that apply to `ranking`."""
    if ranking.test is None or not ranking.has_scores:
        return
    if len(names := ranking.tested_classifiers) <= MAX_PAIRWISE_CLASSIFIERS:
        yield _build_pairwise_matrix(ranking)
    else:
        caption = f"A positive difference favours {names[0]}. p is from {ranking.test_label}, over all pairs."
        columns = _tabulate_pairs(ranking, ranking.get_pairs(names[0]))
        yield Table("pairwise", f"{names[0]} against each other classifier", columns, caption)
    if len(pairs := ranking.control_pairs):
        caption = (
            f"A positive difference favours {ranking.control}. p is from {ranking.control_test_label}, over these "
            "comparisons only. This is valid only if the control was chosen in advance."
        )
        title = f"The control, {ranking.control}, against each other classifier"
        yield Table("control", title, _tabulate_pairs(ranking, pairs), caption)
    if len(ranking.posteriors) and ranking.margin:
        yield _build_equivalence_table(ranking, ranking.margin)
    if ranking.friedman and len(names) > 2:
        yield _build_friedman_table(ranking.friedman)


def _build_pairwise_matrix(ranking: Ranking) -> Table:
    names, scale, unit = ranking.tested_classifiers, ranking.scale, ranking.unit
    is_detailed = len(names) <= _MAX_DETAILED_CLASSIFIERS
    pairs = pd.concat(map(ranking.get_pairs, names))
    details = [format_p_clause(p) if is_detailed else format_p_value(p).replace(" 0", "") for p in pairs["p_adjusted"]]
    if has_counts := is_detailed and unit:
        counts = pairs[["wins", "ties", "losses"]].to_numpy()
        details = ["{} W, {} T, {} L\n{}".format(*row, text) for row, text in zip(counts, details, strict=True)]
    # The lower limit keeps negligible differences pale.
    differences = pairs["difference"]
    shades = 0.8 * differences / max(differences.max() or 1, 4 * (ranking.margin or 0))
    cells = table_cells.from_differences(differences, scale, below=details, bold=pairs["significant"], shade=shades)
    for index in range(len(names)):
        cells.insert(index * (len(names) + 1), TableCell(""))  # the diagonal
    legend = f"W, T, L: number of {unit} won, tied and lost. " if has_counts else ""
    caption = (
        f"Difference in mean {scale.name}{', in points' if scale.percent else ''}: positive favours the row. "
        f"{legend}p is from {ranking.test_label}. Bold marks a significant difference."
    )
    if ranking.has_no_overall_difference:
        caption += " No pair is significant, because Friedman's test finds no difference."
    if ranking.ranks["failures"].any() and not ranking.is_single_dataset:
        caption += " Pairs are compared on the datasets that both completed"
        caption += f", except that {ranking.test_label} ranks failures last." if ranking.secondary_test_label else "."
    hint = "" if is_detailed or not unit else "The CSV adds wins, ties, losses and the other p-values."
    records = rename_pair_columns(ranking.all_pairs).assign(difference=lambda rows: scale.factor * rows["difference"])
    records = records.drop(columns=["p_ranks", *([] if unit else ["units", "wins", "ties", "losses"])])
    columns = {"": table_cells.from_classifiers(names), **table_cells.to_grid(names, cells)}
    return Table("pairwise", "Pairwise comparisons", columns, caption, hint=hint, is_matrix=True, records=records)


def _tabulate_pairs(ranking: Ranking, pairs: pd.DataFrame) -> Columns:
    return {
        "Against": table_cells.from_classifiers(pairs["classifier_b"]),
        "Difference": table_cells.from_differences(pairs["difference"], ranking.scale),
        **(table_cells.from_wins(pairs) if ranking.unit else {}),
        "p": table_cells.from_p_values(pairs["p_value"]),
        "Adjusted p": table_cells.from_p_values(pairs["p_adjusted"], bold=pairs["significant"]),
    }


def _build_equivalence_table(ranking: Ranking, margin: float) -> Table:
    columns: Columns = {"Against": table_cells.from_classifiers(ranking.posteriors.index)}
    for name, values in ranking.posteriors.items():
        heading = f"P({name.removeprefix('reference_')})"
        columns[heading] = table_cells.from_numbers(values, 2, bold=values >= 1 - ranking.alpha)
    columns[""] = [TableCell("", bar_fractions=tuple(row)) for row in ranking.posteriors.to_numpy()]
    method = "correlated t-test" if ranking.is_single_dataset else "signed-rank test"
    selection = "" if ranking.control else " or for selecting the best classifier"
    caption = (
        f"Posterior probabilities that {ranking.reference} is better, practically equivalent (within "
        f"{ranking.scale.format_difference(margin)}) or worse, from the Bayesian {method}. They are not "
        f"adjusted for multiple comparisons{selection}. {BAYESIAN_NOTE}"
    )
    if not ranking.posterior_reliable:
        caption += " With this few datasets, the probabilities are overconfident."
    return Table("practical-equivalence", "Practical equivalence", columns, caption)


def _build_friedman_table(test: FriedmanRow) -> Table:
    name, value = "Friedman's χ², permutation test", test["chi2"]
    if test["p_permutation"] is None and test["f"] is not None:
        name, value = "Iman and Davenport's F({}, {})".format(*test["df"]), test["f"]
    columns: Columns = {
        "Statistic": [name],
        "Value": table_cells.from_numbers(value, 2),
        "p": table_cells.from_p_values(test["p"]),
    }
    caption = "Null hypothesis: equal mean ranks. Pairwise differences are significant only if it is rejected."
    return Table("friedman", "Friedman's test", columns, caption)
