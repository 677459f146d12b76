"""Faults that the user can fix, and how commands start and end."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn


class TonelidError(Exception):
    """Bad input or a missing step. The message names the file, line or setting."""


def note(message: str) -> None:
    print(f"tonelid: {message}", file=sys.stderr, flush=True)


def run_command(command: Callable[[], int | None]) -> NoReturn:
    """Run a command's body and exit, showing the user's faults as one message."""
    gc.set_threshold(200_000)  # imports and tables make many objects and few cycles, so searching mostly costs time
    atexit.register(gc.freeze)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be text in any encoding
    try:
        status = command()
        sys.stdout.flush()
        sys.exit(status)
    except BrokenPipeError:
        sys.stderr.close()  # the reader left; Python would complain again while flushing
        sys.exit(141)
    except (TonelidError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
