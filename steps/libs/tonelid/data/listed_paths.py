"""The one rule by which a path in a list or a manifest finds its file."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tonelid.data.spreadsheet import unescape_cell
from tonelid.errors import TonelidError

_QUOTED = re.compile(r"""(["'])(.+)\1""")


class ListedFile(NamedTuple):
    """`name` is the path as listed, less any quotes or escapes."""

    name: str
    path: Path
    exists: bool


def locate_listed_file(text: str, directories: Sequence[Path]) -> ListedFile:
    """Find the path `text` from the listing's `directories` and from the current directory.

    Raises TonelidError if they hold different files of that name. A missing file is placed in the first directory.
    """
    for name in _list_spellings(text):
        candidates = dict.fromkeys(directory / name for directory in (*directories, Path()))
        paths = [path for path in candidates if os.path.lexists(path)]
        if paths:
            check_same_file(name, paths)
            return ListedFile(name, paths[0], exists=True)
    return ListedFile(text.strip(), directories[0] / _convert_to_file_name(text.strip()), exists=False)


def check_same_file(description: str, paths: Sequence[Path]) -> None:
    """Raise TonelidError if `paths`, which `description` could each mean, are not all one file."""
    for other in paths[1:]:
        if os.path.realpath(other) != os.path.realpath(paths[0]):
            raise TonelidError(
                f"{description} could be {paths[0].absolute()} or {other.absolute()}; give one absolute path"
            )


def _list_spellings(text: str) -> Iterator[str]:
    """Yield `text` as it is, then without what tonelid's tables, editors and Windows do to a path."""
    stripped = text.strip()
    unquoted = match[2] if (match := _QUOTED.fullmatch(stripped)) else stripped
    yield text
    yield from dict.fromkeys([unescape_cell(text), stripped, unquoted, unquoted.replace("\\", "/")])
    if not text.isascii():
        yield unicodedata.normalize("NFC", unquoted)
        yield unicodedata.normalize("NFD", unquoted)
        yield _convert_to_file_name(unquoted)


def _convert_to_file_name(text: str) -> str:
    """Return a name that the system accepts for `text`, even in a locale that cannot encode it."""
    with suppress(UnicodeEncodeError):
        if "\0" not in text:
            return os.fsdecode(text.encode(errors="surrogateescape"))
    return ascii(text)[1:-1]
