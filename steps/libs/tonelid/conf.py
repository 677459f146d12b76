"""Conf files, and how they combine with the command line."""

import re
from collections.abc import Mapping
from pathlib import Path

from tonelid.errors import TonelidError
from tonelid.files import numbered_lines
from tonelid.recipe_files import default_conf, packaged_recipe, recipe_root
from tonelid.settings import parse_value

_ASSIGNMENT = re.compile(
    r"""([\w-]+) \s* =
    (?: \s* "([^"]*)" \s* (?:\#.*)?
      | \s* '([^']*)' \s* (?:\#.*)?
      | (?!\s*["'“‘]) (.*?) (?:\s+\#.*)?
    )""",
    re.VERBOSE,
)
_STAGE_HEADING = re.compile(r"# --- (?:Stage (\d)|No stage)")


def read_conf(path: Path) -> dict[str, str]:
    """The settings that a file makes, checked but still as text. Nothing in it is run or expanded."""
    texts: dict[str, str] = {}
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            continue
        match = _ASSIGNMENT.fullmatch(line)
        if not match:
            raise TonelidError(f"{path}:{number}: expected name=value, found {line!r}")
        name = match[1].replace("-", "_")
        # As in a shell, the last assignment wins, so a line can be appended to a file.
        texts[name] = (match[2] or match[3] or match[4] or "").strip()
        parse_value(name, texts[name], f"{path}:{number}")
    return texts


def first_stages() -> dict[str, int]:
    """The first stage that each setting affects, from the headings of the default conf."""
    stages: dict[str, int] = {}
    heading = None
    for _, line in numbered_lines(packaged_recipe() / "conf" / "default.conf"):
        heading = _STAGE_HEADING.match(line) or heading
        if heading and heading[1] and (assignment := _ASSIGNMENT.fullmatch(line)):
            stages.setdefault(assignment[1], int(heading[1]))
    return stages


def read_confs(config: Path | None, options: Mapping[str, str]) -> dict[str, str]:
    """What the conf files say together. The options only choose which corpus's conf applies."""
    defaults = read_conf(default_conf())
    chosen = read_conf(config) if config else {}
    corpus_conf = recipe_root() / "conf" / f"{(defaults | chosen | dict(options))['corpus']}.conf"
    for_corpus = read_conf(corpus_conf) if corpus_conf.is_file() else {}
    if "targets" in chosen or "targets" in options:
        # The other roles belong to the task that these targets replace.
        for role in ("non_targets", "unseen"):
            for_corpus.pop(role, None)
    return defaults | for_corpus | chosen
