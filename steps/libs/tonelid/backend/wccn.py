"""Within-class covariance normalisation, and cosine scoring against each language's mean."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Bools, Floats, Ints

_WILDEST = 4.0  # standard deviations
_SHARED_SHARE = 0.5  # of the scatter, for the corpora that fit only what all languages share
_BETWEEN_CORPORA = 0.3  # a language's difference between two corpora is nuisance too
_RIDGE = 2.0


def averaging(groups: Ints, weights: Floats, count: int) -> Floats:
    """The matrix [group, item] that gives each group's weighted mean; 0 for an empty group."""
    matrix = ((groups == np.arange(count)[:, None]) * weights).astype(np.float32)
    return np.asarray(matrix / (matrix.sum(axis=1, keepdims=True) + 1e-9))


class Wccn(NamedTuple):
    origin: Floats
    scale: Floats
    whitener: Floats

    def whiten(self, vectors: Floats) -> Floats:
        return np.asarray(((vectors - self.origin) / self.scale).clip(-_WILDEST, _WILDEST) @ self.whitener)


def fit_wccn(
    vectors: Floats, languages: Ints, corpora: NDArray[np.str_], shared: Bools, weights: Floats, shrinkage: float
) -> Wccn:
    """The `shared` items give only their scatter around their own means."""
    size, count = vectors.shape[1], int(languages.max()) + 1
    origin, scale = vectors[~shared].mean(axis=0), vectors[~shared].std(axis=0) + 1e-6
    standard = ((vectors - origin) / scale).clip(-_WILDEST, _WILDEST)
    scatter, means = np.zeros((size, size), np.float32), []
    for group, share in ((~shared, 1 - _SHARED_SHARE * shared.any()), (shared, _SHARED_SHARE)):
        # A corpus counts by its languages, up to ten, so that one of a single language is not given a full share.
        sizes = {name: min(len(set(languages[corpora == name])), 10) for name in np.unique(corpora[group])}
        for name, corpus_size in sizes.items():
            own = corpora == name
            centres = averaging(languages[own], weights[own], count) @ standard[own]
            shares = share * corpus_size / sum(sizes.values()) * weights[own] / weights[own].sum()
            residuals = (standard[own] - centres[languages[own]]) * np.sqrt(shares, dtype=np.float32)[:, None]
            scatter += residuals.T @ residuals
            means += [] if group is shared else [centres]
    gaps = [(one - other)[one.any(axis=1) & other.any(axis=1)] for one, other in combinations(means, 2)]
    if len(between := np.concatenate([scatter[:0], *gaps])):
        scatter += between.T @ between * (_BETWEEN_CORPORA / len(between))
    shrunk = (1 - shrinkage) * scatter / (scatter.diagonal().mean() + 1e-9) + shrinkage * np.eye(size)
    whitener = np.linalg.inv(np.linalg.cholesky(shrunk)).T
    return Wccn(origin, scale, whitener.astype(np.float16).astype(np.float32))  # as it is stored


class CosineScorer:
    """Seen from the centre of the `known` languages. The others score NaN."""

    def __init__(self, means: Floats, known: Bools) -> None:
        self._known, self._centre = known, means[known].mean(axis=0)
        self._reaches = np.linalg.norm(means[known] - self._centre, axis=1) + 1e-9
        self._units = (means[known] - self._centre) / self._reaches[:, None]
        self._ridge = np.linalg.inv(self._units @ self._units.T + _RIDGE * np.eye(len(self._units), dtype=np.float32))

    def scores(self, whitened: Floats) -> Floats:
        """[2, vector, language]: a ridge regression of the cosines, in which what close languages share counts for
        less, and minus the log of the distance."""
        offsets = whitened - self._centre
        along, lengths = offsets @ self._units.T, np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9
        squares = (lengths**2 - 2 * along * self._reaches + self._reaches**2) / whitened.shape[1]
        scores = np.full((2, len(whitened), len(self._known)), np.nan, np.float32)
        scores[:, :, self._known] = along / lengths @ self._ridge, -np.log(squares.clip(1e-6)) / 2
        return scores
