"""The interface of a stream."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tonelid.arrays import Arrays, Bools, Floats
from tonelid.backend.held_out import HeldOut
from tonelid.backend.task import Task
from tonelid.features.extracted import Features
from tonelid.settings import Settings
from tonelid.streams.extractor import Extractor

StreamScores = dict[str, Floats]  # by the names in `Stream.titles`


@dataclass(frozen=True)
class TrainingSet:
    """The training and development items that have speech."""

    items: HeldOut
    features: list[Features]
    task: Task
    settings: Settings
    extractor: Extractor
    part: str  # the recogniser, for a stream that needs phones: it is fitted once for each, and its scores averaged


class Stream(ABC):
    """A stream as one model has it. All that it holds of a language is that language's own statistics."""

    titles: ClassVar[dict[str, str]]  # the scores that it gives each language, and what `explain` calls them
    needs: ClassVar[frozenset[str]] = frozenset()
    system: ClassVar[str | None] = None  # the name of the system that is this stream alone
    serves: ClassVar[str] = "fused"  # or else the first of the cascade's systems that has it
    stored_as: ClassVar[str]  # its file or folder in a packed model

    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        """Loads it from a model's folder."""
        self.path, self.task, self.extractor, self.options = folder / self.stored_as, task, extractor, dict(options)

    @classmethod
    def hears_decoder(cls, settings: Settings) -> bool:
        """Whether the encoder must go on to a step of Whisper's decoder."""
        return False

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any] | None:
        """What model.json keeps for it; None if the task gives it nothing to do."""
        return {}

    @classmethod
    @abstractmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        """Save it at `path`, and anything for the report in the folder `notes`. Returns the held-out scores."""

    @classmethod
    def held_out(cls, fitted: Arrays, task: Task) -> StreamScores:
        """From what `fit` returned: [item, language], with a first axis if they depend on who is left out."""
        return fitted

    @abstractmethod
    def scores(self, features: Features, kept: Bools) -> StreamScores:
        """NaN for a language that it does not know. Work may be saved on those that the gate has not `kept`."""

    def enrol(self, language: str, speech: Sequence[Features], had: float) -> None:  # noqa: B027
        """Learn a language, or add to the `had` seconds that it was learnt from. `save` then keeps it."""

    def save(self, task: Task) -> None:  # noqa: B027
        """Store it for a model of these languages, dropping any others."""

    def explain(self, features: Features, best: str, rival: str, weights: Mapping[str, float]) -> dict[str, Any]:
        """Its own fields of an `Explanation`. `weights` are its scores' in the fusion."""
        return {}

    def likeliest(self, features: Features) -> str | None:
        """The language that rejected speech is probably in, if the stream knows more of them than the model."""
        return None

    def other_names(self) -> dict[str, Any]:
        """The names of those languages."""
        return {}

    def remarks(self) -> list[str]:
        """For the report."""
        return []
