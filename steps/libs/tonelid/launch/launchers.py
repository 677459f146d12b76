"""Calling the launcher that the setting cmd names, which may be one of Kaldi's."""

import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path

from tonelid.errors import TonelidError
from tonelid.files import cache_dir, replacing
from tonelid.recipe_files import recipe_root

_OURS = ("utils/run.sh", "utils/slurm.sh")


def find_launcher(cmd: str) -> list[str]:
    try:
        program, *arguments = shlex.split(cmd)
    except ValueError:
        raise TonelidError(f"setting cmd: expected a program and its options, found {cmd!r}") from None
    launcher = shutil.which(program) or shutil.which(recipe_root() / program)
    if launcher is None:
        raise TonelidError(f"setting cmd: cannot find the program {program}")
    return [str(Path(launcher).absolute()), *arguments]


def path_for(launcher: Path, work: Path) -> Path:
    """Kaldi's launchers give paths to a shell and replace JOB anywhere in them, so they get a plainly named link."""
    if _is_plain(work) or launcher.resolve() in [(recipe_root() / name).resolve() for name in _OURS]:
        return work
    link = cache_dir() / "work" / hashlib.sha256(os.fsencode(work)).hexdigest()[:16]
    if not _is_plain(link):
        raise TonelidError(f"{launcher.name} cannot take the path {work}; give a --work-dir of plain letters")
    with replacing(link) as temporary:
        temporary.symlink_to(work)
    return link


def _is_plain(path: Path) -> bool:
    return "JOB" not in str(path) and bool(re.fullmatch(r"[\w./-]+", str(path), re.ASCII))
