"""A recogniser: one left-to-right HMM with diagonal Gaussian mixtures for each unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from tonelid.arrays import Floats, Ints, load_fields, save_fields
from tonelid.features.extracted import Tokens
from tonelid.features.gaussians import gaussian_matrix
from tonelid.features.runs import even_slices
from tonelid.hmm.viterbi import decode_loop

_CACHE_FRAMES = 256  # scored at once, so that the Gaussians' scores stay in the processor's cache
_DECODE_FRAMES = 6000

Span = tuple[str, int, int]  # a symbol, its first frame, and the frame after its last


def spans_of(indices: Ints, symbols: Sequence[str]) -> list[Span]:
    """The spans over which a frame-by-frame index into `symbols` stays the same."""
    edges = [0, *(np.flatnonzero(np.diff(indices)) + 1).tolist(), len(indices)]
    return [(symbols[indices[start]], start, end) for start, end in pairwise(edges)]


@dataclass(frozen=True)
class Recogniser:
    units: tuple[str, ...]
    weights: Floats  # [unit, state, Gaussian]
    means: Floats  # [unit, state, Gaussian, dimension]
    variances: Floats
    stay: Floats  # [unit, state]: the self-loop's probability
    insertion_penalty: float = 0.0
    source: str = ""  # what it was trained from, for the report
    examples: tuple[str, ...] = ()  # a typical IPA phone of each unit, in a broad-class recogniser

    @cached_property
    def _matrix(self) -> Floats:
        return gaussian_matrix(self.weights, self.means, self.variances).astype(np.float32)

    def state_scores(self, squared: Floats) -> Floats:
        """Log-likelihoods [frame, unit, state] of observations that went through `with_squares`."""
        units, states, gaussians = self.weights.shape
        scores = np.empty((len(squared), units * states), dtype=np.float32)
        for part in even_slices(len(squared), _CACHE_FRAMES):
            densities = (self._matrix @ squared[part].T).reshape(gaussians, units * states, -1)
            peak = densities.max(axis=0)
            densities -= peak
            np.maximum(densities, -30, out=densities)  # underflow is slow
            scores[part] = (np.log(np.exp(densities, out=densities).sum(axis=0)) + peak).T
        return scores.reshape(-1, units, states)

    def decode(self, squared: Floats) -> Tokens:
        entry = -np.log(len(self.units)) - self.insertion_penalty
        units, starts = [np.zeros(0, dtype=np.int16)], [np.zeros(0, dtype=np.int32)]
        for part in even_slices(len(squared), _DECODE_FRAMES):
            part_units, part_starts = decode_loop(self.state_scores(squared[part]), self.stay, entry)
            units.append(part_units.astype(np.int16))
            starts.append(part_starts + part.start)
        return Tokens(np.concatenate(units), np.concatenate(starts))

    def save(self, path: Path) -> None:
        save_fields(path, self)

    @classmethod
    def load(cls, path: Path) -> Self:
        fields = load_fields(path)
        fields.update(units=tuple(fields["units"].tolist()), examples=tuple(fields["examples"].tolist()))
        return cls(**fields)
