"""The ready model's table, on speech that each figure's model was not built from, beside Whisper's own detection.

Usage: python tests/benchmarks/world.py WORK_DIR [CLIPS_FOR_WHISPER]

WORK_DIR is where conf/world.conf was run. Whisper hears that many clips of each set (default: none).
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from tonelid import Identifier, Policy
from tonelid.audio import augment
from tonelid.audio.recording import read_audio
from tonelid.audio.telephone import through_telephone
from tonelid.backend import metrics
from tonelid.backend.calibration import fit_fusion
from tonelid.backend.fusion import Evidence
from tonelid.data.datadir import read_data_dir
from tonelid.data.languages import iso_code
from tonelid.data.selection import spread
from tonelid.experiment.feature_cache import load_held_out, load_split
from tonelid.experiment.work import Work
from tonelid.model.cascade import climb, replayed
from tonelid.model.speech_model import SpeechModel
from tonelid.report.tables import percent
from tonelid.stages.train_streams import fitted_scores
from world_refits import refitted, without_videos

SURE = 0.95


def show(title, rows):
    """`rows` are (the item, the answer, its probability)."""
    right = np.array([answer == item.language for item, answer, _ in rows])
    sure = np.array([answer not in ("unknown", "no-speech") and chance > SURE for _, answer, chance in rows])
    unknown = np.mean([answer == "unknown" for _, answer, _ in rows])
    calibration = metrics.calibration_error(np.array([row[2] for row in rows], float), right).value
    others = f"ECE {calibration:.1%}; wrong and sure {np.mean(sure & ~right):.1%}; unknown {unknown:.1%}"
    print(f"{title}: right {percent(metrics.rate(right))}; {others}", flush=True)


def answered(item, decision):
    return item, decision.language, decision.probabilities.get(decision.language, 0)


def out_of_fold(work):
    """Stage 5's held-out scores, under other folds' fusions: with all languages, and without the clip's."""
    model, (items, _) = SpeechModel(work.model), load_held_out(work)
    rows = [item for item, features in load_split(work) if features.seconds]
    scores = {name: own for stream in model.streams for name, own in fitted_scores(work, stream).items()}
    scores = {name: scores[name] for name in model.fusions["fused"].streams}
    stacked, known = np.stack(list(scores.values()), axis=2), items.known(model.task.languages)
    truth, weights = items.truth(model.task.languages), items.weights(model.task.languages, work.settings.corpus_shares)
    answers = [[], []]
    for fold in np.unique(items.folds):
        out = np.flatnonzero((items.folds == fold) & (items.cut_to == 0))
        fusion = fit_fusion(
            list(scores),
            lambda used: tuple(map(Evidence, stacked[:, used], [items.seconds[used]] * 3, known[:, used])),
            truth,
            weights * (items.folds != fold),
        )
        fusion = replace(fusion, unfamiliar_scale=work.settings.unfamiliar_scale)
        for own, condition in zip(answers, (0, 2), strict=True):
            evidence = Evidence(stacked[condition, out], items.seconds[out], known[condition, out])
            labels, logs = model.log_posteriors(fusion.log_likelihoods(evidence), Policy())
            own += [(rows[row], labels[one.argmax()], np.exp(one.max())) for row, one in zip(out, logs, strict=True)]
    silent = [(item, "no-speech", 0) for item, features in load_split(work) if not features.seconds and not item.length]
    return answers[0] + silent, answers[1]


def main(work, peer_clips=0):
    sets, sources = {}, {one.id: one.source for one in read_data_dir(work.train)}
    usual, left_out = out_of_fold(work)
    for corpus in ("voxlingua107", "fleurs", "learners"):
        sets[corpus] = [row for row in usual if row[0].corpus == corpus]
        show(f"{corpus}, out of fold, with --whole", sets[corpus])
        show("  with its language left out", [row for row in left_out if row[0].corpus == corpus])

    model = SpeechModel(refitted(work, "no-commonvoice", lambda item: item.corpus != "commonvoice"))
    clips = [
        (item, own) for item, own in load_split(work, vectors=True) if item.corpus == "commonvoice" and not item.length
    ]
    climbed = (climb(model, replayed(model, features, list), Policy()) for _, features in clips)
    rows = [
        answered(item, model.decide(heard, system)) for (item, _), (system, heard) in zip(clips, climbed, strict=True)
    ]
    sets["commonvoice"] = [row for row in rows if row[0].language in model.task.targets]
    show("Common Voice, by a model without it", sets["commonvoice"])
    show("  in languages that it never met", [row for row in rows if row[0].language not in model.task.targets])

    channels = {
        "as they are": lambda samples: samples,
        "through 8 kHz µ-law": lambda samples: through_telephone(samples, None),
        "with noise at 10 dB": lambda samples: augment.noise(samples, np.random.default_rng(len(samples)), 10),
    }
    halves = [(Identifier(folder), clips) for folder, clips in (without_videos(work, half) for half in (0, 1))]
    for title, channel in channels.items():
        rows = [
            answered(item, identifier.identify(channel(read_audio(source)), 16000))
            for identifier, clips in halves
            for item, source in [clip for clip in clips if clip[0].corpus == "voxlingua107"][::2]
        ]
        show(f"Every other VoxLingua107 clip through identify, {title}", rows)
    for corpus, rows in sets.items() if peer_clips else ():
        beside_whisper(corpus, spread(sorted(rows, key=lambda row: row[0].language), peer_clips), sources)


@cache
def whisper():
    from whisper_peer import load_whisper

    return load_whisper("openai/whisper-small")


def beside_whisper(corpus, rows, sources):
    theirs = []
    for item, _, _ in rows:
        code, chance, _ = whisper().detect_language(read_audio(sources[item.id]))
        theirs.append((item, {"no": "nob"}.get(code) or iso_code(code), chance))
    show(f"{corpus}, the same clips: ours", rows)
    show("  Whisper", theirs)


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()), *map(int, sys.argv[2:]))
