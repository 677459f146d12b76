"""A folder of ARPA models: <discounting>/<tokeniser>/<name>.arpa."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tonelid.arrays import Floats
from tonelid.files import file_name
from tonelid.ngram.scoring import ArpaModel, TokenText


class ArpaBank:
    """Loads each model when it is first used."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._models: dict[tuple[str, str, str], ArpaModel] = {}

    def path(self, discounting: str, tokeniser: str, name: str) -> Path:
        return self.folder / discounting / file_name(tokeniser) / f"{file_name(name)}.arpa"

    def model(self, discounting: str, tokeniser: str, name: str) -> ArpaModel:
        key = (discounting, tokeniser, name)
        if key not in self._models:
            self._models[key] = ArpaModel(self.path(*key))
        return self._models[key]

    def per_token(self, discounting: str, texts: Mapping[str, TokenText], names: Sequence[str]) -> Floats:
        """Each named model's log-likelihood per token, averaged over the tokenisers."""
        rows = [
            [self.model(discounting, tokeniser, name).log_likelihood(text) / max(len(text), 1) for name in names]
            for tokeniser, text in texts.items()
        ]
        means: Floats = np.add.reduce(rows) / len(rows)
        return means
