"""The tables of one run, indexed by dataset and by cell."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from foldrank.core.array_types import Ints
from foldrank.core.result_types import Predictions, ScoreType, Status
from foldrank.metrics import get_stored_metric
from foldrank.metrics.fold_scoring import OuterFolds
from foldrank.metrics.formatting import ScoreScale
from foldrank.results.evaluated import TUNED_REPRESENTATION
from foldrank.results.ranking import Ranking, Scope, ScoreTable, load_rankings
from foldrank.results.schema import CELL_KEYS, DatasetRow, JsonObject, ScoreRow
from foldrank.results.tables import Results, to_records
from foldrank.stats.uncertainty import OutOfFoldPredictions

_NULL_SIZE = -1


class RunResults:
    """The tables of one run. `score_table` and the rankings need the statistics tables, and the rest does not.

    Attributes
    ----------
    tables : Results
    classifiers : dict
        The classifiers' entries in the provenance, by name.
    all_datasets : list of DatasetResults
    datasets : dict of str to DatasetResults
        By name, without an audit's extra runs.
    scores, primary_scores : DataFrame
        The rows of `scores` for `datasets`, with the study's metric as `score`, and the headline rows among them.
    """

    def __init__(self, tables: Results) -> None:
        self.tables, self.provenance = tables, tables.provenance
        self.metric = get_stored_metric(self.provenance["metric"])
        self.scale = ScoreScale.from_metric(self.metric)
        self.classifiers: dict[str, JsonObject] = {entry["name"]: entry for entry in self.provenance["classifiers"]}
        self.all_datasets = [DatasetResults(self, DatasetRow(**row)) for row in to_records(tables.datasets, "datasets")]
        self.datasets = {dataset.name: dataset for dataset in self.all_datasets if dataset.info.audits is None}
        scores = tables.scores[tables.scores["dataset"].isin(self.datasets)]
        self.scores = scores.assign(score=scores[self.metric.name])
        self.primary_scores = self.scores[self.scores["headline"]]
        self._indices: dict[tuple[str, ...], dict[object, Ints]] = {}

    def select_rows(self, table_name: str, columns: list[str], keys: list[object]) -> pd.DataFrame:
        """Return the rows of a table whose `columns` equal each of `keys` in turn. The index is built on first use."""
        table = getattr(self.tables, table_name)
        if (index := self._indices.get((table_name, *columns))) is None:
            groups = table[columns].fillna({"size": _NULL_SIZE}).groupby(columns, sort=False)
            index = self._indices[table_name, *columns] = groups.indices
        indices = np.concatenate([index.get(key, np.arange(0)) for key in keys])
        if len(indices) and (np.diff(indices) == 1).all():
            return table.iloc[indices[0] : indices[-1] + 1]  # many times faster than fancy indexing
        return table.iloc[indices]

    @cached_property
    def score_table(self) -> ScoreTable:
        """The score of every dataset and classifier, published ones included."""
        return ScoreTable.from_rows(self.tables.dataset_ranks)

    @cached_property
    def rankings(self) -> dict[tuple[str, str], Ranking]:
        """By scope and dataset. The dataset is empty unless the scope is `dataset`."""
        return load_rankings(self.tables, self.score_table.scores, self.scale)

    @property
    def ranking(self) -> Ranking:
        """The main ranking."""
        return self.rankings[Scope.MAIN, ""]


class DatasetResults:
    """The part of `run` that belongs to the dataset described by `info`."""

    def __init__(self, run: RunResults, info: DatasetRow) -> None:
        self.run, self.info, self.name, self.scale = run, info, info.dataset, run.scale

    def get_rows(self, table_name: str, *cells: ScoreRow) -> pd.DataFrame:
        """Return this dataset's rows of a table or, if any are given, those of `cells` in their order."""
        if not cells:
            return self.run.select_rows(table_name, ["dataset"], [self.name])
        keys: list[object] = [
            (self.name, cell.representation, _NULL_SIZE if pd.isna(cell.size) else cell.size, cell.classifier)
            for cell in cells
        ]
        return self.run.select_rows(table_name, CELL_KEYS, keys)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores`, with the study's metric as `score`."""
        return self.get_rows("scores").assign(score=lambda scores: scores[self.run.metric.name])

    @cached_property
    def cells(self) -> dict[str, ScoreRow]:
        """The headline cells that have a score by classifier, best first."""
        scored = self.scores[self.scores["headline"] & (self.scores["status"] == Status.OK)]
        ordered = scored.sort_values("score", ascending=self.scale.lower_is_better, kind="stable")
        return {cell.classifier: cell for cell in ordered.itertuples()}

    @cached_property
    def modal_cells(self) -> list[ScoreRow]:
        """`cells`, each `tuned` one with the representation and size that most of its folds selected."""
        cells = []
        for cell in self.cells.values():
            if cell.representation == TUNED_REPRESENTATION:
                representation, size = self.count_selected_sizes(cell).most_common(1)[0][0]
                cell = cell._replace(representation=representation, size=size)
            cells.append(cell)
        return cells

    @property
    def ranking(self) -> Ranking:
        """The ranking within this dataset, which must have `cells`."""
        return self.run.rankings[Scope.DATASET, self.name]

    @cached_property
    def description(self) -> JsonObject:
        """The data of the figures that describe the dataset."""
        return next(map(json.loads, self.get_rows("exhibits")["content"]), {})

    def count_selected_sizes(self, cell: ScoreRow) -> Counter[tuple[str, int]]:
        """Count the folds of the `tuned` cell `cell` that selected each representation and size."""
        folds = self.get_rows("folds", cell)
        return Counter(zip(folds["chosen_representation"], folds["chosen_size"], strict=True))

    def load_predictions(self, cells: Mapping[str, ScoreRow]) -> OutOfFoldPredictions:
        """Convert the stored predictions of `cells` to arrays. All cells have their test rows in the same order."""
        classes, first_cell = self.info.class_labels, next(iter(cells.values()))

        def encode_labels(labels: pd.Series) -> Ints:
            codes, unique_labels = labels.factorize()
            return np.array([classes.index(label) for label in unique_labels])[codes]

        def load_cell(cell: ScoreRow) -> Predictions:
            rows = self.get_rows("predictions", cell)
            if pd.isna(cell.score_kind):
                return Predictions(encode_labels(rows["prediction"]))
            scores = np.concatenate(rows["scores"].tolist()).reshape(len(rows), -1)
            return Predictions(encode_labels(rows["prediction"]), scores, ScoreType(cell.score_kind))

        rows, site_names = self.get_rows("predictions", first_cell), self.get_rows("folds", first_cell)["name"]
        sizes = rows.groupby(["repeat", "fold"], sort=False).size()
        y, repeats = encode_labels(rows["truth"]), sizes.index.get_level_values("repeat").to_numpy()
        positive = classes.index(self.info.positive) if self.info.positive in classes else 1
        return OutOfFoldPredictions(
            OuterFolds(y, sizes.to_numpy(), repeats, classes, positive, is_weighted=self.info.weighted_folds),
            {name: load_cell(cell) for name, cell in cells.items()},
            rows["row"].to_numpy(),
            None if rows["group"].hasnans else rows["group"].to_numpy(dtype=int),
            None if site_names.hasnans else site_names.factorize()[0],
        )
