"""Languages as means in a space where the scatter within a language is a sphere: shrinkage LDA."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.features.runs import even_slices

BLOCK = 4096  # vectors worked on at once, which bounds the memory
_RANK = 1024  # the directions of most scatter are squeezed one by one, and the rest alike
_WILDEST = 4.0  # standard deviations


@dataclass(frozen=True)
class Lda:
    """Only `means` belongs to the languages, so one can be added with the rest unchanged."""

    origin: Floats
    scale: Floats
    directions: Floats  # [direction, dimension]
    squeeze: Floats  # [direction]
    means: Floats  # [language, dimension], whitened

    def whiten(self, vectors: Floats) -> Floats:
        standard = _standardised(vectors, self.origin, self.scale)
        return np.asarray(standard - (standard @ self.directions.T * self.squeeze) @ self.directions)

    def scores(self, whitened: Floats, known: Bools) -> dict[str, Floats]:
        """Two scores for each language, seen from the centre of the `known` ones."""
        centre = self.means[known].mean(axis=0)
        offset, directions = whitened - centre, self.means - centre
        along, squares = directions @ offset, np.einsum("ld,ld->l", directions, directions)
        reaches = np.sqrt(squares) + 1e-6
        return {
            # This ignores the speaker and the microphone, as far as they lie across the language's direction.
            "projection": along / reaches - reaches / 2,
            # This needs no centre, so it is all that can tell a new language from just two.
            "nearness": -np.log((offset @ offset - 2 * along + squares).clip(0) / len(offset) + 1e-6),
        }


def fit_lda(vectors: Floats, languages: Ints, count: int, shrinkage: float, weights: Floats | None = None) -> Lda:
    """NaN stands for a missing value. A language without vectors lies at the overall mean."""
    blocks, size = even_slices(len(vectors), BLOCK), vectors.shape[1]
    origin = _mean(vectors[block] for block in blocks)
    scale = np.sqrt(_mean(np.square(vectors[block] - origin) for block in blocks))
    scale += 0.01 * np.median(scale) + 1e-9
    shares = (np.ones(len(vectors)) if weights is None else weights / weights.mean()).astype(np.float32)
    means, scatter = np.zeros((count, size), np.float32), np.zeros((size, size), np.float32)
    for block in blocks:
        members = (languages[block] == np.arange(count)[:, None]) * shares[block]
        means += members @ _standardised(vectors[block], origin, scale)
    means /= np.bincount(languages, shares, count)[:, None] + 1e-9
    for block in blocks:
        residuals = _standardised(vectors[block], origin, scale) - means[languages[block]]
        residuals *= np.sqrt(shares[block] / len(vectors))[:, None]
        scatter += residuals.T @ residuals
    variances, directions = _strongest(scatter, min(_RANK, size, len(vectors)))
    total = float(scatter.trace()) + 1e-6
    sphere = shrinkage * total / size
    rest = sphere + (1 - shrinkage) * max(total - float(variances.sum()), 0) / max(size - len(variances), 1)
    squeeze = 1 - np.sqrt(rest / (sphere + (1 - shrinkage) * variances))
    means -= (means @ directions.T * squeeze) @ directions
    return Lda(origin, scale, directions, squeeze, means)


def _mean(blocks: Iterable[Floats]) -> Floats:
    """Of the values that are present; 0 where none is."""
    totals = sum(np.array([np.nansum(one, axis=0, dtype=np.float32), (~np.isnan(one)).sum(axis=0)]) for one in blocks)
    assert isinstance(totals, np.ndarray)
    return np.asarray(totals[0] / totals[1].clip(1), dtype=np.float32)


def _strongest(scatter: Floats, rank: int) -> tuple[Floats, Floats]:
    """The greatest variances and their directions, by subspace iteration: all of them would take far longer."""
    import scipy.linalg  # slow to import, and identify never fits

    basis = np.random.default_rng(0).standard_normal((len(scatter), rank), dtype=np.float32)
    for _ in range(2):
        basis = scipy.linalg.qr(scatter @ basis, mode="economic", overwrite_a=True)[0]
    variances, turns = scipy.linalg.eigh(basis.T @ scatter @ basis, driver="evd")
    return variances.clip(0), turns.T @ basis.T


def _standardised(vectors: Floats, origin: Floats, scale: Floats) -> Floats:
    standard = (vectors.astype(np.float32) - origin) / scale
    return np.where(np.isnan(standard), 0, standard).clip(-_WILDEST, _WILDEST)
