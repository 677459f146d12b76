"""The papers' systems. Those of Wang et al. are a confidence measure, perhaps behind the gate, and a threshold."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tonelid.arrays import Bools, Floats
from tonelid.backend.task import NON_TONAL, TONAL, UNGATED, Task

PRUNED = -1000.0  # the score of a language that was never considered


class PaperSystem(NamedTuple):
    measure: Literal["ubpm", "garbage"]
    discounting: str
    gated: bool = False

    def branch(self, tonal_score: float) -> str:
        return (TONAL if tonal_score > 0 else NON_TONAL) if self.gated else UNGATED


TABLE_3 = {
    "ubpm": PaperSystem("ubpm", "gt"),
    "garbage": PaperSystem("garbage", "gt"),
    "ubpm-wb": PaperSystem("ubpm", "wb"),
    "gate-ubpm": PaperSystem("ubpm", "gt", gated=True),
    "gate-garbage": PaperSystem("garbage", "gt", gated=True),
    "gate-ubpm-wb": PaperSystem("ubpm", "wb", gated=True),
}
PAPER_SYSTEMS = TABLE_3 | {f"ubpm-{name}": PaperSystem("ubpm", name) for name in ("linear", "absolute", "kn")}


def possible_systems(task: Task, discountings: Sequence[str]) -> dict[str, PaperSystem]:
    return {
        name: system
        for name, system in PAPER_SYSTEMS.items()
        if system.discounting in discountings and (task.has_gate or not system.gated)
    }


def confidence(measure: str, candidates: Floats, background: Floats) -> Floats:
    """Scores [trial, candidate] from log-likelihoods per token, averaged over the recognisers (eq. 7 to 9)."""
    # One language is its own mean, so a branch with no rival has only its background to go by.
    use_garbage = measure == "garbage" and candidates.shape[1] > 1
    scores: Floats = candidates - (candidates.mean(axis=1) if use_garbage else background)[:, None]
    return scores


def best_threshold(scores: Floats, right_if_accepted: Bools, right_if_rejected: Bools) -> float:
    """The threshold that gets the most trials right, accepting scores above it. With nothing to reject, none."""
    if not right_if_rejected.any():
        return PRUNED
    distinct, rank = np.unique(scores, return_inverse=True)
    gains = np.cumsum([0, *np.bincount(rank, right_if_rejected.astype(float) - right_if_accepted)])
    thresholds = [distinct[0] - 1e-3, *(distinct[:-1] + distinct[1:]) / 2, distinct[-1] + 1e-3]
    best = np.flatnonzero(gains == gains.max())
    return float(thresholds[best[len(best) // 2]])


def against_best_other(log_likelihoods: Floats) -> Floats:
    """The score of Kempton and Moore: each language [..., language] less the best of the others."""
    ranked = np.sort(log_likelihoods)
    best, second = ranked[..., -1:], ranked[..., -2:-1]
    scores: Floats = log_likelihoods - np.where(log_likelihoods == best, second, best)
    return scores


def background_name(branch: str) -> str:
    return f"background {branch}"  # no label holds a space
