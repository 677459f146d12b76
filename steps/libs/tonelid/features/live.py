"""Speech from audio that is still coming, in short windows that are each heard once."""

from collections.abc import Iterator

import numpy as np

from tonelid.arrays import Floats
from tonelid.features.passages import LEAST_SPEECH_STEPS, Speech, Vad
from tonelid.features.runs import regions_of
from tonelid.features.spectrum import FREQUENCIES, HOP, power_spectrum
from tonelid.features.vad import level_gate

_TICK = 4  # steps gated at a time
_LOOKAHEAD = 14  # the gate's margin, and the spectrum's
_HISTORY = 300
_GRACE_STEPS = 40  # a window is cut at a pause if it is this near its length
_END_OF_SPEECH_STEPS = 60


class LiveCutter:
    """It gates on a fixed grid, with 0.14 s of lookahead, so blocks may be cut anywhere."""

    def __init__(self, vad: Vad, length: int, pause_steps: int = _END_OF_SPEECH_STEPS) -> None:
        """A window ends at `length` steps, which is even and may change between windows, or after `pause_steps`."""
        self._vad, self.length, self._pause_steps = vad, length, pause_steps
        self._samples = np.zeros(2 * HOP, np.float32)  # from two hops before the first step that has no spectrum yet
        self._hops, self._power = np.zeros((0, HOP), np.float32), np.zeros((0, len(FREQUENCIES)), np.float32)
        self._analysed = self.judged = 0  # steps that have a spectrum, and that the gate has judged
        self._window: list[tuple[int, Floats, Floats]] = []

    def push(self, samples: Floats) -> Iterator[Speech]:
        self._samples = np.concatenate([self._samples, samples])
        while len(self._samples) >= (_TICK + 4) * HOP:
            span, self._samples = self._samples[: (_TICK + 4) * HOP], self._samples[_TICK * HOP :]
            span = span - span.mean()
            self._hops = np.concatenate([self._hops[-_HISTORY:], span.reshape(-1, HOP)[2:-2]])
            self._power = np.concatenate([self._power[-_HISTORY:], power_spectrum(span)[2:-2]])
            self._analysed += _TICK
            yield from self._gate(self._analysed - _LOOKAHEAD)

    def finish(self) -> Iterator[Speech]:
        yield from self._gate(self._analysed)
        yield from self._close()

    def quiet_since(self, step: int) -> int:
        """The steps after that one that have been judged and are in no open window."""
        return (self._window[0][0] if self._window else self.judged) - step

    def _gate(self, end: int) -> Iterator[Speech]:
        passed = level_gate(self._power) if end > self.judged else ()
        for step in range(self.judged, end):
            row, self.judged = step - self._analysed, step + 1
            if passed[row]:
                self._window.append((step, self._hops[row].copy(), self._power[row].copy()))
            if self._window:
                pause, missing = step - self._window[-1][0], self.length - len(self._window)
                if not missing or pause >= self._pause_steps or (pause and missing <= _GRACE_STEPS):
                    yield from self._close()

    def _close(self) -> Iterator[Speech]:
        window, self._window = self._window[: len(self._window) // 2 * 2], []
        if len(window) >= LEAST_SPEECH_STEPS:
            steps, hops, power = map(np.array, zip(*window, strict=True))
            if speech := self._vad(Speech(regions_of(steps), hops.ravel(), power)):
                yield speech
