"""How often two channels of different speakers are reported as two languages, when they are and when they are not.

Usage: python tests/benchmarks/channel_languages.py WORLD_WORK_DIR [PAIRS]
"""

import sys
from collections import defaultdict
from pathlib import Path

import common  # isort: skip  # noqa: F401
import numpy as np

from tonelid import Identifier
from tonelid.audio.recording import read_audio
from tonelid.experiment.work import Work
from world_refits import without_videos


def make_stereo(first_path, second_path):
    channels = [read_audio(path) for path in (first_path, second_path)]
    length = max(map(len, channels))
    return np.column_stack([np.pad(channel, (0, length - len(channel))) for channel in channels])


def main(work, pair_count=200):
    random = np.random.default_rng(0)
    outcomes = defaultdict(list)
    for half in (0, 1):
        directory, clips = without_videos(work, half)
        identifier = Identifier(directory)
        clips = [(item.language, Path(source)) for item, source in clips if item.corpus == "voxlingua107"]
        for index in random.permutation(len(clips))[: pair_count // 2]:
            language, path = clips[index]
            for is_same in (True, False):
                partners = [
                    clip for clip in clips if (clip[0] == language) == is_same and clip[1].name[:11] != path.name[:11]
                ]
                if partners:
                    other_language, other_path = partners[random.integers(len(partners))]
                    decision = identifier.identify(make_stereo(path, other_path), 16000)
                    is_right = set(decision.shares or [decision.language]) == {language, other_language}
                    outcomes[is_same].append((bool(decision.warning), is_right))
    for is_same, rows in outcomes.items():
        reported, right = np.mean(rows, axis=0)
        title = "One language" if is_same else "Two languages"
        print(f"{title} (n={len(rows)}): {reported:.1%} reported as two, {right:.1%} named rightly")


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()), *map(int, sys.argv[2:]))
