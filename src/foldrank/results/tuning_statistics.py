"""Statistics of one cell's tuning and feature selection, as rows without the cell's keys."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean, median_low

import numpy as np
import pandas as pd

from foldrank.results.schema import Row
from foldrank.stats.stability import compute_selection_stability


def iter_candidates(tuning: pd.DataFrame) -> Iterator[Row]:
    """Yield each candidate's mean score over the folds, from one cell's rows of `tuning`.

    A grid that scales with the training rows has different values in each fold. So if all folds have equally many
    candidates, those with the same index are merged, and a parameter that varies is represented by its median.
    """
    if tuning.empty:
        return
    folds = tuning.groupby(["repeat", "fold"], dropna=False, sort=False)
    keys = folds.cumcount() if folds.size().nunique() == 1 else tuning["parameters"]
    trials = defaultdict(list)
    for key, trial in zip(keys.tolist(), tuning[["parameters", "score", "chosen"]].to_numpy().tolist(), strict=True):
        trials[key].append(trial)
    for members in trials.values():
        texts, scores, chosen = zip(*members, strict=True)
        parsed = {text: json.loads(text) for text in set(texts)}
        parameters, scaled = dict(parsed[texts[0]]), []
        for name in parameters:
            values = [parsed[text].get(name) for text in texts]
            if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
                parameters[name] = median_low(values)
                scaled.append(name)
        row: Row = {"parameters": json.dumps(parameters), "scaled": scaled}
        yield row | {"score": fmean(scores), "times_chosen": sum(chosen)}


def iter_selection_stability(selections: pd.DataFrame, feature_count: int) -> Iterator[Row]:
    """Yield how often each feature was selected, from one cell's rows of `selections`, unless there are none."""
    if selections.empty:
        return
    fold_count = len(selections[["repeat", "fold"]].drop_duplicates())
    frequencies = Counter(selections.sort_values("rank", kind="stable")["feature"])
    features, counts = zip(*frequencies.most_common(), strict=True)
    yield {
        "stability": compute_selection_stability(np.array(counts), fold_count, max(feature_count, len(features))),
        "mean_selected": len(selections) / fold_count,
        "always_selected": counts.count(fold_count),
        "features": features,
        "counts": counts,
    }
