"""95% intervals: Wilson's for proportions, and a seeded bootstrap over trials for the rest."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Floats

_Z = 1.959963984540054
_RESAMPLES = 400


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. All three are NaN where the trials cannot give it."""

    value: float
    low: float
    high: float
    trials: int


UNDEFINED = Estimate(math.nan, math.nan, math.nan, 0)


def wilson(successes: int, trials: int) -> Estimate:
    if not trials:
        return UNDEFINED
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    low = centre - half if successes else 0.0
    high = centre + half if successes < trials else 1.0
    return Estimate(successes / trials, low, high, trials)


def resampled_sums(values: Floats) -> Floats:
    """The column sums of [trials, columns] in each resample. Equally many trials are always resampled alike."""
    return _draws(len(values)).astype(values.dtype) @ values


def percentile_interval(value: float, resampled: Floats, trials: int, least_high: float = 0.0) -> Estimate:
    """Resampling cannot show errors that were never seen, so `least_high` is the bound due to a faultless system."""
    low, high = np.quantile(resampled, [0.025, 0.975], method="inverted_cdf").tolist()
    return Estimate(value, min(low, value), max(high, value, least_high), trials)


@lru_cache(maxsize=16)
def _draws(trials: int) -> NDArray[np.uint8]:
    """How often each resample holds each trial."""
    generator = np.random.default_rng(0)
    draws = np.empty((_RESAMPLES, trials), np.uint8)
    for row in draws:
        row[:] = np.bincount(generator.integers(trials, size=trials), minlength=trials)
    return draws
