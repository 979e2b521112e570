"""Assembly of the result tables from the cache entries of a plan's jobs. It runs in a worker."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foldrank.core.errors import Diagnostic, make_diagnostic
from foldrank.core.result_types import CellResult, Failure, Status, merge_cells
from foldrank.execution.cache import Cache, Header
from foldrank.planning.jobs import PreparedDataset
from foldrank.planning.plan import Plan
from foldrank.planning.rules import Job, Rule
from foldrank.planning.specs import RAW
from foldrank.report.terminal import summarise_results
from foldrank.results.collection import collect_tables
from foldrank.results.evaluated import TUNED_REPRESENTATION, CellRecord, EvaluatedDataset, build_tuned_cell
from foldrank.results.provenance import build_provenance
from foldrank.results.store import write_results

type _Row = dict[str, Any]


def write_result_tables(cache: Cache, plan: Plan, output_directory: Path, cores: int = 1) -> Header:
    """Write the tables of `plan`, and return the header with the summary for the terminal."""
    collector, published_paths = _ResultCollector(cache, plan), plan.study.get_published_paths()
    tables = collect_tables(collector.iter_datasets(), plan.metric, plan.tuning_metric, published_paths)
    specs = [spec for pipeline in plan.pipelines for spec in pipeline.list_all_specs()]
    modules = {spec.entry.required_package or spec.entry.path.partition(".")[0] for spec in specs} - {"foldrank"}
    for job in (job for job, spec in plan.evaluations.items() if spec.pipeline.is_imported):
        modules |= cache.read_header(job).dependencies.imported
    write_results(tables, build_provenance(plan, cache.tracker.get_versions(modules)), output_directory, cores)
    summary = summarise_results(output_directory, collector.failure_details)
    if any(failure and failure.transient for failure in collector.outcomes):
        summary += "\n\nRaise `timeout` or `memory` to rerun what exceeded it. `--retry` reruns all failures."
    return Header(summary=summary, all_failed=bool(collector.outcomes) and all(collector.outcomes))


class _ResultCollector:
    def __init__(self, cache: Cache, plan: Plan) -> None:
        self._cache, self._plan = cache, plan
        self._jobs: dict[tuple[Rule, str, str | None], list[Job]] = defaultdict(list)
        """By rule, dataset and classifier."""
        for job, planned in plan.jobs.items():
            classifier = planned.pipeline.name if planned.pipeline else None
            self._jobs[job.rule, planned.data.spec.name, classifier].append(job)
        self.outcomes: list[Failure | None] = []
        """The failure, if any, of each cell that ran."""
        self.failure_details: dict[tuple[str, str], str] = {}
        """The code location and log of the first failure, by dataset and classifier."""

    def iter_datasets(self) -> Iterator[EvaluatedDataset]:
        for name, data in self._plan.datasets.items():
            cells = [cell for pipeline in self._plan.pipelines for cell in self._collect_cells(data, pipeline.name)]
            notes, description = self._plan.list_notes(name), None
            for job in self._jobs[Rule.DESCRIBE, name, None]:
                if job in self._cache:  # it runs only for a report
                    description = self._load_optional_payload(job, "The descriptive figures", notes)
            analyses = self._collect_analyses(name, cells, notes)
            dataset, splits = self._cache.load_payload(data.job)
            yield EvaluatedDataset(data.spec, dataset, splits, data.info, cells, description or {}, notes, analyses)

    def _load_optional_payload(self, job: Job, subject: str, notes: list[Diagnostic]) -> Any:
        if failures := self._cache.read_header(job).failures:
            notes.append(make_diagnostic("analysis-failed", t"{subject} could not be computed: {failures[0].reason}."))
            return None
        return self._cache.load_payload(job)

    def _collect_analyses(
        self, dataset: str, cells: list[CellRecord], notes: list[Diagnostic]
    ) -> dict[str, list[_Row]]:
        rows: dict[str, list[_Row]] = defaultdict(list)
        succeeded = dict.fromkeys(record.classifier for record in cells if not record.cell.failure)
        for job in (job for classifier in succeeded for job in self._jobs[Rule.ANALYSE, dataset, classifier]):
            analysis = self._plan.jobs[job].analysis
            assert analysis is not None
            spec, classifier = analysis.specs[0], analysis.specs[0].pipeline.name
            is_single_cell = spec.sizes == (None,) and len(analysis.specs) == 1
            representation = spec.representation if is_single_cell else TUNED_REPRESENTATION
            keys = {"dataset": dataset, "representation": representation, "size": None, "classifier": classifier}
            subject = f"The {analysis.analysis} analysis of {classifier}"
            subject += " at {} = {}".format(*analysis.swept) if analysis.swept else ""
            rows[analysis.analysis] += [keys | row for row in self._load_optional_payload(job, subject, notes) or []]
        return rows

    def _collect_cells(self, data: PreparedDataset, classifier: str) -> list[CellRecord]:
        key, is_ranked = (data.spec.name, classifier), data.spec.audits is None
        if reason := self._plan.skipped.get(key):
            cell = CellResult(None, failure=Failure(reason, Status.SKIPPED))
            return [CellRecord(RAW, classifier, cell, is_primary=is_ranked)]
        partitions = defaultdict(list)
        for job in self._jobs[Rule.EVALUATE, *key]:
            (spec,) = self._plan.jobs[job].specs
            for cell in self._cache.load_payload(job):
                partitions[spec.representation].append(cell)
                if cell.failure:
                    log = f"log: {os.path.relpath(self._cache.get_log_path(job), self._plan.study.directory)}"
                    self.failure_details.setdefault(key, "; ".join(filter(None, [cell.failure.location, log])))
        cells = [(representation, cell) for representation, parts in partitions.items() for cell in merge_cells(parts)]
        self.outcomes += [cell.failure for _, cell in cells]
        records = [CellRecord(name, classifier, cell, note=cell.warning) for name, cell in cells]
        if spec.compares_sizes:
            records.append(build_tuned_cell(records))
        # A protocol that tunes once selects no size, so none of its sized cells is the classifier's primary one.
        last = records[-1]
        last.is_primary = is_ranked and last.cell.size is None and (len(records) == 1 or last.is_primary)
        return records
