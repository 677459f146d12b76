"""The launcher behind utils/slurm.sh: one Slurm array, each task of which is a job of the local launcher."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tonelid.errors import TonelidError, note, run_command
from tonelid.files import naming_full_disk, numbered_lines
from tonelid.launch import jobs
from tonelid.launch.jobs import Request
from tonelid.recipe_files import recipe_root

_DESCRIPTION = "Run jobs as a Slurm array, with the resources in conf/slurm/, and wait for them."
_ENDED = {
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY"),
    *("NODE_FAIL", "BOOT_FAIL", "DEADLINE", "PREEMPTED", "SPECIAL_EXIT"),
}
_TICK_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10.0
_CANCEL_SECONDS = 40.0  # Slurm gives a cancelled job 30 by default


def _read_options(path: Path) -> list[str]:
    options = []
    for number, line in numbered_lines(path):
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            raise TonelidError(f"{path}:{number}: {error}") from None
        if len(words) > 1:
            raise TonelidError(f"{path}:{number}: expected name=value, found {line!r}")
        options += [f"--{word.removeprefix('--')}" for word in words]
    return options


def _resources(request: Request) -> list[str]:
    """Of two options with one name, sbatch takes the later."""
    folder = request.config or recipe_root() / "conf" / "slurm"
    options = _read_options(folder / "job.conf")
    if request.gpu:
        options += [f"--gres=gpu:{request.gpu}", *_read_options(folder / "gpu.conf")]
    if request.mem:
        options.append(f"--mem={request.mem}")
    if request.num_threads > 1:
        options.append(f"--cpus-per-task={request.num_threads}")
    return options


def _slurm(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    # A user's SQUEUE_ and SCANCEL_ defaults could hide our jobs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    return subprocess.run(
        command,
        input=script,
        capture_output=True,
        errors="surrogateescape",
        env=environment,
        check=False,
        start_new_session=True,  # Ctrl-C must not end sbatch before it has said which job to cancel
    )


def _submit(request: Request, tasks: range) -> str:
    launcher = shlex.join([sys.executable, "-m", "tonelid.launch.local"])
    number = '"JOB=$SLURM_ARRAY_TASK_ID"' if request.numbers else ""
    limit = f"%{request.max_jobs_run}" if request.max_jobs_run else ""
    result = _slurm(
        "sbatch",
        f"--job-name=tonelid-{request.jobs[0].log.name.partition('.')[0]}",
        "--export=ALL",
        "--output=/dev/null",  # the job writes its own log, as Slurm would read % and \ in a path as patterns
        *_resources(request),
        "--parsable",
        f"--array={tasks[0]}-{tasks[-1]}{limit}",
        script=f"#!/bin/sh\nexec {launcher} {number} {shlex.join(request.words)}\n",
    )
    if result.returncode:
        raise TonelidError(f"Slurm refused the jobs (see conf/slurm/): {' '.join(result.stderr.split())}")
    return result.stdout.strip()


class Array:
    def __init__(self, submitted: str) -> None:
        """`submitted` is what sbatch printed: the id, and after a semicolon the cluster if one was asked for."""
        self.name, _, cluster = submitted.partition(";")
        self._cluster = [f"--clusters={cluster}"] if cluster else []
        self.states: dict[str, str] = {}  # by task; Slurm forgets a task some minutes after its end
        self._unanswered = False

    def has_ended(self) -> bool:
        every_task = ["--noheader", "--all", "--array", "--states=all", "--format=%K %T"]
        result = _slurm("squeue", *self._cluster, *every_task, "--jobs", self.name)
        if result.returncode and "Invalid job id" not in result.stderr:
            if not self._unanswered:
                note(f"still waiting for Slurm job {self.name}: {result.stderr.strip()}")
            self._unanswered = True
            return False
        # With --clusters, squeue names the cluster first, even under --noheader.
        states = dict(line.split() for line in result.stdout.splitlines() if line and not line.startswith("CLUSTER:"))
        self.states |= {task: state for task, state in states.items() if state in _ENDED}
        return _ENDED.issuperset(states.values())

    def cancel(self) -> None:
        command = ["scancel", *self._cluster, self.name]
        _slurm(*command)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while not self.has_ended():
            if time.monotonic() > deadline:
                note(f"Slurm job {self.name} may still be running; end it with: {shlex.join(command)}")
                return
            time.sleep(5 * _TICK_SECONDS)


def _wait(array: Array, signals: list[int]) -> None:
    """Ask ever less often, to spare the controller."""
    started = next_poll = time.monotonic()
    while not signals:
        time.sleep(_TICK_SECONDS)
        if (now := time.monotonic()) >= next_poll:
            if array.has_ended():
                return
            next_poll = now + min((now - started) / 4, _LONGEST_PAUSE_SECONDS)
    array.cancel()


def launch() -> int:
    request = jobs.parse_request("utils/slurm.sh", _DESCRIPTION, sys.argv[1:])
    if missing := [name for name in ("sbatch", "squeue", "scancel") if not shutil.which(name)]:
        raise TonelidError(f"cannot find Slurm's {missing[0]}; to run on this machine, give --cmd utils/run.sh")
    tasks, signals = request.numbers or range(1, 2), jobs.note_signals()
    with naming_full_disk(request.jobs[0].log):
        for job in request.jobs:
            jobs.begin_log(job)  # so that an earlier run's log cannot speak for a job that never starts
        array = Array(_submit(request, tasks))
        _wait(array, signals)
        statuses = {}
        for task, job in zip(tasks, request.jobs, strict=True):
            state = array.states.get(str(task)) or ("COMPLETED" if jobs.logged_success(job) else "gone from the queue")
            statuses[job.log] = int(state != "COMPLETED")
            if statuses[job.log]:
                jobs.add_footer(job, f"as Slurm job {array.name}_{task}: {state}")
        return 128 + signals[0] if signals else jobs.report_failures(statuses)


if __name__ == "__main__":
    run_command(launch)
