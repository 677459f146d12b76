"""Kaldi's keyed text tables: one record a line, key first."""

import math
import mmap
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tonelid.errors import TonelidError
from tonelid.files import numbered_lines

Value = TypeVar("Value")


class Fault(NamedTuple):
    where: str
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


@dataclass
class KaldiTable(Generic[Value]):
    """The rows of a file. A key whose row is faulty is in `lines` but not in `values`."""

    path: Path
    exists: bool
    values: dict[str, Value] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    untidy: list[Fault] = field(default_factory=list)  # harmless here, but Kaldi's tools refuse them

    def fault(self, key: str, message: str) -> Fault:
        return Fault(f"{self.path}:{self.lines[key]}", message)


def read_table(path: Path, parse: Callable[[str], Value]) -> KaldiTable[Value]:
    """Read a table that may be absent. `parse` gets all after the key, and raises ValueError to object."""
    table: KaldiTable[Value] = KaldiTable(path, exists=path.exists() or path.is_symlink())
    if not table.exists:
        return table
    previous, in_order = "", True
    for number, line in numbered_lines(path):
        key, rest = split_key(line)
        if in_order and key < previous:
            in_order = False
            table.untidy.append(Fault(f"{path}:{number}", f"not sorted: {key} comes after {previous}"))
        previous = key
        first = table.lines.setdefault(key, number)
        try:
            value = parse(rest)
        except ValueError as error:
            table.faults.append(Fault(f"{path}:{number}", f"{key}: {error}"))
            table.values.pop(key, None)
            continue
        if first == number:
            table.values[key] = value
        elif table.values.get(key) == value:
            table.untidy.append(Fault(f"{path}:{number}", f"{key} repeats line {first}"))
        else:
            table.faults.append(Fault(f"{path}:{number}", f"{key} conflicts with line {first}"))
            table.values.pop(key, None)
    return table


def look_up(path: Path, key: str) -> str:
    """All after the key in a sorted table, found by bisection."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:

            def row_at(place: int) -> tuple[str, str]:
                text.seek(text.rfind(b"\n", 0, place) + 1)
                return split_key(text.readline().decode().strip())

            found, rest = row_at(bisect_left(range(len(text) - 1), key, key=lambda place: row_at(place)[0]))
    except OSError as error:
        raise TonelidError(f"{path}: {error.strerror}") from None
    except (ValueError, IndexError):  # empty, not UTF-8, or with a blank line
        found = rest = ""
    if found != key:
        raise TonelidError(f"{path}: no row for {key}, or the table is not sorted")
    return rest


def split_key(line: str) -> tuple[str, str]:
    fields = line.split(maxsplit=1)
    return fields[0], fields[1] if len(fields) == 2 else ""


def parse_word(text: str) -> str:
    if len(text.split()) != 1:
        raise ValueError(f"expected one word after the id, found {text!r}")
    return text


def parse_seconds(text: str, unit: float = 1) -> float:
    try:
        seconds = float(text) * unit
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise ValueError(f"expected seconds such as 1.25, found {text!r}")
    return seconds


def format_seconds(seconds: float) -> str:
    """Seven decimals name any 16 kHz sample exactly."""
    return f"{seconds:.7f}".rstrip("0").rstrip(".")
