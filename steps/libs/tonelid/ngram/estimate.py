"""Back-off models in which every history gives every symbol some probability, and they sum to 1.

The discountings are the CMU-Cambridge toolkit's: each gives the share d of a count that its n-gram keeps.
An order whose counts leave a formula undefined, or make it keep everything or nothing, uses Witten-Bell.
"""

from dataclasses import dataclass

import numpy as np

from tonelid.arrays import Floats, Ints
from tonelid.errors import TonelidError
from tonelid.ngram.counts import Counts, Ngrams

_NO_MASS = 1e-10
DISCOUNTINGS = ("wb", "gt", "linear", "absolute")
KATZ_K = 7


@dataclass(frozen=True, eq=False)
class BackoffModel:
    """Linear values for each order, row for row with `counts.ngrams`. The highest order has no back-off weights."""

    counts: Counts
    probabilities: tuple[Floats, ...]
    backoffs: tuple[Floats, ...]


def estimate(counts: Counts, discounting: str, interpolate: bool) -> BackoffModel:
    """The freed mass goes by the lower order to a history's unseen successors, or to all if `interpolate`."""
    probabilities = [_unigrams(counts, discounting, interpolate)]
    backoffs = []
    for n, ngrams in enumerate(counts.ngrams[1:], start=2):
        histories = len(probabilities[-1])
        lower = probabilities[-1][ngrams.suffix]
        per_count, freed = _discount(ngrams, kept_shares(counts, n, discounting), histories)
        kept = per_count * ngrams.counts
        if interpolate:
            probabilities.append(kept + freed[ngrams.history] * lower)
            backoffs.append(freed)
        else:
            # A history followed by every symbol has nobody to give to, so it takes its mass back.
            full = np.bincount(ngrams.history, minlength=histories) == counts.vocabulary_size
            lower_unseen = 1 - np.bincount(ngrams.history, lower, histories)
            probabilities.append(kept / np.where(full, 1 - freed, 1)[ngrams.history])
            backoffs.append(freed / np.where(full, freed, lower_unseen))
    return BackoffModel(counts, tuple(probabilities), tuple(backoffs))


def _discount(ngrams: Ngrams, shares: Floats, histories: int) -> tuple[Floats, Floats]:
    """Each n-gram's probability per occurrence, and the mass that each history frees."""
    total = np.bincount(ngrams.history, ngrams.counts, histories)
    kept = np.bincount(ngrams.history, shares * ngrams.counts, histories)
    # A history that frees nothing, as when all its counts exceed Katz's K, counts one more, unseen, successor.
    total = total + (total - kept <= _NO_MASS * total)
    return shares / total[ngrams.history], 1 - kept / total


def _unigrams(counts: Counts, discounting: str, interpolate: bool) -> Floats:
    size, unigrams = counts.vocabulary_size, counts.ngrams[0]
    if not counts.tokens:
        return np.full(size, 1 / size)
    per_count, freed = _discount(unigrams, kept_shares(counts, 1, discounting), 1)
    probabilities = per_count * unigrams.counts
    if interpolate:
        return probabilities + freed / size
    unseen = unigrams.counts == 0
    if unseen.any():
        probabilities[unseen] = np.minimum(freed / unseen.sum(), per_count[unseen])  # at most a singleton's
    return probabilities / float(probabilities.sum())


def kept_shares(counts: Counts, n: int, discounting: str) -> Floats:
    """d for each n-gram of order `n`. An unseen unigram gets a singleton's."""
    if discounting not in DISCOUNTINGS:
        raise TonelidError(f"unknown discounting '{discounting}'; choose from {', '.join(DISCOUNTINGS)}")
    ngrams = counts.ngrams[n - 1]
    r = np.maximum(ngrams.counts, 1)
    n_r = np.bincount(np.minimum(ngrams.counts, KATZ_K + 2), minlength=KATZ_K + 3)
    if discounting == "linear" and 0 < n_r[1] < counts.tokens:
        return np.full(len(r), 1 - n_r[1] / counts.tokens)
    if discounting == "absolute" and n_r[1] and n_r[2]:
        return 1 - float(n_r[1] / (n_r[1] + 2 * n_r[2])) / r
    if discounting == "gt" and n_r[1]:
        by_count = _good_turing(n_r, n)
        if by_count is not None:
            return np.asarray(by_count[np.minimum(r, len(by_count)) - 1])
    return _witten_bell(ngrams)


def _witten_bell(ngrams: Ngrams) -> Floats:
    total = np.bincount(ngrams.history, ngrams.counts)
    successors = np.bincount(ngrams.history, ngrams.counts > 0)
    return np.asarray(total[ngrams.history] / (total + successors)[ngrams.history])


def _good_turing(n_r: Ints, n: int) -> Floats | None:
    """d for counts 1 to K and then for all higher ones, at the largest K that is usable."""
    if n == 1:
        return np.array([n_r[1] / (n_r[1] + n_r[0]), 1.0]) if n_r[0] else None
    for k in range(KATZ_K, 1, -1):  # K = 1 always gives singletons d = 0
        r = np.arange(1, k + 1)
        a = (k + 1) * n_r[k + 1] / n_r[1]
        if 0 < a < 1 and n_r[r].all():
            d = ((r + 1) * n_r[r + 1] / (r * n_r[r]) - a) / (1 - a)
            if ((d > 0) & (d <= 1)).all():
                return np.append(d, 1.0)
    return None
