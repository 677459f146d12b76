"""A model's recognisers together: one for each language's phones, and one for the broad classes."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Floats, Ints
from tonelid.features.extracted import BROAD, Features, Tokens
from tonelid.features.gaussians import with_squares
from tonelid.files import file_name, read_json, write_json
from tonelid.hmm.recogniser import Recogniser
from tonelid.needs import F0, PHONES, Needs
from tonelid.phonetics import ipa

_NAME = "recognisers.json"


def recogniser_path(folder: Path, name: str) -> Path:
    return folder / f"{file_name(name)}.npz"


class RecogniserSet(dict[str, Recogniser]):
    def __init__(self, folder: Path, stride: int, names: Iterable[str] | None = None) -> None:
        names = names or read_json(folder / _NAME)
        super().__init__({name: Recogniser.load(recogniser_path(folder, name)) for name in names})
        self.stride = stride
        self.of_phones = [name for name in self if name != BROAD]

    def save(self, folder: Path) -> None:
        for name, recogniser in self.items():
            recogniser.save(recogniser_path(folder, name))
        write_json(folder / _NAME, list(self))

    def decode(self, observations: Floats, needs: Needs) -> dict[str, Tokens]:
        squared = with_squares(observations)
        return {name: one.decode(squared) for name, one in self.items() if (F0 if name == BROAD else PHONES) in needs}

    @cached_property
    def _broad_sounds(self) -> list[ipa.Sound]:
        """What each broad class is like."""
        return [ipa.segments(example)[0] for example in self[BROAD].examples]

    def _broad_units(self, features: Features) -> Ints:
        units, starts = features.tokens[BROAD]
        return np.repeat(units, np.diff(starts * self.stride, append=len(features.level)))

    def broad_classes(self, features: Features) -> NDArray[np.str_]:
        """For each 10 ms of speech."""
        return np.array(self[BROAD].units)[self._broad_units(features)]

    def manners(self, features: Features) -> NDArray[np.str_]:
        return np.array([sound.manner for sound in self._broad_sounds])[self._broad_units(features)]

    def voiced_phones(self, features: Features) -> int:
        """The paper's VC."""
        voiced = np.array([sound.voicing == "voiced" for sound in self._broad_sounds])
        return int(voiced[features.tokens[BROAD].units].sum())
