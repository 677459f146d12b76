"""Listening to audio that will be asked about once, at its end: in long windows, and no more of it than is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Floats
from tonelid.features.extracted import Features
from tonelid.features.partial import PartialEncoding
from tonelid.features.passages import MIXED_SECONDS, Speech, SpeechSampler, count_steps, pieces_if_long, scattered
from tonelid.features.spectrum import FRAME_RATE
from tonelid.model.cascade import Ladder, climb, scout_alone, scout_posteriors, speak_against
from tonelid.model.decision import Decision, Policy
from tonelid.model.listener import Listener
from tonelid.model.pieces import hear_pieces
from tonelid.model.speech_model import SpeechModel
from tonelid.model.turns import Turn, find_turns, likelihoods_of, shares_of

_LONG_SECONDS = 30  # of speech, from which a model with no scout first tries a share of its pieces
_PIECES_FIRST, _LEAST_PIECES = 0.2, 8
_SURE_OF_PIECES = 0.9995  # no held-out trial is like them, so this is not fitted
_DOUBT = 0.99  # below this, speech is searched for a second language that the first look missed
_LEAST_SHARE = 0.05
_LEAST_ODD_SECONDS, _CHECKED_PIECES = 3, 3


class Hearing(NamedTuple):
    system: str  # the one that is to decide
    features: Features  # of the main language, if there are turns
    speech_seconds: float  # in all the audio, of which the encoder may have been given only a part
    turns: Sequence[Turn] = ()  # empty unless there is a second language


class FileListener(Listener):
    def __init__(self, model: SpeechModel, system: str, policy: Policy) -> None:
        super().__init__(model, system, policy)
        self._sampler = SpeechSampler(model.extractor.frontend.encoder.vad)

    def _push(self, samples: Floats) -> None:
        self._sampler.push(samples)

    def result(self) -> Decision:
        return self.decide(self.hear())

    def decide(self, hearing: Hearing) -> Decision:
        system, features, seconds, turns = hearing
        decision = self._by_shares(turns) if turns else self._model.decide(features, system, self._policy)
        return replace(decision, speech_seconds=seconds)

    def hear(self) -> Hearing:
        model, policy, (passages, total) = self._model, self._policy, self._sampler.passages_and_total()

        def scaled(features: Features, given: Sequence[Speech] = passages) -> float:
            return features.seconds * total / (count_steps(given) or 1)

        if self._system != "fused":
            return Hearing(self._system, features := self._extract(passages), scaled(features))
        seconds, every = count_steps(passages) / FRAME_RATE, pieces_if_long(passages)
        hear_piece = cache(lambda index: self._extract([every[index]]))

        scout_piece = cache(lambda index: model.extractor.scouted([every[index]]))

        def in_pieces() -> Hearing:
            heard = hear_pieces(model, range(len(every)), scout_piece, hear_piece, policy)
            spoken = sum(one.seconds for one in heard) * total / count_steps(every)
            if turns := self._turns(heard):
                main = next(iter(_shares(turns)))
                own = [piece for turn in turns if turn.language == main for piece in turn.pieces if piece.vectors]
                heard = own or heard
            return Hearing("fused", model.join([one for one in heard if one.vectors]), spoken, turns)

        scouted = None
        if scout := model.extractor.scout:
            by_scout = {row: one for row in range(len(every)) if (one := scout_piece(row)) and one.seconds}
            if seconds >= MIXED_SECONDS and self._confirms_a_mix(by_scout, hear_piece):
                return in_pieces()
            scouted = model.join(list(by_scout.values()))
        elif seconds >= _LONG_SECONDS:
            enough = policy.enough(_SURE_OF_PIECES)
            count = max(round(_PIECES_FIRST * len(every)), _LEAST_PIECES) if enough < 1 else len(every)
            tried = sorted(sorted(range(len(every)), key=scattered)[:count])
            brief = model.join(heard := [one for one in map(hear_piece, tried) if one.seconds])
            if self._turns(heard) and (mixed := in_pieces()).turns:
                return mixed
            if (
                model.extractor.frontend.encoder.stops_early
                and heard
                and model.sureness(brief, "fused", policy) > enough
            ):
                return Hearing("fused", brief, scaled(brief, [every[index] for index in tried]))

        system, features = climb(model, self._ladder(passages, scouted), policy)
        if features.scout and features.scout.seconds:
            return Hearing(system, features, scaled(features.scout))
        searches = features.seconds >= (_LONG_SECONDS if scout else MIXED_SECONDS) and self._in_doubt(features, system)
        return Hearing(system, features, scaled(features), in_pieces().turns if searches else ())

    def _ladder(self, passages: Sequence[Speech], scouted: Features | None) -> Ladder:
        model, encoding = self._model, PartialEncoding(self._model.extractor.frontend, passages)

        # Only a scout can vouch that the other windows are in the same language.
        opening = encoding.first_window if model.extractor.scout else partial(encoding.whole, ())
        return Ladder(
            scouted,
            opening,
            lambda: model.extractor.decode(encoding.whole(model.needs()), model.needs()),
            lambda: passages,
        )

    def _confirms_a_mix(self, by_scout: Mapping[int, Features], hear_piece: Callable[[int], Features]) -> bool:
        """The scout can tell that a piece is not in the main language, but seldom which it is in."""
        if not by_scout:
            return False
        posteriors = scout_posteriors(self._model, by_scout.values(), self._policy)
        seconds = np.array([one.seconds for one in by_scout.values()])
        odd = speak_against(posteriors, int((seconds @ posteriors).argmax()))
        if seconds @ odd < max(_LEAST_SHARE * seconds.sum(), _LEAST_ODD_SECONDS):
            return False
        longest = sorted(compress(by_scout, odd), key=lambda row: -by_scout[row].seconds)[:_CHECKED_PIECES]
        heard = {row: scout_alone(by_scout[row]) for row in compress(by_scout, ~odd)}
        heard |= {row: piece for row in longest if (piece := hear_piece(row)).seconds}
        return len(_shares(find_turns(self._model, [heard[row] for row in sorted(heard)], self._policy))) > 1

    def _turns(self, pieces: Sequence[Features]) -> list[Turn]:
        turns = find_turns(self._model, pieces, self._policy)
        return turns if sum(share >= _LEAST_SHARE for share in _shares(turns).values()) > 1 else []

    def _in_doubt(self, features: Features, system: str) -> bool:
        return bool(self._model.answer_posteriors(features, system, self._policy)[1].max() < np.log(_DOUBT))

    def _by_shares(self, turns: Sequence[Turn]) -> Decision:
        """Each language's probability is its share, less the doubt that its speech together leaves."""
        model, shares, parts = self._model, _shares(turns), []
        for language, share in shares.items():
            own = [piece for turn in turns if turn.language == language for piece in turn.pieces]
            answers, (logs,) = model.log_posteriors(likelihoods_of(model, own)[None], self._policy)
            parts.append(logs + np.log(share))
        return replace(model.conclude(answers, np.logaddexp.reduce(parts), self._policy), shares=shares)


def _shares(turns: Iterable[Turn]) -> dict[str, float]:
    return shares_of((turn.language, turn.seconds) for turn in turns)
