"""CALLFRIEND: one package, or a folder of them. Each side of a call is a speaker."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tonelid.corpus import (
    Settings,
    TonelidError,
    Utterance,
    channels_of,
    find_files,
    make_id,
    named_language,
    wav_scp_value,
    write_release,
)

PACKAGES = {
    "96s46": "eng", "96s47": "eng", "96s48": "fra", "96s49": "ara", "96s50": "fas", "96s51": "deu", "96s52": "hin",
    "96s53": "jpn", "96s54": "kor", "96s55": "cmn", "96s56": "cmn", "96s57": "spa", "96s58": "spa", "96s59": "tam",
    "96s60": "vie", "2014s01": "fas", "2018s09": "cmn", "2019s04": "ara", "2019s18": "fra", "2019s21": "eng",
    "2020s06": "cmn", "2020s08": "eng", "2023s08": "rus",
}  # fmt: skip
# For packages that are renamed, or newer than this list: the start of a call's name, as in fa_4000.flac.
PREFIXES = {
    "ar": "ara", "en": "eng", "fa": "fas", "fr": "fra", "ge": "deu", "hi": "hin", "ja": "jpn", "ko": "kor", "ma": "cmn",
    "ru": "rus", "sp": "spa", "ta": "tam", "vi": "vie",
}  # fmt: skip


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    parts: dict[str, list[Utterance]] = defaultdict(list)
    for path in find_files(corpus_dir, (".sph", ".flac", ".wav")):
        relative = path.relative_to(corpus_dir)
        language = language_of(path, (corpus_dir.name, *relative.parts[:-1]))
        if not settings.uses(language):
            continue
        split = "test" if "evltest" in str(relative).lower() else "train"
        call, source = make_id(str(relative)), wav_scp_value(path)
        for channel in channels_of(path, "both" if settings.channels == "auto" else settings.channels):
            side = call if channel is None else f"{call}.ch{channel}"
            parts[split].append(Utterance(side, call, source, side, language, channel=channel))
    write_release(corpus_dir, out_dir, parts, "<package>/.../<call>.sph")


def language_of(path: Path, folders: Sequence[str]) -> str:
    for folder in reversed(folders):
        number = re.search(r"ldc(\d+s\d\d)", folder.lower())
        if language := (number and PACKAGES.get(number[1])) or named_language([folder]):
            return language
    if language := PREFIXES.get(path.name.lower().partition("_")[0]):
        return language
    raise TonelidError(f"{path}: which language is this? Name its package's folder like LDC96S48 or callfriend_french")
