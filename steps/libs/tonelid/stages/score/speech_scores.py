"""Stage 7: the packed model decides each trial from its cached features and tokens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from tonelid.arrays import load_fields
from tonelid.backend.fusion import Evidence
from tonelid.backend.gate import class_scores
from tonelid.backend.held_out import Item
from tonelid.backend.lda import Lda
from tonelid.backend.task import NON_TONAL, TONAL
from tonelid.data.languages import describe, read_language_table
from tonelid.data.utterance_audio import audio_source
from tonelid.experiment.answers import write_answers, write_scores
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.work import Work
from tonelid.features.extracted import Features
from tonelid.features.passages import Speech
from tonelid.model.cascade import climb, replayed
from tonelid.model.decision import DEFAULT_POLICY, Decision
from tonelid.model.packed import PackedModel
from tonelid.model.paper_systems import PITCH, tonal_score
from tonelid.model.speech_model import GATE_SYSTEM, HARD_GATE, NO_GATE, ORACLE_GATE, WHOLE, SpeechModel
from tonelid.needs import F0
from tonelid.stages.cpu_times import time_systems
from tonelid.streams.lda_stream import LdaStream
from tonelid.streams.prosody import left_out_path

ClassScores = dict[tuple[str, str], dict[str, float]]  # by system and grouping, then by class of tone or rhythm

_HEARS_AS = {ORACLE_GATE: NO_GATE, WHOLE: "fused"}


class HeardTrial(NamedTuple):
    whole: Features
    passages: Callable[[], Sequence[Speech]]  # only for a larger Whisper
    language: str  # only for the oracle


Decider = Callable[[HeardTrial], Decision]


class Verdict(NamedTuple):
    """All that is kept of a trial."""

    decisions: dict[str, Decision]  # by system
    classes: ClassScores


def score(work: Work) -> Callable[[str], None]:
    model = SpeechModel(work.model)
    deciders, recognisers = deciders_of(work, model), list(model.extractor.recognisers) if work.needs else []

    source = audio_source(work.data)

    def passages(item: Item) -> list[Speech]:
        return model.extractor.frontend.sampled_passages(source(item.set, item.id))

    def score_set(name: str) -> None:
        rows = load_split(work, "test", recognisers=recognisers, vectors=True)
        trials = {
            item.id: HeardTrial(whole, partial(passages, item), item.language)
            for item, whole in rows
            if item.set == name
        }
        # A system at a time: only its decisions are held, and its n-gram models stay in the processor's cache.
        for system, decide in deciders.items():
            answers = {key: decide(trial) for key, trial in trials.items()}
            write_answers(work, system, name, answers, model.usual_priors(system))
        _write_classes(work, name, {key: _class_scores(model, trial.whole) for key, trial in trials.items()})
        _write_left_out(work, model, name, trials)

        def afresh(system: str, trial: str) -> Decision:
            return deciders[system](trials[trial]._replace(whole=replace(trials[trial].whole)))

        f0 = {system: F0 in model.needs(_HEARS_AS.get(system, system)) for system in deciders}
        time_systems(work, name, {system: (f0[system], partial(afresh, system)) for system in deciders})

    return score_set


def judge(model: SpeechModel, deciders: Mapping[str, Decider], trial: HeardTrial) -> Verdict:
    return Verdict({system: decide(trial) for system, decide in deciders.items()}, _class_scores(model, trial.whole))


def write_verdicts(work: Work, model: PackedModel[Any], name: str, verdicts: Mapping[str, Verdict]) -> None:
    for system in next(iter(verdicts.values())).decisions:
        decisions = {trial: one.decisions[system] for trial, one in verdicts.items()}
        write_answers(work, system, name, decisions, model.usual_priors(system))
    _write_classes(work, name, {trial: one.classes for trial, one in verdicts.items()})


def _write_classes(work: Work, name: str, classes: Mapping[str, ClassScores]) -> None:
    for system, grouping in next(iter(classes.values())):
        scores = {trial: own[system, grouping] for trial, own in classes.items()}
        write_scores(work.answers(system, name, f".{grouping}"), scores)


def deciders_of(work: Work, model: SpeechModel) -> dict[str, Decider]:
    table = read_language_table(work.settings.language_table)
    tone_of = cache(lambda language: describe(language, table).tonal)

    def packed(system: str, trial: HeardTrial) -> Decision:
        return model.decide(trial.whole, system)

    def stopping_early(trial: HeardTrial) -> Decision:
        system, heard = climb(model, replayed(model, trial.whole, trial.passages), DEFAULT_POLICY)
        return model.decide(heard, system)

    def oracle(trial: HeardTrial) -> Decision:
        if not trial.whole.seconds:
            return model.decide(trial.whole, NO_GATE)
        log_likelihoods = model.behind_hard_gate(trial.whole, tone_of(trial.language))
        answers, (logs,) = model.log_posteriors(log_likelihoods[None], DEFAULT_POLICY)
        return model.conclude(answers, logs, DEFAULT_POLICY)

    deciders: dict[str, Decider] = {system: partial(packed, system) for system in model.systems}
    if model.thresholds:
        deciders |= {WHOLE: deciders["fused"], "fused": stopping_early}
    return deciders | ({ORACLE_GATE: oracle} if HARD_GATE in model.systems else {})


def _class_scores(model: SpeechModel, speech: Features) -> ClassScores:
    """With no speech, all classes are level."""
    scores = {}
    if PITCH in model.streams and model.task.has_gate:
        scores[PITCH, "tone"] = {TONAL: tonal_score(model.streams, speech), NON_TONAL: 0.0}
    for grouping, classes in model.groupings.items():
        level = dict.fromkeys(classes.values(), 0.0)
        scores[GATE_SYSTEM, grouping] = model.class_scores(speech, grouping) if speech.seconds else level
    return scores


def _write_left_out(work: Work, model: SpeechModel, name: str, trials: Mapping[str, HeardTrial]) -> None:
    """Tone scores from a space that was trained without the trial's own language."""
    task = model.task
    if not (tones := model.groupings.get("tone")):
        return
    spaces = cache(lambda index: Lda(**load_fields(left_out_path(work.stream(GATE_SYSTEM), index))))

    def left_out(speech: Features, language: str) -> dict[str, float]:
        others = {label: tone for label, tone in tones.items() if label != language}
        if language not in tones or not speech.seconds or len(set(others.values())) < 2:
            return dict.fromkeys(tones.values(), 0.0)
        known = np.array(task.languages) != language
        lda, stream = spaces(task.languages.index(language)), cast(LdaStream, model.streams[GATE_SYSTEM])
        scores = lda.scores(lda.whiten(stream.vector(speech)), known)["projection"]
        evidence = Evidence(scores[None, None], np.array([speech.seconds]), known[None])
        return class_scores(task, model.fusions[GATE_SYSTEM].log_likelihoods(evidence)[0], others, balanced=True)

    scores = {key: left_out(trial.whole, trial.language) for key, trial in trials.items()}
    write_scores(work.answers(GATE_SYSTEM, name, ".left_out"), scores)
