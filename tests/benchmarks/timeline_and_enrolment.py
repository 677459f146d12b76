"""`segment` on joined test clips, and `enroll` on languages that Whisper does not know.

Usage: python tests/benchmarks/timeline_and_enrolment.py WORK_DIR COMMON_VOICE_FOLDER
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import common  # isort: skip
import numpy as np

from recipe_helpers import tonelid
from tonelid import Identifier, Policy
from tonelid.audio.recording import read_audio
from tonelid.backend import metrics
from tonelid.features.frontend import Frontend
from tonelid.features.mfcc import MfccEncoder
from tonelid.features.passages import spoken_passages
from tonelid.report.tables import percent

CLOSED = Policy(closed_set=True)


def timelines(identifier, clips):
    rng, detector = np.random.default_rng(0), Frontend(MfccEncoder(3800), 3800, 60, 450)
    audio = {language: [read_audio(path) for path, own in clips if own == language] for language in identifier.targets}
    right = []
    for _ in range(5):
        parts, times, truth = [], [], []
        for language in rng.permutation(identifier.targets):
            end = sum(map(len, parts)) + rng.uniform(10, 27) * 16000
            for index in rng.permutation(len(audio[language])):
                if (start := sum(map(len, parts))) < end:
                    parts.append(audio[language][index])
                    times.extend(detector.extract(spoken_passages([parts[-1]]), needs=()).times() + start / 16000)
                    truth += [language] * (len(times) - len(truth))
        said, times = np.full(len(times), "", dtype=object), np.array(times)
        for segment in identifier.segment(np.concatenate(parts), 16000, threads=2):
            said[(times >= segment.start) & (times < segment.end)] = segment.language
        right.extend(said == np.array(truth))
    print(f"Timeline: {np.mean(right):.1%} of {len(right) / 100:.0f} s of speech right, in {5 * len(audio)} turns")
    alone = [identifier.segment(np.concatenate(own), 16000, threads=2) for own in audio.values()]
    whole = sum(len({segment.language for segment in segments}) == 1 for segments in alone)
    print(f"One-language files with one label throughout: {whole} of {len(alone)}")
    names = list(audio)
    mixed = [
        np.r_[np.resize(np.concatenate(audio[a]), 480_000), np.resize(np.concatenate(audio[b]), 1_440_000)]
        for a, b in zip(names, np.roll(names, 1), strict=True)
    ]
    main = [identifier.identify(samples, 16000).language for samples in mixed] == np.roll(names, 1)
    print(f"Main language of 30 s + 90 s files: {main.sum()} of {len(main)}")


def accuracy(identifier, trials):
    return np.array(
        common.in_parallel(
            lambda trial: identifier.identify(trial[0], 16000, policy=CLOSED).language == trial[1], trials
        )
    )


def enrolment(identifier, clips, folder, scratch):
    """Five minutes from the speakers with most clips; everyone else's clips are the test."""
    speakers = {}
    for line in (folder / "validated.tsv").read_text().splitlines()[1:]:
        speakers.setdefault(line.split("\t")[0], []).append(folder / "clips" / line.split("\t")[1])
    (scratch / "audio").mkdir(parents=True)
    seconds, tests = 0, []
    for paths in sorted(speakers.values(), key=len, reverse=True):
        if seconds >= 300:
            tests += map(read_audio, paths)
        for path in paths:
            if seconds < 300:
                seconds += len(read_audio(Path(shutil.copy(path, scratch / "audio")))) / 16000
    started = time.monotonic()
    tonelid(
        "enroll", "--model", identifier.folder, "--language", "new", "--output", scratch / "model", scratch / "audio"
    )
    elapsed, enrolled, joined = time.monotonic() - started, Identifier(scratch / "model"), np.concatenate(tests)
    tens = joined[: len(joined) // 160_000 * 160_000].reshape(-1, 160_000)
    singles, tens = (percent(metrics.rate(accuracy(enrolled, [(one, "new") for one in own]))) for own in (tests, tens))
    old = percent(metrics.rate(accuracy(enrolled, clips)))
    print(f"{folder.name}: {elapsed:.1f} s; single clips {singles}; 10 s {tens}; old languages {old}", flush=True)


def main(work, common_voice):
    identifier = Identifier(work / "exp" / "model")
    clips = [clip for clip in common.test_clips(work) if clip[1] in identifier.targets]
    timelines(identifier, clips)
    clips = [(read_audio(path), language) for path, language in clips]
    print(f"Old languages before enrolment: {percent(metrics.rate(accuracy(identifier, clips)))}")
    with tempfile.TemporaryDirectory() as scratch:
        for locale in ("cv", "ky", "rm-sursilv"):
            enrolment(identifier, clips, common_voice / locale, Path(scratch) / locale)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
