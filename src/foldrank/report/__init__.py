"""Rendering of stored results as one HTML page, with its tables and figures as separate files."""

from pathlib import Path


def render(results: Path, reports: Path, cores: int = 1) -> None:
    """Write the report of a finished run.

    Parameters
    ----------
    results : Path
        The run's results directory, in any format that `load_results` reads.
    reports : Path
        The output directory.
    cores : int, default=1
        The number of processes that draw figures.

    Notes
    -----
    The page abbreviates large studies. The Parquet tables are complete.

    - ROC, precision-recall, calibration and decision curves show the best 8 classifiers. With more than 15 datasets,
      only ROC curves are drawn, and a suite's datasets have only their scores.
    - Forest plots show the best 3 classifiers, for up to 60 sites.
    - With more than 15 classes, the most frequent errors replace the confusion matrices, which the CSV has.
    - Feature summaries and outlier plots are shown for up to 3 datasets.
    - Up to 6 channels are drawn. Figures of a basis or of depth need one channel, with curves of equal length.
    - Mutual information uses up to 5,000 rows, pairs among 50 features and triples among 12.
    - Curves under the `thesis` protocol have a score for each size, and so no rank, confusion matrix or tuning table.
    - Figures shorten names to 32 characters, and a PDF shows Chinese or Japanese only if a suitable font is installed.
      LaTeX prints a character that `pdflatex` cannot set as its code point, such as `[U+6A21]`.
    """
    # Imported here, so that importing this package does not load Matplotlib.
    from foldrank.report.builder import build_study_report
    from foldrank.report.output.writer import write_report
    from foldrank.results.run import RunResults
    from foldrank.results.store import load_results

    run = RunResults(load_results(results, skip=["predictions"]))
    write_report(*build_study_report(run), [*run.classifiers, *run.score_table.scores], reports, cores)
