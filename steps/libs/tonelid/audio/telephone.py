"""A telephone line, for training on."""

import numpy as np
import soxr

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE

_RATE = 8000
_MU = 255
_LEVELS = 127


def through_telephone(samples: Floats, band_hz: tuple[float, float] | None) -> Floats:
    """8 kHz and 8-bit µ-law, after the line's band-pass filter if it has one."""
    from scipy.signal import butter, sosfilt  # slow to import, and identify never needs it

    narrow = soxr.resample(samples, SAMPLE_RATE, _RATE)
    if band_hz:
        narrow = sosfilt(butter(4, band_hz, "bandpass", fs=_RATE, output="sos"), narrow)
    magnitude = np.abs(narrow) / (2 * np.abs(narrow).max() + 1e-9)
    codes = np.rint(_LEVELS * np.log1p(_MU * magnitude) / np.log1p(_MU))
    decoded = np.sign(narrow) * np.expm1(codes / _LEVELS * np.log1p(_MU)) / _MU
    wide: Floats = soxr.resample(decoded.astype(np.float32), _RATE, SAMPLE_RATE)
    return wide
