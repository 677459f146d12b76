"""Timed phone labels, the tiers that hold them, and their CTM files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tonelid.data.kaldi_tables import format_seconds, parse_seconds
from tonelid.errors import TonelidError
from tonelid.files import numbered_lines, write_lines

SILENCE = "sil"
CTM_NAME = "phones.ctm"
_SHORTEST_GAP = 0.1


class Label(NamedTuple):
    start: float
    end: float
    symbol: str


def read_ctm(path: Path) -> dict[str, list[Label]]:
    """Each recording's labels in time order, with times counted from the recording's start."""
    labels = defaultdict(list)
    channels: dict[str, str] = {}
    for number, line in numbered_lines(path):
        if line.startswith(";;"):
            continue
        fields = line.split()
        try:
            if len(fields) not in (5, 6):
                raise ValueError("expected <recording> <channel> <start> <duration> <label> [<confidence>]")
            recording, channel, start, duration, symbol = fields[:5]
            if channels.setdefault(recording, channel) != channel:
                raise ValueError(f"{recording} has labels on two channels; give each channel its own recording id")
            begin = parse_seconds(start)
            labels[recording].append(Label(begin, round(begin + parse_seconds(duration), 7), symbol))
        except ValueError as error:
            raise TonelidError(f"{path}:{number}: {error}") from None
    return {recording: sorted(labels[recording], key=lambda label: label[:2]) for recording in sorted(labels)}


def write_ctm(path: Path, labels: Mapping[str, Iterable[Label]]) -> None:
    rows = ((name, start, end - start, symbol) for name in sorted(labels) for start, end, symbol in labels[name])
    lines = (f"{name} 1 {format_seconds(start)} {format_seconds(span)} {symbol}" for name, start, span, symbol in rows)
    write_lines(path, lines)


def squeeze_pauses(labels: Iterable[Label], longest: float) -> list[Label]:
    """The labels laid end to end from 0, in whole milliseconds, with each pause as one label of limited length.

    A gap between labels is a pause too, if it is long enough to be heard.
    """
    squeezed: list[Label] = []
    now, pause, last_end = 0, 0.0, None
    for start, end, symbol in [*labels, Label(0.0, 0.0, "")]:
        if last_end is not None and start - last_end >= _SHORTEST_GAP:
            pause += start - last_end
        last_end = end
        if symbol == SILENCE:
            pause += end - start
            continue
        before = [(SILENCE, min(pause, longest))] if pause else []
        for name, seconds in [*before, (symbol, end - start)]:
            if name:
                length = max(round(seconds * 1000), 1)
                squeezed.append(Label(now / 1000, (now + length) / 1000, name))
                now += length
        pause = 0.0
    return squeezed


class Tier(NamedTuple):
    """One recording or tier, as its file spells it. A label's symbol is any text, and an empty one is a pause."""

    name: str
    speaker: str | None
    labels: list[Label]
    locate: Callable[[Label], str]  # where in the file a label's text is, for messages
    timed: bool = True
