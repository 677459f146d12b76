"""A model's answer, and what the user can tell it beforehand."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tonelid.backend.task import UNKNOWN
from tonelid.errors import TonelidError


@dataclass(frozen=True)
class Decision:
    language: str  # a target, "unknown" or "no-speech"
    scores: dict[str, float]  # higher is likelier; a calibrated system's are log-odds, and include "unknown"
    probabilities: dict[str, float] = field(default_factory=dict)  # likeliest first; empty if the system gives none
    shares: dict[str, float] = field(default_factory=dict)  # of the speech, if it is in several languages
    likeliest: str | None = None  # for `unknown`: the language that it probably is, if the model has heard of one
    warning: str | None = None  # how much of the audio could not be decoded
    duration: float | None = None  # seconds of audio read
    speech_seconds: float | None = None  # in all of that; estimated if only part was heard


@dataclass(frozen=True)
class Policy:
    closed_set: bool = False  # the language is certainly a target
    languages: Sequence[str] = ()  # a shortlist, also as one string; the other languages then count as unknown
    priors: Mapping[str, float] = field(default_factory=dict)  # the answers not listed share what is left
    min_probability: float = 0.0  # a target below this is answered as unknown
    stop_probability: float | None = None  # listening ends once surer than this; by default, as the model was fitted

    def enough(self, fitted: float) -> float:
        """How sure an answer must be for no more effort to be spent on it."""
        return max(fitted if self.stop_probability is None else self.stop_probability, self.min_probability)

    def answer_priors(self, listed: Sequence[str], unknown_prior: float) -> dict[str, float]:
        """The prior of each possible answer, `unknown` last."""
        unknown = 0.0 if self.closed_set else unknown_prior
        usual = dict.fromkeys(listed, (1 - unknown) / len(listed)) | {UNKNOWN: unknown}
        for label, prior in self.priors.items():
            if not usual.get(label):
                raise TonelidError(
                    f"a prior for {label}, which is not among the answers: {' '.join(filter(usual.get, usual))}"
                )
            if not 0 < prior <= 1:
                raise TonelidError(f"the prior of {label} must be above 0 and at most 1, not {prior}")
        for name, probability in (("least", self.min_probability), ("stopping", self.stop_probability or 0)):
            if not 0 <= probability <= 1:
                raise TonelidError(f"the {name} probability must be from 0 to 1, not {probability}")
        left = 1 - sum(self.priors.values())
        if left < -1e-6:
            raise TonelidError(f"the priors add up to {1 - left:g}, which is more than 1")
        others = sum(prior for label, prior in usual.items() if label not in self.priors)
        priors = {label: self.priors.get(label, max(left, 0) * prior / (others or 1)) for label, prior in usual.items()}
        if not any(priors[target] for target in listed):
            raise TonelidError("the priors leave nothing for any target")
        total = sum(priors.values())
        return {label: prior / total for label, prior in priors.items()}


DEFAULT_POLICY = Policy()


def join_warnings(*warnings: str | None) -> str | None:
    """Return those of `warnings` that are set as one `Decision.warning`."""
    return "; ".join(filter(None, warnings)) or None


def parse_priors(text: str) -> dict[str, float]:
    """Parse pairs such as `eng=0.6`, separated by commas or spaces. A language's name may contain spaces."""
    priors = {}
    for pair in re.findall(r"[^\s,][^,=]*(?:=\s*[^\s,]*)?", text):
        label, _, number = pair.partition("=")
        try:
            priors[label.strip()] = float(number)
        except ValueError:
            raise TonelidError(f"prior {pair}: expected LANGUAGE=PROBABILITY, such as eng=0.6") from None
    return priors
