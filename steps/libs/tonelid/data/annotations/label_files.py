"""Transcript files that are read line by line: CTM, HTK, OGI lola, TIMIT and plain text."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path, PurePosixPath

from tonelid.data.annotations.labels import Label, Tier, read_ctm
from tonelid.data.kaldi_tables import parse_seconds
from tonelid.errors import TonelidError
from tonelid.files import numbered_lines

HTK_UNIT = 1e-7
TIMIT_UNIT = 1 / 16000

_Lines = list[tuple[int, str]]
_NUMBER = re.compile(r"-?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
_CONTEXT = re.compile(r"^[^-]*[^-_]-(?=.)|(?<=[^_])\+.+")  # after _, these signs are X-SAMPA's diacritics


def read_ctm_tracks(path: Path) -> list[Tier]:
    @cache
    def first_lines() -> dict[str, int]:
        rows = [(number, line) for number, line in numbered_lines(path) if not line.startswith(";;")]
        return {line.split()[4]: number for number, line in reversed(rows)}

    return [
        Tier(recording, None, labels, lambda label: f"{path}:{first_lines()[label.symbol]}")
        for recording, labels in read_ctm(path).items()
    ]


def read_plain_text(path: Path) -> list[Tier]:
    rows = [(number, Label(0, 0, text)) for number, line in numbered_lines(path) for text in ("", line)]
    return [_track(path, rows[1:], timed=False)]


def read_timit(path: Path) -> list[Tier]:
    return [_track(path, _intervals(path, numbered_lines(path), TIMIT_UNIT))]


def read_lola(path: Path) -> list[Tier]:
    lines = numbered_lines(path)
    unit = 0.0
    for number, line in lines:
        key, _, value = line.partition(":")
        if key.strip().lower() == "millisecondsperframe":
            unit = _time(path, number, value.strip(), 0.001)
        elif line.upper().split() == ["END", "OF", "HEADER"] and unit:
            return [_track(path, _intervals(path, lines, unit))]
    raise TonelidError(f"{path}:1: expected the lines 'MillisecondsPerFrame: <number>' and 'END OF HEADER'")


def read_lab(path: Path) -> list[Tier]:
    lines = list(numbered_lines(path))
    texts = [line for _, line in lines]
    if texts[:1] == ["#!MLF!#"]:
        return read_mlf(path)
    if "#" in texts[:-1] and "." in texts[-1].split()[0][1:]:
        return [_xlabel_track(path, lines[texts.index("#") + 1 :])]
    return [_htk_track(path, lines)]


def read_mlf(path: Path) -> list[Tier]:
    tracks: dict[str, Tier] = {}
    lines = numbered_lines(path)
    for number, line in lines:
        if line == "#!MLF!#":
            continue
        if not re.fullmatch(r'"[^"]+"', line):
            raise TonelidError(f'{path}:{number}: expected a quoted name such as "*/a.lab", with its labels below')
        name = line[1:-1].removeprefix("*/").removesuffix(PurePosixPath(line[1:-1]).suffix)
        if name in tracks:
            raise TonelidError(f"{path}:{number}: {name} has a second entry")
        entry: _Lines = []
        for row in lines:
            if row[1] == ".":
                break
            entry.append(row)
        else:
            raise TonelidError(f"{path}:{number}: this entry does not end with a line holding only a full stop")
        tracks[name] = _htk_track(path, entry)._replace(name=name)
    return list(tracks.values())


def _xlabel_track(path: Path, lines: _Lines) -> Tier:
    """Festival's .lab files, whose lines are <end in seconds> <colour> <label>."""
    shifted, start = [], "0"
    for number, line in lines:
        end, *rest = line.split()
        shifted.append((number, " ".join([start, end, *rest[1:2]])))
        start = end
    return _track(path, _intervals(path, shifted, 1))


def _htk_track(path: Path, lines: _Lines) -> Tier:
    rows: list[tuple[int, list[str], str]] = []
    for number, line in lines:
        if line == "///":  # alternative transcriptions follow
            break
        fields = line.split()
        count = 0
        while count < min(2, len(fields) - 1) and _NUMBER.fullmatch(fields[count]):
            count += 1
        if rows and count != len(rows[0][1]):
            first, times, _ = rows[0]
            raise TonelidError(f"{path}:{number}: expected {len(times)} times and a label, as on line {first}")
        # After the name come its score and higher-level labels; without times or a score, the line is running text.
        is_text = count == 0 and len(fields) > 1 and not _NUMBER.fullmatch(fields[1])
        rows.append((number, fields[:count], line if is_text else _CONTEXT.sub("", fields[count])))
    if not rows or not rows[0][1]:
        return _track(path, [(number, Label(0, 0, text)) for number, _, text in rows], timed=False)

    number, times, _ = rows[-1]
    last = _time(path, number, times[-1], HTK_UNIT)
    # WaveSurfer writes the same columns in seconds.
    unit = 1 if last < 0.01 and any("." in time for row in rows for time in row[1]) else HTK_UNIT
    if unit == HTK_UNIT and 0 < last < 0.001 * len(rows):
        raise TonelidError(f"{path}:{number}: the last time, {times[-1]}, is too small for HTK's units of 100 ns")
    if len(times) == 1:  # each label ends where the next starts, and the last is of average length
        ends = [row[1][0] for row in rows[1:]] + [str(float(times[0]) * len(rows) / max(len(rows) - 1, 1))]
        rows = [(number, [*times, end], text) for (number, times, text), end in zip(rows, ends, strict=True)]
    return _track(path, _intervals(path, [(number, " ".join([*times, text])) for number, times, text in rows], unit))


def _intervals(path: Path, lines: Iterable[tuple[int, str]], unit: float) -> list[tuple[int, Label]]:
    """Lines of <start> <end> <label>, in time order."""
    rows = []
    for number, line in lines:
        fields = line.split(maxsplit=2)
        if len(fields) != 3:
            raise TonelidError(f"{path}:{number}: expected two numbers and a label")
        start, end = (_time(path, number, field, unit) for field in fields[:2])
        if end < start:
            raise TonelidError(f"{path}:{number}: the end, {fields[1]}, is before the start, {fields[0]}")
        rows.append((number, Label(start, end, fields[2])))
    return sorted(rows, key=lambda row: row[1][:2])


def _time(path: Path, number: int, text: str, unit: float) -> float:
    try:
        return round(parse_seconds(text, unit), 7)
    except ValueError:
        raise TonelidError(f"{path}:{number}: expected a time, found {text!r}") from None


def _track(path: Path, rows: list[tuple[int, Label]], timed: bool = True) -> Tier:
    first_lines = {label.symbol: number for number, label in reversed(rows)}
    return Tier("", None, [label for _, label in rows], lambda label: f"{path}:{first_lines[label.symbol]}", timed)
