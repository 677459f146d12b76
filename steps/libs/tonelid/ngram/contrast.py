"""Which unigrams and bigrams tell languages apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Floats, Ints
from tonelid.ngram.counts import count_ngrams


class Contrast(NamedTuple):
    ngram: str
    shares: Floats  # of each language's n-grams
    expected: Floats | None  # for a bigram, the shares if its unigrams alone differed between the languages
    strength: float


def contrasts(languages: Sequence[Sequence[Ints]], vocabulary: Sequence[str]) -> tuple[list[Contrast], list[Contrast]]:
    """Unigrams and bigrams, strongest first: by each one's part in the divergence of the shares from those expected."""
    size = len(vocabulary)
    unigrams, bigrams = np.zeros((len(languages), size)), np.zeros((len(languages), size * size))
    for row, sequences in enumerate(languages):
        for table, ngrams in zip((unigrams, bigrams), count_ngrams(sequences, size, 2).ngrams, strict=True):
            table[row, ngrams.codes] = ngrams.counts / max(ngrams.counts.sum(), 1)
    # A geometric mean keeps independent tokens independent, which adding the languages' tables would not.
    pooled = np.exp(np.log(bigrams + 0.01 * bigrams.mean(axis=0) + 1e-12).mean(axis=0)).reshape(size, size)
    expected = np.array([_raked(pooled, own.reshape(size, size)).ravel() for own in bigrams])
    pairs = [f"{first} {second}" for first in vocabulary for second in vocabulary]
    single = map(Contrast, vocabulary, unigrams.T, [None] * size, _divergence(unigrams, unigrams.mean(axis=0)))
    double = map(Contrast, pairs, bigrams.T, expected.T, _divergence(bigrams, expected))
    return _ranked(list(single)), _ranked(list(double))


def _raked(pooled: Floats, own: Floats) -> Floats:
    """The pooled bigram table, scaled to one language's unigrams by iterative proportional fitting."""
    for _ in range(30):
        for axis in (0, 1):
            pooled = pooled * own.sum(axis, keepdims=True) / (pooled.sum(axis, keepdims=True) + 1e-12)
    return pooled


def _divergence(observed: Floats, expected: Floats) -> list[float]:
    return list((observed * np.log((observed + 1e-9) / (expected + 1e-9)) - observed + expected).sum(axis=0))


def _ranked(found: list[Contrast]) -> list[Contrast]:
    return sorted((one for one in found if one.shares.any()), key=lambda one: -one.strength)
