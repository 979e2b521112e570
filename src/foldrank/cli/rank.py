"""`foldrank rank`: ranks, tests and a report for a table of scores that was computed elsewhere."""

import tempfile
from pathlib import Path
from typing import Any

from foldrank.core.errors import StudyError, prefix_errors
from foldrank.core.files import publish_files
from foldrank.io.score_tables import parse_score_table, read_scores_file
from foldrank.metrics import METRICS
from foldrank.report.ranking import RankingReport
from foldrank.results.store import PROVENANCE_FILENAME


def rank_file(scores_path: Path, decimal: str | None = None, score: str | None = None, **options: Any) -> list[str]:
    """Write `results/` and `reports/` in the working directory, and return the summary. `options` are `rank`'s."""
    output_directory = Path.cwd()
    if (output_directory / "results" / PROVENANCE_FILENAME).exists():
        raise StudyError("output-in-use", t"{output_directory} has a study's results. Run this in another directory.")
    with prefix_errors(scores_path.name):
        table, notes = read_scores_file(scores_path, decimal)
        rows = parse_score_table(table, metric_names=METRICS, column=score, file_stem=scores_path.stem)
    ranking = RankingReport(rows, **options)
    with tempfile.TemporaryDirectory() as staging:
        ranking.write_files(Path(staging))
        for name in ("results", "reports"):
            notes += publish_files(Path(staging, name), output_directory / name)[1]
    return [*map(str, notes), str(ranking), "", f"Report: {output_directory / 'reports/report.html'}"]
