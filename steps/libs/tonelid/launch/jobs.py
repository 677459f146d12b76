"""What job launchers share: Kaldi's calling form, the logs, and the report of failures."""

import argparse
import re
import shlex
import signal
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tonelid.errors import TonelidError, note
from tonelid.files import check_room

_FOOTER = "# Ended"
_TAIL_LINES = 20


class Job(NamedTuple):
    log: Path
    pipeline: list[list[str]]  # the arguments of each command


class Request(NamedTuple):
    jobs: list[Job]
    mem: str | None
    num_threads: int
    gpu: int
    max_jobs_run: int | None
    config: Path | None
    numbers: range | None  # of JOB=1:N
    words: list[str]  # the log and the command, with JOB still in them


def parse_request(launcher: str, description: str, arguments: Sequence[str]) -> Request:
    parser = argparse.ArgumentParser(
        prog=launcher,
        usage="%(prog)s [options] [JOB=1:N] <log> <command...>",
        description=f"{description} JOB becomes the job's number where it is a whole argument, or a part between "
        "dots of a file's name. No shell reads the command, but a lone '|' makes a pipeline.",
        epilog=f"Example: {launcher} JOB=1:4 exp/log/count.JOB.log wc -l exp/shard.JOB.txt",
        allow_abbrev=False,
    )
    for name, kind, default, meaning in (
        ("mem", str, None, "memory for each job, such as 2G"),
        ("num-threads", _positive, 1, "cores for each job (default: 1)"),
        ("gpu", int, 0, "GPUs for each job (default: 0)"),
        ("max-jobs-run", _positive, None, "most jobs to run at once"),
    ):
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"])
        parser.add_argument(*spellings, type=kind, default=default, metavar="N", help=meaning)
    parser.add_argument("--config", type=Path, metavar="DIR", help="Slurm's resources (default: conf/slurm)")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)

    words: list[str] = options.words
    numbers = _job_numbers(words.pop(0)) if words and words[0].startswith("JOB=") else None
    if len(words) < 2:
        parser.error(f"give a log and a command. {parser.epilog}")
    commands = [words] if numbers is None else [[_numbered(word, number) for word in words] for number in numbers]
    jobs = [Job(Path(log), _pipeline(command)) for log, *command in commands]
    if len({job.log for job in jobs}) < len(jobs):
        raise TonelidError(f"{words[0]}: several jobs need JOB in the log's name, as in log/decode.JOB.log")
    resources = (options.mem, options.num_threads, options.gpu, options.max_jobs_run, options.config)
    return Request(jobs, *resources, numbers, words)


def note_signals() -> list[int]:
    """The signals received from now on. They are only noted, so none can fall between starting and recording a job."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: signals.append(received))
    return signals


def begin_log(job: Job) -> None:
    job.log.parent.mkdir(parents=True, exist_ok=True)
    command = " | ".join(map(shlex.join, job.pipeline)).replace("\n", "\n# ")
    job.log.write_text(f"# {command}\n# Started at {time.ctime()}\n#\n", encoding="utf-8", errors="surrogateescape")


def end_log(job: Job, status: int, seconds: float) -> None:
    add_footer(job, f"(code {status}) at {time.ctime()}, elapsed time {seconds:.1f} s")


def logged_success(job: Job) -> bool:
    return any(line.startswith(f"{_FOOTER} (code 0)") for line in _tail(job.log)[-1:])


def add_footer(job: Job, text: str) -> None:
    with job.log.open("ab+") as log:
        log.seek(max(log.tell() - 1, 0))
        newline = "" if log.read(1) == b"\n" else "\n"
        log.write(f"{newline}{_FOOTER} {text}\n".encode())


def report_failures(statuses: Mapping[Path, int]) -> int:
    """Explain the first failure among the jobs' logs and exit codes, and return the launcher's exit code."""
    failed = [log for log, status in statuses.items() if status]
    if not failed:
        return 0
    tail = _tail(failed[0])
    output = [line for line in tail if line and not line.startswith(_FOOTER)]
    summary = f"{len(failed)} of {len(statuses)} jobs failed" if len(statuses) > 1 else "the job failed"
    if output and output[-1].startswith("tonelid: error:"):
        print(output[-1], file=sys.stderr)
        note(f"{summary}; see {failed[0]}")
    else:
        check_room(failed[0])  # the job could not even log why it failed
        note(f"error: {summary}; {failed[0]} ends with:")
        print(*(f"  {line}" for line in tail), sep="\n", file=sys.stderr)
    return 1


def _tail(path: Path) -> list[str]:
    with path.open(encoding="utf-8", errors="replace") as log:
        return [line.rstrip() for line in deque(log, _TAIL_LINES)]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _job_numbers(text: str) -> range:
    match = re.fullmatch(r"JOB=([1-9]\d*)(?::(\d+))?", text)
    numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not numbers:
        raise TonelidError(f"{text}: expected JOB=<first>:<last>, counting from 1, as in JOB=1:4")
    return numbers


def _numbered(word: str, number: int) -> str:
    """Folder names are the user's, so only the last component of a path is looked at."""
    folder, slash, name = word.rpartition("/")
    return folder + slash + ".".join(str(number) if part == "JOB" else part for part in name.split("."))


def _pipeline(words: Sequence[str]) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for word in words:
        if word == "|":
            commands.append([])
        else:
            commands[-1].append(word)
    if not all(commands):
        raise TonelidError(f"{shlex.join(words)}: '|' needs a command on each side")
    return commands
