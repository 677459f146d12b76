"""The part of a model that knows no target language: from speech to all that its streams need."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tonelid.features.extracted import NO_FEATURES, Features, join_features
from tonelid.features.frontend import Frontend
from tonelid.features.passages import Speech, pieces_if_long
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.needs import Needs

if TYPE_CHECKING:
    from tonelid.hmm.recogniser_set import RecogniserSet

SCOUT_FOLDER = "scout"  # in the front end's


class Extractor:
    def __init__(self, frontend_folder: Path, hmm_folder: Path, device: str = "cpu") -> None:
        self.frontend, self._hmm_folder = Frontend.load(frontend_folder, device), hmm_folder
        self.device, scout = device, frontend_folder / SCOUT_FOLDER
        self.scout = Extractor(scout, hmm_folder, device) if scout.is_dir() else None

    @cached_property
    def recognisers(self) -> "RecogniserSet":
        from tonelid.hmm.recogniser_set import RecogniserSet  # numba is only for the streams that need it

        return RecogniserSet(self._hmm_folder, self.frontend.encoder.stride)

    def extract(self, passages: Iterable[Speech], needs: Needs) -> Features:
        return self.decode(self.frontend.extract(passages, needs), needs)

    def decode(self, features: Features, needs: Needs) -> Features:
        """The frames, which are the bulk, give way to their tokens."""
        if not needs or not features.seconds:
            return features
        tokens = self.recognisers.decode(self.frontend.observations(features), needs)
        return replace(features, frames=NO_FEATURES.frames, tokens=tokens)

    def scouted(self, passages: Sequence[Speech]) -> Features | None:
        return self.scout.extract(pieces_if_long(passages), ()) if self.scout else None

    def for_fitting(self, passages: Iterable[Speech], needs: Needs) -> Features:
        """Not yet decoded. Wherever the encoder finds speech the scout has vectors too, so that both fit on it."""
        parts = []
        for speech in passages:
            if (features := self.frontend.extract([speech], needs)).seconds:
                scouted = self.scouted([speech])
                scouted = self._no_vad.extract([speech], ()) if scouted and not scouted.seconds else scouted
                parts.append(replace(features, scout=scouted))
        return join_features(parts)

    @cached_property
    def _no_vad(self) -> Frontend:
        assert self.scout
        encoder = cast(WhisperEncoder, self.scout.frontend.encoder)
        return replace(self.scout.frontend, encoder=replace(encoder, drops_other_sounds=False))
