"""The tables of docs/tone.md: tone in languages never met, and whether pre-classification helps the ready model.

Usage: python tests/benchmarks/tone.py WORK_DIR

WORK_DIR is where conf/world.conf was run.
"""

import common  # isort: skip  # noqa: F401
import sys
import time
from pathlib import Path

import numpy as np
from scipy.special import expit
from train_tone import TRAINING_CORPORA, fit, read_clips, with_pitch

from tonelid import Identifier
from tonelid.backend import metrics
from tonelid.backend.fusion import Evidence
from tonelid.backend.gate import branch_languages
from tonelid.data.selection import spread
from tonelid.data.utterance_audio import audio_source
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.items import read_task
from tonelid.experiment.work import Work
from tonelid.report.tables import percent
from tonelid.stages.train_streams import fitted_scores
from tonelid.streams.prosody.tone import VIEWS, tone_vector

TESTED = ("fleurs", "voxlingua107")
PITCH_ACCENT = ("lav nob orm som", "lav nob orm som jpn swe")
# As in URIEL. The languages not named are Indo-European, or (Esperanto) made from it.
FAMILIES = {
    "Atlantic-Congo": "ful ibo kam kin lin lug nso nya sna swa twi umb wol xho yor zul",
    "Afro-Asiatic": "amh ara hau heb mlt orm som",
    "Austroasiatic": "khm vie",
    "Austronesian": "ceb fil ind jav mri msa",
    "Dravidian": "kan mal tam tel",
    "Sino-Tibetan": "cmn mya yue",
    "Tai-Kadai": "lao tha",
    "Turkic": "aze chv kaz kir tat tur uzb",
    "Uralic": "est fin hun",
} | {alone: alone for alone in ("abk", "eus", "jpn", "kat", "kor", "luo", "mon")}


def held_out(clips, groups):
    """Each view's log-odds, from classifiers fitted, tuned and calibrated without the clip's group."""
    odds = {view: np.zeros(len(groups)) for view in VIEWS}
    for group in np.unique(groups[np.isin(clips.corpora, TESTED)]):
        out = groups == group
        classifier = fit(clips.where(~out & np.isin(clips.corpora, TRAINING_CORPORA)))
        for view, own in odds.items():
            own[out] = classifier.log_odds(clips.vectors[out], clips.seconds[out], view)
    return odds


def show_tone(title, clips, odds):
    for corpus in TESTED:
        rows = clips.corpora == corpus
        tonal, languages = clips.tonal[rows], clips.languages[rows]
        print(f"{title}, {corpus}: {tonal.sum()} tonal clips; {len(set(languages[tonal]))} of {len(set(languages))}")
        for view, own in odds.items():
            right, sure = (own[rows] > 0) == tonal, expit(np.abs(own[rows]))
            balance = np.where(tonal, 1 / tonal.mean(), 1 / (1 - tonal.mean()))
            bands = [(sure >= low) & (sure < high) for low, high in ((0.5, 0.7), (0.7, 0.9), (0.9, 1.1))]
            honesty = [
                f"{np.average(sure[band], weights=balance[band]):.0%} said, "
                f"{np.average(right[band], weights=balance[band]):.0%} right, n={band.sum()}"
                for band in bands
                if band.any()
            ]
            print(f"  {view}: {percent(metrics.balanced_rate(right, tonal))}; " + "; ".join(honesty))
        right = (odds["both"][rows] > 0) == tonal
        for uncounted in PITCH_ACCENT:
            counted = ~np.isin(languages, uncounted.split())
            print(f"  both, not counting {uncounted}: {percent(metrics.balanced_rate(right[counted], tonal[counted]))}")
        missed = [language for language in np.unique(languages) if right[languages == language].mean() < 0.5]
        print("  mostly wrong by both:", *missed, flush=True)


def show_gates(work, model, clips):
    """Closed-set errors on stage 5's held-out scores. The gate has met the clip's language, but not its fold."""
    items = [item for item, features in load_split(work, "train", "dev") if features.seconds]
    row_of, task = {item.id: row for row, item in enumerate(items) if not item.length}, read_task(work)
    rows = [row_of[name] for name in clips.ids]
    odds = held_out(clips, np.array([items[row].fold for row in rows]))
    fusion = model.fusions["fused"]
    scores = {name: own[0, rows] for stream in model.streams for name, own in fitted_scores(work, stream).items()}
    stacked = np.stack([scores[name] for name in fusion.streams], axis=1)
    logs = fusion.log_likelihoods(Evidence(stacked, clips.seconds, np.ones(stacked[:, 0].shape, bool)))
    branches = np.array([branch_languages(task, tonal) for tonal in (False, True)])
    systems = {"no gate": logs, "oracle": np.where(branches[clips.tonal.astype(int)], logs, -np.inf)}
    for view in ("pitch", "both"):
        systems[f"hard, {view}"] = np.where(branches[(odds[view] > 0).astype(int)], logs, -np.inf)
        systems[f"soft, {view}"] = logs + np.outer(odds[view] / 2, np.diff(branches.astype(int), axis=0))
    wrong = {name: np.array(task.languages)[own.argmax(axis=1)] != clips.languages for name, own in systems.items()}
    for corpus in TESTED:
        tested = clips.corpora == corpus
        print(f"Errors in naming the language, {corpus}, n={tested.sum()}")
        for name, own in wrong.items():
            mended, broken = (tested & ~own & wrong["no gate"]).sum(), (tested & own & ~wrong["no gate"]).sum()
            print(f"  {name}: {own[tested].sum()} ({own[tested].mean():.1%}); mends {mended}, breaks {broken}")


def show_times(work, identifier):
    """A gate can save only a part of the scoring, and must first measure the pitch."""
    rows = load_split(work, "train", vectors=True)
    clips = spread([row[:2] for row in rows if row[0].corpus == "fleurs" and row[1].seconds and not row[0].length], 10)
    source = audio_source(work.data)

    def timed(function):
        start = time.process_time()
        function()
        return 1000 * (time.process_time() - start) / len(clips)

    identifier.identify(source(clips[0][0].set, clips[0][0].id), 16000)
    reading = timed(lambda: [source(item.set, item.id) for item, _ in clips])
    parts = {
        "identify": timed(lambda: [identifier.identify(source(one.set, one.id), 16000) for one, _ in clips]) - reading,
        "of which scoring": timed(lambda: [identifier.model.decide(own, "fused") for _, own in clips]),
        "the gate's measures": timed(lambda: list(map(tone_vector, with_pitch(work, clips)))) - reading,
    }
    print(f"CPU ms for a clip, n={len(clips)}: " + "; ".join(f"{name} {ms:.1f}" for name, ms in parts.items()))


def main(work):
    clips = read_clips(work, {*TRAINING_CORPORA, *TESTED})
    show_tone("Language left out", clips, held_out(clips, clips.language_folds(len(set(clips.languages[clips.tonal])))))
    family_of = {language: family for family, own in FAMILIES.items() for language in own.split()}
    families = np.array([family_of.get(language, "Indo-European") for language in clips.languages])
    show_tone("Family left out", clips, held_out(clips, families))
    identifier = Identifier(work.model)
    show_gates(work, identifier.speech_model, clips)
    show_times(work, identifier)


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()))
