"""Transcript files of any format and alphabet, read as timed IPA phones."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tonelid.data.annotations import label_files, tier_files
from tonelid.data.annotations.labels import SILENCE, Label, Tier
from tonelid.errors import TonelidError
from tonelid.phonetics.alphabet_tables import ARPABET
from tonelid.phonetics.alphabets import ALPHABETS, TABLE, Alphabet, Spelling, read_spelling
from tonelid.phonetics.ipa_text import Symbol
from tonelid.phonetics.symbol_faults import SymbolFaults as SymbolFaults

_TIER_READERS = {".textgrid": tier_files.read_textgrid, ".eaf": tier_files.read_elan}
_LINE_READERS = {
    ".ctm": label_files.read_ctm_tracks,
    ".ptlola": label_files.read_lola,
    ".lola": label_files.read_lola,
    ".phn": label_files.read_timit,
    ".mlf": label_files.read_mlf,
    ".lab": label_files.read_lab,
    ".txt": label_files.read_plain_text,
}
TIER_SUFFIXES = tuple(_TIER_READERS)
TRANSCRIPT_SUFFIXES = (*_TIER_READERS, *_LINE_READERS)  # those surest to hold timed phones come first

_FEWEST_TO_JUDGE = 100  # symbols; a smaller file is judged with its corpus, by SymbolFaults.check
_NOISES = "sil|silence|pause|noise|breath|cough|laugh|laughter|unk|vocalized-noise|spn|nsn"
_PAUSE = re.compile(
    rf"""
    | (?:sil|sp|spn|nsn|pau|epi|ssil)(?:_[bies])? | silence | h\# | \#h? | _ | ‖ | \*\*\*\* | \(\.+\)
    | <(?!\\).*>
    | \.(?:pau|br|ls|ns|bn|ln|unk|sil|garbage|cough|laugh|sniff|ct|bs|glot|nitl)
    | [\[(+!]+(?:{_NOISES})[\])+]*
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r"<<[^<>]*>[^<>]*>|<(?!\\)[^<>]*>|\S+")  # <remarks> and DoReCo's <<stretches>> may hold spaces
_SILENT = (Symbol(SILENCE, True),)


@dataclass(frozen=True)
class Reading:
    """How to read a user's transcripts. Packed models store it as JSON."""

    alphabet: str
    spelling: dict[str, str]
    tiers: str
    phones_per_second: float

    @cached_property
    def label_reader(self) -> "LabelReader":
        return LabelReader(Spelling(self.spelling) if self.alphabet == TABLE else ALPHABETS[self.alphabet])


class Transcript(NamedTuple):
    name: str  # the recording in a CTM or MLF, the tier if several were read, or empty
    speaker: str | None
    labels: list[Label]


def make_reading(alphabet_setting: str, tiers: str, phones_per_second: float) -> Reading:
    tier_files.tier_patterns(tiers)
    name = alphabet_setting.lower().replace("xsampa", "x-sampa")
    if name in ALPHABETS:
        return Reading(name, {}, tiers, phones_per_second)
    if not Path(alphabet_setting).is_file():
        raise TonelidError(f"setting alphabet={alphabet_setting!r} must be a file or one of: {', '.join(ALPHABETS)}")
    return Reading(TABLE, read_spelling(Path(alphabet_setting)), tiers, phones_per_second)


def read_transcripts(path: Path, reading: Reading, faults: SymbolFaults) -> list[Transcript]:
    """The file's recordings or chosen tiers that hold any phone. Unknown symbols go to `faults`."""
    tracks = _read_tracks(path, reading.tiers)
    if reading.alphabet == "ipa":
        _refuse_arpabet(path, tracks)
    found = SymbolFaults()
    transcripts = [Transcript(track.name, track.speaker, _convert(track, reading, found)) for track in tracks]
    if found.known + found.total >= _FEWEST_TO_JUDGE:
        found.check(path)
    faults.update(found)
    return [transcript for transcript in transcripts if any(label.symbol != SILENCE for label in transcript.labels)]


def _read_tracks(path: Path, tiers: str) -> list[Tier]:
    suffix = path.suffix.lower()
    if suffix in _TIER_READERS:
        return _TIER_READERS[suffix](path, tiers)
    if suffix in _LINE_READERS:
        return _LINE_READERS[suffix](path)
    raise TonelidError(f"{path}: a transcript's name must end in one of: {', '.join(TRANSCRIPT_SUFFIXES)}")


def _refuse_arpabet(path: Path, tracks: list[Tier]) -> None:
    """Lower-case ARPAbet would pass for IPA, with ih as a vowel and a fricative."""
    words = {word for text in {label.symbol for track in tracks for label in track.labels} for word in text.split()}
    digraphs = {word for word in words if len(word) > 1}
    arpabet = sorted(word for word in digraphs if word.upper() in ARPABET)
    if len(arpabet) >= 5 and len(arpabet) > 0.6 * len(digraphs):
        raise TonelidError(f"{path}: {', '.join(arpabet[:5])} look like ARPAbet, not IPA; use --alphabet arpabet")


def _convert(track: Tier, reading: Reading, faults: SymbolFaults) -> list[Label]:
    firsts = {label.symbol: label for label in reversed(track.labels)}
    meanings: dict[str, tuple[Symbol, ...]] = {}
    for text, count in Counter(label.symbol for label in track.labels).items():
        meanings[text] = reading.label_reader.pieces(text, track.timed)
        for piece in meanings[text]:
            if not piece.known:
                faults.add(piece.text, track.locate(firsts[text]), count)
            elif piece.text != SILENCE:
                faults.known += count
    if track.timed:
        return list(_share_times(track.labels, meanings))
    phones = [piece.text for label in track.labels for piece in meanings[label.symbol] if piece.known]
    rate = reading.phones_per_second
    return [Label(round(index / rate, 7), round((index + 1) / rate, 7), phone) for index, phone in enumerate(phones)]


def _share_times(labels: list[Label], meanings: dict[str, tuple[Symbol, ...]]) -> Iterator[Label]:
    """The phones of one label share its time equally."""
    for start, end, text in labels:
        pieces = meanings[text]
        if len(pieces) == 1 and pieces[0].known:
            yield Label(start, end, pieces[0].text)
            continue
        for index, (phone, known) in enumerate(pieces):
            if known:
                step = (end - start) / len(pieces)
                yield Label(round(start + index * step, 7), round(start + (index + 1) * step, 7), phone)


class LabelReader:
    """What a label says: a pause, a phone or running text. Each is remembered, as a corpus repeats a few hundred."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self._words: dict[str, tuple[Symbol, ...]] = {}

    def pieces(self, text: str, timed: bool) -> tuple[Symbol, ...]:
        words = _WORD.findall(text) or [""]
        if len(words) > 1:
            # sil and pau are words in many languages, so they are pauses only among spaced phones.
            spaced = all(self._is_pause(word) or len(self._split(word)) <= 1 for word in words)
            pauses = {word for word in words if self._is_pause(word) and (spaced or not word.isalpha())}
            return tuple(piece for word in words for piece in (_SILENT if word in pauses else self._split(word)))
        if self._is_pause(words[0]):
            return _SILENT
        pieces = self._split(words[0])
        # Reading the known part of an unknown label would be a guess.
        if timed and (not all(p.known for p in pieces) or (self.alphabet.one_phone_a_label and len(pieces) > 1)):
            return (Symbol(words[0], False),)
        return pieces

    def _is_pause(self, word: str) -> bool:
        return bool(_PAUSE.fullmatch(word)) and not self.alphabet.defines(word)

    def _split(self, word: str) -> tuple[Symbol, ...]:
        if word not in self._words:
            self._words[word] = tuple(piece for part in word.split() for piece in self.alphabet.split(part))
        return self._words[word]
