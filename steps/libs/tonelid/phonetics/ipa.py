"""The articulatory features of any IPA symbol.

A symbol is one label of a transcript, so letters that can be one phone are read as one, with or without a tie bar:
affricates (ts), prenasalised stops (mb), double articulations (kp), doubled consonants and clicks with their
accompaniments. Each vowel letter is a segment. A closure is `cl`, or a plosive marked as unreleased (t̚).
"""

import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args, get_type_hints

from tonelid.data.annotations.labels import SILENCE
from tonelid.errors import TonelidError
from tonelid.phonetics import ipa_chart as chart

CLOSURE = "cl"


class UnknownSymbol(TonelidError):
    """Not IPA. Callers that know where the symbol came from should say so."""

    def __init__(self, symbol: str, reason: str = "") -> None:
        super().__init__(symbol, reason)
        self.symbol = symbol
        self.reason = reason

    def __str__(self) -> str:
        return f"'{self.symbol}' is not an IPA phone" + (f": {self.reason}" if self.reason else "")


@dataclass(frozen=True)
class Sound:
    """A feature that does not apply, such as a vowel's place, is "none"."""

    manner: Literal["vowel", "approximant", "tap", "trill", "nasal", "fricative", "plosive", "closure", "silence"]
    voicing: Literal["none", "voiced", "voiceless"] = "none"
    place: Literal[
        "none", "bilabial", "labiodental", "dental", "alveolar", "postalveolar", "retroflex", "alveolopalatal",
        "palatal", "velar", "labiovelar", "uvular", "pharyngeal", "glottal",
    ] = "none"  # fmt: skip
    height: Literal["none", "close", "near-close", "close-mid", "mid", "open-mid", "near-open", "open"] = "none"
    backness: Literal["none", "front", "central", "back"] = "none"
    rounding: Literal["none", "unrounded", "rounded"] = "none"
    length: Literal["short", "long"] = "short"
    nasality: Literal["oral", "nasal", "prenasalised"] = "oral"
    laterality: Literal["central", "lateral"] = "central"
    airstream: Literal["pulmonic", "ejective", "implosive", "click"] = "pulmonic"
    release: Literal["plain", "affricate"] = "plain"
    aspiration: Literal["unaspirated", "aspirated"] = "unaspirated"
    phonation: Literal["modal", "breathy", "creaky"] = "modal"
    secondary: Literal["none", "labialised", "palatalised", "velarised", "pharyngealised"] = "none"
    syllabicity: Literal["nonsyllabic", "syllabic"] = "nonsyllabic"


# Each feature's name and its possible values.
FEATURES: dict[str, tuple[str, ...]] = {name: get_args(kind) for name, kind in get_type_hints(Sound).items()}

_PLAIN = Sound("silence")
_VOWEL = Sound("vowel", "voiced", syllabicity="syllabic")
_LETTERS = chart.CONSONANTS | chart.VOWELS
_RESPELL = str.maketrans(chart.RESPELLINGS | dict.fromkeys(chart.PROSODY, ""))


def segments(symbol: str) -> list[Sound]:
    """The symbol's segments in order. Stress or tone marks on their own have none."""
    text = symbol.strip()
    if text == SILENCE:
        return [Sound("silence")]
    if text == CLOSURE:
        return [Sound("closure", "voiceless")]
    if not text:
        raise UnknownSymbol(symbol, "it is empty")
    found: list[Sound] = []
    tied = False
    for prefixes, letter, marks in _split(symbol):
        segment = _segment(symbol, prefixes, letter, marks)
        if found and (joined := _join(found[-1], segment, tied)):
            found[-1] = joined
        else:
            found.append(segment)
        tied = any(tie in marks for tie in chart.TIES)
    return found


def _split(symbol: str) -> list[tuple[str, str, str]]:
    """Each letter, with the marks before and after it."""
    text = unicodedata.normalize("NFD", symbol.strip()).replace("c\u0327", "ç").translate(_RESPELL)
    starts = [index for index, character in enumerate(text) if character in _LETTERS]
    if text and not starts:
        raise _misplaced(symbol, text[0])
    return [
        (text[:start] if start == starts[0] else "", text[start], text[start + 1 : end])
        for start, end in zip(starts, [*starts[1:], len(text)], strict=False)
    ]


def _misplaced(symbol: str, character: str) -> UnknownSymbol:
    return UnknownSymbol(symbol, f"unexpected U+{ord(character):04X} {unicodedata.name(character, '')}".strip())


def _with(segment: Sound, features: chart.Articulation) -> Sound:
    merged: dict[str, Any] = vars(segment) | features
    return Sound(**merged)


def _segment(symbol: str, prefixes: str, letter: str, marks: str) -> Sound:
    segment = _with(_VOWEL if letter in chart.VOWELS else _PLAIN, _LETTERS[letter])
    for mark in prefixes:
        if mark not in chart.PREFIXES:
            raise _misplaced(symbol, mark)
        segment = _with(segment, chart.PREFIXES[mark])
    for mark in sorted(marks, key=lambda mark: mark in chart.TONE_ACCENTS):  # tones last: they need syllabicity
        effect = _effect(mark, segment)
        if effect is None:
            raise _misplaced(symbol, mark)
        segment = _with(segment, effect)
    return segment


def _effect(mark: str, segment: Sound) -> chart.Articulation | None:
    """The features that a mark changes, or None if it cannot follow this segment."""
    if mark == chart.DENTAL:
        places = {"alveolar": "dental", "bilabial": "labiodental"}
        return {"place": places.get(segment.place, segment.place)}
    if mark == chart.RHOTIC:
        return {"place": "retroflex"} if segment.place == "alveolar" else {}
    if mark == chart.UNRELEASED:
        return {"manner": "closure"} if segment.manner == "plosive" else {}
    if mark in chart.RAISED:
        return {"manner": "fricative"} if segment.manner in ("approximant", "trill") else {}
    if mark in chart.LOWERED:
        return {"manner": "approximant"} if segment.manner == "fricative" else {}
    if mark in chart.TONE_ACCENTS:
        # On other consonants an accent is some orthography's letter, such as š or ć.
        return {} if segment.syllabicity == "syllabic" or segment.manner in ("vowel", "nasal") else None
    return {} if mark in chart.TIES else chart.MARKS.get(mark)


def _join(first: Sound, second: Sound, tied: bool) -> Sound | None:
    """The one segment that two neighbouring letters spell, if they do."""
    if "vowel" in (first.manner, second.manner):
        return None
    # Marks on either letter describe the whole.
    marked = {name: value for name, value in vars(second).items() if value != getattr(_PLAIN, name)}
    whole = _with(first, {name: value for name, value in marked.items() if name not in ("manner", "voicing", "place")})
    if first.airstream == "click":
        return replace(whole, airstream="click", laterality=first.laterality)
    if second.airstream == "click":
        return replace(whole, manner="plosive", place=second.place)
    if (first.manner, first.place) == (second.manner, second.place):
        return replace(whole, length="long")
    if first.manner == "nasal" and second.manner in ("plosive", "fricative") and first.syllabicity != "syllabic":
        return replace(second, nasality="prenasalised")
    if first.manner == "plosive" and second.manner == "fricative":
        if second.place == "glottal":
            return replace(whole, aspiration="aspirated")
        return replace(whole, release="affricate", place=second.place if first.place == "alveolar" else first.place)
    if first.manner == second.manner and (first.place, second.place) == ("velar", "bilabial"):
        return replace(whole, place="labiovelar")
    return whole if tied else None
