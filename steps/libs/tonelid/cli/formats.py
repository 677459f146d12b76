"""The lines that `tonelid identify` writes, and reading them back."""

import csv
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tonelid.cli.common import format_value
from tonelid.cli.inputs import Input
from tonelid.data.spreadsheet import escape_cell, escape_unsafe, find_sheet, format_row, plain, unescape_cell
from tonelid.errors import TonelidError
from tonelid.model.records import Record

FILE_FORMATS = ("csv", "tsv", "jsonl")
_RANKS_SHOWN = 3
_REQUIRED_COLUMNS = ("file", "language", "error")
_NUMBER = re.compile(r"\d+([.,]\d*)?([eE][-+]?\d+)?")


class FileFormat(ABC):
    """A record is always one line."""

    header = ""
    newline = "\n"
    needs_bom = False  # whether its usual readers take text beyond ASCII for UTF-8 only after a byte-order mark

    @abstractmethod
    def line(self, record: Record) -> str: ...

    @abstractmethod
    def opening(self, name: str) -> str:
        """How the line for an input starts."""

    @abstractmethod
    def read_rows(self, path: Path, lines: Iterable[str]) -> Iterator[tuple[int, Record]]:
        """Yield the records of the file `path` with their line numbers, and write later lines as it was saved."""

    @abstractmethod
    def parse_line(self, line: str) -> Record:
        """Return as much of a record as `line` holds."""

    @abstractmethod
    def is_complete(self, line: str) -> bool:
        """Return whether `line` holds a whole record."""

    def normalize_name(self, name: str) -> str:
        """Return an input's `name` as it reads back."""
        return name

    @staticmethod
    def parse_number(value: object) -> float | None:
        """Return the number that a field holds, with either decimal mark, or None if it holds none."""
        return (
            float(str(value).replace(",", "."))
            if isinstance(value, str | float | int) and _NUMBER.fullmatch(str(value))
            else None
        )


def file_format(name: str, has_question: bool) -> FileFormat:
    return _JsonLines() if name == "jsonl" else _Spreadsheet("," if name == "csv" else "\t", has_question)


class _JsonLines(FileFormat):
    def line(self, record: Record) -> str:
        return json.dumps(record) + self.newline

    def opening(self, name: str) -> str:
        return json.dumps({"file": name}).removesuffix("}")

    def read_rows(self, path: Path, lines: Iterable[str]) -> Iterator[tuple[int, Record]]:
        for line_number, line in enumerate(lines, start=1):
            if line.strip():
                yield line_number, self.parse_line(line)

    def parse_line(self, line: str) -> Record:
        try:
            record = json.loads(line)
        except ValueError:
            return {}
        return record if isinstance(record, dict) else {}

    def is_complete(self, line: str) -> bool:
        return bool(self.parse_line(line))


class _Spreadsheet(FileFormat):
    needs_bom = True

    def __init__(self, delimiter: str, has_question: bool) -> None:
        self._delimiter = delimiter
        self._decimal_mark = "."
        self._columns = [  # scripts count columns, so new ones go last
            *("file", "channel", "language", "name", "iso639_1"),
            *(("answer", "probability") if has_question else ()),
            *(f"{kind}_{rank + 1}" for rank in range(_RANKS_SHOWN) for kind in ("language", "probability")),
            *("error", "warning", "likeliest", "duration", "speech_seconds", "shares", "opinion"),
        ]
        self.header = self._format_line(self._columns)

    def line(self, record: Record) -> str:
        cells = record | {"shares": " ".join(f"{label}={share}" for label, share in record.get("shares", {}).items())}
        for rank, (label, probability) in enumerate(_ranked(record), start=1):
            cells |= {f"language_{rank}": label, f"probability_{rank}": probability}
        return self._format_line(map(cells.get, self._columns))

    def opening(self, name: str) -> str:
        return self._format_line([name, None]).removesuffix(self.newline)

    def read_rows(self, path: Path, lines: Iterable[str]) -> Iterator[tuple[int, Record]]:
        lines = list(lines)
        if not lines:
            return
        sheet = find_sheet(path, [line.rstrip("\r\n") for line in lines], _REQUIRED_COLUMNS)
        if sheet is None:
            columns = ", ".join(_REQUIRED_COLUMNS)
            raise TonelidError(f"{path}:1: tonelid identify did not write this line; expected a header with {columns}")
        known_columns = {plain(column): column for column in self._columns}
        self._columns = [known_columns.pop(plain(name), f"extra {index}") for index, name in enumerate(sheet.header)]
        self._delimiter = sheet.delimiter
        self.newline = lines[0][len(lines[0].rstrip("\r\n")) :] or self.newline
        for line_number, cells in sheet.rows.items():
            record = self._make_record(cells)
            if "," in record.get("duration", ""):
                self._decimal_mark = ","
            yield line_number, record

    def parse_line(self, line: str) -> Record:
        return self._make_record(self._split_line(line))

    def is_complete(self, line: str) -> bool:
        return len(self._split_line(line)) >= len(self._columns)

    def normalize_name(self, name: str) -> str:
        return unescape_cell(escape_cell(name))

    def _split_line(self, line: str) -> list[str]:
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=self._delimiter), [])
        return [cell.strip() for cell in cells]

    def _make_record(self, cells: Sequence[str]) -> Record:
        extra_columns = (f"extra {index}" for index in range(len(self._columns), len(cells)))
        return dict(zip([*self._columns, *extra_columns], map(unescape_cell, cells), strict=False))

    def _format_line(self, values: Iterable[object]) -> str:
        texts = (
            format_value(value).replace(".", self._decimal_mark) if isinstance(value, float) else format_value(value)
            for value in values
        )
        return format_row(texts, self._delimiter) + self.newline


class Table:
    header = ""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._width = max((len(_title(one.name, one.channel)) for one in inputs), default=0)

    def line(self, record: Record) -> str:
        answer = record.get("language", "error")
        if "answer" in record:
            details = f"{record['probability']:.1%} {record.get('is') or record['contains']}"
            answer = record["answer"]
        else:
            details = ", ".join(f"{label} {value:.1%}" for label, value in _ranked(record) if value >= 0.0005)
            answer += f" ({record['name']})" if record.get("name", answer) != answer else ""
            answer += f", likeliest {record['likeliest_name']}" if "likeliest" in record else ""
        if len(shares := record.get("shares", {})) > 1:
            mixture = "mixed: " + ", ".join(f"{share:.0%} in {label}" for label, share in shares.items())
            details = f"{details}; {mixture}" if "answer" in record else mixture
        details += f" (so far, at {record['duration']:.1f} s)" if "opinion" in record else ""
        title = _title(record["file"], record.get("channel"))
        return f"{title:<{self._width}}  {answer:<22}  {details}".rstrip() + "\n"


def _title(name: str, channel: int | None) -> str:
    return escape_unsafe(name) + ("" if channel is None else f" [{channel}]")


def _ranked(record: Record) -> list[tuple[str, float]]:
    return list(record.get("probabilities", {}).items())[:_RANKS_SHOWN]
