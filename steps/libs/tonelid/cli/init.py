"""tonelid init"""

import os
import shlex
import shutil
import sysconfig
from argparse import Namespace
from itertools import count
from pathlib import Path

from tonelid.errors import TonelidError
from tonelid.files import numbered_lines, read_text, write_lines
from tonelid.recipe_files import packaged_recipe

_PARTS = ("run.sh", "path.sh", "conf/**/*", "local/*.py", "steps/*.sh", "utils/*.sh", "data/README.md", "docs/*.md")


def run(arguments: Namespace) -> None:
    source, directory = packaged_recipe(), arguments.directory
    files = [path.relative_to(source) for part in _PARTS for path in source.glob(part) if path.is_file()]
    files = [file for file in files if file.name != "test.sh"]  # the tests stay in the clone
    if arguments.upgrade:
        files = _make_way(source, directory, files)
    elif taken := next((directory / file for file in files if (directory / file).exists()), None):
        raise TonelidError(f"{taken} exists already; give a new directory, or --upgrade")
    for file in files:
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, directory / file)
        if file.suffix == ".sh":
            (directory / file).chmod(0o755)
    write_lines(directory / ".python-bin", [sysconfig.get_path("scripts")])
    print(f"The recipe is in {directory}. Try the demo: cd {shlex.quote(str(directory))} && ./run.sh")


def _make_way(source: Path, directory: Path, files: list[Path]) -> list[Path]:
    """Move the older scripts aside, and add new settings to default.conf. Returns the files that are now missing."""
    if not (directory / ".python-bin").exists():
        raise TonelidError(f"{directory} was not laid out by tonelid init; upgrade a clone with git")
    backup = next(path for number in count(1) if not (path := directory / f"before-upgrade-{number}").exists())
    for file in files:
        old = directory / file
        if file.parts[0] != "conf" and old.exists() and old.read_bytes() != (source / file).read_bytes():
            os.renames(old, backup / file)
    ours, theirs = (root / "conf" / "default.conf" for root in (source, directory))
    if theirs.exists():
        present = {line.partition("=")[0].strip().replace("-", "_") for _, line in numbered_lines(theirs)}
        new = [line for _, line in numbered_lines(ours) if line[0] != "#" and line.partition("=")[0] not in present]
        write_lines(theirs, [read_text(theirs).rstrip("\n"), *new])
    if backup.exists():
        print(f"The files that were replaced are in {backup}.")
    return [file for file in files if not (directory / file).exists()]
