"""The reasons behind an answer."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tonelid.arrays import load_fields
from tonelid.backend.fusion import growth
from tonelid.backend.task import NON_TONAL, TONAL
from tonelid.errors import TonelidError
from tonelid.features.extracted import Features
from tonelid.model.decision import Decision
from tonelid.model.speech_model import GATE_SYSTEM, SpeechModel
from tonelid.recipe_files import READY_MODELS

if TYPE_CHECKING:
    from tonelid.streams.phonotactic import Ngram

TONE_CLASSIFIER = READY_MODELS / "tone.npz"  # for models with no prosody stream


@dataclass(frozen=True)
class Prosody:
    classes: dict[str, dict[str, float]]  # probabilities by tone, and by rhythm or pitch alone; likeliest first
    measures: dict[str, float | None]  # the paper's five features, then ours; None with too little speech


@dataclass(frozen=True)
class Explanation:
    decision: Decision
    speech_seconds: float
    familiarity: float  # the log-odds of a language that the model knows, against one never met
    best: str  # the language named or, for `unknown`, the nearest that the model knows
    rival: str
    streams: dict[str, float]  # these add up to the log-odds of `best` against `rival`
    ngrams: "list[Ngram]" = field(default_factory=list)  # the weightiest first, for or against
    prosody: Prosody | None = None


def explain(model: SpeechModel, speech: Features, system: str, decision: Decision) -> Explanation:
    _check_speech(speech)
    fusion, languages = model.fusions[system], model.task.languages
    evidence, log_likelihoods = model.evidence(speech, system), model.log_likelihoods(speech, system)
    best, rival = sorted(np.argsort(-log_likelihoods).tolist(), key=lambda one: languages[one] != decision.language)[:2]
    contributions = fusion.contributions(evidence)[0]
    weights = dict(zip(fusion.streams, (fusion.weights @ growth(evidence.seconds)[0]).tolist(), strict=True))
    details: dict[str, Any] = {}
    for stream in model.streams.values():
        details |= stream.explain(speech, languages[best], languages[rival], weights)
    if measures := details.pop("measures", None):
        details["prosody"] = Prosody(_classes(model, speech), measures)
    return Explanation(
        decision=decision,
        speech_seconds=speech.seconds,
        familiarity=float(np.logaddexp.reduce(log_likelihoods) - np.log(len(languages))),
        best=languages[best],
        rival=languages[rival],
        streams=dict(zip(fusion.streams, (contributions[:, best] - contributions[:, rival]).tolist(), strict=True)),
        **details,
    )


def describe_prosody(model: SpeechModel, speech: Features) -> Prosody:
    _check_speech(speech)
    if GATE_SYSTEM in model.streams:
        return Prosody(_classes(model, speech), **model.streams[GATE_SYSTEM].explain(speech, "", "", {}))
    from tonelid.streams.prosody.tone import ToneClassifier, acoustic_measures  # it needs the recipe's extra

    found = ToneClassifier(**load_fields(TONE_CLASSIFIER)).tonal_probabilities(speech, model.extractor.frontend.encoder)
    classes = {name: _likeliest_first({TONAL: tonal, NON_TONAL: 1 - tonal}) for name, tonal in found.items()}
    return Prosody(classes, acoustic_measures(speech))


def _check_speech(speech: Features) -> None:
    if not speech.seconds:
        raise TonelidError("the audio holds no speech")


def _classes(model: SpeechModel, speech: Features) -> dict[str, dict[str, float]]:
    scores = {grouping: model.class_scores(speech, grouping) for grouping in model.groupings}
    return {
        grouping: {name: math.exp(score) for name, score in _likeliest_first(own).items()}
        for grouping, own in scores.items()
    }


def _likeliest_first(scores: dict[str, float]) -> dict[str, float]:
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))
