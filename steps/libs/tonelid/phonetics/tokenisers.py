"""Ways to turn a transcript's phones into tokens: by a class set, by one articulatory feature, or as they are."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from tonelid.arrays import Ints
from tonelid.data.annotations.labels import SILENCE
from tonelid.phonetics import ipa
from tonelid.phonetics.classes import ClassSet, Rule
from tonelid.settings import FULL

_OTHER = "other"  # a phone that training never saw
_MANNERS = {"closure": 1, "plosive": 2, "silence": 3}


class Tokeniser:
    def __init__(self, name: str, vocabulary: Sequence[str], class_set: ClassSet | None) -> None:
        self.name, self.vocabulary, self._class_set = name, tuple(vocabulary), class_set
        self._index = {token: number for number, token in enumerate(vocabulary)}
        self._codes = cache(self._encode)

    @classmethod
    def of_classes(cls, class_set: ClassSet) -> Self:
        return cls(class_set.name, class_set.classes, class_set)

    @classmethod
    def of_feature(cls, feature: str) -> Self:
        values = (value for value in ipa.FEATURES[feature] if value != "silence")
        return cls.of_classes(ClassSet(Path(feature), [Rule(value, {feature: frozenset([value])}) for value in values]))

    @classmethod
    def of_phones(cls, seen: Iterable[str]) -> Self:
        return cls(FULL, [*sorted({*seen, SILENCE}), _OTHER], None)

    def tokenise(self, symbols: Iterable[str]) -> Ints:
        """Pauses in a row are one token. So are a closure and its release, where they share a class."""
        tokens, manners = np.divmod(np.fromiter(chain.from_iterable(map(self._codes, symbols)), np.int32), 4)
        before, after = manners[:-1], manners[1:]
        released = (before == _MANNERS["closure"]) & (after == _MANNERS["plosive"])
        repeated = (tokens[:-1] == tokens[1:]) & (released | (after == _MANNERS["silence"]))
        return np.concatenate([tokens[:1], tokens[1:][~repeated]])

    def describe(self) -> dict[str, Any]:
        rules = self._class_set and [
            [name, {feature: sorted(values) for feature, values in conditions.items()}]
            for name, conditions in self._class_set.rules
        ]
        return {"name": self.name, "vocabulary": self.vocabulary, "rules": rules}

    @classmethod
    def from_description(cls, fields: Mapping[str, Any]) -> Self:
        rules = [
            Rule(name, {feature: frozenset(values) for feature, values in conditions.items()})
            for name, conditions in fields["rules"] or []
        ]
        class_set = ClassSet(Path(f"{fields['name']}.tsv"), rules) if rules else None
        return cls(fields["name"], fields["vocabulary"], class_set)

    def _encode(self, symbol: str) -> list[int]:
        """Four times each token's number, plus its manner where that matters."""
        if self._class_set is None:
            return [4 * self._index.get(symbol, self._index[_OTHER]) + (symbol == SILENCE) * _MANNERS["silence"]]
        pairs = zip(self._class_set.classify(symbol), ipa.segments(symbol), strict=True)
        return [4 * self._index[name] + _MANNERS.get(segment.manner, 0) for name, segment in pairs]
