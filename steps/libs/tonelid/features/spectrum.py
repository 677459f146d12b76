"""The one short-time spectrum that speech detection and the frames are all made from."""

from functools import cache

import numpy as np

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE

WINDOW = 400
HOP = 160
FRAME_RATE = SAMPLE_RATE // HOP
FREQUENCIES = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)

_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


def power_spectrum(samples: Floats) -> Floats:
    """A row for each whole hop, from a window centred on the hop's start."""
    padded = np.pad(samples, WINDOW // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][: len(samples) // HOP]
    # Unless it is asked to normalise, NumPy works in double precision, eight times slower.
    power: Floats = np.abs(np.fft.rfft(frames * (WINDOW * _HANN), norm="forward"))
    return np.square(power, out=power)


@cache
def mel_filters(count: int, low_hz: float, high_hz: float) -> Floats:
    """Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz: [frequency, filter]."""
    step = np.log(6.4) / 27

    def to_mel(hz: float) -> float:
        return hz * 0.015 if hz < 1000 else float(15 + np.log(hz / 1000) / step)

    mels = np.linspace(to_mel(low_hz), to_mel(high_hz), count + 2)
    edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp(step * (mels - 15)))
    below, centre, above = edges[:-2], edges[1:-1], edges[2:]
    hz = FREQUENCIES[:, None]
    triangles = np.minimum((hz - below) / (centre - below), (above - hz) / (above - centre)).clip(0)
    filters: Floats = (triangles * 2 / (above - below)).astype(np.float32)
    return filters
