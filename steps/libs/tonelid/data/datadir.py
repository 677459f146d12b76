"""Kaldi data directories, read into and written from lists of utterances."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from tonelid.data.kaldi_tables import Fault, KaldiTable, format_seconds, look_up, parse_seconds, parse_word, read_table
from tonelid.errors import TonelidError
from tonelid.files import write_lines

TABLE_NAMES = ("wav.scp", "segments", "utt2spk", "spk2utt", "utt2lang", "lang2utt", "text", "utt2dur", "utt2corpus")

_PLAIN_ID = re.compile(r"\w[\w.]*")
_BREAKS_A_LINE = re.compile("[\n\r\0\ud800-\udfff]")  # surrogates stand for file-name bytes that are not UTF-8


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    recording: str
    source: str | None  # the wav.scp value; None in a directory of transcripts
    speaker: str
    language: str | None = None
    start: float = 0.0
    end: float | None = None  # None runs to the end of the recording
    channel: int | None = None  # from 0; None mixes the channels
    text: str | None = None
    duration: float | None = None
    corpus: str = ""  # if it is one of several


class SegmentsRow(NamedTuple):
    recording: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None


def make_id(*parts: str) -> str:
    """Join parts into an id that is safe in tables and file names, and sorts as its first part does.

    A part that has to be changed gets a hash of the original, so different parts stay different.
    """
    return "-".join(map(_safe_part, parts))


def _safe_part(part: str) -> str:
    if _PLAIN_ID.fullmatch(part):
        return part
    # Everything kept sorts after the joining hyphen. Marks are vowels in many scripts.
    safe = "".join(c if c == "." or unicodedata.category(c)[0] in "LMN" else "_" for c in part).lstrip(".") or "_"
    if safe == part:
        return part
    return f"{safe}.{hashlib.sha256(part.encode(errors='surrogatepass')).hexdigest()[:8]}"


def is_command(source: str) -> bool:
    return source.endswith("|")


def file_source(path: Path) -> str:
    """The wav.scp value for a file: absolute, and never one that would run or read back as another."""
    source = str(path.absolute())
    if is_command(source) or source != source.rstrip() or _BREAKS_A_LINE.search(source):
        raise TonelidError(f"{source!r}: wav.scp cannot hold this file name; rename it")
    return source


def read_data_dir(path: Path) -> list[Utterance]:
    """The directory's utterances, sorted by id."""
    contents = Contents(path)
    if faults := contents.faults:
        more = f" (and {len(faults) - 1} more; utils/validate_data_dir.sh lists them)" if len(faults) > 1 else ""
        raise TonelidError(f"{faults[0]}{more}")
    return contents.utterances


def locate_utterance(path: Path, key: str) -> Utterance:
    """Only where its audio is, from a directory that `write_data_dir` wrote. The other rows are not read."""
    segments = path / "segments"
    recording, start, end, channel = _parse_segment(look_up(segments, key)) if segments.exists() else SegmentsRow(key)
    return Utterance(key, recording, look_up(path / "wav.scp", recording), key, None, start, end, channel)


class Contents:
    """What a directory holds: its tables, its sound utterances, and the faults of the others."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise TonelidError(f"{path}: no such data directory")
        self.sources = read_table(path / "wav.scp", parse_source)
        self.segments = read_table(path / "segments", _parse_segment)
        self.speakers = read_table(path / "utt2spk", parse_word)
        self.languages = read_table(path / "utt2lang", parse_word)
        self.texts = read_table(path / "text", lambda text: " ".join(text.split()))
        self.durations = read_table(path / "utt2dur", parse_seconds)
        self.corpora = read_table(path / "utt2corpus", parse_word)

        audio = self.segments if self.segments.exists else self.sources
        keyed: list[KaldiTable[Any]] = [audio, self.speakers, self.languages]
        self._required = [table for table in keyed if table.exists]
        if not self._required:
            raise TonelidError(f"{path}: not a data directory: it has no wav.scp, utt2spk or utt2lang")
        self.by_utterance: list[KaldiTable[Any]] = [*self._required, self.texts, self.durations, self.corpora]
        self.tables = [self.sources, *self.by_utterance] if self.segments.exists else self.by_utterance

        self.faults = [fault for table in self.tables for fault in table.faults]
        self.dropped = self._find_unusable()
        self.utterances = [self._utterance(key) for key in sorted(self._required[0].values) if key not in self.dropped]
        if not self.utterances and not self.faults:
            self.faults.append(Fault(str(self._required[0].path), "no utterances"))

    def _find_unusable(self) -> set[str]:
        """The utterances that have a faulty row or lack one, adding the latter to the faults."""
        unusable: set[str] = set()
        for table in self.by_utterance:
            unusable |= table.lines.keys() - table.values.keys()
        for needed in self._required:
            reported: set[str] = set()
            for table in self.by_utterance:
                missing = sorted(table.lines.keys() - needed.lines.keys() - reported)
                self.faults += [table.fault(key, f"{key} is not in {needed.path.name}") for key in missing]
                reported.update(missing)
            unusable |= reported
        if self.sources.exists:
            for key, segment in self.segments.values.items():
                if segment.recording not in self.sources.values:
                    unusable.add(key)
                    if segment.recording not in self.sources.lines:
                        self.faults.append(self.segments.fault(key, f"{key}: {segment.recording} is not in wav.scp"))
        return unusable

    def _utterance(self, key: str) -> Utterance:
        recording, start, end, channel = self.segments.values.get(key) or SegmentsRow(key)
        source, speaker = self.sources.values.get(recording), self.speakers.values.get(key, key)
        language, text = self.languages.values.get(key), self.texts.values.get(key) or None
        duration, corpus = self.durations.values.get(key), self.corpora.values.get(key, "")
        return Utterance(key, recording, source, speaker, language, start, end, channel, text, duration, corpus)


def parse_source(text: str) -> str:
    if text in ("", "|") or "\0" in text:
        raise ValueError("expected a path, or a command ending in |, after the id")
    return text


def _parse_segment(text: str) -> SegmentsRow:
    fields = text.split()
    if len(fields) not in (3, 4):
        raise ValueError("expected <utterance> <recording> <start> <end> [<channel>]")
    start = parse_seconds(fields[1])
    end = None if fields[2].partition(".")[0] == "-1" else parse_seconds(fields[2])
    if end is not None and end <= start:
        raise ValueError(f"the end, {fields[2]}, is not after the start, {fields[1]}")
    if len(fields) == 4 and not fields[3].isdecimal():
        raise ValueError(f"expected a channel counted from 0, found {fields[3]!r}")
    return SegmentsRow(fields[0], start, end, int(fields[3]) if len(fields) == 4 else None)


def write_data_dir(path: Path, utterances: Iterable[Utterance]) -> None:
    """Write the tables that the utterances can fill, and remove those of TABLE_NAMES that they cannot."""
    ordered = sorted(utterances, key=attrgetter("id"))
    _check_writable(path, ordered)
    speakers = {u.id: u.speaker for u in ordered}
    tables = {"utt2spk": speakers, "spk2utt": invert(speakers)}
    if sources := {u.recording: u.source for u in ordered if u.source is not None}:
        tables["wav.scp"] = dict(sorted(sources.items()))
    if any(u.recording != u.id or u.start or u.end is not None or u.channel is not None for u in ordered):
        tables["segments"] = {u.id: _format_segment(u) for u in ordered}
    if languages := {u.id: u.language for u in ordered if u.language is not None}:
        tables |= {"utt2lang": languages, "lang2utt": invert(languages)}
    if any(u.text for u in ordered):  # Kaldi wants a row for every utterance, even an empty one
        tables["text"] = {u.id: " ".join((u.text or "").split()) for u in ordered}
    durations = {u.id: format_seconds(u.duration) for u in ordered if u.duration is not None}
    if durations and len(durations) == len(ordered):
        tables["utt2dur"] = durations
    if corpora := {u.id: u.corpus for u in ordered if u.corpus}:
        tables["utt2corpus"] = corpora
    for name in TABLE_NAMES:
        if name in tables:
            write_lines(path / name, (f"{key} {value}".rstrip() for key, value in tables[name].items()))
        else:
            (path / name).unlink(missing_ok=True)


def invert(table: Mapping[str, str]) -> dict[str, str]:
    """spk2utt from utt2spk, or lang2utt from utt2lang."""
    groups = defaultdict(list)
    for key, value in table.items():
        groups[value].append(key)
    return {value: " ".join(groups[value]) for value in sorted(groups)}


def _format_segment(utterance: Utterance) -> str:
    end = "-1" if utterance.end is None else format_seconds(utterance.end)
    channel = "" if utterance.channel is None else utterance.channel
    return f"{utterance.recording} {format_seconds(utterance.start)} {end} {channel}"


def _check_writable(path: Path, ordered: list[Utterance]) -> None:
    """Refuse utterances that would not read back as they are."""
    sources: dict[str, str | None] = {}
    previous = None
    for u in ordered:
        words = [u.id, u.recording, u.speaker, u.id if u.language is None else u.language]
        if " ".join(words).split() != words:
            raise TonelidError(f"{path}: {u.id!r} has an id or language that is empty or holds whitespace")
        if u.id == previous:
            raise TonelidError(f"{path}: two different utterances have the id {u.id}")
        if sources.setdefault(u.recording, u.source) != u.source:
            raise TonelidError(f"{path}: two different recordings have the id {u.recording}")
        if u.source is not None and _BREAKS_A_LINE.search(u.source):
            raise TonelidError(f"{path}: wav.scp cannot hold {u.source!r}")
        if (u.source is None) != (ordered[0].source is None):
            raise TonelidError(f"{path}: only one of {ordered[0].id} and {u.id} has audio")
        if (u.language is None) != (ordered[0].language is None):
            raise TonelidError(f"{path}: only one of {ordered[0].id} and {u.id} has a language")
        previous = u.id
