"""The one resolver from what a user calls a language to a label, for options, manifests, tiers and enrollment."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from itertools import takewhile

import langcodes

from tonelid.data.language_registry import find_subtag, get_macrolanguage, get_registered_name
from tonelid.data.languages import OTHER_NAMES, iso_code, parse_tag
from tonelid.errors import TonelidError

Names = Mapping[str, Mapping[str, str | None]]  # each label's name and two-letter code, as a model stores them

_MAX_WORDS_IN_NAME = 5
_MAX_LISTED_LABELS = 20
_MAX_VARIETY_DISTANCE = 15  # in CLDR's units; at 20 it also pairs unrelated languages of one country
_MIN_TYPO_SIMILARITY = 0.65
_CACHE_SIZE = 4096  # bounded, because a server resolves its clients' text


class LanguageResolver:
    """Resolves labels, English names, ISO 639 codes and locales to the labels of `names`."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._find_cached = lru_cache(_CACHE_SIZE)(self._find_matches)

    def find_matches(self, text: str, *, keep_dialects: bool = False) -> list[str]:
        """Return the labels that `text` can mean.

        A locale such as en-US falls back to its language. Unless `keep_dialects`, so does a dialect such as
        spa.caribbean, and either falls back to another variety of the language.
        """
        return [text] if text in self._names else list(self._find_cached(text.strip(), keep_dialects))

    def find_label(self, text: str, *, keep_dialects: bool = False) -> str | None:
        """Return the label that `text` means, or None unless there is exactly one."""
        matches = self.find_matches(text, keep_dialects=keep_dialects)
        return matches[0] if len(matches) == 1 else None

    def find_varieties(self, text: str) -> list[str]:
        """Return every label of the language that `text` names, whatever its region or dialect."""
        return list(self._match_language(_parse_identity(text)[0]))

    def resolve_label(self, text: str) -> str:
        """Return the label that `text` means, or raise TonelidError with the nearest one."""
        matches = self.find_matches(text)
        if len(matches) > 1:
            raise TonelidError(f"{text} could be {' or '.join(matches)}; give one of those")
        if not matches:
            raise TonelidError(self._describe_mismatch(text))
        return matches[0]

    def resolve_labels(self, texts: str | Iterable[str]) -> list[str]:
        """Return the distinct labels in `texts`. Commas or spaces separate languages, and a name may contain spaces."""
        labels: list[str] = []
        for text in [texts] if isinstance(texts, str) else texts:
            for part in [text] if text in self._names else text.split(","):
                labels += map(self.resolve_label, self._split_names(part.split()))
        return list(dict.fromkeys(labels))

    def find_related_label(self, text: str) -> str | None:
        """Return the label of a language that `text` is a variety of, as ara for ary, if there is one."""
        subtag = _find_language_subtag(text)
        if subtag is None:
            return None
        labels = {tag.language: label for label in self._names if (tag := parse_tag(label)) and tag.language}
        nearest, _ = langcodes.closest_match(subtag, list(labels), _MAX_VARIETY_DISTANCE)
        if nearest in labels and _is_named_after(subtag, nearest):
            return labels[nearest]
        macrolanguage = get_macrolanguage(subtag)
        return next((label for code, label in labels.items() if get_macrolanguage(code) == macrolanguage), None)

    def _find_matches(self, text: str, keep_dialects: bool) -> tuple[str, ...]:
        language, variety = _parse_identity(text)
        varieties = self._match_language(language) or self._match_through_registry(text)
        if same_variety := tuple(label for label in varieties if varieties[label] == variety):
            return same_variety
        if keep_dialects and "." in text:
            return ()
        generic = tuple(label for label in varieties if not varieties[label])
        return generic or (() if keep_dialects and variety else tuple(varieties))

    def _match_language(self, language: str) -> dict[str, str]:
        """Return the variety of each label that spells `language` or, failing that, has it as its name or code."""
        labels = [label for label in self._names if _parse_identity(label)[0] == language]
        if not labels:
            labels = [
                label
                for label, aliases in self._names.items()
                if any(_parse_identity(alias)[0] == language for alias in aliases.values() if alias)
            ]
        return {label: _parse_identity(label)[1] for label in labels}

    def _match_through_registry(self, text: str) -> dict[str, str]:
        """Match a name that the model does not store, or a code to a label that is a name."""
        subtag = _find_language_subtag(text)
        if subtag is None:
            return {}
        named = {label: "" for label in self._names if not parse_tag(label) and find_subtag(label) == subtag}
        return self._match_language(_parse_identity(subtag)[0]) or named

    def _split_names(self, words: list[str]) -> Iterator[str]:
        if len(words) < 2 or all(word in self._names or (word.islower() and len(word) < 4) for word in words):  # codes
            yield from words
            return
        while words:
            phrases = [" ".join(words[:count]) for count in range(min(len(words), _MAX_WORDS_IN_NAME), 0, -1)]
            name = next((phrase for phrase in phrases if self.find_matches(phrase) or find_subtag(phrase)), None)
            if name is None:  # a typo, which may be in any word of a name
                name = " ".join(takewhile(lambda word: not self.find_matches(word), words[:_MAX_WORDS_IN_NAME]))
            yield name
            words = words[len(name.split()) :]

    def _describe_mismatch(self, text: str) -> str:
        tag = parse_tag(text)
        name = get_registered_name(str(tag.language)) if tag else None
        message = f"{text}{f' ({name})' if name else ''} is not one of the model's languages"
        if related := self.find_related_label(text):
            return f"{message}; its closest one is {self._format_label(related)}"
        spellings = {str(names["name"]).casefold(): label for label, names in self._names.items()}
        spellings |= {label.casefold(): label for label in self._names}
        if similar := get_close_matches(text.casefold(), spellings, n=1, cutoff=_MIN_TYPO_SIMILARITY):
            return f"{message}; did you mean {self._format_label(spellings[similar[0]])}?"
        if len(self._names) <= _MAX_LISTED_LABELS:
            return f"{message}, which are {' '.join(self._names)}"
        return f"{message}, which `tonelid languages` lists"

    def _format_label(self, label: str) -> str:
        name = self._names[label]["name"]
        return label if name == label else f"{label} ({name})"


def make_label(text: str) -> str:
    """Return the label for a new language: the ISO 639-3 code of a code or a capitalized name, or else `text`."""
    is_name = text != text.lower() or " " in text.strip()
    subtag = find_subtag(text) if is_name and not parse_tag(text) else None
    return iso_code(subtag or text)


def _find_language_subtag(text: str) -> str | None:
    tag = parse_tag(text.partition(".")[0])
    return tag.language if tag else find_subtag(text)


def _is_named_after(subtag: str, other_subtag: str) -> bool:
    """Return whether one name contains the other, as Swiss German does German."""
    return str(get_registered_name(other_subtag)) in str(get_registered_name(subtag))


@lru_cache(_CACHE_SIZE)
def _parse_identity(text: str) -> tuple[str, str]:
    """Return the language, in one spelling whatever that of `text`, and the region or dialect."""
    language, _, dialect = text.casefold().partition(".")
    tag = parse_tag(OTHER_NAMES.get(language, language))
    if tag is None:
        return " ".join(language.replace("_", " ").split()), dialect
    code = iso_code(str(tag))
    code = "nor" if code == "nob" else langcodes.Language.get(code).prefer_macrolanguage().to_alpha3()
    return code, dialect or "-".join(filter(None, [tag.territory, *(tag.variants or ())]))
