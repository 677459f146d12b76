"""Mel cepstra, normalised over a sliding window, their slopes, and the encoder that is made of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import scipy  # its parts load on first use

from tonelid.arrays import Floats, load_arrays, save_fields
from tonelid.features.encoder import WINDOW_STEPS, Encoder, SpeechSample, Window
from tonelid.features.extracted import EMBEDDING
from tonelid.features.passages import Speech
from tonelid.features.runs import even_slices
from tonelid.features.spectrum import mel_filters
from tonelid.features.ubm import Ubm, fit_ubm, shifted_deltas

CEPSTRA = 13
_FILTERS = 23
_LOW_HZ = 100
_FLOOR = 1e-4  # of the mean filter energy: hides the differences between quiet rooms and digital silence
_NORMALISING_FRAMES = 301
_UBM_SECONDS = 1500
_UBM_NAME = "mixture.npz"
_SLOPE = np.arange(-2, 3) / 10


def mfcc(power: Floats, high_hz: float) -> Floats:
    energies = power @ mel_filters(_FILTERS, _LOW_HZ, high_hz)
    cepstra = scipy.fft.dct(np.log(energies + _FLOOR * energies.mean()), norm="ortho")[:, :CEPSTRA]
    # A sliding window treats all lengths alike, and follows a change of speaker or microphone.
    cepstra = cepstra - scipy.ndimage.uniform_filter1d(cepstra, _NORMALISING_FRAMES, axis=0)
    normalised: Floats = cepstra / np.sqrt(
        scipy.ndimage.uniform_filter1d(cepstra**2, _NORMALISING_FRAMES, axis=0) + 1e-4
    )
    return normalised


def with_deltas(cepstra: Floats) -> Floats:
    deltas = scipy.ndimage.correlate1d(cepstra, _SLOPE, axis=0, mode="nearest")
    return np.hstack([cepstra, deltas, scipy.ndimage.correlate1d(deltas, _SLOPE, axis=0, mode="nearest")])


@dataclass(frozen=True)
class MfccEncoder(Encoder):
    """Needs no pretrained model. Its embedding is the supervector of a UBM."""

    high_hz: float
    ubm: Ubm | None = None
    stride = 1
    stops_early = False

    def encode(self, speech: Speech) -> Iterator[Window]:
        cepstra = mfcc(speech.power, self.high_hz)
        for part in even_slices(len(cepstra), WINDOW_STEPS):
            frames = cepstra[part]
            vectors = {EMBEDDING: self.ubm.statistics(frames) / len(frames)} if self.ubm else {}
            yield Window(np.arange(part.start, part.stop), frames, vectors)

    def observations(self, frames: Floats) -> Floats:
        return with_deltas(frames)

    def fitted(self, sample: SpeechSample, frames: bool) -> Self:
        shifted = [shifted_deltas(mfcc(power, self.high_hz))[::3] for power in sample(_UBM_SECONDS)]
        return replace(self, ubm=fit_ubm(np.concatenate(shifted)))

    def save(self, folder: Path) -> None:
        save_fields(folder / _UBM_NAME, self.ubm)

    @classmethod
    def stored(cls, folder: Path, high_hz: float) -> Self:
        return cls(high_hz, Ubm(**load_arrays(folder / _UBM_NAME)))
