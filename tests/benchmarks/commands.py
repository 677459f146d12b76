"""Times the ready model's commands and Python calls on one clip, on many, and on hours of two languages.

Usage: python tests/benchmarks/commands.py VOXLINGUA_FOLDER [HOURS] [CLIPS]

The long file is two languages' clips, five of each in turn, repeated. The many clips are links to one of 3 s.
Only times are given: the ready model's fusion and thresholds were fitted on this speech.
"""

import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import common  # isort: skip  # noqa: F401
import soundfile

import tonelid
from recipe_helpers import TONELID
from timing import shell
from tonelid.audio.recording import read_audio


def write_long(path, languages, hours):
    clips = [cycle(map(read_audio, sorted(folder.iterdir()))) for folder in languages]
    with soundfile.SoundFile(path, "w", 16000, 1) as file:
        turns = cycle(clips)
        while file.frames < hours * 3600 * 16000:
            for samples in islice(next(turns), 5):
                file.write(samples)
        return file.frames / 16000


def python(title, function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    print(f"  Python: {title:<36}{time.process_time() - started:8.3f} s of CPU", flush=True)
    return result


def main(folder, scratch, hours=3.0, count=10_000):
    clips, long, many = sorted((folder / "fr").iterdir()), scratch / "long.wav", scratch / "many"
    seconds = write_long(long, [folder / "fr", folder / "tr"], hours)
    soundfile.write(scratch / "short.wav", read_audio(clips[0])[:48_000], 16000)
    many.mkdir()
    for number in range(int(count)):
        (many / f"{number}.wav").hardlink_to(scratch / "short.wav")
    for name in ("--help", "languages"):
        shell(name, TONELID, name)
    for clip in clips[:5]:
        shell("identify, one clip", TONELID, "identify", clip)
    shell("identify --whole, one clip", TONELID, "identify", "--whole", clips[0])
    shell("identify --until 0.95, one clip", TONELID, "identify", "--until", 0.95, clips[0])
    for name in ("segment", "explain", "prosody"):
        shell(f"{name}, one clip", TONELID, name, *["--plot", scratch / "f0.png"] * (name == "prosody"), clips[0])
    shell("enroll, 5 clips", TONELID, "enroll", "--language", "new", "--output", scratch / "a", *clips[:5])
    shell("keep", TONELID, "keep", "--languages", "eng deu", "--output", scratch / "b")
    shell(f"identify, {count:.0f} clips", TONELID, "identify", "--output", scratch / "answers.csv", many)
    for name in ("identify", "explain"):
        shell(f"{name}, {hours:g} hours", TONELID, name, long)
    taken = shell(f"segment, {hours:g} hours, one core", TONELID, "segment", "--nj", 1, long)
    print(f"  that is {seconds / taken:.0f} times real time")
    identifier = python("load", tonelid.Identifier)
    python("preload", identifier.preload)
    for name in ("identify", "segment", "explain"):
        python(f"{name}, one clip", getattr(identifier, name), clips[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary), *map(float, sys.argv[2:]))
