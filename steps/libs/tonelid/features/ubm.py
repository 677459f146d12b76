"""An utterance's vector with no pretrained model: how its cepstra sit against a universal background model (UBM)."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tonelid.arrays import Floats
from tonelid.features.gaussians import gaussian_matrix, with_squares

_GAUSSIANS = 64
_CEPSTRA = 7
_SHIFTS = range(-9, 10, 3)
_SOFTENING = 0.5  # neighbouring dimensions are not independent, so the mixture is too sure of itself


def shifted_deltas(cepstra: Floats) -> Floats:
    """The low cepstra, with their slopes at seven places across 200 ms."""
    padded, length = np.pad(cepstra[:, :_CEPSTRA], ((10, 10), (0, 0)), mode="edge"), len(cepstra)
    slopes = padded[2:] - padded[:-2]
    return np.hstack([cepstra[:, :_CEPSTRA], *(slopes[9 + shift : 9 + shift + length] for shift in _SHIFTS)])


@dataclass(frozen=True)
class Ubm:
    weights: Floats
    means: Floats
    variances: Floats

    @cached_property
    def _matrix(self) -> Floats:
        return (_SOFTENING * gaussian_matrix(self.weights, self.means, self.variances)).T.astype(np.float32)

    def statistics(self, cepstra: Floats) -> Floats:
        """Summed over the frames: each Gaussian's share of them, and of their offsets from its mean."""
        frames = shifted_deltas(cepstra)
        densities = with_squares(frames) @ self._matrix
        shares = np.exp((densities - densities.max(axis=1, keepdims=True)).clip(-30))
        shares /= shares.sum(axis=1, keepdims=True)
        counts = shares.sum(axis=0)[:, None]
        return np.hstack([counts, shares.T @ frames - counts * self.means]).ravel()


def fit_ubm(frames: Floats) -> Ubm:
    """Fit on `shifted_deltas`."""
    from sklearn.mixture import GaussianMixture  # slow to import, and identify never fits

    count = min(_GAUSSIANS, len(frames) // 10)
    gmm = GaussianMixture(
        count, covariance_type="diag", max_iter=12, init_params="k-means++", reg_covar=1e-3, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):  # it need not converge
        gmm.fit(frames)
    return Ubm(gmm.weights_, gmm.means_, gmm.covariances_)
