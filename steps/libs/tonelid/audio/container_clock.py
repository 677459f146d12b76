"""Aligning decoded frames with their container's timestamps, so that times are those that a player shows."""

from collections.abc import Iterable, Iterator
from typing import Any

# FFmpeg's demuxers for containers that store timestamps. In the other formats, time is the count of samples.
TIMESTAMPED_FORMATS = ("asf", "avi", "flv", "matroska", "mov", "mpeg", "mpegts", "mxf", "nut", "ogg", "rm", "wtv")

_TOLERANCE_SECONDS = 0.1  # timestamps are rounded, and codecs add delay
_CONFIRMATION_SECONDS = 0.5  # a shorter deviation is a corrupt timestamp
_MAX_OVERLAP_SECONDS = 1.0  # a larger step backward is a clock reset, as in concatenated streams
_BASE_SILENCE_SECONDS = 3600
_SILENCE_PER_AUDIO_SECOND = 10


class ContainerClock:
    """Fills timestamp gaps with silence and drops overlaps.

    The silence is limited in proportion to the audio, so that an absurd timestamp costs bounded work.
    """

    def __init__(self, origin_seconds: float | None) -> None:
        """`origin_seconds` is the timestamp of time zero, or None to take that of the first frame."""
        self._origin = origin_seconds
        self._position = 0.0
        self._previous_timestamp = float("-inf")
        self.delay_seconds = 0.0  # silence inserted before the first frame
        self.gap_seconds = 0.0  # silence inserted after it
        self.ignored_seconds = 0.0  # forward jumps that exceeded the limit

    def align_frames(self, frames: Iterable[Any]) -> Iterator[Any]:
        """Yield PyAV's `frames`, with silence between them as float seconds. `frames` may already hold such floats."""
        pending: list[Any] = []
        pending_seconds = 0.0
        for frame in frames:
            seconds = _get_duration(frame)
            if abs(self._measure_lag(frame) - pending_seconds) <= _TOLERANCE_SECONDS:
                self._position += pending_seconds + seconds
                yield from pending
                yield frame
            else:
                pending.append(frame)
                pending_seconds += seconds
                if pending_seconds < _CONFIRMATION_SECONDS:
                    continue
                yield from self._realign_frames(pending)
            pending.clear()
            pending_seconds = 0.0
        yield from self._realign_frames(pending)

    def _measure_lag(self, frame: Any) -> float:
        """Return the seconds by which the timestamp of `frame` is ahead of the output; 0 if it has none."""
        timestamp = getattr(frame, "time", None)
        if timestamp is None:
            return 0.0
        if self._origin is None:
            self._origin = timestamp
        return float(timestamp - self._origin - self._position)

    def _realign_frames(self, frames: Iterable[Any]) -> Iterator[Any]:
        for frame in frames:
            lag = self._measure_lag(frame)
            if lag > _TOLERANCE_SECONDS:
                yield from self._fill_gap(lag)
            elif lag < -_TOLERANCE_SECONDS:
                is_overlap = lag > -_MAX_OVERLAP_SECONDS and frame.time > self._previous_timestamp
                self._previous_timestamp = frame.time
                if is_overlap:
                    continue
                self._shift_origin(lag)
            self._position += _get_duration(frame)
            yield frame

    def _fill_gap(self, seconds: float) -> Iterator[float]:
        silence_seconds = self.delay_seconds + self.gap_seconds
        limit = _BASE_SILENCE_SECONDS + _SILENCE_PER_AUDIO_SECOND * (self._position - silence_seconds)
        if silence_seconds + seconds > limit:
            self.ignored_seconds += seconds
            self._shift_origin(seconds)
            return
        if self._position:
            self.gap_seconds += seconds
        else:
            self.delay_seconds = seconds
        self._position += seconds
        yield seconds

    def _shift_origin(self, seconds: float) -> None:
        self._origin = (self._origin or 0.0) + seconds


def _get_duration(frame: Any) -> float:
    return frame if isinstance(frame, float) else float(frame.samples / frame.sample_rate)
