"""Stage 1: sparing the encoder speech that it has heard already, in an utterance or a shorter trial."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tonelid.backend.held_out import Item
from tonelid.data.selection import spread
from tonelid.data.trials import Piece, Trial
from tonelid.features.encoder import WINDOW_STEPS
from tonelid.features.extracted import Features, join_features
from tonelid.features.spectrum import FRAME_RATE

WINDOW_SECONDS = WINDOW_STEPS // FRAME_RATE

# Some chunks are still encoded, lest the streams meet only the utterances' windows, and only clean ones.
_SHORT_SHARE, _LEAST_SHORT_SECONDS, _WINDOW_SHARE = 1 / 3, 60, 1 / 6


def spared(items: Sequence[Item], degraded_share: float) -> set[Item]:
    """Those of a shard that are not encoded: long ones are assembled, and short training chunks are left out."""
    chunks: dict[int, list[Item]] = defaultdict(list)
    for item in items:
        if item.length and item.trains:
            chunks[item.length].append(item)
    result = {item for item in items if item.length > WINDOW_SECONDS and not item.trains}
    for length, own in chunks.items():
        share = _WINDOW_SHARE * (length == WINDOW_SECONDS)
        if length < WINDOW_SECONDS:
            share = max(_SHORT_SHARE, _LEAST_SHORT_SECONDS / (length * len(own)))
        result |= set(own) - set(spread(own, round(max(share, degraded_share) * len(own))))
    return result


def from_utterances(chunk: Trial, utterances: Mapping[str, Features]) -> Features | None:
    """A training chunk as the windows whose middles lie in it. None if there are none, or some are not at hand."""
    if not all(piece.utterance in utterances for piece in chunk):
        return None
    parts = []
    for piece in chunk:
        whole = utterances[piece.utterance]
        if (own := _within(whole, piece)).seconds:
            scouted = whole.scout and _within(whole.scout, piece)
            parts.append(replace(own, scout=scouted if scouted and scouted.seconds else whole.scout))
    return join_features(parts) if parts else None


def _within(features: Features, piece: Piece) -> Features:
    if not features.seconds:
        return features
    middles = features.steps()[features.window_steps.cumsum() - features.window_steps // 2] * 1000 / FRAME_RATE
    return features.only((piece.start <= middles) & (middles < piece.end))


def from_nested(trial: Trial, shorter: Mapping[tuple[str, int], tuple[Trial, Features]]) -> Features | None:
    """A trial as the shorter ones that tile it, so from its own audio alone. Those are keyed by their start."""
    parts, rest, offset = [], list(trial), 0
    while rest:
        if rest[0][:2] not in shorter:
            return None
        nested, features = shorter[rest[0][:2]]
        *first, last = nested
        if rest[: len(first)] != first or len(rest) == len(first):
            return None
        piece, *rest = rest[len(first) :]
        if last[:2] != piece[:2] or last.end > piece.end:
            return None
        rest = [piece._replace(start=last.end)] * (last.end < piece.end) + rest
        parts.append(replace(features, regions=features.regions + np.int32(offset * FRAME_RATE // 1000)))
        offset += sum(one.end - one.start for one in nested)
    return join_features([part for part in parts if part.seconds])
