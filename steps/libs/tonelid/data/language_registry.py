"""The names and macrolanguages of all ISO 639 languages, from the IANA subtag registry that langcodes ships."""

import re
import unicodedata
from functools import cache
from typing import Any

from langcodes.registry_parser import parse_registry

_QUALIFIER = re.compile(r" \(.*\)$")  # as in "Malay (macrolanguage)"


def get_registered_name(subtag: str) -> str | None:
    """Return the English name of the language with the BCP 47 `subtag`."""
    entry = _load_entries().get(subtag)
    return _QUALIFIER.sub("", entry["Description"][0]) if entry else None


def get_macrolanguage(subtag: str) -> str:
    """Return the subtag of the macrolanguage that `subtag` belongs to, or else `subtag`."""
    return str(_load_entries().get(subtag, {}).get("Macrolanguage", subtag))


def find_subtag(name: str) -> str | None:
    """Return the subtag of the only language that has `name`, ignoring case and accents."""
    subtags = _index_names().get(_normalize_name(name), set())
    return next(iter(subtags)) if len(subtags) == 1 else None


@cache
def _load_entries() -> dict[str, dict[str, Any]]:
    """Parsing takes 0.1 s, so callers try the model's own names first."""
    entries = parse_registry()  # type: ignore[no-untyped-call]
    return {
        entry["Subtag"]: entry
        for entry in entries
        if entry["Type"] == "language" and "Deprecated" not in entry and entry.get("Scope") != "private-use"
    }


@cache
def _index_names() -> dict[str, set[str]]:
    index: dict[str, set[str]] = {}
    for subtag, entry in _load_entries().items():
        for description in entry["Description"]:
            if not description.endswith("(individual language)"):  # its macrolanguage has the same name
                index.setdefault(_normalize_name(_QUALIFIER.sub("", description)), set()).add(subtag)
    return index


def _normalize_name(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.replace("_", " ").casefold())
    return " ".join("".join(letter for letter in letters if not unicodedata.combining(letter)).split())
