"""The cascade along a recording: which of its pieces the encoder need hear."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np

from tonelid.arrays import Floats
from tonelid.backend.fusion import log_softmax
from tonelid.features.extracted import NO_FEATURES, Features
from tonelid.model.cascade import scout_alone
from tonelid.model.decision import Policy
from tonelid.model.speech_model import SpeechModel
from tonelid.model.turns import ENOUGH_SECONDS, likelihoods_of

_BATCH_PIECES = 16
_TELLING_SECONDS = 1.25  # in a shorter piece the encoder finds little more than the scout
_NEW_SHARE, _SURE_OF_A_PIECE = 0.02, 0.95  # the prior of all the languages not heard yet; when the scout suffices

T = TypeVar("T")  # a piece, in whatever form `scout` and `encode` take


def hear_pieces(
    model: SpeechModel,
    pieces: Iterable[T],
    scout: Callable[[T], Features | None],
    encode: Callable[[T], Features],
    policy: Policy,
    threads: int = 1,
) -> list[Features]:
    """The scout alone hears a piece that is plainly in a language of which the encoder has heard enough."""
    waiting, answers = iter(pieces), len(model.priors(policy))
    encoded, said = np.zeros(answers), np.zeros(answers)  # each answer's seconds: by the encoder, and in all

    def posteriors(piece: Features) -> Floats:
        """With the recording's shares so far as the prior."""
        (logs,) = model.log_posteriors(likelihoods_of(model, [piece])[None], policy)[1]
        return np.exp(log_softmax(logs + np.log(said / max(said.sum(), 1) + _NEW_SHARE / answers)))

    def hear(speech: T) -> tuple[Features, int]:
        """With its likeliest answer."""
        scouted = scout(speech) or NO_FEATURES
        if scouted.seconds and (settled := encoded[:-1] >= ENOUGH_SECONDS).any():
            shares = posteriors(piece := scout_alone(scouted))
            enough = policy.enough(_SURE_OF_A_PIECE if scouted.seconds >= _TELLING_SECONDS else 0)
            if shares[:-1][settled].max() > enough:
                return piece, int(shares.argmax())
        piece = replace(encode(speech), scout=scouted if scouted.seconds else None)
        return piece, int(posteriors(piece).argmax()) if model.extractor.scout and piece.seconds else -1

    heard: list[Features] = []
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(waiting, _BATCH_PIECES)):
            for piece, answer in list(pool.map(hear, batch)):  # all first, so that no thread sees the totals change
                heard.append(piece)
                said[answer] += piece.seconds
                encoded[answer] += piece.seconds * bool(piece.vectors)
    return [piece for piece in heard if piece.seconds]
