"""What befalls real audio, as functions of 16 kHz samples and a random generator. None changes its input."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator
from scipy.signal import fftconvolve

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.telephone import through_telephone


def excerpt(samples: Floats, random: Generator, length: int) -> Floats:
    """That many samples from a random place, looped if there are too few."""
    start = random.integers(max(len(samples) - length, 0) + 1)
    return np.resize(samples[start : start + length], length)


def mix(samples: Floats, random: Generator, other: Floats, snr_db: float) -> Floats:
    """With an excerpt of music, babble or any other sound that far below it."""
    under = excerpt(other, random, len(samples))
    return samples + under * float(samples.std() / (under.std() + 1e-9) * 10 ** (-snr_db / 20))


def noise(samples: Floats, random: Generator, snr_db: float) -> Floats:
    """With steady noise, from white to nearly brown."""
    white = random.standard_normal(len(samples), np.float32)
    return mix(samples, random, shape(white, [0, 100, 400, 1600, 6400], -random.uniform(0, 10) * np.arange(5)), snr_db)


def echo(samples: Floats, random: Generator, seconds: float, direct_db: float = -10) -> Floats:
    """In a room whose echo fades by 60 dB in `seconds`, with the direct sound `direct_db` above the echo."""
    length = int(seconds * SAMPLE_RATE)
    room = random.standard_normal(length) * np.logspace(0, -3, length)
    room /= np.linalg.norm(room)
    room[0] = 10 ** (direct_db / 20)
    heard: Floats = fftconvolve(samples, room.astype(np.float32))[: len(samples)]
    return heard


def clip(samples: Floats, gain_db: float) -> Floats:
    """Driven that far past full scale."""
    return (samples * float(10 ** (gain_db / 20) / (np.abs(samples).max() + 1e-9))).clip(-1, 1)


def speed(samples: Floats, factor: float) -> Floats:
    """Faster and higher by that factor."""
    played: Floats = soxr.resample(samples, SAMPLE_RATE * factor, SAMPLE_RATE, "LQ")
    return played


def shape(samples: Floats, hz: Sequence[float] | Floats, gains_db: Sequence[float] | Floats) -> Floats:
    """Through a filter whose response joins those points."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    gains = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / SAMPLE_RATE), hz, gains_db).astype(np.float32) / 20)
    shaped: Floats = scipy.fft.irfft(scipy.fft.rfft(samples, size) * gains, size)[: len(samples)]
    return shaped


def colour(samples: Floats, random: Generator, spread_db: float = 6) -> Floats:
    """Through an uneven microphone."""
    return shape(samples, np.geomspace(60, 8000, 9), random.normal(0, spread_db, 9))


def codec(samples: Floats, random: Generator) -> Floats:
    """With the holes and the lost treble that a starved codec or a noise suppressor leaves."""
    size = 320
    blocks = scipy.fft.dct(np.pad(samples, (0, -len(samples) % size)).reshape(-1, size), norm="ortho")
    blocks[np.abs(blocks) < random.uniform(0.03, 0.3) * blocks.std(axis=1, keepdims=True)] = 0
    blocks[:, random.integers(size // 2, size) :] = 0
    decoded: Floats = scipy.fft.idct(blocks, norm="ortho").ravel()[: len(samples)]
    return decoded


def telephone(samples: Floats, random: Generator) -> Floats:
    """Through 8 kHz µ-law, half the time with a line's band-pass filter."""
    band = (random.uniform(150, 350), random.uniform(3200, 3700)) if random.random() < 0.5 else None
    return np.resize(through_telephone(samples, band), len(samples))


def degrade(samples: Floats, random: Generator, backgrounds: Sequence[Floats] = ()) -> Floats:
    """A random few of the above, in the order that they would happen."""
    if backgrounds and random.random() < 0.35:
        samples = mix(samples, random, backgrounds[int(random.integers(len(backgrounds)))], random.uniform(-3, 12))
    if random.random() < 0.3:
        samples = echo(samples, random, random.uniform(0.2, 2.6), random.uniform(-20, 6))
    if random.random() < 0.3:
        samples = noise(samples, random, random.uniform(0, 35))
    if random.random() < 0.5:
        samples = colour(samples, random)
    if random.random() < 0.15:
        samples = clip(samples, random.uniform(10, 46))
    if random.random() < 0.1:
        samples = codec(samples, random)
    return telephone(samples, random) if random.random() < 0.2 else samples


def degrade_mildly(samples: Floats, random: Generator, backgrounds: Sequence[Floats]) -> Floats:
    """The same, but only so far that the language can still be told."""
    if random.random() < 0.4:
        samples = echo(samples, random, random.uniform(0.2, 1), random.uniform(-3, 10))
    if random.random() < 0.4:
        samples = noise(samples, random, random.uniform(5, 20))
    elif backgrounds and random.random() < 0.6:
        samples = mix(samples, random, backgrounds[int(random.integers(len(backgrounds)))], random.uniform(5, 20))
    if random.random() < 0.3:
        return telephone(samples, random)
    return codec(samples, random) if random.random() < 0.2 else samples
