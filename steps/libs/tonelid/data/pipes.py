"""The commands of a wav.scp: the two that tonelid writes, which need no shell, and all others, which need consent."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from tonelid.data.datadir import is_command, locate_utterance
from tonelid.data.trials import PIECES_NAME, cut_from, pieces_of
from tonelid.errors import TonelidError

_TRIAL_COMMAND = ["tonelid-recipe", "trial-audio"]
_SPHERE_COMMAND = ["sph2pipe", "-f", "wav", "-p"]
_MAX_TRIAL_DEPTH = 4  # each evaluation of a trial set adds a level


def format_trial_pipe(directory: Path, trial: str) -> str:
    """Return the wav.scp value that gives other tools the audio of `trial`."""
    return _format_pipe([*_TRIAL_COMMAND, str(directory), trial])


def format_sphere_pipe(absolute_path: str) -> str:
    """Return the wav.scp value that unpacks a SPHERE file."""
    return _format_pipe([*_SPHERE_COMMAND, absolute_path])


def parse_trial_pipe(source: str) -> tuple[Path, str] | None:
    """Return the directory and the trial, if `format_trial_pipe` wrote `source`."""
    arguments = _match_pipe(source, _TRIAL_COMMAND, argument_count=2)
    return (Path(arguments[0]), arguments[1]) if arguments else None


def find_pipe_files(source: str) -> list[Path]:
    """Return the existing files that the command `source` names."""
    if trial := parse_trial_pipe(source):
        return [trial[0] / PIECES_NAME]
    return [Path(word) for word in _split_pipe(source)[1:] if os.path.isfile(word)]


def _split_pipe(source: str) -> list[str]:
    """Return the words of the command `source`, or nothing if its quotes are unbalanced."""
    try:
        return shlex.split(source.removesuffix("|"))
    except ValueError:
        return []


def check_no_shell_command(source: str, depth: int = 0) -> None:
    """Raise TonelidError if reading the wav.scp value `source` would run a shell, directly or through a trial."""
    if not is_command(source) or _is_sphere_pipe(source):
        return
    trial = parse_trial_pipe(source)
    if not trial:
        raise TonelidError(f"did not run the command `{source}`; if you trust it, give --allow-pipes")
    directory, name = trial
    if depth >= _MAX_TRIAL_DEPTH:
        raise TonelidError(f"{directory}: the trial {name} is nested more than {_MAX_TRIAL_DEPTH} levels deep")
    split_directory = directory.parent / cut_from(directory)
    for utterance_id in {piece.utterance for piece in pieces_of(directory, name)}:
        check_no_shell_command(str(locate_utterance(split_directory, utterance_id).source), depth + 1)


def run_pipe(source: str) -> IO[bytes]:
    """Run the command `source`, and return its output in a temporary file. No other function runs such a command."""
    command = _split_pipe(source) if _is_sphere_pipe(source) else ["bash", "-o", "pipefail", "-c", source[:-1]]
    output = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False)
    except OSError as error:
        raise TonelidError(f"command `{source}`: cannot run {command[0]}: {error.strerror}") from None
    if result.returncode:
        last_line = result.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise TonelidError(": ".join([f"command `{source}` failed with status {result.returncode}", *last_line]))
    output.seek(0)
    return output


def _format_pipe(words: Sequence[str]) -> str:
    return f"{shlex.join(words)} |"


def _match_pipe(source: str, command: list[str], argument_count: int) -> list[str]:
    """Return the arguments after `command`, if `source` is exactly what `_format_pipe` makes of them."""
    if not source.startswith(command[0]):
        return []
    arguments = _split_pipe(source)[len(command) :]
    return arguments if len(arguments) == argument_count and source == _format_pipe([*command, *arguments]) else []


def _is_sphere_pipe(source: str) -> bool:
    """The path must be absolute, so that it cannot be an option."""
    return any(Path(path).is_absolute() for path in _match_pipe(source, _SPHERE_COMMAND, argument_count=1))
