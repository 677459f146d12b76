"""The command line of run.sh."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tonelid.errors import TonelidError
from tonelid.experiment.stamps import LAST_STAGE
from tonelid.experiment.work import Work
from tonelid.files import read_text
from tonelid.recipe_files import default_conf, recipe_root

_USAGE = f"""\
Usage: ./run.sh [--stage N] [--stop-stage N] [--work-dir DIR] [--config FILE] [--<setting> VALUE ...]
 e.g.: ./run.sh --corpus folder --corpus-dir ~/recordings

  --stage N       start at stage N (0 to {LAST_STAGE}), continuing the experiment in the work directory
  --stop-stage N  stop after stage N
  --work-dir DIR  where data/ and exp/ go (default: beside run.sh)
  --config FILE   settings that override conf/default.conf and conf/<corpus>.conf

The settings and their defaults:
"""


class RunOptions(NamedTuple):
    work: Work
    stage: int | None
    stop_stage: int
    config: Path | None
    settings: dict[str, str]


def parse_run_options(words: Sequence[str]) -> RunOptions:
    if "--help" in words or "-h" in words:
        print(f"printf %s {shlex.quote(_USAGE + read_text(default_conf()))}; exit 0")  # run.sh evaluates our output
        sys.exit(0)
    options = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, text = word.partition("=")
        if not name.startswith("--"):
            raise TonelidError(f'expected an option, found {word!r}; quote lists, as in --targets "ces ell"')
        value = text if equals else next(remaining, None)
        if value is None or (not equals and value.startswith("--")):
            raise TonelidError(f"the option {name} needs a value")
        options[name[2:].replace("-", "_")] = value
    stage, stop_stage = (_stage(name, options.pop(name, None)) for name in ("stage", "stop_stage"))
    if stage and stop_stage is not None and stage > stop_stage:
        raise TonelidError(f"--stage {stage} comes after --stop-stage {stop_stage}")
    work = Work(Path(options.pop("work_dir", recipe_root())).expanduser().resolve())
    config = options.pop("config", None)
    return RunOptions(
        work, stage, LAST_STAGE if stop_stage is None else stop_stage, Path(config) if config else None, options
    )


def _stage(name: str, text: str | None) -> int | None:
    if text is not None and text not in map(str, range(LAST_STAGE + 1)):
        raise TonelidError(f"--{name.replace('_', '-')} must be from 0 to {LAST_STAGE}, not {text!r}")
    return None if text is None else int(text)
