"""Tonal or not, for speech in any language, with no recognisers. local/train_tone.py fits it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tonelid.arrays import Floats
from tonelid.backend.fusion import growth
from tonelid.data.annotations.labels import SILENCE
from tonelid.features.encoder import Encoder
from tonelid.features.extracted import Features
from tonelid.features.pitch_contour import Cleaning
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.hmm.broad_classes import acoustic_spans
from tonelid.streams.prosody import frame_measures, with_paper_features

CLEANING = Cleaning(min_voiced_ms=100, c1=0.6, c2=1.6, median=5)  # fixed, since the classifier was fitted with it
VIEWS = {"pitch": [0], "embedding": [1], "both": [0, 1]}  # which of the two scores each hears
_MOST_DEVIATIONS = 4


@dataclass(frozen=True)
class ToneClassifier:
    """A linear score of the prosodic measures and one of the embedding. It takes rows of `tone_vector`."""

    encoder: str  # as `encoder_name` gives it
    centre: Floats
    scale: Floats
    directions: Floats  # [dimension, score]
    calibrations: Floats  # [view, term]

    def log_odds(self, vectors: Floats, seconds: Floats, view: str) -> Floats:
        """Of a tonal language, where both kinds are equally likely beforehand. `pitch` needs only the measures."""
        size = vectors.shape[1]
        scores = standardised(vectors, self.centre[:size], self.scale[:size]) @ self.directions[:size]
        return np.asarray(terms(scores, seconds, view) @ self.calibrations[list(VIEWS).index(view)])

    def tonal_probabilities(self, features: Features, encoder: Encoder) -> dict[str, float]:
        """By all that it can use, and by pitch alone. Another encoder's embedding would mean nothing to it."""
        familiar = encoder_name(encoder) == self.encoder
        vectors, seconds = tone_vector(features, embedding=familiar)[None], np.array([features.seconds])
        views = {"tone": "both" if familiar else "pitch", "pitch alone": "pitch"}
        return {name: float(expit(self.log_odds(vectors, seconds, view)[0])) for name, view in views.items()}


def encoder_name(encoder: Encoder) -> str:
    return f"{encoder.checkpoint.revision} {encoder.checkpoint.layers}" if isinstance(encoder, WhisperEncoder) else ""


def standardised(vectors: Floats, centre: Floats, scale: Floats) -> Floats:
    """A missing measure counts as the average, and a wild one cannot decide alone."""
    return np.asarray(np.nan_to_num((vectors - centre) / scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS))


def terms(scores: Floats, seconds: Floats, view: str) -> Floats:
    """The view's scores and a constant, each times curves that start at 0, so that little speech gives even odds."""
    heard = np.column_stack([scores * np.isin([0, 1], VIEWS[view]), np.ones(len(scores))])
    return np.asarray((heard[:, :, None] * growth(seconds)[:, None, :]).reshape(len(scores), -1))


def tone_vector(features: Features, embedding: bool = True) -> Floats:
    return np.array([*_measures(features).values(), *(features.pooled() if embedding else ())], dtype=np.float32)


def acoustic_classes(features: Features) -> NDArray[np.str_]:
    """For each 10 ms of speech."""
    names, starts, ends = zip(*acoustic_spans(features, stride=1), strict=True)
    return np.repeat(["silence" if name == SILENCE else name for name in names], np.subtract(ends, starts))


def acoustic_measures(features: Features) -> dict[str, float | None]:
    """Those of a prosody stream, with each stretch of a voiced class standing for a phone."""
    voiced = sum(name in ("voiced", "vowel") for name, _, _ in acoustic_spans(features, stride=1))
    return with_paper_features(_measures(features), CLEANING.of(features), voiced)


def _measures(features: Features) -> dict[str, float]:
    return features.memo(_measures, lambda: frame_measures(features, acoustic_classes(features), CLEANING))
