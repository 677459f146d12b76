"""Finding and mending the faults of a data directory."""

import shutil
from collections.abc import Iterator
from itertools import count, pairwise
from pathlib import Path

from tonelid.data.annotations.labels import CTM_NAME, read_ctm
from tonelid.data.datadir import TABLE_NAMES, Contents, invert, is_command
from tonelid.data.kaldi_tables import Fault, KaldiTable, read_table
from tonelid.data.selection import EXTRA_TABLES, write_selection
from tonelid.errors import TonelidError


def find_faults(path: Path, contents: Contents, *, check_wav: bool = True, check_order: bool = True) -> list[str]:
    """Every fault, including those that only Kaldi's own tools would mind. No audio is opened, and no pipe run."""
    faults = [*contents.faults, *(fault for table in contents.tables for fault in table.untidy)]
    faults += _inverse_faults(path / "spk2utt", contents.speakers)
    faults += _inverse_faults(path / "lang2utt", contents.languages)
    if check_wav:
        faults += _source_faults(contents)
    if check_order:
        faults += speaker_order_faults(contents)
    messages = [str(fault) for fault in faults]
    if (path / CTM_NAME).exists():
        try:
            read_ctm(path / CTM_NAME)
        except TonelidError as error:
            messages.append(str(error))
    return messages


def speaker_order_faults(contents: Contents) -> list[Fault]:
    for before, after in pairwise(contents.utterances):
        if after.speaker < before.speaker:
            message = f"{after.id} sorts after {before.id}, but its speaker sorts before; start ids with <speaker>-"
            return [contents.speakers.fault(after.id, message)]
    return []


def unused_recordings(contents: Contents) -> list[str]:
    if not contents.segments.exists:
        return []
    return sorted(contents.sources.lines.keys() - {segment.recording for segment in contents.segments.values.values()})


def _source_faults(contents: Contents) -> Iterator[Fault]:
    sources = contents.sources
    if not sources.exists:
        yield Fault(str(sources.path), "missing; give --no-wav for a directory of transcripts")
    for key in unused_recordings(contents):
        yield sources.fault(key, f"{key} has no valid row in segments")
    for key, source in sources.values.items():
        if source.startswith("~") and not is_command(source):
            yield sources.fault(key, f"{key}: ~ is not expanded; write the whole path")


def _inverse_faults(path: Path, forward: KaldiTable[str]) -> Iterator[Fault]:
    inverse = read_table(path, lambda text: " ".join(sorted(text.split())))
    if not inverse.exists or forward.faults:  # faulty rows would be reported twice
        return
    yield from inverse.faults + inverse.untidy
    expected = invert(dict(sorted(forward.values.items())))
    for key, members in inverse.values.items():
        if members != expected.get(key):
            yield inverse.fault(key, f"{key} disagrees with {forward.path.name}")
    for key, members in expected.items():
        if key not in inverse.lines:
            yield forward.fault(members.partition(" ")[0], f"{key} is not in {path.name}")


def fix_data_dir(path: Path, contents: Contents) -> Path:
    """Rewrite the directory with only its sound utterances. Returns the folder that holds the originals."""
    if not contents.utterances:
        raise TonelidError(f"{path}: no utterance would be left, so nothing was changed")
    backup = path / ".backup"
    if backup.exists():
        backup = next(folder for number in count(2) if not (folder := backup / str(number)).exists())
    backup.mkdir()
    for name in (*TABLE_NAMES, *EXTRA_TABLES):
        if (path / name).exists():
            shutil.copyfile(path / name, backup / name)
    write_selection([path], path, contents.utterances)
    return backup
