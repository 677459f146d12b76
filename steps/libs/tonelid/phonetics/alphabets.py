"""Reading words in any alphabet as IPA phones, and a user's table of their own letters."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

from tonelid.data.spreadsheet import Sheet, plain, read_typed_sheet
from tonelid.errors import TonelidError
from tonelid.phonetics import alphabet_tables as tables
from tonelid.phonetics.ipa_text import COMBINING, Symbol, manners, split_ipa, tidy

TABLE = "table"
NO_SOUND = "-"
_LETTERS = "letter letters grapheme graphemes spelling orthography character characters"
_IPA = "ipa ipasymbol phone phones phoneme phonemes sound sounds pronunciation"


class Alphabet:
    """IPA, and the base of the others."""

    one_phone_a_label = False  # true where an unknown label could be mistaken for two known ones

    def split(self, word: str) -> list[Symbol]:
        return split_ipa(word)

    def defines(self, word: str) -> bool:
        """Whether the user gave this word a meaning, which outranks a pause mark's."""
        return False


class Letters(Alphabet):
    """A table of letters and diacritics, read by longest match."""

    one_phone_a_label = True

    def __init__(self, table: Mapping[str, str]) -> None:
        self.table = {unicodedata.normalize("NFD", letters): ipa for letters, ipa in table.items()}
        spellings = "|".join(map(re.escape, sorted(self.table, key=len, reverse=True)))
        # An accent that the table lacks makes its letter unknown: š is not s.
        listed = "".join(key for key in self.table if len(key) == 1 and unicodedata.combining(key))
        accent = f"(?![{listed} ])[{COMBINING}]"
        self._letter = re.compile(f"(?:{spellings})(?!{accent})|.[{COMBINING}]*")

    def split(self, word: str) -> list[Symbol]:
        pieces: list[Symbol] = []
        for written, ipa in self._units(word):
            phones = [tidy(phone) for phone in (ipa or "").split()]
            if ipa is None or any(manners(phone) is None for phone in phones):
                pieces.append(Symbol(unicodedata.normalize("NFC", written), False))
            else:
                pieces += [Symbol(phone, True) for phone in phones if manners(phone)]
        return pieces

    def _letters(self, word: str) -> Iterator[tuple[str, str | None]]:
        for letter in self._letter.findall(unicodedata.normalize("NFD", word)):
            yield letter, self.table.get(letter)

    def _units(self, word: str) -> Iterator[tuple[str, str | None]]:
        """Each letter with the diacritics that follow it, as written and in IPA."""
        unit: list[tuple[str, str | None]] = []
        for letter, ipa in [*self._letters(word), ("", None)]:
            if unit and not (unit[0][1] and ipa and is_diacritic(ipa)):
                written, sounds = zip(*unit, strict=True)
                yield "".join(written), None if None in sounds else "".join(sounds)
                unit = []
            unit.append((letter, ipa))


class Arpabet(Letters):
    def split(self, word: str) -> list[Symbol]:
        return super().split(word.upper())


class XSampa(Letters):
    """X-SAMPA respells IPA sign by sign, so its phones are cut as IPA's are."""

    one_phone_a_label = False
    _LATE_IMPLOSIVE = re.compile(r"((?:_[a-z]|:){1,3})_<")  # IPA has a letter for d_<, which d_j_< interrupts

    def split(self, word: str) -> list[Symbol]:
        pieces: list[Symbol] = []
        letters = self._letters(self._LATE_IMPLOSIVE.sub(r"_<\1", word))
        for unknown, run in groupby(letters, key=lambda letter: letter[1] is None):
            if unknown:
                pieces += [Symbol(unicodedata.normalize("NFC", written), False) for written, _ in run]
            else:
                pieces += split_ipa("".join(ipa or "" for _, ipa in run))
        return pieces


class Spelling(Letters):
    """A user's orthography, in which capitals and punctuation need no rows of their own."""

    one_phone_a_label = False

    def __init__(self, table: Mapping[str, str]) -> None:
        super().__init__({case(key): ipa for case in (str.upper, str.capitalize, str) for key, ipa in table.items()})

    def split(self, word: str) -> list[Symbol]:
        return [p for p in super().split(word) if p.known or not unicodedata.category(p.text[0]).startswith("P")]

    def defines(self, word: str) -> bool:
        return unicodedata.normalize("NFD", word) in self.table


ALPHABETS = {
    "ipa": Alphabet(),
    "x-sampa": XSampa(tables.X_SAMPA),
    "worldbet": Letters(tables.WORLDBET),
    "arpabet": Arpabet(tables.ARPABET),
}


def is_diacritic(ipa: str) -> bool:
    """Whether this IPA is no phone itself, but can follow one."""
    return not manners(ipa) and manners(f"a{ipa}") is not None


def read_spelling(path: Path) -> dict[str, str]:
    sheet = read_typed_sheet(path, [_IPA])
    columns = _columns(sheet)
    spelling: dict[str, str] = {}
    for number, cells in sheet.rows.items():
        letters, sound = ([*cells, ""][column] for column in columns)
        letters = unicodedata.normalize("NFC", letters)
        if not sound or len(letters.split()) != 1:
            raise TonelidError(f"{path}:{number}: expected letters, a tab and their IPA, or {NO_SOUND} for no sound")
        ipa = "" if sound == NO_SOUND else " ".join(sound.strip("/[]").split())
        if not is_diacritic(ipa) and any(manners(phone) is None for phone in ipa.split()):
            raise TonelidError(f"{path}:{number}: {sound!r}, given for {letters!r}, is not IPA")
        if spelling.setdefault(letters, ipa) != ipa:
            raise TonelidError(f"{path}:{number}: {letters!r} is already {spelling[letters]!r}")
    if not spelling:
        raise TonelidError(f"{path}: no letters; expected lines of letters, a tab and their IPA")
    return spelling


def _columns(sheet: Sheet) -> tuple[int, int]:
    """The places of the letters and the IPA. Letters under an unknown heading are the first column of text."""

    def is_text(place: int) -> bool:
        return not all(re.fullmatch(r"[\d.]*", cells[place]) for cells in sheet.rows.values())

    if not sheet.header:
        if not is_text(0) and any(any(cells[2:]) for cells in sheet.rows.values()):
            raise TonelidError(f"{sheet.where}: the first column looks like row numbers; add a header: no,letter,IPA")
        number, first_row = next(iter(sheet.rows.items()), (0, []))
        if re.search("[a-z]{5}", "".join(first_row[1:2])):  # any word passes for IPA
            raise TonelidError(f"{sheet.where}: line {number} looks like a title; put the header letter,IPA below it")
        return 0, 1
    header = sheet.header
    if not set(map(plain, header)).intersection(_LETTERS.split()):
        others = [place for place, name in enumerate(header) if plain(name) not in _IPA.split()]
        first = next(filter(is_text, others), others[0] if len(others) == 1 else None)
        if first is None or (first and sheet.delimiter == " "):  # perhaps a title, such as "IPA table"
            raise TonelidError(f"{sheet.where}: which column holds the letters? Call it letter")
        header = [*header[:first], "letter", *header[first + 1 :]]
    places = sheet._replace(header=header).places({"letter": _LETTERS, "ipa": _IPA})
    return places["letter"], places["ipa"]
