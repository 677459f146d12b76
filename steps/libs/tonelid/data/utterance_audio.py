"""The audio of a data directory's utterances and trials."""

from collections import OrderedDict
from collections.abc import Callable, Generator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.decoders import Block, RawFormat
from tonelid.audio.recording import Recording
from tonelid.audio.spans import SpanReader
from tonelid.data.datadir import Utterance, is_command, locate_utterance, read_data_dir
from tonelid.data.pipes import parse_trial_pipe, run_pipe
from tonelid.data.trials import Trial, cut_from, pieces_of, read_pieces
from tonelid.errors import TonelidError

_MAX_OVERRUN = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi
_MAX_CACHED_SAMPLES = 3600 * SAMPLE_RATE
_MAX_RECORDING_COST = _MAX_CACHED_SAMPLES // 6  # so that a long recording's other channels stay cached
_OPEN_DECODER_COST = _MAX_CACHED_SAMPLES // 60  # limits the number of open files


def open_wav_scp(
    value: str, channel: int | None = None, track: int | None = None, raw: RawFormat | None = None
) -> Recording:
    """Open a wav.scp value, running it if it is a command. See `check_no_shell_command` for untrusted ones."""
    if not is_command(value):
        return Recording(value, channel=channel, track=track, raw=raw)
    if trial := parse_trial_pipe(value):
        recording = Recording(trial_audio(*trial), SAMPLE_RATE, channel)
    else:
        recording = Recording(run_pipe(value), channel=channel, track=track, raw=raw)
    recording.name = f"command `{value}`"
    recording.trust_length = False
    return recording


class UtteranceOpener:
    """Caches the latest recordings, because consecutive utterances and trials are mostly cut from the same ones.

    It is not thread-safe.
    """

    def __init__(self, track: int | None = None, raw: RawFormat | None = None) -> None:
        self._track = track
        self._raw = raw
        self._readers: OrderedDict[tuple[str, int | None], SpanReader] = OrderedDict()
        self._costs: dict[tuple[str, int | None], int] = {}
        self._total_cost = 0

    def open_utterance(self, utterance: Utterance, channel: int | None = None) -> Recording:
        """Return the audio of `utterance`, on `channel` unless it names its own. A whole recording is not cached."""
        if utterance.channel is None:
            utterance = replace(utterance, channel=channel)
        if utterance.start or utterance.end is not None:
            return _UtteranceRecording(self, utterance)
        return open_wav_scp(str(utterance.source), utterance.channel, self._track, self._raw)

    def get_reader(self, utterance: Utterance) -> SpanReader:
        """Return the reader of the recording and channel of `utterance`, evicting the least recently used."""
        if self._readers:  # only the latest one can have grown
            latest_key = next(reversed(self._readers))
            cost = _estimate_cost(self._readers[latest_key])
            self._total_cost += cost - self._costs.get(latest_key, 0)
            self._costs[latest_key] = cost
        key = (str(utterance.source), utterance.channel)
        if key not in self._readers:
            while self._total_cost > _MAX_CACHED_SAMPLES:
                self._total_cost -= self._costs.pop(self._readers.popitem(last=False)[0])
            self._readers[key] = SpanReader(open_wav_scp(*key, self._track, self._raw))
        self._readers.move_to_end(key)
        return self._readers[key]


def _estimate_cost(reader: SpanReader) -> int:
    return min(max(reader.decoded_count, _OPEN_DECODER_COST * reader.holds_source), _MAX_RECORDING_COST)


class _UtteranceRecording(Recording):
    """An utterance's span of its recording. An overrun is trimmed if it is slight, or the recording is damaged."""

    def __init__(self, opener: UtteranceOpener, utterance: Utterance) -> None:
        super().__init__((), SAMPLE_RATE)
        self._opener = opener
        self._utterance = utterance
        self._reader = opener.get_reader(utterance)
        self.name = utterance.id

    @property
    def warning(self) -> str | None:
        return self._reader.get_warning(self._utterance.end)

    def find_independent_channels(self, start_seconds: float = 0, end_seconds: float | None = None) -> list[int]:
        offset = self._utterance.start
        end = offset + (self.seconds if end_seconds is None else end_seconds)
        return self._reader.recording.find_independent_channels(offset + start_seconds, end)

    def reopen(self, channel: int | None = None) -> Self:
        return type(self)(
            self._opener, self._utterance if channel is None else replace(self._utterance, channel=channel)
        )

    def blocks(self) -> Generator[Block, None, None]:
        utterance = self._utterance
        for samples in self._reader.read_span(utterance.start, utterance.end):
            yield Block(samples[:, None], SAMPLE_RATE)
        length = self._reader.decoded_count / SAMPLE_RATE
        end = length if utterance.end is None else utterance.end
        if (end - length >= _MAX_OVERRUN and not self.warning) or not self.seconds:
            raise TonelidError(
                f"{utterance.id}: the segment from {utterance.start:g} to {end:g} s "
                f"is not within recording {utterance.recording}, which lasts {length:g} s"
            )


class AudioReader:
    """Reads utterances by their ids, and trials."""

    def __init__(self, utterances: Mapping[str, Utterance]) -> None:
        self._utterances = utterances
        self._opener = UtteranceOpener()
        self.warnings: dict[str | None, str] = {}  # by source

    def utterance(self, name: str) -> Floats:
        return self._read_utterance(self._utterances[name])

    def trial(self, pieces: Trial) -> Floats:
        parts = []
        for name, start_ms, end_ms in pieces:
            utterance = self._utterances[name]
            first_sample = round(utterance.start * SAMPLE_RATE)
            start, end = (first_sample / SAMPLE_RATE + time_ms / 1000 for time_ms in (start_ms, end_ms))
            parts.append(self._read_utterance(replace(utterance, start=start, end=end)))
        return np.concatenate(parts)

    def _read_utterance(self, utterance: Utterance) -> Floats:
        recording = _UtteranceRecording(self._opener, utterance)
        samples = recording.read()
        if recording.warning:
            self.warnings[utterance.source] = recording.warning
        return samples


def trial_audio(directory: Path, trial: str) -> Floats:
    """For one trial alone, it reads only that trial's rows."""
    pieces, split = pieces_of(directory, trial), directory.parent / cut_from(directory)
    return AudioReader({name: locate_utterance(split, name) for name, _, _ in pieces}).trial(pieces)


def audio_source(data: Path) -> Callable[[str, str], Floats]:
    """A function from a set's name and an item's id to its samples."""
    pieces = cache(lambda name: read_pieces(data / name))
    reader = cache(lambda split: AudioReader({one.id: one for one in read_data_dir(data / split)}))

    def samples(name: str, item: str) -> Floats:
        split = cut_from(data / name)
        return reader(split).trial(pieces(name)[item]) if split else reader(name).utterance(item)

    return samples
