"""Whisper's encoder on speech, without the padding to 30 s that it was trained with."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tonelid.arrays import Floats, Ints, load_arrays, save_arrays
from tonelid.features.encoder import WINDOW_STEPS, Encoder, SpeechSample, Window
from tonelid.features.extracted import DECODER_LOGITS, DECODER_STATE, EMBEDDING, MIDDLE
from tonelid.features.passages import LEAST_SPEECH_STEPS, Speech, light_vad
from tonelid.features.runs import even_slices
from tonelid.features.spectrum import FRAME_RATE, mel_filters
from tonelid.features.vad import Probe
from tonelid.features.whisper.checkpoint import Checkpoint

if TYPE_CHECKING:
    from tonelid.features.whisper.network import Network

_PAUSE_STEPS = 50  # after each window: Whisper hears short clips better when they end in silence
_POWER = 60.0  # of an average frame of ordinary speech; Whisper's input is not otherwise free of the level
_PCA_SECONDS = 400
_PCA_NAME = "projection.npz"


def log_mel(power: Floats, bins: int) -> Floats:
    """Whisper's input, [time, bin]."""
    logs = np.log10((power @ mel_filters(bins, 0, 8000)).clip(1e-10))
    scaled: Floats = (np.maximum(logs, logs.max() - 8) + 4) / 4
    return scaled


class MiddleLayer(NamedTuple):
    """A window at the first layer that is used: its frames of speech, and then the pause."""

    kept: Ints  # which of the window's frames those are
    hidden: Floats
    normalised: Floats


@dataclass(frozen=True, eq=False)
class WhisperEncoder(Encoder):
    checkpoint: Checkpoint
    device: str = "cpu"
    dimensions: int = 0  # of the PCA to be fitted
    pca: Floats | None = None  # of the earliest layer's frames: a matrix, then an offset for each position
    drops_other_sounds: bool = True
    least_steps: int = 0  # the pause makes a window up to this
    stride = 2
    stops_early = True

    @cached_property
    def _graphs(self) -> list[Path]:
        return self.checkpoint.graphs(self.device)

    @cached_property
    def _network(self) -> "Callable[[int], Network]":
        """Each is loaded when it is first needed, which for an easy clip is never."""
        from tonelid.features.whisper.network import Network  # its runtime is slow to import

        return cache(lambda index: Network(self.checkpoint.get_verified_graph(self.device, index), self.device))

    def fetch(self) -> None:
        assert self._graphs

    def load(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._network, range(len(self._graphs))))

    def vad(self, gated: Speech) -> Speech | None:
        return gated if self.checkpoint.probe else light_vad(gated)

    def encode(self, speech: Speech) -> Iterator[Window]:
        probe = self.checkpoint.probe if self.drops_other_sounds else None
        for pairs in even_slices(len(speech.power) // 2, WINDOW_STEPS // 2):
            if not (middle := self.to_middle(speech.power[2 * pairs.start : 2 * pairs.stop], probe)):
                continue
            kept, layer = middle.kept, middle.normalised[: len(middle.kept)]
            frames = layer[:, :0].copy()
            if self.pca is not None:
                matrix, offsets = np.split(self.pca, [layer.shape[1]])
                frames = layer @ matrix + offsets[kept]
            steps = (2 * (pairs.start + kept[:, None]) + [0, 1]).ravel()
            yield Window(steps, frames, {MIDDLE: layer.mean(axis=0)}, cache(partial(self._deeper, middle)))

    def to_middle(self, power: Floats, probe: Probe | None = None) -> MiddleLayer | None:
        """The layers after the probe hear only what it takes for speech, and do not run at all if there is none."""
        silence = max(_PAUSE_STEPS, self.least_steps - len(power))
        levelled = np.pad(power * (_POWER / power.sum(axis=1).mean()), ((0, silence), (0, 0)))
        kept = np.arange(len(power) // 2)
        hidden, normalised = self._network(0).run(log_mel(levelled, self._network(0).input_size))
        if probe:
            pause, kept = np.arange(len(kept), len(hidden)), kept[probe.speech(normalised[kept])]
            if 2 * len(kept) < min(LEAST_SPEECH_STEPS, len(power)):
                return None
            hidden, normalised = hidden[np.r_[kept, pause]], normalised[np.r_[kept, pause]]
        if self.checkpoint.taps[0][0] < self.checkpoint.layers[0]:
            hidden, normalised = self._network(1).run(hidden)
        return MiddleLayer(kept, hidden, normalised)

    def _deeper(self, middle: MiddleLayer) -> dict[str, Floats]:
        layers, count = [middle.normalised], len(self.checkpoint.taps)
        if len(self.checkpoint.layers) > 1:
            layers += self._network(count - 1).run(middle.hidden)[1:]
        vectors = {EMBEDDING: np.concatenate([layer[: len(middle.kept)].mean(axis=0) for layer in layers])}
        if self.checkpoint.decoder:
            vectors[DECODER_LOGITS], vectors[DECODER_STATE] = self._network(count).run(layers[-1])
        return vectors

    def middle_frames(self, power: Floats) -> Floats:
        """Of a whole window, speech or not."""
        middle = self.to_middle(power)
        assert middle
        return middle.normalised[: len(middle.kept)]

    def fitted(self, sample: SpeechSample, frames: bool) -> Self:
        """Whiten the strongest directions of the frames, less the mean frame at their position in a window.

        Position makes up over half of the variance, and recognisers that hear it learn little else.
        """
        if not frames:
            return self
        levelled = np.concatenate([power / power.mean() for power in sample(_PCA_SECONDS)])
        # A small corpus is gone through more than once, each time at other positions.
        count = _PCA_SECONDS * FRAME_RATE // WINDOW_STEPS
        starts = np.arange(count) * len(levelled) // count
        spectra = (levelled.take(np.arange(start, start + WINDOW_STEPS), axis=0, mode="wrap") for start in starts)
        windows = np.array(list(map(self.middle_frames, spectra)))
        means = windows.mean(axis=0)
        variances, directions = np.linalg.eigh(np.cov(np.concatenate(list(windows - means)).T))
        matrix = (directions / np.sqrt(variances.clip(1e-6)))[:, ::-1][:, : self.dimensions]
        return replace(self, pca=np.vstack([matrix, -means @ matrix]).astype(np.float32))

    def save(self, folder: Path) -> dict[str, Any]:
        if self.pca is not None:
            save_arrays(folder / _PCA_NAME, {"projection": self.pca})
        return asdict(self.checkpoint)

    @classmethod
    def stored(cls, folder: Path, checkpoint: Checkpoint, device: str) -> Self:
        path = folder / _PCA_NAME
        return cls(checkpoint, device, pca=load_arrays(path)["projection"] if path.exists() else None)
