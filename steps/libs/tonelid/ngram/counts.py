"""Sparse n-gram counts. An n-gram's code is its tokens read as digits in base `vocabulary_size`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tonelid.arrays import Ints


@dataclass(frozen=True, eq=False)
class Ngrams:
    """The n-grams of one order, sorted by code, with their rows in the order below.

    Unigrams list the whole vocabulary, seen or not. Below them lies one row, the empty history.
    """

    codes: Ints
    counts: Ints
    history: Ints  # the row of the n-gram without its newest token
    suffix: Ints  # the row of the n-gram without its oldest token


@dataclass(frozen=True, eq=False)
class Counts:
    vocabulary_size: int
    ngrams: tuple[Ngrams, ...]  # unigrams first

    @property
    def order(self) -> int:
        return len(self.ngrams)

    @property
    def tokens(self) -> int:
        return int(self.ngrams[0].counts.sum())


def count_ngrams(sequences: Iterable[Ints], vocabulary_size: int, order: int) -> Counts:
    """Count every order up to `order`. No n-gram spans two sequences, and boundaries are not tokens."""
    if order < 1 or vocabulary_size < 1 or vocabulary_size**order >= 2**63:
        raise ValueError(f"cannot count {order}-grams over {vocabulary_size} symbols")
    parts = [part for part in sequences if len(part)]
    tokens = np.concatenate([np.empty(0, np.int64), *parts], dtype=np.int64)
    if len(tokens) and not 0 <= tokens.min() <= tokens.max() < vocabulary_size:
        raise ValueError(f"a token lies outside the vocabulary of {vocabulary_size} symbols")
    lengths = np.array([len(part) for part in parts], dtype=np.int64)
    remaining = np.repeat(lengths.cumsum(), lengths) - np.arange(len(tokens))

    root = np.zeros(vocabulary_size, np.int64)
    ngrams = [Ngrams(np.arange(vocabulary_size), np.bincount(tokens, minlength=vocabulary_size), root, root)]
    windows = tokens
    for n in range(2, order + 1):
        windows = windows[:-1] * vocabulary_size + tokens[n - 1 :]
        codes, counts = _tally(windows[remaining[: len(windows)] >= n], vocabulary_size**n)
        lower = ngrams[-1].codes
        history = np.searchsorted(lower, codes // vocabulary_size)
        suffix = np.searchsorted(lower, codes % vocabulary_size ** (n - 1))
        ngrams.append(Ngrams(codes, counts, history, suffix))
    return Counts(vocabulary_size, tuple(ngrams))


def _tally(codes: Ints, possible: int) -> tuple[Ints, Ints]:
    if possible > 4 * len(codes):  # sorting is then cheaper than scanning a mostly empty table
        return np.unique(codes, return_counts=True)
    table = np.bincount(codes)
    seen = np.flatnonzero(table)
    return seen, table[seen]
