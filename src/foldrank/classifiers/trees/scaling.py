"""Rescaling of columns to the range and resolution of float32, in which trees compare them."""

from typing import NamedTuple, Self

import numpy as np

from foldrank.core.array_types import Floats

# float32 has 24 significant bits, so values that are this many spacings from 0 begin to merge.
_MAX_OFFSET_RATIO = 2**20
_MAX_LINEAR = 2.0**64


class ColumnScaler(NamedTuple):
    """Scaler that makes the typical spacing of a column's distinct values about 1, regardless of outliers.

    Factors are powers of two, and a column is shifted only if it is far from 0 and not centred. An ordinary or
    standardised column is therefore rounded and split exactly as without scaling.
    """

    centres: Floats
    factors: Floats

    @classmethod
    def from_data(cls, X: Floats) -> Self:
        """Fit a scaler to the columns of `X`."""
        ascending = np.array(X.T, order="C")
        ascending.sort()
        spacings = np.diff(ascending / 2, append=ascending[:, -1:] / 2)  # halved, so that none overflows
        counts, columns = np.count_nonzero(spacings, axis=1), np.arange(len(spacings))
        # The lower quartile, since a few values may have a fill value on either side.
        typical_spacing = np.sort(spacings)[columns, -np.maximum(counts - counts // 4, 1)]
        typical_value = ascending[columns, (spacings == typical_spacing[:, None]).argmax(axis=1)]
        resolution = np.abs(typical_value) / _MAX_OFFSET_RATIO
        is_centred = np.abs((X / len(X)).sum(axis=0)) < resolution
        centres = np.where((resolution > typical_spacing) & ~is_centred, typical_value, 0)
        return cls(centres, np.ldexp(1.0, np.minimum(-np.frexp(typical_spacing)[1], 1000)))

    def transform(self, X: Floats) -> Floats:
        """Return the scaled `X` as a writable, C-ordered float32 array, the type that the kernels are compiled for."""
        with np.errstate(over="ignore"):
            scaled = (X - self.centres) * self.factors
        if (is_large := np.abs(scaled) > _MAX_LINEAR).any():
            # A logarithm keeps their order, where single precision would overflow.
            excess = np.log(np.abs(np.nan_to_num(scaled[is_large])) / _MAX_LINEAR)
            scaled[is_large] = np.copysign(_MAX_LINEAR * (1 + excess), scaled[is_large])
        return np.array(scaled, dtype=np.float32, order="C")
