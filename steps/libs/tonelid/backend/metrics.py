"""Accuracy, EER, NIST's Cavg, multiclass Cllr and calibration error, each with a 95% interval."""

import math
from dataclasses import dataclass

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.backend.fusion import log_sum_of_others
from tonelid.backend.intervals import UNDEFINED, Estimate, percentile_interval, resampled_sums, wilson

_P_TARGET = 0.5
_BINS = 10


@dataclass(frozen=True, eq=False)
class Reliability:
    """The confidence bins that hold trials, lowest first."""

    confidence: Floats  # mean
    accuracy: Floats
    trials: Ints


def rate(correct: Bools) -> Estimate:
    return wilson(int(np.count_nonzero(correct)), np.size(correct))


def balanced_rate(correct: Bools, classes: Bools) -> Estimate:
    """The mean of the two classes' rates."""
    if classes.all() or not classes.any():
        return UNDEFINED
    errors = _sum_of_class_means(~correct / 2, classes.astype(np.int64), wilson(0, len(correct)).high)
    return Estimate(1 - errors.value, 1 - errors.high, 1 - errors.low, errors.trials)


def det_points(target_scores: Floats, nontarget_scores: Floats) -> tuple[Floats, Floats]:
    """False-alarm and miss rates as the threshold rises past each distinct score, from (1, 0) to (0, 1)."""
    if not (len(target_scores) and len(nontarget_scores)):
        return np.empty(0), np.empty(0)
    scores = np.concatenate([target_scores, nontarget_scores])
    return _error_rates(_ranks(scores), np.arange(len(scores)) < len(target_scores))


def eer(scores: Floats, is_target: Bools) -> Estimate:
    """Equal error rate over all pairs of [trials] or [trials, targets], interpolated between the DET points."""
    if scores.shape != is_target.shape:
        raise ValueError(f"scores of shape {scores.shape} have labels of shape {is_target.shape}")
    if is_target.all() or not is_target.any():
        return UNDEFINED
    is_target = is_target.reshape(len(scores), -1)
    ranks = _ranks(scores).reshape(is_target.shape)
    false_alarm, miss = _error_rates(ranks, is_target)
    value = float(_crossings(false_alarm[None], miss[None])[0])

    # A resample crosses within a few standard errors of the whole, so only a few thresholds there are resampled.
    evidence = int(min(is_target.any(axis=1).sum(), (~is_target).any(axis=1).sum()))
    reach = 6 * math.sqrt((value * (1 - value) + 2 / evidence) / evidence)
    near = np.searchsorted(miss - false_alarm, np.linspace(-reach, reach, 25))
    points = np.unique(np.concatenate([[0, len(miss)], near - 1, near]).clip(0, len(miss) - 1))
    steps = np.searchsorted(points, np.arange(len(miss)), side="right")[ranks]
    missed, rejected = (_resampled_rejections(steps, pairs, len(points)) for pairs in (is_target, ~is_target))
    usable = (missed[:, -1] > 0) & (rejected[:, -1] > 0)
    missed, rejected = missed[usable], rejected[usable]
    resampled = _crossings(1 - rejected / rejected[:, -1:], missed / missed[:, -1:])
    return percentile_interval(value, resampled, len(scores), least_high=wilson(0, evidence).high)


def cavg(accepted: Bools, truth: Ints, p_out_of_set: float) -> Estimate:
    """LRE07's cost of decisions [trials, targets]. `truth` is a target's column, or -1 for out of set.

    Targets without trials are left out. With no out-of-set trials, or a prior of 0, the cost is the closed-set one.
    """
    targets = np.unique(truth[truth >= 0])
    if not len(targets):
        return UNDEFINED
    p_other, p_out = _priors(len(targets), p_out_of_set if (truth < 0).any() else 0.0)
    used = (truth >= 0) | (p_out > 0)
    accepted, truth = accepted[used][:, targets], truth[used]
    own = truth[:, None] == targets
    misses, false_alarms = (own & ~accepted).sum(axis=1), (~own & accepted).sum(axis=1)
    costs = _P_TARGET * misses + np.where(truth < 0, p_out, p_other) * false_alarms
    least_high = _P_TARGET * wilson(0, int(own.sum())).high
    return _sum_of_class_means(costs / len(targets), truth, least_high)


def bayes_decisions(log_likelihoods: Floats, out_of_set: Floats | None, p_out_of_set: float) -> Bools:
    """The detection decisions [trials, targets] that minimise Cavg if the log-likelihoods are calibrated."""
    targets = log_likelihoods.shape[1]
    p_other, p_out = _priors(targets, 0.0 if out_of_set is None else p_out_of_set)
    against: Floats = np.full(log_likelihoods.shape, -np.inf)
    if p_other:
        against = math.log(p_other) + log_sum_of_others(log_likelihoods)
    if out_of_set is not None and p_out:
        against = np.logaddexp(against, math.log(p_out) + out_of_set[:, None])
    return log_likelihoods + math.log(_P_TARGET) > against


def cllr(log_likelihoods: Floats, truth: Ints) -> Estimate:
    """Multiclass Cllr in bits, under a flat prior. Trials whose truth is -1 are left out."""
    log_likelihoods, truth = log_likelihoods[truth >= 0], truth[truth >= 0]
    if not len(truth):
        return UNDEFINED
    own = log_likelihoods[np.arange(len(truth)), truth]
    if np.isneginf(own).any():
        return Estimate(math.inf, math.inf, math.inf, len(truth))
    bits = (np.logaddexp.reduce(log_likelihoods, axis=1) - own) / math.log(2)
    return _sum_of_class_means(bits / len(np.unique(truth)), truth)


def perplexity(per_token: Floats, tokens: Floats) -> Estimate:
    """From each trial's natural log-likelihood per token, and its number of tokens."""
    if not tokens.sum():
        return UNDEFINED
    logs, counts = resampled_sums(np.column_stack([per_token * tokens, tokens])).T
    value = math.exp(-(per_token @ tokens) / tokens.sum())
    return percentile_interval(value, np.exp(-logs / counts.clip(1)), len(tokens))


def reliability(confidence: Floats, correct: Bools) -> Reliability:
    members = _confidence_bins(confidence)
    trials = np.count_nonzero(members, axis=0)
    return Reliability(confidence @ members / trials, correct @ members / trials, trials)


def calibration_error(confidence: Floats, correct: Bools) -> Estimate:
    """Top-label expected calibration error, over ten bins of equal width."""
    if not len(confidence):
        return UNDEFINED
    gaps = _confidence_bins(confidence) * (confidence - correct)[:, None] / len(confidence)
    value = float(np.abs(gaps.sum(axis=0)).sum())
    # Noise only ever adds to this error, so percentiles of it would never reach 0. Bound how far the gaps move instead.
    moved = float(np.quantile(np.abs(resampled_sums(gaps) - gaps.sum(axis=0)).sum(axis=1), 0.95))
    high = max(value + moved, wilson(0, len(confidence)).high)
    return Estimate(value, max(value - moved, 0.0), min(high, 1.0), len(confidence))


def _ranks(scores: Floats) -> Ints:
    """Tied scores share a rank, so that no threshold parts them."""
    if np.isnan(scores).any():
        raise ValueError("a score is NaN")
    return np.unique(scores.ravel(), return_inverse=True)[1]


def _error_rates(ranks: Ints, is_target: Bools) -> tuple[Floats, Floats]:
    points = int(ranks.max()) + 2
    missed, rejected = (np.bincount(ranks[pairs] + 1, minlength=points).cumsum() for pairs in (is_target, ~is_target))
    return 1 - rejected / rejected[-1], missed / missed[-1]


def _crossings(false_alarm: Floats, miss: Floats) -> Floats:
    """Where each of the DET curves [curves, points] meets the diagonal."""
    gap = miss - false_alarm
    curves, after = np.arange(len(gap)), (gap >= 0).argmax(axis=1)
    back = gap[curves, after] / (gap[curves, after] - gap[curves, after - 1])
    return np.asarray(miss[curves, after] * (1 - back) + miss[curves, after - 1] * back)


def _resampled_rejections(steps: Ints, pairs: Bools, points: int) -> Floats:
    """How many of `pairs` each resample rejects at each threshold, given the first threshold that rejects each."""
    cells = (np.arange(len(steps))[:, None] * points + steps)[pairs]
    by_trial = np.bincount(cells, minlength=len(steps) * points).reshape(-1, points)
    return resampled_sums(by_trial.astype(np.float32)).cumsum(axis=1, dtype=np.float64)


def _priors(targets: int, p_out_of_set: float) -> tuple[float, float]:
    """The priors of each other target and of the out-of-set class, which together make up 1 - Ptar."""
    if not 0 <= p_out_of_set <= 1 - _P_TARGET:
        raise ValueError(f"the out-of-set prior must lie between 0 and {1 - _P_TARGET}, not {p_out_of_set}")
    if targets == 1:
        return 0.0, (1 - _P_TARGET if p_out_of_set else 0.0)
    return (1 - _P_TARGET - p_out_of_set) / (targets - 1), p_out_of_set


def _sum_of_class_means(costs: Floats, classes: Ints, least_high: float = 0.0) -> Estimate:
    members = _memberships(classes)
    means = costs @ members / members.sum(axis=0)
    sums, sizes = np.hsplit(resampled_sums(np.hstack([members * costs[:, None], members])), 2)
    resampled = np.where(sizes > 0, sums / np.maximum(sizes, 1), means)  # a class not drawn keeps its mean
    return percentile_interval(float(means.sum()), resampled.sum(axis=1), len(costs), least_high)


def _confidence_bins(confidence: Floats) -> Floats:
    return _memberships((confidence * _BINS).astype(np.int64).clip(0, _BINS - 1))


def _memberships(labels: Ints) -> Floats:
    """One column of 0 and 1 for each label that occurs."""
    return np.asarray(labels[:, None] == np.unique(labels), dtype=np.float64)
