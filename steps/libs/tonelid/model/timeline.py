"""Which language is spoken when."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.backend.task import UNKNOWN
from tonelid.features.extracted import Features
from tonelid.features.live import LiveCutter
from tonelid.features.passages import LONGEST_PIECE, PAUSE_STEPS, Speech, pieces
from tonelid.features.spectrum import FRAME_RATE
from tonelid.model.decision import Policy
from tonelid.model.pieces import hear_pieces
from tonelid.model.speech_model import SpeechModel
from tonelid.model.turns import Turn, find_turns

_LONGEST_PAUSE_SECONDS = 2
_SETTLING_SECONDS, _RECENT_PIECES = 3, 80
_LIVE_BLOCK = SAMPLE_RATE // 10
_SHORTEST_SECONDS = 0.25


@dataclass(frozen=True)
class Segment:
    start: float  # seconds from the start of the audio
    end: float
    language: str
    probability: float
    channel: int | None = None  # only where the channels carry different languages at once

    def to_record(self) -> dict[str, Any]:
        """Return its fields, less a channel that does not apply."""
        return {name: value for name, value in asdict(self).items() if value is not None}


def segment(
    model: SpeechModel, blocks: Iterable[Floats], policy: Policy, shortest: float, threads: int
) -> list[Segment]:
    waiting = (piece for passage in model.extractor.frontend.passages(blocks) for piece in pieces(passage))
    scout, extract = model.extractor.scouted, partial(model.extractor.extract, needs=model.needs())
    heard = hear_pieces(model, ([piece] for piece in waiting), scout, extract, policy, threads)
    return [one for turn in find_turns(model, heard, policy, shortest) for one in segments_of(turn, policy)]


def segments_of(turn: Turn, policy: Policy) -> list[Segment]:
    """Its speech, with the short pauses bridged."""
    starts, ends = np.concatenate([piece.regions for piece in turn.pieces]).T / FRAME_RATE
    long_pause = starts[1:] - ends[:-1] >= _LONGEST_PAUSE_SECONDS
    spans = zip(starts[np.r_[True, long_pause]].tolist(), ends[np.r_[long_pause, True]].tolist(), strict=True)
    language = turn.language if turn.probability >= policy.min_probability else UNKNOWN
    return [Segment(*span, language, turn.probability) for span in spans if span[1] - span[0] >= _SHORTEST_SECONDS]


def live_segments(model: SpeechModel, blocks: Iterable[Floats], policy: Policy, shortest: float) -> Iterator[Segment]:
    """Each span once later speech or a long pause has settled it. Recent pieces stand for the whole recording."""
    cutter = LiveCutter(model.extractor.frontend.encoder.vad, LONGEST_PIECE, PAUSE_STEPS)
    recent: deque[Features] = deque(maxlen=_RECENT_PIECES)
    told = 0  # the step up to which spans have been given

    def hear(speech: Speech) -> bool:
        if (piece := model.extractor.extract([speech], model.needs())).seconds:
            recent.append(piece)
        return bool(piece.seconds)

    def settled(everything: bool) -> Iterator[Segment]:
        nonlocal told
        for turn in find_turns(model, list(recent), policy, shortest):
            new = [piece for piece in turn.pieces if piece.regions[0, 0] >= told]
            later = sum(piece.seconds for piece in recent if new and piece.regions[0, 0] >= new[-1].regions[-1, 1])
            if new and (everything or later >= _SETTLING_SECONDS or len(new) >= _RECENT_PIECES // 2):
                told = new[-1].regions[-1, 1]
                yield from segments_of(turn._replace(pieces=new), policy)

    for block in blocks:
        for start in range(0, len(block), _LIVE_BLOCK):
            for speech in cutter.push(block[start : start + _LIVE_BLOCK]):
                if hear(speech):
                    yield from settled(everything=False)
            end = recent[-1].regions[-1, 1] if recent else 0
            if end > told and cutter.quiet_since(end) >= _LONGEST_PAUSE_SECONDS * FRAME_RATE:
                yield from settled(everything=True)
    list(map(hear, cutter.finish()))
    yield from settled(everything=True)
