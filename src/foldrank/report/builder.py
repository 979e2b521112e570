"""The sections of a report, and their order."""

from collections.abc import Iterator

import pandas as pd

from foldrank.core.text import format_count
from foldrank.io.sources.catalogue import get_citations
from foldrank.report import warnings
from foldrank.report.blocks import Section
from foldrank.report.formatting import join_names
from foldrank.report.references import CitedText
from foldrank.report.sections import analyses, dataset, methods, overview, replication, representations, suite
from foldrank.report.sections.significance import build_significance_tables
from foldrank.report.sections.timing import build_time_section
from foldrank.report.sections.tuning import build_budget_section
from foldrank.results.ranking import Ranking, Scope
from foldrank.results.run import RunResults


def build_study_report(run: RunResults) -> tuple[Section, CitedText]:
    """Return the root section of the report of `run`, and its methods text."""
    ranking, is_single = run.ranking, len(run.datasets) == 1
    size_sections = representations.build_size_subsections(run)
    dataset_sections = {
        name: dataset.build_dataset_section(item, size_sections.get(name)) for name, item in run.datasets.items()
    }
    sources = run.tables.datasets["source"].dropna().unique()
    citations = {key: entry for source in sources for key, entry in get_citations(source).items()}
    methods_text = CitedText(methods.describe_study(run), citations)
    data_summary, remaining_warnings = overview.summarise_data(run, warnings.collect_data_warnings(run))
    details = {"Data and validation": data_summary, "Warnings": "\n".join(warnings.collect_model_warnings(run))}
    notes = [*remaining_warnings, *warnings.collect_ranking_notes(run), *replication.summarise_audits(run)]
    ranking_title = "Ranking" if run.tables.standings.empty else "Own classifiers"
    has_grid = not is_single and len(run.tables.dataset_ranks)
    sections = [
        suite.build_standings_section(run),
        suite.build_claim_section(run),
        Section(ranking_title, overview.build_overview(ranking, notes, details, run)),
        Section("Significance tests", build_significance_tables(ranking)),
        *_build_supplementary_sections(run),
        overview.build_score_section(ranking, run.tables.dataset_ranks, dataset_sections, run) if has_grid else None,
        analyses.build_mean_sweep_section(run),
        representations.build_size_section(run, size_sections),
        *(dataset.promote_subsections(*dataset_sections.values()) if is_single else []),
        build_budget_section(run),
        build_time_section(run, dataset_sections),
        *replication.build_audit_sections(run),
        dataset.build_datasets_section(run, dataset_sections) if len(run.datasets) > 1 else None,
        methods.build_methods_section(methods_text, methods.build_provenance_section(run)),
    ]
    classifiers = format_count(len(run.classifiers), "classifier")
    if published_count := len({*ranking.scores, *run.tables.standings["classifier"]} - {*run.classifiers}):
        classifiers += f" and {format_count(published_count, 'published method')}"
    subject = next(iter(run.datasets)) if is_single else format_count(len(run.datasets), "dataset")
    title = run.provenance["title"] or "Classifier comparison"
    return Section(title, sections, f"{classifiers} on {subject}"), methods_text


def build_ranking_report(ranking: Ranking, dataset_ranks: pd.DataFrame, notes: list[str]) -> tuple[Section, CitedText]:
    """Return the root section and the methods text of the report of `foldrank rank`."""
    summary = f"{format_count(len(ranking.ranks), 'classifier')} on {format_count(len(ranking.scores), 'dataset')}"
    sentences = [f"We compared the scores of {summary} with foldrank", *methods.describe_ranking(ranking)]
    methods_text = CitedText([sentences], {})
    sections = [
        Section("Ranking", overview.build_overview(ranking, notes, {})),
        Section("Significance tests", build_significance_tables(ranking)),
        overview.build_score_section(ranking, dataset_ranks, {}),
        methods.build_methods_section(methods_text),
    ]
    return Section("Ranking of imported scores", sections, summary), methods_text


def _build_supplementary_sections(run: RunResults) -> Iterator[Section]:
    """Yield a section for each ranking that restores classifiers or datasets that the main one drops."""
    for scope, title in {Scope.ALL_CLASSIFIERS: "All classifiers", Scope.STUDY_CLASSIFIERS: "Own classifiers"}.items():
        if ranking := run.rankings.get((scope, "")):
            scores = ranking.scores
            if scope == Scope.ALL_CLASSIFIERS:
                summary = f"On the datasets where all {scores.shape[1]} classifiers apply: {join_names(scores.index)}."
            else:
                summary = f"Without the published scores, on all {len(scores)} datasets."
            blocks = [*overview.build_overview(ranking, [], {}, run), *build_significance_tables(ranking)]
            yield Section(title, blocks, summary).propagate_subject()
