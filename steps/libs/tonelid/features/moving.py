"""Statistics of a sliding window over one row of values, mirrored at its ends.

SciPy has them, but importing it would take a third of the time to a first answer.
"""

import numpy as np

from tonelid.arrays import Floats


def _mirrored(values: Floats, size: int) -> Floats:
    places = np.arange(-(size // 2), len(values) + (size - 1) // 2) % (2 * len(values))
    return np.concatenate([values, values[::-1]])[places]


def moving_mean(values: Floats, size: int) -> Floats:
    return np.convolve(_mirrored(values, size), np.full(size, 1 / size, values.dtype), "valid")


def moving_max(values: Floats, size: int) -> Floats:
    greatest, reach = _mirrored(values, size), 1
    while step := min(reach, size - reach):
        greatest, reach = np.maximum(greatest[step:], greatest[:-step]), reach + step
    return greatest
