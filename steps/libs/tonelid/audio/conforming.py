"""Samples of any type, rate and number of channels, as mono float32 at 16 kHz."""

from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike

from tonelid.arrays import Floats
from tonelid.audio.channels import ChannelEnvelopes
from tonelid.audio.decoders import AudioError, full_scale

SAMPLE_RATE = 16000
MIN_RATE, MAX_RATE = 4000, 768000
MAX_CHANNELS = 1024

_LOUDEST = 2.0**31  # float files may use an integer scale; larger values would overflow later sums
_POLARITY_SECONDS = 0.1
_MAX_LIKELY_CHANNELS = 32  # a longer second axis that also exceeds the first is time


class Conformer:
    """Blocks go in as they come. What comes out does not depend on how they were cut."""

    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._rate = 0
        self._resampler: Any = None
        self._unmixed: Floats = np.zeros((0, 1), np.float32)
        self.envelopes = ChannelEnvelopes(0, _POLARITY_SECONDS)

    def push(self, block: Floats, rate: int, gains: Floats | None = None) -> Floats:
        """`block` is (frames, channels), and `gains` weigh its channels in the mix.

        Its form may differ from the last one's, as in joined files.
        """
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(f"the sample rate, {rate} Hz, is outside {MIN_RATE} to {MAX_RATE} Hz")
        if self._channel is not None:
            if not 0 <= self._channel < block.shape[1]:
                raise AudioError(f"has no channel {self._channel}: it has {block.shape[1]}, counted from 0")
            block = block[:, self._channel : self._channel + 1]
        elif gains is not None:
            block = block * gains
        if not -_LOUDEST <= block.min(initial=0) <= block.max(initial=0) <= _LOUDEST:  # NaN fails this too
            block = np.nan_to_num(block, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST)
        block = block.astype(np.float32, copy=False)
        if (rate, block.shape[1]) == (self._rate, self._unmixed.shape[1]):
            return self._resampled(self._mixed(block))
        earlier = self.flush()
        self._rate, self._unmixed = rate, block[:0]
        self.envelopes = ChannelEnvelopes(block.shape[1], _POLARITY_SECONDS)
        self._resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)
        return np.concatenate([earlier, self._resampled(self._mixed(block))])

    def flush(self) -> Floats:
        """What is still held, at the end of the audio."""
        samples = self._resampled(_mix(self._unmixed[None]), last=True)
        self._rate, self._unmixed, self._resampler = 0, self._unmixed[:0], None
        return samples

    def _mixed(self, block: Floats) -> Floats:
        if block.shape[1] == 1:
            return np.ascontiguousarray(block[:, 0])
        block, window = np.concatenate([self._unmixed.T, block.T], axis=1).T, int(self._rate * _POLARITY_SECONDS)
        whole, self._unmixed = np.split(block, [len(block) // window * window])
        windows = whole.reshape(-1, window, block.shape[1])
        self.envelopes.add_windows(windows)
        return _mix(windows)

    def _resampled(self, samples: Floats, last: bool = False) -> Floats:
        return np.asarray(self._resampler.resample_chunk(samples, last) if self._resampler else samples)


def _mix(windows: Floats) -> Floats:
    """The mean of the channels of [window, frame, channel], each turned over where it would cancel the others."""
    total = windows[:, :, 0].copy()
    for other in np.moveaxis(windows[:, :, 1:], 2, 0):
        first, second = total[:, ::7], other[:, ::7]  # a sample of the frames is enough to tell
        cancels = 2 * _compute_energy(first + second) < _compute_energy(first) + _compute_energy(second)
        total += other
        total[cancels] -= 2 * other[cancels]
    total /= windows.shape[2]
    return total.ravel()


def _compute_energy(windows: Floats) -> Floats:
    return np.asarray(np.vecdot(windows, windows))


def as_frames(samples: ArrayLike) -> Floats:
    """Return samples shaped (frames,), (frames, channels) or (channels, frames) as floats of the second shape."""
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError) as error:
        raise AudioError(f"not an array of numbers: {error}") from None
    if array.ndim == 1:
        array = array[:, None]
    elif array.ndim == 2 and array.shape[1] > max(len(array), _MAX_LIKELY_CHANNELS) and len(array):
        array = array.T
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not 0 < array.shape[1] <= MAX_CHANNELS:
        raise AudioError(f"expected numbers shaped (frames, channels), found {array.dtype} {array.shape}")
    if array.dtype.kind == "i" and array.itemsize > 2:
        # Wide integers mostly hold narrower samples, as after tolist(), and a Python int has no full scale.
        peak = max(int(array.max(initial=0)), -int(array.min(initial=0)))
        bits = next(bits for bits in (16, 24, 32, 64) if peak <= 2 ** (bits - 1))
        return np.asarray(array.astype(np.float32) / np.float32(2.0 ** (bits - 1)))
    return full_scale(array)
