"""Made-up sounds that are not speech. Ten recorded kinds are too few to show a detector what else there is."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from tonelid.arrays import Floats
from tonelid.audio.augment import colour, excerpt, mix, shape, speed
from tonelid.audio.conforming import SAMPLE_RATE


def synthetic_sound(random: Generator, length: int) -> Floats:
    makers = (_calls, _calls, _tune, _tune, _signal, _impacts, _rush)
    return makers[random.integers(len(makers))](random, length).astype(np.float32)


def beastly(speech: Floats, random: Generator, length: int) -> Floats:
    """A real voice that says nothing: far too slow or fast, or one syllable over and over, like laughter."""
    if random.random() < 0.6:
        factor = random.uniform(0.25, 0.42) if random.random() < 0.4 else random.uniform(2.4, 4)
        return excerpt(speed(excerpt(speech, random, int(length * factor)), factor), random, length)
    size = int(random.uniform(0.1, 0.25) * SAMPLE_RATE)
    loudest = max(int(np.abs(speech).argmax()) - size // 2, 0)
    syllable = np.resize(speech[loudest : loudest + size], size) * np.hanning(size).astype(np.float32)
    return repeated(speed(syllable, random.uniform(0.7, 1.8)), random, length)


def ensemble(recordings: Sequence[Floats], random: Generator, length: int) -> Floats:
    """Sequenced music: a tune, and scraps of recordings played on a beat, as drums or at the pitches of a scale."""
    out, beat = _tune(random, length), int(_between(random, 0.11, 0.3) * SAMPLE_RATE)
    for _ in range(random.integers(1, 4)):
        size = int(beat * random.uniform(0.7, 3))
        source = recordings[int(random.integers(len(recordings)))] if random.random() < 0.6 else _calls(random, size)
        scrap = excerpt(source, random, size) * np.linspace(1, 0, size) ** random.uniform(0.3, 4)
        notes = [speed(scrap, 2 ** (step / 12)) for step in random.integers(-9, 6, random.choice([1, 4]))]
        part = np.zeros(length + 2 * size, np.float32)
        for start in beat * np.flatnonzero(np.resize(random.random(8) < 0.6, length // beat)):
            note = notes[random.integers(len(notes))]
            part[start : start + len(note)] += note
        out = mix(out, random, part[:length], random.uniform(-9, 9))
    return out


def repeated(event: Floats, random: Generator, length: int) -> Floats:
    """Again and again, never quite alike."""
    out, start = np.zeros(length, np.float32), 0
    period, jitter = len(event) * random.uniform(0.8, 2.5), random.uniform(0, 0.4)
    while start < length:
        places = np.arange(0, len(event) - 1, np.exp(random.normal(0, 0.07)))[: length - start]
        out[start : start + len(places)] += random.uniform(0.3, 1) * np.interp(places, np.arange(len(event)), event)
        start += int(period * np.exp(random.normal(0, jitter)))
    return out


def _between(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _wander(random: Generator, length: int, per_second: float) -> Floats:
    count = int(length / SAMPLE_RATE * per_second) + 2
    return np.asarray(np.interp(np.linspace(0, count - 1, length), np.arange(count), random.normal(size=count)))


def _partials(hz: Floats, strengths: Floats) -> Floats:
    """From a table of one period, which is far cheaper than a sine for each partial."""
    count = max(int(SAMPLE_RATE / 2 / hz.max()), 1)
    period = np.fft.irfft(np.r_[0, strengths[:count]], 2048).astype(np.float32)
    return np.asarray(period[(np.cumsum(hz) * (2048 / SAMPLE_RATE)).astype(int) % 2048] / period.std())


def _timbre(random: Generator) -> Floats:
    return np.asarray(np.arange(1, 61) ** -random.uniform(0.3, 3) * np.exp(random.normal(0, 0.7, 60)))


def _calls(random: Generator, length: int) -> Floats:
    """Animals, creaks and engines: a gliding, often rough tone through resonances."""
    size = int(_between(random, 0.08, 2.5) * SAMPLE_RATE)
    arch = np.sin(np.linspace(0, np.pi, size)).clip(0)
    glide = random.normal(0, 0.25) * arch + random.uniform(0, 0.15) * _wander(random, size, _between(random, 1, 15))
    glide += _between(random, 0.002, 0.1) * _wander(random, size, 300)
    tone = _partials(_between(random, 50, 2500) * np.exp(glide), _timbre(random))
    tone += _between(random, 0.01, 1) * random.standard_normal(size, np.float32)
    opening, closing = (shape(tone, np.geomspace(150, 8000, 16), random.normal(0, 9, 16)) for _ in range(2))
    blend = random.random() * arch
    tremble = 1 + random.choice([0, 0.6]) * np.sin(np.arange(size) * _between(random, 5, 40) * 2 * np.pi / SAMPLE_RATE)
    return repeated(
        (blend * opening + (1 - blend) * closing) * arch ** random.uniform(0.2, 1) * tremble, random, length
    )


def _tune(random: Generator, length: int) -> Floats:
    """One to four instruments, plucked or bowed, sometimes with drums."""
    time, beat = np.arange(length) / SAMPLE_RATE, _between(random, 0.1, 0.5)
    out = np.zeros(length, np.float32)
    for _ in range(random.integers(1, 5)):
        notes = time / (beat * random.choice([1, 1, 2, 4]))
        index = notes.astype(int)
        age = (notes - index).astype(np.float32)
        hz = (_between(random, 60, 700) * 2 ** (random.integers(14, size=index[-1] + 1) / 12))[index]
        hz *= 1 + random.choice([0, 0, 0.01, 0.025]) * np.sin((time * random.uniform(25, 45)).astype(np.float32))
        loudness = np.exp(-random.uniform(0, 5) * age) * (age * _between(random, 3, 200)).clip(0, 1)
        out += _partials(hz, _timbre(random)) * loudness * random.uniform(0.2, 1, index[-1] + 1)[index]
    return mix(out, random, _impacts(random, length), random.uniform(-3, 12)) if random.random() < 0.4 else out


def _signal(random: Generator, length: int) -> Floats:
    """Telephone tones, alarms and sirens."""
    time, period = np.arange(length) / SAMPLE_RATE, _between(random, 0.12, 4)
    sweep = np.exp(random.choice([0, 0, 0.1, 0.4]) * np.sin(time * _between(random, 1, 40)))
    timbre = _timbre(random) if random.random() < 0.4 else np.ones(1)
    low = _between(random, 250, 2000)
    tones = [_partials(hz * sweep, timbre) for hz in (low, low * _between(random, 1.03, 2))[: random.integers(1, 3)]]
    return np.asarray(np.sum(tones, axis=0) * (time % period < period * random.uniform(0.3, 1.2)))


def _impacts(random: Generator, length: int) -> Floats:
    """Knocks, steps, bells, drips and coughs: a few things that ring or hiss, and fade."""
    out = np.zeros(length, np.float32)
    for _ in range(random.integers(1, 4)):
        time = np.arange(int(_between(random, 0.06, 1.2) * SAMPLE_RATE)) / SAMPLE_RATE
        bent = time * (1 + random.choice([0, 0, 1, -0.3]) * time / time[-1])
        modes = np.sin(2 * np.pi * np.outer([_between(random, 80, 5000) for _ in range(4)], bent).astype(np.float32))
        hiss = shape(random.standard_normal(len(time)), np.geomspace(80, 8000, 14), random.normal(0, 10, 14))
        event = _between(random, 0.01, 5) * modes.sum(axis=0) + hiss / hiss.std()
        out += repeated(event / event.std() * np.exp(-random.uniform(3, 12) * time / time[-1]), random, length)
    return out


def _rush(random: Generator, length: int) -> Floats:
    """Wind, water, breath and brushing: noise that is steady, swells or comes in bursts."""
    white = random.standard_normal(length, np.float32)
    if random.random() < 0.3:
        period = _between(random, 0.2, 2) * SAMPLE_RATE
        return colour(white, random, random.uniform(0, 8)) * (
            np.arange(length) % period < period * _between(random, 0.2, 3)
        )
    pace, depth = _between(random, 1, 25), random.uniform(0, 1.5)
    layers = [colour(white, random, 12) * np.exp(depth * _wander(random, length, pace)) for _ in range(2)]
    return mix(layers[0], random, layers[1], random.uniform(0, 20))
