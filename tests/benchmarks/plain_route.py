"""identify without an encoder against the plain library route, on one core, from the same files.

Usage: python tests/benchmarks/plain_route.py WORK_DIR   (a finished --encoder none run)
"""

import sys
import time
from pathlib import Path

import common  # noqa: F401  # isort: skip
import kenlm
import numpy as np
import soundfile
import soxr

from test_hmm import as_hmmlearn
from tonelid.audio.recording import Recording
from tonelid.data.datadir import read_data_dir
from tonelid.features.f0 import pysptk
from tonelid.features.mfcc import with_deltas
from tonelid.features.passages import spoken_passages
from tonelid.model.speech_model import SpeechModel
from tonelid.ngram.bank import ArpaBank


def plain_identifier(model, folder):
    """pysptk.mfcc, GMMHMM.decode and kenlm, over models of the same size as ours. Only its time is of use."""
    hmms = {name: as_hmmlearn(recogniser) for name, recogniser in model.extractor.recognisers.items()}
    config, bank = kenlm.Config(), ArpaBank(folder / "lm")
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    lms = {
        name: [kenlm.Model(str(bank.path("wb", name, target)), config) for target in model.task.targets]
        for name in model.extractor.recognisers.of_phones
    }

    def identify(path):
        samples = soxr.resample(*soundfile.read(path), 8000) * 32768
        pysptk.rapt(samples[: len(samples) // 2 * 2].astype(np.float32), 8000, 80)
        frames = np.lib.stride_tricks.sliding_window_view(samples, 256)[::80].copy()
        cepstra = pysptk.mfcc(frames, order=12, fs=8000, czero=True)
        observations = with_deltas((cepstra - cepstra.mean(axis=0)) / cepstra.std(axis=0))
        for name, hmm in hmms.items():
            units = hmm.decode(observations)[1] // 3
            text = " ".join(model.extractor.recognisers[name].units[u] for u in units[np.diff(units, prepend=-1) != 0])
            for lm in lms.get(name, []):
                lm.score(text)

    return identify


def times_real_time(identify, utterances):
    identify(Path(utterances[0].source))
    started = time.process_time()
    for utterance in utterances:
        identify(Path(utterance.source))
    return sum(utterance.duration for utterance in utterances) / (time.process_time() - started)


def main(work):
    model = SpeechModel(work / "exp" / "model")
    utterances = read_data_dir(work / "data" / "test")[::10]
    plain = times_real_time(plain_identifier(model, work / "exp" / "model"), utterances)
    print(f"{len(utterances)} clips, file reading included, model loading not\nplain route: {plain:.1f} x real time")
    for system in dict.fromkeys(["gate-ubpm-wb", model.systems[0]]):
        ours = times_real_time(
            lambda path, s=system: model.decide(
                model.extractor.extract(spoken_passages(Recording(path)), model.needs(s)), s
            ),
            utterances,
        )
        print(f"{system}, with pitch: {ours:.0f} x real time, {ours / plain:.0f} x the plain route")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
