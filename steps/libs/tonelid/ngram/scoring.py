"""Scoring token sequences under ARPA models with KenLM. Sequences are cuts of speech, so have no <s> or </s>."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tonelid.arrays import Floats, Ints
from tonelid.errors import TonelidError

# KenLM adds up in single precision, so long sequences go to it in pieces, each led by the history that it needs.
_PIECE = 512
_HISTORY = 5  # enough for KenLM's highest order
_LN_10 = math.log(10)


class TokenText:
    """A token sequence as KenLM reads it, prepared once for any number of models."""

    def __init__(self, tokens: Ints, vocabulary: Sequence[str]) -> None:
        words = [vocabulary[token] for token in tokens.tolist()]
        starts = range(0, len(words), _PIECE)
        self.length = len(words)
        self.whole = _spell(words)
        self.pieces = [_spell(words[max(start - _HISTORY, 0) : start + _PIECE]) for start in starts]
        self.overlaps = [_spell(words[start - _HISTORY : start]) for start in starts[1:]]

    def __len__(self) -> int:
        return self.length


class ArpaModel:
    def __init__(self, path: Path) -> None:
        import kenlm  # type: ignore[import-not-found, unused-ignore]  # only some models need it

        config = kenlm.Config()
        config.show_progress = False
        config.arpa_complain = kenlm.ARPALoadComplain.NONE
        try:
            self._model = kenlm.Model(os.fsencode(path), config)
        except (OSError, UnicodeDecodeError, MemoryError) as error:
            fault = "damaged or unreadable ARPA file" if path.exists() else "no such file"
            raise TonelidError(f"{path}: {fault}") from error

    def log_likelihood(self, text: TokenText) -> float:
        """The natural logarithm of the sequence's probability; 0 if it is empty."""
        score = self._model.score
        total = 0.0
        for piece in text.pieces:
            total += score(piece, False, False)
        for overlap in text.overlaps:
            total -= score(overlap, False, False)
        return total * _LN_10

    def token_log_likelihoods(self, text: TokenText) -> Floats:
        scores = self._model.full_scores(text.whole, False, False)
        return np.array([score[0] for score in scores], dtype=np.float64) * _LN_10


def _spell(words: list[str]) -> bytes:
    return " ".join(words).encode()
