"""Keeping two runs, and the jobs that outlive a killed one, from mixing in a work directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tonelid.errors import TonelidError
from tonelid.experiment.work import Work
from tonelid.files import read_text, write_lines


def _busy(work: Work, holder: str) -> TonelidError:
    return TonelidError(f"{holder} is using {work.root}; wait for it, or give another directory")


@contextmanager
def locked(work: Work, path: Path) -> Iterator[None]:
    """For one process, on any system. The file at `path` is left behind."""
    from filelock import FileLock, Timeout  # every recipe job imports this module

    path.touch()
    try:
        held = FileLock(f"{path}.lock").acquire(blocking=False)  # some systems remove the file that is locked
    except Timeout:
        raise _busy(work, "another run") from None
    with held:
        yield


def _lock(work: Work, descriptor: int, holder: str = "another run") -> None:
    """The lock lasts until every process that holds the file open has ended."""
    import fcntl  # Windows lacks it, and only the recipe comes here

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _busy(work, holder) from None


def begin_run(work: Work, descriptor: int) -> None:
    """Lock a file that the calling shell holds open, and give the run a name for its jobs to quote."""
    _lock(work, descriptor)
    with work.jobs_lock.open("a+") as jobs:
        _lock(work, jobs.fileno(), "a job of another run")
        write_lines(work.run_file, [os.urandom(8).hex()])


def current_run(work: Work) -> str:
    return read_text(work.run_file).strip() if work.run_file.exists() else ""


@contextmanager
def working_for(work: Work, run: str) -> Iterator[None]:
    """Keep new runs out while a job works. A job that was still queued when a new run began must not start."""
    import fcntl

    with work.jobs_lock.open("a+") as jobs:
        fcntl.flock(jobs, fcntl.LOCK_SH)
        if run and run != current_run(work):
            raise TonelidError(f"this job belongs to an earlier run in {work.root}")
        yield
