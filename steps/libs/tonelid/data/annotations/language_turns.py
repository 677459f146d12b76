"""Who speaks which language when: a TextGrid, ELAN or RTTM file beside a recording, as `tonelid segment` writes it."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tonelid.audio.folders import is_audio
from tonelid.data.annotations.labels import Label
from tonelid.data.annotations.provenance import compute_checksum, extract_from_confidence
from tonelid.data.annotations.tier_files import TIER_READERS, read_language_tiers
from tonelid.data.kaldi_tables import parse_seconds
from tonelid.data.language_resolver import LanguageResolver
from tonelid.data.languages import Language, is_language_label, language_names
from tonelid.errors import TonelidError, note
from tonelid.files import numbered_lines
from tonelid.output_index import OutputDirectory

SUFFIXES = (*TIER_READERS, ".rttm", ".RTTM")

# Language codes that are also initials or given names.
_PERSONAL = re.compile(r"[A-Z]{2}|(?i:al|bo|jo|li|ara|bel|ben|cat|dan|fin|kat|kaz|lin|mal|mar|mya|pol|ron|tam|yue)")


class LanguageTurn(NamedTuple):
    start: float
    end: float
    language: str
    channel: int | None = None  # from 0


class LanguageTurns:
    """Reads such files, and gives each language one label however it was typed."""

    def __init__(self, labels: Iterable[str], table: Mapping[str, Language]) -> None:
        """`labels` are those in use already, which win over the table's codes."""
        self._labels = language_names(labels, table)
        self._resolvers = [LanguageResolver(self._labels), LanguageResolver(language_names(table, table))]
        self._doubted = False
        self._open_directory = cache(OutputDirectory)
        self.unedited_paths: set[Path] = set()

    def beside(self, audio: Path) -> list[LanguageTurn] | None:
        """None if no file beside the recording names languages."""
        # Where names ignore case, several suffixes lead to one file.
        candidates = (f"{stem}{suffix}" for stem in (audio.with_suffix(""), audio) for suffix in SUFFIXES)
        paths = {path.stat().st_ino: path for path in map(Path, filter(os.path.isfile, candidates))}
        found = {path: turns for path in paths.values() if (turns := self.read(path, audio)) is not None}
        if len(found) > 1:
            raise TonelidError(f"{' and '.join(map(str, found))} each name languages; keep only the corrected one")
        return next(iter(found.values()), None)

    def read(self, path: Path, audio: Path) -> list[LanguageTurn] | None:
        """None if the file is a transcript, names speakers, or is unedited output of `tonelid segment`."""
        typed = self._read_tiers(path, audio) if path.suffix in TIER_READERS else self._read_rttm(path)
        if typed is None:
            return None
        identity = self._open_directory(path.parent).get_identity(path)
        if identity and identity.path == os.path.realpath(audio) and not identity.has_size(audio.stat().st_size):
            note(f"warning: {path} was made from an earlier {audio.name}, of another size; check its times")
        kept = (turn for turn in typed if turn.start < turn.end and is_language_label(turn.language))
        return [turn._replace(language=self._resolve_label(turn.language)) for turn in kept]

    def _resolve_label(self, text: str) -> str:
        """Return the label in use for the language `text`, else its code in the table, else `text` in lower case."""
        word = "_".join(text.split())
        return self._find_label(word) or word.casefold()

    def describe_unedited(self) -> str | None:
        """Return a notice of the files that were ignored as unedited, if there are any."""
        if not self.unedited_paths:
            return None
        return (
            f"ignored {len(self.unedited_paths)} annotation file(s), such as {min(self.unedited_paths)}, as unedited "
            "output of tonelid segment; to confirm one as a label, move a boundary or retype a language "
            "in Praat or ELAN, or in the RTTM file"
        )

    def _find_label(self, word: str) -> str | None:
        labels = (resolver.find_label(word, keep_dialects=True) for resolver in self._resolvers)
        return next(filter(None, labels), None)

    def _read_tiers(self, path: Path, audio: Path) -> list[LanguageTurn] | None:
        tiers = read_language_tiers(path, audio)
        if tiers is None:
            return None
        if tiers.is_unedited:
            self.unedited_paths.add(path)
            return None
        return [LanguageTurn(*label, channel) for channel, label in tiers.labels]

    def _read_rttm(self, path: Path) -> list[LanguageTurn] | None:
        """Nothing in the format says what its speaker field holds, so it takes two signs of three to mean languages."""
        rows = _rttm_rows(path)
        if rows and _has_valid_checksums(rows.values()):
            self.unedited_paths.add(path)
            return None
        words = {row.name for row in rows.values() if is_language_label(row.name)}
        known = set(filter(self._find_label, words))
        signs = (
            known == words,
            any(word in self._labels or not _PERSONAL.fullmatch(word) for word in known),
            any(row.confidence for row in rows.values()),  # diarisers seldom give a confidence
        )
        if sum(signs) < 2:
            if rows and not self._doubted:
                self._doubted = True
                note(f"{path} and any like it are ignored, since they seem to name speakers: {' '.join(sorted(words))}")
            return None
        by_channel = any(row.channel not in ("0", "1", "<NA>") for row in rows.values())  # a mix is called 1 too
        turns = []
        for number, row in rows.items():
            try:
                start = parse_seconds(row.start)
                end = round(start + parse_seconds(row.duration), 7)
                turns.append(LanguageTurn(start, end, row.name, max(int(row.channel) - 1, 0) if by_channel else None))
            except ValueError:
                raise TonelidError(f"{path}:{number}: expected a channel from 1, a start and a duration") from None
        return turns


class _RttmRow(NamedTuple):
    recording: str
    channel: str
    start: str
    duration: str
    name: str
    confidence: str  # empty if it has none


def _has_valid_checksums(rows: Iterable[_RttmRow]) -> bool:
    """Each line's checksum also covers the earlier lines of its channel."""
    checksums: dict[str, str] = {}
    for row in rows:
        try:
            label = Label(parse_seconds(row.start), parse_seconds(row.duration), row.name)
        except ValueError:
            return False
        checksums[row.channel] = compute_checksum([label], checksums.get(row.channel, ""))
        if not row.confidence or extract_from_confidence(row.confidence) != checksums[row.channel]:
            return False
    return True


def _rttm_rows(path: Path) -> dict[int, _RttmRow]:
    """By line. Of a file that covers several recordings, only those of the one that it is named after."""
    rows = {}
    for number, line in numbered_lines(path):
        kind, *fields = line.split()
        if kind.upper() != "SPEAKER":
            continue
        if len(fields) < 7:
            raise TonelidError(
                f"{path}:{number}: expected SPEAKER, a recording, channel, start, duration, <NA> <NA> name"
            )
        name, confidence = fields[6:], ""
        while name and re.fullmatch(
            r"<NA>|[\d.]+" if len(name) > 1 else "<NA>", name[-1]
        ):  # a typed name may hold spaces
            confidence = name.pop().replace("<NA>", "") or confidence
        rows[number] = _RttmRow(fields[0], fields[1], fields[2], fields[3], "_".join(name), confidence)
    if len({row.recording for row in rows.values()}) > 1:
        return {number: row for number, row in rows.items() if row.recording == "_".join(path.stem.split())}
    return rows


def recording_of(annotation: Path) -> Path:
    """The audio file that has an annotation file's name."""
    if not annotation.is_file():
        raise TonelidError(f"{annotation}: no such file")
    found = [
        path
        for path in sorted(annotation.parent.iterdir())
        if annotation.stem in (path.stem, path.name) and is_audio(path)
    ]
    if not found:
        raise TonelidError(f"{annotation}: no recording of that name is beside it")
    return found[0]
