"""The content of sections, before it is rendered."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
from report.synthetic_results import make_cell, make_evaluated_dataset, make_splits, store_results
from synthetic import make_blobs, make_dataset

from foldrank import load_results
from foldrank.analyses.description import describe_dataset
from foldrank.core.result_types import Predictions, Trial
from foldrank.metrics.formatting import ACCURACY_SCALE
from foldrank.report import table_cells
from foldrank.report.blocks import Section, Table
from foldrank.report.builder import build_study_report
from foldrank.report.output.csv_format import render_csv_table
from foldrank.results.run import RunResults

LABELS, SPLITS = np.arange(50) % 2, make_splits(50, 5)


def make_fold_predictions(error_count):
    return [Predictions(LABELS[split.test] ^ (np.arange(10) < error_count)) for split in SPLITS.outer]


def build_blocks(directory, cells, **options):
    store_results(directory, [make_evaluated_dataset("data", LABELS, SPLITS, cells, **options)])
    report, _ = build_study_report(RunResults(load_results(directory)))
    return {block.title: block for block in report.iter_blocks() if isinstance(block, Table | Section)}


def test_rounding_error_does_not_change_displayed_score():
    assert (
        len({cell.text for cell in table_cells.from_scores(0.8175 + np.array([-2e-16, 0, 2e-16]), ACCURACY_SCALE)}) == 1
    )


def test_ties_for_best_size_are_marked(tmp_path):
    cells = [make_cell("a", make_fold_predictions(errors), size) for size, errors in {4: 3, 6: 1, 8: 2, 10: 1}.items()]
    blocks = build_blocks(tmp_path, cells)
    table = blocks["Accuracy (%) by number of B-splines"]
    assert [size.value for size, score in table.rows if score.bold] == [6, 10]
    _, score, size = blocks["Best test scores"].rows[0]
    assert (score.text, size.text, size.below) == ("90.0", "6", "tie: 10")
    assert table.footer[0][1] == size


def test_csv_lists_every_selected_hyperparameter(tmp_path):
    record = make_cell("a", make_fold_predictions(1))
    for index, fold in enumerate(record.cell.folds):
        record.cell.folds[index] = replace(fold, trials=[Trial({"k": k}, 0.9, k == index) for k in range(5)])
    table = build_blocks(tmp_path, [record])["Selected hyperparameters"]
    assert table.rows[0][1].text.count("k =") == 3
    assert pd.read_csv(io.StringIO(render_csv_table(table))).iloc[0, 1].count("k =") == 5


def test_information_is_collapsed_without_selectors(tmp_path):
    description = describe_dataset(make_dataset(make_blobs()), derivatives=[], bases={}, dd_plot=False, seed=0)
    blocks = build_blocks(tmp_path, [make_cell("a", make_fold_predictions(1))], description=description)
    assert blocks["Mutual information"].collapsed


def test_target_sensitivity_is_not_rounded(tmp_path):
    cells = [make_cell("a", make_fold_predictions(1), threshold=0.4)]
    blocks = build_blocks(tmp_path, cells, threshold={"sensitivity": 0.975})
    assert "sensitivity of 97.5%" in blocks["Binary classification metrics"].caption


def test_a_classifier_may_have_the_name_of_a_heading(tmp_path):
    table = build_blocks(tmp_path, [make_cell("Class", make_fold_predictions(1))])["F1 by class"]
    assert [(cell.text, cell.is_classifier) for cell in table.header] == [("Class", False), ("Class", True)]


def test_a_perfect_classifier_of_many_classes_has_no_frequent_errors(tmp_path):
    y = np.arange(50) % 16
    cells = [make_cell("a", [Predictions(y[split.test]) for split in SPLITS.outer])]
    store_results(tmp_path, [make_evaluated_dataset("data", y, SPLITS, cells, "abcdefghijklmnop")])
    blocks = build_study_report(RunResults(load_results(tmp_path)))[0].iter_blocks()
    table = next(block for block in blocks if isinstance(block, Table) and block.name == "confusion")
    assert (table.rows, table.records["Rows"].sum()) == ([], 50)
