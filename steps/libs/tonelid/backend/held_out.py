"""The training and development items, and how each is scored by models that never heard its speaker."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Bools, Floats, Ints

NO_FOLD = -1
_CHUNK_WEIGHT = 0.3  # chunks repeat the utterances' speech
_CORPUS_ITEMS = 1000  # what a corpus of weight 1 counts for, against the fusion's prior


class Item(NamedTuple):
    """An utterance, a training chunk or a trial."""

    set: str
    id: str
    language: str
    fold: int  # the inner fold of a training item
    length: int  # the seconds that a chunk or trial was cut to; 0 for an utterance
    corpus: str = ""

    @property
    def trains(self) -> bool:
        return self.fold != NO_FOLD


class Round(NamedTuple):
    fitted_on: Bools
    scored: Bools
    final: bool  # fitted on all the training data: the model to keep
    shared: Bools  # more items to fit on, but only what all languages share


class HeldOut:
    """Every stream writes its held-out scores in this order of items."""

    def __init__(
        self, items: Sequence[Item], seconds: Sequence[float], shared: Collection[str] = (), left_out: str = ""
    ) -> None:
        """The corpora `shared` fit no language's own statistics. The corpus `left_out` is also held out whole."""
        self.items = items
        self.seconds: Floats = np.array(seconds)
        self.cut_to = np.array([item.length for item in items])
        self.languages = np.array([item.language for item in items])
        self.folds = np.array([item.fold for item in items])
        self.corpora = np.array([item.corpus for item in items])
        self._shared: Bools = np.isin(self.corpora, list(shared))
        self._left_out: Bools = (self.corpora == left_out) & bool(left_out)
        self.training: Bools = self.folds != NO_FOLD
        self.utterances: Bools = self.training & (self.cut_to == 0)  # the training speech, each second of it once

    def rounds(self) -> Iterator[Round]:
        own, shared = self.training & ~self._shared, self.training & self._shared
        elsewhere = own & ~self._left_out
        across = own & self._left_out & np.isin(self.languages, self.languages[elsewhere])
        for fold in np.unique(self.folds[self.training]):
            out = self.folds == fold
            yield Round(own & ~out, own & out & ~across, False, shared & ~out)
            if (shared & out).any():
                yield Round(own, shared & out, False, shared & ~out)
        if across.any():
            yield Round(elsewhere, across, False, shared)
        yield Round(own, ~self.training, True, shared)

    def weights(self, languages: Sequence[str], corpus_weights: Mapping[str, float]) -> Floats:
        """Each item's in fitting a fusion: equal for each language, or for each corpus as given."""
        truth = self.truth(languages)
        if not corpus_weights:
            return np.asarray(len(truth) / (np.bincount(truth)[truth] * len(np.unique(truth))))
        # Of a corpus that is left out, only the speech that a model without it has scored.
        counted = ~self._left_out | np.isin(self.languages, self.languages[~self._left_out & ~self._shared])
        shares, weights = counted * np.where(self.cut_to, _CHUNK_WEIGHT, 1), np.zeros(len(truth))
        for corpus, weight in corpus_weights.items():
            own = shares * (self.corpora == corpus)
            weights += _CORPUS_ITEMS * weight * own / max(own.sum(), 1)
        return weights

    def truth(self, languages: Sequence[str]) -> Ints:
        column = {language: index for index, language in enumerate(languages)}
        return np.array([column[language] for language in self.languages])

    def known(self, languages: Sequence[str]) -> Bools:
        """[3, item, language]: all languages, all but some other than the item's, and all but the item's own."""
        truth, rows = self.truth(languages), np.arange(len(self.seconds))
        known = np.ones((3, len(rows), len(languages)), dtype=bool)
        known[1, rows, (truth + 1 + rows % (len(languages) - 1)) % len(languages)] = False
        known[2, rows, truth] = False
        return known

    def minutes(self, language: str) -> float:
        """Of the speech that the language's own statistics are fitted on in the end."""
        own = self.utterances & ~self._shared & (self.languages == language)
        return round(float(self.seconds[own].sum()) / 60, 2)

    def lengths(self) -> Floats:
        """The typical amount of speech in the training chunks of each length."""
        lengths = np.unique(self.cut_to[self.training & ~self.utterances]).tolist() or [0]
        return np.sort([np.median(self.seconds[self.training & (self.cut_to == length)]) for length in lengths])


def left_out_of(known: Bools) -> Ints:
    """The language that each row of `HeldOut.known` lacks, or -1."""
    return np.where(known.all(axis=2), -1, known.argmin(axis=2))
