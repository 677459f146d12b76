"""Hearing an upload, in a worker thread."""

from collections.abc import Callable, Generator
from contextlib import closing
from http import HTTPStatus
from threading import Event
from typing import IO

from starlette.requests import ClientDisconnect

from tonelid.audio.decoders import Block
from tonelid.audio.recording import Recording
from tonelid.errors import TonelidError
from tonelid.model.records import Record
from tonelid.service.limits import Refusal, too_long
from tonelid.service.options import UploadOptions


class Hearing:
    def __init__(self, options: UploadOptions, most_seconds: float, measure_first: bool) -> None:
        """`measure_first` costs a second decoding, and spares slow work on audio that then proves too long."""
        self._options, self._raw = options, options.raw_format()
        self._most_seconds, self._measure_first = most_seconds, measure_first
        self.abandoned = Event()

    def __call__(self, answer: Callable[[Recording], Record], name: str, file: IO[bytes]) -> Record | list[Record]:
        def heard(channel: int | None) -> Record:
            whose = {"file": name} | ({} if channel is None else {"channel": channel})
            return whose | answer(self._open(name, file, channel))

        channel = self._options.channel
        try:
            if channel != "each":
                if self._measure_first:
                    self._measure(name, file)
                return heard(channel)
            seconds, channels = self._measure(name, file)
            if seconds * channels > self._most_seconds:
                raise too_long(self._most_seconds)
            return [heard(channel) for channel in range(channels)]
        except TonelidError as error:
            raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None

    def _measure(self, name: str, file: IO[bytes]) -> tuple[float, int]:
        """Its seconds and channels."""
        seconds = self._open(name, file, 0).measure_duration()
        with closing(self._open(name, file, 0).blocks()) as blocks:
            return seconds, next(blocks).samples.shape[1]

    def _open(self, name: str, file: IO[bytes], channel: int | None) -> Recording:
        file.seek(0)
        recording = _Watched(file, channel=channel, track=self._options.track, raw=self._raw)
        recording.name, recording.check = name, self._check
        return recording

    def _check(self, seconds: float) -> None:
        if self.abandoned.is_set():
            raise ClientDisconnect
        if seconds > self._most_seconds:
            raise too_long(self._most_seconds)


class _Watched(Recording):
    """Length is counted as it is decoded, since a header may lie and a small file may hold hours."""

    check: Callable[[float], None]

    def blocks(self) -> Generator[Block, None, None]:
        with closing(super().blocks()) as blocks:
            for block in blocks:
                self.check(self.seconds + len(block.samples) / max(block.rate, 1))
                yield block
