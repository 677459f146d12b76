"""A smaller Whisper that hears the speech first: other streams, on its vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from tonelid.arrays import Arrays, Bools
from tonelid.backend.cascade import SCOUT
from tonelid.backend.task import Task
from tonelid.features.extracted import Features
from tonelid.settings import Settings
from tonelid.streams import stream_class
from tonelid.streams.extractor import Extractor
from tonelid.streams.stream import Stream, StreamScores, TrainingSet

PREFIX = "scout "  # of its scores' names

_WITH_A_WORLD, _ALONE = ("background", "wccn"), ("wccn", "decoder")
_USUAL = "openai/whisper-tiny"
_WORTH_SPARING = ("openai/whisper-small", "openai/whisper-medium", "openai/whisper-large")


def scout_encoder(settings: Settings) -> str | None:
    if "scout" not in settings.streams or "none" in (settings.encoder, settings.scout):
        return None
    if settings.scout != "auto":
        return settings.scout
    return _USUAL if settings.encoder.startswith(_WORTH_SPARING) else None


class ScoutStream(Stream):
    titles: ClassVar = {
        PREFIX + score: f"scout: {title}"
        for name in _WITH_A_WORLD + _ALONE
        for score, title in stream_class(name).titles.items()
    }
    serves = SCOUT
    stored_as = "scout"

    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        super().__init__(folder, task, extractor, options)
        assert extractor.scout
        self._streams = [stream_class(name)(self.path, task, extractor.scout, {}) for name in options["streams"]]

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any] | None:
        if not (encoder := scout_encoder(settings)):
            return None
        has_world = "background" in settings.streams and all(
            stream_class("background").options_for(task, own) is not None
            for own in (settings, replace(settings, encoder=encoder))
        )
        return {"streams": list(_WITH_A_WORLD if has_world else _ALONE)}

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        options, scout = cls.options_for(training.task, training.settings), training.extractor.scout
        assert options and scout
        settings = replace(training.settings, encoder=str(scout_encoder(training.settings)))
        own = replace(training, features=_scouted(training.features), settings=settings, extractor=scout)
        kinds = map(stream_class, options["streams"])
        return {
            PREFIX + name: scores
            for kind in kinds
            for name, scores in kind.fit(own, path / kind.stored_as, notes).items()
        }

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        [own] = _scouted([features])
        return {PREFIX + name: scores for one in self._streams for name, scores in one.scores(own, kept).items()}

    def enrol(self, language: str, speech: Sequence[Features], had: float) -> None:
        for stream in self._streams:
            stream.enrol(language, _scouted(speech), had)

    def save(self, task: Task) -> None:
        for stream in self._streams:
            stream.save(task)

    def likeliest(self, features: Features) -> str | None:
        return self._streams[0].likeliest(*_scouted([features]))


def _scouted(speech: Sequence[Features]) -> list[Features]:
    return [features.scout for features in speech if features.scout]
