"""Speech in, features out: the one route for training, testing and identifying."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tonelid.arrays import Floats
from tonelid.features.encoder import Encoder, Window
from tonelid.features.extracted import NO_FEATURES, Features, join_features
from tonelid.features.mfcc import MfccEncoder
from tonelid.features.passages import Speech, SpeechSampler, spoken_passages
from tonelid.features.vad import band_level
from tonelid.features.whisper.checkpoint import Checkpoint
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.files import read_json, write_json
from tonelid.needs import F0, Needs

_LEVELS = 24  # of a stored frame, in each standard deviation
_NAME = "frontend.json"


@dataclass(frozen=True, eq=False)
class Frontend:
    encoder: Encoder
    mfcc_high_hz: float
    f0_min_hz: float
    f0_max_hz: float

    def passages(self, blocks: Iterable[Floats]) -> Iterator[Speech]:
        """All of some audio that may be speech."""
        return spoken_passages(blocks, self.encoder.vad)

    def sampled_passages(self, samples: Floats) -> list[Speech]:
        sampler = SpeechSampler(self.encoder.vad)
        sampler.push(samples)
        return sampler.passages()

    def extract(self, passages: Iterable[Speech], needs: Needs) -> Features:
        return self.assemble(((speech, list(self.encoder.encode(speech))) for speech in passages), needs)

    def assemble(self, encoded: Iterable[tuple[Speech, Sequence[Window]]], needs: Needs, deep: bool = True) -> Features:
        """From passages and their windows. Unless `deep`, the encoder goes no further than it has."""
        return join_features([self._assemble(speech, windows, needs, deep) for speech, windows in encoded if windows])

    def _assemble(self, speech: Speech, windows: Sequence[Window], needs: Needs, deep: bool) -> Features:
        vectors = [{**window.vectors, **(window.deeper() if deep else {})} for window in windows]

        speech = speech.at(np.concatenate([window.steps for window in windows]))
        features = replace(
            NO_FEATURES,
            regions=speech.regions.astype(np.int32),
            window_steps=np.array([len(window.steps) for window in windows], dtype=np.int32),
            vectors={name: np.concatenate([own[name] for own in vectors], dtype=np.float16) for name in vectors[0]},
        )
        if needs:
            frames = np.rint(np.concatenate([window.frames for window in windows]) * _LEVELS).clip(-127, 127)
            level = band_level(speech.power).astype(np.float16)
            features = replace(features, frames=frames.astype(np.int8), level=level)
        if F0 in needs:
            from tonelid.features.f0 import track_f0  # pysptk is only for the streams that need it

            f0 = track_f0(speech.samples, self.f0_min_hz, self.f0_max_hz)
            features = replace(features, f0=f0.astype(np.float16))
        return features

    def observations(self, features: Features) -> Floats:
        return self.encoder.observations(features.frames.astype(np.float32) / _LEVELS)

    def save(self, folder: Path) -> dict[str, Any] | None:
        """Returns what identifies the encoder's pretrained weights."""
        checkpoint = self.encoder.save(folder)
        write_json(folder / _NAME, vars(self) | {"encoder": checkpoint})
        return checkpoint

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        stored = read_json(folder / _NAME)
        if checkpoint := stored.pop("encoder"):
            return cls(WhisperEncoder.stored(folder, Checkpoint(**checkpoint), device), **stored)
        return cls(MfccEncoder.stored(folder, stored["mfcc_high_hz"]), **stored)
