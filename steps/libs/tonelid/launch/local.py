"""The launcher behind utils/run.sh. It starts once for each step, so it imports only the standard library."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tonelid.cores import usable_cores
from tonelid.errors import run_command
from tonelid.files import naming_full_disk
from tonelid.launch.jobs import Job, begin_log, end_log, note_signals, parse_request, report_failures

_DESCRIPTION = (
    "Run jobs on this machine, by default as many at once as the usable cores allow. "
    "--mem, --gpu and --config are ignored."
)
_POLL_SECONDS = 0.01
_GRACE_SECONDS = 3.0


class RunningJob:
    """Jobs stay in the launcher's process group, so whatever suspends or kills a whole run reaches them too."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.processes: list[subprocess.Popen[bytes]] = []
        self._started = time.monotonic()
        self._start_failure = 0
        begin_log(job)
        with job.log.open("ab") as log:
            for command in job.pipeline:
                source = self.processes[-1].stdout if self.processes else None
                sink = log if command is job.pipeline[-1] else subprocess.PIPE
                try:
                    process = subprocess.Popen(command, stdin=source or subprocess.DEVNULL, stdout=sink, stderr=log)
                except OSError as error:
                    log.write(os.fsencode(f"tonelid: error: cannot run {command[0]}: {error.strerror}\n"))
                    self._start_failure = 127
                    break
                finally:
                    if source:
                        source.close()  # or its writer would never learn that the reader has left
                self.processes.append(process)

    def ended(self) -> bool:
        return all(process.poll() is not None for process in self.processes)

    def finish(self) -> int:
        """Close the log and return the exit code, which is that of the last command to fail, as with pipefail."""
        codes = [*(process.wait() for process in self.processes), self._start_failure]
        code = next((code for code in reversed(codes) if code), 0)
        status = 128 - code if code < 0 else code
        end_log(self.job, status, time.monotonic() - self._started)
        return status


def run_jobs(jobs: Sequence[Job], at_once: int) -> int:
    signals = note_signals()
    waiting = deque(jobs)
    running: list[RunningJob] = []
    statuses = {job.log: 0 for job in jobs}
    try:
        while (waiting or running) and not signals:
            if waiting and len(running) < at_once:
                running.append(RunningJob(waiting.popleft()))
            elif done := next((job for job in running if job.ended()), None):
                running.remove(done)
                statuses[done.job.log] = done.finish()
            else:
                time.sleep(_POLL_SECONDS)
    finally:
        _stop(running)
    return 128 + signals[0] if signals else report_failures(statuses)


def _stop(running: Sequence[RunningJob]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        alive = [process.pid for job in running for process in job.processes if process.poll() is None]
        # Held still until all are found, or a script could start a command just after the search and leave it behind.
        held: set[int] = set()
        while found := set(_with_descendants(alive)) - held:
            _send(signal.SIGSTOP, found)
            held |= found
        _send(number, held)
        _send(signal.SIGCONT, held)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline and not all(job.ended() for job in running):
            time.sleep(_POLL_SECONDS)
    for job in running:
        job.finish()


def _send(number: int, pids: set[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _with_descendants(pids: Sequence[int]) -> list[int]:
    """A script does not pass signals on to its commands. Without Linux's /proc, only `pids` are found."""
    if not pids:
        return []
    parents = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            parents[int(process.name)] = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
    found = list(pids)
    for pid in found:
        found.extend(child for child, parent in parents.items() if parent == pid)
    return found


def launch() -> int:
    request = parse_request("utils/run.sh", _DESCRIPTION, sys.argv[1:])
    with naming_full_disk(request.jobs[0].log):
        return run_jobs(request.jobs, request.max_jobs_run or max(usable_cores() // request.num_threads, 1))


def main() -> None:
    run_command(launch)


if __name__ == "__main__":
    main()
