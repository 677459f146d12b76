"""Any audio as mono float32 samples at 16 kHz."""

import re
import shutil
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from copy import copy
from numbers import Real
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE, Conformer, as_frames
from tonelid.audio.decoders import (
    BLOCK_SAMPLES,
    AudioError,
    Block,
    Decoder,
    RawFormat,
    check_length,
    check_not_archive,
    is_ulaw_shorten,
)
from tonelid.audio.sources import Source, normalize_source
from tonelid.errors import TonelidError, note


class Recording:
    """Audio to be read once, as blocks, in bounded memory. After that, `seconds` and `warning` describe it.

    A pipe is read to its end first, since some containers need seeking, unless it is `live`.
    """

    def __init__(
        self,
        source: Source,
        rate: int | None = None,
        channel: int | None = None,
        track: int | None = None,
        live: bool = False,
        raw: RawFormat | None = None,
    ) -> None:
        self._source, self._rate = normalize_source(source, rate)
        self._channel = channel
        self._track = track
        self._raw = raw
        self._live = live
        is_file = hasattr(self._source, "read")
        self._is_samples = not is_file and not isinstance(self._source, Path)
        self.name = "samples" if self._is_samples else str(getattr(self._source, "name", "stream"))
        if isinstance(self._source, Path):
            self.name = str(source if isinstance(source, str) else self._source)
        self._start_offset = self._source.tell() if is_file and _is_seekable(self._source) else 0
        self.trust_length = True
        self._reports_tracks = True
        self._can_reopen = True
        self._reset_decoding()

    def _reset_decoding(self) -> None:
        self._decoder = Decoder(self._track, self._raw)
        self._conformer = Conformer(self._channel)
        self.seconds = 0.0

    def reopen(self, channel: int | None = None) -> Self:
        """Return the same audio from its start, or only `channel` of it. A pipe must have been read to its end."""
        reopened = copy(self)
        reopened._channel = self._channel if channel is None else channel
        reopened._reset_decoding()
        return reopened

    def release_source(self) -> None:
        """Drop the source, and with it any temporary file. The recording cannot be read or reopened afterward."""
        self._source = None

    def find_independent_channels(self, start_seconds: float = 0, end_seconds: float | None = None) -> list[int]:
        """Return the channels that carried separate signals in that span of the mix, if the source can be reopened."""
        if not self._can_reopen or self._decoder.is_surround_mix:
            return []
        return self._conformer.envelopes.find_independent_channels(start_seconds, end_seconds)

    @property
    def warning(self) -> str | None:
        return self._decoder.warning(self.seconds)

    def __iter__(self) -> Iterator[Floats]:
        conformer = self._conformer
        try:
            for block in self.blocks():
                self.seconds += len(block.samples) / max(block.rate, 1)
                samples = conformer.push(*block)
                check_length(self.seconds)
                if self._decoder.other_tracks and self._reports_tracks:
                    note(f"{self.name} {self._decoder.other_tracks}")
                    self._reports_tracks = False
                if len(samples):
                    yield samples
            if not self.seconds:
                raise AudioError("holds no audio samples")
        except (AudioError, OSError) as error:
            raise TonelidError(f"{self.name}: {getattr(error, 'strerror', None) or error}") from None
        if len(samples := conformer.flush()):
            yield samples

    def read(self) -> Floats:
        """Grown in place: concatenating would hold a long recording twice."""
        samples = bytearray()
        for block in self:
            samples += block.data
        return np.frombuffer(samples, np.float32)

    def measure_duration(self) -> float:
        """Decode all of it, keeping nothing, and return its seconds."""
        deque(self, maxlen=0)
        return self.seconds

    def blocks(self) -> Generator[Block, None, None]:
        """At the source's own rate, with all its channels."""
        if self._is_samples:
            yield from array_blocks(self._source, self._rate)
            return
        with ExitStack() as stack:
            file = stack.enter_context(self._source.open("rb")) if isinstance(self._source, Path) else self._source
            if not isinstance(self._source, Path) and getattr(file, "closed", False):
                raise AudioError("the file is closed")
            if not _is_seekable(file):
                spool = tempfile.TemporaryFile()  # noqa: SIM115 (it becomes the source, so that it can be reopened)
                self._can_reopen = False
                if self._live and (yield from _as_it_comes(self._decoder, file, spool)):
                    return
                shutil.copyfileobj(file, spool)
                self._source = file = spool
                self._can_reopen = True
                self.trust_length = False
            file.seek(self._start_offset)
            yield from self._decoder.file(file, Path(self.name).suffix, self.trust_length)


def _is_seekable(file: Any) -> bool:
    return hasattr(file, "seekable") and not getattr(file, "closed", False) and bool(file.seekable())


def _as_it_comes(decoder: Decoder, pipe: Any, spool: IO[bytes]) -> Generator[Block, None, bool]:
    """False if nothing decodes that way, as when an M4A's index comes last. `spool` then has all that was read."""
    started = False

    class Tap:
        def read(self, count: int) -> bytes:
            data: bytes = getattr(pipe, "read1", pipe.read)(count)
            if not started:
                is_head = not spool.tell()
                spool.write(data)
                if is_head and not decoder.raw:
                    check_not_archive(data)
            return data

    try:
        for block in decoder.pipe(Tap()):
            started = True
            yield block
    except AudioError:
        if started:
            raise
        decoder.ends_badly = False
    return started


def array_blocks(samples: ArrayLike, rate: int | None) -> Iterable[Block]:
    frames = as_frames(samples)
    if not isinstance(rate, Real) or not np.isfinite(rate):
        raise AudioError("an array of samples needs its rate, in Hz")
    step = BLOCK_SAMPLES // frames.shape[1]
    return (Block(frames[start : start + step], rate) for start in range(0, len(frames), step))


def read_audio(source: Source, rate: int | None = None, channel: int | None = None) -> Floats:
    return Recording(source, rate, channel).read()


def ulaw_shorten_channels(path: Path) -> int:
    """Of a SPHERE file that only sph2pipe reads; 0 for any other. Older corpora name such files .wav."""
    with suppress(OSError), path.open("rb") as file:
        if is_ulaw_shorten(header := file.read(1024)):
            return int(count[1]) if (count := re.search(rb"channel_count -i ([1-9]\d*)", header)) else 1
    return 0


def count_channels(path: Path, track: int | None = None) -> int:
    """0 for a file that is not audio."""
    try:
        if count := ulaw_shorten_channels(path):
            return count
        with closing(Recording(path, track=track).blocks()) as blocks:
            return int(next(blocks).samples.shape[1])
    except (AudioError, TonelidError, OSError, StopIteration):
        return 0


def write_wav(file: Path | BinaryIO, samples: Floats) -> None:
    """Write 16 kHz samples as 16-bit WAV, clipping at full scale."""
    soundfile.write(file, samples, SAMPLE_RATE, subtype="PCM_16", format="WAV")
