"""The first paper's systems, which are defined on two streams: PPRLM, perhaps behind the pitch pre-classifier."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tonelid.backend.paper import PAPER_SYSTEMS, PRUNED, PaperSystem, background_name, confidence, possible_systems
from tonelid.backend.task import UNKNOWN, Task
from tonelid.features.extracted import Features
from tonelid.features.lengths import nearest_length
from tonelid.model.decision import Decision
from tonelid.streams.stream import Stream

if TYPE_CHECKING:
    from tonelid.streams.phonotactic import PprlmStream
    from tonelid.streams.pitch import PitchStream

PPRLM, PITCH = "phonotactic", "pitch"


def paper_systems(task: Task, streams: Mapping[str, Any]) -> dict[str, PaperSystem]:
    """Those that a model with these streams, and their options, can have."""
    possible = possible_systems(task, streams[PPRLM]["discountings"] if PPRLM in streams else ())
    return {name: system for name, system in possible.items() if PITCH in streams or not system.gated}


def tonal_score(streams: Mapping[str, Stream], features: Features) -> float:
    return cast("PitchStream", streams[PITCH]).tonal_score(features)


def decide_as_published(
    streams: Mapping[str, Stream], manifest: Mapping[str, Any], features: Features, system: str, closed_set: bool
) -> Decision:
    rule, pprlm = PAPER_SYSTEMS[system], cast("PprlmStream", streams[PPRLM])
    branch = rule.branch(tonal_score(streams, features) if rule.gated else 0.0)
    candidates = pprlm.task.candidates(branch)
    per_token = pprlm.per_token(features, rule.discounting, [*candidates, background_name(branch)])
    values = confidence(rule.measure, per_token[None, :-1], per_token[-1:])[0]
    scores = dict.fromkeys(pprlm.task.targets, PRUNED) | dict(zip(candidates, values.tolist(), strict=True))
    length = nearest_length(np.array([features.seconds]), np.array(manifest["lengths"]))[0]
    accepted = closed_set or values.max() > manifest["thresholds"][system][branch][length]
    return Decision(candidates[values.argmax()] if accepted else UNKNOWN, scores)
