"""The exported LaTeX compiles and fits the page."""

import re
import shutil
import subprocess

import pytest
from report.programs import require_program

from foldrank.core.package_data import BUNDLED_DIRECTORY

pytestmark = pytest.mark.slow
PDFLATEX = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error"]


def run_command(command, directory):
    require_program(command[0], "texlive-latex-recommended")
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout[-2000:]
    return process.stdout


def test_appendix_and_bibliography_compile(edge_case_report, tmp_path):
    shutil.copytree(edge_case_report, tmp_path, dirs_exist_ok=True)
    run_command([*PDFLATEX, "appendix"], tmp_path)
    assert "Warning" not in run_command(["bibtex", "appendix"], tmp_path)
    assert r"a\_b \& 100\% \textless{}b\textgreater{}" in (tmp_path / "tables" / "accuracy.tex").read_text()


def test_tables_fit_article_page(edge_case_report, clinical_report, audit_report, ranking_report, tmp_path):
    tables = [
        path
        for reports in (edge_case_report, clinical_report, audit_report, ranking_report)
        for path in reports.glob("tables/*.tex")
    ]
    body = "".join(f"{path.read_text()}\\clearpage\n" for path in tables)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    log = run_command([*PDFLATEX, "paper"], tmp_path)
    assert [line for line in log.splitlines() if "Overfull" in line or "too large" in line] == []


def test_split_table_repeats_key_columns(audit_report):
    floats = (audit_report / "tables" / "replication.tex").read_text().split(r"\toprule")[1:]
    assert len(floats) > 5
    assert all(re.match(r"\nDataset & [^&]*Basis and size[^&]* & Classifier & ", table) for table in floats)
    assert any("Outcome" in table for table in floats)


def test_leaderboard_is_one_table(edge_case_report, clinical_report, audit_report, ranking_report):
    for reports in (edge_case_report, clinical_report, audit_report, ranking_report):
        assert (reports / "tables" / "leaderboard.tex").read_text().count(r"\begin{table}") == 1


def test_dataset_references_compile(tmp_path):
    shutil.copy(BUNDLED_DIRECTORY / "references.bib", tmp_path)
    body = r"\nocite{*}\bibliographystyle{plain}\bibliography{references}"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    run_command([*PDFLATEX, "paper"], tmp_path)
    assert "Warning" not in run_command(["bibtex", "paper"], tmp_path)
    run_command([*PDFLATEX, "paper"], tmp_path)
