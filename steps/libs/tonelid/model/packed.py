"""What packed models of speech and of transcripts share: their languages, their systems, and calibrated decisions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from tonelid.arrays import Floats
from tonelid.backend.cascade import EARLY, LARGE, LATE, SCOUT
from tonelid.backend.fusion import Evidence, Fusion, log_odds, open_set
from tonelid.backend.paper import PRUNED
from tonelid.backend.task import NO_SPEECH, UNKNOWN, Task
from tonelid.data.language_resolver import LanguageResolver
from tonelid.errors import TonelidError
from tonelid.model.decision import DEFAULT_POLICY, Decision, Policy

_LEAST_UNKNOWN_BESIDE_A_SHORTLIST = 0.25


class Timed(Protocol):
    @property
    def seconds(self) -> float: ...


S = TypeVar("S", bound=Timed)  # an utterance, as the model takes it


class PackedModel(ABC, Generic[S]):
    def __init__(self, manifest: Mapping[str, Any]) -> None:
        self.manifest, self.task = manifest, Task.of_model(manifest)
        self.systems: list[str] = manifest["systems"]
        self.fusions = {name: Fusion.from_description(fields) for name, fields in manifest["fusions"].items()}
        self.names: dict[str, dict[str, str | None]] = manifest["names"]
        self.resolver = LanguageResolver({label: self.names[label] for label in self.task.languages})
        self.calibrated = set(self.fusions)
        self.unknown_prior: float = manifest["unknown_prior"]

    def choose_system(self, name: str | None, policy: Policy = DEFAULT_POLICY) -> str:
        """The system to use, after checking that it can follow the policy."""
        if name is not None and name not in self.systems:
            raise TonelidError(f"this model has no system {name}; it has {', '.join(self.systems)}")
        name = name or self.systems[0]
        if name not in self.calibrated and (policy.languages or policy.priors or policy.min_probability):
            raise TonelidError(f"the system {name} gives no probabilities, so takes no shortlist, priors or least one")
        self.priors(policy)
        return name

    def decide(self, speech: S, system: str, policy: Policy = DEFAULT_POLICY) -> Decision:
        if not speech.seconds:
            unknown = {UNKNOWN: -PRUNED} if system in self.calibrated else {}
            return Decision(NO_SPEECH, dict.fromkeys(self.task.targets, PRUNED) | unknown)
        if system not in self.calibrated:
            return self._decide_as_published(speech, system, policy.closed_set)
        decision = self.conclude(*self.answer_posteriors(speech, system, policy), policy)
        if decision.language != UNKNOWN or system not in ("fused", SCOUT, EARLY, LATE, LARGE):
            return decision
        return replace(decision, likeliest=self.likeliest(speech, system))

    def likeliest(self, speech: S, system: str) -> str | None:
        log_likelihoods = self.log_likelihoods(speech, system)
        return self.task.languages[log_likelihoods.argmax()] if log_likelihoods.max() > 0 else None

    def name_of(self, label: str) -> str:
        return str(self.names[label]["name"])

    def answer_posteriors(self, speech: S, system: str, policy: Policy) -> tuple[list[str], Floats]:
        answers, (logs,) = self.log_posteriors(self.log_likelihoods(speech, system)[None], policy)
        return answers, logs

    @abstractmethod
    def evidence(self, speech: S, system: str) -> Evidence: ...

    def log_likelihoods(self, speech: S, system: str) -> Floats:
        return np.asarray(self.fusions[system].log_likelihoods(self.evidence(speech, system))[0])

    def priors(self, policy: Policy) -> dict[str, float]:
        listed = self.resolver.resolve_labels(policy.languages) or self.task.targets
        priors = {
            text if text == UNKNOWN else self.resolver.resolve_label(text): prior
            for text, prior in policy.priors.items()
        }
        return replace(policy, priors=priors).answer_priors(listed, self.unknown_prior_with(listed))

    def unknown_prior_with(self, targets: Collection[str]) -> float:
        """A model of many languages expects few others, but not once most of its own count as others."""
        return max(self.unknown_prior, _LEAST_UNKNOWN_BESIDE_A_SHORTLIST * (len(targets) < len(self.task.targets)))

    def usual_priors(self, system: str) -> dict[str, float] | None:
        """None for a system that gives no probabilities."""
        return None if system in self.systems and system not in self.calibrated else self.priors(DEFAULT_POLICY)

    def _as_evidence(self, speech: S, scores: Sequence[Floats]) -> Evidence:
        return Evidence(np.array([scores]), np.array([speech.seconds]), np.ones((1, len(scores[0])), dtype=bool))

    def log_posteriors(self, log_likelihoods: Floats, policy: Policy) -> tuple[list[str], Floats]:
        """The possible answers, and their log-probabilities for each row of log-likelihoods."""
        priors, languages = self.priors(policy), self.task.languages
        logs = open_set(log_likelihoods, np.array([priors.get(label, 0.0) for label in languages]), priors[UNKNOWN])
        return list(priors), logs[:, [*map(languages.index, list(priors)[:-1]), -1]]

    def conclude(self, answers: Sequence[str], logs: Floats, policy: Policy) -> Decision:
        scores = dict(zip(answers, log_odds(logs).clip(PRUNED, -PRUNED).tolist(), strict=True))
        probabilities = {answers[index]: float(np.exp(logs[index])) for index in np.argsort(-logs, kind="stable")}
        best = next(iter(probabilities))
        return Decision(best if probabilities[best] >= policy.min_probability else UNKNOWN, scores, probabilities)

    @abstractmethod
    def _decide_as_published(self, speech: S, system: str, closed_set: bool) -> Decision:
        """The decision of one of the papers' systems."""
