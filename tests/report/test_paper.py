"""What a paper takes from the report: the methods text, and LaTeX tables with spreads and marks."""

import re

import numpy as np
import pandas as pd
import pytest
from report.synthetic_results import make_provenance, store_results, write_synthetic_results
from study_helpers import evaluate_cell
from synthetic import make_blobs, make_waves

from foldrank import load_results
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.config.study_spec import Settings
from foldrank.io.arrays import to_raw_table
from foldrank.planning.preparation import prepare_dataset
from foldrank.report.blocks import Table
from foldrank.report.builder import build_study_report
from foldrank.report.output.latex import render_latex_table
from foldrank.results.evaluated import CellRecord, EvaluatedDataset
from foldrank.results.run import RunResults


def write_methods(directory, frame, classifier, **keys):
    cell, dataset, splits = evaluate_cell(frame, classifier, **keys)
    spec = DatasetSpec(name="data", path="data", **keys)
    info = prepare_dataset(to_raw_table(frame), spec, Settings(folds=5))[2]
    evaluated = EvaluatedDataset(spec, dataset, splits, info, [CellRecord("raw", "slda", cell, True)], {}, [], {})
    store_results(directory, [evaluated], classifiers=make_provenance(["slda"])["classifiers"])
    return " ".join(build_study_report(RunResults(load_results(directory)))[1].to_paragraphs())


def test_methods_text_has_exactly_the_preprocessing_that_ran(tmp_path):
    rng = np.random.default_rng(0)
    frame = make_blobs(80, 3).assign(colour=rng.choice([*"xyz"], 80), pot=np.arange(80) // 2, kind=rng.random(80))
    frame.loc[3, "fa"] = np.nan
    keys = {"target": "kind", "bands": {"cuts": [0.45], "labels": ["low", "high"]}, "drop": ["fc"], "group": "pot"}
    terms = [r"0\.45", r"\bfc\b", r"\bpot\b", "median", "one-hot", "standardised", "identifiers"]
    text = write_methods(tmp_path, frame, "slda", **keys)
    assert [term for term in terms if not re.search(term, text)] == []
    text = write_methods(tmp_path, make_blobs(), {"name": "slda", "standardise": False}, guards=False)
    assert [term for term in terms if re.search(term, text)] == []


def test_methods_text_has_the_derivatives(tmp_path):
    text = write_methods(tmp_path, make_waves(), "slda", curves={"derivatives": [2], "bases": {"raw": []}})
    assert "second derivatives" in text and "first derivatives" not in text


@pytest.mark.parametrize("control", [None, "c"])
def test_latex_scores_have_the_stored_spreads_and_tests(tmp_path, control):
    results = load_results(write_synthetic_results(tmp_path, ["one", "two"], [*"abc"], control=control))
    blocks = build_study_report(RunResults(results))[0].iter_blocks()
    table = next(block for block in blocks if isinstance(block, Table) and block.name == "accuracy")
    latex = render_latex_table(table, "scores")
    assert latex.startswith(r"% Requires \usepackage{booktabs}")
    cells = dict(zip("abc", re.search(r"^one & (.*) \\\\$", latex, re.MULTILINE)[1].split(" & "), strict=True))
    folds = 100 * results.folds.query("dataset == 'one'").groupby("classifier")["accuracy"].agg(["mean", "std"])
    pairs = pd.concat([results.comparisons, results.supplementary_comparisons]).query("dataset == 'one'")
    pairs = pairs[
        (pairs["classifier_a"] == (control or "a")) & (pairs["family"] == ("control" if control else "all_pairs"))
    ]
    marks = {
        pair.classifier_b: r"$\bullet$" if pair.sign > 0 else r"$\circ$"
        for pair in pairs.itertuples()
        if pair.significant
    }
    assert marks
    for name, (mean, std) in folds.iterrows():
        score = rf"\textbf{{{mean:.1f}}}" if name == "a" else f"{mean:.1f}"
        assert cells[name] == rf"{score}$\pm${std:.1f}{marks.get(name, '')}"
