"""`--until` on VoxLingua107 clips as 8 kHz µ-law calls, by models that were fitted without them.

Usage: python tests/benchmarks/until_sure.py WORLD_WORK_DIR PLOT [EVERY_NTH_CLIP]
"""

import io
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import common  # isort: skip  # noqa: F401
import numpy as np
import soundfile
import soxr
from matplotlib.figure import Figure

from recipe_helpers import CORPORA
from tonelid import Identifier, Policy
from tonelid.audio.recording import read_audio
from tonelid.experiment.work import Work
from world_refits import without_videos

LEVELS = (0.8, 0.95, 0.99)
SECONDS = np.arange(1.5, 8.1, 0.5)


def as_a_call(source):
    call = io.BytesIO()
    soundfile.write(call, soxr.resample(read_audio(source), 16000, 8000).clip(-1, 1), 8000, "ULAW", format="WAV")
    call.seek(0)
    return soundfile.read(call, dtype="float32")[0]


def prepend_word(call, random):
    """Return `call` after the first 0.5 to 1.2 s of an English turn, and a pause."""
    turn = as_a_call(random.choice(sorted(CORPORA.glob("calls/eng/*/*"))))
    start = max(np.argmax(abs(turn) > 0.1 * abs(turn).max()) - 400, 0)
    word = turn[start : start + int(random.uniform(0.5, 1.2) * 8000)]
    return np.r_[word * call.std() / word.std(), np.zeros(int(random.choice([0.1, 0.9, 1.5]) * 8000)), call]


def cache_windows(identifier):
    """Encode each window once, however many listeners get it."""
    extractor = identifier.speech_model.extractor
    extract = extractor.extract
    features = {}

    def extract_once(passages, needs):
        key = hash(passages[0].samples.tobytes())
        if key not in features:
            features[key] = extract(passages, needs)
        return features[key]

    extractor.extract = extract_once


def measure_stop(identifier, call, language, policy, level):
    """Return the seconds of speech at which `level` is reached, and whether rightly; None if the call ends first."""
    listener = identifier.listener(policy=policy, until=level)
    listener.feed(np.r_[call, np.zeros(8000)], 8000)
    return (listener.result().speech_seconds, listener.result().language == language) if listener.done else None


def collect_opinions(identifier, call, language, policy):
    """Return every opinion in turn: its seconds of speech, its probability and whether it is right."""
    opinions = []
    listener = identifier.listener(policy=policy, first_seconds=SECONDS[-1], on_opinion=opinions.append)
    listener.feed(call, 8000)
    listener.finish()
    return [(one.speech_seconds, one.probabilities[one.language], one.language == language) for one in opinions]


def run_calls(work, step):
    """Return the stops by condition, and each plain call's opinions."""
    random = np.random.default_rng(0)
    stops = defaultdict(list)
    opinions = []
    for half in (0, 1):
        directory, clips = without_videos(work, half)
        identifier = Identifier(directory)
        cache_windows(identifier)
        clips = [one for one in clips if one[0].corpus == "voxlingua107"]
        languages = {item.language for item, _ in clips}
        for item, source in clips[::step]:
            shortlist = list(dict.fromkeys([item.language, "eng", *random.permutation(sorted(languages)).tolist()]))
            policies = {"five": Policy(languages=shortlist[:5]), "all": Policy()}
            calls = {"plain": as_a_call(source)}
            if item.language != "eng":
                calls["English word first"] = prepend_word(calls["plain"], random)
            opinions.append(collect_opinions(identifier, calls["plain"], item.language, policies["five"]))
            for candidates, kind, level in product(policies, calls, LEVELS):
                stop = measure_stop(identifier, calls[kind], item.language, policies[candidates], level)
                stops[candidates, kind, level].append(stop)
    return stops, opinions


def main(work, plot, step=1):
    stops, calls = run_calls(work, step)
    for (candidates, kind, level), results in sorted(stops.items()):
        reached = list(filter(None, results))
        median = np.median([result[0] if result else np.inf for result in results])
        print(
            f"{candidates}, {kind}, --until {level}: {len(reached)} of {len(results)} calls reach it, "
            f"{np.mean([result[1] for result in reached]):.1%} rightly; median {median:.2f} s of speech"
        )
    right = [[any([one[2] for one in call if one[0] <= now][-1:]) for call in calls] for now in SECONDS]
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(SECONDS, 100 * np.mean(right, axis=1), marker="o")
    axes.set(xlabel="Seconds of speech", ylabel=f"Latest opinion right, % (n={len(calls)})", ylim=(50, 100))
    axes.grid(alpha=0.3)
    figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()), sys.argv[2], *map(int, sys.argv[3:]))
