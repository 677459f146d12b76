"""Matching an amount of speech to the lengths that something was fitted at."""

import numpy as np

from tonelid.arrays import Floats, Ints


def nearest_length(seconds: Floats, lengths: Floats) -> Ints:
    """For each amount of speech, the index of the length nearest by ratio."""
    nearest: Ints = np.abs(np.log(seconds[:, None] / lengths)).argmin(axis=1)
    return nearest
