"""Speaker-disjoint folds, balanced by duration within each language."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tonelid.data.datadir import Utterance

_Unit = tuple[str, ...]  # names utterances that must stay in one fold


def assign_folds(utterances: Iterable[Utterance], count: int) -> dict[str, int]:
    """Each utterance's fold, from 0. A language affects another only through the speakers they share."""
    utterances = list(utterances)
    groups = speaker_groups(utterances)
    by_language = defaultdict(list)
    for utterance in utterances:
        by_language[utterance.language or ""].append(utterance)

    languages_in = Counter(recording for recording, _ in {(u.recording, u.language) for u in utterances})
    unit_of: dict[str, _Unit] = {}
    shares: dict[_Unit, dict[str, float]] = defaultdict(dict)
    preferences = {}
    for language, members in sorted(by_language.items()):
        sizes: Counter[_Unit] = Counter()
        for utterance, unit in zip(members, _units(language, members, groups, languages_in), strict=True):
            unit_of[utterance.id] = unit
            sizes[unit] += _milliseconds(utterance)
        total = sizes.total()
        for unit, size in sizes.items():
            shares[unit][language] = size / total
        preferences[language] = _fold_order(language, len(sizes), count)

    # Largest first, each into the fold that has least of its languages so far.
    loads = {language: [0.0] * count for language in by_language}
    fold_of = {}
    for unit in sorted(shares, key=lambda unit: (-max(shares[unit].values()), _hash(" ".join(unit)), unit)):
        own = shares[unit]
        costs = [sum(share * loads[language][fold] for language, share in own.items()) for fold in range(count)]
        fold_of[unit] = min(preferences[min(own)], key=costs.__getitem__)
        for language, share in own.items():
            loads[language][fold_of[unit]] += share
    return {key: fold_of[unit_of[key]] for key in sorted(unit_of)}


def languages_sharing_speakers(utterances: Iterable[Utterance], folds: Mapping[str, int]) -> list[str]:
    """The languages in which some speaker is in more than one fold."""
    first_fold: dict[tuple[str, str], int] = {}
    shared = set()
    for u in utterances:
        if u.language and first_fold.setdefault((u.language, u.speaker), folds[u.id]) != folds[u.id]:
            shared.add(u.language)
    return sorted(shared)


def speaker_groups(utterances: Sequence[Utterance]) -> dict[str, str]:
    """For each speaker, the first of those whom calls join them to: the sides of a call share a line and a topic."""
    leaders = {u.speaker: u.speaker for u in utterances}

    def leader(speaker: str) -> str:
        while leaders[speaker] != speaker:
            leaders[speaker] = leaders[leaders[speaker]]
            speaker = leaders[speaker]
        return speaker

    callers: dict[str, str] = {}
    for u in utterances:
        if u.channel is not None:
            first, second = sorted((leader(u.speaker), leader(callers.setdefault(u.recording, u.speaker))))
            leaders[second] = first
    return {speaker: leader(speaker) for speaker in leaders}


def last_speakers(utterances: Sequence[Utterance], count: int) -> set[str]:
    """Each language's last `count` speakers by id, a call's sides counting as one."""
    groups = speaker_groups(utterances)
    by_language = defaultdict(set)
    for u in utterances:
        by_language[u.language].add(groups[u.speaker])
    last = {group for own in by_language.values() for group in sorted(own, reverse=True)[:count]}
    return {speaker for speaker, group in groups.items() if group in last}


def _units(
    language: str, members: Sequence[Utterance], groups: Mapping[str, str], languages_in: Mapping[str, int]
) -> list[_Unit]:
    if len({groups[u.speaker] for u in members}) > 1:
        return [(groups[u.speaker],) for u in members]
    if len({u.recording for u in members}) > 1:
        return [(language if languages_in[u.recording] == 1 else "", u.recording) for u in members]
    return [(language, u.id) for u in members]


def _fold_order(language: str, units: int, count: int) -> list[int]:
    """How ties fall: the first folds fill first, but no fold gets every language's largest speaker."""
    used = min(units, count)
    return [(_hash(language) + step) % used for step in range(used)] + list(range(used, count))


def _milliseconds(utterance: Utterance) -> int:
    """Whole numbers add up alike in any order. An utterance of unknown length counts as a second."""
    seconds = utterance.duration or (1.0 if utterance.end is None else utterance.end - utterance.start)
    return max(1, round(1000 * seconds))


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())
