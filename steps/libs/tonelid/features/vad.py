"""The VAD: a level gate, then a trained detector on the frames that it passes, joined.

Every measure is relative, so the recording's level does not matter. local/train_vad.py refits the weights.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy  # its parts load on first use, which with an encoder is seldom

from tonelid.arrays import Bools, Floats, load_fields
from tonelid.features.moving import moving_max, moving_mean
from tonelid.features.runs import true_runs
from tonelid.features.spectrum import FRAME_RATE, FREQUENCIES, HOP, mel_filters

WEIGHTS = Path(__file__).with_name("vad_weights")
STEP_FRAMES = 4  # the light detector decides every 40 ms
DILATIONS = (1, 2, 4, 8, 16)  # and hears 1.2 s each way

_BAND = slice(*np.searchsorted(FREQUENCIES, [150, 3800]))
_CONTEXT_FRAMES = 301
_SYLLABLE_FRAMES = 31
_BELOW_PEAK_DB, _ABOVE_FLOOR_DB, _NEAR_TOP_DB = 28, 8, 8
_SILENT_DB = -89
_SHORTEST_FRAMES, _MARGIN_FRAMES = 6, 12
_ODDS_A_SECOND, _CERTAIN_ODDS, _GAP_SECONDS = 1.5, 4, 1.5
_HOLD_FRAMES, _HOLD_STEPS = (1, 3), (2, 4, 8)
_LONG_WINDOW = np.hanning(512).astype(np.float32)  # at 4 kHz
# The ripple that harmonics leave in the spectrum, for pitches over three octaves: [frequency, pitch].
_COMBS = np.cos(2 * np.pi * FREQUENCIES[_BAND, None] / np.geomspace(80, 640, 128)).astype(np.float32)


def band_level(power: Floats) -> Floats:
    """The level of each frame in the telephone band, in dB."""
    level: Floats = 10 * np.log10(moving_mean(power[:, _BAND].sum(axis=1), 3).clip(1e-9))
    return level


def level_gate(power: Floats) -> Bools:
    """Which frames are loud enough to be speech, with a short margin so that weak consonants and brief pauses stay."""
    level = band_level(power)
    raised = level > _ABOVE_FLOOR_DB - moving_max(-level, _CONTEXT_FRAMES)
    # Music, echo and clipping lift the floor to the speech, so the passage's loudest level passes without rising.
    raised |= level > max(moving_mean(level, _SYLLABLE_FRAMES).max() - _NEAR_TOP_DB, _SILENT_DB)
    passed = np.zeros(len(power), dtype=bool)
    for start, end in true_runs(raised & (level > moving_max(level, _CONTEXT_FRAMES) - _BELOW_PEAK_DB)):
        if end - start >= _SHORTEST_FRAMES:
            passed[max(start - _MARGIN_FRAMES, 0) : end + _MARGIN_FRAMES] = True
    return passed


@dataclass(frozen=True)
class Probe:
    """A logistic regression on one-second means of an encoder's layer, counted from 1."""

    layer: int
    weights: Floats
    bias: float

    def odds(self, frames: Floats) -> Floats:
        """It is linear, so the mean of these over a second is its log-odds for that second."""
        return frames @ self.weights + self.bias

    def speech(self, frames: Floats) -> Bools:
        """Which of a window's 20 ms frames, [frame, width], hold speech."""
        return _judge(self.odds(frames), FRAME_RATE // 2, doubtful=-1, convincing=1.5)


@dataclass(frozen=True)
class LightVad:
    """A residual stack of dilated convolutions. The last row of each matrix is its bias."""

    first: Floats
    blocks: Floats
    last: Floats

    def odds(self, samples: Floats, power: Floats) -> Floats:
        hidden = affine(light_features(samples, power), self.first).clip(0)
        for block, dilation in zip(self.blocks, DILATIONS, strict=True):
            hidden += affine(taps(hidden, dilation), block).clip(0)
        return affine(hidden, self.last)[:, 0]

    def speech(self, samples: Floats, power: Floats) -> Bools:
        """Which of the gated 10 ms frames hold speech. `samples` has one hop for each."""
        steps = _judge(self.odds(samples, power), FRAME_RATE // STEP_FRAMES, doubtful=-1.5, convincing=-0.5)
        return steps.repeat(STEP_FRAMES)[: len(power)]


@cache
def light_detector() -> LightVad:
    return LightVad(**load_fields(WEIGHTS / "light.npz"))


@cache
def probe_for(checkpoint: str) -> Probe | None:
    path = WEIGHTS / f"{checkpoint.removeprefix('openai/')}.npz"
    return Probe(**load_fields(path)) if checkpoint.startswith("openai/whisper-") and path.exists() else None


def light_features(samples: Floats, power: Floats) -> Floats:
    """Each step's envelope, pitch and steadiness of partials, in the telephone band so that a line changes little."""
    band = power[:, _BAND]
    level = band.mean(axis=1, keepdims=True)
    scale = scipy.ndimage.uniform_filter1d(level, _CONTEXT_FRAMES, axis=0).clip(0) + 1e-12
    envelope = np.log(power @ mel_filters(20, 100, 3800) / scale + 1e-5) + 5
    envelope -= 0.75 * scipy.ndimage.uniform_filter1d(
        envelope, _CONTEXT_FRAMES, axis=0
    )  # most of the channel, not all the timbre
    fine = np.log(band / scale + 0.01 * level / scale + 1e-3)
    fine -= scipy.ndimage.uniform_filter1d(fine, 9, axis=1)
    fine /= np.linalg.norm(fine, axis=1, keepdims=True) + 0.1
    pitch = (_COMBS.T @ fine.T).reshape(8, -1, len(fine)).max(axis=1).T
    holds = [np.einsum("tf,tf->t", fine, np.roll(fine, lag, axis=0)) for lag in _HOLD_FRAMES]
    frames = np.column_stack([envelope / 2, pitch / 1.5 - 0.5, 4 * np.transpose(holds) - 1]).astype(np.float32)
    steps = np.pad(frames, ((0, -len(frames) % STEP_FRAMES), (0, 0)), "edge").reshape(-1, STEP_FRAMES * frames.shape[1])
    return np.hstack([steps, _held_partials(samples)[: len(steps)]])


def _held_partials(samples: Floats) -> Floats:
    """How sharp and lasting two bands' partials are, to 8 Hz, which an instrument keeps to and a voice never does."""
    low = np.pad(samples.reshape(-1, 4) @ np.ones(4, np.float32), 256)  # aliased partials hold just as still
    windows = np.lib.stride_tricks.sliding_window_view(low, len(_LONG_WINDOW))[:: STEP_FRAMES * HOP // 4]
    size = np.abs(scipy.fft.rfft(windows * _LONG_WINDOW)[:, 16:])[:, :240]
    fine = np.log(size + 0.03 * size.mean(axis=1, keepdims=True) + 1e-9)
    fine = (fine - scipy.ndimage.uniform_filter1d(fine, 9, axis=1)).reshape(len(fine), 2, -1)
    depth = np.linalg.norm(fine, axis=2) + 1e-3
    fine /= depth[..., None]
    holds = [5 * np.einsum("tbf,tbf->tb", fine, np.roll(fine, lag, axis=0)) - 1 for lag in _HOLD_STEPS]
    return np.hstack([depth / 2 - 3, *holds])


def affine(rows: Floats, matrix: Floats) -> Floats:
    product: Floats = rows @ matrix[:-1] + matrix[-1]
    return product


def taps(rows: Floats, dilation: int) -> Floats:
    padded = np.pad(rows, ((dilation, dilation), (0, 0)))
    return np.hstack([padded[: len(rows)], rows, padded[2 * dilation :]])


def _judge(odds: Floats, rate: int, doubtful: float, convincing: float) -> Bools:
    """Stretches that stay above `doubtful` odds and somewhere reach `convincing`, with the short gaps beside them."""
    smooth = moving_mean(odds, rate)
    other = smooth <= doubtful
    # Music strays briefly above the line, so the more that is plainly not speech, the more it takes to convince.
    needed = min(convincing + _ODDS_A_SECOND * other.sum() / rate * other.mean(), _CERTAIN_ODDS)
    speech = np.zeros(len(odds), dtype=bool)
    for start, end in true_runs(~other):
        speech[start:end] = smooth[start:end].max() > needed
    longest = min(_GAP_SECONDS * rate, speech.sum())  # breaths and pauses stay, as the models were trained with them
    for start, end in true_runs(~speech):
        speech[start:end] = end - start < longest
    return speech
