"""Reading spans of a recording in bounded memory."""

import math
import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

import numpy as np

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.decoders import BLOCK_SAMPLES
from tonelid.audio.recording import Recording

_SAMPLE_BYTES = np.dtype(np.float32).itemsize
_MAX_MEMORY_BYTES = 600 * SAMPLE_RATE * _SAMPLE_BYTES


class SpanReader:
    """Decodes only as far as the spans reach, and at most twice, in whatever order they are requested.

    Samples from the first requested one onward are cached, in a temporary file once they exceed ten minutes.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._cache = SpooledTemporaryFile(_MAX_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._cache.close)
        self._blocks: Iterator[Floats] | None = None
        self._cache_start = 0
        self.decoded_count = 0
        self._is_exhausted = False
        self._damage_position = math.inf  # of the block in which damage first showed

    @property
    def holds_source(self) -> bool:
        """Whether a later span may need the source, which may be an open file."""
        return not self._is_exhausted or self._cache_start > 0

    def get_warning(self, end_seconds: float | None) -> str | None:
        """Return the recording's warning, if a span that was read up to `end_seconds` reaches the damage."""
        is_affected = end_seconds is None or end_seconds * SAMPLE_RATE >= self._damage_position
        return self.recording.warning if is_affected else None

    def read_span(self, start_seconds: float, end_seconds: float | None) -> Iterator[Floats]:
        """Yield the samples between those times as blocks. The span is clipped to the recording."""
        position = round(start_seconds * SAMPLE_RATE)
        end = math.inf if end_seconds is None else round(end_seconds * SAMPLE_RATE)
        while position < end:
            block_end = int(min(end, position + BLOCK_SAMPLES))
            self._decode_range(position, block_end)
            if position >= self.decoded_count:
                return
            self._cache.seek((position - self._cache_start) * _SAMPLE_BYTES)
            yield np.frombuffer(self._cache.read((block_end - position) * _SAMPLE_BYTES), np.float32)
            position = block_end

    def _decode_range(self, start: int, end: int) -> None:
        if self._blocks is None or start < self._cache_start:
            self._cache_start = start if self._blocks is None else 0
            self.recording = self.recording.reopen()
            self._blocks = iter(self.recording)
            self.decoded_count = 0
            self._is_exhausted = False
        self._cache.seek(max(self.decoded_count - self._cache_start, 0) * _SAMPLE_BYTES)
        while self.decoded_count <= end and not self._is_exhausted:
            blocks = self._blocks
            self._blocks = None  # after an error, the next span starts anew and so raises it again
            block = next(blocks, None)
            self._blocks = blocks
            if self.recording.warning:
                self._damage_position = min(self._damage_position, self.decoded_count)
            if block is None:
                self._is_exhausted = True
                if not self.holds_source:
                    self.recording.release_source()
            else:
                self._cache.write(block[max(self._cache_start - self.decoded_count, 0) :].tobytes())
                self.decoded_count += len(block)
