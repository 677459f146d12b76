"""The tonal pre-classifier of Wang et al.: full-covariance GMMs over the five pitch features."""

from dataclasses import dataclass

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.features.lengths import nearest_length

_LEAST_EXAMPLES = 8
_EXAMPLES_PER_GAUSSIAN = 25
_RIDGE = 0.05  # of each feature's variance; a language may have barely more chunks than features


@dataclass(frozen=True)
class PitchGmm:
    """A GMM for each length and group (a language or a class), padded to one size with weightless Gaussians."""

    lengths: Floats  # seconds of speech
    tonal: Bools  # [group]
    log_weights: Floats  # [length, group, Gaussian], with each Gaussian's normalising constant
    means: Floats  # [length, group, Gaussian, feature]
    whiteners: Floats  # [length, group, Gaussian, feature, feature]

    def tonal_score(self, features: Floats | None, seconds: float) -> float:
        """The best tonal GMM's log-likelihood less the best non-tonal one's; 0 with no evidence."""
        if features is None:
            return 0.0
        index = int(nearest_length(np.array([seconds]), self.lengths)[0])
        offsets = _at_length(features, self.lengths[index] / seconds) - self.means[index]
        distances = np.square(np.einsum("gkf,gkfw->gkw", offsets, self.whiteners[index])).sum(axis=-1)
        groups = np.logaddexp.reduce(self.log_weights[index] - distances / 2, axis=1)
        return float(groups[self.tonal].max() - groups[~self.tonal].max())


def fit_pitch_gmm(
    features: Floats, seconds: Floats, groups: Ints, tonal: Bools, lengths: Floats, gaussians: int
) -> PitchGmm:
    """Fit on examples [example, feature]. `groups` indexes `tonal`; a group with few examples is left out."""
    from sklearn.mixture import GaussianMixture  # slow to import, and identify never fits

    shape, size = (len(lengths), len(tonal), gaussians), features.shape[1]
    log_weights, means, whiteners = np.full(shape, -1e9), np.zeros((*shape, size)), np.zeros((*shape, size, size))
    nearest = nearest_length(seconds, lengths)
    for index, length in enumerate(lengths):
        scaled = _at_length(features, length / seconds)
        scale = scaled.std(axis=0) + 1e-9
        for group in range(len(tonal)):
            rows = (groups == group) & (nearest == index)
            if rows.sum() < _LEAST_EXAMPLES:
                rows = groups == group
            if rows.sum() < 2:
                continue
            count = int(np.clip(rows.sum() // _EXAMPLES_PER_GAUSSIAN, 1, gaussians))
            gmm = GaussianMixture(count, reg_covar=_RIDGE, init_params="k-means++", max_iter=500, random_state=0)
            gmm.fit(scaled[rows] / scale)
            where = (index, group, slice(count))
            means[where], whiteners[where] = gmm.means_ * scale, gmm.precisions_cholesky_ / scale[:, None]
            log_weights[where] = np.log(gmm.weights_) + np.linalg.slogdet(whiteners[where])[1]
    return PitchGmm(lengths, tonal, log_weights, means, whiteners)


def _at_length(features: Floats, ratio: Floats | float) -> Floats:
    """VD and VC grow with the amount of speech, so they are brought to the length that the GMM is for."""
    scaled = features.copy()
    scaled[..., 3:] *= np.asarray(ratio)[..., None]
    return scaled
