"""A packed model that was trained on phone transcripts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tonelid.arrays import Floats, Ints, load_arrays
from tonelid.backend.fusion import Evidence
from tonelid.backend.paper import against_best_other
from tonelid.data.annotations.labels import SILENCE, squeeze_pauses
from tonelid.errors import note
from tonelid.extras import require_extra
from tonelid.model.decision import Decision
from tonelid.model.packed import PackedModel
from tonelid.ngram.bank import ArpaBank
from tonelid.ngram.scoring import TokenText
from tonelid.phonetics.symbol_faults import SymbolFaults
from tonelid.phonetics.tokenisers import Tokeniser
from tonelid.phonetics.transcript_files import Reading, make_reading, read_transcripts

KATZ = "gt"
HMM = "hmm"


def system_parts(system: str) -> tuple[str, str]:
    """The tokeniser of a system such as house5-3, and its order or HMM."""
    tokeniser, _, order = system.rpartition("-")
    return tokeniser, order


def hmm_path(folder: Path, system: str) -> Path:
    return folder / HMM / f"{system}.npz"


class TranscriptModel(PackedModel["TranscriptStreams"]):
    def __init__(self, folder: Path, manifest: Mapping[str, Any]) -> None:
        require_extra("recipe", f"{folder} scores transcripts")
        super().__init__(manifest)
        self._reading = Reading(**manifest["reading"])
        self.tokenisers = {fields["name"]: Tokeniser.from_description(fields) for fields in manifest["tokenisers"]}
        self._bank = ArpaBank(folder / "lm")
        self._hmms = cache(lambda system: load_arrays(hmm_path(folder / "lm", system)))
        self._max_pause: float = manifest["max_pause"]

    def reading_with(self, alphabet: str | None, tiers: str | None) -> Reading:
        """Files are read as the training files were, unless the user says otherwise."""
        reading = replace(self._reading, tiers=tiers or self._reading.tiers)
        return make_reading(alphabet, reading.tiers, reading.phones_per_second) if alphabet else reading

    def read(self, path: Path, reading: Reading) -> "TranscriptStreams":
        """All of a file's recordings or tiers together."""
        faults = SymbolFaults()
        parts = [squeeze_pauses(one.labels, self._max_pause) for one in read_transcripts(path, reading, faults)]
        faults.check(path)
        for line in faults.lines():
            note(f"left out an unknown symbol: {line}")
        symbols = [label.symbol for part in parts for label in part]
        return TranscriptStreams(self, symbols, sum(part[-1].end for part in parts))

    def per_token(self, system: str, tokens: Ints) -> Floats:
        """Each language's log-likelihood per token."""
        tokeniser, order = system_parts(system)
        if order != HMM:
            text = TokenText(tokens, self.tokenisers[tokeniser].vocabulary)
            return self._bank.per_token(KATZ, {system: text}, self.task.languages)
        from tonelid.ngram.ergodic import ErgodicHmm  # numba is slow to import

        hmms = map(ErgodicHmm, *(self._hmms(system)[name] for name in ErgodicHmm._fields))
        return np.array([hmm.log_likelihood(tokens) / max(len(tokens), 1) for hmm in hmms])

    def evidence(self, streams: "TranscriptStreams", system: str) -> Evidence:
        return self._as_evidence(streams, [streams.scores(name) for name in self.fusions[system].streams])

    def _decide_as_published(self, streams: "TranscriptStreams", system: str, closed_set: bool) -> Decision:
        """The second paper's task is a closed set, so its systems never reject."""
        targets = self.task.targets
        scores = against_best_other(streams.scores(system))[: len(targets)]
        return Decision(targets[scores.argmax()], dict(zip(targets, scores.tolist(), strict=True)))


class TranscriptStreams:
    """Each stream's tokens and scores for one transcript, computed when first asked for."""

    def __init__(self, model: TranscriptModel, symbols: Sequence[str], seconds: float) -> None:
        self.seconds = seconds if any(symbol != SILENCE for symbol in symbols) else 0.0
        self._model, self._symbols = model, symbols
        self._tokens: dict[str, Ints] = {}
        self._scores: dict[str, Floats] = {}

    def tokens(self, stream: str) -> Ints:
        name = system_parts(stream)[0]
        if name not in self._tokens:
            self._tokens[name] = self._model.tokenisers[name].tokenise(self._symbols)
        return self._tokens[name]

    def scores(self, stream: str) -> Floats:
        if stream not in self._scores:
            self._scores[stream] = self._model.per_token(stream, self.tokens(stream))
        return self._scores[stream]
