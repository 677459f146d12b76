"""A larger Whisper's opinion, asked only about speech that leaves the model in doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tonelid.arrays import Bools, Floats
from tonelid.backend.cascade import LARGE
from tonelid.backend.task import Task
from tonelid.features.encoder import WINDOW_STEPS
from tonelid.features.extracted import DECODER_LOGITS, LARGE_LOGITS, Features
from tonelid.features.passages import Speech
from tonelid.features.spectrum import FRAME_RATE
from tonelid.features.whisper.checkpoint import Checkpoint, find_checkpoint
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.settings import Settings
from tonelid.streams.decoder import DecoderStream
from tonelid.streams.extractor import Extractor
from tonelid.streams.stream import StreamScores

_LEAST_STEPS = 6 * FRAME_RATE  # turbo takes many a shorter window for English


class LargeStream(DecoderStream):
    """Its profiles are those of the model's own decoder, so neither fitting nor enrolling runs the larger one."""

    titles: ClassVar = {f"large {score}": f"larger {title}" for score, title in DecoderStream.titles.items()}
    system = None
    serves = LARGE
    stored_as = "large.npz"

    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        super().__init__(folder, task, extractor, options)
        self.encoder = WhisperEncoder(
            Checkpoint(**options), extractor.device, drops_other_sounds=False, least_steps=_LEAST_STEPS
        )

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any] | None:
        if settings.large_encoder == "none":
            return None
        checkpoint = find_checkpoint(settings.large_encoder, 0, decoder=True)
        return asdict(replace(checkpoint, layers=checkpoint.layers[-1:]))

    def hear(self, passages: Sequence[Speech], features: Features) -> Floats:
        """Its logits, for the first of the speech that `features` found in those passages."""
        found = features.steps()[:WINDOW_STEPS]
        parts = [one.at(rows) for one in passages if len(rows := np.flatnonzero(np.isin(one.steps(), found)))]
        [window] = self.encoder.encode(Speech(*map(np.concatenate, zip(*parts, strict=True))))
        return window.deeper()[DECODER_LOGITS]

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        # Later checkpoints add Cantonese after the other languages, and the profiles may lack it.
        logits = features.vectors[LARGE_LOGITS][None, : len(next(iter(self.means.values())))]
        scores = self._score(logits, self.transform(self.shared, logits))
        return {name: own[0] for name, own in zip(self.titles, scores.values(), strict=True)}
