"""Streams in which an utterance is one vector, and a language its mean under LDA."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tonelid.arrays import Arrays, Floats, load_fields, save_fields
from tonelid.backend.lda import BLOCK, Lda, fit_lda
from tonelid.backend.task import Task
from tonelid.features.extracted import Features
from tonelid.features.runs import even_slices
from tonelid.streams.extractor import Extractor
from tonelid.streams.stream import Stream, TrainingSet


class LdaStream(Stream):
    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        super().__init__(folder, task, extractor, options)
        self.lda = Lda(**load_fields(self.path))
        self._means = dict(zip(task.languages, self.lda.means, strict=True))

    @abstractmethod
    def vector(self, features: Features) -> Floats: ...

    def lda_scores(self, features: Features) -> dict[str, Floats]:
        everyone = np.ones(len(self.lda.means), dtype=bool)
        return features.memo(self, lambda: self.lda.scores(self.lda.whiten(self.vector(features)), everyone))

    def enrol(self, language: str, speech: Sequence[Features], had: float) -> None:
        whitened = self.lda.whiten(np.array([self.vector(one) for one in speech]))
        seconds = np.array([one.seconds for one in speech])
        self._means[language] = (had * self._means.get(language, 0) + seconds @ whitened) / (had + seconds.sum())

    def save(self, task: Task) -> None:
        means = np.array([self._means[label] for label in task.languages], dtype=self.lda.means.dtype)
        save_fields(self.path, replace(self.lda, means=means))


def fit_in_rounds(training: TrainingSet, vectors: Floats, weights: Floats | None, path: Path) -> Arrays:
    """Save the LDA of all the training items, and return the held-out scores [condition, item, language]."""
    items, languages = training.items, training.task.languages
    truth, known = items.truth(languages), items.known(languages)
    scores: Arrays = defaultdict(lambda: np.zeros(known.shape, np.float32))
    for round_ in items.rounds():
        rows = round_.fitted_on
        own_weights = None if weights is None else weights[rows]
        lda = fit_lda(vectors[rows], truth[rows], len(languages), training.settings.embedding_shrinkage, own_weights)
        scored = np.flatnonzero(round_.scored)
        each = (one for block in even_slices(len(scored), BLOCK) for one in lda.whiten(vectors[scored[block]]))
        for row, whitened in zip(scored, each, strict=True):
            for condition in range(len(known)):
                for name, values in lda.scores(whitened, known[condition, row]).items():
                    scores[name][condition, row] = values
    save_fields(path, lda)
    return dict(scores)
