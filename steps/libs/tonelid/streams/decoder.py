"""Whisper's own opinion: the logits of its language tokens, after one step of its decoder."""

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np

from tonelid.arrays import Arrays, Bools, Floats
from tonelid.backend.fusion import log_softmax
from tonelid.data.languages import two_letter_code
from tonelid.features.extracted import DECODER_LOGITS, Features
from tonelid.streams.mean_stream import MeanStream, Scorer
from tonelid.streams.stream import StreamScores

# In the order of their tokens. Only large-v3 and its kin have the last.
_TOKENS = [
    "en",
    "zh",
    "de",
    "es",
    "ru",
    "ko",
    "fr",
    "ja",
    "pt",
    "tr",
    "pl",
    "ca",
    "nl",
    "ar",
    "sv",
    "it",
    "id",
    "hi",
    "fi",
    "vi",
    "he",
    "uk",
    "el",
    "ms",
    "cs",
    "ro",
    "da",
    "hu",
    "ta",
    "no",
    "th",
    "ur",
    "hr",
    "bg",
    "lt",
    "la",
    "mi",
    "ml",
    "cy",
    "sk",
    "te",
    "fa",
    "lv",
    "bn",
    "sr",
    "az",
    "sl",
    "kn",
    "et",
    "mk",
    "br",
    "eu",
    "is",
    "hy",
    "ne",
    "mn",
    "bs",
    "kk",
    "sq",
    "sw",
    "gl",
    "mr",
    "pa",
    "si",
    "km",
    "sn",
    "yo",
    "so",
    "af",
    "oc",
    "ka",
    "be",
    "tg",
    "sd",
    "gu",
    "am",
    "yi",
    "lo",
    "uz",
    "fo",
    "ht",
    "ps",
    "tk",
    "nn",
    "mt",
    "sa",
    "lb",
    "my",
    "bo",
    "tl",
    "mg",
    "as",
    "tt",
    "haw",
    "ln",
    "ha",
    "ba",
    "jw",
    "su",
    "yue",
]
_TEMPERATURE = 2.0


class DecoderStream(MeanStream):
    """A language's mean is its profile: what the decoder usually takes it for."""

    titles: ClassVar = {
        "token": "decoder (own token)",
        "profile": "decoder (usual confusions)",
        "overlap": "decoder (overlap with them)",
    }
    system: ClassVar[str | None] = "decoder"
    stored_as = "decoder.npz"

    @staticmethod
    def vector(features: Features) -> Floats:
        return features.pooled(DECODER_LOGITS).astype(np.float32)

    @staticmethod
    def transform(shared: Arrays, vectors: Floats) -> Floats:
        return np.exp(log_softmax(vectors / _TEMPERATURE))

    @staticmethod
    def scorer(means: Floats, known: Bools, languages: Sequence[str]) -> Scorer:
        profiles, tokens = means + 1e-9, np.array([_token(language, means.shape[1]) for language in languages])
        usual = profiles[known].mean(axis=0)

        def score(logits: Floats, softened: Floats) -> StreamScores:
            stand_in = _TEMPERATURE * np.log(softened @ profiles.T)  # for a language that Whisper lacks
            scores = {
                "token": np.where(tokens >= 0, log_softmax(logits)[:, tokens], stand_in),
                "profile": np.log(softened @ (profiles / usual).T),
                "overlap": np.log(np.sqrt(softened) @ np.sqrt(profiles).T),
            }
            return {name: np.where(known, own, np.nan) for name, own in scores.items()}

        return score


@cache
def _token(label: str, count: int) -> int:
    """The token of a label that is a language's code, or else -1."""
    code = {"jav": "jw", "yue": "yue"}.get(label) or two_letter_code(label)
    return _TOKENS.index(code) if code in _TOKENS[:count] else -1
