"""Stretches of consecutive frames."""

import numpy as np

from tonelid.arrays import Bools, Ints


def true_runs(mask: Bools) -> Ints:
    """A row (start, end) for each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def regions_of(steps: Ints) -> Ints:
    """A row (start, end) for each run of consecutive numbers."""
    breaks = np.flatnonzero(np.diff(steps) > 1)
    return np.column_stack([steps[np.r_[0, breaks + 1]], steps[np.r_[breaks, -1]] + 1])


def steps_in(regions: Ints) -> Ints:
    return np.concatenate([np.zeros(0, int), *(np.arange(*region) for region in regions)])


def even_slices(length: int, longest: int) -> list[slice]:
    """The fewest slices of equal size, none over `longest`, that cover `length`."""
    count = -(-length // longest)
    return [slice(length * index // count, length * (index + 1) // count) for index in range(count)]
