"""Finished runs' models on another corpus, and on their own test clips through a telephone.

Usage: python tests/benchmarks/robustness.py FLEURS_FOLDER WORK_DIR...
"""

import sys
import tempfile
from pathlib import Path

import common  # isort: skip
import numpy as np
import soundfile
import soxr

from tonelid.audio.recording import read_audio
from tonelid.backend import metrics
from tonelid.experiment.answers import read_scores
from tonelid.model.speech_model import SpeechModel
from tonelid.report.tables import percent


def through_mu_law(path):
    """A real 8 kHz µ-law file, rather than the simulation that training uses."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        soundfile.write(file.name, soxr.resample(read_audio(path), 16000, 8000), 8000, subtype="ULAW")
        return read_audio(Path(file.name))


def answers(model, clips, read):
    """Rows of (role, right, right in the closed set, confidence)."""

    def answer(clip):
        path, language = clip
        decision = model.decide(
            model.extractor.extract(model.extractor.frontend.sampled_passages(read(path)), model.needs()), "fused"
        )
        best = max(model.task.targets, key=decision.scores.get) if decision.probabilities else None
        confidence = max(decision.probabilities.values()) if decision.probabilities else np.nan
        return row(model, language, decision.language, best, confidence)

    return common.in_parallel(answer, clips)


def row(model, language, decided, best, confidence):
    role = "target" if language in model.task.targets else "other" if language in model.task.languages else "unseen"
    return role, decided == (language if role == "target" else "unknown"), best == language, confidence


def show(title, rows):
    role, right, closed, confidence = map(np.array, zip(*rows, strict=True))
    spoken = ~np.isnan(confidence)
    figures = {
        "closed set": metrics.rate(closed[role == "target"]),
        "targets named": metrics.rate(right[role == "target"]),
        "open set": metrics.rate(right[role != "unseen"]),
        "unseen accepted": metrics.rate(~right[(role == "unseen") & spoken]),
        "ECE": metrics.calibration_error(*(column[spoken & (role != "unseen")] for column in (confidence, right))),
        "ECE with unseen": metrics.calibration_error(confidence[spoken], right[spoken]),
    }
    print(title, *(f"  {name}: {percent(value)}" for name, value in figures.items() if value.trials), sep="\n")


def main(fleurs, *works):
    rows = {"FLEURS": [], "Test clips": [], "Test clips, 8 kHz µ-law": []}
    for index, work in enumerate(works):
        model = SpeechModel(work / "exp" / "model")
        # Each FLEURS clip goes to one fold's model, so that no trial counts twice.
        rows["FLEURS"] += answers(model, common.fleurs_clips(fleurs)[index :: len(works)], read_audio)
        path = work / "exp" / "scores" / "fused" / "test"
        scores, decisions = (
            read_scores(path),
            dict(map(str.split, path.with_suffix(".decisions").read_text().splitlines())),
        )
        clips = common.test_clips(work)
        rows["Test clips"] += [
            row(model, language, decided, max(scores[name], key=scores[name].get), np.nan)
            for (_, language), (name, decided) in zip(clips, decisions.items(), strict=True)
        ]
        trained = [clip for clip in clips if clip[1] in model.task.languages]
        rows["Test clips, 8 kHz µ-law"] += answers(model, trained, through_mu_law)
    for title, own in rows.items():
        show(title, own)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
