"""Time one of aeon's classifiers on each split that standard input names. time_series.py starts this."""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import (
    HydraClassifier,
    MiniRocketClassifier,
    MultiRocketClassifier,
    MultiRocketHydraClassifier,
)
from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier
from aeon.classification.interval_based import QUANTClassifier
from threadpoolctl import threadpool_limits

MODELS = {  # Hydra and QUANT need torch
    "dtw": lambda: KNeighborsTimeSeriesClassifier(distance="dtw"),
    "minirocket": lambda: MiniRocketClassifier(random_state=0),
    "multirocket": lambda: MultiRocketClassifier(n_kernels=6250, random_state=0),  # the paper's 50,000 features
    "hydra": lambda: HydraClassifier(random_state=0),
    "multirocket-hydra": lambda: MultiRocketHydraClassifier(random_state=0),
    "quant": lambda: QUANTClassifier(random_state=0),
}


def main(method: str) -> None:
    for line in sys.stdin:
        series, y, train, test = (np.load(line.strip())[name] for name in ("series", "y", "train", "test"))
        model, sample = MODELS[method](), np.unique(y, return_index=True)[1]
        with threadpool_limits(1):
            model.fit(series[sample, :, :16], y[sample]).predict(series[sample, :, :16])  # triggers JIT compilation
            start = time.process_time()
            accuracy = 100 * np.mean(model.fit(series[train], y[train]).predict(series[test]) == y[test])
            print(json.dumps({"seconds": time.process_time() - start, "accuracy": accuracy}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
