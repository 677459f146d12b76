"""`segment` on VoxLingua107 clips spliced together, with models that have not met their videos.

Usage: python tests/benchmarks/short_turns.py WORLD_WORK_DIR [RECORDINGS_OF_EACH_KIND]
"""

import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import common  # isort: skip  # noqa: F401
import numpy as np

from tonelid import Identifier, enroll
from tonelid.audio.recording import read_audio
from tonelid.experiment.work import Work
from tonelid.features.passages import level_gated
from world_refits import refitted, without_videos

RATE = 16000


@cache
def speech_of(source):
    """Without its leading and trailing quiet, at a common level."""
    samples = read_audio(source)
    regions = level_gated(samples).regions
    return (samples * (0.05 / samples.std()))[regions[0, 0] * 160 : regions[-1, 1] * 160]


def cut(random, sources, low, high):
    samples, length = speech_of(sources[random.integers(len(sources))]), int(random.uniform(low, high) * RATE)
    start = random.integers(max(len(samples) - length, 0) + 1)
    return samples[start : start + length]


def spliced(turns, pause):
    """The samples, and each turn's (start, end, language)."""
    parts, truth, now = [], [], 0
    for samples, language in turns:
        parts += [samples, 1e-4 * np.random.default_rng(0).standard_normal(int(pause * RATE))]
        truth.append((now, now + len(samples) / RATE, language))
        now += len(samples) / RATE + pause
    return np.concatenate(parts).astype(np.float32), truth


def recordings(random, by_language, count, first=None):
    """Each one's kind, samples and true turns. `first` is a language that every recording has."""
    for _ in range(count):
        pair = [str(one) for one in random.choice(sorted(by_language.keys() - {first}), 2, replace=False)]
        pair = [pair[0], first or pair[1]]
        short = [(cut(random, by_language[language], 2, 4), language) for language in pair * 8]
        yield "turns of 2 to 4 s", *spliced(short, 0.4)
        yield "the same, no pause", *spliced(short, 0)
        long = [(speech_of(source), pair[0]) for source in random.permutation(by_language[pair[0]])[:8]]
        yield "one language", *spliced(long, 0.4)
        yield (
            "a lone sentence",
            *spliced([*long[:4], (cut(random, by_language[pair[1]], 3, 3), pair[1]), *long[4:]], 0.4),
        )
        yield "turns of 10 to 20 s", *spliced([(cut(random, by_language[one], 10, 20), one) for one in pair * 2], 0.4)


def measure(results, kind, segments, truth):
    def overlap(one, start, end):
        return max(min(one.end, end) - max(one.start, start), 0)

    if kind == "one language":
        results[kind, "keep one label"].append(len({one.language for one in segments}) == 1)
        return
    for start, end, language in truth:
        right = sum(overlap(one, start, end) for one in segments if one.language == language)
        if kind != "a lone sentence":
            results[kind, "speech time right"].append((right, end - start))
        if kind != "a lone sentence" or language != truth[0][2]:
            results[kind, "turns found"].append(right > (end - start) / 2)
    for one in segments:
        right = sum(overlap(one, *turn[:2]) for turn in truth if turn[2] == one.language) > (one.end - one.start) / 2
        results["all spans", "over 95% sure: right" if one.probability > 0.95 else "less sure: right"].append(right)
        if one.probability <= 0.95:
            results["all spans", "less sure: mean probability"].append(one.probability)


def show(results):
    for key, values in sorted(results.items()):
        share = np.divide(*np.sum(values, axis=0)) if np.ndim(values) > 1 else np.mean(values)
        print(f"{', '.join(key)}: {share:.1%} (n={len(values)})")


def with_enrolled(work, half, language):
    """A model that is built without the language, and then learns it from the other half's videos."""

    def keeps(item):
        return item.language != language and not (item.corpus == "voxlingua107" and item.fold % 2 == half)

    lacking = refitted(work, f"half{half}-{language}", keeps)
    if not (enrolled := lacking.with_name("enrolled")).exists():
        files = [source for item, source in without_videos(work, 1 - half)[1] if item.language == language]
        enroll(Identifier(lacking), language, files, enrolled)
    return enrolled


def cases(work, count):
    """(title, identifier, recordings)"""
    for half in (0, 1):
        folder, clips = without_videos(work, half)
        by_language = defaultdict(list)
        for item, source in clips:
            by_language[item.language] += [source] * (item.corpus == "voxlingua107")
        by_language = {language: own for language, own in by_language.items() if len(own) >= 4}
        yield "Ready model", Identifier(folder), recordings(np.random.default_rng(half), by_language, count // 2)

        language = ("hye", "isl")[half]
        enrolled = with_enrolled(work, half, language)
        yield (
            "Enrolled",
            Identifier(enrolled),
            recordings(np.random.default_rng(half), by_language, count // 8, language),
        )


def main(work, count=24):
    results = defaultdict(lambda: defaultdict(list))
    for title, identifier, own in cases(work, count):
        for kind, samples, truth in own:
            measure(results[title], kind, identifier.segment(samples, RATE), truth)
    for title, own in results.items():
        print(title)
        show(own)


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()), *map(int, sys.argv[2:]))
