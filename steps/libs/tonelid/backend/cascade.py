"""The cascade's systems, cheapest first, and how sure each must be for the dearer ones to be spared."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Bools, Floats

SCOUT = "fused-scout"  # a smaller Whisper, on all the speech
EARLY = "fused-early"  # with the encoder's first layers, on one window
LATE = "fused-late"  # with all its layers, on that window
LARGE = "fused-large"  # after `fused`: with a larger Whisper

NEVER = 1.0
_THRESHOLDS = (0.8, 0.85, 0.9, 0.925, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995, 0.999, NEVER)
_EARLY_SHARE = 0.6  # of the encoder's work


class Outcome(NamedTuple):
    """Of one system on the held-out items."""

    sureness: Floats
    wrong: Bools


def sureness(log_likelihoods: Floats, log_posteriors: Floats) -> Floats:
    """The best answer's probability. It is 0 if the language seems one never met, so that those get a full hearing."""
    return np.asarray(np.exp(log_posteriors.max(axis=-1)) * (log_likelihoods.max(axis=-1) > 0))


def extra_errors(wrong: Bools, whole: Bools, weights: Floats) -> float:
    """As a share of the items, with one standard error added, since a search finds luck too."""
    changes = weights * (wrong.astype(float) - whole) / weights.sum()
    return float(changes.sum() + np.linalg.norm(changes))


def fit_thresholds(
    known: Mapping[str, Outcome], unseen: Mapping[str, Outcome], weights: Floats, loss: float
) -> dict[str, float]:
    """The cheapest at which the cascade makes at most `loss` more errors than `fused`, which is among the systems.

    That must hold twice: as the items are, and with their language left out, where naming any target is the error.
    """
    systems = [name for name in (SCOUT, EARLY, LATE) if name in known]

    def climb(outcomes: Mapping[str, Outcome], thresholds: Mapping[str, float]) -> tuple[float, float]:
        """Its extra errors, and its share of the encoder's work."""
        wrong, work = outcomes["fused"].wrong, np.ones(len(weights))
        for name in reversed(systems):
            stops = outcomes[name].sureness > thresholds[name]
            wrong = np.where(stops, outcomes[name].wrong, wrong)
            work[stops] = {SCOUT: 0, EARLY: _EARLY_SHARE, LATE: 1}[name]
        return extra_errors(wrong, outcomes["fused"].wrong, weights), float(weights @ work)

    best, least = dict.fromkeys(systems, NEVER), float(weights.sum())
    for first, later in product(_THRESHOLDS[::-1], repeat=2):
        # What LATE saves is the other windows, which most items lack, so it has no threshold of its own.
        thresholds = {name: first if name == SCOUT else later for name in systems}
        (errors, work), (accepted, _) = climb(known, thresholds), climb(unseen, thresholds)
        if max(errors, accepted) <= loss and work < least:
            best, least = thresholds, work
    return {name: threshold for name, threshold in best.items() if threshold < NEVER}


def fit_last_threshold(before: Outcome, after: Bools, weights: Floats, loss: float) -> float:
    """The least sureness that spares a last system, which is wrong `after`. `loss` is a share of these items."""
    for threshold in np.unique(np.r_[0, before.sureness]):
        if extra_errors(np.where(before.sureness > threshold, before.wrong, after), after, weights) <= loss:
            break
    return float(threshold)
