"""Measures of tone, stress and rhythm. None depends on the speaker's pitch range or the recording's length or level."""

from collections.abc import Iterator
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate1d, maximum_filter1d, uniform_filter1d

from tonelid.arrays import Bools, Floats
from tonelid.features.runs import true_runs

Measures = Iterator[tuple[str, float]]

_PERCENTILES = np.array([10, 25, 50, 75, 90])
_PHRASE_FRAMES = 201
_SCALES = (1.5, 3, 6, 12, 24, 48)  # of smoothing, in frames: from part of a vowel up to a few words
_BELLS = [np.exp(-0.5 * (np.arange(-ceil(3 * scale), ceil(3 * scale) + 1) / scale) ** 2) for scale in _SCALES]
_KERNELS = [bell / bell.sum() for bell in _BELLS]
_SYLLABLE_PARTS = ("height", "rise", "bend", "length", "loudness")


class ProsodyTrack(NamedTuple):
    """For each 10 ms of speech."""

    f0: Floats  # cleaned; 0 where unvoiced
    level: Floats
    vowel: Bools
    consonant: Bools


def measure(track: ProsodyTrack) -> dict[str, float]:
    """Always the same names, with NaN where there is too little speech."""
    voiced = track.f0 > 0
    tone, level = _relative_tone(track.f0), track.level.astype(np.float64)
    loudness = np.maximum(level - maximum_filter1d(level, _PHRASE_FRAMES), -35) / 10
    tones, levels = np.stack([correlate1d([tone, loudness], kernel) for kernel in _KERNELS], axis=1)
    measures = (
        *_rhythm(track),
        *_contour(tones[0], voiced, track),
        *_modulation(tones, levels, voiced, track.vowel),
        *_syllables(tones[0], loudness, voiced, track.vowel),
    )
    return {name: float(value) for name, value in measures}


def _relative_tone(f0: Floats) -> Floats:
    """Log F0, joined across gaps, in units of the speaker's range around the phrase's own level."""
    frames, voiced = np.arange(len(f0)), f0 > 0
    if not voiced.any():
        return np.zeros(len(f0))
    semitones = np.interp(frames, frames[voiced], 12 * np.log2(f0[voiced]))
    semitones -= _over_phrase(semitones, _PHRASE_FRAMES)
    variance, weight = (_over_phrase(values * voiced, 3 * _PHRASE_FRAMES // 2) for values in (semitones**2, 1.0))
    return np.asarray(semitones / (np.sqrt(variance.clip(0) / (weight + 1e-6)) + 0.1))


def _over_phrase(values: Floats, frames: int) -> Floats:
    return np.asarray(uniform_filter1d(uniform_filter1d(values, frames), frames))


def _rhythm(track: ProsodyTrack) -> Measures:
    yield "percent_v", 100 * _mean(track.vowel[track.vowel | track.consonant])
    for kind, mask in (("v", track.vowel), ("c", track.consonant)):
        ms = 10.0 * np.diff(true_runs(mask)).ravel()
        deviation, steps = ms.std(ddof=1) if len(ms) > 1 else np.nan, np.abs(np.diff(ms))
        yield f"mean_{kind}", _mean(ms)
        yield f"delta_{kind}", deviation
        yield f"varco_{kind}", 100 * deviation / _mean(ms)
        yield f"rpvi_{kind}", _mean(steps)
        yield f"npvi_{kind}", 100 * _mean(2 * steps / (ms[1:] + ms[:-1]))
        yield from _spread(f"log_ms_{kind}", np.log(ms))


def _contour(tone: Floats, voiced: Bools, track: ProsodyTrack) -> Measures:
    steady = voiced & np.roll(voiced, 2) & np.roll(voiced, -2)  # F0 is unreliable at the edges of voicing
    slope = 10 * _slope(tone)
    yield "voiced_share", _mean(voiced[track.vowel | track.consonant])
    yield from _spread("height", tone[voiced])
    yield from _spread("slope", np.arcsinh(slope[steady]))
    yield from _spread("vowel_slope", np.arcsinh(slope[steady & track.vowel]))
    yield from _spread("curvature", np.arcsinh(10 * _slope(slope)[steady]))
    yield from _spread("log_voiced_run", np.log(np.diff(true_runs(voiced)).ravel()))


def _modulation(tones: Floats, levels: Floats, voiced: Bools, vowel: Bools) -> Measures:
    """How pitch and loudness move, and move together, at each pace. Both are given smoothed to each scale."""
    bands, level = tones[:-1] - tones[1:], levels[:-1] - levels[1:]
    tone, rising = bands[:, voiced], _slope(bands)[:, voiced]
    columns = {
        "tone": np.log(_mean(np.abs(tone)) + 1e-3),
        "loudness": np.log(_mean(np.abs(level)) + 1e-3),
        "high_share": _mean(tone > 0),
        "rising_share": _mean(rising > 0),
        "swelling_share": _mean(_slope(level) > 0),
        "high_when_loud": _correlation(tone, level[:, voiced]),
        "rising_when_loud": _correlation(rising, level[:, voiced]),
        "rising_in_vowels": _correlation(rising, vowel[None, voiced] * 1.0),
    }
    return ((f"band{band}_{name}", own[band]) for band in range(len(bands)) for name, own in columns.items())


def _syllables(tone: Floats, loudness: Floats, voiced: Bools, vowel: Bools) -> Measures:
    """Each vowel's contour as three points, with its length and loudness, which together mark stress."""
    rows = []
    for start, end in true_runs(vowel).tolist():
        if len(frames := np.flatnonzero(voiced[start : end + 6])) >= 4:
            first, span = start + frames[0], frames[-1] - frames[0]
            points = (tone[first + span * sixth // 6] for sixth in (1, 3, 5))
            rows.append((*points, np.log(end - start), loudness[start:end].max()))
    early, middle, late, length, peak = np.reshape(rows, (-1, 5)).T
    parts = ((early + middle + late) / 3, late - early, early + late - 2 * middle, length, peak)
    yield from _spread("syllable_rise", np.arcsinh(2 * parts[1]))
    yield from _spread("syllable_bend", np.arcsinh(2 * parts[2]))
    yield from _spread("syllable_step", np.arcsinh(np.diff(parts[0])))
    yield from _spread("syllable_jump", np.arcsinh(2 * (early[1:] - late[:-1])))
    yield from _spread("syllable_loudness_step", np.diff(peak))
    table = _correlation(np.array(parts)[:, None], np.array(parts))
    for one, name in enumerate(_SYLLABLE_PARTS):
        for other in range(one):
            yield f"syllable_{name}_with_{_SYLLABLE_PARTS[other]}", table[one, other]


def _spread(name: str, values: Floats) -> Measures:
    count = len(values)
    found = (
        np.interp(_PERCENTILES / 100 * count - 0.5, np.arange(count), np.sort(values))
        if count
        else np.nan * _PERCENTILES
    )
    return zip((f"{name}_p{percentile}" for percentile in _PERCENTILES.tolist()), found.tolist(), strict=True)


# These work along the last axis.


def _slope(values: Floats) -> Floats:
    slope = np.zeros(values.shape)
    slope[..., 1:-1] = (values[..., 2:] - values[..., :-2]) / 2
    return slope


def _mean(values: NDArray[Any]) -> Any:
    return values.sum(axis=-1) / (values.shape[-1] or np.nan)


def _correlation(first: Floats, second: Floats) -> Any:
    first, second = first - _mean(first)[..., None], second - _mean(second)[..., None]
    scale = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second)) + 1e-9
    return np.vecdot(first, second) / (scale if first.shape[-1] >= 3 else np.nan)
