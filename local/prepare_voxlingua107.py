"""VoxLingua107: a folder per language, and the same under dev/, which is the test set. A video is a speaker."""

from collections.abc import Iterator
from pathlib import Path

from tonelid.corpus import (
    Settings,
    TonelidError,
    Utterance,
    file_source,
    find_audio,
    iso_code,
    language_folders,
    make_id,
    note,
    write_release,
)

VIDEO_LETTERS = 11
CODE_LETTERS = 3


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    test = list(read_clips(corpus_dir / "dev", settings))
    tested = {utterance.speaker for utterance in test}
    train_dir = corpus_dir / "train" if (corpus_dir / "train").is_dir() else corpus_dir
    train = [utterance for utterance in read_clips(train_dir, settings) if utterance.speaker not in tested]
    write_release(corpus_dir, out_dir, {"train": train, "test": test}, "[dev/]<language>/<video>__U__<rest>.wav")


def read_clips(root: Path, settings: Settings) -> Iterator[Utterance]:
    for code, folder in language_folders(root, ()) if root.is_dir() else ():
        language = iso_code(code)
        if code == "dev" or not settings.uses(language):
            continue
        for index, clip in enumerate(find_audio(folder)):
            video, rest = clip.name[:VIDEO_LETTERS], clip.name[VIDEO_LETTERS:]
            if not rest.startswith("__"):
                if index == 0 and len(code) > CODE_LETTERS:  # such as musan and RIRS_NOISES, which ESPnet adds
                    note(f"skipped {folder}: it is not one of VoxLingua107's languages")
                    break
                raise TonelidError(f"{clip}: expected a name such as <11-letter video>__U__S1---0001.000-0009.000.wav")
            key = make_id(video, code, rest)
            yield Utterance(key, key, file_source(clip), make_id(video), language)
