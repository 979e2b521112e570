"""The default classifiers must fit degenerate inputs."""

from pydoc import locate

import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid

from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.config.study_spec import DEFAULT_CLASSIFIERS
from foldrank.core.registry import resolve_values

NAMES = [
    *(name for name in DEFAULT_CLASSIFIERS if not CLASSIFIERS[name].members),
    "plsda",
    "knn-dtw",
    "minirocket",
    "multirocket-hydra",
    "quant",
]
RNG = np.random.default_rng(0)
INPUTS = {
    "only constant columns": (np.zeros((12, 3)), np.arange(12) % 2),
    "two columns": (RNG.standard_normal((12, 2)), np.arange(12) % 2),
    "far more columns than rows": (RNG.standard_normal((8, 400)), np.arange(8) % 2),
    "two rows": (np.eye(2), np.arange(2)),
    "a row for each class": (RNG.standard_normal((4, 3)), np.arange(4)),
    "classes of one and two rows, and one absent": (RNG.standard_normal((13, 3)), np.repeat([0, 2, 3], [10, 2, 1])),
    "copies in different classes": (np.tile(np.eye(3), (4, 1)), np.arange(12) % 2),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", INPUTS)
@pytest.mark.parametrize("name", NAMES)
def test_estimator_scores_every_class_at_both_ends_of_its_grid(name, case):
    (X, y), entry = INPUTS[case], CLASSIFIERS[name]
    grid = {key: resolve_values(values, X.shape) for key, values in entry.grid.items()}
    candidates = list(ParameterGrid(grid | ({"rounds": [2]} if "rounds" in grid else {})))
    for candidate in candidates[0], candidates[-1]:
        model = locate(entry.path)(**entry.params, **candidate).fit(X, y)
        scores = getattr(model, "predict_proba", None) or model.decision_function
        assert np.isfinite(scores(X + 1)).all()
        assert set(model.predict(X + 1)) <= set(y)
