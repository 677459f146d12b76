"""Recordings whose channels carry different speech, of which a mix may show only one language."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from tonelid.model.decision import Decision, Policy
from tonelid.model.speech_model import SpeechModel
from tonelid.model.timeline import Segment
from tonelid.model.turns import shares_of

CHANNEL_WARNING = "its channels carry different speech"

_MIN_SPEECH_SECONDS = 1.5
_MIN_PROBABILITY = 0.5  # of the more confident channel's language
_MAX_CROSS_PROBABILITY = 0.005  # of the other channel's language
_MAX_OVERLAP_FRACTION = 0.2  # of the speech, up to which the channels take turns


def has_conflict(decisions: Collection[Decision]) -> bool:
    """Return whether the languages of two of the channels' `decisions` confidently differ."""
    reliable = [decision for decision in decisions if (decision.speech_seconds or 0) >= _MIN_SPEECH_SECONDS]
    return any(_are_different(first, second) for first, second in combinations(reliable, 2))


def is_conclusive(decisions: Collection[Decision]) -> bool:
    """Return whether the channels' `decisions` all agree or confidently differ, so that the mix is not needed."""
    return len(set(map(_get_top_candidate, decisions))) == 1 or has_conflict(decisions)


def merge_channel_decisions(model: SpeechModel, decisions: Mapping[int, Decision], policy: Policy) -> Decision:
    """Return one decision, in which each channel counts by its seconds of speech."""
    seconds = np.array([decision.speech_seconds or 0 for decision in decisions.values()])
    answers = list(model.priors(policy))
    probabilities = np.array([[item.probabilities[answer] for answer in answers] for item in decisions.values()])
    with np.errstate(divide="ignore"):
        merged = model.conclude(answers, np.log(seconds @ probabilities / seconds.sum()), policy)
    shares = shares_of(
        (language, fraction * channel_seconds)
        for decision, channel_seconds in zip(decisions.values(), seconds.tolist(), strict=True)
        for language, fraction in _get_shares(decision).items()
    )
    languages = ", ".join(f"{channel} is {' and '.join(_get_shares(item))}" for channel, item in decisions.items())
    return replace(
        merged,
        shares=shares if len(shares) > 1 else {},
        likeliest=next((item.likeliest for item in decisions.values() if item.language == merged.language), None),
        warning=f"{CHANNEL_WARNING}: {languages}" if has_conflict(decisions.values()) else None,
        speech_seconds=float(seconds.sum()),
    )


def choose_timeline(mixed: list[Segment], timelines: Mapping[int, Sequence[Segment]]) -> list[Segment]:
    """Return `mixed` if the channels take turns and it has their languages, or else the channels' own segments."""
    separate = [replace(item, channel=channel) for channel, timeline in timelines.items() for item in timeline]
    separate.sort(key=lambda segment: segment.start)
    overlap_seconds = 0.0
    latest_end = 0.0
    for segment in separate:
        overlap_seconds += max(min(segment.end, latest_end) - segment.start, 0)
        latest_end = max(latest_end, segment.end)
    takes_turns = overlap_seconds <= _MAX_OVERLAP_FRACTION * sum(item.end - item.start for item in separate)
    has_all_languages = {item.language for item in separate} <= {item.language for item in mixed}
    return mixed if takes_turns and has_all_languages else separate


def _get_top_candidate(decision: Decision) -> str:
    return next(iter(decision.probabilities))


def _get_shares(decision: Decision) -> dict[str, float]:
    return decision.shares or {_get_top_candidate(decision): 1.0}


def _are_different(first: Decision, second: Decision) -> bool:
    exclusions = [
        any(decision.probabilities[language] <= _MAX_CROSS_PROBABILITY for language in _get_shares(other))
        for decision, other in ((first, second), (second, first))
    ]
    if first.shares or second.shares:  # they may have another language in common
        return any(exclusions)
    confidence = max(*first.probabilities.values(), *second.probabilities.values())
    return all(exclusions) and confidence >= _MIN_PROBABILITY
