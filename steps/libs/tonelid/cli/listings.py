"""Files that name other files: lists of paths, manifests and wav.scp."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tonelid.audio.recording import count_channels
from tonelid.data.clip_manifest import read_clip_manifest
from tonelid.data.datadir import Utterance, is_command, parse_source
from tonelid.data.kaldi_tables import format_seconds, read_table
from tonelid.data.listed_paths import locate_listed_file
from tonelid.errors import TonelidError
from tonelid.files import read_text

Entries = Iterator[tuple[str, Path | Utterance | TonelidError, int | None]]  # name, source and channel


def reader_of(path: Path, speech: bool) -> Callable[[Path], Entries] | None:
    """None for a file that is itself audio or a transcript."""
    suffix = path.suffix.lower()
    if suffix not in _READERS or not path.is_file():
        return None
    if not speech:
        return _paths if suffix in (".list", ".lst") else None  # the other suffixes may be a transcript's
    return None if count_channels(path) else _READERS[suffix]


def _paths(listing: Path) -> Entries:
    for number, line in enumerate(read_text(listing).split("\n"), start=1):
        if "\0" in line:
            raise TonelidError(f"{listing}:{number}: expected one path on each line")
        if not line.strip():
            continue
        try:
            file = locate_listed_file(line, [listing.parent])
        except TonelidError as error:
            yield line.strip(), TonelidError(f"{listing}:{number}: {error}"), None
            continue
        if file.exists or not file.name.startswith("#"):
            yield file.name, file.path, None


def _manifest(manifest: Path) -> Entries:
    for row in read_clip_manifest(manifest, labelled=False):
        name = str(row.path)
        if row.start or row.end is not None:  # named as in a media fragment
            name += "#t=" + ",".join(format_seconds(time) for time in (row.start, row.end) if time is not None)
        elif row.channel is None:
            yield name, row.path, None
            continue
        source = str(row.path.absolute())
        if is_command(source):
            yield name, TonelidError(f"{source}: cannot read part of a file whose name ends in |; rename it"), None
            continue
        yield name, Utterance(name, str(row.path), source, name, None, row.start, row.end, row.channel), row.channel


def _wav_scp(path: Path) -> Entries:
    table = read_table(path, parse_source)
    yield from ((fault.where, TonelidError(str(fault)), None) for fault in table.faults)
    yield from ((key, Utterance(key, key, source, key), None) for key, source in table.values.items())


_READERS = {
    **dict.fromkeys((".txt", ".list", ".lst"), _paths),
    **dict.fromkeys((".csv", ".tsv", ".jsonl", ".ndjson", ".json"), _manifest),
    ".scp": _wav_scp,
}
