"""Which input each output came from, for every output that a rerun resumes, skips or replaces."""

import json
import os
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from tonelid.errors import TonelidError
from tonelid.files import compute_fingerprint, naming_full_disk, replacing

MISSING_VERSION = "missing"

_INDEX_SUFFIX = ".tonelid-index"


class InputIdentity(NamedTuple):
    """Equal for two inputs only if they are the same audio."""

    path: str  # resolved; empty if no file holds the input
    part: str  # what selects the audio from the file, such as a channel or a span
    version: str  # the size and modification time

    @property
    def source(self) -> tuple[str, str]:
        """What stays the same when the file changes."""
        return self.path, self.part

    def has_size(self, byte_count: int) -> bool:
        """Return whether the file had `byte_count` bytes. A copy keeps its size, but not its modification time."""
        return self.version.startswith(f"{byte_count}:")


def compute_identity(files: Sequence[Path], part: str = "") -> InputIdentity:
    """Return the identity of `part` of the audio that is read from `files`, of which the first names it."""
    return InputIdentity(os.path.realpath(files[0]) if files else "", part, " ".join(map(_read_version, files)))


def make_unique_identity() -> InputIdentity:
    """Return an identity for a pipe, which is never the same input twice."""
    return InputIdentity("", os.urandom(8).hex(), "")


def make_row_key(name: str, channel: object) -> str:
    """Return the name under which a table's row for the input `name` and `channel` is indexed."""
    return unicodedata.normalize("NFC", f"{name}\t{'' if channel is None else channel}")


def _read_version(file: Path) -> str:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return MISSING_VERSION
    return f"{status.st_size}:{status.st_mtime_ns}" if stat.S_ISREG(status.st_mode) else os.urandom(8).hex()


class IndexEntry(NamedTuple):
    """`fingerprint` describes the output as it was written, so that a user's edit shows."""

    identity: InputIdentity
    fingerprint: str
    text: str = ""  # of a row, so that a torn copy of it can be recognized


class OutputIndex:
    """An append-only JSON Lines file in which an output's last entry counts.

    Paths are stored relative to it, so that inputs and outputs can move together.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._directory = path.parent.resolve()
        self.entries: dict[str, IndexEntry] = {}
        self._outputs_by_source: dict[tuple[str, str], list[str]] = defaultdict(list)
        with suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError, AttributeError):  # a kill may leave a partial line
                    output, input_path, part, version, *contents = json.loads(line)
                    input_path = os.fsdecode(input_path.encode(errors="surrogateescape"))
                    absolute_path = input_path and os.path.normpath(self._directory / input_path)
                    self._insert_entry(output, IndexEntry(InputIdentity(absolute_path, part, version), *contents))

    @classmethod
    def open_for_rows(cls, table: Path) -> Self:
        """Return the index of the rows of the file `table`."""
        resolved = table.resolve()
        return cls(resolved.with_name(f".{resolved.name}{_INDEX_SUFFIX}"))

    def add_entry(self, output: str, identity: InputIdentity, fingerprint: str = "", text: str = "") -> None:
        """Record `output`. Call this before the output appears, so that a kill leaves none without an entry."""
        input_path = identity.path
        with suppress(ValueError):  # it is empty, or on another drive
            input_path = os.path.relpath(input_path, self._directory)
        input_path = os.fsencode(input_path).decode(errors="surrogateescape")  # the same in every locale
        line = json.dumps([output, input_path, identity.part, identity.version, fingerprint, text])
        with naming_full_disk(self.path), self.path.open("ab") as file:
            file.write(f"\n{line}".encode())
        self._insert_entry(output, IndexEntry(identity, fingerprint, text))

    def find_outputs(self, identity: InputIdentity) -> list[str]:
        """Return the outputs of any version of the input `identity`, the latest first."""
        outputs = dict.fromkeys(reversed(self._outputs_by_source.get(identity.source, [])))
        return [output for output in outputs if self.entries[output].identity.source == identity.source]

    def map_row_paths(self) -> dict[str, str]:
        """Return the input's path for each row, by its key with no channel."""
        return {make_row_key(key.rpartition("\t")[0], None): entry.identity.path for key, entry in self.entries.items()}

    def _insert_entry(self, output: str, entry: IndexEntry) -> None:
        self.entries[output] = entry
        self._outputs_by_source[entry.identity.source].append(output)


class OutputDirectory:
    """A directory of output files, of which only those that tonelid wrote and nobody edited are ever removed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.index = OutputIndex(root / _INDEX_SUFFIX)

    def get_identity(self, path: Path) -> InputIdentity | None:
        """Return the identity of the input that `path` was written for, if tonelid wrote it."""
        entry = self.index.entries.get(self._get_name(path))
        return entry.identity if entry else None

    def find_files(self, identity: InputIdentity) -> list[Path]:
        """Return the existing files that were written for any version of the input `identity`, the latest first."""
        # An index may come with a download, so it must not lead outside the directory.
        paths = (self.root / output for output in self.index.find_outputs(identity))
        return [path for path in paths if path.is_file() and path.resolve().is_relative_to(self.root.resolve())]

    def remove_unedited(self, path: Path) -> bool:
        """Remove `path` if it is as tonelid wrote it, and return whether it was."""
        entry = self.index.entries.get(self._get_name(path))
        if entry is None or not path.is_file() or entry.fingerprint != compute_fingerprint(path):
            return False
        path.unlink()
        return True

    @contextmanager
    def create_file(self, path: Path, identity: InputIdentity) -> Iterator[Path]:
        """Yield a temporary name that becomes `path`, whole or not at all, unless something else takes `path` first."""
        with replacing(path) as temporary:
            yield temporary
            if os.path.lexists(path):
                raise TonelidError(f"kept {path}, which something else wrote meanwhile")
            self.index.add_entry(self._get_name(path), identity, compute_fingerprint(temporary))

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
