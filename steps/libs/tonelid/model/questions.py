"""Yes or no, for one language."""

from dataclasses import replace
from typing import Any

from tonelid.model.decision import Decision, Policy
from tonelid.model.packed import PackedModel
from tonelid.model.records import Record, record_of


class Question:
    """With no language, it leaves the policy and the records as they are."""

    def __init__(self, model: PackedModel[Any], language: str | None, policy: Policy) -> None:
        self._model, self.label, self.policy = model, language and model.resolver.resolve_label(language), policy
        if self.label:  # it may be a language that the model otherwise rejects
            shortlist = model.resolver.resolve_labels(policy.languages) or model.task.targets
            self.policy = replace(policy, languages=[*shortlist, self.label])

    def record(self, decision: Decision) -> Record:
        return record_of(self._model, decision) | self.answer("is", decision.probabilities.get(self.label or "", 0.0))

    def answer(self, kind: str, probability: float) -> Record:
        answer = "yes" if probability >= (self.policy.min_probability or 0.5) else "no"
        return {kind: self.label, "answer": answer, "probability": probability} if self.label else {}
