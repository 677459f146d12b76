"""F0 from RAPT, a normalised cross-correlation tracker."""

import warnings

import numpy as np
import soxr

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.features.spectrum import FRAME_RATE, HOP

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # pysptk imports pkg_resources
    import pysptk

_RATE = 8000
_HOP = _RATE // FRAME_RATE
_LEVEL = 3000  # RAPT expects 16-bit scale, and its voicing depends on the level
_PADDING_FRAMES = 10  # it fails on very short input


def track_f0(samples: Floats, min_hz: float, max_hz: float) -> Floats:
    """F0 in Hz for each whole hop; 0 where unvoiced."""
    frames = len(samples) // HOP
    narrow = soxr.resample(samples[: frames * HOP], SAMPLE_RATE, _RATE, quality="LQ")
    # Whole hops keep the length even: an odd one changes the results of RAPT's later calls.
    padded = np.zeros((frames + _PADDING_FRAMES) * _HOP, dtype=np.float32)
    padded[: len(narrow)] = narrow * (_LEVEL / max(float(narrow.std()), 1e-9))
    f0: Floats = pysptk.rapt(padded, _RATE, _HOP, min=min_hz, max=max_hz)[:frames]
    return f0
