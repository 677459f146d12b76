"""Praat's TextGrid in its long text, short text and binary formats, which all hold the same sequence of values."""

import codecs
import re
import struct
from typing import Any, NamedTuple, Protocol

from tonelid.data.annotations.labels import Label

BINARY_SIGNATURE = b"ooBinaryFile\x08TextGrid"

# Praat reads only free-standing strings, numbers and flags. All other text is a comment, as is a line after `!`.
_TOKEN = re.compile(r'"(?P<string>[^"]*(?:""[^"]*)*)"(?!")|(?P<unclosed>".*)|![^\n]*|(?P<word>[^\s="]+)', re.DOTALL)
_NUMBER_START = re.compile(r"[-+.\d]")
_WIDE_STRING_MARKER = 0xFFFF


class IntervalTier(NamedTuple):
    """`labels` are sorted, and may stop before `end` if the file is truncated."""

    name: str
    end: float
    labels: list[Label]


class TextGrid(NamedTuple):
    """A grid's end time and its tiers, of which point tiers give only their names."""

    end: float
    tiers: list[IntervalTier]
    point_tier_names: list[str]
    is_truncated: bool


class _ValueReader(Protocol):
    """Raises EOFError past the last value."""

    def read_time(self) -> float: ...

    def read_count(self) -> int: ...

    def read_flag(self) -> bool: ...

    def read_class(self) -> str: ...

    def read_string(self) -> str: ...


def parse_textgrid(data: bytes) -> TextGrid:
    """Parse the contents of a TextGrid file. Raises ValueError or EOFError if `data` is not one."""
    reader: _ValueReader = _BinaryReader(data) if data.startswith(BINARY_SIGNATURE) else _TextReader(data)
    reader.read_time()
    grid = TextGrid(reader.read_time(), [], [], is_truncated=False)
    try:
        for _ in range(reader.read_count() if reader.read_flag() else 0):
            _read_tier(reader, grid)
    except EOFError:
        if not grid.tiers:
            raise
        grid = grid._replace(is_truncated=True)
    else:
        if isinstance(reader, _TextReader):
            reader.check_exhausted()
    for tier in grid.tiers:
        tier.labels.sort()
    return grid


def _read_tier(reader: _ValueReader, grid: TextGrid) -> None:
    tier_class = reader.read_class()
    name = reader.read_string()
    reader.read_time()
    tier = IntervalTier(name, reader.read_time(), [])
    if tier_class == "TextTier":
        grid.point_tier_names.append(name)
        for _ in range(reader.read_count()):
            reader.read_time()
            reader.read_string()
    elif tier_class == "IntervalTier":
        grid.tiers.append(tier)
        for _ in range(reader.read_count()):
            tier.labels.append(Label(reader.read_time(), reader.read_time(), reader.read_string().strip()))
    else:
        raise ValueError(f"unknown tier class {tier_class!r}")


class _TextReader:
    def __init__(self, data: bytes) -> None:
        # Praat saves UTF-16, with a byte-order mark, whenever a label is not ASCII.
        is_utf16 = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
        self._text = re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_utf16 else "utf-8-sig"))
        self._tokens = (token for token in _TOKEN.finditer(self._text) if _is_value(token))
        if not self.read_string().startswith("ooTextFile") or self.read_string() != "TextGrid":
            raise ValueError('expected the file type "ooTextFile" and the object class "TextGrid"')

    def read_time(self) -> float:
        return float(self._read_value("word", float, "a time"))

    def read_count(self) -> int:
        return int(self._read_value("word", int, "a count"))

    def read_flag(self) -> bool:
        return bool(self._read_value("word", ("<absent>", "<exists>").index, "<exists>"))

    def read_class(self) -> str:
        return self.read_string()

    def read_string(self) -> str:
        return str(self._read_value("string", str, "quoted text")).replace('""', '"')

    def check_exhausted(self) -> None:
        """Raise ValueError if values remain, as when an interval was typed in without changing the size."""
        if token := next(self._tokens, None):
            raise ValueError(f"line {self._get_line_number(token)}: more intervals or tiers than the stated size")

    def _read_value(self, group: str, convert: Any, expected: str) -> Any:
        token = next(self._tokens, None)
        if token is None or token["unclosed"]:
            raise EOFError(f"the file ends where {expected} was expected")
        try:
            if token[group] is not None:
                return convert(token[group])
        except ValueError:
            pass
        raise ValueError(f"line {self._get_line_number(token)}: expected {expected}, got {token[0][:20]}")

    def _get_line_number(self, token: re.Match[str]) -> int:
        return self._text.count("\n", 0, token.start()) + 1


def _is_value(token: re.Match[str]) -> bool:
    word = token["word"]
    return token.lastgroup is not None and (word is None or word.startswith("<") or bool(_NUMBER_START.match(word)))


class _BinaryReader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = len(BINARY_SIGNATURE)

    def read_time(self) -> float:
        return float(self._unpack(">d"))

    def read_count(self) -> int:
        return int(self._unpack(">i"))

    def read_flag(self) -> bool:
        return bool(self._unpack("B"))

    def read_class(self) -> str:
        return str(self._unpack(f"{self._unpack('B')}s").decode("ascii"))

    def read_string(self) -> str:
        length = self._unpack(">H")
        if length != _WIDE_STRING_MARKER:
            return str(self._unpack(f"{length}s").decode("latin-1"))
        units = b""
        for _ in range(self._unpack(">H")):  # the length counts characters, of which some take two UTF-16 units
            unit = self._unpack("2s")
            units += unit + (self._unpack("2s") if 0xD8 <= unit[0] <= 0xDB else b"")
        return units.decode("utf-16-be")

    def _unpack(self, layout: str) -> Any:
        try:
            [value] = struct.unpack_from(layout, self._data, self._offset)
        except struct.error:
            raise EOFError("the file ends within a value") from None
        self._offset += struct.calcsize(layout)
        return value
