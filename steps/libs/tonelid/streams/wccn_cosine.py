"""Whisper's vectors under WCCN, which suits many languages from several corpora."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tonelid.arrays import Arrays, Bools, Floats
from tonelid.backend.cascade import EARLY
from tonelid.backend.held_out import Round
from tonelid.backend.task import Task
from tonelid.backend.wccn import CosineScorer, Wccn, fit_wccn
from tonelid.features.extracted import DECODER_STATE, MIDDLE, Features
from tonelid.settings import Settings
from tonelid.streams.mean_stream import MeanStream, Scorer, item_weights
from tonelid.streams.stream import StreamScores, TrainingSet


class WccnStream(MeanStream):
    """A middle layer's mean, and the decoder's state."""

    titles: ClassVar = {
        "middle": "embedding (encoder)",
        "state": "embedding (decoder)",
        "closeness": "embedding (distance)",
    }
    system: ClassVar[str | None] = "embedding"
    stored_as = "wccn.npz"

    @staticmethod
    def vector(features: Features) -> Floats:
        state = features.pooled(DECODER_STATE)
        return np.array([features.pooled()[: len(state)], state], dtype=np.float32)

    @classmethod
    def fit_shared(cls, training: TrainingSet, vectors: Floats, round_: Round) -> Arrays:
        items, rows = training.items, round_.fitted_on | round_.shared
        about: tuple[Any, ...] = (
            items.truth(training.task.languages),
            items.corpora,
            round_.shared,
            item_weights(items),
        )
        languages, corpora, shared, weights = (column[rows] for column in about)
        shrinkage = training.settings.embedding_shrinkage
        spaces = [fit_wccn(own, languages, corpora, shared, weights, shrinkage) for own in vectors[rows].swapaxes(0, 1)]
        return dict(zip(Wccn._fields, map(np.array, zip(*spaces, strict=True)), strict=True))

    @staticmethod
    def transform(shared: Arrays, vectors: Floats) -> Floats:
        spaces = map(Wccn, *(shared[name] for name in Wccn._fields))
        return np.hstack([space.whiten(own) for space, own in zip(spaces, vectors.swapaxes(0, 1), strict=True)])

    @staticmethod
    def scorer(means: Floats, known: Bools, languages: Sequence[str]) -> Scorer:
        scorers = [CosineScorer(own, known) for own in np.hsplit(means, 2)]

        def score(_vectors: Floats, whitened: Floats) -> StreamScores:
            middle, state = map(CosineScorer.scores, scorers, np.hsplit(whitened, 2))
            return {"middle": middle[0], "state": state[0], "closeness": middle[1] + state[1]}

        return score


class EarlyStream(WccnStream):
    """The middle layer alone, which is known before the later ones have run."""

    titles: ClassVar = {"early": "early layers", "early closeness": "early layers (distance)"}
    system = None
    serves = EARLY
    stored_as = "early.npz"

    @classmethod
    def hears_decoder(cls, settings: Settings) -> bool:
        return False

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any] | None:
        return None if settings.encoder == "none" else {}

    @staticmethod
    def vector(features: Features) -> Floats:
        return features.pooled(MIDDLE).astype(np.float32)[None]

    @staticmethod
    def scorer(means: Floats, known: Bools, languages: Sequence[str]) -> Scorer:
        scorer = CosineScorer(means, known)
        return lambda _vectors, whitened: dict(zip(EarlyStream.titles, scorer.scores(whitened), strict=True))
