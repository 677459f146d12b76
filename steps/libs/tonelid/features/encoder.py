"""What turns speech into frames and vectors: Whisper's encoder, or MFCCs with a UBM."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from tonelid.arrays import Floats, Ints
from tonelid.features.passages import Speech, light_vad

WINDOW_STEPS = 1000  # attention costs the square of this, and more context adds little

SpeechSample = Callable[[float], list[Floats]]  # the spectra of about so many seconds of training speech


class Window(NamedTuple):
    steps: Ints  # those of the speech given that it heard as speech
    frames: Floats  # standardised, for the recognisers
    vectors: Mapping[str, Floats]
    deeper: Callable[[], Mapping[str, Floats]] = dict  # those that cost more, computed once if asked for


class Encoder(ABC):
    stride: int  # the 10 ms steps in one frame
    stops_early: bool  # whether a few seconds are often enough, and the rest costly

    def vad(self, gated: Speech) -> Speech | None:
        """What is to be encoded of a passage that has passed the level gate."""
        return light_vad(gated)

    @abstractmethod
    def encode(self, speech: Speech) -> Iterator[Window]: ...

    @abstractmethod
    def fitted(self, sample: SpeechSample, frames: bool) -> Self:
        """With what it learns from a corpus, whatever the languages. `frames` says whether recognisers will listen."""

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any] | None:
        """Returns what identifies its pretrained weights, if it has any."""

    def observations(self, frames: Floats) -> Floats:
        """The vectors that the HMMs model."""
        return frames

    def fetch(self) -> None:  # noqa: B027
        """Download and convert now what would otherwise be on first use."""

    def load(self) -> None:  # noqa: B027
        """And load it."""
