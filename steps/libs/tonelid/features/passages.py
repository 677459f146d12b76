"""Audio of any length as passages of speech, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.features.moving import moving_mean
from tonelid.features.runs import regions_of, steps_in
from tonelid.features.spectrum import FRAME_RATE, HOP, power_spectrum
from tonelid.features.vad import band_level, level_gate, light_detector

_PASSAGE = 30 * SAMPLE_RATE
LEAST_SPEECH_STEPS = 30
_MOST_SAMPLES = 12
_SAMPLE_FRAMES = 15 * FRAME_RATE
_SHORTEST_PIECE, LONGEST_PIECE = 80, 400
PAUSE_STEPS, _LONG_PAUSE = 5, 100  # after the gate, whose margins take a quarter of a second from each
MIXED_SECONDS = 12  # less speech is taken to be in one language
_LEAST_WAIT = SAMPLE_RATE // 4


class Speech(NamedTuple):
    """A passage with everything but its speech taken out. It has an even number of 10 ms steps."""

    regions: Ints  # rows (start, end), in steps from the start of the audio
    samples: Floats
    power: Floats

    def steps(self) -> Ints:
        """Where in the audio each 10 ms came from."""
        return steps_in(self.regions)

    def part(self, start: int, end: int) -> "Speech":
        return self.at(np.arange(start, min(end, len(self.power))))

    def at(self, rows: Ints) -> "Speech":
        """Just those of its steps."""
        if len(rows) == len(self.power):
            return self
        return Speech(regions_of(self.steps()[rows]), self.samples.reshape(-1, HOP)[rows].ravel(), self.power[rows])

    def where(self, kept: Bools) -> "Speech | None":
        """None if too little is left."""
        rows = np.flatnonzero(kept)
        return self.at(rows[: len(rows) // 2 * 2]) if len(rows) >= LEAST_SPEECH_STEPS else None


Vad = Callable[[Speech], Speech | None]


def level_gated(samples: Floats, offset: int = 0) -> Speech | None:
    """What is loud enough to be speech of some audio that starts at the step `offset`."""
    steps = len(samples) // HOP
    if steps < LEAST_SPEECH_STEPS or not (samples[:HOP].any() or samples.any()):  # timestamp gaps can be long
        return None
    samples = samples - samples.mean()
    power = power_spectrum(samples)
    return Speech(np.array([[offset, offset + steps]]), samples[: steps * HOP], power).where(level_gate(power))


def light_vad(gated: Speech) -> Speech | None:
    return gated.where(light_detector().speech(gated.samples, gated.power))


class PassageCutter:
    """Regroups audio as passages of bounded length, however its blocks were cut, and runs the VAD on each."""

    def __init__(self, vad: Vad) -> None:
        self._vad, self._offset = vad, 0
        self._pending = bytearray()

    def push(self, samples: Floats) -> Iterator[Speech]:
        for start in range(0, len(samples), _PASSAGE):
            self._pending += np.ascontiguousarray(samples[start : start + _PASSAGE], np.float32).data
            if len(self._pending) >= 4 * 1.5 * _PASSAGE:  # never leaves a short last passage
                yield from self._spoken(self._pending[: 4 * _PASSAGE])
                del self._pending[: 4 * _PASSAGE]
                self._offset += _PASSAGE

    def rest(self) -> Iterator[Speech]:
        """The last passage, were the audio to end here."""
        return self._spoken(self._pending[:])

    def _spoken(self, audio: bytearray) -> Iterator[Speech]:
        gated = level_gated(np.frombuffer(audio, np.float32), self._offset // HOP)
        if speech := gated and self._vad(gated):
            yield speech


def spoken_passages(blocks: Iterable[Floats], vad: Vad = light_vad) -> Iterator[Speech]:
    cutter = PassageCutter(vad)
    for block in blocks:
        yield from cutter.push(block)
    yield from cutter.rest()


@dataclass(frozen=True)
class _Sample:
    """Passages that hold a fair amount of speech between them, so that stray words cannot outvote a speech."""

    order: int
    passages: tuple[Speech, ...] = ()

    @cached_property
    def mostly_speech(self) -> bool:
        heard = sum(len(speech.power) for speech in map(light_vad, self.passages) if speech)
        return 2 * heard > sum(len(passage.power) for passage in self.passages)


class SpeechSampler:
    """All the speech if it is short, or else 12 samples spread over it, without knowing beforehand how much comes."""

    def __init__(self, vad: Vad) -> None:
        self._cutter = PassageCutter(vad)
        self._kept = [_Sample(0)]  # the last is still growing
        self._steps = 0

    def push(self, samples: Floats) -> None:
        for passage in self._cutter.push(samples):
            self._kept = _with_passage(self._kept, passage)
            self._steps += len(passage.power)

    def passages(self) -> list[Speech]:
        return self.passages_and_total()[0]

    def passages_and_total(self) -> tuple[list[Speech], int]:
        """The total is of the steps in every passage so far, sampled or not."""
        rest = list(self._cutter.rest())
        kept = _best(reduce(_with_passage, rest, self._kept))
        return [passage for sample in kept for passage in sample.passages], self._steps + count_steps(rest)


def count_steps(passages: Iterable[Speech]) -> int:
    return sum(len(passage.power) for passage in passages)


def _with_passage(kept: list[_Sample], passage: Speech) -> list[_Sample]:
    last = _Sample(kept[-1].order, (*kept[-1].passages, passage))
    if sum(len(one.power) for one in last.passages) < _SAMPLE_FRAMES:
        return [*kept[:-1], last]
    return [*_best([*kept[:-1], last]), _Sample(last.order + 1)]


def _best(samples: list[_Sample]) -> list[_Sample]:
    """An encoder's own VAD has yet to hear them, so hours of music must not crowd out a minute of speech."""
    ranked = sorted((sample for sample in samples if sample.passages), key=lambda sample: scattered(sample.order))
    if len(ranked) > _MOST_SAMPLES:
        spoken = (sample for sample in ranked if sample.mostly_speech)
        ranked = list(islice(chain(spoken, (one for one in ranked if not one.mostly_speech)), _MOST_SAMPLES))
    return sorted(ranked, key=lambda sample: sample.order)


def scattered(index: int) -> float:
    """From 0 to 1 by steps of the golden ratio: always evenly spread, and in step with no regular pattern."""
    return float((index + 1) * (5**0.5 - 1) / 2 % 1)


def pieces(speech: Speech) -> Iterator[Speech]:
    """Cut a passage at its pauses, longest first, and then at its quietest moments until no piece is too long."""
    # A pause's length is credited to the even step at or after it, since pieces keep an even length.
    pauses = np.diff(speech.steps(), prepend=speech.regions[0, 0] - 1) - 1
    pauses[2::2] += pauses[1:-1:2]
    worth = 100 * pauses - moving_mean(band_level(speech.power), 9)
    worth[1::2], pauses[1::2] = -np.inf, 0
    waiting = [(0, len(worth))]
    while waiting:
        start, end = waiting.pop()
        longest = start + 2 + int(pauses[start + 2 : end].argmax()) if end - start > 2 else start
        inner = worth[start + _SHORTEST_PIECE : max(end - _SHORTEST_PIECE, 0)]
        cut = start + _SHORTEST_PIECE + int(inner.argmax()) if len(inner) else start
        if longest > start and pauses[longest] >= _LONG_PAUSE:
            cut = longest
        if cut > start and (pauses[cut] >= PAUSE_STEPS or end - start > LONGEST_PIECE):
            waiting += [(cut, end), (start, cut)]
        elif end - start >= LEAST_SPEECH_STEPS:
            yield speech.part(start, end)


def pieces_if_long(passages: Sequence[Speech]) -> list[Speech]:
    """Cut up if there is room for a second language, which only short pieces show."""
    if count_steps(passages) < MIXED_SECONDS * FRAME_RATE:
        return list(passages)
    return [piece for passage in passages for piece in pieces(passage)]


def first_speech(blocks: Iterable[Floats], seconds: float) -> Iterator[Floats]:
    """The audio up to where that much speech has come. No more is read than that takes."""
    pending, missing, examined, wait = (
        np.zeros(0, dtype=np.float32),
        seconds,
        0,
        int(min(seconds * SAMPLE_RATE, _PASSAGE)),
    )
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) >= (end := min(examined + max(wait, _LEAST_WAIT), _PASSAGE)):
            found = sum(len(speech.power) for speech in spoken_passages([pending[:end]])) / FRAME_RATE
            if found >= missing:
                yield pending[:end]
                return
            examined, wait = end, int(min((missing - found) * SAMPLE_RATE, _PASSAGE))
            if end == _PASSAGE:
                yield pending[:end]
                pending, missing, examined = pending[end:], missing - found, 0
    yield pending
