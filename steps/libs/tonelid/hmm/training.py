"""Training a recogniser from timed labels, from text, or from audio alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.ndimage import uniform_filter1d

from tonelid.arrays import Floats
from tonelid.data.annotations.labels import SILENCE
from tonelid.features.gaussians import with_squares
from tonelid.hmm.estimation import UnitSpans, grow_mixtures, reestimate, single_gaussians
from tonelid.hmm.recogniser import Recogniser, Span, spans_of
from tonelid.hmm.viterbi import align_sequence

Words = Sequence[Sequence[str]]

_LEAST_EXAMPLES = 3
_EDGE_FRAMES = 4  # of silence at each end of a flat start; speech detection leaves such a margin


class Shape(NamedTuple):
    states: int
    gaussians: int
    iterations: int


def train_from_labels(utterances: Sequence[Floats], labels: Sequence[Sequence[Span]], shape: Shape) -> Recogniser:
    seen = Counter(symbol for spans in labels for symbol, start, end in spans if end - start >= shape.states)
    units = sorted(symbol for symbol, count in seen.items() if count >= _LEAST_EXAMPLES) or [SILENCE]
    segments = _segments(units, utterances, labels)
    return _train(_flat(units, utterances, shape), utterances, shape, lambda _recogniser, _round: segments)


def fits(words: Words, frames: int, states: int) -> bool:
    """Whether an utterance can be aligned with its text."""
    return 0 < states * sum(map(len, words)) <= frames - 2 * _EDGE_FRAMES


def train_from_text(utterances: Sequence[Floats], texts: Sequence[Words], shape: Shape) -> Recogniser:
    """Flat start: phones first share each utterance equally, and are then realigned in every round."""
    units = sorted({SILENCE, *(phone for words in texts for word in words for phone in word)})

    def segment(recogniser: Recogniser, round_: int) -> UnitSpans:
        labels = [
            align(recogniser, observations, words) if round_ else _equal_shares(words, len(observations))
            for observations, words in zip(utterances, texts, strict=True)
        ]
        return _segments(units, utterances, labels)

    return _train(_flat(units, utterances, shape), utterances, shape, segment)


def train_units(utterances: Sequence[Floats], count: int, shape: Shape, seed: int) -> Recogniser:
    """Self-trained units: clusters of smoothed frames, refined by decoding and re-estimating in turn."""
    observations = np.concatenate(utterances)
    scale = observations.std(axis=0) + 1e-6
    smoothed = uniform_filter1d(observations, shape.states, axis=0)[:: shape.states] / scale
    centres, _ = kmeans2(smoothed, min(count, len(smoothed)), minit="++", seed=seed)
    units = [f"u{index}" for index in range(len(centres))]
    squared = with_squares(observations)

    def segment(recogniser: Recogniser, _round: int) -> UnitSpans:
        tokens = recogniser.decode(squared)
        return UnitSpans(tokens.units, tokens.starts, np.append(tokens.starts[1:], len(squared)))

    return _train(single_gaussians(units, shape.states, centres * scale, observations), utterances, shape, segment)


def align(recogniser: Recogniser, observations: Floats, words: Words) -> list[Span]:
    """Time the phones of a text that `fits`, with a pause allowed between words."""
    symbols = [SILENCE, *(phone for word in words if word for phone in (*word, SILENCE))]
    scores = recogniser.state_scores(with_squares(observations))
    units = np.array([recogniser.units.index(symbol) for symbol in symbols])
    places = align_sequence(scores, recogniser.stay, units, np.array(symbols) == SILENCE)
    return spans_of(places, symbols)


def _equal_shares(words: Words, frames: int) -> list[Span]:
    symbols = [SILENCE, *(phone for word in words for phone in word), SILENCE]
    edges = [0, *np.linspace(_EDGE_FRAMES, frames - _EDGE_FRAMES, len(symbols) - 1).astype(int).tolist(), frames]
    return list(zip(symbols, edges, edges[1:], strict=False))


def _segments(units: Sequence[str], utterances: Sequence[Floats], labels: Sequence[Sequence[Span]]) -> UnitSpans:
    index = {unit: number for number, unit in enumerate(units)}
    offsets = np.cumsum([0, *map(len, utterances)]).tolist()
    rows = [
        (index[symbol], offset + start, offset + end)
        for offset, spans in zip(offsets, labels, strict=False)
        for symbol, start, end in spans
        if symbol in index
    ]
    return UnitSpans(*np.array(rows, dtype=np.int64).reshape(-1, 3).T)


def _flat(units: Sequence[str], utterances: Sequence[Floats], shape: Shape) -> Recogniser:
    observations = np.concatenate(utterances)
    return single_gaussians(units, shape.states, np.tile(observations.mean(axis=0), (len(units), 1)), observations)


def _train(
    recogniser: Recogniser, utterances: Sequence[Floats], shape: Shape, segment: Callable[[Recogniser, int], UnitSpans]
) -> Recogniser:
    observations = np.concatenate(utterances)
    # Single Gaussians while the boundaries settle, then growth, then a few rounds at full size.
    sizes = np.interp(np.arange(1, shape.iterations + 1) / shape.iterations, [0.4, 0.85], [1, shape.gaussians])
    for round_, size in enumerate(sizes):
        segments = segment(recogniser, round_)
        recogniser = reestimate(grow_mixtures(recogniser, round(size)), observations, segments)
    return recogniser
