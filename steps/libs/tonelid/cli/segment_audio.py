"""The audio of `tonelid segment`'s inputs, which clips and pages read a second time."""

import shutil
import sys
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from tonelid.audio.recording import Recording
from tonelid.cli.common import raw_of
from tonelid.cli.inputs import Input, each_channel
from tonelid.data.datadir import Utterance
from tonelid.data.utterance_audio import UtteranceOpener
from tonelid.errors import TonelidError


class Opener:
    def __init__(self, arguments: Namespace, scratch: Path, reads_again: bool) -> None:
        channel, track, self._raw = arguments.channel, arguments.track, raw_of(arguments)
        self._each, self._channel = channel == "each", channel if isinstance(channel, int) else None
        self._track, self._scratch, self._reads_again = track, scratch, reads_again
        self._utterances = UtteranceOpener(track, self._raw)

    def channels(self, one: Input) -> dict[int | None, Recording]:
        """Each channel that was asked for."""
        source = one.source
        if isinstance(source, TonelidError):
            raise source
        if isinstance(source, Utterance):
            channel = self._channel if source.channel is None else source.channel
            return {channel: self._utterances.open_utterance(source, channel)}
        piped = source is None or source.is_fifo()
        if piped and (self._each or self._reads_again):
            source = self._copy(source)

        def opened(channel: int | None) -> Recording:
            recording = Recording(source or sys.stdin.buffer, None, channel, self._track, self.is_live(one), self._raw)
            recording.name, recording.trust_length = one.name, not piped
            return recording

        apart = each_channel(iter([replace(one, source=source)]), self._scratch, self._track, self._raw)
        numbers = [each.channel for each in apart] if self._each else [self._channel]
        return {number: opened(number) for number in numbers}

    def is_live(self, one: Input) -> bool:
        return one.source is None and not self._each and not self._reads_again

    def _copy(self, pipe: Path | None) -> Path:
        path = self._scratch / f"piped{pipe.suffix if pipe else ''}"  # a raw format is known by its suffix
        with pipe.open("rb") if pipe else nullcontext(sys.stdin.buffer) as file, path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        return path
