"""Cache for transforms that learn nothing, so that a curve is transformed once for all folds."""

import hashlib
import threading
from collections.abc import Callable

import numpy as np

from foldrank.core.array_types import Floats

_BATCH_VALUES = 2**17


def hash_curves(curves: Floats, *params: object) -> list[bytes]:
    """Return a key for each of `curves` that depends on its values and shape, and on `params`."""
    prefix = repr((params, curves.shape[1:], curves.dtype)).encode()
    return [hashlib.sha256(prefix + curve.tobytes()).digest() for curve in curves]


class FeatureCache:
    """Features keyed by the contents of each curve. The cache is cleared before it would exceed `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self._features: dict[bytes, Floats] = {}
        self._byte_count = 0

    def get_features(self, transform: Callable[..., Floats], curves: Floats, *params: int) -> Floats:
        """Return `transform(curves, *params)`, each row of which must depend only on its curve and on `params`."""
        keys = hash_curves(curves, transform.__qualname__, *params)
        with self._lock:
            rows = {key: self._features[key] for key in keys if key in self._features}
            missing = list({key: index for index, key in enumerate(keys) if key not in rows}.values())
            batch_size = max(16, _BATCH_VALUES // curves[0].size)
            for start in range(0, len(missing), batch_size):
                batch = missing[start : start + batch_size]
                features = transform(curves[batch], *params)
                new_rows = {keys[index]: row for index, row in zip(batch, features, strict=True)}
                rows |= new_rows
                if self._byte_count + features.nbytes > self.max_bytes:
                    self.clear()
                if features.nbytes <= self.max_bytes:
                    self._features |= new_rows
                    self._byte_count += features.nbytes
        return np.array([rows[key] for key in keys])


FEATURE_CACHE = FeatureCache(max_bytes=2**29)
