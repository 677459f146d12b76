"""A CSV, TSV or JSON Lines file with a row for each clip."""

import os
from collections import defaultdict
from pathlib import Path

from tonelid.corpus import (
    Clips,
    Row,
    Settings,
    TonelidError,
    Utterance,
    file_source,
    make_id,
    note,
    read_clip_manifest,
    remark,
    write_parts,
)


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    rows = read_clip_manifest(corpus_dir)
    if all(row.is_prediction for row in rows):
        raise TonelidError(
            f"{corpus_dir}: seems to be unedited output of tonelid, so its languages are predictions and not labels; "
            "to confirm them, delete the column language_1 or, in JSON Lines, probabilities, shares and probability"
        )
    if absent := [row for row in rows if not row.path.is_file()]:
        message = f"{corpus_dir}:{absent[0].line}: no such file: {absent[0].path}"
        if len(absent) == len(rows):
            raise TonelidError(f"{message}; relative paths start from the manifest's folder or the current one")
        note(f"{message} ({len(absent)} such rows in all)")
    clips = Clips(settings, {row.language for row in rows})
    parts: dict[str, list[Utterance]] = defaultdict(list)
    for row in rows:
        parts[row.split] += clips.utterances(row.path, utterance(row, corpus_dir.parent), bool(row.speaker))
    clips.report(out_dir)
    if not any(parts.values()):
        raise TonelidError(
            f"{corpus_dir}: the settings channels and turns, or its annotation files, leave nothing of its clips"
        )
    if parts.keys() == {"train", "dev"}:
        remark(out_dir, "The manifest has no test rows, so its dev rows are the test set.")
        parts["test"] = parts.pop("dev")
    if not parts.keys() >= {"train", "test"}:
        if len(parts) > 1 or parts.keys() & {"dev", "test"}:
            remark(out_dir, "The manifest has no train rows, so its split column is ignored and a fold is tested.")
        parts = {"all": [one for part in parts.values() for one in part]}
    write_parts(out_dir, parts)


def utterance(row: Row, folder: Path) -> Utterance:
    """Ids do not depend on the order of the rows, so sorting the manifest changes no result."""
    name = os.path.relpath(row.path, folder)
    whole_file = (row.start, row.end, row.channel) == (0, None, None)
    place = () if whole_file else (f"{row.start:012.4f}_{row.end or 0:.4f}_{row.channel}",)
    speaker = row.speaker or name
    key = make_id(speaker, name, *place)
    source = file_source(row.path)
    return Utterance(
        key, make_id(name), source, make_id(speaker), row.language, row.start, row.end, row.channel, row.text or None
    )
