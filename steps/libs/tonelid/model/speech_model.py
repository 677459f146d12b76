"""A packed model that was trained on speech."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tonelid.arrays import Floats
from tonelid.backend.cascade import sureness
from tonelid.backend.fusion import Evidence, is_mixed
from tonelid.backend.gate import branch_languages, class_scores, groupings
from tonelid.backend.paper import PAPER_SYSTEMS, PRUNED
from tonelid.backend.task import TONAL
from tonelid.extras import require_extra
from tonelid.features.encoder import Encoder
from tonelid.features.extracted import Features, join_features
from tonelid.model.decision import Decision, Policy
from tonelid.model.packed import PackedModel
from tonelid.model.paper_systems import decide_as_published
from tonelid.model.storage import HMM_FOLDER, read_manifest
from tonelid.needs import F0, PHONES, Needs
from tonelid.streams import stream_class
from tonelid.streams.extractor import Extractor

if TYPE_CHECKING:
    from tonelid.streams.large import LargeStream

# `fused` has the soft gate. Its rivals have no prosodic stream. The oracle needs the answer, so is never packed.
NO_GATE, HARD_GATE, ORACLE_GATE = "fused-no-gate", "fused-hard-gate", "fused-oracle-gate"
WHOLE = "fused-whole"  # `fused` that never stops early, for the report
GATE_SYSTEM = "prosody"  # its probabilities, summed by class, are the gate's


class SpeechModel(PackedModel[Features]):
    def __init__(self, folder: Path, device: str = "cpu", manifest: Mapping[str, Any] | None = None) -> None:
        manifest = manifest or read_manifest(folder)
        super().__init__(manifest)
        if any(stream_class(name).needs for name in manifest["streams"]):
            require_extra("recipe", f"{folder} has phone recognisers")
        self.extractor = Extractor(folder / manifest["frontend"], folder / HMM_FOLDER, device)
        self.streams = {
            name: stream_class(name)(folder, self.task, self.extractor, options)
            for name, options in manifest["streams"].items()
        }
        self._stream_of = {score: stream for stream in self.streams.values() for score in stream.titles}
        self.groupings = groupings(self.task) if GATE_SYSTEM in self.fusions else {}
        self.calibrated.add(HARD_GATE)
        # A window alone has only its vectors.
        self._window_system = next((one for one in self.systems if one in self.fusions and not self.needs(one)), None)
        self.thresholds: dict[str, float] = manifest.get("cascade", {})

    def needs(self, system: str = "fused") -> Needs:
        if system in PAPER_SYSTEMS:
            return {PHONES, F0} if PAPER_SYSTEMS[system].gated else {PHONES}
        scores = self.fusions["fused" if system == HARD_GATE else system].streams
        return {need for score in scores for need in self._stream_of[score].needs}

    def join(self, parts: list[Features]) -> Features:
        return join_features(parts, self.extractor.frontend.encoder.stride)

    @property
    def large(self) -> "LargeStream | None":
        return cast("LargeStream | None", self.streams.get("large"))

    def encoders(self) -> list[Encoder]:
        """The cheapest first."""
        own = [one.frontend.encoder for one in (self.extractor.scout, self.extractor) if one]
        return [*own, *([self.large.encoder] if self.large else [])]

    def sureness(self, speech: Features, system: str, policy: Policy) -> float:
        return float(sureness(self.log_likelihoods(speech, system), self.answer_posteriors(speech, system, policy)[1]))

    def answer_posteriors(self, speech: Features, system: str, policy: Policy) -> tuple[list[str], Floats]:
        """Speech whose windows are surely in different languages gives each language its share."""
        if system == "fused" and self._window_system and len(steps := speech.window_steps) > 1:
            by_window = speech.memo(
                is_mixed,
                lambda: np.array([self.log_likelihoods(one, str(self._window_system)) for one in speech.windows()]),
            )
            if is_mixed(by_window, steps):
                answers, logs = self.log_posteriors(by_window, policy)
                return answers, np.logaddexp.reduce(logs + np.log(steps / steps.sum())[:, None])
        return super().answer_posteriors(speech, system, policy)

    def likeliest(self, speech: Features, system: str) -> str | None:
        streams = dict.fromkeys(self._stream_of[score] for score in self.fusions[system].streams)
        return next(filter(None, (one.likeliest(speech) for one in streams)), None) or super().likeliest(speech, system)

    def name_of(self, label: str) -> str:
        others = {label: names for stream in self.streams.values() for label, names in stream.other_names().items()}
        return str((others | self.names)[label]["name"])

    def class_scores(self, speech: Features, grouping: str) -> dict[str, float]:
        """The log-probability of each class by prosody alone."""
        return class_scores(self.task, self.log_likelihoods(speech, GATE_SYSTEM), self.groupings[grouping])

    def evidence(self, speech: Features, system: str) -> Evidence:
        gated = system == "fused" and HARD_GATE in self.systems
        return self._in_branch(speech, system, self._branch(speech, self.manifest["gate_certainty"]) if gated else None)

    def log_likelihoods(self, speech: Features, system: str) -> Floats:
        if system == HARD_GATE:
            return self.behind_hard_gate(speech, self._branch(speech, certainty=0))
        return speech.memo((self, system), partial(super().log_likelihoods, speech, system))

    def behind_hard_gate(self, speech: Features, tonal: bool | None) -> Floats:
        log_likelihoods = self.fusions[NO_GATE].log_likelihoods(self._in_branch(speech, NO_GATE, tonal))[0]
        return np.where(branch_languages(self.task, tonal), log_likelihoods, PRUNED)

    def _branch(self, speech: Features, certainty: float) -> bool | None:
        """Whether the speech is tonal, or None if prosody is not that sure."""
        tonal = float(np.exp(self.class_scores(speech, "tone")[TONAL]))
        return tonal > 0.5 if max(tonal, 1 - tonal) > certainty else None

    def _in_branch(self, speech: Features, system: str, tonal: bool | None) -> Evidence:
        kept, names = branch_languages(self.task, tonal), self.fusions[system].streams
        return self._as_evidence(speech, [self._stream_of[name].scores(speech, kept)[name] for name in names])

    def _decide_as_published(self, speech: Features, system: str, closed_set: bool) -> Decision:
        return decide_as_published(self.streams, self.manifest, speech, system, closed_set)
