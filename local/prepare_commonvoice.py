"""Common Voice: a folder per locale, each with validated.tsv and clips/."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tonelid.corpus import (
    Settings,
    TonelidError,
    Utterance,
    file_source,
    iso_code,
    label_locales,
    make_id,
    remark,
    shortlist,
    streamed_lines,
    write_data_dir,
)

COLUMNS = ("client_id", "path", "sentence")
SPEAKER_DIGITS = 16  # of 128; ample to keep millions of speakers apart
QUOTED = re.compile(r'"((?:[^"]|"")*)"')


class Clip(NamedTuple):
    speaker: str
    id: str
    sentence: str
    table: Path
    line: int


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    tables = sorted(corpus_dir.glob("*/validated.tsv"))
    if not tables:
        raise TonelidError(f"{corpus_dir}: no <locale>/validated.tsv; give the folder that holds the locales")
    utterances: dict[str, Utterance] = {}
    labels, remarks = label_locales((table.parent.name for table in tables), settings)
    for message in remarks:
        remark(out_dir, message)
    for language in dict.fromkeys(labels.values()):
        own = (table for table in tables if labels.get(table.parent.name) == language)
        clips, total = shortlist(chain.from_iterable(map(read_clips, own)), language, settings)
        if total > len(clips):
            print(f"{language}: choosing among {len(clips)} of {total} clips")
        utterances |= {one.id: one for one in (utterance(clip, language) for clip in clips)}
    if not utterances:
        found = " ".join(sorted({iso_code(table.parent.name) for table in tables}))
        raise TonelidError(f"{corpus_dir}: no clips in the languages asked for; its languages are: {found}")
    write_data_dir(out_dir / "all", utterances.values())


def utterance(clip: Clip, language: str) -> Utterance:
    client, name = clip.speaker, clip.id
    try:  # release 1 has no extensions
        source = file_source(clip.table.parent.joinpath("clips", name if "." in name else f"{name}.mp3"))
    except TonelidError as error:
        raise TonelidError(f"{clip.table}:{clip.line}: {error}") from None
    # Other corpora in this layout have readable ids, which may differ only at the end.
    speaker = client[:SPEAKER_DIGITS] if re.fullmatch("[0-9a-f]{64,}", client) else client
    key = make_id(speaker, language, name.removesuffix(".mp3"))
    return Utterance(key, key, source, make_id(speaker), language, text=unquote(clip.sentence) or None)


def read_clips(table: Path) -> Iterator[Clip]:
    """A CSV parser would swallow rows after a bare quote."""
    rows = ((number, line.split("\t")) for number, line in enumerate(streamed_lines(table), start=1) if line.strip())
    number, header = next(rows, (1, []))
    names = [unquote(cell).lower() for cell in header]
    if missing := [name for name in COLUMNS if name not in names]:
        raise TonelidError(f"{table}:{number}: expected a tab-separated header that has {', '.join(missing)}")
    client, path, sentence = map(names.index, COLUMNS)
    last = max(client, path, sentence)
    for number, cells in rows:
        if len(cells) <= last:
            raise TonelidError(f"{table}:{number}: expected {len(names)} tab-separated cells, found {len(cells)}")
        clip = Clip(unquote(cells[client]), unquote(cells[path]), cells[sentence], table, number)
        if not clip.speaker or not clip.id:
            raise TonelidError(f"{table}:{number}: client_id or path is empty")
        yield clip


def unquote(cell: str) -> str:
    cell = cell.strip()
    return quoted[1].replace('""', '"') if '"' in cell and (quoted := QUOTED.fullmatch(cell)) else cell
