"""New data directories from old ones: shards, subsets, unions, and limited amounts of each language."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Protocol, TypeVar

from tonelid.data.annotations.labels import CTM_NAME
from tonelid.data.datadir import TABLE_NAMES, Utterance, read_data_dir, write_data_dir
from tonelid.data.kaldi_tables import split_key
from tonelid.data.trials import whole
from tonelid.errors import TonelidError, note
from tonelid.files import numbered_lines, write_lines
from tonelid.ledger import ANY, LEDGER_NAME, Ledger, rewriting

MAX_SHARDS = 10000


class _Spoken(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def speaker(self) -> str: ...


T = TypeVar("T")
Spoken = TypeVar("Spoken", bound=_Spoken)

# Files that are carried along line by line, and the field of an utterance that keys each.
EXTRA_TABLES = {
    CTM_NAME: "recording",
    "reco2dur": "recording",
    "reco2file_and_channel": "recording",
    "feats.scp": "id",
    "vad.scp": "id",
    "utt2num_frames": "id",
    "cmvn.scp": "speaker",
    "spk2gender": "speaker",
}

_Extras = dict[str, dict[str, list[str]]]  # file name, key, lines
_LONGEST_WHOLE_MS = 60_000  # longer audio may be cut short, so that a few long calls do not fill the quota
_STEP_MS = 15_000


def write_selection(sources: Sequence[Path], destination: Path, utterances: Sequence[Utterance]) -> None:
    """Write utterances that came from `sources`, with their timed labels and other extra tables."""
    extras = _read_extras(sources)
    tables = [destination / name for name in (*TABLE_NAMES, *EXTRA_TABLES)]
    in_place = list(sources) == [destination]  # as in fixing, which keeps a backup
    with nullcontext() if in_place else rewriting(Ledger(destination, destination / LEDGER_NAME), tables):
        _write(destination, utterances, extras)


def split_data(path: Path, count: int, per_utterance: bool = False) -> list[Path]:
    """Write up to `count` shards of consecutive utterances, keeping speakers whole if there are enough of them."""
    if not 1 <= count <= MAX_SHARDS:
        raise TonelidError(f"the number of jobs must be from 1 to {MAX_SHARDS}, not {count}")
    utterances = read_data_dir(path)
    groups = group_by(utterances, "speaker")
    if per_utterance or len(groups) < count:
        groups = [[utterance] for utterance in utterances]
    shards = _share_out(groups, min(count, len(groups)))

    folder = path / f"split{count}{'utt' if per_utterance else ''}"
    extras = _read_extras([path])
    paths = [folder / str(job) for job in range(1, len(shards) + 1)]
    ledger = Ledger(folder, path / f"{LEDGER_NAME}.{folder.name}")
    tables = (table for name in (*TABLE_NAMES, *EXTRA_TABLES) for table in folder.glob(f"[0-9]*/{name}"))
    ledger.adopt(lambda: dict.fromkeys(tables, ANY))  # Kaldi's own shards are as easily made again
    with rewriting(ledger, [folder]):
        ledger.clear([folder])
        for shard_path, shard in zip(paths, shards, strict=True):
            _write(shard_path, shard, extras)
    return paths


def combine_data(sources: Sequence[Path], destination: Path) -> list[Utterance]:
    """Write the union. An id may occur twice only if it means the same both times."""
    merged: dict[str, tuple[Utterance, Path]] = {}
    for source in sources:
        for utterance in read_data_dir(source):
            earlier, origin = merged.setdefault(utterance.id, (utterance, source))
            if earlier is not utterance and earlier != utterance:
                raise TonelidError(f"{utterance.id} differs between {origin} and {source}")
    utterances = [utterance for utterance, _ in merged.values()]
    write_selection(sources, destination, utterances)
    return utterances


def group_by(utterances: Sequence[Utterance], field: str) -> list[list[Utterance]]:
    groups = defaultdict(list)
    for utterance in utterances:
        groups[getattr(utterance, field)].append(utterance)
    return list(groups.values())


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` of them, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def listed(utterances: Sequence[Utterance], field: str, list_path: Path) -> list[Utterance]:
    """The utterances whose `field` is the first word of a line in the list."""
    wanted = {split_key(line)[0]: number for number, line in numbered_lines(list_path)}
    key = attrgetter(field)
    present = set(map(key, utterances))
    for name, number in wanted.items():
        if name not in present:
            note(f"{list_path}:{number}: {name} is not in the data directory")
    return [utterance for utterance in utterances if key(utterance) in wanted]


def _share_out(groups: list[list[Utterance]], count: int) -> list[list[Utterance]]:
    """Join consecutive groups into exactly `count` shards of similar size."""
    total = sum(map(len, groups))
    shards: list[list[Utterance]] = []
    done = 0
    for index, group in enumerate(groups):
        is_full = done * count >= len(shards) * total
        if is_full or len(groups) - index == count - len(shards):
            shards.append([])
        shards[-1] += group
        done += len(group)
    return shards


def _read_extras(sources: Sequence[Path]) -> _Extras:
    extras: _Extras = {}
    for name in EXTRA_TABLES:
        files = [source / name for source in sources if (source / name).exists()]
        if files and len(files) < len(sources) and name != CTM_NAME:  # only labels may cover part of a directory
            note(f"leaving out {name}, which only some of the directories have")
            continue
        for file in files:
            rows = defaultdict(list)
            for _, line in numbered_lines(file):
                rows[split_key(line)[0]].append(line)
            extras[name] = rows | extras.get(name, {})
    return extras


def _write(path: Path, utterances: Sequence[Utterance], extras: _Extras) -> None:
    write_data_dir(path, utterances)
    for name, field in EXTRA_TABLES.items():
        rows = extras.get(name)
        if rows and (keys := sorted(rows.keys() & set(map(attrgetter(field), utterances)))):
            write_lines(path / name, (line for key in keys for line in rows[key]))
        else:
            (path / name).unlink(missing_ok=True)


def shuffled(clips: Iterable[Spoken]) -> list[Spoken]:
    """In an order that depends on their ids alone."""
    return sorted(clips, key=lambda clip: _lot(clip.id))


def _lot(name: str) -> tuple[int, str]:
    return zlib.crc32(name.encode()), name


def in_turns(clips: Iterable[Spoken]) -> list[Spoken]:
    """A clip from each speaker, then another from each, and so on: as `capped` takes clips of equal length."""
    given: dict[str, int] = {}
    turns = defaultdict(list)
    for clip in shuffled(clips):
        turn = given[clip.speaker] = given.get(clip.speaker, 0) + 1
        turns[turn].append(clip)
    return [clip for turn in turns.values() for clip in turn]


def capped(utterances: Sequence[Utterance], hours: float) -> list[Utterance]:
    """At most `hours` of each language. Whichever speaker has given least so far gives next."""
    taken: Counter[str] = Counter()
    for language in group_by(utterances, "language"):
        left = round(hours * 3_600_000)
        for *_, name, size in sorted(offer for own in group_by(language, "speaker") for offer in _offers(own)):
            if size <= left:
                taken[name] += size
                left -= size
    return [_first(utterance, taken[utterance.id]) for utterance in utterances if taken[utterance.id]]


def _offers(utterances: Sequence[Utterance]) -> Iterator[tuple[int, int, str, int]]:
    """A speaker's speech in steps: the milliseconds before the step, a tie-breaker, the utterance, the step's size."""
    given = 0
    for utterance in shuffled(utterances):
        length = whole(utterance).end
        steps = length // _STEP_MS if utterance.source and length > _LONGEST_WHOLE_MS else 1
        for step in range(steps):
            size = (length + step) // steps
            yield given, *_lot(utterance.id), size
            given += size


def _first(utterance: Utterance, milliseconds: int) -> Utterance:
    if milliseconds == whole(utterance).end:
        return utterance
    seconds = milliseconds / 1000
    return replace(utterance, end=utterance.start + seconds, duration=seconds, text=None)
