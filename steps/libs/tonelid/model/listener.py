"""Samples go in as they come, and a decision can be asked for at any time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain

from numpy.typing import ArrayLike

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE, Conformer
from tonelid.audio.decoders import AudioError
from tonelid.audio.recording import array_blocks
from tonelid.errors import TonelidError
from tonelid.features.extracted import NO_FEATURES, Features
from tonelid.features.live import LiveCutter
from tonelid.features.passages import Speech, scattered
from tonelid.features.spectrum import FRAME_RATE
from tonelid.model.decision import Decision, Policy
from tonelid.model.speech_model import SpeechModel

_LIVE_WINDOWS = (150, 150, 200, 300)  # in steps; all later ones are as long as the last
_LEAST_LAST_WINDOW = 50
_MOST_LIVE_WINDOWS = 40
# A call may open with a foreign word, so `until` must be reached without the windows that start this early.
_OPENING_SECONDS = 1.0
_MIN_SECONDS_AFTER_OPENING = 1.0


class Listener(ABC):
    """One stream of audio. What it decides does not depend on how that was cut into blocks."""

    done = False  # whether it has heard enough, and ignores the rest

    def __init__(self, model: SpeechModel, system: str, policy: Policy, channel: int | None = None) -> None:
        self._model, self._system, self._policy = model, system, policy
        self._conformer = Conformer(channel)
        self._extract = partial(model.extractor.extract, needs=model.needs(system))

    def feed(self, samples: ArrayLike, rate: int = SAMPLE_RATE) -> None:
        """`samples` are shaped (frames,), (frames, channels) or (channels, frames)."""
        try:
            for block in array_blocks(samples, rate):
                if not self.done:
                    self._push(self._conformer.push(*block))
        except AudioError as error:
            raise TonelidError(f"samples: {error}") from None

    @abstractmethod
    def _push(self, samples: Floats) -> None: ...

    @abstractmethod
    def result(self) -> Decision: ...

    def finish(self) -> Decision:
        """The result once the audio has ended."""
        return self.result()


class LiveListener(Listener):
    """Hears speech in short windows as it comes, each of them once, and keeps a bounded sample of those."""

    def __init__(
        self,
        model: SpeechModel,
        system: str,
        policy: Policy,
        channel: int | None = None,
        until: float | None = None,
        first_seconds: float | None = None,
        on_opinion: Callable[[Decision], object] | None = None,
    ) -> None:
        super().__init__(model, system, policy, channel)
        if until is not None and not (0 < until <= 1 and system in model.calibrated):
            raise TonelidError(
                f"until must be above 0 and at most 1, for a system that gives probabilities; not {until}"
            )
        self._until, self._first_seconds, self._on_opinion = until, first_seconds, on_opinion
        self._windows: dict[int, Features] = {}  # by their order
        self._count, self._seconds = 0, 0.0
        self._opening_window_count = 0
        self._cutter = LiveCutter(model.extractor.frontend.encoder.vad, self._next_length())
        self._decision = replace(model.decide(NO_FEATURES, system, policy), duration=0.0, speech_seconds=0.0)

    def _next_length(self) -> int:
        usual = _LIVE_WINDOWS[min(self._count, len(_LIVE_WINDOWS) - 1)]
        missing = ((self._first_seconds or math.inf) - self._seconds) * FRAME_RATE
        return 2 * math.ceil(min(usual, max(missing, _LEAST_LAST_WINDOW)) / 2)

    def _push(self, samples: Floats) -> None:
        self._hear(self._cutter.push(samples))

    def result(self) -> Decision:
        """From the windows that are complete, so the last moment of speech may not count yet. Asking costs nothing."""
        return self._decision

    def finish(self) -> Decision:
        if not self.done:
            self._hear(chain(self._cutter.push(self._conformer.flush()), self._cutter.finish()))
            self._decision, self.done = replace(self._decision, duration=self._cutter.judged / FRAME_RATE), True
        return self._decision

    def _hear(self, windows: Iterable[Speech]) -> None:
        for speech in windows:
            if not (features := self._extract([speech])).seconds:
                continue
            self._windows[self._count] = features
            self._opening_window_count += self._seconds < _OPENING_SECONDS
            self._count, self._seconds = self._count + 1, self._seconds + features.seconds
            self._cutter.length = self._next_length()
            if len(self._windows) > _MOST_LIVE_WINDOWS:
                del self._windows[max(self._windows, key=scattered)]
            joined = self._model.join(list(self._windows.values()))
            decision = self._model.decide(joined, self._system, self._policy)
            final = self._find_final_decision(decision)
            decision = final or decision
            self._decision = replace(decision, duration=self._cutter.judged / FRAME_RATE, speech_seconds=self._seconds)
            if self._on_opinion:
                self._on_opinion(self._decision)
            if final or self._seconds >= (self._first_seconds or math.inf):
                self.done = True
                return

    def _find_final_decision(self, decision: Decision) -> Decision | None:
        """If the speech after the opening reaches `until`, return its decision, or `decision` if that agrees."""
        later_windows = [window for index, window in self._windows.items() if index >= self._opening_window_count]
        if self._until is None or sum(window.seconds for window in later_windows) < _MIN_SECONDS_AFTER_OPENING:
            return None
        later = self._model.decide(self._model.join(later_windows), self._system, self._policy)
        if later.probabilities[later.language] < self._until:
            return None
        agrees = decision.language == later.language and decision.probabilities[later.language] >= self._until
        return decision if agrees else later
