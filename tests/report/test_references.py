"""The report's bibliography."""

import re
from dataclasses import replace

import numpy as np
from report.synthetic_results import make_cell, make_evaluated_dataset, make_splits, store_results

from foldrank import load_results
from foldrank.config.dataset_spec import DatasetSpec
from foldrank.core.result_types import Predictions
from foldrank.io.sources.catalogue import get_citations
from foldrank.report.builder import build_study_report
from foldrank.report.references import CitedText
from foldrank.results.run import RunResults


def list_bibtex_keys(text):
    return re.findall(r"^@\w+\{(\w+),", text, re.MULTILINE)


def test_bibliography_has_each_key_once():
    methods = CitedText([[("Adjusted", "holm1979")]], {"wine": "@misc{wine,\n}", "holm1979": "@misc{holm1979,\n}"})
    assert list_bibtex_keys(methods.to_bibtex()) == ["holm1979", "wine"]
    assert r"\nocite{wine,holm1979}" in methods.to_latex()


def test_report_cites_only_the_bundled_datasets_of_its_study(tmp_path):
    y, splits = np.arange(40) % 2, make_splits(40, 2)
    dataset = make_evaluated_dataset("wine", y, splits, [make_cell("a", [Predictions(y[:20])] * 2)])
    store_results(tmp_path, [replace(dataset, spec=DatasetSpec(name="wine", uci=109))])
    _, methods = build_study_report(RunResults(load_results(tmp_path)))
    keys = list_bibtex_keys(methods.to_bibtex())
    (wine,), (zoo,) = get_citations("uci: 109"), get_citations("uci: 111")
    assert wine in keys
    assert zoo not in keys
    assert wine in methods.to_latex()
