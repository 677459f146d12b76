"""The encoder's pooled vector."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from tonelid.arrays import Arrays, Bools, Floats
from tonelid.features.extracted import Features
from tonelid.streams.lda_stream import LdaStream, fit_in_rounds
from tonelid.streams.stream import StreamScores, TrainingSet


class EmbeddingStream(LdaStream):
    titles: ClassVar = {"projection": "embedding (direction)", "nearness": "embedding (distance)"}
    system = "embedding"
    stored_as = "embedding.npz"

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        vectors = np.array([features.pooled() for features in training.features])
        training.features.clear()  # they would double the memory
        return fit_in_rounds(training, vectors, None, path)

    def vector(self, features: Features) -> Floats:
        return features.pooled()

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        return self.lda_scores(features)
