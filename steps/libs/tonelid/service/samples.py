"""A call's bytes as samples. These codecs keep no state, so a call needs no decoder or thread of its own."""

import numpy as np
from numpy.typing import NDArray

from tonelid.audio.decoders import RawFormat

SAMPLE_BYTES = {"mulaw": 1, "alaw": 1, "s16le": 2}


def _g711_tables() -> dict[str, NDArray[np.int16]]:
    mu, a = np.arange(256) ^ 0xFF, np.arange(256) ^ 0x55
    mu_size = ((((mu & 15) << 3) + 132) << (mu >> 4 & 7)) - 132
    a_size = np.where(a & 0x70, (((a & 15) << 4) + 264) << (a >> 4 & 7) >> 1, ((a & 15) << 4) + 8)
    return {
        "mulaw": np.where(mu & 0x80, -mu_size, mu_size).astype(np.int16),
        "alaw": np.where(a & 0x80, a_size, -a_size).astype(np.int16),
    }


_TABLES = _g711_tables()


def samples_of(data: bytes, raw: RawFormat) -> NDArray[np.int16]:
    """`data` holds whole frames. The result is shaped (frames, channels)."""
    if raw.codec in _TABLES:
        return _TABLES[raw.codec][np.frombuffer(data, np.uint8)].reshape(-1, raw.channels)
    return np.frombuffer(data, "<i2").reshape(-1, raw.channels)
