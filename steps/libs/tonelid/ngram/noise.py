"""The errors of an imperfect recogniser."""

import numpy as np

from tonelid.arrays import Ints

ERROR_KINDS = ("substitution", "insertion", "deletion")


def corrupt(tokens: Ints, inventory: Ints, kind: str, rate: float, generator: np.random.Generator) -> Ints:
    """Each token suffers the error with probability `rate`. Wrong tokens are drawn evenly from the sorted inventory."""
    hit = generator.random(len(tokens)) < rate
    if kind == "deletion":
        return tokens[~hit]
    if kind == "insertion":
        return np.insert(tokens, np.flatnonzero(hit), generator.choice(inventory, hit.sum()))
    steps = generator.integers(1, max(len(inventory), 2), len(tokens))
    return np.where(hit, inventory[(np.searchsorted(inventory, tokens) + steps) % len(inventory)], tokens)
