"""Which languages are named, which are rejected, and how the tonal gate divides them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

UNKNOWN = "unknown"
NO_SPEECH = "no-speech"

# The branches of a system: one without the gate, two with it.
UNGATED, NON_TONAL, TONAL = BRANCHES = ("all", "non-tonal", "tonal")


@dataclass(frozen=True)
class Task:
    targets: tuple[str, ...]
    non_targets: tuple[str, ...]
    tonal: Mapping[str, bool | None]  # None where it is not known
    rhythm: Mapping[str, str | None] = field(default_factory=dict)  # stress or syllable

    @classmethod
    def of_model(cls, manifest: Mapping[str, Any]) -> Self:
        return cls(tuple(manifest["targets"]), tuple(manifest["non_targets"]), manifest["tonal"], manifest["rhythm"])

    @property
    def languages(self) -> tuple[str, ...]:
        return self.targets + self.non_targets

    @cached_property
    def branches(self) -> tuple[str, ...]:
        return BRANCHES if {True, False} <= {self.tonal[target] for target in self.targets} else (UNGATED,)

    @property
    def has_gate(self) -> bool:
        return TONAL in self.branches

    def candidates(self, branch: str) -> tuple[str, ...]:
        """The targets that a branch can name. One of unknown tone is in both."""
        allowed = (None, True, False) if branch == UNGATED else (None, branch == TONAL)
        return tuple(target for target in self.targets if self.tonal[target] in allowed)

    def background(self, branch: str) -> tuple[str, ...]:
        """What a branch's UBPM trains on: the languages that it cannot name or, with none such, all."""
        candidates = self.candidates(branch)
        return tuple(language for language in self.languages if language not in candidates) or self.languages
