"""Timing whole commands."""

import subprocess
import sys

from recipe_helpers import ROOT

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, subprocess, sys, time
started = time.monotonic()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(status, time.monotonic() - started, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
"""


def shell(title, *words):
    """Prints the wall time, the peak memory of the largest process, and the CPU time of all."""
    status, seconds, megabytes, cpu = map(
        float, subprocess.check_output([sys.executable, "-c", _MEASURE, *map(str, words)]).split()
    )
    assert status == 0, words
    print(f"  {title:<44}{seconds:8.2f} s {megabytes:6.0f} MB {cpu:8.2f} s of CPU", flush=True)
    return seconds


def stages(work, *options):
    run = [ROOT / "run.sh", "--work-dir", work, *options]
    total = sum(shell(f"stage {stage}", *run, "--stage", stage, "--stop-stage", stage) for stage in range(9))
    print(f"  {'all stages':<44}{total:8.2f} s")
    return total
