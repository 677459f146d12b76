"""The table of languages, and how labels and corpus locales find their rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import langcodes

from tonelid.data.language_registry import get_registered_name
from tonelid.data.spreadsheet import plain, read_typed_sheet
from tonelid.errors import TonelidError
from tonelid.recipe_files import packaged_recipe, recipe_root

_COLUMNS = ("code", "name", "tone", "rhythm")
_TONES = {"tonal": True, "non-tonal": False, "": None}
_RHYTHMS = ("stress", "syllable", "")
OTHER_NAMES = {
    "bangla": "ben", "castilian": "spa", "chinese": "cmn", "farsi": "fas", "flemish": "nld", "mandarin": "cmn",
    "norwegian": "nor", "slovene": "slv", "tagalog": "fil", "vietnam": "vie",
}  # fmt: skip


@dataclass(frozen=True)
class Language:
    code: str
    name: str
    tonal: bool | None
    rhythm: str | None


def read_language_table(name: str | Path) -> dict[str, Language]:
    """The rows of a table such as conf/languages.tsv, by code. A relative name starts from the recipe's root."""
    path = recipe_root() / name
    sheet = read_typed_sheet(path, _COLUMNS)
    if not sheet.header:
        raise TonelidError(f"{sheet.where}: expected a header with the columns {', '.join(_COLUMNS)}")
    places = sheet.places({column: column for column in _COLUMNS})
    table: dict[str, Language] = {}
    for number, cells in sheet.rows.items():
        try:
            if any(cells[len(sheet.header) :]) or cells[places["name"]].endswith(("tonal", " stress", " syllable")):
                raise ValueError(f"expected one cell for each of: {', '.join(sheet.header)}")
            language = _parse_language(*(cells[places[column]] for column in _COLUMNS))
            if table.setdefault(language.code, language) != language:
                raise ValueError(f"{language.code} already has a different row")
        except ValueError as error:
            raise TonelidError(f"{path}:{number}: {error}") from None
    return table


def _parse_language(code: str, name: str, tone: str, rhythm: str) -> Language:
    if len(code.split()) != 1 or not name + tone + rhythm:
        raise ValueError(f"expected a one-word code and a name, found {code!r}")
    if tone.lower() not in _TONES:
        raise ValueError(f"tone must be tonal, non-tonal or empty, not {tone!r}")
    if rhythm.lower() not in _RHYTHMS:
        raise ValueError(f"rhythm must be stress, syllable or empty, not {rhythm!r}")
    return Language(code, name or code, _TONES[tone.lower()], rhythm.lower() or None)


def is_language_label(text: str) -> bool:
    """Return whether `text` is more than empty, `unknown` or `no-speech`, however those are spelled."""
    return plain(text) not in ("", "unknown", "nospeech")


def iso_code(locale: str) -> str:
    """The ISO 639-3 code of a corpus's locale. Anything that is no locale comes back unchanged."""
    tag = parse_tag(locale)
    if tag is None:
        return locale
    if tag.language == "zh":  # a written language; the region tells which one is spoken
        return "yue" if tag.territory in ("HK", "MO") else "cmn"
    return tag.to_alpha3()


def describe(label: str, table: Mapping[str, Language]) -> Language:
    """The row for a code, locale or name, with any dialect after a dot; else a language of unknown tone."""
    parts = label.split(".")
    for code in (label, parts[0], iso_code(parts[0])):
        if code in table:
            return table[code]
    codes = _names_in(table)
    for part in parts:  # chinese.mandarin.taiwan is named by its second part
        if (code := codes.get(part.replace("_", " ").casefold(), "")) in table:
            return table[code]
    tag = parse_tag(label)
    name = get_registered_name(str(tag.language)) if tag else None
    return Language(label, name or label, tonal=None, rhythm=None)


def two_letter_code(label: str) -> str | None:
    """The ISO 639-1 code for a label that is a code or locale, if it has one."""
    tag = parse_tag(iso_code(label.partition(".")[0]))
    code = (tag and tag.prefer_macrolanguage().language) or ""
    code = {"fil": "tl", "nb": "no"}.get(code, code)  # as recognisers name them
    return code if len(code) == 2 else None


def language_names(labels: Iterable[str], table: Mapping[str, Language]) -> dict[str, dict[str, str | None]]:
    """What a packed model says of each label besides the label itself."""
    rows = {label: describe(label, table) for label in labels}
    return {label: {"name": row.name, "iso639_1": two_letter_code(row.code)} for label, row in rows.items()}


def named_language(folders: Sequence[str]) -> str | None:
    """The code of the language named by the innermost folder that names exactly one."""
    for folder in reversed(folders):
        words = set(re.findall("[a-z]+", folder.lower())) - {"chinese"}
        if len(codes := set(filter(None, map(_codes_by_name().get, words)))) == 1:
            return codes.pop()
    return None


@cache
def _codes_by_name() -> dict[str, str]:
    return _names_in(read_language_table(packaged_recipe() / "conf" / "languages.tsv"))


def _names_in(table: Mapping[str, Language]) -> dict[str, str]:
    return OTHER_NAMES | {language.name.casefold(): code for code, language in table.items()}


def lookalike_labels(labels: Iterable[str]) -> list[list[str]]:
    """Groups of labels that spell one language in different ways. Dialects and regions stay apart."""
    groups = defaultdict(list)
    for label in sorted(set(labels)):
        language, _, dialect = label.partition(".")
        tag = parse_tag(language)
        spelling = tag.prefer_macrolanguage().to_tag() if tag else language
        groups[spelling.casefold(), dialect.casefold()].append(label)
    return [group for group in groups.values() if len(group) > 1]


def parse_tag(label: str) -> langcodes.Language | None:
    """Return the BCP 47 tag that `label` spells, if it is a valid one with a language."""
    try:
        tag = langcodes.Language.get(label)
        tag.to_alpha3()
    except (ValueError, LookupError):
        return None
    return tag if tag.language and tag.is_valid() else None
