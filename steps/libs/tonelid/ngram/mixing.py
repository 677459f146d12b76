"""Two ARPA models as one, much as if their counts had been pooled. A packed model keeps no counts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tonelid.arrays import Floats
from tonelid.files import numbered_lines
from tonelid.ngram.counts import Counts, count_ngrams
from tonelid.ngram.estimate import BackoffModel

_Entries = dict[tuple[int, ...], tuple[float, float]]  # each n-gram's probability and back-off weight
_LEAST_MASS = 1e-7  # an ARPA file's rounding hides less


def mix_arpa(paths: Sequence[Path], amounts: Sequence[float], vocabulary: Sequence[str], order: int) -> BackoffModel:
    """After each history, a model counts by its amount of speech times its probability of that history."""
    models = [_read(path, vocabulary) for path in paths]
    union = count_ngrams(map(np.array, {ngram for model in models for ngram in model}), len(vocabulary), order)
    masses = np.array(amounts, dtype=float)[:, None]  # [model, history]
    probabilities: list[Floats] = []
    backoffs: list[Floats] = []
    for ngrams, own in zip(union.ngrams, zip(*(_on(union, model) for model in models), strict=True), strict=True):
        before = masses[:, ngrams.history]
        masses = before * np.array(own)
        mixed = masses.sum(axis=0) / before.sum(axis=0)
        if probabilities:
            left, lower_left = (
                (1 - np.bincount(ngrams.history, listed, len(probabilities[-1]))).clip(_LEAST_MASS)
                for listed in (mixed, probabilities[-1][ngrams.suffix])
            )
            backoffs.append(left / lower_left)
        probabilities.append(mixed)
    return BackoffModel(union, tuple(probabilities), tuple(backoffs))


def _read(path: Path, vocabulary: Sequence[str]) -> _Entries:
    numbers, entries = {symbol: number for number, symbol in enumerate(vocabulary)}, {}
    for _, line in numbered_lines(path):
        logarithm, *rest = line.split("\t")
        if rest and all(symbol in numbers for symbol in rest[0].split()):
            ngram = tuple(numbers[symbol] for symbol in rest[0].split())
            entries[ngram] = (10 ** float(logarithm), 10 ** float(rest[1]) if rest[1:] else 1.0)
    return entries


def _on(union: Counts, model: _Entries) -> Iterator[Floats]:
    """For each order, the model's probability of each n-gram of `union`, backing off where it lists none."""
    size = union.vocabulary_size
    lower, backoffs = np.array([_LEAST_MASS]), np.ones(1)
    for order, ngrams in enumerate(union.ngrams, start=1):
        tokens = ngrams.codes[:, None] // size ** np.arange(order)[::-1] % size
        listed = np.array([model.get(tuple(row), (np.nan, 1.0)) for row in tokens.tolist()]).reshape(-1, 2)
        lower = np.where(np.isnan(listed[:, 0]), backoffs[ngrams.history] * lower[ngrams.suffix], listed[:, 0])
        backoffs = listed[:, 1]
        yield lower
