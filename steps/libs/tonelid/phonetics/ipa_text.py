"""Cutting running IPA into phones."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from tonelid.data.annotations.labels import SILENCE
from tonelid.phonetics import ipa
from tonelid.phonetics import ipa_chart as chart

COMBINING = "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff"  # ranges for a regular expression

_BOUNDARIES = "ˈˌ.‿-,/[]"
_TONES = "".join(mark for mark in chart.PROSODY if mark not in _BOUNDARIES)
_RESPELL = str.maketrans(chart.RESPELLINGS)
_CONSONANTS, _PREFIXES = "".join(chart.CONSONANTS), "".join(chart.PREFIXES)
_PRENASALS = "".join(mark for mark, features in chart.PREFIXES.items() if "nasality" in features)
_MARKS = "".join(chart.MARKS) + chart.RHOTIC + chart.RAISED + chart.LOWERED + _TONES
# Without a tie bar, only the commonest affricates and the clicks' accompaniments are taken as one phone.
_CORE = f"t[sʃɕʂ]|d[zʒʑʐ]|ʈʂ|ɖʐ|[ʘǀǃǂǁ]q?χ?|[{_CONSONANTS}{''.join(chart.VOWELS)}]"
_MARK = f"(?![{chart.TIES}]|[{_PRENASALS}][{_CONSONANTS}])[{_MARKS}{COMBINING}]"
_LETTER = f"[{_PREFIXES}]{{0,2}}(?:{_CORE})(?:{_MARK})*"
_UNIT = re.compile(f"{_LETTER}(?:[{chart.TIES}]{_LETTER})*|.[{COMBINING}]*")
_MOST_LETTERS_A_PHONE = 4


class Symbol(NamedTuple):
    """A phone in IPA, or an unknown symbol as it was written."""

    text: str
    known: bool


@lru_cache(maxsize=1 << 16)
def manners(symbol: str) -> tuple[str, ...] | None:
    """The manner of each of the symbol's segments, or None if it is not IPA."""
    try:
        return tuple(segment.manner for segment in ipa.segments(symbol))
    except ipa.UnknownSymbol:
        return None


def tidy(text: str) -> str:
    """One spelling for each phone, whichever the transcriber's keyboard gave."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).translate(_RESPELL))


def split_ipa(word: str) -> list[Symbol]:
    """A word that is one phone or a diphthong stays whole. Stress, boundaries and lone tones are left out."""
    found = _UNIT.findall(unicodedata.normalize("NFD", word).translate(_RESPELL))
    units = [tidy(unit) for unit in found if unit not in _BOUNDARIES and manners(unit) != ()]
    if 1 < len(units) == len(found) <= _MOST_LETTERS_A_PHONE and (whole := tidy(word)) != SILENCE:
        kinds = manners(whole) or ()
        if all(map(manners, units)) and (len(kinds) == 1 or set(kinds) == {"vowel"}):
            units = [whole]
    return [Symbol(unit, manners(unit) is not None) for unit in units]
