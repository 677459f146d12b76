"""Streams that hold a mean for each language, in which each of its corpora counts about equally."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Arrays, Bools, Floats, load_arrays, save_arrays
from tonelid.backend.held_out import HeldOut, Round, left_out_of
from tonelid.backend.task import Task
from tonelid.backend.wccn import averaging
from tonelid.features.extracted import Features
from tonelid.settings import Settings
from tonelid.streams.extractor import Extractor
from tonelid.streams.stream import Stream, StreamScores, TrainingSet

_FULL_ITEM_SECONDS = 10
_HALF_CORPUS_SECONDS = 30  # a corpus with this much of a language counts half
_CHUNK_WEIGHT = 0.25

Scorer = Callable[[Floats, Floats], StreamScores]  # from vectors, as they are and transformed, to [item, language]


class MeanStream(Stream):
    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        super().__init__(folder, task, extractor, options)
        self.shared = {name: array.astype(np.float32) for name, array in load_arrays(self.path).items()}
        self.means = dict(zip(task.languages, self.shared.pop("means"), strict=True))
        self.amounts = dict(zip(task.languages, self.shared.pop("amounts").tolist(), strict=True))

    @classmethod
    def hears_decoder(cls, settings: Settings) -> bool:
        return True

    @staticmethod
    @abstractmethod
    def vector(features: Features) -> Floats: ...

    @classmethod
    def fit_shared(cls, training: TrainingSet, vectors: Floats, round_: Round) -> Arrays:
        """What belongs to no one language."""
        return {}

    @staticmethod
    @abstractmethod
    def transform(shared: Arrays, vectors: Floats) -> Floats:
        """Into what is averaged for a language."""

    @staticmethod
    @abstractmethod
    def scorer(means: Floats, known: Bools, languages: Sequence[str]) -> Scorer: ...

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        items, languages = training.items, training.task.languages
        vectors = np.array([cls.vector(features) for features in training.features])
        truth, known = items.truth(languages), items.known(languages)
        cells = truth + len(languages) * np.unique(items.corpora, return_inverse=True)[1]
        left_out = left_out_of(known)
        scores: Arrays = defaultdict(lambda: np.zeros(known.shape, np.float32))
        for round_ in items.rounds():
            shared, weights = cls.fit_shared(training, vectors, round_), item_weights(items) * round_.fitted_on
            weights /= np.bincount(cells, weights)[cells] + _HALF_CORPUS_SECONDS
            transformed, amounts = cls.transform(shared, vectors), np.bincount(truth, weights, len(languages))
            means = averaging(truth, weights, len(languages)) @ transformed
            for absent in np.unique(left_out[:, round_.scored]):
                conditions, rows = np.nonzero((left_out == absent) & round_.scored)
                score = cls.scorer(means, (amounts > 0) & (np.arange(len(languages)) != absent), languages)
                for name, own in score(vectors[rows], transformed[rows]).items():
                    scores[name][conditions, rows] = own
        _save(path, shared, means, amounts)
        return dict(scores)

    @cached_property
    def _score(self) -> Scorer:
        return self.scorer(np.array(list(self.means.values())), np.ones(len(self.means), dtype=bool), list(self.means))

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        def compute() -> StreamScores:
            vectors = self.vector(features)[None]
            return {name: own[0] for name, own in self._score(vectors, self.transform(self.shared, vectors)).items()}

        return features.memo(self, compute)

    def enrol(self, language: str, speech: Sequence[Features], had: float) -> None:
        """The speech counts as one more corpus of the language."""
        windows = [window for features in speech for window in features.windows()]
        weights = np.array([window.seconds for window in windows])
        mean = np.average(
            self.transform(self.shared, np.array(list(map(self.vector, windows)))), axis=0, weights=weights
        )
        old, new = self.amounts.get(language, 0.0), corpus_amount(weights.sum())
        self.means[language] = (old * self.means.get(language, 0) + new * mean) / (old + new)
        self.amounts[language] = old + new

    def save(self, task: Task) -> None:
        means, amounts = (np.array([own[label] for label in task.languages]) for own in (self.means, self.amounts))
        _save(self.path, self.shared, means, amounts)


def corpus_amount(seconds: float) -> float:
    return seconds / (seconds + _HALF_CORPUS_SECONDS)


def item_weights(items: HeldOut) -> Floats:
    return np.asarray(items.seconds.clip(max=_FULL_ITEM_SECONDS) * np.where(items.cut_to, _CHUNK_WEIGHT, 1))


def _save(path: Path, shared: Arrays, means: Floats, amounts: NDArray[Any]) -> None:
    halved = {name: array.astype(np.float16) if array.ndim > 2 else array for name, array in shared.items()}
    save_arrays(path, halved | {"means": means.astype(np.float32), "amounts": amounts})
