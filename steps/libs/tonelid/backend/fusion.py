"""Calibrated fusion: which known language is it, and is it a known language at all?

No weight belongs to one language, so languages can be added or removed without refitting.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tonelid.arrays import Bools, Floats, Ints

# Evidence grows with the amount of speech and then levels off: each weight is a sum of curves t / (t + τ).
_HALF_SECONDS = np.array([0.7, 3.0, 12.0])
_SURE, _FAIR_SHARE = 0.98, 0.1
# These mean something in themselves; the others only against other languages.
_ABSOLUTE_STREAMS = ("nearness", "closeness", "token", "overlap", "background")


class Evidence(NamedTuple):
    scores: Floats  # [trial, stream, language]; NaN where a stream does not know a language
    seconds: Floats  # of speech
    known: Bools  # [trial, language]: false for a language that is left out


def growth(seconds: Floats) -> Floats:
    curves: Floats = seconds[:, None] / (seconds[:, None] + _HALF_SECONDS)
    return curves


def log_softmax(values: Floats) -> Floats:
    normalised: Floats = values - np.logaddexp.reduce(values, axis=-1, keepdims=True)
    return normalised


def centred(evidence: Evidence) -> Floats:
    """A language that a stream does not know counts as its average one."""
    scored = ~np.isnan(evidence.scores)
    scores, counted = np.where(scored, evidence.scores, 0), scored & evidence.known[:, None, :]
    means = scores.sum(axis=2, keepdims=True, where=counted) / counted.sum(axis=2, keepdims=True).clip(1)
    return np.asarray((scores - means.astype(scores.dtype)) * scored)


@dataclass(frozen=True)
class Fusion:
    streams: tuple[str, ...]
    weights: Floats  # [stream, curve]
    familiarity_weights: Floats  # for `familiarity_features`
    unfamiliar_scale: float = 1.0  # of the evidence for a language never met, which a strange recording gives too
    judge: "Fusion | None" = None  # of some of the streams: it says in this one's place whether a language is known
    doubt: float = 0.0  # taken from the log-odds of a known language

    def describe(self) -> dict[str, Any]:
        own = {name: np.asarray(value).tolist() for name, value in vars(self).items() if name != "judge"}
        return own | ({"judge": self.judge.describe()} if self.judge else {})

    @classmethod
    def from_description(cls, fields: Mapping[str, Any]) -> Self:
        return cls(
            tuple(fields["streams"]),
            np.array(fields["weights"]),
            np.array(fields["familiarity_weights"]),
            fields.get("unfamiliar_scale", 1.0),
            cls.from_description(fields["judge"]) if "judge" in fields else None,
            fields.get("doubt", 0.0),
        )

    def contributions(self, evidence: Evidence) -> Floats:
        """What each stream adds to each language's log-likelihood: [trial, stream, language]."""
        weighted: Floats = centred(evidence) * (growth(evidence.seconds) @ self.weights.T)[:, :, None]
        return weighted

    def _fused(self, evidence: Evidence) -> Floats:
        return np.where(evidence.known, self.contributions(evidence).sum(axis=1), -np.inf)

    def familiarity_features(self, evidence: Evidence) -> Floats:
        """How well the best language fits, and all on average, times each curve; last, the curves alone."""
        fused = self._fused(evidence)
        absolute = np.array([name.endswith(_ABSOLUTE_STREAMS) for name in self.streams])[None, :, None]
        scores = np.where(absolute & ~np.isnan(evidence.scores), evidence.scores, centred(evidence))
        best = scores[np.arange(len(fused)), :, fused.argmax(axis=1)]
        overall = np.logaddexp.reduce(fused, axis=1) - np.log(evidence.known.sum(axis=1))
        fit = np.column_stack([best, overall, np.ones(len(best))])
        features: Floats = fit[:, :, None] * growth(evidence.seconds)[:, None, :]
        return features.reshape(len(fit), -1)

    def _familiarity(self, evidence: Evidence) -> Floats:
        if not self.judge:
            return np.asarray(self.familiarity_features(evidence) @ self.familiarity_weights)
        rows = [self.streams.index(stream) for stream in self.judge.streams]
        return self.judge._familiarity(evidence._replace(scores=evidence.scores[:, rows]))

    def log_likelihoods(self, evidence: Evidence) -> Floats:
        """[trial, language], where a language that the model has never met has 0."""
        familiarity = self._familiarity(evidence) - self.doubt
        familiarity = np.maximum(familiarity, self.unfamiliar_scale * familiarity)
        closed = log_softmax(self._fused(evidence))
        ratios: Floats = closed + (np.log(evidence.known.sum(axis=1)) + familiarity)[:, None]
        return ratios


def open_set(log_likelihoods: Floats, priors: Floats, unknown_prior: float) -> Floats:
    """Log-probabilities [trial, language + 1], the last for `unknown`.

    A language whose prior is 0 is one to reject. Such languages share half of `unknown_prior`, if there are any,
    and the rest goes to languages never met. The other priors are scaled to make up the whole.
    """
    rejected = log_likelihoods[:, priors == 0]
    unknown = np.zeros(len(log_likelihoods))
    if rejected.size:
        unknown = np.logaddexp(unknown, np.logaddexp.reduce(rejected, axis=1) - np.log(rejected.shape[1])) - np.log(2)
    with np.errstate(divide="ignore"):
        log_priors = np.log([*priors / priors.sum() * (1 - unknown_prior), unknown_prior])
    return log_softmax(np.column_stack([log_likelihoods, unknown]) + log_priors)


def is_mixed(log_likelihoods: Floats, lengths: Ints) -> bool:
    """Whether a fair share of these parts [part, language] of some speech is surely not in its main language."""
    with_never_met = np.pad(log_likelihoods, ((0, 0), (0, 1)))
    sure = lengths @ (log_softmax(with_never_met) > np.log(_SURE))
    return bool(sure.sum() - sure.max() > _FAIR_SHARE * lengths.sum())


def log_odds(log_probabilities: Floats) -> Floats:
    """Of each entry of one distribution against all the others, exact even where a probability rounds to 1."""
    odds: Floats = log_probabilities - log_sum_of_others(log_probabilities)
    return odds


def log_sum_of_others(logs: Floats) -> Floats:
    """For each entry along the last axis, the log of the sum of the rest."""
    sums = np.full(logs.shape, -np.inf)
    sums[..., 1:] = np.logaddexp.accumulate(logs[..., :-1], axis=-1)
    sums[..., :-1] = np.logaddexp(sums[..., :-1], np.logaddexp.accumulate(logs[..., :0:-1], axis=-1)[..., ::-1])
    return sums
