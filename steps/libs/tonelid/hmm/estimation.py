"""Baum-Welch re-estimation of each unit's HMM from its segments, with hmmlearn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from hmmlearn.base import BaseHMM
from hmmlearn.hmm import GMMHMM

from tonelid.arrays import Floats, Ints
from tonelid.features.gaussians import gaussian_matrix, with_squares
from tonelid.hmm.recogniser import Recogniser

_PRIOR_FRAMES = 5.0  # the weight of the priors, which keep rare units from collapsing
_SPLIT_DEVIATIONS = 0.2


class UnitSpans(NamedTuple):
    """Stretches of one matrix of observations, each labelled with a unit."""

    units: Ints
    starts: Ints
    ends: Ints


class _UnitHmm(GMMHMM):  # type: ignore[misc]
    """A GMMHMM that takes all of a unit's segments as one sequence, which is far faster than one call each.

    The last state leads back to the first, and the path is pinned to those two at each boundary.
    """

    first_frames: Ints

    def _init(self, X: Floats, lengths: object = None) -> None:
        """The parameters are given; the base class would run k-means regardless."""
        self.n_features = X.shape[1]

    def _compute_likelihood(self, X: Floats) -> Floats:
        self._squared = with_squares(X)
        densities = gaussian_matrix(self.weights_, self.means_, self.covars_) @ self._squared.T
        densities = densities.reshape(self.n_mix, self.n_components, -1)
        mixed = np.exp((densities - densities.max(axis=(0, 1))).clip(-60))  # rescaling a frame changes no posterior
        likelihood = mixed.sum(axis=0)
        self._shares = mixed / likelihood
        likelihood[1:, self.first_frames] = 0
        likelihood[:-1, self.first_frames - 1] = 0
        return np.ascontiguousarray(likelihood.T)

    def _accumulate_sufficient_statistics(
        self, stats: dict[str, Any], X: Floats, lattice: Floats, posteriors: Floats, forward: Floats, backward: Floats
    ) -> None:
        BaseHMM._accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, forward, backward)
        moments = ((self._shares * posteriors.T) @ self._squared).swapaxes(0, 1)
        second, first, count = np.split(moments, [self.n_features, 2 * self.n_features], axis=-1)
        stats["post_sum"] += posteriors.sum(axis=0)
        stats["post_mix_sum"] += count[..., 0]
        stats["m_n"] += first
        centre = stats["m_n"] / (count + self.means_weight[..., None])
        stats["c_n"] += second - 2 * centre * first + count * centre**2


def single_gaussians(units: Sequence[str], states: int, centres: Floats, observations: Floats) -> Recogniser:
    """A recogniser to start from: every state of a unit has that unit's centre and the overall variance."""
    shape = (len(units), states, 1, observations.shape[1])
    return Recogniser(
        units=tuple(units),
        weights=np.ones(shape[:3]),
        means=np.broadcast_to(centres[:, None, None], shape).astype(np.float64),
        variances=np.broadcast_to(observations.var(axis=0) + 1e-6, shape).astype(np.float64),
        stay=np.full(shape[:2], 0.6),
    )


def grow_mixtures(recogniser: Recogniser, gaussians: int) -> Recogniser:
    """Split each state's heaviest Gaussian until it has that many."""
    weights, means, variances = recogniser.weights, recogniser.means, recogniser.variances
    unit, state = np.indices(recogniser.stay.shape)
    while weights.shape[2] < gaussians:
        heaviest = (unit, state, weights.argmax(axis=2))
        weights, means, variances = (
            np.concatenate([array, array[heaviest][:, :, None]], axis=2) for array in (weights, means, variances)
        )
        signs = np.random.default_rng(weights.shape[2]).choice([-1, 1], means.shape[-1])
        shift = _SPLIT_DEVIATIONS * signs * np.sqrt(variances[heaviest])
        weights[heaviest] = weights[:, :, -1] = weights[heaviest] / 2
        means[heaviest] += shift
        means[:, :, -1] -= shift
    return replace(recogniser, weights=weights, means=means, variances=variances)


def reestimate(recogniser: Recogniser, observations: Floats, segments: UnitSpans) -> Recogniser:
    """One Baum-Welch step for every unit. A unit with no segment long enough for its states stays as it is."""
    _, states, gaussians = recogniser.weights.shape
    weights, means = recogniser.weights.copy(), recogniser.means.copy()
    variances, stay = recogniser.variances.copy(), recogniser.stay.copy()
    overall_variance = observations.var(axis=0) + 1e-6
    onward = np.roll(np.eye(states), 1, axis=1)
    for unit in range(len(recogniser.units)):
        chosen = (segments.units == unit) & (segments.ends - segments.starts >= states)
        if not chosen.any():
            continue
        lengths = (segments.ends - segments.starts)[chosen]
        first_frames = np.cumsum(lengths) - lengths
        rows = np.repeat(segments.starts[chosen] - first_frames, lengths) + np.arange(lengths.sum())
        frames = observations[rows].astype(np.float64)
        hmm = _UnitHmm(
            n_components=states,
            n_mix=gaussians,
            n_iter=1,
            params="tmcw",
            implementation="scaling",
            transmat_prior=2.0,
            weights_prior=2.0,
            means_prior=frames.mean(axis=0),
            means_weight=1.0,
            covars_prior=(_PRIOR_FRAMES - 3) / 2,
            covars_weight=_PRIOR_FRAMES * overall_variance / 2,
        )
        hmm.first_frames = first_frames
        hmm.startprob_ = np.eye(states)[0]
        hmm.transmat_ = np.diag(stay[unit]) + onward * (1 - stay[unit, :, None])
        hmm.weights_, hmm.means_, hmm.covars_ = weights[unit], means[unit], variances[unit]
        hmm.fit(frames)
        weights[unit], means[unit], variances[unit] = hmm.weights_, hmm.means_, hmm.covars_
        stay[unit] = np.diag(hmm.transmat_).clip(0.05, 0.95)
    return replace(recogniser, weights=weights, means=means, variances=variances, stay=stay)
