"""Which language each piece of a recording is in, by the piece and by the languages that the whole recording shows.

Each piece is first named with the recording's own shares as its prior. A language then stays only if all its pieces,
judged together, are clearly not in one that has more of the speech. A path through those that stay gives the turns.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.backend.cascade import SCOUT
from tonelid.backend.fusion import log_softmax
from tonelid.data.selection import spread
from tonelid.features.extracted import Features
from tonelid.features.passages import PAUSE_STEPS
from tonelid.model import SHORTEST_TURN
from tonelid.model.cascade import scout_alone
from tonelid.model.decision import Policy
from tonelid.model.speech_model import SpeechModel

_CHANGE_RATE, _CHANGE_RATE_AT_A_PAUSE, _PRIOR_PLACES = 0.02, 0.1, 10
_EM_ROUNDS = 2  # more would starve a language that has few turns
_NEW_LANGUAGE_COST = 4.0  # besides that of its being this one of all the others
_WORST_PIECE = -15.0
_ROUNDS = 3
ENOUGH_SECONDS = 20  # of a language, for the encoder to say which it is
_JUDGED_PIECES = 40  # of a long group, spread over it


class Turn(NamedTuple):
    pieces: list[Features]
    language: str
    probability: float

    @property
    def seconds(self) -> float:
        return sum(piece.seconds for piece in self.pieces)


def find_turns(
    model: SpeechModel, pieces: Sequence[Features], policy: Policy, shortest: float = SHORTEST_TURN
) -> list[Turn]:
    if not pieces:
        return []
    answers, logs = model.log_posteriors(np.array([likelihoods_of(model, [one]) for one in pieces]), policy)
    logs, seconds = logs.clip(_WORST_PIECE), np.array([piece.seconds for piece in pieces])
    gaps = [after.regions[0, 0] - before.regions[-1, 1] for before, after in pairwise(pieces)]
    at_pause = np.array([0, *gaps]) >= PAUSE_STEPS

    @cache
    def together(rows: tuple[int, ...]) -> Floats:
        return np.asarray(
            model.log_posteriors(likelihoods_of(model, [pieces[row] for row in rows])[None], policy)[1][0]
        )

    def judged(members: Bools) -> Floats:
        return together(tuple(np.flatnonzero(members).tolist()))

    path = _likeliest_by_em(logs, seconds)
    for _ in range(_ROUNDS):
        shares = _languages_present(path, seconds, judged, len(answers))
        present = np.flatnonzero(shares)
        alone = present[(logs[:, present] + np.log(shares[present])).argmax(axis=1)]
        path = present[best_path(logs[:, present], _change_costs(alone, at_pause))]
    path = _without_short_turns(path, logs, seconds, shortest)

    shares = np.bincount(path, seconds, len(answers)).astype(float)
    turns = []
    for answer, rows in _runs(path):
        # It may be another of the recording's languages, or all this language's speech may be in one like it.
        among_present = together(tuple(rows))[shares > 0] + np.log(shares[shares > 0]) / 2
        alike = judged(path == answer)[(shares == 0) | (np.arange(len(answers)) == answer)]
        own = together(tuple(rows))[answer] + np.log(shares[answer]) / 2 + judged(path == answer)[answer]
        probability = np.exp(own - np.logaddexp.reduce(among_present) - np.logaddexp.reduce(alike))
        turns.append(Turn([pieces[row] for row in rows], answers[answer], float(probability)))
    return turns


def likelihoods_of(model: SpeechModel, pieces: Sequence[Features]) -> Floats:
    """Together: by the encoder if it heard a fair amount of them, or else by the scout."""
    heard, scouted = [one for one in pieces if one.vectors], [one for one in pieces if one.scout]
    if not scouted or sum(one.seconds for one in heard) >= min(ENOUGH_SECONDS, sum(one.seconds for one in pieces) / 2):
        return model.log_likelihoods(model.join(spread(heard, _JUDGED_PIECES)), "fused")
    alone = [scout_alone(one.scout) if one.vectors and one.scout else one for one in spread(scouted, _JUDGED_PIECES)]
    return model.log_likelihoods(model.join(alone), SCOUT)


def _likeliest_by_em(logs: Floats, seconds: Floats) -> Ints:
    """Each piece's answer with the recording's own shares, estimated by EM, as the prior."""
    posteriors = np.exp(logs)
    for _ in range(_EM_ROUNDS):
        posteriors = np.exp(log_softmax(logs + np.log(seconds @ posteriors + 1e-9)))
    return np.asarray(posteriors.argmax(axis=1))


def _change_costs(path: Ints, at_pause: Bools) -> Floats:
    """Changes are cheap in a recording that has many, and cheaper at a pause."""
    changed, costs = np.diff(path, prepend=path[0]) != 0, np.zeros(len(path))
    for places, usual in ((at_pause, _CHANGE_RATE_AT_A_PAUSE), (~at_pause, _CHANGE_RATE)):
        rate = (changed[places].sum() + _PRIOR_PLACES * usual) / (places.sum() + _PRIOR_PLACES)
        costs[places] = max(np.log((1 - rate) / rate), 0)
    return costs


def shares_of(spans: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Each language's share of the seconds, the greatest first."""
    totals: dict[str, float] = defaultdict(float)
    for language, seconds in spans:
        totals[language] += seconds
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)
    return {language: totals[language] / sum(totals.values()) for language in ranked}


def _languages_present(path: Ints, seconds: Floats, judged: Callable[[Bools], Floats], count: int) -> Floats:
    """Each answer's share of the speech; 0 for one that is not there."""
    totals, shares = np.bincount(path, seconds, count), np.zeros(count)
    cost = _NEW_LANGUAGE_COST + np.log(max(count - 2, 1))
    for answer in np.argsort(-totals)[: np.count_nonzero(totals)]:
        logs, present = judged(path == answer), np.flatnonzero(shares)
        best = logs.argmax()
        if len(present) and logs[best] - logs[present].max() < cost:
            best = present[logs[present].argmax()]
        shares[best] += totals[answer]
    return np.asarray(shares / shares.sum())


def _without_short_turns(path: Ints, logs: Floats, seconds: Floats, shortest: float) -> Ints:
    """Each joins the neighbour whose language suits it better."""
    path = path.copy()
    for _, rows in _runs(path):
        neighbours = [path[row] for row in (rows[0] - 1, rows[-1] + 1) if 0 <= row < len(path)]
        if neighbours and seconds[rows].sum() < shortest and path[rows[0]] not in neighbours:
            path[rows] = neighbours[int(logs[rows][:, neighbours].sum(axis=0).argmax())]
    return path


def _runs(path: Ints) -> list[tuple[int, list[int]]]:
    return [(int(answer), list(rows)) for answer, rows in groupby(range(len(path)), path.__getitem__)]


def best_path(scores: Floats, change_costs: Floats | float) -> Ints:
    """The state for each row of [step, state] that scores most, less the cost of each change into a step."""
    costs, totals = np.broadcast_to(change_costs, len(scores)), scores.copy()
    for step in range(1, len(scores)):
        totals[step] += np.maximum(totals[step - 1], totals[step - 1].max() - costs[step])
    path = totals.argmax(axis=1)
    for step in range(len(scores) - 2, -1, -1):
        if totals[step, path[step + 1]] >= totals[step].max() - costs[step + 1]:
            path[step] = path[step + 1]
    return np.asarray(path)
