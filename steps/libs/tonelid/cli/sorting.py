"""`tonelid identify --sort-into`: a folder for each answer. No file is moved or replaced."""

import filecmp
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from tonelid.errors import TonelidError
from tonelid.files import replacing

# Separators, what Windows forbids, and dots that would hide a folder or climb out of it.
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).")  # the first four are language codes too
_LONGEST_STEM = 200  # bytes; leaves room for a tag, or a temporary name, within the usual 255


def check_apart(folder: Path, inputs: Iterable[str]) -> None:
    for name in inputs:
        if Path(name).is_dir() and folder.resolve().is_relative_to(Path(name).resolve()):
            raise TonelidError(f"--sort-into {folder} is within {name}, so a rerun would find each file twice")


def folder_name(label: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return f"%{ord(match[0]):02X}"

    return _WINDOWS_DEVICE.sub(escaped, _UNSAFE.sub(escaped, label))


def sort_file(file: Path, label: str, root: Path, copy: bool) -> None:
    """Doing it again changes nothing, so a run can be repeated or resumed."""
    folder, source = root / folder_name(label), file.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    _remove_stale_links(file, source, root)
    for name in _names(file, source):
        target = folder / name
        if not os.path.lexists(target):
            (_copy if copy else _link)(source, target)
            return
        if target.is_file() and (_is_copy(source, target) if copy else target.samefile(source)):
            return


def _remove_stale_links(file: Path, source: Path, root: Path) -> None:
    """Remove the symbolic links to `source` that are older than its contents, whose language may be another now."""
    names = list(islice(_names(file, source), 2))
    modified_ns = source.stat().st_mtime_ns
    if modified_ns > time.time_ns():  # a wrong clock would make every link look stale
        return
    for directory in os.scandir(root):
        for link in (f"{directory.path}{os.sep}{name}" for name in names):
            if os.path.islink(link) and os.readlink(link) == str(source) and os.lstat(link).st_ctime_ns < modified_ns:  # noqa: PTH115
                Path(link).unlink()


def _names(file: Path, source: Path) -> Iterator[str]:
    """A tag from the path, where counting up would search through every namesake each time."""
    stem = os.fsencode(file.stem)[:_LONGEST_STEM].decode(errors="ignore")
    yield stem + file.suffix
    for attempt in count():
        yield f"{stem}-{hashlib.sha256(os.fsencode(f'{attempt} {source}')).hexdigest()[:8]}{file.suffix}"


def _is_copy(source: Path, target: Path) -> bool:
    return not target.is_symlink() and filecmp.cmp(source, target, shallow=False)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as temporary:
        shutil.copy2(source, temporary)


def _link(source: Path, target: Path) -> None:
    try:
        target.symlink_to(source)
    except OSError:  # Windows keeps symbolic links for administrators
        try:
            target.hardlink_to(source)
        except OSError as error:
            raise TonelidError(f"cannot make the link {target}: {error.strerror}; try --copy") from None
