"""OGI-TS, as LDC94S17 or as LDC2006S35, whose Worldbet labels become IPA. A call is a speaker."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tonelid.corpus import (
    CTM_NAME,
    Settings,
    TonelidError,
    TranscriptCorpus,
    Utterance,
    find_files,
    make_id,
    make_reading,
    named_language,
    note,
    wav_scp_value,
    write_ctm,
    write_data_dir,
)

# en084stb in the first edition, ENcall-84-G.story-bt in the second.
NAME = re.compile(r"[a-z]{2}(?:call-)?(\d+)(?:-\w)?\.?([a-z][\w-]*)", re.IGNORECASE)


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    label_files = dict(find_items(corpus_dir, (".ptlola",), settings))
    if settings.input == "transcripts":
        items = {item: item for item in label_files}
        lacking = "phone labels (.ptlola), which only LDC2006S35 has"
    else:
        audio = dict(find_items(corpus_dir, (".wav", ".sph"), settings))
        items = {item: replace(item, source=wav_scp_value(path)) for item, path in audio.items()}
        lacking = "audio such as calls/english/08/en084stb.wav or speech/english/8/ENcall-84-G.story-bt.wav"
    if not items:
        raise TonelidError(f"{corpus_dir}: the languages asked for have no {lacking}")
    corpus = TranscriptCorpus(make_reading("worldbet", settings.tiers, settings.phones_per_second))
    labels = {item.id: one.labels for item in items if item in label_files for one in corpus.read(label_files[item])}
    corpus.faults.check(corpus_dir)
    write_data_dir(out_dir / "all", items.values())
    if labels:
        write_ctm(out_dir / "all" / CTM_NAME, labels)
    corpus.report(out_dir)


def find_items(corpus_dir: Path, suffixes: tuple[str, ...], settings: Settings) -> Iterator[tuple[Utterance, Path]]:
    """Audio and labels may lie on different discs, so only the language, call and type join them."""
    for path in find_files(corpus_dir, suffixes):
        language, name = named_language(path.relative_to(corpus_dir).parts[:-1]), NAME.fullmatch(path.stem)
        if not language or not name:
            note(f"skipped {path}: it is not named as a call in a language's folder")
        elif settings.uses(language):
            speaker = f"{language}_{int(name[1]):05}"  # so that ids sort as the calls were numbered
            key = make_id(speaker, name[2].lower().replace("-", "_"))
            yield Utterance(key, key, None, speaker, language), path
