"""tonelid beside Whisper's own language detection: the same clips, candidates and core, in turn in one run.

Usage: python tests/benchmarks/whisper_peer.py WORK_DIR FLEURS_FOLDER [CLIPS_OF_EACH_KIND]

Whisper is the model's own encoder in full, on faster-whisper with int8. It had no training on our data.
Loading the models and reading the files are left out on both sides. Needs tests/requirements-peer.txt.
"""

import sys
import tempfile
import time
from pathlib import Path

import common  # isort: skip
import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel

from tonelid import Identifier
from tonelid.audio.recording import read_audio
from tonelid.backend import metrics
from tonelid.data.datadir import read_data_dir
from tonelid.data.languages import two_letter_code
from tonelid.data.selection import spread
from tonelid.data.utterance_audio import audio_source
from tonelid.report.tables import percent


def load_whisper(name):
    with tempfile.TemporaryDirectory() as folder:
        TransformersConverter(name, copy_files=["tokenizer.json"]).convert(folder, quantization="int8", force=True)
        return WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=1)


def compare(title, trials, deciders, count):
    """Our time varies with the trial, so we hear them all. Whisper's does not, and it hears `count`."""
    answers, seconds = {name: {} for name in deciders}, {name: [] for name in deciders}
    shared = spread(range(len(trials)), count)
    for decide in deciders.values():
        decide(trials[0][0])
    for index, (samples, _) in enumerate(trials):
        for name in deciders if index in shared else ["tonelid"]:
            started = time.process_time()
            answers[name][index] = deciders[name](samples)
            seconds[name].append(time.process_time() - started)
    truth = np.array([trials[index][1] for index in shared])
    print(f"{title}: Whisper takes {np.mean(seconds['whisper']) / np.mean(seconds['tonelid']):.1f} times our CPU time")
    for name, own in answers.items():
        strict = (said := np.array([own[index] for index in shared])) == truth
        forgiven = strict | (np.isin(said, ["cmn", "yue"]) & np.isin(truth, ["cmn", "yue"]))
        print(
            f"  {name}: strict {percent(metrics.rate(strict))}; forgiving Cantonese/Mandarin "
            f"{percent(metrics.rate(forgiven))}; {np.mean(seconds[name]):.3f} s a trial (n={len(own)})",
            flush=True,
        )


def main(work, fleurs, count=150):
    identifier = Identifier(work / "exp" / "model")
    identifier.preload()
    whisper, targets = load_whisper(identifier.manifest["encoder"]["name"]), identifier.targets
    labels = {two_letter_code(target): target for target in targets if target != "yue"}

    deciders = {
        "tonelid": lambda samples: max(targets, key=identifier.identify(samples, 16000).scores.get),
        "whisper": lambda samples: next(
            labels[code] for code, _ in whisper.detect_language(samples)[2] if code in labels
        ),
    }
    for title, clips in (("Single clips", common.test_clips(work)), ("FLEURS", common.fleurs_clips(fleurs))):
        chosen = sorted((clip for clip in clips if clip[1] in targets), key=lambda clip: clip[1])
        compare(title, [(read_audio(path), language) for path, language in chosen], deciders, count)
    source = audio_source(work / "data")
    long = [one for one in read_data_dir(work / "data" / "test_30s") if one.language in targets]
    compare("30 s trials", [(source("test_30s", trial.id), trial.language) for trial in long], deciders, count // 4)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
