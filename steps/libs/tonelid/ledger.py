"""Which files tonelid wrote, so that it removes and replaces no others."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tonelid.errors import TonelidError
from tonelid.files import UNFINISHED, compute_fingerprint, numbered_lines, write_lines

LEDGER_NAME = ".tonelid-written"
ANY = "*"  # the fingerprint of a file that is ours whatever it holds
_SEALED = "0"  # sorts before the journals, which are newer
_BULK = (".npz", ".flac", ".arpa")  # nobody edits these, so a change is damage, which a rerun must mend
_ALWAYS_OURS = re.compile(rf".*/(log/([\w-]+\.\d+\.log|cpu\.\w+\.json)|\.done/[^/]+|{re.escape(UNFINISHED)}[^/]+)")
_LEFT_ALONE = re.compile(r"(data/local|exp/\w+)/(log|q)/.*")  # q is Kaldi's launchers'


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        inside = sorted(path.rglob("*")) if path.is_dir() else [path]
        yield from (one for one in inside if one.is_symlink() or one.is_file())


def is_clutter(path: Path) -> bool:
    """What a file browser leaves in any folder that it shows."""
    return path.name in (".DS_Store", "Thumbs.db")


def refuse(strangers: Sequence[Path]) -> None:
    if strangers:
        more = f" (and {len(strangers) - 1} more)" if len(strangers) > 1 else ""
        raise TonelidError(
            f"{strangers[0]}{more} was not made by this recipe, or has been edited since, and is in the way; "
            "move it, or write to another directory"
        )


class Ledger:
    """The files written under `root`, as lines `<fingerprint> <name>` in the files of `folder`."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root.absolute(), folder.absolute()

    def adopt(self, earlier: Callable[[], Mapping[Path, str]]) -> None:
        """Start the ledger of a directory that has none from what else is known of its files."""
        if not (self.folder / _SEALED).exists() and (known := earlier()):
            self._write({self._name(path): mark for path, mark in known.items()})

    def check(self, paths: Iterable[Path]) -> list[Path]:
        """Stop unless the files at and under `paths` are ours. Returns them."""
        marks, ours, strangers = self._read(), [], []
        for path in files_in(paths):
            name = self._name(path)
            mark = marks.get(name)
            if _ALWAYS_OURS.fullmatch(f"/{name}") or mark == ANY or (mark and _matches(path, mark)):
                ours.append(path)
            elif not (_LEFT_ALONE.fullmatch(name) or is_clutter(path)):
                strangers.append(path)
        refuse(strangers)
        return ours

    def clear(self, paths: Sequence[Path]) -> None:
        for path in self.check(paths):
            path.unlink()
        for path in paths:
            for folder, _, _ in os.walk(path, topdown=False):
                with suppress(OSError):  # it holds something that is left alone
                    Path(folder).rmdir()
        self.seal([])

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Note each file that this process or a fork of it writes, beforehand, so that a kill loses no entry."""
        journal = self.folder / f"1{os.urandom(8).hex()}"  # its own, since appends to one file collide over NFS
        active = True

        def note(event: str, arguments: tuple[Any, ...]) -> None:
            if active and (event == "os.rename" or (event == "open" and arguments[2] & os.O_CREAT)):
                target = arguments[event == "os.rename"]
                path = self.folder if isinstance(target, int) else Path(os.fsdecode(target)).absolute()
                if path.is_relative_to(self.root) and not path.is_relative_to(self.folder):
                    self.folder.mkdir(parents=True, exist_ok=True)
                    with journal.open("a", encoding="utf-8", errors="replace") as file:
                        file.write(f"{ANY} {self._name(path)}\n")

        sys.addaudithook(note)
        try:
            yield
        finally:
            active = False

    def seal(self, paths: Iterable[Path], claimed: Iterable[Path] = ()) -> None:
        """Fingerprint what was written under `paths`, so that edits show. All under `claimed` counts as written."""
        marks = {name: mark for name, mark in self._read().items() if os.path.lexists(self.root / name)}
        marks |= {name: ANY for name in map(self._name, files_in(claimed)) if not _LEFT_ALONE.fullmatch(name)}
        for path in files_in(paths):
            if marks.get(name := self._name(path)) == ANY and path.suffix not in _BULK and path.is_file():
                marks[name] = compute_fingerprint(path)
        self._write(marks)

    def _name(self, path: Path) -> str:
        return path.absolute().relative_to(self.root).as_posix()

    def _read(self) -> dict[str, str]:
        rows = (line.partition(" ") for path in sorted(self.folder.glob("[01]*")) for _, line in numbered_lines(path))
        return {name: mark for mark, _, name in rows if name}

    def _write(self, marks: Mapping[str, str]) -> None:
        write_lines(self.folder / _SEALED, (f"{mark} {name}" for name, mark in marks.items()))
        for path in self.folder.iterdir():
            if path.name != _SEALED:
                path.unlink()


@contextmanager
def rewriting(ledger: Ledger, paths: Sequence[Path], claimed: Sequence[Path] = ()) -> Iterator[None]:
    """For a command that writes `paths` in one process."""
    ledger.check(paths)
    try:
        with ledger.recording():
            yield
    finally:
        with suppress(TonelidError):  # on a full disk, the journal still serves
            ledger.seal(paths, claimed)


def _matches(path: Path, mark: str) -> bool:
    """An adopted file may be known by its size alone."""
    return path.is_file() and (path.suffix in _BULK or mark in (str(path.stat().st_size), compute_fingerprint(path)))
