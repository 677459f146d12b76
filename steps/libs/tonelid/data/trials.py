"""Nested trials of fixed lengths, tiled over one language's utterances."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tonelid.data.datadir import Utterance
from tonelid.data.kaldi_tables import look_up, split_key
from tonelid.errors import TonelidError
from tonelid.files import numbered_lines, read_text, write_lines

PIECES_NAME = "pieces"
_SOURCE_NAME = "cut_from"


class Piece(NamedTuple):
    """Part of an utterance, in whole milliseconds from its start so that lengths add up exactly."""

    utterance: str
    start: int
    end: int


Trial = list[Piece]


def whole(utterance: Utterance) -> Piece:
    assert utterance.duration is not None
    return Piece(utterance.id, 0, round(utterance.duration * 1000))


def tile(utterances: Iterable[Utterance], lengths: Sequence[int]) -> dict[int, list[Trial]]:
    """Trials of each length in seconds. Shorter ones tile the longer ones, and then the speech left over.

    Each speaker first gives all the longest trials that they can alone; only the remainders are joined.
    """
    lengths = sorted(lengths, reverse=True)
    by_speaker: dict[str, Trial] = defaultdict(list)
    for utterance in utterances:
        by_speaker[utterance.speaker].append(whole(utterance))
    longest: list[Trial] = []
    remainders = []
    for speech in by_speaker.values():
        trials, remainder = _cut(speech, lengths[0])
        longest += trials
        remainders.append(remainder)
    remainders.sort(key=lambda pieces: sum(piece.start - piece.end for piece in pieces))
    joined, left_over = _cut([piece for remainder in remainders for piece in remainder], lengths[0])
    tiled = {lengths[0]: longest + joined}
    for longer, length in pairwise(lengths):
        extra, left_over = _cut(left_over, length)
        tiled[length] = [trial for parent in tiled[longer] for trial in _cut(parent, length)[0]] + extra
    return tiled


def _cut(pieces: Iterable[Piece], seconds: int) -> tuple[list[Trial], Trial]:
    """Whole trials, and the rest."""
    trials: list[Trial] = []
    current: Trial = []
    missing = seconds * 1000
    for utterance, start, end in pieces:
        while start < end:
            taken = min(missing, end - start)
            current.append(Piece(utterance, start, start + taken))
            start, missing = start + taken, missing - taken
            if not missing:
                trials.append(current)
                current, missing = [], seconds * 1000
    return trials, current


def write_pieces(directory: Path, trials: dict[str, Trial], split: str) -> None:
    def line(name: str) -> str:
        return " ".join([name, *(f"{utt} {start / 1000:.3f} {end / 1000:.3f}" for utt, start, end in trials[name])])

    write_lines(directory / PIECES_NAME, map(line, sorted(trials)))
    write_lines(directory / _SOURCE_NAME, [split])


def cut_from(directory: Path) -> str:
    """The data directory, beside this one, whose utterances its trials were cut from. Empty if it has no trials."""
    if (directory / _SOURCE_NAME).exists():
        return read_text(directory / _SOURCE_NAME).strip()
    return directory.name.partition("_")[0] if (directory / PIECES_NAME).exists() else ""  # format 1 has only the name


def read_pieces(directory: Path) -> dict[str, Trial]:
    rows = (split_key(line) for _, line in numbered_lines(directory / PIECES_NAME))
    return {name: _parse_pieces(text) for name, text in rows}


def pieces_of(directory: Path, trial: str) -> Trial:
    try:
        return _parse_pieces(look_up(directory / PIECES_NAME, trial))
    except (ValueError, OverflowError):
        raise TonelidError(
            f"{directory / PIECES_NAME}: {trial}: expected <utterance> <start> <end>, repeated"
        ) from None


def _parse_pieces(text: str) -> Trial:
    fields = text.split()
    triples = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return [Piece(utt, round(float(start) * 1000), round(float(end) * 1000)) for utt, start, end in triples]
