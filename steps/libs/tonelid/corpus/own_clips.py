"""From a user's own clips to utterances, by `channels`, `turns` and the languages marked beside them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from math import inf
from pathlib import Path

from tonelid.audio.recording import count_channels
from tonelid.corpus.parts import remark
from tonelid.data.annotations.language_turns import LanguageTurns
from tonelid.data.annotations.tier_files import read_turns
from tonelid.data.datadir import Utterance
from tonelid.data.language_resolver import LanguageResolver
from tonelid.data.languages import language_names, read_language_table
from tonelid.errors import TonelidError
from tonelid.settings import Settings

SIDES = {"first": (0,), "second": (1,), "both": (0, 1)}


def channels_of(path: Path, choice: str) -> Iterable[int | None]:
    """The channels that the setting `channels` takes from a file. None is their mix, or a mono file."""
    return SIDES[choice] if choice in SIDES and count_channels(path) > 1 else (None,)


class Clips:
    def __init__(self, settings: Settings, labels: Iterable[str] = ()) -> None:
        """`labels` are the corpus's own, which an annotation file may spell in any way."""
        labels = [*labels, *settings.targets, *settings.non_targets, *settings.unseen]
        table = read_language_table(settings.language_table)
        self._get_resolver = cache(lambda label: LanguageResolver(language_names([label], table)))
        self._annotations = LanguageTurns(labels, table)
        self._languages = cache(self._annotations.beside)
        self._contradicted: set[Path] = set()
        self._marked: set[Path] = set()
        self._settings = settings
        self._channels = cache(lambda path: channels_of(path, settings.channels))
        self._turns = cache(lambda path: read_turns(path, settings.turns))
        self._count = self._anonymous = 0
        self._without_turns: list[Path] = []

    def names_languages(self, path: Path) -> bool:
        return self._languages(path) is not None

    def utterances(self, path: Path, clip: Utterance, has_speaker: bool) -> list[Utterance]:
        self._count += 1
        self._anonymous += not has_speaker
        if self._settings.turns and self._turns(path) is None:
            self._without_turns.append(path)
        parts = (part for side in self._sides(path, clip) for part in self._by_language(path, side))
        return [turn for part in parts for turn in self._turns_in(path, part)]

    def report(self, out_dir: Path) -> None:
        if self._marked:
            remark(
                out_dir, f"{len(self._marked)} recordings take their languages from the annotation files beside them"
            )
        if self._contradicted:
            remark(
                out_dir,
                f"in {len(self._contradicted)} recording(s), such as {min(self._contradicted)}, the annotation file "
                "contradicts the language of the directory or manifest; the annotation file is used",
            )
        if notice := self._annotations.describe_unedited():
            remark(out_dir, notice)
        if self._anonymous:
            share = f"{self._anonymous} of {self._count} clips"
            remark(out_dir, f"{share} name no speaker, so speakers may leak across the split")
        if bare := self._without_turns:
            if len(bare) == self._count:
                raise TonelidError(f"setting turns: no clip has a TextGrid or ELAN file beside it, such as {bare[0]}")
            remark(out_dir, f"{len(bare)} clips, such as {bare[0]}, have no TextGrid or ELAN file and are used whole")

    def _sides(self, path: Path, clip: Utterance) -> list[Utterance]:
        if clip.channel is not None:
            one_side = self._settings.channels in ("first", "second")
            return [] if one_side and clip.channel not in SIDES[self._settings.channels] else [clip]
        return [
            clip if channel is None else replace(clip, id=f"{clip.id}-ch{channel}", channel=channel, text=None)
            for channel in self._channels(path)
        ]

    def _by_language(self, path: Path, clip: Utterance) -> list[Utterance]:
        """The intervals keep the clip's speaker, and so its fold."""
        if (turns := self._languages(path)) is None:
            return [clip]
        self._marked.add(path)
        parts = [
            replace(part, language=turn.language, channel=clip.channel if turn.channel is None else turn.channel)
            for index, turn in enumerate(turns)
            if clip.channel is None or turn.channel in (None, clip.channel)
            if (part := _part(clip, index, turn.start, turn.end))
        ]
        if clip.language and not self._matches_label(clip.language, parts):
            self._contradicted.add(path)
        return parts

    def _matches_label(self, label: str, parts: list[Utterance]) -> bool:
        """Return whether all `parts` are in the language `label`, which the corpus may spell in another way."""
        return all(self._get_resolver(label).find_matches(str(part.language)) for part in parts)

    def _turns_in(self, path: Path, clip: Utterance) -> list[Utterance]:
        turns = self._turns(path) if self._settings.turns else None
        if turns is None:
            return [clip]
        return [part for index, turn in enumerate(turns) if (part := _part(clip, index, *turn))]


def _part(clip: Utterance, index: int, start: float, end: float) -> Utterance | None:
    start, end = max(start, clip.start), min(end, clip.end or inf)
    return replace(clip, id=f"{clip.id}-{index:05}", start=start, end=end, text=None) if start < end else None
