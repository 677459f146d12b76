"""Sets of broad phone classes, read from tables of rules such as conf/classes/house5.tsv."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from tonelid.data.annotations.labels import SILENCE
from tonelid.data.spreadsheet import read_typed_sheet
from tonelid.errors import TonelidError
from tonelid.phonetics import ipa

_ANYTHING = "*"
_COLUMNS = {"class": "class classes", "conditions": "conditions condition"}
_CLASS_NAME = re.compile(r"[\w+.-]+")  # it becomes a word of ARPA files


class Rule(NamedTuple):
    name: str
    conditions: dict[str, frozenset[str]]

    def matches(self, segment: ipa.Sound) -> bool:
        return all(getattr(segment, feature) in values for feature, values in self.conditions.items())


class ClassSet:
    """The first rule that matches names a segment's class. Silence is always the class SILENCE."""

    def __init__(self, path: Path, rules: Sequence[Rule]) -> None:
        self.name = path.stem
        self.classes = tuple(dict.fromkeys([*(rule.name for rule in rules), SILENCE]))
        self.rules = rules
        self._path = path
        self._rules = (Rule(SILENCE, {"manner": frozenset({"silence"})}), *rules)
        self._known: dict[str, list[str]] = {}

    def classify(self, symbol: str) -> list[str]:
        """One class for each of an IPA symbol's segments. Raises ipa.UnknownSymbol if it is not IPA."""
        if symbol not in self._known:
            self._known[symbol] = [self._class_of(segment, symbol) for segment in ipa.segments(symbol)]
        return self._known[symbol].copy()

    def _class_of(self, segment: ipa.Sound, symbol: str) -> str:
        for rule in self._rules:
            if rule.matches(segment):
                return rule.name
        raise TonelidError(
            f"{self._path}: no rule matches '{symbol}' (manner={segment.manner} voicing={segment.voicing}); "
            f"add one, or end the table with a class whose condition is {_ANYTHING}"
        )


def read_class_set(path: Path) -> ClassSet:
    """Each line is a class and its conditions: `feature=value|value ...`, all of which must hold, or `*`."""
    sheet = read_typed_sheet(path, list(_COLUMNS.values()))
    places = sheet.places(_COLUMNS).values()
    rules: list[Rule] = []
    for number, cells in sheet.rows.items():
        # Conditions may run on into cells that have no heading.
        named = max(places, default=-1) + 1
        unnamed = [cell for cell, name in zip_longest(cells[named:], sheet.header[named:], fillvalue="") if not name]
        fields = " ".join([*(cells[place] for place in places), *unnamed]).replace('"', "").partition("#")[0].split()
        rule = _rule(fields, f"{path}:{number}")
        if earlier := next((earlier for earlier in rules if earlier != rule and _covers(earlier, rule)), None):
            raise TonelidError(
                f"{path}:{number}: this rule can never apply, as an earlier one for {earlier.name} "
                "takes all its phones; move it up"
            )
        rules.append(rule)
    if not rules:
        raise TonelidError(f"{path}: no rules; write a class and its conditions on each line, as in: V manner=vowel")
    return ClassSet(path, rules)


def _covers(general: Rule, specific: Rule) -> bool:
    return all(
        values.issuperset(specific.conditions.get(feature, ipa.FEATURES[feature]))
        for feature, values in general.conditions.items()
    )


def _rule(fields: list[str], where: str) -> Rule:
    name, *terms = fields or [""]
    if not terms or not _CLASS_NAME.fullmatch(name):
        raise TonelidError(f"{where}: expected a one-word class, a tab, then conditions such as manner=vowel")
    conditions: dict[str, frozenset[str]] = {}
    for term in [] if terms == [_ANYTHING] else terms:
        feature, equals, text = term.lower().partition("=")
        if not equals:
            raise TonelidError(f"{where}: expected feature=value but found '{term}'; a class name is one word")
        if feature not in ipa.FEATURES:
            raise TonelidError(f"{where}: unknown feature '{feature}'; choose from {', '.join(ipa.FEATURES)}")
        if feature in conditions:
            raise TonelidError(f"{where}: {feature} is given twice; list its values once, as {feature}=this|that")
        conditions[feature] = frozenset(text.split("|"))
        if unknown := sorted(conditions[feature].difference(ipa.FEATURES[feature])):
            choices = "|".join(ipa.FEATURES[feature])
            raise TonelidError(f"{where}: unknown {feature} '{unknown[0]}'; choose from {choices}")
    return Rule(name, conditions)
