"""Reading users' text files, and writing files that are either whole or absent."""

import errno
import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tonelid.errors import TonelidError

UNFINISHED = ".unfinished-"  # how the temporary names start; only a killed process leaves one behind
_FULL_BELOW_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 20


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tonelid"


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TonelidError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise TonelidError(f"{path}: {error.strerror}") from None


def streamed_lines(path: Path) -> Iterator[str]:
    """Of a file too large to hold, each with its newline."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except (UnicodeDecodeError, OSError):
        read_text(path)  # names the fault and its line
        raise


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The stripped lines that are not blank, with their line numbers."""
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if stripped := line.strip():
            yield number, stripped


def check_room(path: Path) -> None:
    """After a failure: blame the disk that holds `path` if it is full."""
    with suppress(OSError):
        if shutil.disk_usage(next(filter(Path.exists, path.absolute().parents))).free < _FULL_BELOW_BYTES:
            raise _disk_full(path) from None


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """Libraries report a full disk in many ways, and seldom say where."""
    try:
        yield
    except TonelidError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _disk_full(path) from None
        check_room(path)
        raise


def _disk_full(path: Path) -> TonelidError:
    return TonelidError(f"no space left on the disk for {path}; make room, then run the same command again")


def make_temporary_path(path: Path) -> Path:
    """Return a unique name beside `path`, under which to write it."""
    return path.with_name(f"{UNFINISHED}{os.urandom(4).hex()}.{path.name}")  # process ids repeat across machines


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` only if the block succeeds."""
    temporary = make_temporary_path(path)
    with naming_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with naming_full_disk(path):
            yield temporary
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_json(path: Path, value: object) -> None:
    write_lines(path, [json.dumps(value, indent=1, ensure_ascii=False)])


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise TonelidError(f"{path}:{error.lineno}: damaged JSON ({error.msg})") from None


def compute_fingerprint(path: Path) -> str:
    """Return the size and CRC-32 of the file `path`."""
    checksum = 0
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            checksum = zlib.crc32(chunk, checksum)
        return f"{file.tell()}:{checksum}"


def file_name(name: str) -> str:
    """A user's label, made safe as part of a file's name."""
    return quote(name, safe=" ").replace(" ", "=")
