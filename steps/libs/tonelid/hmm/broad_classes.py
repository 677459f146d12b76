"""Labels for the broad-class recogniser, and what its classes are."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from tonelid.data.annotations.labels import SILENCE
from tonelid.features.extracted import Features
from tonelid.hmm.recogniser import Span, spans_of
from tonelid.phonetics.classes import ClassSet

# The classes when there are no labels, each with a phone that stands for it.
ACOUSTIC_CLASSES = {SILENCE: SILENCE, "voiceless": "s", "voiced": "n", "vowel": "a"}
_SYLLABLE_FRAMES = 17
_VOWEL_WITHIN_DB = 5
_SILENCE_BELOW_DB = 30


def class_spans(phones: Iterable[Span], class_set: ClassSet) -> list[Span]:
    """Each phone as its classes; the parts of a diphthong share its time equally."""
    spans: list[Span] = []
    for symbol, start, end in phones:
        classes = class_set.classify(symbol)
        edges = np.linspace(start, end, len(classes) + 1).round().astype(int).tolist()
        spans += zip(classes, edges, edges[1:], strict=False)
    return spans


def class_examples(symbols: Mapping[str, int], class_set: ClassSet) -> dict[str, str]:
    """For each class, its commonest phone, which stands for it wherever its features are needed."""
    examples: dict[str, str] = {}
    for symbol in sorted(symbols, key=lambda symbol: (-symbols[symbol], symbol)):
        if len(classes := class_set.classify(symbol)) == 1:
            examples.setdefault(classes[0], symbol)
    return examples


def acoustic_spans(features: Features, stride: int) -> Sequence[Span]:
    """Rough labels from voicing and loudness, for a corpus with no phones at all."""
    level, voiced = features.level.astype(np.float32), features.f0 > 0
    audible = level > maximum_filter1d(level, 10 * _SYLLABLE_FRAMES) - _SILENCE_BELOW_DB
    peak = level > maximum_filter1d(level, _SYLLABLE_FRAMES) - _VOWEL_WITHIN_DB
    kinds = np.where(voiced, 2 + peak, audible)
    return spans_of(kinds[::stride], list(ACOUSTIC_CLASSES))
