"""Fitting a fusion to held-out scores, by penalised logistic regression with weights that cannot be negative."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from tonelid.arrays import Floats, Ints
from tonelid.backend.fusion import Evidence, Fusion, centred, growth, log_softmax

# A Gaussian prior on the weights of standardised scores: it keeps probabilities honest when held-out errors are few.
_PRIOR_PRECISION = 0.5
_NEW_SHARE = 0.25  # the fit is best near the odds at which it is made, and most users' speech is in known languages
_BLOCK_TRIALS = 1024

# The same trials three times: with all languages known, with another left out, and with their own left out.
Conditions = tuple[Evidence, Evidence, Evidence]


def in_blocks(compute: Callable[[Ints], Floats], rows: Ints) -> Floats:
    """All the trials' scores for every stream and language, with their working copies, would fill the memory."""
    return np.concatenate(
        [compute(rows[start : start + _BLOCK_TRIALS]) for start in range(0, len(rows), _BLOCK_TRIALS)]
    )


def fit_fusion(streams: Sequence[str], evidence: Callable[[Ints], Conditions], truth: Ints, balance: Floats) -> Fusion:
    """`evidence` gives that of the rows asked for. Trials whose `balance` is 0 are left out."""
    used = np.flatnonzero(balance)

    def each(compute: Callable[[Evidence], Floats], condition: int) -> Floats:
        return in_blocks(lambda rows: compute(evidence(rows)[condition]), used)

    curves = each(lambda own: growth(own.seconds), 0)
    fusion = Fusion(
        tuple(streams), closed_set_weights(each(centred, 0), curves, truth[used], balance[used]), np.zeros(0)
    )
    features = np.vstack([each(fusion.familiarity_features, condition) for condition in (1, 2)])
    weights = _familiarity_weights(features, balance[used], free=fusion.weights.shape[1])
    return replace(fusion, familiarity_weights=weights)


def closed_set_weights(scores: Floats, curves: Floats, truth: Ints, balance: Floats) -> Floats:
    """Scales the centred `scores` in place."""
    scale, rows = scores.std(axis=(0, 2)) + 1e-9, np.arange(len(truth))
    scores /= scale[:, None]
    shape = (len(scale), curves.shape[1])

    def cost(flat: Floats) -> tuple[float, Floats]:
        closed = log_softmax(np.einsum("tsl,ts->tl", scores, curves @ flat.reshape(shape).T))
        errors = np.exp(closed)
        errors[rows, truth] -= 1
        slopes = np.einsum("tsl,tl->st", scores, errors * balance[:, None]) @ curves
        return -float(balance @ closed[rows, truth]), slopes.ravel()

    weights: Floats = _minimise(cost, shape[0] * shape[1], free=0).reshape(shape) / scale[:, None]
    return weights


def _familiarity_weights(features: Floats, balance: Floats, free: int) -> Floats:
    """The first half of `features` is of known languages and the second of new ones."""
    signs = np.repeat([1.0, -1.0], len(balance))
    shares = np.concatenate([(1 - _NEW_SHARE) * balance, _NEW_SHARE * balance])
    # Taking each score's mean out through the last columns, the bare curves, leaves those free to be the bias.
    curves = features[:, -free:]
    means = np.linalg.lstsq(curves, features[:, :-free])[0]
    scale = (features[:, :-free] - curves @ means).std(axis=0) + 1e-3 * np.abs(features[:, :-free]).mean(axis=0) + 1e-6
    basis = np.block([[np.diag(1 / scale), np.zeros((len(scale), free))], [-means / scale, 5 * np.eye(free)]])
    standard = features @ basis

    def cost(weights: Floats) -> tuple[float, Floats]:
        margins = signs * (standard @ weights + np.log((1 - _NEW_SHARE) / _NEW_SHARE))
        return shares @ np.logaddexp(0, -margins), -(shares * signs * np.exp(-np.logaddexp(0, margins))) @ standard

    weights: Floats = basis @ _minimise(cost, len(basis), free)
    return weights


def _minimise(cost: Callable[[Floats], tuple[float, Floats]], size: int, free: int) -> Floats:
    """The last `free` weights may be negative."""

    def penalised(weights: Floats) -> tuple[float, Floats]:
        value, slopes = cost(weights)
        return value + _PRIOR_PRECISION * float(weights @ weights) / 2, slopes + _PRIOR_PRECISION * weights

    bounds = [(0, None)] * (size - free) + [(None, None)] * free
    return np.asarray(minimize(penalised, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds).x)
