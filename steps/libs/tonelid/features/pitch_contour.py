"""Cleaning an F0 track, and the five features that Wang et al. take from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tonelid.arrays import Floats
from tonelid.features.extracted import Features
from tonelid.features.runs import true_runs
from tonelid.features.spectrum import FRAME_RATE
from tonelid.settings import Settings

FEATURE_NAMES = ("speed_of_change", "level_of_change", "mean_f0", "voiced_frames", "voiced_phones")


@dataclass(frozen=True)
class Cleaning:
    min_voiced_ms: int
    c1: float
    c2: float
    median: int

    def apply(self, f0: Floats) -> Floats:
        """The track with short and outlying voiced segments set to 0, and the others smoothed."""
        cleaned, runs = np.zeros(len(f0)), true_runs(f0 > 0)
        runs = runs[np.diff(runs).ravel() * 1000 >= self.min_voiced_ms * FRAME_RATE]
        if len(runs):
            lengths, sums = np.diff(runs).ravel(), np.diff(np.r_[0, f0.cumsum(dtype=float)][runs]).ravel()
            overall, means = sums.sum() / lengths.sum(), sums / lengths
            kept = (self.c1 * overall < means) & (means < self.c2 * overall)  # eq. 1
            starts, ends = np.repeat(runs[kept], lengths[kept], axis=0).T
            frames = ends - np.repeat(lengths[kept].cumsum(), lengths[kept]) + np.arange(len(ends))
            windows = (frames + np.arange(self.median)[:, None] - self.median // 2).clip(starts, ends - 1)
            cleaned[frames] = np.sort(f0.astype(float)[windows], axis=0)[self.median // 2]
        return cleaned

    def of(self, features: Features) -> Floats:
        return features.memo(self, lambda: self.apply(features.f0))

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.min_voiced_ms, settings.pitch_c1, settings.pitch_c2, settings.pitch_median)


def pitch_features(cleaned: Floats, voiced_phones: int) -> Floats | None:
    """(PV', σp', AVE, VD, VC), or None if nothing is voiced."""
    segments = [cleaned[start:end] for start, end in true_runs(cleaned > 0)]
    if not segments or not voiced_phones:
        return None
    speed = sum(np.abs(np.diff(segment)).sum() for segment in segments)  # eq. 2, 3
    level = sum(segment.std() for segment in segments)  # eq. 4
    voiced = cleaned[cleaned > 0]
    mean, frames = voiced.mean(), len(voiced)
    return np.array([speed / (mean * frames), level / (mean * voiced_phones), mean, frames, voiced_phones])  # eq. 5, 6
