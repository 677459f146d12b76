"""Spending effort only where there is doubt, for `identify` and stage 7 alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Bools, Floats
from tonelid.backend.cascade import EARLY, LARGE, LATE, SCOUT
from tonelid.features.extracted import LARGE_LOGITS, NO_FEATURES, Features
from tonelid.features.passages import Speech
from tonelid.model.decision import Policy
from tonelid.model.speech_model import SpeechModel

_ODD_PIECE = 0.005  # a piece that gives a language less than this is probably not in it
_ODD_SHARE = 0.25


class Ladder(NamedTuple):
    """Ways to hear the same speech, each dearer than the last."""

    scouted: Features | None
    opening: Callable[[bool], Features]  # given whether through all the encoder's layers
    whole: Callable[[], Features]
    passages: Callable[[], Sequence[Speech]]  # for a larger Whisper


def replayed(model: SpeechModel, whole: Features, passages: Callable[[], Sequence[Speech]]) -> Ladder:
    """For speech that has been heard in full."""
    opening = next(whole.windows(), whole) if model.extractor.scout else whole
    return Ladder(whole.scout, lambda _: opening, lambda: whole, passages)


def scout_alone(scouted: Features) -> Features:
    return replace(scouted, vectors={}, scout=scouted)


def scout_posteriors(model: SpeechModel, pieces: Iterable[Features], policy: Policy) -> Floats:
    """[piece, answer]"""
    likelihoods = np.array([model.log_likelihoods(scout_alone(piece), SCOUT) for piece in pieces])
    return np.exp(model.log_posteriors(likelihoods, policy)[1])


def speak_against(posteriors: Floats, answer: int) -> Bools:
    return posteriors[:, answer] < _ODD_PIECE


def _contradicted(model: SpeechModel, heard: Features, system: str, policy: Policy) -> bool:
    """Whether much of the speech seems to the scout not to be in the language that a part of it gave."""
    if not heard.scout or len(steps := heard.scout.window_steps) < 2:
        return False
    answer = int(model.answer_posteriors(heard, system, policy)[1].argmax())
    odd = speak_against(scout_posteriors(model, heard.scout.windows(), policy), answer)
    return bool(steps @ odd > _ODD_SHARE * steps.sum())


def climb(model: SpeechModel, ladder: Ladder, policy: Policy) -> tuple[str, Features]:
    """The first of the cascade's systems that is sure enough, and what it heard."""
    scouted = ladder.scouted or NO_FEATURES
    # The encoder's VAD is the better one, so the scout's finding no speech settles nothing.
    for system in (SCOUT, EARLY, LATE) if scouted.seconds or not model.extractor.scout else ():
        if system in model.fusions and (enough := policy.enough(model.thresholds.get(system, 1))) < 1:
            heard = scout_alone(scouted) if system == SCOUT else replace(ladder.opening(system == LATE), scout=scouted)
            sure = heard.seconds and model.sureness(heard, system, policy) > enough
            if sure and not _contradicted(model, heard, system, policy):
                return system, heard
    whole = ladder.whole()
    if whole.seconds and (large := model.large):
        enough = policy.enough(model.thresholds["fused"])
        if model.sureness(whole, "fused", policy) <= enough:
            return LARGE, replace(whole, vectors={**whole.vectors, LARGE_LOGITS: large.hear(ladder.passages(), whole)})
    return "fused", whole
